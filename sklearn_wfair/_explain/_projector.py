"""From an audit to its `Projection`, under the audit's own cost or another."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._explain._distance_search import ProjectionProblem, search_distances
from sklearn_wfair._explain._projection import Projection
from sklearn_wfair._inputs import AuditData, Grouping, ModelOutputs, fingerprint, take_rows
from sklearn_wfair._measure import Options, ProjectedSample, complete_rows, with_own_reference
from sklearn_wfair._model import as_binary, fixed_column_caveats, with_groups
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.distance import Cost, FeatureSearch, Moves, feature_search

_CHANGED = "The model no longer gives the {} that it gave in fit. Fit again."
# A search repeats its distances to within this share, even for a model in float32.
_SAME_DISTANCE = 1e-4


@dataclass(frozen=True)
class Projector:
    """What an audit must remember to find its moves later, without keeping X.

    ``digest`` is X's fingerprint. ``measured`` lists the rows of X that ``outputs`` and ``data``
    describe, or is None for all.
    """

    digest: str
    cost: Cost
    fixed_columns: dict[int, Hashable]
    measured: Ints | None
    outputs: ModelOutputs
    data: AuditData
    options: Options

    def project(
        self,
        estimator: Any,
        X: Any,
        cost: Cost | None,
        result: Any,
        n_jobs: int | None,
        verbose: int,
    ) -> tuple[Projection, list[Caveat]]:
        """The projection, and those of its caveats that the audit has not already given."""
        if cost is None and not self.outputs.in_feature_space:
            raise ValueError(
                "project needs a cost in feature space; scores and callable costs have no points. "
                'Call project(X, cost="realistic"), or pass cost="l2" or a FeatureCost.'
            )
        if fingerprint(X) != self.digest:
            raise ValueError("project needs the X that was passed to fit; this X differs from it.")
        if np.isnan(result.statistic) or (cost is None and np.isinf(result.statistic)):
            raise ValueError(f"There is no nearest fair data. {' '.join(result.notes)}")
        search = self._search(estimator, X, self.cost if cost is None else cost, n_jobs, verbose)
        options = with_own_reference(self.options, self.data)
        problem = ProjectionProblem(*complete_rows(self.outputs, self.data), options)
        rows = np.flatnonzero(self.data.complete)
        if cost is None:
            projected, moves = _moves_of_audit(result, search, rows)
        else:
            projected, moves = _moves_under_other_cost(problem, search, rows)

        share = projected.flip_share
        moving = np.flatnonzero(share)
        caveats = [*moves.caveats, *fixed_column_caveats(self.fixed_columns)]
        projection = Projection(
            indices=rows[moving] if self.measured is None else self.measured[rows[moving]],
            mass=share[moving],
            points=moves.points,
            feature_shift=_feature_shift(problem, _targets(estimator, self.outputs), moves, share),
            exact=projected.exact,
            distance=moves.distance,
            total_cost=projected.cost,
            notes=tuple(caveat.text for caveat in caveats),
        )
        has_warned = cost is None and any(caveat.category for caveat in self.outputs.caveats)
        return projection, [] if has_warned else caveats

    def _search(
        self, estimator: Any, X: Any, cost: Cost, n_jobs: int | None, verbose: int
    ) -> FeatureSearch:
        if needs_groups(estimator) or not hasattr(estimator, "classes_"):
            raise ValueError(
                "project needs a classifier that has classes_ and predicts from X alone, so that "
                "its rows can be moved. explain_gap works with this one."
            )
        pos_label = self.outputs.pos_label
        model = as_binary(with_groups(estimator, [], self.options.seed), pos_label)
        X = X if self.measured is None else take_rows(X, self.measured)
        fixed = list(self.fixed_columns)
        search = feature_search(model, X, cost=cost, fixed=fixed, n_jobs=n_jobs, verbose=verbose)
        # One class against the rest is predicted as True or False.
        selected = search.predicted == (pos_label if len(estimator.classes_) <= 2 else True)
        if not np.array_equal(selected, self.outputs.selected):
            raise ValueError(_CHANGED.format("decisions"))
        return search


def _moves_of_audit(
    result: Any, search: FeatureSearch, rows: Ints
) -> tuple[ProjectedSample, Moves]:
    """The audit has chosen the rows already, so only their points are needed."""
    is_moved = result.flip_mass > 0
    moves = search.moves(rows[is_moved])
    audited = result.boundary_distance[is_moved]
    if not np.allclose(moves.distance, audited, rtol=_SAME_DISTANCE, atol=0):
        raise ValueError(_CHANGED.format("distances"))
    return ProjectedSample(result.flip_mass, result.statistic, result.exact), moves


def _moves_under_other_cost(
    problem: ProjectionProblem, search: FeatureSearch, rows: Ints
) -> tuple[ProjectedSample, Moves]:
    is_slow = search.method.is_slow
    distance = search_distances(problem, search, rows) if is_slow else search.distances()[0][rows]
    projected = problem.solve(distance)
    if not np.isfinite(projected.cost):
        raise ValueError(
            f"No repair {'exists' if search.method.exact else 'was found'} under this cost: too "
            "few rows can change decision. Let more columns move, or further."
        )
    moving = rows[projected.flip_share > 0]
    moves = search.found_moves(moving) if is_slow else search.moves(moving)
    return replace(projected, exact=moves.exact and projected.exact), moves


def _targets(estimator: Any, outputs: ModelOutputs) -> list[Any]:
    """The decision that a row moves to, by whether it was selected."""
    label = outputs.pos_label
    others = [each for each in np.asarray(estimator.classes_).tolist() if each != label]
    return [label, others[0] if len(others) == 1 else f"not {label}"]


def _feature_shift(
    problem: ProjectionProblem, targets: list[Any], moves: Moves, share: Floats
) -> Table:
    """The mass-weighted mean changes, by group, new decision and feature."""
    moving = np.flatnonzero(share)
    row_mass = problem.data.design.mass
    mass = share[moving] if row_mass is None else share[moving] * row_mass[moving]
    groups = Grouping(np.zeros(len(share), dtype=np.int8), ["all rows"])
    if problem.options.criterion.compares_groups:
        groups = problem.data.groups

    # A kind of move is a group and a direction. Under equalized odds one group can move both ways,
    # and the two must not cancel.
    keys = 2 * groups.codes[moving] + problem.outputs.selected[moving]
    kinds, kind = np.unique(keys, return_inverse=True)
    kind_group, kind_was_selected = np.divmod(kinds, 2)
    kind_mass = np.bincount(kind, mass)
    entries = mass / kind_mass[kind], (kind, np.arange(len(kind)))
    average = sparse.csr_array(entries, shape=(len(kinds), len(kind)))

    # The table has a row for each kind and feature.
    of_kind, of_feature = np.indices((len(kinds), len(moves.feature_names))).reshape(2, -1)
    shift = sparse.csr_array(moves.shift)
    return {
        "group": groups.name_array()[kind_group[of_kind]],
        "to": np.array(targets, dtype=object)[kind_was_selected[of_kind]],
        "feature": np.array(moves.feature_names, dtype=object)[of_feature],
        "categorical": moves.categorical[of_feature],
        "mass": kind_mass[of_kind],
        "mean_shift": (average @ shift).toarray().ravel(),
        "mean_abs_shift": (average @ abs(shift)).toarray().ravel(),
        "share_changed": (average @ (shift != 0)).toarray().ravel(),
    }
