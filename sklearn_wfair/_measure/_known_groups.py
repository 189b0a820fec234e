"""Each row's estimated membership, from group probabilities and some rows whose group is known.

1. Sort the rows into *cells* by their decision, or by bins of their score.
2. Estimate each row's chance of being known: its cell's share, unless it plainly depends on the
   probabilities, the score or the label too.
3. Among the known rows of each cell, regress a group's indicator on its probability.
4. A row's membership is its fitted value, plus its residual over its chance if it is known.

Sums of memberships are then unbiased for the groups' true sums, whatever the probabilities are.
Good ones only leave smaller residuals.

References
----------
Robins, Rotnitzky and Zhao (1994), "Estimation of regression coefficients when some regressors are
not always observed", JASA 89. Angelopoulos and others (2023), "Prediction-powered inference",
Science 382.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc
from sklearn.linear_model import LogisticRegression

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import Memberships
from sklearn_wfair._typing import ROUNDING, TINY, Array, Bools, Floats, Ints

# A cell with unknown rows needs this many known ones.
FEWEST_KNOWN_IN_CELL = 8
# Scores are cut into a bin for every so many known rows, up to a limit.
_KNOWN_PER_BIN = 150
_MOST_BINS = 4
# A cell's slope is drawn toward that of all cells, which counts as this many known rows.
_PRIOR_ROWS = 100
# The chance of being known may bend at these probabilities, and at these quantiles of the score.
_BENDS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9)
# It plainly depends on them if a score test has a p-value under this.
_PLAINLY = 0.02
_MOST_FITTED_ROWS = 50_000
# The prior standard deviation of a coefficient of that chance, in log odds.
_COEFFICIENT_SCALE = 5.0
# People are hardly ever known if their chance is under this share of their cell's.
_HARDLY_EVER = 0.05


@dataclass(frozen=True)
class KnownFit:
    """The probabilities, corrected by the known rows.

    ``membership`` and ``fitted`` have shape (rows, groups), and ``chance`` is that of being known.

    ``is_covered`` marks the rows whose cell has enough known ones. ``is_uneven`` says that the
    chance varies within cells, and ``share_unseen`` of the people are then hardly ever known.
    """

    membership: Floats
    fitted: Floats
    chance: Floats
    is_covered: Bools
    is_uneven: bool
    share_unseen: float


def fit_known(
    memberships: Memberships,
    own_outputs: Array,
    label: Bools | None,
    splits_by_label: bool,
    design: SampleDesign,
) -> KnownFit:
    """``own_outputs`` are the measured decisions or scores."""
    assert memberships.known is not None
    probabilities = memberships.probabilities
    n_rows, n_groups = probabilities.shape
    people = np.ones(n_rows) if design.counts is None else design.counts
    mass = people if design.mass is None else design.mass
    is_known = memberships.known >= 0
    outputs = own_outputs if memberships.sampled_under is None else memberships.sampled_under

    # 1.
    rank = None
    cell = outputs.astype(np.intp)
    if outputs.dtype != bool:
        level = np.unique(outputs, return_inverse=True)[1]
        sizes = np.bincount(level, people)
        rank = ((np.cumsum(sizes) - sizes / 2) / sizes.sum())[level]
        cell = (rank * np.clip(people @ is_known // _KNOWN_PER_BIN, 1, _MOST_BINS)).astype(np.intp)
    if label is not None and splits_by_label:
        cell = 2 * cell + label
    if memberships.definite is not None:
        cell = cell * len(memberships.definite.names) + memberships.definite.codes
    n_known = np.bincount(cell, people * is_known)
    is_covered = (n_known >= FEWEST_KNOWN_IN_CELL) | (n_known == np.bincount(cell, people))

    # 2.
    of_cell = _cell_means(is_known, cell, mass)
    columns = [*probabilities.T[: 1 if n_groups == 2 else None], *([] if rank is None else [rank])]
    bent = [np.maximum(column - at, 0) for column in columns for at in _BENDS]
    features = np.column_stack([*bent, *([] if label is None else [label])])
    uneven = _uneven_chances(is_known, features, cell, people, mass)
    chance = of_cell if uneven is None else uneven

    # 3 and 4.
    inverse = np.divide(is_known, chance, out=np.zeros(n_rows), where=chance > 0)
    weight = mass * inverse
    fitted = np.empty(probabilities.shape)
    membership = np.empty(probabilities.shape)
    for group, probability in enumerate(probabilities.T):
        is_member = memberships.known == group
        centred = probability - _cell_means(probability, cell, weight)
        products = np.bincount(cell, weight * centred * is_member)
        squares = np.bincount(cell, weight * centred**2)
        prior = (
            _PRIOR_ROWS
            * np.bincount(cell, weight)
            / np.maximum(n_known, 1)
            / max(weight.sum(), TINY)
        )
        slope = (products + prior * products.sum()) / np.maximum(
            squares + prior * squares.sum(), ROUNDING
        )
        fitted[:, group] = _cell_means(is_member, cell, weight) + slope[cell] * centred
        membership[:, group] = fitted[:, group] + inverse * (is_member - fitted[:, group])
    share_unseen = float(np.average(chance < _HARDLY_EVER * of_cell, weights=mass))
    return KnownFit(membership, fitted, chance, is_covered[cell], uneven is not None, share_unseen)


def _cell_means(values: Array, cell: Ints, weight: Array) -> Floats:
    """Give each row its cell's weighted mean."""
    return np.asarray(
        np.bincount(cell, weight * values) / np.maximum(np.bincount(cell, weight), TINY)
    )[cell]


def _uneven_chances(
    is_known: Bools, features: Floats, cell: Ints, people: Array, mass: Array
) -> Floats | None:
    """Fit each row's chance of being known, unless the features add nothing to its cell."""
    share = _cell_means(is_known, cell, people)
    centred = np.column_stack([each - _cell_means(each, cell, people) for each in features.T])
    score = (people * (is_known - share)) @ centred
    information = (centred.T * (people * share * (1 - share))) @ centred
    variances, axes = np.linalg.eigh(information)
    is_used = variances > max(ROUNDING * variances[-1], ROUNDING)
    statistic = np.sum((score @ axes[:, is_used]) ** 2 / variances[is_used])
    if not is_used.any() or chdtrc(is_used.sum(), statistic) > _PLAINLY:
        return None

    # All the known rows, and an even sample of the others that stands for them.
    step = 1 + len(cell) // _MOST_FITTED_ROWS
    rows = np.flatnonzero(is_known | (np.arange(len(cell)) % step == 0))
    design = np.column_stack([features, np.eye(cell.max() + 1)[cell]]) * _COEFFICIENT_SCALE
    model = LogisticRegression(solver="newton-cholesky")
    model.fit(design[rows], is_known[rows], (mass * np.where(is_known, 1, step))[rows])
    chance = model.predict_proba(design)[:, 1]
    # Each cell's known rows must stand for just that cell.
    return np.asarray(chance * _cell_means(is_known / chance, cell, mass))
