"""Group probabilities with some known rows: wrong verdicts, power and blind repairs."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from benchmarks import _harness
from benchmarks._harness import met, print_table
from tests.simulation.known_cases import ON_THE_LIMIT, Case, blind_repair

MOST_WRONG = 0.06
N_KNOWN = (500, 2000)


def verdicts(case: Case, rng: np.random.Generator) -> list[list[bool]]:
    return [[found == "violated", found == "satisfied"] for found in case.verdicts(rng)]


def main() -> None:
    args = _harness.arguments(__doc__, 1000)

    def shares(name: str, once: partial) -> list:
        return _harness.replicate(name, once, args.replications, args.jobs).mean(axis=0).tolist()

    def levels() -> Iterator[list[object]]:
        for (name, options), n_known in product(ON_THE_LIMIT.items(), N_KNOWN):
            if args.only in f"levels {name}":
                ours, _, without = shares(name, partial(verdicts, Case(n_known, **options)))
                yield [
                    name,
                    n_known,
                    *ours,
                    *without,
                    met(max(ours) <= MOST_WRONG and not without[1]),
                ]

    def power() -> Iterator[list[object]]:
        # The least gain over the known rows alone.
        cases = {
            "0.25": ({"information": 0.25}, 0),
            "0.5": ({}, 0.3),
            "0.8": ({"information": 0.8}, 0.3),
        }
        cases["useless"] = {"is_useless": True}, -0.03
        for name, (options, gain) in cases.items() if args.only in "power" else ():
            ours, alone, _ = shares(name, partial(verdicts, Case(ratio=1.0, rate=0.4, **options)))
            yield [name, ours[1], alone[1], met(ours[1] >= alone[1] + gain)]

    def repairs() -> Iterator[list[object]]:
        cases = [
            (500, False, False),
            (2000, False, False),
            (2000, True, False),
            (500, False, True),
            (2000, True, True),
        ]
        for case in cases if args.only in "repairs" else ():
            certified, broken = shares("blind repair", partial(blind_repair, *case))
            name = "Mean scores" if case[2] else "Decisions"
            name += ", the selected known more often" if case[1] else ""
            yield [name, case[0], certified, broken, met(broken <= MOST_WRONG)]

    wrong = ['"violated"', '"satisfied"']
    print_table(
        ["On the limit", "Known", *wrong, *(f"Without known: {each}" for each in wrong), "Target"],
        levels(),
    )
    print_table(
        ["Information", 'A fair model is "satisfied"', "Known rows alone", "Target"], power()
    )
    print_table(["Blind repair", "Known", "Certified", "And broken", "Target"], repairs())


if __name__ == "__main__":
    main()
