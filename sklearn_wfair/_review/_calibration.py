"""Each group's calibration curve and calibration slope.

It is 1 for a calibrated score, and under 1 if the predictions are too extreme.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from sklearn_wfair._estimates import ScoredRows, Strata
from sklearn_wfair._inference import Influence, event_rates, sampling_error, stratum_curves
from sklearn_wfair._typing import TINY, Bools, Floats, Ints

# Bins are deciles, or wider so that each has about this many people of the rarer class.
_MOST_BINS = 10
_PEOPLE_PER_BIN = 10
# Newton's method doubles its digits at each step, so a fit that needs this many has no maximum.
_MOST_STEPS = 50
# The step after one of this size, in log-odds, would be lost in rounding.
_LAST_STEP = 1e-7
# A first step under this size shows that the start is close enough.
_SAFE_STEP = 0.25
_N_PARAMETERS = 2


def calibration_curves(rows: ScoredRows, subgroups: Ints, alpha: float) -> list[dict[str, Floats]]:
    """For each of these subgroups, in ascending order, the points of its curve with limits."""
    assert rows.outcome is not None
    n_bins = np.clip(rows.people_in_rarer_class // _PEOPLE_PER_BIN, 1, _MOST_BINS)

    # Cut each subgroup at its own quantiles. Tied scores stay in one bin.
    apart = replace(rows, strata=Strata(np.arange(rows.n_subgroups)))
    code = np.full(len(rows.score), -1)
    for position, curves in enumerate(stratum_curves(apart, subgroups)):
        own = rows.subgroup == subgroups[position]
        n_own = n_bins[subgroups[position]]
        edges = curves.quantiles(np.arange(1, n_own) / n_own)
        code[own] = position * _MOST_BINS + edges.searchsorted(rows.score[own])

    # Each bin that has rows is a subgroup, with a rate.
    used = code >= 0
    codes = np.flatnonzero(np.bincount(code[used]))
    owner = codes // _MOST_BINS
    bins = ScoredRows(
        score=rows.score[used],
        outcome=None,
        is_binary=True,
        subgroup=codes.searchsorted(code[used]),
        strata=Strata(owner),
        design=rows.design.take(used),
    )
    rates = event_rates(rows.outcome[used] == 1, bins)
    low, high = rates.intervals(alpha)
    points = {
        "predicted": bins.subgroup_sum(bins.mass * bins.score) / bins.subgroup_mass,
        "observed": rates.value,
        "observed_low": low,
        "observed_high": high,
    }
    return [
        {name: column[owner == position] for name, column in points.items()}
        for position in range(len(subgroups))
    ]


def has_log_odds(probability: Floats) -> Bools:
    return (probability > 0) & (probability < 1)


def calibration_slopes(rows: ScoredRows, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Each subgroup's slope and its limits, from the rows whose log-odds are finite.

    All three are NaN unless the scores of events and non-events overlap, since the fit is
    otherwise infinite.
    """
    assert rows.outcome is not None
    subgroup = rows.subgroup
    is_finite = has_log_odds(rows.score)
    probability = np.where(is_finite, rows.score, 0.5)
    log_odds = np.log(probability / (1 - probability))
    has_slope = _classes_overlap(log_odds, is_finite, rows)
    is_used = is_finite & rows.for_each_row(has_slope)
    mass = np.where(is_used, rows.mass, 0.0)

    # Newton's method, for all subgroups at once. Around the log-odds' weighted centre, the steps of
    # the intercept and the slope do not depend on each other.
    # It starts from the score as it is, since most scores are nearly calibrated.
    slope = np.ones(rows.n_subgroups)
    fitted_log_odds = log_odds.copy()
    for n_done in range(_MOST_STEPS):
        # NumPy's exp is several times as quick as SciPy's expit. An overflow rightly gives 0.
        with np.errstate(over="ignore"):
            fitted = 1 / (1 + np.exp(-fitted_log_odds))
        binomial = fitted * (1 - fitted)
        residual = rows.outcome - fitted
        weight = mass * binomial
        total = np.maximum(rows.subgroup_sum(weight), TINY)
        centred = log_odds - rows.for_each_row(rows.subgroup_sum(weight * log_odds) / total)
        information = np.maximum(rows.subgroup_sum(weight * centred**2), TINY)
        weighted_residual = mass * residual
        intercept_step = rows.subgroup_sum(weighted_residual) / total
        slope_step = rows.subgroup_sum(weighted_residual * centred) / information
        slope += slope_step
        step = np.abs(intercept_step) + np.abs(slope_step) * np.sqrt(information / total)
        if step.max() < _LAST_STEP:
            break
        fitted_log_odds += rows.for_each_row(intercept_step)
        fitted_log_odds += rows.for_each_row(slope_step) * centred
        if n_done == 0 and (is_far := ~(step < _SAFE_STEP)).any():
            # From far away the steps could diverge, but they do not from a flat fit.
            slope[is_far] = 0
            fitted_log_odds[is_far[subgroup]] = 0
    has_slope &= step < _LAST_STEP

    # With few events the sandwich variance is often too small, so take the model's if it is larger.
    is_used &= rows.for_each_row(has_slope)
    sensitivity = np.where(is_used, centred, 0.0) / rows.for_each_row(information)
    leverage = np.where(is_used, binomial, 0.0) * (
        1 / rows.for_each_row(total) + sensitivity * centred
    )
    error = sampling_error(Influence(slope, sensitivity * residual, leverage), rows)
    by_model = _model_variance(fitted, sensitivity, mass, rows)
    df = error.n_units - _N_PARAMETERS
    margin = -stdtrit(np.maximum(df, 1), alpha / 2) * np.sqrt(np.maximum(error.variance, by_model))
    margin[df < 1] = np.inf
    slope = np.where(has_slope, slope, np.nan)
    return slope, slope - margin, slope + margin


def _model_variance(fitted: Floats, sensitivity: Floats, mass: Floats, rows: ScoredRows) -> Floats:
    """The variance if the fitted probabilities are true, and each class has its typical weight."""
    unit = np.ones((rows.n_subgroups, 2))
    if rows.design.weight is not None:
        cell = 2 * rows.subgroup + (rows.outcome == 1)
        squares = np.bincount(cell, mass * rows.design.weight, unit.size)
        unit = (squares / np.maximum(np.bincount(cell, mass, unit.size), TINY)).reshape(-1, 2)
    spread = mass * fitted * (1 - fitted) * sensitivity**2
    of_others = rows.subgroup_sum(spread * fitted)
    of_events = rows.subgroup_sum(spread * (1 - fitted))
    return unit[:, 0] * of_others + unit[:, 1] * of_events


def _classes_overlap(log_odds: Floats, is_finite: Bools, rows: ScoredRows) -> Bools:
    """Whether, in each subgroup, some event lies under a non-event and some over one."""
    cell = (2 * rows.subgroup + (rows.outcome == 1))[is_finite]
    lowest = np.full(2 * rows.n_subgroups, np.inf)
    highest = np.full(2 * rows.n_subgroups, -np.inf)
    np.minimum.at(lowest, cell, log_odds[is_finite])
    np.maximum.at(highest, cell, log_odds[is_finite])
    return (lowest[1::2] < highest[::2]) & (lowest[::2] < highest[1::2])
