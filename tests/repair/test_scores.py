"""The repairs of scores and prices."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import logit
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import (
    FairnessReview,
    FairScoreClassifier,
    FairScoreRegressor,
    FairScoreRule,
    NoFairModelError,
    Requirement,
)
from sklearn_wfair.report import render_html
from tests.repair import engines
from tests.simulation.score_repair_cases import (
    BANDS,
    CUTOFFS,
    MEANS,
    OVERALL,
    is_broken,
    prices,
    risks,
)

PRICES = prices(8000, np.random.default_rng(0))
RISKS = risks(30_000, np.random.default_rng(0), shift=0.6)
WITHIN_FIVE = Requirement("mean_score_parity", tolerance=5)
# The people, what is taken off their scores, the requirement and whether groups are read.
KINDS = {
    "factors": (PRICES, 0, MEANS, False),
    "points": (PRICES, 120, WITHIN_FIVE, False),
    "factors by group": (PRICES, 0, MEANS, True),
    "odds": (risks(8000, np.random.default_rng(1), shift=0.8, slope=1.0), 0, MEANS, True),
    "maps of prices": (PRICES, 0, CUTOFFS, True),
    "maps of negative scores": (PRICES, 120, CUTOFFS, True),
    "maps of probabilities": (RISKS, 0, CUTOFFS, True),
    "slopes on the logit": (RISKS, 0, BANDS, True),
    "slopes on the log": (
        prices(20_000, np.random.default_rng(2)),
        0,
        Requirement("mean_calibration_parity", min_ratio=0.915),
        True,
    ),
}


def repair(people, requirements, use_groups=False, score=None, **options):
    return FairScoreRule.from_scores(
        people.y,
        people.score if score is None else score,
        X=people.X,
        sensitive_features=pd.Series(people.group, name="g"),
        requirements=requirements,
        use_groups=use_groups,
        **options,
    )


@cache
def fitted(kind):
    people, taken_off, requirement, use_groups = KINDS[kind]
    score = people.score - taken_off
    if kind == "slopes on the log":
        score = score * (1 + 0.3 * people.group)
    rule = repair(people, requirement, use_groups, score)
    return rule, people.X.assign(score=score, g=people.group)


def repaired(rule, rows):
    return rule.transform(rows["score"], rows, rows["g"])


@pytest.mark.parametrize("kind", ["factors", "points", "factors by group", "odds"])
def test_means_come_together_and_the_total_is_kept(kind):
    rule, rows = fitted(kind)
    after = pd.Series(repaired(rule, rows))
    low, high = sorted(after.groupby(rows["g"]).mean())
    assert after.sum() == pytest.approx(rows["score"].sum(), rel=1e-5)
    assert 1 < high - low < 5 if kind == "points" else 0.9 < low / high < 0.96


def test_the_table_is_the_rule():
    rule, rows = fitted("factors")
    table = pd.DataFrame(rule.table).dropna()
    by_hand = rows["score"] * np.exp(rule.offset)
    for entry in table.itertuples():
        by_hand[rows[entry.feature].between(entry.low, entry.high, "left")] *= entry.factor
    assert repaired(rule, rows) == pytest.approx(by_hand.to_numpy())


def test_factors_by_group_are_the_nearest_in_kullback_leibler_divergence():
    people = prices(20_000, np.random.default_rng(3), (0.5, 0.3, 0.2))
    rule = repair(people, Requirement("mean_score_parity", min_ratio=0.85), True)
    total = np.bincount(people.group, people.score) / people.score.sum()
    means = total / np.bincount(people.group) * len(people.group)
    ours = np.exp(rule.offset) * rule.table["factor"]
    reached = (ours * means).min() / (ours * means).max()
    best = minimize(
        lambda factor: total @ (factor * np.log(factor)),
        np.ones(3),
        constraints=[
            {"type": "eq", "fun": lambda factor: total @ factor - 1},
            {
                "type": "ineq",
                "fun": lambda f: np.subtract.outer(f * means, reached * f * means).ravel(),
            },
        ],
        tol=1e-12,
    )
    assert ours == pytest.approx(best.x, abs=0.003)


def test_recalibration_is_each_groups_logistic_regression():
    rule, rows = fitted("slopes on the logit")
    for group in (0, 1):
        own = RISKS.group == group
        linear = logit(RISKS.score[own])[:, None]
        expected = (
            LogisticRegression(C=1e6, tol=1e-8).fit(linear, RISKS.y[own]).predict_proba(linear)
        )
        assert repaired(rule, rows)[own] == pytest.approx(expected[:, 1], abs=0.003)


@pytest.mark.parametrize("kind", ["maps of probabilities", "slopes on the logit"])
def test_a_certified_rule_holds_for_new_people(kind):
    new = risks(200_000, np.random.default_rng(4), shift=0.6)
    requirement = KINDS[kind][2]
    assert is_broken(requirement, new.score, new)
    assert not is_broken(requirement, fitted(kind)[0].transform(new.score, None, new.group), new)


@settings(max_examples=60)
@given(
    st.sampled_from(list(KINDS)), st.lists(st.floats(0, 1), min_size=2, max_size=20), st.booleans()
)
def test_order_and_bounds_are_kept(kind, shares, group):
    rule, rows = fitted(kind)
    score = np.sort(shares) * {"logit": 1, "log": 1e4, "identity": 1e4}[rule.link]
    score -= 5e3 * (rule.link == "identity")
    after = repaired(rule, rows.iloc[[0] * len(score)].assign(score=score, g=int(group)))
    assert (np.diff(after) >= -1e-12 * np.abs(after[1:])).all()
    assert rule.link == "identity" or (after[score > 1e-30] > 0).all()
    assert rule.link != "logit" or after.max() <= 1


def test_monotone_columns_never_count_against_anyone():
    table = pd.DataFrame(repair(PRICES, MEANS, monotonic_cst={"x0": 1}).table).dropna()
    assert (table[table["feature"] == "x0"]["points"].diff().dropna() >= 0).all()
    free = pd.DataFrame(fitted("factors")[0].table).dropna()
    assert (free[free["feature"] == "x0"]["points"].diff() < 0).any()


@pytest.fixture(scope="module", params=engines.NAMES)
def engine(request):
    with engines.running(request.param) as started:
        yield started


@pytest.mark.parametrize("kind", KINDS)
def test_python_json_and_sql_agree(engine, kind):
    rule, rows = fitted(kind)
    rows = rows[:200].copy()
    rows.loc[:1, "score"] = [0, 1 if rule.link == "logit" else 1e6]
    opened = FairScoreRule.from_dict(json.loads(json.dumps(rule.to_dict())))
    assert (repaired(opened, rows) == repaired(rule, rows)).all()
    found = engine.load(rows).evaluate(opened.to_sql(dialect=engine.name))
    assert found == pytest.approx(repaired(rule, rows), rel=1e-11, abs=1e-11)
    rule.check(found, rows["score"], rows, rows["g"])
    with pytest.raises(AssertionError, match="scores differ"):
        rule.check(rows["score"], rows["score"], rows, rows["g"])
    assert engine.load(rows[:1].assign(score=np.nan)).evaluate(
        rule.to_sql(dialect=engine.name)
    ) == [None]


def test_an_edited_rule_is_refused():
    with pytest.raises(ValueError, match="altered"):
        FairScoreRule.from_dict(fitted("factors")[0].to_dict() | {"offset": 0.1})


def test_version_1_opens_with_the_same_scores():
    for fixture in json.loads(Path(__file__).with_name("score_repair_v1.json").read_text()):
        rule = FairScoreRule.from_dict(fixture["stored"])
        assert repaired(rule, pd.DataFrame(fixture["rows"])) == pytest.approx(
            fixture["scores"], rel=1e-12
        )
        assert "Certified" in render_html(fixture["stored"])


@pytest.mark.parametrize(
    ("people", "requirements", "options", "error", "message"),
    [
        (RISKS, BANDS, {}, ValueError, "use_groups=True"),
        (RISKS, CUTOFFS, {}, ValueError, "use_groups=True"),
        (RISKS, Requirement.four_fifths(1), {}, ValueError, "FairThresholdClassifier"),
        (RISKS, [BANDS, MEANS], {"use_groups": True}, NoFairModelError, "cannot be met together"),
        (
            RISKS,
            [OVERALL, CUTOFFS],
            {"use_groups": True},
            NoFairModelError,
            "cannot be met together",
        ),
        (
            risks(1000, np.random.default_rng(5)),
            BANDS,
            {"use_groups": True},
            NoFairModelError,
            "too few",
        ),
        (PRICES, MEANS, {"adjust_columns": ["x2"]}, NoFairModelError, "say too little|as much as"),
        (
            PRICES,
            CUTOFFS,
            {"use_groups": True, "score": PRICES.score // 150 + 2},
            NoFairModelError,
            "tied",
        ),
    ],
)
def test_what_cannot_be_repaired_says_why(people, requirements, options, error, message):
    with pytest.raises(error, match=message):
        repair(people, requirements, **options)


def test_calibration_and_parity_are_met_together_where_outcomes_are_alike():
    assert repair(risks(40_000, np.random.default_rng(6)), [BANDS, CUTOFFS], True).certified


def test_exposure_as_weights_keeps_the_weighted_total():
    exposure = np.random.default_rng(7).uniform(0.1, 1, 8000) * (1 + PRICES.group)
    rule = repair(PRICES, MEANS, survey_weight=exposure)
    assert exposure @ rule.transform(PRICES.score, PRICES.X) == pytest.approx(
        exposure @ PRICES.score, rel=1e-5
    )


def test_a_regressor_works_in_a_pipeline_and_a_search():
    people = prices(20_000, np.random.default_rng(8))
    pipeline = make_pipeline(StandardScaler(), FairScoreRegressor(PoissonRegressor(), MEANS))
    search = GridSearchCV(pipeline, {"fairscoreregressor__estimator__alpha": [0.1, 10]}, cv=2)
    search.fit(people.X, people.y, fairscoreregressor__sensitive_features=people.group)
    new = prices(100_000, np.random.default_rng(9))
    assert not is_broken(MEANS, search.predict(new.X), new)


@pytest.mark.parametrize("is_regressor", [False, True])
def test_a_review_gives_the_groups_to_a_repair_that_needs_them(is_regressor):
    people, new = (prices(20_000, np.random.default_rng(seed)) for seed in (10, 11))
    kind, model = (
        (FairScoreRegressor, PoissonRegressor())
        if is_regressor
        else (FairScoreClassifier, LogisticRegression())
    )
    fair = kind(model, CUTOFFS, use_groups=True).fit(
        people.X, people.y if is_regressor else people.y > 0, people.group
    )
    review = FairnessReview.from_estimator(
        fair, new.X, None, sensitive_features=new.group, requirements=CUTOFFS
    )
    assert review.verdict == "satisfied"
