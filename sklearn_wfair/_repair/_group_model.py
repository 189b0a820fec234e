"""A user's own model of the groups, in place of the table of points."""

import copy
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from sklearn.base import clone

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import Grouping, plain_name, protective_copy, take_rows
from sklearn_wfair._model import is_prefit
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import NewRows
from sklearn_wfair._typing import Floats, Ints

# More rows than this would make the model slower, but hardly better.
_MOST_ROWS = 100_000


@dataclass(frozen=True)
class GroupModel:
    """A term with an entry for each group. A row gets each entry's points by its probability.

    The groups with these ``codes`` are in these ``columns`` of the estimator's ``predict_proba``.
    """

    estimator: Any
    codes: Ints
    columns: Ints
    size: int

    @property
    def names(self) -> tuple[str]:
        return ("estimated group",)

    @classmethod
    def train(cls, template: Any, X: Any, sample: Sample, by: Any, seed: int) -> Self:
        """Predict a grouping from the sample's rows of X. A fitted ``template`` is only copied."""
        grouping = cast(Grouping, sample.groupings[by])
        if is_prefit(template, "auto"):
            return cls._of_fitted(template, grouping)
        rows = _training_rows(sample, np.flatnonzero(grouping.codes >= 0), seed)
        codes, labels = np.unique(grouping.codes[rows], return_inverse=True)
        estimator = None
        if len(codes) > 1:
            estimator = clone(template)
            estimator.fit(take_rows(X, sample.rows_in_X[rows]), labels)
        return cls(estimator, codes, np.arange(len(codes)), len(grouping.names))

    @classmethod
    def _of_fitted(cls, estimator: Any, grouping: Grouping) -> Self:
        classes = np.asarray(estimator.classes_).tolist()
        if unknown := [plain_name(name) for name in grouping.names if name not in classes]:
            raise ValueError(
                f"The fitted group_estimator predicts {classes}, which lacks the group(s) "
                f"{listing(unknown)}. Pass an unfitted one, to be trained for each grouping."
            )
        columns = np.array([classes.index(name) for name in grouping.names])
        return cls(copy.deepcopy(estimator), np.arange(len(columns)), columns, len(columns))

    def probabilities(self, X: Any, n_rows: int) -> Floats:
        """Shape (rows, groups). A group that the model never saw has probability 0."""
        found = np.zeros((n_rows, self.size))
        if self.estimator is None:
            found[:, self.codes] = 1
        else:
            probability = np.asarray(self.estimator.predict_proba(protective_copy(X)))
            found[:, self.codes] = probability[:, self.columns]
        return found

    def look_up(self, amounts: Floats, rows: NewRows) -> Floats:
        if rows.X is None:
            raise ValueError("The rule runs its group_estimator, so it needs X.")
        return self.probabilities(rows.layout.arranged(rows.X), rows.n_rows) @ amounts


def _training_rows(sample: Sample, rows: Ints, seed: int) -> Ints:
    """Each row once for each of its people, or a draw by weight, which any estimator can take."""
    n_people = int(sample.people[rows].sum())
    if not n_people or (sample.design.weight is None and n_people <= _MOST_ROWS):
        return np.repeat(rows, sample.people[rows].astype(np.intp))
    chance = sample.mass[rows] / sample.mass[rows].sum()
    return np.random.default_rng(seed).choice(rows, min(2 * n_people, _MOST_ROWS), p=chance)
