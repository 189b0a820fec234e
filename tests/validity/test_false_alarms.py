"""A quick part of the benchmarks' simulations, on streams of their own."""

import numpy as np
import pytest
from scipy import stats

from tests.samples import assert_level_holds, assert_rate_between
from tests.simulation import asymptotic_cases, cases, criterion_cases, design_cases, peers
from tests.simulation.feature_space import FEATURE_SPACE
from tests.simulation.replication import replicate

# The mid-p may run a little over alpha.
pytestmark = pytest.mark.simulation

LEVEL, REPLICATIONS = 0.055, 800


def simulate(name, draw, replications=REPLICATIONS, **options):
    """The p-values, and those of the equivalence test."""

    def once(rng):
        result = peers.run_without_repair(draw(rng) | {"n_resamples": 99} | options, rng)
        return result.pvalue, result.equivalence_pvalue

    return replicate(f"test {name}", once, replications).T


def test_these_checks_would_catch_a_type_one_error_of_a_tenth():
    samples = np.random.default_rng(0).random((200, REPLICATIONS)) < 0.1
    caught = []
    for rejections in samples:
        try:
            assert_level_holds(rejections, LEVEL)
        except AssertionError:
            caught.append(True)
    assert len(caught) >= 180


@pytest.mark.parametrize(
    "name",
    [
        "Paper's mixture, N = 30",
        "Equal rates, spreads 1 and 5",
        "5 distinct scores",
        "A 3% group, rate 0.9",
        "12 uneven groups",
        "Equalized odds, 3 groups",
    ],
)
def test_the_default_holds_its_level(name):
    case = cases.EQUAL_RATES[name]
    pvalue, _ = simulate(name, case.draw)
    assert np.isfinite(pvalue).mean() > 0.9
    assert_level_holds(pvalue <= 0.05, LEVEL)
    assert_level_holds(pvalue <= 0.01, 0.012)
    assert_rate_between(pvalue <= 0.05, 0.035 * case.large, 1)


@pytest.mark.parametrize(
    "draw",
    [
        cases.BOUNDARIES["Tolerance 0.1"].draw,
        design_cases.BOUNDARIES["Patients with weights, ratio 0.7"].draw,
    ],
    ids=["tolerance", "weights and clusters"],
)
def test_on_a_boundary_both_verdicts_are_as_rare_as_alpha(draw, request):
    for pvalues in simulate(request.node.name, draw):
        assert np.isfinite(pvalues).all()
        assert_level_holds(pvalues <= 0.05, LEVEL)
        assert_rate_between(pvalues <= 0.05, 0.035, 1)


def test_a_tolerance_on_tiny_strata_holds_its_level():
    case = cases.BOUNDARIES["Tolerance 0.3, 300 strata of 6 rows"]
    assert_level_holds(simulate("tiny strata", case.draw, 100)[0] <= 0.05, LEVEL)


@pytest.mark.parametrize(
    "name",
    [
        "300 patients, 5 visits on average",
        "8 sites that each hold both groups",
        "Sampling that depends on the decision",
    ],
)
def test_weights_and_clusters_hold_the_level(name):
    rejections = simulate(name, design_cases.EQUAL_RATES[name].draw)[0] <= 0.05
    assert_level_holds(rejections, LEVEL)
    assert_rate_between(rejections, 0.035, 1)


@pytest.mark.parametrize(
    "name", ["Sufficiency", "A tree, a wider spread among the selected", "A tree, 200 patients"]
)
def test_further_criteria_hold_the_level(name):
    draw = (criterion_cases.RATE_CASES | criterion_cases.MOMENT_CASES)[name]
    rejections = simulate(name, draw)[0] <= 0.05
    assert_level_holds(rejections, LEVEL)
    assert_rate_between(rejections, 0.03, 1)


@pytest.mark.parametrize("gap", [-0.08, 0.08])
def test_a_cheap_gap_is_found_about_as_often_as_by_pearson(gap):
    case = cases.groups_at([500, 500], [0.4, 0.4 + gap], cases.piled)
    found = simulate(f"cheap {gap}", case.draw, 300)[0] <= 0.05
    pearson = stats.norm.sf(1.96 - abs(gap) / np.sqrt((0.4 + gap / 2) * (0.6 - gap / 2) / 250))
    assert_rate_between(found, pearson - 0.09, 1)


def test_the_papers_calibration_gives_its_published_rate():
    options = {"calibration": "asymptotic", "bandwidth": "paper", "solver": "sort"}
    rejects = simulate("paper", cases.mixture(500).draw, 600, **options)[0] <= 0.05
    assert_rate_between(rejects, 0.045, 0.045)


@pytest.mark.parametrize("name", asymptotic_cases.CASES)
def test_the_papers_limits_hold_their_level(name):
    case = asymptotic_cases.CASES[name]
    rejects = simulate(name, case.draw, 200, calibration="asymptotic", n_resamples=199)[0] <= 0.05
    assert_rate_between(rejects, 0.05 * case.large, 0.05)


@pytest.mark.parametrize("model", ["tree", "boosting"])
def test_the_default_holds_its_level_with_feature_distances(model):
    case = FEATURE_SPACE[f"Feature distances, {model}"]
    assert_rate_between(simulate(model, case.draw, 300)[0] <= 0.05, 0.035, 0.055)
