"""How columns are named and read."""

from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from sklearn_wfair._inputs._containers import select_columns
from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances, move
from tests.distance._support import make_numbers

X, y = make_numbers(n_features=3)
MODEL = LogisticRegression().fit(X, y)
SHUFFLED = pd.DataFrame(X, columns=[2, 0, 1])


def distances(rows, **options):
    return boundary_distance(MODEL, rows, cost=FeatureCost(**options)).distance


@pytest.mark.parametrize(
    "options",
    [
        {"immutable": [0]},
        {"categorical": [0]},
        {"scale": {0: 2}},
        {"bounds": {0: (0, 1)}},
        {"step": {0: 1}},
        {"direction": {0: 1}},
        {"one_hot": [[0, 1]]},
    ],
)
def test_an_integer_that_is_both_a_name_and_a_position_is_refused(options):
    with pytest.raises(ValueError, match=f"In {next(iter(options))}, 0 is both the name"):
        distances(SHUFFLED, **options)


def test_sensitive_columns_follow_the_same_rule():
    with pytest.raises(ValueError, match="In sensitive_columns, 0 is both the name"):
        select_columns(SHUFFLED, 0)
    np.testing.assert_array_equal(select_columns(SHUFFLED, "0")[0].values, X[:, 1])


@pytest.mark.parametrize(
    ("labels", "key"),
    [([2, 0, 1], "0"), ([10, 20, 30], 20), ([10, 20, 30], 1), ([2, 1, 0], 1), ([2, 0, 1], -2)],
)
def test_unambiguous_keys(labels, key):
    rows = pd.DataFrame(X, columns=labels)
    np.testing.assert_allclose(distances(rows, immutable=[key]), distances(X, immutable=[1]))


def test_a_series_of_units_goes_by_label():
    expected = distances(X, scale=X.std(axis=0, ddof=1))
    np.testing.assert_allclose(distances(SHUFFLED, scale=SHUFFLED.std()), expected)
    np.testing.assert_allclose(distances(SHUFFLED, scale=SHUFFLED.std().sort_index()), expected)
    np.testing.assert_allclose(distances(X, scale=pd.DataFrame(X).std()), expected)
    with pytest.raises(ValueError, match="scale asks for 0"):
        distances(pd.DataFrame(X, columns=[1, 2, 3]), scale=pd.DataFrame(X).std())
    with pytest.raises(ValueError, match="twice"):
        distances(X, scale={2: 1, -1: 5})


def test_fixed_columns_are_always_positions():
    found = measure_distances(MODEL, SHUFFLED, cost="l2", fixed=[0]).distance
    np.testing.assert_allclose(found, distances(X, immutable=[0]))


@pytest.mark.parametrize(
    "convert",
    [
        pd.DataFrame,
        lambda rows: rows,
        lambda rows: pd.DataFrame(rows).astype({0: float}),
    ],
)
def test_decimals_are_numbers(convert):
    decimals = np.array([[Decimal(f"{value:.1f}") for value in row] for row in X])
    expected = distances(decimals.astype(float))
    np.testing.assert_allclose(distances(convert(decimals)), expected)
    np.testing.assert_allclose(
        measure_distances(MODEL, convert(decimals), cost="auto").distance, expected
    )


@pytest.mark.parametrize("rows", [X[:1], X[[0, 0, 0]], sparse.csr_array(X[:1])])
@pytest.mark.parametrize("cost", [FeatureCost(scale="std"), "realistic"])
def test_units_cannot_come_from_rows_without_spread(rows, cost):
    with pytest.raises(ValueError, match="zero spread"):
        boundary_distance(MODEL, rows, cost=cost)


def test_a_lazy_frame_must_be_collected():
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        boundary_distance(MODEL, pl.DataFrame(X).lazy())


def test_dense_points_of_a_wide_sparse_matrix_are_refused():
    wide = sparse.eye_array(500, 200_000, format="csr")
    model = LogisticRegression().fit(X, y)
    model.coef_, model.n_features_in_ = np.linspace(1, 2, 200_000)[None], 200_000
    with pytest.raises(ValueError, match=r'limit of 20,000,000 values\. Use cost="l1"'):
        boundary_distance(model, wide)
    with pytest.raises(ValueError, match="8,000 categorical columns in 8,000 rows"):
        FeatureCost.from_data(sparse.eye_array(8000))
    result = boundary_distance(model, wide, cost="l1")
    np.testing.assert_allclose(result.distance, np.abs(model.decision_function(wide)) / 2)
    assert result.points.nnz == 1000


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_the_multiprocessing_backend():
    rows, labels = make_numbers(n_rows=140, n_features=2)
    model = MLPClassifier((4,), learning_rate_init=0.05, max_iter=30, random_state=0)
    expected = move(model.fit(rows, labels), rows, None, cost="l2").distance
    with joblib.parallel_config("multiprocessing"):
        np.testing.assert_array_equal(boundary_distance(model, rows, n_jobs=2).distance, expected)
