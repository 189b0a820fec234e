"""From scored rows to a certified rule.

1. Give up if a criterion cannot be measured on most people.
2. Test the rule without points on all the held-out rows. If it passes, it is the result.
3. Choose the kind of rule, from the options and the ties among the scores. Fit what it needs.
4. Search for the cheapest rule of that kind that can be certified on the calibration rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from sklearn_wfair._measure import is_nearly_constant
from sklearn_wfair._model import Partition, is_prefit
from sklearn_wfair._progress import progress_bar
from sklearn_wfair._repair import _failure
from sklearn_wfair._repair._alpha import SECOND_KIND, WITHOUT_PROXIES, AlphaParts, broken_pvalue
from sklearn_wfair._repair._certificate import Certifier
from sklearn_wfair._repair._evidence import Evidence
from sklearn_wfair._repair._group_model import GroupModel
from sklearn_wfair._repair._judge import Candidate, Decisions, Judge, audit_pvalue
from sklearn_wfair._repair._learning import RepairRows
from sklearn_wfair._repair._objective import Objective, largest_tie, volume_slack
from sklearn_wfair._repair._programs import DualProgram, Program, SmoothedProgram, ThresholdProgram
from sklearn_wfair._repair._required_rates import RequiredRates, groups_of
from sklearn_wfair._repair._rule_search import first_proposal, keeping_to_light_rows, search
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._settings import RepairSettings
from sklearn_wfair._repair._table import ColumnLayout, GroupLayout, Scorecard
from sklearn_wfair._typing import Bools, Floats
from sklearn_wfair.exceptions import SolverError

# So many volumes are tried in full before the error says that none was found.
_MOST_SUGGESTIONS = 3
# This share of the rows trains a group_estimator. In a small sample it takes more, to reach this
# many rows, but never over the largest share.
_TRAINING_SHARE = 0.15
_TRAINING_ROWS = 600
_LARGEST_TRAINING_SHARE = 0.3
# The LP divides tied rows and a rule cannot, which matters once a tie holds this share of them.
_LARGE_TIE = 0.01
# Ties that hold this share leave so few thresholds that columns are used to break them.
_HUGE_TIE = 0.05
# Tie-breaking points complicate a rule, so they must save this much margin per row. For
# calibrated scores that is one point of accuracy.
_WORTH_MORE_POINTS = 0.005
# Newton's method takes a time that grows with the cube of the contrasts, so it stops at this many.
_MOST_SMOOTHED_CONTRASTS = 400

Kind = Literal["thresholds or points", "with tie breaks", "with weighted tie breaks"]


@dataclass(frozen=True)
class Attempt:
    """A rule, and its decisions on the rows that judged it. ``failure`` is empty if certified."""

    card: Scorecard
    decisions: Decisions
    rates: RequiredRates
    failure: str = ""
    alpha: float = np.nan
    parts: AlphaParts | None = None
    judge: Judge | None = None
    chosen: Candidate | None = None

    @property
    def selected(self) -> Bools:
        return self.decisions.real


@dataclass(frozen=True)
class RepairProblem:
    """One tier's repair, at the level ``alpha``."""

    X: Any
    rows: RepairRows
    layout: ColumnLayout
    group_layout: GroupLayout
    objective: Objective
    settings: RepairSettings
    alpha: float
    better_tier: Decisions | None

    def solve(self, *, explain: bool = True) -> Attempt:
        """Find a rule. If there is none, ``explain`` works out why, which takes more searches."""
        unadjusted = self._first_look()
        if not unadjusted.failure or unadjusted.parts is None:
            return unadjusted
        if not (self.settings.use_groups or self._uses_group_model or self.layout.names):
            if self.X is not None:
                raise ValueError(
                    "The default group_estimator needs an X with rows and columns. Pass one that "
                    "takes this X, such as a pipeline with a text vectorizer."
                )
            return replace(unadjusted, failure=_failure.NO_COLUMNS)

        kinds = self._kinds(unadjusted.rates)
        alpha = unadjusted.parts.search
        levels = [alpha] if len(kinds) == 1 else [(1 - SECOND_KIND) * alpha, SECOND_KIND * alpha]
        with progress_bar("Repairing", "round", self.settings.verbose) as progress:
            attempts = []
            for kind, level in zip(kinds, levels, strict=True):
                attempts.append(self._search(kind, level, unadjusted, progress))
                if not attempts[-1].failure:
                    return attempts[-1]
            return self._explained(attempts[0], kinds[0], progress) if explain else attempts[0]

    @cached_property
    def _group_models(self) -> tuple[Sample, list[GroupModel]] | None:
        """The rows left to certify, and a model of each grouping; None for too few rows."""
        template = self.settings.group_estimator
        seed = self.settings.options.seed
        everyone = self.rows.everyone
        training = sample = self.rows.held_out
        if not is_prefit(template, "auto"):
            wanted = _TRAINING_ROWS / everyone.n_people
            share = float(np.clip(wanted, _TRAINING_SHARE, _LARGEST_TRAINING_SHARE))
            partition = self.rows.trained or Partition.at_random(
                len(everyone.score), everyone.design, 1 - share, seed
            )
            if partition is None:
                return None
            training, sample = everyone.divided(partition)
        return sample, [
            GroupModel.train(template, self.X, training, by, seed) for by in training.groupings
        ]

    def _rates(self, sample: Sample) -> RequiredRates:
        before = self.objective.cutoff.selects(sample.score)
        return RequiredRates(sample, self.objective.classes[1], before)

    def _plain(self, sample: Sample) -> Scorecard:
        card = Scorecard.without_points(self.objective.starting_cutoff(sample), self.layout)
        return replace(card, group_layout=self.group_layout)

    def _first_look(self) -> Attempt:
        """The rule without points. It has no ``parts`` if no search could do better."""
        sample = self.rows.held_out
        rates = self._rates(sample)
        card = self._plain(sample)
        own = card.cutoff.selects(sample.score)
        decisions = Decisions(own, own).together_with(self.better_tier)
        selected = decisions.left_out
        attempt = Attempt(card, decisions, rates)
        if obstacles := rates.obstacles_to_any_rule:
            return replace(attempt, failure=_failure.missing_evidence(obstacles))
        volume = float(sample.mass @ selected)
        budget = self.objective.budget(sample)
        if is_nearly_constant(volume if budget is None else budget, volume):
            return replace(attempt, failure=self._why_constant())

        is_as_before = np.array_equal(selected, rates.before)
        counted = rates.measured_before if is_as_before else rates.count(selected)
        settings = self.settings
        parts = AlphaParts.divide(
            self.alpha, list(map(groups_of, counted)), knows_groups=settings.use_groups
        )
        if self.better_tier is not None and not is_as_before:
            # What is said about the model itself must not rest on the better tier's repair.
            of_model = broken_pvalue(list(map(groups_of, rates.measured_before)))
            parts = replace(parts, broken_pvalue=of_model)
        attempt = replace(attempt, alpha=parts.first_look, parts=parts)
        is_on_budget = budget is None or abs(volume - budget) <= volume_slack(sample, budget)
        passes = is_on_budget and audit_pvalue(counted) <= parts.first_look
        if passes and (obstacles := rates.obstacles(selected)):
            return replace(attempt, failure=_failure.missing_evidence(obstacles), parts=None)
        if passes:
            return attempt
        return replace(attempt, failure="The model is not shown to meet the requirements.")

    def _why_constant(self) -> str:
        if self.objective.gain is None or self.objective.selection_rate is not None:
            return _failure.CONSTANT
        return "Under this gain, one decision for everyone is best, which is no repair."

    def _kinds(self, rates: RequiredRates) -> list[Kind]:
        """The kind of rule to try, and the one to fall back on if there is one."""
        settings = self.settings
        sample = rates.sample
        can_break_ties = (
            bool(self.rows.columns.terms) and self.objective.outcomes(sample) is not None
        )
        has_budget = self.objective.selection_rate is not None
        needs_ties_broken = settings.use_groups or has_budget
        if not (can_break_ties and needs_ties_broken) or self._uses_group_model:
            return ["thresholds or points"]
        margin = self.objective.starting_cutoff(sample).margin(sample.score)
        scale = self.objective.scale
        tie = largest_tie(scale.resolved(margin / scale.width), sample)
        kinds: list[Kind] = ["thresholds or points"]
        is_one_grouping = settings.use_groups and len(sample.groupings) == 1
        if tie >= (_HUGE_TIE if is_one_grouping and not has_budget else _LARGE_TIE):
            kinds = ["with tie breaks"]
        has_two_rates = not rates.has_one_rate_a_group
        if is_one_grouping and has_two_rates and self._weighted_tie_breaks_pay(rates):
            return ["with weighted tie breaks"]
        is_coarse = tie >= _LARGE_TIE and kinds != ["with tie breaks"]
        if is_one_grouping and (has_two_rates or is_coarse):
            kinds.append("with weighted tie breaks")
        return kinds

    def _weighted_tie_breaks_pay(self, rates: RequiredRates) -> bool:
        """Whether thresholds alone would cost clearly more. This looks at no certificate.

        They do where one group's ROC curve lies well above another's.
        """
        known = Evidence.of_known_groups(rates.sample, self.group_layout.names)
        broken = self._with_tie_breaks(known)
        if broken is known:
            return False
        costs = []
        for evidence in (known, broken):
            judge = self._judge(rates, evidence, self.alpha)
            program = ThresholdProgram(judge, judge.margin, may_weigh=evidence is broken)
            costs.append(
                judge.judge(first_proposal(judge, program).adjustment, moves_cutoff=False).cost
            )
        return costs[0] > costs[1] + _WORTH_MORE_POINTS

    @property
    def _uses_group_model(self) -> bool:
        return self.settings.group_estimator is not None and not self.settings.use_groups

    def _with_tie_breaks(self, evidence: Evidence) -> Evidence:
        sample = self.rows.held_out
        broken = evidence.with_tie_breaks(
            self.rows.columns,
            self.rows.training,
            sample,
            self.objective,
            are_other_rows=bool(self.rows.trained),
        )
        return broken if _breaks_ties(broken, sample) else evidence

    def _first_points(self, rates: RequiredRates, alpha: float, evidence: Evidence) -> Floats:
        judge = self._judge(rates, evidence, alpha)
        card, _ = judge.decide(first_proposal(judge, _continuous_program(judge)).adjustment)
        return card.amounts[:, 0]

    def _judge(self, rates: RequiredRates, evidence: Evidence, alpha: float) -> Judge:
        sample = rates.sample
        certifier = Certifier(rates.contrasts, alpha)
        budget = self.objective.budget(sample)
        plain = self._plain(sample)
        return Judge(
            rates, evidence, certifier, plain, self.objective.scale, budget, self.better_tier
        )

    def _search(self, kind: Kind, alpha: float, unadjusted: Attempt, progress: Any) -> Attempt:
        rates = unadjusted.rates
        sample = rates.sample
        if self._uses_group_model:
            if self._group_models is None:
                return replace(unadjusted, failure="There are too few rows or clusters to divide.")
            sample, models = self._group_models
            rates = self._rates(sample)
            if obstacles := rates.obstacles_to_any_rule:
                return replace(unadjusted, failure=_failure.missing_evidence(obstacles))
            evidence = Evidence.of_group_models(models, self.X, sample)
        elif self.settings.use_groups:
            evidence = Evidence.of_known_groups(sample, self.group_layout.names)
        else:
            evidence = self.rows.evidence(partial(self._first_points, rates, alpha))
        if kind != "thresholds or points":
            evidence = self._with_tie_breaks(evidence)

        is_uninformative = evidence.is_uninformative(sample)
        if is_uninformative:
            alpha *= WITHOUT_PROXIES
        judge = self._judge(rates, evidence, alpha)
        if sample.design.weight is not None and not judge.unadjusted.is_certified:
            judge = keeping_to_light_rows(judge, DualProgram(judge))
        chosen = self._best(judge, kind, progress)

        if is_uninformative and not chosen.meets_requirements:
            # Such points would only shuffle the decisions, and be nearer by chance.
            chosen = judge.unadjusted
        failure = "" if chosen.is_certified else "No rule was found."
        if not failure and (obstacles := rates.obstacles(chosen.selected)):
            failure = _failure.missing_evidence(obstacles)
        return Attempt(
            card=chosen.card.tidied(),
            decisions=chosen.decisions,
            rates=rates,
            failure=failure or _failure.like_a_lottery(chosen.selected, sample, self.objective),
            alpha=alpha,
            parts=unadjusted.parts,
            judge=judge,
            chosen=chosen,
        )

    def _best(self, judge: Judge, kind: Kind, progress: Any) -> Candidate:
        if judge.unadjusted.is_certified:
            return judge.unadjusted
        try:
            return search(judge, self._program(judge, kind), progress.update)
        except SolverError:
            # Groups of a few rows make the LP ill-conditioned. Their size is the cause to report.
            if _failure.growth_needed(judge) > 1:
                return judge.unadjusted
            raise

    def _program(self, judge: Judge, kind: Kind) -> Program:
        """The LP, unless each group has its own threshold and the LP's view of it is too rough."""
        if not judge.evidence.is_one_grouping or judge.only is not None:
            return _continuous_program(judge)
        rates = judge.rates
        objective = self.objective
        if kind == "with weighted tie breaks" and judge.evidence.has_tie_breaks:
            return ThresholdProgram(judge, judge.margin, may_weigh=True)
        if objective.gain is not None and judge.budget is None:
            return ThresholdProgram(judge, objective.advantage(rates.sample))
        has_two_rates = not rates.has_one_rate_a_group
        lacks_chances = rates.needs_labels and not objective.scale.is_probability
        if has_two_rates or lacks_chances or largest_tie(judge.margin, rates.sample) >= _LARGE_TIE:
            return ThresholdProgram(judge, judge.margin)
        return _continuous_program(judge)

    def _explained(self, attempt: Attempt, kind: Kind, progress: Any) -> Attempt:
        """The attempt, with the reason why its search failed."""
        judge = attempt.judge
        if judge is None or attempt.chosen is None or attempt.chosen.is_certified:
            return attempt
        if judge.budget is None:
            return replace(attempt, failure=_failure.explain_failure(judge))
        nearest = self._nearest_volume(judge, kind, progress)
        reasons = [_failure.explain_budget(judge.budget, nearest)]
        if not attempt.chosen.meets_requirements:
            reasons.insert(0, _failure.explain_failure(judge))
        return replace(attempt, failure=" ".join(reasons))

    def _nearest_volume(self, judge: Judge, kind: Kind, progress: Any) -> float | None:
        """A volume near the judge's budget at which the whole repair is seen to succeed.

        What a repair learns about the groups depends on its budget. So a volume that works with
        what this judge has learned may fail when it is asked for, and the search then goes on.
        """

        def best_at(current: Judge, volume: float) -> Candidate:
            return self._best(current.at_budget(volume), kind, progress)

        for _ in range(_MOST_SUGGESTIONS):
            assert judge.budget is not None
            sample = judge.rates.sample
            nearest = _failure.nearest_volume(
                judge.budget, partial(best_at, judge), sample, self.objective
            )
            if nearest is None:
                break
            objective = replace(self.objective, selection_rate=nearest)
            retried = replace(self, objective=objective).solve(explain=False)
            if not retried.failure:
                return nearest
            if retried.judge is None:
                break
            judge = retried.judge
        return None


def _breaks_ties(evidence: Evidence, sample: Sample) -> bool:
    """Whether the tie-breaking points say anything that the score does not.

    If the columns only repeat the score, each value of the points covers one run of sorted scores.
    """
    points = (evidence.design @ evidence.tie_breaks)[np.argsort(sample.score)]
    n_changes = np.count_nonzero(np.diff(points))
    return bool(n_changes > len(np.unique(points)) - 1)


def _continuous_program(judge: Judge) -> Program:
    is_small = len(judge.rates.contrasts.limits) <= _MOST_SMOOTHED_CONTRASTS
    return (
        SmoothedProgram(judge)
        if is_small and not judge.evidence.knows_groups
        else DualProgram(judge)
    )
