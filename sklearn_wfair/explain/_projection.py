"""The nearest fair data: who moves, where to, and how each feature shifts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._audit import FairnessTestResult
from sklearn_wfair._inputs import AuditData, Grouping, ModelOutputs, fingerprint, take_rows
from sklearn_wfair._model import ModelInputs, as_binary
from sklearn_wfair._typing import Array, Bools, Floats, Ints, Table
from sklearn_wfair.distance import Cost, Moves, move
from sklearn_wfair.report import FeatureShiftDisplay


@dataclass(frozen=True, eq=False)
class Projection:
    """The fair data nearest to the audited data. Returned by ``WassersteinFairnessTest.project``.

    The moves describe the model. They are neither causes nor advice to a person.

    Attributes
    ----------
    indices : ndarray of shape (n_moved,)
        The positions in X of the rows that move.
    mass : ndarray of shape (n_moved,)
        The share of each of those rows that moves. Rows tied in distance share a move.
    points : same type as X, with n_moved rows
        Where they move to. The model's decision differs there.
    feature_shift : dict of arrays
        A row for each ``group``, new decision (``to``) and ``feature``: the ``mass`` moved, and
        the mass-weighted ``mean_shift``, ``mean_abs_shift`` and ``share_changed``, in X's units.
        For a ``categorical`` feature, all three are the share that changes category.
    exact : bool
        False if the points come from a search, so that nearer ones may exist.
    """

    indices: Ints
    mass: Floats
    points: Any
    feature_shift: Table
    exact: bool

    def plot(self, features: Any = None, *, ax: Any = None) -> FeatureShiftDisplay:
        """Draw each feature's mean shift by group. Needs matplotlib.

        Parameters
        ----------
        features : list of str, or int, optional
            The features to draw, or how many of those that change most often. The default is 6.
        ax : matplotlib Axes, one for each feature, optional
            Where to draw.

        Returns
        -------
        FeatureShiftDisplay
        """
        return FeatureShiftDisplay(self.feature_shift).plot(features, ax=ax)


@dataclass(frozen=True)
class Projector:
    """What an audit must remember to find its moves again, without keeping X.

    ``measured`` lists the rows of X that were measured, or is None for all. Of those, ``known``
    marks the ones audited, and ``groups`` and ``selected`` describe the latter.
    """

    digest: str
    cost: Cost
    fixed: list[int]
    measured: Ints | None
    known: Bools
    groups: Grouping
    selected: Bools
    # The decision that a row moves to, by whether it was selected.
    targets: Array

    @classmethod
    def remember(
        cls,
        X: Any,
        cost: Cost,
        measured: Ints | None,
        inputs: ModelInputs,
        data: AuditData,
        outputs: ModelOutputs,
    ) -> Self:
        known, groups = data.complete, data.sensitive
        if not isinstance(groups, Grouping):
            groups = Grouping(np.zeros(len(known), dtype=np.int8), ["all rows"])
        return cls(
            digest=fingerprint(X),
            cost=cost,
            fixed=list(inputs.fixed_columns),
            measured=measured,
            known=known,
            groups=groups.take(known),
            selected=outputs.selected[known],
            targets=np.array([outputs.pos_label, outputs.other_label], dtype=object),
        )

    def project(
        self, estimator: Any, X: Any, result: FairnessTestResult, n_jobs: int | None, verbose: int
    ) -> Projection:
        if fingerprint(X) != self.digest:
            raise ValueError("project needs the X that was passed to fit; this X differs from it.")
        if not np.isfinite(result.statistic):
            raise ValueError(f"There is no nearest fair data. {' '.join(result.notes)}")
        moving = np.flatnonzero(result.flip_mass)
        rows = np.flatnonzero(self.known)[moving]
        measured = X if self.measured is None else take_rows(X, self.measured)
        moves = move(
            as_binary(estimator, self.targets[0]),
            measured,
            rows,
            cost=self.cost,
            fixed=self.fixed,
            n_jobs=n_jobs,
            verbose=verbose,
        )
        if not np.allclose(moves.distance, result.boundary_distance[moving], rtol=1e-4, atol=0):
            raise ValueError("The model no longer gives the distances it gave in fit. Fit again.")
        mass = result.flip_mass[moving]
        indices = rows if self.measured is None else self.measured[rows]
        row_mass = result._design.mass
        shifts = self._shifts(moves, moving, mass if row_mass is None else mass * row_mass[moving])
        return Projection(indices, mass, moves.points, shifts, result.exact)

    def _shifts(self, moves: Moves, moving: Ints, mass: Floats) -> Table:
        # Under equalized odds one group can move both ways; the two must not cancel.
        keys = 2 * self.groups.codes[moving] + self.selected[moving]
        kinds, kind = np.unique(keys, return_inverse=True)
        total = np.bincount(kind, mass)
        weights = sparse.csr_array(
            (mass / total[kind], (kind, np.arange(len(kind)))), shape=(len(kinds), len(kind))
        )
        shift = sparse.csr_array(moves.shift)
        row, feature = np.indices((len(kinds), len(moves.feature_names))).reshape(2, -1)
        parts = {"mean_shift": shift, "mean_abs_shift": abs(shift), "share_changed": shift != 0}
        return {
            "group": self.groups.name_array()[kinds[row] // 2],
            "to": self.targets[kinds[row] % 2],
            "feature": np.array(moves.feature_names, dtype=object)[feature],
            "categorical": moves.categorical[feature],
            "mass": total[row],
        } | {name: (weights @ part).toarray().ravel() for name, part in parts.items()}
