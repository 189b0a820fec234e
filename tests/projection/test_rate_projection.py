import cvxpy
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sklearn_wfair import SolverError
from sklearn_wfair._projection import _lp
from tests.projection.oracle import moved_mean, plain_lp, rate_moments
from tests.samples import audit, caveats_ignored, scored

SOLVERS = ["cvxpy", "sort"]
STRATA = {
    "demographic_parity": lambda y: 0 * y,
    "equal_opportunity": lambda y: y - 1,
    "predictive_equality": lambda y: -y,
    "equalized_odds": lambda y: y,
}
WINDOWS = [{}, {"tolerance": 0.1}, {"tolerance": 0.37}, {"min_ratio": 0.8}, {"min_ratio": 0.5}]


@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.sampled_from([6, 15, 60, 400]),
    n_groups=st.integers(2, 4),
    n_controls=st.integers(1, 3),
    criterion=st.sampled_from(list(STRATA)),
    window=st.sampled_from(WINDOWS),
    tied=st.booleans(),
    stuck=st.sampled_from([0, 0, 0.3, 0.8]),
    scale=st.sampled_from([1e-9, 1, 1e9]),
)
def test_both_solvers_match_the_plain_lp(
    seed, n, n_groups, n_controls, criterion, window, tied, stuck, scale
):
    y, score, group = scored(n, n_groups, gap=1, seed=seed)
    rng = np.random.default_rng(seed + 1)
    control, selected = rng.integers(n_controls, size=n), score > 0
    distance = np.where(rng.random(n) < stuck, np.inf, np.abs(score.round() if tied else score))
    by_label = STRATA[criterion](y)
    phi, bound = rate_moments(group, np.where(by_label < 0, -1, 2 * control + by_label), **window)
    assume(phi.size)
    primal, dual = plain_lp(phi, selected, distance, bound)

    for solver in SOLVERS:
        with caveats_ignored():
            result = audit(
                y,
                np.where(selected, scale, -scale) * distance,
                group,
                y_pred=selected,
                control_features=control,
                criterion=criterion,
                solver=solver,
                n_resamples=19,
                **window,
            )
        assert result.statistic / scale == pytest.approx(primal, rel=1e-7, abs=1e-11)
        assert result.statistic / scale == pytest.approx(dual, rel=1e-7, abs=1e-10)
        mass = result.flip_mass
        if np.isinf(primal):
            assert np.isnan(mass).all()
            continue
        assert ((mass >= 0) & (mass <= 1)).all()
        assert mass[mass > 0] @ distance[mass > 0] == pytest.approx(primal, rel=1e-7, abs=1e-11)
        assert (moved_mean(phi, selected, mass) <= bound + 1e-9).all()


@given(
    seed=st.integers(0, 2**32 - 1), window=st.sampled_from(WINDOWS), n=st.sampled_from([30, 3000])
)
def test_solvers_agree_when_one_sample_spans_eighteen_orders(seed, window, n):
    y, score, group = scored(n, 3, gap=1.5, seed=seed)
    score = np.sign(score) * 10 ** np.random.default_rng(seed).uniform(-9, 9, n)
    with caveats_ignored():
        first, second = (
            audit(y, score, group, criterion="equalized_odds", solver=s, n_resamples=19, **window)
            for s in SOLVERS
        )
    assert first.statistic == pytest.approx(second.statistic, rel=1e-7, abs=0)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_far_row_beside_the_optimum_costs_nothing(solver):
    score = [1e-9, 1e9, -1e9, 1e9, -1e9, -1e9]
    result = audit(None, score, list("aaabbb"), criterion="demographic_parity", solver=solver)
    assert result.statistic == pytest.approx(1e-9, rel=1e-12, abs=0)
    assert result.flip_mass.tolist() == [1, 0, 0, 0, 0, 0]
    assert result.by_group["fair_rate"] == pytest.approx([1 / 3, 1 / 3])
    assert result.distance == result.statistic / 6


def test_tied_rows_share_a_flip():
    score = [1, 1, 1, 1, 9, -9, -9, -9]
    result = audit(None, score, list("aaaabbbb"), criterion="demographic_parity")
    assert result.flip_mass.tolist() == [0.75] * 4 + [0] * 4


@pytest.mark.parametrize("criterion", ["equalized_odds", "zero_covariance"])
def test_the_lp_stays_small_as_rows_grow(monkeypatch, criterion):
    sizes, solve = [], _lp.solve_lp
    monkeypatch.setattr(
        _lp, "solve_lp", lambda c, *a, **k: sizes.append(len(c)) or solve(c, *a, **k)
    )
    audit(*scored(400_000, 3), criterion=criterion, n_resamples=99)
    assert 0 < max(sizes) < 2500


@pytest.mark.parametrize("criterion", ["equal_opportunity", "zero_covariance"])
class TestSolverFailure:
    def test_an_exception(self, monkeypatch, criterion):
        def fail(*args, **kwargs):
            raise cvxpy.SolverError("out of memory")

        monkeypatch.setattr(cvxpy.Problem, "solve", fail)
        with pytest.raises(SolverError, match="out of memory"):
            audit(*scored(), criterion=criterion)

    def test_a_status_short_of_optimal(self, monkeypatch, criterion):
        monkeypatch.setattr(cvxpy.Problem, "status", cvxpy.OPTIMAL_INACCURATE)
        with pytest.raises(SolverError, match="inaccurate"):
            audit(*scored(), criterion=criterion)

    def test_a_wrong_answer_called_optimal(self, monkeypatch, criterion):
        solve = _lp.solve_lp
        monkeypatch.setattr(_lp, "MAX_ROUNDS", 5)
        monkeypatch.setattr(_lp, "solve_lp", lambda cost, *a, **k: solve(-cost, *a, **k))
        with pytest.raises(SolverError, match="certified"):
            audit(*scored(), criterion=criterion)
