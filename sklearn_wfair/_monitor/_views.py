"""A stored monitor, arranged by test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._monitor._format import StoredAlarm, StoredMonitor, StoredTest
from sklearn_wfair._monitor._period_tables import rate_counts, table_width
from sklearn_wfair._rendering import display_name, limit_in_words, numbers
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.criteria import RATE_CRITERIA, RateCriterion


def shown(name: Any) -> str:
    return display_name(_as_text(name))


def _as_text(name: Any) -> Any:
    """A stored name, in which dates and periods carry their own text."""
    if isinstance(name, list):
        return [_as_text(part) for part in name]
    return name["text"] if isinstance(name, dict) else name


@dataclass(frozen=True)
class MonitoredView:
    """One requirement on one grouping, over the periods that it has been tested in."""

    stored: StoredTest
    alarms: list[StoredAlarm]
    all_periods: list[str]

    @property
    def criterion(self) -> RateCriterion:
        return RATE_CRITERIA[self.stored["criterion"]]

    @property
    def name(self) -> str:
        test = self.stored
        limit = limit_in_words({**test, "reference": _as_text(test["reference"])})
        title = self.criterion.title.capitalize()
        grouping = " / ".join(test["columns"])
        return f"{title} by {grouping} ({limit}, decision {shown(test['decision'])})"

    @property
    def groups(self) -> list[str]:
        return [shown(name) for name in self.stored["groups"]]

    @cached_property
    def log10_evidence(self) -> Floats:
        return numbers(self.stored["log10_evidence"])

    @property
    def periods(self) -> list[str]:
        return self.all_periods[: len(self.log10_evidence)]

    @cached_property
    def counts(self) -> tuple[Ints, Ints]:
        """Sizes and events, by period, condition and group."""
        shape = len(self.periods), len(self.groups) + 1, table_width(self.criterion)
        tables = np.zeros((shape[0], shape[1] * shape[2]), dtype=np.int64)
        for table, entries in zip(tables, self.stored["counts"], strict=False):
            table[: len(entries)] = entries
        tables[self.stored["unused"]] = 0
        return rate_counts(tables.reshape(shape)[:, 1:], self.criterion)

    def rates(self, periods: slice) -> Floats:
        """By condition and group, over these periods together. NaN where there are no rows."""
        size, events = (each[periods].sum(axis=0) for each in self.counts)
        return np.where(size > 0, events / np.maximum(size, 1), np.nan)


def monitored_views(stored: StoredMonitor) -> list[MonitoredView]:
    """Those with alarms come first."""
    periods = [shown(label) for label in stored["periods"]]
    views = [
        MonitoredView(test, [alarm for alarm in stored["alarms"] if alarm["test"] == at], periods)
        for at, test in enumerate(stored["tests"])
    ]
    return sorted(views, key=lambda view: not view.alarms)
