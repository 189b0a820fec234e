"""Type I error for precision, accuracy and the other further criteria, and for moment criteria."""

from functools import partial

import numpy as np

from benchmarks import _harness
from benchmarks._harness import met, rejected
from tests.simulation import peers
from tests.simulation.criterion_cases import MOMENT_CASES, RATE_CASES, Draw


def once(draw: Draw, with_paper: bool, rng: np.random.Generator) -> tuple[float, float]:
    """The p-value, and that of the paper's calibration or else of the equivalence test."""
    sample = draw(rng)
    result = peers.run_without_repair(sample, rng)
    if with_paper and not {"clusters", "survey_weight", "control_features"} & sample.keys():
        paper = peers.run_without_repair(sample | {"calibration": "asymptotic"}, rng)
        return result.pvalue, paper.pvalue
    return result.pvalue, result.equivalence_pvalue


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def row(name: str, draw: Draw) -> list[object]:
        run = partial(once, draw, name in MOMENT_CASES)
        pvalue, other = _harness.replicate(name, run, args.replications, args.jobs).T
        level, other_level = rejected(pvalue, 0.05), rejected(other, 0.05)
        holds = level <= 0.065 and (name in MOMENT_CASES or not other_level > 0.065)
        return [name, level, rejected(pvalue, 0.01), other_level, met(holds)]

    for cases, other in ((RATE_CASES, "Satisfied"), (MOMENT_CASES, "Paper's")):
        rows = (row(name, draw) for name, draw in cases.items() if args.only in name)
        _harness.print_table(["Case", "At 0.05", "At 0.01", other, "Target"], rows)


if __name__ == "__main__":
    main()
