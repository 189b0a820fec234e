"""Null samples whose distances come from each method of ``boundary_distance``."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FeatureCost, boundary_distance
from tests.simulation.cases import Case, Sample
from tests.simulation.replication import generator

MODELS: dict[str, Callable[[], Any]] = {
    "linear": LogisticRegression,
    "tree": partial(DecisionTreeClassifier, max_depth=4, random_state=0),
    "forest": partial(RandomForestClassifier, 20, max_depth=4, random_state=0),
    "boosting": partial(GradientBoostingClassifier, n_estimators=30, random_state=0),
    "histogram boosting": partial(HistGradientBoostingClassifier, max_iter=20, random_state=0),
    "SVM": SVC,
    "MLP": partial(MLPClassifier, (16,), learning_rate_init=0.01, max_iter=2000, random_state=0),
    "black box": partial(KNeighborsClassifier, 15),
}


@cache
def _pools(model: str) -> list[np.ndarray]:
    """The sorted distances of held-out rows, for each decision."""
    rng = generator("feature space")
    X = pd.DataFrame(
        {"a": rng.normal(size=900), "count": rng.poisson(2, 900), "c": rng.normal(size=900)}
    )
    X["kind"] = rng.choice(["x", "y", "z"], 900)
    y = rng.normal(X["a"] + 0.4 * X["count"] + (X["kind"] == "x") - X["c"] ** 2 / 2) > 0.8
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder=StandardScaler())
    fitted = make_pipeline(encode, MODELS[model]()).fit(X[:600], y[:600])
    distance = boundary_distance(fitted, X[600:], cost=FeatureCost(scale="std", delta=0.5)).distance
    return [np.sort(distance[fitted.predict(X[600:]) == decision]) for decision in (False, True)]


def _draw(model: str, rng: np.random.Generator) -> Sample:
    """Three groups share one rate, but each lies at its own distances from the boundary."""
    group = np.repeat([0, 1, 2], [400, 200, 100])
    selected = rng.random(len(group)) < 0.4
    rank = rng.random(len(group)) ** np.array([1, 3, 0.5])[group]
    below, above = (pool[(rank * len(pool)).astype(int)] for pool in _pools(model))
    return {
        "y_true": None,
        "y_score": np.where(selected, above, -below),
        "y_pred": selected,
        "sensitive_features": group,
        "criterion": "demographic_parity",
    }


FEATURE_SPACE = {f"Feature distances, {name}": Case(partial(_draw, name), True) for name in MODELS}
