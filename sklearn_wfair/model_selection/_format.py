"""The stored form of a search over models."""

import textwrap
from collections.abc import Iterable
from typing import Any, Literal, TypedDict

from sklearn_wfair._rendering import (
    Columns,
    Name,
    Number,
    Probability,
    Summary,
    checked,
    store,
    stored_version,
    with_columns,
)

FORMAT = "model_search"
FORMAT_VERSION = 2
# A parameter can be anything, even a whole pipeline or an array, so it is stored as a short text.
_LONGEST_PARAMETER = 200

_Verdict = Literal["violated", "satisfied", "inconclusive", "undefined"]


class _Figures(TypedDict):
    gap: Number
    tolerance: Number
    ratio: Number
    min_ratio: float | None
    pvalue: float | None
    equivalence_pvalue: float | None
    verdict: _Verdict


class StoredCandidate(_Figures):
    params: dict[str, str]
    score: Number
    constant: bool
    passed: bool
    rank: int
    share_selected: Number
    refit_differs: bool


class StoredCandidateTest(_Figures):
    candidate: int
    grouping: str
    criterion: str
    pos_label: Name
    reference: Name
    side: Literal["both", "below", "above"]


class _SearchOptions(TypedDict):
    require: Literal["auto", "not_rejected", "satisfied"]
    alpha: Probability
    n_folds: int
    allow_constant: bool
    random_state: int


class StoredModelSearch(TypedDict):
    results: Columns[StoredCandidate]
    tests: Columns[StoredCandidateTest]
    best_index: int
    measure: Literal["gap", "ratio"]
    is_fallback: bool
    n_rows: int | None
    scoring: str | None
    threshold: Number
    selection_rate: float | None
    notes: list[str]
    options: _SearchOptions
    versions: dict[str, str]


def store_model_search(fields: Summary) -> dict[str, Any]:
    params = _as_short_texts(fields["results"]["params"])
    results = {**fields["results"], "params": params}
    return store({**fields, "results": results}, FORMAT_VERSION, FORMAT)


def _as_short_texts(candidates: Iterable[dict[str, Any]]) -> list[dict[str, str]]:
    """Each parameter's value in few words. Values that would then look the same are numbered."""
    shortened: dict[tuple[str, str], list[str]] = {}

    def short_text(name: str, value: Any) -> str:
        text = textwrap.shorten(str(value), _LONGEST_PARAMETER)
        alike = shortened.setdefault((name, text), [])
        if str(value) not in alike:
            alike.append(str(value))
        number = alike.index(str(value)) + 1
        return text if number == 1 else f"{text} (variant {number})"

    return [{name: short_text(name, value) for name, value in each.items()} for each in candidates]


def open_model_search(stored: Any) -> StoredModelSearch:
    if stored_version(stored, "FairSearchCV", FORMAT_VERSION, FORMAT) == 1:
        # Version 1 did not record these, and neither moved a cut-off nor checked a refit.
        unknown = dict.fromkeys(["n_rows", "scoring", "threshold", "selection_rate"])
        stored = {**stored, **unknown, "is_fallback": False}
        stored = with_columns(stored, "results", share_selected=None, refit_differs=False)
    search = checked(stored, StoredModelSearch)
    if not 0 <= search["best_index"] < len(search["results"]["params"]):
        raise ValueError("The stored result is damaged: 'best_index' is no candidate's.")
    return search
