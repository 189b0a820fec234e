"""A monitor's settings and counts, to and from the stored dict."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from sklearn_wfair._caveats import Caveat, notes_of
from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import positive_class
from sklearn_wfair._measure import group_name
from sklearn_wfair._monitor._format import open_monitor, store_monitor
from sklearn_wfair._monitor._ledger import Correction, Ledger, PeriodCounts, Vocabulary
from sklearn_wfair._monitor._names import decode, encode, plain
from sklearn_wfair._monitor._period_tables import table_width
from sklearn_wfair._monitor._settings import MonitoredTest, MonitorSettings
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair._monitor._tables import sorted_alarms
from sklearn_wfair._typing import Ints
from sklearn_wfair.criteria import Requirement

# The stored evidence is only drawn. A restored monitor computes its own from the counts.
_EVIDENCE_DECIMALS = 2


def store_state(
    ledger: Ledger, streams: list[Stream], blind: list[Caveat], others: list[Caveat]
) -> dict[str, Any]:
    settings = ledger.settings
    alarms = [
        {"test": stream.position, **asdict(alarm)} for stream, alarm in sorted_alarms(streams)
    ]
    return store_monitor(
        {
            "verdict": "violated" if alarms else "inconclusive",
            "requirements": [_stored_requirement(each) for each in settings.requirements],
            "options": {
                name: getattr(settings, name)
                for name in ("alpha", "horizon", "min_group_size", "nan_policy")
            },
            "bands": {name: bands.edges for name, bands in settings.bands.items()},
            "classes": [encode(label) for label in ledger.vocabulary.classes],
            "periods": [encode(period.label) for period in ledger.periods],
            "labels": [period.labels for period in ledger.periods],
            "tests": [_stored_test(ledger, stream) for stream in streams],
            "alarms": alarms,
            "empty": [encode(label) for label in ledger.empty],
            "corrections": [
                asdict(each) | {"period": encode(each.period)} for each in ledger.corrections
            ],
            "blind_spots": notes_of(blind),
            "notes": notes_of([*blind, *others]),
        }
    )


def restore_state(summary: Any) -> Ledger:
    stored = open_monitor(summary)
    options = stored["options"]
    settings = MonitorSettings.check(
        [_restored_requirement(each) for each in stored["requirements"]],
        options["alpha"],
        options["horizon"],
        stored["bands"],
        options["min_group_size"],
        options["nan_policy"],
    )
    tests = [
        MonitoredTest(
            columns=tuple(test["columns"]),
            criterion_name=test["criterion"],
            window=Window.of(test["tolerance"], test["min_ratio"]),
            pos_label=decode(test["pos_label"]),
            reference=decode(test["reference"]),
            side=test["side"],
        )
        for test in stored["tests"]
    ]
    groups = [list(map(decode, test["groups"])) for test in stored["tests"]]
    vocabulary = Vocabulary(tests, groups, list(map(decode, stored["classes"])))

    def tables(key: Literal["counts", "returning"], period: int) -> list[Ints]:
        return [
            np.array(own[key][period], dtype=np.int64).reshape(-1, table_width(test.criterion))
            for own, test in zip(stored["tests"], tests, strict=True)
        ]

    periods = []
    for at, (label, status) in enumerate(zip(stored["periods"], stored["labels"], strict=True)):
        returning = None if stored["tests"][0]["returning"][at] is None else tables("returning", at)
        periods.append(PeriodCounts(decode(label), status, tables("counts", at), returning))
    corrections = [
        Correction(decode(each["period"]), each["n_before"], each["n_after"], each["withdrawn"])
        for each in stored["corrections"]
    ]
    return Ledger(settings, vocabulary, periods, list(map(decode, stored["empty"])), corrections)


def _stored_test(ledger: Ledger, stream: Stream) -> dict[str, Any]:
    test = stream.test
    strongest = np.array([each.max(initial=-np.inf) for each in stream.log_evidence]) / np.log(10)
    return {
        "columns": test.columns,
        "criterion": test.criterion_name,
        **test.window.as_options(),
        "pos_label": encode(test.pos_label),
        "decision": encode(positive_class(ledger.vocabulary.classes, test.pos_label)),
        "reference": encode(test.reference),
        "side": test.side,
        "groups": [encode(name) for name in ledger.vocabulary.groups[stream.position]],
        "counts": [period.tables[stream.position].ravel() for period in ledger.periods],
        "returning": [
            period.returning and period.returning[stream.position].ravel()
            for period in ledger.periods
        ],
        "unused": [
            at
            for at, size in enumerate(stream.size)
            if ledger.periods[at].labels == "skipped" and not size.any()
        ],
        "last_compared": max(
            (at for at, compared in enumerate(stream.compared) if compared.any()), default=None
        ),
        "log10_evidence": strongest.round(_EVIDENCE_DECIMALS),
    }


def _stored_requirement(requirement: Requirement) -> dict[str, Any]:
    def name(reference: Any) -> Any:
        return encode(plain(group_name(reference)))

    reference = requirement.reference
    is_by_column = isinstance(reference, Mapping)
    return {
        "criterion": requirement.criterion,
        "tolerance": float(requirement.tolerance),
        "min_ratio": None if requirement.min_ratio is None else float(requirement.min_ratio),
        "by": plain(requirement.by),
        "pos_label": encode(plain(requirement.pos_label)),
        "reference": None if is_by_column else name(reference),
        "references": {column: name(own) for column, own in reference.items()}
        if is_by_column
        else {},
        "side": requirement.side,
    }


def _restored_requirement(stored: Any) -> Requirement:
    references = {column: decode(name) for column, name in stored["references"].items()}
    return Requirement(
        stored["criterion"],
        tolerance=stored["tolerance"],
        min_ratio=stored["min_ratio"],
        by=decode(stored["by"]),
        pos_label=decode(stored["pos_label"]),
        reference=references or decode(stored["reference"]),
        side=stored["side"],
    )
