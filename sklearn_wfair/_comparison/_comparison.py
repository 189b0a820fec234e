"""Several models on the same rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import Caveat, notes_of, warn_about
from sklearn_wfair._comparison._format import store_comparison
from sklearn_wfair._comparison._models import (
    ComparedModel,
    baseline_first,
    read_columns_by_model,
    read_estimators,
)
from sklearn_wfair._comparison._page import comparison_document, regression_message
from sklearn_wfair._comparison._plot import ComparisonDisplay
from sklearn_wfair._comparison._run import compare
from sklearn_wfair._comparison._settings import ComparisonSettings
from sklearn_wfair._inputs import RowMetadata
from sklearn_wfair._measure import Options
from sklearn_wfair._options import defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import read_requirements


@dataclass(frozen=True, eq=False, repr=False)
class FairnessComparison(Reportable):
    """A comparison that shows whether new models are fairer than the current one, and no worse.

    Use it before you replace a model. The model in use is the *baseline*, and the others are
    *challengers*. Make one with :meth:`from_estimators` or :meth:`from_predictions`. Its tables are
    dicts of columns, which ``pandas.DataFrame`` accepts.

    The chance of any false "fairer" is at most ``alpha``, over all challengers and requirements.
    The same holds for "less fair", and for ``no_worse``. A fairer model may still break the
    requirement, which :class:`FairnessReview` tests.

    Attributes
    ----------
    baseline : name
        The model that the others are compared with.
    table : dict of arrays
        A row for each challenger (``model``), ``grouping`` and ``criterion``, with its ``gap`` and
        ``ratio`` beside ``baseline_gap`` and ``baseline_ratio``. ``change`` is the change in the
        ratio if the requirement has a ``min_ratio``, and otherwise in the gap. Its limits are
        ``change_low`` and ``change_high``.

        ``verdict`` is "fairer", "less fair" or "inconclusive". It follows the corrected ``pvalue``
        for a change in the direction observed. ``is_tested`` is False if the models could not be
        compared. ``levels_down`` is True if the gap shrank because the better-off group lost.
        ``test`` numbers the requirements.
    performance : dict of arrays
        A row for each ``model``, with the baseline first. It has the metric's ``value``, its
        ``change`` with ``change_low`` and ``change_high``, and the ``selection_rate``. ``no_worse``
        says whether the model is shown to lose at most ``max_loss``, and is False for the baseline.
    groups : dict of arrays
        A row for each challenger, ``test``, ``stratum`` and ``group``: its ``baseline_rate`` and
        ``rate``, and the ``change`` with limits that are not corrected for their number.
    regressions : dict of arrays
        A row for each pair of groups that is shown to get worse under a challenger, and ends
        outside the limit: the ``group`` with the lower value, the ``other_group``, and their ratio
        or gap ``before`` and ``after``. Such a challenger is "less fair", whatever its widest gap.
    alternatives : list of names
        Best first, the challengers that are no worse, fairer on some requirement, and not shown to
        be less fair on any. One that could not be compared on every requirement, or that looks
        trained on these rows, is left out.
    bands : dict of str to list of str
        The bands into which each numeric attribute was cut.
    notes : tuple of str
        Every caveat, once.

    See Also
    --------
    FairnessReview : Whether one model meets the requirements.
    FairThresholdClassifier : Make a challenger by repairing a model.

    Examples
    --------
    >>> from sklearn_wfair import Requirement
    >>> comparison = FairnessComparison.from_predictions(
    ...     [1, 0, 1, 1, 1, 0, 0, 0],
    ...     {"current": [1, 0, 0, 0, 1, 0, 1, 1], "new": [1, 0, 1, 0, 1, 0, 0, 1]},
    ...     sensitive_features={"sex": ["F"] * 4 + ["M"] * 4},
    ...     counts=[300, 500, 50, 150, 350, 500, 50, 100],
    ...     requirements=Requirement.four_fifths(1),
    ... )
    >>> comparison.table["verdict"].tolist(), comparison.alternatives
    (['fairer'], ['new'])
    """

    baseline: Any
    table: Table
    performance: Table
    groups: Table
    regressions: Table
    alternatives: list[Any]
    bands: dict[str, list[str]]
    _caveats: tuple[Caveat, ...]
    _details: dict[str, Any]
    _options: dict[str, Any]

    @classmethod
    def from_estimators(
        cls,
        estimators: Any,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        requirements: Any,
        baseline: Any = None,
        metric: str = "auto",
        gain: Any = None,
        max_loss: float = 0.0,
        threshold: float | None = None,
        selection_rate: float | str | None = None,
        sensitive_columns: Any = None,
        control_features: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        bands: Any = None,
        min_group_size: float | None = None,
        alpha: float = defaults.ALPHA,
        nan_policy: str = defaults.NAN_POLICY,
        held_out: bool = False,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> Self:
        """Compare fitted models on rows that none of them was trained or repaired on.

        Parameters
        ----------
        estimators : dict of fitted classifiers, or of fitted regressors
            Two or more, by name. One whose ``predict`` needs the groups is given them.
        X : array-like, sparse matrix or data frame
            The rows, as every classifier takes them.
        y : array-like of shape (n,), or None
            The true classes or amounts. Without them performance is unknown, and no model is an
            alternative.
        sensitive_features : data frame, dict of columns or array-like, optional
            The sensitive attributes, such as sex and race. Leave it out if you give
            ``sensitive_columns``.
        requirements : Requirement or list of them
            What to compare. Models are compared by their ratio if the requirement has a
            ``min_ratio``, and otherwise by their gap. A pair of groups that gets worse counts only
            if it ends outside the limit.
        baseline : name, optional
            The model in use. The default is the first.
        metric : str, default="auto"
            The measure of performance. For classifiers: "accuracy" (the default),
            "balanced_accuracy" or "auc". For regressors: "mean_absolute_error" (the default),
            "mean_squared_error" or "poisson_deviance", of which lower is better.
        gain : array-like of shape (classes, classes), optional
            What each outcome is worth, laid out as ``confusion_matrix``. The mean gain for each
            person then replaces ``metric``.
        max_loss : float, default=0.0
            How much of the metric a challenger may lose and still count as no worse. At 0, it must
            be shown to be better. For accuracy and the AUC it must be under 0.5, and 0.01 is one
            percentage point.
        threshold : float, optional
            Decide by this cut-off on each model's score of the requirements' ``pos_label``.
        selection_rate : float or "keep", optional
            Move every model's cut-off so that this share of the people gets the requirements'
            ``pos_label``. ``"keep"`` means the baseline's share. People tied at a cut-off share the
            places that are left. A repaired model keeps its own cut-off.
        sensitive_columns, control_features, covariates, counts, survey_weight, clusters, bands
            As in :meth:`FairnessReview.from_estimator`.
        min_group_size, alpha, nan_policy, held_out
            As in :class:`WassersteinFairnessTest`.
        random_state : int, random generator or None, default=0
            The seed for a classifier that decides at random. The tests themselves draw nothing.

        Returns
        -------
        FairnessComparison
        """
        options = Options.check(
            read_requirements(requirements),
            threshold=threshold,
            selection_rate=selection_rate,
            bands=bands,
            alpha=alpha,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            held_out=held_out,
            random_state=random_state,
        )
        settings = ComparisonSettings.check(options, metric, gain, max_loss)
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        models = read_estimators(estimators, X, y, sensitive_columns, metadata, options)
        comparison = cls._of(baseline_first(models, baseline), settings)
        warn_about(comparison._caveats)
        return comparison

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any = None,
        *,
        sensitive_features: Any,
        requirements: Any,
        y_score: Any = None,
        baseline: Any = None,
        metric: str = "auto",
        gain: Any = None,
        max_loss: float = 0.0,
        threshold: float | None = None,
        selection_rate: float | str | None = None,
        control_features: Any = None,
        covariates: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        bands: Any = None,
        min_group_size: float | None = None,
        alpha: float = defaults.ALPHA,
        nan_policy: str = defaults.NAN_POLICY,
        random_state: Any = defaults.RANDOM_STATE,
    ) -> Self:
        """Compare several models by their stored decisions or scores for the same rows.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes or amounts. Without them performance is unknown, and no model is an
            alternative.
        y_pred : dict of array-likes of shape (n,), or data frame, optional
            Each model's decisions, by name.
        sensitive_features, requirements
            As in :meth:`from_estimators`.
        y_score : dict of array-likes of shape (n,), or data frame, optional
            Each model's scores for the requirements' ``pos_label``. They are needed for
            a cut-off, ``metric="auc"`` and criteria on scores.
        baseline, metric, gain, max_loss, threshold, selection_rate
            As in :meth:`from_estimators`.
        control_features, covariates, counts, survey_weight, clusters, bands
            As in :meth:`from_estimators`.
        min_group_size, alpha, nan_policy, random_state
            As in :meth:`from_estimators`.

        Returns
        -------
        FairnessComparison
        """
        options = Options.check(
            read_requirements(requirements),
            threshold=threshold,
            selection_rate=selection_rate,
            bands=bands,
            alpha=alpha,
            nan_policy=nan_policy,
            min_group_size=min_group_size,
            random_state=random_state,
        )
        settings = ComparisonSettings.check(options, metric, gain, max_loss)
        if settings.needs_scores and y_score is None:
            raise ValueError(
                "Cut-offs, and metrics and criteria on scores, need each model's scores. "
                "Pass them in y_score, as a dict by name."
            )
        metadata = RowMetadata(
            sensitive_features=sensitive_features,
            control_features=control_features,
            covariates=covariates,
            counts=counts,
            survey_weight=survey_weight,
            clusters=clusters,
        )
        models = read_columns_by_model(y_true, y_pred, y_score, metadata, options)
        comparison = cls._of(baseline_first(models, baseline), settings)
        warn_about(comparison._caveats)
        return comparison

    @classmethod
    def _of(cls, models: list[ComparedModel], settings: ComparisonSettings) -> Self:
        outcome = compare(models, settings)
        options = {"metric": outcome.metric, "max_loss": settings.max_loss}
        options |= settings.options.as_stored("alpha", "nan_policy", "min_group_size")
        options["gain"] = None if settings.gain is None else str(np.asarray(settings.gain).tolist())
        return cls(
            baseline=models[0].name,
            **outcome.tables,
            alternatives=outcome.alternatives,
            bands=outcome.bands,
            _caveats=outcome.caveats,
            _details=outcome.details,
            _options=options,
        )

    @property
    def notes(self) -> tuple[str, ...]:
        return notes_of(self._caveats)

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        tables = "table", "performance", "groups", "regressions"
        names = "baseline", "alternatives", *tables, "bands", "notes"
        fields = {name: getattr(self, name) for name in names}
        return store_comparison(fields | self._details | {"options": self._options})

    def _document(self) -> Document:
        return comparison_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> ComparisonDisplay:
        """Draw performance against disparity, with a panel for each requirement and grouping.

        Draws on ``ax``, one for each panel, if given. Needs matplotlib.
        """
        return ComparisonDisplay(self.to_dict()).plot(ax=ax)

    def assert_no_regression(self) -> None:
        """Raise ``AssertionError`` if a challenger is shown to be less fair, or was not compared.

        It also raises if a model gives everyone the same decision, or looks trained on these rows.
        If ``max_loss`` is above 0, it raises if a challenger is shown to lose more than that. An
        inconclusive comparison passes, although it does not show that the models are alike.
        """
        __tracebackhide__ = True
        if message := regression_message(self.to_dict()):
            raise AssertionError(message)

    def __repr__(self) -> str:
        return (
            f"FairnessComparison(baseline={self.baseline!r}, "
            f"n_models={len(self.performance['model'])}, alternatives={self.alternatives!r})"
        )
