"""How often a fair classifier is rejected, and an unfair one is called satisfied."""

from functools import partial

import numpy as np

from benchmarks import _harness
from benchmarks._harness import met, rejected
from benchmarks._real_data import SHUFFLED
from tests.simulation import peers
from tests.simulation.cases import BOUNDARIES, EQUAL_RATES, Case
from tests.simulation.feature_space import FEATURE_SPACE


def once(case: Case, rng: np.random.Generator) -> tuple[float, ...]:
    """The default p-value, the paper's, the equivalence test's, Pearson's and Fisher's."""
    sample = case.draw(rng)
    result = peers.run(sample, random_state=rng)
    paper = peers.run(sample, calibration="asymptotic", bandwidth="paper")
    has_window = "tolerance" in sample or "min_ratio" in sample
    classical = (np.nan, np.nan) if has_window else peers.classical(result, rng)
    return result.pvalue, paper.pvalue, result.equivalence_pvalue, *classical


def main() -> None:
    args = _harness.arguments(__doc__, 3000)

    def row(name: str, case: Case) -> list[object]:
        pvalues = _harness.replicate(name, partial(once, case), args.replications, args.jobs).T
        default, paper, satisfied, pearson, fisher = (rejected(each, 0.05) for each in pvalues)
        strict = rejected(pvalues[0], 0.01)
        holds = 0.035 * case.large <= default <= 0.065 and strict <= 0.017 and not satisfied > 0.065
        others = [satisfied] if name in BOUNDARIES else [pearson, fisher]
        return [name, default, strict, paper, *others, met(holds)]

    shared = ["Case", "Default", "Default at 0.01", "Paper's"]
    for cases, others in (
        (EQUAL_RATES | SHUFFLED | FEATURE_SPACE, ["Pearson", "Fisher"]),
        (BOUNDARIES, ["Satisfied"]),
    ):
        rows = (row(name, case) for name, case in cases.items() if args.only in name)
        _harness.print_table([*shared, *others, "Target"], rows)


if __name__ == "__main__":
    main()
