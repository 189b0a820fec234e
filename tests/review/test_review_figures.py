"""What a review's tables and sentences say, where that is easily got wrong."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from sklearn_wfair import FairnessReview, FairnessWarning, Requirement, rows_needed
from tests.samples import proxy_data

FOUR_FIFTHS = Requirement.four_fifths(1)
X, Y, GROUP = proxy_data(2000)
MODEL = LogisticRegression().fit(X, Y)
SCORE = MODEL.predict_proba(X)[:, 1]


def review(y_pred=None, groups=GROUP, requirements=FOUR_FIFTHS, y=None, **options):
    return FairnessReview.from_predictions(
        y, y_pred, sensitive_features=groups, requirements=requirements, **options
    )


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    "declare",
    [
        pd.Categorical,
        pd.CategoricalIndex,
        lambda codes: {"site": pd.Categorical(codes)},
        lambda codes: pa.table({"site": pa.array(codes).dictionary_encode()}),
    ],
)
def test_declared_categories_are_never_cut_into_bands(declare):
    codes = np.tile(np.arange(24), 2)
    selected = np.where(np.arange(24) == 7, 250, 500)
    found = review(np.repeat([1, 0], 24), declare(codes), counts=np.r_[selected, 1000 - selected])
    assert (found.verdict, found.bands) == ("violated", {})


def test_a_float32_value_on_an_edge_starts_its_band():
    value = np.tile(np.float32([0.6, 0.7]), 100)
    found = review(np.arange(200) % 3 > 0, {"x": value}, bands={"x": [0.7]})
    assert found.groups["n"].tolist() == [100, 100]


def test_people_who_lack_either_attribute_are_counted():
    people = {"sex": ["f", "m", None, "f", None] * 2, "race": ["x", "y", "x", None, None] * 2}
    found = review(
        np.repeat([1, 0], 5), people, counts=[500, 500, 10, 20, 40] * 2, nan_policy="omit"
    )
    assert (found.unknown, found.n_unknown) == ({"sex": 100, "race": 120}, 140)
    assert found.hiring_table["n_unknown"][-1] == 140
    assert "for an unknown category: 140 people" in found.to_html()


def test_a_failing_intersection_is_marked_under_a_satisfied_verdict():
    people = {"sex": list("ffmm") * 2, "race": list("xyxy") * 2}
    found = review(
        np.repeat([1, 0], 4), people, counts=[1200, 2000, 2000, 1200, 2800, 2000, 2000, 2800]
    )
    assert found.verdict == "satisfied"
    table = pd.DataFrame(found.hiring_table)
    assert table.query("shown_outside")["category"].tolist() == [("f", "x"), ("m", "y")]
    assert "differs by more than the limit" in words(found.summary())
    assert "f / x (impact ratio 0.60, 4,000 people)" in words(found.summary())
    assert "✗ outside" in found.to_html()


def test_the_median_is_that_of_the_weighted_population():
    weight = np.where(SCORE < 0.5, 4.0, 1.0)
    found = review(y_score=SCORE, threshold="median", survey_weight=weight)
    assert np.average(found.table["threshold"][0] < SCORE, weights=weight) == pytest.approx(
        0.5, abs=0.002
    )
    assert "weighted scoring rate" in found.to_html()


def test_ties_at_the_median_are_reported():
    with pytest.warns(FairnessWarning) as caught:
        review(y_score=np.minimum(SCORE, 0.1), threshold="median")
    assert any("tied at the median of 0.1" in str(each.message) for each in caught)


def test_selecting_low_scores_is_called_that():
    found = review((SCORE < 0.5).astype(int), y_score=SCORE, threshold=0.5)
    assert "a score below 0.5" in found.summary()
    assert "a score above" not in found.to_html()


def test_clusters_are_not_blamed_for_the_rows_that_a_criterion_leaves_out():
    requirement = Requirement("equal_opportunity", tolerance=0.1)
    found = review(MODEL.predict(X), y=Y, requirements=requirement, clusters=np.arange(2000) % 1990)
    assert "worth about" not in found.to_html() + found.results[0].summary()


def test_the_rows_to_settle_are_a_range_that_holds_the_truth():
    truth = rows_needed(FOUR_FIFTHS, shares=[0.5, 0.5], rates=[0.5, 0.45]) / 2
    for selected in (160, 170, 180):
        groups = review(
            [1, 1, 0, 0], list("abab"), counts=[200, selected, 200, 400 - selected]
        ).groups
        assert 100 < groups["rows_needed_low"][1] < truth < groups["rows_needed_high"][1]


@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_threshold_is_on_the_score_of_pos_label(pos_label):
    options = {"requirements": Requirement.four_fifths(pos_label), "threshold": [0.8, 0.3]}
    found = FairnessReview.from_estimator(MODEL, X, Y, sensitive_features=GROUP, **options)
    score = MODEL.predict_proba(X)[:, pos_label]
    rates = [np.mean(score[group == GROUP] > cut) for cut in (0.8, 0.3) for group in (0, 1)]
    assert found.groups["rate"] == pytest.approx(rates)
    explained = sum(found.to_dict()["explanation"]["table"]["contribution"])
    # The worst gap is the one that is sure to be widest.
    limits = found.groups["difference_low"], -found.groups["difference_high"]
    worst = np.nanargmax(np.fmax(*limits))
    assert abs(explained) == pytest.approx(abs(found.groups["difference"][worst]))


def test_a_threshold_with_two_pos_labels_is_refused():
    requirements = [Requirement.four_fifths(0), Requirement("equal_opportunity")]
    with pytest.raises(ValueError, match="name both classes"):
        FairnessReview.from_estimator(
            MODEL, X, Y, sensitive_features=GROUP, requirements=requirements, threshold=0.5
        )


def test_a_regressor_is_reviewed_at_a_threshold():
    model = LinearRegression().fit(X, X[:, 1])
    found = FairnessReview.from_estimator(
        model, X, X[:, 1], sensitive_features=GROUP, requirements=FOUR_FIFTHS, threshold=2
    )
    assert found.groups["rate"] == pytest.approx([np.mean(X[g == GROUP, 1] > 2) for g in (0, 1)])


def test_decision_names_are_used_for_decisions_and_not_for_true_classes():
    requirements = [Requirement.four_fifths(0), Requirement("equal_opportunity", pos_label=0)]
    found = review(
        MODEL.predict(X),
        y=Y,
        requirements=requirements,
        decision_names={0: "approve", 1: "decline"},
    )
    page = words(found.to_html())
    assert "get the decision approve at the same rate among rows whose true class is 0" in page
    assert "decision 0" not in page + found.summary()
    assert found.table["pos_label"].tolist() == [0, 0]
    with pytest.raises(ValueError, match="decision_names has 'yes'"):
        review(MODEL.predict(X), decision_names={"yes": "approve"})


def test_a_fractional_count_is_quoted_as_it_is():
    with pytest.raises(ValueError, match=r"such as 271433\.888"):
        review([1, 0], ["a", "b"], counts=[271433.888, 5])
