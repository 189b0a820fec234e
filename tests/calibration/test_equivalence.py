from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from statsmodels.stats.proportion import score_test_proportions_2indep

from sklearn_wfair._estimates._contrasts import Contrasts, Window
from sklearn_wfair._estimates._counts import Counts
from sklearn_wfair._inference._rate_estimates import GroupRates
from sklearn_wfair._inference._verdicts import equivalence_pvalue
from tests.samples import audit, audit_counts


def pvalue_of_counts(counts, window):
    return equivalence_pvalue(GroupRates(counts), Contrasts(counts, window))


def test_ratio_matches_statsmodels():
    sizes, selected = [900, 400, 650], [450, 185, 330]
    expected = max(
        score_test_proportions_2indep(
            selected[a], sizes[a], selected[b], sizes[b], 0.8, "ratio", "larger"
        ).pvalue
        for a, b in permutations(range(3), 2)
    )
    result = audit_counts(sizes, selected, min_ratio=0.8)
    assert result.equivalence_pvalue == pytest.approx(expected, rel=1e-9)


@given(st.integers(300, 3000), st.integers(300, 3000), st.floats(0.3, 0.7), st.floats(-0.1, 0.1))
def test_difference_matches_a_numerically_fitted_score_test(n, m, rate, gap):
    sizes = np.array([n, m])
    selected = (sizes * [rate, rate + gap]).astype(int)

    def one_sided(sign):
        shift = np.array([0.05, -0.05]) * sign
        middle = optimize.minimize_scalar(
            lambda r: -stats.binom.logpmf(selected, sizes, r + shift).sum(),
            bounds=(0.06, 0.94),
            options={"xatol": 1e-10},
        ).x
        variance = np.sum((middle + shift) * (1 - middle - shift) / sizes) * (n + m) / (n + m - 1)
        return stats.norm.cdf((sign * (selected / sizes) @ [1, -1] - 0.1) / np.sqrt(variance))

    found = pvalue_of_counts(Counts(np.zeros(2, dtype=int), sizes, selected), Window(0.1))
    assert found == pytest.approx(max(one_sided(1), one_sided(-1)), rel=1e-4)


@pytest.mark.parametrize("window", [Window(0.1), Window(0.35), Window(min_ratio=0.8)])
@pytest.mark.parametrize("sizes", [(25, 25), (10, 200), (200, 5)])
def test_exact_chance_of_a_wrong_pass_on_the_boundary(window, sizes):
    strata, size = np.zeros(2, dtype=int), np.array(sizes)
    passes = np.zeros(size + 1)
    for selected in np.ndindex(passes.shape):
        passes[selected] = (
            pvalue_of_counts(Counts(strata, size, np.array(selected)), window) <= 0.05
        )
    for low in np.linspace(0.001, window.lowest_allowed(1.0), 60):
        chances = [
            stats.binom.pmf(np.arange(n + 1), n, rate)
            for n, rate in zip(sizes, (low, min(window.highest_allowed(low), 1)), strict=True)
        ]
        assert chances[0] @ passes @ chances[1] <= 0.065


@pytest.mark.parametrize("window", [{"tolerance": 0.1}, {"min_ratio": 0.8}])
@pytest.mark.parametrize("calibration", ["conditional", "asymptotic"])
@pytest.mark.parametrize(
    ("size", "selected", "verdict"),
    [
        (5000, [2500, 2300], "satisfied"),
        (5000, [2500, 1700], "violated"),
        (100, [50, 46], "inconclusive"),
    ],
)
def test_verdicts(window, calibration, size, selected, verdict):
    result = audit_counts([size, size], selected, calibration=calibration, **window)
    assert (result.verdict, result.reject) == (verdict, verdict == "violated")


def test_equal_rates_alone_are_never_satisfied():
    result = audit_counts([5000, 5000], [2500, 2500])
    assert (result.pvalue, result.verdict) == (1, "inconclusive")
    assert np.isnan(result.equivalence_pvalue)


def test_a_group_without_a_rate_blocks_satisfied():
    group = np.repeat(["a", "b", "c"], 4000)
    score = np.tile([1, -1], 6000)
    assert audit(np.ones(12000), score, group, tolerance=0.1).verdict == "satisfied"
    result = audit(group != "c", score, group, tolerance=0.1)
    assert result.verdict == "inconclusive"
    assert "without a rate for 'c'" in " ".join(result.notes)
