import itertools
import math
import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FairnessWarning, explain_gap, wasserstein_fairness_test
from sklearn_wfair.criteria._rates import RATE_CRITERIA
from sklearn_wfair.report import GapExplanationDisplay

rng = np.random.default_rng(0)
GROUP = rng.choice(list("abc"), 150, p=[0.5, 0.3, 0.2])
X = np.round(rng.normal(size=(150, 4)) + np.outer(GROUP == "a", [1, 0, -0.5, 2]), 1)
y = (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=150) > 0.5).astype(int)
WEIGHT = rng.lognormal(size=150)


class Rule:
    """Has only ``predict``, and never looks at the last column."""

    def predict(self, X):
        X = X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)
        return (X[:, 0] + X[:, 1] * X[:, 2] > 0.5).astype(int)


def exact_shapley(outcome, data, own, other, weight):
    """From the definition: every coalition's mean outcome over every pair of rows."""
    first, second = (
        rows.ravel() for rows in np.meshgrid(np.flatnonzero(own), np.flatnonzero(other))
    )
    n = data.shape[1]
    worth = {
        mask: np.average(
            outcome(np.where(mask, data[second], data[first])),
            weights=weight[first] * weight[second],
        )
        for mask in itertools.product([False, True], repeat=n)
    }
    values = np.zeros(n)
    for mask, j in itertools.product(worth, range(n)):
        if not mask[j]:
            gain = worth[(*mask[:j], True, *mask[j + 1 :])] - worth[mask]
            values[j] += gain / n / math.comb(n - 1, sum(mask))
    return values


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize(
    "criterion", ["demographic_parity", "equal_opportunity", "accuracy_parity"]
)
def test_against_exact_shapley_values(criterion, weight):
    table = explain_gap(
        Rule(),
        X,
        y,
        sensitive_features=GROUP,
        criterion=criterion,
        reference="a",
        survey_weight=weight,
        n_pairs=10_000,
    ).table
    counted = y == 1 if criterion == "equal_opportunity" else np.ones(150, dtype=bool)
    data, outcome = X, Rule().predict
    if criterion == "accuracy_parity":
        data, outcome = np.column_stack([X, y]), lambda Z: Rule().predict(Z) == Z[:, 4]
    for group in "bc":
        own, other = counted & (group == GROUP), counted & (GROUP == "a")
        truth = exact_shapley(outcome, data, own, other, np.ones(150) if weight is None else weight)
        at = table["group"] == group
        assert np.all(
            np.abs(table["contribution"][at] - truth) <= 4 * table["std_error"][at] + 1e-15
        )
        assert table["std_error"][at].max() < 0.007
        assert table["contribution"][at][3] == table["std_error"][at][3] == 0


def test_standard_errors_match_the_spread_over_seeds():
    tables = [
        explain_gap(
            Rule(), X, sensitive_features=GROUP == "a", n_pairs=200, random_state=seed
        ).table
        for seed in range(60)
    ]
    spread = np.std([table["contribution"][:3] for table in tables], axis=0, ddof=1)
    claimed = np.mean([table["std_error"][:3] for table in tables], axis=0)
    # The spread of 60 values is known to about 9%. Using rows evenly makes the claim cautious.
    assert np.all((spread < 1.3 * claimed) & (spread > 0.5 * claimed))


@settings(max_examples=40)
@given(
    criterion=st.sampled_from(list(RATE_CRITERIA)),
    seed=st.integers(0, 99),
    extras=st.sets(st.sampled_from(["survey_weight", "counts", "control_features"])),
    pos_label=st.sampled_from([0, 1]),
)
@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
def test_contributions_add_up_to_the_audits_gaps(criterion, seed, extras, pos_label):
    rng = np.random.default_rng(seed)
    arrays = {
        "survey_weight": rng.lognormal(size=150),
        "counts": rng.integers(4, size=150),
        "control_features": rng.integers(2, size=150),
    }
    options = {name: arrays[name] for name in extras}
    options |= {"sensitive_features": GROUP, "criterion": criterion, "pos_label": pos_label}
    explanation = explain_gap(Rule(), X, y, n_pairs=50, random_state=seed, **options)
    audit = wasserstein_fairness_test(
        y, y_pred=Rule().predict(X), n_resamples=99, solver="sort", **options
    )
    rates = pd.DataFrame(audit.by_group).set_index(["stratum", "group"])["rate"]
    gaps = rates.groupby("stratum").transform("max") - rates
    table = pd.DataFrame(explanation.table)
    sums = table.groupby(["stratum", "group"], sort=False)["contribution"].sum()
    np.testing.assert_allclose(sums, gaps[sums.index], atol=1e-12)
    np.testing.assert_allclose(sums, explanation.gaps["gap"], atol=1e-12)
    assert sums.max() == pytest.approx(audit.gap)
    assert not table.query("feature == 'x3'")["contribution"].any()


def test_a_proxy_carries_the_gap_even_if_another_feature_weighs_more():
    rng = np.random.default_rng(1)
    group, skill = np.repeat([0, 1], 1000), np.tile(rng.normal(size=1000), 2)
    rows = np.column_stack([skill, 2 * group + rng.normal(size=2000)])
    model = LogisticRegression().fit(rows, rows @ [3, 1] > 1)
    explanation = explain_gap(model, rows, sensitive_features=group)
    assert explanation.table["contribution"][1] / explanation.gaps["gap"][0] > 0.9
    assert "The largest part comes from x1" in " ".join(explanation.summary().split())


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, pd.DataFrame, pl.DataFrame, sparse.csr_array, sparse.coo_matrix],
)
def test_every_container_gives_the_same_answer(convert):
    options = {"sensitive_features": GROUP, "n_pairs": 300}
    expected = explain_gap(Rule(), X, **options).table["contribution"]
    found = explain_gap(Rule(), convert(X), **options).table["contribution"]
    np.testing.assert_array_equal(found, expected)


def test_a_pipeline_on_a_mixed_frame_with_several_classes():
    frame = pd.DataFrame(
        {"size": X[:, 0], "job": pd.Categorical(np.where(X[:, 1] > 0, "p", None)), "sex": GROUP},
        index=np.arange(150) // 2,
    ).assign(notes=[[i] for i in range(150)])
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(sparse_output=False), ["job"])
    ).set_output(transform="pandas")
    grade = np.array(["low", "mid", "top"])[np.digitize(X[:, 0] + X[:, 1], [0, 1])]
    model = make_pipeline(columns, DecisionTreeClassifier(max_depth=3)).fit(frame, grade)
    before, copy = pickle.dumps(model), frame.copy()
    explanation = explain_gap(model, frame, sensitive_columns="sex", pos_label="top", n_pairs=200)
    rates = pd.Series(model.predict(frame) == "top").groupby(GROUP).mean()
    contribution = explanation.table["contribution"].reshape(2, 4)
    np.testing.assert_allclose(contribution.sum(axis=1), rates["a"] - rates[["b", "c"]])
    assert not contribution[:, 2:].any()
    assert pickle.dumps(model) == before
    pd.testing.assert_frame_equal(frame, copy)
    with pytest.raises(ValueError, match="pos_label"):
        explain_gap(model, frame, sensitive_columns="sex")


class ByGroup:
    def predict(self, X, *, sensitive_features):
        return (np.asarray(X)[:, 1] > np.where(sensitive_features == "a", -1, 1)).astype(int)


def test_a_model_that_is_given_the_groups():
    rows, group = np.tile(X, (2, 1)), np.repeat(["a", "b"], 150)
    explanation = explain_gap(ByGroup(), rows, sensitive_features=group)
    table, gap = explanation.table, np.mean((X[:, 1] > -1) & (X[:, 1] <= 1))
    assert table["feature"][-1] == "(group)"
    assert abs(table["contribution"][-1] - gap) < 4 * table["std_error"][-1]


class Coin:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def predict(self, X):
        return self.rng.integers(2, size=len(X))


def test_a_model_that_decides_at_random_is_reported():
    with pytest.warns(FairnessWarning, match="different results for the same row"):
        explain_gap(Coin(), X, sensitive_features=GROUP, n_pairs=100)


def test_small_groups_and_missing_groups_are_left_out():
    group = np.array([None] * 10 + ["d"] * 10 + list(GROUP[20:]))
    options = {"n_pairs": 100, "reference": "lowest"}
    explanation = explain_gap(
        Rule(), X, sensitive_features=group, nan_policy="omit", min_group_size=11, **options
    )
    expected = explain_gap(Rule(), X[20:], sensitive_features=GROUP[20:], **options)
    np.testing.assert_array_equal(explanation.table["contribution"], expected.table["contribution"])
    assert np.all(explanation.gaps["gap"] < 0)
    assert len(explanation.notes) == 2


def test_workers_do_not_change_the_answer(capsys):
    expected = explain_gap(Rule(), X, sensitive_features=GROUP).table["contribution"]
    with joblib.parallel_config("threading"):
        found = explain_gap(Rule(), X, sensitive_features=GROUP, n_jobs=2, verbose=1)
    np.testing.assert_array_equal(found.table["contribution"], expected)
    assert "100%" in capsys.readouterr().err


def test_the_plot_shows_the_table():
    explanation = explain_gap(Rule(), X, sensitive_features=GROUP, n_pairs=500)
    display = explanation.plot(2)
    widest = np.sort(explanation.gaps["gap"])[::-1]
    for axes, gap in zip(display.axes_, widest, strict=True):
        assert sum(bar.get_width() for bar in axes.patches) == pytest.approx(gap)
        assert [label.get_text() for label in axes.get_yticklabels()][::2] == ["x0", "2 others"]
        assert axes.get_title("left").endswith(f"against a: a gap of {gap:.3f}")
    as_lists = {name: values.tolist() for name, values in explanation.table.items()}
    assert len(GapExplanationDisplay(as_lists).plot().axes_) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": "z"}, "one of the groups 'a', 'b', 'c'; got 'z'"),
        ({"criterion": "zero_covariance"}, "compares rates"),
        ({"criterion": "equal_opportunity"}, "requires y"),
        ({"n_pairs": 0}, "n_pairs must be an integer"),
        ({"sensitive_features": None}, "No groups were given"),
        ({"sensitive_features": np.zeros(150)}, "no gap to explain"),
        ({"X": ["a text"] * 150}, "rows and columns"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        explain_gap(Rule(), **({"X": X, "sensitive_features": GROUP} | options))
