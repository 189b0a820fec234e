"""From the rows of one update to each period's tables. Nothing here changes the monitor."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import (
    Column,
    Grouping,
    Labels,
    RowInputs,
    check_alignment,
    column_names,
    n_rows,
    plain_name,
    positive_class,
    read_columns,
    read_labels,
    shared_classes,
)
from sklearn_wfair._monitor._format import table_width
from sklearn_wfair._monitor._ledger import LabelStatus, PeriodCounts, Vocabulary
from sklearn_wfair._monitor._names import plain, without_spelling
from sklearn_wfair._monitor._periods import is_one_label, read_periods
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._typing import Ints

# Every period's work grows with the square of the number of groups.
MAX_MONITORED_GROUPS = 100
# More fractional values than this are measurements, and not codes.
MOST_CODES = 12
_UNLABELLED = 2


def count_update(
    settings: MonitorSettings,
    known: Vocabulary,
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    period: Any,
    counts: Any,
) -> tuple[Vocabulary, list[PeriodCounts]]:
    """The vocabulary with this update's new names, and its periods in their order."""
    if y_pred is None:
        raise ValueError("Pass the decisions as y_pred.")
    if _is_empty(y_true, y_pred, counts):
        labels = read_periods(period, 0)[1] if is_one_label(period) else []
        widths = [table_width(test.criterion) for test in known.tests]
        nobody: list[Ints] = [np.zeros((1, width), dtype=np.int64) for width in widths]
        return known, [PeriodCounts(label, "awaited", nobody) for label in labels]
    check_alignment(
        y_true=y_true,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        period=None if is_one_label(period) else period,
        counts=counts,
    )
    predicted = _plain_labels(y_pred, "y_pred")
    predicted.refuse_missing()
    truth = (
        _plain_labels(y_true, "y_true") if y_true is not None and settings.needs_labels else None
    )
    classes = _all_classes(known, truth, predicted)
    period_codes, labels = read_periods(period, len(predicted.codes))

    inputs = RowInputs.read(
        None, read_columns(sensitive_features, "sensitive_features"), counts=counts
    )
    tests = known.tests or settings.plan_tests(inputs)
    columns = _monitored_columns(inputs.sensitive, tests, settings)
    inputs = replace(inputs, sensitive=[settings.banded(column) for column in columns.values()])
    people = inputs.design.counts

    all_groups = []
    all_tables = []
    for position, test in enumerate(tests):
        by = tuple(list(columns).index(name) for name in test.columns)
        data = inputs.prepare(
            as_groups=True, needs_labels=False, nan_policy=settings.nan_policy, by=by
        )
        earlier = known.groups[position] if known.tests else []
        groups = _continue_groups(earlier, data.groups, period_codes, people, test)
        cell = _cells(test, _pos_label(test, classes, known.classes), truth, predicted)
        shape = len(labels), len(groups.names) + 1, table_width(test.criterion)
        key = np.ravel_multi_index((period_codes, groups.codes + 1, cell), shape)
        tables = np.bincount(key, people, np.prod(shape)).astype(np.int64).reshape(shape)
        all_groups.append(groups.names)
        all_tables.append(_without_later_groups(tables, len(earlier)))

    statuses = _label_statuses(settings, truth, period_codes, people, labels)
    periods = [
        PeriodCounts(label, status, list(tables))
        for label, status, *tables in zip(labels, statuses, *all_tables, strict=True)
    ]
    return Vocabulary(tests, all_groups, classes), periods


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
    classes = list(dict.fromkeys([*known.classes, *now]))
    mixes_types = len({isinstance(label, str) for label in classes}) > 1
    if mixes_types or len(set(map(without_spelling, classes))) < len(classes):
        raise ValueError(
            f"The classes {classes} differ in type, or only in case or spaces. Spell them alike "
            "in every row and period."
        )
    is_extra = len(classes) > max(len(known.classes), 2) and known.classes
    if is_extra and not all(test.pos_label in now for test in known.tests):
        raise ValueError(
            f"This update has the classes {now}, but earlier ones had {known.classes}. Spell them "
            "alike in every period. If there really is a further class, each requirement needs a "
            "pos_label, and the update that brings the class must hold that label too: give it "
            "together with the next period."
        )
    return sorted(classes)


def _pos_label(test: MonitoredTest, classes: list[Any], earlier_classes: list[Any]) -> Any:
    pos_label = positive_class(classes, test.pos_label)
    if earlier_classes and positive_class(earlier_classes, test.pos_label) != pos_label:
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


def _continue_groups(
    earlier: list[Any],
    found: Grouping,
    period_codes: Ints,
    people: Ints | None,
    test: MonitoredTest,
) -> Grouping:
    """The rows' groups among the earlier ones and then the new, by when each first appears."""
    counted = found.codes >= 0 if people is None else (found.codes >= 0) & (people > 0)
    first_period = np.full(len(found.names), np.iinfo(np.intp).max)
    np.minimum.at(first_period, found.codes[counted], period_codes[counted])
    found_names = [plain(name) for name in found.names]
    in_order = (found_names[code] for code in np.argsort(first_period, kind="stable"))
    names = list(dict.fromkeys([*earlier, *in_order]))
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
    position = {name: code for code, name in enumerate(names)}
    # The code of a missing group, -1, picks the last entry.
    renumbered = np.array([*(position[name] for name in found_names), -1], dtype=np.intp)
    return Grouping(np.where(counted, renumbered[np.where(counted, found.codes, -1)], -1), names)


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


def _without_later_groups(tables: Ints, n_earlier: int) -> list[Ints]:
    """Each period's table as an update with that period alone would have made it."""
    last_row = (tables.any(axis=2) * np.arange(tables.shape[1])).max(axis=1)
    n_groups = np.maximum.accumulate(np.maximum(last_row, n_earlier))
    return [table[: count + 1] for table, count in zip(tables, n_groups, strict=True)]


def _label_statuses(
    settings: MonitorSettings,
    truth: Labels | None,
    period_codes: Ints,
    people: Ints | None,
    labels: list[Any],
) -> list[LabelStatus]:
    """A period without any label awaits them. One with some is complete."""
    if truth is None:
        return ["awaited" if settings.needs_labels else "given" for _ in labels]
    labelled, unlabelled = (
        np.bincount(2 * period_codes + truth.missing, people, 2 * len(labels)).reshape(-1, 2).T
    )
    is_partial = (labelled > 0) & (unlabelled > 0)
    if settings.nan_policy == "raise" and is_partial.any():
        first = is_partial.argmax()
        raise ValueError(
            f"y_true has {unlabelled[first]:,.0f} missing value(s) in the period "
            f"{plain_name(labels[first])}. Give that period no labels until it has all. If some "
            'will never come, make the monitor with nan_policy="omit".'
        )
    return ["given" if count else "awaited" for count in labelled]
