"""Rows and models as people really have them never give a false pass."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairnessWarning,
    FairThresholdClassifier,
    GroupProbabilities,
    NoFairModelError,
    Requirement,
    WassersteinFairnessTest,
    explain_gap,
    find_subgroups,
    wasserstein_fairness_test,
)
from tests.samples import caveats_ignored
from tests.simulation import safeguard_cases

RNG = np.random.default_rng(0)
N = 8000
GROUP = RNG.integers(2, size=N)
X = RNG.normal(size=(N, 2)) + np.outer(GROUP, [0, 1])
Y = (X @ [1, 0.5] + RNG.normal(size=N) > 1.5).astype(int)
MODEL = LogisticRegression().fit(X[:1000], Y[:1000])
FOUR_FIFTHS = {"criterion": "demographic_parity", "min_ratio": 0.8}


def words(report):
    return " ".join(report.summary().split())


def review(decisions, groups, pos_label=1, **options):
    requirement = Requirement.four_fifths(pos_label)
    return FairnessReview.from_predictions(
        None, decisions, sensitive_features=groups, requirements=requirement, **options
    )


def test_respelled_decisions_are_one_decision():
    found = review(
        ["Yes", "No", "Yes", "yes", "Yes ", "No"],
        ["F", "F", "M", "M", "M", "M"],
        "Yes",
        counts=[1200, 1800, 1260, 300, 240, 1200],
    )
    assert (found.verdict, found.table["ratio"][0]) == ("violated", pytest.approx(2 / 3))
    assert any("read as one" in note for note in found.notes)


def test_cluster_ids_stay_exact():
    ids = np.resize(["a", "A", "b", "B"], N)
    with caveats_ignored():
        result = wasserstein_fairness_test(Y, y_pred=Y, sensitive_features=GROUP, clusters=ids)
    assert result.to_dict()["design"]["n_clusters"] == 4


def test_a_blank_is_a_missing_value_in_the_subgroup_search():
    features = np.array(["a", "b", None])[np.arange(N) % 3]
    selected = RNG.random(N) < np.where(np.arange(N) % 3 == 2, 0.2, 0.5)
    blank, missing = (
        find_subgroups(None, selected, features=each)
        for each in (np.where(np.arange(N) % 3 == 2, " ", features), features)
    )
    assert blank.to_dict() == missing.to_dict()


@pytest.mark.parametrize("scaler", [StandardScaler, MinMaxScaler, RobustScaler])
def test_a_refitted_scaler_is_refused(scaler):
    trained = make_pipeline(scaler(), LogisticRegression()).fit(X[:1000], Y[:1000])
    test = WassersteinFairnessTest(trained[-1], sensitive_columns=lambda rows: GROUP)
    with pytest.raises(ValueError, match="Wrap the whole"):
        make_pipeline(scaler(), test).fit(X, Y)
    frozen = make_pipeline(FrozenEstimator(trained[0]), test).fit(X, Y)
    assert frozen[-1].result_.gap == WassersteinFairnessTest(trained).fit(X, Y, GROUP).result_.gap
    make_pipeline(scaler(), test.set_params(held_out=True)).fit(X, Y)


@pytest.mark.parametrize(("selected", "other"), [(1, 0), (0, 1)])
def test_a_tolerance_that_no_gap_could_break(selected, other):
    with pytest.warns(FairnessWarning, match="min_ratio"):
        result = wasserstein_fairness_test(
            None,
            y_pred=[other, selected, other],
            sensitive_features=["F", "M", "M"],
            counts=[80_000, 177, 99_823],
            criterion="demographic_parity",
            tolerance=0.05,
        )
    assert result.verdict == "inconclusive"


def test_a_repaired_model_keeps_its_cutoff():
    requirement = Requirement.four_fifths(1)
    fair = FairThresholdClassifier(MODEL, requirement, threshold=0.2, selection_rate="keep")
    shared = {"sensitive_features": GROUP, "requirements": requirement}
    with caveats_ignored():
        decisions = fair.fit(X[:4000], Y[:4000], GROUP[:4000]).predict(X)
    found = FairnessReview.from_estimator(fair, X, Y, threshold=0.2, explain=False, **shared)
    assert found.groups["rate"] == pytest.approx([decisions[g == GROUP].mean() for g in (0, 1)])
    with pytest.raises(ValueError, match=r"repaired at threshold=0\.2"):
        FairnessReview.from_estimator(fair, X, Y, threshold=0.3, **shared)

    models = {"before": MODEL, "after": fair}
    comparison = FairnessComparison.from_estimators(models, X, Y, threshold=0.2, **shared)
    expected = np.mean(MODEL.predict_proba(X)[:, 1] > 0.2), decisions.mean()
    assert comparison.performance["selection_rate"] == pytest.approx(expected)


def test_the_page_says_whose_probability_a_threshold_is_on():
    found = FairnessReview.from_estimator(
        MODEL,
        X,
        Y,
        sensitive_features=GROUP,
        requirements=Requirement.four_fifths(0),
        threshold=0.3,
    )
    share = np.mean(MODEL.predict_proba(X)[:, 0] > 0.3)
    text = (
        f"above 0.3 for the class 0, that is, below 0.7 for the class 1, which selects {share:.1%}"
    )
    assert text in words(found)


@pytest.mark.parametrize("cutoff", [{"threshold": 0.2}, {"selection_rate": 0.6}])
def test_the_test_and_the_explanation_take_a_cutoff(cutoff):
    score = MODEL.predict_proba(X)[:, 1]
    selected = score > cutoff.get("threshold", np.quantile(score, 0.4))
    gap = selected[GROUP == 1].mean() - selected[GROUP == 0].mean()
    test = WassersteinFairnessTest(MODEL, **FOUR_FIFTHS | cutoff).fit(X, Y, GROUP)
    assert test.result_.gap == pytest.approx(gap)
    np.testing.assert_array_equal(test.predict(X), selected)
    explanation = explain_gap(MODEL, X, sensitive_features=GROUP, n_pairs=200, **cutoff)
    assert abs(explanation.table["contribution"].sum()) == pytest.approx(gap)


def test_a_probability_is_not_an_attribute():
    probability = {"p": RNG.beta(0.3, 0.3, N)}
    with pytest.raises(ValueError, match="GroupProbabilities"):
        review(Y, probability)
    assert review(Y, probability, bands={"p": [0.5]}).bands == {"p": ["under 0.5", "0.5 and over"]}


def test_the_repair_takes_bands_and_points_to_them():
    age = {"age": 18 + 29 * GROUP + RNG.integers(29, size=N)}
    fair = FairThresholdClassifier(
        MODEL, Requirement.four_fifths(1), use_groups=True, selection_rate="keep"
    )
    with pytest.raises(NoFairModelError, match="pass bands"):
        fair.fit(X, Y, age)
    with caveats_ignored():
        fair.set_params(bands={"age": [47]}).fit(X, Y, age)
    decisions = fair.predict(X, age)
    assert decisions[GROUP == 0].mean() > 0.8 * decisions[GROUP == 1].mean()


def test_quartiles_do_not_hide_a_code():
    code = RNG.integers(40, size=40_000)
    selected = RNG.random(40_000) < np.where(code == 17, 0.25, 0.5)
    with pytest.warns(FairnessWarning, match="hide single values.*17"):
        found = review(selected, {"region": code}, True)
    assert found.verdict == "inconclusive"
    with pytest.raises(AssertionError, match=r"hide single values.*17"):
        found.assert_not_violated()
    assert review(RNG.random(40_000) < 0.5, {"region": code}, True).verdict == "satisfied"


def test_ties_are_described_as_they_were_decided():
    decile = RNG.integers(1, 11, N)
    assert "4 or below" in words(review(decile <= 4, GROUP, True, y_score=decile, threshold=4))


def test_plain_meanings_are_accepted():
    selected = MODEL.predict(X) == 1
    options = {"sensitive_features": GROUP, "pos_label": "Hire"}
    labels = np.where(Y, "Hire", "Reject")
    expected = wasserstein_fairness_test(
        labels, y_pred=np.where(selected, "Hire", "Reject"), **options
    )
    assert wasserstein_fairness_test(labels, y_pred=selected, **options).gap == expected.gap
    both = wasserstein_fairness_test(labels, X[:, 0], y_pred=selected, **options)
    assert both.gap == expected.gap


def test_two_amounts_are_amounts():
    premium = 5000 * MODEL.predict_proba(X)[:, 1]
    result = wasserstein_fairness_test(
        5000 * Y, premium, sensitive_features=GROUP, criterion="calibration_parity"
    )
    expected = np.bincount(GROUP, 5000 * Y) / np.bincount(GROUP, premium)
    assert result.by_group["rate"] == pytest.approx(expected)


def test_the_fit_keeps_its_own_weights():
    weight = RNG.uniform(1, 2, N)
    test = WassersteinFairnessTest(MODEL, **FOUR_FIFTHS).fit(X, Y, GROUP, survey_weight=weight)
    cost = test.project(X).total_cost
    weight[GROUP == 1] *= 9
    assert test.project(X).total_cost == cost


def test_a_hiring_table_takes_stock_phrases_as_unknown():
    groups = np.repeat(["F", "M", "Decline to state"], 2)
    found = review([1, 0] * 3, {"sex": groups}, counts=[400, 600, 420, 580, 450, 50])
    table = pd.DataFrame(found.hiring_table).set_index("category")
    assert table["impact_ratio"].to_dict() == pytest.approx({"F": 400 / 420, "M": 1})
    assert set(table["n_unknown"]) == {500}
    assert "Decline to state" in found.groups["group"]


def test_a_share_is_of_all_the_data():
    groups = np.repeat(["a", "b", "few", None], 2)
    counts = [240, 245, 240, 245, 12, 13, 250, 250]
    found = review([1, 0] * 4, groups, counts=counts, min_group_size=0.02, nan_policy="omit")
    assert found.results[0].by_group["verdict"][2] == "not compared"


def test_one_clustered_gap_has_one_standard_error():
    clusters = np.repeat(np.arange(150), RNG.integers(2, 30, 150))
    group = RNG.integers(2, size=len(clusters))
    selected = RNG.normal(size=150)[clusters] + RNG.normal(size=len(clusters)) > 0.2 * group
    one_hot = GroupProbabilities(pd.DataFrame(np.eye(2)[group], columns=["a", "b"]))
    options = {"clusters": clusters, "criterion": "demographic_parity", "y_pred": selected}
    rate = wasserstein_fairness_test(None, sensitive_features=group, **options)
    for other in (
        wasserstein_fairness_test(None, sensitive_features=one_hot, **options),
        wasserstein_fairness_test(
            None,
            selected + 1.0,
            sensitive_features=group,
            criterion="mean_score_parity",
            clusters=clusters,
        ),
    ):
        assert other.by_group["n_effective"] == pytest.approx(rate.by_group["n_effective"])
        ours, theirs = (
            abs(each.pairwise()["difference_high"] - each.pairwise()["difference_low"])
            for each in (other, rate)
        )
        assert ours == pytest.approx(theirs, rel=0.03)


class CountsItsFits(RandomForestClassifier):
    sizes = ()

    def fit(self, X, y):
        CountsItsFits.sizes += (len(y),)
        return super().fit(X, y)


def test_the_check_for_training_rows_fits_once_and_only_before_a_pass():
    forest = CountsItsFits(10, random_state=0).fit(X, Y)
    CountsItsFits.sizes = ()
    requirements = [Requirement(name, tolerance=0.1) for name in ("equalized_odds", "sufficiency")]
    options = {"sensitive_features": GROUP, "explain": False}
    FairnessReview.from_estimator(forest, X, Y, requirements=Requirement.four_fifths(1), **options)
    trusted = FairnessReview.from_estimator(
        forest, X, Y, requirements=requirements, held_out=True, **options
    )
    assert (trusted.verdict, CountsItsFits.sizes) == ("satisfied", ())
    with pytest.warns(FairnessWarning, match="looks trained"):
        checked = FairnessReview.from_estimator(forest, X, Y, requirements=requirements, **options)
    assert (checked.verdict, CountsItsFits.sizes) == ("inconclusive", (1000,))


class CannotBeRefitted(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def fit(self, X, y):
        raise RuntimeError("It is a vendor's.")

    def predict(self, X):
        return (X[:, 0] > 0).astype(int)


@pytest.mark.parametrize(("y", "verdict"), [(Y, "satisfied"), (X[:, 0] > 0, "inconclusive")])
def test_a_model_that_cannot_be_refitted(y, verdict):
    test = WassersteinFairnessTest(CannotBeRefitted(), prefit=True, **FOUR_FIFTHS)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model looks trained")
        assert test.fit(X, y, GROUP).result_.verdict == verdict


@pytest.mark.parametrize("model", ["forest with leaves of three", "neighbours"])
def test_a_model_that_learned_from_far_more_rows_is_not_flagged(model):
    flags = safeguard_cases.held_out_flags(
        safeguard_cases.HONEST[model], safeguard_cases.little_noise, 15_000, 2, RNG
    )
    assert not any(flags)


def unequal_loans():
    """Decisions that approve 0.7 of one group's good risks, and 0.4 of the other's."""
    rng = np.random.default_rng(11)
    group, repaid = rng.choice(["a", "b", "c"], 6000), rng.random(6000) < 0.7
    approved = rng.random(6000) < np.where(repaid, np.where(group == "c", 0.4, 0.7), 0.2)
    return np.where(repaid, "yes", "no"), np.where(approved, "yes", "no"), group


@pytest.mark.parametrize("filler", ["no", "nan"])
def test_outcomes_that_nobody_saw_give_no_pass_however_they_are_filled(filler):
    repaid, approved, group = unequal_loans()
    options = {"y_pred": approved, "sensitive_features": group, "min_ratio": 0.8}
    with caveats_ignored():
        seen = np.where(approved == "yes", repaid, filler)
        result = wasserstein_fairness_test(seen, nan_policy="omit", **options)
    assert result.verdict == "inconclusive"
    assert wasserstein_fairness_test(repaid, **options).verdict == "violated"


def test_a_group_without_decisions_gives_no_pass():
    _, approved, group = unequal_loans()
    decisions = {"old": approved, "new": np.where(group == "c", None, approved)}
    options = {"sensitive_features": group, "nan_policy": "omit"}
    options["requirements"] = Requirement.four_fifths("yes")
    with caveats_ignored():
        review = FairnessReview.from_predictions(None, decisions["new"], **options)
        comparison = FairnessComparison.from_predictions(None, decisions, **options)
    for gate in (review.assert_not_violated, comparison.assert_no_regression):
        with pytest.raises(AssertionError, match="Hardly anybody in 'c'"):
            gate()


def test_two_forms_of_the_positive_class_are_refused():
    options = {"sensitive_features": np.arange(600) % 2, "criterion": "demographic_parity"}
    options["pos_label"] = "approve"
    with pytest.raises(ValueError, match="look like one class"):
        wasserstein_fairness_test(None, y_pred=["approve", "Approved", "no"] * 200, **options)
    result = wasserstein_fairness_test(None, y_pred=["approve", "refer", "no"] * 200, **options)
    assert any("'no' and 'refer'" in note or "'no', 'refer'" in note for note in result.notes)
