"""One test's evidence and alarms, kept up with the ledger."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._estimates import Contrasts, Strata
from sklearn_wfair._monitor._detector import ContrastEvidence, Detector
from sklearn_wfair._monitor._format import rate_counts, table_width
from sklearn_wfair._monitor._ledger import Ledger, PeriodCounts, with_rows
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._typing import Bools, Floats, Ints

# Periods are taken in blocks of about this many pairs of groups, which bounds the memory.
_PAIRS_PER_BLOCK = 2**15


@dataclass(frozen=True)
class Alarm:
    """The first time that the evidence about one group reached its level. All are positions."""

    period: int
    condition: int
    group: int
    reference: int
    since: int


class Stream:
    """The periods that one test has taken in: all before the first whose labels it awaits.

    Taking periods in their own order, and not in that of their labels' arrival, keeps the guarantee
    and makes the result the same as that of one run. ``size``, ``events`` and ``log_evidence`` have
    an array of shape (conditions, groups) for each period. ``total`` adds up their tables.
    ``n_compared`` has, for each period, how many of the ``n_counted`` had a group beside them.
    """

    def __init__(
        self, position: int, tests: list[MonitoredTest], settings: MonitorSettings
    ) -> None:
        self.position = position
        self.test = tests[position]
        self.size: list[Ints] = []
        self.events: list[Ints] = []
        self.log_evidence: list[Floats] = []
        self.alarms: dict[tuple[int, int], Alarm] = {}
        self.total: Ints = np.zeros((1, table_width(self.test.criterion)), dtype=np.int64)
        self.n_counted: list[int] = []
        self.n_compared: list[int] = []
        self._settings = settings
        self._n_tests = len(tests)
        self._detector = Detector(
            self.test.window, len(self.test.criterion.conditions), settings.horizon
        )

    def catch_up(self, ledger: Ledger) -> None:
        groups = ledger.vocabulary.groups[self.position]
        needs_labels = self.test.criterion.needs_labels
        end = len(self.size)
        while end < len(ledger.periods) and not (
            needs_labels and ledger.periods[end].labels == "awaited"
        ):
            end += 1
        block_size = 1 + _PAIRS_PER_BLOCK // max(len(groups), 1) ** 2
        for first in range(len(self.size), end, block_size):
            self._take_in(ledger.periods[first : min(first + block_size, end)], groups)

    def _take_in(self, periods: list[PeriodCounts], groups: list[Any]) -> None:
        criterion = self.test.criterion
        own = [period.tables[self.position] for period in periods]
        tables = np.array([with_rows(table, len(groups) + 1) for table in own])
        if criterion.needs_labels:
            tables[np.array([period.labels == "skipped" for period in periods])] = 0
        size, events = rate_counts(tables[:, 1:], criterion)

        high, low = self._contrasts(groups)
        takes_part = (size > 0) & self._is_large_enough(tables)[:, None, :]
        is_open = takes_part[..., high] & takes_part[..., low]
        evidence = self._detector.advance(size, events, high, low, is_open)

        # Each contrast's evidence counts toward one of its groups, against the other.
        named, other = self._named_and_other(high, low, groups)
        # A layer for each direction, since a group can stray from a reference in both.
        by_pair = np.full((*size.shape, 2, len(groups)), -np.inf)
        by_pair[..., named, (named == high).astype(np.intp), other] = evidence.log_evidence
        by_pair = by_pair.reshape(*size.shape, 2 * len(groups))
        # The tests share alpha equally, so that each can advance at its own pace.
        by_group = np.logaddexp.reduce(by_pair, axis=-1, initial=-np.inf) - np.log(self._n_tests)
        self._raise_alarms(by_group, evidence, named, other)

        is_compared = np.zeros(size.shape, dtype=bool)
        steps, conditions, contrasts = np.nonzero(is_open)
        is_compared[steps, conditions, high[contrasts]] = True
        is_compared[steps, conditions, low[contrasts]] = True
        self.n_counted += size.sum(axis=(1, 2)).tolist()
        self.n_compared += (size * is_compared).sum(axis=(1, 2)).tolist()
        self.total = with_rows(self.total, len(groups) + 1) + tables.sum(axis=0)
        for step, table in enumerate(own):
            n_groups = len(table) - 1
            self.size.append(size[step, :, :n_groups])
            self.events.append(events[step, :, :n_groups])
            self.log_evidence.append(by_group[step, :, :n_groups])

    def _contrasts(self, groups: list[Any]) -> tuple[Ints, Ints]:
        test = self.test
        if len(groups) < 2 or (test.reference is not None and test.reference not in groups):
            return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
        reference = None if test.reference is None else np.array([groups.index(test.reference)])
        strata = Strata(np.zeros(len(groups), dtype=np.intp))
        return Contrasts(strata, test.window, reference, test.side).listed()

    def _named_and_other(self, high: Ints, low: Ints, groups: list[Any]) -> tuple[Ints, Ints]:
        """An alarm names the disadvantaged group or, with a reference, the one that strays."""
        names_high = np.full(len(high), self.test.criterion.higher_is_worse)
        if self.test.reference in groups:
            names_high = low == groups.index(self.test.reference)
        return np.where(names_high, high, low), np.where(names_high, low, high)

    def _is_large_enough(self, tables: Ints) -> Bools:
        """For each period and group, by all its people up to and including that period."""
        least = self._settings.min_group_size or 0
        earlier = with_rows(self.total, tables.shape[1])[1:].sum(axis=1)
        people = earlier + tables[:, 1:].sum(axis=2).cumsum(axis=0)
        if least < 1:
            return np.asarray(people / np.maximum(people.sum(axis=1, keepdims=True), 1) >= least)
        return np.asarray(people >= least)

    def groups_held_out(self) -> Ints:
        """The groups that have people, but too few so far for ``min_group_size``."""
        nobody = np.zeros((1, *self.total.shape), dtype=np.int64)
        return np.flatnonzero(~self._is_large_enough(nobody)[0] & self.total[1:].any(axis=1))

    def _raise_alarms(
        self, by_group: Floats, evidence: ContrastEvidence, named: Ints, other: Ints
    ) -> None:
        is_alarming = by_group >= -np.log(self._settings.alpha)
        for condition, group in np.argwhere(is_alarming.any(axis=0)).tolist():
            if (condition, group) in self.alarms:
                continue
            step = int(is_alarming[:, condition, group].argmax())
            own = np.flatnonzero(named == group)
            # Of equally strong contrasts, that with the earliest group, however many came later.
            strongest = own[
                np.lexsort([other[own], -evidence.log_evidence[step, condition, own]])[0]
            ]
            self.alarms[condition, group] = Alarm(
                period=len(self.size) + step,
                condition=condition,
                group=group,
                reference=int(other[strongest]),
                since=int(evidence.start[step, condition, strongest]),
            )

    def rate_between(self, first: int, last: int, condition: int, group: int) -> float:
        """One group's rate over these periods, both included."""
        known = [at for at in range(first, last + 1) if group < self.size[at].shape[1]]
        events = sum(int(self.events[at][condition, group]) for at in known)
        return events / sum(int(self.size[at][condition, group]) for at in known)
