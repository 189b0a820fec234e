"""What a repair does on the calibration rows, as the plain values that its reports show."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._audit import Check, Subgroups, omission_caveats
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import Grouping
from sklearn_wfair._typing import Bools, Ints
from sklearn_wfair.criteria import RATE_CRITERIA, RateCriterion
from sklearn_wfair.exceptions import FairnessWarning
from sklearn_wfair.repair._required_rates import RequiredRates, count_decisions
from sklearn_wfair.repair._rule_search import Candidate, RuleSearch

# The criteria that are watched even if they are not required.
_WATCHED = ("demographic_parity", "equal_opportunity", "predictive_equality", "predictive_parity")
# A gap is clearly worse if it grows by this much, and by two standard errors.
_CLEARLY_WIDER = 0.05
# The trade-off is traced by scaling the rule's adjustments by these factors.
_STRENGTHS = (0.0, 0.3, 0.55, 0.75, 0.9, 1.0)


def describe_repair(search: RuleSearch, chosen: Candidate) -> tuple[dict[str, Any], list[Caveat]]:
    """The figures for a summary and a plot, and the caveats about them."""
    rates, before = search.rates, search.evidence.scores.margin > 0
    accuracy = {
        "before": _accuracy(rates, before),
        "after": _accuracy(rates, chosen.selected),
        "constant": max(_accuracy(rates, np.full(len(before), each)) for each in (False, True)),
    }
    figures = {
        "n_rows": rates.design.n_people(rates.mass > 0),
        "changed": float(rates.mass @ (before != chosen.selected)),
        "accuracy": accuracy,
        "requirements": [
            _requirement(rates, number, before, chosen.selected)
            for number in range(len(rates.checks))
        ],
        "trade_off": _trade_off(search, chosen) if len(rates.pairs.high) else [],
    }
    caveats = [caveat for each in rates.subgroups for caveat in omission_caveats(each)]
    if not chosen.rule.changes_nothing:
        caveats += _side_effects(rates, before, chosen.selected)
    if accuracy["after"] <= accuracy["constant"]:
        text = (
            f"The result is no better than a constant: its accuracy is {accuracy['after']:.3f}, "
            f"and giving everyone the same decision scores {accuracy['constant']:.3f}."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return figures, caveats


def _accuracy(rates: RequiredRates, selected: Bools) -> float:
    labels = rates.checks[0].data.labels
    if labels is None or not rates.mass[~labels.missing].any():
        return np.nan
    correct = selected == labels.equal_to(rates.classes[1])
    return float(np.average(correct, weights=rates.mass * ~labels.missing))


def _requirement(rates: RequiredRates, number: int, before: Bools, after: Bools) -> dict[str, Any]:
    check, old = rates.checks[number], rates.subgroups[number]
    new, criterion = count_decisions(check, after, rates.classes)[0], check.options.criterion
    grouping = check.data.sensitive
    assert isinstance(criterion, RateCriterion)
    assert isinstance(grouping, Grouping)
    had, has = (each == (check.pos_label == rates.classes[1]) for each in (before, after))
    known = grouping.codes >= 0
    total, gain, lose = (
        np.bincount(grouping.codes[known], (rates.mass * rows)[known], len(grouping.names))
        for rows in (True, has & ~had, had & ~has)
    )
    group = old.groups.codes
    return check.options.as_plain_values() | {
        "pos_label": check.pos_label,
        "by": check.data.sensitive_names,
        "before": dict(zip(("gap", "ratio"), old.widest_gap(), strict=True)),
        "after": dict(zip(("gap", "ratio"), new.widest_gap(), strict=True)),
        "groups": {
            "rate": [list(criterion.conditions)[condition] for condition in old.condition],
            "group": [grouping.names[code] for code in group],
            "n": old.people.size,
            "compared": old.is_large_enough[group],
            "before": old.mass.rate,
            "after": new.mass.rate,
            "gain": gain[group] / total[group],
            "lose": lose[group] / total[group],
        },
    }


def _trade_off(search: RuleSearch, chosen: Candidate) -> list[dict[str, Any]]:
    """For weaker versions of the rule: the accuracy, and what could be certified."""
    rates, before = search.rates, search.evidence.scores.margin > 0
    of_pair = rates.check[rates.pairs.high]
    members: list[Ints] = [np.flatnonzero(of_pair == number) for number in range(len(rates.checks))]
    if not all(map(len, members)):
        return []
    points = []
    for strength in (1.0,) if chosen.rule.changes_nothing else _STRENGTHS:
        selected = chosen.rule.scaled(strength).decision_function(search.evidence) > 0
        estimates = rates.estimate(selected, search.certifier.alpha)
        gap, ratio = search.certifier.bounds(estimates, members)
        points.append(
            {
                "strength": strength,
                "accuracy": _accuracy(rates, selected),
                "changed": float(rates.mass @ (selected != before)),
                "gap": gap,
                "ratio": ratio,
            }
        )
    return points


def _side_effects(rates: RequiredRates, before: Bools, after: Bools) -> list[Caveat]:
    """One warning for the rates that were not required, and whose gap grew clearly."""
    worse = []
    for grouping in dict.fromkeys(rates.grouping_of_check):
        own = [
            c for c, g in zip(rates.checks, rates.grouping_of_check, strict=True) if g == grouping
        ]
        for name in _WATCHED:
            criterion, check = RATE_CRITERIA[name], own[0]
            if _is_required(criterion, check.pos_label, own):
                continue
            if criterion.needs_labels:
                if check.data.labels is None:
                    continue
                complete = check.data.complete & ~check.data.labels.missing
                check = replace(check, data=replace(check.data, complete=complete))
            check = replace(check, options=replace(check.options, criterion=criterion))
            old, new = (count_decisions(check, each, rates.classes)[0] for each in (before, after))
            was, now = old.widest_gap()[0], new.widest_gap()[0]
            if now - was > max(_CLEARLY_WIDER, 2 * _error_of_widest_gap(new)):
                rate, by = (
                    next(iter(criterion.conditions)),
                    " and ".join(check.data.sensitive_names),
                )
                worse.append(f"the gap in {rate} by {by} grew from {was:.3f} to {now:.3f}")
    text = f"The repair made criteria that were not required clearly worse: {'; '.join(worse)}."
    return [Caveat(text, FairnessWarning)] if worse else []


def _is_required(criterion: RateCriterion, pos_label: Any, checks: list[Check]) -> bool:
    """Whether some check constrains the rate of the same rows, in either direction."""
    (rows,) = criterion.conditions.values()
    for check in checks:
        assert isinstance(check.options.criterion, RateCriterion)
        mask = rows.mask if check.pos_label == pos_label else rows.mask[::-1]
        if any((mask == each.mask).all() for each in check.options.criterion.conditions.values()):
            return True
    return False


def _error_of_widest_gap(subgroups: Subgroups) -> float:
    counts = subgroups.effective.take(subgroups.compared)
    if not len(counts.size):
        return np.nan
    ends = [counts.rate.argmin(), counts.rate.argmax()]
    return float(np.sqrt((counts.pooled_rate * (1 - counts.pooled_rate) / counts.size)[ends].sum()))
