"""From scores to a certified rule that changes them.

1. Test the scores as they are. If they pass, they are the result.
2. If calibration is required, give each group a shift and a slope.
3. If parity is required, search for the weakest maps or points that certify every requirement.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._measure import Check, Plan, Predictions
from sklearn_wfair._model import Partition
from sklearn_wfair._repair._alpha import WITHOUT_PROXIES
from sklearn_wfair._repair._caveats import column_caveats
from sklearn_wfair._repair._effects import describe_columns
from sklearn_wfair._repair._evidence import Evidence, group_term
from sklearn_wfair._repair._failure import final_failure, missing_evidence
from sklearn_wfair._repair._learning import RepairRows
from sklearn_wfair._repair._of_scores._barycentre import BarycentreProgram
from sklearn_wfair._repair._of_scores._effects import describe_score_effects
from sklearn_wfair._repair._of_scores._failure import why_not_certified, why_useless
from sklearn_wfair._repair._of_scores._recalibration import recalibration
from sklearn_wfair._repair._of_scores._search import ScoreCandidate, weakest_certified
from sklearn_wfair._repair._of_scores._tilt import TiltProgram
from sklearn_wfair._repair._prepared_rows import PreparedRows
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._required_rates import blocking
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._settings import CALIBRATION_CRITERIA, RepairSettings
from sklearn_wfair._repair._table import SLOPE_DECIMALS, Cutoff, Link, Scorecard, ScoreTransform
from sklearn_wfair._threads import one_blas_thread
from sklearn_wfair._typing import Array, Floats, Ints

# The shares of alpha for the scores as they are, and for a search. Points from proxies get less,
# since their search also tends to stop at a lucky rule.
_FIRST_LOOK = 0.2
_WITH_GROUPS = 0.8
_WITH_PROXIES = 0.7
_LINK_DECIMALS = 6
# Points without a link have this many digits of the scores' standard deviation.
_DIGITS = 6


@dataclass(frozen=True)
class ScoresToRepair:
    """``reads`` says which of some columns of X change the score; None if that is unknown."""

    score: Floats
    link: Link
    caveats: list[Caveat]
    predictions: Predictions
    directions: dict[int, int]
    reads: Callable[[list[int], Ints], list[int]] | None = None


def link_of(score: Array, *, could_be_probability: bool) -> Link:
    if could_be_probability and score.min() >= 0 and score.max() <= 1:
        return "logit"
    return "log" if score.min() >= 0 else "identity"


@one_blas_thread()
def fit_score_rule(
    X: Any,
    plan: Plan,
    given: ScoresToRepair,
    settings: RepairSettings,
    other_rows: OtherRows | None,
    trained: Partition | None = None,
) -> tuple[ScoreTransform, dict[str, Any], list[Caveat]]:
    """Give the rule, the figures for its reports, and its caveats."""
    _refuse_unfit(X, plan, given, settings)
    if settings.use_groups:
        prepared = PreparedRows.for_groups_alone(X, plan, given.score)
    else:
        prepared = PreparedRows.of(X, plan, given.score, settings, given.directions)
    rows = RepairRows.of(prepared, trained, other_rows)
    sample = _under_own_scores(rows.held_out)
    alpha = settings.options.alpha

    decimals = _LINK_DECIMALS
    if given.link == "identity":
        decimals = max(_DIGITS - int(np.ceil(np.log10(sample.score.std() or 1))), 0)
    card = Scorecard(
        (), np.empty((0, 2)), decimals, Cutoff(0.0), prepared.layout, prepared.group_layout
    )
    unchanged = ScoreTransform(given.link, card)
    chosen = before = ScoreCandidate.of(
        unchanged, sample.score, sample.score, sample, _FIRST_LOOK * alpha
    )
    failure = _obstacles(before)
    if (
        not any(each.rules_out == RulesOut.GATES for each in _caveats(before))
        and not before.is_certified
    ):
        level = alpha * (_WITH_GROUPS if settings.use_groups else _WITH_PROXIES)
        chosen, about_search = _repaired(
            replace(before, alpha=level), rows, plan, prepared, settings
        )
        failure = failure or about_search
    failure, doubts = final_failure(failure, given.caveats, given.predictions)
    about_failure = settings.failure_caveats(failure, chosen.measurements)

    transform = chosen.transform
    if not transform.maps:
        transform = replace(transform, card=transform.card.tidied())
    model_reads = given.reads and given.reads(sorted(prepared.choice.revealing), sample.rows_in_X)
    columns = describe_columns([transform.card], prepared.choice, model_reads)
    figures, about_effects = describe_score_effects(before, chosen, sample, plan.checks)
    caveats = [
        *about_failure,
        *(each for each in _caveats(before) if not each.rules_out and each.code != "rows_if_alike"),
        *about_effects,
        *doubts,
        *given.caveats,
        *column_caveats(columns, prepared.choice, prepared.layout, settings),
    ]
    figures |= settings.certificate_figures(about_failure, columns, caveats)
    return transform, figures | {"is_probability": given.link == "logit"}, caveats


def _under_own_scores(sample: Sample) -> Sample:
    return replace(sample, checks=sample.checks_under(sample.score))


def _refuse_unfit(X: Any, plan: Plan, given: ScoresToRepair, settings: RepairSettings) -> None:
    labels = list(dict.fromkeys(check.pos_label for check in plan.checks))
    if len(labels) > 1:
        raise ValueError(f"The requirements must all be about one class's score; got {labels}.")
    if X is None and not settings.use_groups:
        raise ValueError("A repair needs the columns X that may get points, or use_groups=True.")
    if given.link == "identity" and _required(plan.checks, CALIBRATION_CRITERIA):
        raise ValueError(
            "Calibration is repaired on the log of the scores, but some are negative. Use a model "
            "that predicts positive amounts, such as one with a Poisson loss."
        )


def _required(checks: Sequence[Check], names: Sequence[str]) -> list[Check]:
    return [check for check in checks if check.criterion.name in names]


def _caveats(candidate: ScoreCandidate) -> list[Caveat]:
    return list(dict.fromkeys(each for own in candidate.measurements for each in own.caveats))


def _obstacles(candidate: ScoreCandidate) -> str:
    obstacles = blocking(_caveats(candidate))
    return missing_evidence(obstacles) if obstacles else ""


def _repaired(
    start: ScoreCandidate,
    rows: RepairRows,
    plan: Plan,
    prepared: PreparedRows,
    settings: RepairSettings,
) -> tuple[ScoreCandidate, str]:
    """Give the best candidate, and why it is not certified if it is not."""
    sample = _under_own_scores(rows.held_out)
    checks = sample.checks
    names = prepared.group_layout.names
    if _required(checks, CALIBRATION_CRITERIA):
        start = _recalibrated(start, sample, Evidence.of_known_groups(sample, names))

    chosen = start
    if _required(checks, ["score_parity"]):
        by = tuple(sorted({at for check in checks for at in check.by}))
        data = plan.rows.prepare(as_groups=True, needs_labels=False, nan_policy="omit", by=by)
        term = group_term(by, data.groups, names)
        program = BarycentreProgram(start, sample, data.groups.take(sample.rows_in_X), term)
        chosen = weakest_certified(start, program)
    elif _required(checks, ["mean_score_parity"]) and (settings.use_groups or rows.columns.columns):
        if settings.use_groups:
            evidence = Evidence.of_known_groups(sample, names)
        else:
            evidence = rows.evidence(lambda own: TiltProgram(start, sample, own).points())
            if evidence.is_uninformative(sample):
                start = replace(start, alpha=start.alpha * WITHOUT_PROXIES)
        chosen = weakest_certified(start, TiltProgram(start, sample, evidence))

    if not chosen.is_certified:
        left_out = "" if settings.use_groups else prepared.left_out_in_words()
        return chosen, why_not_certified(chosen, sample, settings.use_groups) + left_out
    return chosen, _obstacles(chosen) or why_useless(start.real, chosen.real, sample)


def _recalibrated(start: ScoreCandidate, sample: Sample, evidence: Evidence) -> ScoreCandidate:
    is_compared = np.zeros(evidence.loadings.shape[1], dtype=bool)
    for check, groups in zip(sample.checks, start.groups, strict=True):
        if check.criterion.name in CALIBRATION_CRITERIA:
            subgroups = groups.subgroups
            is_compared[
                sample.first_column(check.by) + subgroups.groups.codes[subgroups.compared]
            ] = True
    card = start.transform.card
    units = 10.0 ** np.array([card.decimals, SLOPE_DECIMALS])
    amounts = (recalibration(sample, start.transform.link, evidence, is_compared) * units).round()
    transform = replace(start.transform, card=replace(card, terms=evidence.terms, amounts=amounts))
    score = transform.with_totals(sample.score, evidence.design @ amounts)
    return ScoreCandidate.of(transform, score, score, sample, start.alpha)
