"""Each library's trees are read rightly, or not used at all."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from sklearn_wfair import WassersteinFairnessTest
from sklearn_wfair.distance import FeatureCost
from sklearn_wfair.distance._measure import move
from sklearn_wfair.distance._models._trees import _sklearn
from tests.oracles.enumeration import enumerated_distances

HAS_CATEGORIES = "categorical_features" in DecisionTreeClassifier().get_params()
needs_categories = pytest.mark.skipif(not HAS_CATEGORIES, reason="needs scikit-learn 1.10")
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "count": rng.integers(-3, 4, 400),
        "job": pd.Categorical(rng.choice(list("abcdef"), 400)),
        "years": rng.integers(0, 6, 400).astype(float),
        "town": pd.Categorical(rng.choice([30, 10, 20], 400)),
    }
)
SIGNAL = FRAME["count"].abs() - FRAME["years"] / 2 + 2 * FRAME["job"].isin(list("adf"))
y = (SIGNAL - 1.5 * (FRAME["town"] == 20) + rng.normal(size=400) > 1).to_numpy().astype(int)
FRAME.loc[::9, "years"] = np.nan
FRAME.loc[::13, "job"] = np.nan


def light(**options):
    return LGBMClassifier(
        n_estimators=15, min_data_per_group=5, min_child_samples=5, verbose=-1, n_jobs=1, **options
    )


def cat(**options):
    return CatBoostClassifier(
        15, depth=3, verbose=0, thread_count=1, allow_writing_files=False, **options
    )


def assert_read_rightly(model, rows, cost, choices, as_input=lambda rows: rows):
    moves = move(model, as_input(rows), None, cost=cost)
    assert not any("black box" in note for note in moves.notes)
    truth = enumerated_distances(lambda Z: model.predict(as_input(Z)), rows, choices, cost)
    assert np.isfinite(truth).any()
    np.testing.assert_allclose(moves.distance, truth, rtol=1e-9)
    flipped = model.predict(moves.points) != model.predict(as_input(rows))
    np.testing.assert_array_equal(flipped, np.isfinite(truth))
    return moves


NATIVE = {
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=15, min_samples_leaf=5),
    "lightgbm": light,
    "xgboost": lambda: XGBClassifier(n_estimators=10, enable_categorical=True, n_jobs=1),
    "tree": lambda: DecisionTreeClassifier(categorical_features=[1, 3], random_state=0),
    "forest": lambda: RandomForestClassifier(5, categorical_features=[1, 3], random_state=0),
    "extra": lambda: ExtraTreesClassifier(5, categorical_features=[1, 3], random_state=0),
}


@pytest.mark.parametrize("immutable", [[], ["job", "years"]])
@pytest.mark.parametrize("name", NATIVE)
def test_native_categories_against_every_point(name, immutable):
    if name in ("tree", "forest", "extra") and not HAS_CATEGORIES:
        pytest.skip("needs scikit-learn 1.10")
    model = NATIVE[name]().fit(FRAME, y)
    # The levels are listed in another order than in training.
    rows = FRAME[:30].assign(job=FRAME["job"].cat.reorder_categories(list("fedcba")))
    cost = FeatureCost.from_data(FRAME, delta=0.7, immutable=immutable)
    choices = {
        "count": range(-3, 4),
        "job": list("abcdef"),
        "years": range(6),
        "town": [10, 20, 30],
    }
    moves = assert_read_rightly(model, rows, cost, choices)
    assert moves.points.dtypes.equals(rows.dtypes)
    assert moves.exact == (name == "tree")


@pytest.mark.parametrize(
    ("model", "as_input"),
    [
        (XGBClassifier(n_estimators=10, n_jobs=1), sparse.csr_matrix),
        (XGBClassifier(n_estimators=10, n_jobs=1, missing=0), np.asarray),
        (light(), sparse.csr_matrix),
        (light(zero_as_missing=True), sparse.csr_matrix),
        (cat(), np.asarray),
        (cat(nan_mode="Max", grow_policy="Depthwise"), np.asarray),
    ],
)
@pytest.mark.parametrize("immutable", [[], [0]])
def test_zeros_and_missing_values_against_every_point(model, as_input, immutable):
    numbers = FRAME[["count", "years"]].assign(job=FRAME["job"].cat.codes).astype(float)
    numbers.columns = range(3)
    # Zero is unlike its neighbours, so splits send it the other way from them.
    labels = y ^ (numbers[0] == 0).to_numpy()
    model.fit(as_input(numbers.to_numpy()), labels)
    cost = FeatureCost.from_data(numbers.to_numpy(), immutable=immutable)
    choices = {0: range(-3, 4), 1: range(6), 2: range(-1, 6)}
    assert_read_rightly(model, numbers[:30], cost, choices, lambda Z: as_input(Z.to_numpy()))


@pytest.mark.parametrize(
    ("options", "threshold"),
    [
        ({"loss_function": "MultiClass"}, None),
        ({"loss_function": "MultiClass", "grow_policy": "Depthwise"}, 0.3),
        ({"loss_function": "MultiClassOneVsAll"}, None),
        ({}, 0.3),
    ],
)
def test_catboost_with_a_multiclass_loss_or_its_own_threshold(options, threshold):
    numbers = FRAME[["count", "years"]].fillna(0).astype(float).set_axis(range(2), axis=1)
    model = cat(**options).fit(numbers.to_numpy(), y)
    if threshold:
        model.set_probability_threshold(threshold)

    def predict(rows):
        return model.predict(np.asarray(rows)).ravel()

    cost = FeatureCost.from_data(numbers.to_numpy())
    moves = move(model, numbers[:30].to_numpy(), None, cost=cost)
    truth = enumerated_distances(predict, numbers[:30], {0: range(-3, 4), 1: range(6)}, cost)
    assert not any("black box" in note for note in moves.notes)
    np.testing.assert_allclose(moves.distance, truth, rtol=1e-9)

    test = WassersteinFairnessTest(model, criterion="demographic_parity", n_resamples=99)
    result = test.fit(numbers.to_numpy(), y, np.arange(400) % 2).result_
    assert result.by_group["rate"] == pytest.approx(predict(numbers).reshape(-1, 2).mean(axis=0))
    in_use = threshold if not options else 0.5
    probability = model.predict_proba(numbers.to_numpy())[:, 1]
    if options.get("loss_function") != "MultiClassOneVsAll":
        assert result.boundary_distance == pytest.approx(np.abs(probability - in_use))


@needs_categories
def test_a_categorical_tree_on_a_few_rows():
    rows = np.array(list(itertools.product(range(4), range(10))), dtype=float)
    labels = rows[:, 1] > np.array([1, 8, 2, 6])[rows[:, 0].astype(int)]
    tree = DecisionTreeClassifier(categorical_features=[0]).fit(rows, labels)
    moves = move(tree, np.array([[1.0, 0], [1, 7], [0, 9]]), None, cost=FeatureCost(delta=2))
    assert moves.exact
    np.testing.assert_allclose(moves.distance, [2 + 1.5, 1.5, 2 + 0.5], atol=1e-6)


def test_a_wrong_reading_is_caught_on_branches_that_no_row_visits(monkeypatch):
    rows = np.arange(40.0)[:, None]
    tree = DecisionTreeClassifier().fit(rows, (rows[:, 0] > 9) & (rows[:, 0] < 30))
    read_tree = _sklearn._read_tree

    def misread(*arguments):
        nodes = read_tree(*arguments)
        return replace(nodes, threshold=np.where(nodes.threshold > 20, 31.5, nodes.threshold))

    monkeypatch.setattr(_sklearn, "_read_tree", misread)
    moves = move(tree, np.array([[0.0], [27.0]]), None, cost="l2")
    assert not moves.exact
    assert any("do not give the model's own predictions" in note for note in moves.notes)
    np.testing.assert_allclose(moves.distance, [9.5, 2.5], rtol=1e-3)


def test_a_changed_private_attribute_falls_back_to_the_black_box(monkeypatch):
    rows = FRAME[["count"]]
    model = HistGradientBoostingClassifier(max_iter=5, learning_rate=1).fit(rows, y)
    expected = move(model, rows[:20], None, cost="realistic").distance
    monkeypatch.setattr(_sklearn, "_read_histogram_tree", lambda model, tree: tree.renamed)
    moves = move(model, rows[:20], None, cost="realistic")
    assert any("unknown format" in note for note in moves.notes)
    np.testing.assert_allclose(moves.distance, expected)


@pytest.mark.parametrize("cost", ["l2", FeatureCost(step={0: 1, 1: 1})])
def test_an_infinite_value_stays(cost):
    rows = np.array(list(itertools.product(range(10), repeat=2)), dtype=float)
    model = HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=1)
    model.fit(rows, (rows > 4).all(axis=1))
    moves = move(model, np.array([[np.inf, 7.0], [-np.inf, 7.0]]), None, cost=cost)
    np.testing.assert_allclose(moves.distance, [2.5 if cost == "l2" else 3, np.inf])
    assert moves.points[:, 0].tolist() == [np.inf, -np.inf]
