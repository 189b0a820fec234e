"""The test for scores or decisions that come from anywhere."""

from typing import Any

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._inputs import RowMetadata
from sklearn_wfair._measure import Options, Plan, read_stored
from sklearn_wfair._options import defaults
from sklearn_wfair._test._audit import audit
from sklearn_wfair._test._result import FairnessTestResult
from sklearn_wfair.criteria import MomentCriterion


def wasserstein_fairness_test(
    y_true: Any,
    y_score: Any = None,
    *,
    sensitive_features: Any,
    threshold: float | None = None,
    selection_rate: float | None = None,
    y_pred: Any = None,
    control_features: Any = None,
    covariates: Any = None,
    counts: Any = None,
    survey_weight: Any = None,
    clusters: Any = None,
    criterion: str | MomentCriterion = defaults.CRITERION,
    pos_label: Any = None,
    tolerance: float = defaults.TOLERANCE,
    min_ratio: float | None = None,
    reference: Any = None,
    side: str = "both",
    alpha: float = defaults.ALPHA,
    calibration: str = defaults.CALIBRATION,
    bandwidth: str | float = defaults.BANDWIDTH,
    n_resamples: int = defaults.N_RESAMPLES,
    solver: str = defaults.SOLVER,
    nan_policy: str = defaults.NAN_POLICY,
    min_group_size: float | None = None,
    bands: Any = None,
    random_state: Any = defaults.RANDOM_STATE,
) -> FairnessTestResult:
    """Test whether stored decisions or scores treat groups alike, allowing for chance.

    Use it when you have a model's outputs but not the model, as with a log or a vendor's file. Pass
    decisions as ``y_pred``, or scores as ``y_score`` with a ``threshold`` or ``selection_rate``.

    Parameters
    ----------
    y_true : array-like of shape (n,), or None
        The true classes, or None if the criterion needs none. For a criterion on scores they may be
        amounts, such as claims. Numbers are then read as amounts, unless they are just two small
        codes or you give ``pos_label``.
    y_score : array-like of shape (n,), optional
        The scores for ``pos_label``. The cost of changing a decision is then the score's distance
        from the cut-off. Without scores, every change costs 1.
    sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities
        Each row's group, such as its sex. With several columns, each combination of values is a
        group.
    threshold : float, optional
        The score above which a row is selected. The criteria on scores do not use it.
    selection_rate : float, optional
        In place of a threshold, select this share of the people, highest scores first.
    y_pred : array-like of shape (n,), optional
        The decisions, in the labels of ``y_true``. If those labels are words, you may give booleans
        that say who gets ``pos_label``. Pass decisions together with scores if rows on the
        threshold are selected, or if low scores are. They must otherwise agree with the threshold.
    control_features : array-like of shape (n,) or (n, k), optional
        Compare the groups separately within each value, such as each department.
    covariates : data frame or array-like of shape (n, k), optional
        Columns of numbers or categories to adjust the gap for, so that people who are alike are
        compared.
    counts : array-like of shape (n,), optional
        How many people each row stands for, as from a ``GROUP BY``.
    survey_weight : array-like of shape (n,), optional
        Sampling weights for the rates. Their scale does not matter.
    clusters : array-like of shape (n,), optional
        An id shared by rows that are not independent, such as one patient's visits.
    criterion, pos_label, tolerance, min_ratio, reference, side, alpha, calibration
        As in :class:`WassersteinFairnessTest`.
    bandwidth, n_resamples, solver, nan_policy, min_group_size, bands, random_state
        As in :class:`WassersteinFairnessTest`.

    Returns
    -------
    FairnessTestResult
        The verdict, each group's rate and the reports.

    See Also
    --------
    WassersteinFairnessTest : The same test for a classifier.

    Examples
    --------
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, y, group = make_gaussian_mixture(1000, random_state=0)
    >>> wasserstein_fairness_test(y, X[:, 0], sensitive_features=group, threshold=0).verdict
    'violated'

    The four-fifths rule, on a table of counts:

    >>> wasserstein_fairness_test(
    ...     None,
    ...     y_pred=["Hire", "Reject", "Hire", "Reject"],
    ...     sensitive_features=["a", "a", "b", "b"],
    ...     counts=[480, 520, 500, 500],
    ...     criterion="demographic_parity",
    ...     pos_label="Hire",
    ...     min_ratio=0.8,
    ... ).verdict
    'satisfied'
    """
    options = Options.check(
        criterion=criterion,
        pos_label=pos_label,
        tolerance=tolerance,
        min_ratio=min_ratio,
        reference=reference,
        side=side,
        threshold=threshold,
        selection_rate=selection_rate,
        bands=bands,
        alpha=alpha,
        calibration=calibration,
        bandwidth=bandwidth,
        n_resamples=n_resamples,
        solver=solver,
        nan_policy=nan_policy,
        min_group_size=min_group_size,
        random_state=random_state,
    )
    metadata = RowMetadata(
        sensitive_features=sensitive_features,
        control_features=control_features,
        covariates=covariates,
        counts=counts,
        survey_weight=survey_weight,
        clusters=clusters,
    )
    predictions = read_stored(y_true, y_pred, y_score, options, metadata)
    (measured,) = Plan.for_model(predictions).measure(predictions)
    finished = audit(measured)
    warn_about(finished.caveats)
    return FairnessTestResult(finished)
