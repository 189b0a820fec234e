"""The test as a scorer."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import MetadataRequest

from sklearn_wfair import _model
from sklearn_wfair._audit import audit, is_constant
from sklearn_wfair._caveats import warn_about
from sklearn_wfair._options import Options, check_choice, check_flag, check_number
from sklearn_wfair.criteria import NAMED_CRITERIA, RateCriterion
from sklearn_wfair.distance import check_cost


def make_fairness_scorer(
    *,
    mode: str = "pvalue",
    scoring: Any = "accuracy",
    penalty: float = 0.05,
    failure_score: float = -1e6,
    allow_constant: bool = False,
    sensitive_columns: Any = None,
    **test_options: Any,
) -> "FairnessScorer":
    """Make a scorer that reports the test's p-value, or penalises or filters by it.

    A scorer sees one fold at a time, and a fold may be too small to show a real gap. To choose
    a model, prefer :class:`FairSearchCV`. Pass ``error_score="raise"`` to the search: otherwise
    scikit-learn turns a scorer's error into NaN and picks the first candidate.

    Parameters
    ----------
    mode : {"pvalue", "penalty", "filter"}, default="pvalue"
        Return the p-value; or ``score - penalty * max(0, log10(alpha / p))``; or the score if
        ``p > alpha`` and otherwise ``failure_score``.
    scoring : str or callable, default="accuracy"
        The score that is penalised or filtered.
    penalty : float, default=0.05
        The score lost for each factor of ten by which p is under alpha.
    failure_score : float, default=-1e6
        A finite score below any real one. In every mode it is also given to an undefined result
        and to a model that gives every row the same decision.
    allow_constant : bool, default=False
        Score such a constant model like any other. It is trivially fair.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from X. Without this, metadata routing must bring ``sensitive_features``.
    **test_options : dict
        As in :class:`WassersteinFairnessTest`: ``criterion``, ``pos_label``, ``cost``,
        ``tolerance``, ``min_ratio``, ``alpha``, ``calibration``, ``bandwidth``, ``n_resamples``,
        ``solver``, ``nan_policy``, ``random_state``, ``n_jobs`` and ``verbose``. ``solver``
        defaults to the quicker ``"sort"`` where that applies.

    Returns
    -------
    callable
        ``scorer(estimator, X, y, sensitive_features=None, control_features=None)``. It requests
        both under metadata routing; its ``set_score_request`` changes that.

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
    check_choice("mode", mode, ("pvalue", "penalty", "filter"))
    check_number("penalty", penalty, "of at least 0", lambda value: value >= 0)
    check_number("failure_score", failure_score, "that is finite", math.isfinite)
    check_flag("allow_constant", allow_constant)
    _model.check_sensitive_columns(sensitive_columns)
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be one scorer or its name; got {scoring!r}.")

    defaults = {"cost": "auto", "pos_label": None, "n_jobs": None, "verbose": 0}
    if unknown := sorted(test_options.keys() - {*Options.names(), *defaults}):
        raise TypeError(
            f"make_fairness_scorer got unknown options {unknown}; the test's options are "
            f"{sorted([*Options.names(), *defaults])}. Pass groups to the search's fit."
        )
    measuring = {name: test_options.pop(name, default) for name, default in defaults.items()}
    check_cost(measuring["cost"])
    criterion = test_options.get("criterion", "equal_opportunity")
    if isinstance(criterion, str) and isinstance(NAMED_CRITERIA.get(criterion), RateCriterion):
        test_options.setdefault("solver", "sort")
    return FairnessScorer(
        mode,
        None if scoring == "accuracy" else get_scorer(scoring),
        float(penalty),
        float(failure_score),
        allow_constant,
        sensitive_columns,
        Options.check(**test_options),
        measuring,
    )


@dataclass(eq=False, repr=False)
class FairnessScorer:
    """Made by :func:`make_fairness_scorer`; the constructor is not public."""

    _mode: str
    _scorer: Any  # None for accuracy
    _penalty: float
    _failure_score: float
    _allow_constant: bool
    _sensitive_columns: Any
    _options: Options
    _measuring: dict[str, Any]
    _requests: dict[str, bool | str | None] = field(
        default_factory=lambda: {
            "sensitive_features": True,
            "control_features": True,
            # Left unset, so that routing refuses weights instead of dropping them in silence.
            "sample_weight": None,
        }
    )

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any = None,
        control_features: Any = None,
    ) -> float:
        subjects = _model.read_subjects(
            X, y, sensitive_features, control_features, self._sensitive_columns, self._options
        )
        if subjects is None:
            raise _model.missing_groups_error(
                "call sklearn.set_config(enable_metadata_routing=True) and pass "
                "sensitive_features to the search's fit"
            )
        seen = subjects.observe(estimator, X, **self._measuring)
        if is_constant(seen.rows.selected[subjects.population.known]) and not self._allow_constant:
            return self._failure_score
        result, caveats = audit(seen.rows, subjects.population, self._options, seen.setting)
        warn_about(caveats)
        if result.verdict == "undefined" or (self._mode == "filter" and result.reject):
            return self._failure_score
        if self._mode == "pvalue":
            return result.pvalue
        if self._scorer is None and seen.rows.positive is not None:
            # The decisions are at hand, and predicting again would double the scorer's time.
            score = float((seen.rows.selected == seen.rows.positive).mean())
        else:
            score = float((self._scorer or get_scorer("accuracy"))(estimator, X, y))
        score -= self._penalty * max(0.0, math.log10(self._options.alpha / result.pvalue))
        return score if math.isfinite(score) else self._failure_score

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Rename or decline routed metadata. ``sample_weight`` can only be declined."""
        if requests.keys() - self._requests.keys() or requests.get("sample_weight"):
            raise ValueError(
                "The fairness scorer takes sensitive_features and control_features, and can "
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

    def __repr__(self) -> str:
        criterion = self._options.criterion_name
        return f"make_fairness_scorer(mode={self._mode!r}, criterion={criterion!r})"
