"""Seeded samples and shorthand shared by the tests."""

import warnings
from contextlib import contextmanager

import numpy as np
from scipy.stats import binom, binomtest

from sklearn_wfair import FairnessWarning, wasserstein_fairness_test


def scored(n=600, n_groups=2, gap=0.4, seed=0):
    """Labels, scores and groups; later groups score higher."""
    rng = np.random.default_rng(seed)
    y, group = rng.integers(2, size=n), rng.integers(n_groups, size=n)
    return y, rng.normal(y - 0.7 + gap * group / max(n_groups - 1, 1)), group


def audit(y, score, group, **options):
    return wasserstein_fairness_test(
        y, score, sensitive_features=group, **{"threshold": 0} | options
    )


def audit_counts(sizes, selected, names=None, **options):
    """Demographic parity on groups with exactly these counts, and smooth scores."""
    rng = np.random.default_rng(0)
    sign = np.concatenate(
        [np.where(np.arange(n) < k, 1, -1) for n, k in zip(sizes, selected, strict=True)]
    )
    group = np.repeat(np.arange(len(sizes)) if names is None else names, sizes)
    score = sign * rng.uniform(0.01, 1, len(sign))
    return audit(None, score, group, criterion="demographic_parity", **options)


def proxy_data(n=1500, seed=0):
    """Column 0 is fair signal, column 1 is signal that carries the group, column 2 is noise."""
    rng = np.random.default_rng(seed)
    y, group = rng.integers(2, size=n), rng.integers(2, size=n)
    X = rng.normal(size=(n, 3)) + np.column_stack([1.5 * y, 2 * y + 2 * group, np.zeros(n)])
    return X, y, group


@contextmanager
def caveats_ignored():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)
        yield


def assert_rate_between(hits, low, high):
    """Fail if the true rate behind these trials is outside the range, at 99.9% confidence."""
    interval = binomtest(int(np.sum(hits)), len(hits)).proportion_ci(0.999)
    assert interval.low <= high, f"{np.mean(hits):.3f} is above {high}"
    assert interval.high >= low, f"{np.mean(hits):.3f} is below {low}"


def assert_level_holds(rejections, level):
    """Fail if there are more rejections than a true rate of ``level`` gives 999 times in 1,000."""
    most = binom.ppf(0.999, len(rejections), level)
    assert np.sum(rejections) <= most, f"{np.mean(rejections):.3f} is above {level}"
