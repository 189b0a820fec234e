"""The search for the cheapest rule that can be certified on the calibration rows.

1. Tighten every limit by ``z`` standard errors, and let a program plan a rule under those limits.
2. Judge the rule by the decisions that it really makes.
3. If only one limit binds, the rule's strength is all that is left to choose. Solve for that.
4. Otherwise move ``z`` by the plan's shortfall, which is a Newton step, and start again.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._repair._certificate import JointContrasts
from sklearn_wfair._repair._judge import Candidate, Judge, best_of
from sklearn_wfair._repair._programs import Program, Proposal
from sklearn_wfair._typing import ROUNDING, Floats

_MOST_ROUNDS = 12
_MOST_LINE_STEPS = 7
# The search aims this many standard errors inside the limits, and stops within the second figure.
_AIM = 0.04
_CLOSE_ENOUGH = 0.1
# Each round it settles for this much more, and each failure asks for this much more, squared.
# That outgrows the noise from single rows.
_IMPATIENCE = 0.03
_CAUTION = 0.02
# The first rounds learn which limits are costly. Cheap ones get up to this many more errors.
_LEARNING_ROUNDS = 2
_MOST_EXTRA = 0.7
# Equal rates leave room for a margin of a tolerance, or of a ratio's distance from 1 times the
# rate. A margin is capped at these shares of that, since a wider one could never be met.
_MOST_OF_TOLERANCE = 0.999
_MOST_OF_RATIO = 0.9
# A search whose margins are all capped gives up after this many rounds.
_ROUNDS_AT_THE_CAP = 3
# While no strength is certified, the next one is at least and at most this many times the last.
_LEAST_GROWTH = 1.02
_MOST_GROWTH = 2.0
# A step between two rules goes at least this share of the way from either.
_LEAST_STEP = 0.1
# A rule this much stronger takes in the tied rows that its boundary passes through.
_PAST_THE_TIE = 1.001
# Weights swamp the margin if one decision's rows weigh this many times the other's, and a first
# rule makes a standard error this many times larger, so that it takes this share of the room.
_UNEVEN_WEIGHTS = 4.0
_SWAMPING_GROWTH = 1.3
_SWAMPING_SHARE = 0.6


def keeping_to_light_rows(judge: Judge, program: Program) -> Judge:
    """A judge whose rules change only lightly weighted rows, if the others would swamp the margin.

    A sample may hold every selected person and few of the rest. Selecting some of those few makes
    the rates so uncertain that only a far larger volume could be certified. This choice looks at
    the standard errors alone, and not at whether a rule passes.
    """
    contrasts = judge.rates.contrasts
    before = contrasts.pooled(judge.unadjusted.estimates)
    # The odds in the sample over the true odds is the weight of the unselected over the selected.
    relative_weight = np.exp(np.mean(np.log(before.odds_factor) * judge.rates.sign))
    if judge.budget is not None or max(relative_weight, 1 / relative_weight) < _UNEVEN_WEIGHTS:
        return judge
    z = -float(ndtri(judge.certifier.alpha))
    errors = contrasts.standard_errors(before)
    trial = judge.judge(first_proposal(judge, program).adjustment)
    after = contrasts.pooled(trial.estimates)
    new_errors = contrasts.standard_errors(after)
    has_grown = new_errors > _SWAMPING_GROWTH * errors
    fills_room = z * new_errors > -_SWAMPING_SHARE * contrasts.excess(after.rate)
    if not (has_grown & fills_room).any():
        return judge
    return replace(judge, only="remove" if relative_weight > 1 else "add")


def first_proposal(judge: Judge, program: Program) -> Proposal:
    """One proposal, with the margins that a certificate would need."""
    contrasts = judge.rates.contrasts
    errors = contrasts.standard_errors(contrasts.pooled(judge.unadjusted.estimates))
    margins = np.minimum(-ndtri(judge.certifier.alpha) * errors, _widest_margins(contrasts))
    return program.solve(contrasts.limits - margins, judge.unadjusted)


def _widest_margins(contrasts: JointContrasts) -> Floats:
    return _MOST_OF_TOLERANCE * contrasts.limits + _MOST_OF_RATIO * (1 - contrasts.min_ratio)


def search(judge: Judge, program: Program, on_round: Callable[[], object]) -> Candidate:
    """The cheapest certified rule of all that were tried, or else the nearest to one."""
    contrasts = judge.rates.contrasts
    tried = [judge.unadjusted]
    last = tried[0]
    # The rates end up close together, so that is where the first errors are taken.
    planned = contrasts.pooled(last.estimates)
    z = -float(ndtri(judge.certifier.alpha))
    widest = _widest_margins(contrasts)
    importance = np.zeros(len(widest))
    extra = np.zeros(len(widest))
    n_failed = 0
    n_repeats = 0
    for number in range(_MOST_ROUNDS):
        on_round()
        margins = (z + extra) * contrasts.standard_errors(planned)
        plan = program.solve(contrasts.limits - np.minimum(margins, widest), last)
        earlier = last
        last = judge.judge(plan.adjustment, moves_cutoff=plan.duals is not None)
        tried.append(last)
        if number == 0 and plan.duals is not None and _n_binding(plan) == 1:
            tried += _along_one_direction(judge, last, int(plan.duals.argmax()))
            if _is_close(best_of(tried), 1):
                break
        n_repeats = n_repeats + 1 if np.array_equal(last.selected, earlier.selected) else 0
        if n_repeats and not last.is_certified and plan.duals is not None:
            tried.append(judge.judge(_PAST_THE_TIE * plan.adjustment))
        if _is_close(last, number) or (n_repeats and last.is_certified) or n_repeats == 2:
            break

        planned = replace(last.estimates, rate=plan.rates.clip(0, 1))
        shortfall = judge.certifier.shortfall(planned)
        if number >= _ROUNDS_AT_THE_CAP and shortfall > 0 and (margins >= widest).all():
            break
        if plan.duals is None or judge.only is not None:
            # No plan knows what the judge's own moves and tests add.
            shortfall = last.shortfall
        if number > 0 and last.shortfall > 0:
            n_failed += 1
        errors = contrasts.standard_errors(planned)
        reached = float((-contrasts.excess(plan.rates) / errors - extra).min())
        z = max(reached + shortfall, 0) + _AIM + _CAUTION * n_failed**2
        if number < _LEARNING_ROUNDS and plan.duals is not None and _n_binding(plan):
            cost_of_error = plan.duals * errors
            importance += cost_of_error / cost_of_error.max()
            extra = _extra_margins(importance, z)

    best = best_of(tried)
    if best.is_certified and not _is_close(best, _MOST_ROUNDS // 2) and plan.duals is not None:
        # The rounds overshot, so step back toward the nearest cheaper rule.
        cheaper = [each for each in tried if each.cost < best.cost and each.shortfall > 0]
        if cheaper:
            nearest = min(cheaper, key=lambda each: each.shortfall)
            tried += _between(judge, nearest, best, _MOST_LINE_STEPS)
    return best_of(tried)


def _is_close(candidate: Candidate, n_rounds: int) -> bool:
    spare = -candidate.shortfall
    return candidate.is_certified and spare < _CLOSE_ENOUGH + _IMPATIENCE * n_rounds


def _n_binding(plan: Proposal) -> int:
    return 0 if plan.duals is None else int(np.count_nonzero(plan.duals > ROUNDING))


def _along_one_direction(judge: Judge, first: Candidate, binding: int) -> list[Candidate]:
    """Stronger or weaker versions of a rule, until the weakest that is certified is found."""
    contrasts = judge.rates.contrasts
    pair = contrasts.high[binding], contrasts.low[binding]
    tried: list[Candidate] = []
    weak = judge.unadjusted
    weak_strength = 0.0
    excessive_strength = np.inf
    last = first
    strength = 1.0
    while True:
        worst = contrasts.excess(last.estimates.rate).argmax()
        is_weak = worst == binding
        is_excessive = (contrasts.low[worst], contrasts.high[worst]) == pair
        # A rule can be just certified at the far edge of the limit too, where it costs far more.
        is_overshooting = is_excessive and len(tried) < _MOST_LINE_STEPS
        if last.shortfall <= 0 and not is_overshooting:
            break
        if len(tried) == _MOST_LINE_STEPS or not last.is_usable or not (is_weak or is_excessive):
            return tried
        if is_excessive:
            # The rule has carried the lower group past the higher one.
            excessive_strength = strength
            strength = (weak_strength + strength) / 2
        else:
            # The secant method, within limits.
            progress = max(weak.shortfall - last.shortfall, ROUNDING)
            step = (strength - weak_strength) * (last.shortfall + _AIM) / progress
            most = min(_MOST_GROWTH * strength, (strength + excessive_strength) / 2)
            weak = last
            weak_strength = strength
            strength = min(max(strength + step, _LEAST_GROWTH * strength), most)
        last = judge.judge(strength * first.adjustment)
        tried.append(last)
    return tried + _between(judge, weak, last, _MOST_LINE_STEPS - len(tried))


def _between(
    judge: Judge, failing: Candidate, passing: Candidate, most_steps: int
) -> list[Candidate]:
    """Rules on the line between two, closing in on the first that passes, by false position."""
    tried: list[Candidate] = []
    while len(tried) < most_steps and failing.shortfall > 0 and not _is_close(passing, 0):
        way = (failing.shortfall + _AIM) / (failing.shortfall - passing.shortfall)
        way = float(np.clip(way, _LEAST_STEP, 1 - _LEAST_STEP))
        middle = judge.judge((1 - way) * failing.adjustment + way * passing.adjustment)
        tried.append(middle)
        if middle.shortfall > 0:
            failing = middle
        else:
            passing = middle
    return tried


def _extra_margins(importance: Floats, z: float) -> Floats:
    """Standard errors to add where tightening is cheap, to leave the risk to the costly limits.

    ``importance`` is the cost of one standard error. The total cost is least where the normal
    density at each limit's margin is proportional to it.
    """
    relative = np.maximum(importance / importance.max(), ROUNDING)
    return np.asarray(np.minimum(np.sqrt(z**2 - 2 * np.log(relative)) - z, _MOST_EXTRA))
