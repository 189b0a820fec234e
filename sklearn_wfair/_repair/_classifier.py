"""The repaired classifier, as a scikit-learn estimator."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._measure import ModelPredictions
from sklearn_wfair._model import GROUPS_REQUEST, MetaClassifier, check_classifier
from sklearn_wfair._options import defaults
from sklearn_wfair._repair._estimator import RepairEstimator, binary_classes, columns_read
from sklearn_wfair._repair._fair_rule import FairRule
from sklearn_wfair._repair._fitting import Scored, fit_rule, selected_position
from sklearn_wfair._repair._scores import ScoreReader
from sklearn_wfair._repair._table import ColumnLayout, Scorecard, Tiers
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.criteria import Requirement


class FairThresholdClassifier(RepairEstimator, MetaClassifier):
    """Repair a classifier's decisions, so that they meet fairness requirements on new data.

    Use it when an audit finds a gap and you want to keep the model. It learns a *rule*: a table of
    points that are added to the model's score before the cut-off is applied. The rule is
    *certified* if it is shown, with a confidence of ``1 - alpha``, to meet all requirements for
    people like the *calibration rows*, which are the rows that it was checked on.

    By default, no column that reveals a group gets points. The points still work through proxies,
    which are columns related to the groups, and that may be unlawful in some settings.

    Parameters
    ----------
    estimator : binary classifier
        A fitted one is copied and never changed. It must not have been trained on the rows given to
        ``fit``. An unfitted one is cloned and trained on some of them.
    requirements : Requirement or list of them
        What the decisions must meet. Each needs a ``tolerance`` or ``min_ratio``. The criteria that
        can be repaired are ``"demographic_parity"``, ``"equal_opportunity"``,
        ``"predictive_equality"``, ``"equalized_odds"`` and ``"false_negative_rate_parity"``.
    use_groups : bool, default=False
        If False, ``predict`` needs X alone, and points go to its columns. If True, they go to the
        groups, which come from ``sensitive_columns`` or are passed to ``predict``.
    threshold : float or list of them, optional
        The cut-off that you use now, if it is not the model's own. A row gets the requirements'
        ``pos_label`` if its score for that label is above the cut-off. A list makes *tiers*, such
        as price bands, which are certified together. ``predict`` uses the first cut-off, and
        ``rule_.tier`` uses them all.
    selection_rate : float, "keep" or list of floats, optional
        The share of people who should get ``pos_label``, or ``"keep"`` for the same share as before
        the repair. A list makes tiers.
    gain : array-like of shape (2, 2), optional
        What each outcome is worth, laid out as ``confusion_matrix``: a row for each true class and
        a column for each decision, in the order of ``classes_``. The repair chooses the cut-off
        with the highest gain. If you also fix ``selection_rate``, the gain is only reported.
    adjust_columns : list of str or int, optional
        The columns of X that may get points. The default is all but those that reveal a group.
        Naming one of those gives a warning.
    monotonic_cst : dict or array-like, optional
        For each column of X, 1 if a higher value must never get fewer points, and -1 if it must
        never get more. The default is the classifier's own ``monotonic_cst`` or
        ``monotone_constraints``, where its columns are those of X.
    group_estimator : classifier with predict_proba, optional
        A model that estimates each row's group from all of X, for use in place of the table of
        points. Such a rule cannot be exported. A fitted one must predict the groups' own names.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X.
    alpha : float, default=0.05
        The chance that you accept of certifying a rule that breaks a requirement.
    on_failure : {"raise", "closest"}, default="raise"
        If no rule can be certified, ``"raise"`` raises ``NoFairModelError``, and ``"closest"``
        warns and keeps the rule that came nearest.
    prefit : "auto" or bool, default="auto"
        Whether the classifier is already fitted. ``"auto"`` finds out by inspecting it.
    test_size : float or int, default=0.3
        The share or number of rows held out for calibration, when the classifier is trained here.
    min_group_size : int or float, optional
        The certificate leaves out groups with fewer calibration rows than this count, or this
        share.
    bands : dict, optional
        For a numeric attribute, the lowest value of each band but the first, as in
        ``{"age": [62]}``. Otherwise each value is a group.
    held_out : bool, default=False
        Set it to True if you know that the fitted classifier was not trained on these rows. That
        skips the check for it.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group or needed label is missing.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the split for an unfitted classifier or ``group_estimator``. Nothing else is random.
    verbose : int, default=0
        If positive, show the progress of the search for a rule.

    Attributes
    ----------
    rule_ : FairRule
        The table of points, which can be exported as JSON or SQL.
    certified_ : bool
        Whether the rule is shown to meet the requirements on new data.
    changed_ : float
        The share of the calibration rows whose decision the repair changes.
    thresholds_ : dict or None
        With ``use_groups=True`` and one grouping, each group's threshold on the probability of
        ``classes_[1]``, or on the score of a model without probabilities. None if the rule is
        not one threshold for each group.
    estimator_ : classifier
        The repair's own copy of the classifier. ``classes_``, ``n_features_in_`` and
        ``feature_names_in_`` come from it.
    calibration_indices_ : ndarray
        The positions in X of the rows that certified the rule.
    notes_ : tuple of str
        Every caveat, in words.

    See Also
    --------
    FairRule : The rule on its own, also for a vendor's scores.
    WassersteinFairnessTest : Audit a classifier, before or after a repair.
    rows_needed : The size of sample that an audit needs.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=20_000)
    >>> X = rng.normal(size=(20_000, 2)) + np.outer(group, [0, 1])
    >>> y = X @ [1, 0.25] + rng.normal(size=20_000) > 0
    >>> parity = Requirement("demographic_parity", tolerance=0.05)
    >>> fair = FairThresholdClassifier(LogisticRegression(), parity, selection_rate="keep")
    >>> fair.fit(X, y, sensitive_features=group).certified_
    True
    >>> fair.predict(X).shape
    (20000,)
    """

    __metadata_request__decision_function = GROUPS_REQUEST

    def __init__(
        self,
        estimator: Any,
        requirements: Requirement | list[Requirement],
        *,
        use_groups: bool = False,
        threshold: float | Sequence[float] | None = None,
        selection_rate: float | str | Sequence[float] | None = None,
        gain: Any = None,
        adjust_columns: Any = None,
        monotonic_cst: Any = None,
        group_estimator: Any = None,
        sensitive_columns: Any = None,
        alpha: float = defaults.ALPHA,
        on_failure: str = "raise",
        prefit: str | bool = defaults.PREFIT,
        test_size: float = defaults.TEST_SIZE,
        min_group_size: float | None = None,
        bands: Any = None,
        held_out: bool = False,
        nan_policy: str = defaults.NAN_POLICY,
        random_state: Any = defaults.RANDOM_STATE,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.requirements = requirements
        self.use_groups = use_groups
        self.threshold = threshold
        self.selection_rate = selection_rate
        self.gain = gain
        self.adjust_columns = adjust_columns
        self.monotonic_cst = monotonic_cst
        self.group_estimator = group_estimator
        self.sensitive_columns = sensitive_columns
        self.alpha = alpha
        self.on_failure = on_failure
        self.prefit = prefit
        self.test_size = test_size
        self.min_group_size = min_group_size
        self.bands = bands
        self.held_out = held_out
        self.nan_policy = nan_policy
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        *,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        proxy_rows: Any = None,
        **fit_params: Any,
    ) -> Self:
        """Find and certify a rule, after training the classifier if it is not fitted.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows, as the classifier takes them.
        y : array-like of shape (n,), or None
            The true classes. May be None for a fitted model under demographic parity.
        sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities, optional
            The sensitive attributes that the requirements refer to. Leave it out if you set
            ``sensitive_columns``.
        counts, survey_weight, clusters : array-like of shape (n,), optional
            As in :meth:`WassersteinFairnessTest.fit`.
        proxy_rows : pair (X_other, groups_other), optional
            More rows and their groups, such as those that trained the classifier, from which to
            learn how the columns relate to the groups. They need no labels. With them, the repair
            costs less accuracy and varies less from sample to sample.
        **fit_params : dict
            For training an unfitted classifier.

        Returns
        -------
        self
        """
        self._forget_fit()
        check_classifier(self.estimator)
        settings = self._settings(changes_scores=False)
        metadata = {
            "sensitive_features": sensitive_features,
            "counts": counts,
            "survey_weight": survey_weight,
            "clusters": clusters,
        }
        read = self._read_fit(X, y, metadata, fit_params, settings)
        estimator, inputs, partition = read.estimator, read.rows, read.partition
        if inputs is None:
            return self._keep_unrepaired(estimator, X)
        classes = binary_classes(estimator, inputs)
        plan = settings.plan(inputs.rows, classes)
        position = selected_position(plan, classes, settings)
        predictions = ModelPredictions(
            estimator, X, inputs, settings.options, was_trained_here=partition is not None
        )
        reader, score, cutoff, notes = ScoreReader.choose(
            estimator, X, position, settings.tiers[0][0]
        )
        scored = Scored(
            classes=classes,
            position=position,
            score=score,
            cutoff=cutoff,
            source=reader.source,
            is_probability=reader.source != "decision_function",
            caveats=read.caveats + notes,
            predictions=predictions,
            directions=self._directions(estimator, X, position),
            reads=partial(columns_read, partial(reader.read, estimator), X),
        )
        other_rows = self._other_rows(proxy_rows, X, plan)
        fitted = fit_rule(X, plan, scored, settings, other_rows, partition)
        warn_about(fitted.caveats)
        self.calibration_indices_: Ints = fitted.calibration_rows
        self.changed_: float = fitted.figures["changed"]
        self.thresholds_ = fitted.thresholds
        return self._keep_with(estimator, reader, FairRule._of(fitted.tiers, fitted.figures))

    def decision_function(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Return the repaired score, which is positive exactly where ``classes_[1]`` is predicted.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows. A frame's columns are matched by name.
        sensitive_features : array-like of shape (n,) or (n, k), optional
            Needed with ``use_groups=True`` and no ``sensitive_columns``, and otherwise ignored.

        Returns
        -------
        ndarray of shape (n,)
        """
        X, sensitive_features = self._new_rows(X, sensitive_features)
        card = self.rule_._card
        score = self._reader_.read(self.estimator_, X).astype(np.float64)
        margin: Floats = self.rule_._tiers.margin(
            0, score, card.rows(len(score), X, sensitive_features)
        )
        return margin if self._reader_.position else -margin

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """Return the repaired decisions. The parameters are those of :meth:`decision_function`."""
        is_second = self.decision_function(X, sensitive_features) > 0
        return self._classes_.take(is_second, mode="clip")

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """Return the accuracy of the repaired decisions on X and y, weighted by ``sample_weight``.

        It says nothing about fairness. ``sensitive_features`` is as in :meth:`decision_function`.
        """
        predicted = self.predict(X, sensitive_features)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    @property
    def _repaired_at(self) -> tuple[Any, float]:
        """The class whose score was repaired, and the cut-off on it that was in use."""
        stored = self.rule_._repair
        return self.rule_.pos_label, self.rule_.cutoff if stored is None else stored[
            "cutoff_before"
        ]

    def _keep_unrepaired(self, estimator: Any, X: Any) -> Self:
        classes = binary_classes(estimator, None)
        reader, _, cutoff, _ = ScoreReader.choose(estimator, X, 1, None)
        self.calibration_indices_ = np.arange(0)
        self.changed_ = 0.0
        self.thresholds_ = None
        card = Scorecard.without_points(cutoff, ColumnLayout())
        return self._keep_with(estimator, reader, FairRule(Tiers([card], [0]), None, classes[1]))

    def _keep_with(self, estimator: Any, reader: ScoreReader, rule: FairRule) -> Self:
        self._reader_ = reader
        self._classes_: Array = np.asarray(estimator.classes_)
        return self._keep(estimator, rule)
