import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.multitest import multipletests

from sklearn_wfair import FairnessReview, Requirement, WassersteinFairnessTest
from sklearn_wfair.report import ReviewDisplay, render_html, render_text
from tests.report.test_reports import Page
from tests.samples import caveats_ignored, proxy_data

X, Y, GROUP = proxy_data(3000)
MODEL = LogisticRegression().fit(X, Y)
RNG = np.random.default_rng(1)  # The stream of seed 0 made the labels.
PEOPLE = pd.DataFrame({"sex": np.array(["f", "m"])[GROUP], "age": RNG.integers(18, 70, 3000)})
REQUIREMENTS = [
    Requirement.four_fifths(1),
    Requirement("equal_opportunity", tolerance=0.15),
    Requirement("predictive_equality", by=("sex", "age")),
]
STORED = Path(__file__).with_name("review_v1.json")
HIRING = pd.DataFrame(
    [
        ("Male", "White", 600, 300),
        ("Female", "White", 500, 240),
        ("Male", "Black", 300, 90),
        ("Female", "Black", 100, 38),
        ("Male", "Native", 4, 4),
        (None, "White", 30, 10),
        ("Female", None, 20, 5),
    ],
    columns=["sex", "race", "assessed", "hired"],
)


def hiring_review(**options):
    rows = pd.concat([HIRING, HIRING], ignore_index=True)
    return FairnessReview.from_predictions(
        None,
        np.repeat(["Hire", "Reject"], 7),
        sensitive_features=rows[["sex", "race"]],
        counts=[*HIRING["hired"], *(HIRING["assessed"] - HIRING["hired"])],
        **{
            "requirements": Requirement.four_fifths("Hire"),
            "min_group_size": 0.02,
            "nan_policy": "omit",
        }
        | options,
    )


def of_model(model=MODEL, y=Y, **options):
    defaults = {"sensitive_features": PEOPLE, "requirements": REQUIREMENTS, "n_resamples": 999}
    return FairnessReview.from_estimator(model, X, y, **defaults | options)


@pytest.fixture(scope="module")
def review():
    return of_model()


def test_each_test_is_the_single_audit_with_holms_correction(review):
    assert review.table["grouping"].tolist() == ["sex", "age", "sex", "age", "sex / age"]
    single = WassersteinFairnessTest(MODEL, tolerance=0.15, n_resamples=999).fit(
        X, Y, PEOPLE["sex"]
    )
    assert (review.results[2].pvalue, review.results[2].statistic) == pytest.approx(
        (single.pvalue_, single.statistic_)
    )
    adjusted = multipletests([result.pvalue for result in review.results], method="holm")[1]
    assert review.table["pvalue"] == pytest.approx(adjusted)
    assert review.table["verdict"].tolist() == [
        "violated",
        "satisfied",
        "violated",
        "satisfied",
        "violated",
    ]
    assert len(pd.DataFrame(review.groups)) == 2 * (2 + 4) + 8


def test_the_model_is_run_once():
    calls = []

    class Counting(LogisticRegression):
        def predict(self, X):
            calls.append(len(X))
            return super().predict(X)

    of_model(Counting().fit(X, Y), explain=False)
    assert calls == [3000]


def test_a_numeric_attribute_is_banded_and_the_bands_are_stated(review):
    groups = pd.DataFrame(review.groups).query("test == 1")
    edges = [int(band.split()[0]) for band in review.bands["age"][1:]]
    assert groups["n"].tolist() == np.bincount(np.digitize(PEOPLE["age"], edges)).tolist()
    assert groups["n"].between(650, 850).all()
    assert "; ".join(review.bands["age"]) in review.notes[0]
    assert of_model(bands={"age": [40]}, explain=False).bands == {
        "age": ["under 40", "40 and over"]
    }


def test_the_hiring_table():
    review = hiring_review()
    table = pd.DataFrame(review.hiring_table).set_index("category")
    assert review.unknown == {"sex": 30, "race": 20}
    assert table["n_assessed"].to_dict()["White"] == 1130
    ratio = table["impact_ratio"].to_dict()
    assert ratio["Black"] == pytest.approx((128 / 400) / (550 / 1130))
    assert ratio["Female", "Black"] == pytest.approx(0.76)
    assert table.index[table["excluded"]].tolist() == ["Native", ("Male", "Native")]
    assert np.isnan(ratio["Native"])
    text = " ".join(Page(review.to_html()).text)
    assert "excluded" in text
    assert "not a finding of compliance" in text
    assert not re.search(r"\bcomplian?t\b|\bcomplies\b", text)


def test_each_group_gets_its_own_verdict_and_the_rows_that_would_settle_it():
    requirement = Requirement.four_fifths("Hire", by=("sex", "race"))
    groups = pd.DataFrame(hiring_review(requirements=requirement).groups)
    assert dict(zip(groups["group"], groups["verdict"], strict=True)) == {
        ("Female", "Black"): "inconclusive",
        ("Female", "White"): "satisfied",
        ("Male", "Black"): "violated",
        ("Male", "Native"): "not compared",
        ("Male", "White"): "reference",
    }
    # 0.38 is 0.02 under 0.8 * 0.5, and the level 0.05 is shared among six pairs.
    variance = 0.4 * 0.6 / 100 + 0.64 * 0.25 / 600
    assert groups["rows_needed"][0] == pytest.approx(
        100 * (2.394 + 0.842) ** 2 * variance / 0.02**2, rel=0.03
    )
    assert groups["rows_needed"][1:].isna().all()


def test_references():
    for reference in ("Black", {"race": "Black"}):
        groups = pd.DataFrame(hiring_review(reference=reference).groups)
        assert groups["reference"].dropna().unique().tolist() == ["Female", "Black"]
        failing = groups.query("verdict == 'violated'")
        assert failing[["group", "fails_against"]].to_numpy().tolist() == [["Black", "White"]]
    for reference in ("Martian", {"planet": "Mars"}, {"race": "Martian"}):
        with pytest.raises(ValueError, match="reference must be"):
            hiring_review(reference=reference)


def test_thresholds_and_the_median():
    score = MODEL.predict_proba(X)[:, 1]
    review = FairnessReview.from_predictions(
        None,
        y_score=score,
        threshold=[0.3, "median"],
        sensitive_features=GROUP,
        requirements=REQUIREMENTS[0],
    )
    assert review.table["threshold"].tolist() == [0.3, np.median(score)]
    assert review.hiring_table["n_selected"].reshape(2, 2).sum(axis=1).tolist() == [
        np.sum(score > 0.3),
        1500,
    ]
    assert "threshold 0.3" in review.to_html()


def test_a_multiclass_model_is_reviewed_class_by_class():
    y = np.array(["low", "mid", "high"])[np.digitize(X[:, 1], [1, 3])]
    model, parity = (
        LogisticRegression().fit(X, y),
        Requirement("demographic_parity", tolerance=0.1, by="sex"),
    )
    review = of_model(model, y, requirements=parity)
    shares = pd.crosstab(GROUP, model.predict(X), normalize="index")
    assert dict(zip(review.table["pos_label"], review.table["gap"], strict=True)) == pytest.approx(
        shares.diff().abs().iloc[1].to_dict()
    )
    assert "carried mostly by x1" in " ".join(review.summary().split())


def test_row_options_and_a_moment_criterion_apply():
    rows = {
        "clusters": np.arange(3000) // 3,
        "survey_weight": 1 + np.arange(3000) % 4,
        "control_features": X[:, 2] > 0,
    }
    review = of_model(
        requirements=[REQUIREMENTS[0], Requirement("zero_covariance", by="age")], **rows
    )
    single = WassersteinFairnessTest(MODEL, criterion="zero_covariance").fit(
        X, Y, PEOPLE["age"], **rows
    )
    assert review.results[2].pvalue == single.pvalue_
    assert "effective rows" in review.to_html()


def test_the_gates(review):
    for gate in (review.assert_satisfied, review.assert_not_violated):
        with pytest.raises(
            AssertionError, match=r"(?s)3 of 5.*demographic_parity.*by sex.*Failing groups: f"
        ):
            gate()
    by_age = of_model(requirements=Requirement.four_fifths(1, by="age"), explain=False)
    assert by_age.verdict == "satisfied"
    by_age.assert_satisfied()
    unproven = of_model(requirements=Requirement("demographic_parity", by="age"), explain=False)
    unproven.assert_not_violated()
    with pytest.raises(AssertionError, match="inconclusive"):
        unproven.assert_satisfied()
    with caveats_ignored():
        undefined = of_model(sensitive_features=0 * GROUP, requirements=REQUIREMENTS[0])
    with pytest.raises(AssertionError, match="undefined"):
        undefined.assert_not_violated()
    assert "says nothing about fairness" in undefined.to_html()


def test_the_page_leads_with_findings_and_keeps_users_text_as_text(tmp_path):
    names = {"<i>sex": np.array(["<script>", "$a$ & 東"])[GROUP]}
    review = of_model(sensitive_features=names, requirements=REQUIREMENTS[0])
    html = review.to_html(tmp_path / "page.html", title="<b>T", details={"<u>": "<img src=x>"})
    page = Page(html)
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == html
    assert not page.tags & {"script", "link", "i", "b", "u"}
    assert all(link.startswith("data:image/svg+xml") for link in page.links)
    assert {"<b>T", "<img src=x>", "<script>", "✗ violated"} <= set(page.text)
    sections = ["Every test", "What carries the largest gap", "Details", "Method"]
    assert [text for text in page.text if text in sections] == sections
    assert "carried mostly by x1" in html
    (line,) = (each for each in review.plot().ax_.lines if each.get_label().startswith("required"))
    assert line.get_xdata()[0] == 0.8


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_review_opens_or_is_refused_by_name(version):
    stored = json.loads(STORED.with_name(f"review_v{version}.json").read_text(encoding="utf-8"))
    finding = "The selection rate of Black is 0.320, against 0.487 for White: 0.66 times as high"
    assert finding in " ".join(render_text(stored).split())
    assert "0.657" in render_html(stored)
    assert len(ReviewDisplay(stored).plot().axes_) == 1
    for key in list(stored)[2:]:
        with pytest.raises(ValueError, match="damaged"):
            render_text(stored | {key: "x"})
    for changes, cause in (
        ({"verdict": "satisfied"}, "damaged"),
        ({"format_version": 3}, "later release"),
    ):
        with pytest.raises(ValueError, match=cause):
            render_text(stored | changes)


def test_the_format_has_not_drifted(review):
    assert json.loads(json.dumps(review.to_dict(), allow_nan=False)) == review.to_dict()
    stored = json.loads(STORED.with_name("review_v2.json").read_text(encoding="utf-8"))
    fresh = hiring_review().to_dict()
    assert stored.keys() == fresh.keys()
    for key, value in stored.items():
        assert not isinstance(value, dict) or fresh[key].keys() == value.keys()
    assert fresh["table"]["verdict"] == stored["table"]["verdict"]
    assert fresh["hiring_table"] == stored["hiring_table"]
    # These are simulated from 9,999 draws and doubled at most, with errors under 0.02.
    assert fresh["table"]["pvalue"] == pytest.approx(stored["table"]["pvalue"], abs=0.02)
