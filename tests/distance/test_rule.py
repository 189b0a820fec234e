import pickle

import numpy as np
import pytest
from lightgbm import LGBMClassifier, early_stopping
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, StackingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_wfair.distance import boundary_distance
from sklearn_wfair.distance._measure import measure_distances
from sklearn_wfair.distance._models._decision_rule import model_scores
from tests.distance._support import make_numbers

X, y = make_numbers()
LABELS = np.array(["no", "yes"])[y]


def assert_scores(model, expected, rows=X):
    result = measure_distances(model, rows, cost="score")
    np.testing.assert_array_equal(result.predicted, model.predict(rows))
    np.testing.assert_allclose(result.distance, np.abs(expected), atol=1e-7)
    assert result.distance.dtype == np.float64


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(LogisticRegression(), cv=2),
        CalibratedClassifierCV(SVC(), method="isotonic", cv=2),
        RandomForestClassifier(4, random_state=0),
        BaggingClassifier(LogisticRegression(), max_samples=12, random_state=0),
        XGBClassifier(n_estimators=5, n_jobs=1),
        DummyClassifier(),
        DummyClassifier(strategy="constant", constant=0),
    ],
)
def test_probabilities_meet_one_half(model):
    model.fit(X, y)
    assert_scores(model, model.predict_proba(X)[:, 1] - 0.5)


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
@pytest.mark.filterwarnings("ignore:.*prob[AB]_.*:FutureWarning")
@pytest.mark.skipif("probability" not in SVC().get_params(), reason="SVC has no probabilities")
def test_svc_whose_probabilities_disagree_with_predict():
    skewed = y & (X[:, 1] > 1)
    model = SVC(probability=True, class_weight={0: 1, 1: 10}, random_state=0).fit(X, skewed)
    assert np.any(model.predict_proba(X).argmax(axis=1) != model.predict(X))
    assert_scores(model, model.decision_function(X))
    by_probability = FixedThresholdClassifier(FrozenEstimator(model)).fit(X, skewed)
    assert_scores(by_probability, model.predict_proba(X)[:, 1] - 0.5)


@pytest.mark.filterwarnings("ignore:.*eval_set.* is deprecated")
def test_boosters_that_stopped_early():
    held_out = [make_numbers(seed=0, n_rows=60)]
    xgb = XGBClassifier(n_estimators=50, early_stopping_rounds=3, n_jobs=1)
    xgb.fit(X, y, eval_set=held_out, verbose=False)
    assert xgb.best_iteration < 49
    assert_scores(xgb, xgb.predict_proba(X)[:, 1] - 0.5)
    lgbm = LGBMClassifier(n_estimators=50, verbose=-1, n_jobs=1)
    lgbm.fit(X, y, eval_set=held_out, callbacks=[early_stopping(3, verbose=False)])
    assert lgbm.best_iteration_ < 50
    assert_scores(lgbm, lgbm.predict(X, raw_score=True))


@pytest.mark.parametrize("pos_label", [None, "no", "yes"])
@pytest.mark.parametrize("response", ["auto", "predict_proba", "decision_function"])
def test_fixed_threshold(response, pos_label):
    model = FixedThresholdClassifier(
        LogisticRegression(), threshold=0.3, response_method=response, pos_label=pos_label
    ).fit(X, LABELS)
    if response == "decision_function":
        score = model.decision_function(X) * (-1 if pos_label == "no" else 1)
    else:
        score = model.predict_proba(X)[:, int(pos_label != "no")]
    assert_scores(model, score - 0.3)


@pytest.mark.parametrize("pos_label", ["no", "yes"])
def test_tuned_threshold_even_when_the_rows_do_not_reveal_its_direction(pos_label):
    scoring = make_scorer(f1_score, pos_label=pos_label)
    model = TunedThresholdClassifierCV(LogisticRegression(), scoring=scoring, cv=2, thresholds=20)
    model.fit(X, LABELS)
    before = pickle.dumps(model)
    margin = model.predict_proba(X)[:, int(pos_label == "yes")] - model.best_threshold_
    assert_scores(model, margin)
    assert_scores(model, margin[[margin.argmax()]], X[[margin.argmax()]])
    assert pickle.dumps(model) == before


def test_outermost_threshold_decides_through_any_nesting():
    inner = make_pipeline(
        StandardScaler(), FixedThresholdClassifier(LogisticRegression(), threshold=0.8)
    )
    search = GridSearchCV(inner, {"standardscaler__with_mean": [True, False]}, cv=2).fit(X, LABELS)
    assert_scores(FrozenEstimator(search), search.predict_proba(X)[:, 1] - 0.8)
    outer = FixedThresholdClassifier(FrozenEstimator(search), threshold=0.35, pos_label="no")
    assert_scores(outer.fit(X, LABELS), search.predict_proba(X)[:, 0] - 0.35)


class Reversing(GridSearchCV):
    def predict(self, X):
        return 1 - super().predict(X)


def test_search_with_its_own_predict_is_not_trusted():
    search = Reversing(LogisticRegression(), {"fit_intercept": [True]}, cv=2).fit(X, y)
    with pytest.raises(ValueError, match="on 120 of 120 rows"):
        measure_distances(search, X, cost="auto")


def test_pipeline_transforms_once():
    calls = []
    counter = FunctionTransformer(lambda rows: calls.append(len(rows)) or rows)
    model = make_pipeline(counter, LogisticRegression()).fit(X, y)
    calls.clear()
    measure_distances(model, X, cost="auto")
    assert calls == [len(X)]


class Strict(LogisticRegression):
    def predict(self, X):
        return (self.decision_function(X) > 1).astype(int)


class Holey(LogisticRegression):
    def decision_function(self, X):
        return np.r_[np.nan, np.nan, super().decision_function(X)[2:]]


@pytest.mark.parametrize("cost", ["auto", "score"])
def test_scores_that_do_not_explain_predict(cost):
    model = Strict().fit(X, y)
    n_wrong = np.sum((model.decision_function(X) > 0) != model.predict(X))
    with pytest.raises(ValueError, match=f"disagrees .* on {n_wrong} of 120 rows"):
        measure_distances(model, X, cost=cost)
    with pytest.raises(ValueError, match="NaN for 2 of 120 rows"):
        measure_distances(Holey().fit(X, y), X, cost=cost)
    with pytest.raises(ValueError, match="neither decision_function nor predict_proba"):
        measure_distances(
            OutputCodeClassifier(LogisticRegression(), random_state=0).fit(X, y), X, cost=cost
        )


@pytest.mark.parametrize("cost", ["auto", "l2"])
def test_model_that_knows_one_class(cost):
    result = measure_distances(DecisionTreeClassifier().fit(X, np.ones(len(X))), X, cost=cost)
    assert np.isinf(result.distance).all()


def test_models_that_are_not_fitted_binary_classifiers():
    with pytest.raises(NotFittedError):
        measure_distances(LogisticRegression(), X, cost="auto")
    with pytest.raises(ValueError, match="LinearRegression, which has no classes_"):
        measure_distances(LinearRegression().fit(X, y), X, cost="auto")
    with pytest.raises(ValueError, match=r"binary .* \[0 1 2\]"):
        measure_distances(LogisticRegression().fit(X, np.arange(len(X)) % 3), X, cost="auto")


def bagging():
    return BaggingClassifier(LogisticRegression(), max_samples=12, random_state=0)


@pytest.mark.parametrize(
    "model",
    [
        bagging(),
        make_pipeline(StandardScaler(), bagging()),
        StackingClassifier([("linear", LogisticRegression())], bagging(), cv=2),
    ],
)
def test_bagging_has_the_same_score_in_every_batch(model):
    expected = model.fit(X, y).predict_proba(X)[:, 1] - 0.5
    # On these rows alone, the decision function would also explain predict.
    clear = np.flatnonzero((model.decision_function(X) > 0) == model.predict(X))[:20]
    assert_scores(model, expected[clear], X[clear])


def test_nearest_centroid_with_unequal_scales():
    rows = X * [1, 30, 0.1, 5]
    model = NearestCentroid().fit(rows, y)
    assert np.any((model.decision_function(rows) > 0) != model.predict(rows))
    normal = model.centroids_[1] - model.centroids_[0]
    to_bisector = np.abs((rows - model.centroids_.mean(axis=0)) @ normal) / np.linalg.norm(normal)
    np.testing.assert_allclose(
        measure_distances(model, rows, cost="auto").distance, to_bisector, rtol=1e-6
    )
    assert np.all(model.predict(boundary_distance(model, rows).points) != model.predict(rows))

    model = NearestCentroid(metric="manhattan").fit(rows, y)
    to_each = np.abs(rows[:, None] - model.centroids_).sum(axis=2)
    assert_scores(model, to_each[:, 0] - to_each[:, 1], rows)


def test_model_scores_are_signed_for_the_second_class():
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.3, pos_label="no")
    predicted, margin = model_scores(model.fit(X, LABELS), X)
    np.testing.assert_array_equal(predicted, model.predict(X))
    np.testing.assert_allclose(margin, 0.3 - model.predict_proba(X)[:, 0], atol=1e-12)
    with pytest.raises(ValueError, match="disagrees"):
        model_scores(Strict().fit(X, y), X)
