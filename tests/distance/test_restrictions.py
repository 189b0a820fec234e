"""Bounds, steps, directions and dummy columns, for every method."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import minimize
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances
from tests.oracles.enumeration import enumerated_distances
from tests.oracles.restricted import ensemble_distance, linear_distance, make_applicants
from tests.oracles.sealed import Sealed

X, y = make_applicants(400)
GROUPS = ((5, 6, 7, 8), (9, 10, 11))
LINEAR = LogisticRegression(max_iter=2000).fit(X, y)


def realistic(norm=1):
    return FeatureCost.from_data(X, norm=norm, step={0: 5}, direction={0: "increase", 3: -1})


def assert_allowed(model, rows, result, cost):
    points, finite = result.points, np.isfinite(result.distance)
    change = points - rows
    np.testing.assert_array_equal(model.predict(points) != model.predict(rows), finite)
    assert np.all((points >= X.min(axis=0)) & (points <= X.max(axis=0)))
    assert not (change[:, :3] % [5, 1, 1]).any()
    assert np.all(change[:, 0] >= 0)
    assert np.all(change[:, 3] <= 0)
    for group in GROUPS:
        assert np.all(np.sort(points[:, group], axis=1) == np.eye(len(group))[-1])
    paid = np.linalg.norm(change[:, :5] / X.std(axis=0)[:5], cost.norm, axis=1)
    paid += change[:, 5:].any(axis=1)
    np.testing.assert_allclose(paid[finite], result.distance[finite], rtol=1e-9)


@pytest.mark.parametrize("norm", [1, np.inf])
def test_linear_model_against_a_milp(norm):
    cost, rows = realistic(norm), X[:25]
    result = boundary_distance(LINEAR, rows, cost=cost)
    truth = [linear_distance(LINEAR, row, cost) for row in rows]
    np.testing.assert_allclose(result.distance, truth, rtol=1e-5)
    assert result.exact
    assert_allowed(LINEAR, rows, result, cost)


@settings(max_examples=30)
@given(
    seed=st.integers(0, 999),
    norm=st.sampled_from([1, 2, np.inf]),
    direction=st.dictionaries(st.sampled_from("abc"), st.sampled_from([1, -1])),
)
def test_linear_model_against_every_point(seed, norm, direction):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers([6, 9, 4, 2], size=(8, 4)), columns=list("abcd"))
    model = LogisticRegression().fit(frame, [0, 1] * 4)
    # Whole weights put many points exactly on the boundary.
    model.coef_ = rng.integers(-4, 5, size=(1, 4)) + (seed % 2) * rng.normal(size=(1, 4))
    model.intercept_ = -np.round(model.coef_ @ [3, 4, 2, 0])
    cost = FeatureCost(
        norm,
        scale=dict(zip("abc", rng.uniform(0.5, 3, 3), strict=True)),
        categorical=["d"],
        bounds={"a": (0, 5), "b": (0, 8), "c": (0, 3)},
        step=dict.fromkeys("abc", 1),
        direction=direction,
    )
    choices = {"a": range(6), "b": range(9), "c": range(4), "d": frame["d"].unique()}
    result = boundary_distance(model, frame, cost=cost)
    truth = enumerated_distances(model.predict, frame, choices, cost)
    np.testing.assert_allclose(result.distance, truth, rtol=1e-6)
    assert result.points.dtypes.equals(frame.dtypes)


def test_linear_model_within_bounds_in_l2():
    model = LogisticRegression().fit(X[:, 3:5], y)
    weights, box = model.coef_[0], [(0, 2.5), (-0.5, 0.5)]
    rows = X[(X[:, 3] < 2.5) & (np.abs(X[:, 4]) < 0.5), 3:5][:15]
    result = boundary_distance(model, rows, cost=FeatureCost(bounds=dict(enumerate(box))))
    on_boundary = {"type": "eq", "fun": lambda z: z @ weights + model.intercept_[0]}
    for row, distance in zip(rows, result.distance, strict=True):
        found = minimize(
            lambda z, row=row: np.sum((z - row) ** 2), row, bounds=box, constraints=on_boundary
        )
        assert distance == pytest.approx(np.sqrt(found.fun), rel=1e-4)
    assert np.any(np.abs(result.points[:, 1]) == 0.5)


@pytest.mark.parametrize("norm", [1, 2, np.inf])
@pytest.mark.parametrize(
    ("model", "bound"),
    [
        (DecisionTreeClassifier(max_depth=5, random_state=0), 1.0001),
        (RandomForestClassifier(5, max_depth=3, random_state=0), 1.02),
        (GradientBoostingClassifier(n_estimators=10, learning_rate=0.4, random_state=0), 1.02),
    ],
)
def test_trees_against_a_milp(model, bound, norm):
    cost = realistic(norm)
    result = boundary_distance(model.fit(X, y), X[:100], cost=cost)
    truth = np.array([ensemble_distance(model, row, cost) for row in X[:6]])
    assert np.all(result.distance[:6] >= truth - 1e-5)
    assert result.distance[:6].sum() <= bound * truth.sum() < np.inf
    assert_allowed(model, X[:100], result, cost)


@pytest.mark.parametrize("with_scores", [True, False])
def test_black_box_against_the_exact_method(with_scores):
    cost, rows = realistic(), X[:30]
    truth = boundary_distance(LINEAR, rows, cost=cost).distance
    model = Sealed(LINEAR, with_scores=with_scores)
    result = boundary_distance(model, rows, cost=cost)
    assert np.all(result.distance >= truth * (1 - 1e-6))
    assert result.distance.sum() <= 1.25 * truth.sum()
    assert_allowed(model, rows, result, cost)


def test_gradient_method_within_bounds():
    model = make_pipeline(StandardScaler(), SVC()).fit(X[:, 3:5], y)
    cost = FeatureCost(bounds={0: (0, 4), 1: (-0.6, 0.6)}, direction={1: "decrease"})
    rows = X[(X[:, 3] < 4) & (np.abs(X[:, 4]) < 0.6), 3:5][:12]
    result = boundary_distance(model, rows, cost=cost)
    truth = []
    for row, label in zip(rows, model.predict(rows), strict=True):
        axes = np.linspace(0, 4, 300), np.linspace(-0.6, row[1], 60)
        grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        others = grid[model.predict(grid) != label]
        truth.append(np.linalg.norm(others - row, axis=1).min(initial=np.inf))
    np.testing.assert_allclose(result.distance, truth, atol=0.02)
    assert np.all((result.points[:, 1] <= rows[:, 1]) & (result.points[:, 1] >= -0.6))


FRAME = pd.get_dummies(
    pd.DataFrame(
        {
            "age": X[:, 0].astype(np.uint8),
            "children": pd.array(X[:, 1].astype(int), dtype="Int64"),
            "income": X[:, 3].astype(np.float32),
            "share": pd.array(X[:, 4], dtype="Float64"),
            "owner": (X[:, 2] > 8) * 1,
            "job": X[:, 5:9].argmax(axis=1).astype(str),
        }
    )
)


@pytest.mark.parametrize(
    "model", [LogisticRegression(max_iter=2000), DecisionTreeClassifier(random_state=0), SVC()]
)
@pytest.mark.parametrize(
    "rows",
    [FRAME, pl.from_pandas(FRAME), X.astype(np.int16), sparse.csr_array(X.astype(np.int16))],
    ids=["pandas", "polars", "array", "sparse"],
)
def test_points_keep_their_types(model, rows):
    model.fit(rows[:100], y[:100])
    points = boundary_distance(model, rows[:8], cost=FeatureCost.from_data(rows)).points
    assert type(points) is type(rows)
    if hasattr(rows, "dtypes"):
        assert list(points.dtypes) == list(rows.dtypes)
    else:
        assert points.dtype == rows.dtype
    assert np.all(model.predict(points) != model.predict(rows[:8]))


def test_what_from_data_reads():
    cost = FeatureCost.from_data(FRAME)
    assert cost.norm == 1
    assert cost.scale["age"] == pytest.approx(X[:, 0].std())
    assert cost.bounds["age"] == (18, 69)
    assert cost.step == {"age": 1, "children": 1}
    assert cost.categorical == ("owner",)
    assert cost.one_hot == (("job_0", "job_1", "job_2", "job_3"),)
    assert FeatureCost.from_data(X).one_hot == GROUPS
    named = measure_distances(LINEAR, X, cost="realistic")
    by_object = measure_distances(LINEAR, X, cost=FeatureCost.from_data(X))
    np.testing.assert_array_equal(named.distance, by_object.distance)
    assert named.cost.startswith("l1 in standard deviations")


def test_overrides_change_only_the_columns_that_they_name():
    cost = FeatureCost.from_data(
        FRAME, bounds={0: (None, 40)}, direction={"owner": 1}, one_hot=None
    )
    assert cost.bounds["age"] == (-np.inf, 40)
    assert cost.bounds["children"] == (0, 5)
    assert (cost.step["owner"], cost.categorical, cost.one_hot) == (1, None, None)


def test_dummies_with_a_dropped_level_in_any_order():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"job": rng.choice(list("abcd"), 200), "town": rng.choice(list("xyz"), 200)}
    )
    dummies = pd.get_dummies(people, drop_first=True, dtype=int).iloc[:, [0, 3, 1, 4, 2]]
    cost = FeatureCost.from_data(dummies)
    assert cost.one_hot == (("job_b", "job_c", "job_d"), ("town_y", "town_z"))
    model = LogisticRegression().fit(dummies, people["job"] == "a")
    points = boundary_distance(model, dummies, cost=cost).points
    # Only the dropped level, which is all zeros, has the second class.
    assert points.filter(like="job").sum(axis=1).tolist() == (people["job"] == "a").tolist()
    held = FeatureCost.from_data(dummies, immutable=["job_c"])
    assert np.isinf(boundary_distance(model, dummies, cost=held).distance).all()


@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier()])
def test_a_row_outside_its_bounds_may_move_only_towards_them(model):
    model.fit([[0.0], [10.0]], [0, 1])
    cost = FeatureCost(bounds={0: (6, 7)}, step={0: 0.4})
    result = boundary_distance(model, np.array([[2.0], [9.0]]), cost=cost)
    np.testing.assert_allclose(result.distance, [3.2, np.inf])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, 1)}, "bounds must be a dict"),
        ({"bounds": {"age": (2, 1)}}, r"bounds\['age'\] must be \(lowest, highest\)"),
        ({"bounds": {"age": (0, np.nan)}}, "lowest, highest"),
        ({"bounds": {"job_0": (0, 1)}}, "bounds applies to numeric columns, but 'job_0'"),
        ({"step": {"age": 0}}, r"step\['age'\] must be a positive"),
        ({"direction": {"age": "up"}}, '"increase" or "decrease"'),
        ({"direction": {"owner": 1}, "categorical": ["owner"]}, "'owner' is categorical"),
        ({"one_hot": ["job_0", "job_1"]}, "list of groups"),
        ({"one_hot": [["job_0", "owner"]]}, "at most one 1"),
        ({"one_hot": [["job_0", "age"]]}, "only 0 and 1"),
        ({"one_hot": [["job_0", "job_1"], ["job_1", "job_2"]]}, "'job_1' twice"),
    ],
)
def test_bad_restrictions(options, message):
    model = DecisionTreeClassifier(max_depth=2).fit(FRAME, y)
    with pytest.raises(ValueError, match=message):
        boundary_distance(model, FRAME, cost=FeatureCost(**options))
