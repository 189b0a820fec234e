"""What a monitor has not seen, or could not measure."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import AuditData, Grouping, Labels, ModelOutputs, is_number, plain_name
from sklearn_wfair._measure import Options, complete_rows, count_rows, rate_coverage
from sklearn_wfair._monitor._counting import MOST_CODES
from sklearn_wfair._monitor._ledger import Ledger
from sklearn_wfair._monitor._names import without_spelling
from sklearn_wfair._monitor._settings import MonitorSettings
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair._typing import Ints
from sklearn_wfair.exceptions import FairnessWarning

# A test must rest on at least this share of the people that it is about.
_MOST = 0.5
# The latest periods are those that hold this many people, so that one small day warns of nothing.
_LATEST_PEOPLE = 200
# The columns of a table that hold labelled people, if it tells them apart.
_N_LABELLED_COLUMNS = 4


def all_caveats(ledger: Ledger, streams: list[Stream], settings: MonitorSettings) -> list[Caveat]:
    """Every caveat but those of :func:`unmeasured`."""
    periods = ledger.periods
    if not periods:
        return [Caveat("The monitor has seen no rows yet.", FairnessWarning)]
    caveats = _label_caveats(ledger, streams)
    if settings.horizon is not None and len(periods) > settings.horizon:
        text = (
            f"The monitor has run for {len(periods):,} periods, past its horizon of "
            f"{settings.horizon:,}. The guarantee still holds, but a new breach takes "
            "longer to find."
        )
        caveats.append(Caveat(text, FairnessWarning))
    for stream, groups in zip(streams, ledger.vocabulary.groups, strict=True):
        caveats += lookalike_caveats(stream.test.grouping, groups)
        caveats += _test_caveats(stream, groups, ledger)
    return caveats


def lookalike_caveats(grouping: str, groups: list[Any]) -> list[Caveat]:
    spellings = defaultdict(list)
    for name in groups:
        spellings[without_spelling(name)].append(plain_name(name))
    alike = [" and ".join(names) for names in spellings.values() if len(names) > 1]
    if not alike:
        return []
    text = (
        f"{grouping} has groups that differ only in case, spaces or type, and they are kept "
        f"apart: {listing(alike)}."
    )
    return [Caveat(text, FairnessWarning)]


def unmeasured(stream: Stream, groups: list[Any], settings: MonitorSettings) -> list[Caveat]:
    """Why the rows that were left out leave a test blind, by the rule that every audit uses."""
    total = stream.total
    # Every group grows past a number of people in time, but it may stay under a share for good.
    least = settings.min_group_size
    least_share = least if least is not None and least < 1 else None
    n_complete = _n_complete(total)
    if not total.any() or (n_complete == total.sum() and least_share is None):
        return []

    reasons = ["Most people lack a group or a label."]
    if n_complete:
        outputs, data = _as_rows(total, groups, stream)
        options = Options.check(criterion=stream.test.criterion_name, min_group_size=least_share)
        subgroups = count_rows(*complete_rows(outputs, data), options).subgroups
        if len(subgroups.compared):
            coverage = rate_coverage(
                outputs, data, replace(options, allow_constant=True), subgroups
            )
            reasons = [] if coverage.is_tested else [caveat.text for caveat in coverage.obstacles]
        elif subgroups.excluded_groups and subgroups.is_large_enough.sum() < 2:
            reasons = ["Fewer than two groups reach min_group_size."]
        elif n_complete >= _MOST * total.sum():
            reasons = []
    texts = [
        reason.replace('say "satisfied"', "be relied on").replace(
            'support "satisfied"', "be relied on"
        )
        for reason in reasons
    ]
    return [Caveat(f"For {stream.test}: {text}", FairnessWarning) for text in texts]


def _n_complete(table: Ints) -> int:
    return int(table[1:, :_N_LABELLED_COLUMNS].sum())


def _as_rows(table: Ints, groups: list[Any], stream: Stream) -> tuple[ModelOutputs, AuditData]:
    """A row for each entry of the table, with its count."""
    row, column = np.nonzero(table)
    is_labelled = column < _N_LABELLED_COLUMNS
    labels = None
    if stream.test.criterion.needs_labels:
        labels = Labels("y_true", np.where(is_labelled, column // 2, -1), [False, True])
    data = AuditData(
        labels=labels,
        sensitive=Grouping(row - 1, groups),
        controls=None,
        design=SampleDesign(counts=table[row, column]),
        complete=(row > 0) & is_labelled,
        sensitive_names=stream.test.columns,
        control_names=(),
        caveats=(),
    )
    return ModelOutputs(column % 2 == 1, np.ones(len(row)), pos_label=True), data


def _label_caveats(ledger: Ledger, streams: list[Stream]) -> list[Caveat]:
    caveats = []
    waiting = [stream for stream in streams if len(stream.size) < len(ledger.periods)]
    if waiting:
        names = listing([str(each.test) for each in waiting])
        held = ledger.periods[len(waiting[0].size) :]
        awaited = [plain_name(period.label) for period in held if period.labels == "awaited"]
        text = (
            f"These requirements still await labels: {names}. "
            f"They have not been tested from the period {awaited[0]} on."
        )
        if len(held) > len(awaited):
            text += (
                " Later labels are kept, and wait for those of "
                f"{listing(awaited, 3)}. If a period will never get its labels, call skip_labels."
            )
        caveats.append(Caveat(text, FairnessWarning))
    skipped = [plain_name(period.label) for period in ledger.periods if period.labels == "skipped"]
    if skipped:
        caveats.append(Caveat(f"The labels of these periods were skipped: {listing(skipped)}."))
    return caveats


def _start_of_blind_periods(stream: Stream) -> int | None:
    """The first of the latest periods, if most of their people were compared with nobody."""
    counted = np.cumsum(stream.n_counted[::-1])
    compared = np.cumsum(stream.n_compared[::-1])
    n_earlier = int(np.searchsorted(counted, _LATEST_PEOPLE))
    if n_earlier == len(counted) or compared[n_earlier] >= _MOST * counted[n_earlier]:
        return None
    first = len(counted) - 1 - n_earlier
    while first > 0 and stream.n_compared[first - 1] < _MOST * stream.n_counted[first - 1]:
        first -= 1
    return first


def _test_caveats(stream: Stream, groups: list[Any], ledger: Ledger) -> list[Caveat]:
    test = stream.test
    total = stream.total
    notes = []
    warnings = []
    n_counted = sum(stream.n_counted)
    n_compared = sum(stream.n_compared)
    if test.reference is not None and test.reference not in groups:
        warnings.append(
            f"The reference {plain_name(test.reference)} has not appeared among "
            f"{listing([plain_name(name) for name in groups])}, so nothing has been compared."
        )
    elif total.any() and n_compared < _MOST * max(n_counted, 1):
        warnings.append(
            f"Only {n_compared:,} of the {n_counted:,} people that it counts had a "
            "group to be compared with in their own period. Longer periods may help, or a "
            "lower min_group_size if one is set."
        )
    elif (first := _start_of_blind_periods(stream)) is not None:
        lacking = "the other groups" if test.reference is None else "the reference or the others"
        warnings.append(
            f"From the period {plain_name(ledger.periods[first].label)} on, most people had no "
            f"group to be compared with, so a new breach would go unseen. Check why {lacking} "
            "no longer appear in the rows."
        )
    if held_out := [plain_name(groups[at]) for at in stream.groups_held_out()]:
        notes.append(f"Not compared, for being smaller than min_group_size: {listing(held_out)}.")
    decisions = total.reshape(-1, 2).sum(axis=0)
    if decisions.any() and not decisions.all():
        warnings.append("Everyone so far got the same decision. Check that the model is of use.")
    if n_left_out := total.sum() - _n_complete(total):
        notes.append(f"{n_left_out:,} row(s) with a missing group or label were left out.")
        latest = ledger.periods[len(stream.size) - 1]
        table = latest.tables[stream.position]
        if latest.labels != "skipped" and _n_complete(table) < _MOST * table.sum():
            warnings.append(f"Most rows of the period {plain_name(latest.label)} were left out.")
    if len(groups) > MOST_CODES and all(map(is_number, groups)):
        notes.append(
            f"Each of the {len(groups)} numbers is a group. For amounts such as ages, "
            "bands find a breach sooner."
        )
    return [Caveat(f"For {test}: {text}", FairnessWarning) for text in warnings] + [
        Caveat(f"For {test}: {text}") for text in notes
    ]
