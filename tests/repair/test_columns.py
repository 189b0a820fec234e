"""Which columns get points, and how they are found again."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_wfair import FairnessReview, FairnessWarning, FairThresholdClassifier
from tests.repair.jobs import (
    HOURS,
    JOB,
    PARITY,
    ByName,
    default_repair,
    fit_quietly,
    lending,
    summary_of,
)

X, Y, SEX = lending()
N_ROWS = len(Y)
IS_MAN = (SEX == "m").to_numpy()
RNG = np.random.default_rng(7)
IS_WIFE = ~IS_MAN & (RNG.random(N_ROWS) < 0.05)
KIN = np.where(IS_WIFE, 7, RNG.integers(5, size=N_ROWS))
REVEALING = {
    "sex": SEX,
    "coded": np.where(IS_MAN, -3.5, 12.0),
    "with errors": IS_MAN ^ (RNG.random(N_ROWS) < 0.03),
    "with noise": IS_MAN + 0.1 * RNG.normal(size=N_ROWS),
    "relationship": np.where(IS_WIFE, "Wife", np.where(KIN > 2, "Child", "Other")),
    "kin codes": np.where(IS_WIFE, 2, 4 * (KIN % 2)),
    "noisy codes": np.where(IS_WIFE, 2, 4 * (KIN % 2)) + 0.02 * RNG.normal(size=N_ROWS),
    "is wife": IS_WIFE,
    "maternity pay": np.where(IS_WIFE, RNG.exponential(900, N_ROWS), 0),
    "gaps": np.where(IS_WIFE, np.nan, RNG.normal(size=N_ROWS)),
}


def left_out(fair):
    return dict(zip(*fair.to_dict()["columns"]["left_out"].values(), strict=True))


def test_no_column_that_reveals_a_group_gets_points():
    wide = X.assign(**REVEALING)
    fair = fit_quietly(wide, Y, SEX)
    assert left_out(fair) == dict.fromkeys(REVEALING, "reveals sex")
    assert set(fair.rule_.table["feature"]) == set(X.columns)
    exchanged = wide.assign(**{name: np.flip(np.asarray(v)) for name, v in REVEALING.items()})
    np.testing.assert_array_equal(fair.predict(exchanged), fair.predict(wide))
    assert "Left out: sex, coded, with errors" in summary_of(fair)
    assert "The model itself reads" not in summary_of(fair)


def test_age_reveals_a_rare_band_and_other_attributes_count_too():
    age = RNG.uniform(18, 62.3, N_ROWS)
    groups = pd.DataFrame({"sex": SEX, "62 or over": age >= 62})
    by_sex = type(PARITY)("demographic_parity", tolerance=0.08, by="sex")
    fair = fit_quietly(X.assign(born=2020 - age), Y, groups, by_sex)
    assert left_out(fair) == {"born": "reveals 62 or over"}


def test_a_revealing_tail_gets_no_points_of_its_own():
    fair = fit_quietly(X.assign(kin=KIN), Y, SEX)
    points = fair.rule_.points(X["p"], X.assign(kin=KIN))["kin"]
    assert set(points[IS_WIFE]) == set(points[KIN == 4])
    assert len(set(points)) > 2
    assert any("most extreme values of 'kin'" in note for note in fair.notes_)


def test_adjust_columns_chooses_and_warns():
    wide = X.assign(relationship=REVEALING["relationship"])
    fair = FairThresholdClassifier(ByName().fit(), PARITY, adjust_columns=[JOB, "relationship"])
    with pytest.warns(FairnessWarning) as caught:
        fair.fit(wide, Y, SEX)
    assert any("'relationship' reveals sex" in str(each.message) for each in caught)
    assert set(fair.rule_.table["feature"]) == {JOB, "relationship"}
    assert "reads no group" not in summary_of(fair)
    with pytest.raises(ValueError, match="adjust_columns asks for 'salary'"):
        fit_quietly(X, Y, SEX, adjust_columns=["salary"])


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_odd_columns_are_left_out_with_a_note(library):
    days = RNG.integers(20, size=N_ROWS)
    dates = [datetime.date(2020, 1, 1 + int(day)) for day in days]
    odd = {
        "opened": pd.to_datetime(dates),
        "closed": [date.isoformat() for date in dates],
        "tags": [[int(day)] for day in days],
        "empty": np.where(np.arange(N_ROWS) < 2, 1.0, np.nan),
        "number": np.argsort(np.argsort(IS_MAN, kind="stable")),
        "name": [f"person {row}" for row in range(N_ROWS)],
    }
    wide = library(X.assign(**odd))
    fair = fit_quietly(wide, Y, SEX)
    assert left_out(fair).keys() == odd.keys()
    assert left_out(fair)["number"] == left_out(fair)["name"] == "looks like an identifier"
    assert any("'opened' (holds dates)" in note for note in fair.notes_)
    assert fair.changed_ == pytest.approx(default_repair().changed_, abs=0.03)
    assert np.mean(fair.predict(wide) == Y) > 0.7


def test_columns_are_matched_by_name():
    fair = default_repair()
    expected = fair.predict(X)
    for other in (X[X.columns[::-1]], X.assign(extra=1), pl.from_pandas(X[X.columns[::-1]])):
        np.testing.assert_array_equal(fair.predict(other), expected)
        np.testing.assert_array_equal(fair.predict(other[:3]), expected[:3])
    with pytest.raises(ValueError, match=f"reads the column {HOURS!r}"):
        fair.predict(X.drop(columns=HOURS))


def test_a_model_that_reads_a_group_is_named_and_refitting_it_changes_nothing():
    wide = X.assign(is_man=IS_MAN, coded=REVEALING["coded"])
    picks = make_column_transformer(("passthrough", ["p", "is_man"]))
    model = make_pipeline(picks, LogisticRegression()).fit(wide, Y)
    fair = fit_quietly(wide, Y, SEX, model=model)
    assert "The model itself reads is_man, from which" in summary_of(fair)
    expected = fair.predict(wide)
    model.fit(wide, IS_MAN.astype(int))
    np.testing.assert_array_equal(fair.predict(wide), expected)


def test_another_attribute_is_not_taken_for_the_group():
    fair = fit_quietly(X, Y, {"male": IS_MAN}, use_groups=True)
    other = {"over40": X["owns"]}
    with pytest.raises(ValueError, match="'male', which is missing"):
        fair.predict(X, other)
    with pytest.raises(ValueError, match="'male', which is missing"):
        FairnessReview.from_estimator(fair, X, Y, sensitive_features=other, requirements=PARITY)
    np.testing.assert_array_equal(
        fair.predict(X, other | {"male": IS_MAN}), fair.predict(X, IS_MAN)
    )
