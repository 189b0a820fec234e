"""The p-values that the benchmarks set side by side."""

import numpy as np
from scipy import stats

from benchmarks._cases import Sample
from sklearn_wfair import FairnessTestResult, wasserstein_fairness_test

# Fewer draws than the default add noise to each p-value but do not move the test's level.
N_RESAMPLES = 999


def run(sample: Sample, **options: object) -> FairnessTestResult:
    settings: Sample = {"threshold": 0, "solver": "sort", "n_resamples": N_RESAMPLES}
    return wasserstein_fairness_test(**settings | sample | options)


def classical(result: FairnessTestResult, rng: np.random.Generator) -> tuple[float, float]:
    """Pearson's chi-square, summed over strata, and Fisher's test if there is one stratum."""
    if result.verdict == "undefined":
        return np.nan, np.nan
    table = result.by_group
    counts = np.column_stack([table["n_selected"], table["n"] - table["n_selected"]])
    strata = [counts[table["stratum"] == name] for name in dict.fromkeys(table["stratum"])]
    statistic, freedom = 0.0, 0
    for observed in strata:
        expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
        if expected.all():
            statistic += ((observed - expected) ** 2 / expected).sum()
            freedom += len(observed) - 1
    if not freedom:
        return 1.0, 1.0
    fisher = np.nan
    if len(strata) == 1 and len(counts) <= 12:
        method = stats.MonteCarloMethod(N_RESAMPLES, rng=rng) if len(counts) > 2 else None
        fisher = stats.fisher_exact(counts, method=method).pvalue
    return stats.chi2.sf(statistic, freedom), fisher
