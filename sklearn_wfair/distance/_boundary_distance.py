"""The public function for distances and points."""

from dataclasses import dataclass
from typing import Any

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._typing import Floats
from sklearn_wfair.distance._measure import move
from sklearn_wfair.distance._space._cost import Cost


@dataclass(frozen=True, eq=False)
class BoundaryDistance:
    """How far each row is from the other decision, as found by :func:`boundary_distance`.

    Attributes
    ----------
    distance : ndarray of shape (n_samples,)
        The cost of each row's move; infinite where none exists or none was found.
    points : same type and shape as X
        Where each row moves to: ``predict`` gives the other decision there. A row at infinite
        distance stays where it is. Integer columns that may move come back as floats, unless the
        cost gives them integer steps.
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
    """Find, for each row, the smallest change of features that reverses a classifier's decision.

    Use it to see which decisions are close calls. The answer is exact for linear models and single
    trees, even after scalers and encoders in a pipeline. For other models it comes from a search,
    so a smaller change may exist. The changes, or *moves*, describe the model. They are neither
    causes nor advice to a person.

    Parameters
    ----------
    estimator : fitted binary classifier
        May be a pipeline, a fitted search or a threshold classifier. It is not changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as ``estimator.predict`` takes them.
    cost : {"l1", "l2", "linf", "realistic"} or FeatureCost, default="l2"
        How to measure a move. ``"l1"`` adds up the changes in the columns, ``"l2"`` is the
        straight-line distance, and ``"linf"`` is the largest change. All three use X's own units,
        and add 1 if any category changes. ``"realistic"`` is ``FeatureCost.from_data(X)``.
    n_jobs : int, default=None
        The number of joblib workers. The result does not depend on it.
    verbose : int, default=0
        If positive, show a progress bar at once. Otherwise it appears after three seconds.

    Returns
    -------
    result : BoundaryDistance
        With ``distance``, ``points``, ``exact`` and ``notes``.

    See Also
    --------
    FeatureCost : Units, categories and the moves that are allowed.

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
    warn_about(moves.caveats)
    return BoundaryDistance(moves.distance, moves.points, moves.exact, moves.notes)
