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
    """Test whether a classifier treats groups alike, allowing for chance.

    Use it when groups get different results from a model, and you want to know whether the gap is
    real or could be noise. Call ``fit``, and then read ``result_.verdict`` or
    ``result_.summary()``.

    A fitted classifier is never refitted or changed. It is audited on all the rows, so give it rows
    that it was not trained on. An unfitted one is cloned, trained on some rows and audited on the
    others. Either way, ``predict`` gives the classifier's own decisions, unless you set a cut-off.

    Parameters
    ----------
    estimator : classifier
        Any classifier, pipeline, fitted search or threshold classifier.
    criterion : str or MomentCriterion, default="equal_opportunity"
        What the groups must have in common. The default compares how often truly positive people
        are selected, that is, given the decision ``pos_label``.

        The *rate criteria* compare decisions: ``"demographic_parity"`` (or
        ``"statistical_parity"``), ``"equal_opportunity"``, ``"predictive_equality"``,
        ``"equalized_odds"``, ``"false_negative_rate_parity"``, ``"accuracy_parity"``,
        ``"predictive_parity"``, ``"negative_predictive_parity"`` and ``"sufficiency"``.

        The *criteria on scores* are ``"score_parity"``, ``"mean_score_parity"``,
        ``"calibration_parity"``, ``"mean_calibration_parity"``, ``"error_parity"`` and
        ``"auc_parity"``. For a continuous attribute, there is also ``"zero_covariance"``.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X, instead of from
        ``sensitive_features``.
    pos_label : label, optional
        The decision whose rate is compared, such as ``"approve"``. If the classes are 0 and 1, -1
        and 1, booleans, or no and yes, the default is 1, True or yes. For two other classes it is
        ``classes_[1]``, but you must name it if you set a limit and the verdict depends on the
        choice. With more than two classes, you must always name it.
    threshold : float, optional
        Select the rows whose probability of ``pos_label`` is above this cut-off. A model without
        probabilities is cut on its decision function. ``predict`` then uses the cut-off too.
    selection_rate : float, optional
        In place of a threshold, select this share of the audited people, highest scores first.
    cost : str, FeatureCost or callable, default="auto"
        How to measure a row's distance from the other decision. It changes the statistic, but never
        the rates. ``"score"`` measures it in the model's score. ``"l1"``, ``"l2"``, ``"linf"`` and
        ``"realistic"`` measure it in the features (see :func:`boundary_distance`). ``"auto"`` is
        ``"l2"`` for a model that is linear in numeric X, and otherwise ``"score"``. A callable
        takes ``(estimator, X)`` and returns the distances. With a ``threshold`` or
        ``selection_rate``, distances are in the score, so leave it alone.
    tolerance : float, default=0.0
        The largest gap that you accept between the highest and the lowest rate. Set this limit or
        ``min_ratio`` if you want the verdict "satisfied", since no sample can show that two rates
        are exactly equal.
    min_ratio : float, optional
        The smallest ratio that you accept of the lowest rate to the highest. The four-fifths rule
        is 0.8 with ``"demographic_parity"``.
    reference : group name, optional
        A control group. The others are then compared with it alone, and not with each other.
    side : {"both", "below", "above"}, default="both"
        With a ``reference``, whether a group fails by being too far below it, too far above it, or
        either.
    alpha : float, default=0.05
        The chance that you accept of a wrong "violated", or of a wrong "satisfied". Intervals have
        a confidence of ``1 - alpha``.
    calibration : {"auto", "conditional", "studentized", "asymptotic"}, default="auto"
        How the p-value is computed. You can usually leave it alone. ``"auto"`` is ``"conditional"``
        for the rate criteria, and ``"studentized"`` for the others. Use ``"asymptotic"`` to
        reproduce the paper that the test comes from.
    bandwidth : {"auto", "paper"} or float, default="auto"
        The width of the smoothing kernel under ``calibration="asymptotic"``. For N rows,
        ``"paper"`` is ``N ** -0.2`` in the cost's units, and ``"auto"`` scales that by the spread
        of the distances.
    n_resamples : int, default=9999
        The number of random draws, where the p-value is found by simulation.
    solver : {"cvxpy", "sort"}, default="cvxpy"
        How the cheapest repair is computed. Both give the same statistic, but ``"sort"`` is only
        for the rate criteria.
    nan_policy : {"raise", "omit"}, default="raise"
        Whether to raise an error or leave the row out, if its group, its control value or a label
        that the criterion needs is missing.
    min_group_size : int or float, optional
        Groups with fewer audited rows than this count, or this share, are listed but not compared.
    bands : dict, optional
        Cut a numeric attribute into groups, by giving the lowest value of each band but the first.
        ``{"age": [40]}`` makes "under 40" and "40 and over". Otherwise each value is a group.
    held_out : bool, default=False
        Set it to True if you know that neither the fitted classifier nor its preprocessing was
        fitted on these rows. That skips the checks for it, one of which fits a clone on 1,000 rows.
    prefit : "auto" or bool, default="auto"
        Whether the classifier is already fitted. ``"auto"`` finds out by inspecting it.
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
        The verdict, each group's rate and the reports.
    pvalue_, statistic_ : float
        The result's p-value and statistic. The statistic is the total cost of the *cheapest
        repair*: the cheapest changes of decision that would make this sample meet the criterion.
    reject_ : bool
        Whether ``pvalue_ <= alpha``. False does not show fairness, so read ``result_.verdict``.
    estimator_ : classifier
        The classifier that was audited.
    audit_indices_ : ndarray
        The positions in X of the audited rows, in order.
    classes_, n_features_in_, feature_names_in_
        Those of ``estimator_``, where it has them.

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
            The true classes. It may be None if the model is fitted and the criterion needs no
            labels.
        sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities, optional
            Each row's group, such as its sex. With several columns, each combination of values is a
            group. Leave it out if you set ``sensitive_columns``.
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
            An id shared by rows that are not independent, such as one patient's visits. A split
            keeps such rows together.
        **fit_params : dict
            Passed to an unfitted classifier's ``fit``. ``sample_weight`` does not weight the audit.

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
        """Find the smallest changes to the audited rows that would make them meet the criterion.

        Use it after ``fit`` to see which rows would have to move, and in which features.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The X that was passed to ``fit``. The test does not keep it, and refuses any other X.
        cost : {"realistic", "l1", "l2", "linf"} or FeatureCost, optional
            How to measure a move. The default is the test's own cost if that is measured in the
            features, as for a linear model, and otherwise ``"realistic"``. It does not change the
            test's result.

        Returns
        -------
        Projection

        See Also
        --------
        explain_gap : Which features carry the gap.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> from sklearn_wfair.datasets import make_gaussian_mixture
        >>> X, _, group = make_gaussian_mixture(600, random_state=0)
        >>> y = X.sum(axis=1) > 4
        >>> model = LogisticRegression().fit(X[:300], y[:300])
        >>> test = WassersteinFairnessTest(model, criterion="demographic_parity")
        >>> moves = test.fit(X[300:], y[300:], group[300:]).project(X[300:])
        >>> before = model.predict(X[300:][moves.indices])
        >>> bool((model.predict(moves.points) != before).all())
        True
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
