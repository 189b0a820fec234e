"""The steps of a fit that the classifier and ``FairRule.from_scores`` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, ruled_out
from sklearn_wfair._inputs import (
    MAX_GROUPS,
    Column,
    Grouping,
    RowInputs,
    TooManyLevelsError,
    column_names,
    read_gain,
    spelling_key,
)
from sklearn_wfair._measure import Plan, Predictions
from sklearn_wfair._model import Partition
from sklearn_wfair._repair._caveats import repair_caveats
from sklearn_wfair._repair._columns import (
    ColumnChoice,
    FeatureColumn,
    choose_columns,
    named_positions,
)
from sklearn_wfair._repair._effects import describe_columns, describe_effects, group_thresholds
from sklearn_wfair._repair._failure import missing_evidence
from sklearn_wfair._repair._objective import Objective, ScoreScale
from sklearn_wfair._repair._repair import Attempt, RepairProblem
from sklearn_wfair._repair._sample import CanonicalOrder, Sample
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import ColumnLayout, Cutoff, GroupLayout, Scorecard, plain_value
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError


def selected_position(plan: Plan, classes: list[Any], settings: RepairSettings) -> int:
    """The position of the class that the rule selects."""
    labels = list(dict.fromkeys(check.pos_label for check in plan.checks))
    if len(labels) == 1:
        return classes.index(labels[0])
    for name in ("threshold", "selection_rate"):
        if getattr(settings, name) is not None:
            raise ValueError(
                f"{name} is about the requirements' pos_label, but they name different ones: "
                f"{labels}. Give them all the same pos_label."
            )
    return 1


@dataclass(frozen=True)
class Scored:
    """Every row's score of ``classes[position]``, and the cut-off in use.

    ``reads`` says which of some columns of X, by position, change the score; None if unknown.
    """

    classes: list[Any]
    position: int
    score: Floats
    cutoff: Cutoff
    source: str
    is_probability: bool
    caveats: list[Caveat]
    predictions: Predictions
    reads: Callable[[list[int], Ints], list[int]] | None = None


@dataclass(frozen=True)
class Fitted:
    """A rule, the figures for its reports, and what a fitted classifier shows of them."""

    card: Scorecard
    figures: dict[str, Any]
    caveats: list[Caveat]
    thresholds: dict[Any, float] | None
    calibration_rows: Ints


def fit_rule(
    X: Any,
    columns: list[FeatureColumn],
    plan: Plan,
    scored: Scored,
    settings: RepairSettings,
    trained: Partition | None = None,
) -> Fitted:
    """Find and certify a rule. ``trained`` says which rows of X trained the classifier, if any."""
    checks = plan.checks
    order = CanonicalOrder.of(X, columns, checks, scored.score)
    everyone = order.merged(scored.score)
    layout = ColumnLayout() if X is None else ColumnLayout.of(X)
    group_layout = GroupLayout.of(plan, layout)
    if settings.use_groups:
        group_layout = replace(group_layout, unlike_X=_unlike_X(plan.given.sensitive, columns))
    choice = choose_columns(
        columns=[column.take(everyone.rows_in_X) for column in order.columns],
        people=everyone.people,
        clusters=everyone.design.clusters,
        groupings=_protected_groupings(plan.rows, everyone),
        holding=_columns_by_name(layout, group_layout),
        named=named_positions(settings.adjust_columns, X),
    )
    objective = _objective(scored, everyone, settings)
    attempt = RepairProblem(
        X=X,
        everyone=everyone,
        trained=trained and order.merged_partition(trained),
        columns=choice.usable,
        layout=layout,
        group_layout=group_layout,
        objective=objective,
        settings=settings,
    ).solve()
    doubts = [] if attempt.failure else scored.predictions.training_caveats
    if ruled_out(doubts):
        attempt = replace(attempt, failure=missing_evidence(doubts))
        doubts = []
    if attempt.failure and settings.on_failure == "raise":
        raise NoFairModelError(f"No repair could be certified. {attempt.failure}")

    model_reads = None
    if scored.reads is not None:
        model_reads = scored.reads(sorted(choice.revealing), everyone.rows_in_X)
    figures = describe_effects(attempt, objective, checks, settings)
    figures["columns"] = describe_columns(attempt, choice, model_reads, settings)
    figures["score"] = scored.source
    caveats = [
        *_failure_caveats(attempt),
        *repair_caveats(attempt, objective, figures),
        *doubts,
        *scored.caveats,
        *_column_caveats(figures["columns"], choice, layout, settings),
    ]
    caveats = list(dict.fromkeys(caveats))
    figures["notes"] = [caveat.text for caveat in caveats]
    figures["warnings"] = [caveat.text for caveat in caveats if caveat.category]

    thresholds = None
    if settings.use_groups and len(everyone.groupings) == 1:
        thresholds = group_thresholds(
            attempt.card,
            checks[0].data.group_names,
            scored.position,
            scored.source != "decision_function",
        )
    rows = order.rows_of(attempt.rates.sample)
    if trained is not None:
        rows = np.sort(trained.held_out)
    return Fitted(attempt.card, figures, caveats, thresholds, rows)


def _objective(scored: Scored, everyone: Sample, settings: RepairSettings) -> Objective:
    order = [1 - scored.position, scored.position]
    gain = None
    if settings.gain is not None:
        gain = _read_gain(settings.gain, scored.classes)[np.ix_(order, order)]
    objective = Objective(
        classes=[scored.classes[position] for position in order],
        cutoff=scored.cutoff,
        scale=ScoreScale.of(everyone, scored.is_probability),
        selection_rate=settings.selection_rate,
        gain=gain,
    )
    if gain is not None and objective.outcomes(everyone) is None:
        raise ValueError("gain needs the true classes, but none were given.")
    if gain is not None and settings.options.nan_policy == "raise":
        assert everyone.labels is not None
        if n_missing := everyone.design.n_people(everyone.labels.missing):
            raise ValueError(
                f"gain needs the true classes, but {n_missing:,} are missing. With "
                'nan_policy="omit", the gain is judged on the other rows.'
            )
    return objective


def _read_gain(gain: Any, classes: list[Any]) -> Floats:
    matrix = read_gain(gain, classes)
    if np.trace(matrix) <= np.trace(np.fliplr(matrix)):
        raise ValueError(
            f"gain={matrix.tolist()} values wrong decisions at least as much as right ones. It "
            "must be laid out as confusion_matrix: a row for each true class and a column for each "
            f"decision, both in the order {classes}. Write a cost as a negative gain."
        )
    return matrix


def _protected_groupings(inputs: RowInputs, everyone: Sample) -> dict[str, Grouping]:
    """Every sensitive column, whether or not a requirement is about it, and the intersections."""
    groupings = {}
    for name, column in zip(column_names(inputs.sensitive), inputs.sensitive, strict=True):
        try:
            grouping = Grouping(*column.factorize(MAX_GROUPS))
        except TooManyLevelsError:  # A continuous attribute has no groups to reveal.
            continue
        groupings[name] = grouping.take(everyone.rows_in_X)
    for check in everyone.checks:
        groupings[" and ".join(check.data.sensitive_names)] = check.data.groups
    return groupings


def _columns_by_name(layout: ColumnLayout, groups: GroupLayout) -> dict[int, list[str]]:
    """The columns of X that have the name of a sensitive column."""
    if not (groups.are_in_X or (layout.has_names and groups.has_names)):
        return {}
    return {layout.position_of[name]: [name] for name in groups.names if name in layout.position_of}


def _unlike_X(sensitive: list[Column], columns: list[FeatureColumn]) -> tuple[str, ...]:
    """The attributes that come from a column of X and keep its name, as ``age < 25`` does."""
    # SQL ignores the case of names.
    by_name = {column.name.lower(): column for column in columns}
    unlike = []
    for name, attribute in zip(column_names(sensitive), sensitive, strict=True):
        column = by_name.get(name.lower())
        if column is None:
            continue
        codes, levels = attribute.factorize(len(column.codes))
        # The code of a missing value is -1, which picks the last entry.
        groups, values = (
            np.array([*(spelling_key(plain_value(each)) for each in own), ""], dtype=object)
            for own in (levels, column.levels)
        )
        if (groups[codes] != values[column.codes]).any():
            unlike.append(name)
    return tuple(unlike)


def _failure_caveats(attempt: Attempt) -> list[Caveat]:
    text = f"No repair could be certified, so the nearest was taken. {attempt.failure}"
    return [Caveat(text, FairnessWarning)] if attempt.failure else []


def _column_caveats(
    columns: dict[str, Any], choice: ColumnChoice, layout: ColumnLayout, settings: RepairSettings
) -> list[Caveat]:
    caveats = []
    if columns["model_reads"]:
        names = listing([repr(name) for name in columns["model_reads"]])
        caveats.append(
            Caveat(
                f"The model itself reads {names}, from which some people's group can be told. No "
                "adjustment undoes that: "
                "retrain it without them if decisions must not depend on them."
            )
        )
    if settings.group_estimator is not None and not settings.use_groups:
        if choice.revealing:
            described = [
                f"{layout.names[position]!r} reveals {listing(attributes)}"
                for position, attributes in sorted(choice.revealing.items())
            ]
            text = f"group_estimator gets all of X, in which {listing(described)}."
            caveats.append(Caveat(text, FairnessWarning))
        return caveats
    proxies = [
        f"{layout.names[position]!r} (for {listing(attributes)})"
        for position, attributes in sorted(choice.strong_proxies.items())
        if layout.names[position] in columns["read"]
    ]
    if proxies:
        caveats.append(
            Caveat(
                f"Points go to strong proxies, from which most people's group can be told: "
                f"{listing(proxies)}. To keep them out, list the other columns in adjust_columns."
            )
        )
    if settings.use_groups and columns["read"]:
        caveats.append(
            Caveat(
                "Thresholds on the classifier's scores alone were not enough, as happens with "
                "tied scores or equalized odds. Small points from a second model of the label, "
                "trained on other rows, help to order the rows."
            )
        )
    return caveats if settings.use_groups and not columns["read"] else caveats + choice.caveats
