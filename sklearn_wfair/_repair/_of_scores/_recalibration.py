"""A shift and a slope for each group, on the log or the logit, by penalised maximum likelihood.

This is logistic recalibration (Cox, 1958, Biometrika 45) or, for amounts, its Poisson counterpart.
All groups share one shift and slope, and each compared group has its own departure from those.
"""

import numpy as np
from scipy import sparse
from scipy.special import logit

from sklearn_wfair._repair._evidence import Evidence
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import Link, derivative, with_points
from sklearn_wfair._typing import ROUNDING, Bools, Floats

# The prior standard deviations of a shift and of a slope. They matter only in small groups.
_PRIOR_SPREAD = (10.0, 1.0)
_MOST_STEPS = 50
# A Newton step is at most this long, so that a poor start cannot overflow.
_LONGEST_STEP = 1.0
_CONVERGED = 1e-8
# Scores keep at least this much of their spread on the link's scale, and so keep their order.
_LEAST_SLOPE = 0.05


def recalibration(sample: Sample, link: Link, evidence: Evidence, is_compared: Bools) -> Floats:
    """Give the points and the slope of each entry of the groups' terms, with shape (entries, 2).

    ``is_compared`` has a flag for each group of each grouping.
    """
    assert sample.labels is not None
    outcome = sample.labels.as_numbers(sample.checks[0].pos_label)
    rows = np.flatnonzero(~np.isnan(outcome) & (derivative(link, sample.score) > 0))
    outcome = outcome[rows]
    score = sample.score[rows]
    mass = sample.mass[rows] * sample.n_people
    linear = np.log(score) if link == "log" else logit(score)
    centre = np.average(linear, weights=mass)
    linear -= centre

    # A coefficient adds to these entries. The first is common to everyone.
    sizes = evidence.design.sizes
    to_entries = np.column_stack(
        [np.arange(sum(sizes)) < sizes[0], evidence.loadings[:, is_compared]]
    )
    entries = evidence.design.take(rows).as_sparse()
    design = sparse.hstack([entries, entries * linear[:, None]], format="csr")
    to_amounts = np.kron(np.eye(2), to_entries)
    precision = np.repeat(1 / np.square(_PRIOR_SPREAD), to_entries.shape[1])

    coefficients = np.zeros(len(precision))
    for _ in range(_MOST_STEPS):
        fitted = with_points(link, score, design @ (to_amounts @ coefficients))
        variance = derivative(link, fitted)
        # Amounts vary by some multiple of their mean, which the prior must be weighed against.
        dispersion = 1.0 if link == "logit" else mass @ (outcome - fitted) ** 2 / (mass @ variance)
        penalty = max(dispersion, ROUNDING) * precision
        gradient = (mass * (outcome - fitted)) @ design @ to_amounts - penalty * coefficients
        curvature = to_amounts.T @ (design.T @ (design * (mass * variance)[:, None])) @ to_amounts
        step = np.linalg.lstsq(curvature + np.diag(penalty), gradient)[0]
        length = np.abs(step).max()
        coefficients += step / max(length / _LONGEST_STEP, 1)
        if length < _CONVERGED:
            break

    shift, slope = (to_amounts @ coefficients).reshape(2, -1)
    lowest = sum(part.min() for part in np.split(slope, np.cumsum(sizes)[:-1]))
    if 1 + lowest < _LEAST_SLOPE:
        slope = np.maximum(slope, (_LEAST_SLOPE - 1) / len(sizes))
    return np.column_stack([shift - slope * centre, slope])
