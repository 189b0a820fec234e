import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import Pipeline

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    NoFairModelError,
    WassersteinFairnessTest,
    make_fairness_scorer,
)
from sklearn_wfair.model_selection._format import _as_short_texts
from sklearn_wfair.model_selection._pooling import _on_common_scale
from tests.model_selection.problem import FAIR, GRID, GROUP, MODEL, UNFAIR, X, Y
from tests.samples import audit

SEARCH = GridSearchCV(MODEL, GRID, cv=3)


@pytest.mark.parametrize(
    "search",
    [
        SEARCH,
        GridSearchCV(MODEL, GRID, cv=3, scoring=["f1", "accuracy"], refit="accuracy", n_jobs=2),
        RandomizedSearchCV(MODEL, GRID, n_iter=4, cv=3, random_state=0),
        HalvingGridSearchCV(MODEL, GRID, cv=3, factor=2, random_state=0),
    ],
)
@pytest.mark.parametrize("routing", [False, True])
def test_picks_the_accurate_fair_model(search, routing):
    with config_context(enable_metadata_routing=routing):
        fair = FairSearchCV(search).fit(X, Y, sensitive_features=GROUP)
    assert fair.best_params_ == fair.results_["params"][fair.best_index_] == FAIR
    assert len(pd.DataFrame(fair.results_)) == 4
    np.testing.assert_array_equal(
        fair.predict_proba(X), clone(MODEL).set_params(**FAIR).fit(X, Y).predict_proba(X)
    )
    assert not hasattr(search, "cv_results_")


def test_the_table_holds_the_searchs_scores_and_one_pooled_test():
    fair, bare = FairSearchCV(SEARCH).fit(X, Y, GROUP), clone(SEARCH).fit(X, Y)
    assert bare.best_params_ == UNFAIR
    assert fair.results_["score"] == pytest.approx(bare.cv_results_["mean_test_score"])
    assert fair.best_score_ == fair.results_["score"][3]
    assert fair.results_["constant"].tolist() == [True, False, False, False]
    assert fair.results_["passed"][[0, 1, 3]].tolist() == [False, False, True]
    for row, params in ((1, UNFAIR), (3, FAIR)):
        scores = cross_val_predict(
            clone(MODEL).set_params(**params), X, Y, cv=3, method="decision_function"
        )
        pooled = audit(Y, scores, GROUP)
        assert fair.results_["gap"][row] == pytest.approx(pooled.gap)
        assert fair.results_["pvalue"][row] == pytest.approx(pooled.pvalue, abs=0)


def test_folds_are_put_on_a_common_scale():
    distances = np.append(np.arange(21.0), np.inf)
    first, second = _on_common_scale([distances, 1000 * distances])
    np.testing.assert_allclose(first, second)


def test_none_passes():
    search = GridSearchCV(MODEL, [GRID[0], {"keep__columns": [(1,), (0, 1)]}], cv=3)
    with pytest.raises(
        NoFairModelError, match=r"(?s)Nearest misses:\n.*\(0, 1\).*gap.*What to try"
    ):
        FairSearchCV(search).fit(X, Y, GROUP)
    with pytest.warns(FairnessWarning, match="No candidate passed"):
        closest = FairSearchCV(search, on_failure="closest").fit(X, Y, GROUP)
    assert closest.best_params_ == UNFAIR
    assert "No candidate passed" in closest.notes_[-1]
    assert FairSearchCV(search, allow_constant=True).fit(X, Y, GROUP).best_index_ == 0


def test_requiring_satisfied():
    fair = FairSearchCV(SEARCH, require="satisfied", tolerance=0.1).fit(X, Y, GROUP)
    assert (fair.best_params_, fair.results_["verdict"][3]) == (FAIR, "satisfied")
    with pytest.raises(NoFairModelError, match="more rows"):
        clone(fair).fit(X[:200], Y[:200], GROUP[:200])
    with pytest.raises(ValueError, match="needs a tolerance"):
        FairSearchCV(SEARCH, require="satisfied").fit(X, Y, GROUP)


def test_missing_groups_are_an_error():
    with pytest.raises(ValueError, match="No groups"):
        FairSearchCV(SEARCH).fit(X, Y)


def test_overlapping_folds_are_refused_and_partial_ones_are_not():
    search = GridSearchCV(MODEL, GRID, cv=ShuffleSplit(4, random_state=0))
    with pytest.raises(ValueError, match="overlap"):
        FairSearchCV(search).fit(X, Y, GROUP)
    assert FairSearchCV(search, cv=TimeSeriesSplit(3)).fit(X, Y, GROUP).best_params_ == FAIR


@pytest.mark.parametrize("routing", [False, True])
def test_groups_and_fit_parameters_are_forwarded(routing):
    site, weights = np.arange(3000) % 7, np.where(Y, 3.0, 1.0)
    with config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        if routing:
            model.set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        params = {"groups": site, "sample_weight": weights}
        search = GridSearchCV(model, {}, cv=GroupKFold(3))
        with (
            pytest.warns(FairnessWarning, match="sample_weight was not used"),
            pytest.warns(FairnessWarning, match="treats rows as independent"),
        ):
            fair = FairSearchCV(search).fit(X[:, :1], Y, GROUP, **params)
    scores = []
    for train, test in GroupKFold(3).split(X, Y, site):
        fitted = LogisticRegression().fit(X[train, :1], Y[train], weights[train])
        scores.append(fitted.score(X[test, :1], Y[test], None if routing else weights[test]))
    assert fair.best_score_ == pytest.approx(np.mean(scores))
    np.testing.assert_allclose(fair.best_estimator_.coef_, model.fit(X[:, :1], Y, weights).coef_)


def test_nested_in_a_pipeline_with_a_fairness_scorer():
    search = clone(SEARCH).set_params(scoring=make_fairness_scorer(mode="penalty"))
    with config_context(enable_metadata_routing=True):
        run = cross_validate(
            Pipeline([("search", FairSearchCV(search, alpha=0.001))]),
            X,
            Y,
            params={"sensitive_features": GROUP},
            cv=2,
            return_estimator=True,
            error_score="raise",
        )
    assert [pipeline[-1].best_params_ for pipeline in run["estimator"]] == [FAIR, FAIR]


def test_halving_over_a_parameter_compares_candidates_at_one_budget():
    forest = RandomForestClassifier(random_state=0)
    search = HalvingGridSearchCV(
        forest,
        {"max_depth": [1, 2, 3]},
        resource="n_estimators",
        min_resources=2,
        max_resources=6,
        cv=2,
    )
    fair = FairSearchCV(search, alpha=0.001).fit(X[:, :1], Y, GROUP)
    assert list(fair.results_["params"]) == [{"max_depth": d, "n_estimators": 6} for d in (1, 2, 3)]


def test_candidates_that_cannot_be_trained():
    search = GridSearchCV(MODEL, {"keep__columns": [(9,), (0,)]}, cv=2)
    with pytest.warns(FitFailedWarning, match="1 of 2"):
        assert FairSearchCV(search).fit(X, Y, GROUP).results_["passed"].tolist() == [False, True]
    for changes in ({"error_score": "raise"}, {"param_grid": {"keep__columns": [(9,)]}}):
        with pytest.raises(IndexError):
            FairSearchCV(clone(search).set_params(**changes)).fit(X, Y, GROUP)


def test_progress(capsys):
    FairSearchCV(SEARCH).fit(X, Y, GROUP)
    assert capsys.readouterr().err == ""
    FairSearchCV(SEARCH, verbose=1).fit(X, Y, GROUP)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:::distributed", "ignore:::tornado", "ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_same_answer():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        remote = FairSearchCV(SEARCH, n_jobs=-1).fit(X, Y, GROUP)
    assert stream.data
    here = FairSearchCV(SEARCH).fit(X, Y, GROUP)
    for column in ("score", "pvalue", "gap", "passed"):
        np.testing.assert_array_equal(remote.results_[column], here.results_[column])


@pytest.mark.parametrize("routing", [False, True])
def test_search_then_audit_on_held_out_rows_in_one_step(routing):
    with config_context(enable_metadata_routing=routing):
        test = WassersteinFairnessTest(FairSearchCV(SEARCH, alpha=0.001)).fit(X, Y, GROUP)
    assert (test.estimator_.best_params_, test.result_.n_samples) == (FAIR, 900)


def test_long_parameters_that_begin_alike_stay_apart_in_the_stored_search():
    first, second = ("step " * 100 + ending for ending in ("one", "two"))
    texts = _as_short_texts([{"model": first}, {"model": second}, {"model": first}, {"model": 1}])
    short = texts[0]["model"]
    assert len(short) < len(first)
    assert [each["model"] for each in texts] == [short, f"{short} (variant 2)", short, "1"]
