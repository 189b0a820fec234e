"""Quick simulations of the cases in which the usual tests fail. benchmarks/scores.py has all."""

import numpy as np
import pytest
from scipy import stats

from sklearn_wfair._inference._verdicts import equivalence_pvalue
from tests.simulation.replication import replicate
from tests.simulation.score_cases import CASES, PEERS, POWER, TOLERANCES

pytestmark = pytest.mark.simulation

ALPHA = 0.05
N_SAMPLES = 250
# A test that holds its level exceeds this many wrong verdicts once in a thousand runs.
MOST_WRONG = stats.binom.isf(0.001, N_SAMPLES, ALPHA)

HARD = [
    ("auc_parity", "a 4% group, 5% events"),
    ("mean_calibration_parity", "claims heavier in one group"),
    ("mean_calibration_parity", "repeated visits, a 20% group, 5% events"),
    ("mean_score_parity", "prices heavier in a 4% group"),
    ("score_parity", "the same, with tied scores"),
]


def pvalues(case, rng):
    found = case.estimate(case.draw(rng), case.window)
    if found is None:
        return [1, 1]
    estimates, contrasts = found
    return [estimates.pvalue(contrasts, 0, rng).value, equivalence_pvalue(estimates, contrasts)]


@pytest.mark.parametrize("sign", [-1, 0, 1])
@pytest.mark.parametrize(("criterion", "name"), HARD)
def test_wrong_verdicts(criterion, name, sign):
    case = CASES[criterion][name].with_gap(sign * TOLERANCES[criterion])
    found = replicate(f"{name} {sign}", lambda rng: pvalues(case, rng), N_SAMPLES)
    assert np.all((found <= ALPHA).sum(axis=0) <= MOST_WRONG)


def test_a_change_of_spread_is_found_more_often_than_by_kolmogorov_smirnov():
    case = POWER["Spread, 100 rows a group"]

    def once(rng):
        rows = case.draw(rng)
        estimates, contrasts = case.estimate(rows, case.window)
        return [estimates.pvalue(contrasts, 0, rng).value, PEERS[case.criterion](rows)]

    ours, theirs = (replicate("spread", once, 100) <= ALPHA).T
    only_ours = np.sum(ours & ~theirs)
    assert stats.binomtest(only_ours, np.sum(ours != theirs), alternative="greater").pvalue < 0.001
