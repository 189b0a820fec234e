import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FeatureCost, WassersteinFairnessTest
from tests.samples import proxy_data

X, Y, GROUP = proxy_data(200)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"], index=np.arange(200)[::-1]).assign(
    job=np.array(["arts", "law", "trade"])[np.digitize(X[:, 0], [0, 1])],
    sex=np.array(["f", "m"])[GROUP],
)


@pytest.mark.parametrize(
    ("classifier", "exact"),
    [
        (LogisticRegression(), True),
        (DecisionTreeClassifier(max_depth=3, random_state=0), True),
        (GradientBoostingClassifier(n_estimators=10, random_state=0), False),
        (SVC(), False),
        (KNeighborsClassifier(15), False),
    ],
)
def test_the_projected_data_is_fair(classifier, exact):
    encode = make_column_transformer((OneHotEncoder(), ["job", "sex"]), remainder="passthrough")
    model = make_pipeline(encode, classifier).fit(FRAME, Y)
    test = WassersteinFairnessTest(
        model,
        criterion="demographic_parity",
        sensitive_columns="sex",
        cost=FeatureCost(immutable=["c"]),
    ).fit(FRAME, Y)
    projection = test.project(FRAME)
    before, after = FRAME.iloc[projection.indices], projection.points

    decisions = model.predict(FRAME).astype(float)
    decisions[projection.indices] += projection.mass * (
        model.predict(after) - model.predict(before)
    )
    assert decisions[GROUP == 0].mean() == pytest.approx(decisions[GROUP == 1].mean())
    pd.testing.assert_frame_equal(after[["c", "sex"]], before[["c", "sex"]])
    paid = np.hypot(after["a"] - before["a"], after["b"] - before["b"]) + (
        after["job"] != before["job"]
    )
    assert projection.mass @ paid == pytest.approx(test.statistic_, rel=1e-4)
    assert (projection.exact, test.result_.exact) == (exact, exact)
    assert ("upper bound" in test.result_.summary()) != exact


def test_feature_shift_is_the_weighted_mean_by_group_and_direction():
    test = WassersteinFairnessTest(
        LogisticRegression(), criterion="equalized_odds", nan_policy="omit"
    )
    groups = np.where(np.arange(200) % 9, FRAME["sex"], None)
    projection = test.fit(X, Y, groups).project(X)
    assert set(projection.indices) <= set(test.audit_indices_)
    shift = projection.points - X[projection.indices]
    table = pd.DataFrame(projection.feature_shift)
    assert len(table) >= 6
    for row in table.itertuples():
        own = (groups[projection.indices] == row.group) & (
            test.predict(projection.points) == row.to
        )
        column = shift[own, int(row.feature[1:])]
        assert row.mass == pytest.approx(projection.mass[own].sum())
        assert row.mean_shift == pytest.approx(np.average(column, weights=projection.mass[own]))


@pytest.mark.parametrize(
    "container", [np.asarray, sparse.csr_array, lambda X: pl.DataFrame(X, orient="row")]
)
def test_only_the_same_x_is_accepted_and_it_is_not_kept(container):
    test = WassersteinFairnessTest(LogisticRegression().fit(container(X), Y)).fit(
        container(X), Y, GROUP
    )
    stored = pickle.dumps(test)
    assert not any(value.tobytes() in stored for value in X[:5].ravel())
    assert type(pickle.loads(stored).project(container(X.copy())).points) is type(container(X))
    changed = X.copy()
    changed[7, 2] += 1e-9
    for other in (changed, X[::-1], X[1:]):
        with pytest.raises(ValueError, match="differs"):
            test.project(container(other))


def test_a_model_refitted_since_is_noticed():
    model = LogisticRegression().fit(X, Y)
    test = WassersteinFairnessTest(model).fit(X, Y, GROUP)
    model.fit(X[:50], Y[:50])
    with pytest.raises(ValueError, match="Fit again"):
        test.project(X)


def test_a_fair_sample_needs_no_moves():
    twice, groups = np.vstack([X, X]), np.repeat([0, 1], 200)
    test = WassersteinFairnessTest(LogisticRegression().fit(X, Y)).fit(twice, np.tile(Y, 2), groups)
    projection = test.project(twice)
    assert (projection.points.shape, len(projection.feature_shift["mass"])) == ((0, 3), 0)
    with pytest.raises(ValueError, match="nothing to plot"):
        projection.plot()


def test_no_points():
    cost = FeatureCost(immutable=[0, 1, 2])
    test = WassersteinFairnessTest(LogisticRegression(), cost=cost).fit(X, Y, GROUP)
    with pytest.raises(ValueError, match="No repair was found"):
        test.project(X)
