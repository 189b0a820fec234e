"""``project(X, cost=...)`` gives the repair that an audit under that cost would."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FairnessWarning, FeatureCost, WassersteinFairnessTest
from sklearn_wfair.criteria._rates import RATE_CRITERIA
from sklearn_wfair.distance._feature_search import FeatureSearch
from tests.oracles.restricted import make_applicants

X, y = make_applicants(600)
rng = np.random.default_rng(1)
GROUP = np.digitize(X[:, 0] + rng.normal(scale=25, size=600), [35, 55])
DESIGNS = {
    "plain": {},
    "weights": {"survey_weight": rng.lognormal(size=600), "counts": rng.integers(3, size=600)},
    "controls": {"control_features": rng.integers(2, size=600)},
}
BOOSTED = GradientBoostingClassifier(n_estimators=10, learning_rate=0.4, random_state=0).fit(X, y)


def assert_same_repair(model, rows=X, labels=y, group=GROUP, fit=None, **options):
    def audited(cost):
        test = WassersteinFairnessTest(model, cost=cost, n_resamples=99, **options)
        return test.fit(rows, labels, group, **(fit or {}))

    test = audited("auto")
    statistic = test.statistic_
    projection = test.project(rows, cost="realistic")
    assert 0 < projection.total_cost == pytest.approx(audited("realistic").statistic_, rel=0.01)
    assert test.statistic_ == statistic
    before = test.estimator_.predict(rows)[projection.indices]
    assert np.all(test.estimator_.predict(projection.points) != before)
    return projection


@pytest.mark.parametrize("criterion", [*RATE_CRITERIA, "zero_covariance"])
def test_every_criterion(criterion):
    assert_same_repair(BOOSTED, criterion=criterion)


@pytest.mark.parametrize("design", ["weights", "controls"])
@pytest.mark.parametrize("criterion", ["equalized_odds", "predictive_parity", "zero_covariance"])
def test_weights_and_controls(criterion, design):
    assert_same_repair(BOOSTED, criterion=criterion, fit=DESIGNS[design])


@pytest.mark.parametrize(
    "options", [{"tolerance": 0.05}, {"min_ratio": 0.9, "pos_label": 0}, {"min_group_size": 0.33}]
)
def test_options(options):
    assert_same_repair(BOOSTED, criterion="demographic_parity", **options)


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(max_iter=2000), DecisionTreeClassifier(max_depth=5, random_state=0)],
)
def test_exact_methods_on_held_out_rows_with_missing_groups(model):
    group = np.where(np.arange(600) % 10, GROUP, np.nan)
    options = {"criterion": "demographic_parity", "nan_policy": "omit"}
    assert assert_same_repair(model, group=group, **options).exact


def test_a_black_box_with_three_classes():
    rows, grade = X[:150, 3:5], np.digitize(X[:150, 3] + X[:150, 4], [0.7, 1.8])
    model = KNeighborsClassifier().fit(rows, grade)
    options = {"criterion": "demographic_parity", "pos_label": 2}
    projection = assert_same_repair(model, rows, grade, X[:150, 4] > 0, **options)
    assert set(projection.feature_shift["to"]) == {2, "not 2"}


def test_the_moved_data_is_fair_and_few_rows_are_searched_in_full(monkeypatch):
    limits, search = [], FeatureSearch.distances_below

    def recorded(self, rows, limit, n_later):
        limits.extend(limit)
        return search(self, rows, limit, n_later)

    monkeypatch.setattr(FeatureSearch, "distances_below", recorded)
    group = GROUP > 0
    test = WassersteinFairnessTest(BOOSTED, criterion="demographic_parity").fit(X, y, group)
    projection = pickle.loads(pickle.dumps(test)).project(X, cost="realistic")
    selected = BOOSTED.predict(X).astype(float)
    selected[projection.indices] += projection.mass * (1 - 2 * selected[projection.indices])
    assert selected[group].mean() == pytest.approx(selected[~group].mean())
    assert projection.total_cost == pytest.approx(projection.mass @ projection.distance)
    assert np.isinf(limits).sum() < 2 * projection.mass.sum() < len(limits) < len(X)


def test_fair_data_stays_and_an_impossible_repair_is_refused():
    test = WassersteinFairnessTest(BOOSTED, criterion="demographic_parity", min_ratio=0.01)
    projection = test.fit(X, y, GROUP).project(X, cost="realistic")
    assert (projection.total_cost, projection.points.shape) == (0, (0, 12))
    test.set_params(min_ratio=None).fit(X, y, GROUP)
    with pytest.raises(ValueError, match="No repair"):
        test.project(X, cost=FeatureCost(immutable=range(12)))
    assert test.project(X).total_cost == test.project(X, cost="realistic").total_cost > 0
    with pytest.raises(ValueError, match="no points"):
        test.project(X, cost="score")
    with pytest.raises(ValueError, match="differs"):
        test.project(X + 1, cost="l2")


def test_sensitive_columns_stay_and_rounding_sized_repairs_are_reported():
    lightgbm = pytest.importorskip("lightgbm")
    frame = pd.DataFrame({"gain": X[:, 1] * (GROUP > 0), "group": GROUP > 0})
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
    model.fit(frame, frame["gain"] > 0)
    test = WassersteinFairnessTest(model, criterion="demographic_parity", sensitive_columns="group")
    with pytest.warns(FairnessWarning, match="rounding-sized move.*'gain'"):
        test.fit(frame, None).project(frame, cost="l2")
    projection = test.project(frame, cost="realistic")
    assert projection.points.dtypes.equals(frame.dtypes)
    assert "Held fixed" in projection.notes[-1]
