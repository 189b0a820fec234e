"""One period's counts for one test.

A *table* has a first row for the people without a group, and then a row for each group that had
appeared by then. Its columns count those not selected and selected. For a criterion that needs
labels, that pair comes three times: for the negative, the positive and the unlabelled.
"""

from typing import Any

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import AuditData, Grouping, Labels
from sklearn_wfair._measure import Check, Measurement, Options, Outputs, measure
from sklearn_wfair._monitor._settings import MonitoredTest
from sklearn_wfair._typing import Ints
from sklearn_wfair.criteria import RateCriterion

N_LABELLED_COLUMNS = 4


def table_width(criterion: RateCriterion) -> int:
    return 6 if criterion.needs_labels else 2


def rate_counts(tables: Ints, criterion: RateCriterion) -> tuple[Ints, Ints]:
    """Sizes and events by period, condition and group, from tables without their first row."""
    # The first four columns are the confusion codes. Without labels, everyone counts as negative.
    confusion = tables[..., :4]
    counted = np.array([rows.mask for rows in criterion.conditions.values()])
    with_event = counted & criterion.event.mask
    size = confusion @ counted.T[: confusion.shape[-1]]
    events = confusion @ with_event.T[: confusion.shape[-1]]
    return size.swapaxes(1, 2), events.swapaxes(1, 2)


def with_rows(table: Ints, n_rows: int) -> Ints:
    """The table with empty rows added for later groups."""
    padded = np.zeros((max(n_rows, len(table)), table.shape[1]), dtype=np.int64)
    padded[: len(table)] = table
    return padded


def by_decision(table: Ints) -> Ints:
    return np.asarray(table.reshape(len(table), -1, 2).sum(axis=1))


def n_complete(table: Ints) -> int:
    """How many people have a group and, if the table tells, a label."""
    return int(table[1:, :N_LABELLED_COLUMNS].sum())


def lacks_needed_labels(table: Ints, criterion: RateCriterion) -> bool:
    """Precision, for one, needs no labels for those who were not selected."""
    if not criterion.needs_labels:
        return False
    masks = np.array([rows.mask for rows in criterion.conditions.values()])
    counts_decision = masks.reshape(-1, 2).any(axis=0)
    return bool(table[1:, N_LABELLED_COLUMNS:][:, counts_decision].any())


def measure_table(
    table: Ints, groups: list[Any], test: MonitoredTest, min_group_size: float | None = None
) -> Measurement:
    """The audit's view of these counts, with a row for each entry of the table."""
    row, column = np.nonzero(table)
    is_labelled = column < N_LABELLED_COLUMNS
    labels = None
    if test.criterion.needs_labels:
        labels = Labels("y_true", np.where(is_labelled, column // 2, -1), [False, True])
    data = AuditData(
        labels=labels,
        sensitive=Grouping(row - 1, groups),
        controls=None,
        design=SampleDesign(counts=table[row, column]),
        complete=(row > 0) & is_labelled,
        sensitive_names=test.columns,
        control_names=(),
        caveats=(),
    )
    options = Options.check(criterion=test.criterion_name, min_group_size=min_group_size)
    check = Check(test.criterion, test.window, True, data, options)
    return measure(check, Outputs.of_decisions(column % 2 == 1, pos_label=True))
