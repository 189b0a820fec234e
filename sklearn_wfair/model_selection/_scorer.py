"""The test as a scorer."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from sklearn_wfair._caveats import warn_about
from sklearn_wfair._inputs import RowMetadata, column_names, protective_copy, take_rows
from sklearn_wfair._measure import Decider, ModelPredictions, Options, Outputs, Plan
from sklearn_wfair._model import (
    FIT_REQUESTS,
    ROW_METADATA,
    check_classifier,
    check_sensitive_columns,
    is_regression_model,
    missing_groups_error,
    read_model_inputs,
    read_sensitive,
)
from sklearn_wfair._options import check_choice, check_number, defaults
from sklearn_wfair._sklearn import given
from sklearn_wfair._test import WassersteinFairnessTest, audit_for_smallest_pvalue
from sklearn_wfair.distance import check_cost

# The test's options that say how the model is run.
_RUN_DEFAULTS: dict[str, Any] = {"cost": defaults.COST, "n_jobs": None, "verbose": 0}


def make_fairness_scorer(
    *,
    requirements: Any = None,
    mode: str = "pvalue",
    scoring: Any = "accuracy",
    penalty: float = 0.05,
    failure_score: float = -1e6,
    allow_constant: bool = False,
    sensitive_columns: Any = None,
    **test_options: Any,
) -> "FairnessScorer":
    """Make a scikit-learn scorer that judges a model by the fairness test.

    Pass it as ``scoring`` to ``GridSearchCV``, ``cross_validate`` or a similar tool. Pass
    ``error_score="raise"`` too. Otherwise scikit-learn turns a scorer's error into NaN, and picks
    the first candidate.

    A scorer sees one fold at a time, and a fold may be too small to show a real gap. To choose a
    model, prefer :class:`FairSearchCV`.

    Parameters
    ----------
    requirements : Requirement or list of them, optional
        Test all of these instead of one ``criterion``, each on every sensitive column alone unless
        its ``by`` says otherwise. The p-value is then the smallest after Holm's correction, as in a
        review, and the gap and the ratio are the worst of any test, whatever its limit.
    mode : {"pvalue", "penalty", "filter", "gap", "ratio"}, default="pvalue"
        What the scorer returns, where p is the test's p-value and ``score`` comes from ``scoring``.
        ``"pvalue"`` returns p. ``"penalty"`` returns ``score - penalty * max(0, log10(alpha /
        p))``. ``"filter"`` returns the score if ``p > alpha``, and otherwise ``failure_score``.

        ``"gap"`` returns minus the widest gap, so that greater is better, and ``"ratio"`` returns
        the smallest ratio. These two can still rank models that are so unfair that they all have
        the smallest possible p-value.
    scoring : str or callable, default="accuracy"
        The ordinary score that is penalised or filtered. For a regressor, the default means
        ``"r2"``.
    penalty : float, default=0.05
        The score lost for each factor of ten by which p is under alpha.
    failure_score : float, default=-1e6
        The score of a model that fails the filter. It should be below any real score, and must be
        finite.

        In every mode, it is also returned if the result is undefined, if only a minority of rows
        were compared, or if the model gives every row the same decision (or score, under a
        criterion on scores). A model gets it too if it passes only on rows that seem to have
        trained it, or under a tolerance that no gap could break.
    allow_constant : bool, default=False
        Whether to score a model that gives every row the same decision or score like any other.
        Such a model is trivially fair.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X. Otherwise, turn on
        scikit-learn's metadata routing and pass ``sensitive_features`` to the search's ``fit``.
    **test_options : dict
        As in :class:`WassersteinFairnessTest`: ``criterion``, ``pos_label``, ``cost``,
        ``threshold``, ``selection_rate``, ``tolerance``, ``min_ratio``, ``reference``, ``side``,
        ``alpha``, ``calibration``, ``bandwidth``, ``n_resamples``, ``solver``, ``nan_policy``,
        ``min_group_size``, ``bands``, ``held_out``, ``random_state``, ``n_jobs`` and ``verbose``.
        With no ``criterion`` or ``requirements``, a model that is such a test, or a Pipeline that
        ends in one, supplies the options that are not given here.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, *, sensitive_features, control_features, covariates, counts,
        survey_weight, clusters)``. It requests those six under metadata routing; its
        ``set_score_request`` changes that.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, _, group = make_gaussian_mixture(1000, random_state=0)
    >>> scorer = make_fairness_scorer(
    ...     criterion="demographic_parity", sensitive_columns=lambda X: X[:, 0] > 2
    ... )
    >>> y = X.sum(axis=1) > 4
    >>> pvalues = cross_val_score(LogisticRegression(), X, y, scoring=scorer, error_score="raise")
    >>> bool(pvalues.max() < 0.05)
    True
    """
    check_choice("mode", mode, ("pvalue", "penalty", "filter", "gap", "ratio"))
    check_number("penalty", penalty, "at least 0", lambda value: value >= 0)
    check_number("failure_score", failure_score, "a finite number", math.isfinite)
    check_sensitive_columns(sensitive_columns)
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")

    known = {*Options.names(), *_RUN_DEFAULTS}
    if unknown := sorted(test_options.keys() - known):
        raise TypeError(
            f"make_fairness_scorer got unknown options {unknown}; the test's options are "
            f"{sorted(known)}. Pass groups to the search's fit."
        )
    running = {name: test_options.pop(name, default) for name, default in _RUN_DEFAULTS.items()}
    check_cost(running["cost"])
    test_options["allow_constant"] = allow_constant
    options = Options.check(requirements, **_with_criterion(requirements, test_options))
    options.refuse_unused_cutoff()
    has_ratio = [each.compares_groups and each.allows_ratio for each in options.criteria]
    if mode == "ratio" and not any(has_ratio):
        raise ValueError('mode="ratio" is for the rate criteria only, and others with a min_ratio.')
    return FairnessScorer(
        _mode=mode,
        _scorer=None if scoring == "accuracy" else get_scorer(scoring),
        _penalty=float(penalty),
        _failure_score=float(failure_score),
        _sensitive_columns=sensitive_columns,
        _options=options,
        _given=None if requirements is not None or "criterion" in test_options else test_options,
        _running=running,
    )


def _with_criterion(requirements: Any, test_options: dict[str, Any]) -> dict[str, Any]:
    return (
        {"criterion": defaults.CRITERION, **test_options} if requirements is None else test_options
    )


def _final_test(estimator: Any) -> WassersteinFairnessTest | None:
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    return estimator if isinstance(estimator, WassersteinFairnessTest) else None


def _options_of(test: WassersteinFairnessTest, overrides: dict[str, Any]) -> Options:
    """The test's options under the scorer's own. Its ``predict`` already applies its cut-off."""
    left_out = {"threshold", "selection_rate", "held_out"}
    if overrides.keys() & {"tolerance", "min_ratio"}:
        left_out |= {"tolerance", "min_ratio"}
    names = set(Options.names()) - left_out
    own = {name: value for name, value in vars(test).items() if name in names}
    return Options.check(**own | overrides)


def _groups_of_final_test(estimator: Any, X: Any) -> Any:
    """The groups by the ``sensitive_columns`` of a final test, which sees transformed rows."""
    test = _final_test(estimator)
    if test is None or test.sensitive_columns is None:
        return None
    X = protective_copy(X)
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    columns = read_sensitive(X, None, test.sensitive_columns)
    assert columns is not None
    return {
        name: column.values for name, column in zip(column_names(columns), columns, strict=True)
    }


@dataclass(eq=False, repr=False)
class FairnessScorer:
    """Made by :func:`make_fairness_scorer`; the constructor is not public."""

    _mode: str
    _scorer: Any  # None for accuracy or, with a regressor, R squared
    _penalty: float
    _failure_score: float
    _sensitive_columns: Any
    _options: Options
    _given: dict[str, Any] | None  # The user's options, if they name no criterion
    _running: dict[str, Any]
    # sample_weight is left unset, so that routing refuses it instead of dropping it in silence.
    _requests: dict[str, bool | str | None] = field(
        default_factory=lambda: {**FIT_REQUESTS, "sample_weight": None}
    )

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
    ) -> float:
        options = self._options
        test = _final_test(estimator)
        if test is not None and self._given is not None:
            options = _options_of(test, self._given)
        if sensitive_features is None and self._sensitive_columns is None:
            sensitive_features = _groups_of_final_test(estimator, X)
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        check_classifier(estimator, allows_regressor=not options.needs_decisions)
        is_regressor = is_regression_model(estimator)
        inputs = read_model_inputs(
            X, y, self._sensitive_columns, metadata, are_amounts=is_regressor
        )
        if inputs is None:
            raise missing_groups_error(
                "call sklearn.set_config(enable_metadata_routing=True) and pass "
                "sensitive_features to the search's fit"
            )

        # A gap or a ratio needs neither distances nor a simulated p-value.
        level = {"gap": 0.0, "ratio": 0.0, "pvalue": 1.0}.get(self._mode, options.alpha)
        running = self._running if level else {}
        predictions = ModelPredictions(estimator, X, inputs, options, **running)
        measurements = Plan.for_model(predictions).measure(predictions)
        if not options.allow_constant and any(m.has_caveat("constant") for m in measurements):
            return self._failure_score
        audits, joint, caveats = audit_for_smallest_pvalue(measurements, level)
        warn_about(caveats)
        if not all(each.is_tested for each in audits):
            return self._failure_score
        if self._mode == "filter" and joint.verdict == "violated":
            return self._failure_score

        pvalue = float(joint.pvalues.min())
        if self._mode == "pvalue":
            score = pvalue
        elif self._mode == "gap":
            score = -float(np.fmax.reduce([each.gap for each in audits]))
        elif self._mode == "ratio":
            score = float(np.fmin.reduce([each.ratio for each in audits]))
        else:
            factors_of_ten = max(0.0, math.log10(options.alpha / pvalue))
            outputs = min((m.outputs for m in measurements), key=lambda o: not o.has_decisions)
            score = self._score(predictions, y, outputs) - self._penalty * factors_of_ten
        return score if math.isfinite(score) else self._failure_score

    def _score(self, predictions: ModelPredictions, y: Any, outputs: Outputs) -> float:
        """The ordinary score, on the rows that have labels and with their counts and weights."""
        inputs = predictions.rows
        labels = inputs.labels
        if labels is None:
            raise ValueError(
                f"mode={self._mode!r} requires y to be passed, but the target y is None."
            )
        rows = np.flatnonzero(~labels.missing)
        weights = None if inputs.design.mass is None else inputs.design.mass[rows]
        if self._scorer is None and outputs.has_decisions and len(predictions.classes) == 2:
            # The decisions are at hand, and predicting again would double the scorer's time.
            correct = outputs.selected == labels.equal_to(outputs.pos_label)
            return float(np.average(correct[rows], weights=weights))

        X = predictions.X
        if labels.missing.any():
            X = take_rows(X, rows)
            inputs = inputs.take(rows)
        if labels.amounts is None:
            y = labels.take(rows).among(predictions.classes).values
        elif labels.missing.any():
            y = labels.values[rows]
        estimator = predictions.estimator
        seed = predictions.options.seed
        model = Decider.of(estimator, outputs).view(inputs.sensitive, seed, predictions.classes)
        scorer = self._scorer or get_scorer("r2" if is_regression_model(estimator) else "accuracy")
        # Under routing, a scorer refuses weights that it has not asked for.
        with config_context(enable_metadata_routing=False if weights is not None else None):
            return float(scorer(model, protective_copy(X), y, **given(sample_weight=weights)))

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Rename or decline routed metadata. ``sample_weight`` can only be declined."""
        if requests.keys() - self._requests.keys() or requests.get("sample_weight"):
            raise ValueError(
                f"The fairness scorer takes {', '.join(ROW_METADATA)}, and can "
                f"decline weights with sample_weight=False; got {requests}."
            )
        self._requests.update(requests)
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=type(self).__name__)
        for name, alias in self._requests.items():
            request.score.add_request(param=name, alias=alias)
        return request

    def _accept_sample_weight(self) -> bool:
        # A multi-metric search asks each scorer this, and then warns that weights are not used.
        return False

    @property
    def _score_func(self) -> Any:
        # Threshold tuning looks this up, and the usual message would not say what is wrong.
        raise AttributeError(
            "A fairness scorer needs the fitted model and its rows, so TunedThresholdClassifierCV "
            "cannot use it. Search over FixedThresholdClassifier's threshold with GridSearchCV "
            "or FairSearchCV, or use FairThresholdClassifier."
        )

    def __repr__(self) -> str:
        if not self._options.intersects:
            requirements = list(self._options.requirements)
            return f"make_fairness_scorer(mode={self._mode!r}, requirements={requirements!r})"
        criterion = self._options.criteria[0].name
        return f"make_fairness_scorer(mode={self._mode!r}, criterion={criterion!r})"
