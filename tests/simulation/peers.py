"""The p-values that the benchmarks set side by side."""

import warnings

import numpy as np
from scipy import stats

from sklearn_wfair import FairnessTestResult, wasserstein_fairness_test
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._plan import Plan
from sklearn_wfair._measure._stored_predictions import read_stored
from sklearn_wfair._model._inputs import ROW_METADATA
from sklearn_wfair._test._audit import audit
from tests.simulation.cases import Sample

# Fewer draws than the default add noise to each p-value but do not move the test's level.
N_RESAMPLES = 999


def run(sample: Sample, **options: object) -> FairnessTestResult:
    settings: Sample = {"threshold": 0, "solver": "sort", "n_resamples": N_RESAMPLES}
    return wasserstein_fairness_test(**settings | sample | options)


def run_without_repair(sample: Sample, rng: np.random.Generator) -> FairnessTestResult:
    """The same verdicts and intervals, as a scorer finds them: without solving the projection."""
    given = {name: value for name, value in sample.items() if name in Options.names()}
    defaults = {"criterion": "equal_opportunity", "n_resamples": N_RESAMPLES, "random_state": rng}
    options = Options.check(**defaults | {"threshold": 0 if "y_score" in sample else None} | given)
    predictions = read_stored(
        *(sample.get(name) for name in ("y_true", "y_pred", "y_score")),
        options,
        {name: sample.get(name) for name in ROW_METADATA},
    )
    (measured,) = Plan.for_model(predictions).measure(predictions)
    return FairnessTestResult(audit(measured, find_projection=False))


def cluster_robust_wald(sample: Sample) -> float:
    """statsmodels' test that a weighted linear model of the decisions needs no group terms."""
    import statsmodels.api as sm

    group, n = sample["sensitive_features"], len(sample["y_pred"])
    strata = np.unique(sample.get("control_features", np.zeros(n)), return_inverse=True)[1]
    dummies = np.eye(group.max() + 1)[group, 1:]
    design = np.column_stack([dummies, np.eye(strata.max() + 1)[strata]])
    model = sm.WLS(sample["y_pred"].astype(float), design, sample.get("survey_weight", 1.0))
    clusters = sample.get("clusters", np.arange(n))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = model.fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
        return float(fit.f_test(np.eye(dummies.shape[1], design.shape[1])).pvalue)


def mantel_haenszel(sample: Sample) -> float:
    """statsmodels' test for two groups, without a continuity correction."""
    from statsmodels.stats.contingency_tables import StratifiedTable

    tables = np.zeros((2, 2, sample["control_features"].max() + 1))
    keys = sample["sensitive_features"], sample["y_score"] > 0, sample["control_features"]
    np.add.at(tables, tuple(key.astype(int) for key in keys), 1)
    return float(StratifiedTable(tables).test_null_odds().pvalue)


def classical(
    result: FairnessTestResult, rng: np.random.Generator, *, with_fisher: bool = True
) -> tuple[float, float]:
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
    if with_fisher and len(strata) == 1 and len(counts) <= 12:
        method = stats.MonteCarloMethod(N_RESAMPLES, rng=rng) if len(counts) > 2 else None
        fisher = stats.fisher_exact(counts, method=method).pvalue
    return stats.chi2.sf(statistic, freedom), fisher
