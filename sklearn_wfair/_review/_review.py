"""One review of a whole model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, notes_of, warn_about
from sklearn_wfair._inputs import RowMetadata, band_notes, position_of
from sklearn_wfair._measure import (
    Measurement,
    ModelPredictions,
    Options,
    Plan,
    Predictions,
    read_stored,
)
from sklearn_wfair._model import read_fitted_model_inputs
from sklearn_wfair._options import defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._review._format import open_review, store_review
from sklearn_wfair._review._hiring import make_hiring_table, unknown_counts
from sklearn_wfair._review._largest_gap import explain_largest_gap, rows_with_a_gap
from sklearn_wfair._review._page import review_document
from sklearn_wfair._review._performance import review_performance
from sklearn_wfair._review._plot import ReviewDisplay
from sklearn_wfair._review._subgroup_search import search_for_review
from sklearn_wfair._review._tables import group_table, shown_references, table_of_tests
from sklearn_wfair._review._wording import gate_failures
from sklearn_wfair._subgroups import SubgroupSearch
from sklearn_wfair._test import FairnessTestResult, audit_together
from sklearn_wfair._threads import one_blas_thread
from sklearn_wfair._typing import Bools, Table
from sklearn_wfair.distance import Cost, check_cost

MAX_TESTS = 500
_STORED_MEMBERS = (
    "verdict",
    "table",
    "groups",
    "hiring_table",
    "unknown",
    "n_unknown",
    "bands",
    "notes",
)


@dataclass(frozen=True, eq=False, repr=False)
class FairnessReview(Reportable):
    """A test of one model against several requirements and attributes, with one verdict.

    Use it to sign off a model, or to write one report on it. Make one with :meth:`from_estimator`
    or :meth:`from_predictions`. Its tables are dicts of columns, which ``pandas.DataFrame``
    accepts. No verdict says that a model complies with a law.

    Attributes
    ----------
    verdict : {"violated", "satisfied", "inconclusive", "undefined"}
        It is "violated" if any test is, after Holm's correction for the number of tests. It is
        "satisfied" only if every test is.
    table : dict of arrays
        A row for each test. ``grouping`` names the attribute or attributes that define its groups.
        ``criterion``, ``pos_label``, ``threshold``, ``selects_low``, ``tolerance``, ``min_ratio``,
        ``reference`` and ``side`` say what was tested. ``gap``, ``ratio``, the corrected
        ``pvalue``, ``verdict`` and ``share_covered`` are as in :class:`FairnessTestResult`.
        ``is_tested`` says whether the test could be carried out on most of the people that it is
        about.
    results : list of FairnessTestResult
        Each test's own result, in the same order and without the correction.
    groups : dict of arrays
        A row for each ``test``, ``stratum`` and ``group``, with its counts and rate. ``difference``
        and ``ratio``, with their limits, compare it with the ``reference``. ``verdict`` judges it
        against all groups, and ``fails_against`` names the one that it is furthest behind.
        ``rows_needed``, with ``_low`` and ``_high`` limits, says how many of its rows would settle
        an inconclusive verdict.
    hiring_table : dict of arrays
        The figures that hiring audits publish, for decisions tested for demographic parity. Each
        ``category`` of an attribute or intersection has ``n_assessed``, ``n_selected``, ``rate``
        and ``impact_ratio``, which is its rate divided by the highest. The table also says whether
        it is ``excluded`` by ``min_group_size``, whether it is ``outside_limit``, and whether it is
        ``shown_outside`` by more than chance explains. ``n_unknown`` counts the people who have no
        category.
    performance : dict of arrays or None
        How well the model predicts for each ``grouping`` and ``group``: ``n``, ``prevalence``,
        ``auc``, ``observed_over_expected``, ``calibration_slope``, ``brier`` and ``net_benefit``,
        with ``_low`` and ``_high`` limits. For a regressor it has the mean outcome and prediction,
        their ratio and the mean absolute error. It is None unless there are labels, and either
        probabilities or a regressor's predictions.
    unknown : dict of str to int
        For each attribute, the number of people whose value is missing, or is like "Unknown".
    n_unknown : int
        The number of people with any unknown attribute.
    bands : dict of str to list of str
        The bands into which each numeric attribute was cut.
    subgroups : SubgroupSearch or None
        A search of the attributes for subgroups that are treated differently. Its findings are
        reported, but do not change the verdict. It is None if there is no rate criterion, if there
        are covariates, or if the search would be too large.
    notes : tuple of str
        Every caveat, once.

    See Also
    --------
    WassersteinFairnessTest : One criterion on one grouping.
    find_subgroups : A search over any columns.

    Examples
    --------
    >>> from sklearn_wfair import Requirement
    >>> review = FairnessReview.from_predictions(
    ...     None,
    ...     ["Hire", "Reject"] * 2,
    ...     sensitive_features={"sex": ["F", "F", "M", "M"]},
    ...     counts=[120, 380, 250, 250],
    ...     requirements=Requirement.four_fifths("Hire"),
    ... )
    >>> review.verdict, review.hiring_table["impact_ratio"].tolist()
    ('violated', [0.48, 1.0])
    """

    verdict: str
    table: Table
    results: list[FairnessTestResult]
    groups: Table
    hiring_table: Table
    performance: Table | None
    unknown: dict[str, int]
    n_unknown: int
    bands: dict[str, list[str]]
    subgroups: SubgroupSearch | None
    _caveats: tuple[Caveat, ...]
    _options: dict[str, Any]
    _decision_names: dict[Any, str]
    _curves: dict[str, Any] | None
    _explanation: dict[str, Any] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        requirements: Any,
        threshold: Any = None,
        selection_rate: float | None = None,
        decision_names: Mapping[Any, str] | None = None,
        reference: Any = None,
        sensitive_columns: Any = None,
        control_features: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        bands: Any = None,
        min_group_size: float | None = None,
        cost: Cost = defaults.COST,
        explain: bool = True,
        held_out: bool = False,
        alpha: float = defaults.ALPHA,
        n_resamples: int = defaults.N_RESAMPLES,
        nan_policy: str = defaults.NAN_POLICY,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> Self:
        """Review a fitted model on rows that it was not trained on.

        Parameters
        ----------
        estimator : fitted classifier or regressor
            One with more than two classes is reviewed class by class, unless a requirement names
            its ``pos_label``. A regressor needs criteria on scores, or a ``threshold``.
        X : array-like, sparse matrix or data frame
            The rows, as the classifier takes them.
        y : array-like of shape (n,), or None
            The true classes or amounts. May be None if no requirement needs them.
        sensitive_features : data frame, dict of columns or array-like, optional
            The sensitive attributes, such as sex and race. An entry of a dict, or the whole, may be
            :class:`GroupProbabilities`. Leave it out if you give ``sensitive_columns``.
        requirements : Requirement or list of them
            What the model must meet.
        threshold : float, "median" or list of them, optional
            In place of ``predict``, select the rows whose probability of ``pos_label`` is above
            this cut-off. A model without probabilities is cut on its decision function. With a
            list, each cut-off is reviewed.
        selection_rate : float, optional
            In place of a threshold, select this share of the people.
        decision_names : dict, optional
            What to call the decisions in reports, as in ``{1: "approve", 0: "decline"}``.
        reference : group name or dict of them by column, optional
            The group that the others are shown beside; the default is the best-off one. It changes
            no verdict. For a control group that does, give the requirement a ``reference``.
        sensitive_columns, control_features, covariates, counts, survey_weight, clusters
            As in :class:`WassersteinFairnessTest`.
        bands : dict, optional
            Cut a numeric attribute into groups, by giving the lowest value of each band but the
            first, as in ``{"age": [40]}``. Other numeric attributes are cut at their quartiles if
            they have more than 12 distinct values.
        min_group_size, cost, held_out, alpha, n_resamples, nan_policy, random_state
            As in :class:`WassersteinFairnessTest`.
        explain : bool, default=True
            Whether to find the features that carry the most serious gap. This runs the model on
            rows that mix two people's features.

        Returns
        -------
        FairnessReview

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> from sklearn_wfair import Requirement
        >>> from sklearn_wfair.datasets import make_gaussian_mixture
        >>> X, _, group = make_gaussian_mixture(1000, random_state=0)
        >>> y = X @ [0.2, 1] > 1
        >>> model = LogisticRegression().fit(X[:500], y[:500])
        >>> FairnessReview.from_estimator(
        ...     model,
        ...     X[500:],
        ...     y[500:],
        ...     sensitive_features={"group": group[500:]},
        ...     requirements=Requirement.four_fifths(True),
        ... ).verdict
        'violated'
        """
        options = Options.check(
            requirements,
            threshold=threshold,
            several_thresholds=True,
            selection_rate=selection_rate,
            bands=bands,
            alpha=alpha,
            n_resamples=n_resamples,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            held_out=held_out,
            random_state=random_state,
        )
        check_cost(cost)
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        inputs = read_fitted_model_inputs(estimator, X, y, sensitive_columns, metadata)
        predictions = ModelPredictions(estimator, X, inputs, options, cost=cost)
        review = cls._run(predictions, reference, decision_names, explain)
        warn_about(review._caveats)
        return review

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any = None,
        *,
        sensitive_features: Any,
        requirements: Any,
        y_score: Any = None,
        threshold: Any = None,
        selection_rate: float | None = None,
        decision_names: Mapping[Any, str] | None = None,
        reference: Any = None,
        control_features: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        bands: Any = None,
        min_group_size: float | None = None,
        alpha: float = defaults.ALPHA,
        n_resamples: int = defaults.N_RESAMPLES,
        nan_policy: str = defaults.NAN_POLICY,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> Self:
        """Review stored decisions, scores or a table of counts, without the model.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes or, with criteria on scores, amounts. May be None if none are needed.
        y_pred : array-like of shape (n,), optional
            The decisions.
        sensitive_features, requirements
            As in :meth:`from_estimator`.
        y_score : array-like of shape (n,), optional
            Scores for ``pos_label``, as in :func:`wasserstein_fairness_test`.
        threshold : float, "median" or list of them, optional
            The score above which a row is selected. Each of several is reviewed. Criteria on
            scores need none.
        selection_rate, decision_names, reference, bands
            As in :meth:`from_estimator`.
        control_features, covariates, counts, survey_weight, clusters
            As in :meth:`from_estimator`.
        min_group_size, alpha, n_resamples, nan_policy, random_state
            As in :meth:`from_estimator`.

        Returns
        -------
        FairnessReview
        """
        options = Options.check(
            requirements,
            threshold=threshold,
            several_thresholds=True,
            selection_rate=selection_rate,
            bands=bands,
            alpha=alpha,
            n_resamples=n_resamples,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            random_state=random_state,
        )
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        predictions = read_stored(y_true, y_pred, y_score, options, metadata)
        review = cls._run(predictions, reference, decision_names, explain=False)
        warn_about(review._caveats)
        return review

    @classmethod
    def _run(
        cls, predictions: Predictions, reference: Any, decision_names: Any, explain: bool
    ) -> Self:
        names = _read_decision_names(decision_names, predictions.classes)
        plan = _plan_tests(predictions)
        tests = plan.measure(predictions)
        with one_blas_thread():
            return cls._of_tests(predictions, plan, tests, reference, names, explain)

    @classmethod
    def _of_tests(
        cls,
        predictions: Predictions,
        plan: Plan,
        tests: list[Measurement],
        reference: Any,
        names: dict[Any, str],
        explain: bool,
    ) -> Self:
        references = shown_references(reference, tests)
        audits, joint, about_tests = audit_together(tests)
        groups, about_groups = group_table(tests, audits, joint, references)

        # Add what describes the model, but does not enter the verdict.
        hiring_table, about_hiring = make_hiring_table(tests, plan.rows)
        unknown, n_unknown = unknown_counts(plan.rows)
        subgroups, about_subgroups = search_for_review(tests, plan)
        worst = [tests[groups["test"][row]] for row in rows_with_a_gap(tests, groups)[:1]]
        performance, curves, about_performance = review_performance(
            predictions, worst + tests, plan
        )
        explanation, about_gap = None, list[Caveat]()
        if explain and isinstance(predictions, ModelPredictions):
            explanation, about_gap = explain_largest_gap(predictions, tests, groups)

        # The findings say these two things already, and a second figure would only confuse.
        about_tests = [
            caveat for caveat in about_tests if caveat.code not in ("rows_if_alike", "adjusted")
        ]
        caveats = [*band_notes(plan.bands), *about_tests, *about_groups, *about_hiring]
        caveats += [*about_subgroups, *about_performance, *about_gap]
        options = plan.options.as_stored("alpha", "n_resamples", "nan_policy", "min_group_size")
        return cls(
            verdict=joint.verdict,
            table=table_of_tests(tests, audits, joint),
            results=[FairnessTestResult(each) for each in audits],
            groups=groups,
            hiring_table=hiring_table,
            performance=performance,
            unknown=unknown,
            n_unknown=n_unknown,
            bands=plan.band_names,
            subgroups=subgroups,
            _caveats=tuple(caveats),
            _options=options | {"reference": None if reference is None else str(reference)},
            _decision_names=names,
            _curves=curves,
            _explanation=explanation,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_of(self._caveats)

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        fields = {name: getattr(self, name) for name in _STORED_MEMBERS}
        names = [{"label": label, "name": name} for label, name in self._decision_names.items()]
        performance = {"table": self.performance, "curves": self._curves}
        fields |= {
            "decision_names": names,
            "performance": None if self.performance is None else performance,
            "subgroups": self.subgroups and self.subgroups.to_dict(),
            "explanation": self._explanation,
            "options": self._options,
        }
        return store_review(fields, [result.to_dict() for result in self.results])

    def _document(self) -> Document:
        return review_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> ReviewDisplay:
        """Draw each group against its reference, with a panel for each requirement.

        Draws on ``ax``, one for each panel, if given. Needs matplotlib.
        """
        return ReviewDisplay(self.to_dict()).plot(ax=ax)

    def assert_satisfied(self) -> None:
        """Raise ``AssertionError`` unless every test is satisfied.

        Use it to stop a release that is not shown to be fair. The message names what falls short.
        """
        __tracebackhide__ = True
        self._assert(self.table["verdict"] != "satisfied", "are not shown to be satisfied")

    def assert_not_violated(self) -> None:
        """Raise ``AssertionError`` if a test is violated, or could not be carried out.

        An inconclusive test passes, although it does not show that the model is fair.
        """
        __tracebackhide__ = True
        fails = (self.table["verdict"] == "violated") | (self.table["verdict"] == "undefined")
        self._assert(fails | ~self.table["is_tested"], "are violated or could not be carried out")

    def _assert(self, fails: Bools, predicate: str) -> None:
        __tracebackhide__ = True
        if fails.any():
            lines = gate_failures(open_review(self.to_dict()), np.flatnonzero(fails).tolist())
            heading = f"{fails.sum()} of {len(fails)} fairness tests {predicate}:"
            raise AssertionError("\n- ".join([heading, *lines]))

    def __repr__(self) -> str:
        return f"FairnessReview(verdict={self.verdict!r}, n_tests={len(self.results)})"


def _plan_tests(predictions: Predictions) -> Plan:
    """The tests of rates come first, then those of moments, and last those of scores."""
    plan = Plan.for_model(predictions, is_exhaustive=True)
    plan.refuse_more_than(MAX_TESTS, "review")
    # Sorting gives the same statistic as the LP, sooner.
    options = replace(plan.options, solver="sort")
    checks = [
        replace(check, options=options) if check.criterion.kind == "rate" else check
        for check in plan.checks
    ]
    checks.sort(key=lambda check: ("rate", "moment", "score").index(check.criterion.kind))
    return replace(plan, checks=checks)


def _read_decision_names(names: Any, classes: list[Any]) -> dict[Any, str]:
    if names is None:
        return {}
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names.values()):
        raise ValueError(
            f'decision_names must map classes to text, as in {{1: "approve"}}; got {names!r}.'
        )
    # With fewer than two classes in the data, the other one cannot be checked.
    positions = {label: position_of(label, classes) for label in names}
    unknown = [repr(label) for label, position in positions.items() if position is None]
    if unknown and len(classes) > 1:
        raise ValueError(f"decision_names has {listing(unknown)}, but the classes are {classes}.")
    return {label if at is None else classes[at]: names[label] for label, at in positions.items()}
