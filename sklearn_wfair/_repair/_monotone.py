"""Points that never fall as a column improves.

The constraint on the entries' points w is ``steps @ w >= 0``, with a row for each two adjacent
bins.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from sklearn_wfair._inputs import read_features
from sklearn_wfair._repair._columns import BinnedColumn
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._typing import Bools, Floats, Ints

# A step under this share of the largest point is rounding error.
_NEGLIGIBLE_STEP = 1e-9


def read_directions(monotonic_cst: Any, X: Any) -> dict[int, int]:
    """By position in X, 1 or -1 for each column whose rise may only help, or only harm."""
    if monotonic_cst is None:
        return {}
    if X is None:
        raise ValueError("monotonic_cst names columns of X, but no X was given.")
    features = read_features(X)
    if not isinstance(monotonic_cst, Mapping):
        if np.shape(monotonic_cst) != (features.n_columns,):
            raise ValueError(
                'monotonic_cst must be a dict by column, such as {"income": 1, "months_late": -1}, '
                f"or have an entry for each of X's {features.n_columns} columns."
            )
        return _nonzero(dict(enumerate(monotonic_cst)))
    position = partial(features.names.position, option="monotonic_cst")
    return _nonzero({position(key): direction for key, direction in monotonic_cst.items()})


def _nonzero(directions: dict[int, Any]) -> dict[int, int]:
    if wrong := [each for each in directions.values() if each not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst takes 1, -1 or 0 for a column; got {wrong[0]!r}.")
    return {position: int(each) for position, each in directions.items() if each}


def directions_of_model(estimator: Any, X: Any) -> dict[int, int]:
    """The model's own constraints, toward its second class, if its columns are those of X."""
    parts = unwrap(estimator)
    if parts.steps or not hasattr(parts.model, "get_params"):
        return {}
    parameters = parts.model.get_params()
    own = parameters.get("monotonic_cst", parameters.get("monotone_constraints"))
    if isinstance(own, str):  # The boosters also take "(1,0,-1)" and "income:1,age:-1".
        named = re.findall(r"([^,:()]+):\s*(-?\d)", own)
        by_name = {int(key) if key.isdigit() else key.strip(): int(each) for key, each in named}
        own = by_name or [int(each) for each in re.findall(r"-?\d", own)]
    if own is not None and not isinstance(own, Mapping):
        return _nonzero(dict(enumerate(own)))
    return read_directions(own, X)


@dataclass(frozen=True)
class Steps:
    """Pairs of adjacent entries, from the worst bin of each monotone column to its best."""

    worse: Ints
    better: Ints
    n_entries: int

    @classmethod
    def of(cls, columns: list[BinnedColumn]) -> Self:
        pairs: list[tuple[int, int]] = []
        first = 0
        for column in columns:
            if column.direction:
                pairs += pairwise(
                    (first + np.arange(column.term.bins.n_ordered))[:: column.direction]
                )
            first += column.term.size
        worse, better = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        return cls(worse, better, first)

    @cached_property
    def matrix(self) -> Floats:
        identity = np.eye(self.n_entries)
        return np.asarray(identity[self.better] - identity[self.worse])

    def projected(self, points: Floats, root: Floats) -> Floats:
        """The nearest monotone points, in the metric of a ridge fit with this ``root``.

        By duality they are ``points + root root' steps' m`` for the multipliers m >= 0 that solve a
        non-negative least-squares problem.
        """
        if (self.matrix @ points >= -_NEGLIGIBLE_STEP * np.abs(points).max(initial=0)).all():
            return points
        normals = (self.matrix @ root).T
        whitened = np.linalg.lstsq(root, points)[0]
        return np.asarray(points + root @ (normals @ nnls(normals, -whitened)[0]))

    def are_level(self, points: Floats) -> Bools:
        return np.asarray(self.matrix @ points <= _NEGLIGIBLE_STEP * np.abs(points).max())

    def enforce(self, amounts: Floats, slope_unit: float) -> None:
        """Undo, in place, what rounding did to the order at a score of 0 and at a score of 1.

        ``amounts`` are whole points and slopes, and a slope of 1 is worth ``slope_unit`` points.
        """
        has_slopes = amounts[:, 1].any()
        for worse, better in zip(self.worse, self.better, strict=True):
            amounts[better, 0] = max(amounts[better, 0], amounts[worse, 0])
            if has_slopes:
                spare = (amounts[better, 0] - amounts[worse, 0]) // slope_unit
                amounts[better, 1] = max(amounts[better, 1], amounts[worse, 1] - spare)
