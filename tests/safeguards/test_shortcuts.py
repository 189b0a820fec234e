"""Work that is skipped for speed changes no result."""

from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_wfair import (
    FairnessReview,
    FairThresholdClassifier,
    Requirement,
    WassersteinFairnessTest,
    _threads,
    explain_gap,
    make_fairness_scorer,
)
from sklearn_wfair._estimates import SampleDesign, _covariance
from sklearn_wfair._explain import _distance_search
from sklearn_wfair._measure import _training_rows
from sklearn_wfair._subgroups import _cluster_totals, _null
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair.distance import single_pass

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")

RNG = np.random.default_rng(0)
GROUP = RNG.integers(3, size=7000)
X = pd.DataFrame(RNG.normal(size=(7000, 3)) + 0.3 * GROUP[:, None], columns=list("abc"))
Y = np.where(X["a"] + X["b"] + RNG.normal(size=7000) > 0.6, "yes", "no")
TRAIN, TEST = slice(1000), slice(1000, None)
FOUR_FIFTHS = Requirement.four_fifths("yes")


def fitted(model):
    return model.fit(X[TRAIN], Y[TRAIN])


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=10),
        GradientBoostingClassifier(n_estimators=10, loss="exponential"),
        # Four full trees tie on many rows.
        RandomForestClassifier(4, random_state=0),
        make_pipeline(StandardScaler(copy=False), ExtraTreesClassifier(4, random_state=0)),
    ],
)
def test_one_pass_gives_the_models_own_outputs(model):
    model.fit(X[TRAIN].copy(), Y[TRAIN])
    rows = X[TEST].copy()
    found = single_pass(model, rows)
    assert rows.equals(X[TEST])
    assert np.array_equal(found.predicted, model.predict(rows.copy()))
    if found.probability is not None:
        assert np.array_equal(found.probability, model.predict_proba(rows.copy())[:, 1])


def test_a_subclass_with_a_rule_for_one_row_is_asked_about_every_row():
    class WithOverride(HistGradientBoostingClassifier):
        def predict(self, X):
            return np.where(X.index == 1001, "no", super().predict(X))

    assert single_pass(fitted(WithOverride(max_iter=10)), X[TEST]) is None


def test_a_review_runs_a_booster_once_on_all_rows():
    model = fitted(HistGradientBoostingClassifier(max_iter=10))
    with mock.patch.object(
        type(model), "_raw_predict", autospec=True, side_effect=type(model)._raw_predict
    ) as spy:
        FairnessReview.from_estimator(
            model, X[TEST], Y[TEST], sensitive_features=GROUP[TEST], requirements=FOUR_FIFTHS
        )
    assert [len(call.args[1]) for call in spy.call_args_list].count(6000) == 1


@pytest.mark.parametrize("limit", [{}, {"tolerance": 0.15}, {"tolerance": 0.4}, {"min_ratio": 0.7}])
@pytest.mark.parametrize("groups", [GROUP, GROUP > 0], ids=["three", "two"])
def test_the_scorer_gives_the_tests_own_figures(limit, groups):
    model = fitted(LogisticRegression())
    options = {"criterion": "demographic_parity", **limit}
    rows = X[1000:1600], Y[1000:1600]
    result = WassersteinFairnessTest(model, **options).fit(*rows, groups[1000:1600]).result_
    for mode, expected in {"pvalue": result.pvalue, "gap": -result.gap}.items():
        scorer = make_fairness_scorer(mode=mode, **options)
        assert scorer(model, *rows, sensitive_features=groups[1000:1600]) == expected


def test_pairs_are_drawn_until_their_error_is_small():
    model = fitted(LogisticRegression())
    groups = GROUP * 4 + np.arange(7000) % 4
    explain = partial(explain_gap, model, X, sensitive_features=groups)
    found, precise = explain(), explain(n_pairs=10_000)
    gap = np.repeat(found.gaps["gap"], 3)
    error = found.table["std_error"]
    allowed = np.maximum(0.5 * found.table["sampling_error"], np.maximum(0.1 * gap, gap.max() / 20))
    least = precise.table["std_error"]
    # The second round is planned from the first, and skipped if it would be small.
    assert (error <= 1.3 * np.maximum(allowed, least)).all()
    assert error.max() > 2 * least.max()
    assert found.table["contribution"].reshape(-1, 3).sum(axis=1) == pytest.approx(gap[::3])
    difference = found.table["contribution"] - precise.table["contribution"]
    assert (np.abs(difference) <= 4 * np.hypot(error, least)).all()


@pytest.mark.parametrize(("n_columns", "is_explained"), [(200, True), (400, False)])
def test_a_reviews_explanation_keeps_to_its_budget(n_columns, is_explained):
    wide = np.random.default_rng(1).normal(size=(600, n_columns)) + 0.2 * GROUP[:600, None]
    model = LogisticRegression().fit(wide[:200], wide[:200, 0] > 0.2)
    with mock.patch.object(model, "predict", wraps=model.predict) as spy:
        review = FairnessReview.from_estimator(
            model,
            wide[200:],
            None,
            sensitive_features=GROUP[200:600],
            requirements=Requirement.four_fifths(True),
        )
    assert sum(len(call.args[0]) for call in spy.call_args_list) < 33_000
    assert any("Call explain_gap" in note for note in review.notes) != is_explained


def clustered_rows(n_rows, rate, shares, rng):
    cluster = np.arange(n_rows) // 4
    event = rng.random(n_rows) < rng.beta(2 * rate, 2 * (1 - rate), n_rows)[cluster]
    families = [
        SubgroupFamily.of_parts(rng.choice(len(shares), n_rows, p=shares)[owner], len(shares))
        for owner in (cluster, np.arange(n_rows))
    ]
    return ScanRows(event, SampleDesign(None, None, cluster), None), families


@pytest.mark.parametrize("few_cells", [0, 1000])
def test_clustered_variances_against_sums_over_clusters(few_cells, monkeypatch):
    monkeypatch.setattr(_cluster_totals, "_FEW_CELLS", few_cells)
    rng = np.random.default_rng(2)
    rows, (_, family) = clustered_rows(400, 0.3, [0.5, 0.3, 0.2], rng)
    design = SampleDesign(None, rng.random(400), rows.design.clusters)
    own, rest = rng.normal(size=(2, 3, 2))
    found = _cluster_totals.ClusterTotals(family, design, rows.event).variance(own, rest)
    outcome = rows.event.astype(int)
    for at in range(3):
        influence = np.where(family.profile == at, own[at, outcome], rest[at, outcome])
        totals = np.bincount(design.clusters, design.weight * influence)
        assert found[at] == pytest.approx(totals @ totals)


@pytest.mark.parametrize("shares", [[0.5, 0.3, 0.2], [0.6, 0.39, 0.01], [0.99, 0.01]])
def test_normal_totals_give_the_null_of_exact_draws(shares, monkeypatch):
    rows, families = clustered_rows(6000, 0.3, shares, np.random.default_rng(3))
    draw = partial(_null._largest_among_clusters, rows, families, 3000)
    with mock.patch.object(_null, "_normal_sampler", wraps=_null._normal_sampler) as spy:
        quick = draw(np.random.default_rng(4))
    assert spy.called
    monkeypatch.setattr(_null, "_MOST_POOLED_PROFILES", 0)
    assert ks_2samp(quick, draw(np.random.default_rng(5))).pvalue > 0.001


@pytest.mark.parametrize("rows_in_block", [7, 100, 10_000])
def test_clusters_taken_in_blocks_give_the_products_of_the_whole_table(rows_in_block, monkeypatch):
    monkeypatch.setattr(_covariance, "_DENSE_ENTRIES", -np.inf)
    monkeypatch.setattr(_covariance, "_SPARSE_BLOCK_ROWS", rows_in_block)
    rng = np.random.default_rng(0)
    # Cell 6 is that of the rows which no subgroup uses.
    cell, clusters, weight = rng.integers(7, size=500), rng.integers(40, size=500), rng.random(500)
    table = np.zeros((40, 7))
    np.add.at(table, (clusters, cell), weight)
    blocks = _covariance.cell_totals(cell, 3, SampleDesign(None, weight, clusters))
    found = sum(block.products(block.events) for block in blocks)
    assert found == pytest.approx(table[:, 1::2].T @ table[:, 1::2])


def test_a_model_audited_without_labels_says_that_its_rows_were_not_checked():
    model = fitted(LogisticRegression())
    test = WassersteinFairnessTest(model, criterion="demographic_parity", min_ratio=0.3)
    result = test.fit(X[TEST], None, GROUP[TEST]).result_
    assert result.verdict == "satisfied"
    assert any("Without y" in note for note in result.notes)


@pytest.mark.parametrize("seed", range(6))
def test_a_scorer_that_skips_tests_gives_the_reviews_smallest_pvalue(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice(7000, 600, replace=False)
    mixed = np.where(rng.random(600) < seed / 6, GROUP[rows], rng.integers(3, size=600))
    groups = pd.DataFrame({"a": mixed, "b": rng.integers(5, size=600)}).astype(str)
    model = fitted(LogisticRegression())
    requirements = [FOUR_FIFTHS, Requirement("equal_opportunity")]
    data = model, X.iloc[rows], Y[rows]
    review = FairnessReview.from_estimator(
        *data, sensitive_features=groups, requirements=requirements, explain=False
    )
    pvalue = min(1, 4 * min(result.pvalue for result in review.results))
    accuracy = model.score(*data[1:])
    for mode, expected in {
        "pvalue": pvalue,
        "penalty": accuracy - 0.05 * max(0, np.log10(0.05 / pvalue)),
        "filter": accuracy if pvalue > 0.05 else -1e6,
    }.items():
        scorer = make_fairness_scorer(requirements=requirements, mode=mode)
        assert scorer(*data, sensitive_features=groups) == pytest.approx(expected)


@pytest.mark.parametrize("tolerance", [1e-3, 2e-2])
def test_a_projection_finds_rows_that_are_far_in_score_but_cheap_to_move(tolerance, monkeypatch):
    """A knock-out rule gives the lowest scores to rows that only just fail it."""
    monkeypatch.setattr(_distance_search, "_TOLERANCE", tolerance)
    y = (Y == "yes") & (X["c"] > -0.5)
    model = HistGradientBoostingClassifier(max_iter=30).fit(X[:3000], y[:3000])
    test = partial(WassersteinFairnessTest, model, criterion="demographic_parity", solver="sort")
    found = test().fit(X[3000:], None, GROUP[3000:]).project(X[3000:], cost="l2")
    every_row = test(cost="l2").fit(X[3000:], None, GROUP[3000:]).result_.statistic
    assert len(found.indices) > 200
    assert found.total_cost == pytest.approx(every_row, rel=max(tolerance, 5e-3))


def test_a_projection_refuses_a_model_that_changed_a_few_decisions():
    model = fitted(LogisticRegression())
    test = WassersteinFairnessTest(model, criterion="demographic_parity").fit(X, Y, GROUP)
    model.intercept_ += np.sort(-model.decision_function(X)[model.predict(X) == "no"])[1]
    with pytest.raises(ValueError, match="no longer gives the decisions"):
        test.project(X, cost="l1")


def test_threads_change_no_result(monkeypatch):
    monkeypatch.setattr(_threads, "_FEWEST_ROWS_FOR_THREADS", 0)
    model = fitted(HistGradientBoostingClassifier(max_iter=10))
    groups = pd.DataFrame({"g": GROUP, "h": np.arange(7000) % 2})[TEST]
    data = {"X": X[TEST], "y": Y[TEST], "sensitive_features": groups}

    def results():
        review = FairnessReview.from_estimator(model, **data, requirements=FOUR_FIFTHS)
        repair = FairThresholdClassifier(model, FOUR_FIFTHS, on_failure="closest").fit(**data)
        points = WassersteinFairnessTest(model).fit(**data).project(X[TEST]).points
        return review.to_dict(), repair.rule_.to_dict(), points.to_dict()

    with threadpool_limits(1, user_api="openmp"):
        alone = results()
    with threadpool_limits(2, user_api="openmp"):
        assert results() == alone


def test_a_model_that_shifts_do_not_hurt_is_cleared_without_a_clone():
    model = fitted(HistGradientBoostingClassifier(random_state=0))
    test = WassersteinFairnessTest(model, criterion="demographic_parity", min_ratio=0.8)
    with mock.patch.object(_training_rows, "threads_for_fit") as before_fit:
        assert test.fit(X[TEST], Y[TEST], np.arange(6000) % 2).result_.verdict == "satisfied"
    before_fit.assert_not_called()


@pytest.mark.parametrize("factor", [0.05, 0.9, 1.2, 6])
def test_calibration_slopes_from_any_start_match_logistic_regression(factor):
    log_odds = factor * fitted(LogisticRegression()).decision_function(X).clip(-5, 5)
    review = FairnessReview.from_predictions(
        Y == "yes",
        y_score=expit(log_odds),
        threshold=0.5,
        sensitive_features=GROUP,
        requirements=Requirement.four_fifths(True),
    )
    unpenalised = LogisticRegression(C=1e12, tol=1e-10)
    expected = [
        unpenalised.fit(log_odds[group == GROUP, None], Y[group == GROUP]).coef_[0, 0]
        for group in range(3)
    ]
    assert review.performance["calibration_slope"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_the_blas_limit_is_restored_when_the_last_of_overlapping_calls_ends(first_to_end):
    def most_threads():
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, user_api="blas"):
        calls = [_threads.one_blas_thread(), _threads.one_blas_thread()]
        for call in calls:
            call.__enter__()
        calls[first_to_end].__exit__(None, None, None)
        assert most_threads() == 1
        calls[1 - first_to_end].__exit__(None, None, None)
        assert most_threads() == 2
        with pytest.raises(ZeroDivisionError), _threads.one_blas_thread():
            raise ZeroDivisionError
        assert most_threads() == 2
