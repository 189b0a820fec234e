"""A quick part of ``benchmarks/validity.py``, on streams of its own."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import _cases, _peers, limits
from benchmarks._feature_space import FEATURE_SPACE
from benchmarks._harness import replicate
from tests.samples import assert_rate_between


def simulate(name, case, read, replications=400, **options):
    def once(rng):
        return read(_peers.run(case.draw(rng), n_resamples=199, random_state=rng, **options), rng)

    return replicate(f"test {name}", once, replications)


@pytest.mark.parametrize(
    "name",
    [
        "Paper's mixture, N = 30",
        "Equal rates, spreads 1 and 5",
        "5 distinct scores",
        "A 3% group, rate 0.9",
        "12 uneven groups",
        "300 groups of 3",
        "Equalized odds, 3 groups",
        "Tolerance 0.1",
        "Tolerance 0.3, 300 strata of 6 rows",
        "Ratio 0.8",
    ],
)
def test_the_default_holds_its_level(name):
    case = (_cases.EQUAL_RATES | _cases.BOUNDARIES)[name]
    pvalue, equivalence = simulate(name, case, lambda r, _: (r.pvalue, r.equivalence_pvalue)).T
    assert_rate_between(pvalue <= 0.05, 0.035 * case.large, 0.065)
    assert_rate_between(pvalue <= 0.01, 0, 0.017)
    assert_rate_between(equivalence <= 0.05, 0, 0.065)


@pytest.mark.parametrize("gap", [-0.08, 0.08])
def test_a_cheap_gap_is_found_about_as_often_as_by_pearson(gap):
    case = _cases.groups_at([500, 500], [0.4, 0.4 + gap], _cases.piled)
    found = simulate(f"cheap {gap}", case, lambda result, _: result.reject, 300)
    pearson = stats.norm.sf(1.96 - abs(gap) / np.sqrt((0.4 + gap / 2) * (0.6 - gap / 2) / 250))
    assert_rate_between(found, pearson - 0.09, 1)


def test_the_papers_calibration_gives_its_published_rate():
    options = {"calibration": "asymptotic", "bandwidth": "paper"}
    rejects = simulate("paper", _cases.mixture(500), lambda r, _: r.reject, 600, **options)
    assert_rate_between(rejects, 0.045, 0.045)


@pytest.mark.parametrize("name", limits.CASES)
def test_moment_criteria_hold_their_level(name):
    case = limits.CASES[name]
    rejects = simulate(name, case, lambda result, _: result.reject, 200)
    assert_rate_between(rejects, 0.05 * case.large, 0.05)


@pytest.mark.parametrize("model", ["tree", "boosting"])
def test_the_default_holds_its_level_with_feature_distances(model):
    case = FEATURE_SPACE[f"Feature distances, {model}"]
    assert_rate_between(simulate(model, case, lambda result, _: result.reject, 300), 0.035, 0.065)
