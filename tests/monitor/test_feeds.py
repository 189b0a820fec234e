"""Real feeds: broken ones, corrections, late labels, returning people and periods as text."""

import json
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from sklearn_wfair import FairnessMonitor, Requirement
from tests.simulation import feed_cases as cases
from tests.simulation.replication import generator, replicate

RATIO = Requirement.four_fifths(1)


def add(monitor, period, counts=(400, 600, 420, 580), groups="FM", **options):
    return monitor.update(
        None,
        [1, 0] * 2,
        sensitive_features=np.repeat(list(groups), 2),
        period=period,
        counts=counts,
        **options,
    )


def resumed(monitor):
    return FairnessMonitor.from_dict(json.loads(json.dumps(monitor.to_dict())))


@pytest.mark.parametrize("n_rows", [40, 2000])
@pytest.mark.parametrize("fault", cases.FAULTS)
def test_a_broken_feed_fails_the_gate_within_three_periods(fault, n_rows):
    assert 1 <= cases.periods_to_fail(fault, n_rows, generator(fault)) <= 3


def test_a_healthy_daily_feed_passes_every_day():
    assert not replicate("healthy", partial(cases.healthy_feed_fails, 0.2, 0.3, 60), 5).any()


def test_one_thin_or_empty_period_passes():
    monitor = add(add(FairnessMonitor(RATIO), 1), 2)
    for period, counts in enumerate([(0, 0, 0, 0), (0, 0, 0, 3), (400, 600, 420, 580)], start=3):
        resumed(add(monitor, period, counts)).assert_not_violated()


def test_the_page_leads_with_what_was_tested():
    monitor = add(FairnessMonitor(RATIO), 1)
    for period in (2, 3):
        add(monitor, period, groups=["Unknown"] * 2)
    text = " ".join(monitor.summary().split())
    assert "The monitor is not testing" in text
    assert "up to the period 1, and not in the 2 after it" in text


@pytest.mark.parametrize(
    "period",
    ["11/1/24", "3Q24", "NOV2024", "Fall 2025", "2025-13-01", "122024", "1 Jan", "Q1 2025"],
)
def test_text_that_may_not_sort_by_time_is_refused(period):
    with pytest.raises(ValueError, match="cannot be ordered"):
        add(FairnessMonitor(RATIO), period)


@pytest.mark.parametrize(
    ("spellings", "later"),
    [
        (
            ["2025-01-01", "2025-01-01 00:00:00", "2025/1/1", date(2025, 1, 1), "20250101"],
            "2025-1-2",
        ),
        (["2025Q1", "2025-q1", " 2025 Q1"], "2025Q2"),
        (["2025-W09", "2025-W9"], "2025-W10"),
        (["2025-09", "2025/9", "2025M09"], "2025-10"),
        (["week 9", "Week 09", "WEEK9"], "week 10"),
        ([9, "9", 9.0], "10"),
    ],
)
def test_one_period_in_any_spelling(spellings, later):
    monitor = FairnessMonitor(RATIO)
    for period in [*spellings, later]:
        add(monitor, period)
    assert monitor.history["period"][::2].tolist() == [spellings[0], later]


def test_two_words_are_not_one_series():
    with pytest.raises(ValueError, match="cannot be ordered"):
        add(add(FairnessMonitor(RATIO), "Nov 24"), "Dec 24")


def test_a_time_zone_survives_a_frame():
    times = pd.DataFrame({"day": pd.to_datetime(["2025-01-01"] * 4).tz_localize("Asia/Tokyo")})
    assert add(FairnessMonitor(RATIO), times).history["period"][0] == times["day"][0]


def test_renamed_groups_and_skipped_periods_are_named():
    monitor = FairnessMonitor(RATIO)
    for month in ("01", "02", "03"):
        add(monitor, f"2025-{month}", groups=["1", "2"])
    add(monitor, "2025-07", groups=["one", "two"])
    notes = " ".join(monitor.notes)
    assert "'one' first appears in '2025-07'" in notes
    assert "from '2025-03' to '2025-07'" in notes


def test_a_correction_withdraws_an_alarm_and_is_listed():
    monitor = add(add(add(FairnessMonitor(RATIO), 1), 2, (40, 960, 420, 580)), 3)
    assert monitor.verdict == "violated"
    with pytest.raises(ValueError, match="replace=True"):
        add(monitor, 2)
    monitor = resumed(add(monitor, 2, replace=True))
    monitor.assert_not_violated()
    assert "this alarm was withdrawn: selection rate of 'F'" in " ".join(monitor.summary().split())


def without_corrections(monitor):
    return {k: v for k, v in monitor.to_dict().items() if k not in ("corrections", "checksum")}


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32 - 1), marks_returning=st.booleans())
def test_any_order_of_updates_equals_one_replay(seed, marks_returning):
    rng = np.random.default_rng(seed)
    requirements = [
        RATIO,
        Requirement("equal_opportunity", tolerance=0.1),
        Requirement("predictive_parity"),
    ]

    def draw(period):
        group = rng.choice(rng.choice(list("abcd"), 3), 200)
        rows = {"y": rng.integers(2, size=200).astype(float), "group": group, "period": period}
        rows["decision"] = (rng.random(200) < np.where(group == "b", 0.15, 0.6)).astype(int)
        return pd.DataFrame(rows | {"returning": rng.random(200) < 0.4})

    def update(monitor, rows, **options):
        returning = rows["returning"] if marks_returning else None
        return monitor.update(
            rows["y"],
            rows["decision"],
            sensitive_features=rows["group"],
            period=rows["period"],
            returning=returning,
            **options,
        )

    final = [draw(period) for period in range(6)]
    wrong = [draw(period) for period in rng.integers(6, size=4)]
    early = [rows.assign(y=rows["y"].mask(rng.random(200) < 0.5)) for rows in final]
    monitor = FairnessMonitor(requirements)
    for updates in (wrong + early, final + early):
        for at in rng.permutation(len(updates)):
            update(monitor, updates[at], replace=True)
            monitor = resumed(monitor) if rng.random() < 0.1 else monitor
            assert monitor.verdict  # A look, so that later changes must be replayed.
    replayed = update(FairnessMonitor(requirements), pd.concat(final, ignore_index=True))
    assert without_corrections(monitor) == without_corrections(replayed)
    np.testing.assert_allclose(monitor.history["evidence"], replayed.history["evidence"])


def labelled(monitor, y, period=1):
    groups = np.resize(["F", "M"], len(y))
    return monitor.update(
        y, np.resize([1, 1, 0, 0], len(y)), sensitive_features=groups, period=period
    )


def test_labels_count_once_all_that_are_needed_have_come():
    y = np.resize([1.0, 1, 1, 1, 0, 0, 0, 0], 400)
    is_declined = np.resize([False, False, True, True], 400)
    monitor = FairnessMonitor([Requirement("predictive_parity"), Requirement("equal_opportunity")])
    for is_missing, n_tested in (
        (is_declined | (np.arange(400) > 99), 0),
        (is_declined, 1),
        (False, 2),
    ):
        labelled(monitor, np.where(is_missing, np.nan, y))
        assert len(set(monitor.history["test"])) == n_tested


@pytest.mark.parametrize(("n_missing_of_declined", "n_used"), [(0, 150), (150, 0)])
def test_skipped_labels_are_used_unless_their_absence_depends_on_the_decision(
    n_missing_of_declined, n_used
):
    y = np.resize([1.0, 1, 1, 1, 0, 0, 0, 0], 400)
    y[300:] = np.nan
    y[np.flatnonzero(np.resize([0, 0, 1, 1], 400))[:n_missing_of_declined]] = np.nan
    monitor = labelled(FairnessMonitor(Requirement("equal_opportunity")), y).skip_labels(1)
    assert monitor.history["n"].sum() == pytest.approx(n_used, abs=2)


def test_returning_is_needed_once_given():
    monitor = add(FairnessMonitor(RATIO), 1, returning=[False] * 4)
    with pytest.raises(ValueError, match="needs returning"):
        add(monitor, 2)
    with pytest.raises(ValueError, match="True or False"):
        add(monitor, 2, returning=[10, 20, 0, 5])


def test_a_closed_panel_is_watched():
    monitor = add(FairnessMonitor(RATIO), 1, returning=[False] * 4)
    add(monitor, 2, (200, 800, 420, 580), returning=["yes"] * 4)
    assert (monitor.alarms["period"].tolist(), monitor.alarms["since"].tolist()) == ([2], [2])


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_returning_people_raise_no_more_false_alarms(share):
    alarms = replicate("returning", partial(cases.first_alarm, share, 0.8, 0.8), 150)
    assert np.isfinite(alarms).sum() <= binom.ppf(0.999, 150, 0.05)


def test_a_state_of_version_1_continues():
    stored = json.loads(Path(__file__).with_name("monitor_v1.json").read_text(encoding="utf-8"))
    monitor = FairnessMonitor.from_dict(stored)
    now = monitor.to_dict()
    assert (now["periods"], now["alarms"]) == (stored["periods"], stored["alarms"])
    for ours, theirs in zip(now["tests"], stored["tests"], strict=True):
        assert {key: ours[key] for key in theirs} == theirs


def test_a_state_survives_other_json_libraries():
    monitor = FairnessMonitor(Requirement("demographic_parity", tolerance=1 / 30))
    add(monitor, 2**60 + 1, groups=[2**53 + 1, 2**53])
    through_pandas = json.loads(pd.Series([monitor.to_dict()]).to_json(orient="records"))[0]
    as_in_javascript = json.loads(json.dumps(through_pandas), parse_int=float)
    assert FairnessMonitor.from_dict(as_in_javascript).to_dict() == monitor.to_dict()


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize(
    ("later", "reference", "fails"),
    [
        ({"a": 400, "b": 400}, None, True),
        ({"a": 400, "b": 400, "C2": 400}, None, False),
        ({"a": 400, "b": 400, "c": 1, "C2": 400}, "c", True),
        ({"a": 400, "b": 400, "c": 100}, "c", False),
    ],
)
def test_a_group_that_vanishes_fails_the_gate_unless_it_was_renamed(later, reference, fails):
    monitor = FairnessMonitor(Requirement.four_fifths(1, reference=reference))
    for period, sizes in enumerate([dict.fromkeys("abc", 400)] * 2 + [later] * 3):
        groups, counts = np.repeat(list(sizes), 2), np.repeat(list(sizes.values()), 2)
        decisions = [0, 1] * len(sizes)
        monitor.update(None, decisions, sensitive_features=groups, counts=counts, period=period)
    assert any("hardly anybody is in 'c'" in note for note in monitor.notes) == fails


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize(
    ("shares", "has_stalled"), [([0.99] * 5, True), ([0.95, 0.8, 0.5, 0.2, 0], False)]
)
def test_labels_that_stop_arriving_fail_the_gate(shares, has_stalled):
    rng = np.random.default_rng(0)
    monitor = FairnessMonitor(Requirement("equal_opportunity", tolerance=0.1))
    for period, share in enumerate(shares):
        y, decisions, groups = rng.integers(2, size=(3, 500))
        y = np.where(np.arange(500) < 500 * share, y, np.nan)
        monitor.update(y, decisions, sensitive_features=groups, period=period)
    assert any("each lacks some labels" in note for note in monitor.notes) == has_stalled
    monitor.skip_labels([0, 1, 2, 3]).skip_labels(0).assert_not_violated()


def test_a_thin_first_day_passes_but_three_of_them_do_not():
    monitor = FairnessMonitor(RATIO)
    for day in range(2):
        add(monitor, day, counts=(20, 20, 0, 0)).assert_not_violated()
    with pytest.raises(AssertionError, match="no two groups"):
        add(monitor, 2, counts=(20, 20, 0, 0)).assert_not_violated()
