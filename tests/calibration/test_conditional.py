import tracemalloc
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.contingency_tables import StratifiedTable

from sklearn_wfair import FairnessWarning
from sklearn_wfair._estimates._contrasts import Window
from sklearn_wfair._estimates._counts import Counts
from sklearn_wfair._inference import _null_tables
from sklearn_wfair._inference._count_statistics import largest_excess, mantel_haenszel
from sklearn_wfair._projection._cost_curves import CostCurves
from sklearn_wfair._projection._rates import least_cost
from sklearn_wfair._projection._repair_cost import RepairCost
from tests.samples import audit, audit_counts, caveats_ignored, scored


def one_stratum(sizes, selected):
    return Counts(np.zeros(len(sizes), dtype=int), np.array(sizes), np.array(selected))


@given(st.integers(1, 3000), st.integers(1, 3000), st.floats(0, 1), st.floats(0, 1))
def test_enumerated_tables_are_hypergeometric(n, m, a, b):
    counts = one_stratum([n, m], [int(a * n), int(b * m)])
    tables, weight = _null_tables.enumerate_tables(counts)
    assert tables[:, 0].tolist() == counts.events.tolist()
    expected = np.exp(stats.hypergeom.logpmf(tables[0], n + m, counts.events.sum(), n))
    np.testing.assert_allclose(weight, expected, rtol=1e-8, atol=1e-300)


def test_drawn_tables_are_multivariate_hypergeometric():
    counts = Counts(np.array([0, 0, 0, 1, 1]), np.array([3, 2, 4, 5, 1]), np.array([1, 1, 2, 2, 0]))
    tables = _null_tables.draw_with_fixed_totals(counts, 20_000, np.random.default_rng(0))
    assert (counts.stratum_sum(tables) == [[4], [2]]).all()
    distinct, seen = np.unique(tables.T, axis=0, return_counts=True)
    chance = stats.multivariate_hypergeom.pmf(distinct[:, :3], [3, 2, 4], 4)
    chance *= stats.hypergeom.pmf(distinct[:, 3], 6, 2, 5)
    assert stats.chisquare(seen, 20_000 * chance).pvalue > 0.001


def test_a_stretched_curve_prices_a_table_as_repeated_rows_would():
    near, far = [1.0, 2.0], [5.0, 7.0]
    cell, distance = np.array([0, 0, 1, 1, 2, 2, 2, 2]), np.array(far + near + far + far)
    counts = one_stratum([4, 4], [2, 0])
    cost = RepairCost(
        counts, CostCurves.from_rows(cell, distance, counts), Window(), np.array([[4, 0], [1, 4]])
    )
    # Three of the rows 1, 1, 2, 2 flip. The cell observed empty borrows those, and all four flip.
    assert least_cost(cost)[0] == pytest.approx([4, 6])


@pytest.mark.parametrize("selected", [(30, 20), (45, 10), (400, 30), (500, 0)])
def test_equal_groups_give_fishers_test_less_a_bounded_discount(selected):
    score = np.concatenate([np.where(np.arange(500) < k, 1, -1) for k in selected])
    result = audit(None, score, np.repeat([0, 1], 500), criterion="demographic_parity")
    null = stats.hypergeom(1000, sum(selected), 500)
    exact = 2 * null.cdf(selected[1])
    expected = max(exact - null.pmf(selected[1]), exact / 1.3)
    assert result.pvalue == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("sizes", [(2, 1000), (4, 60), (12, 9)])
def test_exact_size_with_tiny_groups(sizes):
    total = round(0.3 * sum(sizes))
    null = stats.hypergeom(sum(sizes), total, sizes[0])
    possible = np.arange(min(sizes[0], total) + 1)
    pvalues = np.array(
        [audit_counts(sizes, [k, total - k], solver="sort").pvalue for k in possible]
    )
    for alpha in (0.01, 0.05, 0.1, 0.2):
        assert null.pmf(possible[pvalues <= alpha]).sum() <= 1.3 * alpha


def test_large_smooth_samples_agree_with_the_z_test():
    result = audit_counts([40_000, 20_000], [16_000, 8_200])
    expected = stats.chi2_contingency([[16_000, 24_000], [8_200, 11_800]], correction=False).pvalue
    assert result.pvalue == pytest.approx(expected, rel=0.02)


def test_a_pvalue_at_its_floor_is_printed_as_a_bound():
    drawn = audit(*scored(3000, 3, gap=2), n_resamples=999)
    assert drawn.pvalue == 1 / 1000
    assert "p ≤ 0.001" in " ".join(drawn.summary().split())
    assert "p ≤ 1e-300" in " ".join(audit_counts([5000, 5000], [4900, 100]).summary().split())


def test_too_few_resamples_to_reject_is_a_warning():
    with pytest.warns(FairnessWarning, match="can never reject"):
        audit(*scored(3000, 3, gap=2), n_resamples=9)


@pytest.mark.parametrize("distance", [0, np.inf])
def test_a_gap_is_found_whatever_it_costs(distance):
    y, score, group = scored(2000, 3, gap=1)
    result = audit(y, np.sign(score) * distance, group, y_pred=score > 0)
    assert (result.statistic, result.verdict) == (distance, "violated")
    assert any("statistic is" in note for note in result.notes)


def test_the_seed_fixes_the_draws():
    sample = scored(600, 3, gap=0.2)
    first, again, other = (audit(*sample, random_state=seed).pvalue for seed in (1, 1, 2))
    assert first == again != other


def test_largest_excess_looks_at_every_pair():
    sizes, window = [50, 200, 30, 80], Window(min_ratio=0.8)
    tables = np.array(list(product([10, 40], [60, 150], [3, 20], [30]))).T
    found = largest_excess(one_stratum(sizes, tables[:, 0]), window, np.full(4, 0.5), tables)
    by_pair = [
        largest_excess(
            one_stratum([sizes[a], sizes[b]], [0, 0]), window, np.full(2, 0.5), tables[[a, b]]
        )
        for a, b in permutations(range(4), 2)
    ]
    assert found == pytest.approx(np.max(by_pair, axis=0))


def test_memory_does_not_grow_with_tables_times_strata():
    y, score, group = scored(4000)
    tracemalloc.start()
    with caveats_ignored():
        result = audit(y, score, group, control_features=np.arange(4000) % 300, solver="sort")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 9999 * 600 * 8 / 10
    assert any("counts alone" in note for note in result.notes)


def test_the_directional_statistic_is_mantel_and_haenszels():
    tables = np.random.default_rng(0).integers(1, 30, size=(2, 2, 7))
    counts = Counts(
        np.repeat(np.arange(7), 2), tables.sum(axis=1).T.ravel(), tables[:, 1].T.ravel()
    )
    statistic = mantel_haenszel(counts, np.tile([0, 1], 7))(counts.events[:, None])
    assert statistic == pytest.approx([StratifiedTable(tables).test_null_odds().statistic])


@pytest.mark.parametrize(
    "options", [{}, {"survey_weight": np.resize([1, 1, 2, 2], 400)}, {"tolerance": 0.02}]
)
def test_matched_pairs_show_a_gap_in_one_direction(options):
    def pvalue(n_first, n_second):
        pairs = np.repeat(
            [[1, -1], [-1, 1], [1, 1]], [n_first, n_second, 200 - n_first - n_second], 0
        )
        rows = {"control_features": np.arange(400) // 2, "criterion": "demographic_parity"}
        return audit(None, pairs.ravel(), [0, 1] * 200, n_resamples=999, **rows, **options).pvalue

    assert pvalue(60, 20) < 0.01
    assert pvalue(42, 38) > 0.3


def test_recombined_tables_have_the_hypergeometric_moments():
    counts = Counts(np.repeat(np.arange(60), 2), np.tile([12, 8], 60), np.tile([4, 3], 60))
    tables = _null_tables.recombining_sampler(counts, np.random.default_rng(0))(4000)
    assert (counts.stratum_sum(tables) == 7).all()
    total, one = tables[::2].sum(axis=0), stats.hypergeom(20, 7, 12)
    assert total.mean() == pytest.approx(60 * one.mean(), abs=1.0)
    assert total.var() == pytest.approx(60 * one.var(), rel=0.1)


@pytest.mark.parametrize("events", [5, 4 * 10**9, 10**10 - 5])
def test_tables_of_billions_have_the_hypergeometric_moments(events):
    counts = one_stratum([3 * 10**9, 7 * 10**9], [events * 3 // 10, events - events * 3 // 10])
    tables = _null_tables.draw_with_fixed_totals(counts, 5000, np.random.default_rng(0))
    variance = 0.21 * events * (1 - events / 1e10)
    assert abs((tables[0] - 0.3 * events).mean()) < 4 * np.sqrt(variance / 5000)
    assert (tables[0] - 0.3 * events).var() == pytest.approx(variance, rel=0.1)
