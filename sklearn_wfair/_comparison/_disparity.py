"""Each challenger's disparity against the baseline's, under one requirement and grouping."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._comparison._measurement import CheckRows, Measurement, measure
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._narrowing import narrowing
from sklearn_wfair._comparison._page import favourable_side
from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure import Check, omission_caveats, omitted_rows_note
from sklearn_wfair._typing import Floats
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


@dataclass(frozen=True)
class Disparity:
    """One challenger under one check. ``change`` is that of the ratio or else of the gap.

    ``is_tested`` says that both models were measured on most of the people, and could be compared.
    ``can_be_fairer`` says that nothing else stands in the way of that verdict.
    ``group_limits``, of shape (2, K), bounds the change in each compared subgroup's value.
    """

    measured: Measurement
    change: float
    change_low: float = np.nan
    change_high: float = np.nan
    pvalue: float = np.nan
    verdict: str = "inconclusive"
    is_tested: bool = False
    can_be_fairer: bool = False
    levels_down: bool = False
    group_limits: Floats | None = None
    caveats: list[Caveat] = field(default_factory=list)


@dataclass(frozen=True)
class CheckResult:
    """``challengers`` are in the order of the models after the baseline."""

    check: Check
    baseline: Measurement
    challengers: list[Disparity]
    caveats: list[Caveat]

    @property
    def grouping(self) -> str:
        return " / ".join(self.check.data.sensitive_names)


def compare_under(
    check: Check, models: list[ComparedModel], n_tests: int, *, labels_are_selective: bool
) -> CheckResult:
    """``n_tests`` share alpha: one for each challenger under each check."""
    rows = CheckRows(check)
    baseline = measure(models[0], rows)
    challengers = [
        _against(baseline, measure(model, rows), model, rows, n_tests, labels_are_selective)
        for model in models[1:]
    ]
    caveats = [*check.data.caveats, *omitted_rows_note(check.data, check.options)]
    caveats += omission_caveats(baseline.subgroups)
    caveats += _obstacles(models, [baseline, *(each.measured for each in challengers)])
    caveats += [caveat for each in challengers for caveat in each.caveats]
    if any(each.is_tested and each.verdict == "inconclusive" for each in challengers):
        caveats += _small_group_note(baseline)
    return CheckResult(check, baseline, challengers, caveats)


def _against(
    baseline: Measurement,
    measured: Measurement,
    model: ComparedModel,
    rows: CheckRows,
    n_tests: int,
    labels_are_selective: bool,
) -> Disparity:
    """Test the change, unless one of the two disparities does not measure what it should."""
    options = rows.check.options
    on_ratio = options.window.min_ratio < 1
    change = measured.ratio - baseline.ratio if on_ratio else measured.gap - baseline.gap
    untested = Disparity(measured, change)
    both = baseline, measured
    if not all(each.coverage.is_tested for each in both):
        return untested
    if labels_are_selective and options.criterion.needs_labels and _counts_unlabelled(rows, both):
        return untested
    if not np.array_equal(baseline.keys, measured.keys):
        return replace(untested, caveats=[_different_groups(baseline, measured, model)])
    if np.isnan(change) or (on_ratio and min(each.values.value.min() for each in both) < 0):
        text = f"{model} cannot be compared on a ratio: some values are negative, or all are zero."
        return replace(untested, caveats=[Caveat(text, FairnessWarning)])

    paired = baseline.values.paired_with(measured.values, rows.complete.design)
    least_rise = paired.rise().lower_limit(options.alpha / 2)
    least_fall = paired.swapped().rise().lower_limit(options.alpha / 2)
    group_limits = np.array([least_rise, -least_fall])
    if not options.criterion.is_unbounded:
        group_limits = np.clip(group_limits, -paired.value[0], 1 - paired.value[0])
    found = replace(
        untested,
        is_tested=not any(each.coverage.constant for each in both),
        can_be_fairer=not measured.coverage.obstacles,
        group_limits=group_limits,
    )
    # A narrower disparity is a higher ratio, or a lower gap.
    has_narrowed = change > 0 if on_ratio else change < 0
    has_verdict = found.can_be_fairer or not has_narrowed
    if has_verdict:
        found = _with_verdict(found, paired, baseline, options.alpha, n_tests, has_narrowed)
    if found.verdict == "inconclusive":
        hidden = _hidden_regression(baseline, paired, model, options.alpha / n_tests)
        if hidden:
            return replace(found, is_tested=False, caveats=hidden)
    if not has_verdict or not has_narrowed or options.criterion.is_unbounded:
        return found
    levelling = _levelling_down(baseline, paired, found, model, rows.check)
    return replace(found, levels_down=bool(levelling), caveats=levelling)


def _with_verdict(
    found: Disparity,
    paired: PairedEstimates,
    baseline: Measurement,
    alpha: float,
    n_tests: int,
    has_narrowed: bool,
) -> Disparity:
    """With Bonferroni's correction, under which the limits and the verdicts always agree."""
    contrasts = baseline.subgroups.contrasts
    narrower = narrowing(paired, contrasts, alpha / n_tests)
    wider = narrowing(paired.swapped(), contrasts, alpha / n_tests)
    # A ratio stays between 0 and 1, and a gap above 0.
    if contrasts.window.min_ratio < 1:
        low = max(narrower.lower_limit, -baseline.ratio)
        high = min(-wider.lower_limit, 1 - baseline.ratio)
    else:
        low = max(wider.lower_limit, -baseline.gap)
        high = -narrower.lower_limit
    pvalue = min((narrower if has_narrowed else wider).pvalue * n_tests, 1.0)
    direction = "fairer" if has_narrowed else "less fair"
    return replace(
        found,
        change_low=min(low, found.change),
        change_high=max(high, found.change),
        pvalue=pvalue,
        verdict=direction if pvalue <= alpha else "inconclusive",
    )


def _hidden_regression(
    baseline: Measurement, paired: PairedEstimates, model: ComparedModel, alpha: float
) -> list[Caveat]:
    """A warning if the disparity is shown to be wider once the small groups are set aside."""
    subgroups = baseline.subgroups
    sizes = subgroups.effective.size[subgroups.compared]
    is_large = sizes >= max(_SMALL_GROUP, _SMALL_BESIDE_LARGEST * sizes.max())
    if is_large.all():
        return []
    if narrowing(paired.swapped(), subgroups.contrasts, alpha, is_large).pvalue > alpha:
        return []
    names = _group_names(baseline)
    small = dict.fromkeys(plain_name(names[at]) for at in np.flatnonzero(~is_large))
    text = (
        f"{model} is less fair among the larger groups. No verdict covers all groups, since the "
        f"widest gap could be that of {listing(list(small))} under either model. To compare the "
        "larger groups alone, set min_group_size."
    )
    return [Caveat(text, FairnessWarning)]


def _counts_unlabelled(rows: CheckRows, both: tuple[Measurement, Measurement]) -> bool:
    """Precision needs only the labels of the selected, but those must all be there."""
    if not rows.check.options.criterion.conditions_on_decision:
        return True
    return any(each.lacks_counted_labels for each in both)


def _obstacles(models: list[ComparedModel], measured: list[Measurement]) -> list[Caveat]:
    """What stands in the way of "fairer", with the models that it concerns unless it is all."""
    concerned: dict[Caveat, list[str]] = {}
    for model, each in zip(models, measured, strict=True):
        for caveat in each.coverage.obstacles:
            concerned.setdefault(caveat, []).append(str(model))
    caveats = []
    for caveat, names in concerned.items():
        text = caveat.text.replace('"satisfied"', '"fairer"').replace(
            "within tolerance", "narrower"
        )
        prefix = "" if len(names) == len(models) else f"For {listing(names)}: "
        caveats.append(Caveat(prefix + text, FairnessWarning))
    return caveats


def _group_names(measured: Measurement) -> list[Any]:
    groups = measured.subgroups.groups
    return [groups.names[code] for code in groups.codes[measured.subgroups.compared]]


def _different_groups(baseline: Measurement, measured: Measurement, model: ComparedModel) -> Caveat:
    unshared = np.setxor1d(baseline.keys, measured.keys)
    names = [
        plain_name(name)
        for each in (baseline, measured)
        for name, key in zip(_group_names(each), each.keys, strict=True)
        if key in unshared
    ]
    text = (
        f"{model} cannot be compared with the baseline: only one of them has a value for "
        f"{listing(list(dict.fromkeys(names)))}, and a gap that leaves a group out would look "
        "too small. If that group is tiny, set min_group_size."
    )
    return Caveat(text, FairnessWarning)


def _small_group_note(baseline: Measurement) -> list[Caveat]:
    subgroups = baseline.subgroups
    sizes = subgroups.effective.size[subgroups.compared]
    small = [
        plain_name(name)
        for name, size in zip(_group_names(baseline), sizes, strict=True)
        if size < _SMALL_GROUP
    ]
    if not small:
        return []
    text = (
        f"Little is known about {listing(list(dict.fromkeys(small)))}, for want of rows. The "
        "widest gap could be theirs under either model, which hides changes among the other "
        "groups. To compare those alone, set min_group_size."
    )
    return [Caveat(text)]


def _levelling_down(
    baseline: Measurement,
    paired: PairedEstimates,
    found: Disparity,
    model: ComparedModel,
    check: Check,
) -> list[Caveat]:
    """A warning if the baseline's widest gap shrank because its better-off group lost."""
    limits = found.group_limits
    assert limits is not None
    before, after = paired.value
    high, low = baseline.subgroups.contrasts.listed()
    on_ratio = check.options.window.min_ratio < 1
    with np.errstate(divide="ignore", invalid="ignore"):
        width = -before[low] / before[high] if on_ratio else before[high] - before[low]
    widest = np.nanargmax(width)
    better, worse = high[widest], low[widest]
    gain = after - before
    is_clear_loss = limits[1] < 0
    if GROUP_CRITERIA[check.options.criterion.name].higher_is_worse:
        better, worse = worse, better
        gain = -gain
        is_clear_loss = limits[0] > 0
    loss = -gain[better]
    if loss <= 0 or gain[worse] > _NEGLIGIBLE_GAIN * loss:
        return []
    if found.verdict != "fairer" and not is_clear_loss[better]:
        return []
    names = _group_names(baseline)
    only = "only" if gain[worse] <= 0 else "almost only"
    shrank = "shrank" if found.verdict == "fairer" else "shrank in this sample"
    text = (
        f"Under {model}, the disparity in {check.options.criterion.title} {shrank} {only} because "
        f"the better-off group lost (levelling down): {plain_name(names[better])} went from "
        f"{before[better]:.3f} to {after[better]:.3f}, and {plain_name(names[worse])} from "
        f"{before[worse]:.3f} to {after[worse]:.3f}."
    )
    if not check.options.criterion.needs_scores:
        text += f" {favourable_side(check.options.criterion.name, plain_name(check.pos_label))}"
    return [Caveat(text, FairnessWarning)]
