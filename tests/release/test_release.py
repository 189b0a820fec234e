"""A program written against any release keeps working, and gets the same figures."""

import json
from pathlib import Path

import pytest

from sklearn_wfair.report import render_html, render_text
from tests.release import released


def load(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text(encoding="utf-8"))


FIRST = load("release_0_1_0")
SECOND = load("release_0dacf85")
THIRD = load("release_f6b050b")
POSITIONAL = "POSITIONAL_OR_KEYWORD"


@pytest.mark.parametrize("path", sorted({*FIRST["names"], *SECOND["names"], *THIRD["names"]}))
def test_every_released_name_exists(path):
    owner, _, name = path.rpartition(".")
    if ":" in owner:
        # A dataclass's fields are attributes of its instances only.
        fields = getattr(released.resolve(owner), "__dataclass_fields__", {})
        assert name in fields or hasattr(released.resolve(owner), name)
    else:
        assert released.resolve(path) is not None


@pytest.mark.parametrize(
    ("path", "then"),
    [each for pins in (FIRST, SECOND, THIRD) for each in pins["signatures"].items()],
)
def test_every_released_call_still_binds_and_keeps_its_defaults(path, then):
    now = released.parameters(released.resolve(path))
    by_name = {name: (kind, default) for name, kind, default in now}
    for name, kind, default in then:
        assert by_name[name][0] == kind
        assert default is None or by_name[name][1] == default
    positional = [name for name, kind, _ in then if kind == POSITIONAL]
    assert [name for name, _, _ in now[: len(positional)]] == positional
    known = {name for name, _, _ in then}
    assert [name for name, _, default in now if name not in known and default is None] == []


# One audit passes the other class's scores, which keeps its figures but earns a warning.
@pytest.mark.filterwarnings("ignore:y_score is clearly lower")
@pytest.mark.parametrize("name", FIRST["audits"] | SECOND["audits"])
def test_released_audits_give_the_same_figures(name):
    then = (FIRST["audits"] | SECOND["audits"])[name]
    now = released.figures((released.AUDITS | released.LATER_AUDITS)[name]())
    assert now["verdict"] == then["verdict"]
    assert now["rates"] == pytest.approx(then["rates"], rel=1e-12)
    for key in ("statistic", "gap", "ratio", "equivalence_pvalue", "n_samples"):
        assert now[key] == pytest.approx(then[key], rel=1e-5, nan_ok=True)
    if name not in released.CALIBRATION_MAY_IMPROVE:
        # Four standard errors of a p-value simulated from 9,999 draws.
        noise = 4 * (then["pvalue"] * (1 - then["pvalue"]) / 9999) ** 0.5
        assert now["pvalue"] == pytest.approx(then["pvalue"], abs=min(noise, then["pvalue"]))


# The pinned search tunes LogisticRegression's C, which scikit-learn 1.10 deprecates.
@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize("name", SECOND["attributes"])
def test_released_attributes_and_columns_remain(name):
    now = released.attributes(released.FITTED[name]())
    for attribute, columns in SECOND["attributes"][name].items():
        assert set(columns) <= set(now[attribute]), attribute


@pytest.mark.parametrize("name", ["result", "review"])
def test_a_released_dict_keeps_every_table_and_figure_of_its_page(name):
    stored = load(f"{name}_0dacf85")
    then = load("pages_0dacf85")[name]
    now = released.page_contents(render_html(stored))
    assert set(then["figures"]) <= set(now["figures"])
    assert now["n_tables"] >= then["n_tables"]
    assert now["n_plots"] >= then["n_plots"]
    assert f"Verdict: {stored['verdict']}" in render_text(stored)
    assert stored == load(f"{name}_0dacf85")


@pytest.mark.parametrize("release", ["f6b050b", "latest"])
@pytest.mark.parametrize("name", released.STORED)
def test_every_stored_format_opens_with_all_its_figures(name, release):
    then = load(f"stored_{release}")[name]
    now = released.page_contents(render_html(then["dict"]))
    assert set(then["page"]["figures"]) <= set(now["figures"])
    assert now["n_plots"] >= then["page"]["n_plots"]


@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize("name", released.STORED)
def test_the_format_written_today_has_a_fixture(name):
    fixture = load("stored_latest")[name]["dict"]
    written = released.STORED[name]().to_dict()
    assert written["format_version"] == fixture["format_version"]
    assert written.keys() == fixture.keys()
