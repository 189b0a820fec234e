"""The monitor, on the case's rows spread over three periods."""

import numpy as np
import pandas as pd

from sklearn_wfair import FairnessMonitor
from tests.common.entry_points.audits import on_predictions
from tests.common.protocol import Answer, EntryPoint, gate_opens


def run(case):
    # By a late digit of the score, so that a row keeps its period wherever it stands.
    period = (np.asarray(case.y_score) * 1e6).astype(int) % 3
    monitor = FairnessMonitor(case.requirement, **case.options)
    monitor.update(
        case.y, case.y_pred, sensitive_features=case.groups, period=period, **case.design
    )
    stored = monitor.to_dict()
    # No more labels will come.
    for label, status in zip(stored["periods"], stored["labels"], strict=True):
        if status == "awaited":
            monitor.skip_labels(label)
    return monitor


def answer(monitor):
    history = monitor.history
    exact = {name: np.sort(history[name]) for name in ("n", "rate", "evidence")}
    return Answer(exact | {"alarm_periods": monitor.alarms["period"]})


def approves(monitor):
    return gate_opens(monitor.assert_not_violated)


REFUSED = "It refuses weights and clusters."
SKIPS = dict.fromkeys(
    ("test_the_scale_of_weights", "test_unit_weights", "test_one_row_clusters"), REFUSED
)


def rates_over_all_periods(case, monitor):
    totals = pd.DataFrame(monitor.history).groupby("group")[["events", "n"]].sum()
    return totals["events"] / totals["n"], on_predictions(case).by_group["rate"]


ENTRY_POINTS = [
    EntryPoint(
        "monitor",
        ("FairnessMonitor",),
        run,
        answer,
        approves,
        beside_plain_test=rates_over_all_periods,
        refuses=("survey_weight", "clusters", "control_features"),
        reads="decisions",
        skips=SKIPS | {"test_training_rows": "It watches decisions as they are made."},
    )
]
