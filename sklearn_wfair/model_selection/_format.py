"""The stored form of a search over models."""

import textwrap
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
)

FORMAT = "model_search"
FORMAT_VERSION = 1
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


class StoredCandidateTest(_Figures):
    candidate: int
    grouping: str
    criterion: str
    pos_label: Name
    reference: Name
    side: Literal["both", "below", "above"]


class _SearchOptions(TypedDict):
    require: Literal["not_rejected", "satisfied"]
    alpha: Probability
    n_folds: int
    allow_constant: bool
    random_state: int


class StoredModelSearch(TypedDict):
    results: Columns[StoredCandidate]
    tests: Columns[StoredCandidateTest]
    best_index: int
    measure: Literal["gap", "ratio"]
    notes: list[str]
    options: _SearchOptions
    versions: dict[str, str]


def store_model_search(fields: Summary) -> dict[str, Any]:
    params = [
        {name: textwrap.shorten(str(value), _LONGEST_PARAMETER) for name, value in each.items()}
        for each in fields["results"]["params"]
    ]
    results = {**fields["results"], "params": params}
    return store({**fields, "results": results}, FORMAT_VERSION, FORMAT)


def open_model_search(stored: Any) -> StoredModelSearch:
    stored_version(stored, "FairSearchCV", FORMAT_VERSION, FORMAT)
    search = checked(stored, StoredModelSearch)
    if not 0 <= search["best_index"] < len(search["results"]["params"]):
        raise ValueError("The stored result is damaged: 'best_index' is no candidate's.")
    return search
