"""A search for the best model that passes the test."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from sklearn_wfair import _model
from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import n_rows
from sklearn_wfair._options import Options, check_choice, check_flag
from sklearn_wfair.criteria import MomentCriterion
from sklearn_wfair.distance import Cost, check_cost
from sklearn_wfair.exceptions import UndefinedFairnessWarning
from sklearn_wfair.model_selection import _candidates, _choice, _pooling
from sklearn_wfair.model_selection._routing import Routed, route, search_router
from sklearn_wfair.report import TradeOffDisplay


class FairSearchCV(_model.DelegatingClassifier):
    """Choose the best-scoring candidate of a search among those that pass the fairness test.

    Each candidate is tested once, on the out-of-fold rows of all folds together. That is a
    screen, not an exact test: audit the chosen model on rows that the search never saw.

    Parameters
    ----------
    search : GridSearchCV, RandomizedSearchCV or a halving search
        Supplies the estimator, the candidates, the scoring and ``error_score``. It is not changed.
    require : {"not_rejected", "satisfied"}, default="not_rejected"
        Pass a candidate unless a violation is detected, or only if its gaps are shown to be
        within ``tolerance`` or ``min_ratio``.
    cv : int, splitter or iterable of splits, optional
        The folds for scoring and testing; the default is the search's. Test folds may not overlap.
    on_failure : {"raise", "closest"}, default="raise"
        If no candidate passes, raise ``NoFairModelError``, or warn and take the smallest gap.
    allow_constant : bool, default=False
        Let a model that gives every row the same decision pass. It is trivially fair.
    sensitive_columns, criterion, pos_label, cost, tolerance, min_ratio, alpha
        As in :class:`WassersteinFairnessTest`.
    calibration, bandwidth, n_resamples, solver, nan_policy, random_state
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
        For every candidate: ``params``, ``score``, ``pvalue``, ``equivalence_pvalue``, ``gap``,
        ``ratio``, ``verdict``, ``constant`` and ``passed``.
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
    __metadata_request__fit = {"sensitive_features": True, "control_features": True}  # noqa: RUF012

    def __init__(
        self,
        search: Any,
        *,
        require: str = "not_rejected",
        cv: Any = None,
        on_failure: str = "raise",
        allow_constant: bool = False,
        sensitive_columns: Any = None,
        criterion: str | MomentCriterion = "equal_opportunity",
        pos_label: Any = None,
        cost: Cost = "auto",
        tolerance: float = 0.0,
        min_ratio: float | None = None,
        alpha: float = 0.05,
        calibration: str = "auto",
        bandwidth: str | float = "auto",
        n_resamples: int = 9999,
        solver: str = "cvxpy",
        nan_policy: str = "raise",
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.search = search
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
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        control_features: Any = None,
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
            Each row's group. Several columns mean their intersections.
        control_features : array-like of shape (n,) or (n, k), optional
            Compare groups only within each value.
        **params : dict
            ``groups`` for the splitter, and parameters for the estimator's ``fit``.

        Returns
        -------
        self
        """
        options = self._check_parameters()
        subjects = _model.read_subjects(
            X, y, sensitive_features, control_features, self.sensitive_columns, options
        )
        if subjects is None and self.on_failure == "raise":
            raise _model.missing_groups_error("pass sensitive_features to fit")
        groups = {"sensitive_features": sensitive_features, "control_features": control_features}
        routed = route(self, groups, params)
        X, y = indexable(X, _model.training_target(y))
        splitter = check_cv(self._folds(), y, classifier=True)
        splits = _pooling.check_splits(list(splitter.split(X, y, **routed.split)), n_rows(X))
        candidates = _candidates.list_candidates(self.search, X, y, routed.search)
        outcomes = list(self._evaluate(candidates, X, y, splits, subjects, routed, options))

        caveats = _model.weight_caveats(params) + _choice.gather_caveats(outcomes)
        if subjects is None:
            text = "No groups were given, so no candidate was tested for fairness."
            caveats.append(Caveat(text, UndefinedFairnessWarning))
        results = _choice.tabulate(candidates, outcomes, self.require, self.allow_constant)
        warn_about(caveats)
        best, missed = _choice.choose(results, self.require, self.on_failure, self.allow_constant)
        warn_about(missed)

        chosen = _candidates.configure(self.search.estimator, candidates[best])
        self.best_estimator_ = chosen.fit(X, y, **routed.fit)
        self.results_, self.best_index_ = results, best
        self.best_params_, self.best_score_ = candidates[best], outcomes[best].score
        self.notes_ = tuple(dict.fromkeys(caveat.text for caveat in caveats + missed))
        return self

    def plot(self, *, ax: Any = None) -> TradeOffDisplay:
        """Draw every candidate's score against its gap, on ``ax`` if given. Needs matplotlib."""
        check_is_fitted(self, "results_")
        return TradeOffDisplay(self.results_, self.best_index_).plot(ax=ax)

    def get_metadata_routing(self) -> Any:
        """Request the groups, and route other parameters to the estimator, scorer and splitter."""
        return search_router(self, self._folds())

    def _unfitted_classifier(self) -> Any:
        return getattr(self.search, "estimator", None)

    def _folds(self) -> Any:
        return self.search.cv if self.cv is None else self.cv

    def _check_parameters(self) -> Options:
        _candidates.check_search(self.search)
        _model.refuse_regressor(self.search.estimator)
        _model.check_sensitive_columns(self.sensitive_columns)
        check_cost(self.cost)
        check_choice("require", self.require, _choice.PASSING_VERDICTS)
        check_choice("on_failure", self.on_failure, ("raise", "closest"))
        check_flag("allow_constant", self.allow_constant)
        options = Options.of(self)
        if self.require == "satisfied" and options.window.is_point:
            raise ValueError(
                'require="satisfied" needs a tolerance or a min_ratio under 1: no sample can '
                "show that rates are exactly equal."
            )
        return options

    def _evaluate(
        self,
        candidates: list[dict[str, Any]],
        X: Any,
        y: Any,
        splits: list[_pooling.Split],
        subjects: _model.Subjects | None,
        routed: Routed,
        options: Options,
    ) -> Iterator[_pooling.Outcome]:
        search = self.search
        shared = {
            "scorer": _candidates.search_scorer(search),
            "params": routed.fold,
            "cost": self.cost,
            "pos_label": self.pos_label,
            "raise_errors": getattr(search, "error_score", None) == "raise",
        }
        by_fold = [(split, subjects and subjects.take(split[1])) for split in splits]
        pooled = subjects and subjects.take(np.concatenate([test for _, test in splits]))
        n_jobs = getattr(search, "n_jobs", None) if self.n_jobs is None else self.n_jobs
        folds = Parallel(n_jobs=n_jobs, return_as="generator")(
            delayed(_pooling.run_fold)(
                _candidates.configure(search.estimator, candidate), X, y, *fold, **shared
            )
            for candidate in candidates
            for fold in by_fold
        )
        verbose = self.verbose or getattr(search, "verbose", 0)
        for _ in tqdm(candidates, desc="Candidates", disable=not verbose):
            yield _pooling.pool(list(islice(folds, len(splits))), pooled, options)
        # Let the workers' pool wind down in order.
        next(folds, None)
