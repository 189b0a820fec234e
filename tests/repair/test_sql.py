"""A rule's SQL decides and refuses as Python does, in real databases."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_wfair import FairRule, Requirement
from sklearn_wfair._repair._table._sql import _translated
from sklearn_wfair._repair._table._sql_values import as_double, sql_number
from tests.repair import engines
from tests.repair.jobs import HOURS, JOB, fit_quietly, lending
from tests.repair.sql_cases import RULES, SCORE, awkward_rows, repair, with_more_columns


@pytest.fixture(scope="module", params=engines.NAMES)
def engine(request):
    with engines.running(request.param) as started:
        yield started


def dialects(engine):
    return [engine.name] if engine.name == "mysql" else [engine.name, None]


def assert_agrees(engine, rule, rows, score=SCORE, **types):
    engine.load(rows, **types)
    for dialect in dialects(engine):
        for tier in (0, "all"):
            found = engine.evaluate(rule.to_sql(score, dialect, tier=tier))
            rule.check(found, rows[score], rows, rows.get("sex"), tier=tier)
    return found


def assert_refuses(engine, rule, rows, only_dialect=False, **types):
    engine.load(rows, **types)
    for dialect in dialects(engine)[: 1 if only_dialect else None]:
        expression = rule.to_sql(SCORE, dialect)
        found = [None]
        with suppress(Exception):  # An error is a refusal too, and each driver has its own.
            found = engine.evaluate(expression)
        assert set(found) == {None}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", RULES)
def test_every_row_is_decided_alike(engine, name, dtype):
    rule = FairRule.from_dict(json.loads(json.dumps(repair(name).rule_.to_dict())))
    found = assert_agrees(engine, rule, awkward_rows(name, dtype))
    assert len(set(found)) == 1 + len(rule.cutoffs)


def test_columns_that_a_loader_retyped(engine):
    rule = repair("points").rule_
    rows = awkward_rows("points")
    is_insured = rows["insured"].str.strip().str.lower() == "yes"
    retyped = rows.assign(insured=is_insured, code=rows["code"].astype(float))
    assert assert_agrees(engine, rule, retyped) == assert_agrees(engine, rule, rows)


def test_a_4_byte_score_on_the_cutoff(engine):
    X, y, sex = lending()
    wide = Requirement("demographic_parity", min_ratio=0.1)
    rule = fit_quietly(X, y, sex, wide, threshold=0.3).rule_
    rows = pd.DataFrame({SCORE: [0.29, 0.3, 0.31]})
    assert assert_agrees(engine, rule, rows, **{SCORE: "FLOAT4"}) == [0, 0, 1]


@pytest.mark.parametrize("score", [np.nan, None, 55.0, -0.1])
def test_no_decision_for_a_score_that_python_refuses(engine, score):
    rule = repair("tiers").rule_
    rows = awkward_rows("tiers")[:3].assign(**{SCORE: score})
    with pytest.raises(ValueError, match=r"missing|probabilities"):
        rule.decide(rows[SCORE], rows)
    assert_refuses(engine, rule, rows, **{SCORE: "DOUBLE PRECISION"})


@pytest.mark.parametrize("change", [{HOURS: "many"}, {JOB: 3}])
def test_no_decision_for_a_column_of_another_type(engine, change):
    rule = repair("points").rule_
    rows = awkward_rows("points")[:3].assign(**change)
    with pytest.raises(ValueError, match="was fitted with"):
        rule.decide(rows[SCORE], rows)
    # Only SQLite's own dialect can tell a number from text in a column of categories.
    assert_refuses(engine, rule, rows, only_dialect=engine.name == "sqlite" and JOB in change)


@pytest.mark.parametrize("column", [HOURS, JOB])
def test_no_decision_from_a_table_that_lacks_a_column(engine, column):
    assert_refuses(engine, repair("points").rule_, awkward_rows("points")[:3].drop(columns=column))


def test_bytes_are_read_as_text_or_refused(engine):
    rule = repair("points").rule_
    rows = awkward_rows("points").assign(**{JOB: b"farmer"})
    if engine.name == "postgres":
        assert_refuses(engine, rule, rows, **{JOB: "BYTEA"})
    else:
        assert_agrees(engine, rule, rows, **{JOB: "BLOB"})


def test_groups_and_bands(engine):
    X, y, sex = lending()
    groups = pd.DataFrame({"sex": sex, "age": 20 + np.arange(len(y)) % 50})
    crossed = Requirement("demographic_parity", tolerance=0.15, by=("sex", "age"))
    options = {"use_groups": True, "nan_policy": "omit", "bands": {"age": [40]}}
    rule = fit_quietly(X, y, groups, crossed, **options).rule_
    rows = pd.DataFrame({SCORE: np.linspace(0.3, 0.7, 200)})
    rows = rows.assign(
        sex=np.resize(["m", "F", None, " ", "f"], 200), age=np.resize([39, 40, 39.5], 200)
    )
    engine.load(rows)
    for dialect in dialects(engine):
        rule.check(engine.evaluate(rule.to_sql(SCORE, dialect)), rows[SCORE], None, rows)
    assert_refuses(engine, rule, rows.assign(sex="x"))


def test_the_default_is_an_error_in_mysql(engine):
    if engine.name != "mysql":
        pytest.skip("It runs there.")
    X, y, sex = lending()
    without_points = fit_quietly(X, y, sex, Requirement("demographic_parity", min_ratio=0.1)).rule_
    with pytest.raises(Exception, match="syntax"):
        engine.load(pd.DataFrame({"score": [0.9]})).evaluate(without_points.to_sql())


def test_a_rule_of_version_1_gets_the_same_sql(engine):
    fixture = json.loads(Path(__file__).with_name("repair_v1.json").read_text(encoding="utf-8"))
    rows = pd.DataFrame(fixture["rows"]).assign(score=lambda rows: rows["p"])
    found = assert_agrees(engine, FairRule.from_dict(fixture["stored"]), rows, "score")
    assert found == fixture["decisions"]


@settings(max_examples=100)
@given(value=st.floats(min_value=-1e300, max_value=1e300, allow_subnormal=False))
def test_every_number_is_read_exactly(engine, value):
    engine.load(pd.DataFrame({"x": [value]}))
    for dialect in dialects(engine):
        expression = f"{as_double('x')} = {sql_number(value)}"
        assert engine.evaluate(_translated(expression, dialect) if dialect else expression) == [1]


@pytest.mark.parametrize("dialect", ["spark", "bigquery", "snowflake", "tsql"])
def test_other_dialects_are_generated(dialect):
    expression = repair("tiers").rule_.to_sql("score", dialect)
    columns = {
        each.name
        for each in sqlglot.parse_one(expression, dialect=dialect).find_all(sqlglot.exp.Column)
    }
    assert {"score", HOURS, JOB, "town", "insured", "code"} <= columns
    assert "VARCHAR)" not in expression or dialect == "snowflake"


def test_check_finds_a_copy_that_differs():
    rule = repair("points").rule_
    X = with_more_columns(3000, 0)[0]
    decisions = rule.decide(X["p"], X)
    for right in (decisions, decisions.astype(int), decisions.tolist()):
        rule.check(right, X["p"], X)
    scaled = rule.decide(X["p"], X.assign(**{HOURS: (X[HOURS] - 40) / 8}))
    with pytest.raises(AssertionError, match=f"{np.sum(scaled != decisions)} of 3,000"):
        rule.check(scaled, X["p"], X)
    with pytest.raises(AssertionError, match="3,000 of those are missing"):
        rule.check([None] * 3000, X["p"], X)


def test_inverted_decisions_are_named():
    rule, rows = repair("points").rule_, awkward_rows("points")
    with pytest.raises(AssertionError, match="opposite"):
        rule.check(~rule.decide(rows[SCORE], rows), rows[SCORE], rows)
