import base64
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

from sklearn_wfair import MomentCriterion
from sklearn_wfair._test._format import open_result
from sklearn_wfair.report import FairnessTestDisplay, render_html, render_text
from tests.samples import audit, audit_counts, caveats_ignored, scored

Y, SCORE, GROUP = scored(900, 3)
NAMES = ["$5 & up$", "<script>x</script>", "東京"]
STORED = Path(__file__).with_name("summary_v1.json")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text.append(data)


KINDS = {
    "plain": lambda: audit(Y, SCORE, GROUP),
    "ratio": lambda: audit(
        Y, SCORE, np.column_stack([GROUP, Y]), min_ratio=0.8, criterion="equalized_odds"
    ),
    "dates": lambda: audit(
        Y, SCORE, GROUP.astype("datetime64[D]"), control_features=GROUP[::-1] > 0
    ),
    "no repair": lambda: audit(Y, SCORE * np.inf, GROUP),
    "constant": lambda: audit(Y, 0 * SCORE, GROUP, min_ratio=0.8),
    "undefined": lambda: audit(Y, SCORE, 0 * GROUP),
    "no positives": lambda: audit(0 * Y, SCORE, GROUP),
    "moment": lambda: audit(
        Y, SCORE, GROUP, criterion=MomentCriterion(lambda y, a: a, np.subtract, upper_bound=[0.01])
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_survives_strict_json(kind):
    with caveats_ignored():
        result = KINDS[kind]()
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert stored == result.to_dict()
    assert render_text(stored) == result.summary()
    for text in (result.summary(), render_html(stored), result._repr_html_()):
        assert f"Verdict: {result.verdict}" in text
        assert not re.search(r"\bnan\b", re.sub(r"base64,\S+", "", text))


def test_the_summary_says_what_was_found():
    summary = " ".join(
        audit_counts([200, 100], [100, 30], names=["old", "young"]).summary().split()
    )
    assert "All groups get the decision 1 at the same rate." in summary
    assert "young 100 30 0.300 0.219 to 0.396" in summary
    assert "Widest observed gap: 0.200; the smallest ratio is 0.600." in summary
    assert "does not show that the model is fair" in " ".join(
        audit_counts([20, 10], [10, 4]).summary().split()
    )


def test_a_pvalue_is_never_rounded_across_alpha():
    stored = audit(Y, SCORE, GROUP).to_dict() | {"pvalue": 0.050004, "pvalue_is_bound": False}
    assert "p = 0.050004," in " ".join(render_text(stored).split())


def test_a_long_table_keeps_the_group_that_stands_out():
    summary = audit_counts([50] * 40, [25] * 39 + [2], n_resamples=99).summary()
    assert "24 more rows not shown" in summary
    assert re.search(r"39 +50 +2 +0.040", summary)


def test_the_dict_does_not_grow_with_the_rows():
    small, large = (len(json.dumps(audit(*scored(n)).to_dict())) for n in (1000, 100_000))
    assert large < 1.3 * small


def test_version_1_opens_whole():
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    assert "Verdict: violated" in render_text(stored)
    assert "0.219 to 0.396" in render_html(stored)
    fresh = audit_counts([200, 100], [100, 30], names=["old", "young"], tolerance=0.05).to_dict()
    before = json.dumps(stored)
    assert render_text(stored) == render_text(fresh | {"pvalue": stored["pvalue"], "cutoff": None})
    assert json.dumps(stored) == before
    opened = open_result(stored)
    assert opened.keys() == fresh.keys()
    for key, value in stored.items():
        kept = (
            {name: opened[key][name] for name in value} if isinstance(value, dict) else opened[key]
        )
        assert kept == value or key == "format_version"
    with pytest.raises(ValueError, match="format_version 5"):
        render_text(stored | {"format_version": 5})


def weighted_sample():
    return audit(
        Y,
        SCORE,
        np.array(["a", "b", "c", "few"])[np.where(np.arange(900) < 5, 3, GROUP)],
        criterion="predictive_parity",
        min_ratio=0.8,
        survey_weight=1 + np.arange(900) % 3,
        clusters=np.arange(900) // 3,
        min_group_size=10,
    )


def test_version_2_opens_whole():
    stored = json.loads(STORED.with_name("summary_v2.json").read_text(encoding="utf-8"))
    opened = open_result(stored)
    assert opened.keys() == weighted_sample().to_dict().keys()
    for key, value in stored.items():
        is_dict = isinstance(value, dict)
        kept = {name: opened[key][name] for name in value} if is_dict else opened[key]
        assert kept == value or key == "format_version"
    assert "equivalence p = 0.153" in " ".join(render_text(stored).split())
    assert "effective rows" in render_html(stored)


def test_version_3_opens_whole():
    stored = json.loads(STORED.with_name("summary_v3.json").read_text(encoding="utf-8"))
    fresh = weighted_sample().to_dict()
    assert render_text(stored) == render_text(fresh | {"cutoff": None})
    assert "effective rows" in render_html(stored)
    assert fresh.keys() - stored.keys() == {"cutoff"}
    for key, value in stored.items():
        assert not isinstance(value, dict) or fresh[key].keys() == value.keys()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_damaged_result_is_refused_by_name(version):
    stored = json.loads(STORED.with_name(f"summary_v{version}.json").read_text(encoding="utf-8"))
    damaged = [{k: v for k, v in stored.items() if k != key} for key in list(stored)[1:]]
    damaged += [stored | {key: "x"} for key in list(stored)[1:]]
    damaged += [stored | {"by_group": stored["by_group"] | {"rate": [0.5]}}]
    damaged += [stored | {"verdict": "satisfied", "reject": False, "equivalence_pvalue": 0.9}]
    for summary in damaged:
        for show in (render_text, render_html, lambda s: FairnessTestDisplay(s).plot()):
            with pytest.raises(ValueError, match="damaged"):
                show(summary)


def test_pages_leave_matplotlibs_settings_alone_even_while_they_are_drawn(monkeypatch):
    result, seen = audit(Y, SCORE, GROUP), []
    before, draw = dict(matplotlib.rcParams), Figure.draw
    monkeypatch.setattr(
        Figure, "draw", lambda *args: seen.append(dict(matplotlib.rcParams)) or draw(*args)
    )
    with ThreadPoolExecutor(3) as threads:
        pages = list(threads.map(lambda _: result.to_html(), range(3)))
    assert seen == [before] * 18
    assert len(set(pages)) == 1


def test_control_characters_leave_every_image_well_formed():
    names = np.array(["a\x01", "b\x0b\uffff", "c"])
    html = audit(Y, SCORE, names[GROUP], control_features={"s\x02": names[GROUP[::-1]]}).to_html()
    assert not re.search("[\x00-\x08\x0b\uffff]", html)
    for link in Page(html).links:
        assert ElementTree.fromstring(base64.b64decode(link.split(",")[1])).tag.endswith("svg")


def test_a_violation_leads_with_the_groups_and_is_marked_without_colour():
    result = audit_counts([500, 400], [250, 68], names=["men", "women"], min_ratio=0.8)
    assert " ".join(result.summary().split()).startswith(
        "Wasserstein fairness test of demographic parity Compared: each group's selection rate for "
        "the decision 1. Verdict: violated. The selection rate of women is 0.170, against 0.500 "
        "for men: 0.34 times as high, below the required 0.8."
    )
    assert "✗ violated" in result.to_html()
    limits = next(c for c in result.plot("rates").ax_.collections if "0.8" in c.get_label())
    assert [segment[0, 0] for segment in limits.get_segments()] == pytest.approx([0.4, 0.4])


def test_a_ratio_of_other_rates_is_not_called_the_four_fifths_rule():
    assert "not the four-fifths rule" in " ".join(
        audit(Y, SCORE, GROUP, min_ratio=0.8).summary().split()[:30]
    )


def test_the_page_is_self_contained_and_names_stay_text(tmp_path):
    result = audit(
        Y, SCORE, {"<b>": [None, *np.array(NAMES)[GROUP[1:]]]}, nan_policy="omit", random_state=77
    )
    html = result.to_html(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    page = Page(html)
    for shown in (page, Page(result._repr_html_())):
        assert not shown.tags & {"script", "link", "iframe", "b"}
        assert set(NAMES) <= set(shown.text)
    assert not re.search(r"https?:|url\(|@import", html)
    assert all(link.startswith("data:image/svg+xml;base64,") for link in page.links)
    plot = ElementTree.fromstring(base64.b64decode(page.links[0].split(",")[1]))
    assert set(NAMES) <= set(plot.itertext())
    rows = f"899 audited, of which the criterion counts {Y[1:].sum()}; 1 left out."
    assert {"77", "scikit-learn", rows} <= set(page.text)
    assert all(name in result.summary() for name in NAMES)


def test_control_characters_do_not_reach_the_terminal():
    names = ["a\x1b[2J", "b\nVerdict: satisfied", "c"]
    summary = audit(np.where(GROUP, Y, 0), SCORE, np.array(names)[GROUP]).summary()
    assert "\x1b" not in summary
    assert "\nVerdict: satisfied" not in summary


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        audit(Y, SCORE, GROUP).plot()
