"""What a repair does on the calibration rows, as the plain values that its reports show."""

from typing import Any

import numpy as np

from sklearn_wfair._estimates import Estimates
from sklearn_wfair._measure import Check
from sklearn_wfair._repair._columns import ColumnChoice
from sklearn_wfair._repair._expected_effects import group_columns
from sklearn_wfair._repair._group_model import GroupModel
from sklearn_wfair._repair._objective import Objective
from sklearn_wfair._repair._repair import Attempt
from sklearn_wfair._repair._required_rates import criterion_of, groups_of, measure_decisions
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import ColumnTerm, GroupTerm, Scorecard
from sklearn_wfair._typing import TINY, Bools, Floats

# The cost of other tolerances is traced by scaling the rule's adjustment by these factors.
_STRENGTHS = (0.0, 0.4, 0.75, 1.0, 1.2)
# Accuracy is the gain of a unit for each right decision.
ACCURACY = np.eye(2)
# A threshold is rounded to this many decimals, which removes the error of subtracting.
_DECIMALS = 15
# The cost has a 95% interval.
_Z_OF_INTERVAL = 1.96
# A contrast binds if it lies within this many standard errors of the tightest.
_NEARLY_BINDING = 1.0


def mean_gain(sample: Sample, selected: Bools, gain: Floats | None, objective: Objective) -> float:
    """Per labelled row; NaN without labels or a ``gain``."""
    outcomes = objective.outcomes(sample)
    if outcomes is None or gain is None:
        return np.nan
    positive, mass = outcomes
    return float(np.bincount(2 * positive + selected, mass, 4) @ gain.ravel())


def before_and_after(attempt: Attempt, gain: Floats, objective: Objective) -> dict[str, float]:
    """The mean gain of both rules, and that of the better decision for everyone."""
    rates = attempt.rates

    def of(selected: Bools) -> float:
        return mean_gain(rates.sample, selected, gain, objective)

    nobody = np.zeros_like(rates.before)
    low, high = _interval_of_change(attempt, gain, objective)
    return {
        "before": of(rates.before),
        "after": of(attempt.selected),
        "constant": max(of(nobody), of(~nobody)),
        "change_low": low,
        "change_high": high,
    }


def _interval_of_change(
    attempt: Attempt, gain: Floats, objective: Objective
) -> tuple[float, float]:
    """A confidence interval for what this rule does to the mean gain of new people."""
    sample = attempt.rates.sample
    outcomes = objective.outcomes(sample)
    if outcomes is None:
        return np.nan, np.nan
    positive, mass = outcomes
    of_selection = np.diff(gain, axis=1)[positive.astype(np.intp), 0]
    change = of_selection * (attempt.decisions.left_out.astype(np.float64) - attempt.rates.before)
    return interval_of_mean(change, mass, sample)


def interval_of_mean(change: Floats, mass: Floats, sample: Sample) -> tuple[float, float]:
    """``mass`` adds up to 1."""
    mean = mass @ change
    design_mass = sample.people if sample.design.mass is None else sample.design.mass
    influence = (change - mean) * mass / np.maximum(design_mass, TINY)
    error = Estimates.from_influence(
        np.array([mean]), influence[:, None], sample.design
    ).standard_error
    return mean - _Z_OF_INTERVAL * error[0], mean + _Z_OF_INTERVAL * error[0]


def _driver(attempt: Attempt, numbers: list[int]) -> dict[str, Any] | None:
    """The smaller group of the binding contrast for whose sake the points vary most."""
    judge = attempt.judge
    if judge is None or attempt.chosen is None or not attempt.chosen.adjustment.any():
        return None
    rates = attempt.rates
    contrasts = rates.contrasts
    estimates = attempt.chosen.estimates
    deviate = contrasts.excess(estimates.rate) / contrasts.standard_errors(estimates)
    binds = deviate >= deviate.max() - _NEARLY_BINDING
    pairs = np.column_stack([contrasts.high, contrasts.low])[binds]
    smaller = pairs[np.arange(len(pairs)), rates.n_people[pairs].argmin(axis=1)]

    columns = group_columns(rates)
    adjustment = attempt.chosen.adjustment[columns]
    strength = np.abs(adjustment[pairs[:, 0]] - adjustment[pairs[:, 1]]).mean(axis=1)
    chances = judge.evidence.chances
    spread = rates.sample.mass @ np.abs(chances - rates.sample.mass @ chances)
    rate = smaller[(strength * spread[columns[smaller]]).argmax()]
    return {
        "requirement": numbers.index(rates.check[rate]),
        "group": rates.checks[rates.check[rate]].data.group_names[rates.group[rate]],
        "n": rates.n_people[rate],
    }


def describe_effects(attempt: Attempt, objective: Objective, checks: list[Check]) -> dict[str, Any]:
    """Give one tier's figures. ``checks`` and their groups are in the user's order."""
    rates = attempt.rates
    mass = rates.sample.mass
    # Each check's position in the canonical order.
    numbers = [[each.key for each in rates.checks].index(check.key) for check in checks]
    gain = None
    if objective.gain is not None:
        by_sorted_class = np.argsort(objective.classes)
        matrix = objective.gain[np.ix_(by_sorted_class, by_sorted_class)]
        gain = before_and_after(attempt, objective.gain, objective) | {"matrix": matrix}
    return {
        "alpha_used": attempt.alpha,
        "was_searched": attempt.judge is not None,
        "n_rows": rates.sample.n_people,
        "pos_label": rates.label,
        "cutoff_before": objective.cutoff.value,
        "changed": float(mass @ (rates.before != attempt.selected)),
        "volume": {
            "before": float(mass @ rates.before),
            "after": float(mass @ attempt.selected),
            "budget": objective.budget(rates.sample),
        },
        "accuracy": before_and_after(attempt, ACCURACY, objective),
        "gain": gain,
        "requirements": [
            _requirement(attempt, number, check.data.group_names)
            for number, check in zip(numbers, checks, strict=True)
        ],
        "driver": _driver(attempt, numbers),
        "trade_off": _trade_off(attempt, objective, numbers),
    }


def _requirement(attempt: Attempt, number: int, names: list[Any]) -> dict[str, Any]:
    rates = attempt.rates
    check = rates.checks[number]
    was = measure_decisions(check, rates.before, rates.label)
    now = measure_decisions(check, attempt.selected, rates.label)
    before = groups_of(was).subgroups

    def share_of_group(rows: Bools) -> Floats:
        return check.data.group_means(rows)[before.groups.codes]

    had = rates.before if check.pos_label == rates.label else ~rates.before
    is_changed = rates.before != attempt.selected
    group_names = np.fromiter(before.groups.names, object)[before.groups.codes]
    table = {
        "rate": np.array(criterion_of(check).measures, dtype=object)[before.condition],
        "group": group_names,
        "n": np.rint(before.people.size).astype(np.int64),
        "compared": before.is_large_enough[before.groups.codes],
        "before": groups_of(was).all_estimates.value,
        "after": groups_of(now).all_estimates.value,
        "gain": share_of_group(is_changed & ~had),
        "lose": share_of_group(is_changed & had),
    }
    rank = {name: position for position, name in enumerate(names)}
    ranks = np.array([rank[name] for name in group_names])
    order = np.lexsort([ranks, before.condition])
    return check.limits() | {
        "pos_label": check.pos_label,
        "by": check.data.sensitive_names,
        "before": {"gap": was.gap, "ratio": was.ratio},
        "after": {"gap": now.gap, "ratio": now.ratio},
        "groups": {name: column[order] for name, column in table.items()},
    }


def _trade_off(attempt: Attempt, objective: Objective, numbers: list[int]) -> list[dict[str, Any]]:
    """For weaker and stronger versions of the rule: the cost, and what could be certified."""
    judge = attempt.judge
    if judge is None or attempt.chosen is None or not attempt.chosen.adjustment.any():
        return []
    rates = attempt.rates
    sample = rates.sample
    points = []
    for strength in _STRENGTHS:
        selected = attempt.selected
        estimates = attempt.chosen.estimates
        if strength != 1:
            decisions = judge.decide(strength * attempt.chosen.adjustment)[1]
            selected = decisions.real
            counted = rates.count(decisions.left_out)
            estimates = rates.estimate(decisions.left_out, counted, judge.certifier.alpha)
        gap, ratio = judge.certifier.bounds(estimates)[numbers].T
        points.append(
            {
                "strength": strength,
                "accuracy": mean_gain(sample, selected, ACCURACY, objective),
                "gain": mean_gain(sample, selected, objective.gain, objective),
                "changed": float(sample.mass @ (selected != rates.before)),
                "volume": float(sample.mass @ selected),
                "gap": gap,
                "ratio": ratio,
            }
        )
    return points


def describe_columns(
    cards: list[Scorecard], choice: ColumnChoice, model_reads: list[int] | None
) -> dict[str, Any]:
    """What the adjustment reads, what it leaves out, and what the model itself reads."""
    names = cards[0].layout.names
    terms = [term for card in cards for term in card.terms]
    read = {term.name for term in terms if isinstance(term, ColumnTerm)}
    uses_model = any(isinstance(term, GroupModel) for term in terms)
    groups = [name for term in terms if isinstance(term, GroupTerm) for name in term.names]
    revealing = [names[position] for position in sorted(choice.revealing)]
    if uses_model:
        read = set(names)
    return {
        "uses_group_estimator": uses_model,
        "groups_read": list(dict.fromkeys(groups)),
        "read": [name for name in names if name in read],
        "monotone": {each.term.name: each.direction for each in choice.usable if each.direction},
        "revealing_read": [name for name in revealing if name in read],
        "left_out": {
            "feature": [] if uses_model else [names[position] for position in choice.left_out],
            "reason": [] if uses_model else list(choice.left_out.values()),
        },
        "model_reads": None if model_reads is None else [names[at] for at in model_reads],
    }


def group_thresholds(
    card: Scorecard, names: list[Any], position: int, is_probability: bool
) -> dict[Any, float] | None:
    """Each group's threshold on the score of the second class, which must be exceeded.

    None unless the rule is just that. ``position`` is that of the class which the rule selects.
    """
    if not all(isinstance(term, GroupTerm) for term in card.terms) or card.amounts[:, 1].any():
        return None
    thresholds = {}
    for name in names:
        points = 0.0
        for term, amounts in card.parts:
            assert isinstance(term, GroupTerm)
            points += amounts[term.groups.index(term.key(name)), 0] / 10.0**card.decimals
        threshold = card.cutoff.value - points
        takes_tie = card.cutoff.inclusive
        if position == 0:
            threshold = round(1 - threshold, _DECIMALS) if is_probability else -threshold
            takes_tie = not takes_tie
        thresholds[name] = float(np.nextafter(threshold, -np.inf) if takes_tie else threshold)
    return thresholds
