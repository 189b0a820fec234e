"""Each challenger's disparity against the baseline's, under one requirement and grouping.

A challenger is less fair if its widest disparity is shown to be wider. It is so too if some pair of
groups is shown to move apart and ends outside the limit, however the others fare. That is tested
first, because a challenger that is less fair needs little of the alpha for "fairer".
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sklearn_wfair._caveats import Caveat, merge_caveats
from sklearn_wfair._comparison._group_caveats import (
    different_groups,
    hidden_regression,
    levelling_down,
    small_group_note,
    worse_for_other_decision,
)
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._narrowing import (
    Narrowing,
    breach_pvalues,
    narrowing,
    widening_pvalues,
)
from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._comparison._values import ModelValues, values_of
from sklearn_wfair._measure import Check
from sklearn_wfair._typing import ROUNDING, Floats
from sklearn_wfair.criteria import GROUP_CRITERIA, Criterion
from sklearn_wfair.exceptions import FairnessWarning

# The pairs are tested at this share of alpha. Their errors mostly coincide with those of the test
# of the widest disparity, which keeps the chance of any false "less fair" near alpha.
_SHARE_FOR_PAIRS = 0.5


@dataclass(frozen=True)
class Regression:
    """Two compared subgroups, by position, that are shown to move apart and end past the limit."""

    high: int
    low: int
    pvalue: float


@dataclass(frozen=True)
class Disparity:
    """One challenger under one check. ``change`` is that of the ratio or else of the gap.

    ``is_tested`` says that both models were measured on most of the people, and could be compared.
    ``can_be_fairer`` says that nothing else stands in the way of that verdict.
    ``group_limits``, of shape (2, K), bounds the change in each compared subgroup's value.
    """

    own: ModelValues
    change: float
    paired: PairedEstimates | None = None
    wider: Narrowing | None = None
    regressions: list[Regression] = field(default_factory=list)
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
    """``challengers`` are in the order of the models after the baseline.

    ``n_tests`` share alpha for "less fair": one for each challenger under each check.
    """

    check: Check
    models: list[ComparedModel]
    n_tests: int
    baseline: ModelValues
    challengers: list[Disparity]

    @classmethod
    def of(
        cls, check: Check, models: list[ComparedModel], n_tests: int, labels_are_selective: bool
    ) -> Self:
        """Measure the models, and find which challengers are less fair."""
        result = cls(check, models, n_tests, values_of(models[0], check), [])
        return replace(
            result, challengers=[result._pair(model, labels_are_selective) for model in models[1:]]
        )

    def with_improvements(self, shares: Floats) -> Self:
        """Find which challengers are fairer, each at its share of alpha."""
        return replace(self, challengers=[self.improvement(*each) for each in enumerate(shares)])

    @property
    def caveats(self) -> list[Caveat]:
        every = [self.baseline, *(each.own for each in self.challengers)]
        by_model = [
            (
                str(model),
                [
                    _as_warning(caveat)
                    for caveat in own.measured.caveats
                    if caveat.code != "no_projection"
                ],
            )
            for model, own in zip(self.models, every, strict=True)
        ]
        caveats = merge_caveats(by_model, "For")
        caveats += [caveat for each in self.challengers for caveat in each.caveats]
        for model, each in zip(self.models[1:], self.challengers, strict=True):
            if each.paired is not None and each.verdict != "less fair":
                caveats += worse_for_other_decision(self.baseline, each.own, model, self.check)
        if any(each.is_tested and each.verdict == "inconclusive" for each in self.challengers):
            caveats += small_group_note(self.baseline)
        return caveats

    def share_closed(self, position: int) -> float:
        """The share of the baseline's disparity that a challenger removes; 0 if not fairer."""
        found = self.improvement(position, 1)
        if found.verdict != "fairer":
            return 0.0
        disparity = 1 - self.baseline.ratio if self.check.window.is_ratio else self.baseline.gap
        return abs(found.change) / disparity

    def _has_narrowed(self, change: float) -> bool:
        """A narrower disparity is a higher ratio, or a lower gap."""
        return change > 0 if self.check.window.is_ratio else change < 0

    def _pair(self, model: ComparedModel, labels_are_selective: bool) -> Disparity:
        """Test for a change for the worse, unless a disparity does not measure what it should."""
        check = self.check
        baseline = self.baseline
        own = values_of(model, check)
        on_ratio = check.window.is_ratio
        change = own.ratio - baseline.ratio if on_ratio else own.gap - baseline.gap
        untested = Disparity(own, change)

        both = baseline, own
        if not all(each.measured.is_representative for each in both):
            return untested
        if labels_are_selective and _counts_unlabelled(check.criterion, both):
            return untested
        if not np.array_equal(baseline.keys, own.keys):
            return replace(untested, caveats=[different_groups(baseline, own, model)])
        if np.isnan(change) or (on_ratio and min(each.values.value.min() for each in both) < 0):
            text = (
                f"{model} cannot be compared on a ratio: some values are negative, or all are zero."
            )
            return replace(untested, caveats=[Caveat(text, FairnessWarning)])

        alpha = check.options.alpha
        paired = baseline.values.paired_with(own.values, check.data.completed.design)
        least_rise = paired.rise().lower_limit(alpha / 2)
        least_fall = paired.swapped().rise().lower_limit(alpha / 2)
        group_limits = np.array([least_rise, -least_fall])
        if not check.criterion.is_unbounded:
            group_limits = np.clip(group_limits, -1, 1)

        wider = narrowing(paired.swapped(), baseline.subgroups.contrasts, alpha / self.n_tests)
        regressions = self._regressions(paired)
        pvalue = np.nan if self._has_narrowed(change) else min(wider.pvalue * self.n_tests, 1.0)
        if regressions and not pvalue <= alpha:
            pvalue = regressions[0].pvalue
        if pvalue <= alpha and baseline.second and own.second:
            second = baseline.second.paired_with(own.second, check.data.completed.design)
            if not self._regressions(second):
                regressions = []
                contrasts = baseline.subgroups.contrasts
                by_second = narrowing(second.swapped(), contrasts, alpha / self.n_tests).pvalue
                pvalue = max(pvalue, min(by_second * self.n_tests, 1.0))
        return replace(
            untested,
            paired=paired,
            wider=wider,
            regressions=regressions,
            pvalue=pvalue,
            verdict="less fair" if pvalue <= alpha else "inconclusive",
            is_tested=all(each.measured.is_tested for each in both),
            can_be_fairer=not own.measured.obstacles,
            group_limits=group_limits,
        )

    def _regressions(self, paired: PairedEstimates) -> list[Regression]:
        """The clearest first, with Bonferroni's correction for every contrast."""
        if not self.check.has_limit:
            return []
        contrasts = self.baseline.subgroups.contrasts
        high, low = contrasts.listed()
        before, after = paired.value
        excess = contrasts.window.excess(after[high], after[low])
        pvalues = widening_pvalues(paired, contrasts)
        if contrasts.is_two_sided:
            # Closing a gap always moves one group up against the other. If the two only change
            # places, and are closer than they were, the new gap must be shown to break the limit.
            is_closer = excess < contrasts.window.excess(before[low], before[high])
            pvalues = np.maximum(pvalues, is_closer * breach_pvalues(paired, contrasts))
        pvalues = pvalues * len(high) * self.n_tests / _SHARE_FOR_PAIRS
        found = np.flatnonzero((excess > ROUNDING) & (pvalues <= self.check.options.alpha))
        found = found[np.argsort(pvalues[found], kind="stable")]
        return [Regression(high[at], low[at], float(pvalues[at])) for at in found]

    def improvement(self, position: int, share: float) -> Disparity:
        """A challenger's finished result, with "fairer" tested at this share of alpha."""
        found = self.challengers[position]
        model = self.models[position + 1]
        paired = found.paired
        if paired is None:
            return found
        has_narrowed = self._has_narrowed(found.change)
        has_verdict = found.can_be_fairer or not has_narrowed
        if has_verdict:
            found = self._with_limits(found, share)
        if found.verdict == "inconclusive":
            alpha = self.check.options.alpha / self.n_tests
            if hidden := hidden_regression(self.baseline, paired, model, alpha):
                return replace(found, is_tested=False, caveats=hidden)
        if (
            not has_verdict
            or not has_narrowed
            or not GROUP_CRITERIA[self.check.criterion.name].has_direction
        ):
            return found
        assert found.group_limits is not None
        is_fairer = found.verdict == "fairer"
        levelling = levelling_down(
            self.baseline, paired, found.group_limits, is_fairer, model, self.check
        )
        return replace(found, levels_down=bool(levelling), caveats=levelling)

    def _with_limits(self, found: Disparity, share: float) -> Disparity:
        """Each limit has the level of its verdict, so that the two always agree."""
        assert found.paired is not None
        assert found.wider is not None
        baseline = self.baseline
        alpha = self.check.options.alpha
        narrower = narrowing(found.paired, baseline.subgroups.contrasts, alpha * share)

        # The baseline's own value is uncertain too, so it sets no bound on the change.
        if self.check.window.is_ratio:
            low = max(narrower.lower_limit, -1)
            high = min(-found.wider.lower_limit, 1)
        else:
            widest = np.inf if self.check.criterion.is_unbounded else 1
            low = max(found.wider.lower_limit, -widest)
            high = min(-narrower.lower_limit, widest)
        found = replace(
            found, change_low=min(low, found.change), change_high=max(high, found.change)
        )
        if found.regressions or not self._has_narrowed(found.change):
            return found
        pvalue = min(narrower.pvalue / share, 1.0)
        return replace(
            found, pvalue=pvalue, verdict="fairer" if pvalue <= alpha else "inconclusive"
        )


def _as_warning(caveat: Caveat) -> Caveat:
    return replace(caveat, category=FairnessWarning) if caveat.rules_out else caveat


def _counts_unlabelled(criterion: Criterion, both: tuple[ModelValues, ModelValues]) -> bool:
    """Precision needs only the labels of the selected, but those must all be there."""
    if not criterion.conditions_on_decision:
        return criterion.needs_labels
    return any(each.lacks_counted_labels for each in both)
