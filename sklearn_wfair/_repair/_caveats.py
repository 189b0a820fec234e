"""What a reader must know about a repair, beyond whether it is certified."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure import (
    Check,
    Measurement,
    Outputs,
    missing_label_caveats,
    other_decision_caveats,
)
from sklearn_wfair._repair._columns import ColumnChoice
from sklearn_wfair._repair._effects import before_and_after
from sklearn_wfair._repair._failure import share_of_lead
from sklearn_wfair._repair._objective import Objective
from sklearn_wfair._repair._repair import Attempt
from sklearn_wfair._repair._required_rates import criterion_of, groups_of, measure_decisions
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import ColumnLayout
from sklearn_wfair._typing import ROUNDING
from sklearn_wfair.criteria import RATE_CRITERIA, RateCriterion
from sklearn_wfair.exceptions import FairnessWarning

# The criteria that are watched even if they are not required.
_WATCHED = (
    "demographic_parity",
    "equal_opportunity",
    "predictive_equality",
    "predictive_parity",
    "negative_predictive_parity",
)
# A gap is clearly worse if it grows by this much, and by this many standard errors.
_CLEARLY_WIDER = 0.05
_CLEAR_Z = 2.0
# A group's rate counts as having moved if it changes by more than this share of itself.
_NOTICEABLE = 0.01
# Without a budget, a note says so if the volume changes by more than this share of itself.
_LARGE_CHANGE = 0.1
# It is a warning if the change is over this share of everyone.
_DRASTIC_CHANGE = 0.2
_MOST_OF_THE_LEAD = 0.5
# There can be many small groups, so a move by one of them must be this many standard errors.
_SMALL_GROUP_Z = 3.0


def repair_caveats(
    attempt: Attempt, objective: Objective, figures: dict[str, Any], alpha: float
) -> list[Caveat]:
    rates = attempt.rates
    # What rules out a certificate is in the failure's own text.
    caveats = [each for each in rates.caveats(rates.before) if not each.rules_out]
    if any(check.is_ratio_of_default_class for check in rates.checks):
        for measured in rates.count(attempt.selected):
            caveats += other_decision_caveats(measured.check, measured.outputs)
    if figures["changed"]:
        caveats += _side_effects(attempt)
    if attempt.judge is not None and figures["changed"]:
        caveats += _not_shown_to_fail(attempt, objective, figures, alpha)
        caveats += _levelling_down(attempt, objective, figures)
        caveats += _moved_volume(figures)
        caveats += _uncovered_groups_moved_away(figures)
        caveats += _points_without_proxies(attempt)
        caveats += _costly_rule(attempt, objective)
    if objective.outcomes(rates.sample) is not None:
        caveats += _unlabelled_rows(attempt)
        caveats += _no_better_than_constant(attempt, objective, figures)
    return caveats


def _not_shown_to_fail(
    attempt: Attempt, objective: Objective, figures: dict[str, Any], alpha: float
) -> list[Caveat]:
    assert attempt.parts is not None
    has_new_aim = objective.gain is not None or isinstance(objective.selection_rate, float)
    if attempt.parts.broken_pvalue <= alpha or has_new_aim:
        return []
    text = (
        f"The repair changes {figures['changed']:.1%} of the decisions of a model that was not "
        "shown to fail: these rows are too few to tell whether it meets the requirements. More "
        "rows might certify it unchanged."
    )
    return [Caveat(text, FairnessWarning)]


def _levelling_down(
    attempt: Attempt, objective: Objective, figures: dict[str, Any]
) -> list[Caveat]:
    """A warning if a gap was closed by taking from some groups and giving to none."""
    judge = attempt.judge
    assert judge is not None
    if judge.budget is not None:
        return []
    rates = attempt.rates
    # A gain may move the cut-off for everyone, so the rule is compared with the one without points.
    was_selected = judge.plain_margin > 0
    levelled = []
    for number, check in enumerate(rates.checks):
        share = rates.share[:, np.flatnonzero(rates.check == number)]
        before = (was_selected == (check.pos_label == rates.label)) @ share
        after = (attempt.selected == (check.pos_label == rates.label)) @ share
        if (after <= before + ROUNDING).all() and (after < (1 - _NOTICEABLE) * before).any():
            levelled.append(" and ".join(check.data.sensitive_names))
    if not levelled:
        return []
    text = (
        f"The repair is levelling down: by {', '.join(dict.fromkeys(levelled))}, no group gets the "
        f"decision {figures['pos_label']!r} more often, and some get it less often. To hold the "
        'volume, pass selection_rate="keep".'
    )
    return [Caveat(text, FairnessWarning)]


def _points_without_proxies(attempt: Attempt) -> list[Caveat]:
    assert attempt.judge is not None
    if not attempt.card.terms or not attempt.judge.evidence.is_uninformative(attempt.rates.sample):
        return []
    text = (
        "The columns that get points say next to nothing about the groups. The gap then closes "
        "mainly because decisions follow the score less, which is costly and hard to defend. "
        "Consider another model, or use_groups=True where that is lawful."
    )
    return [Caveat(text, FairnessWarning)]


def _costly_rule(attempt: Attempt, objective: Objective) -> list[Caveat]:
    kept = share_of_lead(attempt.selected, attempt.rates.sample, objective)
    text = (
        f"The rule keeps only {kept:.0%} of the model's lead over a lottery at the same volume. "
        "Consider more rows, proxy_rows, other columns or another model."
    )
    return [Caveat(text, FairnessWarning, "costly")] if kept < _MOST_OF_THE_LEAD else []


def _moved_volume(figures: dict[str, Any]) -> list[Caveat]:
    volume = figures["volume"]
    change = abs(volume["after"] - volume["before"])
    if volume["budget"] is not None or change <= _LARGE_CHANGE * volume["before"]:
        return []
    text = (
        f"The share that gets the decision {figures['pos_label']!r} goes from "
        f"{volume['before']:.1%} to {volume['after']:.1%}. To hold it, set selection_rate."
    )
    is_drastic = change > _DRASTIC_CHANGE and figures["gain"] is None
    return [Caveat(text, FairnessWarning if is_drastic else None)]


def _uncovered_groups_moved_away(figures: dict[str, Any]) -> list[Caveat]:
    """A warning if a group under ``min_group_size`` is moved from the rest by more than a limit."""
    moved = []
    for requirement in figures["requirements"]:
        table = requirement["groups"]
        for row in np.flatnonzero(~table["compared"]):
            covered = table["after"][table["compared"] & (table["rate"] == table["rate"][row])]
            covered = covered[~np.isnan(covered)]
            if not len(covered):
                continue
            own = np.array([table["before"][row], table["after"][row]])
            was_outside, is_outside = np.abs(own - own.clip(covered.min(), covered.max()))
            room = requirement["tolerance"] or (1 - (requirement["min_ratio"] or 1)) * covered.max()
            error = np.sqrt((table["gain"][row] + table["lose"][row]) / max(table["n"][row], 1))
            if is_outside - was_outside > max(room, _SMALL_GROUP_Z * error):
                name = plain_name(table["group"][row])
                moved.append(
                    f"the {table['rate'][row]} of {name} from {own[0]:.3f} to {own[1]:.3f}"
                )
    text = (
        "The repair moves groups that it does not cover away from the others. It takes "
        f"{listing(list(dict.fromkeys(moved)))}. Try other columns, or more rows."
    )
    return [Caveat(text, FairnessWarning, "uncovered_moved")] if moved else []


def _unlabelled_rows(attempt: Attempt) -> list[Caveat]:
    """Accuracy and gain need every label, even where the requirements need none."""
    rates = attempt.rates
    before = Outputs.of_decisions(rates.before, rates.label)
    accuracy = RATE_CRITERIA["accuracy_parity"]
    found = missing_label_caveats(before, rates.sample.labels, rates.sample.design, accuracy)
    if not found:
        return []
    count, *is_selective = found
    text = f"For accuracy and gain, {count.text}"
    if not is_selective:
        return [Caveat(text)]
    bias = "Which rows those are depends on the model's decision, so both figures are misstated."
    return [Caveat(f"{text} {bias}", FairnessWarning)]


def _no_better_than_constant(
    attempt: Attempt, objective: Objective, figures: dict[str, Any]
) -> list[Caveat]:
    """Judged by the gain, or else by the trade-off that the model's own cut-off implies."""
    sample = attempt.rates.sample
    measure = "its mean gain"
    value = figures["gain"]
    if value is None:
        # Selecting from the cut-off up is best only if a row at the cut-off just breaks even.
        cutoff = np.array([objective.starting_cutoff(sample).value])
        (break_even,) = objective.recalibrated(sample, cutoff)
        net_benefit = np.array([[0, -break_even], [0, 1 - break_even]])
        value = before_and_after(attempt, net_benefit, objective)
        measure = "with errors weighed as the model's own cut-off weighs them, its net benefit"
    if value["after"] > value["constant"]:
        return []
    text = (
        f"The result is no better than a constant: {measure} is {value['after']:.3g}, and giving "
        f"everyone the same decision scores {value['constant']:.3g}."
    )
    return [Caveat(text, FairnessWarning)]


def _side_effects(attempt: Attempt) -> list[Caveat]:
    """One warning for the rates that were not required, and whose gap grew clearly."""
    rates = attempt.rates
    worse = []
    for by in rates.sample.groupings:
        own = [check for check in rates.checks if check.by == by]
        for name in _WATCHED:
            criterion = RATE_CRITERIA[name]
            watch = _watching(own, criterion)
            if watch is None:
                continue
            was = measure_decisions(watch, rates.before, rates.label).gap
            after = measure_decisions(watch, attempt.selected, rates.label)
            now = after.gap
            if now - was > _CLEARLY_WIDER and now - was > _CLEAR_Z * _error_of_widest_gap(after):
                names = " and ".join(watch.data.sensitive_names)
                grew = f"grew from {was:.3f} to {now:.3f}"
                worse.append(f"the gap in {criterion.measures[0]} by {names} {grew}")
    text = f"The repair made criteria that were not required clearly worse: {'; '.join(worse)}."
    return [Caveat(text, FairnessWarning)] if worse else []


def _watching(checks: list[Check], criterion: RateCriterion) -> Check | None:
    """A check of this criterion on the same groups; None if it is required or lacks labels."""
    check = checks[0]
    data = check.data
    if _is_required(criterion, check.pos_label, checks):
        return None
    if criterion.needs_labels:
        if data.labels is None or not (data.complete & ~data.labels.missing).any():
            return None
        data = replace(data, complete=data.complete & ~data.labels.missing)
    return replace(check, data=data, criterion=criterion, reference=None, side="both")


def _is_required(criterion: RateCriterion, pos_label: Any, checks: list[Check]) -> bool:
    """Whether some check constrains the rate of the same rows, in either direction."""
    (rows,) = criterion.conditions.values()
    for check in checks:
        # For the other class, the four confusion codes come in reverse order.
        mask = rows.mask if check.pos_label == pos_label else np.flip(rows.mask)
        if any((mask == each.mask).all() for each in criterion_of(check).conditions.values()):
            return True
    return False


def _error_of_widest_gap(measured: Measurement) -> float:
    rates = groups_of(measured).estimates
    highest = np.array([rates.value.argmax()])
    lowest = np.array([rates.value.argmin()])
    return float(rates.excess_error(Window(), highest, lowest)[0])


def column_caveats(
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
                "tied scores or equalized odds. Small points from a second model of the label "
                "help to order the rows."
            )
        )
    return caveats if settings.use_groups and not columns["read"] else caveats + choice.caveats
