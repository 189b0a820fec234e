import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from sklearn import decomposition, feature_selection, linear_model, preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.random_projection import SparseRandomProjection
from sklearn.svm import SVC, LinearSVC

from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances
from tests.distance._support import (
    CATEGORIES,
    NORMS,
    NUMBERS,
    assert_attained,
    assert_attained_by_people,
    encoded,
    make_numbers,
    make_people,
)

X, y = make_numbers()


def shortest_unit_rise(slope, norm):
    """The least norm of a step v with slope @ v = 1, found without the dual norm."""
    n = len(slope)
    if norm == 2:
        return np.linalg.norm(np.linalg.lstsq(slope[None], [1.0])[0])
    bound = np.eye(n) if norm == 1 else np.ones((n, 1))
    width = bound.shape[1]
    return linprog(
        np.r_[np.zeros(n), np.ones(width)],
        A_ub=np.block([[np.eye(n), -bound], [-np.eye(n), -bound]]),
        b_ub=np.zeros(2 * n),
        A_eq=[np.r_[slope, np.zeros(width)]],
        b_eq=[1.0],
        bounds=(None, None),
    ).fun


def probed_slope(model, row):
    return model.decision_function(row + np.eye(len(row))) - model.decision_function([row])


def assert_exact(model, fixed=()):
    slope = np.delete(probed_slope(model, X[0]), list(fixed))
    for name, norm in NORMS.items():
        result = boundary_distance(model, X, cost=FeatureCost(name, immutable=fixed))
        expected = np.abs(model.decision_function(X)) * shortest_unit_rise(slope, norm)
        np.testing.assert_allclose(result.distance, expected, rtol=1e-6)
        np.testing.assert_array_equal(result.points[:, list(fixed)], X[:, list(fixed)])
        assert result.exact
        assert_attained(model, X, result, norm)
    assert measure_distances(model, X, cost="auto").cost == "l2"


@pytest.mark.parametrize(
    "model",
    [
        LinearDiscriminantAnalysis(),
        LinearSVC(),
        SVC(kernel="linear"),
        linear_model.Perceptron(),
        linear_model.RidgeClassifier(),
        linear_model.SGDClassifier(random_state=0),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2),
    ],
)
def test_linear_models(model):
    assert_exact(model.fit(X, y))


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler(with_std=False), "passthrough", preprocessing.FunctionTransformer()],
        [preprocessing.MinMaxScaler((-3, 2)), preprocessing.MaxAbsScaler()],
        [SimpleImputer(add_indicator=True), preprocessing.RobustScaler()],
        [make_pipeline(StandardScaler(), decomposition.PCA(3, whiten=True))],
        [decomposition.IncrementalPCA(3), decomposition.TruncatedSVD(2, random_state=0)],
        [decomposition.FastICA(2, tol=0.1, random_state=0)],
        [SparseRandomProjection(3, random_state=0)],
        [feature_selection.SelectKBest(k=3), feature_selection.VarianceThreshold()],
        [FrozenEstimator(StandardScaler().fit(3 * X))],
        [
            FeatureUnion(
                [("pca", decomposition.PCA(1)), ("raw", "passthrough"), ("none", "drop")],
                transformer_weights={"pca": 3},
            )
        ],
        [
            ColumnTransformer(
                [("a", StandardScaler(), slice(0, 2)), ("b", "drop", [-1]), ("c", "drop", [])],
                remainder=preprocessing.MinMaxScaler(),
                transformer_weights={"a": 0.5},
            )
        ],
    ],
)
def test_behind_affine_steps(steps):
    assert_exact(make_pipeline(*steps, LogisticRegression()).fit(X, y), fixed=[1])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(seed=st.integers(0, 999), fixed=st.sets(st.integers(0, 3), max_size=3))
def test_any_weights_and_fixed_columns(seed, fixed):
    rng = np.random.default_rng(seed)
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = rng.normal(size=(1, 4)), rng.normal(size=1)
    assert_exact(model, sorted(fixed))


@pytest.mark.parametrize("pos_label", [0, 1])
@pytest.mark.parametrize(
    "inner",
    [
        LogisticRegression(),
        LinearDiscriminantAnalysis(),
        linear_model.SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0),
    ],
)
def test_threshold_on_probabilities(inner, pos_label):
    model = FixedThresholdClassifier(
        make_pipeline(StandardScaler(), inner), threshold=0.7, pos_label=pos_label
    ).fit(X, y)
    result = boundary_distance(model, X)
    assert result.exact
    assert_attained(model, X, result, 2)
    np.testing.assert_allclose(model.predict_proba(result.points)[:, pos_label], 0.7)


def test_rows_on_the_boundary():
    model = LogisticRegression().fit(X, y)
    model.coef_, model.intercept_ = np.array([[1.0, -1.0, 0, 0]]), np.zeros(1)
    rows = np.array([[0, 0, 0, 0], [2, 2, 5, 5]])
    result = boundary_distance(model, rows)
    assert result.distance.tolist() == [0, 0]
    assert model.predict(result.points).tolist() == [1, 1]
    assert np.isinf(measure_distances(model, rows, cost="l2", fixed=[0, 1]).distance).all()


@pytest.mark.parametrize("cost", ["auto", "l1"])
def test_every_column_fixed(cost):
    result = measure_distances(LogisticRegression().fit(X, y), X, cost=cost, fixed=range(4))
    assert np.isinf(result.distance).all()
    assert result.exact
    assert "for 120 of 120 rows" in result.caveats[0].text


class Squaring(StandardScaler):
    def transform(self, X):
        return super().transform(X) ** 2


@pytest.mark.parametrize(
    "step",
    [
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.Normalizer(),
        preprocessing.FunctionTransformer(np.tanh),
        SimpleImputer(missing_values=0),
        Squaring(),
        make_column_transformer((preprocessing.PowerTransformer(), [0]), remainder="passthrough"),
    ],
)
def test_steps_that_only_look_affine(step):
    model = make_pipeline(step, LogisticRegression()).fit(X, y)
    assert measure_distances(model, X, cost="auto").cost == "score"


def test_missing_values_stay_missing():
    holey = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    holey[0] = np.nan
    model = make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression()).fit(holey, y)
    assert measure_distances(model, holey, cost="auto").cost == "score"
    result = boundary_distance(model, holey)
    np.testing.assert_array_equal(np.isnan(result.points), np.isnan(holey))
    assert_attained(model, holey, result, 2)
    slope = probed_slope(model, X[0])
    rise = [shortest_unit_rise(slope[~np.isnan(row)], 2) for row in holey[1:]]
    expected = np.abs(model.decision_function(holey)) * [np.inf, *rise]
    np.testing.assert_allclose(result.distance, expected, rtol=1e-6)


@pytest.mark.parametrize("norm", NORMS.values())
@pytest.mark.parametrize("immutable", [[], ["sex"], ["age", "income"]])
@pytest.mark.parametrize("options", [{}, {"drop": "first"}, {"max_categories": 2}])
def test_mixed_cost_against_every_choice_of_categories(options, immutable, norm):
    frame, y = make_people()
    model = encoded(LogisticRegression(), **options).fit(frame, y)
    cost = FeatureCost(norm, scale="std", delta=0.4, immutable=immutable)
    result = boundary_distance(model, frame, cost=cost)

    unit = frame[NUMBERS].std(ddof=0)
    score = model.decision_function(frame)
    shifted = [frame.assign(**{name: frame[name] + unit[name]}) for name in NUMBERS]
    slope = np.array([model.decision_function(rows)[0] - score[0] for rows in shifted])
    rise = np.inf if "age" in immutable else shortest_unit_rise(slope, norm)
    expected = np.abs(score) * rise
    free = [name for name in CATEGORIES if name not in immutable]
    for choice in itertools.product(*(frame[name].unique() for name in free)):
        changed = frame.assign(**dict(zip(free, choice, strict=True)))
        left = model.decision_function(changed) * np.sign(score)
        expected = np.minimum(expected, 0.4 + np.where(left < 0, 0, left * rise))

    np.testing.assert_allclose(result.distance, expected, rtol=1e-6)
    assert result.exact
    assert_attained_by_people(model, frame, result, norm, unit=unit, delta=0.4)
    pd.testing.assert_frame_equal(result.points[immutable], frame[immutable])


def test_columns_chosen_by_name_may_be_reordered_or_unused():
    frame, y = make_people()
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")),
        (OneHotEncoder(), slice("job", "job")),
    )
    model = make_pipeline(columns, LogisticRegression()).fit(frame, y)
    shuffled = frame.assign(id=[f"row {i}" for i in range(len(frame))]).iloc[:, ::-1]
    np.testing.assert_allclose(
        boundary_distance(model, shuffled).distance, boundary_distance(model, frame).distance
    )
