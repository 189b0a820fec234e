"""Inputs that could pass for fair, or give a wrong figure, without anyone being told."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    FairThresholdClassifier,
    MomentCriterion,
    NoFairModelError,
    Requirement,
    WassersteinFairnessTest,
    make_fairness_scorer,
    wasserstein_fairness_test,
)
from tests.samples import audit, caveats_ignored, proxy_data, scored

DENIED = np.concatenate([np.arange(1000) < 950, np.arange(1000) < 850]).astype(int)
APPLICANTS = {
    "sensitive_features": np.repeat(["a", "b"], 1000),
    "criterion": "demographic_parity",
    "min_ratio": 0.8,
}


@pytest.mark.parametrize(
    ("decisions", "approved"),
    [(DENIED, 0), (DENIED == 1, False), (np.array(["Hire", "Reject"])[DENIED], "Hire")],
)
@pytest.mark.parametrize("y_true", [None, DENIED[::-1]])
def test_decisions_alone_give_the_ratio_of_the_named_decision(decisions, approved, y_true):
    result = wasserstein_fairness_test(y_true, y_pred=decisions, pos_label=approved, **APPLICANTS)
    assert (result.verdict, result.ratio) == ("violated", pytest.approx(1 / 3))
    # Raising a's 50 approvals to 0.8 times b's 150 takes fewer flips than lowering b's.
    assert result.statistic == pytest.approx(70)
    assert list(result.plot().axes_) == ["rates", "null"]
    assert "score" not in result.summary()
    assert "boundary" not in result.summary()


@pytest.mark.parametrize(
    ("y_true", "scores", "threshold", "pos_label"),
    [
        (DENIED[::-1] + 1, DENIED + 1, 1.5, 1),
        (DENIED, DENIED + np.linspace(0, 0.4, 2000), 0.5, 0),
        (np.array(["no", "yes"])[DENIED], DENIED + np.linspace(0, 0.4, 2000), 0.5, "no"),
    ],
)
@pytest.mark.filterwarnings("ignore:The model looks trained")
def test_scores_for_the_other_class_earn_a_warning(y_true, scores, threshold, pos_label):
    with pytest.warns(FairnessWarning, match="opposite decision.*y_pred"):
        result = wasserstein_fairness_test(
            y_true, scores, threshold=threshold, pos_label=pos_label, **APPLICANTS
        )
    assert result.ratio == pytest.approx(850 / 950)
    assert result.verdict == "inconclusive"


def test_neither_scores_nor_decisions():
    with pytest.raises(ValueError, match="Pass the decisions as y_pred"):
        wasserstein_fairness_test(DENIED, **APPLICANTS)
    with pytest.raises(ValueError, match="pass them as y_pred"):
        wasserstein_fairness_test(None, DENIED, **APPLICANTS)


class TestAControlThatIsNearlyUnique:
    X, y, group = proxy_data(2000)
    # Six rows share three values, so there is something to compare.
    income = np.concatenate([np.arange(1994) + 0.5, [-1, -1, -2, -2, -3, -3]])
    group[-6:] = [0, 1] * 3
    rows = {"sensitive_features": group, "control_features": income}  # noqa: RUF012

    @pytest.mark.parametrize(
        "options",
        [{"criterion": "demographic_parity", "tolerance": 0.99}, {"criterion": "zero_covariance"}],
    )
    def test_the_audit_says_how_few_rows_were_compared(self, options):
        with pytest.warns(FairnessWarning, match="Only 6 of the 2,000 rows.*covariates"):
            result = wasserstein_fairness_test(
                None, self.X[:, 1], threshold=2, **self.rows, **options
            )
        assert (result.n_compared, result.verdict) == (6, "inconclusive")
        assert "6 compared" in " ".join(result.summary().split())

    def test_nothing_passes_a_search_or_a_scorer(self):
        parity, model = (
            {"criterion": "demographic_parity"},
            LogisticRegression().fit(self.X, self.y),
        )
        search = FairSearchCV(GridSearchCV(model, {}, cv=2), **parity)
        with caveats_ignored():
            with pytest.raises(NoFairModelError, match="Bin any control"):
                search.fit(self.X, self.y, **self.rows)
            for mode in ("pvalue", "penalty", "filter", "gap", "ratio"):
                scorer = make_fairness_scorer(mode=mode, **parity)
                assert scorer(model, self.X, self.y, **self.rows) == -1e6


def test_a_group_that_is_mostly_alone_under_its_controls_is_not_satisfied():
    group = np.repeat([0, 1, 1], [4000, 400, 600])
    site, decision = np.repeat([0, 1], [4400, 600]), np.resize([1, 0], 5000)
    decision[4400:] = 0
    result = audit(
        None,
        decision - 0.5,
        group,
        control_features=site,
        criterion="demographic_parity",
        tolerance=0.1,
    )
    assert result.verdict == "inconclusive"
    assert "most rows of 1 have no other group" in result.notes[-1]


def test_only_the_group_without_a_rate_is_blamed():
    with caveats_ignored():
        result = audit(
            [1, 1, 0, 0, 0, 0],
            [1, -1] * 3,
            list("aaaabb"),
            criterion="equalized_odds",
            tolerance=0.1,
        )
    assert "without a rate for 'b'." in result.notes[-1]


def test_a_wrong_jacobian_is_refused():
    y, score, group = scored(2000, gap=1)

    def pvalue(jacobian):
        criterion = MomentCriterion(lambda y, a: a, np.subtract, jacobian=jacobian)
        return audit(y, score, group, criterion=criterion).pvalue

    assert pvalue(lambda U, mean: -np.eye(1)) == pytest.approx(pvalue(None))
    for factor in (100, 1, 0, -1.2):
        with pytest.raises(ValueError, match="jacobian is not the derivative"):
            pvalue(lambda U, mean, factor=factor: factor * np.eye(1))


@pytest.mark.parametrize(
    "shift",
    [
        lambda v: v + 1_700_000_000_000_000_000,
        lambda v: (v + 2**62).astype(np.uint64).tolist(),
        lambda v: v * 1024.0 + 2.0**60,
        lambda v: [Decimal(int(each)) for each in v],
    ],
)
def test_zero_covariance_ignores_an_offset(shift):
    y, score, group = scored(1000, 50, gap=1)
    plain, moved = (audit(y, score, v, criterion="zero_covariance") for v in (group, shift(group)))
    assert (moved.statistic, moved.pvalue) == pytest.approx((plain.statistic, plain.pvalue))


def test_an_offset_that_would_ruin_a_custom_moment_is_refused():
    y, score, group = scored(1000, 50)
    with pytest.raises(ValueError, match="Subtract a constant"):
        audit(
            y,
            score,
            group * 1024.0 + 2.0**60,
            criterion=MomentCriterion(lambda y, a: a, np.subtract),
        )


@pytest.mark.parametrize(
    "estimator",
    [
        WassersteinFairnessTest(LogisticRegression(), tolerance=0.9),
        FairSearchCV(GridSearchCV(LogisticRegression(), {}, cv=2), tolerance=0.9),
        FairThresholdClassifier(
            LogisticRegression(), Requirement("equal_opportunity", tolerance=0.9)
        ),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_second_fit_that_fails_leaves_nothing_fitted(estimator, error, monkeypatch):
    X, y, group = proxy_data(600)
    estimator.fit(X, y, group)

    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(LogisticRegression, "fit", fail)
    with pytest.raises(error):
        estimator.fit(X, y, group)
    assert not [name for name in vars(estimator) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        estimator.predict(X)


def test_wrappers_are_looked_into_only_if_they_leave_the_decisions_alone():
    class Renamed(WassersteinFairnessTest):
        pass

    class Inverted(WassersteinFairnessTest):
        def predict(self, X):
            return 1 - super().predict(X)

        def decision_function(self, X):
            return -super().decision_function(X)

    Inverted.__module__ = "sklearn_wfair.extension"
    X, y, group = proxy_data(600)
    model = LogisticRegression().fit(X, y)
    plain, renamed, inverted = (
        WassersteinFairnessTest(each).fit(X, y, group).result_
        for each in (model, Renamed(model).fit(X, y, group), Inverted(model).fit(X, y, group))
    )
    assert renamed.to_dict() == plain.to_dict()
    assert inverted.by_group["rate"] == pytest.approx(1 - plain.by_group["rate"])


@pytest.mark.parametrize("exponents", [(-12, 12), (295, 305), (-320, -305), (-9, 300)])
@pytest.mark.parametrize("options", [{}, {"min_ratio": 0.8}, {"criterion": "predictive_parity"}])
def test_the_default_solver_answers_at_any_scale(exponents, options):
    for seed in range(3):
        y, score, group = scored(300, 3, gap=1.5, seed=seed)
        score = np.sign(score) * 10 ** np.random.default_rng(seed).uniform(*exponents, 300)
        first, second = (
            audit(y, score, group, solver=solver, n_resamples=99, **options)
            for solver in ("cvxpy", "sort")
        )
        assert 0 < first.statistic == pytest.approx(second.statistic, rel=1e-5, abs=0)
        assert np.isfinite(first.flip_mass).all()
        assert "Verdict" in first.summary()


def test_a_range_that_no_float_can_hold_is_refused():
    y, score, group = scored(300, 3, gap=1.5, seed=0)
    with pytest.raises(ValueError, match="orders of magnitude"):
        audit(y, np.sign(score) * np.geomspace(1e-300, 1e300, 300), group)


def test_sensitive_columns_keep_an_ordered_categoricals_order():
    X, y, _ = proxy_data(300)
    frame = pd.DataFrame(X).assign(age=pd.cut(X[:, 2], [-9, 0, 9], labels=["<25", "25+"]))

    class OnNumbers(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(np.asarray(X)[:, :3].astype(float))

    test = WassersteinFairnessTest(OnNumbers().fit(X, y), sensitive_columns="age").fit(frame, y)
    assert test.result_.by_group["group"].tolist() == ["<25", "25+"]
