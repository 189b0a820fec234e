import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_validate,
)
from sklearn.pipeline import Pipeline

from sklearn_wfair import UndefinedFairnessWarning, WassersteinFairnessTest, make_fairness_scorer
from tests.model_selection.problem import FAIR, GRID, GROUP, MODEL, X, Y

# Every fold must pass, so each gets a small share of the level.
STRICT = {"alpha": 0.001, "penalty": 0.05}
SEARCHES = {
    "grid": lambda **options: GridSearchCV(MODEL, GRID, **options),
    "parallel": lambda **options: GridSearchCV(MODEL, GRID, n_jobs=2, **options),
    "random": lambda **options: RandomizedSearchCV(
        MODEL, GRID, n_iter=4, random_state=0, **options
    ),
    "halving": lambda **options: HalvingGridSearchCV(
        MODEL, GRID, factor=2, min_resources=1500, random_state=0, **options
    ),
}


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("mode", ["penalty", "filter"])
@pytest.mark.parametrize("routing", [False, True])
def test_every_search_picks_the_accurate_fair_model(search, mode, routing):
    scorer = make_fairness_scorer(mode=mode, sensitive_columns=None if routing else 3, **STRICT)
    with config_context(enable_metadata_routing=routing):
        fitted = SEARCHES[search](scoring=scorer, cv=3, error_score="raise").fit(
            np.column_stack([X, GROUP]), Y, **{"sensitive_features": GROUP} if routing else {}
        )
    assert fitted.best_params_ == FAIR
    assert np.isfinite(fitted.cv_results_["mean_test_score"]).all()


def test_the_modes():
    model = LogisticRegression().fit(X, Y)
    rows = slice(150)
    pvalue = WassersteinFairnessTest(model).fit(X[rows], Y[rows], GROUP[rows]).pvalue_
    auc = roc_auc_score(Y[rows], model.decision_function(X[rows]))
    assert 1e-10 < pvalue < 0.5

    def score(**options):
        scorer = pickle.loads(pickle.dumps(make_fairness_scorer(scoring="roc_auc", **options)))
        return scorer(model, X[rows], Y[rows], sensitive_features=GROUP[rows])

    assert score() == pvalue
    assert score(mode="penalty", alpha=2 * pvalue, penalty=0.1) == pytest.approx(
        auc - 0.1 * np.log10(2)
    )
    assert score(mode="penalty", alpha=pvalue / 2) == score(mode="filter", alpha=pvalue / 2) == auc
    assert score(mode="filter", alpha=pvalue, failure_score=-7) == -7


@pytest.mark.parametrize("mode", ["pvalue", "penalty", "filter"])
def test_constant_and_undefined_fail(mode):
    constant, scorer = DummyClassifier().fit(X, Y), make_fairness_scorer(mode=mode)
    assert scorer(constant, X, Y, sensitive_features=GROUP) == -1e6
    with pytest.warns(UserWarning, match="same decision"):
        assert (
            make_fairness_scorer(mode=mode, allow_constant=True)(
                constant, X, Y, sensitive_features=GROUP
            )
            > 0.4
        )
    with pytest.warns(UndefinedFairnessWarning):
        assert scorer(LogisticRegression().fit(X, Y), X, Y, sensitive_features=0 * GROUP) == -1e6


def test_routed_controls_and_aliases_in_a_multi_metric_dict():
    control = np.arange(3000) % 2
    scoring = {
        "accuracy": "accuracy",
        "p": make_fairness_scorer(),
        "other": make_fairness_scorer().set_score_request(
            sensitive_features="site", control_features=False
        ),
    }
    params = {"sensitive_features": GROUP, "control_features": control, "site": control}
    model = clone(MODEL).set_params(**FAIR)
    with config_context(enable_metadata_routing=True):
        run = cross_validate(
            model,
            X,
            Y,
            scoring=scoring,
            params=params,
            cv=2,
            return_estimator=True,
            return_indices=True,
        )
    test, rows = WassersteinFairnessTest(run["estimator"][0]), run["indices"]["test"][0]
    assert run["test_p"][0] == test.fit(X[rows], Y[rows], GROUP[rows], control[rows]).pvalue_
    assert run["test_other"][0] == test.fit(X[rows], Y[rows], control[rows]).pvalue_


def test_nested_and_inside_a_pipeline():
    search = GridSearchCV(
        MODEL,
        GRID,
        scoring=make_fairness_scorer(mode="filter", **STRICT),
        cv=2,
        error_score="raise",
    )
    with config_context(enable_metadata_routing=True):
        run = cross_validate(
            Pipeline([("search", search)]),
            X,
            Y,
            scoring=make_fairness_scorer(),
            params={"sensitive_features": GROUP},
            cv=2,
            return_estimator=True,
            error_score="raise",
        )
    assert [pipeline[-1].best_params_ for pipeline in run["estimator"]] == [FAIR, FAIR]
    assert (run["test_score"] > 0.001).all()


def test_missing_groups_are_an_error():
    with pytest.raises(ValueError, match=r"No groups.*enable_metadata_routing"):
        GridSearchCV(MODEL, GRID, scoring=make_fairness_scorer(), error_score="raise").fit(X, Y)


@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_weights_in_a_search():
    def search(scorer, model):
        scoring = {"p": scorer, "also": scorer}
        grid = GridSearchCV(model, {}, scoring=scoring, refit=False, cv=2, error_score="raise")
        return grid.fit(np.column_stack([X, GROUP]), Y, sample_weight=1 + Y).cv_results_[
            "mean_test_p"
        ]

    scorer = make_fairness_scorer(sensitive_columns=3)
    unrouted = search(scorer, LogisticRegression())
    with config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
            search(scorer, model)
        assert search(scorer.set_score_request(sample_weight=False), model) == unrouted
    with pytest.raises(ValueError, match="sample_weight=False"):
        scorer.set_score_request(sample_weight=True)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "best"},
        {"scoring": "acuracy"},
        {"scoring": ["accuracy"]},
        {"penalty": -1},
        {"failure_score": -np.inf},
        {"allow_constant": "no"},
        {"sensitive_columns": 1.5},
        {"criterion": "fair"},
        {"cost": "l7"},
        {"tolerence": 0.1},
        {"sensitive_features": [0, 1]},
    ],
)
def test_wrong_options_fail_when_the_scorer_is_made(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        make_fairness_scorer(**options)


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_the_default_score_is_accuracy_on_all_rows(pos_label):
    y = np.array(["no", "yes"])[Y]
    model = clone(MODEL).set_params(**FAIR).fit(X, y)
    scorer = make_fairness_scorer(
        mode="filter", alpha=0.001, pos_label=pos_label, nan_policy="omit"
    )
    assert scorer(model, X, y, sensitive_features=[None, *GROUP[1:]]) == model.score(X, y)


@pytest.mark.parametrize("cost", ["score", "l2"])
def test_a_multiclass_model_gets_its_accuracy_on_a_fold_that_lacks_a_class(cost):
    rows, classes = make_classification(600, 6, n_informative=4, n_classes=3, random_state=0)
    model = LogisticRegression().fit(rows, classes)
    rows, classes = rows[classes < 2], classes[classes < 2]
    scorer = make_fairness_scorer(
        mode="filter", criterion="demographic_parity", pos_label=1, cost=cost
    )
    score = scorer(model, rows, classes, sensitive_features=np.arange(len(rows)) % 2)
    assert score == pytest.approx(model.score(rows, classes))
