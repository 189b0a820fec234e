"""The steps of a fit that the classifier and ``FairRule.from_scores`` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, merge_caveats
from sklearn_wfair._inputs import read_gain
from sklearn_wfair._measure import Plan, Predictions
from sklearn_wfair._model import Partition
from sklearn_wfair._repair._caveats import column_caveats, repair_caveats
from sklearn_wfair._repair._effects import describe_columns, describe_effects, group_thresholds
from sklearn_wfair._repair._failure import final_failure
from sklearn_wfair._repair._learning import RepairRows
from sklearn_wfair._repair._objective import Objective, ScoreScale, cutoff_for_volume
from sklearn_wfair._repair._prepared_rows import PreparedRows
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._repair import Attempt, RepairProblem
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._scores import cutoff_at
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import SLOPE_DECIMALS, Cutoff, Scorecard, Tiers
from sklearn_wfair._threads import one_blas_thread
from sklearn_wfair._typing import TINY, Array, Floats, Ints


def selected_position(plan: Plan, classes: list[Any], settings: RepairSettings) -> int:
    """The position of the class that the rule selects."""
    labels = list(dict.fromkeys(check.pos_label for check in plan.checks))
    if len(labels) == 1:
        return classes.index(labels[0])
    if settings.tiers != [(None, None)]:
        raise ValueError(
            "threshold and selection_rate are about the requirements' pos_label, but they name "
            f"different ones: {labels}. Give them all the same pos_label."
        )
    return 1


@dataclass(frozen=True)
class Scored:
    """Every row's score of ``classes[position]``, and the cut-off in use.

    ``directions`` are the monotone columns, toward that class. ``reads`` says which of some columns
    of X, by position, change the score; None if unknown.
    """

    classes: list[Any]
    position: int
    score: Array
    cutoff: Cutoff
    source: str
    is_probability: bool
    caveats: list[Caveat]
    predictions: Predictions
    directions: dict[int, int]
    reads: Callable[[list[int], Ints], list[int]] | None = None


@dataclass(frozen=True)
class Fitted:
    """A rule, the figures for its reports, and what a fitted classifier shows of them."""

    tiers: Tiers
    figures: dict[str, Any]
    caveats: list[Caveat]
    thresholds: dict[Any, float] | None
    calibration_rows: Ints


@one_blas_thread()
def fit_rule(
    X: Any,
    plan: Plan,
    scored: Scored,
    settings: RepairSettings,
    other_rows: OtherRows | None,
    trained: Partition | None = None,
) -> Fitted:
    """Find and certify a rule. ``trained`` says which rows of X trained the classifier, if any."""
    rows = PreparedRows.of(X, plan, scored.score.astype(np.float64), settings, scored.directions)
    objectives = [_objective(scored, rows.everyone, settings, *tier) for tier in settings.tiers]

    # The best tier comes first, and those who pass it pass the others. All share alpha.
    best_first = np.lexsort(
        [[-o.cutoff.value for o in objectives], [o.budget(rows.everyone) or 0 for o in objectives]]
    )
    divided = RepairRows.of(rows, trained, other_rows)
    attempts: dict[int, Attempt] = {}
    better_tier = None
    for tier in best_first:
        attempts[tier] = RepairProblem(
            X=X,
            rows=divided,
            layout=rows.layout,
            group_layout=rows.group_layout,
            objective=objectives[tier],
            settings=settings,
            alpha=settings.options.alpha / len(objectives),
            better_tier=better_tier,
        ).solve()
        better_tier = attempts[tier].decisions
        if attempts[tier].failure and settings.on_failure == "raise":
            break
    failure = _why_not_certified(attempts, rows, settings)
    failure, doubts = final_failure(failure, scored.caveats, scored.predictions)
    about_failure = settings.failure_caveats(
        failure,
        attempts[tier].rates.count(attempts[tier].selected) if plan.has_probabilities else [],
    )

    in_order = [attempts[tier] for tier in range(len(objectives))]
    by_tier = list(map(partial(describe_effects, checks=plan.checks), in_order, objectives))
    cards = [_with_typical_points(attempt) for attempt in in_order]
    tiers = Tiers(cards, np.argsort(best_first).tolist())
    model_reads = None
    if scored.reads is not None:
        model_reads = scored.reads(sorted(rows.choice.revealing), rows.everyone.rows_in_X)
    columns = describe_columns(cards, rows.choice, model_reads)

    about_tiers = [
        (
            str(tier),
            repair_caveats(in_order[tier], objectives[tier], by_tier[tier], settings.options.alpha),
        )
        for tier in range(len(cards))
    ]
    caveats = [
        *about_failure,
        *merge_caveats(about_tiers, "In tier"),
        *doubts,
        *scored.caveats,
        *column_caveats(columns, rows.choice, rows.layout, settings),
    ]
    figures = {
        **by_tier[0],
        "other_tiers": by_tier[1:],
        "tier_ranks": tiers.ranks,
        "score": scored.source,
        "is_probability": scored.is_probability,
        **settings.certificate_figures(about_failure, columns, caveats),
    }

    thresholds = None
    if settings.use_groups and len(rows.everyone.groupings) == len(cards) == 1:
        names = plan.checks[0].data.group_names
        is_probability = scored.source != "decision_function"
        thresholds = group_thresholds(cards[0], names, scored.position, is_probability)
    assert rows.order is not None
    certifying = (
        np.sort(trained.held_out) if trained else rows.order.rows_of(in_order[0].rates.sample)
    )
    return Fitted(tiers, figures, caveats, thresholds, certifying)


def _why_not_certified(
    attempts: dict[int, Attempt], rows: PreparedRows, settings: RepairSettings
) -> str:
    """The first tier's failure, with the columns that could not help; empty if there is none."""
    for tier, attempt in attempts.items():
        if not attempt.failure:
            continue
        failure = f"In tier {tier}: {attempt.failure}" if settings.tiers[1:] else attempt.failure
        reads_columns = attempt.judge and not settings.use_groups and not settings.group_estimator
        return failure + (rows.left_out_in_words() if reads_columns else "")
    return ""


def _with_typical_points(attempt: Attempt) -> Scorecard:
    """The card with the mean points and score of those whom it selects."""
    sample = attempt.rates.sample
    weight = sample.mass * attempt.selected
    weight /= max(weight.sum(), TINY)
    typical = []
    if attempt.judge is not None:
        evidence = attempt.judge.evidence
        totals = np.column_stack([weight, weight * sample.score])
        by_entry = dict(zip(map(id, evidence.terms), evidence.totals_by_term(totals), strict=True))
        units = 10.0 ** np.array([attempt.card.decimals, SLOPE_DECIMALS])
        typical = [
            (by_entry[id(term)] * amounts / units).sum() for term, amounts in attempt.card.parts
        ]
    means = [*typical, weight @ sample.score]
    return replace(attempt.card, typical=tuple(float(f"{mean:.9g}") for mean in means))


def _objective(
    scored: Scored,
    everyone: Sample,
    settings: RepairSettings,
    threshold: float | None,
    selection_rate: float | str | None,
) -> Objective:
    cutoff = scored.cutoff
    if threshold is not None:
        if scored.source == "predict_proba" and not 0 <= threshold <= 1:
            raise ValueError(f"threshold is on a probability, from 0 to 1; got {threshold!r}.")
        cutoff = cutoff_at(threshold, scored.score)
    elif isinstance(selection_rate, float) and settings.tiers[1:]:
        cutoff = cutoff_for_volume(everyone.score, everyone.mass, selection_rate)

    order = [1 - scored.position, scored.position]
    gain = None
    if settings.gain is not None:
        gain = _read_gain(settings.gain, scored.classes)[np.ix_(order, order)]
    objective = Objective(
        classes=[scored.classes[position] for position in order],
        cutoff=cutoff,
        scale=ScoreScale.of(everyone, scored.is_probability),
        selection_rate=selection_rate,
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
