"""The regressor and the classifier with repaired scores, as scikit-learn estimators."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._measure import ModelPredictions
from sklearn_wfair._model import (
    GROUPS_REQUEST,
    MetaClassifier,
    check_classifier,
    is_regression_model,
    read_class_score,
    read_scores,
)
from sklearn_wfair._options import defaults
from sklearn_wfair._repair._estimator import RepairEstimator, binary_classes, columns_read
from sklearn_wfair._repair._of_scores._fitting import ScoresToRepair, fit_score_rule, link_of
from sklearn_wfair._repair._of_scores._rule import FairScoreRule
from sklearn_wfair._repair._rule import read_score
from sklearn_wfair._repair._score_format import store_score_repair
from sklearn_wfair._repair._table import ColumnLayout, Cutoff, Scorecard, ScoreTransform
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Array, Floats
from sklearn_wfair.criteria import Requirement


class _ScoreRepair(RepairEstimator):
    def __init__(
        self,
        estimator: Any,
        requirements: Requirement | list[Requirement],
        *,
        use_groups: bool = False,
        adjust_columns: Any = None,
        monotonic_cst: Any = None,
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
        self.adjust_columns = adjust_columns
        self.monotonic_cst = monotonic_cst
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
        """Find and certify a rule, after training the model if it is not fitted.

        The parameters are those of :meth:`FairThresholdClassifier.fit`. For a fitted model, ``y``
        may be None unless a requirement has a calibration criterion.
        """
        self._forget_fit()
        self._check_model()
        settings = self._settings(changes_scores=True)
        metadata = {
            "sensitive_features": sensitive_features,
            "counts": counts,
            "survey_weight": survey_weight,
            "clusters": clusters,
        }
        read = self._read_fit(X, y, metadata, fit_params, settings)
        estimator, inputs = read.estimator, read.rows
        is_regressor = is_regression_model(estimator)
        classes = [] if is_regressor else binary_classes(estimator, inputs)
        self._position_ = 1
        if inputs is None:
            card = Scorecard.without_points(Cutoff(0.0), ColumnLayout())
            return self._keep(estimator, FairScoreRule(ScoreTransform("identity", card), None))

        plan = settings.plan(inputs.rows, classes)
        if classes:
            self._position_ = classes.index(plan.checks[0].pos_label)
        predictions = ModelPredictions(
            estimator, X, inputs, settings.options, was_trained_here=read.partition is not None
        )
        score = self._score(estimator, X)
        given = ScoresToRepair(
            score=score,
            link=link_of(score, could_be_probability=not is_regressor),
            caveats=read.caveats,
            predictions=predictions,
            directions=self._directions(estimator, X, self._position_),
            reads=partial(columns_read, partial(self._score, estimator), X),
        )
        other_rows = self._other_rows(proxy_rows, X, plan)
        transform, figures, caveats = fit_score_rule(
            X, plan, given, settings, other_rows, read.partition
        )
        warn_about(caveats)
        return self._keep(
            estimator, FairScoreRule(transform, store_score_repair(transform, figures))
        )

    def _check_model(self) -> None:
        raise NotImplementedError

    def _score(self, estimator: Any, X: Any) -> Floats:
        raise NotImplementedError

    def _repaired_score(self, X: Any, sensitive_features: Any) -> Floats:
        X, sensitive_features = self._new_rows(X, sensitive_features)
        score = self._score(self.estimator_, X)
        transform: ScoreTransform = self.rule_._transform
        return transform.apply(score, transform.card.rows(len(score), X, sensitive_features))


class FairScoreRegressor(_ScoreRepair, RegressorMixin, BaseEstimator):
    """Repair a regressor's predictions, such as prices, so that they meet fairness requirements.

    Use it when the predicted number itself is what people get. It keeps the model, and learns a
    small rule that changes its predictions. Positive predictions stay positive. The rule is
    *certified* if it is shown, with a confidence of ``1 - alpha``, to meet all requirements for new
    people like those given to ``fit``.

    Parameters
    ----------
    estimator : regressor
        A fitted one is copied and never changed. It must not have been trained on the rows given to
        ``fit``. An unfitted one is cloned and trained on some of them.
    requirements : Requirement or list of them
        What the predictions must meet. Each needs a ``tolerance`` or ``min_ratio``.
        ``"mean_score_parity"`` is repaired with a table of factors that keeps the total of the
        predictions. ``"score_parity"`` moves each group's scores toward a common distribution.
        ``"calibration_parity"`` and ``"mean_calibration_parity"`` shift and stretch each group's
        scores to match its outcomes.
    use_groups : bool, default=False
        If False, ``predict`` needs X alone, and only ``"mean_score_parity"`` can be repaired. If
        True, the groups come from ``sensitive_columns`` or are passed to ``predict``.
    adjust_columns, monotonic_cst, sensitive_columns, alpha, on_failure, prefit, test_size
        As in :class:`FairThresholdClassifier`.
    min_group_size, bands, held_out, nan_policy, random_state, verbose
        As in :class:`FairThresholdClassifier`.

    Attributes
    ----------
    rule_ : FairScoreRule
        The rule, which can be exported as JSON or SQL.
    certified_ : bool
        Whether the rule is shown to meet the requirements on new data.
    estimator_ : regressor
        The repair's own copy of the model.
    notes_ : tuple of str
        Every caveat, in words.

    See Also
    --------
    FairScoreClassifier : The same for a classifier's probabilities.
    FairThresholdClassifier : Repair decisions instead of scores.

    Examples
    --------
    >>> from sklearn.linear_model import PoissonRegressor
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=20_000)
    >>> X = rng.normal(size=(20_000, 2)) + np.outer(group, [0, 1])
    >>> y = rng.poisson(np.exp(X @ [0.5, 0.2]))
    >>> parity = Requirement("mean_score_parity", min_ratio=0.9)
    >>> FairScoreRegressor(PoissonRegressor(alpha=0), parity).fit(X, y, group).certified_
    True
    """

    def predict(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Return the repaired predictions for the rows of X.

        Pass ``sensitive_features`` only with ``use_groups=True`` and no ``sensitive_columns``.
        """
        return self._repaired_score(X, sensitive_features)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """Give the R² of the repaired predictions. It says nothing of fairness."""
        return float(r2_score(y, self.predict(X, sensitive_features), sample_weight=sample_weight))

    def _check_model(self) -> None:
        if not is_regression_model(self.estimator) or needs_groups(self.estimator):
            raise ValueError(
                "FairScoreRegressor needs a regressor that predicts from X alone; got "
                f"{type(self.estimator).__name__}. For probabilities, use FairScoreClassifier."
            )

    def _score(self, estimator: Any, X: Any) -> Floats:
        return read_score(read_scores(estimator, X, None)).astype(np.float64)


class FairScoreClassifier(_ScoreRepair, MetaClassifier):
    """Repair a binary classifier's probabilities, so that they meet fairness requirements.

    Use it when the probability itself is used, as a risk score is. To repair yes-or-no decisions,
    use :class:`FairThresholdClassifier`.

    The parameters and attributes are those of :class:`FairScoreRegressor`, but ``estimator`` is a
    classifier with ``predict_proba``. Factors multiply the odds, so the probabilities stay between
    0 and 1.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> group = rng.integers(2, size=20_000)
    >>> X = rng.normal(size=(20_000, 2)) + np.outer(group, [0, 1])
    >>> y = X @ [1, 0.5] + rng.normal(size=20_000) > 0
    >>> parity = Requirement("score_parity", tolerance=0.08)
    >>> fair = FairScoreClassifier(LogisticRegression(), parity, use_groups=True).fit(X, y, group)
    >>> fair.predict_proba(X, sensitive_features=group).shape
    (20000, 2)
    """

    __metadata_request__predict_proba = GROUPS_REQUEST

    def predict_proba(self, X: Any, sensitive_features: Any = None) -> Floats:
        """Return the repaired probabilities for the rows of X, with a column for each class.

        Pass ``sensitive_features`` only with ``use_groups=True`` and no ``sensitive_columns``.
        """
        score = self._repaired_score(X, sensitive_features)
        return np.column_stack([1 - score, score] if self._position_ else [score, 1 - score])

    def predict(self, X: Any, sensitive_features: Any = None) -> Array:
        """Give the class with the higher repaired probability."""
        position = self.predict_proba(X, sensitive_features).argmax(axis=1)
        return np.asarray(np.asarray(self.classes_)[position])

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sensitive_features: Any = None
    ) -> float:
        """Give the accuracy of :meth:`predict`. It says nothing of fairness."""
        predicted = self.predict(X, sensitive_features)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _check_model(self) -> None:
        check_classifier(self.estimator)
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"FairScoreClassifier needs predict_proba, which {type(self.estimator).__name__} "
                "lacks. Calibrate it with CalibratedClassifierCV."
            )

    def _score(self, estimator: Any, X: Any) -> Floats:
        score = read_class_score(estimator, X, "predict_proba", self._position_)
        return score.astype(np.float64).clip(0, 1)
