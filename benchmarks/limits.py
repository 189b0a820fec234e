"""Type I error of the asymptotic calibration for a continuous U, Theorem 2 and tolerances."""

from functools import partial

import numpy as np

from benchmarks import _harness
from tests.simulation import peers
from tests.simulation.asymptotic_cases import CASES
from tests.simulation.cases import Case


def once(case: Case, rng: np.random.Generator) -> float:
    return peers.run(case.draw(rng), calibration="asymptotic", random_state=rng).pvalue


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def row(name: str) -> list[object]:
        pvalues = _harness.replicate(name, partial(once, CASES[name]), args.replications, args.jobs)
        return [name, _harness.rejected(pvalues, 0.05), _harness.rejected(pvalues, 0.01)]

    names = [name for name in CASES if args.only in name]
    _harness.print_table(["Case", "At 0.05", "At 0.01"], map(row, names))


if __name__ == "__main__":
    main()
