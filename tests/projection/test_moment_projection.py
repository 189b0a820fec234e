import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sklearn_wfair._projection._linear_constraints import project_moments
from tests.projection.oracle import moved_mean, plain_lp


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([5, 40, 1500, 4000]),
    m=st.integers(1, 4),
    bound=st.sampled_from([None, None, 0.0, 0.03, -0.05, -2.0]),
    tied=st.booleans(),
    discrete=st.booleans(),
    stuck=st.sampled_from([0, 0, 0.5, 0.9]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
    unit=st.sampled_from([1e-9, 1, 1e9]),
)
def test_matches_the_plain_lp(seed, n, m, bound, tied, discrete, stuck, scale, unit):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(n, m)).round(0 if discrete else 12)
    score = rng.normal(0.3 * u.sum(axis=1))
    phi, selected = u - u.mean(axis=0), score > 0
    distance = np.where(rng.random(n) < stuck, np.inf, np.abs(score.round() if tied else score))
    bound = None if bound is None else np.full(m, bound)
    primal, dual = plain_lp(phi, selected, distance, bound)

    mass = project_moments(
        phi * unit, selected, distance * scale, None if bound is None else bound * unit
    )

    assert (mass is None) == np.isinf(primal)
    if mass is not None:
        paid = mass[mass > 0] @ distance[mass > 0]
        assert paid == pytest.approx(primal, rel=1e-7, abs=1e-11)
        assert paid == pytest.approx(dual, rel=1e-7, abs=1e-10)
        assert ((mass >= 0) & (mass <= 1)).all()
        moved = moved_mean(phi, selected, mass)
        assert (np.abs(moved) if bound is None else moved - bound).max() < 1e-9


@given(
    seed=st.integers(0, 2**32 - 1), n=st.sampled_from([20, 5000]), orders=st.sampled_from([0.5, 9])
)
def test_one_moment_is_a_fractional_knapsack(seed, n, orders):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=n)
    phi, selected = u - u.mean(), rng.normal(u) > 0
    distance = 10 ** rng.uniform(-orders, orders, n)
    excess = selected @ phi
    help_ = np.where(selected, phi, -phi) * np.sign(excess)
    order = np.flatnonzero(help_ > 0)
    order = order[np.argsort(distance[order] / help_[order])]
    expected = np.interp(
        abs(excess), np.cumsum([0, *help_[order]]), np.cumsum([0, *distance[order]])
    )

    mass = project_moments(phi[:, None], selected, distance)
    assert mass @ distance == pytest.approx(expected, rel=1e-7, abs=0)
