"""Each awkward input, through the function, the estimator, the scorer and the search alike."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_wfair import (
    FairnessWarning,
    FairSearchCV,
    UndefinedFairnessWarning,
    WassersteinFairnessTest,
    make_fairness_scorer,
)
from tests.samples import audit, caveats_ignored, scored

Y, SCORE, GROUP = scored(400, gap=0.3)
NAMES = np.array(["f", "m"])[GROUP]


class FirstColumn(ClassifierMixin, BaseEstimator):
    """Learns nothing, so that every route audits the same scores."""

    def fit(self, X, y):
        self.classes_ = np.unique(np.asarray(y))
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 0]

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def as_features(score):
    return score.to_frame() if isinstance(score, pd.Series) else np.reshape(score, (-1, 1))


def fitted(y):
    return FirstColumn().fit(None, pd.Series(np.ravel(y)).dropna())


def by_function(y, score, group, **options):
    flipped = options.get("pos_label") is not None and options["pos_label"] == min(y)
    return audit(y, -score if flipped else score, group, **options)


def by_estimator(y, score, group, **options):
    test = WassersteinFairnessTest(fitted(y), **options)
    return test.fit(as_features(score), y, sensitive_features=group).result_


def by_scorer(y, score, group, **options):
    scorer = make_fairness_scorer(allow_constant=True, failure_score=-1, **options)
    pvalue = scorer(fitted(y), as_features(score), y, sensitive_features=group)
    return SimpleNamespace(pvalue=np.nan if pvalue == -1 else pvalue)


def by_search(y, score, group, **options):
    grid = GridSearchCV(
        FirstColumn(),
        {},
        cv=KFold(2, shuffle=True, random_state=0),
        scoring=lambda *_: 1,
        error_score="raise",
    )
    search = FairSearchCV(grid, on_failure="closest", allow_constant=True, **options)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No candidate passed|A column-vector y")
        search.fit(as_features(score), y, sensitive_features=group)
    return SimpleNamespace(pvalue=search.results_["pvalue"][0])


@pytest.fixture(params=[by_function, by_estimator, by_scorer, by_search])
def route(request):
    return request.param


@pytest.fixture(params=[by_function, by_estimator])
def full(request):
    """The routes that return a whole result."""
    return request.param


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["no", "yes"])[Y],
        np.array(["no", "yes"])[Y].tolist(),
        Y == 1,
        2 * Y - 1,
        2 * Y,
        Y.astype(float),
        pd.Series(pd.Categorical.from_codes(Y, ["no", "yes"])),
        pl.Series(Y),
        Y[:, None],
    ],
)
def test_label_spellings(route, labels):
    assert route(labels, SCORE, GROUP).pvalue == route(Y, SCORE, GROUP).pvalue


def test_the_estimator_keeps_the_users_labels():
    y = np.array(["no", "yes"])[Y]
    test = WassersteinFairnessTest(FirstColumn()).fit(SCORE[:, None], y, sensitive_features=GROUP)
    assert test.classes_.tolist() == ["no", "yes"]
    assert test.predict([[-1], [1]]).tolist() == ["no", "yes"]


def test_the_other_pos_label(route):
    assert route(Y, SCORE, GROUP, pos_label=0).pvalue == route(1 - Y, -SCORE, GROUP).pvalue


def test_the_other_pos_label_gives_rates_of_that_decision(full):
    expected = [np.mean(SCORE[(Y == 0) & (g == GROUP)] <= 0) for g in (0, 1)]
    assert full(Y, SCORE, GROUP, pos_label=0).by_group["rate"] == pytest.approx(expected)


def test_an_unknown_pos_label(route):
    with pytest.raises(ValueError, match=r"'yes' is not one of the classes \[0, 1\]"):
        route(Y, SCORE, GROUP, pos_label="yes")


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.resize([0.2, 0.7, 1.9], 400), "continuous"),
        (np.arange(400) % 3, "3 classes"),
        (np.where(np.arange(400) < 3, np.nan, Y), "3 missing"),
    ],
)
def test_labels_that_are_not_two_classes(route, labels, cause):
    with pytest.raises(ValueError, match=cause):
        route(labels, SCORE, GROUP)


@pytest.mark.parametrize(
    ("groups", "names"),
    [
        (NAMES, ["f", "m"]),
        (NAMES.tolist(), ["f", "m"]),
        (GROUP + 7, [7, 8]),
        (GROUP == 1, [False, True]),
        (GROUP.astype(float), [0.0, 1.0]),
        (pd.Categorical(NAMES, ["x", "f", "m"]), ["f", "m"]),
        (pd.Series(pd.Categorical(NAMES, ["x", "f", "m"])), ["f", "m"]),
        (pd.Series(GROUP, dtype="Int64"), [0, 1]),
        (pd.Series(GROUP == 1, dtype="boolean"), [False, True]),
        (pd.Series(NAMES, dtype="string[pyarrow]"), ["f", "m"]),
        (pd.Series(GROUP, dtype="int64[pyarrow]"), [0, 1]),
        (pd.DataFrame({"sex": NAMES}), ["f", "m"]),
        ({"sex": NAMES}, ["f", "m"]),
        (pl.Series(NAMES), ["f", "m"]),
        (pl.Series(NAMES, dtype=pl.Enum(["x", "f", "m"])), ["f", "m"]),
        (pl.DataFrame({"sex": NAMES}), ["f", "m"]),
    ],
)
def test_group_containers(route, groups, names):
    result = route(Y, SCORE, groups)
    assert result.pvalue == route(Y, SCORE, GROUP).pvalue
    if hasattr(result, "by_group"):
        assert repr(result.by_group["group"].tolist()) == repr(names)
        assert pl.DataFrame(result.by_group)["group"].to_list() == names


def test_intersections_do_not_collide(full):
    result = full(Y, SCORE, np.array([["a,b", "c"], ["a", "b,c"]])[GROUP])
    assert pd.DataFrame(result.by_group)["group"].tolist() == [("a", "b,c"), ("a,b", "c")]
    assert len(pl.DataFrame(result.pairwise(("a", "b,c")))) == 1
    assert result.pvalue == full(Y, SCORE, GROUP).pvalue


@pytest.mark.parametrize(
    "groups",
    [
        [None, np.nan, pd.NA, *NAMES[3:]],
        pd.Series([None] * 3 + NAMES[3:].tolist(), dtype="category"),
        pd.Series([None] * 3 + NAMES[3:].tolist(), dtype="string[pyarrow]"),
        pd.Series([None] * 3 + GROUP[3:].tolist(), dtype="Int64"),
        pl.Series([None] * 3 + NAMES[3:].tolist()),
        pl.Series([None] * 3 + NAMES[3:].tolist(), dtype=pl.Categorical),
        pd.Series([None, np.nan, pd.NA, *NAMES[3:]], dtype=object),
        np.array([np.nan] * 3 + GROUP[3:].tolist()),
        np.ma.masked_array(GROUP, np.arange(400) < 3),
    ],
)
def test_missing_groups(route, groups):
    with pytest.raises(ValueError, match="sensitive_features has 3 missing"):
        route(Y, SCORE, groups)
    result = route(Y, SCORE, groups, nan_policy="omit")
    assert result.pvalue == pytest.approx(route(Y[3:], SCORE[3:], GROUP[3:]).pvalue, rel=1e-9)
    if hasattr(result, "n_omitted"):
        assert (result.n_omitted, result.n_samples, len(result.flip_mass)) == (3, 397, 397)


def test_the_error_names_the_column_with_missing_groups(route):
    groups = pd.DataFrame({"sex": NAMES, "race": [None, *NAMES[1:]]})
    with pytest.raises(ValueError, match="column 'race' has 1 missing"):
        route(Y, SCORE, groups)


def test_every_group_missing(full):
    with pytest.warns(UndefinedFairnessWarning):
        result = full(Y, SCORE, [None] * 400, nan_policy="omit")
    assert (result.verdict, result.n_omitted) == ("undefined", 400)
    assert "undefined" in result.to_html()


def test_indexes(route):
    index = np.random.default_rng(0).permutation(1000)[:400]
    y, score, groups = (pd.Series(values, index) for values in (Y, SCORE, GROUP))
    with pytest.raises(ValueError, match="different order"):
        route(y, score, groups.sort_index())
    assert route(y, score, groups.reset_index(drop=True)).pvalue == route(Y, SCORE, GROUP).pvalue


def test_lengths(route):
    with pytest.raises(ValueError, match=r"has 400.*sensitive_features has 399"):
        route(Y, SCORE, GROUP[1:])
    with pytest.raises(ValueError, match="0 samples"):
        route(Y[:0], SCORE[:0], GROUP[:0])


@pytest.mark.parametrize(
    "spell", [lambda ids: ids, lambda ids: ids / 7, lambda ids: ids.astype(str).tolist()]
)
def test_an_id_as_the_group(route, spell):
    y, score, _ = scored(3000)
    with pytest.raises(ValueError, match=r"more than 1,000.*bands.*zero_covariance"):
        route(y, score, spell(np.arange(3000) % 1001))


def test_a_thousand_groups_work():
    y, score, _ = scored(8000)
    result = audit(
        y,
        score,
        (np.arange(8000) % 1000).astype(str),
        criterion="demographic_parity",
        n_resamples=99,
    )
    assert len(result.by_group["n"]) == 1000
    assert len(result.summary().splitlines()) < 40


def test_one_group(route):
    with pytest.warns(UndefinedFairnessWarning, match="nothing to compare"):
        result = route(Y, SCORE, ["f"] * 400)
    assert np.isnan(result.pvalue)
    if hasattr(result, "gap"):
        assert np.isnan(result.gap)
        assert (result.verdict, result.reject) == ("undefined", False)


def test_a_group_without_positives(full):
    groups = np.where((Y == 0) & (np.arange(400) < 50), "x", NAMES)
    result = full(Y, SCORE, groups)
    assert result.by_group["group"].tolist() == ["f", "m"]
    assert "'x' (y = 1)" in " ".join(result.notes)
    assert result.pvalue == full(Y, SCORE, NAMES).pvalue


def test_tiny_groups_beside_large_ones(full):
    groups = np.repeat([0, 1, 2, 3], [1000, 1000, 2, 4])
    score = np.concatenate([np.tile([1.0, -1.0], 1000), -np.ones(6)])
    result = full(1 - np.arange(2006) % 2, score, groups, criterion="demographic_parity")
    assert result.pvalue > 0.05
    assert (result.by_group["ci_high"][2:] > 0.6).all()


def test_different_base_rates_are_not_unequal_opportunity(route):
    cells = [(0, 1, 800), (0, 0, 200), (1, 1, 100), (1, 0, 900)]
    group, y = (np.repeat([cell[i] for cell in cells], [cell[2] for cell in cells]) for i in (0, 1))
    score = np.where(y == 1, np.resize([1, 2, 3, -1], 2000), -2.0)
    assert route(y, score, group).pvalue == 1


@pytest.mark.parametrize(
    "options",
    [{}, {"calibration": "asymptotic"}, {"criterion": "zero_covariance"}, {"tolerance": 0.1}],
)
@pytest.mark.parametrize("sign", [-1, 1])
def test_one_decision_for_everyone(full, options, sign):
    with pytest.warns(FairnessWarning, match="same decision"):
        assert full(Y, sign * np.abs(SCORE), GROUP, **options).pvalue == 1


def test_two_distinct_scores_one_on_the_threshold(route):
    y, score, group = scored(1000, gap=1)
    assert route(y, (score > 0).astype(float), group).pvalue < 1e-6


def test_nan_scores(route):
    with pytest.raises(ValueError, match=r"(has|NaN for) [12] "):
        route(Y, np.where(np.arange(400) < 2, np.nan, SCORE), GROUP)


@pytest.mark.parametrize("rescale", [lambda s: s * 1e-9, lambda s: s * 1e9, np.float32])
@pytest.mark.parametrize("criterion", ["equal_opportunity", "equalized_odds"])
def test_units_and_precision(route, rescale, criterion):
    with caveats_ignored():
        pvalues = [route(Y, s, GROUP, criterion=criterion).pvalue for s in (SCORE, rescale(SCORE))]
    assert pvalues[0] == pytest.approx(pvalues[1], rel=1e-9)


@pytest.mark.parametrize("missing", [np.nan, None])
def test_missing_labels_are_left_out_on_request(route, missing):
    labels = np.where(np.arange(400) < 3, missing, Y)
    result = route(labels, SCORE, GROUP, nan_policy="omit")
    assert result.pvalue == pytest.approx(route(Y[3:], SCORE[3:], GROUP[3:]).pvalue, rel=1e-9)


def test_labels_that_are_not_used_may_be_missing(full):
    labels, parity = np.where(np.arange(400) < 3, np.nan, Y), {"criterion": "demographic_parity"}
    result = full(labels, SCORE, GROUP, **parity)
    assert (result.n_samples, result.pvalue) == (400, full(Y, SCORE, GROUP, **parity).pvalue)


@pytest.mark.parametrize(
    "bands",
    [
        pd.Series(pd.Categorical.from_codes(np.arange(400) % 3, ["<25", "25-39", "40+"], True)),
        pd.Categorical.from_codes(np.arange(400) % 3, ["<25", "25-39", "40+"], True),
        pl.Series(np.resize(["<25", "25-39", "40+"], 400), dtype=pl.Enum(["<25", "25-39", "40+"])),
    ],
)
def test_an_ordered_categorical_keeps_its_order(full, bands):
    table = full(Y, SCORE, bands, criterion="demographic_parity", n_resamples=99).by_group
    assert table["group"].tolist() == ["<25", "25-39", "40+"]
    assert table["n_selected"].tolist() == np.bincount(np.arange(400) % 3, SCORE > 0).tolist()


def test_a_lazy_frame_is_refused_with_a_hint(route):
    with pytest.raises(TypeError, match=r"sensitive_features\.collect\(\)"):
        route(Y, SCORE, pl.LazyFrame({"sex": NAMES}))
