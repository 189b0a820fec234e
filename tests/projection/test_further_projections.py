"""Weighted rows, accuracy, and the predictive values, against a variable for every row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

from tests.projection.oracle import plain_lp
from tests.samples import audit, caveats_ignored, scored

WINDOWS = st.sampled_from([{}, {"tolerance": 0.1}, {"min_ratio": 0.8}])
SEEDS = st.integers(0, 2**32 - 1)


@settings(max_examples=60)
@given(
    seed=SEEDS,
    window=WINDOWS,
    criterion=st.sampled_from(
        ["demographic_parity", "accuracy_parity", "false_negative_rate_parity"]
    ),
    spread=st.sampled_from([0, 1, 3]),
    stuck=st.sampled_from([0, 0.5]),
    tied=st.booleans(),
)
def test_weighted_projections_match_linprog(seed, window, criterion, spread, stuck, tied):
    y, score, group = scored(120, 3, gap=1, seed=seed)
    rng, selected = np.random.default_rng(seed), score > 0
    weight = rng.lognormal(0, spread, 120)
    weight /= weight.mean()
    distance = np.where(rng.random(120) < stuck, np.inf, np.abs(score.round() if tied else score))
    event = {"demographic_parity": selected, "accuracy_parity": selected == y}.get(
        criterion, ~selected
    )
    counted = y if criterion == "false_negative_rate_parity" else 1
    share = [m / m.mean() for m in (weight * counted * (group == g) for g in range(3))]
    phi = np.array(
        [window.get("min_ratio", 1) * a - b for a in share for b in share if a is not b]
    ).T
    expected, _ = plain_lp(phi, event, weight * distance, np.full(6, window.get("tolerance", 0)))
    for solver in ("cvxpy", "sort"):
        with caveats_ignored():
            result = audit(
                y,
                np.where(selected, distance, -distance),
                group,
                y_pred=selected,
                survey_weight=weight,
                criterion=criterion,
                solver=solver,
                n_resamples=19,
                **window,
            )
        assert result.statistic == pytest.approx(expected, rel=1e-6, abs=1e-9)
        moved = result.flip_mass > 0
        if np.isfinite(expected):
            assert (result.flip_mass * weight)[moved] @ distance[moved] == pytest.approx(
                expected, abs=1e-6
            )


@given(seed=SEEDS)
@settings(max_examples=15)
def test_a_weighted_moment_matches_linprog(seed):
    y, score, group = scored(150, 20, gap=1, seed=seed)
    weight = np.random.default_rng(seed).lognormal(size=150)
    weight /= weight.mean()
    phi = (weight * (group - np.average(group, weights=weight)))[:, None]
    with caveats_ignored():
        result = audit(y, score, group, survey_weight=weight, criterion="zero_covariance")
    assert result.statistic == pytest.approx(plain_lp(phi, score > 0, weight * np.abs(score))[0])


def cost_at_rates(lows, y, score, group, weight, tolerance=0.0, min_ratio=1.0):
    """The least cost with each window's lower edge at ``lows[decision]``, by a plain LP."""
    selected, rows, limits = score > 0, [], []
    for g in np.unique(group):
        for decision, low in lows.items():
            mass, correct = weight * (group == g), y == decision
            has, change = selected == decision, np.where(selected == decision, -1, 1)
            for values, limit in (
                (mass * (low - correct), 0),
                (mass * (correct - min(low / min_ratio + tolerance, 1)), 0),
                (-mass, -min(1, mass @ has)),
            ):
                rows.append(values * change)
                limits.append(limit - values @ has)
    solved = linprog(weight * np.abs(score), A_ub=rows, b_ub=limits, bounds=(0, 1))
    return solved.fun if solved.status == 0 else np.inf


@settings(max_examples=8)
@given(seed=SEEDS, window=WINDOWS, decision=st.integers(0, 1), spread=st.sampled_from([0, 0.7]))
def test_a_predictive_values_projection_matches_brute_force(seed, window, decision, spread):
    y, score, group = scored(60, 3, gap=1.5, seed=seed)
    weight = np.random.default_rng(seed).lognormal(0, spread, 60)
    weight /= weight.mean()
    grid = np.linspace(0, 1, 41)
    for _ in range(4):
        costs = [cost_at_rates({decision: low}, y, score, group, weight, **window) for low in grid]
        best, step = grid[np.argmin(costs)], grid[1] - grid[0]
        grid = np.linspace(max(best - step, 0), min(best + step, 1), 15)
    criterion = "predictive_parity" if decision else "negative_predictive_parity"
    for solver in ("cvxpy", "sort"):
        with caveats_ignored():
            result = audit(
                y,
                score,
                group,
                survey_weight=weight,
                criterion=criterion,
                solver=solver,
                n_resamples=19,
                **window,
            )
        assert result.statistic <= min(costs) + 1e-6
        assert result.statistic == pytest.approx(min(costs), rel=0.01, abs=1e-3)
        assert_repaired(result, [decision], y, score, group, weight, **window)


def assert_repaired(result, decisions, y, score, group, weight, tolerance=0.0, min_ratio=1.0):
    assert (result.flip_mass * weight) @ np.abs(score) == pytest.approx(result.statistic, abs=1e-7)
    after = np.abs((score > 0) - result.flip_mass)
    for decision in decisions:
        mass = weight * (after if decision else 1 - after)
        total = np.bincount(group, mass)
        rates = np.bincount(group, mass * (y == decision))[total > 0] / total[total > 0]
        assert (rates.max() - tolerance) * min_ratio <= rates.min() + 1e-6


@pytest.mark.parametrize(("seed", "window"), [(0, {}), (1, {"tolerance": 0.05})])
def test_sufficiency_is_no_costlier_than_any_point_of_a_grid(seed, window):
    y, score, group = scored(80, 2, gap=1.5, seed=seed)
    rows = y, score, group, np.ones(80)
    result = audit(y, score, group, criterion="sufficiency", n_resamples=99, **window)
    assert_repaired(result, [0, 1], *rows, **window)
    grid = np.linspace(0.5, 0.95, 16)
    on_grid = min(cost_at_rates({1: a, 0: b}, *rows, **window) for a in grid for b in grid)
    precision, npv = result.by_group["fair_rate"].reshape(2, 2).min(axis=1)
    assert 0 < result.statistic <= on_grid + 1e-6
    assert result.statistic == pytest.approx(
        cost_at_rates({1: precision, 0: npv}, *rows, **window), rel=1e-4
    )


def test_selecting_nobody_is_not_a_repair():
    # Group b's one selected row is wrong and cheap to drop, which would leave b with no precision.
    y, score = [1, 1, 1, 0, 0, 1, 0], [9, 9, 9, -9, 0.1, -5, -9]
    with caveats_ignored():
        result = audit(y, score, list("aaaabbb"), criterion="predictive_parity")
    assert result.statistic == pytest.approx(5.1)
    assert result.by_group["fair_rate"] == pytest.approx([1, 1])
