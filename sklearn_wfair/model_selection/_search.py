"""A search for the best model that passes the test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import RowMetadata, n_rows, positive_class, take_rows
from sklearn_wfair._measure import Options
from sklearn_wfair._model import (
    FIT_REQUESTS,
    DelegatingClassifier,
    ModelInputs,
    ModelRunner,
    check_classifier,
    check_sensitive_columns,
    metadata_wanted_by,
    missing_groups_error,
    people_rows,
    read_model_inputs,
    take_params,
    train_on,
    training_labels,
    weight_caveats,
)
from sklearn_wfair._options import check_choice, check_flag, defaults
from sklearn_wfair._rendering import Document, ReportableEstimator
from sklearn_wfair.criteria import MomentCriterion
from sklearn_wfair.distance import Cost, check_cost
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning
from sklearn_wfair.model_selection._candidates import check_search, configure, list_candidates
from sklearn_wfair.model_selection._choice import (
    gather_caveats,
    grouping_notes,
    judge_choice,
    rank,
    reservations,
)
from sklearn_wfair.model_selection._evaluation import CandidateEvaluator
from sklearn_wfair.model_selection._format import store_model_search
from sklearn_wfair.model_selection._page import model_search_document
from sklearn_wfair.model_selection._plot import TradeOffDisplay
from sklearn_wfair.model_selection._required_tests import RequiredTests, both_given_error
from sklearn_wfair.model_selection._results import PASSING_VERDICTS, cv_results, tabulate
from sklearn_wfair.model_selection._routing import route, search_router
from sklearn_wfair.model_selection._splits import for_people, make_splits

_NO_GROUPS = Caveat(
    "No groups were given, so no candidate was tested for fairness.", UndefinedFairnessWarning
)
_GROUPS_ARE_NOT_CLUSTERS = Caveat(
    "groups only shaped the folds: the fairness test treats rows as independent. If rows with the "
    "same id are related, as one patient's visits are, pass the ids as clusters too.",
    FairnessWarning,
)


@dataclass(frozen=True)
class _SearchData:
    """The arguments of one fit, and its folds. ``inputs`` is None without groups."""

    X: Any
    y: Any
    metadata: Mapping[str, Any]
    params: dict[str, Any]
    folds: Any
    inputs: ModelInputs | None = None


class FairSearchCV(ReportableEstimator, DelegatingClassifier):
    """Choose the best-scoring candidate of a search among those that pass the fairness test.

    Each candidate is tested once, on the out-of-fold rows of all folds together. That is a
    screen, not an exact test: audit the chosen model on rows that the search never saw.

    Parameters
    ----------
    search : GridSearchCV, RandomizedSearchCV or a halving search
        Supplies the estimator, the candidates, the scoring and ``error_score``. It is not changed.
    requirements : Requirement or list of them, optional
        Test all of these, with Holm's correction, instead of the one ``criterion``. Each applies
        to every sensitive column alone, unless its ``by`` says otherwise.
    require : {"not_rejected", "satisfied"}, default="not_rejected"
        Pass a candidate unless a violation is detected, or only if its gaps are shown to be
        within ``tolerance`` or ``min_ratio``. "Satisfied" is corrected for the number of
        candidates, so that the chance of any wrong one is at most ``alpha``.
    cv : int, splitter or iterable of splits, optional
        The folds for scoring and testing; the default is the search's. Test folds may not overlap.
    on_failure : {"raise", "closest"}, default="raise"
        If no candidate passes, raise ``NoFairModelError``, or warn and take the nearest miss: the
        smallest gap or, under ``min_ratio``, the highest ratio.
    allow_constant : bool, default=False
        Let a model that gives every row the same decision pass, or the same score under a
        criterion on scores. It is trivially fair.
    sensitive_columns, criterion, pos_label, cost, tolerance, min_ratio, alpha
        As in :class:`WassersteinFairnessTest`.
    calibration, bandwidth, n_resamples, solver, nan_policy, min_group_size, random_state
        As in :class:`WassersteinFairnessTest`.
    n_jobs : int, optional
        The number of joblib workers; the default is the search's.
    verbose : int, default=0
        If positive, or if the search's is, show a progress bar.

    Attributes
    ----------
    best_estimator_ : classifier
        The chosen candidate, refitted on all rows.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its mean score over the folds.
    best_index_ : int
        Its position in ``results_``.
    results_ : dict of arrays
        For every candidate: ``params``, ``score``, ``pvalue``, the corrected
        ``equivalence_pvalue``, ``verdict``, ``constant`` and ``passed``; a ``gap`` beside its own
        ``tolerance``, and a ``ratio`` beside its own ``min_ratio``. With several tests, these come
        from the one that does worst against a limit of that kind. A limit that none has is NaN.
    tests_ : dict of arrays
        A row for each ``candidate`` and test: its ``grouping``, ``criterion``, ``pos_label``,
        ``tolerance``, ``min_ratio``, ``reference``, ``side``, ``gap``, ``ratio``, ``pvalue``,
        ``equivalence_pvalue`` and ``verdict``.
    cv_results_ : dict of arrays
        ``results_``, with scikit-learn's columns for parameters, scores and times. Candidates that
        passed rank before the others.
    notes_ : tuple of str
        Every caveat, once.

    Examples
    --------
    >>> from sklearn.compose import make_column_transformer
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.pipeline import Pipeline
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, _, group = make_gaussian_mixture(1000, random_state=0)
    >>> y = X @ [0.2, 1] > 1
    >>> both, second = (make_column_transformer(("passthrough", c)) for c in ([0, 1], [1]))
    >>> model = Pipeline([("keep", both), ("classify", LogisticRegression())])
    >>> grid = GridSearchCV(model, {"keep": [both, second]})
    >>> search = FairSearchCV(grid, criterion="demographic_parity")
    >>> search.fit(X, y, sensitive_features=group).results_["passed"]
    array([False,  True])
    """

    _fitted_name = "best_estimator_"
    __metadata_request__fit = FIT_REQUESTS

    def __init__(
        self,
        search: Any,
        *,
        requirements: Any = None,
        require: str = "not_rejected",
        cv: Any = None,
        on_failure: str = "raise",
        allow_constant: bool = False,
        sensitive_columns: Any = None,
        criterion: str | MomentCriterion = defaults.CRITERION,
        pos_label: Any = None,
        cost: Cost = defaults.COST,
        tolerance: float = defaults.TOLERANCE,
        min_ratio: float | None = None,
        alpha: float = defaults.ALPHA,
        calibration: str = defaults.CALIBRATION,
        bandwidth: str | float = defaults.BANDWIDTH,
        n_resamples: int = defaults.N_RESAMPLES,
        solver: str = defaults.SOLVER,
        nan_policy: str = defaults.NAN_POLICY,
        min_group_size: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> None:
        self.search = search
        self.requirements = requirements
        self.require = require
        self.cv = cv
        self.on_failure = on_failure
        self.allow_constant = allow_constant
        self.sensitive_columns = sensitive_columns
        self.criterion = criterion
        self.pos_label = pos_label
        self.cost = cost
        self.tolerance = tolerance
        self.min_ratio = min_ratio
        self.alpha = alpha
        self.calibration = calibration
        self.bandwidth = bandwidth
        self.n_resamples = n_resamples
        self.solver = solver
        self.nan_policy = nan_policy
        self.min_group_size = min_group_size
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
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        **params: Any,
    ) -> Self:
        """Score and test every candidate, then refit the best that passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows, as the search's estimator takes them.
        y : array-like of shape (n,)
            The true classes.
        sensitive_features : array-like of shape (n,) or (n, k), optional
            Each row's group. Several columns mean their intersections under ``criterion``, and
            separate attributes under ``requirements``.
        control_features : array-like of shape (n,) or (n, k), optional
            Compare groups only within each value.
        counts : array-like of shape (n,), optional
            How many people each row stands for, as from a ``GROUP BY``.
        survey_weight : array-like of shape (n,), optional
            Sampling weights for the rates. Their scale does not matter.
        clusters : array-like of shape (n,), optional
            An id for rows that are not independent, such as a patient. Splits keep each whole.
        **params : dict
            ``groups`` for the splitter, and parameters for the estimator's ``fit``.

        Returns
        -------
        self
        """
        self._forget_fit()
        required = self._check_parameters()
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        data = self._read_rows(_SearchData(X, y, metadata, params, self._folds()))
        inputs = data.inputs
        if inputs is None and self.on_failure == "raise":
            raise missing_groups_error("pass sensitive_features to fit")
        checks = required.checks(inputs.rows) if inputs else []
        y, labels = training_labels(data.y, self.nan_policy)
        if len(labels.classes) > 2:
            # Refuse a missing pos_label before anything is trained.
            for pos_label in required.pos_labels:
                positive_class(labels.classes, pos_label)
        X, y = indexable(data.X, y)

        # Score and test every candidate on the same folds.
        routed = route(self, data.metadata, data.params)
        cluster_codes = inputs.rows.design.clusters if inputs else None
        splits = make_splits(data.folds, X, y, labels, cluster_codes, routed.split)
        labelled = np.flatnonzero(~labels.missing)
        candidates = list_candidates(self.search, X, y, routed.search, labelled)
        runner = ModelRunner(self.cost, seed=required.seed).for_criteria(required.criteria)
        evaluator = CandidateEvaluator(self.search, X, y, splits, routed, inputs, checks, runner)
        measured = list(evaluator.results(candidates, self.n_jobs, self.verbose))

        caveats = weight_caveats(data.metadata, routed.fit)
        caveats += gather_caveats(measured)
        if inputs is None:
            caveats.append(_NO_GROUPS)
        else:
            caveats += grouping_notes(checks, len(inputs.rows.sensitive))
            if params.get("groups") is not None and clusters is None:
                caveats.append(_GROUPS_ARE_NOT_CLUSTERS)
        warn_about(caveats)

        # Choose one, and refit it on all rows.
        tables = tabulate(candidates, measured, checks, required, self.require)
        results = tables.results
        order = rank(results, tables.shortfall, self.allow_constant)
        best = int(order[0])
        about_miss = judge_choice(results, order, self.require, self.on_failure)
        verdict = results["verdict"][best]
        about_best = reservations(measured[best], verdict, evaluator.constant_score())
        warn_about(about_best + about_miss)
        chosen = configure(self.search.estimator, candidates[best])
        refitted = train_on(chosen, X, y, routed.fit, labelled)

        self.results_ = results
        self.tests_ = tables.tests
        self.cv_results_ = cv_results(results, measured, order)
        self.best_index_ = best
        self.best_params_ = candidates[best]
        self.best_score_ = measured[best].score
        caveats += about_best + about_miss
        self.notes_ = tuple(dict.fromkeys(caveat.text for caveat in caveats))
        has_only_ratios = all(options.window.min_ratio < 1 for options in required.options)
        self._measure_ = "ratio" if has_only_ratios else "gap"
        self._settings_ = {
            "require": self.require,
            "alpha": required.alpha,
            "n_folds": len(splits),
            "allow_constant": self.allow_constant,
            "random_state": required.seed,
        }
        self.best_estimator_ = refitted
        return self

    def to_dict(self) -> dict[str, Any]:
        """Everything that the reports show, as strict JSON types with no per-row data."""
        check_is_fitted(self, "results_")
        return store_model_search(
            {
                "results": self.results_ | {"rank": self.cv_results_["rank_test_score"]},
                "tests": self.tests_,
                "best_index": self.best_index_,
                "measure": self._measure_,
                "notes": self.notes_,
                "options": self._settings_,
            }
        )

    def _document(self) -> Document:
        return model_search_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> TradeOffDisplay:
        """Draw every candidate's score against its gap, or its ratio under ``min_ratio``.

        Draws on ``ax`` if given. Needs matplotlib.
        """
        check_is_fitted(self, "results_")
        return TradeOffDisplay(self.results_, self.best_index_, self._measure_).plot(ax=ax)

    def get_metadata_routing(self) -> Any:
        """Request the row metadata, and route the rest to the estimator, scorer and splitter."""
        return search_router(self, self._folds())

    def _unfitted_classifier(self) -> Any:
        return getattr(self.search, "estimator", None)

    def _folds(self) -> Any:
        return self.search.cv if self.cv is None else self.cv

    def _read_rows(self, data: _SearchData) -> _SearchData:
        """The data with its ``inputs``, and with a row for each person if the model needs that."""
        inputs = read_model_inputs(data.X, data.y, self.sensitive_columns, data.metadata)
        counts = {"counts": data.metadata["counts"]}
        if inputs is None or counts["counts"] is None:
            return replace(data, inputs=inputs)
        if metadata_wanted_by(self.search.estimator, counts):
            return replace(data, inputs=inputs)

        # A row's people must be free to fall in different folds, so each gets a row.
        total = n_rows(data.X)
        rows = people_rows(total, inputs.rows.design.counts)
        expanded = _SearchData(
            X=take_rows(data.X, rows),
            y=take_rows(data.y, rows),
            metadata=take_params({**data.metadata, "counts": None}, rows, total),
            params=take_params(data.params, rows, total),
            folds=for_people(data.folds, rows),
        )
        return self._read_rows(expanded)

    def _check_parameters(self) -> RequiredTests:
        check_search(self.search)
        check_classifier(self.search.estimator)
        check_sensitive_columns(self.sensitive_columns)
        check_cost(self.cost)
        check_choice("require", self.require, PASSING_VERDICTS)
        check_choice("on_failure", self.on_failure, ("raise", "closest"))
        check_flag("allow_constant", self.allow_constant)
        if self.requirements is None:
            options = Options.of_estimator(self)
            required = RequiredTests.of_criterion(options, self.pos_label, self.allow_constant)
        else:
            own = self.criterion, self.tolerance, self.min_ratio, self.pos_label
            if own != (defaults.CRITERION, defaults.TOLERANCE, None, None):
                raise both_given_error("tolerance, min_ratio and pos_label")
            shared = Options.shared_by(self)
            required = RequiredTests.of_requirements(self.requirements, shared, self.allow_constant)
        can_be_satisfied = all(options.can_be_satisfied for options in required.options)
        if self.require == "satisfied" and not can_be_satisfied:
            raise ValueError(
                'require="satisfied" needs a tolerance or a min_ratio under 1: no sample can '
                "show that rates are exactly equal."
            )
        return required
