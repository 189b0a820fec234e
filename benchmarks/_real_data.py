"""Null samples from models fitted to the three real data sets."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import Bunch

from sklearn_wfair import datasets
from sklearn_wfair.distance._measure import measure_distances
from tests.simulation.cases import Case, Sample

FETCHERS: dict[str, Callable[[], Bunch]] = {
    "COMPAS": datasets.fetch_compas,
    "Drug": datasets.fetch_drug,
    "Arrhythmia": datasets.fetch_arrhythmia,
}
MODELS: dict[str, Callable[[], Any]] = {
    "linear": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "boosted": lambda: GradientBoostingClassifier(random_state=0),
}


@cache
def load(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    data = FETCHERS[name]()
    return SimpleImputer().fit_transform(data.data), data.target, data.sensitive_features


@cache
def _held_out(data: str, model: str) -> Sample:
    X, y, group = load(data)
    train, test = train_test_split(np.arange(len(y)), test_size=0.6, stratify=y, random_state=0)
    measured = measure_distances(MODELS[model]().fit(X[train], y[train]), X[test], cost="auto")
    return {
        "y_true": y[test],
        "y_score": np.where(measured.predicted, 1, -1) * measured.distance,
        "y_pred": measured.predicted,
        "sensitive_features": group[test],
    }


def _shuffled(data: str, model: str, rng: np.random.Generator) -> Sample:
    sample = _held_out(data, model)
    return sample | {"sensitive_features": rng.permutation(sample["sensitive_features"])}


SHUFFLED = {
    f"{data}, {model}, groups shuffled": Case(partial(_shuffled, data, model), data == "COMPAS")
    for data in FETCHERS
    for model in MODELS
}
