"""predict, the JSON rule and SQL decide alike."""

import copy
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import FairRule, Requirement
from sklearn_wfair._repair._table._sql_values import sql_number
from sklearn_wfair.report import render_text
from tests.repair.jobs import HOURS, JOB, PARITY, default_repair, fit_quietly, lending

pytestmark = pytest.mark.filterwarnings("ignore:The repair made criteria")

X, Y, SEX = lending()
DUCKDB = duckdb.connect(config={"threads": 1})


def in_databases(expression, frame):
    query = f"SELECT {expression} FROM t"
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("t", connection, index=False)
        yield [row[0] for row in connection.execute(query)]
    # From pandas a NaN arrives as NULL, and from polars as NaN.
    for table in (frame, pl.from_pandas(frame, nan_to_null=False)):
        DUCKDB.register("t", table)
        yield [row[0] for row in DUCKDB.execute(query).fetchall()]


def awkward_rows(rule, groups):
    """New rows with unseen values, values on every edge, and scores on the boundary itself."""
    new = lending(600, 1)[0].copy()
    new.loc[::17, JOB] = "astronaut"
    table = rule.table
    edges = table["low"][(table["feature"] == HOURS) & np.isfinite(table["low"])]
    values = [*edges, *np.nextafter(edges, 0), np.inf, -np.inf]
    new.loc[::3, HOURS] = np.resize(values, 200)
    # Bisect for the two neighbouring scores between which each row's decision changes.
    low, high = np.zeros(600), np.ones(600)
    for _ in range(60):
        middle = (low + high) / 2
        is_selected = rule.decide(middle, new, groups)
        low, high = np.where(is_selected, low, middle), np.where(is_selected, middle, high)
    return new, np.where(np.arange(600) % 2, low, high)


@pytest.mark.parametrize(
    ("requirement", "options"),
    [
        (PARITY, {"selection_rate": 0.3}),
        (Requirement("equal_opportunity", tolerance=0.08), {}),
        (PARITY, {"use_groups": True, "threshold": 1 / 3}),
    ],
    ids=["points", "slopes", "groups"],
)
def test_all_forms_decide_alike(requirement, options):
    fair = fit_quietly(X, Y, SEX, requirement, **options)
    rule = FairRule.from_dict(json.loads(json.dumps(fair.rule_.to_dict(), allow_nan=False)))
    assert rule.table["points_per_score"].any() == (requirement is not PARITY)
    groups = lending(600, 1)[2]
    new, score = awkward_rows(rule, groups)
    new["p"] = score
    expected = fair.predict(new, groups) == 1
    assert 0.3 < expected.mean() < 0.7
    np.testing.assert_array_equal(rule.decide(score, pl.from_pandas(new), groups), expected)
    few = [fair.predict(new[at : at + 10], groups[at : at + 10]) for at in range(0, 100, 10)]
    np.testing.assert_array_equal(np.concatenate(few), expected[:100])
    frame = new.assign(sex=groups, **{"the 'score\"": score})
    for found in in_databases(rule.to_sql(score="the 'score\""), frame):
        np.testing.assert_array_equal(found, expected)


def test_the_table_is_the_rule():
    rule = default_repair().rule_
    table = pd.DataFrame(rule.table)
    total = X["p"].to_numpy().copy()
    for feature, entries in table.groupby("feature"):
        for row, value in enumerate(X[feature][:200]):
            is_in_range = (
                (entries["low"] <= value) & (value < entries["high"])
                if feature in ("p", HOURS)
                else False
            )
            name = "(missing)" if pd.isna(value) else str(value)
            (points,) = entries["points"][is_in_range | (entries["value"] == name)]
            total[row] += points
    np.testing.assert_array_equal(total[:200] > rule.cutoff, default_repair().predict(X[:200]))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.floats(allow_nan=False, allow_infinity=False, min_value=-1e300, max_value=1e300))
def test_databases_read_every_number_exactly(value):
    query = f"SELECT CAST({sql_number(value)} AS DOUBLE PRECISION)"
    with closing(sqlite3.connect(":memory:")) as connection:
        assert connection.execute(query).fetchone()[0] == value
    assert DUCKDB.execute(query).fetchall() == [(value,)]


def test_groups_that_the_rule_does_not_know_get_no_decision_in_sql():
    groups = pd.DataFrame({"sex": SEX, "owns it": X["owns"]})
    crossed = Requirement("demographic_parity", tolerance=0.15, by=("sex", "owns it"))
    rule = fit_quietly(X, Y, groups, crossed, use_groups=True, nan_policy="omit").rule_
    new = pd.DataFrame({"score": 0.501, "sex": ["m", None, "x"], "owns it": True})
    assert rule.decide(new["score"][:2], None, new[:2]).tolist() == [False, True]
    with pytest.raises(ValueError, match="never saw"):
        rule.decide(new["score"], None, new)
    for found in in_databases(rule.to_sql(), new):
        assert found == [False, True, None]


def test_a_vendors_scores_on_their_own_scale():
    score = (300 + 550 * X["p"]).round()
    labels = np.array(["repaid", "bad"])[1 - Y]
    options = {"sensitive_features": SEX, "requirements": Requirement.four_fifths("repaid")}
    options |= {"X": X.drop(columns="p"), "selection_rate": "keep"}
    with pytest.raises(ValueError, match="not a probability"):
        FairRule.from_scores(labels, score, **options)
    rule = FairRule.from_scores(labels, score, threshold=600, **options)
    selected = rule.decide(score, dict(X.items()))
    rates = pd.Series(selected).groupby(SEX).mean()
    assert rule.certified
    assert 0.8 < rates.min() / rates.max() < 0.92
    assert selected.mean() == pytest.approx(np.mean(score > 600), abs=0.01)
    with pytest.raises(ValueError, match="Pass X"):
        FairRule.from_scores(labels, score, threshold=600, **options | {"X": None})


def test_scores_give_the_rule_that_their_model_gives():
    rule = FairRule.from_scores(Y, X["p"], sensitive_features=SEX, requirements=PARITY, X=X)
    assert rule.to_sql() == default_repair().rule_.to_sql()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X["p"],), "needs X"),
        ((X["p"], X.drop(columns=HOURS)), "which X lacks"),
        ((X["p"], X.assign(**{HOURS: "many"})), "fitted with numbers"),
        ((X["p"][:1], X.assign(**{JOB: 3})[:1]), "fitted with values such as"),
        ((X["p"][:9], X), "inconsistent"),
        ((100 * X["p"], X), "fitted on probabilities"),
        ((X["p"].where(Y == 1), X), "missing"),
    ],
)
def test_rows_that_cannot_be_decided(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        default_repair().rule_.decide(*arguments)


def test_the_score_may_not_share_a_columns_name():
    with pytest.raises(ValueError, match="both call"):
        default_repair().rule_.to_sql(score="OWNS")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda stored: stored.update(format_version=3), "later release"),
        (lambda stored: stored.update(format="review"), "Expected the dict"),
        (lambda stored: stored.pop("rule"), "damaged"),
        (lambda stored: stored["rule"].update(cutoff="0.5"), "damaged"),
        (lambda stored: stored["rule"].update(cutoff=0.4), "altered"),
        (lambda stored: stored["rule"]["terms"][0]["points"].pop(), "damaged"),
        (lambda stored: stored.update(requirements=[]), "damaged"),
    ],
)
def test_a_damaged_or_newer_dict_is_refused(damage, cause):
    stored = copy.deepcopy(default_repair().rule_.to_dict())
    damage(stored)
    with pytest.raises(ValueError, match=cause):
        FairRule.from_dict(stored)


def test_the_first_format_opens_for_ever():
    fixture = json.loads(Path(__file__).with_name("repair_v1.json").read_text(encoding="utf-8"))
    rows = pd.DataFrame(fixture["rows"])
    decisions = FairRule.from_dict(fixture["stored"]).decide(rows["p"], rows)
    assert decisions.tolist() == fixture["decisions"]
    assert render_text(fixture["stored"]).startswith("Certified")


def test_a_rule_with_a_group_estimator_cannot_be_exported():
    numbers = X[["p", "owns"]].assign(is_man=SEX == "m")
    fair = fit_quietly(numbers, Y, SEX, group_estimator=LogisticRegression())
    assert "group_estimator gets all of X, in which 'is_man' reveals sex." in fair.notes_
    assert "reads no group" not in fair.summary()
    assert fair.rule_.table is None
    np.testing.assert_array_equal(fair.rule_.decide(X["p"], numbers), fair.predict(numbers))
    for export in (
        fair.rule_.to_dict,
        fair.rule_.to_sql,
        lambda: FairRule.from_dict(fair.to_dict()),
    ):
        with pytest.raises(ValueError, match="has no table"):
            export()


def test_sql_does_not_read_a_column_in_place_of_the_groups_made_from_it():
    def rule_by(groups):
        fair = fit_quietly(X.assign(sex=SEX), Y, groups, use_groups=True)
        return FairRule.from_dict(fair.to_dict())

    with pytest.raises(ValueError, match="not the values of X's column"):
        rule_by(SEX == "f").to_sql()
    assert '"sex"' in rule_by(SEX).to_sql()
    assert '"is_woman"' in rule_by({"is_woman": SEX == "f"}).to_sql()
