"""Distances under any cost, and the points that achieve them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Array, Bools, Floats, Ints
from sklearn_wfair.distance._choose import choose_automatically, choose_method
from sklearn_wfair.distance._cost import Cost, FeatureCost, check_cost, describe_cost
from sklearn_wfair.distance._method import Method
from sklearn_wfair.distance._rule import Decisions, checked_margin, decide, disposable


@dataclass(frozen=True, eq=False)
class Measurement:
    """Each row's decision, and the cost of changing it."""

    predicted: Array
    distance: Floats
    exact: bool
    cost: str
    in_feature_space: bool
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Moves:
    """Where some rows go to get the other decision."""

    points: Any
    distance: Floats
    feature_names: list[str]
    categorical: Bools
    shift: Any
    exact: bool
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class BoundaryDistance:
    """How far each row is from the other decision. Returned by `boundary_distance`.

    Attributes
    ----------
    distance : ndarray of shape (n_samples,)
        The cost of each row's move; infinite where none exists or none was found.
    points : same type and shape as X
        Where each row moves to: ``predict`` gives the other decision there. A row at infinite
        distance stays where it is. Integer columns that may move come back as floats.
    exact : bool
        True if the distances are the smallest possible, False if they are upper bounds.
    notes : tuple of str
        Every caveat, in words.
    """

    distance: Floats
    points: Any
    exact: bool
    notes: tuple[str, ...]


def boundary_distance(
    estimator: Any, X: Any, *, cost: Cost = "l2", n_jobs: int | None = None, verbose: int = 0
) -> BoundaryDistance:
    """Find, for each row, the cheapest move that changes a binary classifier's decision.

    The answer is exact for linear models and single trees, also behind scalers and encoders.
    Other models are searched, which gives upper bounds. The moves describe the model: they are
    neither causes nor advice to a person.

    Parameters
    ----------
    estimator : fitted binary classifier
        May be a pipeline, a fitted search or a threshold classifier. It is not changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as ``estimator.predict`` takes them.
    cost : {"l1", "l2", "linf"} or FeatureCost, default="l2"
        The cost of a move. A name is that norm in X's own units, plus 1 to change categories.
    n_jobs : int, default=None
        The number of joblib workers. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar if positive.

    Returns
    -------
    result : BoundaryDistance
        With ``distance``, ``points``, ``exact`` and ``notes``.

    Examples
    --------
    >>> from sklearn.linear_model import RidgeClassifier
    >>> from sklearn_wfair.distance import boundary_distance
    >>> X = [[1.0], [2.0], [4.0], [5.0]]
    >>> model = RidgeClassifier().fit(X, ["no", "no", "yes", "yes"])
    >>> result = boundary_distance(model, X)
    >>> result.distance.round(3), result.exact
    (array([2., 1., 1., 2.]), True)
    >>> model.predict(result.points).tolist()
    ['yes', 'yes', 'no', 'no']
    """
    moves = move(estimator, X, None, cost=cost, n_jobs=n_jobs, verbose=verbose)
    return BoundaryDistance(moves.distance, moves.points, moves.exact, moves.notes)


def measure(
    estimator: Any,
    X: Any,
    *,
    cost: Cost,
    fixed: Sequence[int] = (),
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Measurement:
    """Predict, and measure each row's distance. Columns at ``fixed`` positions never move."""
    check_cost(cost)
    decisions = decide(estimator, X)
    predicted = decisions.predicted
    if callable(cost):
        distance = _check_custom(cost(estimator, disposable(X)), len(predicted))
        return Measurement(predicted, distance, True, "custom", False, ())
    chosen = _choose(decisions, X, cost, fixed)
    if chosen is None:
        if len(decisions.rule.classes) == 1:
            distance = np.full(len(predicted), np.inf)
        else:
            distance = np.abs(checked_margin(decisions)[1])
        notes = _notes(distance, np.zeros(len(distance), dtype=bool), exact=True)
        return Measurement(predicted, distance, True, "score", False, notes)
    method, words = chosen
    distance, failed = method.distances(n_jobs, verbose)
    notes = _notes(distance, failed, exact=method.exact)
    return Measurement(predicted, distance, method.exact and not failed.any(), words, True, notes)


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
    """Move the rows at positions ``rows`` (all, if None) by the distances that `measure` gives."""
    check_cost(cost)
    chosen = None if callable(cost) else _choose(decide(estimator, X), X, cost, fixed)
    if chosen is None:
        received = 'cost="auto" is the score here, which' if cost == "auto" else f"cost={cost!r}"
        raise ValueError(
            f"{received} gives distances but has no points in feature space. "
            'Use cost="l2" or a FeatureCost.'
        )
    method = chosen[0]
    space, table = method.problem.space, method.problem.space.table
    rows = _check_rows(rows, table.n_rows)

    # Wide sparse rows are dense only a chunk at a time.
    pack = sparse.csr_array if table.is_sparse else np.asarray
    distance, failed = np.empty(len(rows)), np.empty(len(rows), dtype=bool)
    parts, order = [pack(np.empty((0, len(space.columns))))], np.empty(len(rows), dtype=np.intp)
    n_done = 0
    for positions, found in method.find_in_chunks(rows, n_jobs, verbose):
        distance[positions], failed[positions] = found.distance, found.failed
        order[positions] = n_done + np.arange(len(positions))
        n_done += len(positions)
        parts.append(pack(found.points))
    if table.is_sparse:
        packed = sparse.vstack(parts, format="csr")[order]
        size = method.chunk_size
        pieces = [slice(start, start + size) for start in range(0, max(len(rows), 1), size)]
        points = sparse.vstack([space.build(rows[at], packed[at].toarray()) for at in pieces])
        points = type(X)(points)
        shifts = [space.shift(rows[at], packed[at].toarray()) for at in pieces]
        shift = sparse.vstack(shifts, format="csr")
    else:
        packed = np.concatenate(parts)[order]
        points, shift = space.build(rows, packed), space.shift(rows, packed)
    return Moves(
        points=points,
        distance=distance,
        feature_names=[table.name(column) for column in range(table.n_columns)],
        categorical=space.is_categorical,
        shift=shift,
        exact=method.exact and not failed.any(),
        notes=_notes(distance, failed, exact=method.exact),
    )


def _choose(
    decisions: Decisions, X: Any, cost: str | FeatureCost, fixed: Sequence[int]
) -> tuple[Method, str] | None:
    """The method in feature space and the cost's name, or None for distances in score."""
    if cost == "score":
        return None
    if cost == "auto":
        automatic = choose_automatically(decisions, X, fixed)
        return None if automatic is None else (automatic, "l2")
    cost = FeatureCost(cost) if isinstance(cost, str) else cost
    method = choose_method(decisions, X, cost, fixed)
    return method, describe_cost(cost, with_categories=bool(method.problem.space.levels))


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


def _notes(distance: Floats, failed: Bools, *, exact: bool) -> tuple[str, ...]:
    notes = []
    if not exact:
        notes.append(
            "Distances are upper bounds: a search found them, and nearer points may exist."
        )
    if n_failed := int(failed.sum()):
        notes.append(
            f"The search found no point with the other decision for {n_failed} of {len(distance)} "
            "rows. They are given an infinite distance, though such a point may exist."
        )
    if n_stuck := int(np.isinf(distance).sum()) - n_failed:
        notes.append(
            f"No allowed move changes the decision for {n_stuck} of {len(distance)} rows, so "
            "their distance is infinite."
        )
    return tuple(notes)
