"""Whether audits of the size that ``rows_needed`` gives reach the right verdict that often."""

from functools import partial

import numpy as np

from benchmarks import _harness
from sklearn_wfair import Requirement, rows_needed
from tests.simulation.sample_size_cases import CASES, is_right


def main() -> None:
    args = _harness.arguments(__doc__, 1000)

    def row(name: str) -> list[object]:
        limit, shares, rates, power = CASES[name]
        requirement = Requirement("demographic_parity", **limit)
        n_rows = rows_needed(requirement, shares=shares, rates=rates, power=power)
        run = partial(is_right, name, n_rows)
        found = float(np.mean(_harness.replicate(name, run, args.replications, args.jobs)))
        return [name, f"{n_rows:,}", power, found, _harness.met(abs(found - power) <= 0.05)]

    rows = (row(name) for name in CASES if args.only in name)
    _harness.print_table(["Case", "Rows", "Stated power", "Simulated", "Target"], rows)


if __name__ == "__main__":
    main()
