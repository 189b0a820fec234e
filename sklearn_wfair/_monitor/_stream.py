"""One test's evidence and alarms, kept up with the ledger."""

import copy
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from sklearn_wfair._estimates import Contrasts, Strata
from sklearn_wfair._monitor._detector import (
    ContrastEvidence,
    Detector,
    single_period_evidence,
    start_weights,
)
from sklearn_wfair._monitor._ledger import Ledger, PeriodCounts
from sklearn_wfair._monitor._period_tables import (
    by_decision,
    lacks_needed_labels,
    measure_table,
    n_complete,
    rate_counts,
    table_width,
    with_rows,
)
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._typing import Bools, Floats, Ints

# Periods are taken in blocks of about this many pairs of groups, which bounds the memory.
_PAIRS_PER_BLOCK = 2**15
# A correction is replayed from the last of this many checkpoints that lies before it.
_N_CHECKPOINTS = 64


@dataclass(frozen=True)
class Alarm:
    """The first time that the evidence about one group reached its level. All are positions."""

    period: int
    condition: int
    group: int
    reference: int
    since: int


@dataclass(frozen=True)
class RunningTotals:
    """Sums over all periods up to each, so that a gate takes no longer as the history grows.

    ``scarcer_side`` counts those without whom nothing could be compared: the people in the
    reference or outside it, or else those outside the largest group.
    """

    people: list[int] = field(default_factory=list)
    unselected: list[int] = field(default_factory=list)
    selected: list[int] = field(default_factory=list)
    counted: list[int] = field(default_factory=list)
    compared: list[int] = field(default_factory=list)
    scarcer_side: list[int] = field(default_factory=list)

    def extend(self, **by_period: Ints) -> None:
        for name, counts in by_period.items():
            totals = getattr(self, name)
            totals += (counts.cumsum() + (totals[-1] if totals else 0)).tolist()


class Stream:
    """The periods that one test has taken in: all before the first whose labels it awaits.

    Taking periods in their own order, and not in that of their labels' arrival, keeps the guarantee
    and makes the result the same as that of one run. ``size``, ``events`` and ``log_evidence`` have
    an array of shape (conditions, groups) for each period. ``total`` adds up their tables.
    ``compared`` is ``size`` where a group had another beside it, and otherwise 0.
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
        self.compared: list[Ints] = []
        self.running = RunningTotals()
        self._settings = settings
        self._n_tests = len(tests)
        self._last_corrected = 0
        self._detector = Detector(
            self.test.window, len(self.test.criterion.conditions), settings.horizon
        )

        self._start: tuple[int, Detector, Ints] = 0, copy.deepcopy(self._detector), self.total
        self._checkpoints: deque[tuple[int, Detector, Ints]] = deque([self._start], _N_CHECKPOINTS)

    def is_ready(self, period: PeriodCounts) -> bool:
        """Whether a period has all the labels that this test needs, or will get no more."""
        table = period.tables[self.position]
        return period.labels != "awaited" or not lacks_needed_labels(table, self.test.criterion)

    def catch_up(self, ledger: Ledger) -> None:
        groups = ledger.vocabulary.groups[self.position]
        end = len(self.size)
        while end < len(ledger.periods) and self.is_ready(ledger.periods[end]):
            end += 1
        block_size = 1 + _PAIRS_PER_BLOCK // max(len(groups), 1) ** 2
        starts = set(range(len(self.size), end, block_size))
        # The next correction is likely to come just after the last, so a checkpoint goes there.
        if len(self.size) < self._last_corrected < end:
            starts.add(self._last_corrected)
        for first, stop in pairwise([*sorted(starts), end]):
            self._checkpoints.append((first, copy.deepcopy(self._detector), self.total))
            self._take_in(ledger.periods[first:stop], groups)

    def rewind(self, period: int) -> None:
        """Forget this period and those after it, and perhaps some before."""
        if period >= len(self.size):
            return
        self._last_corrected = period
        while self._checkpoints and self._checkpoints[-1][0] > period:
            self._checkpoints.pop()
        n_kept, detector, self.total = self._checkpoints.pop() if self._checkpoints else self._start
        self._detector = copy.deepcopy(detector)
        kept: list[list[Any]] = [self.size, self.events, self.compared, self.log_evidence]
        for by_period in [*kept, *vars(self.running).values()]:
            del by_period[n_kept:]
        self.alarms = {key: alarm for key, alarm in self.alarms.items() if alarm.period < n_kept}

    def usable_tables(self, period: PeriodCounts, groups: list[Any]) -> Ints:
        """The tables of everyone and of the returning, of shape (2, groups + 1, columns).

        Of skipped labels, those that came are used unless their absence depends on the decision.
        """
        table = period.tables[self.position]
        returning = period.returning[self.position] if period.returning else 0 * table
        tables = np.array([with_rows(each, len(groups) + 1) for each in (table, returning)])
        if period.labels == "skipped" and lacks_needed_labels(table, self.test.criterion):
            measured = measure_table(tables[0], groups, self.test)
            if not n_complete(table) or measured.has_caveat("selective_labels"):
                tables[:] = 0
        return tables

    def _take_in(self, periods: list[PeriodCounts], groups: list[Any]) -> None:
        criterion = self.test.criterion
        tables, returning = np.stack([self.usable_tables(each, groups) for each in periods], axis=1)
        size, events = rate_counts(tables[:, 1:], criterion)
        high, low = self._contrasts(groups)
        is_large_enough = self._is_large_enough(tables)[:, None, :]

        def open_contrasts(size: Ints) -> Bools:
            takes_part = (size > 0) & is_large_enough
            return np.asarray(takes_part[..., high] & takes_part[..., low])

        # Products of e-values need new people in every period.
        is_open = open_contrasts(size)
        new_size, new_events = rate_counts((tables - returning)[:, 1:], criterion)
        evidence = self._detector.advance(new_size, new_events, high, low, open_contrasts(new_size))
        named, other = self._named_and_other(high, low, groups)
        by_group = _by_group(np.logaddexp, evidence.log_evidence, named, size.shape)

        # Where people return, half of alpha tests each period alone, on all its rows.
        has_returning = np.array([period.returning is not None for period in periods])
        if has_returning.any():
            numbers = len(self.size) + np.arange(len(periods))
            weights = start_weights(numbers, self._settings.horizon)
            is_tested = is_open & has_returning[:, None, None]
            window = self.test.window
            alone = single_period_evidence(size, events, high, low, is_tested, window, weights)
            by_group = np.maximum(by_group, _by_group(np.maximum, alone, named, size.shape))
            by_group[has_returning] -= np.log(2)
            evidence = ContrastEvidence(
                np.maximum(alone, evidence.log_evidence),
                np.where(alone > evidence.log_evidence, numbers[:, None, None], evidence.start),
            )

        # The tests share alpha equally, so that each can advance at its own pace.
        by_group -= np.log(self._n_tests)
        self._raise_alarms(by_group, evidence, named, other)

        is_compared = np.zeros(size.shape, dtype=bool)
        steps, conditions, contrasts = np.nonzero(is_open)
        is_compared[steps, conditions, high[contrasts]] = True
        is_compared[steps, conditions, low[contrasts]] = True
        compared = size * is_compared
        self.total = with_rows(self.total, len(groups) + 1) + tables.sum(axis=0)
        self._add_to_running(periods, size, compared, groups)
        for step, period in enumerate(periods):
            own = step, slice(None), slice(len(period.tables[self.position]) - 1)
            self.size.append(size[own])
            self.events.append(events[own])
            self.compared.append(compared[own])
            self.log_evidence.append(by_group[own])

    def _add_to_running(
        self, periods: list[PeriodCounts], size: Ints, compared: Ints, groups: list[Any]
    ) -> None:
        decisions = np.array([by_decision(p.tables[self.position]).sum(axis=0) for p in periods])
        by_group = compared.sum(axis=1)
        n_compared = by_group.sum(axis=1)
        reference = self.test.reference_among(groups)
        one_side = by_group.max(axis=1, initial=0) if reference is None else by_group[:, reference]
        self.running.extend(
            people=decisions.sum(axis=1),
            unselected=decisions[:, 0],
            selected=decisions[:, 1],
            counted=size.sum(axis=(1, 2)),
            compared=n_compared,
            scarcer_side=np.minimum(one_side, n_compared - one_side),
        )

    def _contrasts(self, groups: list[Any]) -> tuple[Ints, Ints]:
        test = self.test
        found = test.reference_among(groups)
        if len(groups) < 2 or (test.reference is not None and found is None):
            return np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp)
        reference = None if found is None else np.array([found])
        strata = Strata(np.zeros(len(groups), dtype=np.intp))
        return Contrasts(strata, test.window, reference, test.side).listed()

    def _named_and_other(self, high: Ints, low: Ints, groups: list[Any]) -> tuple[Ints, Ints]:
        """An alarm names the disadvantaged group or, with a reference, the one that strays."""
        names_high = np.full(len(high), self.test.criterion.higher_is_worse)
        if (reference := self.test.reference_among(groups)) is not None:
            names_high = low == reference
        return np.where(names_high, high, low), np.where(names_high, low, high)

    def _is_large_enough(self, tables: Ints) -> Bools:
        """For each period and group, by all its people up to and including that period."""
        least = self._settings.min_group_size or 0
        earlier = with_rows(self.total, tables.shape[1])[1:].sum(axis=1)
        people = earlier + tables[:, 1:].sum(axis=2).cumsum(axis=0)
        if least < 1:
            everyone = self.total.sum() + tables.sum(axis=(1, 2)).cumsum()
            return np.asarray(people / np.maximum(everyone[:, None], 1) >= least)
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


def _by_group(combine: Any, by_contrast: Floats, named: Ints, shape: tuple[int, ...]) -> Floats:
    """Each contrast's evidence counts toward the group that its alarm would name."""
    by_group = np.full(shape, -np.inf)
    for group in np.unique(named):
        by_group[..., group] = combine.reduce(by_contrast[..., named == group], axis=-1)
    return by_group
