"""How well a score predicts in each group: the performance table and calibration curves."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import ScoredRows, Strata, Window
from sklearn_wfair._inference import (
    GroupEstimates,
    are_decisions,
    are_probabilities,
    auc_estimates,
    event_rates,
    mean_estimates,
    ratio_estimates,
    why_no_ratio,
)
from sklearn_wfair._inputs import Grouping, RowInputs, plain_name, score_margin
from sklearn_wfair._measure import Measurement, Plan, Predictions
from sklearn_wfair._review._calibration import calibration_curves, calibration_slopes, has_log_odds
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Bools, Floats, Ints, Table

_OF_CLASSIFIERS = (
    "prevalence",
    "auc",
    "observed_over_expected",
    "calibration_slope",
    "brier",
    "net_benefit",
)
_OF_REGRESSORS = (
    "mean_outcome",
    "mean_prediction",
    "observed_over_expected",
    "mean_absolute_error",
)
# More curves than this cannot be told apart in one plot.
_MOST_CURVES = 8
_USUAL_THRESHOLD = 0.5
_SINGLE_ROUNDING = float(np.finfo(np.float32).eps)
_ENDINGS = ("", "_low", "_high")

# A value for each group, with its lower and upper limits.
_Measure = tuple[Floats, Floats, Floats]


@dataclass(frozen=True)
class _Decisions:
    """Who is selected, and the probability at which selecting someone breaks even."""

    selected: Bools
    threshold: float


@dataclass(frozen=True)
class _Attribute:
    """The ``rows`` that have a group under one attribute, and their positions among all rows."""

    name: str
    groups: Grouping
    used: Ints
    rows: ScoredRows


def review_performance(
    predictions: Predictions, tests: list[Measurement], plan: Plan
) -> tuple[Table | None, dict[str, Any] | None, list[Caveat]]:
    """The table and curves, if there are labels and either probabilities or predicted amounts.

    Net benefit is stated at the cut-off of the first of the ``tests`` that has decisions.
    """
    labels = plan.rows.labels
    if labels is None or labels.missing.all():
        return None, None, []
    on_scores_first = sorted(tests, key=lambda test: not test.check.criterion.needs_scores)
    predicted = predictions.probabilities([test.outputs for test in on_scores_first])
    if predicted is None or predicted.score is None:
        return None, None, []
    is_binary = labels.amounts is None
    if is_binary and not are_fractions(predicted.score):
        return None, None, []

    threshold, selected = _reviewed_decisions(predictions, tests, predicted.pos_label)
    outcome = labels.as_numbers(predicted.pos_label)
    table, curves, caveats = performance(
        predicted.score,
        outcome,
        is_binary,
        plan.rows,
        alpha=plan.options.alpha,
        threshold=threshold,
        selected=selected,
    )
    if not len(table["n"]):
        return None, None, caveats
    return table, curves and {"event": predicted.pos_label, **curves}, caveats


def _reviewed_decisions(
    predictions: Predictions, tests: list[Measurement], event: Any
) -> tuple[float | None, Bools | None]:
    """A threshold of the review, and who is predicted to have the event, where they exist."""
    is_binary = len(predictions.classes) == 2
    for outputs in (test.outputs for test in tests if test.outputs.has_decisions):
        if outputs.pos_label == event and not outputs.selects_low:
            return outputs.threshold, outputs.selected
        if is_binary:
            return outputs.threshold, ~outputs.selected
    cutoff = predictions.options.cutoffs[0]
    if cutoff.is_own and not (is_binary and predictions.predicted):
        return None, None
    outputs = predictions.decisions(event, cutoff)
    return outputs.threshold, outputs.selected


def performance(
    score: Floats,
    outcome: Floats,
    is_binary: bool,
    inputs: RowInputs,
    *,
    alpha: float,
    threshold: float | None,
    selected: Bools | None,
) -> tuple[Table, dict[str, Any] | None, list[Caveat]]:
    """A row for each attribute and group, the calibration curves, and notes on both.

    Rows whose ``outcome`` is NaN are left out, and so are those whose group is missing. There are
    curves only if the scores are probabilities. Other scores of a classifier have only an AUC.
    """
    score = score.astype(np.float64, copy=False)
    is_known = np.isfinite(outcome) & np.isfinite(score)
    if inputs.design.mass is not None:
        is_known &= inputs.design.mass > 0
    has_probabilities = is_binary and are_fractions(score[is_known])
    decisions = _decisions(score, threshold, selected) if has_probabilities else None

    names = _OF_CLASSIFIERS if is_binary else _OF_REGRESSORS

    by_score = np.flatnonzero(is_known)
    by_score = by_score[np.argsort(score[by_score])]

    def arrange(attribute: tuple[str, Grouping]) -> _Attribute:
        """Sort the rows by group and then by score, which makes every later step quicker."""
        name, groups = attribute
        used = by_score[groups.codes[by_score] >= 0]
        # NumPy sorts small integers in linear time.
        codes = groups.codes[used].astype(np.min_scalar_type(len(groups.names)))
        used = used[np.argsort(codes, kind="stable")]
        groups = groups.take(used).only_groups_of(np.ones(len(used), dtype=bool))
        rows = ScoredRows(
            score=score[used],
            outcome=outcome[used],
            is_binary=is_binary,
            subgroup=groups.codes.astype(np.intp),
            strata=Strata(np.zeros(len(groups.names), dtype=np.intp)),
            design=inputs.design.take(used).normalized(),
        )
        return _Attribute(name, groups, used, rows)

    known = [each for each in _attributes(inputs) if (is_known & (each[1].codes >= 0)).any()]
    attributes = map_over_rows(arrange, known, len(score))

    # Each step of each attribute is a task of its own, so that threads share the work evenly.
    steps: list[Callable[[_Attribute], Any]] = [
        lambda each: (_ranking if is_binary else _amounts)(each.rows, alpha)
    ]
    if decisions is not None:
        steps += [
            lambda each: _probabilities(
                each.rows, replace(decisions, selected=decisions.selected[each.used]), alpha
            ),
            lambda each: _curves(each.name, each.groups, each.rows, alpha),
        ]
    tasks = [partial(step, each) for each in attributes for step in steps]
    results = iter(map_over_rows(operator.call, tasks, len(score)))

    parts = []
    curves = []
    caveats = []
    for each in attributes:
        measures = next(results)
        if decisions is not None:
            measures |= next(results)
            curves.append(next(results))
        if "auc" in measures:
            caveats += _without_auc(each.name, each.groups, measures["auc"][0])
        parts.append(_columns(each.name, each.groups, each.rows, measures, names))
    caveats += _notes(score[is_known], outcome[is_known], is_binary, has_probabilities, inputs)
    headers = ["grouping", "group", "n", *(name + end for name in names for end in _ENDINGS)]
    table = {
        header: np.concatenate([part[header] for part in parts]) if parts else np.empty(0)
        for header in headers
    }
    if decisions is None or not curves:
        return table, None, caveats
    return table, {"threshold": decisions.threshold, "attributes": curves}, caveats


def are_fractions(score: Floats) -> bool:
    """Whether a classifier's scores lie in [0, 1], and are more than its decisions."""
    return len(score) > 0 and are_probabilities(score) and not are_decisions(score)


def _attributes(inputs: RowInputs) -> list[tuple[str, Grouping]]:
    """Each sensitive column's name and groups, but for those known only as probabilities."""
    alone = replace(inputs, labels=None, controls=[])
    prepared = [
        alone.prepare(as_groups=True, needs_labels=False, nan_policy="omit", by=(position,))
        for position, column in enumerate(inputs.sensitive)
        if column.is_definite
    ]
    return [(data.sensitive_names[0], data.groups) for data in prepared]


def _decisions(score: Floats, threshold: float | None, selected: Bools | None) -> _Decisions:
    stated = _USUAL_THRESHOLD if threshold is None else float(threshold)
    if selected is None:
        return _Decisions(score_margin(score, stated) > 0, stated)
    # Decisions that follow the scores show their cut-off, which a tuned model does not state.
    below = float(np.nanmax(score[~selected], initial=0))
    above = float(np.nanmin(score[selected], initial=1))
    for candidate in (stated, 1 - stated, (below + above) / 2):
        # A threshold may be stated for the other class, and scores in single precision.
        if below - _SINGLE_ROUNDING <= candidate <= above + _SINGLE_ROUNDING:
            return _Decisions(selected, candidate)
    return _Decisions(selected, stated)


def _with_limits(estimates: GroupEstimates, alpha: float, most: float = np.inf) -> _Measure:
    low, high = estimates.intervals(alpha)
    return estimates.value, low, np.minimum(high, most)


def _ranking(rows: ScoredRows, alpha: float) -> dict[str, _Measure]:
    assert rows.outcome is not None
    measures = {"prevalence": _with_limits(event_rates(rows.outcome == 1, rows), alpha)}
    if not are_decisions(rows.score):
        measures["auc"] = _with_limits(auc_estimates(rows, Window()), alpha)
    return measures


def _probabilities(rows: ScoredRows, decisions: _Decisions, alpha: float) -> dict[str, _Measure]:
    assert rows.outcome is not None
    squared_error = (rows.outcome - rows.score) ** 2
    measures = {
        "observed_over_expected": _with_limits(ratio_estimates(rows), alpha),
        "calibration_slope": calibration_slopes(rows, alpha),
        "brier": _with_limits(mean_estimates(squared_error, rows), alpha, most=1),
    }
    if 0 <= decisions.threshold < 1:
        # Acting at this threshold means that a false positive costs its odds in true positives.
        odds = decisions.threshold / (1 - decisions.threshold)
        benefit = np.where(decisions.selected, np.where(rows.outcome == 1, 1.0, -odds), 0.0)
        means = mean_estimates(benefit, rows, floor=-odds)
        measures["net_benefit"] = _with_limits(means, alpha, most=1)
    return measures


def _amounts(rows: ScoredRows, alpha: float) -> dict[str, _Measure]:
    assert rows.outcome is not None
    values = {
        "mean_outcome": rows.outcome,
        "mean_prediction": rows.score,
        "mean_absolute_error": np.abs(rows.outcome - rows.score),
    }
    estimates = {name: mean_estimates(each, rows) for name, each in values.items()}
    if not why_no_ratio(rows.outcome):
        estimates["observed_over_expected"] = ratio_estimates(rows)
    return {name: _with_limits(each, alpha) for name, each in estimates.items()}


def _columns(
    attribute: str,
    groups: Grouping,
    rows: ScoredRows,
    measures: dict[str, _Measure],
    names: tuple[str, ...],
) -> Table:
    n_groups = len(groups.names)
    columns: Table = {
        "grouping": np.full(n_groups, attribute, dtype=object),
        "group": np.fromiter(groups.names, object, n_groups),
        "n": np.rint(rows.subgroup_people).astype(np.int64),
    }
    absent = np.full((len(_ENDINGS), n_groups), np.nan)
    for name in names:
        for ending, column in zip(_ENDINGS, measures.get(name, absent), strict=True):
            columns[name + ending] = column
    return columns


def _curves(attribute: str, groups: Grouping, rows: ScoredRows, alpha: float) -> dict[str, Any]:
    largest = np.sort(np.argsort(-rows.subgroup_people, kind="stable")[:_MOST_CURVES])
    points = calibration_curves(rows, largest, alpha)
    return {
        "grouping": attribute,
        "n_groups": len(groups.names),
        "curves": [
            {"group": groups.names[code], "points": own}
            for code, own in zip(largest, points, strict=True)
        ],
    }


def _without_auc(attribute: str, groups: Grouping, auc: Floats) -> list[Caveat]:
    lacking = [plain_name(groups.names[code]) for code in np.flatnonzero(np.isnan(auc))]
    if not lacking:
        return []
    text = (
        f"The performance table has no AUC or calibration slope for {listing(lacking)} of "
        f"{attribute}, for want of events or of non-events."
    )
    return [Caveat(text)]


def _notes(
    score: Floats, outcome: Floats, is_binary: bool, has_probabilities: bool, inputs: RowInputs
) -> list[Caveat]:
    texts = []
    if has_probabilities and not has_log_odds(score).all():
        texts.append(
            "Calibration slopes leave out predictions of exactly 0 or 1, which have no log-odds."
        )
    if not is_binary and len(outcome) and (problem := why_no_ratio(outcome)):
        texts.append(f"The performance table has no observed-to-expected ratio: {problem}.")
    if len(inputs.definite_columns) < len(inputs.sensitive):
        texts.append("The performance table leaves out groups that are known as probabilities.")
    return [Caveat(text) for text in texts]
