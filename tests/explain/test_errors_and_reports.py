"""Sampling errors, noise, references, and the stored explanation and projection."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from sklearn_wfair import (
    FairnessReview,
    Requirement,
    WassersteinFairnessTest,
    explain_gap,
    wasserstein_fairness_test,
)
from sklearn_wfair.report import render_text
from tests.samples import assert_level_holds, caveats_ignored
from tests.simulation.explanation_cases import Sum, idle_feature
from tests.simulation.replication import replicate

rng = np.random.default_rng(0)
GROUP = np.repeat(list("abc"), 200)
X = rng.normal(size=(600, 2)) + np.outer(np.repeat([0, 0.8, -0.8], 200), [1, 0])
Y = Sum().predict(X)


def words(result):
    return " ".join(result.summary().split())


@pytest.mark.parametrize("design", ["plain", "weights", "clusters", "counts"])
def test_the_sampling_error_is_that_of_the_u_statistic(design):
    """With two features, every pair's Shapley value has a closed form."""
    rows = X[:400]
    draw = np.random.default_rng(1)
    weight = draw.lognormal(0, 0.5, 400) if design == "weights" else np.ones(400)
    counts = draw.integers(1, 6, 400) if design == "counts" else np.ones(400, dtype=int)
    clusters = np.argsort(np.argsort(rows[:, 1])) // 2 if design == "clusters" else None
    own, other = rows[:200, None], rows[None, 200:]
    credit = np.zeros((200, 200))
    for first in (own[..., 0], other[..., 0]):
        credit += ((first + other[..., 1] > 0) * 1.0 - (first + own[..., 1] > 0)) / 2
    share = (weight * counts).reshape(2, 200)
    share = share / share.sum(axis=1, keepdims=True)
    means = np.concatenate([credit @ share[1], share[0] @ credit])
    totals = share.ravel() * (means - share[0] @ credit @ share[1])
    variance = (totals**2 / counts).sum()
    if clusters is not None:
        variance = (np.bincount(clusters, totals) ** 2).sum()

    table = explain_gap(
        Sum(),
        rows,
        sensitive_features=GROUP[:400],
        reference="b",
        n_pairs=100_000,
        survey_weight=weight,
        counts=counts,
        clusters=clusters,
    ).table
    assert table["sampling_error"][1] == pytest.approx(np.sqrt(variance), rel=0.06)


@pytest.mark.simulation
@pytest.mark.parametrize("how", [{"weights": 1.0}, {"cluster_size": 10}], ids=str)
def test_a_feature_that_carries_nothing_rarely_looks_significant(how):
    value, error, _ = replicate(f"test {how}", lambda rng: idle_feature(600, 1000, how, rng), 60).T
    assert_level_holds(np.abs(value) > 1.96 * error, 0.05)


def test_noise_is_not_explained():
    group = np.arange(600) % 2
    explanation = explain_gap(Sum(), X, sensitive_features=group)
    assert explanation.gaps["pvalue"][0] > 0.05
    assert "may be noise" in words(explanation)
    assert "largest part" not in words(explanation)
    assert "share of gap" not in words(explanation)
    review = FairnessReview.from_estimator(
        LogisticRegression().fit(X, Y),
        X,
        Y,
        sensitive_features=group,
        requirements=Requirement("demographic_parity"),
    )
    assert "may be noise" in words(review)
    assert "carried mostly" not in words(review)


@pytest.mark.parametrize("reference", ["highest", "lowest", ["a"], ("c",)])
def test_the_reference_is_the_audits(reference):
    selected = np.tile([1, 0], 4)
    options = {"sensitive_features": np.repeat(list("abcd"), 2), "criterion": "demographic_parity"}
    options["counts"] = [10, 10, 50, 50, 5, 15, 20, 60]
    gaps = explain_gap(Sum(), selected[:, None], reference=reference, n_pairs=20, **options).gaps
    pairwise = wasserstein_fairness_test(None, y_pred=selected, **options).pairwise(reference)
    assert gaps["reference"].tolist() == pairwise["reference"].tolist()
    assert gaps["gap"] == pytest.approx(-pairwise["difference"])


class AnyColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict(self, X):
        return np.asarray(X).any(axis=1).astype(int)


@pytest.mark.parametrize("larger", ["east", "west"])
def test_equal_gaps_at_two_sites_keep_their_own_features(larger):
    site = np.repeat(["east", "west"], 4)
    selected = np.tile([1, 0], 4)
    features = pd.DataFrame({f"of_{name}": selected * (site == name) for name in ("east", "west")})
    review = FairnessReview.from_estimator(
        AnyColumn().fit(None, None),
        features,
        None,
        sensitive_features=list("aabb") * 2,
        control_features=site,
        counts=np.tile([60, 40, 30, 70], 2) * np.where(site == larger, 10, 1),
        requirements=Requirement("demographic_parity"),
        n_resamples=99,
    )
    table = review.to_dict()["explanation"]["table"]
    assert larger in table["stratum"][0]
    assert f"carried mostly by of_{larger} (about 100%)" in words(review)


def test_a_review_explains_the_pair_that_fails_and_not_a_tiny_reference():
    selected = np.tile([1, 0], 3)
    review = FairnessReview.from_estimator(
        AnyColumn().fit(None, None),
        selected[:, None],
        None,
        sensitive_features=np.repeat(["A", "B", "tiny"], 2),
        counts=[2500, 2500, 1500, 3500, 7, 5],
        requirements=Requirement.four_fifths(1),
        n_resamples=99,
    )
    assert "0.200 in selection rate for B against A is carried mostly by x0" in words(review)


def projection_below_a(model, cost):
    test = WassersteinFairnessTest(
        model, criterion="demographic_parity", tolerance=0.1, reference={"g": "a"}, side="below"
    )
    return test.fit(X, Y, {"g": GROUP}).project(X, cost=cost)


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), MLPClassifier((3,), solver="lbfgs", alpha=3, random_state=0)],
    ids=["linear", "searched"],
)
def test_a_projection_meets_a_requirement_with_a_reference(model):
    projection = projection_below_a(model.fit(X, Y), "l2")
    after = model.predict(X).astype(float)
    after[projection.indices] += projection.mass * (2 * model.predict(projection.points) - 1)
    rate = pd.Series(after).groupby(GROUP).mean()
    assert rate["a"] - rate["c"] == pytest.approx(0.1)
    # The group above the reference is within the requirement, however far above.
    assert rate["b"] - rate["a"] > 0.1
    assert "b" not in GROUP[projection.indices]


def test_a_criterion_on_scores_has_no_projection():
    test = WassersteinFairnessTest(LogisticRegression().fit(X, Y), criterion="mean_score_parity")
    with pytest.raises(ValueError, match="needs a decision boundary"):
        test.fit(X, Y, GROUP).project(X, cost="l2")


@pytest.mark.parametrize("dtype", [pl.List(pl.Int64), pl.Array(pl.Int64, 2)])
def test_a_list_column_is_carried_along(dtype):
    class Score(AnyColumn):
        def predict(self, X):
            return (X["score"].to_numpy() > 0).astype(int)

    tags = pl.Series([[row % 3, 1] for row in range(600)], dtype=dtype)
    frame = pl.DataFrame({"score": X[:, 0], "tags": tags})
    for groups in (GROUP, X[:, 1]):
        criterion = "demographic_parity" if groups is GROUP else "zero_covariance"
        test = WassersteinFairnessTest(Score().fit(None, None), criterion=criterion)
        with caveats_ignored():
            assert test.fit(frame, Y, groups).result_.n_samples == 600
    table = explain_gap(test.estimator, frame, sensitive_features=GROUP, n_pairs=100).table
    assert not table["contribution"][table["feature"] == "tags"].any()


def stored_examples():
    only_first = X * [1, 0]
    return {
        "explanation_v1.json": explain_gap(Sum(), only_first, sensitive_features=GROUP),
        "projection_v1.json": projection_below_a(LogisticRegression(tol=1e-10).fit(X, Y), "l2"),
    }


def test_the_stored_formats_open():
    for name, fresh in stored_examples().items():
        stored = json.loads(Path(__file__).with_name(name).read_text(encoding="utf-8"))
        assert render_text(stored) == fresh.summary()


def test_a_projection_without_moves_has_a_report():
    test = WassersteinFairnessTest(LogisticRegression().fit(X, Y), tolerance=0.9).fit(X, Y, GROUP)
    assert "No row has to move" in test.project(X, cost="l2").to_html()
