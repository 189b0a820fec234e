import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    FairThresholdClassifier,
    NoFairModelError,
    Requirement,
    SolverError,
    WassersteinFairnessTest,
    make_fairness_scorer,
    rows_needed,
)
from sklearn_wfair._projection._decision_rules import RateLimits, dual_rule
from tests.samples import assert_rate_between
from tests.simulation import sample_size_cases
from tests.simulation.populations import FirstColumn, synthetic
from tests.simulation.replication import replicate

pytestmark = pytest.mark.filterwarnings("ignore:The repair (made criteria|changes)")

POPULATION = synthetic((0.4, 0.6), n_rows=40_000)
X, Y, GROUP = POPULATION.X[:4000], POPULATION.y[:4000], POPULATION.attributes["group"][:4000]
MODEL, PARITY = FirstColumn().fit(), Requirement("demographic_parity", tolerance=0.08)


def repaired(requirements=PARITY, model=MODEL, use_groups=True, **options):
    return FairThresholdClassifier(model, requirements, use_groups=use_groups, **options)


def test_the_dual_rule_is_the_plain_lps_solution():
    rng = np.random.default_rng(0)
    margin, effect, mass = rng.normal(size=400), rng.normal(0.3, 1, (400, 2)), np.full(400, 1 / 400)
    limits = RateLimits(sparse.eye_array(2, format="csr"), np.array([0.0, 0.05]))
    duals, _ = dual_rule(margin, mass, effect, np.zeros(2), limits, np.zeros(400, int), np.zeros(2))
    plain = linprog(-margin, A_ub=effect.T / 400, b_ub=limits.limits, bounds=(0, 1)).x
    whole = (plain == 0) | (plain == 1)
    np.testing.assert_array_equal((margin - effect @ duals > 0)[whole], plain[whole])


@pytest.mark.parametrize("use_groups", [False, True])
@pytest.mark.parametrize(
    "requirement",
    [
        PARITY,
        Requirement.four_fifths(1),
        Requirement("equal_opportunity", tolerance=0.09),
        Requirement("predictive_equality", tolerance=0.08),
        Requirement("equalized_odds", tolerance=0.1),
        Requirement("false_negative_rate_parity", min_ratio=0.7),
    ],
    ids=repr,
)
def test_each_criterion_is_met_on_the_population(requirement, use_groups):
    assert POPULATION.breaks(requirement, MODEL.predict(POPULATION.X))
    fair = repaired(requirement, use_groups=use_groups, alpha=0.001).fit(X, Y, GROUP)
    groups = POPULATION.attributes if use_groups else None
    selected = fair.predict(POPULATION.X, groups)
    assert fair.certified_
    assert not POPULATION.breaks(requirement, selected)
    np.testing.assert_array_equal(selected, fair.decision_function(POPULATION.X, groups) > 0)
    assert fair.score(POPULATION.X, POPULATION.y, sensitive_features=groups) > 0.7


@pytest.mark.parametrize("criterion", ["demographic_parity", "equal_opportunity"])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LinearSVC(),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.3),
    ],
)
def test_the_thresholds_are_the_rule(model, criterion):
    y, names = np.array(["no", "yes"])[Y], np.array(["f", "m"])[GROUP]
    model = clone(model).fit(POPULATION.X[-2000:], np.array(["no", "yes"])[POPULATION.y[-2000:]])
    before = joblib.hash((model, X))
    fair = repaired(Requirement(criterion, tolerance=0.08), model).fit(X, y, names)
    score = (
        model.predict_proba(X)[:, 1]
        if hasattr(model, "predict_proba")
        else model.decision_function(X)
    )
    decisions = fair.predict(X, names)
    np.testing.assert_array_equal(
        decisions == "yes", score > pd.Series(names).map(fair.thresholds_)
    )
    assert 0 < fair.changed_ == pytest.approx(np.mean(decisions != model.predict(X)))
    assert joblib.hash((model, X)) == before


def test_the_other_decision_can_be_the_one_that_is_required():
    fair = repaired(Requirement("demographic_parity", min_ratio=0.85, pos_label=0)).fit(X, Y, GROUP)
    refused = np.bincount(GROUP, 1 - fair.predict(X, GROUP)) / np.bincount(GROUP)
    assert 0.85 < refused.min() / refused.max() < 0.92


@pytest.mark.parametrize("use_groups", [False, True])
@pytest.mark.parametrize("n_attributes", [1, 2])
def test_tied_scores_get_deterministic_decisions(use_groups, n_attributes):
    tied = synthetic((0.4, 0.6), n_rows=40_000, n_scores=5)
    groups = tied.attributes | {"site": (tied.X[:, 1] % 0.2 > 0.1) * 1}
    groups = pd.DataFrame(groups).iloc[:, :n_attributes]
    fair = repaired(use_groups=use_groups, alpha=0.001).fit(
        tied.X[:8000], tied.y[:8000], groups[:8000]
    )
    selected = fair.predict(tied.X, groups)
    assert not tied.breaks(PARITY, selected)
    assert np.mean(selected == tied.y) > 0.72
    np.testing.assert_array_equal(fair.predict(tied.X[::-7], groups[::-7]), selected[::-7])


def test_several_attributes_and_their_intersection():
    groups = pd.DataFrame({"sex": GROUP, "old": X[:, 2] + np.resize([0, 3, -3], 4000) > 0})
    requirements = [PARITY, Requirement("demographic_parity", tolerance=0.12, by=("sex", "old"))]
    fair = repaired(requirements).fit(X, Y, groups)
    decisions = pd.Series(fair.predict(X, pl.from_pandas(groups[["old", "sex"]])))
    for by, tolerance in ((["sex"], 0.06), (["old"], 0.06), (["sex", "old"], 0.1)):
        assert np.ptp(decisions.groupby([groups[name] for name in by]).mean()) < tolerance
    assert fair.thresholds_ is None


@pytest.mark.parametrize("use_groups", [False, True])
def test_a_model_that_meets_the_requirement_is_left_unchanged(use_groups):
    fair = repaired(Requirement("demographic_parity", tolerance=0.3), use_groups=use_groups)
    assert (fair.fit(X, Y, GROUP).certified_, fair.changed_) == (True, 0)
    np.testing.assert_array_equal(
        fair.predict(POPULATION.X, POPULATION.attributes), MODEL.predict(POPULATION.X)
    )


@pytest.mark.parametrize("prefit", [False, True])
def test_the_certifying_rows_train_nothing(prefit):
    seen = []

    class Recording(LogisticRegression):
        def fit(self, X, y):
            seen.extend(X[:, 2])
            return super().fit(X, y)

    fair = repaired(
        model=MODEL if prefit else Recording(), use_groups=False, group_estimator=Recording()
    )
    rows = fair.fit(X, Y, GROUP, clusters=np.arange(4000) // 2).calibration_indices_
    assert len(seen) == (600 if prefit else 2 * 2800)
    assert not np.isin(X[rows, 2], seen).any()
    assert (np.bincount(rows // 2) != 1).all()


def test_clusters_widen_the_margin():
    rows = np.repeat(np.arange(1000), 1 + np.arange(1000) % 4)
    independent = repaired().fit(X[rows], Y[rows], GROUP[rows])
    clustered = repaired().fit(X[rows], Y[rows], GROUP[rows], clusters=rows)
    assert clustered.changed_ > independent.changed_ + 0.004


def test_a_small_group_is_named_with_the_rows_that_would_do():
    names = np.where(np.arange(4000) < 40, "rare", GROUP.astype(str))
    with pytest.raises(
        NoFairModelError, match=r"'rare'.* 40 calibration rows, is too small.*About \d"
    ):
        repaired().fit(X, Y, names)
    with pytest.warns(FairnessWarning, match="No repair could be certified"):
        closest = repaired(on_failure="closest").fit(X, Y, names)
    assert not closest.certified_
    assert closest.summary().startswith("Not certified")
    without = repaired(min_group_size=50).fit(X, Y, names)
    assert without.thresholds_["rare"] == 0.5
    assert "rare (not covered)" in without.summary()


def test_a_constant_is_no_repair():
    with pytest.raises(NoFairModelError, match="same decision"):
        repaired(model=DummyClassifier().fit(X, Y)).fit(X, Y, GROUP)
    # The score is the group itself, so only a constant rule has equal rates.
    with pytest.raises(NoFairModelError, match="no rule on this model's scores"):
        repaired().fit(0.25 + 0.5 * GROUP[:, None], Y, GROUP)


def test_a_criterion_that_gets_worse_is_named():
    base_rate = np.where(GROUP, 0.7, 0.2)
    y = (np.random.default_rng(0).random(4000) < base_rate).astype(int)
    score = np.clip(0.3 + 0.4 * y + 0.15 * X[:, 2], 0, 1)[:, None]
    with pytest.warns(FairnessWarning, match="gap in true positive rate by sex grew"):
        assert "clearly worse" in repaired().fit(score, y, {"sex": GROUP}).notes_[0]


def test_groups_at_prediction_time():
    fair = repaired().fit(X, Y, GROUP)
    for groups, cause in (
        (None, "needs each row's group"),
        (GROUP + 1, "never saw"),
        (GROUP[1:], "inconsistent"),
    ):
        with pytest.raises(ValueError, match=cause):
            fair.predict(X, groups)
    both = np.column_stack([X, GROUP])
    np.testing.assert_array_equal(
        repaired(sensitive_columns=3).fit(both, Y).predict(both), fair.predict(X, GROUP)
    )


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [
        (Requirement("demographic_parity"), "needs a tolerance"),
        (Requirement("predictive_parity", tolerance=0.1), "cannot be repaired"),
        (Requirement("accuracy_parity", tolerance=0.1), "cannot be repaired"),
        (Requirement("zero_covariance"), "cannot be repaired"),
        (Requirement("auc_parity", tolerance=0.1), "cannot be repaired by moving"),
        (Requirement("demographic_parity", tolerance=0.1, by="race"), "asks for 'race'"),
        ("demographic_parity", "must be a Requirement"),
    ],
)
def test_refusals(requirement, cause):
    with pytest.raises(ValueError, match=cause):
        repaired(requirement).fit(X, Y, {"sex": GROUP})


@pytest.mark.parametrize(
    "container",
    [sparse.csr_array, lambda X: pd.DataFrame(X).assign(city=np.resize(["a", None, "b"], len(X)))],
)
def test_the_points_take_what_the_classifier_takes(container):
    class OnAnything(FirstColumn):
        def predict_proba(self, X):
            return super().predict_proba(X.toarray() if sparse.issparse(X) else X.iloc[:, :1])

    fair = repaired(model=OnAnything().fit(), use_groups=False, alpha=0.001).fit(
        container(X), Y, GROUP
    )
    assert not POPULATION.breaks(PARITY, fair.predict(container(POPULATION.X)))


@pytest.mark.parametrize("use_groups", [False, True])
def test_an_audit_and_a_scorer_see_the_repaired_decisions(use_groups):
    fair = pickle.loads(
        pickle.dumps(clone(repaired(use_groups=use_groups)).fit(X, Y, {"sex": GROUP}))
    )
    rows, groups = (POPULATION.X, POPULATION.y), {"sex": POPULATION.attributes["group"]}
    decisions = fair.predict(rows[0], groups)
    options = {"criterion": "demographic_parity", "tolerance": 0.12}
    test = WassersteinFairnessTest(Pipeline([("repair", fair)]), **options).fit(*rows, groups)
    assert (
        test.result_.by_group["n_selected"].tolist()
        == np.bincount(groups["sex"], decisions).tolist()
    )
    assert test.result_.verdict == "satisfied"
    np.testing.assert_array_equal(test.predict(rows[0], groups), decisions)
    scorer = make_fairness_scorer(mode="filter", scoring="f1_micro", **options)
    assert scorer(fair, *rows, sensitive_features=groups) == pytest.approx(
        np.mean(decisions == rows[1])
    )


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("use_groups", [False, True])
def test_in_a_pipeline_and_in_searches(routing, use_groups):
    wide = Requirement("demographic_parity", tolerance=0.15)
    fair = repaired(wide, LogisticRegression(), use_groups, group_estimator=LogisticRegression())
    groups = {"sensitive_features": GROUP}
    with config_context(enable_metadata_routing=routing):
        pipeline = Pipeline([("scale", StandardScaler()), ("fair", clone(fair))])
        pipeline.fit(X, Y, **groups if routing else {"fair__sensitive_features": GROUP})
        assert np.mean(pipeline.predict(X, **groups if use_groups else {}) == Y) > 0.7
        grid = GridSearchCV(fair, {"alpha": [0.05, 0.1]}, cv=2, error_score="raise")
        if routing or not use_groups:
            assert clone(grid).fit(X, Y, **groups).best_score_ > 0.7
        search = FairSearchCV(grid, requirements=wide).fit(X, Y, GROUP)
        assert search.results_["passed"].all()
        assert search.score(X, Y, **groups) == pytest.approx(search.best_score_, abs=0.02)


@pytest.mark.parametrize("name", ["Satisfied, tolerance 0.05", "Violated, ratio 0.8, a 5% group"])
@pytest.mark.simulation
def test_rows_needed_gives_its_power(name):
    limit, shares, rates, power = sample_size_cases.CASES[name]
    n_rows = rows_needed(Requirement("demographic_parity", **limit), shares=shares, rates=rates)
    right = replicate(
        f"test {name}", lambda rng: sample_size_cases.is_right(name, n_rows, rng), 300
    )
    assert_rate_between(right, power - 0.02, power + 0.02)


def test_rows_needed_matches_the_textbook_and_refuses_the_impossible():
    equal = Requirement("demographic_parity")
    # Two proportions, 0.5 against 0.6, at a power of 0.8: 388 in each group.
    found = rows_needed(equal, shares={"a": 0.5, "b": 0.5}, rates={"b": 0.6, "a": 0.5})
    assert found == pytest.approx(776, rel=0.06)
    for changes, cause in (
        ({"rates": [0.5, 0.5]}, "No number of rows"),
        ({"shares": [5, 5]}, "add up to 1"),
    ):
        with pytest.raises(ValueError, match=cause):
            rows_needed(equal, **{"shares": [0.5, 0.5], "rates": [0.5, 0.6]} | changes)


def test_a_solver_failure_on_tiny_groups_names_the_groups(monkeypatch):
    def fail(*_, **__):
        raise SolverError("ill-conditioned")

    monkeypatch.setattr("sklearn_wfair._projection._lp.solve_rate_program", fail)
    with pytest.raises(NoFairModelError, match=r"too small.*pass bands"):
        repaired().fit(X, Y, np.arange(4000) % 70)
    with pytest.raises(SolverError):
        repaired().fit(X, Y, GROUP)
