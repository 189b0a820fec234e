"""Why a monitor that has raised no alarm is not really testing. Each reason fails its gate.

A thin or empty period must not fail a healthy feed. So something counts as having *stopped* only if
it is absent from the latest periods, and chance cannot explain that at its earlier frequency.
"""

from bisect import bisect_left, bisect_right
from itertools import compress

import numpy as np
from scipy.special import betaln

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inputs import means_unknown, plain_name
from sklearn_wfair._measure import MOST_PEOPLE, Measurement
from sklearn_wfair._monitor._ledger import Ledger, PeriodCounts
from sklearn_wfair._monitor._period_tables import (
    N_LABELLED_COLUMNS,
    measure_table,
    n_complete,
    with_rows,
)
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair._rendering import share_in_words
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# Something has stopped if it is absent from this many periods, with a chance under this. Two years
# of daily looks then err in under 1 run in 100.
_FEWEST_WITHOUT = 2
_BEYOND_CHANCE = 3e-6
# A weekend is two empty days.
_MOST_EMPTY = 2
# The latest periods are at least this many, and hold at least this many people.
_LATEST_PERIODS = 3
_LATEST_PEOPLE = 1000
# With fewer people than this, chance could put every rate under a tolerance.
_FEWEST_FOR_RATES = 1000
# A feed's first two periods may by chance lack a group or a decision, if they hold fewer people.
_THIN_START = 200
# A group of at least the first share has vanished once it falls to the second share of that.
_SIZEABLE = 0.05
_VANISHED = 0.1
# Labels have stopped arriving if this many waiting periods have nearly as many as the oldest.
_FEWEST_STALLED = 4
_NEARLY = 0.9


def blind_spots(ledger: Ledger, streams: list[Stream]) -> list[Caveat]:
    reasons = []
    if not ledger.periods:
        reasons.append("The monitor has seen no rows yet. Check the feed.")
    elif len(ledger.empty) > _MOST_EMPTY:
        reasons.append(
            f"The last {len(ledger.empty)} updates held no rows, so nothing has been tested since "
            f"the period {plain_name(ledger.periods[-1].label)}. Check the feed."
        )
    for stream in streams if ledger.periods else []:
        own = _held_back_labels(ledger, stream)
        if stream.size:
            own += (
                _biased_rows(ledger, stream)
                or _stopped(ledger, stream)
                or _groups_lost_lately(ledger, stream)
                or _few_compared(ledger, stream)
                or _vanished_groups(ledger, stream)
            )
        reasons += [f"For {stream.test}: {reason}" for reason in own]
    return [Caveat(text, FairnessWarning, "not_testing", RulesOut.GATES) for text in reasons]


def stopped_at(hits: list[int] | Ints, people: list[int] | Ints) -> int | None:
    """Find the period from which there are no more hits, unless chance can explain that.

    Both arguments are running totals, by period.
    """
    if not hits[-1]:
        return 0
    first = bisect_left(hits, hits[-1]) + 1
    # The beta-binomial chance of no hit among the later people, under Jeffreys' prior.
    n_hits = hits[-1] + 0.5
    n_misses = max(people[first - 1] - hits[-1], 0) + 0.5
    n_later = people[-1] - people[first - 1]
    log_chance = betaln(n_hits, n_misses + n_later) - betaln(n_hits, n_misses)
    is_long = len(hits) - first >= _FEWEST_WITHOUT
    return first if is_long and log_chance < np.log(_BEYOND_CHANCE) else None


def _held_back_labels(ledger: Ledger, stream: Stream) -> list[str]:
    held = ledger.periods[len(stream.size) :]
    # A period with nobody in the criterion's denominators is ready without bringing any label.
    ready = [p for p in held if stream.is_ready(p) and n_complete(p.tables[stream.position])]
    if not ready:
        return _stalled_labels(held, stream)
    return [
        f"{len(ready):,} labelled period(s) are untested, since they wait for the labels of "
        f"{plain_name(held[0].label)}. Give those or, if no more will come, call skip_labels."
    ]


def _stalled_labels(held: list[PeriodCounts], stream: Stream) -> list[str]:
    """While labels trickle in, newer periods have fewer. If they have as many, no more are due."""
    tables = [period.tables[stream.position] for period in held]
    shares = np.array([table[:, :N_LABELLED_COLUMNS].sum() / table.sum() for table in tables])
    if len(held) < _FEWEST_STALLED or not shares[0]:
        return []
    n_stalled = np.count_nonzero(shares >= _NEARLY * shares[0])
    if n_stalled < max(_FEWEST_STALLED, len(held) / 2):
        return []
    return [
        f"{n_stalled:,} periods from {plain_name(held[0].label)} on are untested, since each "
        "lacks some labels, and the older ones have hardly more than the newer. Give the rest or, "
        "if no more will come, call skip_labels."
    ]


def _latest(counted: list[int]) -> int:
    """The position at which the latest periods begin, from the running total of people."""
    with_enough_people = bisect_right(counted, counted[-1] - _LATEST_PEOPLE)
    return max(min(with_enough_people, len(counted) - _LATEST_PERIODS), 0)


def _vanished_groups(ledger: Ledger, stream: Stream) -> list[str]:
    """Name a sizeable group that has all but left the feed, unless a new one has taken its place.

    Nothing can take the place of the reference, which is known by its name.
    """
    people = stream.running.people
    first = _latest(people)
    n_at_start = bisect_left(people, _LATEST_PEOPLE) + 1
    if first < n_at_start:
        return []
    groups = ledger.vocabulary.groups[stream.position]

    def shares(periods: list[PeriodCounts]) -> Floats:
        sizes: list[Ints] = [period.tables[stream.position][1:].sum(axis=1) for period in periods]
        totals = _by_period_and_group(sizes, len(groups)).sum(axis=0)
        return np.asarray(totals / max(int(totals.sum()), 1))

    at_start = shares(ledger.periods[:n_at_start])
    latest = shares(ledger.periods[first : len(people)])
    is_named = np.array([not means_unknown(name) for name in groups])
    has_vanished = is_named & (at_start >= _SIZEABLE) & (latest < _VANISHED * at_start)
    of_new_groups = latest[is_named & (at_start < _VANISHED * latest)].sum()
    if of_new_groups >= at_start[has_vanished].sum() / 2:
        has_vanished &= np.arange(len(groups)) == stream.test.reference_among(groups)
    if not has_vanished.any():
        return []
    names = listing([plain_name(name) for name in compress(groups, has_vanished)])
    return [
        f"In the latest periods hardly anybody is in {names}, which held "
        f"{share_in_words(at_start[has_vanished].sum())} of the people at first. Check the feed "
        "and its spelling. If the people have really changed, start a new monitor."
    ]


def measure_so_far(ledger: Ledger, stream: Stream) -> Measurement:
    # Every group grows past a number of people in time, but it may stay under a share for good.
    least = ledger.settings.min_group_size
    least_share = least if least is not None and least < 1 else None
    groups = ledger.vocabulary.groups[stream.position]
    return measure_table(with_rows(stream.total, len(groups) + 1), groups, stream.test, least_share)


def _biased_rows(ledger: Ledger, stream: Stream) -> list[str]:
    """What would close the gates of an audit of all the periods together."""
    ignored = ["nothing_to_compare", "constant"]
    if stream.total.sum() < _FEWEST_FOR_RATES:
        ignored.append("limit_cannot_fail")
    obstacles = measure_so_far(ledger, stream).obstacles
    return [c.text for c in obstacles if c.rules_out == RulesOut.GATES and c.code not in ignored]


def _groups_lost_lately(ledger: Ledger, stream: Stream) -> list[str]:
    """A long healthy history must not hide that one decision's people have lost their groups."""
    first = _latest(stream.running.people)
    tables = [period.tables[stream.position] for period in ledger.periods[first : len(stream.size)]]
    # A table's first row counts the people without a group.
    if not first or not any(table[0].any() for table in tables):
        return []
    groups = ledger.vocabulary.groups[stream.position]
    latest = np.sum([with_rows(table, len(groups) + 1) for table in tables], axis=0)
    obstacles = measure_table(latest, groups, stream.test, None).obstacles
    texts = [caveat.text for caveat in obstacles if caveat.code == "selective_groups"]
    return [f"{_since(ledger, first)}, {text[0].lower()}{text[1:]}" for text in texts]


def _since(ledger: Ledger, first: int) -> str:
    return f"From the period {plain_name(ledger.periods[first].label)} on" if first else "So far"


def _stopped(ledger: Ledger, stream: Stream) -> list[str]:
    running = stream.running
    if len(running.people) < _LATEST_PERIODS and running.people[-1] < _THIN_START:
        return []
    for hits in (running.unselected, running.selected):
        if (first := stopped_at(hits, running.people)) is not None:
            return [
                f"{_since(ledger, first)}, everyone got the same decision, so no breach could "
                "show. Check the model, and that the decisions are spelled as before."
            ]

    first = stopped_at(running.scarcer_side, running.people)
    if first is None:
        return []
    groups = ledger.vocabulary.groups[stream.position]
    reference = stream.test.reference_among(groups)
    tables = [period.tables[stream.position] for period in ledger.periods[first : len(stream.size)]]
    seen = _by_period_and_group([table[1:].sum(axis=1) for table in tables], len(groups))
    names = listing([plain_name(name) for name in compress(groups, seen.any(axis=0))])
    advice = "Check the groups and any labels, min_group_size, and that a period holds many people."
    if stream.test.reference is not None and (reference is None or not seen[:, reference].any()):
        name = plain_name(stream.test.reference)
        advice = f"The reference {name} is not among them. Check its spelling."
    return [
        f"{_since(ledger, first)}, no two groups could be compared. The rows hold "
        f"{names or 'no group'}. {advice}"
    ]


def _few_compared(ledger: Ledger, stream: Stream) -> list[str]:
    counted = stream.running.counted
    if counted[-1] < _LATEST_PEOPLE:
        return []
    first = _latest(counted)
    n_counted = counted[-1] - (counted[first - 1] if first else 0)
    latest = ledger.periods[first : len(counted)]

    # A feed may always have had many "Unknown". It is a fault if they newly take over.
    groups = ledger.vocabulary.groups[stream.position]
    is_named = np.array([not means_unknown(name) for name in groups])
    at_start = ledger.periods[0].tables[stream.position][1:].sum(axis=1)
    if at_start @ is_named[: len(at_start)] < MOST_PEOPLE * at_start.sum():
        is_named[:] = True
    compared = _by_period_and_group([e.sum(axis=0) for e in stream.compared[first:]], len(groups))
    tables = [period.tables[stream.position] for period in latest]
    share_with_group = 1 - sum(t[0].sum() for t in tables) / sum(t.sum() for t in tables)
    share = share_with_group * compared[:, is_named].sum() / n_counted
    if share >= MOST_PEOPLE:
        return []
    return [
        f"{_since(ledger, first)}, only {share_in_words(share)} of the people had a known group "
        "and another to be compared with in their own period. Check the groups, or use longer "
        "periods."
    ]


def _by_period_and_group(counts: list[Ints], n_groups: int) -> Ints:
    table = np.zeros((len(counts), n_groups), dtype=np.int64)
    for row, own in zip(table, counts, strict=True):
        row[: len(own)] = own
    return table
