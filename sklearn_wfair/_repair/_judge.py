"""Judging a rule by the decisions that it really makes on the calibration rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._inference import equivalence_pvalue
from sklearn_wfair._measure import Measurement, is_nearly_constant
from sklearn_wfair._repair._certificate import Certifier, SampledRates
from sklearn_wfair._repair._evidence import Evidence
from sklearn_wfair._repair._objective import ScoreScale, cutoff_for_volume, volume_slack
from sklearn_wfair._repair._required_rates import RequiredRates, groups_of
from sklearn_wfair._repair._table import SLOPE_DECIMALS, Scorecard
from sklearn_wfair._typing import Bools, Floats


def audit_pvalue(counted: list[Measurement]) -> float:
    """The audit's own p-value for the claim that every requirement is met."""
    return max(
        equivalence_pvalue(each.estimates, each.contrasts) for each in map(groups_of, counted)
    )


@dataclass(frozen=True)
class Decisions:
    """A rule's ``real`` decisions, and those had each row been ``left_out`` of fitting the points.

    The second stand for new people, so that they are the ones to certify.
    """

    real: Bools
    left_out: Bools

    def together_with(self, other: "Decisions | None") -> "Decisions":
        if other is None:
            return self
        return Decisions(self.real | other.real, self.left_out | other.left_out)


@dataclass(frozen=True)
class Candidate:
    """A rule, and what it does. ``cost`` is the margin that it gives up, per row."""

    adjustment: Floats
    card: Scorecard
    decisions: Decisions
    estimates: SampledRates
    shortfall: float
    cost: float
    volume: float
    is_usable: bool
    is_on_budget: bool

    @property
    def selected(self) -> Bools:
        return self.decisions.real

    @property
    def meets_requirements(self) -> bool:
        return self.is_usable and self.shortfall <= 0

    @property
    def is_certified(self) -> bool:
        return self.meets_requirements and self.is_on_budget


def best_of(candidates: list[Candidate]) -> Candidate:
    """The cheapest certified candidate, or else the usable one that is nearest to it."""
    return min(
        candidates,
        key=lambda each: (
            not each.is_usable,
            not each.is_on_budget,
            max(each.shortfall, 0),
            each.cost,
        ),
    )


@dataclass(frozen=True)
class Judge:
    """``plain`` is the rule without points, at the best cut-off if there were no requirements.

    With ``only`` set, rules differ from it only in that they ``"add"`` or ``"remove"`` selections.
    Those who pass a ``better_tier`` are selected by every rule.
    """

    rates: RequiredRates
    evidence: Evidence
    certifier: Certifier
    plain: Scorecard
    scale: ScoreScale
    budget: float | None
    better_tier: Decisions | None = None
    only: Literal["add", "remove"] | None = None

    @cached_property
    def plain_margin(self) -> Floats:
        return self.plain.cutoff.margin(self.rates.sample.score) / self.scale.width

    @cached_property
    def margin(self) -> Floats:
        """The margin that adjustments are taken from."""
        tie_breaks = self.evidence.design @ self.evidence.tie_breaks
        return self.scale.resolved(self.plain_margin + tie_breaks)

    @cached_property
    def unadjusted(self) -> Candidate:
        return self.judge(np.zeros((self.evidence.loadings.shape[1], 2)))

    @cached_property
    def volume_slack(self) -> float:
        assert self.budget is not None
        return volume_slack(self.rates.sample, self.budget)

    def at_budget(self, budget: float) -> "Judge":
        sample = self.rates.sample
        plain = replace(self.plain, cutoff=cutoff_for_volume(sample.score, sample.mass, budget))
        return replace(self, plain=plain, budget=budget)

    def decide(
        self, adjustment: Floats, *, moves_cutoff: bool = True
    ) -> tuple[Scorecard, Decisions]:
        """An adjustment's rule and decisions. With a budget, the cut-off is moved to meet it."""
        sample = self.rates.sample
        card, change = self.evidence.scorecard(adjustment, self.plain, self.scale, sample.score)
        adjusted = self.evidence.adjusted(card, sample.score)
        if self.budget is not None and moves_cutoff and card.amounts.any():
            ranking = adjusted
            if self.better_tier is not None:
                ranking = np.where(self.better_tier.real, adjusted.max(), adjusted)
            card = replace(card, cutoff=cutoff_for_volume(ranking, sample.mass, self.budget))
        elif self.only is not None and card.amounts.any():
            at_cutoff = np.full(len(adjusted), self.plain.cutoff.value)
            at_cutoff = self.evidence.adjusted(card, at_cutoff)
            extreme = at_cutoff.max() if self.only == "remove" else at_cutoff.min()
            cutoff = replace(self.plain.cutoff, value=round(float(extreme), card.decimals))
            card = replace(card, cutoff=cutoff)
        decisions = Decisions(card.cutoff.selects(adjusted), card.cutoff.selects(adjusted + change))
        return card, decisions.together_with(self.better_tier)

    def judge(self, adjustment: Floats, *, moves_cutoff: bool = True) -> Candidate:
        card, decisions = self.decide(adjustment, moves_cutoff=moves_cutoff)
        selected = decisions.real
        mass = self.rates.sample.mass
        alpha = self.certifier.alpha
        counted = self.rates.count(decisions.left_out)
        estimates = self.rates.estimate(decisions.left_out, counted, alpha)
        shortfall = self.certifier.shortfall(estimates)
        if shortfall <= 0:
            # No rule is certified that the audit itself would not call "satisfied".
            shortfall = max(shortfall, float(ndtri(audit_pvalue(counted)) - ndtri(alpha)))

        is_plain_selected = self.plain_margin > 0
        volume = float(mass @ selected)
        is_usable = not is_nearly_constant(volume, float(mass @ is_plain_selected))
        if self.evidence.knows_groups and card.amounts[:, 1].any():
            # Within a group, a higher score must never count against a row.
            slopes = self.evidence.design @ card.amounts[:, 1]
            is_usable &= bool(slopes.min() >= -(10**SLOPE_DECIMALS))
        return Candidate(
            adjustment=adjustment,
            card=card,
            decisions=decisions,
            estimates=estimates,
            shortfall=shortfall,
            cost=float((mass * np.abs(self.plain_margin)) @ (selected != is_plain_selected)),
            volume=volume,
            is_usable=is_usable,
            is_on_budget=self.budget is None or abs(volume - self.budget) <= self.volume_slack,
        )
