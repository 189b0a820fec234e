"""Why no rule could be certified, and what would help."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._measure import TRIVIAL_CODES, Predictions
from sklearn_wfair._rendering import roughly
from sklearn_wfair._repair._judge import Candidate, Judge
from sklearn_wfair._repair._objective import Objective
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._typing import ROUNDING, Bools

CONSTANT = "The classifier gives every calibration row the same decision, which is no repair."
NO_COLUMNS = (
    "The scores are not shown to meet the requirements, and an adjustment has nothing to read. "
    "Pass X with the columns that may get points, or use_groups=True."
)

# Rates cannot be made exactly equal at a bearable cost, so more rows are advised than that needs.
_ROOM = 1.5
# The growth that is needed is found by this many halvings, between none and 2**24 times.
_MOST_DOUBLINGS = 24
_HALVINGS = 7
# Other volumes are tried in whole percent, or in tenths of one next to a budget this extreme.
_EXTREME_BUDGET = 0.05
# The search stops after passing this far from the budget. Selecting nearly everyone meets any
# ratio, and is of no use to someone who asked for a fifth.
_FURTHEST_VOLUME = 0.25

# A rule must keep this share of the model's lead over a lottery.
_LEAST_LEAD = 0.15
# A lead counts if it is this many standard errors.
_CLEAR_LEAD = 6.0


def share_of_lead(selected: Bools, sample: Sample, objective: Objective) -> float:
    """How much of the score's lead over a lottery these decisions keep, at their own volume.

    The lead of some decisions is their covariance with the true class or, lacking that, the score.
    """
    mass = sample.mass
    values, level = np.unique(sample.score, return_inverse=True)
    by_level = np.bincount(level, mass)
    # The score alone at the same volume, with any tie at its cut-off shared out.
    by_score = ((np.cumsum(by_level) - (1 - mass @ selected)) / by_level).clip(0, 1)[level]
    of_score = objective.scale.position(sample.score).clip(0, 1), mass
    for truth, weight in filter(None, [objective.outcomes(sample), of_score]):
        centred = weight * (truth - weight @ truth)
        lead = centred @ by_score
        error = np.sqrt((centred * (by_score - mass @ by_score)) ** 2 @ (1 / sample.people))
        if len(values) > 1 and lead > _CLEAR_LEAD * error:
            return max(float(centred @ selected / lead), 0)
    return 1.0


def like_a_lottery(selected: Bools, sample: Sample, objective: Objective) -> str:
    kept = share_of_lead(selected, sample, objective)
    if kept >= _LEAST_LEAD:
        return ""
    return (
        f"The rule that meets the requirements keeps only {kept:.0%} of the model's "
        "lead over a lottery: its points cancel what the score knows. Try other adjust_columns, a "
        "wider limit or, where that is lawful, use_groups=True."
    )


def final_failure(
    failure: str, about_scores: list[Caveat], predictions: Predictions
) -> tuple[str, list[Caveat]]:
    """The reason not to certify once the scores' source is checked too, and doubts to pass on."""
    if failure:
        return failure, []
    doubts = predictions.training_caveats
    if obstacles := [caveat for caveat in [*about_scores, *doubts] if caveat.rules_out]:
        return missing_evidence(obstacles), []
    return "", doubts


def missing_evidence(obstacles: list[Caveat]) -> str:
    reasons = " ".join(caveat.text for caveat in obstacles)
    if all(
        caveat.code in (*TRIVIAL_CODES, "training_rows", "reversed_scores") for caveat in obstacles
    ):
        return reasons
    advice = "Add calibration rows, merge groups, or leave small ones out with min_group_size."
    if "min_group_size" in reasons:
        advice = "Add calibration rows, merge groups, or lower min_group_size."
    return f"{reasons} {advice}"


def growth_needed(judge: Judge) -> float:
    """The factor by which the rows must grow for equal, pooled rates to be certified."""
    equal = judge.rates.contrasts.pooled(judge.unadjusted.estimates)

    def is_enough(doublings: float) -> bool:
        return judge.certifier.shortfall(replace(equal, size=equal.size * 2**doublings)) <= 0

    if is_enough(0):
        return 1.0
    too_few = 0.0
    enough = float(_MOST_DOUBLINGS)
    for _ in range(_HALVINGS):
        middle = (too_few + enough) / 2
        if is_enough(middle):
            enough = middle
        else:
            too_few = middle
    return float(2**enough)


def explain_failure(judge: Judge) -> str:
    rates = judge.rates
    contrasts = rates.contrasts
    equal = contrasts.pooled(judge.unadjusted.estimates)
    room = np.maximum(-contrasts.excess(equal.rate), ROUNDING)
    tightest = (contrasts.standard_errors(equal) / room).argmax()
    pair = int(contrasts.high[tightest]), int(contrasts.low[tightest])
    rate = min(pair, key=lambda each: equal.size[each])
    growth = growth_needed(judge)
    if growth > 1 and any(check.data.has_probabilities for check in rates.sample.checks):
        return (
            f"Too little is known about the group {rates.describe(rate)}, for this limit. It "
            f"would take about {roughly(_ROOM * growth)} times as many known rows, and perhaps "
            "more rows in all. Otherwise widen the limit, or merge groups."
        )
    if growth > 1:
        return (
            f"The group {rates.describe(rate)}, is too small for this limit. About "
            f"{roughly(_ROOM * growth * rates.n_people[rate])} would do, or about "
            f"{roughly(_ROOM * growth * rates.sample.n_people)} calibration rows in all. Otherwise "
            "widen the limit, merge groups (for a numeric attribute, pass bands), or leave "
            "small ones out with min_group_size. A merged group is certified only as a whole."
        )
    advice = ""
    if not judge.evidence.is_calibrated:
        advice = "Try use_groups=True, or a better group_estimator. "
    elif not judge.evidence.knows_groups:
        advice = (
            "The columns that may get points say too little about the groups, or say it only "
            "through interactions, which points cannot follow. Try other adjust_columns, a "
            "group_estimator, proxy_rows, or use_groups=True. "
        )
    return (
        "There are enough rows to certify equal rates, but no rule on this model's scores brings "
        f"them close enough. {advice}A wider limit or fewer requirements may help, as may more "
        f"rows: the smallest group is {rates.describe(rate)}, and about "
        f"{roughly(4 * rates.n_people[rate])} would halve the margin for sampling error."
    )


def explain_budget(budget: float, nearest: float | None) -> str:
    text = f"A selection_rate of {budget:.3g} cannot be met together with the requirements"
    if nearest is None:
        return f"{text}, and no volume near it was found that can."
    return f"{text}. The nearest volume that can is selection_rate={nearest:g}."


def nearest_volume(
    budget: float, best_at: Callable[[float], Candidate], sample: Sample, objective: Objective
) -> float | None:
    """The volume nearest to the budget at which ``best_at`` gives a certified, useful rule."""
    n_steps = 1000 if min(budget, 1 - budget) < _EXTREME_BUDGET else 100
    centre = round(budget * n_steps)
    found: dict[int, float | None] = {}

    def volume_near(step: int) -> float | None:
        """The step's volume if it is certified, or else one beside it that tied scores allow."""
        if step not in found:
            volume = step / n_steps
            best = best_at(volume)
            if best.meets_requirements and not best.is_on_budget:
                volume = round(best.volume, len(str(n_steps)))
                best = best_at(volume)
            is_usable = best.is_certified and not like_a_lottery(best.selected, sample, objective)
            found[step] = volume if is_usable else None
        return found[step]

    # Go outward in doubling steps on both sides, then close in on the last step that failed.
    failed = 0
    distance = 1
    while failed < _FURTHEST_VOLUME * n_steps:
        for side in (1, -1):
            last = n_steps - 1 - centre if side > 0 else centre - 1
            passed = min(distance, last)
            if passed <= failed or volume_near(centre + side * passed) is None:
                continue
            too_near = failed
            while passed - too_near > 1:
                middle = (too_near + passed) // 2
                if volume_near(centre + side * middle) is None:
                    too_near = middle
                else:
                    passed = middle
        volumes = [volume for volume in found.values() if volume is not None]
        if volumes:
            return min(volumes, key=lambda volume: abs(volume - budget))
        failed = distance
        distance *= 2
    return None
