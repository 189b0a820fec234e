"""What a reader should know about a monitor, short of a reason for its gate to fail."""

from dataclasses import replace

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import MOST_CODES, is_number, plain_name, positive_class
from sklearn_wfair._measure import (
    MOST_PEOPLE,
    Measurement,
    other_decision_caveats,
    other_decisions_note,
)
from sklearn_wfair._monitor._blind_spots import measure_so_far, stopped_at
from sklearn_wfair._monitor._ledger import Ledger
from sklearn_wfair._monitor._period_tables import with_rows
from sklearn_wfair._monitor._periods import gaps_between
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair.exceptions import FairnessWarning

# Those of an audit's caveats that hold for a monitor in the same words.
_SHARED_CODES = ("omitted", "uneven_groups")


def monitor_caveats(ledger: Ledger, streams: list[Stream]) -> list[Caveat]:
    return [*current_caveats(ledger, streams), *_history_notes(ledger, streams)]


def current_caveats(ledger: Ledger, streams: list[Stream]) -> list[Caveat]:
    """List the caveats that need no pass over the history. Every warning is among them."""
    periods = ledger.periods
    horizon = ledger.settings.horizon
    caveats = []
    for stream in streams:
        if len(stream.size) < len(periods):
            first = plain_name(periods[len(stream.size)].label)
            text = f"For {stream.test}: The periods from {first} on await labels, and are untested."
            caveats.append(Caveat(text, FairnessWarning, "awaits_labels"))
        caveats += [each.about(f"For {stream.test}") for each in _test_caveats(ledger, stream)]
    if horizon is not None and len(periods) > horizon:
        text = (
            f"The monitor has run for {len(periods):,} periods, past its horizon of {horizon:,}. "
            "The guarantee still holds, but a new breach takes longer to find."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return caveats


def _history_notes(ledger: Ledger, streams: list[Stream]) -> list[Caveat]:
    caveats = []
    labels = [period.label for period in ledger.periods]
    gaps = [
        f"{plain_name(labels[at])} to {plain_name(labels[at + 1])}" for at in gaps_between(labels)
    ]
    if gaps:
        text = f"Periods seem to be missing, and so are untested, from {listing(gaps, 5)}."
        caveats.append(Caveat(text, code="missing_periods"))
    for stream in streams if labels else []:
        caveats += _changed_groups(ledger, stream)
        if stream.test.pos_label is not None:
            caveats += other_decisions_note(ledger.vocabulary.classes, stream.test.pos_label)
    skipped = [plain_name(period.label) for period in ledger.periods if period.labels == "skipped"]
    if skipped:
        text = (
            f"The missing labels of these periods were skipped: {listing(skipped)}. Those that "
            "came were used, unless their absence depended on the decision."
        )
        caveats.append(Caveat(text))
    return caveats


def _changed_groups(ledger: Ledger, stream: Stream) -> list[Caveat]:
    """Name the groups that came or went, as they do when a column's values are renamed."""
    groups = ledger.vocabulary.groups[stream.position]
    tables = (period.tables[stream.position] for period in ledger.periods)
    sizes = np.array([with_rows(table, len(groups) + 1).sum(axis=1) for table in tables])
    people = sizes.sum(axis=1)
    changes = []
    for name, own in zip(groups, sizes.T[1:], strict=True):
        if first := int(np.argmax(own > 0)):
            changes.append(
                f"{plain_name(name)} first appears in {plain_name(ledger.periods[first].label)}"
            )
        if gone := stopped_at(own[first:].cumsum(), people[first:].cumsum()):
            label = plain_name(ledger.periods[first + gone].label)
            changes.append(f"{plain_name(name)} is absent from {label} on")
    text = f"The groups of {stream.test.grouping} have changed: {listing(changes)}."
    return [Caveat(text, code="changed_groups")] if changes else []


def _default_class_caveats(ledger: Ledger, stream: Stream, measured: Measurement) -> list[Caveat]:
    """Warn if there is no alarm, but all the periods together break the other decision's limit."""
    test = stream.test
    classes = ledger.vocabulary.classes
    if test.pos_label is not None or len(classes) != 2 or stream.alarms:
        return []
    groups = ledger.vocabulary.groups[stream.position]
    if test.reference is not None and test.reference_among(groups) is None:
        return []
    counted = positive_class(classes, None)
    (other,) = (label for label in classes if label != counted)
    check = replace(
        measured.check,
        pos_label=counted,
        other_class=other,
        reference=test.reference,
        side=test.side,
    )
    # The first few periods are small, so their ratio often breaks the limit by chance.
    return other_decision_caveats(check, measured.outputs, only_if_shown=True)


def _test_caveats(ledger: Ledger, stream: Stream) -> list[Caveat]:
    if not stream.size:
        return []
    groups = ledger.vocabulary.groups[stream.position]
    measured = measure_so_far(ledger, stream)
    caveats = [each for each in measured.caveats if each.code in _SHARED_CODES]
    caveats += _default_class_caveats(ledger, stream, measured)
    n_counted = stream.running.counted[-1]
    n_compared = stream.running.compared[-1]
    if 0 < n_compared < MOST_PEOPLE * n_counted:
        text = (
            f"Only {n_compared:,} of the {n_counted:,} people that it counts had a group to be "
            "compared with in their own period. Longer periods may help, or a lower "
            "min_group_size if one is set."
        )
        caveats.append(Caveat(text, FairnessWarning))
    if held_out := [plain_name(groups[at]) for at in stream.groups_held_out()]:
        text = f"Not compared, for being smaller than min_group_size: {listing(held_out)}."
        caveats.append(Caveat(text))
    if len(groups) > MOST_CODES and all(map(is_number, groups)):
        text = (
            f"Each of the {len(groups)} numbers is a group. For amounts such as ages, bands find "
            "a breach sooner."
        )
        caveats.append(Caveat(text))
    return caveats
