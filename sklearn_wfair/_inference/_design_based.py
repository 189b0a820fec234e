"""The test of weighted or clustered rates, on their effective counts.

Equal rates are tested by Pearson's chi-square, corrected for the correlation of subgroups that
share clusters and for few clusters. A tolerance is tested by the largest score statistic of a pair.

References
----------
Rao and Scott (1981), "The analysis of categorical data from complex sample surveys", JASA 76.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.special import chdtrc, expit, logit, ndtr

from sklearn_wfair._estimates import Contrasts, Counts, Window, df_discount, welch_df
from sklearn_wfair._inference._clusters import ClusterDependence
from sklearn_wfair._inference._conditional import null_distribution
from sklearn_wfair._inference._count_statistics import pearson_terms
from sklearn_wfair._inference._effective_counts import EffectiveCounts, depends_on_outcome
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, PValue
from sklearn_wfair._inference._intervals import is_sparse
from sklearn_wfair._inference._null_tables import boundary_rates
from sklearn_wfair._inference._score_test import TO_SHOW_BEYOND, excess_z_score, slack_z_score
from sklearn_wfair._typing import ROUNDING, TINY, Floats

# A subgroup that lies almost wholly in one cluster says nothing about its own variance.
_FEWEST_CLUSTERS = 1.5
# A statistic from effective counts may just exceed that of the integer table which it stands for.
_ROUNDING_ALLOWANCE = 0.9
# With few clusters, a p-value is sought between these two.
_LEVEL_RANGE = (1e-30, 0.999)
# Newton's method for a common rate: at most these many steps, each at most this long in log odds.
_MOST_STEPS = 30
_LONGEST_STEP = 2.0
_CONVERGED = 1e-10


def design_based_pvalue(
    counts: EffectiveCounts, window: Window, n_resamples: int, rng: np.random.Generator
) -> PValue:
    if not window.is_point:
        return PValue(_largest_excess_pvalue(counts, window))
    counts = _informative(counts)
    if not len(counts.size):
        return PValue(1.0)
    statistic = _pearson(counts, 1.0)
    if statistic < ROUNDING:
        return PValue(1.0)

    df = len(counts.size) - len(counts.first)
    if counts.clusters is None:
        pvalue = PValue(max(float(chdtrc(df, statistic)), SMALLEST_PVALUE))
    else:
        mean, variance = _rao_scott_moments(counts, counts.clusters)
        pvalue = PValue(_pvalue_with_few_clusters(counts, counts.clusters, mean, variance))
        statistic *= df / mean
    # In a sparse table the chi-square tail is too thin, so take the tail among whole tables too.
    sampled = counts.sampled
    if is_sparse(sampled.size, sampled.pooled_rate).any():
        discrete = _pvalue_among_integer_tables(sampled, statistic, n_resamples, rng)
        pvalue = max(pvalue, discrete, key=lambda each: each.value)
    return pvalue


def _informative(counts: EffectiveCounts) -> EffectiveCounts:
    """The subgroups that have a variance, in strata whose rates could have differed."""
    if counts.clusters:
        counts = counts.take(np.flatnonzero(counts.clusters.effective_clusters > _FEWEST_CLUSTERS))
    if not len(counts.size):
        return counts
    varies = (counts.pooled_rate > ROUNDING) & (counts.pooled_rate < 1 - ROUNDING)
    has_partner = counts.n_groups[counts.stratum] > 1
    return counts.take(np.flatnonzero(varies & has_partner))


def _pearson(counts: Counts, discount: Floats | float) -> float:
    """Pearson's chi-square of the sampled counts, with each multiplied by its ``discount``."""
    sampled = counts.sampled
    table = Counts(counts.stratum, sampled.size * discount, sampled.events * discount)
    share = table.pooled_rate
    if depends_on_outcome(counts):
        share = _shares_under_equal_rates(table, counts.odds_factor)
    return float(pearson_terms(table.events - table.size * share, table.size, share).sum())


def _shares_under_equal_rates(sampled: Counts, odds_factor: Floats) -> Floats:
    """The likeliest sampled shares if each stratum has one true rate, by Newton's method.

    It is a logistic regression with an intercept for each stratum, and known offsets.
    """
    offset = np.log(odds_factor)
    mean_offset = sampled.stratum_sum(sampled.size * offset) / sampled.stratum_sum(sampled.size)
    log_odds = logit(sampled.pooled_rate) + offset - mean_offset[sampled.stratum]
    for _ in range(_MOST_STEPS):
        share = expit(log_odds)
        slope = sampled.stratum_sum(sampled.events - sampled.size * share)
        curvature = sampled.stratum_sum(sampled.size * share * (1 - share))
        step = np.clip(slope / np.maximum(curvature, TINY), -_LONGEST_STEP, _LONGEST_STEP)
        log_odds += step[sampled.stratum]
        if np.abs(step).max() < _CONVERGED:
            break
    return np.asarray(expit(log_odds))


def _rao_scott_moments(counts: Counts, clusters: ClusterDependence) -> tuple[float, float]:
    """The null mean and variance of Pearson's statistic, given the rates' correlation R.

    The statistic is ``z' P z`` for standardised rates z, where P removes each stratum's weighted
    mean. Its mean is the trace of ``P R P``, and its variance twice that of the square.
    """
    share = _shares_of_stratum(counts)
    means = sparse.csr_array((np.sqrt(share), (np.arange(len(share)), counts.stratum)))
    half = clusters.correlation - means @ (means.T @ clusters.correlation)
    both = half.T - means @ (means.T @ half.T)
    mean = max(float(np.trace(both)), ROUNDING)
    variance = max(2 * float(np.square(both).sum()), ROUNDING**2)
    return mean, variance


def _shares_of_stratum(counts: Counts) -> Floats:
    size = counts.sampled.size
    return np.asarray(size / counts.stratum_sum(size)[counts.stratum])


def _pvalue_with_few_clusters(
    counts: Counts, clusters: ClusterDependence, mean: float, variance: float
) -> float:
    """The smallest level at which the test rejects, with sizes discounted for that level.

    Each subgroup has the degrees of freedom of its difference from the rest of its stratum. For
    two groups, this is exactly Welch's t test.
    """
    stratum = counts.stratum
    position = np.arange(len(counts.size))
    rest_df = counts.stratum_sum(clusters.df)[stratum] - clusters.df
    is_other = (stratum[:, None] == stratum) & (position[:, None] != position)
    shared = np.where(is_other, clusters.shared(position[:, None], position), 0).max(axis=1)
    df = welch_df(1 - _shares_of_stratum(counts), clusters.df, rest_df, shared)

    def log_tail_over_level(log_level: float) -> float:
        statistic = _pearson(counts, df_discount(df, np.exp(log_level)))
        # Satterthwaite's approximation: a multiple of a chi-square with the same two moments.
        tail = chdtrc(2 * mean**2 / variance, statistic * 2 * mean / variance)
        return float(np.log(max(tail, SMALLEST_PVALUE)) - log_level)

    smallest, largest = np.log(_LEVEL_RANGE)
    if log_tail_over_level(largest) >= 0:
        return 1.0
    if log_tail_over_level(smallest) <= 0:
        return float(np.exp(smallest))
    return float(np.exp(brentq(log_tail_over_level, smallest, largest, xtol=_CONVERGED)))


def _pvalue_among_integer_tables(
    counts: Counts, statistic: float, n_resamples: int, rng: np.random.Generator
) -> PValue:
    """The statistic's tail among tables of whole people, of about this size."""
    size = np.maximum(np.rint(counts.size), 1).astype(np.int64)
    stratum_size = counts.stratum_sum(size)
    total = np.rint(stratum_size * counts.pooled_rate[counts.first])
    total = np.clip(total, 1, stratum_size - 1).astype(np.int64)

    # Null tables depend on each stratum's total alone, so it may fill the subgroups in turn.
    size = size[np.lexsort([size, counts.stratum])]
    before = np.cumsum(size) - size
    before -= before[counts.first][counts.stratum]
    events = np.clip(total[counts.stratum] - before, 0, size)
    null = null_distribution(Counts(counts.stratum, size, events), Window(), n_resamples, rng)
    imbalance = np.concatenate([null.imbalance(tables) for tables in null.batches])

    # Over many strata the rounding errors average out, and the allowance shrinks.
    df = len(size) - len(counts.first)
    as_large = imbalance >= statistic * _ROUNDING_ALLOWANCE ** (1 / df)
    as_large[0] |= null.observed_weight > 0
    floor = max(null.observed_weight, SMALLEST_PVALUE)
    return PValue(float(np.clip(null.weight[as_large].sum(), floor, 1)), floor)


def _largest_excess_pvalue(counts: Counts, window: Window) -> float:
    """Bonferroni's bound on the chance of so large a score statistic, at the boundary rates."""
    contrasts = list(Contrasts(counts, window).batches())
    excesses = (window.excess(counts.rate[high], counts.rate[low]) for high, low in contrasts)
    if max(excess.max() for excess in excesses) <= ROUNDING:
        return 1.0
    largest = max(excess_z_score(counts, window, *pair, TO_SHOW_BEYOND).max() for pair in contrasts)
    rate = boundary_rates(counts, window)
    tails = (ndtr(-largest - slack_z_score(counts, window, *pair, rate)) for pair in contrasts)
    return float(np.clip(sum(tail.sum() for tail in tails), SMALLEST_PVALUE, 1))
