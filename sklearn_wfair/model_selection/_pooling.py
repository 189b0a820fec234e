"""One test for a candidate, on the out-of-fold rows of all its folds together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import cross_validate

from sklearn_wfair._audit import Rows, audit, is_constant
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import take_rows
from sklearn_wfair._model import Observation, Subjects
from sklearn_wfair._options import Options
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance import Cost

Split = tuple[Ints, Ints]


@dataclass(frozen=True)
class Fold:
    score: float = np.nan
    observation: Observation | None = None
    error: Exception | None = None


@dataclass(frozen=True)
class Outcome:
    """A candidate's line in the table of results."""

    score: float = np.nan
    pvalue: float = np.nan
    equivalence_pvalue: float = np.nan
    gap: float = np.nan
    ratio: float = np.nan
    verdict: str = "undefined"
    constant: bool = False
    caveats: tuple[Caveat, ...] = ()
    error: Exception | None = None


def check_splits(splits: list[Split], n_rows: int) -> list[Split]:
    """The splits as positions, once it is sure that pooling counts no row twice."""
    everyone = np.arange(n_rows)
    splits = [(everyone[train], everyone[test]) for train, test in splits]
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    if repeated := np.sum(np.bincount(np.concatenate([test for _, test in splits])) > 1):
        raise ValueError(
            f"The test folds overlap: {repeated} row(s) are in more than one, and pooling would "
            "count them twice. Give FairSearchCV its own cv, such as cv=5."
        )
    return splits


def run_fold(
    estimator: Any,
    X: Any,
    y: Any,
    split: Split,
    subjects: Subjects | None,
    *,
    scorer: Any,
    params: dict[str, Any],
    cost: Cost,
    pos_label: Any,
    raise_errors: bool,
) -> Fold:
    """Train, score and observe. A model may fail to train; a failure to audit is never kept."""
    try:
        run = cross_validate(
            estimator,
            X,
            y,
            cv=[split],
            scoring=scorer,
            params=params,
            return_estimator=True,
            error_score="raise",
        )
    except Exception as error:
        if raise_errors:
            raise
        return Fold(error=error)
    model, held_out = run["estimator"][0], take_rows(X, split[1])
    seen = subjects.observe(model, held_out, cost=cost, pos_label=pos_label) if subjects else None
    return Fold(float(run["test_score"][0]), seen)


def pool(folds: Sequence[Fold], subjects: Subjects | None, options: Options) -> Outcome:
    """``subjects`` holds the folds' test rows, one fold after another."""
    if errors := [fold.error for fold in folds if fold.error]:
        return Outcome(error=errors[0])
    score = float(np.mean([fold.score for fold in folds]))
    seen = [fold.observation for fold in folds if fold.observation]
    if subjects is None:
        return Outcome(score)
    setting = seen[0].setting
    rows = Rows(
        np.concatenate([each.rows.selected for each in seen]),
        np.concatenate(_on_common_scale([each.rows.distance for each in seen])),
        subjects.labels.equal_to(setting.pos_label) if subjects.labels else None,
    )
    result, caveats = audit(rows, subjects.population, options, setting)
    # Folds can be constant at different decisions, as a majority vote is near a tie.
    telling = [each.rows.selected for each in seen if len(each.rows.selected) > 1]
    return Outcome(
        score,
        result.pvalue,
        result.equivalence_pvalue,
        result.gap,
        result.ratio,
        result.verdict,
        all(map(is_constant, telling or [rows.selected])),
        tuple(caveats),
    )


def _on_common_scale(distances: list[Floats]) -> list[Floats]:
    """Each fold has its own model, with its own scale of scores: match their medians."""
    usable = [each[np.isfinite(each) & (each > 0)] for each in distances]
    # The median of a handful of rows says more about the rows than about the model.
    if min(map(len, usable)) < 10:
        return distances
    medians = np.array([np.median(each) for each in usable])
    return [each * scale for each, scale in zip(distances, medians.mean() / medians, strict=True)]
