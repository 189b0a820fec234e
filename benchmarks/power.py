"""How often a real gap is found at alpha 0.05, beside Pearson's and Fisher's tests."""

from functools import partial

import numpy as np

from benchmarks import _harness
from tests.simulation import cases, peers
from tests.simulation.cases import SIX, Case, groups_at


def both_ways(
    name: str, sizes: list[int], rate: float, gap: float, **how: object
) -> dict[str, Case]:
    """The last group is below the others, and then above them."""
    last = np.arange(len(sizes)) == len(sizes) - 1
    return {
        f"{name}, {way}": groups_at(sizes, rate + sign * gap * last, **how)
        for way, sign in (("lower", -1), ("higher", 1))
    }


SMALL = (
    both_ways("Smooth, 20 and 10 rows", [20, 10], 0.5, 0.4)
    | both_ways("Smooth, 40 and 20 rows", [40, 20], 0.5, 0.3)
    | both_ways("Smooth, 50 and 50 rows", [50, 50], 0.5, 0.22)
)
CASES = (
    SMALL
    | both_ways("Smooth, 700 and 300 rows", [700, 300], 0.4, 0.08)
    | both_ways("Spreads 1 and 5", [700, 300], 0.4, 0.08, shape=cases.unequal_spreads)
    | both_ways("Piled under the threshold", [500, 500], 0.4, 0.07, shape=cases.piled)
    | both_ways("5 distinct scores", [700, 300], 0.4, 0.08, shape=cases.distinct(5))
    | both_ways("Heavy tails", [700, 300], 0.4, 0.08, shape=cases.heavy_tails)
    | both_ways("A 3% group", [970, 30], 0.75, 0.18)
    | both_ways("6 groups, the odd one costly to move", SIX, 0.4, 0.16, shape=cases.unequal_spreads)
    | both_ways("5 groups, the odd one cheap", SIX[:5], 0.4, 0.13, shape=cases.unequal_spreads)
    | both_ways("Equalized odds, piled", [500, 300], 0.5, 0.06, shape=cases.piled, **cases.ODDS)
)


def once(case: Case, rng: np.random.Generator) -> tuple[float, ...]:
    result = peers.run(case.draw(rng), random_state=rng)
    return result.pvalue, *peers.classical(result, rng)


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def row(name: str) -> list[object]:
        pvalues = _harness.replicate(name, partial(once, CASES[name]), args.replications, args.jobs)
        ours, pearson, fisher = (_harness.rejected(column, 0.05) for column in pvalues.T)
        holds = ours >= pearson - 0.09 and (name not in SMALL or ours > fisher)
        return [name, ours, pearson, fisher, _harness.met(holds)]

    names = [name for name in CASES if args.only in name]
    _harness.print_table(["Case", "Default", "Pearson", "Fisher", "Target"], map(row, names))


if __name__ == "__main__":
    main()
