"""Thresholds, budgets and gains, against brute force."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FairThresholdClassifier, NoFairModelError, Requirement
from sklearn_wfair._projection._decision_rules import Menu, RateLimits, best_thresholds
from tests.repair.jobs import PARITY, fit_quietly, lending, summary_of, warnings_of
from tests.samples import caveats_ignored

X, Y, SEX = lending()
NEW, NEW_Y, NEW_SEX = lending(30_000, 2)
WIDE = Requirement("demographic_parity", min_ratio=0.05)


def rates_by_sex(selected):
    return pd.Series(selected).groupby(NEW_SEX).mean()


@pytest.mark.parametrize("use_groups", [False, True])
@pytest.mark.parametrize(("label", "rate"), [(1, 0.3), (0, 0.3), (0, "keep")])
def test_the_budget_holds_on_new_rows(use_groups, label, rate):
    requirement = Requirement.four_fifths(label)
    fair = fit_quietly(
        X, Y, SEX, requirement, use_groups=use_groups, selection_rate=rate, alpha=0.005
    )
    selected = fair.predict(NEW, NEW_SEX) == label
    wanted = np.mean(NEW["p"] <= 0.5) if rate == "keep" else rate
    assert selected.mean() == pytest.approx(wanted, abs=0.025)
    assert rates_by_sex(selected).min() / rates_by_sex(selected).max() > 0.8
    score = NEW["p"] if label else 1 - NEW["p"]
    np.testing.assert_array_equal(fair.rule_.decide(score, NEW, NEW_SEX), selected)


def test_an_impossible_budget_names_the_nearest_that_works():
    def fit(rate):
        four_fifths = Requirement.four_fifths(1)
        return fit_quietly(
            X[:1000], Y[:1000], SEX[:1000], four_fifths, use_groups=True, selection_rate=rate
        )

    with pytest.raises(NoFairModelError, match=r"0\.12 cannot be met together") as caught:
        fit(0.12)
    nearest = float(re.search(r"selection_rate=(0\.\d+)", str(caught.value))[1])
    assert fit(nearest).certified_
    with pytest.raises(NoFairModelError):
        fit(round(nearest - 0.01, 2))


def test_the_named_budget_works_although_what_is_learned_depends_on_it(data_home):
    table = pd.read_csv(data_home / "taiwan_credit.csv.gz").sample(frac=1, random_state=3)
    y, groups = table.pop("default payment"), table[["SEX", "AGE"]]
    rows = table.drop(columns=["SEX", "AGE"])
    old, new = slice(10_000), slice(10_000, 20_000)
    model = HistGradientBoostingClassifier(random_state=0).fit(rows[old], y[old])
    goal = Requirement("demographic_parity", min_ratio=0.85, pos_label=0)

    def fit(rate):
        options = {"threshold": 0.85, "selection_rate": rate, "bands": {"AGE": [25, 40, 60]}}
        with caveats_ignored():
            return FairThresholdClassifier(model, goal, **options).fit(
                rows[new], y[new], groups[new], proxy_rows=(rows[old], groups[old])
            )

    with pytest.raises(NoFairModelError) as caught:
        fit("keep")
    assert fit(float(re.search(r"selection_rate=(0\.\d+)", str(caught.value))[1])).certified_


def test_a_budget_is_met_through_tied_scores():
    tied = X.assign(p=X["p"].round(1))
    fair = fit_quietly(tied, Y, SEX, WIDE, selection_rate=0.33)
    assert fair.predict(tied).mean() == pytest.approx(0.33, abs=0.015)


def test_threshold_is_on_the_score_of_pos_label():
    wide = Requirement("demographic_parity", min_ratio=0.05, pos_label=0)
    fair = fit_quietly(X, Y, SEX, wide, threshold=0.8)
    np.testing.assert_array_equal(fair.predict(NEW) == 0, 1 - NEW["p"] > 0.8)
    assert fair.changed_ == 0


@pytest.mark.parametrize("label", [0, 1])
def test_the_gain_sets_the_cutoff_though_class_weights_distort_the_scores(label):
    def distorted(frame):
        return frame.assign(p=4 * frame["p"] / (1 + 3 * frame["p"]))

    # Deciding 1 gains 1 on a true 1 and loses 3 on a true 0, so it pays from a chance of 0.75.
    gain = [[0, -3], [0, 1]]
    wide = Requirement("demographic_parity", min_ratio=0.05, pos_label=label)
    fair = fit_quietly(distorted(X), Y, SEX, wide, gain=gain)
    assert np.mean(fair.predict(distorted(NEW)) == (NEW["p"] > 0.75)) > 0.97
    earned = np.array(gain)[Y, fair.predict(distorted(X))].mean()
    assert fair.to_dict()["gain"]["after"] == pytest.approx(earned)
    assert f"to {earned:.4g} (on new people" in summary_of(fair)


def test_the_gain_under_a_requirement_is_near_the_best_of_all_thresholds():
    gain = np.array([[0, -3], [0, 1]])
    fair = fit_quietly(X, Y, SEX, use_groups=True, gain=gain)
    selected = fair.predict(NEW, NEW_SEX) == 1
    worth = (4 * NEW["p"] - 3).to_numpy()
    gap = np.ptp(rates_by_sex(selected))
    ranked = [np.sort(worth[NEW_SEX.eq(sex)])[::-1] for sex in "fm"]
    best = max(
        sum(
            own[: int(rate * len(own))].sum()
            for own, rate in zip(ranked, (low, low + gap), strict=True)
        )
        for low in np.linspace(0, 0.5, 101)
    )
    assert gap < 0.08
    assert worth @ selected > 0.98 * best


@pytest.mark.parametrize("side", ["below", "above"])
def test_only_the_named_side_of_a_reference_is_limited(side):
    requirement = Requirement("demographic_parity", tolerance=0.05, reference="f", side=side)
    fair = fit_quietly(X, Y, SEX, requirement, use_groups=True, alpha=0.005)
    rates = rates_by_sex(fair.predict(NEW, NEW_SEX))
    assert (fair.changed_ == 0) == (side == "below")
    assert (rates["m"] - rates["f"] < 0.05) == (side == "above")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"selection_rate": 30}, "a share between 0 and 1"),
        ({"selection_rate": "same"}, '"keep"'),
        ({"threshold": 50}, "on a probability"),
        ({"gain": [1, 2]}, "2 by 2"),
        ({"gain": [[0, 1], [5, 0]]}, "values wrong decisions"),
        ({"gain": [[0, 1], [0, 2]]}, "one decision for everyone"),
        ({"adjust_columns": ["p"], "group_estimator": LogisticRegression()}, "gets all of X"),
        ({"requirements": [PARITY, Requirement.four_fifths(0)], "threshold": 0.4}, "different"),
    ],
)
def test_options_that_make_no_sense(options, cause):
    with pytest.raises(ValueError, match=cause):
        fit_quietly(X, Y, SEX, **options)


NUMBERS = np.column_stack([X["p"], X["owns"]])


@pytest.mark.filterwarnings("ignore:The `probability` parameter:FutureWarning")
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True, class_weight={1: 2}, random_state=0),
        FixedThresholdClassifier(
            LogisticRegression(), threshold=0.7, response_method="decision_function"
        ),
        FixedThresholdClassifier(LinearSVC(), threshold=0.3),
        DecisionTreeClassifier(max_depth=4, random_state=0),
    ],
    ids=["svc", "wrapper on logits", "wrapper without probabilities", "tree"],
)
def test_thresholds_give_the_decisions(model, label):
    model.fit(NUMBERS[:300], Y[:300])
    rows = NUMBERS[:1500]
    has_probabilities = hasattr(model, "predict_proba")
    score = model.predict_proba(rows)[:, 1] if has_probabilities else model.decision_function(rows)
    for limit in ({"tolerance": 0.1}, {"min_ratio": 0.05}):
        requirement = Requirement("demographic_parity", **limit, pos_label=label)
        options = {"use_groups": True, "adjust_columns": []}
        fair = fit_quietly(rows, Y[:1500], SEX[:1500], requirement, model, **options)
        decisions = fair.predict(rows, SEX[:1500])
        np.testing.assert_array_equal(decisions, score > SEX[:1500].map(fair.thresholds_))
    np.testing.assert_array_equal(decisions, model.predict(rows))


@pytest.mark.parametrize("seed", range(5))
def test_the_local_search_is_near_brute_force(seed):
    rng = np.random.default_rng(seed)
    rates = np.sort(rng.random((3, 12)), axis=1)
    costs = (rates - np.array([[0.2], [0.5], [0.7]])) ** 2
    menus = [Menu(costs[g], np.array([g]), rates[g][:, None], rates[g]) for g in range(3)]
    pairs = [np.eye(3)[a] - np.eye(3)[b] for a, b in itertools.permutations(range(3), 2)]
    limits = RateLimits(sparse.csr_array(pairs), np.full(6, 0.15))
    chosen, reached = best_thresholds(menus, np.zeros(3), limits, np.linspace(0, 1, 64))
    best = min(
        costs[range(3), entries].sum()
        for entries in itertools.product(range(12), repeat=3)
        if np.ptp(rates[range(3), entries]) <= 0.15
    )
    assert np.ptp(reached) <= 0.15
    assert costs[range(3), chosen].sum() == pytest.approx(best, abs=0.003)


def test_a_rare_class_is_judged_by_the_models_own_trade_off():
    rare = (np.random.default_rng(7).random(len(Y)) < X["p"] ** 3 / 4).astype(int)
    fair = fit_quietly(X, rare, SEX, use_groups=True)
    assert fair.to_dict()["accuracy"]["after"] < fair.to_dict()["accuracy"]["constant"]
    assert "no better than a constant" not in warnings_of(fair)
    backward = fit_quietly(X, 1 - Y, SEX, use_groups=True)
    assert "no better than a constant" in warnings_of(backward)
    assert "no better than a constant" in backward.plot().figure_.get_supxlabel()


def test_equalized_odds_where_one_groups_scores_are_much_sharper():
    """Thresholds alone meet only in a corner of the ROC curves, at an accuracy of 0.6."""
    rng = np.random.default_rng(3)
    group, y = rng.integers(2, size=(2, 12_000))
    sharpness = np.where(group, 2.2, 0.9)
    score = expit(sharpness * ((y - 0.5) * sharpness + rng.normal(size=12_000)))
    rows = pd.DataFrame({"p": score, "a": rng.normal(size=12_000), "b": rng.normal(size=12_000)})
    odds = Requirement("equalized_odds", tolerance=0.06)
    selected = fit_quietly(rows, y, group, odds, use_groups=True).predict(rows, group)
    assert np.ptp(pd.Series(selected).groupby([y, group]).mean().unstack(), axis=1).max() < 0.06
    assert np.mean(selected == y) > 0.65
