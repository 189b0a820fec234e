"""All that a monitor keeps: counts by period, test and group.

A period's *table* for one test has a first row for the people without a group, and then a row for
each group that had appeared by then. Its columns count those not selected and selected. For a
criterion that needs labels, that pair comes three times: negative, positive and unlabelled.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from sklearn_wfair._inputs import plain_name
from sklearn_wfair._monitor._periods import PeriodKey, period_key, refuse_mixed_kinds
from sklearn_wfair._monitor._settings import MonitoredTest
from sklearn_wfair._typing import Ints

LabelStatus: TypeAlias = Literal["given", "awaited", "skipped"]


@dataclass(frozen=True)
class PeriodCounts:
    """One period's table for each test. Without a test that needs them, labels are "given"."""

    label: Any
    labels: LabelStatus
    tables: list[Ints]


@dataclass(frozen=True)
class Vocabulary:
    """The tests, each one's groups in their order of appearance, and the sorted classes."""

    tests: list[MonitoredTest] = field(default_factory=list)
    groups: list[list[Any]] = field(default_factory=list)
    classes: list[Any] = field(default_factory=list)


class Ledger:
    """Periods in their order. They are only ever added at the end, or given their labels."""

    def __init__(self, vocabulary: Vocabulary, periods: list[PeriodCounts]) -> None:
        self.vocabulary = vocabulary
        self.periods = periods
        self._positions: dict[PeriodKey, int] = {
            period_key(period.label): at for at, period in enumerate(periods)
        }

    def position(self, label: Any) -> int | None:
        return self._positions.get(period_key(label))

    def changes(self, arrivals: list[PeriodCounts]) -> list[PeriodCounts]:
        """Those of the sorted arrivals that add something. It raises if any cannot be accepted."""
        if self.periods and arrivals:
            refuse_mixed_kinds([self.periods[-1].label, arrivals[0].label])
        changes = []
        for arrival in arrivals:
            position = self.position(arrival.label)
            if position is not None:
                changes += _what_it_adds(self.periods[position], arrival)
            elif any(table.any() for table in arrival.tables):
                self._refuse_earlier(arrival.label)
                changes.append(arrival)
        return changes

    def record(self, vocabulary: Vocabulary, changes: list[PeriodCounts]) -> None:
        """This cannot fail, so an update is recorded whole or not at all."""
        self.vocabulary = vocabulary
        for change in changes:
            position = self._positions.setdefault(period_key(change.label), len(self.periods))
            self.periods[position : position + 1] = [change]

    def _refuse_earlier(self, label: Any) -> None:
        if self.periods and period_key(label) < period_key(self.periods[-1].label):
            raise ValueError(
                f"The period {plain_name(label)} is new, but sorts before "
                f"{plain_name(self.periods[-1].label)}, which the monitor has already seen. "
                "Periods must come in order. Give these rows with a later period, or replay the "
                "whole log in a new monitor. Nothing was recorded."
            )


def with_rows(table: Ints, n_rows: int) -> Ints:
    """The table with empty rows added for later groups."""
    padded = np.zeros((max(n_rows, len(table)), table.shape[1]), dtype=np.int64)
    padded[: len(table)] = table
    return padded


def _what_it_adds(known: PeriodCounts, arrival: PeriodCounts) -> list[PeriodCounts]:
    """Nothing if the arrival repeats a known period, and the period itself if it brings labels."""
    name = plain_name(known.label)
    pairs = [
        (with_rows(old, len(new)), with_rows(new, len(old)))
        for old, new in zip(known.tables, arrival.tables, strict=True)
    ]
    for old, new in pairs:
        if not np.array_equal(_decisions(old), _decisions(new)):
            raise ValueError(
                f"The period {name} was already given with other rows: its counts by group and "
                f"decision differ ({old.sum():,} people then, {new.sum():,} now). Give all rows of "
                "a period at once, and new rows under a new period. Nothing was recorded."
            )
    if arrival.labels == "awaited":
        return []
    if known.labels == "awaited":
        tables = [new[: len(old)] for (_, new), old in zip(pairs, known.tables, strict=True)]
        return [PeriodCounts(known.label, "given", tables)]
    if known.labels == "skipped":
        raise ValueError(f"The labels of the period {name} were skipped, and cannot be added now.")
    if not all(np.array_equal(old, new) for old, new in pairs):
        raise ValueError(
            f"The period {name} was already given with other labels. Its labels count once: pass "
            "y_true=None until they are final. Nothing was recorded."
        )
    return []


def _decisions(table: Ints) -> Ints:
    return np.asarray(table.reshape(len(table), -1, 2).sum(axis=1))
