"""What could mislead a reader about the groups under one check."""

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._narrowing import narrowing
from sklearn_wfair._comparison._page import favourable_side
from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._comparison._values import ModelValues
from sklearn_wfair._inference import widest_gap_of
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure import Check, other_decision_caveat
from sklearn_wfair._typing import ROUNDING, Bools, Floats
from sklearn_wfair.criteria import GROUP_CRITERIA
from sklearn_wfair.exceptions import FairnessWarning

# A gap shrank by levelling down if the worse-off group gained at most this share of what the
# better-off group lost.
_NEGLIGIBLE_GAIN = 0.2
# A group that is worth fewer people than this hides most changes in the widest gap.
_SMALL_GROUP = 30
# Under this share of the largest group's size, a group's error is over three times as large, and
# can hide a clear change among the others.
_SMALL_BESIDE_LARGEST = 0.1


def _is_large(values: ModelValues) -> Bools:
    """Which compared groups are too large to hide a change among the others."""
    sizes = values.subgroups.effective.size[values.subgroups.compared]
    return np.asarray(sizes >= max(_SMALL_GROUP, _SMALL_BESIDE_LARGEST * sizes.max()))


def hidden_regression(
    baseline: ModelValues, paired: PairedEstimates, model: ComparedModel, alpha: float
) -> list[Caveat]:
    """A warning if the disparity is shown to be wider once the small groups are set aside."""
    subgroups = baseline.subgroups
    is_large = _is_large(baseline)
    if is_large.all():
        return []
    if narrowing(paired.swapped(), subgroups.contrasts, alpha, is_large).pvalue > alpha:
        return []
    names = baseline.subgroups.compared_names
    small = dict.fromkeys(plain_name(names[at]) for at in np.flatnonzero(~is_large))
    text = (
        f"{model} is less fair among the larger groups. No verdict covers all groups, since the "
        f"widest gap could be that of {listing(list(small))} under either model. To compare the "
        "larger groups alone, set min_group_size."
    )
    return [Caveat(text, FairnessWarning)]


def worse_for_other_decision(
    baseline: ModelValues, own: ModelValues, model: ComparedModel, check: Check
) -> list[Caveat]:
    """A warning if no ``pos_label`` was given, and the other decision's ratio falls too low."""
    if not check.is_ratio_of_default_class:
        return []
    contrasts = baseline.subgroups.contrasts
    _, before = widest_gap_of(1 - baseline.values.value, contrasts)
    _, after = widest_gap_of(1 - own.values.value, contrasts)
    if not after < min(before, check.window.min_ratio) - ROUNDING:
        return []
    finding = f"{model} lowers the ratio from {before:.3f} to {after:.3f}"
    return [other_decision_caveat(check, finding)]


def different_groups(baseline: ModelValues, measured: ModelValues, model: ComparedModel) -> Caveat:
    unshared = np.setxor1d(baseline.keys, measured.keys)
    names = [
        plain_name(name)
        for each in (baseline, measured)
        for name, key in zip(each.subgroups.compared_names, each.keys, strict=True)
        if key in unshared
    ]
    text = (
        f"{model} cannot be compared with the baseline: only one of them has a value for "
        f"{listing(list(dict.fromkeys(names)))}, and a gap that leaves a group out would look "
        "too small. If that group is tiny, set min_group_size."
    )
    return Caveat(text, FairnessWarning)


def small_group_note(baseline: ModelValues) -> list[Caveat]:
    names = baseline.subgroups.compared_names
    is_large = _is_large(baseline)
    small = [plain_name(names[at]) for at in np.flatnonzero(~is_large)]
    if not small or is_large.sum() < 2:
        return []
    text = (
        f"Little is known about {listing(list(dict.fromkeys(small)))}, for want of rows. The "
        "widest gap could be theirs under either model, which hides changes among the other "
        "groups. To compare those alone, set min_group_size."
    )
    return [Caveat(text)]


def levelling_down(
    baseline: ModelValues,
    paired: PairedEstimates,
    limits: Floats,
    is_fairer: bool,
    model: ComparedModel,
    check: Check,
) -> list[Caveat]:
    """A warning if the baseline's widest gap shrank because its better-off group lost."""
    before, after = paired.value
    high, low = baseline.subgroups.contrasts.listed()
    on_ratio = check.window.is_ratio
    with np.errstate(divide="ignore", invalid="ignore"):
        width = -before[low] / before[high] if on_ratio else before[high] - before[low]
    widest = np.nanargmax(width)
    better, worse = high[widest], low[widest]
    gain = after - before
    is_clear_loss = limits[1] < 0
    if GROUP_CRITERIA[check.criterion.name].higher_is_worse:
        better, worse = worse, better
        gain = -gain
        is_clear_loss = limits[0] > 0
    loss = -gain[better]
    if loss <= 0 or gain[worse] > _NEGLIGIBLE_GAIN * loss:
        return []
    if not is_fairer and not is_clear_loss[better]:
        return []
    names = baseline.subgroups.compared_names
    only = "only" if gain[worse] <= 0 else "almost only"
    shrank = "shrank" if is_fairer else "shrank in this sample"
    text = (
        f"Under {model}, the disparity in {check.criterion.title} {shrank} {only} because "
        f"the better-off group lost (levelling down): {plain_name(names[better])} went from "
        f"{before[better]:.3f} to {after[better]:.3f}, and {plain_name(names[worse])} from "
        f"{before[worse]:.3f} to {after[worse]:.3f}."
    )
    if not check.criterion.needs_scores:
        text += f" {favourable_side(check.criterion.name, plain_name(check.pos_label))}"
    return [Caveat(text, FairnessWarning)]
