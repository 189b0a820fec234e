"""Distances under any kind of cost, and the points that achieve them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import protective_copy
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.distance._caveats import distance_caveats
from sklearn_wfair.distance._feature_search import FeatureSearch, Moves, prepare_search
from sklearn_wfair.distance._models._decision_rule import checked_margin, decide
from sklearn_wfair.distance._models._single_pass import SinglePass
from sklearn_wfair.distance._space._cost import Cost, check_cost


@dataclass(frozen=True, eq=False)
class Distances:
    """Each row's decision, and the cost of changing it. ``cost`` names the cost in words."""

    predicted: Array
    distance: Floats
    exact: bool
    cost: str
    in_feature_space: bool
    caveats: tuple[Caveat, ...]


def measure_distances(
    estimator: Any,
    X: Any,
    *,
    cost: Cost,
    fixed: Sequence[int] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
    known: SinglePass | None = None,
) -> Distances:
    """Predict, and measure each row's distance. Columns at ``fixed`` positions never move."""
    check_cost(cost)
    decisions = decide(estimator, X, known)
    predicted = decisions.predicted
    if callable(cost):
        distance = _check_custom(cost(estimator, protective_copy(X)), len(predicted))
        return Distances(predicted, distance, True, "custom", False, ())
    search = prepare_search(decisions, X, cost, fixed, n_jobs, verbose)
    if search is not None:
        distance, exact, caveats = search.distances()
        return Distances(predicted, distance, exact, search.cost, True, caveats)

    rule, margin = checked_margin(decisions)
    distance = np.abs(margin)
    notes = distance_caveats(distance, np.ones(len(distance), dtype=bool), exact=True)
    if rule.response != decisions.rule.response:
        text = "The score is predict_proba, since decision_function disagrees with predict here."
        notes.append(Caveat(text))
    return Distances(predicted, distance, True, "score", False, tuple(notes))


def move(
    estimator: Any,
    X: Any,
    rows: Ints | None,
    *,
    cost: Cost,
    fixed: Sequence[int] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Moves:
    """Move the rows at positions ``rows`` (all, if None) by what `measure_distances` gives."""
    search = feature_search(estimator, X, cost=cost, fixed=fixed, n_jobs=n_jobs, verbose=verbose)
    return search.moves(_check_rows(rows, len(search.predicted)))


def feature_search(
    estimator: Any,
    X: Any,
    *,
    cost: Cost,
    fixed: Sequence[int] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
    known: SinglePass | None = None,
) -> FeatureSearch:
    """Read the model once, to search several sets of rows. The cost must be one on features."""
    check_cost(cost)
    search = None
    if not callable(cost):
        search = prepare_search(decide(estimator, X, known), X, cost, fixed, n_jobs, verbose)
    if search is None:
        received = 'cost="auto" is the score here, which' if cost == "auto" else f"cost={cost!r}"
        raise ValueError(
            f"{received} gives distances but has no points in feature space. "
            'Use cost="realistic", cost="l2" or a FeatureCost.'
        )
    return search


def _check_rows(rows: Ints | None, n_rows: int) -> Ints:
    if rows is None:
        return np.arange(n_rows)
    rows = np.asarray(rows)
    valid = rows.size == 0 or (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < n_rows)
    if rows.ndim != 1 or not valid:
        raise ValueError(f"rows must be positions from 0 to {n_rows - 1}; got {rows!r}.")
    return rows.astype(np.intp)


def _check_custom(returned: Any, n_rows: int) -> Floats:
    try:
        distance = np.array(returned, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A callable cost must return numbers; got a {type(returned).__name__} of other values."
        ) from error
    if distance.shape != (n_rows,):
        raise ValueError(
            f"A callable cost must return one distance for each of {n_rows} rows; "
            f"got shape {distance.shape}."
        )
    for kind, wrong in (("NaN", np.isnan(distance)), ("negative", distance < 0)):
        if wrong.any():
            raise ValueError(
                f"A callable cost must return distances of 0 or more; {wrong.sum()} of {n_rows} "
                f"are {kind}."
            )
    return distance
