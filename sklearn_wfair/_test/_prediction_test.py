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
    """Test whether decisions or scores meet a fairness criterion.

    With scores, a row's distance is how far its score is from the threshold. With decisions
    alone, every flip costs 1.

    Parameters
    ----------
    y_true : array-like of shape (n,), or None
        The true classes or, for a criterion on scores, amounts such as claims: any numbers but two
        small codes, unless ``pos_label`` is given. May be None if the criterion needs none.
    y_score : array-like of shape (n,), optional
        Scores for ``pos_label``: a row is selected when its score is above ``threshold``.
    sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities
        Each row's group. Several columns mean their intersections.
    threshold : float, optional
        The score above which a row is selected. The criteria on scores do not use it.
    selection_rate : float, optional
        In place of a threshold: select this share of the people, those with the highest scores.
    y_pred : array-like of shape (n,), optional
        The decisions, in the labels of ``y_true``. Beside scores, they settle ties and may select
        the low scores instead of the high ones, but must otherwise agree with any threshold.
        Booleans beside labels in words say who gets ``pos_label``.
    control_features : array-like of shape (n,) or (n, k), optional
        Compare groups only within each value.
    covariates : data frame or array-like of shape (n, k), optional
        Numbers and categories on which people are alike. The gap is then adjusted for them.
    counts : array-like of shape (n,), optional
        How many people each row stands for, as from a ``GROUP BY``.
    survey_weight : array-like of shape (n,), optional
        Sampling weights for the rates. Their scale does not matter.
    clusters : array-like of shape (n,), optional
        An id for rows that are not independent, such as a patient.
    criterion, pos_label, tolerance, min_ratio, reference, side, alpha, calibration
        As in :class:`WassersteinFairnessTest`.
    bandwidth, n_resamples, solver, nan_policy, min_group_size, bands, random_state
        As in :class:`WassersteinFairnessTest`.

    Returns
    -------
    FairnessTestResult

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
