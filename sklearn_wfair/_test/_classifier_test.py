"""The test as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._explain import Projection, Projector
from sklearn_wfair._inputs import RowMetadata, positive_class
from sklearn_wfair._measure import Decider, Measurement, ModelPredictions, Options, Plan
from sklearn_wfair._model import (
    FIT_REQUESTS,
    DelegatingClassifier,
    ModelInputs,
    Trained,
    check_classifier,
    check_prefit,
    check_sensitive_columns,
    clone_keeping_fitted,
    estimator_router,
    is_prefit,
    missing_groups_error,
    read_model_inputs,
    use_or_train,
)
from sklearn_wfair._options import check_count_or_share, defaults
from sklearn_wfair._sklearn import given
from sklearn_wfair._test._audit import audit, audit_of_nobody
from sklearn_wfair._test._result import FairnessTestResult
from sklearn_wfair._typing import Ints
from sklearn_wfair.criteria import MomentCriterion
from sklearn_wfair.distance import Cost, check_cost
from sklearn_wfair.exceptions import UndefinedFairnessWarning

_NO_GROUPS = Caveat(
    "No groups were given, so the classifier was trained but not audited. Pass "
    "sensitive_features to fit, or set sensitive_columns.",
    UndefinedFairnessWarning,
)


class WassersteinFairnessTest(DelegatingClassifier):
    """Test whether a classifier treats groups alike, and find the cheapest repair.

    A fitted classifier is never refitted or changed, and is audited on all rows, which should
    be rows it was not trained on. An unfitted one is cloned, trained on some rows and audited on
    the others. Either way, predictions go to the classifier.

    Parameters
    ----------
    estimator : classifier
        Any classifier, pipeline, fitted search or threshold classifier.
    criterion : str or MomentCriterion, default="equal_opportunity"
        ``"demographic_parity"`` (or ``"statistical_parity"``), ``"equal_opportunity"``,
        ``"predictive_equality"``, ``"equalized_odds"``, ``"false_negative_rate_parity"``,
        ``"accuracy_parity"``, ``"predictive_parity"``, ``"negative_predictive_parity"`` and
        ``"sufficiency"`` compare rates between groups. ``"score_parity"``,
        ``"mean_score_parity"``, ``"calibration_parity"`` and ``"auc_parity"`` compare scores.
        ``"zero_covariance"`` is for a continuous attribute.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X, instead of from
        ``sensitive_features``.
    pos_label : label, optional
        The decision whose rate is compared. It must be named if there are more than two classes,
        or if a limit is set and the classes are other than 0 and 1, -1 and 1, booleans, or no and
        yes. Otherwise it is ``classes_[1]``.
    threshold : float, optional
        Decide by this cut-off on the probability of ``pos_label``, or on the decision function of
        a model without probabilities. ``predict`` then decides by it too.
    selection_rate : float, optional
        In place of a threshold: select this share of the audited people.
    cost : str, FeatureCost or callable, default="auto"
        How a move is measured: ``"score"``, ``"l1"``, ``"l2"``, ``"linf"`` or ``"realistic"``.
        ``"auto"`` is ``"l2"`` for a model that is affine in numeric X,
        and otherwise ``"score"``. A callable takes ``(estimator, X)`` and returns distances.
    tolerance : float, default=0.0
        Allow the highest and lowest rate of a stratum to differ by this much.
    min_ratio : float, optional
        Allow the lowest rate to be this share of the highest; the four-fifths rule is 0.8 with
        ``"demographic_parity"``.
    reference : group name, optional
        A control group. The others are then compared with it alone, and not with each other.
    side : {"both", "below", "above"}, default="both"
        With a ``reference``: limit how far a group may lie below it, above it, or both.
    alpha : float, default=0.05
        The level of the tests, and one minus that of the intervals.
    calibration : {"auto", "conditional", "studentized", "asymptotic"}, default="auto"
        How the p-value is found. ``"auto"`` is conditional for the rate criteria, and studentized
        for the others. ``"asymptotic"`` is the paper's.
    bandwidth : {"auto", "paper"} or float, default="auto"
        The asymptotic calibration's kernel width. ``"paper"`` is ``N ** -0.2`` in the cost's
        units; ``"auto"`` scales that by the spread of the distances.
    n_resamples : int, default=9999
        The number of draws where the null distribution is simulated.
    solver : {"cvxpy", "sort"}, default="cvxpy"
        How the projection is solved. ``"sort"`` is for the rate criteria. The statistics agree.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group, control value or needed label is missing.
    min_group_size : int or float, optional
        Groups with fewer audited rows than this count, or this share, are listed but not compared.
    bands : dict, optional
        For a numeric attribute, the lowest value of each band but the first, as in
        ``{"age": [40]}``. Otherwise each value is a group.
    held_out : bool, default=False
        True is your word that neither a fitted classifier nor its preprocessing was fitted on
        these rows. It skips the checks for that, one of which fits a clone on 1,000 rows.
    prefit : "auto" or bool, default="auto"
        Whether the classifier is already fitted; ``"auto"`` looks.
    test_size : float or int, default=0.3
        The share or number of rows held out for the audit, when the classifier is trained here.
    n_jobs : int, optional
        The number of joblib workers for distances that need a search.
    verbose : int, default=0
        If positive, show the progress of that search.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the split and the simulated null distribution.

    Attributes
    ----------
    result_ : FairnessTestResult
        The full result.
    pvalue_, statistic_ : float
        The result's p-value and statistic.
    reject_ : bool
        Whether ``pvalue_ <= alpha``. False is not a pass: read ``result_.verdict``.
    estimator_ : classifier
        The classifier that was audited.
    audit_indices_ : ndarray
        The positions in X of the audited rows, in order.

    See Also
    --------
    wasserstein_fairness_test : The same test for scores or decisions, without a model.
    FairnessReview : Several attributes and criteria at once.
    FairThresholdClassifier : Repair a classifier that fails.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, _, group = make_gaussian_mixture(2000, random_state=0)
    >>> y = X.sum(axis=1) > 4
    >>> model = LogisticRegression().fit(X[:1000], y[:1000])
    >>> test = WassersteinFairnessTest(model, criterion="demographic_parity")
    >>> test.fit(X[1000:], y[1000:], sensitive_features=group[1000:]).result_.verdict
    'violated'
    """

    _fitted_name = "estimator_"
    __metadata_request__fit = FIT_REQUESTS

    def __init__(
        self,
        estimator: Any,
        *,
        criterion: str | MomentCriterion = defaults.CRITERION,
        sensitive_columns: Any = None,
        pos_label: Any = None,
        threshold: float | None = None,
        selection_rate: float | None = None,
        cost: Cost = defaults.COST,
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
        held_out: bool = False,
        prefit: str | bool = defaults.PREFIT,
        test_size: float = defaults.TEST_SIZE,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.sensitive_columns = sensitive_columns
        self.pos_label = pos_label
        self.threshold = threshold
        self.selection_rate = selection_rate
        self.cost = cost
        self.tolerance = tolerance
        self.min_ratio = min_ratio
        self.reference = reference
        self.side = side
        self.alpha = alpha
        self.calibration = calibration
        self.bandwidth = bandwidth
        self.n_resamples = n_resamples
        self.solver = solver
        self.nan_policy = nan_policy
        self.min_group_size = min_group_size
        self.bands = bands
        self.held_out = held_out
        self.prefit = prefit
        self.test_size = test_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        control_features: Any = None,
        *,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Audit the classifier, after training it if it is not fitted.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows, as the classifier takes them.
        y : array-like of shape (n,), or None
            The true classes. May be None for a fitted model and a criterion without labels.
        sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities, optional
            Each row's group. Several columns mean their intersections.
        control_features : array-like of shape (n,) or (n, k), optional
            Compare groups only within each value.
        covariates : data frame or array-like of shape (n, k), optional
            Numbers and categories on which people are alike. The gap is then adjusted for them.
        counts : array-like of shape (n,), optional
            How many people each row stands for, as from a ``GROUP BY``.
        survey_weight : array-like of shape (n,), optional
            Sampling weights for the rates. Their scale does not matter.
        clusters : array-like of shape (n,), optional
            An id for rows that are not independent, such as a patient. Splits keep each whole.
        **fit_params : dict
            For training an unfitted classifier. ``sample_weight`` does not weight the audit.

        Returns
        -------
        self
        """
        self._forget_fit()
        options = self._check_parameters()
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        inputs = read_model_inputs(X, y, self.sensitive_columns, metadata)
        if inputs is None and options.has_cutoff:
            raise missing_groups_error("pass sensitive_features to fit")
        labels = inputs and inputs.rows.labels
        if inputs and labels and not is_prefit(self.estimator, self.prefit):
            # Refuse what cannot be tested before anything is trained.
            Plan.make(options, inputs.rows, labels.classes)
        trained = use_or_train(self, X, y, inputs, metadata, given(**fit_params), options.seed)

        estimator = trained.estimator
        projector = None
        audited: Ints = np.arange(0)
        if inputs is None:
            label = positive_class(np.asarray(estimator.classes_).tolist(), self.pos_label)
            finished = audit_of_nobody(options, label, _NO_GROUPS)
        else:
            measured = self._measure(trained, X, inputs, options)
            finished = audit(measured)
            finished = replace(finished, caveats=(*trained.caveats, *finished.caveats))
            held_out = trained.partition.held_out if trained.partition else None
            complete = measured.check.data.complete
            audited = np.flatnonzero(complete) if held_out is None else held_out[complete]
            estimator = Decider.of(estimator, measured.outputs).classifier(X, y)
            projector = Projector.of(measured, finished.projected, X, self.cost, inputs, held_out)
        warn_about(finished.caveats)

        self.result_ = FairnessTestResult(finished)
        self.audit_indices_ = audited
        self._projector_ = projector
        self.pvalue_ = self.result_.pvalue
        self.statistic_ = self.result_.statistic
        self.reject_ = self.result_.reject
        self.estimator_ = estimator
        return self

    def _measure(
        self, trained: Trained, X: Any, inputs: ModelInputs, options: Options
    ) -> Measurement:
        """Measure the classifier on the rows that did not train it."""
        partition = trained.partition
        predictions = ModelPredictions(
            trained.estimator,
            partition.held_out_of(X) if partition else X,
            inputs.held_out_by(partition) if partition else inputs,
            options,
            cost=self.cost,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            was_trained_here=partition is not None,
        )
        # Planning on all rows keeps the name of a group that has none held out.
        plan = Plan.make(options, inputs.rows, predictions.classes)
        if partition:
            checks = [
                replace(each, data=partition.held_out_data(each.data)) for each in plan.checks
            ]
            plan = replace(plan, checks=checks)
        return plan.measure(predictions)[0]

    def project(self, X: Any, cost: Cost | None = None) -> Projection:
        """Find the fair data nearest to the audited rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The X that was passed to ``fit``, which is not kept. Any other X is refused.
        cost : {"realistic", "l1", "l2", "linf"} or FeatureCost, optional
            The cost of a move. The default is the test's own if that is a cost on features, as it
            is for a linear model, and otherwise ``"realistic"``. The test's result stays as it is.

        Returns
        -------
        Projection

        See Also
        --------
        explain_gap : Which features carry the gap.
        """
        check_is_fitted(self, "result_")
        if self._projector_ is None:
            raise ValueError("project needs an audit with groups, and none were given to fit.")
        projection, caveats = self._projector_.project(
            self.estimator_, X, cost, self.n_jobs, self.verbose
        )
        warn_about(caveats)
        return projection

    def get_metadata_routing(self) -> Any:
        """Request the row metadata, and route other fit parameters to an unfitted classifier."""
        return estimator_router(self)

    def __sklearn_clone__(self) -> Any:
        return clone_keeping_fitted(self, ["estimator"])

    def _unfitted_classifier(self) -> Any:
        return self.estimator

    def _check_parameters(self) -> Options:
        check_classifier(self.estimator)
        check_sensitive_columns(self.sensitive_columns)
        check_prefit(self.prefit)
        check_cost(self.cost)
        check_count_or_share("test_size", self.test_size)
        options = Options.of_estimator(self)
        options.refuse_unused_cutoff()
        return options
