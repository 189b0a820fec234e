"""A search for the best model that passes the test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._caveats import Caveat, notes_of, warn_about
from sklearn_wfair._inputs import RowMetadata, n_rows, positive_class, take_rows
from sklearn_wfair._measure import Decider, Options, Plan
from sklearn_wfair._model import (
    FIT_REQUESTS,
    DelegatingClassifier,
    ModelInputs,
    check_classifier,
    check_sensitive_columns,
    metadata_wanted_by,
    missing_groups_error,
    people_rows,
    read_model_inputs,
    take_params,
    training_labels,
    weight_caveats,
)
from sklearn_wfair._options import check_choice, defaults
from sklearn_wfair._rendering import Document, ReportableEstimator
from sklearn_wfair.criteria import MomentCriterion, window_of
from sklearn_wfair.distance import Cost, check_cost
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning
from sklearn_wfair.model_selection._candidates import check_search, list_candidates, scoring_name
from sklearn_wfair.model_selection._choice import (
    gather_caveats,
    grouping_notes,
    judge_choice,
    missing_score_caveats,
    rank,
    reservations,
)
from sklearn_wfair.model_selection._evaluation import CandidateRunner
from sklearn_wfair.model_selection._format import store_model_search
from sklearn_wfair.model_selection._page import model_search_document
from sklearn_wfair.model_selection._plot import TradeOffDisplay
from sklearn_wfair.model_selection._pooling import CandidateResult, evaluate_candidates
from sklearn_wfair.model_selection._refit import Refitter
from sklearn_wfair.model_selection._results import SearchTables, cv_results, tabulate
from sklearn_wfair.model_selection._routing import route, search_router
from sklearn_wfair.model_selection._splits import (
    for_people,
    make_splits,
    one_class_folds,
    uneven_fold_caveats,
)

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
    """Tune a classifier, and choose the best-scoring candidate that passes the fairness test.

    Wrap it around a search such as ``GridSearchCV``. Each candidate is tested once, on its
    cross-validated predictions for all folds together. A candidate is passed over if, once refitted
    on all rows, it treats the groups less alike than it did in the folds. That last check is not an
    exact test, so audit the chosen model on rows that the search never saw.

    Parameters
    ----------
    search : GridSearchCV, RandomizedSearchCV or a halving search
        Supplies the estimator, the candidates, the scoring and ``error_score``. It is not changed.
    requirements : Requirement or list of them, optional
        Test all of these in place of the one ``criterion``, with Holm's correction for the number
        of tests. Each applies to every sensitive column alone, unless its ``by`` says otherwise.
    require : {"auto", "not_rejected", "satisfied"}, default="auto"
        What it takes to pass. ``"not_rejected"`` passes a candidate unless a violation is detected.
        ``"satisfied"`` passes it only if its gaps are shown to be within ``tolerance`` or
        ``min_ratio``. That allows for the number of candidates, so the chance that any passes
        wrongly is at most ``alpha``.

        ``"auto"`` is ``"satisfied"`` if there is a limit, and otherwise ``"not_rejected"``. If no
        candidate is satisfied, ``"auto"`` warns and looks at those whose estimates are inside the
        limit. It takes the one with the strongest evidence.
    threshold : float, optional
        Score, test and predict at this cut-off on the probability of ``pos_label``.
    selection_rate : float, optional
        In place of a threshold, use the cut-off that selects this share of each model's training
        rows.
    cv : int, splitter or iterable of splits, optional
        The folds for scoring and testing; the default is the search's. Test folds may not overlap.
    on_failure : {"raise", "closest"}, default="raise"
        If no candidate passes, raise ``NoFairModelError``, or warn and take the nearest miss: the
        smallest gap or, under ``min_ratio``, the highest ratio.
    allow_constant : bool, default=False
        Whether a model may pass by giving every row the same decision or, under a criterion on
        scores, the same score. Such a model is trivially fair.
    sensitive_columns, criterion, pos_label, cost, tolerance, min_ratio, bands, alpha
        As in :class:`WassersteinFairnessTest`.
    calibration, bandwidth, n_resamples, solver, nan_policy, min_group_size, random_state
        As in :class:`WassersteinFairnessTest`.
    n_jobs : int, optional
        The number of joblib workers; the default is the search's.
    verbose : int, default=0
        If positive, or if the search's is, show a progress bar at once, and not only after three
        seconds.

    Attributes
    ----------
    best_estimator_ : classifier
        The chosen candidate, refitted on all rows. With a cut-off, it is a
        ``FixedThresholdClassifier`` around that model. ``classes_``, ``n_features_in_`` and
        ``feature_names_in_`` come from it.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its mean score over the folds.
    best_index_ : int
        Its position in ``results_``.
    results_ : dict of arrays
        A row for each candidate, with its ``params``, ``score``, ``pvalue``, corrected
        ``equivalence_pvalue``, ``verdict`` and ``share_selected``, and whether it is ``constant``
        and has ``passed``. ``refit_differs`` marks a candidate that was passed over after its
        refit, and is checked only for those that were about to be chosen.

        The ``gap`` comes with its ``tolerance``, and the ``ratio`` with its ``min_ratio``. With
        several tests, each comes from the test that does worst against that kind of limit. A limit
        that no test has is NaN.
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
        require: str = "auto",
        threshold: float | None = None,
        selection_rate: float | None = None,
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
        bands: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> None:
        self.search = search
        self.requirements = requirements
        self.require = require
        self.threshold = threshold
        self.selection_rate = selection_rate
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
        self.bands = bands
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
        **params: Any,
    ) -> Self:
        """Score and test every candidate, then refit the best that passes.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows, as the search's estimator takes them.
        y : array-like of shape (n,)
            The true classes.
        sensitive_features : array-like of shape (n,) or (n, k), or GroupProbabilities, optional
            Each row's group. With several columns, ``criterion`` treats each combination of values
            as a group, and ``requirements`` treat each column as a separate attribute.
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
        **params : dict
            ``groups`` for the splitter, and parameters for the estimator's ``fit``.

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
        data = self._read_rows(_SearchData(X, y, metadata, params, self._folds()))
        inputs = data.inputs
        if inputs is None and (self.on_failure == "raise" or options.has_cutoff):
            raise missing_groups_error("pass sensitive_features to fit")
        y, labels = training_labels(data.y, self.nan_policy)
        X, y = indexable(data.X, y)
        if options.has_cutoff and len(labels.classes) != 2:
            raise ValueError("threshold and selection_rate need two classes.")
        if inputs is None and len(labels.classes) > 2:
            positive_class(labels.classes, self.pos_label)  # Refuses to guess one.
        checks = Plan.make(options, inputs.rows, labels.classes).checks if inputs else []
        has_limit = any(check.has_limit for check in checks)
        require = "not_rejected" if self.require == "auto" and not has_limit else self.require

        # Score and test every candidate on the same folds.
        routed = route(self, data.metadata, data.params)
        cluster_codes = inputs.rows.design.clusters if inputs else None
        splits = make_splits(data.folds, X, y, labels, cluster_codes, routed.split)
        about_folds = uneven_fold_caveats(splits, checks)
        labelled = np.flatnonzero(~labels.missing)
        candidates = list_candidates(self.search, X, y, routed.search, labelled)
        wanted = [check.wanted for check in checks]
        runner = CandidateRunner(
            self.search, X, y, labels.classes, routed, inputs, options, wanted, self.cost
        )
        n_jobs = getattr(self.search, "n_jobs", None) if self.n_jobs is None else self.n_jobs
        verbose = self.verbose or getattr(self.search, "verbose", 0)
        measured = evaluate_candidates(
            runner, candidates, splits, checks, about_folds, n_jobs, verbose
        )

        caveats = weight_caveats(data.metadata, routed.fit)
        caveats += gather_caveats(measured)
        caveats += missing_score_caveats(measured, one_class_folds(splits, labels), self.on_failure)
        if inputs is None:
            caveats.append(_NO_GROUPS)
        else:
            caveats += grouping_notes(checks, len(inputs.rows.sensitive))
            if params.get("groups") is not None and clusters is None:
                caveats.append(_GROUPS_ARE_NOT_CLUSTERS)
        warn_about(caveats)

        # Refit the best candidates in turn, until one is like its folds. Uneven folds' models may
        # be unfair on their training rows alone, which must not excuse the refit.
        tables = tabulate(candidates, measured, checks, options, require)
        refitter = Refitter(runner, checks, labelled, [] if about_folds else splits)
        refitted = _refit_first_that_holds(refitter, tables, measured, options)
        results = tables.results
        order = rank(tables, options.allow_constant)
        best = int(order[0])
        about_miss = judge_choice(tables, order, require, self.on_failure)
        volume = options.cutoffs[0].selection_rate
        constant_score = runner.constant_score(splits)
        about_best = reservations(measured[best], results["verdict"][best], constant_score, volume)
        warn_about(about_best + about_miss)
        refitted = refitted or runner.train(candidates[best], labelled)
        classifier = refitted.classifier(X, y)

        self.results_ = results
        self.tests_ = tables.tests
        self.cv_results_ = cv_results(results, measured, order)
        self.best_index_ = best
        self.best_params_ = candidates[best]
        self.best_score_ = measured[best].score
        self.notes_ = notes_of(caveats + about_best + about_miss)
        has_only_ratios = all(window_of(each).is_ratio for each in options.requirements)
        self._details_: dict[str, Any] = {
            "measure": "ratio" if has_only_ratios else "gap",
            "is_fallback": bool(tables.is_fallback[best] and not results["passed"][best]),
            "n_rows": sum(len(split.held_out) for split in splits),
            "scoring": scoring_name(self.search),
            "threshold": refitted.threshold,
            "selection_rate": volume,
            "options": {"require": require, "n_folds": len(splits)}
            | options.as_stored("alpha", "allow_constant"),
        }
        self.best_estimator_ = classifier
        return self

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        check_is_fitted(self, "results_")
        return store_model_search(
            {
                "results": self.results_ | {"rank": self.cv_results_["rank_test_score"]},
                "tests": self.tests_,
                "best_index": self.best_index_,
                "notes": self.notes_,
                **self._details_,
            }
        )

    def _document(self) -> Document:
        return model_search_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> TradeOffDisplay:
        """Draw every candidate's score against its gap, or its ratio under ``min_ratio``.

        Draws on ``ax`` if given. Needs matplotlib.
        """
        check_is_fitted(self, "results_")
        measure = self._details_["measure"]
        return TradeOffDisplay(self.results_, self.best_index_, measure).plot(ax=ax)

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

    def _check_parameters(self) -> Options:
        check_search(self.search)
        check_classifier(self.search.estimator)
        check_sensitive_columns(self.sensitive_columns)
        check_cost(self.cost)
        check_choice("require", self.require, ("auto", "not_rejected", "satisfied"))
        check_choice("on_failure", self.on_failure, ("raise", "closest"))
        options = Options.of_estimator(self)
        options.refuse_unused_cutoff()
        if self.require == "satisfied" and not options.can_be_satisfied:
            raise ValueError(
                'require="satisfied" needs a tolerance or a min_ratio under 1: no sample can '
                "show that rates are exactly equal."
            )
        return options


def _refit_first_that_holds(
    refitter: Refitter, tables: SearchTables, measured: list[CandidateResult], options: Options
) -> Decider | None:
    """Try the candidates that may be chosen, best first, and rule out those whose refit differs."""
    results = tables.results
    for candidate in rank(tables, options.allow_constant):
        if not (results["passed"][candidate] or tables.is_fallback[candidate]):
            break
        out_of_fold = [test.excess for test in measured[candidate].checks]
        is_satisfied = results["equivalence_pvalue"][candidate] <= options.alpha
        if refitted := refitter.refit(results["params"][candidate], out_of_fold, is_satisfied):
            return refitted
        tables.rule_out_refit(candidate)
    return None
