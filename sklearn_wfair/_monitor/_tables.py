"""A monitor's alarms and history as tables of columns."""

from typing import Any

import numpy as np

from sklearn_wfair._inputs import plain_name, positive_class
from sklearn_wfair._monitor._ledger import Ledger
from sklearn_wfair._monitor._stream import Alarm, Stream
from sklearn_wfair._typing import Array, Table

# Evidence beyond e to this power is shown as that, since it would overflow.
_LARGEST_LOG = 690
_ALARM_NAMES = ("period", "grouping", "criterion", "group", "reference", "since", "stratum")


def sorted_alarms(streams: list[Stream]) -> list[tuple[Stream, Alarm]]:
    found = [(stream, alarm) for stream in streams for alarm in stream.alarms.values()]
    return sorted(
        found, key=lambda pair: (pair[1].period, pair[0].position, pair[1].condition, pair[1].group)
    )


def alarm_table(ledger: Ledger, streams: list[Stream]) -> Table:
    rows = []
    for stream, alarm in sorted_alarms(streams):
        groups = ledger.vocabulary.groups[stream.position]
        span = alarm.since, alarm.period, alarm.condition
        rows.append(
            {
                "period": ledger.periods[alarm.period].label,
                "grouping": stream.test.grouping,
                "criterion": stream.test.criterion_name,
                "group": groups[alarm.group],
                "reference": groups[alarm.reference],
                "since": ledger.periods[alarm.since].label,
                "stratum": _stratum_names(ledger, stream)[alarm.condition],
                "test": stream.position,
                "rate": stream.rate_between(*span, alarm.group),
                "reference_rate": stream.rate_between(*span, alarm.reference),
            }
        )
    table = {name: _names([row[name] for row in rows]) for name in _ALARM_NAMES}
    table["test"] = np.array([row["test"] for row in rows], dtype=np.intp)
    return table | {
        name: np.array([row[name] for row in rows]) for name in ("rate", "reference_rate")
    }


def history_table(ledger: Ledger, streams: list[Stream]) -> Table:
    labels = _names([period.label for period in ledger.periods])
    parts = [_history_of(ledger, stream) for stream in streams]
    if not parts:
        names = (
            "period",
            "grouping",
            "criterion",
            "stratum",
            "group",
            "test",
            "n",
            "events",
            "rate",
            "evidence",
        )
        return {name: np.empty(0) for name in names}
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.argsort(table["period"], kind="stable")
    table["period"] = labels[table["period"]]
    return {name: column[order] for name, column in table.items()}


def _history_of(ledger: Ledger, stream: Stream) -> Table:
    """With positions for periods."""

    def joined(arrays: list[Array], dtype: type) -> Array:
        return np.concatenate([np.empty(0, dtype), *(each.ravel() for each in arrays)])

    places = [np.indices(size.shape) for size in stream.size]
    size = joined(stream.size, np.int64)
    events = joined(stream.events, np.int64)
    n_entries = np.array([each.size for each in stream.size], dtype=np.intp)
    return {
        "period": np.repeat(np.arange(len(n_entries)), n_entries),
        "grouping": np.full(len(size), stream.test.grouping, dtype=object),
        "criterion": np.full(len(size), stream.test.criterion_name, dtype=object),
        "stratum": _names(_stratum_names(ledger, stream))[
            joined([place[0] for place in places], np.intp)
        ],
        "group": _names(ledger.vocabulary.groups[stream.position])[
            joined([place[1] for place in places], np.intp)
        ],
        "test": np.full(len(size), stream.position),
        "n": size,
        "events": events,
        "rate": np.where(size > 0, events / np.maximum(size, 1), np.nan),
        "evidence": np.exp(np.minimum(joined(stream.log_evidence, np.float64), _LARGEST_LOG)),
    }


def _stratum_names(ledger: Ledger, stream: Stream) -> list[str]:
    label = plain_name(positive_class(ledger.vocabulary.classes, stream.test.pos_label))
    return [
        rows.stratum.format(label=label) or "all"
        for rows in stream.test.criterion.conditions.values()
    ]


def _names(names: list[Any]) -> Array:
    """Names keep their own types, and a tuple stays one entry."""
    return np.fromiter(names, object, len(names))
