"""Correcting "satisfied" for the number of candidates that were tried.

Among many candidates that all just break a requirement, one will look fine by luck. A candidate's
equivalence p-value comes from its weakest contrast, as a normal deviate. It is replaced by the
chance that the best of all candidates' deviates would be as good, if all lay on their limits.

Candidates are tested on the same rows and often decide alike, so their deviates are correlated.
Allowing for that keeps much of the power that Holm's correction would lose.

References
----------
Westfall and Young (1993), Resampling-Based Multiple Testing: the step-down method.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from sklearn_wfair._estimates import correlation_of, sum_by_unit, sum_of_products
from sklearn_wfair._inference import Claim, holm
from sklearn_wfair._measure import Measurement
from sklearn_wfair._typing import Array, Floats

# A candidate this many standard errors beyond its limit does not count as one more try. One that
# lies on the limit is so far out only 6 times in 1,000, which is all that the level can rise by.
_HOPELESS_DEVIATE = 2.5
# With this many draws, a p-value near 0.05 has a standard error of 0.001.
_N_DRAWS = 50_000
_DRAWS_PER_BATCH = 5_000
# Beyond these sizes the correlation takes too much time or memory, and Holm's correction is used.
_MOST_CORRELATED = 500
MOST_ERROR_TERMS = 50_000_000


def is_in_the_running(equivalence_pvalue: Floats | float) -> Array:
    return np.asarray(equivalence_pvalue < ndtr(_HOPELESS_DEVIATE))


def weakest_contrast_errors(measured: Measurement) -> Array | None:
    """Each sampling unit's part in the error of the contrast that gave the equivalence p-value.

    None for a criterion that does not compare rates.
    """
    if measured.check.criterion.kind != "rate" or measured.groups is None:
        return None
    estimates = measured.groups.estimates
    window = measured.check.window
    highs, lows = measured.groups.contrasts.listed()
    weakest = estimates.excess_z(window, highs, lows, Claim.WITHIN).argmax()

    # The excess is min_ratio times one rate, less another.
    factors = np.zeros(len(estimates.value))
    factors[[highs[weakest], lows[weakest]]] = window.min_ratio, -1
    data = measured.check.data
    influence = np.zeros((len(data.complete), 1))
    influence[data.complete, 0] = measured.influence() @ factors
    return np.asarray(sum_by_unit(influence, data.design.normalized())[:, 0], dtype=np.float32)


def correct_for_candidates(pvalues: Floats, errors: Sequence[Array | None], seed: int) -> Floats:
    """The candidates' equivalence p-values, corrected. One without ``errors`` is uncorrelated."""
    corrected = pvalues.copy()
    running = np.flatnonzero(is_in_the_running(pvalues))
    # From the weakest candidate to the strongest.
    running = running[np.argsort(-pvalues[running], kind="stable")]
    own = pvalues[running]
    bound = holm(own)
    running_errors = [errors[candidate] for candidate in running.tolist()]
    if not 1 < len(running) <= _MOST_CORRELATED or all(each is None for each in running_errors):
        corrected[running] = bound
        return corrected

    # A candidate competes with itself and the weaker ones, since the stronger have passed before.
    eigenvalues, eigenvectors = np.linalg.eigh(_correlation(running_errors))
    root = eigenvectors * np.sqrt(np.maximum(eigenvalues, 0)) @ eigenvectors.T
    rng = np.random.default_rng(seed)
    n_as_good = np.zeros(len(running))
    for _ in range(_N_DRAWS // _DRAWS_PER_BATCH):
        deviates = rng.standard_normal((_DRAWS_PER_BATCH, len(running))) @ root
        n_as_good += (np.minimum.accumulate(deviates, axis=1) <= ndtri(own)).sum(axis=0)
    simulated = np.clip((n_as_good + 1) / (_N_DRAWS + 1), own, bound)

    # No candidate passes before a stronger one.
    corrected[running] = np.maximum.accumulate(simulated[::-1])[::-1]
    return corrected


def _correlation(errors: Sequence[Array | None]) -> Floats:
    known = [position for position, each in enumerate(errors) if each is not None]
    totals = np.column_stack([each for each in errors if each is not None]).astype(np.float64)
    correlation = np.eye(len(errors))
    correlation[np.ix_(known, known)] = correlation_of(sum_of_products(totals))
    return correlation
