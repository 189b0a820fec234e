"""All that a monitor keeps: counts by period, test and group, and the corrections to them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from sklearn_wfair._inputs import plain_name
from sklearn_wfair._monitor._period_tables import N_LABELLED_COLUMNS, by_decision, with_rows
from sklearn_wfair._monitor._periods import (
    UNORDERED,
    PeriodKey,
    period_key,
    refuse_mixed_kinds,
    refuse_unordered,
)
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._typing import Ints

# "given" labels are all that the tests need. Those of a "skipped" period are no longer awaited.
LabelStatus: TypeAlias = Literal["given", "awaited", "skipped"]


@dataclass(frozen=True)
class PeriodCounts:
    """One period's table for each test, and the part of each that counts ``returning`` people."""

    label: Any
    labels: LabelStatus
    tables: list[Ints]
    returning: list[Ints] | None = None

    @property
    def n_people(self) -> int:
        return int(self.tables[0].sum()) if self.tables else 0

    @property
    def all_tables(self) -> list[Ints]:
        return [*self.tables, *(self.returning or [])]

    def with_groups(self, rows: list[Ints]) -> "PeriodCounts":
        """Each test's tables with just these rows, which may be those of later groups."""

        def taken(tables: list[Ints]) -> list[Ints]:
            pairs = zip(tables, rows, strict=True)
            return [with_rows(table, int(own.max()) + 1)[own] for table, own in pairs]

        return replace(
            self, tables=taken(self.tables), returning=self.returning and taken(self.returning)
        )


@dataclass
class Correction:
    """A period that was replaced, filled in or emptied, and the alarms that were then withdrawn."""

    period: Any
    n_before: int
    n_after: int
    withdrawn: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Vocabulary:
    """The tests, each one's groups in their order of appearance, and the sorted classes."""

    tests: list[MonitoredTest] = field(default_factory=list)
    groups: list[list[Any]] = field(default_factory=list)
    classes: list[Any] = field(default_factory=list)


@dataclass
class Ledger:
    """``periods`` are those with people, in their order. They depend on the final log alone.

    ``empty`` lists the later periods that came with nobody; None stands for one without a label.
    """

    settings: MonitorSettings
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    periods: list[PeriodCounts] = field(default_factory=list)
    empty: list[Any] = field(default_factory=list)
    corrections: list[Correction] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._index()

    def position(self, label: Any) -> int | None:
        return self._positions.get(period_key(label))

    def changes(
        self, arrivals: list[PeriodCounts], may_replace: bool
    ) -> tuple[list[PeriodCounts], list[Correction]]:
        """Those of the sorted arrivals that add something. It raises if any cannot be accepted."""
        changes = []
        corrections = []
        for arrival in arrivals:
            position = self.position(arrival.label)
            known = None if position is None else self.periods[position]
            self._refuse_unmarked(arrival, known)
            if known is None:
                conflict = self._conflict_of_new(arrival)
            elif _repeats(arrival, known):
                continue
            else:
                conflict = _conflict(arrival, known)
            if conflict and not may_replace:
                raise ValueError(f"{conflict} Nothing was recorded.")
            if conflict:
                n_before = known.n_people if known else 0
                corrections.append(Correction(arrival.label, n_before, arrival.n_people))
            changes.append(arrival if known is None else replace(arrival, label=known.label))
        return changes, corrections

    def record(self, vocabulary: Vocabulary, changes: list[PeriodCounts]) -> list[int]:
        """Apply changes, and give each test's first period that is no longer as it was.

        This cannot fail, so an update is recorded whole or not at all.
        """
        earlier_groups = self.vocabulary.groups or [[] for _ in vocabulary.tests]
        first_changed = [len(self.periods)] * len(vocabulary.tests)
        may_reorder = vocabulary.groups != earlier_groups
        self.vocabulary = vocabulary
        for change in changes:
            position = self.position(change.label)
            known = None if position is None else self.periods[position]
            if known is None and not change.n_people:
                self.empty.append(change.label)
                continue
            position = self._place_for(change.label) if position is None else position
            is_appended = position == len(self.periods)
            has_same_groups = known is not None and _has_same_groups(change, known)
            if known is not None and has_same_groups:
                change = change.with_groups([np.arange(len(table)) for table in known.tables])
            for test, first in enumerate(first_changed):
                if not (known and has_same_groups and _is_same_for(test, change, known)):
                    first_changed[test] = min(first, position)

            end = position if known is None else position + 1
            self.periods[position:end] = [change] if change.n_people else []
            if is_appended:
                self._positions[period_key(change.label)] = position
                self.empty = [label for label in self.empty if label is not None]
            elif not has_same_groups:
                self._index()
                may_reorder = True

        later = (each for each in self.empty if each is not None and self._is_later(each))
        self.empty = [*{period_key(label): label for label in later}.values()] + [
            label for label in self.empty if label is None
        ]
        if may_reorder:
            self._order_groups()
        pairs = zip(earlier_groups, self.vocabulary.groups, first_changed, strict=True)
        return [first if now[: len(was)] == was else 0 for was, now, first in pairs]

    def _index(self) -> None:
        self._positions: dict[PeriodKey, int] = {
            period_key(period.label): at for at, period in enumerate(self.periods)
        }

    def _is_later(self, label: Any) -> bool:
        return self.position(label) is None and self._place_for(label) == len(self.periods)

    def _place_for(self, label: Any) -> int:
        """Where a new period belongs."""
        kind, value = period_key(label)
        for position in range(len(self.periods), 0, -1):
            earlier_kind, earlier = period_key(self.periods[position - 1].label)
            if earlier_kind != kind or earlier < value:
                return position
        return 0

    def _refuse_unmarked(self, arrival: PeriodCounts, known: PeriodCounts | None) -> None:
        """Periods from before returning people were first marked may still get their labels."""
        model = known or (self.periods[-1] if self.periods else None)
        if model and model.returning and arrival.n_people and not arrival.returning:
            raise ValueError(
                "Earlier updates marked returning people, so this one needs returning too. If "
                "nobody returned, pass False for every row."
            )

    def _conflict_of_new(self, arrival: PeriodCounts) -> str:
        """Raise if a new period cannot be taken at all, and otherwise say if it needs replace."""
        refuse_unordered(arrival.label)
        if not self.periods:
            return ""
        last = self.periods[-1].label
        if period_key(last)[0] != UNORDERED:
            refuse_mixed_kinds([last, arrival.label])
        if not arrival.n_people or self._is_later(arrival.label):
            return ""
        return (
            f"The period {plain_name(arrival.label)} is new, but sorts before {plain_name(last)}, "
            "which the monitor has already seen. To fill it in, pass replace=True."
        )

    def _order_groups(self) -> None:
        """Number the groups by the period in which they first appear, and drop those in none."""
        all_groups = []
        rows_by_test = []
        tests = zip(self.vocabulary.tests, self.vocabulary.groups, strict=True)
        for position, (test, groups) in enumerate(tests):
            first: dict[int, int] = {}
            for at, period in enumerate(self.periods):
                for group in np.flatnonzero(period.tables[position][1:].any(axis=1)).tolist():
                    first.setdefault(group, at)
            keys = {at: (first[at], self.settings.sort_key(test, groups[at])) for at in first}
            order = sorted(keys, key=keys.__getitem__)
            rows = np.array([-1, *order]) + 1
            firsts = [first[group] for group in order]
            n_groups = np.searchsorted(firsts, np.arange(len(self.periods)), "right")
            all_groups.append([groups[group] for group in order])
            rows_by_test.append([rows[: count + 1] for count in n_groups])
        self.vocabulary = replace(self.vocabulary, groups=all_groups)
        self.periods = [
            period.with_groups(list(rows))
            for period, *rows in zip(self.periods, *rows_by_test, strict=True)
        ]


def _side_by_side(arrival: PeriodCounts, known: PeriodCounts) -> list[tuple[Ints, Ints]]:
    """Each table of the arrival beside the known one, with as many rows."""
    pairs = zip(arrival.all_tables, known.all_tables, strict=False)
    return [(with_rows(new, len(old)), with_rows(old, len(new))) for new, old in pairs]


def _has_same_decisions(arrival: PeriodCounts, known: PeriodCounts) -> bool:
    return len(arrival.all_tables) == len(known.all_tables) and all(
        np.array_equal(by_decision(new), by_decision(old))
        for new, old in _side_by_side(arrival, known)
    )


def _has_labels_of(fuller: PeriodCounts, other: PeriodCounts) -> bool:
    return all(
        (more >= fewer)[:, :N_LABELLED_COLUMNS].all()
        for more, fewer in _side_by_side(fuller, other)
    )


def _repeats(arrival: PeriodCounts, known: PeriodCounts) -> bool:
    """Whether it is a retry, perhaps of an update that had fewer labels."""
    return _has_same_decisions(arrival, known) and _has_labels_of(known, arrival)


def _conflict(arrival: PeriodCounts, known: PeriodCounts) -> str:
    """Why an arrival is a correction; empty if it only brings labels that were still open."""
    name = plain_name(known.label)
    if not _has_same_decisions(arrival, known):
        return (
            f"The period {name} was already given with other rows: its counts by group and "
            f"decision differ ({known.n_people:,} people then, {arrival.n_people:,} now). Give all "
            "rows of a period at once. To correct it, pass replace=True."
        )
    if not _has_labels_of(arrival, known):
        return (
            f"The period {name} was already given with other labels. To correct them, pass "
            "replace=True."
        )
    if known.labels == "skipped" or (known.labels, arrival.labels) == ("given", "awaited"):
        return (
            f"The missing labels of the period {name} were skipped. To add some, pass replace=True."
        )
    return ""


def _has_same_groups(change: PeriodCounts, known: PeriodCounts) -> bool:
    pairs = _side_by_side(change, known)[: len(known.tables)]
    return bool(change.n_people) and all(
        np.array_equal(new.any(axis=1), old.any(axis=1)) for new, old in pairs
    )


def _is_same_for(test: int, change: PeriodCounts, known: PeriodCounts) -> bool:
    """Whether a test that needs no labels can stay as it is. One that needs them never can."""
    new, old = (each.all_tables[test :: len(known.tables)] for each in (change, known))
    return known.tables[test].shape[1] < N_LABELLED_COLUMNS and np.array_equal(new, old)
