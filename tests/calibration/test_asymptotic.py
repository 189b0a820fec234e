from functools import partial

import numpy as np
import pytest
from scipy.stats import chi2, norm

from sklearn_wfair import FairnessWarning, MomentCriterion, UndefinedFairnessWarning
from tests import samples
from tests.samples import scored

audit = partial(samples.audit, calibration="asymptotic")


def indicators(y, group):
    return np.column_stack([y & (group == g) for g in range(group.max() + 1)])


def contrasts(U, mean):
    return U[:, 1:] / mean[1:] - U[:, :1] / mean[0]


def contrast_jacobian(U, mean):
    jacobian = -np.eye(len(mean))[1:] * (U / mean**2)[:, None, :]
    jacobian[:, :, 0] = U[:, :1] / mean[0] ** 2
    return jacobian


@pytest.mark.parametrize(("bandwidth", "h"), [("paper", 2000**-0.2), (0.3, 0.3)])
def test_two_groups_follow_the_papers_formula(bandwidth, h):
    y, score, group = scored(2000, gap=0.2)
    U, selected = indicators(y == 1, group), score > 0
    mean = U.mean(axis=0)
    phi = contrasts(U, mean)[:, 0]
    slope = (contrast_jacobian(U, mean)[:, 0] * selected[:, None]).mean(axis=0)
    sigma = np.var(U @ slope + phi * selected)
    s = np.mean(norm.pdf(score / h) * phi**2) / h

    result = audit(y, score, group, bandwidth=bandwidth)
    assert result.pvalue == pytest.approx(chi2.sf(2 * s * result.statistic / sigma, 1), rel=1e-8)


@pytest.mark.parametrize("jacobian", [None, contrast_jacobian])
@pytest.mark.parametrize("with_controls", [False, True])
def test_a_rate_criterion_written_as_moments_gives_the_same_test(jacobian, with_controls):
    y, score, group = scored(4000, 3, gap=0.2)
    control = {"control_features": np.arange(4000) % 2} if with_controls else {}
    named = audit(y, score, group, **control)
    criterion = MomentCriterion(indicators, contrasts, jacobian=jacobian)
    written = audit(y, score, group, criterion=criterion, **control)
    assert written.statistic == pytest.approx(named.statistic, rel=1e-7)
    assert written.pvalue == pytest.approx(named.pvalue, rel=1e-6)


def test_redundant_moments_change_nothing():
    _, score, group = scored(3000, 3, gap=0.2)
    one_hot = audit(None, score, np.eye(3)[group], criterion="zero_covariance")
    parity = audit(None, score, group, criterion="demographic_parity")
    assert one_hot.statistic == pytest.approx(parity.statistic, rel=1e-7)
    without_first = audit(None, score, np.eye(3)[group, 1:], criterion="zero_covariance")
    assert one_hot.pvalue == pytest.approx(without_first.pvalue, rel=1e-6)


def test_one_inequality_halves_the_tail_and_is_one_sided():
    y, score, group = scored(3000, gap=0.15)
    bounded = MomentCriterion(indicators, contrasts, upper_bound=0)
    both = audit(y, score, group)
    assert audit(y, score, group, criterion=bounded).pvalue == pytest.approx(both.pvalue / 2)
    reverse = audit(y, score, 1 - group, criterion=bounded)
    assert (reverse.statistic, reverse.pvalue, reverse.verdict) == (0, 1, "inconclusive")


def test_opposite_inequalities_are_a_tolerance():
    y, score, group = scored(3000, gap=0.4)
    two_sided = MomentCriterion(
        indicators, lambda U, m: contrasts(U, m) * [1, -1], upper_bound=0.08
    )
    written = audit(y, score, group, criterion=two_sided)
    named = audit(y, score, group, tolerance=0.08)
    assert written.statistic == pytest.approx(named.statistic, rel=1e-7)
    assert 0.001 < named.pvalue < 0.9
    assert written.pvalue == pytest.approx(named.pvalue, abs=3.3 * np.sqrt(0.25 / 9999))


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_units_and_offsets_do_not_matter(scale):
    _, score, group = scored(1000, 5, gap=0.2)
    numeric = MomentCriterion(lambda y, a: a, lambda U, mean: U - mean)
    expected = audit(None, score, group, criterion="zero_covariance").pvalue
    for criterion in ("zero_covariance", numeric):
        moved = audit(None, score * scale, (group + 1e4) / scale, criterion=criterion)
        assert moved.pvalue == pytest.approx(expected, rel=1e-6)


def test_warns_of_ties():
    y, score, group = scored(2000)
    with pytest.warns(FairnessWarning, match="tied") as caught:
        result = audit(y, np.floor(3 * score) / 3 + 1 / 6, group)
    assert str(caught[0].message) in result.notes


@pytest.mark.parametrize("criterion", ["equal_opportunity", MomentCriterion(indicators, contrasts)])
def test_warns_of_a_group_with_few_rows_near_the_boundary(criterion):
    y, score, _ = scored(2000)
    with pytest.warns(FairnessWarning, match="few rows lie near"):
        audit(
            y,
            score,
            (np.arange(2000) < 20).astype(int),
            criterion=criterion,
        )


@pytest.mark.parametrize("criterion", ["equal_opportunity", "zero_covariance"])
def test_singular_curvature_is_undefined_not_fair(criterion):
    y, score, group = scored(500, gap=2)
    with pytest.warns(UndefinedFairnessWarning, match="singular"):
        result = audit(y, 1e9 * score, group, criterion=criterion, bandwidth="paper")
    assert result.verdict == "undefined"
    assert np.isnan(result.pvalue)
