"""Which features carry the gap between groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, notes_of, warn_about
from sklearn_wfair._explain._contributions import Contributions
from sklearn_wfair._explain._explainer import GapExplainer, control_variates
from sklearn_wfair._explain._format import store_explanation
from sklearn_wfair._explain._gaps import GapRows, plan_gaps
from sklearn_wfair._explain._page import explanation_document
from sklearn_wfair._explain._pair_count import PairCount
from sklearn_wfair._explain._plot import GapExplanationDisplay
from sklearn_wfair._inputs import Features, RowMetadata, read_features
from sklearn_wfair._measure import (
    Decider,
    Measurement,
    ModelPredictions,
    Options,
    Plan,
    check_reference_columns,
    reference_for,
)
from sklearn_wfair._model import is_regression_model, read_fitted_model_inputs
from sklearn_wfair._options import check_integer, defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import RateCriterion, is_mean
from sklearn_wfair.exceptions import FairnessWarning

_MOST_PAIRS = 10_000_000
_RANDOM_PREDICT = Caveat(
    "predict gave different results for the same row. Its randomness is credited to the "
    "features, even to those that it does not use.",
    FairnessWarning,
)


@dataclass(frozen=True, eq=False, repr=False)
class GapExplanation(Reportable):
    """How much each feature contributes to each group's gap, as found by :func:`explain_gap`.

    It describes what the model does, and not what causes the gap in the world.

    Attributes
    ----------
    table : dict of arrays
        A row for each ``stratum``, ``group`` and ``feature``, with its ``contribution``. A group's
        contributions add up to its gap. To judge whether one is real, compare it with its
        ``sampling_error``, which is its standard error over other samples of people. ``std_error``
        is only the part that comes from pairing rows at random, and a larger ``n_pairs`` lowers it.
    gaps : dict of arrays
        A row for each ``stratum`` and ``group``, with its ``reference`` group, ``rate``,
        ``reference_rate`` and ``gap``, which is the reference's rate minus the group's. Its
        limits (``gap_low``, ``gap_high``) and ``pvalue`` allow for the number of comparisons.
    criterion : str
        The name of the criterion.
    pos_label : label
        The decision whose rates are compared.
    notes : tuple of str
        Every caveat, in words.
    alpha : float
        A gap whose p-value is above this may be noise.
    """

    table: Table
    gaps: Table
    criterion: str
    pos_label: Any
    notes: tuple[str, ...]
    alpha: float = defaults.ALPHA
    _cutoff: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        names = "table", "gaps", "criterion", "pos_label", "notes", "alpha"
        fields = {name: getattr(self, name) for name in names}
        return store_explanation(fields | {"cutoff": self._cutoff})

    def _document(self) -> Document:
        return explanation_document(self.to_dict())

    def plot(self, n_features: int = 10, *, ax: Any = None) -> GapExplanationDisplay:
        """Draw the contributions, with a panel for each of the six widest gaps. Needs matplotlib.

        Parameters
        ----------
        n_features : int, default=10
            How many features to draw. The others are added up in one bar.
        ax : matplotlib Axes, one for each panel, optional
            Where to draw.

        Returns
        -------
        GapExplanationDisplay
        """
        return GapExplanationDisplay(self.table, self.gaps).plot(n_features, ax=ax)

    def __repr__(self) -> str:
        return f"GapExplanation(criterion={self.criterion!r}, n_gaps={len(self.gaps['gap'])})"


def explain_gap(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    sensitive_features: Any = None,
    criterion: str = "auto",
    reference: Any = "highest",
    pos_label: Any = None,
    threshold: float | None = None,
    selection_rate: float | None = None,
    n_pairs: int | str = "auto",
    control_features: Any = None,
    sensitive_columns: Any = None,
    covariates: Any = None,
    counts: Any = None,
    survey_weight: Any = None,
    clusters: Any = None,
    bands: Any = None,
    min_group_size: float | None = None,
    held_out: bool = False,
    alpha: float = defaults.ALPHA,
    nan_policy: str = defaults.NAN_POLICY,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = defaults.RANDOM_STATE,
) -> GapExplanation:
    """Find how much each feature contributes to the gap between groups.

    Use it after an audit has found a gap. A feature carries the gap if it differs between the
    groups and the model uses it. The contributions are Shapley values, so they add up to the gap.

    They describe the model, and not causes. To find them, the model is run on rows that mix the
    features of a pair of people, one from the group and one from the reference group. Such rows may
    be unlike any real one.

    Parameters
    ----------
    estimator : fitted classifier or regressor
        It needs only ``predict`` or, with a cut-off, scores. It is not changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as the classifier takes them.
    y : array-like of shape (n_samples,), optional
        The true classes. Demographic parity does not need them.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, k), optional
        Each row's group, or :class:`GroupProbabilities`. With several columns, each combination of
        values is a group. Leave it out if you give ``sensitive_columns``.
    criterion : str, default="auto"
        Any rate criterion, or ``"mean_score_parity"``. The default is demographic parity for
        decisions, and the mean prediction for a regressor without a cut-off. Accuracy and the
        predictive values also differ with the groups' true classes, whose part is listed as the
        feature ``"(true class)"``.
    reference : {"highest", "lowest"} or a group, default="highest"
        The group with which the others are compared: the one with the highest rate, the one with
        the lowest, or one that you name. Of tied groups, the largest is taken. It is chosen anew in
        each stratum, such as each control value. A gap is the reference's rate minus the group's.
    pos_label : label, optional
        The decision whose rates are compared, as in :class:`WassersteinFairnessTest`.
    threshold : float, optional
        Decide by this cut-off on the score of ``pos_label``, in place of ``predict``.
    selection_rate : float, optional
        In place of a threshold, use the cut-off that selects this share of the people.
    n_pairs : int or "auto", default="auto"
        About how many pairs to draw for each gap. Each costs one prediction for each column in
        which its rows differ. With "auto" the gaps first share 10,000 pairs. A gap then gets more,
        up to 10,000, until the error from pairing is at most half of the ``sampling_error``, a
        tenth of that gap, or a twentieth of the widest gap.
    control_features : array-like of shape (n_samples,) or (n_samples, k), optional
        Compare groups only within each value.
    covariates : None
        Not supported. :class:`FairnessReview` shows how much of a gap each covariate accounts for.
    sensitive_columns : str, int, list or callable, optional
        The columns of X that hold the groups, in place of ``sensitive_features``.
    counts : array-like of shape (n_samples,), optional
        How many people each row stands for.
    survey_weight : array-like of shape (n_samples,), optional
        Sampling weights for the rates.
    clusters : array-like of shape (n_samples,), optional
        An id for rows that are not independent. It changes the sampling errors only.
    bands, held_out
        As in :class:`WassersteinFairnessTest`.
    min_group_size : int or float, optional
        A count, or a share under 1. Smaller groups are left out, and are never the reference.
    alpha : float, default=0.05
        A gap whose p-value is above this may be noise, and the reports do not divide it up.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group, control value or needed label is missing.
    n_jobs : int, optional
        The number of joblib workers. The result does not depend on it.
    verbose : int, default=0
        If positive, show a progress bar at once. Otherwise it appears after three seconds.
    random_state : int, random generator or None, default=0
        Seeds the pairs and the orders.

    Returns
    -------
    GapExplanation
        The contributions in ``table``, the gaps in ``gaps``, and the reports.

    See Also
    --------
    WassersteinFairnessTest.project : The smallest change that would close the gap.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from sklearn_wfair import explain_gap
    >>> X = [[0, 5], [0, 7], [0, 5], [1, 7], [1, 5], [1, 7], [1, 5], [0, 7]]
    >>> model = DecisionTreeClassifier().fit(X, [row[0] for row in X])
    >>> explanation = explain_gap(model, X, sensitive_features=list("aaaabbbb"))
    >>> explanation.table["feature"].tolist(), explanation.table["contribution"].tolist()
    (['x0', 'x1'], [0.5, 0.0])
    """
    if covariates is not None:
        raise ValueError(
            "explain_gap takes no covariates. FairnessReview does, and shows how much of the gap "
            "each accounts for."
        )
    if isinstance(criterion, str) and criterion == "auto":
        has_cutoff = threshold is not None or selection_rate is not None
        decides = has_cutoff or not is_regression_model(estimator)
        criterion = "demographic_parity" if decides else "mean_score_parity"
    options = Options.check(
        criterion=criterion,
        pos_label=pos_label,
        threshold=threshold,
        selection_rate=selection_rate,
        bands=bands,
        alpha=alpha,
        nan_policy=nan_policy,
        min_group_size=min_group_size,
        held_out=held_out,
        random_state=random_state,
    )
    if not is_mean(options.criteria[0]):
        raise ValueError(
            'explain_gap needs a criterion that compares rates, or "mean_score_parity"; got '
            f"{criterion!r}."
        )
    options.refuse_unused_cutoff()
    if not (isinstance(n_pairs, str) and n_pairs == "auto"):
        check_integer("n_pairs", n_pairs, 1, _MOST_PAIRS)
    metadata = RowMetadata(
        sensitive_features=sensitive_features,
        control_features=control_features,
        covariates=covariates,
        counts=counts,
        survey_weight=survey_weight,
        clusters=clusters,
    )
    inputs = read_fitted_model_inputs(estimator, X, y, sensitive_columns, metadata)
    _features_in_columns(X)
    predictions = ModelPredictions(estimator, X, inputs, options)
    (measured,) = Plan.for_model(predictions).measure(predictions)

    names = measured.data.sensitive_names
    check_reference_columns(reference, names)
    gaps, gap_rows, about_gaps = plan_gaps(measured, reference_for(reference, names))
    table, about_model = explain_gaps(
        predictions, measured, gaps, gap_rows, n_pairs, n_jobs, verbose
    )

    # An explanation shows nothing to be small, so it needs no note on why it could not.
    caveats = [each for each in measured.caveats if each.code != "group_not_compared"]
    caveats += [*about_gaps, *about_model]
    caveats += [each for each in measured.doubts() if each.code != "training_not_checked"]
    warn_about(caveats)
    return GapExplanation(
        table=table,
        gaps=gaps,
        criterion=measured.check.criterion.name,
        pos_label=measured.check.pos_label,
        notes=notes_of(caveats),
        alpha=options.alpha,
        _cutoff=measured.outputs.stored_cutoff,
    )


def explain_gaps(
    predictions: ModelPredictions,
    measured: Measurement,
    gaps: Table,
    gap_rows: list[GapRows],
    n_pairs: int | str,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> tuple[Table, list[Caveat]]:
    """The table of each feature's contribution to these gaps, and caveats about the model."""
    X = predictions.X
    features = _features_in_columns(X)
    options = measured.check.options
    groups = predictions.rows.sensitive if needs_groups(predictions.estimator) else None
    criterion = measured.check.criterion
    position = np.flatnonzero(measured.check.data.complete)
    score = measured.complete_outputs.score if criterion.needs_scores else None
    count = PairCount.of(n_pairs, len(gap_rows))
    # Pairs of recorded groups that are drawn by their decisions need no further adjustment.
    variates = np.empty((len(position), 0))
    if criterion.needs_scores or measured.data.has_probabilities:
        variates = control_variates(features, position, score, count.first)
    explainer = GapExplainer(
        decide=Decider.of(predictions.estimator, measured.outputs),
        X=X,
        features=features,
        groups=groups,
        position=position,
        code=measured.codes,
        score=score,
        variates=variates,
        design=measured.data.design,
    )
    explained, is_repeatable = explainer.explain(
        gap_rows, count, options.alpha, options.seed, n_jobs, verbose
    )

    # The true class and the group are listed only where they can play a part.
    players = {column: features.display_name(column) for column in range(features.n_columns)}
    if isinstance(criterion, RateCriterion) and criterion.event.depends_on_label:
        players[features.n_columns] = "(true class)"
    if groups:
        players[features.n_columns + 1] = "(group)"
    return _feature_table(gaps, explained, players), [] if is_repeatable else [_RANDOM_PREDICT]


def _feature_table(gaps: Table, explained: list[Contributions], players: dict[int, str]) -> Table:
    """A row for each gap and each of these players, which are given by position."""
    shown = list(players)
    return {
        "stratum": np.repeat(gaps["stratum"], len(shown)),
        "group": np.repeat(gaps["group"], len(shown)),
        "feature": np.tile(np.array(list(players.values()), dtype=object), len(explained)),
        "contribution": np.concatenate([each.mean[shown] for each in explained]),
        "std_error": np.concatenate([each.pairing_error[shown] for each in explained]),
        "sampling_error": np.concatenate([each.sampling_error[shown] for each in explained]),
    }


def _features_in_columns(X: Any) -> Features:
    features = read_features(X)
    if features.n_columns == 0:
        raise ValueError(
            f"explain_gap needs X with rows and columns; got a {type(X).__name__} that is not "
            "two-dimensional, such as a list of texts."
        )
    return features
