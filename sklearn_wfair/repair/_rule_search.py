"""The search for the cheapest rule that can be certified on the calibration rows.

Each round solves for a rule under limits that are tightened by ``z`` standard errors, and judges
the rule by the decisions that it really makes. Then ``z`` moves by the rule's shortfall, which is
a Newton step. A few rounds bring the shortfall to just under zero.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.calibration import Certifier, RateEstimates
from sklearn_wfair.projection import RateLimits, best_thresholds, dual_rule
from sklearn_wfair.repair._expected_effects import ExpectedEffects
from sklearn_wfair.repair._required_rates import RequiredRates
from sklearn_wfair.repair._rule import Evidence, Rule

_MOST_DUAL_ROUNDS, _MOST_THRESHOLD_ROUNDS = 14, 6
# A certified rule with no more than this many standard errors to spare ends the search.
_CLOSE_ENOUGH = 0.1
# A rule counts as constant if its rarer decision is under this share of the model's rarer one.
_NEARLY_CONSTANT = 0.05
_MOST_EXTRA = 0.7
_CANDIDATES = 24
_PAST_THE_TIE = 1.001


@dataclass(frozen=True)
class Candidate:
    """A rule, and what it does on the calibration rows. ``cost`` is in margin per row."""

    rule: Rule
    selected: Bools
    estimates: RateEstimates
    shortfall: float
    cost: float
    is_usable: bool

    @property
    def is_certified(self) -> bool:
        return self.is_usable and self.shortfall <= 0


@dataclass(frozen=True)
class _Solution:
    """A program's rule, the rates that it plans, and the dual values of its limits, if any."""

    rule: Rule
    rates: Floats
    duals: Floats | None = None


def best_of(candidates: list[Candidate]) -> Candidate:
    """The cheapest certified candidate, or else the usable one that is nearest to it."""
    return min(
        candidates,
        key=lambda each: (not each.is_usable, max(each.shortfall, 0), each.cost),
    )


@dataclass(frozen=True)
class RuleSearch:
    rates: RequiredRates
    evidence: Evidence
    certifier: Certifier

    @property
    def unchanged(self) -> Rule:
        return Rule([np.zeros((groups.shape[1], 2)) for groups in self.evidence.groups])

    def judge(self, rule: Rule) -> Candidate:
        mass, margin = self.rates.mass, self.evidence.scores.margin
        selected = rule.decision_function(self.evidence) > 0
        estimates = self.rates.estimate(selected, self.certifier.alpha)
        cost = float((mass * np.abs(margin)) @ (selected != (margin > 0)))
        before, after = (min(mass @ each, mass @ ~each) for each in (margin > 0, selected))
        is_usable = after > _NEARLY_CONSTANT * before
        if self.evidence.knows_groups and self.evidence.second_opinion is None:
            # The adjustment must not grow faster than the score, or low scores would be selected.
            is_usable &= np.diff(rule.by_label(self.evidence)).max() < 1
        shortfall = self.certifier.shortfall(estimates)
        return Candidate(rule, selected, estimates, shortfall, cost, bool(is_usable))

    def by_duality(self, unchanged: Candidate) -> tuple[Candidate, float]:
        """The rule from the LP's dual values, and the LP's own cost, which may divide tied rows.

        The LP knows only what a selection is *expected* to add to each rate. So each round shifts
        its rates by the difference between the real and the expected rates of the last rule.
        """
        rates, margin = self.rates, self.evidence.margin
        effects = ExpectedEffects.estimate(rates, self.evidence)
        effect, kind = effects.effect, self._kinds()
        duals, rate_duals = np.zeros(len(rates.pairs.high)), np.zeros(len(rates.sign))
        shift, last_step = np.zeros((2, len(rates.sign)))

        def solve(limits: RateLimits, last: Candidate) -> _Solution:
            nonlocal duals, rate_duals, shift, last_step
            step = last.estimates.rate - rates.start - (rates.mass * last.selected) @ effect - shift
            # Where the shifts overshoot and swing back, half a step lands between them.
            shift, last_step = shift + np.where(step * last_step < 0, 0.5, 1.0) * step, step
            duals, planned = dual_rule(
                margin, rates.mass, effect, rates.start + shift, limits, kind, duals
            )
            rate_duals = limits.contrasts.T @ duals
            return _Solution(effects.rule(rate_duals, self.unchanged), planned, duals)

        best, planned = self._tighten(solve, unchanged, _MOST_DUAL_ROUNDS)
        # By strong duality, the LP's cost follows from its dual values.
        lost = rates.mass @ (np.maximum(margin, 0) - np.maximum(margin - effect @ rate_duals, 0))
        return best, float(lost - rate_duals @ (planned - rates.start - shift))

    def by_thresholds(self, unchanged: Candidate) -> Candidate:
        """For one known grouping: a threshold for each group, chosen among its distinct scores."""
        rates, scores = self.rates, self.evidence.scores
        members = sparse.csc_array(self.evidence.groups[0])
        groups = np.unique(rates.group)
        menus = [
            _ThresholdMenu(
                members.indices[members.indptr[g] : members.indptr[g + 1]], scores.margin, rates
            )
            for g in groups
        ]

        def solve(limits: RateLimits, last: Candidate) -> _Solution:
            offers = [menu.candidates() for menu in menus]
            owner = np.repeat(np.arange(len(menus)), [len(each) for each in offers])
            cost = np.concatenate([menu.cost[at] for menu, at in zip(menus, offers, strict=True)])
            effect = np.vstack([menu.effect[at] for menu, at in zip(menus, offers, strict=True)])
            chosen = best_thresholds(owner, cost, effect, rates.start, limits)
            rule = self.unchanged
            for group, menu, at in zip(groups, menus, np.concatenate(offers)[chosen], strict=True):
                rule.adjustments[0][group] = menu.choose(at)
            return _Solution(rule, rates.start + effect[chosen].sum(axis=0))

        return self._tighten(solve, unchanged, _MOST_THRESHOLD_ROUNDS)[0]

    def _tighten(
        self,
        solve: Callable[[RateLimits, Candidate], _Solution],
        unchanged: Candidate,
        most_rounds: int,
    ) -> tuple[Candidate, Floats]:
        """The best rule of all rounds, and the rates that the last round planned."""
        pairs, tried = self.rates.pairs, [unchanged]
        contrasts = pairs.contrasts(len(self.rates.sign))
        # The rates end up close together, so that is where the first errors are taken.
        planned = replace(unchanged.estimates, rate=self.pooled(unchanged.estimates))
        z, allowed = -float(ndtri(self.certifier.alpha)), pairs.tolerance * pairs.min_ratio
        # Equal rates leave no more room than this, so a wider margin could never be met.
        widest = 0.999 * pairs.tolerance + 0.9 * (1 - pairs.min_ratio)
        importance, extra = np.zeros((2, len(allowed)))
        n_failed = n_repeats = 0
        for number in range(most_rounds):
            margins = (z + extra) * pairs.standard_errors(planned)
            solution = solve(
                RateLimits(contrasts, allowed - np.minimum(margins, widest)), tried[-1]
            )
            last = self.judge(solution.rule)
            n_repeats = n_repeats + 1 if np.array_equal(last.selected, tried[-1].selected) else 0
            if n_repeats and not last.is_certified and solution.duals is not None:
                # The LP divides a set of tied rows, which the rule left out. This one takes it in.
                tried.append(self.judge(solution.rule.scaled(_PAST_THE_TIE)))
            tried.append(last)
            is_close = last.shortfall > -_CLOSE_ENOUGH - 0.03 * number or n_repeats
            if (number and last.is_certified and is_close) or n_repeats == 2:
                break
            planned = replace(last.estimates, rate=np.clip(solution.rates, 0, 1))
            shortfall, errors = self.certifier.shortfall(planned), pairs.standard_errors(planned)
            if number >= 3 and shortfall > 0 and (margins >= widest).all():
                break
            # Each failure asks for a little more, which outgrows the noise from single rows.
            n_failed += number > 0 and last.shortfall > 0
            reached = float(((allowed - contrasts @ solution.rates) / errors - extra).min())
            z = max(reached + shortfall, 0) + 0.03 + 0.02 * n_failed**2
            if number < 2 and solution.duals is not None and solution.duals.max() > 0:
                importance += solution.duals * errors / (solution.duals * errors).max()
                extra = _extra_margins(importance, z)
        return best_of(tried), solution.rates

    def pooled(self, estimates: RateEstimates) -> Floats:
        """For each rate, the mean of those that it is compared with and itself."""
        pairs, size = self.rates.pairs, estimates.size
        events = size * estimates.rate
        others = [np.bincount(pairs.high, each[pairs.low], len(size)) for each in (events, size)]
        return np.asarray((events + others[0]) / (size + others[1]))

    def _kinds(self) -> Ints:
        """Rows that move the rates alike: those of the same groups, or with similar chances."""
        if self.evidence.knows_groups:
            kind: Ints = np.zeros(len(self.rates.mass), dtype=np.intp)
            for groups in self.evidence.groups:
                code = (groups @ np.arange(1, groups.shape[1] + 1)).astype(np.intp)
                kind = _renumbered(kind * (groups.shape[1] + 1) + code)
            return kind
        chances: Any = np.hstack(self.evidence.groups)
        chances = chances - chances.mean(axis=0)
        variances, axes = np.linalg.eigh(chances.T @ chances)
        main = chances @ axes[:, variances > 1e-6 * variances[-1]][:, ::-1][:, :3]
        kind = np.zeros(len(chances), dtype=np.intp)
        for values in main.T:
            n_bins = {1: 8, 2: 4, 3: 3}[main.shape[1]]
            edges = np.linspace(values.min(), values.max(), n_bins + 1)[1:-1]
            kind = kind * n_bins + edges.searchsorted(values)
        return _renumbered(kind)


def _extra_margins(importance: Floats, z: float) -> Floats:
    """Standard errors to add where tightening is cheap, to leave the risk to the costly limits.

    ``importance`` is the cost of one standard error. The total cost is least where the normal
    density at each limit's margin is proportional to it.
    """
    relative = np.maximum(importance / importance.max(), 1e-9)
    return np.asarray(np.minimum(np.sqrt(z**2 - 2 * np.log(relative)) - z, _MOST_EXTRA))


def _renumbered(codes: Ints) -> Ints:
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


class _ThresholdMenu:
    """Every threshold on one group's margins, with its cost and what it adds to the K rates."""

    def __init__(self, rows: Ints, margin: Floats, rates: RequiredRates) -> None:
        values, level = np.unique(-margin[rows], return_inverse=True)
        by_level = sparse.csr_array((np.ones(len(rows)), (level, np.arange(len(rows)))))
        gained = np.cumsum(by_level @ (rates.mass * margin)[rows])
        self.cost = gained.max(initial=0) - np.concatenate([[0], gained])
        added = (by_level @ rates.share[rows]).toarray() * rates.sign
        self.effect = np.vstack([np.zeros(len(rates.sign)), np.cumsum(added, axis=0)])
        # Halfway between neighbouring scores. The ends select nobody and everybody, on any data.
        self._thresholds = np.concatenate([[1], -(values[1:] + values[:-1]) / 2, [-1.001]])
        self._unchanged = self._chosen = int(np.count_nonzero(values < 0))
        self._thresholds[self._unchanged] = 0
        self._radius = float(len(values))

    def candidates(self) -> Ints:
        """A few positions: evenly spread around the last choice, and closer in each round."""
        low, high = self._chosen - self._radius, self._chosen + self._radius
        near = np.linspace(max(low, 0), min(high, len(self.cost) - 1), _CANDIDATES)
        return np.unique([*np.rint(near).astype(np.intp), self._chosen, self._unchanged])

    def choose(self, position: int) -> float:
        self._chosen, self._radius = position, max(self._radius / 4, _CANDIDATES / 2)
        return float(self._thresholds[position])
