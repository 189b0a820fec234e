"""Power over control strata, beside the Mantel-Haenszel test and the test without direction."""

from functools import partial

import numpy as np
from scipy.special import ndtri

from benchmarks import _harness
from benchmarks._harness import met, rejected
from sklearn_wfair._inference._rate_test import rate_pvalue
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._plan import Plan
from sklearn_wfair._measure._stored_predictions import read_stored
from tests.simulation import peers

# The number of strata, their two groups' sizes, the gap, and whether its sign alternates.
CASES = {
    "40 strata of 25 rows, no gap": (40, (13, 12), 0.0, False),
    "300 matched pairs, no gap": (300, (1, 1), 0.0, False),
    "40 strata of 25 rows, a gap of 0.08": (40, (13, 12), 0.08, False),
    "300 matched pairs, a gap of 0.09": (300, (1, 1), 0.09, False),
    "4 strata of 40 rows, a gap of 0.18": (4, (25, 15), 0.18, False),
    "40 strata of 25 rows, gaps of 0.16 both ways": (40, (13, 12), 0.16, True),
    "4 strata of 40 rows, gaps of 0.22 both ways": (4, (25, 15), 0.22, True),
}


def once(
    n_strata: int, sizes: tuple[int, int], gap: float, alternates: bool, rng: np.random.Generator
) -> tuple[float, ...]:
    group = np.tile(np.repeat([0, 1], sizes), n_strata)
    stratum = np.repeat(np.arange(n_strata), sum(sizes))
    sign = np.where(alternates & (stratum % 2 == 1), -1, 1)
    score = rng.normal(ndtri(np.linspace(0.3, 0.6, n_strata)[stratum] + sign * gap * (group - 0.5)))
    rows = {"sensitive_features": group, "control_features": stratum}
    sample = rows | {"y_score": score, "criterion": "demographic_parity"}

    ours = peers.run_without_repair(sample, rng).pvalue
    return (
        ours,
        peers.mantel_haenszel(sample),
        _undirected(score, rows, rng) if alternates else np.nan,
    )


def _undirected(score: np.ndarray, rows: dict[str, np.ndarray], rng: np.random.Generator) -> float:
    """The p-value without the Mantel-Haenszel ranking."""
    options = Options.check(criterion="demographic_parity", threshold=0)
    predictions = read_stored(None, None, score, options, rows)
    counted = Plan.for_model(predictions).measure(predictions)[0].counted
    people = counted.subgroups.people
    return rate_pvalue(
        people, counted.subgroups.contrasts, peers.N_RESAMPLES, rng, counted.curves
    ).value


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def row(name: str) -> list[object]:
        pvalues = _harness.replicate(
            name, partial(once, *CASES[name]), args.replications, args.jobs
        )
        ours, *others = (rejected(each, 0.05) for each in pvalues.T)
        return [
            name,
            ours,
            *others,
            met(ours >= np.nanmax(others) - 0.1 if CASES[name][2] else ours <= 0.065),
        ]

    rows = (row(name) for name in CASES if args.only in name)
    _harness.print_table(
        ["Case", "Default", "Mantel-Haenszel", "Without direction", "Target"], rows
    )


if __name__ == "__main__":
    main()
