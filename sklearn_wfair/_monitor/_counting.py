"""From the rows of one update to each period's tables. Nothing here changes the monitor."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import listing, warn_about
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import (
    MOST_CODES,
    Column,
    Grouping,
    Labels,
    RowInputs,
    check_alignment,
    column_names,
    n_rows,
    plain_name,
    position_of,
    positive_class,
    read_columns,
    read_labels,
    share_a_class,
    shared_classes,
    spelling_key,
)
from sklearn_wfair._measure import pos_label_of, rows_with_decisions
from sklearn_wfair._monitor._ledger import PeriodCounts, Vocabulary
from sklearn_wfair._monitor._names import plain
from sklearn_wfair._monitor._period_tables import lacks_needed_labels, table_width
from sklearn_wfair._monitor._periods import is_one_label, read_periods
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._typing import Bools, Ints

# Every period's work grows with the square of the number of groups.
MAX_MONITORED_GROUPS = 100
_UNLABELLED = 2
_TRUE_FLAGS = ("1", "yes", "y")
_FALSE_FLAGS = ("0", "no", "n")


def count_update(
    settings: MonitorSettings,
    known: Vocabulary,
    *,
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    period: Any,
    counts: Any,
    returning: Any,
) -> tuple[Vocabulary, list[PeriodCounts]]:
    """The vocabulary with this update's new names, and its periods in their order."""
    if y_pred is None:
        raise ValueError("Pass the decisions as y_pred.")
    if _is_empty(y_true, y_pred, counts):
        labels = read_periods(period, 0)[1] if is_one_label(period) or n_rows(period) else []
        return known, [PeriodCounts(label, "given", []) for label in labels]
    check_alignment(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        period=None if is_one_label(period) else period,
        counts=counts,
        returning=returning,
    )
    predicted = _plain_labels(y_pred, "y_pred")
    period_codes, labels = read_periods(period, len(predicted.codes))
    columns = read_columns(sensitive_features, "sensitive_features")
    inputs = RowInputs.read(None, columns, counts=counts)
    if predicted.missing.any():
        # People without a decision did not reach this stage, and count as nobody.
        given = inputs.design.counts
        caveats = rows_with_decisions([predicted], settings.nan_policy, given, columns)[1]
        # Blanks are not stored, so the gate could not tell later that they hid a group's gap.
        if serious := [caveat.text for caveat in caveats if caveat.rules_out]:
            raise ValueError(f"{serious[0]} Nothing was recorded.")
        warn_about(caveats)
        people = np.where(predicted.missing, 0, 1 if given is None else given)
        inputs = replace(inputs, design=SampleDesign(counts=people))

    uses_labels = y_true is not None and settings.needs_labels
    truth = _plain_labels(y_true, "y_true") if uses_labels else None
    classes = _all_classes(known, truth, predicted)
    tests = known.tests or settings.plan_tests(inputs)
    monitored = _monitored_columns(inputs.sensitive, tests, settings)
    inputs = replace(inputs, sensitive=[settings.banded(column) for column in monitored.values()])
    is_returning = 0 if returning is None else _read_returning(returning)

    all_groups = []
    all_tables = []
    for position, test in enumerate(tests):
        by = tuple(list(monitored).index(name) for name in test.columns)
        data = inputs.prepare(
            as_groups=True, needs_labels=False, nan_policy=settings.nan_policy, by=by
        )
        groups = _continue_groups(known.groups[position] if known.tests else [], data.groups, test)
        cell = _cells(test, _pos_label(test, classes, known.classes), truth, predicted)
        shape = len(labels), 2, len(groups.names) + 1, table_width(test.criterion)
        key = np.ravel_multi_index((period_codes, is_returning, groups.codes + 1, cell), shape)
        totals = np.bincount(key, inputs.design.counts, np.prod(shape))
        all_groups.append(groups.names)
        all_tables.append(totals.astype(np.int64).reshape(shape))

    periods = []
    for label, *by_test in zip(labels, *all_tables, strict=True):
        tables = [new + returned for new, returned in by_test]
        is_awaited = any(map(lacks_needed_labels, tables, [test.criterion for test in tests]))
        of_returning = None if returning is None else [returned for _, returned in by_test]
        periods.append(
            PeriodCounts(label, "awaited" if is_awaited else "given", tables, of_returning)
        )
    return Vocabulary(tests, all_groups, classes), periods


def _read_returning(returning: Any) -> Bools:
    flags = read_labels(returning, "returning")
    flags.refuse_missing()
    keys = [spelling_key(flag) for flag in flags.classes]
    if not set(keys) <= {*_TRUE_FLAGS, *_FALSE_FLAGS}:
        raise ValueError(
            "returning must be True or False for each row; got "
            f"{listing([repr(flag) for flag in flags.classes], 4)}. With counts, give new and "
            "returning people rows of their own."
        )
    return np.asarray(np.isin(keys, _TRUE_FLAGS)[flags.codes])


def _is_empty(y_true: Any, y_pred: Any, counts: Any) -> bool:
    if counts is not None and n_rows(counts, "counts") == n_rows(y_pred, "y_pred") > 0:
        return all(np.all(column.values == 0) for column in read_columns(counts, "counts"))
    return n_rows(y_pred, "y_pred") == 0 and (y_true is None or n_rows(y_true, "y_true") == 0)


def _plain_labels(values: Any, argument: str) -> Labels:
    labels = read_labels(values, argument)
    return replace(labels, classes=[plain(label) for label in labels.classes])


def _all_classes(known: Vocabulary, truth: Labels | None, predicted: Labels) -> list[Any]:
    """The classes of all updates. One that was respelled must not pass for "not selected"."""
    now = shared_classes(truth, predicted)
    classes = [*known.classes, *(c for c in now if position_of(c, known.classes) is None)]
    if len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(
            f"The classes {classes} differ in type. Spell them alike in every row and period."
        )
    is_extra = len(classes) > max(len(known.classes), 2) and known.classes
    if is_extra and not all(share_a_class([test.pos_label], now) for test in known.tests):
        raise ValueError(
            f"This update has the classes {now}, but earlier ones had {known.classes}. Spell them "
            "alike in every period. If there really is a further class, each requirement needs a "
            "pos_label, and the update that brings the class must hold that label too: give it "
            "together with the next period."
        )
    return sorted(classes)


def _pos_label(test: MonitoredTest, classes: list[Any], earlier_classes: list[Any]) -> Any:
    if classes == earlier_classes:
        return positive_class(classes, test.pos_label)
    pos_label = pos_label_of(test.requirement, classes)
    if earlier_classes and not share_a_class(
        [positive_class(earlier_classes, test.pos_label)], [pos_label]
    ):
        raise ValueError(
            f"With the classes {classes} the positive one is {pos_label!r}, which it was not in "
            "earlier periods. Give the requirement a pos_label, and replay them in a new monitor."
        )
    return pos_label


def _monitored_columns(
    columns: list[Column], tests: list[MonitoredTest], settings: MonitorSettings
) -> dict[str, Column]:
    """The attributes that the tests need, found by name."""
    needed = list(dict.fromkeys(name for test in tests for name in test.columns))
    given = dict(zip(column_names(columns), columns, strict=True))
    if len(columns) == len(needed) == 1 and (
        columns[0].name is None or needed == ["sensitive_features"]
    ):
        given = {needed[0]: columns[0]}  # One attribute needs no name.
    if missing := [name for name in needed if name not in given]:
        raise ValueError(
            f"sensitive_features lacks the monitored attribute(s) {missing}; it has {list(given)}."
        )
    extra = [name for name in given if name not in needed]
    if extra and any(requirement.by is None for requirement in settings.requirements):
        raise ValueError(
            f"sensitive_features has the new attribute(s) {extra}. The first update fixed the "
            f"attributes as {needed}. Leave the others out, or give them a monitor of their own."
        )
    return {name: replace(given[name], name=name) for name in needed}


def _continue_groups(earlier: list[Any], found: Grouping, test: MonitoredTest) -> Grouping:
    """The rows' groups among the earlier ones, in any spelling, and then the new."""
    found_names = [plain(name) for name in found.names]
    new = (name for name in found_names if position_of(name, earlier) is None)
    names = [*earlier, *dict.fromkeys(new)]
    n_fractional = len(
        {
            part
            for name in names
            for part in (name if isinstance(name, tuple) else [name])
            if isinstance(part, float)
        }
    )
    if len(names) > MAX_MONITORED_GROUPS or n_fractional > MOST_CODES:
        examples = listing([plain_name(name) for name in names], 3)
        raise ValueError(
            f"{test.grouping} has {len(names):,} groups, such as {examples}. "
            f"A monitor takes at most {MAX_MONITORED_GROUPS}, and no continuous values. "
            "Merge them, or give "
            'the monitor fixed bands, such as bands={"age": [40, 62]}.'
        )
    # The code of a missing group, -1, picks the last entry.
    renumbered = np.array([*(position_of(name, names) for name in found_names), -1], dtype=np.intp)
    return Grouping(renumbered[found.codes], names)


def _cells(test: MonitoredTest, pos_label: Any, truth: Labels | None, predicted: Labels) -> Ints:
    """Each row's column in the test's tables."""
    selected = predicted.equal_to(pos_label).astype(np.intp)
    if not test.criterion.needs_labels:
        return selected
    if truth is None:
        return 2 * _UNLABELLED + selected
    return np.asarray(
        2 * np.where(truth.missing, _UNLABELLED, truth.equal_to(pos_label)) + selected
    )
