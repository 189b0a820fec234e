"""How a monitor's time and state grow, from one year of daily counts for 6 groups to ten."""

import json
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import _harness
from sklearn_wfair import FairnessMonitor
from tests.simulation.monitor_cases import RATIO, Log, steady

N_GROUPS = 6
N_REPEATS = 3
CORRECTION_LAG = 7


def least_time(run: Callable[[], object]) -> float:
    times = []
    for _ in range(N_REPEATS):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def costs(n_days: int) -> dict[str, float]:
    log = Log(steady(*[0.4] * N_GROUPS), steady(*[1 / N_GROUPS] * N_GROUPS), n_days, 600)
    size, events = log.draw(_harness.generator("monitor speed"))
    group, decision = np.indices((N_GROUPS, 2)).reshape(2, -1)
    counts = np.stack([size - events, events], axis=-1).reshape(n_days, -1)

    def day_by_day(corrects: bool = False) -> FairnessMonitor:
        monitor = FairnessMonitor(RATIO)
        update = partial(monitor.update, None, decision, sensitive_features=group)
        for day in range(n_days):
            update(period=day, counts=counts[day])
            if corrects and day >= CORRECTION_LAG:
                update(period=day - CORRECTION_LAG, counts=counts[day], replace=True)
            monitor.assert_not_violated()
        return monitor

    state = json.dumps(log.monitor(size, events).to_dict())
    return {
        "One update with the whole log (s)": least_time(lambda: log.monitor(size, events).verdict),
        "An update and a gate each day (s)": least_time(day_by_day),
        "The same, with each day corrected a week later (s)": least_time(partial(day_by_day, True)),
        "Loading and storing (s)": least_time(
            lambda: FairnessMonitor.from_dict(json.loads(state)).to_dict()
        ),
        "State as JSON (kB)": len(state) / 1000,
        "The same, with the corrections (kB)": len(json.dumps(day_by_day(True).to_dict())) / 1000,
    }


def main() -> None:
    one = costs(365)
    ten = costs(3650)
    rows = ([name, one[name], ten[name], ten[name] / one[name]] for name in one)
    _harness.print_table(["", "One year", "Ten years", "Ratio"], rows, digits=2)


if __name__ == "__main__":
    main()
