import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances, move
from tests.distance._support import NORMS, assert_attained, make_numbers
from tests.oracles.distances import TreeProgram

X, y = make_numbers(n_rows=300, n_features=6)


def make_lattice(seed, missing=0.0):
    """Two whole-number columns and two of levels, so that every cell can be listed."""
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.integers(k, size=60) for k in (5, 4, 4, 2)]).astype(float)
    signal = rows[:, 0] - rows[:, 1] + 2 * (rows[:, 2] % 2) - rows[:, 3]
    y = (signal + rng.normal(size=60) > 1).astype(int)
    rows[:, 1:3][rng.random((60, 2)) < missing] = np.nan
    return rows, y


def brute_force(model, rows, cost):
    """Splits between whole numbers fall on halves: try both sides of each, with all levels."""
    sides = (np.arange(0, 4.5, 0.5)[:, None] + [-2e-6, 2e-6]).ravel()
    distances = []
    for row, label in zip(rows, model.predict(rows), strict=True):
        options = [
            [value]
            if np.isnan(value) or column in cost.immutable
            else ([value, *sides] if column < 2 else np.unique(rows[rows[:, column] >= 0, column]))
            for column, value in enumerate(row)
        ]
        points = np.array(list(itertools.product(*options)))
        steps = np.nan_to_num(points[model.predict(points) != label] - row)
        lengths = np.linalg.norm(steps[:, :2] / cost.scale[:2], cost.norm, axis=1)
        distances.append((lengths + cost.delta * steps[:, 2:].any(axis=1)).min(initial=np.inf))
    return np.array(distances)


def lattice_pipeline(model, scaler, encoder, impute):
    numbers = (
        SimpleImputer(strategy="most_frequent", add_indicator=True) if impute else "passthrough"
    )
    columns = make_column_transformer(
        (make_pipeline(numbers, scaler), [0, 1]), (encoder, [2, 3]), sparse_threshold=0
    )
    # A negative weight turns every split on the numbers around.
    return make_pipeline(columns.set_params(transformer_weights={"pipeline": -2}), model)


def assert_valid_on_lattice(model, rows, result, cost):
    finite = np.isfinite(result.distance)
    np.testing.assert_array_equal(model.predict(result.points) != model.predict(rows), finite)
    np.testing.assert_array_equal(np.isnan(result.points), np.isnan(rows))
    steps = np.nan_to_num(result.points - rows)
    assert not steps[:, list(cost.immutable)].any()
    assert not steps[~finite].any()
    paid = np.linalg.norm(steps[:, :2] / cost.scale[:2], cost.norm, axis=1)
    paid += cost.delta * steps[:, 2:].any(axis=1)
    np.testing.assert_allclose(paid[finite], result.distance[finite], rtol=1e-9)


lattice_cases = given(
    seed=st.integers(0, 999),
    missing=st.sampled_from([0, 0.2]),
    impute=st.booleans(),
    encoder=st.sampled_from([OneHotEncoder(), OrdinalEncoder()]),
    cost=st.builds(
        FeatureCost,
        st.sampled_from(list(NORMS)),
        scale=st.just([2, 0.7, 1, 1]),
        categorical=st.just([2, 3]),
        delta=st.sampled_from([0.2, 1.1]),
        immutable=st.sets(st.integers(0, 3), max_size=3).map(sorted),
    ),
)


@settings(max_examples=20, derandomize=True, deadline=None)
@lattice_cases
def test_tree_against_every_cell(seed, missing, impute, encoder, cost):
    rows, y = make_lattice(seed, missing)
    tree = DecisionTreeClassifier(max_depth=5, random_state=0)
    model = lattice_pipeline(tree, StandardScaler(), clone(encoder), impute).fit(rows, y)
    result = move(model, rows, None, cost=cost)
    assert result.exact
    np.testing.assert_allclose(result.distance, brute_force(model, rows, cost), atol=1e-5)
    assert_valid_on_lattice(model, rows, result, cost)


@settings(max_examples=12, derandomize=True, deadline=None)
@lattice_cases
def test_forest_against_every_cell(seed, missing, impute, encoder, cost):
    rows, y = make_lattice(seed, missing)
    # Four fully grown trees often tie.
    forest = RandomForestClassifier(4, random_state=0)
    # This scaler does not round. Rounding parts two trees' splits at the same half, and leaves a
    # sliver between them that the search finds but the list of cells lacks.
    scaler = RobustScaler(with_scaling=False)
    model = lattice_pipeline(forest, scaler, clone(encoder), impute).fit(rows, y)
    result = move(model, rows, None, cost=cost)
    truth = brute_force(model, rows, cost)
    finite = np.isfinite(truth)
    np.testing.assert_array_equal(np.isfinite(result.distance), finite)
    assert np.all(result.distance >= truth - 1e-5)
    assert result.distance[finite].sum() <= 1.05 * truth[finite].sum()
    assert_valid_on_lattice(model, rows, result, cost)


@pytest.mark.parametrize("norm", NORMS.values())
def test_tree_against_a_milp(norm):
    tree = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, y)
    result = boundary_distance(tree, X[:12], cost=FeatureCost(norm))
    program = TreeProgram(tree)
    truth = [program.distance(row, norm) for row in X[:12]]
    np.testing.assert_allclose(result.distance, truth, rtol=1e-6, atol=1e-6)
    assert_attained(tree, X[:12], result, norm)


@pytest.mark.parametrize("norm", NORMS.values())
@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(6, max_depth=3, random_state=0),
        ExtraTreesClassifier(6, max_depth=3, random_state=0),
        GradientBoostingClassifier(n_estimators=10, max_depth=2, learning_rate=0.4, random_state=0),
    ],
)
def test_ensemble_against_a_milp(model, norm):
    result = boundary_distance(model.fit(X, y), X, cost=FeatureCost(norm))
    program = TreeProgram(model)
    truth = np.array([program.distance(row, norm) for row in X[:8]])
    assert np.all(result.distance[:8] >= truth - 1e-6)
    assert result.distance[:8].sum() <= 1.05 * truth.sum()
    assert not result.exact
    assert "upper bounds" in result.notes[0]
    assert_attained(model, X, result, norm)


@pytest.mark.parametrize("pos_label", [0, 1])
def test_threshold_equal_to_a_leaf(pos_label):
    rows = np.repeat([[0.0], [1.0], [2.0]], 10, axis=0)
    y = np.arange(30) % 10 < np.repeat([1, 3, 9], 10)
    tree = FrozenEstimator(DecisionTreeClassifier().fit(rows, y.astype(int)))
    threshold = tree.predict_proba([[1.0]])[0, pos_label]
    model = FixedThresholdClassifier(tree, threshold=threshold, pos_label=pos_label)
    boundary = 0.5 if pos_label else 1.5
    result = boundary_distance(model.fit(rows, y), rows)
    np.testing.assert_allclose(result.distance, np.abs(rows[:, 0] - boundary), atol=1e-6)


@pytest.mark.parametrize("threshold", [None, 0.7])
@pytest.mark.parametrize(
    "booster",
    [
        GradientBoostingClassifier(n_estimators=10, loss="exponential", random_state=0),
        XGBClassifier(n_estimators=10, max_depth=3, n_jobs=1),
        LGBMClassifier(n_estimators=30, min_child_samples=3, verbose=-1, n_jobs=1),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_boosters_against_every_cell(booster, threshold):
    rows, y = make_lattice(0, 0 if isinstance(booster, GradientBoostingClassifier) else 0.2)
    model = FixedThresholdClassifier(booster, threshold=threshold) if threshold else booster
    model.fit(rows, y)
    cost = FeatureCost(1, scale=[1, 1, 1, 1], categorical=[2, 3], immutable=[3])
    result = move(model, rows, None, cost=cost)
    assert not any("black box" in note for note in result.notes)
    np.testing.assert_allclose(result.distance, brute_force(model, rows, cost), atol=1e-5)
    assert_valid_on_lattice(model, rows, result, cost)


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=2), GradientBoostingClassifier(n_estimators=30)]
)
def test_rows_proved_unable_to_flip(model):
    rows = np.array(list(itertools.product([0, 1], range(10))), dtype=float)
    model.fit(rows, (rows[:, 0] == 1) & (rows[:, 1] > 4))
    result = measure_distances(model, rows, cost="l2", fixed=[0])
    expected = np.where(rows[:, 0] == 1, np.abs(rows[:, 1] - 4.5), np.inf)
    np.testing.assert_allclose(result.distance, expected, atol=1e-6)
    assert result.caveats[-1].text.startswith(
        "No allowed move changes the decision for 10 of 20 rows"
    )
    assert not any("found no point" in caveat.text for caveat in result.caveats)


def test_tree_behind_a_rotation_is_not_called_exact():
    model = make_pipeline(PCA(), DecisionTreeClassifier(max_depth=3, random_state=0)).fit(X, y)
    result = boundary_distance(model, X[:20])
    # A rotation keeps l2 distances, so the bare tree has the truth.
    truth = boundary_distance(model[-1], model[0].transform(X[:20])).distance
    assert not result.exact
    assert np.all(result.distance >= truth - 1e-6)
    assert result.distance.sum() <= 1.25 * truth.sum()


def test_forest_on_wide_sparse_rows():
    wide = sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((len(X), 20_000))], format="csr")
    forest = RandomForestClassifier(3, max_depth=3, random_state=0).fit(wide, y)
    result = boundary_distance(forest, wide[:30])
    assert result.points.nnz == wide[:30].nnz
    assert np.all(forest.predict(result.points) != forest.predict(wide[:30]))


def test_answers_do_not_depend_on_the_other_rows_asked_for():
    frame = pd.DataFrame(X)
    model = GradientBoostingClassifier(n_estimators=20, random_state=0).fit(frame, y)
    rows = np.array([299, 3, 150])
    np.testing.assert_array_equal(
        move(model, frame, rows, cost="l2").distance,
        measure_distances(model, frame, cost="l2").distance[rows],
    )
