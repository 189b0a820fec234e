import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2

from sklearn_wfair._inference._weighted_chi2 import weighted_chi2_sf


@pytest.mark.parametrize("freedom", [1, 2, 5, 60, 2000])
@pytest.mark.parametrize("p", [1 - 1e-9, 0.9, 0.5, 0.3, 0.05, 1e-6, 1e-12, 1e-100])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_equal_weights_are_a_chi_square(freedom, p, scale):
    tail = weighted_chi2_sf(chi2.isf(p, freedom) * scale, np.full(freedom, scale))
    assert tail == pytest.approx(p, rel=1e-8, abs=0)


@given(
    exponents=st.lists(st.integers(-40, 0), min_size=1, max_size=6, unique=True),
    reach=st.floats(1e-3, 70),
)
def test_paired_weights_are_a_sum_of_exponentials(exponents, reach):
    weights = 1.7 ** np.array(exponents)
    x = reach * weights.max()
    with mpmath.workdps(80):
        exact = [mpmath.mpf(w) for w in weights]
        expected = sum(
            mpmath.exp(-x / (2 * w)) * mpmath.fprod(w / (w - v) for v in exact if v != w)
            for w in exact
        )
    assert weighted_chi2_sf(x, np.repeat(weights, 2)) == pytest.approx(
        float(expected), rel=1e-8, abs=0
    )


@pytest.mark.parametrize(("small", "copies"), [(0.5, 1), (1e-8, 1), (0.01, 999), (0.2, 31)])
@pytest.mark.parametrize("x", [0.5, 12, 70])
def test_one_large_weight_among_small_ones(small, copies, x):
    def integrand(t):
        half = mpmath.mpf(copies) / 2
        density = mpmath.exp((half - 1) * mpmath.log(t / 2) - t / 2 - mpmath.loggamma(half)) / 2
        return density * mpmath.erfc(mpmath.sqrt(max(x - small * t, 0) / 2))

    knots = sorted({0, x / small, *np.linspace(0.5, 2, 7) * copies, 5 * copies + 200})
    with mpmath.workdps(25):
        expected = float(mpmath.quad(integrand, [*knots, mpmath.inf]))
    tail = weighted_chi2_sf(x, np.array([1] + [small] * copies))
    assert tail == pytest.approx(expected, rel=1e-7, abs=0)


def test_the_ends():
    assert weighted_chi2_sf(0, np.ones(2)) == 1
    assert weighted_chi2_sf(np.inf, np.ones(2)) == 0
    assert weighted_chi2_sf(1, np.zeros(2)) == 0
