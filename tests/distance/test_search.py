import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.datasets import make_moons
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder
from sklearn.svm import SVC

from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances, move
from tests.distance._support import (
    NORMS,
    assert_attained,
    assert_attained_by_people,
    encoded,
    make_numbers,
    make_people,
)
from tests.oracles.distances import TreeProgram, grid_distances, multistart_distance
from tests.oracles.sealed import Sealed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_numbers(n_rows=150, n_features=10)


def network():
    return MLPClassifier((12,), learning_rate_init=0.02, max_iter=80, random_state=0)


@pytest.mark.parametrize(
    ("model", "bound"),
    [
        (SVC(gamma=2), 1.05),
        (FixedThresholdClassifier(network(), threshold=0.3), 1.05),
        (KNeighborsClassifier(4), 1.25),
        (HistGradientBoostingClassifier(max_iter=10), 1.25),
    ],
)
def test_against_a_grid_in_two_dimensions(model, bound):
    moons, side = make_moons(120, noise=0.25, random_state=0)
    rows = moons[:24]
    for norm, truth in grid_distances(model.fit(moons, side), moons, rows, size=300).items():
        result = boundary_distance(model, rows, cost=FeatureCost(norm))
        assert result.distance.sum() <= bound * truth.sum()
        assert not result.exact
        assert_attained(model, rows, result, norm)


@pytest.mark.parametrize("norm", NORMS.values())
@pytest.mark.parametrize("model", [SVC(), network()])
def test_against_many_starts_in_ten_dimensions(model, norm):
    labels = model.fit(X, y).predict(X)
    margin = getattr(model, "decision_function", lambda Z: logit(model.predict_proba(Z)[:, 1]))
    truth = [
        multistart_distance(margin, X[i], norm, np.r_[X[[i]], X[labels != labels[i]][:3]])
        for i in range(4)
    ]
    result = boundary_distance(model, X[:16], cost=FeatureCost(norm))
    assert result.distance[:4].sum() <= 1.05 * np.sum(truth) < np.inf
    assert_attained(model, X[:16], result, norm)


@pytest.mark.parametrize("norm", NORMS.values())
def test_sealed_boosting_against_a_milp(norm):
    model = GradientBoostingClassifier(n_estimators=12, max_depth=2, random_state=0).fit(X, y)
    program = TreeProgram(model)
    truth = np.array([program.distance(row, norm) for row in X[:8]])
    found = boundary_distance(Sealed(model), X[:20], cost=FeatureCost(norm)).distance[:8]
    assert np.all(found >= truth - 1e-6)
    assert found.sum() <= 1.25 * truth.sum()


@pytest.mark.parametrize("norm", NORMS.values())
def test_model_with_no_score(norm):
    model = LogisticRegression().fit(X, y)
    cost = FeatureCost(norm, immutable=[2])
    truth = boundary_distance(model, X[:20], cost=cost).distance
    result = boundary_distance(Sealed(model, with_scores=False), X[:20], cost=cost)
    assert np.all(result.distance >= truth)
    assert result.distance.sum() <= 1.25 * truth.sum()
    np.testing.assert_array_equal(result.points[:, 2], X[:20, 2])


@pytest.mark.parametrize("immutable", [["sex"], ["age", "income"]])
def test_sealed_pipeline_with_categories(immutable):
    frame, y = make_people(n_rows=40)
    model = encoded(LogisticRegression()).fit(frame, y)
    cost = FeatureCost(scale={"age": 15, "income": 15}, delta=0.3, immutable=immutable)
    truth = boundary_distance(model, frame, cost=cost).distance
    result = boundary_distance(Sealed(model), frame, cost=cost)
    np.testing.assert_allclose(result.distance, truth, rtol=0.05)
    assert_attained_by_people(model, frame, result, 2, unit=15, delta=0.3)
    pd.testing.assert_frame_equal(result.points[immutable], frame[immutable])


@pytest.mark.parametrize("model", [LogisticRegression(), SVC()])
def test_only_needed_categories_change(model):
    rows = np.random.default_rng(0).choice(list("abcde"), size=(200, 4))
    model = make_pipeline(OneHotEncoder(), model).fit(rows, rows[:, 0] < "c")
    result = boundary_distance(model, rows[:30], cost=FeatureCost(delta=2))
    assert result.distance.tolist() == [2] * 30
    assert np.all((result.points != rows[:30]) == [True, False, False, False])


def test_categories_that_histogram_boosting_reads_itself():
    frame, y = make_people(n_rows=100)
    frame = frame.astype({"job": "category", "sex": "category"})
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=0.5).fit(frame, y)
    result = boundary_distance(model, frame[:12], cost=FeatureCost(1, delta=3))
    assert np.isfinite(result.distance).all()
    assert_attained_by_people(model, frame[:12], result, 1, delta=3)


class Vetoing(LogisticRegression):
    """Agrees with its score on every row of the test, but not beyond the line x0 = 0."""

    def predict(self, X):
        return super().predict(X) * (np.asarray(X)[:, 0] > 0)


def test_predict_overrules_a_score_that_misleads():
    model = Vetoing().fit(X[:, :2], y)
    model.coef_, model.intercept_ = np.array([[0.0, 1.0]]), np.zeros(1)
    rows = np.array([[-3.0, -4.0], [5.0, 1.0]])
    result = boundary_distance(model, rows)
    assert not result.exact
    assert 5 <= result.distance[0] <= 5 * 1.25
    assert_attained(model, rows, result, 2)


def test_clipping_scaler_is_searched():
    model = make_pipeline(MinMaxScaler(clip=True), LogisticRegression()).fit([[0], [1]], [0, 1])
    result = boundary_distance(model, np.array([[-7.0], [0.2], [4.0]]))
    np.testing.assert_allclose(result.distance, [7.5, 0.3, 3.5], rtol=1e-3)


def test_search_stays_where_a_logarithm_is_defined():
    rows = np.exp(X[:30, :3])
    model = make_pipeline(FunctionTransformer(np.log), LogisticRegression()).fit(rows, y[:30])
    result = boundary_distance(model, rows)
    assert np.isfinite(result.distance).all()
    assert_attained(model, rows, result, 2)


def test_a_model_that_refuses_made_up_points_gets_advice():
    def only_whole_sums(rows):
        if np.ptp(rows.sum(axis=1)) > 0.1:
            raise KeyError("shares must add up")
        return rows

    share = np.linspace(0, 1, 200)
    rows = np.column_stack([share, 1 - share])
    model = make_pipeline(FunctionTransformer(only_whole_sums), SVC()).fit(rows, share > 0.5)
    with pytest.raises(ValueError, match=r"(?s)shares must add up.*FeatureCost's categorical"):
        boundary_distance(model, rows)


def test_failed_search_is_counted_apart_from_proof():
    result = boundary_distance(DummyClassifier().fit(X, y), X[:5])
    assert np.isinf(result.distance).all()
    assert not result.exact
    np.testing.assert_array_equal(result.points, X[:5])
    assert "found no point with the other decision for 5 of 5 rows" in result.notes[-1]


def test_too_many_columns_to_search():
    wide = np.tile(X[:20], 51)
    with pytest.raises(ValueError, match=r'got 510\. Use cost="score"'):
        boundary_distance(SVC().fit(wide, y[:20]), wide)


def test_answers_depend_on_neither_workers_nor_rows_asked_for(capsys):
    model = network().fit(X, y)
    expected = measure_distances(model, X, cost="l2").distance
    assert capsys.readouterr().err == ""
    rows = np.array([140, 7])
    with joblib.parallel_config("threading"):
        moves = move(model, X, rows, cost="l2", n_jobs=2, verbose=1)
    np.testing.assert_array_equal(moves.distance, expected[rows])
    assert "2/2" in capsys.readouterr().err
