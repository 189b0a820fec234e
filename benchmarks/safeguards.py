"""How often ordinary use gives a false pass: on training rows, in searches and at the gate."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks._harness import arguments, met, print_table
from tests.simulation import safeguard_cases as cases
from tests.simulation.replication import replicate

# The groups' selection rates under the baseline and the challenger, and the reference.
NEW_BREACHES = {
    "against a reference": ([0.5, 0.45, 0.25], [0.5, 0.35, 0.275], 0),
    "among all pairs": ([0.5, 0.45, 0.25], [0.5, 0.35, 0.275], None),
}
NO_WORSE = {
    "two groups, both outside": ([0.5, 0.3], [0.5, 0.3], None),
    "five groups, all outside": ([0.5, 0.38, 0.35, 0.3, 0.2], [0.5, 0.38, 0.35, 0.3, 0.2], 0),
    "three groups, all pairs": ([0.5, 0.35, 0.2], [0.5, 0.35, 0.2], None),
    "on the limit": ([0.5, 0.4, 0.4], [0.5, 0.4, 0.4], None),
}


def main() -> None:
    args = arguments(__doc__, 1000)

    def mean(name: str, once: Callable, share: float = 1.0) -> np.ndarray:
        return replicate(name, once, round(share * args.replications), args.jobs).mean(axis=0)

    def own_rows() -> Iterator[tuple]:
        for name, model in cases.MEMORISING.items():
            ours, unchecked = mean(name, partial(cases.on_own_rows, model, 4000), 0.1)
            yield name, ours, unchecked, met(ours <= 0.05)

    def held_out() -> Iterator[tuple]:
        for name, model in cases.HONEST.items():
            flagged = [
                mean(name, partial(cases.held_out_flags, model, data, size, 10), 0.004).mean()
                for data, size in product([cases.adult, cases.little_noise], [2000, 25_000])
            ]
            yield name, *flagged, met(np.mean(flagged) <= 0.01)

    def searches() -> Iterator[tuple]:
        for n_rows in (1000, 5000, 20_000):
            found = mean(f"rising {n_rows}", partial(cases.rising_search, n_rows), 0.5)
            yield n_rows, *found, met(found[0] <= 0.06) if n_rows > 1000 else ""

    def refits() -> Iterator[tuple]:
        for is_sorted, effect in ((False, 3), (True, 3), (True, 1), (False, 0)):
            found = mean("refit", partial(cases.refit_search, is_sorted, effect), 0.2)
            yield "sorted rows" if is_sorted else "tree", effect, *found, met(found[0] <= 0.06)

    def gates() -> Iterator[tuple]:
        for name, case in (NEW_BREACHES | NO_WORSE).items():
            fails = mean(name, partial(cases.gate_fails, *case))
            yield name, fails, met(fails >= 0.95 if name in NEW_BREACHES else fails <= 0.06)

    def junk() -> Iterator[tuple]:
        alone, among = (mean("junk", partial(cases.finds_alternative, n), 0.5) for n in (0, 20))
        yield alone, among, met(alone - among <= 0.1)

    sizes = "Adult, 2,000", "Adult, 25,000", "little noise, 2,000", "little noise, 25,000"
    for table, header in {
        own_rows: ["On its training rows", "satisfied", "without the check", "target"],
        held_out: ["Flagged on new rows, by rows trained on", *sizes, "target"],
        searches: ["Rows searched", "outside", "warned", "no model", "target"],
        refits: ["Refit", "group's effect", "satisfied and outside", "satisfied", "target"],
        gates: ["Challenger", "gate fails", "target"],
        junk: ["Power alone", "among 20 junk", "target"],
    }.items():
        if args.only in table.__name__:
            print_table(header, table())


if __name__ == "__main__":
    main()
