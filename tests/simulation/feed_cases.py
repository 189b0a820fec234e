"""Feeds for a monitor: broken and healthy ones, returning people, late labels and corrections."""

import numpy as np

from sklearn_wfair import FairnessMonitor, Requirement
from tests.common.protocol import gate_opens
from tests.samples import caveats_ignored

N_MONTHS = 24
GROUPS = np.array(["M", "F"])


def _rows(n_rows, rng, minority=0.4, rate=0.4):
    y = rng.integers(2, size=n_rows)
    return {
        "y_true": y,
        "y_pred": (rng.random(n_rows) < rate * (0.5 + y)).astype(int),
        "sensitive_features": GROUPS[(rng.random(n_rows) < minority).astype(int)],
    }


def _new_monitor(reference="M"):
    requirements = [
        Requirement.four_fifths(1, reference=reference),
        Requirement("equal_opportunity", tolerance=0.1),
    ]
    return FairnessMonitor(requirements)


def _passes(monitor):
    with caveats_ignored():
        return gate_opens(monitor.assert_not_violated)


# Each changes one update. The second argument counts the periods since the fault began.
FAULTS = {
    "renamed groups": lambda rows, _: {
        "sensitive_features": np.char.add(rows["sensitive_features"], "1")
    },
    "all unknown": lambda rows, _: {"sensitive_features": ["Unknown"] * len(rows["y_pred"])},
    "misspelled reference": lambda rows, _: {},
    "empty updates": lambda rows, _: {name: [] for name in rows},
    "empty updates with a period": lambda rows, _: {name: [] for name in rows if name != "period"},
    "everyone declined": lambda rows, _: {"y_pred": 0 * rows["y_pred"]},
    "raw timestamps": lambda rows, _: {
        "period": rows["period"] + np.linspace(0, 0.9, len(rows["y_pred"]))
    },
    "one period without labels": lambda rows, since: {} if since else {"y_true": None},
}


def periods_to_fail(fault, n_rows, rng):
    """After how many broken periods the gate fails, following six healthy ones."""
    is_misspelled = fault == "misspelled reference"
    monitor = _new_monitor("Man" if is_misspelled else "M")
    for period in range(0 if is_misspelled else 6):
        monitor.update(**_rows(n_rows, rng), period=period)
    for since in range(18):
        rows = _rows(n_rows, rng) | {"period": 6 + since}
        if not _passes(monitor.update(**rows | FAULTS[fault](rows, since))):
            return since + 1
    return np.inf


def healthy_feed_fails(minority, rate, n_days, rng):
    """Whether the gate fails on any day of a fair feed of 40 rows a day."""
    monitor = _new_monitor()
    return not all(
        _passes(monitor.update(**_rows(40, rng, minority, rate), period=day))
        for day in range(n_days)
    )


def _first_alarm(monitor):
    return min(monitor.alarms["period"], default=np.inf)


def first_alarm(share, ratio_before, ratio_after, rng, *, marks=True, n_rows=2000):
    """The month of the first alarm, if this share of each month's people return unchanged.

    The ratio changes in month 12.
    """
    group = rng.integers(2, size=(N_MONTHS, n_rows))
    draw = rng.random((N_MONTHS, n_rows))
    returning = rng.random((N_MONTHS, n_rows)) < share
    returning[0] = False
    for month in range(1, N_MONTHS):
        for each in (group, draw):
            each[month] = np.where(returning[month], each[month - 1], each[month])
    month = np.repeat(np.arange(N_MONTHS), n_rows)
    ratio = np.where(month < 12, ratio_before, ratio_after)
    monitor = FairnessMonitor(Requirement.four_fifths(True), horizon=N_MONTHS).update(
        None,
        draw.ravel() < 0.4 * np.where(group.ravel(), ratio, 1),
        sensitive_features=group.ravel(),
        period=month,
        returning=returning.ravel() if marks else None,
    )
    return _first_alarm(monitor)


def alarms_with_late_labels(rng, n_rows=2000):
    """Whether precision ever alarms on its limit, if one group's bad outcomes come sooner."""
    monitor = FairnessMonitor(Requirement("predictive_parity", tolerance=0.05), nan_policy="omit")
    log = []
    for now in range(N_MONTHS):
        group = rng.integers(2, size=n_rows)
        y = (rng.random(n_rows) < np.where(group, 0.75, 0.8)).astype(float)
        delay = np.where(y == 0, rng.integers(2, size=n_rows), rng.integers(4, size=n_rows))
        log.append((now, group, y, rng.integers(2, size=n_rows), now + delay))
        for month, group, y, decision, arrival in log[-4:]:
            known = np.where(arrival <= now, y, np.nan)
            monitor.update(known, decision, sensitive_features=group, period=month)
        if monitor.verdict == "violated":
            return True
    return False


def alarms_with_corrections(rng, n_rows=2000):
    """Whether there is ever an alarm on the limit, if a tenth of each month is corrected later."""

    def draw(size):
        group = rng.integers(2, size=size)
        return np.array([group, rng.random(size) < np.where(group, 0.32, 0.4)])

    monitor = FairnessMonitor(Requirement.four_fifths(1), horizon=N_MONTHS)
    log = [draw(n_rows) for _ in range(N_MONTHS)]
    for now in range(N_MONTHS):
        if now >= 2:
            log[now - 2][:, : n_rows // 10] = draw(n_rows // 10)
        for month in {max(now - 2, 0), now}:
            group, decision = log[month]
            monitor.update(None, decision, sensitive_features=group, period=month, replace=True)
        if monitor.verdict == "violated":
            return True
    return False
