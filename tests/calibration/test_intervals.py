from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import proportion
from statsmodels.stats.multitest import multipletests

from sklearn_wfair import FairnessWarning
from tests.oracles.coverage import worst_coverage
from tests.samples import audit, audit_counts, scored

SIZES, SELECTED = [900, 400, 650, 300], [450, 160, 300, 165]


def test_rates_match_statsmodels():
    table = audit_counts([900, 40, 2, 4], [450, 3, 0, 4], alpha=0.1).by_group
    for row, method in enumerate(["wilson", "beta", "beta", "beta"]):
        expected = proportion.proportion_confint(
            table["n_selected"][row], table["n"][row], 0.1, method
        )
        assert (table["ci_low"][row], table["ci_high"][row]) == pytest.approx(expected)


def test_a_named_reference_matches_statsmodels():
    table = audit_counts(SIZES, SELECTED).pairwise(reference=0)
    assert table["group"].tolist() == [1, 2, 3]
    pairs = [(SELECTED[g], SIZES[g], SELECTED[0], SIZES[0]) for g in (1, 2, 3)]
    raw = [proportion.test_proportions_2indep(*pair, method="score").pvalue for pair in pairs]
    assert table["pvalue"] == pytest.approx(multipletests(raw, method="holm")[1])
    for row, pair in enumerate(pairs):
        assert table["difference"][row] == pytest.approx(pair[0] / pair[1] - 0.5)
        assert table["ratio"][row] == pytest.approx(pair[0] / pair[1] / 0.5)
        newcombe = proportion.confint_proportions_2indep(*pair, method="newcomb", alpha=0.05 / 3)
        assert (table["difference_low"][row], table["difference_high"][row]) == pytest.approx(
            newcombe
        )
        score = proportion.confint_proportions_2indep(*pair, "score", "ratio", alpha=0.05 / 3)
        assert (table["ratio_low"][row], table["ratio_high"][row]) == pytest.approx(score, rel=2e-3)
        power = proportion.power_proportions_2indep(
            table["detectable_gap"][row], 0.5, pair[1], pair[3] / pair[1], alpha=0.05 / 3
        ).power
        assert power == pytest.approx(0.8, abs=1e-4)


@pytest.mark.parametrize(("reference", "chosen"), [("highest", 3), ("lowest", 1)])
def test_a_reference_chosen_from_the_data_is_corrected_for_all_pairs(reference, chosen):
    table = audit_counts(SIZES, SELECTED).pairwise(reference)
    pairs = list(combinations(range(4), 2))
    raw = [
        proportion.test_proportions_2indep(
            SELECTED[a], SIZES[a], SELECTED[b], SIZES[b], method="score"
        ).pvalue
        for a, b in pairs
    ]
    adjusted = multipletests(raw, method="holm")[1]
    assert set(table["reference"]) == {chosen}
    assert table["pvalue"] == pytest.approx(adjusted[[chosen in pair for pair in pairs]])


def test_tiny_groups_get_exact_tests_and_wide_intervals():
    result = audit_counts([1000, 2], [100, 0])
    assert result.by_group["ci_high"][1] > 0.8
    table = result.pairwise()
    assert (table["ratio"][0], table["ratio_low"][0], table["pvalue"][0]) == (0, 0, 1)
    assert table["ratio_high"][0] > 5
    assert np.isinf(result.pairwise("lowest")["ratio_high"][0])
    exact = 2 * stats.fisher_exact([[2, 0], [100, 900]], "greater").pvalue
    assert audit_counts([1000, 2], [100, 2]).pairwise()["pvalue"][0] == pytest.approx(exact)
    assert np.isnan(audit_counts([1000, 2], [500, 1]).pairwise()["detectable_gap"][0])


@pytest.mark.parametrize("sizes", [(2, 300), (30, 30), (70, 120)])
def test_exact_coverage(sizes):
    assert min(worst_coverage(*sizes)) >= 0.93


def test_references_by_name():
    result = audit_counts([100, 100], [20, 60], names=["highest", "other"])
    assert result.pairwise()["reference"].tolist() == ["other"]
    assert result.pairwise(["highest"])["reference"].tolist() == ["highest"]
    with pytest.raises(ValueError, match="'highest', 'other'; got 'nobody'"):
        result.pairwise("nobody")


def test_each_stratum_has_its_own_reference():
    y, score, group = scored(900, 3)
    result = audit(np.where(group == 2, 0, y), score, group, criterion="equalized_odds")
    assert result.pairwise()["stratum"].tolist() == ["y = 1", "y != 1", "y != 1"]
    with pytest.warns(FairnessWarning, match="no rows in 1 of the strata"):
        assert result.pairwise(2)["stratum"].tolist() == ["y != 1", "y != 1"]
