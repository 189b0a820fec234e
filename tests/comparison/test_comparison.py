"""A comparison's figures against independent ones, and its verdicts where they could mislead."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom, binomtest, norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, confusion_matrix, roc_auc_score
from sklearn.svm import LinearSVC

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairnessWarning,
    FairThresholdClassifier,
    Requirement,
)
from sklearn_wfair.criteria._rates import RATE_CRITERIA
from sklearn_wfair.report import ComparisonDisplay, render_html, render_text
from tests.samples import caveats_ignored
from tests.simulation.comparison_cases import NULL_CASES, POWER_CASES
from tests.simulation.replication import replicate

N = 4000
RNG = np.random.default_rng(0)
GROUP = RNG.choice(["a", "b"], N)
IS_B = GROUP == "b"
RISK = RNG.normal(size=N)
Y = (RISK + RNG.normal(size=N) > 0).astype(int)
SCORES = {
    "current": expit(RISK + 0.2 * RNG.normal(size=N) + np.where(IS_B, -0.4, 0.4)),
    "new": expit(RISK + 0.2 * RNG.normal(size=N) + np.where(IS_B, -0.1, 0.1)),
}
DECISIONS = {name: (score > 0.5).astype(int) for name, score in SCORES.items()}
CURRENT, NEW = DECISIONS.values()
WEIGHT = RNG.uniform(0.5, 3, N)
GAP = Requirement("demographic_parity", tolerance=0.05)
RATIO = Requirement.four_fifths(1)
ignoring_warnings = pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")


def compare(decisions=DECISIONS, y=Y, requirements=GAP, sensitive_features=GROUP, **options):
    return FairnessComparison.from_predictions(
        y, decisions, sensitive_features=sensitive_features, requirements=requirements, **options
    )


def has_note(comparison, words):
    return any(words in note for note in comparison.notes)


def assert_nothing_is_approved(comparison):
    assert "fairer" not in comparison.table["verdict"]
    assert comparison.alternatives == []
    with pytest.raises(AssertionError, match="could not be compared"):
        comparison.assert_no_regression()


def test_a_fairer_and_better_model_is_an_alternative():
    comparison = compare(requirements=[GAP, RATIO])
    assert comparison.table["verdict"].tolist() == ["fairer", "fairer"]
    assert comparison.table["change"][0] < 0 < comparison.table["change"][1]
    assert comparison.alternatives == ["new"]
    comparison.assert_no_regression()

    backward = compare(baseline="new")
    assert backward.table["model"].tolist() == ["current"]
    assert backward.performance["no_worse"].tolist() == [False, False]
    with pytest.raises(AssertionError, match="current is less fair on demographic parity"):
        backward.assert_no_regression()


def test_less_fair_on_one_attribute_is_no_alternative():
    other = np.arange(N) % 4 == 0
    decisions = {
        "current": CURRENT,
        "new": (SCORES["new"] > np.where(other, 0.65, 0.45)).astype(int),
    }
    comparison = compare(
        decisions, sensitive_features={"group": GROUP, "other": other}, max_loss=0.1
    )
    assert comparison.performance["no_worse"][1]
    assert comparison.table["verdict"].tolist() == ["fairer", "less fair"]
    assert comparison.alternatives == []


@ignoring_warnings
@pytest.mark.parametrize(
    "criterion",
    [
        *sorted(RATE_CRITERIA.keys() - {"sufficiency"}),
        "mean_score_parity",
        "calibration_parity",
        "auc_parity",
    ],
)
def test_gaps_are_the_reviews(criterion):
    shared = {
        "sensitive_features": np.arange(N) % 2 + 2 * IS_B,
        "requirements": Requirement(criterion, tolerance=0.1, pos_label=1),
        "control_features": np.arange(N) % 3 == 0,
        "survey_weight": WEIGHT,
    }
    table = compare(y_score=SCORES, **shared).table
    for name, prefix in (("current", "baseline_"), ("new", "")):
        review = FairnessReview.from_predictions(
            Y, y_score=SCORES[name], threshold=0.5, n_resamples=99, **shared
        )
        assert table[prefix + "gap"] == pytest.approx(review.table["gap"])
        assert table[prefix + "ratio"] == pytest.approx(review.table["ratio"])


GAIN = np.array([[0, -5], [-1, 2]])
METRICS = {
    "accuracy": lambda name, **weights: accuracy_score(Y, DECISIONS[name], **weights),
    "balanced_accuracy": lambda name, **weights: balanced_accuracy_score(
        Y, DECISIONS[name], **weights
    ),
    "auc": lambda name, **weights: roc_auc_score(Y, SCORES[name], **weights),
    "gain": lambda name, **weights: (
        confusion_matrix(Y, DECISIONS[name], normalize="all", **weights) * GAIN
    ).sum(),
}


@pytest.mark.parametrize("metric", METRICS)
def test_performance_is_scikit_learns(metric):
    options = {"gain": GAIN} if metric == "gain" else {"metric": metric}
    performance = compare(y_score=SCORES, survey_weight=WEIGHT, **options).performance
    expected = [METRICS[metric](name, sample_weight=WEIGHT) for name in DECISIONS]
    assert performance["value"] == pytest.approx(expected)


def test_limits_are_as_wide_as_a_cluster_bootstraps():
    cluster = np.argsort(np.argsort(RISK + 3 * WEIGHT + IS_B * 100)) // 10
    comparison = compare(requirements=[GAP, RATIO], clusters=cluster, survey_weight=WEIGHT)
    draws = np.random.default_rng(1).multinomial(400, np.full(400, 1 / 400), 2000)

    def mean(values, rows):
        return (draws @ np.bincount(cluster, WEIGHT * values * rows)) / (
            draws @ np.bincount(cluster, WEIGHT * rows)
        )

    gaps = [mean(each, ~IS_B) - mean(each, IS_B) for each in (CURRENT, NEW)]
    ratios = [mean(each, IS_B) / mean(each, ~IS_B) for each in (CURRENT, NEW)]
    errors = np.array([np.std(after - before) for before, after in (gaps, ratios)])
    half_widths = (comparison.table["change_high"] - comparison.table["change_low"]) / 2
    # Two tests share alpha, less a tenth. The allowance for unseen clusters widens the limits.
    inflation = half_widths / (errors * norm.isf(0.045 / 2))
    assert ((inflation > 0.97) & (inflation < 1.3)).all()


def test_the_pvalue_of_a_large_sample_is_the_paired_wald_tests():
    challenger = np.where(np.arange(N) % 10 == 0, np.roll(CURRENT, 1), CURRENT)
    change = challenger - CURRENT
    difference = change[IS_B].mean() - change[~IS_B].mean()
    error = np.sqrt(change[IS_B].var() / IS_B.sum() + change[~IS_B].var() / (~IS_B).sum())
    pvalue = compare({"current": CURRENT, "new": challenger}).table["pvalue"][0]
    assert norm.isf(0.9 * pvalue) == pytest.approx(difference / error, rel=0.04)


@ignoring_warnings
@settings(max_examples=40)
@given(
    counts=st.lists(st.sampled_from([0, 1, 5, 60, 900]), min_size=12, max_size=12),
    requirement=st.sampled_from([GAP, RATIO, Requirement.four_fifths(1, reference=0)]),
)
def test_limits_agree_with_verdicts_and_mirror_with_the_baseline(counts, requirement):
    group, first, second = np.indices((3, 2, 2)).reshape(3, -1)
    counts = np.array(counts) + (first + second == 0)
    one_way, other_way = (
        compare({0: first, 1: second}, None, requirement, group, counts=counts, baseline=baseline)
        for baseline in (0, 1)
    )
    forward, backward = one_way.table, other_way.table
    low, high = forward["change_low"][0], forward["change_high"][0]
    if len(one_way.regressions["model"]) or len(other_way.regressions["model"]):
        return  # A single pair's verdict is not that of the widest gap, which the limits are about.
    assert (forward["verdict"][0] != "inconclusive") == (low > 0 or high < 0)
    if forward["is_tested"][0]:
        assert low <= forward["change"][0] <= high
        assert forward["pvalue"] == pytest.approx(backward["pvalue"])


def test_more_challengers_need_more_evidence():
    decisions = {"current": CURRENT, "new": np.where(np.arange(N) % 20 == 0, NEW, CURRENT)}
    alone = compare(decisions).table["pvalue"][0]
    among = compare(decisions | dict.fromkeys(range(9), decisions["new"])).table["pvalue"][0]
    assert among == pytest.approx(10 * alone)


def test_identical_models():
    comparison = compare({"current": CURRENT, "same": CURRENT.astype(float)})
    assert comparison.table["verdict"].tolist() == ["inconclusive"]
    assert has_note(comparison, "identical")
    assert "does not show that the models are alike" in " ".join(comparison.summary().split())
    # No loss among N rows shows no more than the rule of three does.
    assert not comparison.performance["no_worse"].any()
    assert -4 / N < comparison.performance["change_low"][1] < -3 / N


@pytest.mark.parametrize("decision", [0, 1])
@pytest.mark.parametrize("requirement", [GAP, RATIO])
def test_one_decision_for_everyone_is_never_fairer(decision, requirement):
    with pytest.warns(FairnessWarning):
        comparison = compare(
            {"current": CURRENT, "all": np.full(N, decision)}, Y, requirement, max_loss=0.49
        )
    assert has_note(comparison, "same decision")
    assert_nothing_is_approved(comparison)


@ignoring_warnings
def test_shutting_a_group_out_is_less_fair_and_cannot_hide_its_precision():
    decisions = {"current": CURRENT, "new": CURRENT * ~IS_B}
    assert compare(decisions, requirements=RATIO).table["verdict"].tolist() == ["less fair"]
    groups = np.where(IS_B, 2, np.arange(N) % 2)
    comparison = compare(decisions, Y, Requirement("predictive_parity"), groups)
    assert has_note(comparison, "only one of them has a value for 2")
    assert_nothing_is_approved(comparison)


@ignoring_warnings
@pytest.mark.parametrize("criterion", ["equal_opportunity", "predictive_parity", "accuracy_parity"])
def test_labels_only_where_the_baseline_approved(criterion):
    y = np.where(CURRENT == 1, Y, np.nan)
    comparison = compare(
        y=y, requirements=[GAP, Requirement(criterion)], nan_policy="omit", max_loss=0.49
    )
    assert comparison.table["verdict"].tolist() == ["fairer", "inconclusive"]
    assert comparison.table["is_tested"].tolist() == [True, False]
    assert not comparison.performance["no_worse"].any()
    assert comparison.alternatives == []


def test_labels_missing_at_random_are_used():
    y = np.where(np.arange(N) % 5, Y, np.nan)
    assert compare(y=y, nan_policy="omit").alternatives == ["new"]
    with pytest.raises(ValueError, match="y_true has 800 missing"):
        compare(y=y)


def test_without_labels_nothing_is_an_alternative():
    comparison = compare(y=None)
    assert comparison.table["verdict"].tolist() == ["fairer"]
    assert comparison.alternatives == []
    assert "Without labels" in comparison.to_html()


def test_levelling_down_is_warned_of():
    lowered = np.where(IS_B, CURRENT, NEW)
    with pytest.warns(FairnessWarning) as caught:
        comparison = compare({"current": CURRENT, "new": lowered})
    assert any("only because the better-off group lost" in str(each.message) for each in caught)
    assert comparison.table["levels_down"].tolist() == [True]
    assert comparison.groups["change"] == pytest.approx([(NEW - CURRENT)[~IS_B].mean(), 0])


def test_approving_more_does_not_look_fairer_at_one_volume():
    scores = {"current": SCORES["current"], "lenient": SCORES["current"] + 0.25}
    decisions = {name: (score > 0.5).astype(int) for name, score in scores.items()}
    with pytest.warns(FairnessWarning, match="volumes differ"):
        assert compare(decisions, Y, RATIO).table["verdict"].tolist() == ["fairer"]
    comparison = compare(decisions, Y, RATIO, y_score=scores, selection_rate="keep")
    assert comparison.table["change"].tolist() == [0]
    assert comparison.performance["selection_rate"] == pytest.approx([CURRENT.mean()] * 2)


@ignoring_warnings
def test_ties_at_the_cut_off_share_what_is_left():
    coarse = (SCORES["new"] * 4).astype(int)
    chance = np.where(
        coarse == 2, (0.3 * N - (coarse == 3).sum()) / (coarse == 2).sum(), coarse == 3
    )
    scores = {"current": SCORES["current"], "coarse": coarse, "flat": np.ones(N)}
    requirements = [GAP, Requirement("predictive_parity")]
    comparison = compare(None, Y, requirements, y_score=scores, selection_rate=0.3, max_loss=0.49)
    assert comparison.performance["selection_rate"] == pytest.approx([0.3] * 3)
    assert comparison.performance["value"][1] == pytest.approx(
        np.where(Y, chance, 1 - chance).mean()
    )
    precision = [np.average(Y[rows], weights=chance[rows]) for rows in (~IS_B, IS_B)]
    expected = [chance[~IS_B].mean(), chance[IS_B].mean(), *precision]
    assert comparison.groups["rate"][:4] == pytest.approx(expected)
    assert has_note(comparison, "lottery")
    assert "flat" not in comparison.alternatives
    assert "fairer" not in comparison.table["verdict"][2:]


def test_one_volume_is_the_same_for_counts_and_expanded_rows():
    counts = np.arange(N) % 4
    rows = np.repeat(np.arange(N), counts)
    counted = compare(None, y_score=SCORES, selection_rate=0.3337, counts=counts)
    scores = {name: score[rows] for name, score in SCORES.items()}
    expanded = compare(None, Y[rows], GAP, GROUP[rows], y_score=scores, selection_rate=0.3337)
    for name in ("gap", "change_low", "pvalue"):
        assert counted.table[name] == pytest.approx(expanded.table[name])


def test_numeric_attributes_are_banded():
    age = np.where(IS_B, 18, 45) + np.arange(N) % 27
    comparison = compare(sensitive_features={"age": age}, bands={"age": [45]})
    assert comparison.groups["group"].tolist() == ["under 45", "45 and over"]
    assert comparison.table["gap"] == pytest.approx(compare().table["gap"])


@ignoring_warnings
def test_three_classes_are_compared_one_by_one():
    y = np.digitize(RISK, [-0.5, 0.5])
    decisions = {name: np.digitize(score, [0.4, 0.6]) for name, score in SCORES.items()}
    comparison = compare(decisions, y)
    assert comparison.table["pos_label"].tolist() == [0, 1, 2]
    assert comparison.performance["value"][1] == pytest.approx(accuracy_score(y, decisions["new"]))


X = pd.DataFrame({"risk": RISK, "proxy": IS_B + RNG.normal(size=N) / 2})
BIASED_Y = np.where(RISK - IS_B + 0.5 + RNG.normal(size=N) > 0, "hire", "reject")
LOGISTIC = LogisticRegression().fit(X[:500], BIASED_Y[:500])
HIRE = Requirement.four_fifths("hire")


def compare_estimators(models, **options):
    return FairnessComparison.from_estimators(
        models,
        X[2500:],
        BIASED_Y[2500:],
        sensitive_features=GROUP[2500:],
        **{"requirements": HIRE} | options,
    )


@ignoring_warnings
@pytest.mark.parametrize("selection_rate", [None, 0.5])
def test_a_repaired_model_that_needs_groups(selection_rate):
    repaired = FairThresholdClassifier(LOGISTIC, HIRE, use_groups=True)
    repaired.fit(X[500:2500], BIASED_Y[500:2500], sensitive_features=GROUP[500:2500])
    models = {"current": LOGISTIC, "repaired": repaired}
    comparison = compare_estimators(models, selection_rate=selection_rate, max_loss=0.1)
    assert comparison.alternatives == ["repaired"]
    assert comparison.table["ratio"][0] > 0.75


@ignoring_warnings
def test_a_model_trained_on_these_rows_is_no_alternative():
    forest = RandomForestClassifier(25, random_state=0).fit(X[2500:], BIASED_Y[2500:])
    comparison = compare_estimators({"current": LOGISTIC, "forest": forest})
    assert has_note(comparison, "For 'forest': The model looks trained on these rows")
    assert_nothing_is_approved(comparison)
    comparison = compare({"current": CURRENT, "memorised": Y})
    assert comparison.performance["no_worse"][1]
    assert comparison.table["verdict"].tolist() == ["fairer"]
    assert comparison.alternatives == []


class IgnoresItsScores(LogisticRegression):
    def predict(self, X):
        return self.classes_[(X["risk"] < 0).astype(int)]


def test_models_whose_scores_cannot_serve():
    odd = IgnoresItsScores().fit(X[:500], BIASED_Y[:500])
    with pytest.raises(ValueError, match=r"(?s)no cut-off on its scores.*'odd'"):
        compare_estimators({"current": LOGISTIC, "odd": odd}, selection_rate=0.5)
    machine = LinearSVC().fit(X[:500], BIASED_Y[:500])
    with pytest.raises(ValueError, match="'svm' are not probabilities"):
        compare_estimators(
            {"current": LOGISTIC, "svm": machine}, requirements=Requirement("mean_score_parity")
        )
    with pytest.raises(ValueError, match="the model 'unfitted'"):
        compare_estimators({"current": LOGISTIC, "unfitted": LogisticRegression()})


def test_scores_that_are_merely_shrunk_are_warned_of():
    scores = {"current": SCORES["current"], "shrunk": SCORES["current"] / 2}
    with pytest.warns(FairnessWarning, match="changes with the scale alone"):
        compare(None, Y, Requirement("mean_score_parity"), y_score=scores, metric="auc")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"decisions": {"current": CURRENT}}, "at least two models"),
        ({"decisions": [CURRENT, NEW]}, "dict by model name"),
        ({"decisions": {"current": CURRENT, "new": NEW[1:]}}, r"y_pred\['new'\] has 3999"),
        ({"decisions": {"current": CURRENT, "new": NEW + 1}}, "same two labels"),
        ({"decisions": SCORES}, "continuous"),
        ({"baseline": "old"}, "baseline must be the name"),
        ({"metric": "f1"}, "metric must be one of"),
        ({"metric": "auc"}, "Pass them in y_score"),
        ({"gain": [1, 2]}, "gain must be a 2 by 2"),
        ({"max_loss": -1}, "max_loss must be a number, at least 0"),
        ({"selection_rate": 30, "y_score": SCORES}, "selection_rate must be a share"),
        (
            {"selection_rate": 0.3, "y_score": SCORES, "requirements": Requirement.four_fifths(0)},
            "is lower where",
        ),
        ({"requirements": Requirement("score_parity")}, "cannot compare models on 'score_parity'"),
        ({"requirements": Requirement("zero_covariance")}, "cannot compare models on 'zero_cov"),
        ({"requirements": Requirement("equal_opportunity"), "y": None}, "requires y"),
        ({"sensitive_features": (np.arange(N) % 200).astype(str)}, "19,900 pairs"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**arguments)


def test_names_stay_text_and_a_frame_of_decisions_works():
    comparison = compare(pd.DataFrame({"$x^$": CURRENT, "<script>": NEW}))
    assert comparison.alternatives == ["<script>"]
    assert "<script>" not in comparison.to_html()
    comparison.plot().figure_.canvas.draw()


def test_the_first_stored_format_still_opens():
    stored = json.loads(Path(__file__).with_name("comparison_v1.json").read_text())
    assert "new is shown to be fairer than current" in render_text(stored)
    assert "Who gains and loses" in render_html(stored)
    assert len(ComparisonDisplay(stored).plot().axes_) == 2
    now = compare(requirements=[GAP, RATIO]).to_dict()
    assert now["table"]["change_low"] == pytest.approx(stored["table"]["change_low"], rel=0.02)


@pytest.mark.simulation
@pytest.mark.parametrize(
    "name", ["2 groups", "A 2% group, nearly nested decisions", "Equal ratios at different volumes"]
)
def test_false_claims_are_rare(name):
    for count in replicate(name, NULL_CASES[name].claims, 250).sum(axis=0):
        assert binomtest(int(count), 250, 0.05, alternative="greater").pvalue > 0.001


@ignoring_warnings
@pytest.mark.parametrize("name", NULL_CASES)
def test_a_null_case_is_on_the_boundary_and_gets_a_verdict(name):
    """Otherwise its rate of false claims would be low whatever the comparison did."""
    case = NULL_CASES[name]
    assert case.accuracy_change <= 0
    comparison = case.compare(np.random.default_rng(0))
    assert not has_note(comparison, "opposite decision")
    assert comparison.table["is_tested"].all()


@pytest.mark.simulation
def test_pairing_finds_a_small_change():
    name = "Rates 0.50 and 0.30 become 0.50 and 0.33"
    n_found = replicate(name, POWER_CASES[name].claims, 200)[:, 0].sum()
    assert binomtest(int(n_found), 200, 0.75, alternative="less").pvalue > 0.001


@ignoring_warnings
def test_a_group_without_labels_could_hide_the_widest_gap():
    groups = np.where(np.arange(N) % 10, GROUP, "c")
    y = np.where(groups == "c", np.nan, Y)
    comparison = compare(DECISIONS, y, Requirement("equal_opportunity"), groups, nan_policy="omit")
    assert comparison.table["verdict"].tolist() == ["inconclusive"]
    assert has_note(comparison, "small without a rate for 'c'")


def test_a_tiny_group_cannot_hide_a_regression_from_the_gate():
    groups = np.where(np.arange(N) < 4, "tiny", GROUP)
    decisions = {"new": np.where(groups == "tiny", 0, NEW), "current": CURRENT}
    decisions["current"] = np.where(groups == "tiny", 0, CURRENT)
    no_limit = Requirement("demographic_parity")
    with pytest.warns(FairnessWarning, match="less fair among the larger groups"):
        comparison = compare(decisions, sensitive_features=groups, requirements=no_limit)
    assert_nothing_is_approved(comparison)
    with_limit = compare(decisions, sensitive_features=groups, requirements=RATIO)
    assert with_limit.table["verdict"].tolist() == ["less fair"]


@ignoring_warnings
def test_a_nearly_constant_model_is_no_alternative():
    nearly_all = (np.quantile(RISK, 0.005) < RISK).astype(int)
    comparison = compare({"current": CURRENT, "lax": nearly_all}, max_loss=0.49)
    assert comparison.performance["no_worse"][1]
    assert comparison.alternatives == []
    assert has_note(comparison, "99.50% of people the same decision")


@ignoring_warnings
@pytest.mark.parametrize("centre", [0, 0.5])
def test_shrinking_the_scores_makes_no_alternative(centre):
    scores = {"current": SCORES["current"], "shrunk": centre + (SCORES["current"] - centre) * 0.7}
    parity = Requirement("mean_score_parity")
    comparison = compare(None, Y, parity, y_score=scores, metric="auc", max_loss=0.05)
    assert comparison.performance["no_worse"][1]
    assert comparison.alternatives == []


@ignoring_warnings
def test_scores_of_the_other_class_are_never_no_worse():
    scores = {name: 1 - score for name, score in SCORES.items()}
    comparison = compare(None, y_score=scores, selection_rate=0.5, max_loss=0.49)
    assert not comparison.performance["no_worse"].any()


def test_a_labelled_gain_is_read_by_its_labels():
    gain = np.array([[1, -3], [0, 2]])
    backward = pd.DataFrame(gain).loc[[1, 0], [1, 0]]
    expected = (confusion_matrix(Y, CURRENT) * gain).sum() / N
    assert compare(gain=backward).performance["value"][0] == pytest.approx(expected)


@ignoring_warnings
def test_ranges_stay_within_what_is_possible():
    rows = slice(8)
    decisions = {name: each[rows] for name, each in DECISIONS.items()}
    comparison = compare(decisions, Y[rows], sensitive_features=np.tile(["a", "b"], 4))
    groups = comparison.groups
    # The baseline's true rate may be anywhere, so a change can be anything from -1 to 1.
    assert (groups["change_low"] >= -1).all()
    assert (groups["change_high"] <= 1).all()
    assert comparison.performance["change_high"][1] <= 1


@pytest.mark.parametrize("on_ratio", [False, True])
def test_the_interval_holds_the_change_when_a_challenger_closes_the_gap(on_ratio):
    """The baseline's measured gap must not bound the change, since the true one may be wider."""
    cells = {"old": [0, 0, 1, 1, 0, 1, 1], "new": [0, 1, 0, 1, 0, 0, 1]}
    share = np.array([7789, 209, 141, 968, 732, 49, 112]) / 10_000
    is_young = np.arange(7) >= 4
    limit = {"min_ratio": 0.8} if on_ratio else {"tolerance": 0.03}

    def disparity(decisions):
        rates = [
            np.average(np.equal(decisions, 0), weights=share * at) for at in (is_young, ~is_young)
        ]
        return min(rates) / max(rates) if on_ratio else np.ptp(rates)

    truth = disparity(cells["new"]) - disparity(cells["old"])
    n_missed = 0
    for counts in np.random.default_rng(0).multinomial(10_000, share, 100):
        with caveats_ignored():
            table = FairnessComparison.from_predictions(
                None,
                cells,
                sensitive_features=is_young,
                counts=counts,
                requirements=Requirement("demographic_parity", pos_label=0, **limit),
            ).table
        n_missed += not table["change_low"][0] <= truth <= table["change_high"][0]
    # Each end is a one-sided limit at alpha.
    assert n_missed <= binom.isf(0.001, 100, 0.1)


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize("design", [None, "survey_weight", "clusters"])
def test_a_flat_fee_changes_each_mean_by_the_fee_and_no_gap(design):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=3000)
    price = rng.lognormal(5 + 0.2 * group, 0.3)
    designs = {"survey_weight": rng.uniform(0.1, 1, 3000), "clusters": np.arange(3000) // 3}
    fees = np.linspace(0.1, 100, 20)
    comparison = FairnessComparison.from_predictions(
        None,
        y_score={"now": price} | {f"fee {fee}": price + fee for fee in fees},
        sensitive_features=group,
        requirements=Requirement("mean_score_parity", tolerance=1),
        **({design: designs[design]} if design else {}),
    )
    assert set(comparison.table["verdict"]) == {"inconclusive"}
    for end in ("change_low", "change_high"):
        np.testing.assert_allclose(comparison.groups[end], np.repeat(fees, 2), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize("limit", [{"min_ratio": 0.98}, {"tolerance": 0.003}], ids=str)
def test_a_flat_surcharge_or_discount_is_no_alternative(limit):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=50_000)
    old = rng.lognormal(0.1 * group - 2, 0.3)
    evened = old * np.exp(-0.05 * group)
    comparison = FairnessComparison.from_predictions(
        rng.poisson(old),
        y_score={"old": old, "surcharge": old + 0.01, "discount": 0.95 * old, "evened": evened},
        sensitive_features=group,
        requirements=Requirement("mean_score_parity", **limit),
        metric="poisson_deviance",
        max_loss=0.006,
    )
    assert list(comparison.table["verdict"]).count("fairer") == 2
    assert comparison.performance["no_worse"][1:].all()
    # It lowers the mean too, but closes far more of the gap than that explains.
    assert comparison.alternatives == ["evened"]


def test_a_mean_near_zero_may_move_by_many_times_itself():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=5000)
    merit = rng.normal(size=5000)
    old = merit + 0.5 * group
    comparison = FairnessComparison.from_predictions(
        merit + rng.normal(size=5000),
        y_score={"old": old - old.mean() + 0.001, "new": merit - merit.mean() + 0.02},
        sensitive_features=group,
        requirements=Requirement("mean_score_parity", tolerance=0.005),
    )
    assert comparison.alternatives == ["new"]
