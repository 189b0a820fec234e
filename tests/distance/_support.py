"""Data and checks shared by the tests of distances."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NORMS = {"l1": 1, "l2": 2, "linf": np.inf}
NUMBERS = ["age", "income"]
CATEGORIES = ["job", "sex"]


def make_numbers(n_rows=120, n_features=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    signal = X @ rng.normal(size=n_features) + X[:, 0] * X[:, -1]
    y = signal + rng.normal(scale=0.5, size=n_rows) > 0
    return X * rng.uniform(0.5, 2, n_features) + 1, y.astype(int)


def make_people(n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, n_rows),
            "job": rng.choice(["clerk", "cook", "engineer"], n_rows),
            "income": rng.normal(50, 15, n_rows),
            "sex": rng.choice(["f", "m"], n_rows),
        },
        index=rng.permutation(n_rows) + 1000,
    )
    signal = (
        (frame["age"] - 44) / 15
        + (frame["income"] - 50) / 15
        + frame["job"].map({"clerk": 0.0, "cook": -1.5, "engineer": 1.5})
        + np.where(frame["sex"] == "m", 0.7, -0.7)
    )
    return frame, (signal + rng.normal(size=n_rows) > 0).to_numpy().astype(int)


def encoded(model, **encoder_options):
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(**encoder_options), CATEGORIES)
    )
    return make_pipeline(columns, model)


def assert_attained(model, X, result, norm, rtol=1e-6):
    """The points have the other decision, and lie at the reported distance."""
    finite = np.isfinite(result.distance)
    np.testing.assert_array_equal(model.predict(result.points) != model.predict(X), finite)
    steps = np.nan_to_num(np.asarray(result.points, dtype=float) - np.asarray(X, dtype=float))
    length = np.linalg.norm(steps, ord=norm, axis=1)
    expected = np.where(finite, result.distance, 0)
    np.testing.assert_allclose(length, expected, rtol=rtol, atol=rtol * expected.max())


def assert_attained_by_people(model, frame, result, norm, *, unit=(1, 1), delta=1.0):
    finite = np.isfinite(result.distance)
    points = result.points
    np.testing.assert_array_equal(model.predict(points) != model.predict(frame), finite)
    assert points.index.equals(frame.index)
    assert points.columns.equals(frame.columns)
    for name in CATEGORIES:
        assert points[name].dtype == frame[name].dtype
        assert set(points[name]) <= set(frame[name])
    length = np.linalg.norm((points[NUMBERS] - frame[NUMBERS]) / np.asarray(unit), ord=norm, axis=1)
    changed = (points[CATEGORIES] != frame[CATEGORIES]).any(axis=1).to_numpy()
    expected = np.where(finite, result.distance, 0)
    np.testing.assert_allclose(length + delta * changed, expected, rtol=1e-6, atol=1e-6)
