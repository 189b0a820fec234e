"""predict and the stored rule decide alike."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import FairRule, Requirement
from sklearn_wfair.report import render_text
from tests.repair.jobs import HOURS, JOB, PARITY, default_repair, fit_quietly, lending
from tests.repair.sql_cases import RULES, SCORE, awkward_rows, repair

pytestmark = pytest.mark.filterwarnings("ignore:The repair made criteria")

X, Y, SEX = lending()


@pytest.mark.parametrize("name", RULES)
def test_all_forms_decide_alike(name):
    fair = repair(name)
    rule = FairRule.from_dict(json.loads(json.dumps(fair.rule_.to_dict(), allow_nan=False)))
    assert rule.table["points_per_score"].any() == (name == "slopes")
    new = awkward_rows(name).assign(p=lambda rows: rows[SCORE])
    expected = fair.predict(new, new["sex"]) == 1
    assert 0.2 < expected.mean() < 0.8
    np.testing.assert_array_equal(rule.decide(new["p"], pl.from_pandas(new), new["sex"]), expected)
    few = [fair.predict(new[at : at + 10], new["sex"][at : at + 10]) for at in range(0, 100, 10)]
    np.testing.assert_array_equal(np.concatenate(few), expected[:100])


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
