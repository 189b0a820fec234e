"""The mathematics of monitoring, against exact expectations and in simulations."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from sklearn_wfair._estimates._contrasts import Window
from sklearn_wfair._monitor._detector import Detector, start_weights
from tests.simulation.monitor_cases import DELAY_CASES, NULL_CASES, delays
from tests.simulation.replication import replicate

HIGH = np.array([0])
LOW = np.array([1])


def evidence_after(detector, size, events):
    size, events = (np.reshape(each, (1, 1, 2)) for each in (size, events))
    found = detector.advance(size, events, HIGH, LOW, np.ones((1, 1, 1), dtype=bool))
    return np.exp(found.log_evidence.item())


@given(
    window=st.sampled_from([Window(), Window(0.1), Window(0, 0.8)]),
    size=st.tuples(st.integers(1, 4), st.integers(1, 4)),
    past=st.tuples(st.sampled_from([0, 3, 50, 100]), st.sampled_from([0, 40, 100])),
    rate=st.floats(0.1, 1),
)
def test_on_the_boundary_the_expected_evidence_grows_by_at_most_the_new_weight(
    window, size, past, rate
):
    detector = Detector(window, 1, horizon=10)
    before = evidence_after(detector, (100, 100), past)
    rates = rate, window.lowest_allowed(rate)
    expected = sum(
        binom.pmf(events, size, rates).prod()
        * evidence_after(copy.deepcopy(detector), size, events)
        for events in np.ndindex(size[0] + 1, size[1] + 1)
    )
    assert expected <= (before + start_weights(np.array(1), 10)) * (1 + 1e-9)


@pytest.mark.parametrize("horizon", [None, 1, 36])
def test_the_weights_of_all_starts_add_up_to_one(horizon):
    weights = start_weights(np.arange(10**6), horizon)
    assert weights.min() > 0
    assert 0.99 < weights.sum() <= 1


@pytest.mark.simulation
@pytest.mark.parametrize("name", ["24 months of 2,000 rows", "The overall rate jumps", "4 groups"])
def test_false_alarms_are_rare(name):
    monitor, each_period, _ = np.isfinite(replicate(name, NULL_CASES[name].first_alarms, 200)).sum(
        axis=0
    )
    assert binomtest(int(monitor), 200, 0.05, alternative="greater").pvalue > 0.001
    assert each_period > 60


@pytest.mark.simulation
@pytest.mark.parametrize("name", ["2 groups, months", "4 groups, months"])
def test_the_median_delay(name):
    log, target = DELAY_CASES[name]
    n_in_time = (replicate(name, lambda rng: delays(log, rng), 200)[:, 0] <= target).sum()
    assert binomtest(int(n_in_time), 200, 0.5, alternative="less").pvalue > 0.001
