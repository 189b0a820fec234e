"""Models that meet a requirement only because they tell nobody, or almost nobody, apart."""

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import NO_APPROVAL
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._typing import ROUNDING, Array, Bools, Floats
from sklearn_wfair.criteria import RateCriterion, ScoreCriterion
from sklearn_wfair.exceptions import FairnessWarning

# A model is nearly constant if it gives its rarer decision under this share as often as another.
_NEARLY_CONSTANT = 0.1
# The rates that measure who benefits or is caught, and which a tolerance must be able to limit.
_RATES_OF_SELECTION = ("selection rate", "true positive rate", "false negative rate")


_RATES_OF_ERROR = ("false positive rate", "false negative rate")
_SCALED_BY_SCORES = ("mean_score_parity", "calibration_parity", "mean_calibration_parity")
# In strata smaller than this, such as matched pairs, equal decisions throughout are a real finding.
_FEWEST_IN_STRATUM = 20
TRIVIAL_CODES = ("constant", "limit_cannot_fail")


def is_constant(values: Array) -> bool:
    return bool(len(values) and values.min() == values.max())


def is_nearly_constant(share_selected: float, usual_share: float) -> bool:
    """Whether a model all but stops giving one decision, where ``usual_share`` are selected."""
    rarer = min(share_selected, 1 - share_selected)
    return rarer <= max(_NEARLY_CONSTANT * min(usual_share, 1 - usual_share), ROUNDING)


def constant_caveats(check: Check, outputs: Outputs) -> list[Caveat]:
    """A warning if the model tells none of the compared groups' people apart."""
    data = check.data
    # Rows without a label count too: labels may be missing because of the decision.
    mass = data.design.mass
    rows = np.ones(len(data.complete), dtype=bool) if mass is None else mass > 0
    is_everyone = True
    if check.criterion.compares_groups and not (
        check.is_large_enough.all() and data.complete.all()
    ):
        # The last entry is for the code -1, of a missing group.
        is_compared = np.append(check.is_large_enough, False)[data.likeliest_groups]
        is_everyone = bool(is_compared[rows].all())
        rows &= is_compared

    values = outputs.score if check.criterion.needs_scores else outputs.selected
    assert values is not None
    values = values if rows.all() else values[rows]
    if not is_constant(values):
        return _determined_by_controls(check, values, rows)
    what = "decision (selected)" if values[0] else "decision (not selected)"
    text = (
        f"Every row{'' if is_everyone else ' of the compared groups'} gets the same "
        f"{'score' if check.criterion.needs_scores else what}. Such a model treats groups alike "
        "only because it tells nobody apart. Check the threshold, and whether the model is of use."
    )
    return [_trivially_met(text, "constant", check)]


def _determined_by_controls(check: Check, values: Array, rows: Bools) -> list[Caveat]:
    """A warning if the ``values`` of these rows never vary within a control value."""
    data = check.data
    if not data.controls or not len(values):
        return []
    # Code 0 is then for a missing control value.
    stratum = data.controls.codes[rows].astype(np.intp) + 1
    one_value = np.zeros(stratum.max() + 1, dtype=values.dtype)
    one_value[stratum] = values
    if ((values != one_value[stratum]) & (stratum > 0)).any():
        return []
    people = np.bincount(stratum, None if data.design.counts is None else data.design.counts[rows])
    if people[1:].sum() < _FEWEST_IN_STRATUM * max(int(np.count_nonzero(people[1:])), 1):
        return []
    text = (
        f"The control features determine the model's output, so no gap could appear and "
        f"{NO_APPROVAL}. Control only for what should make a difference, and not for the score."
    )
    return [Caveat(text, FairnessWarning, "determined_by_controls", RulesOut.GATES)]


def limit_caveats(check: Check, groups: ComparedGroups) -> list[Caveat]:
    criterion = check.criterion
    if not isinstance(criterion, RateCriterion):
        return _small_value_caveats(check, groups)
    subgroups = groups.subgroups
    rate = groups.estimates.value[subgroups.condition[subgroups.compared] == 0]
    reason = why_limit_cannot_fail(criterion, check.window.tolerance, rate)
    if reason:
        return [_trivially_met(reason, "limit_cannot_fail", check)]
    # Few errors in every group are what a tolerance on errors asks for, so this is only a note.
    is_error = criterion.measures[0] in _RATES_OF_ERROR
    if is_error and len(rate) and 2 * rate.min() < rate.max() < check.window.tolerance:
        text = (
            f"Every group's {criterion.measures[0]} is under the tolerance, but one is over twice "
            "another. If that matters, use min_ratio, which compares small rates."
        )
        return [Caveat(text)]
    return []


def _small_value_caveats(check: Check, groups: ComparedGroups) -> list[Caveat]:
    """A warning if a criterion on scores compares values that all lie from 0 to the tolerance."""
    value = groups.estimates.value
    tolerance = check.window.tolerance
    criterion = check.criterion
    if not isinstance(criterion, ScoreCriterion):
        return []
    if criterion.name not in _SCALED_BY_SCORES or not len(value):
        return []
    if not 0 <= value.min() <= value.max() < tolerance:
        return []
    text = (
        f"Every group's {criterion.measures[0]} is under the tolerance of {tolerance:g}, so "
        f"no gap could break it and {NO_APPROVAL}. Check the unit of the scores, or use min_ratio."
    )
    return [_trivially_met(text, "limit_cannot_fail", check)]


def why_limit_cannot_fail(criterion: RateCriterion, tolerance: float, rate: Floats) -> str:
    """Say so if the rates are so near 0 or 1 that no gap between them could break the tolerance.

    ``rate`` holds the groups' values of the criterion's first measure.
    """
    if criterion.measures[0] not in _RATES_OF_SELECTION or not len(rate):
        return ""
    share_selected = 1 - rate if criterion.counts_unselected else rate
    if share_selected.max() < tolerance:
        measure = "true positive rate" if criterion.needs_labels else "selection rate"
        finding = f"Every group's {measure} is under the tolerance of {tolerance:g}"
        advice = "Use min_ratio, which compares small rates."
    elif not criterion.needs_labels and share_selected.min() > 1 - tolerance:
        finding = f"Every group's selection rate is within the tolerance of {tolerance:g} of 1"
        advice = "Use min_ratio with the other decision as pos_label."
    else:
        return ""
    return f"{finding}, so no gap could break it and {NO_APPROVAL}. {advice}" if tolerance else ""


def _trivially_met(text: str, code: str, check: Check) -> Caveat:
    rules_out = RulesOut.NOTHING if check.options.allow_constant else RulesOut.GATES
    return Caveat(text, FairnessWarning, code, rules_out)
