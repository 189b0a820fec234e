import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from sklearn_wfair.distance import FeatureCost
from sklearn_wfair.distance._measure import measure_distances, move
from sklearn_wfair.distance._space._cost import check_cost
from tests.distance._support import encoded, make_numbers, make_people

X, y = make_numbers()
MODEL = RidgeClassifier().fit(X, y)


def test_feature_cost_is_a_value():
    cost = FeatureCost("linf", scale=np.array([1, 2.5]), immutable="sex", categorical=np.arange(1))
    same = FeatureCost(np.inf, scale=[1, 2.5], immutable=["sex"], categorical=[0])
    assert cost == same == pickle.loads(pickle.dumps(cost)) == clone(cost, safe=False)
    assert hash(cost) == hash(same)
    assert cost != FeatureCost("linf")
    assert repr(FeatureCost(delta=2)) == "FeatureCost(norm=2, delta=2.0)"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": 3}, "norm must be .* got 3"),
        ({"norm": True}, "got True"),
        ({"norm": "l3"}, "got 'l3'"),
        ({"scale": "mad"}, "got 'mad'"),
        ({"scale": 2.0}, "one unit per feature; got 2.0"),
        ({"scale": [1, 0]}, r"scale\[1\] must be a positive"),
        ({"scale": {"age": np.nan}}, r"scale\['age'\]"),
        ({"delta": 0}, "delta must be a positive"),
        ({"immutable": [True, False]}, "names or positions; got True"),
        ({"categorical": [1.5]}, "got 1.5"),
    ],
)
def test_bad_feature_cost(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureCost(**options)


@pytest.mark.parametrize("cost", ["l3", None, 2, FeatureCost, np.ones(3)])
def test_bad_cost(cost):
    with pytest.raises(ValueError, match=r"cost must be .* got"):
        check_cost(cost)


@pytest.mark.parametrize(
    ("cost", "message"),
    [
        (FeatureCost(scale=[1, 2]), "2 units, but X has 4 columns"),
        (FeatureCost(immutable=[4]), "asks for 4, but X has 4 columns"),
        (FeatureCost(immutable=["age"]), "no column names"),
    ],
)
def test_cost_that_does_not_fit_the_columns(cost, message):
    with pytest.raises(ValueError, match=message):
        measure_distances(MODEL, X, cost=cost)


def test_units_go_by_name():
    frame, y = make_people()
    model = encoded(LogisticRegression()).fit(frame, y)
    by_position = measure_distances(model, frame, cost=FeatureCost(scale=[5, 1, 20, 1])).distance
    for scale in ({"income": 20, 0: 5}, pd.Series({"income": 20, "age": 5})):
        by_name = measure_distances(model, frame, cost=FeatureCost(scale=scale)).distance
        np.testing.assert_array_equal(by_name, by_position)
    with pytest.raises(ValueError, match="asks for 'agee', but X has the columns"):
        measure_distances(model, frame, cost=FeatureCost(immutable=["agee"]))


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        ("auto", "l2"),
        ("score", "score"),
        ("linf", "linf"),
        (FeatureCost(1, scale="std"), "l1 in standard deviations"),
    ],
)
def test_cost_in_words(cost, words):
    result = measure_distances(MODEL, X, cost=cost)
    assert (result.cost, result.in_feature_space) == (words, words != "score")


def test_callable_cost():
    result = measure_distances(
        MODEL, X, cost=lambda model, rows: np.where(rows[:, 0] > 1, np.inf, 2)
    )
    np.testing.assert_array_equal(result.distance, np.where(X[:, 0] > 1, np.inf, 2))
    assert (result.cost, result.in_feature_space) == ("custom", False)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (np.ones(3), r"120 rows; got shape \(3,\)"),
        (np.r_[np.nan, np.ones(119)], "1 of 120 are NaN"),
        (np.r_[-1, -1, np.ones(118)], "2 of 120 are negative"),
        (["far"] * 120, "must return numbers"),
    ],
)
def test_bad_callable_cost(returned, message):
    with pytest.raises(ValueError, match=message):
        measure_distances(MODEL, X, cost=lambda model, rows: returned)


@pytest.mark.parametrize("cost", ["score", "auto", lambda model, rows: np.ones(len(rows))])
def test_costs_without_points(cost):
    frame, y = make_people()
    model = encoded(LogisticRegression()).fit(frame, y)
    with pytest.raises(ValueError, match=r'no points .* cost="l2" or a FeatureCost'):
        move(model, frame, np.arange(3), cost=cost)
