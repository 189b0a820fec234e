"""The test for scores that come from anywhere."""

from typing import Any

from sklearn_wfair._audit import Rows, audit
from sklearn_wfair._caveats import warn_about
from sklearn_wfair._inputs import check_alignment, read_columns, read_population, read_scored_rows
from sklearn_wfair._options import Options
from sklearn_wfair._result import FairnessTestResult, Setting
from sklearn_wfair.criteria import MomentCriterion


def wasserstein_fairness_test(
    y_true: Any,
    y_score: Any,
    *,
    sensitive_features: Any,
    threshold: float,
    y_pred: Any = None,
    control_features: Any = None,
    criterion: str | MomentCriterion = "equal_opportunity",
    pos_label: Any = None,
    tolerance: float = 0.0,
    min_ratio: float | None = None,
    alpha: float = 0.05,
    calibration: str = "auto",
    bandwidth: str | float = "auto",
    n_resamples: int = 9999,
    solver: str = "cvxpy",
    nan_policy: str = "raise",
    random_state: Any = 0,
) -> FairnessTestResult:
    """Test whether thresholded scores meet a fairness criterion.

    A row's distance is how far its score is from the threshold. Every row counts once: there is
    no ``sample_weight``.

    Parameters
    ----------
    y_true : array-like of shape (n,), or None
        The true classes. May be None if the criterion needs no labels.
    y_score : array-like of shape (n,)
        Scores for ``pos_label``: a row is selected when its score is above ``threshold``.
    sensitive_features : array-like of shape (n,) or (n, k)
        Each row's group. Several columns mean their intersections.
    threshold : float
        The score above which a row is selected.
    y_pred : array-like of shape (n,), optional
        The decisions, in the labels of ``y_true``. They settle ties, and may select the low
        scores instead of the high ones, but must otherwise agree with the threshold.
    control_features : array-like of shape (n,) or (n, k), optional
        Compare groups only within each value.
    criterion, pos_label, tolerance, min_ratio, alpha, calibration
        As in :class:`WassersteinFairnessTest`.
    bandwidth, n_resamples, solver, nan_policy, random_state
        As in :class:`WassersteinFairnessTest`.

    Returns
    -------
    FairnessTestResult

    Examples
    --------
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, y, group = make_gaussian_mixture(1000, random_state=0)
    >>> wasserstein_fairness_test(y, X[:, 0], sensitive_features=group, threshold=0).verdict
    'violated'
    >>> wasserstein_fairness_test(y, X[:, 1], sensitive_features=group, threshold=0).verdict
    'inconclusive'
    """
    options = Options.check(
        criterion=criterion,
        tolerance=tolerance,
        min_ratio=min_ratio,
        alpha=alpha,
        calibration=calibration,
        bandwidth=bandwidth,
        n_resamples=n_resamples,
        solver=solver,
        nan_policy=nan_policy,
        random_state=random_state,
    )
    check_alignment(
        y_true=y_true,
        y_score=y_score,
        y_pred=y_pred,
        sensitive_features=sensitive_features,
        control_features=control_features,
    )
    population = read_population(
        read_columns(sensitive_features, "sensitive_features"),
        read_columns(control_features, "control_features"),
        as_groups=options.compares_rates,
        nan_policy=options.nan_policy,
    )
    positive, selected, distance, pos_label = read_scored_rows(
        y_true, y_score, threshold, y_pred, pos_label
    )
    rows = Rows(selected, distance, positive)
    result, caveats = audit(rows, population, options, Setting(pos_label))
    warn_about(caveats)
    return result
