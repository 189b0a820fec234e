"""Wrong verdicts, coverage and power of the criteria on scores."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import ndtr

from benchmarks import _harness
from benchmarks._harness import met, rejected
from sklearn_wfair._estimates._contrasts import Contrasts, Window
from sklearn_wfair._inference._group_estimates import Claim
from sklearn_wfair.criteria._scores import SCORE_CRITERIA
from tests.simulation.score_cases import CASES, PEERS, POWER, TOLERANCES, Case

_ALPHA = 0.05
_MOST_WRONG = 0.06
_LEAST_COVERAGE = 0.93


def one_sample(case: Case, rng: np.random.Generator) -> list[float]:
    """Both p-values with the true gap as the tolerance and as the ratio, and what is covered."""
    rows = case.draw(rng)
    found = case.estimate(rows, case.window)
    if found is None:
        return [np.nan] * 6
    estimates, contrasts = found

    last = len(case.shares) - 1
    pair = np.array([last]), np.array([0])

    def pvalues(own: Contrasts) -> list[float]:
        # "satisfied" needs every contrast shown to hold, which a small group seldom allows. Judging
        # the one contrast that is on the limit is the harder test.
        within = np.nan
        if case.gap:
            high, low = pair if case.gap > 0 else pair[::-1]
            within = ndtr(estimates.excess_z(own.window, high, low, Claim.WITHIN))[0]
        return [estimates.pvalue(own, 0, rng).value, within]

    by_ratio = [np.nan, np.nan]
    if case.gap and SCORE_CRITERIA[case.criterion].allows_ratio:
        window = Window(min_ratio=min(case.truth) / max(case.truth))
        by_ratio = pvalues(replace(contrasts, window=window))

    covers_gap = np.nan
    covers_value = np.nan
    if case.criterion == "calibration_parity":
        estimates = estimates.overall
    if case.criterion != "score_parity":
        # The interval of a difference holds just those that this test does not reject.
        covers_gap = estimates.difference_pvalues(*pair, case.gap)[0] > _ALPHA
        low, high = estimates.intervals(_ALPHA)
        covers_value = low[last] <= case.truth[1] <= high[last]
    elif case.gap:
        limits = estimates.pair_intervals(*pair, _ALPHA)
        covers_gap = limits["difference_low"][0] <= case.gap <= limits["difference_high"][0]
    return [*pvalues(contrasts), *by_ratio, covers_gap, covers_value]


def beside_peer(case: Case, rng: np.random.Generator) -> list[float]:
    rows = case.draw(rng)
    found = case.estimate(rows, Window())
    if found is None:
        return [np.nan, np.nan]
    estimates, contrasts = found
    return [estimates.pvalue(contrasts, 0, rng).value, PEERS[case.criterion](rows)]


def peer_alone(case: Case, rng: np.random.Generator) -> float:
    return PEERS[case.criterion](case.draw(rng))


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def run(name: str, once: partial) -> np.ndarray:
        return _harness.replicate(name, once, args.replications, args.jobs).T

    def level_row(name: str, case: Case) -> list[object]:
        tolerance = TOLERANCES[case.criterion]
        equal, lower, higher = (
            run(f"{case.criterion} {name} {gap}", partial(one_sample, case.with_gap(gap)))
            for gap in (0.0, -tolerance, tolerance)
        )
        level = rejected(equal[0], _ALPHA)
        violated, satisfied = (
            np.nanmax([rejected(each[row], _ALPHA) for each in (lower, higher) for row in rows])
            for rows in ((0, 2), (1, 3))
        )
        covered = [
            column[~np.isnan(column)] for each in (equal, lower, higher) for column in each[4:]
        ]
        coverage = min(column.mean() for column in covered if len(column))
        holds = max(level, violated, satisfied) <= _MOST_WRONG and coverage >= _LEAST_COVERAGE
        return [name, level, violated, satisfied, coverage, met(holds)]

    def power_row(name: str, case: Case) -> list[object]:
        null = replace(case, gap=0.0, spreads=(1.0, 1.0))
        peer_level = np.nan  # Kolmogorov and Smirnov's test is exact.
        if case.criterion != "score_parity":
            peer_level = rejected(run(f"peer {name}", partial(peer_alone, null)), _ALPHA)
        ours, peer = (rejected(each, _ALPHA) for each in run(name, partial(beside_peer, case)))
        allowed_loss = {"Shift": 0.05, "Spread": 0.0}.get(name.split(",")[0], 0.08)
        target = met(ours >= peer - allowed_loss)
        if peer_level > _MOST_WRONG:
            target = "the usual test is not valid"
        return [name, ours, peer, peer_level, target]

    header = ['"violated", no gap', '"violated", at the limit', '"satisfied", at the limit']
    for criterion, cases in CASES.items():
        chosen = {name: case for name, case in cases.items() if args.only in f" {criterion} {name}"}
        if chosen:
            rows = (level_row(name, case) for name, case in chosen.items())
            _harness.print_table([criterion, *header, "Coverage", "Target"], rows)
    rows = (power_row(name, case) for name, case in POWER.items() if args.only in f"power {name}")
    _harness.print_table(["Case", "Power", "Usual test", "Its Type I error", "Target"], rows)


if __name__ == "__main__":
    main()
