"""A scorecard as JSON types, and back."""

from typing import Any

import numpy as np

from sklearn_wfair._inputs import Bands
from sklearn_wfair._repair._format import StoredRule, StoredTerm
from sklearn_wfair._repair._table._bins import Categories, Ranges
from sklearn_wfair._repair._table._rows import ColumnLayout, GroupLayout
from sklearn_wfair._repair._table._scorecard import Cutoff, Scorecard, Term
from sklearn_wfair._repair._table._terms import ColumnTerm, GroupTerm
from sklearn_wfair._typing import Floats

# A rule that stored no shares warns only if nine rows in ten are unusual.
_UNKNOWN_SHARES = [0.4, 0.4]


def write_scorecard(card: Scorecard) -> dict[str, Any]:
    return {
        "cutoff": card.cutoff.value,
        "inclusive": card.cutoff.inclusive,
        "decimals": card.decimals,
        "terms": [_write_term(term, amounts) for term, amounts in card.parts],
        "typical": card.typical,
        "columns": list(card.layout.names),
        "columns_have_names": card.layout.has_names,
        "sensitive_columns": list(card.group_layout.names),
        "sensitive_columns_have_names": card.group_layout.has_names,
        "sensitive_columns_are_in_X": card.group_layout.are_in_X,
        "sensitive_columns_unlike_X": list(card.group_layout.unlike_X),
        "bands": {
            name: {"edges": bands.edges, "names": bands.names}
            for name, bands in card.group_layout.bands.items()
        },
        "allows_missing_group": card.group_layout.allows_missing,
    }


def _write_term(term: Term, amounts: Floats) -> StoredTerm:
    points, slopes = amounts.astype(np.int64).T.tolist()
    if isinstance(term, GroupTerm):
        groups = [list(group) for group in term.groups]
        return StoredTerm(
            kind="groups", features=list(term.names), values=groups, points=points, slopes=slopes
        )
    assert isinstance(term, ColumnTerm)
    bins = term.bins
    return StoredTerm(
        kind="ranges" if isinstance(bins, Ranges) else "categories",
        features=[term.name],
        values=list(bins.edges if isinstance(bins, Ranges) else bins.values),
        points=points,
        slopes=slopes,
        usual_shares=list(term.usual_shares),
    )


def read_scorecard(rule: StoredRule) -> Scorecard:
    amounts = [
        entry
        for term in rule["terms"]
        for entry in zip(term["points"], term["slopes"], strict=True)
    ]
    return Scorecard(
        terms=tuple(map(_read_term, rule["terms"])),
        amounts=np.array(amounts, dtype=np.float64).reshape(-1, 2),
        decimals=rule["decimals"],
        cutoff=Cutoff(float(rule["cutoff"]), rule["inclusive"]),
        typical=tuple(typical) if (typical := rule.get("typical")) else None,
        layout=ColumnLayout(tuple(rule["columns"]), rule["columns_have_names"]),
        group_layout=GroupLayout(
            names=tuple(rule["sensitive_columns"]),
            has_names=rule["sensitive_columns_have_names"],
            are_in_X=rule["sensitive_columns_are_in_X"],
            allows_missing=rule["allows_missing_group"],
            unlike_X=tuple(rule["sensitive_columns_unlike_X"]),
            bands={
                name: Bands(tuple(bands["edges"]), tuple(bands["names"]))
                for name, bands in rule.get("bands", {}).items()
            },
        ),
    )


def _read_term(term: StoredTerm) -> Term:
    if term["kind"] == "groups":
        return GroupTerm(tuple(term["features"]), tuple(map(tuple, term["values"])))
    values = term["values"]
    bins = (
        Ranges(tuple(map(float, values))) if term["kind"] == "ranges" else Categories(tuple(values))
    )
    unlisted, missing = term.get("usual_shares", _UNKNOWN_SHARES)
    return ColumnTerm(term["features"][0], bins, (unlisted, missing))
