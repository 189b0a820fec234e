"""From an audit to its `Projection`, under the audit's own cost or another."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import Caveat, notes_of
from sklearn_wfair._explain._distance_search import search_distances
from sklearn_wfair._explain._projection import Projection
from sklearn_wfair._inputs import Grouping, fingerprint, take_rows
from sklearn_wfair._measure import (
    Check,
    Measurement,
    Outputs,
    ProjectedSample,
    fixed_column_caveats,
    measure,
)
from sklearn_wfair._model import ModelInputs, as_binary, with_groups
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.distance import Cost, FeatureSearch, Moves, SinglePass, feature_search

_CHANGED = "The model no longer gives the {} that it gave in fit. Fit again."
# A search repeats its distances to within this share, even for a model in float32.
_SAME_DISTANCE = 1e-4
# The decisions are checked on this many rows of all kinds, and as many near the boundary, where a
# small change to the model shows first.
_CHECKED_ROWS = 1000
_REALISTIC_BY_DEFAULT = Caveat(
    "The test did not measure distances in the features, so these changes were found under "
    'cost="realistic". Their total cost is not the test\'s statistic.'
)


@dataclass(frozen=True)
class Projector:
    """What an audit must remember to find its moves later, without keeping X.

    ``digest`` is X's fingerprint. ``rows_in_X`` lists the rows that ``check`` and ``outputs``
    describe, or is None for all. ``projected`` is the audit's own nearest fair sample.
    """

    digest: str
    cost: Cost
    fixed_columns: dict[int, Hashable]
    rows_in_X: Ints | None
    check: Check
    outputs: Outputs
    projected: ProjectedSample

    @classmethod
    def of(
        cls,
        measured: Measurement,
        projected: ProjectedSample,
        X: Any,
        cost: Cost,
        inputs: ModelInputs,
        rows_in_X: Ints | None,
    ) -> Self:
        outputs = replace(measured.outputs, score=None)
        fixed = inputs.fixed_columns
        return cls(fingerprint(X), cost, fixed, rows_in_X, measured.check, outputs, projected)

    def project(
        self, estimator: Any, X: Any, cost: Cost | None, n_jobs: int | None, verbose: int
    ) -> tuple[Projection, list[Caveat]]:
        """The projection, and those of its caveats that the audit has not already given."""
        self._refuse_what_has_no_points()
        has_no_points = cost is None and not self.outputs.in_feature_space
        if has_no_points:
            cost = "realistic"
        if fingerprint(X) != self.digest:
            raise ValueError("project needs the X that was passed to fit; this X differs from it.")
        measured = measure(self.check, self.outputs)
        statistic = self.projected.cost
        if np.isnan(statistic) or (cost is None and np.isinf(statistic)):
            reasons = notes_of(measured.caveats)
            if np.isinf(statistic):
                reasons = ("No repair was found: too few rows can change decision.",)
            raise ValueError(" ".join(["There is no nearest fair data.", *reasons]))

        search = self._search(estimator, X, self.cost if cost is None else cost, n_jobs, verbose)
        rows = np.flatnonzero(self.check.data.complete)
        if cost is None:
            projected, moves = _moves_of_audit(measured, self.projected, search, rows)
        else:
            projected, moves = _moves_under_other_cost(measured, search, rows)

        share = projected.flip_share
        moving = np.flatnonzero(share)
        caveats = [*moves.caveats, *fixed_column_caveats(self.fixed_columns)]
        if has_no_points:
            caveats.append(_REALISTIC_BY_DEFAULT)
        projection = Projection(
            indices=rows[moving] if self.rows_in_X is None else self.rows_in_X[rows[moving]],
            mass=share[moving],
            points=moves.points,
            feature_shift=_feature_shift(measured, _targets(estimator, self.outputs), moves, share),
            exact=projected.exact,
            distance=moves.distance,
            total_cost=projected.cost,
            notes=notes_of(caveats),
        )
        has_warned = cost is None and any(caveat.category for caveat in self.outputs.caveats)
        return projection, [] if has_warned else caveats

    def _refuse_what_has_no_points(self) -> None:
        criterion = self.check.criterion
        if criterion.needs_scores:
            raise ValueError(f"project needs a decision boundary, and {criterion.title} has none.")
        if self.check.data.has_probabilities:
            raise ValueError(
                "project needs a definite group for each row, which GroupProbabilities does not "
                "give."
            )
        if self.check.data.covariates:
            raise ValueError("project closes the raw gap, so it needs an audit without covariates.")

    def _search(
        self, estimator: Any, X: Any, cost: Cost, n_jobs: int | None, verbose: int
    ) -> FeatureSearch:
        if needs_groups(estimator) or not hasattr(estimator, "classes_"):
            raise ValueError(
                "project needs a classifier that has classes_ and predicts from X alone, so that "
                "its rows can be moved. explain_gap works with this one."
            )
        pos_label = self.outputs.pos_label
        model = as_binary(with_groups(estimator, [], self.check.options.seed), pos_label)
        X = X if self.rows_in_X is None else take_rows(X, self.rows_in_X)
        fixed = list(self.fixed_columns)
        # One class against the rest is predicted as True or False.
        label = pos_label if len(estimator.classes_) <= 2 else True
        selected = self.outputs.selected
        _check_decisions(model, X, self.outputs, label)
        classes = np.asarray(model.classes_)
        predicted = classes[np.where(selected == (classes[-1] == label), -1, 0)]
        known = SinglePass.of_decisions(predicted)
        return feature_search(
            model, X, cost=cost, fixed=fixed, n_jobs=n_jobs, verbose=verbose, known=known
        )


def _check_decisions(model: Any, X: Any, outputs: Outputs, label: Any) -> None:
    """Refuse a model that has changed since the audit, without predicting every row again."""
    n_rows = len(outputs.selected)
    spaced = np.arange(0, n_rows, max(n_rows // _CHECKED_ROWS, 1))
    nearest = np.argpartition(outputs.distance, min(_CHECKED_ROWS, n_rows) - 1)[:_CHECKED_ROWS]
    rows = np.union1d(spaced, nearest)
    if not np.array_equal(
        np.ravel(model.predict(take_rows(X, rows))) == label, outputs.selected[rows]
    ):
        raise ValueError(_CHANGED.format("decisions"))


def _moves_of_audit(
    measured: Measurement, projected: ProjectedSample, search: FeatureSearch, rows: Ints
) -> tuple[ProjectedSample, Moves]:
    """The audit has chosen the rows already, so only their points are needed."""
    is_moved = projected.flip_share > 0
    moves = search.moves(rows[is_moved])
    audited = measured.complete_outputs.distance[is_moved]
    if not np.allclose(moves.distance, audited, rtol=_SAME_DISTANCE, atol=0):
        raise ValueError(_CHANGED.format("distances"))
    return replace(projected, exact=projected.exact and measured.outputs.exact), moves


def _moves_under_other_cost(
    measured: Measurement, search: FeatureSearch, rows: Ints
) -> tuple[ProjectedSample, Moves]:
    is_slow = search.method.is_slow
    distance = search_distances(measured, search, rows) if is_slow else search.distances()[0][rows]
    projected = measured.project(distance)
    if not np.isfinite(projected.cost):
        raise ValueError(
            f"No repair {'exists' if search.method.exact else 'was found'} under this cost: too "
            "few rows can change decision. Let more columns move, or further."
        )
    moving = rows[projected.flip_share > 0]
    moves = search.found_moves(moving) if is_slow else search.moves(moving)
    return replace(projected, exact=moves.exact and projected.exact), moves


def _targets(estimator: Any, outputs: Outputs) -> list[Any]:
    """The decision that a row moves to, by whether it was selected."""
    label = outputs.pos_label
    others = [each for each in np.asarray(estimator.classes_).tolist() if each != label]
    return [label, others[0] if len(others) == 1 else f"not {label}"]


def _feature_shift(measured: Measurement, targets: list[Any], moves: Moves, share: Floats) -> Table:
    """The mass-weighted mean changes, by group, new decision and feature."""
    moving = np.flatnonzero(share)
    row_mass = measured.data.design.mass
    mass = share[moving] if row_mass is None else share[moving] * row_mass[moving]
    groups = Grouping(np.zeros(len(share), dtype=np.int8), ["all rows"])
    if measured.check.criterion.compares_groups:
        groups = measured.data.groups

    # A kind of move is a group and a direction. Under equalized odds one group can move both ways,
    # and the two must not cancel.
    keys = 2 * groups.codes[moving] + measured.complete_outputs.selected[moving]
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
