import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from sklearn_wfair import (
    FairnessReview,
    FairnessWarning,
    Requirement,
    UndefinedFairnessWarning,
    find_subgroups,
)
from sklearn_wfair._estimates._contrasts import Window
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._subgroups import _counts, _scores
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair.report import render_text
from tests.samples import assert_level_holds
from tests.simulation import review_cases
from tests.simulation.replication import replicate

FEATURES, DECISIONS, _ = review_cases.people(
    10_000, 0.2, np.random.default_rng(0), planted_rate=0.5
)


def test_the_strongest_finding_is_the_largest_g_statistic_and_stands_alone():
    frame, best = pd.DataFrame(FEATURES), (0, None)
    for columns in (list(c) for n in (1, 2, 3) for c in combinations(frame, n)):
        for values, rows in pd.Series(DECISIONS).groupby([frame[c] for c in columns]):
            inside = np.bincount(rows, minlength=2)
            table = np.array([inside, np.bincount(DECISIONS) - inside])
            expected = stats.contingency.expected_freq(table)
            score = (
                stats.power_divergence(table.ravel(), expected.ravel(), lambda_=0)[0]
                if inside.all()
                else 0
            )
            if len(rows) >= 30 and score > best[0]:
                best = score, dict(zip(columns, values, strict=True))
    found = find_subgroups(None, DECISIONS, features=pl.DataFrame(FEATURES))
    assert found.table["conditions"].tolist() == [best[1]] == [review_cases.PLANTED]
    rows = review_cases.is_in(best[1], FEATURES)
    figures = [found.table[name][0] for name in ("n", "rate", "rest_rate", "pvalue")]
    assert figures == pytest.approx(
        [rows.sum(), DECISIONS[rows].mean(), DECISIONS[~rows].mean(), 0.001]
    )
    assert f"is {DECISIONS[rows].mean():.3f}, against" in " ".join(found.summary().split())
    assert found.plot().ax_.lines[0].get_xdata() == pytest.approx(found.table["rate"])


def test_two_separate_subgroups_are_both_reported():
    other = {"race": 0, "contract": 2}
    decisions = np.where(review_cases.is_in(other, FEATURES), 0, DECISIONS)
    found = find_subgroups(None, decisions, features=FEATURES).table["conditions"].tolist()
    assert found == [other, review_cases.PLANTED]


def test_counts_equal_the_expanded_table():
    table = pd.DataFrame(FEATURES).assign(decision=DECISIONS).value_counts().reset_index()
    short = find_subgroups(
        None, table["decision"], features=table[list(FEATURES)], counts=table["count"]
    )
    assert short.summary() == find_subgroups(None, DECISIONS, features=FEATURES).summary()


def test_a_criterion_with_labels_counts_its_own_rows():
    y = np.arange(10_000) % 2
    decisions = np.where(y, np.arange(10_000) % 10 < 3, DECISIONS)
    assert not len(
        find_subgroups(y, decisions, features=FEATURES, criterion="equal_opportunity").table["n"]
    )
    found = find_subgroups(y, decisions, features=FEATURES, criterion="equalized_odds")
    assert found.table["measure"].tolist() == ["false positive rate"]


def test_numbers_are_banded_and_missing_values_are_in_no_band():
    age = np.resize(np.arange(20.0, 70), 10_000)
    decisions = np.where(age >= 60, 0, DECISIONS)
    age[::7] = np.nan
    found = find_subgroups(None, decisions, features={"age": age}, bands={"age": [40, 60]})
    assert (found.table["conditions"][0], found.table["n"][0]) == (
        {"age": "60 and over"},
        np.sum(age >= 60),
    )
    assert "under 40; 40 to 59; 60 and over" in found.notes[0]


@pytest.mark.parametrize("how", [{}, {"visits": 5}])
def test_a_fair_model_rarely_gives_a_finding(how):
    found = replicate(
        f"test search {how}", lambda rng: review_cases.search(600, 0.1, how, rng)[0], 100
    )
    assert_level_holds(found, 0.05)


def test_a_planted_subgroup_is_found_among_clusters():
    rng = np.random.default_rng(0)
    assert review_cases.search(
        10_000, 0.2, {"visits": 3, "weights": 0.3, "planted_rate": 0.8}, rng
    )[1]


def test_too_many_or_no_candidates():
    rng = np.random.default_rng(0)
    for shape, n_values in (((10_000, 60), 2), ((10_000, 25), 10)):
        with pytest.raises(ValueError, match="too many candidate"):
            find_subgroups(None, DECISIONS, features=rng.integers(n_values, size=shape))
    with pytest.warns(UndefinedFairnessWarning):
        assert "says nothing" in find_subgroups(None, [0, 1] * 5, features=[0, 1] * 5).summary()


def words(result):
    return " ".join(result.summary().split())


def test_weights_that_depend_on_the_outcome_alone_give_the_search_of_the_sample():
    weight = np.where(DECISIONS, 1, 20)
    plain = find_subgroups(None, DECISIONS, features=FEATURES).table
    found = find_subgroups(None, DECISIONS, features=FEATURES, survey_weight=weight).table
    assert found["conditions"].tolist() == plain["conditions"].tolist()
    assert found["pvalue"] == pytest.approx(plain["pvalue"])
    rows = review_cases.is_in(review_cases.PLANTED, FEATURES)
    assert found["rate"][0] == pytest.approx(np.average(DECISIONS[rows], weights=weight[rows]))


@pytest.mark.simulation
@pytest.mark.parametrize(
    "how",
    [
        {"factor": 20},
        {"factor": 25, "where": 0},
        {"sizes": "log-normal", "size_effect": 0.7, "factor": 5},
    ],
    ids=str,
)
def test_an_undersampled_fair_population_rarely_gives_a_finding(how):
    found = replicate(
        f"test undersampled {how}",
        lambda rng: review_cases.search_undersampled(4000, 0.5, how, rng),
        60,
    )
    assert_level_holds(found, 0.05)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(1, 300), min_size=4, max_size=4),
    st.lists(st.floats(1, 25), min_size=4, max_size=4),
    st.sampled_from([Window(), Window(0.1), Window(0, 0.8)]),
)
def test_scores_are_likelihood_ratios(counts, units, window):
    counts, units = np.reshape(counts, (2, 1, 2)), np.reshape(units, (2, 1, 2))
    high, low = map(_counts.OutcomeCounts, counts * units, units)

    def lost(low_rate):
        rates = np.array([min(window.highest_allowed(low_rate), 1 - 1e-15), low_rate])
        fitted = special.expit(special.logit(rates) + np.log(units[:, 0, 0] / units[:, 0, 1]))
        events, size = counts[:, 0, 1], counts.sum(axis=2)[:, 0]
        best = stats.binom.logpmf(events, size, events / size)
        return (best - stats.binom.logpmf(events, size, fitted)).sum()

    expected = 0
    if window.excess(high.rate, low.rate)[0] > 0:
        bounds = low.rate[0], window.lowest_allowed(high.rate[0])
        expected = optimize.minimize_scalar(lost, bounds=bounds, options={"xatol": 1e-10}).fun
    assert _scores.excess_scores(high, low, window)[0] == pytest.approx(expected, 1e-4, 1e-6)
    if window.is_point:
        assert max(_scores.signed_scores(high, low)[0], 0) == pytest.approx(expected, 1e-4, 1e-6)


def test_the_design_effect_of_identical_copies_is_their_number():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(20_000), 3)
    part = rng.integers(2, size=20_000)[person]
    event = (rng.random(20_000) < 0.3)[person]
    rows = ScanRows(event, SampleDesign(clusters=person), None)
    inside, _ = _counts.count_subgroups(rows, SubgroupFamily.of_parts(part, 2))
    assert inside.unit == pytest.approx(3, rel=0.01)


def test_missing_is_its_own_value_but_a_review_leaves_it_out():
    race = np.repeat(np.array(["A", "B", None]), 2)
    decisions = [1, 0] * 3
    counts = [1000, 1000, 1000, 1000, 100, 900]
    found = find_subgroups(None, decisions, features={"race": race}, counts=counts)
    assert found.table["conditions"].tolist() == [{"race": None}]
    assert "race is missing" in words(found)
    with pytest.warns(FairnessWarning, match="known for 95% of those selected and 69%"):
        review = FairnessReview.from_predictions(
            None,
            decisions,
            sensitive_features={"race": race},
            counts=counts,
            requirements=Requirement.four_fifths(1),
            nan_policy="omit",
        )
    assert review.subgroups.pvalue == 1
    assert "The subgroup search left out 1,000 row(s)" in words(review)


@pytest.mark.parametrize(
    ("rates", "is_explained"),
    [
        ([0.2, 0.3, 0.3, 0.4], True),
        (special.expit([-4, -2.5, -2.5, -1]), True),
        ([0.3, 0.3, 0.3, 0.5], False),
        ([0.3, 0.3, 0.3, 0.0], False),
    ],
)
def test_a_finding_says_whether_its_single_conditions_explain_it(rates, is_explained):
    events = np.rint(np.multiply(rates, 5000)).astype(int)
    features = {"a": [0, 0, 1, 1] * 2, "b": [0, 1, 0, 1] * 2}
    found = find_subgroups(
        None, [1] * 4 + [0] * 4, features=features, counts=[*events, *(5000 - events)]
    )
    assert len(found.table["conditions"][0]) == 2
    assert found.table["is_explained"][0] == is_explained
    # Where the other three combinations share one rate, every scale predicts that rate.
    expected = found.table["rate"][0] if is_explained else 0.3
    assert found.table["expected_rate"][0] == pytest.approx(expected, abs=1e-3)
    assert ("close enough to explain" if is_explained else "do not explain that") in words(found)


def test_a_finding_shows_its_base_rate():
    y = np.random.default_rng(1).random(10_000) < 0.1 + 0.6 * DECISIONS
    found = find_subgroups(y.astype(int), DECISIONS, features=FEATURES)
    rows = review_cases.is_in(found.table["conditions"][0], FEATURES)
    assert found.table["base_rate"][0] == pytest.approx(y[rows].mean())
    assert found.table["rest_base_rate"][0] == pytest.approx(y[~rows].mean())
    assert f"is {y[rows].mean():.3f}, against" in words(found)


def review_of(decisions, features, requirement=None, **options):
    return FairnessReview.from_predictions(
        None,
        decisions,
        sensitive_features=features,
        requirements=requirement or Requirement.four_fifths(True),
        n_resamples=99,
        **options,
    )


def test_a_tail_of_a_numeric_attribute_stands_beside_the_verdict():
    rng = np.random.default_rng(0)
    age = np.where(
        rng.random(20_000) < 0.02, rng.integers(68, 80, 20_000), rng.integers(18, 68, 20_000)
    )
    with pytest.warns(FairnessWarning, match="hide single values"):
        review = review_of((rng.random(20_000) < 0.5) & (age < 68), {"age": age})
    assert review.verdict == "inconclusive"
    table = review.subgroups.table
    assert table["conditions"].tolist() == [{"age": "68 and over"}]
    assert (table["n"][0], table["rate"][0]) == (np.sum(age >= 68), 0)
    assert "where age = 68 and over" in words(review)


def test_a_tail_is_found_beside_another_condition_and_in_float32():
    rng = np.random.default_rng(0)
    share = (rng.integers(14, 64, 20_000) / 20).astype(np.float32)
    sex = rng.choice(["F", "M"], 20_000)
    is_affected = (share < np.float32(0.8)) & (sex == "F")
    decisions = (rng.random(20_000) < 0.5) & ~is_affected
    table = find_subgroups(None, decisions, features={"sex": sex, "share": share}).table
    assert table["conditions"][0] == {"sex": "F", "share": "under 0.8"}
    assert table["n"][0] == is_affected.sum()


def review_of_cells(rates, sizes, requirement=None, **options):
    """Rates and sizes of the cells Fy, Fo, My and Mo."""
    events = np.rint(np.multiply(rates, sizes)).astype(int)
    features = {"sex": list("FFMM") * 2, "age": list("yoyo") * 2}
    counts = [*events, *(sizes - events)]
    return review_of([True] * 4 + [False] * 4, features, requirement, counts=counts, **options)


def marked(review):
    table = review.subgroups.table
    return table["conditions"][table["breaks_requirement"]].tolist()


def test_a_subgroup_that_breaks_a_requirement_is_marked_even_within_a_wider_finding():
    sizes = np.array([50_000, 1000, 50_000, 50_000])
    review = review_of_cells([0.44, 0.29, 0.5, 0.5], sizes)
    assert review.verdict == "satisfied"
    assert review.subgroups.table["conditions"][0] == {"sex": "F"}
    assert marked(review) == [{"sex": "F", "age": "o"}]
    assert "a ratio of 0.60, which breaks the limit (ratio at least 0.8)" in words(review)


def test_a_subgroup_is_marked_only_if_it_is_shown_to_break_the_limit():
    sizes = np.array([5000, 1000, 5000, 5000])
    review = review_of_cells([0.5, 0.39, 0.5, 0.5], sizes)
    assert len(review.subgroups.table["n"]) == 1
    assert marked(review) == []
    # Above a control group there is no limit, and across control values no requirement.
    against_men = Requirement.four_fifths(True, by="sex", reference="M")
    assert marked(review_of_cells([0.5, 0.9, 0.5, 0.5], sizes, against_men)) == []
    below = review_of_cells([0.6, 0.2, 0.5, 0.5], sizes, against_men)
    assert marked(below) == [{"sex": "F", "age": "o"}]
    assert "Against M (0.500), that is a ratio of 0.40" in words(below)
    assert marked(review_of_cells([0.5, 0.2, 0.5, 0.5], sizes, control_features=[0] * 8)) == []


def test_the_stored_search_opens():
    stored = json.loads(Path(__file__).with_name("subgroups_v1.json").read_text(encoding="utf-8"))
    fresh = review_of_cells([0.5, 0.2, 0.5, 0.5], np.array([5000, 1000, 5000, 5000])).subgroups
    # The stored search keeps the prediction that it made, which was not on the same scale.
    then, now = (f"{each['table']['expected_rate'][0]:.3f}" for each in (stored, fresh.to_dict()))
    assert " ".join(render_text(stored).split()) == words(fresh).replace(
        f"predict {now}", f"predict {then}"
    )


@pytest.mark.parametrize("pos_label", [0, 1])
def test_multiplied_rates_explain_a_subgroup_whichever_decision_is_counted(pos_label):
    events = np.array([4000, 2000, 2000, 1000]) * 4
    features = {"a": [0, 0, 1, 1] * 2, "b": [0, 1, 0, 1] * 2}
    counts = [*events, *(20_000 - events)]
    found = find_subgroups(
        None, [1] * 4 + [0] * 4, features=features, counts=counts, pos_label=pos_label
    )
    assert len(found.table["conditions"][0]) == 2
    assert found.table["is_explained"][0]
