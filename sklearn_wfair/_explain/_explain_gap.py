"""Which features carry the gap between groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._explain._contributions import Contributions
from sklearn_wfair._explain._explainer import GapExplainer
from sklearn_wfair._explain._format import store_explanation
from sklearn_wfair._explain._gaps import plan_gaps
from sklearn_wfair._explain._page import explanation_document
from sklearn_wfair._explain._plot import GapExplanationDisplay
from sklearn_wfair._inputs import ModelOutputs, RowMetadata, positive_class, read_features
from sklearn_wfair._measure import (
    Options,
    check_reference_columns,
    complete_rows,
    count_rows,
    omission_caveats,
    omitted_rows_note,
    reference_for,
    selection_caveats,
    uneven_group_caveats,
)
from sklearn_wfair._model import ModelInputs, read_decisions, read_fitted_model_inputs, with_groups
from sklearn_wfair._options import check_integer, defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import confusion_codes, rate_criterion
from sklearn_wfair.exceptions import FairnessWarning

_MOST_PAIRS = 10_000_000
_FEW_CLUSTERS = Caveat(
    "Some group has too few clusters, or a few hold most of its rows, so its sampling errors are "
    "rough.",
    FairnessWarning,
)
_RANDOM_PREDICT = Caveat(
    "predict gave different decisions for the same row. Its randomness is credited to the "
    "features, even to those that it does not use.",
    FairnessWarning,
)


@dataclass(frozen=True, eq=False, repr=False)
class GapExplanation(Reportable):
    """Each feature's part in each group's gap. Returned by `explain_gap`.

    It describes the model, not the causes of the gap.

    Attributes
    ----------
    table : dict of arrays
        A row for each ``stratum``, ``group`` and ``feature``, with its ``contribution``. A group's
        contributions add up to its gap. Judge one by its ``sampling_error``, the standard error
        over other samples of people. ``std_error`` is the part of that which comes from the random
        pairing, and falls with ``n_pairs``.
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

    def to_dict(self) -> dict[str, Any]:
        """Everything that the reports show, as strict JSON types with no per-row data."""
        return store_explanation(vars(self))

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
    criterion: str = "demographic_parity",
    reference: Any = "highest",
    pos_label: Any = None,
    n_pairs: int = 10_000,
    control_features: Any = None,
    sensitive_columns: Any = None,
    counts: Any = None,
    survey_weight: Any = None,
    clusters: Any = None,
    min_group_size: float | None = None,
    alpha: float = defaults.ALPHA,
    nan_policy: str = defaults.NAN_POLICY,
    n_jobs: int | None = None,
    verbose: int = 0,
    random_state: Any = defaults.RANDOM_STATE,
) -> GapExplanation:
    """Divide each group's gap among the features, by their Shapley values.

    A row of the group is paired with a row of the reference group. Its features are replaced by
    the other's in a random order, and each change of decision is credited to the feature just
    replaced. A feature carries the gap if it differs between the groups and the model uses it.

    This describes the model, not causes, and it asks the model about mixed rows that may be
    unlike any real one.

    Parameters
    ----------
    estimator : fitted classifier
        Only its ``predict`` is used. It is not changed.
    X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
        The rows, as the classifier takes them.
    y : array-like of shape (n_samples,), optional
        The true classes. Demographic parity does not need them.
    sensitive_features : array-like of shape (n_samples,) or (n_samples, k)
        Each row's group. Several columns mean their intersections.
    criterion : str, default="demographic_parity"
        Any rate criterion. Accuracy and the predictive values also differ with the groups' true
        classes, whose part is listed as the feature ``"(true class)"``.
    reference : {"highest", "lowest"} or a group, default="highest"
        The group with which the others are compared: the one with the highest or lowest rate in
        each stratum (the largest of ties), or a named one. A gap is the reference's rate minus the
        group's.
    pos_label : label, optional
        The decision whose rates are compared. The default is the second of two classes.
    n_pairs : int, default=10_000
        About how many pairs to draw for each gap. Each costs one prediction for each column in
        which its rows differ.
    control_features : array-like of shape (n_samples,) or (n_samples, k), optional
        Compare groups only within each value.
    sensitive_columns : str, int, list or callable, optional
        The columns of X that hold the groups, in place of ``sensitive_features``.
    counts : array-like of shape (n_samples,), optional
        How many people each row stands for.
    survey_weight : array-like of shape (n_samples,), optional
        Sampling weights for the rates.
    clusters : array-like of shape (n_samples,), optional
        An id for rows that are not independent. It changes the sampling errors only.
    min_group_size : int or float, optional
        A count, or a share under 1. Smaller groups are left out, and are never the reference.
    alpha : float, default=0.05
        A gap whose p-value is above this may be noise, and the reports do not divide it up.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose group, control value or needed label is missing.
    n_jobs : int, optional
        The number of joblib workers. The result does not depend on it.
    verbose : int, default=0
        Show a progress bar if positive.
    random_state : int, random generator or None, default=0
        Seeds the pairs and the orders.

    Returns
    -------
    GapExplanation
        With ``table``, ``gaps``, and the outputs of every result.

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
    options = Options.check(
        criterion=criterion,
        alpha=alpha,
        nan_policy=nan_policy,
        random_state=random_state,
        min_group_size=min_group_size,
    )
    if options.criterion.kind != "rate":
        raise ValueError(f"explain_gap needs a criterion that compares rates; got {criterion!r}.")
    rates = rate_criterion(options.criterion, "explain_gap")
    check_integer("n_pairs", n_pairs, 1, _MOST_PAIRS)
    metadata = RowMetadata(
        sensitive_features=sensitive_features,
        control_features=control_features,
        counts=counts,
        survey_weight=survey_weight,
        clusters=clusters,
    )
    inputs = read_fitted_model_inputs(estimator, X, y, sensitive_columns, metadata)
    features = read_features(X)
    if features.n_columns == 0:
        raise ValueError(
            f"explain_gap needs X with rows and columns; got a {type(X).__name__} that is not "
            "two-dimensional, such as a list of texts."
        )

    # Count the rows as an audit would, and pick the gaps.
    given = options.prepare(inputs.rows)
    decisions = _decisions(estimator, X, inputs, pos_label, options.seed)
    outputs, data = complete_rows(decisions, given)
    counted = count_rows(outputs, data, options)
    positive = None
    if data.labels and rates.needs_labels:
        positive = data.labels.equal_to(outputs.pos_label)
    code = confusion_codes(outputs.selected, positive)
    check_reference_columns(reference, data.sensitive_names)
    own_reference = reference_for(reference, data.sensitive_names)
    gaps, gap_rows, about_gaps = plan_gaps(counted, data, code, own_reference, options.alpha)
    caveats = [*given.caveats, *omission_caveats(counted.subgroups), *about_gaps]
    caveats += omitted_rows_note(given, options)
    caveats += selection_caveats(decisions, given, rates)
    caveats += uneven_group_caveats(decisions, given, rates)
    if counted.groups.estimates.has_too_few_clusters().any():
        caveats.append(_FEW_CLUSTERS)

    groups = inputs.rows.sensitive if needs_groups(estimator) else None
    position = np.flatnonzero(given.complete)
    explainer = GapExplainer(
        estimator, outputs.pos_label, X, features, groups, position, code, data.design
    )
    explained, is_repeatable = explainer.explain(
        gap_rows, n_pairs, options.alpha, options.seed, n_jobs, verbose
    )
    if not is_repeatable:
        caveats.append(_RANDOM_PREDICT)

    # The true class and the group are listed only where they can play a part.
    players = {column: features.display_name(column) for column in range(features.n_columns)}
    if rates.event.depends_on_label:
        players[features.n_columns] = "(true class)"
    if groups:
        players[features.n_columns + 1] = "(group)"
    warn_about(caveats)
    return GapExplanation(
        table=_feature_table(gaps, explained, players),
        gaps=gaps,
        criterion=rates.name,
        pos_label=outputs.pos_label,
        notes=tuple(caveat.text for caveat in caveats),
        alpha=options.alpha,
    )


def _decisions(
    estimator: Any, X: Any, inputs: ModelInputs, pos_label: Any, seed: int
) -> ModelOutputs:
    model = with_groups(estimator, inputs.rows.sensitive, seed)
    predicted, classes = read_decisions(model, X, inputs.rows.labels)
    pos_label = positive_class(classes, pos_label)
    selected = predicted.equal_to(pos_label)
    return ModelOutputs(selected, np.ones(len(selected)), pos_label)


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
