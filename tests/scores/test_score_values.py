"""Every figure of the criteria on scores, against another library or brute force."""

import itertools
import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import linprog
from sklearn.metrics import roc_auc_score

from sklearn_wfair import wasserstein_fairness_test
from sklearn_wfair._estimates._contrasts import Window
from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._estimates._scored_rows import ScoredRows
from sklearn_wfair._inference._scores import _curves
from sklearn_wfair._inference._scores._auc import _auc, pooled_auc
from sklearn_wfair._inference._scores._sampling_error import sampling_error
from sklearn_wfair.criteria._scores import SCORE_CRITERIA
from tests.simulation.score_cases import Case, delong_pvalue

RNG = np.random.default_rng(0)
N_ROWS = 900
GROUP = RNG.integers(3, size=N_ROWS)
SITE = RNG.integers(2, size=N_ROWS)
SCORE = np.round(RNG.beta(2 + GROUP / 2, 4), 2)
Y = (RNG.random(N_ROWS) < SCORE).astype(int)
WEIGHT = RNG.lognormal(0, 0.5, N_ROWS)

ORACLES = {
    "score_parity": lambda y, score, weight: np.average(score, weights=weight),
    "mean_score_parity": lambda y, score, weight: np.average(score, weights=weight),
    "mean_calibration_parity": lambda y, score, weight: (weight @ y) / (weight @ score),
    "auc_parity": lambda y, score, weight: roc_auc_score(y, score, sample_weight=weight),
}


def run(criterion, score=SCORE, groups=GROUP, y=None, **options):
    if SCORE_CRITERIA[criterion].needs_labels and y is None:
        y = Y
    return wasserstein_fairness_test(
        y, score, sensitive_features=groups, criterion=criterion, **options
    )


@pytest.mark.parametrize("criterion", ORACLES)
@pytest.mark.parametrize("weight", [np.ones(N_ROWS), WEIGHT], ids=["plain", "weighted"])
def test_each_groups_value_in_each_stratum(criterion, weight):
    result = run(criterion, control_features=SITE, survey_weight=weight)
    cells = [(site == SITE) & (group == GROUP) for site in range(2) for group in range(3)]
    expected = [ORACLES[criterion](Y[rows], SCORE[rows], weight[rows]) for rows in cells]
    table = result.by_group
    np.testing.assert_allclose(table["rate"], expected, rtol=1e-12)
    assert np.all((table["ci_low"] < expected) & (expected < table["ci_high"]))
    if criterion != "score_parity":
        assert result.gap == pytest.approx(np.ptp(np.reshape(expected, (2, 3)), axis=1).max())


@pytest.mark.parametrize("block_entries", [20, 2**17], ids=["many blocks", "one block"])
def test_the_gap_is_the_kolmogorov_smirnov_distance(block_entries, monkeypatch):
    monkeypatch.setattr(_curves, "_BLOCK_ENTRIES", block_entries)
    result = run("score_parity")
    pairs = itertools.combinations(range(3), 2)
    tests = [stats.ks_2samp(SCORE[a == GROUP], SCORE[b == GROUP]) for a, b in pairs]
    widest = max(tests, key=lambda test: test.statistic)
    assert result.gap == pytest.approx(widest.statistic, abs=1e-12)
    assert result.to_dict()["details"]["cutoff"] == widest.statistic_location
    assert f"at the cut-off {widest.statistic_location:g}." in " ".join(result.summary().split())
    assert np.isnan(result.ratio)


@pytest.mark.parametrize(("side", "alternative"), [("below", "greater"), ("above", "less")])
def test_one_side_of_a_reference(side, alternative):
    result = run("score_parity", reference=1, side=side, tolerance=0.01)
    others = [stats.ks_2samp(SCORE[g == GROUP], SCORE[GROUP == 1], alternative) for g in (0, 2)]
    assert result.gap == pytest.approx(max(test.statistic for test in others))


def test_the_statistic_of_two_groups_is_their_wasserstein_distance():
    is_first = GROUP == 0
    weight = WEIGHT / WEIGHT.mean()
    result = run("score_parity", groups=is_first, survey_weight=weight)
    distance = stats.wasserstein_distance(
        SCORE[is_first], SCORE[~is_first], weight[is_first], weight[~is_first]
    )
    assert result.statistic == pytest.approx(weight[is_first].sum() * distance)
    assert result.distance == pytest.approx(result.statistic / N_ROWS)


def cheapest_transport(score, group, pairs, tolerance):
    """A linear program over how much of each row moves to each of the scores."""
    targets = np.unique(score)
    cost = np.abs(score[:, None] - targets).ravel()
    share = {code: (group == code) / np.sum(group == code) for code in np.unique(group)}
    gaps = [
        np.outer(share[high] - share[low], targets > cutoff).ravel()
        for high, low in pairs
        for cutoff in targets
    ]
    moves_whole = np.kron(np.eye(len(score)), np.ones(len(targets)))
    return linprog(cost, gaps, np.full(len(gaps), tolerance), moves_whole, np.ones(len(score))).fun


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    rows=st.lists(st.tuples(st.integers(2, 8), st.integers(0, 3)), min_size=4, max_size=16),
    tolerance=st.sampled_from([0, 0.1, 0.3]),
    side=st.sampled_from([None, "both", "below", "above"]),
)
@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
def test_the_statistic_is_the_cheapest_transport(rows, tolerance, side):
    score, group = np.array(rows).T
    codes = np.unique(group).tolist()
    assume(len(codes) > 1)
    below = [(codes[0], other) for other in codes[1:]]
    above = [pair[::-1] for pair in below]
    by_side = {"below": below, "above": above, "both": below + above}
    pairs = by_side.get(side, list(itertools.permutations(codes, 2)))
    options = {} if side is None else {"reference": codes[0], "side": side}
    result = run("score_parity", score**2 / 10, group, tolerance=tolerance, **options)
    expected = cheapest_transport(score**2 / 10, group, pairs, tolerance)
    assert result.statistic == pytest.approx(expected, abs=1e-7)


def test_the_statistic_with_many_cutoffs_and_groups():
    score = RNG.normal(size=N_ROWS)
    group = RNG.integers(5, size=N_ROWS)
    cutoffs = np.sort(score)
    rates = np.array([(score[group == g, None] > cutoffs[:-1]).mean(axis=0) for g in range(5)])
    changes = np.min([np.bincount(group) @ np.abs(rates - common) for common in rates], axis=0)
    assert run("score_parity", score, group).statistic == pytest.approx(changes @ np.diff(cutoffs))


def test_excluded_groups_are_not_moved():
    group = np.where(np.arange(N_ROWS) < 20, 9, GROUP)
    score = np.where(group == 9, 50, SCORE)
    found = run("score_parity", score, group, min_group_size=30)
    expected = run("score_parity", score[20:], group[20:])
    assert (found.statistic, found.gap) == pytest.approx((expected.statistic, expected.gap))


def scored_rows(weight=WEIGHT, clusters=None):
    design = SampleDesign(weight=weight, clusters=clusters)
    return ScoredRows(SCORE, Y.astype(float), True, GROUP, Strata(np.zeros(3, dtype=int)), design)


@pytest.mark.parametrize(
    "criterion", ["mean_score_parity", "mean_calibration_parity", "auc_parity"]
)
def test_influence_is_the_derivative_by_weight(criterion):
    influence = SCORE_CRITERIA[criterion].influence
    value, found = influence(scored_rows())
    for row in range(5):
        nudged = WEIGHT + 1e-5 * (np.arange(N_ROWS) == row)
        derivative = (influence(scored_rows(nudged))[0] - value)[GROUP[row]] / 1e-5
        assert found[row] == pytest.approx(derivative, rel=1e-4)


def test_the_pooled_auc():
    weight = np.where(GROUP == 0, 0, WEIGHT)
    auc, influence = pooled_auc(SCORE, Y.astype(float), SampleDesign(weight=weight))
    assert auc == pytest.approx(roc_auc_score(Y, SCORE, sample_weight=weight))
    assert weight @ influence == pytest.approx(0, abs=1e-12)


def test_the_aucs_own_variance_is_delongs():
    rows = Case("auc_parity", n=300, tied=True).draw(np.random.default_rng(1))
    auc = _auc(rows, rows.outcome.astype(int))
    deviate = abs(np.diff(auc.value)[0]) / np.sqrt(sampling_error(auc, rows).variance.sum())
    assert 2 * stats.norm.sf(deviate) == pytest.approx(delong_pvalue(rows))


def test_large_samples_give_welchs_test():
    group = np.arange(20_000) % 2
    score = np.random.default_rng(2).normal(0.05 * group, 1 + group)
    welch = stats.ttest_ind(score[group == 0], score[group == 1], equal_var=False)
    result = run("mean_score_parity", score, group)
    assert result.pvalue == pytest.approx(welch.pvalue, rel=0.01)
    limits = [result.pairwise([1])[f"difference_{end}"][0] for end in ("low", "high")]
    assert limits == pytest.approx(welch.confidence_interval(), abs=1e-4)


def test_shared_clusters_give_the_cluster_robust_error():
    rows = Case("score_parity", n=20_000, visits=4, shared=True).draw(np.random.default_rng(3))
    clusters = rows.design.clusters
    fit = sm.OLS(rows.score, sm.add_constant(rows.subgroup)).fit(
        "pinv", "cluster", {"groups": clusters}
    )
    estimates = SCORE_CRITERIA["mean_score_parity"].estimate(rows, Window())
    error = estimates.excess_error(Window(), np.array([0]), np.array([1]))
    assert error[0] == pytest.approx(fit.bse[1], rel=0.01)


@pytest.mark.parametrize(
    "criterion", ["mean_score_parity", "mean_calibration_parity", "auc_parity"]
)
def test_an_interval_ends_where_the_test_rejects(criterion):
    two = GROUP < 2
    rows = {"score": SCORE[two], "groups": GROUP[two], "y": Y[two]}
    pair = run(criterion, alpha=run(criterion, **rows).pvalue, **rows).pairwise()
    assert pair["difference_high"][0] == pytest.approx(0, abs=1e-6)
    assert pair["ratio_high"][0] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_currency_changes_no_pvalue(unit):
    claims = Y * WEIGHT
    for criterion in ("mean_score_parity", "mean_calibration_parity"):
        plain = run(criterion, y=claims, min_ratio=0.8)
        scaled = run(criterion, SCORE * unit, y=claims * unit, min_ratio=0.8)
        assert scaled.pvalue == pytest.approx(plain.pvalue)
        assert scaled.equivalence_pvalue == pytest.approx(plain.equivalence_pvalue)


@pytest.mark.parametrize("criterion", ORACLES)
def test_estimates_keep_no_rows(criterion):
    def stored_bytes(n):
        rows = Case(criterion, n=n, visits=3, weights="random").draw(np.random.default_rng(4))
        return len(pickle.dumps(SCORE_CRITERIA[criterion].estimate(rows, Window())))

    assert stored_bytes(4_000) == stored_bytes(400)
