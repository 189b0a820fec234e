"""The columns that may get points under a plan, and the rows in a canonical form by their bins."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import (
    MAX_GROUPS,
    Column,
    Grouping,
    RowInputs,
    SourceColumn,
    TooManyLevelsError,
    column_names,
    plain_value,
    read_feature_columns,
    spelling_key,
)
from sklearn_wfair._measure import Plan
from sklearn_wfair._repair._columns import (
    BinnedColumn,
    ColumnChoice,
    choose_columns,
    named_positions,
)
from sklearn_wfair._repair._evidence import BinnedRows
from sklearn_wfair._repair._ridge import OneHot
from sklearn_wfair._repair._sample import CanonicalOrder, Sample, bits_of
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import ColumnLayout, GroupLayout
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Floats, Ints


@dataclass(frozen=True)
class PreparedRows:
    """``everyone`` holds the merged rows, and ``design`` their bins in the usable columns.

    Without an ``order``, the rows are as they came.
    """

    order: CanonicalOrder | None
    everyone: Sample
    choice: ColumnChoice
    binned: BinnedRows
    layout: ColumnLayout
    group_layout: GroupLayout

    @classmethod
    def of(
        cls, X: Any, plan: Plan, score: Floats, settings: RepairSettings, directions: dict[int, int]
    ) -> Self:
        columns = [] if X is None else read_feature_columns(X)
        layout = ColumnLayout() if X is None else ColumnLayout.of(X)
        group_layout = _group_layout(plan, layout, columns, settings.use_groups)

        order = CanonicalOrder.of(bits_of(X, columns), plan.checks, score)
        distinct = order.merged(score)
        choice = choose_columns(
            columns=columns,
            rows=distinct.rows_in_X,
            people=distinct.people,
            clusters=distinct.design.clusters,
            groupings=_protected_groupings(plan.rows, distinct),
            holding=_columns_by_name(layout, group_layout),
            named=named_positions(settings.adjust_columns, X),
            directions=directions,
        )

        # From here on only the bins count, so that a column without points changes nothing.
        entries = map_over_rows(BinnedColumn.entries, choice.usable, len(score))
        by_content: Ints = np.arange(len(entries))
        if settings.group_estimator is None or settings.use_groups:
            order = CanonicalOrder.of(entries, plan.checks, score)
            by_content = order.column_order
        everyone = order.merged(score)
        usable = [choice.usable[at] for at in by_content]
        entries = [entries[at][everyone.rows_in_X] for at in by_content]
        design = OneHot(entries, [column.term.size for column in usable], len(everyone.score))
        return cls(order, everyone, choice, BinnedRows(usable, design), layout, group_layout)

    @classmethod
    def for_groups_alone(cls, X: Any, plan: Plan, score: Floats) -> Self:
        """Keep the rows as they are, for a rule that reads no column and breaks no tie."""
        layout = ColumnLayout() if X is None else ColumnLayout.of(X)
        group_layout = _group_layout(
            plan, layout, [] if X is None else read_feature_columns(X), True
        )
        rows = np.arange(len(score))
        no_columns = BinnedRows([], OneHot([], [], len(score)))
        choice = ColumnChoice([], {}, {}, {}, [])
        return cls(
            None, Sample(rows, rows, plan.checks, score), choice, no_columns, layout, group_layout
        )

    def left_out_in_words(self) -> str:
        """Write a sentence, after a space, on the columns that could get no points."""
        names = [f"{self.layout.names[at]!r} ({why})" for at, why in self.choice.left_out.items()]
        return f" These columns were left out: {listing(names)}." if names else ""


def _group_layout(
    plan: Plan, layout: ColumnLayout, columns: list[SourceColumn], use_groups: bool
) -> GroupLayout:
    unlike_X = _unlike_X(plan.given.sensitive, columns) if use_groups else ()
    return replace(GroupLayout.of(plan, layout), unlike_X=unlike_X)


def _protected_groupings(inputs: RowInputs, everyone: Sample) -> dict[str, Grouping]:
    """Every sensitive column, whether or not a requirement is about it, and the intersections."""
    groupings = {}
    for name, column in zip(column_names(inputs.sensitive), inputs.sensitive, strict=True):
        if not column.is_definite:
            continue
        try:
            grouping = Grouping(*column.factorize(MAX_GROUPS))
        except TooManyLevelsError:  # A continuous attribute has no groups to reveal.
            continue
        groupings[name] = grouping.take(everyone.rows_in_X)
    for check in everyone.checks:
        name = " and ".join(check.data.sensitive_names)
        if check.data.has_probabilities:
            name = f"the likeliest {name}"
        groupings[name] = Grouping(check.data.likeliest_groups, check.data.group_names)
    return groupings


def _columns_by_name(layout: ColumnLayout, groups: GroupLayout) -> dict[int, list[str]]:
    """The columns of X that have the name of a sensitive column."""
    if not (groups.are_in_X or (layout.has_names and groups.has_names)):
        return {}
    return {layout.position_of[name]: [name] for name in groups.names if name in layout.position_of}


def _unlike_X(sensitive: list[Column], columns: list[SourceColumn]) -> tuple[str, ...]:
    """The attributes that come from a column of X and keep its name, as ``age < 25`` does."""
    # SQL ignores the case of names.
    by_name = {column.name.lower(): column for column in columns}
    unlike = []
    for name, attribute in zip(column_names(sensitive), sensitive, strict=True):
        if name.lower() not in by_name:
            continue
        column = by_name[name.lower()].read()
        codes, levels = attribute.factorize(len(column.codes))
        # The code of a missing value is -1, which picks the last entry.
        groups, values = (
            np.array([*(spelling_key(plain_value(each)) for each in own), ""], dtype=object)
            for own in (levels, column.levels)
        )
        if (groups[codes] != values[column.codes]).any():
            unlike.append(name)
    return tuple(unlike)
