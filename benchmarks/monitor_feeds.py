"""A monitor on real-world feeds: returning people, late labels, corrections and breakdowns."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import _harness
from benchmarks._harness import met, print_table
from tests.simulation import feed_cases

ALPHA = 0.05
CHANGE_MONTH = 12
MOST_DELAY = 4
MOST_PERIODS_TO_FAIL = 3
MOST_HEALTHY_FAILURES = 0.01
TWO_YEARS = 730
# The smaller group's share, and the selection rate.
HEALTHY_FEEDS = [(0.4, 0.4), (0.1, 0.1)]

Run = Callable[[str, Callable[..., object]], np.ndarray]


def false_alarms(run: Run) -> Iterator[list[object]]:
    for share in (0, 0.5, 0.9, 1):
        name = f"{share:.0%} return"
        on_limit = partial(feed_cases.first_alarm, share, 0.8, 0.8)
        marked = np.isfinite(run(name, on_limit)).mean()
        unmarked = np.isfinite(run(name, partial(on_limit, marks=False))).mean()
        yield [name, marked, unmarked, met(marked <= ALPHA)]
    for name, case in {
        "Bad outcomes arrive sooner": feed_cases.alarms_with_late_labels,
        "Every month is corrected later": feed_cases.alarms_with_corrections,
    }.items():
        share = run(name, case).mean()
        yield [name, share, np.nan, met(share <= ALPHA)]


def delays(run: Run) -> Iterator[list[object]]:
    for share in (0, 0.5):
        name = f"{share:.0%} return"
        months = run(name, partial(feed_cases.first_alarm, share, 0.9, 0.68)) - CHANGE_MONTH + 1
        median = np.quantile(months, 0.5, method="higher")
        yield [name, f"{median:.0f}", met(median <= MOST_DELAY)]


def broken_feeds(run: Run) -> Iterator[list[object]]:
    for fault in feed_cases.FAULTS:
        longest = run(fault, partial(feed_cases.periods_to_fail, fault, 400)).max()
        yield [fault, f"{longest:.0f}", met(longest <= MOST_PERIODS_TO_FAIL)]


def healthy_feeds(run: Run) -> Iterator[list[object]]:
    for minority, rate in HEALTHY_FEEDS:
        name = f"A {minority:.0%} group, {rate:.0%} selected"
        share = run(name, partial(feed_cases.healthy_feed_fails, minority, rate, TWO_YEARS)).mean()
        yield [name, share, met(share < MOST_HEALTHY_FAILURES)]


def main() -> None:
    args = _harness.arguments(__doc__, 1000)
    run = partial(_harness.replicate, replications=args.replications, jobs=args.jobs)
    tables = {
        false_alarms: ["Any false alarm", "With returning", "Without"],
        delays: ["A fall from 0.9 to 0.68", "Median delay in months"],
        broken_feeds: ["Broken feed", "Most periods until the gate fails"],
        healthy_feeds: ["Healthy feed of 40 rows a day", "The gate ever fails"],
    }
    for rows, header in tables.items():
        if args.only in rows.__name__:
            print_table([*header, "Target"], rows(run))


if __name__ == "__main__":
    main()
