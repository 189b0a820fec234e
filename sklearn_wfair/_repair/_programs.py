"""The ways to find the cheapest adjustment under given limits on the rates."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.special import expit

from sklearn_wfair._projection import (
    Menu,
    RateLimits,
    best_thresholds,
    dual_rule,
    smoothed_dual_rule,
)
from sklearn_wfair._repair._expected_effects import ExpectedEffects, group_columns, kinds_of_rows
from sklearn_wfair._repair._judge import Candidate, Judge
from sklearn_wfair._repair._objective import cutoff_for_volume
from sklearn_wfair._typing import Floats, Ints

# The limits on the volume are multiplied by this, so that a program that cannot meet all its
# limits keeps the budget and misses the requirements.
_BUDGET_PRIORITY = 100.0
# Thresholds may use this share of the slack around the budget, and those on whole ties need it.
_USED_SLACK = 0.9
# A group's menu has at most this many thresholds for each weight of the score.
_MOST_THRESHOLDS = 400
# A weighted score spreads the rows this many times as far as the tie-breaking points do.
_SIGNAL_TO_NOISE = (6.0, 3.0, 2.0, 1.4, 1.0, 0.7, 0.45, 0.2)
# The local search starts from this many common levels across all rates, and as many again
# between the lowest and the highest group's own level.
_N_LEVELS = 32
# The threshold that selects everybody, or nobody, lies this far beyond the last margin. That is
# the whole range of a probability.
_BEYOND_ALL = 1.0
# With several groupings, shifting one group moves the others' rates, but less on each pass.
_MATCHING_PASSES = 3
# Smoothed rates come from at most this many rows.
_MOST_SMOOTHED_ROWS = 30_000


@dataclass(frozen=True)
class Proposal:
    """An adjustment, the rates that it should give, and each limit's dual value if it has one."""

    adjustment: Floats
    rates: Floats
    duals: Floats | None = None


class Program(Protocol):
    def solve(self, limits: Floats, last: Candidate) -> Proposal:
        """The plan under these limits on the contrasts. ``last`` is what the last plan gave."""
        ...


def _with_budget(judge: Judge, limits: Floats, slack: float) -> RateLimits:
    """The limits on the contrasts, and on the volume as one more rate if there is a budget."""
    matrix = judge.rates.contrasts.matrix
    if judge.budget is None:
        return RateLimits(matrix, limits)
    both_ways = _BUDGET_PRIORITY * np.array([[1.0], [-1.0]])
    bounds = _BUDGET_PRIORITY * np.array([judge.budget + slack, slack - judge.budget])
    matrix = sparse.csr_array(sparse.block_diag([matrix, both_ways]))
    return RateLimits(matrix, np.append(limits, bounds))


def _expected_effects(judge: Judge) -> ExpectedEffects:
    chance_of_label = judge.scale.position(judge.rates.sample.score)
    effects = ExpectedEffects.estimate(judge.rates, judge.evidence, chance_of_label)
    if judge.budget is None:
        return effects
    at_cutoff = judge.scale.position(judge.plain.cutoff.value)
    return effects.sparing_uncovered_rows(judge.rates, judge.evidence.chances, at_cutoff)


class DualProgram:
    """The adjustment from the dual values of the projection's linear program.

    The LP knows only what a selection is *expected* to add to each rate. So each solve shifts its
    rates by the difference between the real and the expected rates of the last rule.
    """

    def __init__(self, judge: Judge) -> None:
        rates = judge.rates
        self._judge = judge
        self.effects = _expected_effects(judge)
        self._kind = kinds_of_rows(rates, judge.evidence)
        self._duals: Floats | None = None
        self._shift = np.zeros(len(rates.sign))
        self._last_step = np.zeros(len(rates.sign))

    def solve(self, limits: Floats, last: Candidate) -> Proposal:
        judge = self._judge
        rates = judge.rates
        mass = rates.sample.mass
        effect = self.effects.effect
        expected = rates.start + self._shift + (mass * last.selected) @ effect
        step = last.estimates.rate - expected
        # Where the shifts overshoot and swing back, half a step lands between them.
        self._shift += np.where(step * self._last_step < 0, step / 2, step)
        self._last_step = step

        start = rates.start + self._shift
        if judge.budget is not None:
            effect = np.column_stack([effect, np.ones(len(mass))])
            start = np.append(start, 0)
        all_limits = _with_budget(judge, limits, 0.0)
        previous = np.zeros(len(all_limits.limits)) if self._duals is None else self._duals
        self._duals, planned = dual_rule(
            judge.margin, mass, effect, start, all_limits, self._kind, previous
        )
        # The budget's dual value only moves the cut-off, which the judge sets exactly.
        duals = self._duals[: len(limits)]
        adjustment = self.effects.weights @ (rates.contrasts.matrix.T @ duals)
        if judge.evidence.knows_groups and rates.has_one_rate_a_group:
            cutoff = 0.0 if judge.budget is None else (all_limits.contrasts.T @ self._duals)[-1]
            adjustment = self._matched(adjustment, planned, cutoff)
        return Proposal(adjustment, planned[: len(rates.sign)], duals)

    def _matched(self, adjustment: Floats, planned: Floats, cutoff: float) -> Floats:
        """Shift each adjusted group in turn, until its real rate is the planned one.

        The LP merges rows into blocks, so its dual values miss by up to a block. Where scores are
        crowded, that is many rows.
        """
        judge = self._judge
        rates = judge.rates
        position = judge.scale.position(rates.sample.score)
        at_low, at_high = (judge.evidence.chances @ adjustment).T
        margin = judge.margin - at_low - (at_high - at_low) * position - cutoff
        columns = group_columns(rates)
        wanted = (planned[: len(columns)] - rates.start) * rates.sign
        share = sparse.csc_array(rates.share)
        matched = adjustment.copy()
        # Groups of one grouping share no rows, so they need only one pass.
        n_passes = 1 if judge.evidence.is_one_grouping else _MATCHING_PASSES
        adjusted_rates = np.flatnonzero(adjustment[columns].any(axis=1))
        for rate in np.tile(adjusted_rates, n_passes):
            counted = slice(share.indptr[rate], share.indptr[rate + 1])
            rows = share.indices[counted]
            shift = cutoff_for_volume(margin[rows], share.data[counted], wanted[rate]).value
            matched[columns[rate]] += shift
            margin -= shift * judge.evidence.chances[:, columns[rate]]
        return matched


class SmoothedProgram:
    """The same form of adjustment, with its dual values set by the real rates.

    Where proxies are weak, real rates follow the expected ones too loosely for the LP to settle.
    Smoothing the decisions also keeps single rows of a small group from deciding the rule.
    """

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        rates = judge.rates
        position = judge.scale.position(rates.sample.score)
        effects = _expected_effects(judge)
        self._weights = effects.weights

        # The rows are in a random order, so the first ones are a fair sample.
        rows = slice(_MOST_SMOOTHED_ROWS)
        total = rates.sample.mass[rows].sum()
        self._mass = rates.sample.mass[rows] / total
        self._margin = judge.margin[rows]
        self._has_passed = False if judge.better_tier is None else judge.better_tier.left_out[rows]
        expected = left_out = effects.effect[rows]
        if judge.evidence.left_out is not None:
            low, high = judge.evidence.left_out[rows, :-1] @ self._weights.swapaxes(0, 1)
            left_out = expected + low + (high - low) * position[rows, None]
        real = rates.share[rows].toarray() * rates.sign / total

        # With a budget, the cut-off is one more coefficient, and the volume one more rate.
        volume = np.ones((len(real), int(judge.budget is not None)))
        self._expected = np.hstack([expected, volume])
        self._left_out = np.hstack([left_out, volume])
        self._real = np.hstack([real, volume * self._mass[:, None]])
        self._start = np.pad(rates.start, (0, volume.shape[1]))
        self._duals: Floats | None = None
        self._planned = rates.start
        self._n_solved = 0

    def solve(self, limits: Floats, last: Candidate) -> Proposal:
        n_rates = len(self._planned)
        all_limits = _with_budget(self._judge, limits, 0.0)
        if self._duals is None:
            self._duals = np.zeros(len(all_limits.limits))
        else:
            # The smoothed rates are shifted by their mean error over the rules so far.
            self._start[:n_rates] += (last.estimates.rate - self._planned) / self._n_solved
        self._n_solved += 1
        self._duals, width = smoothed_dual_rule(
            self._margin, self._mass, self._expected, self._rates_at, all_limits, self._duals
        )
        coefficients = all_limits.contrasts.T @ self._duals
        self._planned = self._rates_at(coefficients, width)[:n_rates]
        adjustment = self._weights @ coefficients[:n_rates]
        return Proposal(adjustment, self._planned, self._duals[: len(limits)])

    def _rates_at(self, coefficients: Floats, width: float) -> Floats:
        chance = expit((self._margin - self._left_out @ coefficients) / width)
        return np.asarray(self._start + np.maximum(chance, self._has_passed) @ self._real)


class ThresholdProgram:
    """For one known grouping: a threshold for each group, chosen among its distinct margins.

    ``advantage`` is what selecting each row is worth. With ``may_weigh``, a group's score may
    also get a small weight. Then tie-breaking points order its rows more than their
    scores do, which lowers a group's ROC curve without any random decision.
    """

    def __init__(self, judge: Judge, advantage: Floats, *, may_weigh: bool = False) -> None:
        self._judge = judge
        score_weights = [1.0]
        if may_weigh:
            relative_spread = np.std(judge.margin - judge.plain_margin) / np.std(judge.plain_margin)
            score_weights += [min(relative_spread * each, 1.0) for each in _SIGNAL_TO_NOISE]
        (grouping,) = judge.rates.sample.groupings.values()
        self._groups = np.unique(judge.rates.group)
        self._share = sparse.csc_array(judge.rates.share)
        self._menus = []
        self._adjustments = []
        for group in self._groups:
            rows = np.flatnonzero(grouping.codes == group)
            menu, adjustments = self._menu(group, rows, advantage[rows], score_weights)
            self._menus.append(menu)
            self._adjustments.append(adjustments)
        own = [menu.progress[menu.cost[menu.progress < np.inf].argmin()] for menu in self._menus]
        between = np.linspace(min(own), max(own), _N_LEVELS)
        self._levels = np.append(between, np.linspace(0, 1, _N_LEVELS))

    def solve(self, limits: Floats, last: Candidate) -> Proposal:
        judge = self._judge
        start = judge.rates.start
        slack = 0.0
        if judge.budget is not None:
            # The rows of no compared group keep their decisions.
            (grouping,) = judge.rates.sample.groupings.values()
            is_kept = ~np.isin(grouping.codes, self._groups) & (judge.margin > 0)
            start = np.append(start, judge.rates.sample.mass @ is_kept)
            slack = _USED_SLACK * judge.volume_slack
        all_limits = _with_budget(judge, limits, slack)
        chosen, planned = best_thresholds(self._menus, start, all_limits, self._levels)
        adjustment = np.zeros_like(last.adjustment)
        for group, adjustments, entry in zip(self._groups, self._adjustments, chosen, strict=True):
            adjustment[group] = adjustments[entry]
        return Proposal(adjustment, planned[: len(judge.rates.sign)])

    def _menu(
        self, group: int, rows: Ints, advantage: Floats, score_weights: list[float]
    ) -> tuple[Menu, Floats]:
        """A group's menu, and the adjustment for each of its entries."""
        judge = self._judge
        rates = judge.rates
        own_rates = np.flatnonzero(rates.group == group)
        mass = rates.sample.mass[rows]
        # For each row: what it is worth, its mass, and its share of each of the group's rates.
        shares = self._share[:, own_rates].toarray()[rows]
        per_row = np.column_stack([mass * advantage, mass, shares])
        ends = np.array([0, 1]) - judge.scale.position(judge.plain.cutoff.value)
        totals = []
        adjustments = []
        for weight in score_weights:
            margin = judge.margin[rows] - (1 - weight) * judge.plain_margin[rows]
            thresholds, selected_totals = _totals_by_threshold(margin, per_row)
            totals.append(selected_totals)
            adjustments.append(thresholds[:, None] + (1 - weight) * ends)

        worth, volume, *by_rate = np.vstack(totals).T
        effect = np.column_stack(by_rate) * rates.sign[own_rates]
        progress = np.mean(by_rate, axis=0)
        # The search starts only from the entries that give the score its full weight.
        progress[len(totals[0]) :] = np.inf
        menu = Menu(worth.max() - worth, own_rates, effect, progress)
        if judge.budget is not None:
            with_volume = np.append(own_rates, len(rates.sign))
            menu = Menu(menu.cost, with_volume, np.column_stack([effect, volume]), progress, 1)
        return menu, np.vstack(adjustments)


def _totals_by_threshold(margin: Floats, per_row: Floats) -> tuple[Floats, Floats]:
    """Thresholds on the margin, and the sums of ``per_row`` over the rows above each."""
    order = np.argsort(-margin)
    ordered = margin[order]
    ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
    totals = np.vstack([np.zeros(per_row.shape[1]), np.cumsum(per_row[order], axis=0)[ends]])
    values = ordered[ends]
    halfway = (values[1:] + values[:-1]) / 2
    thresholds = np.concatenate([[values[0] + _BEYOND_ALL], halfway, [values[-1] - _BEYOND_ALL]])
    unchanged = np.count_nonzero(values > 0)
    thresholds[unchanged] = 0
    if len(thresholds) <= _MOST_THRESHOLDS:
        return thresholds, totals

    # Keep thresholds that are evenly spaced in the rates' angles, and so closer at either end.
    progress = np.arcsin(np.sqrt(totals[:, 2:].clip(0, 1))).mean(axis=1)
    spaced = progress.searchsorted(np.linspace(0, progress[-1], _MOST_THRESHOLDS))
    kept = np.unique(np.append(spaced, unchanged))
    return thresholds[kept], totals[kept]
