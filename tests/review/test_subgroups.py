from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

from sklearn_wfair import UndefinedFairnessWarning, find_subgroups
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


def test_numbers_are_banded_and_missing_values_meet_no_condition():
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
