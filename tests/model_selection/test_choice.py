import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_validate

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    Requirement,
    WassersteinFairnessTest,
    make_fairness_scorer,
)
from tests.model_selection.problem import FAIR, GRID, GROUP, MODEL, X, Y
from tests.samples import caveats_ignored

SEARCH = GridSearchCV(MODEL, GRID, cv=3)
HALVES = np.arange(2000) % 2
RANKS = np.column_stack([np.arange(2000) // 2 % 100 / 100, HALVES])


class AtRates(ClassifierMixin, BaseEstimator):
    """Selects each of two groups at a given rate."""

    def __init__(self, rates=(0.5, 0.5)):
        self.rates = rates

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def decision_function(self, X):
        return np.take(self.rates, X[:, 1].astype(int)) - X[:, 0] - 0.005

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def search_rates(all_rates, y, **options):
    grid = GridSearchCV(AtRates(), {"rates": all_rates}, cv=2)
    return FairSearchCV(grid, criterion="demographic_parity", **options).fit(RANKS, y, HALVES)


@pytest.mark.parametrize(
    ("limit", "nearest", "measure"),
    [({"min_ratio": 0.8}, 1, "ratio"), ({"tolerance": 0.02}, 0, "gap")],
)
def test_the_nearest_miss_is_judged_by_the_measure_that_was_required(limit, nearest, measure):
    with caveats_ignored():
        search = search_rates([(0.09, 0.2), (0.65, 0.9)], HALVES, on_failure="closest", **limit)
    assert search.best_index_ == nearest
    ax = search.plot().ax_
    assert measure in ax.get_xlabel()
    assert ax.lines[-1].get_xdata() == search.results_[measure][nearest]
    assert f"ratio {search.results_['ratio'][nearest]:.3g}" in search.notes_[-1]


def test_a_choice_that_loses_to_a_constant_is_flagged():
    y = (np.arange(2000) % 8 < 2).astype(int)
    with pytest.warns(FairnessWarning, match="same decision scores 0.75"):
        search = search_rates([(0.5, 0.5)], y)
    # Newcombe's interval for two rates of 500 in 1,000.
    assert "allow a gap of up to 0.044" in search.notes_[0]


def test_cv_results_match_the_bare_search_and_rank_the_choice_first():
    fair = pd.DataFrame(FairSearchCV(SEARCH).fit(X, Y, GROUP).cv_results_)
    bare = pd.DataFrame(GridSearchCV(MODEL, GRID, cv=3).fit(X, Y).cv_results_)
    assert set(bare) <= set(fair)
    scores = [name for name in bare if name.endswith("test_score") and "rank" not in name]
    pd.testing.assert_frame_equal(fair[scores], bare[scores])
    assert fair.loc[fair["rank_test_score"] == 1, "params"].item() == FAIR


def test_the_distances_caveats_reach_the_search():
    search = FairSearchCV(
        GridSearchCV(LogisticRegression(), {}, cv=2), min_ratio=0.1, sensitive_columns=3
    )
    assert "Held fixed" in search.fit(np.column_stack([X, GROUP]), Y).notes_[0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_multiprocessing_backend():
    with joblib.parallel_config(backend="multiprocessing"):
        search = FairSearchCV(GridSearchCV(LogisticRegression(), {}, cv=2), tolerance=0.9, n_jobs=2)
        gap = search.fit(X, Y, GROUP).results_["gap"]
    assert gap == search.set_params(n_jobs=1).fit(X, Y, GROUP).results_["gap"]


def test_a_dict_of_groups_is_split_where_this_package_makes_the_folds():
    inner = WassersteinFairnessTest(LogisticRegression())
    groups, scorer = {"sex": GROUP}, make_fairness_scorer(mode="penalty")
    with config_context(enable_metadata_routing=True):
        search = FairSearchCV(GridSearchCV(inner, {}, cv=2, scoring=scorer), tolerance=0.9)
        with caveats_ignored():
            assert "by sex" in search.fit(X, Y, groups).best_estimator_.result_.summary()
            outer = WassersteinFairnessTest(clone(search)).fit(X, Y, groups)
        assert outer.result_.n_samples == 900
        with pytest.raises(ValueError, match="does not split a dict by fold"):
            cross_validate(inner, X, Y, params={"sensitive_features": groups}, error_score="raise")


def test_threshold_tuning_is_told_what_to_use_instead():
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=make_fairness_scorer())
    with pytest.raises(AttributeError, match="FixedThresholdClassifier"):
        tuned.fit(X, Y)


def test_the_gap_and_ratio_modes():
    model = AtRates((0.3, 0.5)).fit(None, None)
    gap, ratio = (
        make_fairness_scorer(mode=mode, criterion="demographic_parity")(
            model, RANKS, sensitive_features=HALVES
        )
        for mode in ("gap", "ratio")
    )
    assert (gap, ratio) == pytest.approx((-0.2, 0.6))


def test_requirements_are_tested_together_with_holms_correction():
    groups = {"sex": GROUP, "site": np.arange(3000) % 2}
    both = FairSearchCV(SEARCH, requirements=Requirement("equal_opportunity")).fit(X, Y, groups)
    with caveats_ignored():
        alone = [
            FairSearchCV(SEARCH, on_failure="closest").fit(X, Y, g).results_
            for g in groups.values()
        ]
    assert both.best_params_ == FAIR
    smallest = np.minimum(2 * np.min([each["pvalue"] for each in alone], axis=0), 1)
    assert both.results_["pvalue"] == pytest.approx(smallest)
    assert both.results_["gap"] == pytest.approx(np.max([each["gap"] for each in alone], axis=0))
    with pytest.raises(ValueError, match="not both"):
        both.set_params(tolerance=0.1).fit(X, Y, groups)
