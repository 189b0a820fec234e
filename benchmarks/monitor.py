"""A monitor's false alarms and delays, beside testing each period with and without Bonferroni."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import _harness
from tests.simulation.monitor_cases import DELAY_CASES, NULL_CASES, Log, delays

METHODS = ["Monitor", "Each period", "With Bonferroni"]


def main() -> None:
    args = _harness.arguments(__doc__, 1000)

    def false_alarms(name: str, log: Log) -> list[float]:
        periods = _harness.replicate(name, log.first_alarms, args.replications, args.jobs)
        return np.isfinite(periods).mean(axis=0).tolist()

    def median_delays(name: str, log: Log) -> np.ndarray:
        found = _harness.replicate(name, partial(delays, log), args.replications, args.jobs)
        return np.quantile(found, 0.5, axis=0, method="higher")

    def delay_row(name: str, log: Log, target: int) -> list[object]:
        medians = median_delays(name, log)
        unplanned = median_delays(name, replace(log, has_horizon=False))[0]
        longest = log.n_periods - log.n_periods // 3
        shown = [
            f"{each:.0f}" if each <= longest else f"over {longest}"
            for each in (*medians, unplanned)
        ]
        return [name, *shown, f"{target}: {_harness.met(medians[0] <= target)}"]

    rows = (delay_row(name, *case) for name, case in DELAY_CASES.items() if args.only in name)
    _harness.print_table(["Median delay", *METHODS, "Monitor, no horizon", "At most"], rows)

    shares = (
        (name, false_alarms(name, log)) for name, log in NULL_CASES.items() if args.only in name
    )
    rows = ([name, *found, _harness.met(found[0] <= 0.05)] for name, found in shares)
    _harness.print_table(["Any false alarm", *METHODS, "At most 0.05"], rows)


if __name__ == "__main__":
    main()
