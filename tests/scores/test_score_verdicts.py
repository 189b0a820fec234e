"""What the criteria on scores say, refuse and report."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_wfair import (
    FairnessReview,
    FairnessWarning,
    FairSearchCV,
    FairThresholdClassifier,
    Requirement,
    wasserstein_fairness_test,
)
from sklearn_wfair.criteria._scores import SCORE_CRITERIA
from sklearn_wfair.report import render_text

RNG = np.random.default_rng(0)
N_ROWS = 6_000
GROUP = np.array(["a", "b"])[np.arange(N_ROWS) % 2]
IS_B = GROUP == "b"
SCORE = RNG.uniform(0.01, 0.99, N_ROWS)
Y = (RNG.random(N_ROWS) < SCORE).astype(int)
CLAIMS = Y * RNG.lognormal(size=N_ROWS)


def run(criterion, score=SCORE, y=Y, groups=GROUP, **options):
    return wasserstein_fairness_test(
        y, score, sensitive_features=groups, criterion=criterion, **options
    )


@pytest.mark.parametrize("criterion", SCORE_CRITERIA)
def test_the_three_verdicts(criterion):
    unfair = np.where(IS_B, 0.3 * SCORE[::-1], SCORE)
    assert run(criterion, unfair, tolerance=0.1).verdict == "violated"
    assert run(criterion, tolerance=0.1).verdict == "satisfied"
    assert run(criterion).verdict == "inconclusive"
    few = run(criterion, SCORE[:60], Y[:60], GROUP[:60], tolerance=0.1)
    assert few.verdict == "inconclusive"
    assert '"satisfied" would need about' in " ".join(few.notes)


@pytest.mark.parametrize("criterion", ["score_parity", "mean_score_parity"])
def test_a_side_lets_a_group_exceed_the_reference(criterion):
    options = {"score": SCORE + 0.3 * IS_B, "reference": "a", "tolerance": 0.1}
    assert run(criterion, side="below", **options).verdict == "satisfied"
    assert run(criterion, side="above", **options).verdict == "violated"


@pytest.mark.parametrize("criterion", ["score_parity", "mean_score_parity"])
def test_small_gaps_add_up_over_strata(criterion):
    site = np.arange(N_ROWS) // 100
    # Each stratum has the same scores in both groups, but for a shift of one standard error.
    score = site + (np.arange(N_ROWS) // 2 % 50) / 50 + 0.06 * IS_B
    result = run(criterion, score, control_features=site)
    assert result.verdict == "violated"
    assert "violated" not in result.by_group["verdict"]


def test_a_gap_between_the_deciles_is_found():
    # Two small groups lie apart, but both are wholly in the top tenth of all scores.
    groups = np.where(np.arange(N_ROWS) < 200, GROUP, "c")
    score = SCORE + np.select([groups == "a", groups == "b"], [2, 4])
    result = run("score_parity", score, groups=groups, reference="b", tolerance=0.3)
    assert result.by_group["verdict"][0] == "violated"
    assert result.verdict == "violated"


def test_curves_that_cross_fail_with_equal_means():
    result = run("score_parity", np.where(IS_B, 0.25 + SCORE / 2, SCORE), tolerance=0.1)
    assert result.verdict == "violated"
    pair = result.pairwise(["a"])
    assert abs(pair["difference"][0]) == result.gap
    assert pair["difference_low"][0] * pair["difference_high"][0] > 0


def test_a_group_without_events_has_no_auc_and_is_never_satisfied():
    groups = np.where((np.arange(N_ROWS) < 100) & (Y == 0), "c", GROUP)
    with pytest.warns(FairnessWarning, match="no AUC for 'c'"):
        result = run("auc_parity", groups=groups, tolerance=0.2)
    assert np.isnan(result.by_group["rate"][2])
    assert result.verdict == "inconclusive"
    assert result.by_group["verdict"][2] == "not compared"


@pytest.mark.parametrize("y", [Y, CLAIMS], ids=["events", "claims"])
def test_a_small_group_without_events_is_not_shown_to_be_overpredicted(y):
    is_small = (np.arange(N_ROWS) < 400) & (SCORE < 0.1) & (Y == 0)
    result = run("calibration_parity", y=y, groups=is_small)
    assert SCORE[is_small].sum() < 2.5
    assert result.by_group["rate"][1] == 0
    assert result.by_group["ci_high"][1] > 1
    assert result.verdict == "inconclusive"


def test_scores_that_depend_only_on_the_group():
    for criterion in ("score_parity", "mean_score_parity"):
        assert run(criterion, 100 + 20.0 * IS_B).verdict == "violated"
        assert run(criterion, [100.0, 120.0], None, ["a", "b"]).verdict == "inconclusive"
        with pytest.warns(FairnessWarning, match="same score"):
            constant = run(criterion, np.full(N_ROWS, 0.1), groups=SCORE < 0.2)
        assert constant.pvalue > 0.5


@pytest.mark.parametrize("criterion", SCORE_CRITERIA)
def test_few_clusters_cannot_satisfy(criterion):
    with pytest.warns(FairnessWarning, match="too few clusters"):
        result = run(criterion, clusters=np.arange(N_ROWS) // 1_200, tolerance=0.5)
    assert result.verdict == "inconclusive"


REFUSED = [
    ("calibration_parity", {"score": 3 * SCORE}, r"outside \[0, 1\]"),
    *((name, {"score": Y.astype(float)}, "decisions") for name in SCORE_CRITERIA),
    *((name, {"score": np.where(IS_B, np.inf, SCORE)}, "finite") for name in SCORE_CRITERIA),
    ("mean_score_parity", {"score": SCORE - IS_B, "min_ratio": 0.8}, "not positive"),
    ("calibration_parity", {"y": CLAIMS - 1}, "negative"),
    ("calibration_parity", {"y": CLAIMS, "score": SCORE - IS_B}, "mean prediction is -"),
    ("auc_parity", {"y": CLAIMS}, "binary outcome"),
    ("auc_parity", {"min_ratio": 0.8}, "min_ratio"),
    ("score_parity", {"min_ratio": 0.8}, "min_ratio"),
    ("score_parity", {"groups": np.arange(N_ROWS) % 300}, "at most 200 groups"),
]


@pytest.mark.parametrize(("criterion", "options", "cause"), REFUSED)
def test_bad_input_is_refused_by_its_cause(criterion, options, cause):
    with pytest.raises(ValueError, match=cause):
        run(criterion, **options)


@pytest.mark.parametrize("criterion", SCORE_CRITERIA)
def test_the_repair_refuses_them(criterion):
    repair = FairThresholdClassifier(LogisticRegression(), Requirement(criterion, tolerance=0.1))
    with pytest.raises(ValueError, match="parity cannot be repaired"):
        repair.fit(SCORE[:, None], Y, sensitive_features=GROUP)


def test_the_plot_shows_each_groups_selection_rate():
    names = np.where(IS_B, "_b $x$", "a")
    score = np.where(IS_B, SCORE**2, SCORE)
    ax = run("score_parity", score, groups=names).plot().ax_
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["_b $x$", "a"]
    for line, rows in zip(ax.lines, (IS_B, ~IS_B), strict=False):
        cutoffs, rates = line.get_data()
        np.testing.assert_allclose(rates, (score[rows, None] > cutoffs).mean(axis=0))


def test_damaged_curves_are_refused():
    stored = json.loads(json.dumps(run("score_parity").to_dict()))
    stored["details"]["high"] = 7
    with pytest.raises(ValueError, match="damaged"):
        render_text(stored)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 10**6),
    n_rows=st.integers(2, 40),
    criterion=st.sampled_from(list(SCORE_CRITERIA)),
    design=st.sets(st.sampled_from(["counts", "survey_weight", "clusters", "control_features"])),
    tolerance=st.sampled_from([0, 0.2]),
)
@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
def test_tiny_samples_give_sound_figures(seed, n_rows, criterion, design, tolerance):
    rng = np.random.default_rng(seed)
    score = rng.choice([0, 0.1, 0.5, 0.9], n_rows)
    y = np.append([0, 1], rng.random(n_rows - 2) < rng.random()).astype(int)
    columns = {name: rng.integers(1, 4, n_rows) for name in sorted(design)}
    review = FairnessReview.from_predictions(
        y,
        y_score=score,
        sensitive_features=rng.choice(list("abc"), n_rows),
        requirements=Requirement(criterion, tolerance=tolerance),
        **columns,
    )
    (result,) = review.results
    assert result.summary()
    groups = result.by_group
    assert not (groups["ci_low"] > groups["rate"] + 1e-9).any()
    assert not (groups["ci_high"] < groups["rate"] - 1e-9).any()
    if result.verdict != "undefined":
        pairs = result.pairwise()
        assert 0 < result.pvalue <= 1
        assert np.all(pairs["difference_low"] <= pairs["difference"])
        assert np.all(pairs["difference"] <= pairs["difference_high"])
    assert review.performance["n"].sum() == columns.get("counts", np.ones(n_rows)).sum()


def test_one_score_cannot_serve_both_classes():
    requirements = [Requirement.four_fifths(0), Requirement("calibration_parity", pos_label=1)]
    with pytest.raises(ValueError, match="scores of one class"):
        FairnessReview.from_predictions(
            Y,
            None,
            y_score=SCORE,
            threshold=0.5,
            sensitive_features=GROUP,
            requirements=requirements,
        )


def test_the_printed_cut_off_selects_the_stated_shares():
    score = np.where((np.arange(N_ROWS) % 10 < 8) == IS_B, 1 / 3, 2 / 3)
    assert "cut-off 0.3334." in " ".join(run("score_parity", score).summary().split())


def test_calibration_needs_events():
    with pytest.raises(ValueError, match="no row has the event"):
        run("calibration_parity", y=np.zeros(N_ROWS, dtype=int), pos_label=1, tolerance=0.1)


def test_small_means_keep_their_digits():
    score = np.where(IS_B, 1e-4, 3e-4) * (1 + 1e-6 * SCORE)
    summary = " ".join(run("mean_score_parity", score, min_ratio=0.8).summary().split())
    assert "is 0.0001, against 0.0003" in summary


def test_codes_that_are_read_as_amounts_are_noted():
    result = run("calibration_parity", y=RNG.integers(3, size=N_ROWS))
    assert any("read as amounts" in note for note in result.notes)


def test_net_benefit_is_at_the_decisions_own_cut_off():
    review = FairnessReview.from_predictions(
        Y,
        (SCORE > 0.2).astype(int),
        y_score=SCORE,
        sensitive_features=GROUP,
        requirements=Requirement("auc_parity", tolerance=0.1),
    )
    by_hand = np.mean((SCORE > 0.2) * np.where(Y, 1, -0.2 / 0.8), where=~IS_B)
    assert review.performance["net_benefit"][0] == pytest.approx(by_hand, abs=0.001)


def test_scores_that_are_no_probabilities_are_noted():
    X = SCORE[:, None]
    review = FairnessReview.from_estimator(
        RidgeClassifier().fit(X, Y),
        X,
        Y,
        sensitive_features=GROUP,
        requirements=Requirement("mean_score_parity", tolerance=0.1),
    )
    assert any("decision_function" in note for note in review.notes)


def test_a_search_warns_of_groups_that_fill_their_own_folds():
    search = FairSearchCV(
        GridSearchCV(LogisticRegression(), {"max_iter": [100]}, cv=KFold(2)),
        requirements=Requirement("mean_score_parity", tolerance=0.1),
        require="not_rejected",
    )
    with pytest.warns(FairnessWarning, match="spread unevenly over the folds"):
        search.fit(SCORE[:, None], Y, sensitive_features=np.sort(GROUP))
