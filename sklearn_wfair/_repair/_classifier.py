"""The repaired classifier, as a scikit-learn estimator."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import check_alignment, n_rows, read_features, take_rows
from sklearn_wfair._measure import ModelPredictions
from sklearn_wfair._model import (
    GROUPS_REQUEST,
    ROW_METADATA,
    MetaClassifier,
    ModelInputs,
    Partition,
    check_classifier,
    check_fitted,
    check_prefit,
    check_sensitive_columns,
    clone_keeping_fitted,
    estimator_router,
    is_pairwise,
    is_prefit,
    model_classes,
    read_model_inputs,
    take_params,
    use_or_train,
)
from sklearn_wfair._options import check_count_or_share, defaults
from sklearn_wfair._rendering import Document, ReportableEstimator
from sklearn_wfair._repair._columns import read_feature_columns
from sklearn_wfair._repair._fair_rule import NO_GROUPS, FairRule, only_binary
from sklearn_wfair._repair._fitting import Scored, fit_rule, selected_position
from sklearn_wfair._repair._monotone import directions_of_model, read_directions
from sklearn_wfair._repair._page import repair_document
from sklearn_wfair._repair._plot import RepairDisplay
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._sample import CanonicalOrder, bits_of
from sklearn_wfair._repair._scores import ScoreReader
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import ColumnLayout, Scorecard, Tiers
from sklearn_wfair._sklearn import given, needs_groups
from sklearn_wfair._typing import Array, Floats, Ints
from sklearn_wfair.criteria import Requirement
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

# Whether the model reads a column is seen by exchanging its values among this many rows.
_PROBED_ROWS = 1000
# A score that moves by less than this share of the scores' range has only been rounded otherwise.
_NOISE = 1e-6


class FairThresholdClassifier(ReportableEstimator, MetaClassifier):
    """Add points to a classifier's score, so that it meets requirements on new data.

    The points come from the dual of the fairness projection, with a margin for sampling error.
    If the rule is certified, its true rates meet all requirements together, with a confidence of
    ``1 - alpha``, on data like the calibration rows. By default no column that reveals a group
    gets points. They still act through proxies for the groups, which may be unlawful in some
    settings.

    Parameters
    ----------
    estimator : binary classifier
        A fitted one is copied and never changed. It must not have been trained on the rows given to
        ``fit``. An unfitted one is cloned and trained on some of them.
    requirements : Requirement or list of them
        Each needs a ``tolerance`` or ``min_ratio``, and one of ``"demographic_parity"``,
        ``"equal_opportunity"``, ``"predictive_equality"``, ``"equalized_odds"`` and
        ``"false_negative_rate_parity"``.
    use_groups : bool, default=False
        If False, ``predict`` needs X alone, and points go to its columns. If True, they go to the
        groups, which come from ``sensitive_columns`` or are passed to ``predict``.
    threshold : float or list of them, optional
        The cut-off in use, if it is not the model's own. Scores of the requirements'
        ``pos_label`` above it get that decision. A list makes tiers under one certificate, of
        which ``predict`` uses the first; see ``rule_.tier``.
    selection_rate : float, "keep" or list of floats, optional
        The share that gets ``pos_label``: a number, or ``"keep"`` for the share before the repair.
    gain : array-like of shape (2, 2), optional
        What each outcome is worth, laid out as ``confusion_matrix``: a row for each true class and
        a column for each decision, in the order of ``classes_``. The repair maximises it.
    adjust_columns : list of str or int, optional
        The columns of X that may get points. The default is all but those that reveal a group.
        Naming one of those gives a warning.
    monotonic_cst : dict or array-like, optional
        By column of X, 1 if raising it must never lower a row's points, and -1 if it must never
        raise them. The default is the classifier's own ``monotonic_cst`` or
        ``monotone_constraints``, where its columns are those of X.
    group_estimator : classifier with predict_proba, optional
        A model of the groups, in place of the table of points. It gets all of X, and its rule
        cannot be exported. A fitted one must predict the groups' own names.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X.
    alpha : float, default=0.05
        The chance that is accepted of certifying a rule that breaks a requirement.
    on_failure : {"raise", "closest"}, default="raise"
        If no rule can be certified, raise ``NoFairModelError``, or warn and take the nearest.
    prefit : "auto" or bool, default="auto"
        Whether the classifier is already fitted; ``"auto"`` looks.
    test_size : float or int, default=0.3
        The share or number of rows held out for calibration, when the classifier is trained here.
    min_group_size : int or float, optional
        Groups with fewer calibration rows than this count, or this share, are not covered.
    bands : dict, optional
        For a numeric attribute, the lowest value of each band but the first, as in
        ``{"age": [62]}``. Otherwise each value is a group.
    held_out : bool, default=False
        True is your word that a fitted classifier never saw these rows, and skips that check.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group or needed label is missing.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the split for an unfitted classifier or ``group_estimator``. Nothing else is random.
    verbose : int, default=0
        Show the search's progress.

    Attributes
    ----------
    rule_ : FairRule
        The table of points, which can be exported as JSON or SQL.
    certified_ : bool
        Whether the guarantee holds.
    changed_ : float
        The share of the calibration rows whose decision the repair changes.
    thresholds_ : dict or None
        With ``use_groups=True`` and one grouping, each group's threshold on the probability of
        ``classes_[1]``, or on the score of a model without probabilities. None if the rule is
        not one threshold for each group.
    estimator_ : classifier
        The repair's own copy of the classifier.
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

    _fitted_name = "estimator_"
    __metadata_request__fit = {  # noqa: RUF012
        name: True for name in ROW_METADATA if name != "control_features"
    }
    __metadata_request__predict = GROUPS_REQUEST
    __metadata_request__decision_function = GROUPS_REQUEST
    __metadata_request__score = GROUPS_REQUEST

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
        sensitive_features : array-like of shape (n,) or (n, k), optional
            The attributes that the requirements refer to.
        counts, survey_weight, clusters : array-like of shape (n,), optional
            As in :meth:`WassersteinFairnessTest.fit`.
        proxy_rows : pair (X_other, groups_other), optional
            Other rows, such as those that trained the classifier, from which to learn how columns
            relate to groups. They need no labels, and make the repair cheaper and steadier.
        **fit_params : dict
            For training an unfitted classifier.

        Returns
        -------
        self
        """
        self._forget_fit()
        settings = self._check_parameters()
        if fit_params.get("control_features") is not None:
            raise ValueError(
                "A repair takes no control_features. To require parity within strata, give a "
                "requirement on the intersection, as in by=('sex', 'site')."
            )
        metadata = {
            "sensitive_features": sensitive_features,
            "counts": counts,
            "survey_weight": survey_weight,
            "clusters": clusters,
        }
        inputs = read_model_inputs(X, y, self.sensitive_columns, metadata)
        params = given(**fit_params)
        if inputs is None:
            trained = use_or_train(self, X, y, None, metadata, params, settings.options.seed)
            warn_about([Caveat(NO_GROUPS, UndefinedFairnessWarning)])
            return self._keep_unrepaired(trained.estimator, X)

        labels = inputs.rows.labels
        if labels and len(labels.classes) > 2:
            raise only_binary(labels.classes)
        estimator, partition, caveats = self._own_classifier(
            X, y, inputs, metadata, params, settings
        )

        classes = _binary_classes(estimator, inputs)
        plan = settings.plan(inputs.rows, classes)
        position = selected_position(plan, classes, settings)
        predictions = ModelPredictions(
            estimator, X, inputs, settings.options, was_trained_here=partition is not None
        )
        reader, score, cutoff, notes = ScoreReader.choose(
            estimator, X, position, settings.tiers[0][0]
        )
        directions = read_directions(self.monotonic_cst, X)
        if self.monotonic_cst is None and self.group_estimator is None:
            own = directions_of_model(estimator, X)
            directions = {column: each if position else -each for column, each in own.items()}
        scored = Scored(
            classes=classes,
            position=position,
            score=score,
            cutoff=cutoff,
            source=reader.source,
            is_probability=reader.source != "decision_function",
            caveats=caveats + notes,
            predictions=predictions,
            directions=directions,
            reads=partial(_columns_read, reader, estimator, X),
        )
        other_rows = None
        if proxy_rows is not None:
            other_rows = OtherRows.read(proxy_rows, X, plan, self.sensitive_columns)
        fitted = fit_rule(X, plan, scored, settings, other_rows, partition)
        warn_about(fitted.caveats)
        self.calibration_indices_: Ints = fitted.calibration_rows
        self.changed_: float = fitted.figures["changed"]
        self.thresholds_ = fitted.thresholds
        return self._keep(estimator, reader, FairRule._of(fitted.tiers, fitted.figures))

    def decision_function(self, X: Any, sensitive_features: Any = None) -> Floats:
        """The repaired score, which is positive exactly where ``classes_[1]`` is predicted.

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
        # scikit-learn's own check takes as long as a small model does to predict one row.
        if "estimator_" not in vars(self):
            check_is_fitted(self, "estimator_")
        card = self.rule_._card
        X = card.layout.arranged(X)
        score = self._reader_.read(self.estimator_, X).astype(np.float64)
        if self._uses_groups_:
            if callable(self._sensitive_columns_):
                sensitive_features = self._sensitive_columns_(X)
            check_alignment(X=X, sensitive_features=sensitive_features)
        margin = self.rule_._tiers.margin(0, score, card.rows(len(score), X, sensitive_features))
        return margin if self._reader_.position else -margin

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """The repaired decisions. The parameters are those of :meth:`decision_function`."""
        is_second = self.decision_function(X, sensitive_features) > 0
        return self._classes_.take(is_second, mode="clip")

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """The accuracy of the repaired decisions. It says nothing of fairness."""
        predicted = self.predict(X, sensitive_features)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def to_dict(self) -> dict[str, Any]:
        """The rule, its certificate and its figures, as strict JSON types with a version."""
        check_is_fitted(self, "estimator_")
        return self.rule_._report()

    def _document(self) -> Document:
        return repair_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> RepairDisplay:
        """Draw what :meth:`summary` says. Needs matplotlib.

        Parameters
        ----------
        ax : three or four matplotlib Axes, or one for the rates alone, optional
            Where to draw. A fourth takes the points.

        Returns
        -------
        RepairDisplay
        """
        return RepairDisplay(self.to_dict()).plot(ax=ax)

    def get_metadata_routing(self) -> Any:
        """Request the row metadata, and route other fit parameters to an unfitted classifier."""
        return estimator_router(self)

    def __sklearn_clone__(self) -> Any:
        parts = ["estimator"] if self.group_estimator is None else ["estimator", "group_estimator"]
        return clone_keeping_fitted(self, parts)

    @property
    def _predict_needs_groups(self) -> bool:
        return bool(self.use_groups) and self.sensitive_columns is None

    @property
    def _repaired_at(self) -> tuple[Any, float]:
        """The class whose score was repaired, and the cut-off on it that was in use."""
        stored = self.rule_._repair
        return self.rule_.pos_label, self.rule_.cutoff if stored is None else stored[
            "cutoff_before"
        ]

    def _unfitted_classifier(self) -> Any:
        return self.estimator

    def _check_parameters(self) -> RepairSettings:
        check_classifier(self.estimator)
        check_sensitive_columns(self.sensitive_columns)
        check_prefit(self.prefit)
        check_count_or_share("test_size", self.test_size)
        parameters = self.get_params(deep=False)
        for own in ("estimator", "sensitive_columns", "prefit", "test_size"):
            del parameters[own]
        return RepairSettings.check(**parameters)

    def _own_classifier(
        self,
        X: Any,
        y: Any,
        inputs: ModelInputs,
        metadata: dict[str, Any],
        params: dict[str, Any],
        settings: RepairSettings,
    ) -> tuple[Any, Partition | None, list[Caveat]]:
        """A fitted classifier that nobody else holds, and the rows that trained it if any did."""
        seed = settings.options.seed
        is_fitted = is_prefit(self.estimator, self.prefit)
        columns = [] if is_fitted else read_feature_columns(X)
        if is_fitted or inputs.rows.labels is None or not columns or is_pairwise(self.estimator):
            trained = use_or_train(self, X, y, inputs, metadata, params, seed)
            if not is_fitted:
                return trained.estimator, trained.partition, list(trained.caveats)
            estimator, caveats = _private_copy(trained.estimator)
            return estimator, None, caveats

        # In their canonical order, the same people train the classifier however they came.
        checks = settings.plan(inputs.rows, inputs.rows.labels.classes).checks
        rows = CanonicalOrder.of(bits_of(X, columns), checks, None).rows
        total = n_rows(X)
        trained = use_or_train(
            self,
            take_rows(X, rows),
            take_rows(y, rows),
            inputs.take(rows),
            take_params(metadata, rows, total),
            take_params(params, rows, total),
            seed,
        )
        assert trained.partition is not None
        return trained.estimator, trained.partition.renumbered(rows), list(trained.caveats)

    def _keep_unrepaired(self, estimator: Any, X: Any) -> Self:
        classes = _binary_classes(estimator, None)
        reader, _, cutoff, _ = ScoreReader.choose(estimator, X, 1, None)
        self.calibration_indices_ = np.arange(0)
        self.changed_ = 0.0
        self.thresholds_ = None
        card = Scorecard.without_points(cutoff, ColumnLayout())
        return self._keep(estimator, reader, FairRule(Tiers([card], [0]), None, classes[1]))

    def _keep(self, estimator: Any, reader: ScoreReader, rule: FairRule) -> Self:
        """Hold all that ``predict`` needs, so that no later change of a parameter reaches it."""
        self.rule_ = rule
        self.certified_ = rule.certified
        self.notes_ = rule.notes
        self._reader_ = reader
        self._classes_: Array = np.asarray(estimator.classes_)
        self._uses_groups_ = bool(self.use_groups and any(card.terms for card in rule._tiers.cards))
        self._sensitive_columns_ = self.sensitive_columns
        self.estimator_ = estimator
        return self


def _private_copy(estimator: Any) -> tuple[Any, list[Caveat]]:
    """A copy, so that refitting the user's model cannot change what was certified."""
    try:
        return copy.deepcopy(estimator), []
    except TypeError as error:  # It holds a connection, a lock or the like.
        text = (
            f"The classifier cannot be copied ({error}), so the repair shares it with you. If it "
            "is refitted or changed, the certificate no longer holds."
        )
        return estimator, [Caveat(text, FairnessWarning)]


def _columns_read(
    reader: ScoreReader, estimator: Any, X: Any, columns: list[int], rows: Ints
) -> list[int]:
    """Those of these columns whose values change the score when rows exchange them."""
    if not columns:
        return []
    features = read_features(X)
    rows = rows[:_PROBED_ROWS]
    score = reader.read(estimator, take_rows(X, rows))
    read = []
    for column in columns:
        is_exchanged = np.zeros((len(rows), features.n_columns), dtype=bool)
        is_exchanged[:, column] = True
        mixed = features.mix(rows, np.roll(rows, 1), sparse.csr_array(is_exchanged))
        if np.abs(reader.read(estimator, mixed) - score).max() > _NOISE * np.ptp(score):
            read.append(column)
    return read


def _binary_classes(estimator: Any, inputs: ModelInputs | None) -> list[Any]:
    check_fitted(estimator)
    if not hasattr(estimator, "classes_") or needs_groups(estimator):
        raise ValueError(
            "A repair needs a classifier with classes_ that predicts from X alone; got "
            f"{type(estimator).__name__}."
        )
    if len(estimator.classes_) == 1:
        raise ValueError("The classifier knows only one class, so there is nothing to repair.")
    classes = model_classes(estimator, inputs.rows.labels if inputs else None)
    if len(classes) > 2:
        raise only_binary(classes)
    return classes
