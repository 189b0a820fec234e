import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from sklearn_wfair import FairnessWarning, UndefinedFairnessWarning, WassersteinFairnessTest
from tests.samples import audit, proxy_data

X, Y, GROUP = proxy_data(600)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(sex=GROUP)


@pytest.fixture(scope="module")
def model():
    return LogisticRegression().fit(X, Y)


def test_a_fitted_model_is_audited_as_it_is(model):
    before = joblib.hash((model, X, Y, GROUP))
    test = WassersteinFairnessTest(model).fit(X, Y, sensitive_features=GROUP)
    expected = audit(Y, model.decision_function(X) / np.linalg.norm(model.coef_), GROUP)
    assert (test.statistic_, test.pvalue_) == pytest.approx((expected.statistic, expected.pvalue))
    assert test.reject_ is True
    assert test.estimator_ is model
    assert test.audit_indices_.tolist() == list(range(600))
    for method in ("predict", "predict_proba", "decision_function"):
        np.testing.assert_array_equal(getattr(test, method)(X), getattr(model, method)(X))
    assert test.score(X, Y) == model.score(X, Y)
    assert joblib.hash((model, X, Y, GROUP)) == before


def test_an_unfitted_model_is_audited_on_rows_it_never_saw():
    template = LogisticRegression()
    test = WassersteinFairnessTest(template).fit(X, Y, sensitive_features=GROUP)
    held_out = test.audit_indices_
    reference = LogisticRegression().fit(np.delete(X, held_out, axis=0), np.delete(Y, held_out))
    np.testing.assert_allclose(test.estimator_.coef_, reference.coef_)
    again = WassersteinFairnessTest(reference).fit(X[held_out], Y[held_out], GROUP[held_out])
    assert (len(held_out), test.statistic_) == (180, pytest.approx(again.statistic_))
    assert "trained on 420 rows" in test.result_.summary()
    assert not hasattr(template, "coef_")


def test_prefit_forces_either(model):
    assert len(WassersteinFairnessTest(model, prefit=False).fit(X, Y, GROUP).audit_indices_) == 180
    with pytest.raises(NotFittedError):
        WassersteinFairnessTest(LogisticRegression(), prefit=True).fit(X, Y, GROUP)


@pytest.mark.parametrize(
    "copy", [clone, lambda t: clone(clone(t)), lambda t: pickle.loads(pickle.dumps(t))]
)
def test_copies_keep_the_fitted_model(model, copy):
    test = WassersteinFairnessTest(model, alpha=0.01)
    twin = copy(test).fit(X[:300], Y[:300], GROUP[:300])
    np.testing.assert_array_equal(twin.estimator_.coef_, model.coef_)
    assert twin.result_.to_dict() == test.fit(X[:300], Y[:300], GROUP[:300]).result_.to_dict()
    assert test.estimator is model


def test_a_grid_over_a_fitted_models_parameters_raises(model):
    grid = GridSearchCV(
        WassersteinFairnessTest(model), {"estimator__tol": [1, 2]}, error_score="raise"
    )
    with pytest.raises(ValueError, match="frozen"):
        grid.fit(X, Y, sensitive_features=GROUP)


def test_an_unfitted_wrapper_around_a_fitted_model_is_ambiguous(model):
    ambiguous = WassersteinFairnessTest(FixedThresholdClassifier(model, threshold=0.7))
    for use in (clone, lambda test: test.fit(X, Y, GROUP)):
        with pytest.raises(ValueError, match="FrozenEstimator"):
            use(ambiguous)
    frozen = FixedThresholdClassifier(FrozenEstimator(model), threshold=0.7).fit(X, Y)
    assert WassersteinFairnessTest(frozen).fit(X, Y, GROUP).result_.n_samples == 600


def test_no_groups(model):
    with pytest.raises(ValueError, match="No groups"):
        WassersteinFairnessTest(model).fit(X, Y)
    with pytest.warns(UndefinedFairnessWarning, match="No groups"):
        test = WassersteinFairnessTest(LogisticRegression()).fit(X, Y)
    assert "Verdict: undefined" in test.result_.summary()
    np.testing.assert_array_equal(test.predict(X), model.predict(X))


@pytest.mark.parametrize(
    "classifier",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8, pos_label=0),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2, thresholds=20),
        CalibratedClassifierCV(SVC(), cv=2),
        RandomForestClassifier(10, min_samples_leaf=20, random_state=0),
        SVC(),
        GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.3]}, cv=2),
        XGBClassifier(n_estimators=5, n_jobs=1),
        LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_decisions_equal_predict(classifier):
    fitted = clone(classifier).fit(FRAME, Y)
    test = WassersteinFairnessTest(fitted, criterion="demographic_parity", sensitive_columns="sex")
    result = test.fit(FRAME, None).result_
    assert (
        result.by_group["n_selected"].tolist() == np.bincount(GROUP, fitted.predict(FRAME)).tolist()
    )


@pytest.mark.parametrize(
    ("features", "columns", "groups"),
    [
        (FRAME, "sex", None),
        (FRAME, ["sex"], None),
        (FRAME, -1, None),
        (FRAME, lambda frame: frame["sex"] > 0, None),
        (FRAME, None, FRAME["sex"]),
        (FRAME, None, np.array(["m", "f"])[GROUP]),
        (pl.from_pandas(FRAME), "sex", None),
        (FRAME.to_numpy(), 3, None),
        (FRAME.to_numpy().tolist(), 3, None),
        (sparse.csr_array(FRAME), 3, None),
        (sparse.csr_matrix(FRAME), None, GROUP),
    ],
)
def test_a_sensitive_feature_never_moves(features, columns, groups):
    fitted = LogisticRegression().fit(features, Y)
    test = WassersteinFairnessTest(fitted, sensitive_columns=columns).fit(features, Y, groups)
    expected = np.abs(fitted.decision_function(features)) / np.linalg.norm(fitted.coef_[0, :3])
    np.testing.assert_allclose(test.result_.boundary_distance, expected, rtol=1e-7)
    assert "Held fixed" in test.result_.notes[0]


@pytest.mark.parametrize("routing", [False, True])
def test_around_a_pipeline_and_as_its_last_step(routing):
    around = WassersteinFairnessTest(make_pipeline(StandardScaler(), LogisticRegression()))
    last = Pipeline(
        [("scale", StandardScaler()), ("test", WassersteinFairnessTest(LogisticRegression()))]
    )
    prefix, control = "" if routing else "test__", np.arange(600) % 2
    with config_context(enable_metadata_routing=routing):
        around.fit(X, Y, sensitive_features=GROUP, control_features=control)
        last.fit(
            X, Y, **{f"{prefix}sensitive_features": GROUP, f"{prefix}control_features": control}
        )
        assert last.score(X, Y) == pytest.approx(around.score(X, Y), abs=0.01)
        folds = cross_validate(
            around, X, Y, params={"sensitive_features": GROUP}, cv=2, return_estimator=True
        )
    assert last[-1].result_.by_group["n"].tolist() == around.result_.by_group["n"].tolist()
    assert len(around.result_.by_group["n"]) == 4
    assert [test.result_.n_samples for test in folds["estimator"]] == [90, 90]


@pytest.mark.parametrize("routing", [False, True])
def test_weights_train_the_model_but_never_the_audit(model, routing):
    weights = np.where(Y, 5.0, 1.0)
    with config_context(enable_metadata_routing=routing):
        with pytest.raises(ValueError, match="takes no sample_weight"):
            WassersteinFairnessTest(model).fit(X, Y, GROUP, sample_weight=weights)
        template = LogisticRegression()
        if routing:
            template.set_fit_request(sample_weight=True)
        with pytest.warns(FairnessWarning, match="sample_weight was not used"):
            test = WassersteinFairnessTest(template).fit(X, Y, GROUP, sample_weight=weights)
    train = np.delete(np.arange(600), test.audit_indices_)
    reference = LogisticRegression().fit(X[train], Y[train], weights[train])
    np.testing.assert_allclose(test.estimator_.coef_, reference.coef_)


def test_audit_indices_skip_omitted_rows(model):
    test = WassersteinFairnessTest(model, nan_policy="omit").fit(X, Y, [None, *GROUP[1:]])
    assert test.audit_indices_.tolist() == list(range(1, 600))


def test_features_with_text_and_nan():
    frame = FRAME.assign(sex=np.array(["f", "m"])[GROUP], a=FRAME["a"].mask(FRAME["c"] > 1))
    encode = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
    fitted = make_pipeline(encode, HistGradientBoostingClassifier(max_iter=5)).fit(frame, Y)
    result = WassersteinFairnessTest(fitted, sensitive_columns="sex").fit(frame, Y).result_
    np.testing.assert_allclose(result.boundary_distance, np.abs(fitted.decision_function(frame)))


def test_sparse_features_stay_sparse():
    wide = sparse.hstack([X, sparse.random(600, 50_000, 1e-4, random_state=0)]).tocsr()
    test = WassersteinFairnessTest(LogisticRegression().fit(wide, Y), solver="sort")
    tracemalloc.start()
    test.fit(wide, Y, GROUP)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert test.reject_
    assert peak < 600 * 50_000 * 8 / 5


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"estimator": LinearRegression().fit(FRAME, Y)}, "is a regressor"),
        ({"estimator": LogisticRegression().fit(FRAME, np.arange(600) % 3)}, "Only binary"),
        (
            {"estimator": LogisticRegression().fit(FRAME, Y + 5)},
            r"it has \[5, 6\] and y has \[0, 1\]",
        ),
        ({"sensitive_columns": "race"}, "asks for 'race', but X has the columns 'a'"),
        ({"sensitive_columns": 9}, "asks for 9"),
        ({"sensitive_columns": []}, "sensitive_columns must be"),
        ({"sensitive_columns": GROUP}, "use sensitive_features"),
        ({"sensitive_columns": lambda frame: [0, 1]}, "sensitive_columns has 2"),
        ({"cost": "l3"}, "cost"),
        ({"prefit": "yes"}, "prefit must be"),
        ({"test_size": 1.5}, "test_size must be"),
    ],
)
def test_bad_parameters(changes, cause):
    parameters = {"estimator": LogisticRegression(), "sensitive_columns": "sex"} | changes
    with pytest.raises(ValueError, match=cause):
        WassersteinFairnessTest(**parameters).fit(FRAME, Y)


def test_groups_given_twice():
    with pytest.raises(ValueError, match="not both"):
        WassersteinFairnessTest(LogisticRegression(), sensitive_columns="sex").fit(FRAME, Y, GROUP)
