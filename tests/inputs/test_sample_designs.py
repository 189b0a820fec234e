"""Counts, survey weights, clusters and min_group_size, in every entry point."""

from typing import ClassVar

import duckdb
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from fairlearn.metrics import MetricFrame, false_negative_rate, selection_rate, true_positive_rate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, precision_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    WassersteinFairnessTest,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from tests.samples import audit, audit_counts, caveats_ignored, proxy_data, scored
from tests.simulation import design_cases

Y, SCORE, GROUP = scored(900, 3)
WEIGHT = np.random.default_rng(1).lognormal(size=900)
PARITY = {"criterion": "demographic_parity"}


def assert_same(first, second):
    """Two stored results are equal, up to rounding."""
    if isinstance(first, dict):
        assert first.keys() == second.keys()
        for key in first:
            assert_same(first[key], second[key])
    elif isinstance(first, list):
        for pair in zip(first, second, strict=True):
            assert_same(*pair)
    elif isinstance(second, float):
        assert first == pytest.approx(second, rel=1e-5, abs=1e-7)
    else:
        assert first == second


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32 - 1),
    options=st.sampled_from(
        [
            {},
            {"criterion": "equalized_odds", "min_ratio": 0.8, "solver": "sort"},
            {"criterion": "accuracy_parity", "tolerance": 0.05, "min_group_size": 0.3},
            {"criterion": "predictive_parity"},
            {"criterion": "zero_covariance"},
            {"criterion": "zero_covariance", "calibration": "asymptotic"},
            {"calibration": "asymptotic"},
        ]
    ),
    extras=st.sets(st.sampled_from(["control_features", "survey_weight", "clusters"])),
)
def test_counts_equal_the_expanded_table(seed, options, extras):
    y, score, group = scored(150, 3, gap=1, seed=seed)
    rng = np.random.default_rng(seed)
    counts = rng.integers(5, size=150)
    group[(counts == 0) & (rng.random(150) < 0.5)] = 9
    columns = {
        "control_features": rng.integers(2, size=150),
        "survey_weight": rng.lognormal(size=150),
        "clusters": rng.integers(40, size=150),
    }
    extras = extras & {"control_features"} if "calibration" in options else extras
    rows, options = np.repeat(np.arange(150), counts), options | {"n_resamples": 99}
    with caveats_ignored():
        short = audit(y, score, group, counts=counts, **{n: columns[n] for n in extras}, **options)
        long = audit(
            y[rows], score[rows], group[rows], **{n: columns[n][rows] for n in extras}, **options
        )
    assert_same(short.to_dict(), long.to_dict())
    # The copies of one row are interchangeable, so only their total is determined.
    flipped = [np.bincount(rows, mass) for mass in (short.flip_mass[rows], long.flip_mass)]
    np.testing.assert_allclose(*flipped, atol=1e-4)


@pytest.mark.parametrize("n_groups", [2, 3])
def test_billions_of_people_give_pearsons_pvalue(n_groups):
    table = np.array([[7e9, 3e9], [14e9 - 150_000, 6e9 + 150_000], [7e7, 3e7]])[:n_groups]
    groups, decisions = np.repeat(np.arange(n_groups), 2), [0, 1] * n_groups
    result = wasserstein_fairness_test(
        None, y_pred=decisions, sensitive_features=groups, counts=table.ravel(), **PARITY
    )
    assert result.n_samples == table.sum()
    expected = stats.chi2_contingency(table, correction=False).pvalue
    assert result.pvalue == pytest.approx(expected, abs=0.001 if n_groups == 2 else 0.03)


def test_a_sql_engines_table_equals_its_rows():
    rows = pd.DataFrame({"y": Y, "decision": (SCORE > 0).astype(int), "g": GROUP})
    table = duckdb.sql("select y, decision, g, count(*) as n from rows group by all").df()
    short, long = (
        wasserstein_fairness_test(
            t["y"], y_pred=t["decision"], sensitive_features=t["g"], counts=t.get("n")
        )
        for t in (table, rows)
    )
    assert_same(short.to_dict(), long.to_dict())


@pytest.mark.parametrize(
    ("criterion", "metric"),
    [
        ("demographic_parity", selection_rate),
        ("equal_opportunity", true_positive_rate),
        ("false_negative_rate_parity", false_negative_rate),
        ("accuracy_parity", accuracy_score),
        ("predictive_parity", precision_score),
        ("negative_predictive_parity", lambda y, p, **w: precision_score(y, p, pos_label=0, **w)),
    ],
)
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_rates_equal_fairlearns(criterion, metric, weight):
    frame = MetricFrame(
        metrics=metric,
        y_true=Y,
        y_pred=(SCORE > 0).astype(int),
        sensitive_features=GROUP,
        sample_params={"sample_weight": weight},
    )
    result = audit(Y, SCORE, GROUP, criterion=criterion, survey_weight=weight, n_resamples=99)
    assert result.by_group["rate"] == pytest.approx(frame.by_group.to_numpy())
    assert (result.gap, result.ratio) == pytest.approx((frame.difference(), frame.ratio()))


@pytest.mark.parametrize("factor", [1e-200, 7, 1e300])
def test_the_scale_of_the_weights_changes_nothing(factor):
    scaled, plain = (
        audit(Y, SCORE, GROUP, survey_weight=w, min_ratio=0.9) for w in (factor * WEIGHT, WEIGHT)
    )
    assert_same(scaled.to_dict(), plain.to_dict())


def test_equal_weights_and_single_clusters_are_no_design():
    result = audit(Y, SCORE, GROUP, survey_weight=np.full(900, 3), clusters=np.arange(900))
    assert result.to_dict() == audit(Y, SCORE, GROUP).to_dict()


def test_copies_of_a_row_are_worth_one_row():
    rows = np.repeat(np.arange(900), 5)
    copied = audit(Y[rows], SCORE[rows], GROUP[rows], clusters=rows.astype(str))
    plain = audit(Y, SCORE, GROUP).by_group
    assert copied.by_group["n_effective"] == pytest.approx(plain["n"])
    assert copied.by_group["ci_low"] == pytest.approx(plain["ci_low"], abs=1e-3)
    assert "900 clusters" in copied.summary()


@pytest.mark.parametrize("mixed", [False, True])
def test_a_large_design_agrees_with_the_cluster_robust_interval(mixed):
    design = design_cases.Design(3000, 4, (0.4, 0.43), mixed=mixed, weights=0.5)
    sample = design.draw(np.random.default_rng(0))
    model = sm.WLS(
        1.0 * sample["y_pred"],
        sm.add_constant(sample["sensitive_features"]),
        sample["survey_weight"],
    )
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": sample["clusters"]})
    pair = wasserstein_fairness_test(None, **sample).pairwise([0])
    limits = pair["difference_low"][0], pair["difference_high"][0]
    assert limits == pytest.approx(tuple(fit.conf_int()[1]), abs=0.001)


def test_too_few_clusters_are_never_satisfied():
    y, score, group = scored(20_000, gap=0)
    assert (
        audit(y, score, group, tolerance=0.2, clusters=np.arange(20_000) % 30).verdict
        == "satisfied"
    )
    with pytest.warns(FairnessWarning, match="too few clusters"):
        result = audit(y, score, group, tolerance=0.2, clusters=np.arange(20_000) % 5)
    assert (result.verdict, result.pairwise()["verdict"][0]) == ("inconclusive", "inconclusive")


@pytest.mark.parametrize("min_group_size", [30, 0.02])
def test_a_tiny_group_is_listed_but_not_compared(min_group_size):
    options = {"names": ["a", "b", "one"], "min_ratio": 0.8}
    assert audit_counts([5000, 5000, 1], [2500, 2490, 1], **options).ratio < 0.5
    result = audit_counts(
        [5000, 5000, 1], [2500, 2490, 1], min_group_size=min_group_size, **options
    )
    assert (result.verdict, result.ratio, result.n_compared) == (
        "satisfied",
        pytest.approx(0.996),
        10_000,
    )
    assert result.by_group["compared"].tolist() == [True, True, False]
    assert result.pairwise()["reference"].tolist() == ["a"]
    assert "Not covered, for having too few rows: one." in " ".join(result.summary().split())
    with pytest.raises(ValueError, match="smaller than min_group_size"):
        result.pairwise("one")


@pytest.mark.parametrize(
    ("name", "wrong", "cause"),
    [
        ("survey_weight", -1.0, "1 negative"),
        ("survey_weight", np.nan, "1 missing"),
        ("survey_weight", np.inf, "1 infinite"),
        ("survey_weight", "heavy", "must hold numbers"),
        ("counts", 1.5, "1 fractional.*survey_weight"),
        ("counts", -2, "1 negative"),
        ("counts", 1e13, "the limit is"),
        ("clusters", None, "1 missing id"),
        ("clusters", np.nan, "1 missing id"),
    ],
)
def test_a_bad_value_is_named(name, wrong, cause):
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        audit(Y, SCORE, GROUP, **{name: [wrong, *[1] * 899]})


def test_the_papers_calibration_takes_no_design():
    with pytest.raises(ValueError, match="independent rows of equal weight"):
        audit(Y, SCORE, GROUP, survey_weight=WEIGHT, calibration="asymptotic")


class TestWithAModel:
    X, y, group = proxy_data(900)
    design: ClassVar = {
        "counts": 1 + np.arange(900) % 3,
        "survey_weight": WEIGHT,
        "clusters": np.arange(900) // 6,
    }

    def test_the_estimator_and_the_scorer_agree_with_the_function(self):
        model = LogisticRegression().fit(self.X, self.y)
        expected = audit(self.y, model.decision_function(self.X), self.group, **self.design)
        test = WassersteinFairnessTest(model, cost="score").fit(
            self.X, self.y, self.group, **self.design
        )
        assert test.result_.to_dict() == expected.to_dict() | {"cutoff": None}
        rows = {"sensitive_features": self.group, **self.design}
        assert make_fairness_scorer()(model, self.X, self.y, **rows) == expected.pvalue
        weights = self.design["counts"] * WEIGHT
        for scoring in ("accuracy", "f1_micro"):
            score = make_fairness_scorer(mode="filter", min_ratio=0.1, scoring=scoring)
            assert score(model, self.X, self.y, **rows) == pytest.approx(
                model.score(self.X, self.y, weights)
            )

    @pytest.mark.parametrize("routing", [False, True])
    def test_training_with_counts_equals_training_on_the_expanded_table(self, routing):
        counts = self.design["counts"]
        rows = np.repeat(np.arange(900), counts)
        search = FairSearchCV(GridSearchCV(LogisticRegression(), {}, cv=2), tolerance=0.9)
        with config_context(enable_metadata_routing=routing):
            for estimator, read in (
                (
                    WassersteinFairnessTest(LogisticRegression()),
                    lambda t: (t.statistic_, t.pvalue_),
                ),
                (search, lambda s: (s.best_score_, s.results_["gap"][0])),
            ):
                short = read(estimator.fit(self.X, self.y, self.group, counts=counts))
                assert short == pytest.approx(
                    read(estimator.fit(self.X[rows], self.y[rows], self.group[rows]))
                )

    @pytest.mark.parametrize("routing", [False, True])
    def test_splits_keep_clusters_whole_and_an_inner_fit_receives_them(self, routing):
        trained_on, clusters = [], self.design["clusters"]

        class Recording(LogisticRegression):
            def fit(self, X, y, clusters=None):
                trained_on.append(np.bincount(clusters, minlength=150))
                return super().fit(X, y)

        with config_context(enable_metadata_routing=routing):
            model = Recording().set_fit_request(clusters=True) if routing else Recording()
            WassersteinFairnessTest(model).fit(self.X, self.y, self.group, clusters=clusters)
            search = FairSearchCV(GridSearchCV(model, {}, cv=3), tolerance=0.9)
            search.fit(self.X, self.y, self.group, clusters=clusters)
            with pytest.raises(ValueError, match="one cluster in both"):
                search.set_params(cv=TimeSeriesSplit(3)).fit(
                    self.X, self.y, self.group, clusters=clusters
                )
        assert [sizes.sum() for sizes in trained_on] == [630, 600, 600, 600, 900]
        assert np.isin(trained_on, [0, 6]).all()
