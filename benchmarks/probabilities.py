"""Wrong verdicts, coverage and speed when groups are only probabilities, with no known rows."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks import _harness
from benchmarks._harness import met
from sklearn_wfair import GroupProbabilities, wasserstein_fairness_test
from tests.simulation import peers
from tests.simulation.proxy_cases import ASSUMPTIONS, BOUNDARIES, FAILURES, ProxyDesign


def once(design: ProxyDesign, rng: np.random.Generator) -> list[float]:
    """Whether the verdict is "violated", and whether the last group's interval holds its true rate.

    The interval is the weighted estimate's where that one's assumption holds.
    """
    result = peers.run_without_repair(design.draw(rng), rng)
    covers = np.nan
    if design.proxy_share != ASSUMPTIONS["truth between"]:
        both = result._audit.groups.all_estimates
        estimates = both.weighted if design.proxy_share == 1 else both.regression
        low, high = estimates.intervals(0.05)
        if not np.isnan(estimates.value[-1]):
            covers = low[-1] <= design.rates[-1] <= high[-1]
    return [result.verdict == "violated", covers]


def speed_row() -> list[object]:
    rng = np.random.default_rng(0)
    n_rows = 1_000_000
    frame = pd.DataFrame(rng.dirichlet(np.full(6, 0.15), n_rows), columns=list("abcdef"))
    group = pd.Series(frame.columns[frame.to_numpy().argmax(axis=1)])
    score = rng.random(n_rows)
    options = {"threshold": 0.5, "criterion": "demographic_parity", "min_ratio": 0.8}

    def audit(groups: object) -> None:
        wasserstein_fairness_test(None, score, sensitive_features=groups, **options)

    ordinary = _harness.best_time(lambda: audit(group))
    by_proxy = _harness.best_time(lambda: audit(GroupProbabilities(frame)))
    return [ordinary, by_proxy, by_proxy / ordinary, met(by_proxy <= 5 * ordinary)]


def main() -> None:
    args = _harness.arguments(__doc__, 3000)

    def shares(name: str, design: ProxyDesign) -> list[float]:
        runs = _harness.replicate(name, partial(once, design), args.replications, args.jobs)
        known = (each[~np.isnan(each)] for each in runs.T)
        return [float(each.mean()) if len(each) else np.nan for each in known]

    def row(name: str, design: ProxyDesign) -> list[object]:
        violated, coverage = shares(name, design)
        holds = violated <= 0.06 and not coverage < 0.93
        return [name, violated, coverage, met(holds)]

    rows = (row(name, design) for name, design in BOUNDARIES.items() if args.only in name)
    _harness.print_table(["Case", "Violated", "Coverage", "Target"], rows)
    rows = ([name, *shares(name, each)] for name, each in FAILURES.items() if args.only in name)
    header = ["Case", "Violated", "Regression's coverage"]
    _harness.print_table(header, rows)
    if args.only in "speed":
        _harness.print_table(["Ordinary, s", "Probabilities, s", "Ratio", "Target"], [speed_row()])


if __name__ == "__main__":
    main()
