"""The certificate, cost and stability of repairs on real data, with monotone columns and tiers."""

from argparse import Namespace
from functools import partial

import numpy as np

from benchmarks._harness import arguments, met, print_table
from benchmarks._repair_cases import CASES, N_TRAINED, load, once
from tests.simulation.replication import replicate

MOST_BROKEN = 0.06


def row(name: str, args: Namespace) -> tuple:
    case = CASES[name]
    found = replicate(name, partial(once, case), args.replications, args.jobs)
    certified, broken, gain, changed = np.nanmean(found, axis=0)
    pool, score = load(case.data)
    selected = score > np.ravel(case.options.get("threshold", 0.2))[0]
    before = np.array(pool.gain)[pool.y, selected.astype(int)][N_TRAINED:].mean()
    holds = broken <= MOST_BROKEN and certified >= 0.95
    holds &= changed <= case.most_changed and gain >= case.least_gain
    return name, certified, broken, before, gain, np.nanstd(found[:, 2]), changed, met(holds)


def main() -> None:
    args = arguments(__doc__, 1000)
    header = ["Case", "Certified", "Broken", "Gain before", "After", "Its SD", "Changed", "Target"]
    print_table(header, (row(name, args) for name in CASES if args.only in name))


if __name__ == "__main__":
    main()
