"""Integer codes move between their levels, wherever the model encodes them."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from sklearn_wfair import FairnessWarning
from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.distance._measure import measure_distances, move
from tests.oracles.sealed import Sealed

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

rng = np.random.default_rng(0)
X = np.column_stack([rng.integers(4, size=200), rng.normal(size=200)])
y = (np.array([-2, 2, -1, 1])[X[:, 0].astype(int)] + X[:, 1] + rng.normal(size=200) > 0) * 1


def encoder(handle_unknown="ignore"):
    one_hot = OneHotEncoder(handle_unknown=handle_unknown)
    return make_column_transformer((one_hot, [0]), remainder="passthrough")


def inner():
    return make_pipeline(encoder(), LogisticRegression())


def copy_step():
    return FunctionTransformer(np.array)


def light():
    return LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, min_data_per_group=5)


def with_sampler():
    pipeline = pytest.importorskip("imblearn.pipeline")
    sampler = pytest.importorskip("imblearn.under_sampling").RandomUnderSampler(random_state=0)
    return pipeline.make_pipeline(sampler, encoder(), LogisticRegression()).fit(X, y)


def xgboost():
    return XGBClassifier(
        n_estimators=5, feature_types=["c", "q"], enable_categorical=True, n_jobs=1
    )


MODELS = {
    "imblearn": with_sampler,
    "calibrated": lambda: CalibratedClassifierCV(inner(), cv=2).fit(X, y),
    "voting": lambda: VotingClassifier([("a", inner()), ("b", GaussianNB())], voting="soft").fit(
        X, y
    ),
    "stacking": lambda: StackingClassifier([("a", inner()), ("b", GaussianNB())], cv=2).fit(X, y),
    "bagging": lambda: BaggingClassifier(inner(), 2, random_state=0).fit(X, y),
    "nested": lambda: OneVsRestClassifier(GridSearchCV(inner(), {}, cv=2)).fit(X, y),
    "after a function": lambda: make_pipeline(copy_step(), inner()).fit(X, y),
    "after a scaler": lambda: make_pipeline(StandardScaler(), inner()).fit(X, y),
    "sealed": lambda: Sealed(inner().fit(X, y)),
    "sealed and strict": lambda: Sealed(make_pipeline(encoder("error"), GaussianNB()).fit(X, y)),
    "lightgbm": lambda: light().fit(X, y, categorical_feature=[0]),
    "lightgbm after a function": lambda: make_pipeline(copy_step(), light()).fit(
        X, y, lgbmclassifier__categorical_feature=[0]
    ),
    "xgboost": lambda: xgboost().fit(X, y),
    "calibrated xgboost": lambda: CalibratedClassifierCV(xgboost(), cv=2).fit(X, y),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=5, categorical_features=[0]).fit(
        X, y
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_codes_are_categories(name):
    model, rows = MODELS[name](), X[:16]
    moves = move(model, rows, None, cost=FeatureCost(delta=0.5, immutable=[1]))
    decisions = np.array([model.predict(rows * [0, 1] + [code, 0]) for code in range(4)])
    can_flip = (decisions != model.predict(rows)).any(axis=0)
    assert can_flip.any()
    np.testing.assert_array_equal(moves.distance, np.where(can_flip, 0.5, np.inf))
    assert set(moves.points[:, 0]) <= {0, 1, 2, 3}
    assert moves.categorical.tolist() == [True, False]


@pytest.mark.parametrize("model", [KNeighborsClassifier(), GaussianNB()])
def test_counts_stay_numbers(model):
    counts = np.round(X)
    assert not move(model.fit(counts, y), counts[:8], None, cost="l2").categorical.any()


def test_categorical_naive_bayes():
    codes = np.column_stack([X[:, 0], X[:, 1] > 0]).astype(int)
    model = CategoricalNB().fit(codes, y)
    result = boundary_distance(model, codes[:2])
    assert result.distance.tolist() == [1, 1]
    assert result.points.dtype == codes.dtype


@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_catboost_with_integer_categories(convert):
    rows = convert((X * [1, 10]).astype(int))
    model = CatBoostClassifier(
        8, depth=2, cat_features=[0], verbose=0, thread_count=1, allow_writing_files=False
    ).fit(rows, y)
    moves = move(model, rows[:12], None, cost=FeatureCost(delta=3))
    assert moves.categorical.tolist() == [True, False]
    assert np.all(model.predict(moves.points) != model.predict(rows[:12]))
    assert any("black box" in note for note in moves.notes)


@pytest.mark.parametrize(
    "model", [LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1), BernoulliNB()]
)
def test_rounding_sized_moves_are_reported(model):
    frame = pd.DataFrame({"noise": X[:, 1], "gain": np.maximum(X[:, 0] - 1, 0)})
    model.fit(frame, frame["gain"] > 0)
    with pytest.warns(FairnessWarning, match=r"rounding-sized move in X's column\(s\) 'gain'"):
        boundary_distance(model, frame[:30])
    caveats = measure_distances(model, frame[:30], cost="l2").caveats
    assert [caveat.category for caveat in caveats].count(FairnessWarning) == 1
    realistic = boundary_distance(model, frame[:30], cost="realistic")
    assert set(realistic.points["gain"]) <= {0, 1, 2}
