"""A monitor's alarms and state, under the updates that real jobs make."""

import enum
import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_wfair import FairnessMonitor, FairnessWarning, GroupProbabilities, Requirement
from sklearn_wfair.criteria._rates import RATE_CRITERIA
from sklearn_wfair.report import MonitorDisplay, render_html, render_text

N_PERIODS = 8
N = 800 * N_PERIODS
RNG = np.random.default_rng(0)
PERIOD = np.repeat(np.arange(N_PERIODS), N // N_PERIODS)
# The group "a" first appears in period 2, and "c" falls far behind from period 4 on.
CODE = np.where(PERIOD < 2, RNG.integers(1, 3, N), RNG.integers(3, size=N))
GROUP = np.array(["a", "b", "c"])[CODE]
Y = RNG.integers(2, size=N)
DECISION = (RNG.random(N) < np.where((CODE == 2) & (PERIOD >= 4), 0.4, 1) * (0.3 + 0.4 * Y)).astype(
    int
)
RATIO = Requirement.four_fifths(1)
BY_LABEL = Requirement("equal_opportunity", tolerance=0.1)
BOTH = [RATIO, BY_LABEL]


def feed(monitor, rows, *, labels=True, groups=GROUP, period=PERIOD):
    rows = rows == PERIOD if isinstance(rows, int) else rows
    return monitor.update(
        Y[rows] if labels else None,
        DECISION[rows],
        sensitive_features=groups[rows],
        period=period[rows],
    )


def whole(requirements=BOTH, groups=GROUP, period=PERIOD, **options):
    return FairnessMonitor(requirements, **options).update(
        Y, DECISION, sensitive_features=groups, period=period
    )


def resumed(monitor):
    text = json.dumps(monitor.to_dict(), allow_nan=False, sort_keys=True)
    return FairnessMonitor.from_dict(json.loads(text))


def assert_same(monitor, other):
    assert monitor.to_dict() == other.to_dict()
    for table in ("alarms", "history"):
        np.testing.assert_equal(getattr(monitor, table), getattr(other, table))


def test_an_alarm_names_the_group_and_the_start():
    monitor = whole()
    alarms = monitor.alarms
    assert monitor.verdict == "violated"
    assert sorted(alarms["criterion"]) == ["demographic_parity", "equal_opportunity"]
    assert alarms["group"].tolist() == ["c", "c"]
    assert alarms["since"].tolist() == [4, 4]
    assert set(alarms["period"]) <= {4, 5}
    with pytest.raises(AssertionError, match="an alarm for c in the period"):
        monitor.assert_not_violated()
    history = pd.DataFrame(monitor.history)
    assert history["period"][history["evidence"] >= 20].min() == alarms["period"][0]


def test_a_quiet_monitor_claims_nothing():
    monitor = feed(FairnessMonitor(BOTH), PERIOD < 4)
    monitor.assert_not_violated()
    assert monitor.verdict == "inconclusive"
    assert "No breach found so far" in monitor.summary()
    assert "satisfied" not in monitor.summary()


@pytest.mark.parametrize("criterion", RATE_CRITERIA)
def test_the_history_holds_each_periods_rates(criterion):
    history = pd.DataFrame(whole(Requirement(criterion)).history)
    own = history[(history["period"] == 5) & (history["group"] == "c")]
    rows = (PERIOD == 5) & (GROUP == "c")
    y, decision = Y[rows], DECISION[rows]
    tpr, fpr = decision[y == 1].mean(), decision[y == 0].mean()
    precision, npv = y[decision == 1].mean(), 1 - y[decision == 0].mean()
    expected = {
        "demographic_parity": [decision.mean()],
        "equal_opportunity": [tpr],
        "predictive_equality": [fpr],
        "equalized_odds": [tpr, fpr],
        "false_negative_rate_parity": [1 - tpr],
        "accuracy_parity": [(y == decision).mean()],
        "predictive_parity": [precision],
        "negative_predictive_parity": [npv],
        "sufficiency": [precision, npv],
    }
    assert own["rate"].tolist() == pytest.approx(expected[criterion])


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"reference": "b", "side": "below"}, {"c"}),
        ({"reference": "b", "side": "above"}, set()),
        ({"reference": "c", "side": "below"}, set()),
        ({"reference": "c"}, {"a", "b"}),
        ({"reference": "a"}, {"c"}),
        ({"criterion": "false_negative_rate_parity"}, {"c"}),
    ],
)
def test_references_and_sides(options, named):
    requirement = Requirement(**{"criterion": "demographic_parity", "tolerance": 0.1} | options)
    assert set(resumed(whole(requirement)).alarms["group"]) == named


def test_requirements_share_alpha():
    alone = whole(RATIO).history["evidence"]
    shared = pd.DataFrame(whole().history).query("test == 0")["evidence"]
    assert shared.tolist() == pytest.approx(alone / 2)


@settings(max_examples=10)
@given(order=st.permutations(range(N_PERIODS)), stop=st.integers(0, N_PERIODS))
def test_late_labels_retries_and_restarts_give_the_result_of_one_run(order, stop):
    monitor = FairnessMonitor(BOTH, horizon=6, min_group_size=300)
    for period in range(N_PERIODS):
        assert feed(monitor, period, labels=False).verdict
    for step, period in enumerate(order):
        monitor = resumed(monitor) if step == stop else monitor
        feed(monitor, period)
        feed(monitor, period, labels=bool(step % 2))
        assert monitor.verdict
    assert_same(monitor, whole(horizon=6, min_group_size=300))


def test_awaited_labels_are_warned_of_and_can_be_skipped():
    monitor = feed(FairnessMonitor(BY_LABEL), 0, labels=False)
    with pytest.warns(FairnessWarning, match="equal opportunity.*await labels"):
        monitor.assert_not_violated()
    assert "Nothing tested yet" in monitor.to_html()
    feed(monitor, PERIOD > 0)
    with pytest.raises(AssertionError, match="skip_labels"):
        monitor.assert_not_violated()
    assert resumed(monitor.skip_labels(0)).verdict == "violated"
    with pytest.raises(ValueError, match="were skipped"):
        feed(monitor, 0)


def test_a_log_whose_latest_periods_have_no_labels_yet():
    monitor = FairnessMonitor(BOTH)
    monitor.update(
        np.where(PERIOD < 3, Y, np.nan), DECISION, sensitive_features=GROUP, period=PERIOD
    )
    assert monitor.alarms["criterion"].tolist() == ["demographic_parity"]
    assert_same(feed(monitor, PERIOD >= 0), whole())


MONTHS = pd.period_range("2024-09", periods=N_PERIODS, freq="M")
PERIOD_LABELS = {
    "integers": pd.Series(202401 + np.arange(N_PERIODS)),
    "floats": pd.Series(2024 + np.arange(N_PERIODS) / 12),
    "text": pd.Series([f"week {number + 7}" for number in range(N_PERIODS)]),
    "dates": pd.Series(MONTHS.to_timestamp().date),
    "numpy months": np.datetime64("2024-09") + np.arange(N_PERIODS),
    "timestamps": pd.Series(MONTHS.to_timestamp() + pd.Timedelta(hours=3)),
    "time zones": pd.Series(MONTHS.to_timestamp().tz_localize("Europe/Paris")),
    "pandas months": pd.Series(MONTHS),
    "pandas weeks": pd.Series(pd.period_range("2024-12-01", periods=N_PERIODS, freq="W")),
    "polars dates": pl.Series(list(MONTHS.to_timestamp().date)),
    "polars datetimes": pl.Series([datetime(2025, 1, day + 1) for day in range(N_PERIODS)]),
}


@pytest.mark.parametrize("kind", PERIOD_LABELS)
def test_every_kind_of_period_survives_storage(kind):
    labels = PERIOD_LABELS[kind]
    monitor = FairnessMonitor(RATIO)
    for period in range(N_PERIODS):
        rows = period == PERIOD
        monitor.update(None, DECISION[rows], sensitive_features=GROUP[rows], period=labels[period])
        monitor = resumed(monitor)
    assert_same(monitor, whole(RATIO, period=labels[PERIOD]))
    assert_same(
        monitor.update(Y, DECISION, sensitive_features=GROUP, period=labels[PERIOD]),
        resumed(monitor),
    )
    assert monitor.alarms["since"][0] == labels[4]


Colour = enum.Enum("Colour", ["RED", "GREEN", "BLUE"])
GROUP_NAMES = {
    "integers": np.array([7, 2**60 + 1, -1]),
    "floats": np.array([0.1, np.inf, 2.0], dtype=np.float32),
    "mixed": np.array([True, "x", 2.5], dtype=object),
    "tuples": np.fromiter([("F", 1), ("F", 2), ("M", 1)], object),
    "dates": np.array([date(2000, 1, day) for day in (1, 2, 3)]),
    "intervals": pd.cut([1, 2, 3], 3),
    "decimals": np.array([Decimal(1), Decimal("1.5"), Decimal(2)]),
    "enums": np.array(list(Colour)),
    "bytes": np.array([b"a", b"b", b"\xff"]),
}


@pytest.mark.parametrize("kind", GROUP_NAMES)
def test_every_kind_of_group_survives_storage(kind):
    names = GROUP_NAMES[kind]
    requirement = Requirement.four_fifths(1, reference=[names[1]])
    monitor = feed(FairnessMonitor(requirement), PERIOD < 3, groups=names[CODE])
    monitor = feed(resumed(monitor), PERIOD >= 2, groups=names[CODE])
    assert_same(monitor, whole(requirement, names[CODE]))
    assert len(monitor.alarms["group"]) == 1
    assert len(set(monitor.history["group"])) == 3


def test_attributes_are_found_by_name_and_may_intersect():
    frame = pd.DataFrame({"race": GROUP, "odd": np.arange(N) % 2 == 1})
    requirements = [
        Requirement.four_fifths(1, reference={"race": "b"}),
        Requirement.four_fifths(1, by=("race", 1)),
    ]
    monitor = resumed(feed(FairnessMonitor(requirements), PERIOD < 4, groups=frame))
    assert monitor.requirements == requirements
    feed(monitor, PERIOD >= 4, groups=frame[["odd", "race"]])
    assert_same(monitor, whole(requirements, frame))
    assert set(monitor.alarms["group"]) == {"c", ("c", False), ("c", True)}


def test_bands_keep_their_names_whatever_a_period_holds():
    age = np.array([20, 45, 70.0])[CODE] + np.where(PERIOD == 3, 0.5, 0)
    monitor = FairnessMonitor(RATIO, bands={"age": [40, 62]})
    for period in range(N_PERIODS):
        monitor = resumed(feed(monitor, period, groups=pd.Series(age, name="age")))
    assert set(monitor.history["group"]) == {"under 40", "40 to under 62", "62 and over"}
    assert monitor.alarms["group"].tolist() == ["62 and over"]


def test_a_database_can_do_the_counting():
    log = pd.DataFrame(
        {"period": PERIOD, "race": GROUP.astype(object), "y": Y, "decision": DECISION}
    )
    counted = duckdb.from_df(log).aggregate("period, race, y, decision, count(*) AS n").df()
    monitor = FairnessMonitor(BOTH).update(
        counted["y"],
        counted["decision"],
        sensitive_features=counted["race"],
        period=counted["period"],
        counts=counted["n"],
    )
    assert_same(monitor, whole(groups=log["race"]))


def test_empty_and_tiny_periods():
    monitor = resumed(FairnessMonitor(RATIO))
    monitor.update(None, [], sensitive_features=[], period=-4)
    with pytest.raises(AssertionError, match="no rows yet"):
        monitor.assert_not_violated()
    assert len(monitor.history["n"]) == len(monitor.alarms["group"]) == 0
    monitor.update(None, [1] * 3, sensitive_features=["b"] * 3, period=[-3, -2, -1])
    with pytest.raises(AssertionError):
        monitor.assert_not_violated()
    assert "The monitor is not testing" in monitor.to_html()
    assert feed(monitor, PERIOD >= 0).alarms["since"].tolist() == [4]


def test_a_breach_after_the_horizon_is_still_found():
    monitor = whole(horizon=2)
    assert monitor.verdict == "violated"
    assert any("past its horizon" in note for note in monitor.notes)


ROWS = PERIOD == 4
RACE = {"race": GROUP[ROWS]}


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"period": 3}, "already given with other rows"),
        (
            {"period": np.where(Y[ROWS], 3, 9), "sensitive_features": {"race": ["new"] * 800}},
            "other rows",
        ),
        ({"period": -1}, "sorts before 3"),
        ({"period": "2025-01"}, "cannot be ordered"),
        ({"period": [5, date(2025, 1, 1)] * 400}, "cannot be ordered"),
        ({"period": object()}, "cannot be ordered"),
        (
            {"period": pd.Categorical(["b", "a"] * 400, ["b", "a"], ordered=True)},
            "cannot be ordered",
        ),
        ({"period": None}, "period must be a label"),
        ({"period": [5, None] * 400}, "400 missing"),
        ({"period": [5, 6]}, "period has 2"),
        (
            {"sensitive_features": {"sex": GROUP[ROWS]}},
            r"lacks the monitored attribute\(s\) \['race'\]",
        ),
        ({"sensitive_features": RACE | {"sex": GROUP[ROWS]}}, "new attribute"),
        ({"sensitive_features": {"race": [None, "a"] * 400}}, "400 missing"),
        (
            {"sensitive_features": {"race": np.linspace(0, 1, 800).round(1) + Y[ROWS] / 20}},
            "fixed bands",
        ),
        (
            {
                "sensitive_features": GroupProbabilities(
                    {"a": [0.3] * 800, "b": [0.7] * 800}, name="race"
                )
            },
            "GroupProbabilities",
        ),
        ({"y_true": None, "y_pred": DECISION[ROWS] + 1}, "Spell them alike"),
        ({"survey_weight": np.ones(800)}, "takes no survey_weight"),
        ({"clusters": np.arange(800)}, "takes no clusters"),
    ],
)
def test_a_bad_update_is_named_and_changes_nothing(changed, message):
    monitor = feed(FairnessMonitor(BOTH), PERIOD < 4, groups=pd.Series(GROUP, name="race"))
    before = monitor.to_dict()
    arguments = {
        "y_true": Y[ROWS],
        "y_pred": DECISION[ROWS],
        "sensitive_features": RACE,
        "period": 4,
    }
    with pytest.raises(ValueError, match=message):
        monitor.update(**arguments | changed)
    assert monitor.to_dict() == before


def test_other_labels_for_a_used_period_are_refused():
    with pytest.raises(ValueError, match="already given with other labels"):
        whole().update(1 - Y[ROWS], DECISION[ROWS], sensitive_features=GROUP[ROWS], period=4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"requirements": Requirement("auc_parity")}, "rate criteria only.*auc_parity"),
        ({"horizon": 0}, "horizon must be an integer"),
        ({"alpha": 5}, "alpha must be"),
        ({"bands": {"age": [60, 40]}}, "must be increasing"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(ValueError, match=message):
        FairnessMonitor(**{"requirements": RATIO} | arguments)


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["tests"][0]["counts"][3].reverse(),
        lambda state: state["tests"][1]["counts"].pop(),
        lambda state: state["periods"].reverse(),
        lambda state: state["options"].update(alpha=0.5),
        lambda state: state["alarms"].clear(),
        lambda state: state.pop("checksum"),
        lambda state: state.update(tests=None),
    ],
)
def test_a_damaged_state_is_refused(damage):
    state = whole().to_dict()
    damage(state)
    with pytest.raises(ValueError, match="damaged"):
        FairnessMonitor.from_dict(state)


def test_a_newer_state_is_refused():
    with pytest.raises(ValueError, match="later release"):
        FairnessMonitor.from_dict(whole().to_dict() | {"format_version": 3})


def test_the_state_does_not_grow_with_the_rows():
    many = FairnessMonitor(BOTH).update(
        Y, DECISION, sensitive_features=GROUP, period=PERIOD, counts=np.full(N, 10**6)
    )
    assert len(json.dumps(many.to_dict())) < 2 * len(json.dumps(whole().to_dict())) < 8000


def test_names_stay_text_in_the_plot():
    monitor = whole(RATIO, np.array(["_a", "$x^$", "<c>"])[CODE])
    display = monitor.plot()
    display.figure_.canvas.draw()
    assert {text.get_text() for text in display.ax_.get_legend().get_texts()} == {
        "_a",
        "$x^$",
        "<c>",
    }


def test_the_first_stored_format_still_opens_and_resumes():
    stored = json.loads(Path(__file__).with_name("monitor_v1.json").read_text())
    assert "await labels" in render_text(stored)
    assert "an alarm for c" in render_html(stored)
    assert len(MonitorDisplay(stored).plot().axes_) == 4
    monitor = FairnessMonitor.from_dict(stored)
    assert monitor.to_dict()["alarms"] == stored["alarms"] != []
    monitor.update([0, 1], [0, 1], sensitive_features=["a", "b"], period=date(2026, 1, 1))
    assert monitor.history["period"][-1] == date(2026, 1, 1)


def test_groups_that_are_too_small_fail_the_gate():
    with pytest.raises(AssertionError, match="min_group_size"):
        feed(FairnessMonitor(RATIO, min_group_size=1000), 0).assert_not_violated()
    with pytest.raises(AssertionError, match="min_group_size"):
        whole(min_group_size=0.6).assert_not_violated()


def add_period(monitor, period, groups=("a", "b"), decisions=("yes", "no")):
    return monitor.update(
        None,
        list(decisions) * len(groups),
        sensitive_features=np.repeat(groups, 2),
        period=period,
        counts=[200] * 2 * len(groups),
    )


def test_groups_under_the_least_size_are_named():
    monitor = FairnessMonitor(Requirement.four_fifths("yes"), min_group_size=500)
    add_period(add_period(monitor, 1), 2, groups=("a", "b", "c"))
    assert any("smaller than min_group_size: 'c'" in note for note in monitor.notes)


@pytest.mark.parametrize("retry", ["2025-M3", "2025-m03", " 2025-M03"])
def test_a_respelled_period_is_not_counted_twice(retry):
    monitor = add_period(FairnessMonitor(Requirement.four_fifths("yes")), "2025-M03")
    stored = monitor.to_dict()
    assert add_period(monitor, retry).to_dict() == stored


@pytest.mark.parametrize("period", ["Mar 2025", "03/2025", "1.3.2025"])
def test_text_that_does_not_sort_by_time_is_refused(period):
    with pytest.raises(ValueError, match="cannot be ordered"):
        add_period(FairnessMonitor(Requirement.four_fifths("yes")), period)
