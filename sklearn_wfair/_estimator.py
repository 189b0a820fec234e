"""The test as a scikit-learn estimator."""

import copy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from sklearn_wfair import _model
from sklearn_wfair._audit import audit, undefined_result
from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import n_rows, take_rows
from sklearn_wfair._nearest import Projection, Projector
from sklearn_wfair._options import Options, check_choice, check_number
from sklearn_wfair._result import FairnessTestResult, Setting
from sklearn_wfair._typing import Ints
from sklearn_wfair.criteria import MomentCriterion
from sklearn_wfair.distance import Cost, check_cost
from sklearn_wfair.exceptions import UndefinedFairnessWarning

_NO_GROUPS = Caveat(
    "No groups were given, so the classifier was trained but not audited. Pass "
    "sensitive_features to fit, or set sensitive_columns.",
    UndefinedFairnessWarning,
)


class WassersteinFairnessTest(_model.DelegatingClassifier):
    """Test whether a binary classifier treats groups alike, and find the cheapest repair.

    A fitted classifier is never refitted or changed, and is audited on all rows, which should
    be rows it was not trained on. An unfitted one is cloned, trained on some rows and audited on
    the others. Either way, predictions go to the classifier unchanged.

    Parameters
    ----------
    estimator : binary classifier
        Any classifier, pipeline, fitted search or threshold classifier.
    criterion : str or MomentCriterion, default="equal_opportunity"
        ``"demographic_parity"`` (or ``"statistical_parity"``), ``"equal_opportunity"``,
        ``"predictive_equality"`` and ``"equalized_odds"`` compare rates between groups.
        ``"zero_covariance"`` is for a continuous attribute.
    sensitive_columns : str, int, list of them, or callable, optional
        Take the groups from these columns of X, or from this function of X, instead of from
        ``sensitive_features``.
    pos_label : label, optional
        The decision whose rate is compared. The default is ``classes_[1]``.
    cost : {"auto", "score", "l1", "l2", "linf"}, FeatureCost or callable, default="auto"
        How a move is measured. ``"auto"`` is ``"l2"`` for a model that is affine in numeric X,
        and otherwise ``"score"``. A callable takes ``(estimator, X)`` and returns distances.
    tolerance : float, default=0.0
        Allow the highest and lowest rate of a stratum to differ by this much.
    min_ratio : float, optional
        Allow the lowest rate to be this share of the highest; 0.8 is the four-fifths rule.
    alpha : float, default=0.05
        The level of the tests, and one minus that of the intervals.
    calibration : {"auto", "conditional", "asymptotic"}, default="auto"
        How the p-value is found. ``"auto"`` is conditional for the rate criteria, and otherwise
        the paper's asymptotic one.
    bandwidth : {"auto", "paper"} or float, default="auto"
        The asymptotic calibration's kernel width. ``"paper"`` is ``N ** -0.2`` in the cost's
        units; ``"auto"`` scales that by the spread of the distances.
    n_resamples : int, default=9999
        The number of draws where the null distribution is simulated.
    solver : {"cvxpy", "sort"}, default="cvxpy"
        How the projection is solved. ``"sort"`` is for the rate criteria. The statistics agree.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group or control value is missing.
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
    __metadata_request__fit = {"sensitive_features": True, "control_features": True}  # noqa: RUF012

    def __init__(
        self,
        estimator: Any,
        *,
        criterion: str | MomentCriterion = "equal_opportunity",
        sensitive_columns: Any = None,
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
        prefit: str | bool = "auto",
        test_size: float = 0.3,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.sensitive_columns = sensitive_columns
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
        **fit_params: Any,
    ) -> Self:
        """Audit the classifier, after training it if it is not fitted.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The rows, as the classifier takes them.
        y : array-like of shape (n,), or None
            The true classes. May be None for a fitted model and a criterion without labels.
        sensitive_features : array-like of shape (n,) or (n, k), optional
            Each row's group. Several columns mean their intersections.
        control_features : array-like of shape (n,) or (n, k), optional
            Compare groups only within each value.
        **fit_params : dict
            For training an unfitted classifier. The audit itself takes no weights.

        Returns
        -------
        self
        """
        options = self._check_parameters()
        prefit = _model.is_prefit(self.estimator, self.prefit)
        fit_params = {name: value for name, value in fit_params.items() if value is not None}
        if prefit and fit_params:
            raise ValueError(
                f"The classifier is already fitted, so {sorted(fit_params)} would be ignored. The "
                "audit itself takes no sample_weight: it counts every row once."
            )
        subjects = _model.read_subjects(
            X, y, sensitive_features, control_features, self.sensitive_columns, options
        )
        if prefit and subjects is None:
            raise _model.missing_groups_error("pass sensitive_features to fit")

        estimator, held_out, caveats = self.estimator, None, _model.weight_caveats(fit_params)
        if not prefit:
            y = _model.training_target(y)
            groups = {
                "sensitive_features": sensitive_features,
                "control_features": control_features,
            }
            fit_params = self._route(groups, fit_params)
            if subjects is None:
                estimator = clone(estimator).fit(X, y, **fit_params)
            else:
                estimator, held_out = _model.train_and_hold_out(
                    estimator, X, y, fit_params, self.test_size, options.seed
                )
                n_trained = n_rows(X) - len(held_out)
                text = (
                    f"The classifier was trained on {n_trained:,} rows that the audit leaves out."
                )
                caveats.insert(0, Caveat(text))

        result, caveats = self._audit(estimator, X, held_out, subjects, options, caveats)
        self.estimator_, self.result_ = estimator, result
        self.pvalue_, self.statistic_, self.reject_ = result.pvalue, result.statistic, result.reject
        warn_about(caveats)
        return self

    def project(self, X: Any) -> Projection:
        """Find the fair data nearest to the audited rows.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
            The X that was passed to ``fit``, which is not kept. Any other X is refused.

        Returns
        -------
        Projection
        """
        check_is_fitted(self, "result_")
        if self._projector is None:
            raise ValueError(
                "project needs an audit with groups and a cost in feature space; scores and "
                'callable costs have no points. Fit with cost="l2" or a FeatureCost.'
            )
        return self._projector.project(self.estimator_, X, self.result_, self.n_jobs, self.verbose)

    def get_metadata_routing(self) -> Any:
        """Request the groups, and route other fit parameters to an unfitted classifier."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_clone__(self) -> Any:
        # clone would silently replace a fitted classifier by an unfitted one.
        twin = copy.copy(self)
        keep = _model.is_prefit(self.estimator, self.prefit)
        if keep and not isinstance(self.estimator, FrozenEstimator):
            twin.estimator = FrozenEstimator(self.estimator)
        return BaseEstimator.__sklearn_clone__(twin)

    def _unfitted_classifier(self) -> Any:
        return self.estimator

    def _check_parameters(self) -> Options:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "predict"):
            raise TypeError(f"estimator must be a classifier with predict; got {self.estimator!r}.")
        _model.refuse_regressor(self.estimator)
        _model.check_sensitive_columns(self.sensitive_columns)
        check_cost(self.cost)
        if not isinstance(self.prefit, bool | np.bool_):
            check_choice("prefit", self.prefit, ["auto"], ", True or False")
        check_number(
            "test_size",
            self.test_size,
            "between 0 and 1, or a count of rows",
            lambda size: size > 0 and (size < 1 or isinstance(size, Integral)),
        )
        return Options.of(self)

    def _route(self, groups: dict[str, Any], fit_params: dict[str, Any]) -> dict[str, Any]:
        """The classifier's fit parameters, with the groups if it asks for them."""
        groups = {name: value for name, value in groups.items() if value is not None}
        if get_config()["enable_metadata_routing"]:
            return dict(process_routing(self, "fit", **groups, **fit_params).estimator.fit)
        wanted = {name for name in groups if has_fit_parameter(self.estimator, name)}
        return fit_params | {name: groups[name] for name in wanted}

    def _audit(
        self,
        estimator: Any,
        X: Any,
        held_out: Ints | None,
        subjects: _model.Subjects | None,
        options: Options,
        caveats: list[Caveat],
    ) -> tuple[FairnessTestResult, list[Caveat]]:
        if subjects is None:
            self.audit_indices_: Ints = np.arange(0)
            self._projector: Projector | None = None
            label = estimator.classes_[-1] if self.pos_label is None else self.pos_label
            return undefined_result(options, Setting(label), [_NO_GROUPS])

        subjects = subjects if held_out is None else subjects.take(held_out)
        seen = subjects.observe(
            estimator,
            X if held_out is None else take_rows(X, held_out),
            cost=self.cost,
            pos_label=self.pos_label,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        found = audit(seen.rows, subjects.population, options, seen.setting, caveats + seen.caveats)
        known = np.flatnonzero(subjects.population.known)
        self.audit_indices_ = known if held_out is None else held_out[known]
        self._projector = None
        if seen.in_feature_space:
            self._projector = Projector.remember(X, self.cost, held_out, subjects, seen)
        return found
