"""What each row is expected to weigh under either outcome.

A subgroup with no sampled row of one outcome must still know what such a row would weigh. The log
weights are therefore regressed on the outcome and the attributes. The outcome's effect may differ
by attribute, and so may the weights' scatter by outcome, if the data clearly show that. Otherwise
these terms would only add noise.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import chdtri

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._typing import ROUNDING, Bools, Floats, Ints

# Ridge penalties. A value's effect on both outcomes is all but free. Its effect on one outcome
# costs a tenth of a row: one sampled row nearly settles it, and with none it is zero.
_SHARED_EFFECT_PENALTY = 1e-3
_OUTCOME_EFFECT_PENALTY = 0.1
_SOLVER_TOLERANCE = 1e-12
# The level at which a further term counts as clearly shown.
_CLEARLY = 0.001
# Missing that weights depend on the outcome at all is worse than a false alarm, which costs power.
_ANY_SIGN = 0.02


def weights_by_outcome(
    event: Bools, design: SampleDesign, profile: Ints, values: list[Ints]
) -> Floats:
    """What a row like each would weigh without the event and with it.

    ``values`` holds, for each attribute, its code in each profile.
    """
    assert design.weight is not None
    people = np.ones(len(event)) if design.counts is None else design.counts.astype(np.float64)
    log_weight = np.log(design.weight)
    outcome = event.astype(np.intp)
    cell = 2 * profile + outcome

    # Predictors have a row for each profile and outcome. Scaling a column sets its penalty.
    one_hot = sparse.hstack(
        [sparse.eye_array(int(codes.max()) + 1, format="csr")[codes] for codes in values]
    )
    of_outcome = sparse.kron(np.ones((one_hot.shape[0], 1)), sparse.eye_array(2))
    of_values = sparse.kron(one_hot, np.ones((2, 1))) / np.sqrt(_SHARED_EFFECT_PENALTY)
    shared = sparse.hstack([of_outcome / np.sqrt(_SHARED_EFFECT_PENALTY), of_values])
    by_outcome = sparse.kron(one_hot, sparse.eye_array(2)) / np.sqrt(_OUTCOME_EFFECT_PENALTY)

    def is_clearly_better(richer: Floats, simpler: Floats, n_terms: int, level: float) -> bool:
        """Whether further terms remove more of the squared error than chance would."""
        error = people @ (log_weight - simpler[cell]) ** 2
        gain = error - people @ (log_weight - richer[cell]) ** 2
        return bool(gain > chdtri(n_terms, level) * error / people.sum() + ROUNDING)

    without_outcome = _ridge(of_values, cell, log_weight, people)
    fitted = _ridge(shared, cell, log_weight, people)
    depends_on_outcome = is_clearly_better(fitted, without_outcome, 1, _ANY_SIGN)
    richer = _ridge(sparse.hstack([shared, by_outcome]), cell, log_weight, people)
    n_terms = max(sum(len(np.unique(codes)) - 1 for codes in values), 1)
    if is_clearly_better(richer, fitted, n_terms, _CLEARLY):
        fitted = richer
        depends_on_outcome = True
    residual = log_weight - fitted[cell]
    scatter_differs = _scatter_differs(residual**2, event, people)
    typical = np.exp(fitted).reshape(-1, 2)
    if not (depends_on_outcome or scatter_differs):
        # Each row keeps its own weight, and takes only the outcomes' ratio from the fit.
        return np.asarray(typical[profile] * np.exp(residual)[:, None])

    # A subgroup may look extreme just because it drew none of the heavy rows, so it is given the
    # scatter of the whole sample. Scatter counts as heavier weights, as in Kish's effective size.
    mass = people * design.weight
    part = outcome if scatter_differs else np.zeros_like(outcome)
    scatter = np.bincount(part, mass * np.exp(residual)) / np.bincount(part, mass)
    return np.asarray(typical[profile] * scatter)


def _ridge(predictors: Any, cell: Ints, log_weight: Floats, people: Floats) -> Floats:
    """The fitted log weight of each cell."""
    n_cells = predictors.shape[0]
    # Centred, so that the penalties do not depend on the scale of the weights.
    centre = np.average(log_weight, weights=people)
    cell_people = np.bincount(cell, people, n_cells)
    mean = np.bincount(cell, people * (log_weight - centre), n_cells) / np.maximum(cell_people, 1)
    root_people = np.sqrt(cell_people)
    effects = lsqr(
        sparse.diags_array(root_people) @ predictors.tocsr(),
        root_people * mean,
        damp=1.0,
        atol=_SOLVER_TOLERANCE,
        btol=_SOLVER_TOLERANCE,
        iter_lim=10 * predictors.shape[1],
    )[0]
    return np.asarray(centre + predictors @ effects)


def _scatter_differs(squares: Floats, event: Bools, people: Floats) -> bool:
    """Levene's test of the two outcomes' squared residuals."""
    sizes = np.bincount(event, people, 2)
    if not sizes.all():
        return False
    means = np.bincount(event, people * squares) / sizes
    variance = np.average((squares - np.average(squares, weights=people)) ** 2, weights=people)
    threshold = chdtri(1, _CLEARLY) * variance * (1 / sizes).sum()
    return bool((means[1] - means[0]) ** 2 > threshold + ROUNDING)
