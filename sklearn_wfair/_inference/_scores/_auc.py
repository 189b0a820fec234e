"""The area under the ROC curve of each subgroup.

An event's *placement* is the share of non-events that it outranks, and a non-event's the share of
events that outrank it; a tie counts half. The AUC is the mean placement of either class, and their
spread gives DeLong's variance. That is far too small when a few events happen to rank high, so the
variance is taken as ``scale * AUC * (1 - AUC)`` at the AUC under the null. The scale is DeLong's,
raised toward the other groups' and toward its largest possible value where there are few events.

References
----------
DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import LEAST_DF, SampleDesign, ScoredRows, Strata, Window
from sklearn_wfair._inference._scores._base import check_scores, checked_outcome
from sklearn_wfair._inference._scores._sampling_error import Influence, sampling_error
from sklearn_wfair._inference._scores._smooth import SmoothEstimates
from sklearn_wfair._typing import ROUNDING, TINY, Floats, Ints

# Beside a subgroup's own events, the pooled spread of placements counts as this many.
_POOLED_EVENTS = 30
# With this many events, the spread is taken a quarter of the way to the widest. With five times as
# many, where DeLong's test holds its level, it is left nearly as it is.
_FEW_EVENTS = 10
# Placements of 0 and 1 alone have three times the variance of evenly spread ones.
_WIDEST_OVER_EVEN = 3
# Independent rows have no degrees of freedom to lose: the scale allows for few events.
_MANY_DF = 1e12


@dataclass(frozen=True)
class GroupAucs(SmoothEstimates):
    """At a true AUC of a, a subgroup's variance would be ``scale * a * (1 - a)``."""

    scale: Floats

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(self.scale * self.value * (1 - self.value))

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        # Wilson's interval, for a proportion of 1 / scale trials.
        reach = self.critical_values(alpha) ** 2 * self.scale
        centre = (self.value + reach / 2) / (1 + reach)
        half = np.sqrt(reach * self.value * (1 - self.value) + reach**2 / 4) / (1 + reach)
        return np.clip(centre - half, 0, self.value), np.clip(centre + half, self.value, 1)

    def variance_on_edge(
        self, high: Ints, low: Ints, ratio: Floats | float, excess: Floats, n_sides: int
    ) -> tuple[Floats, Floats]:
        high_scale = ratio**2 * self.scale[high]
        low_scale = self.scale[low]
        high_value = ratio * self.value[high]
        low_value = self.value[low]

        # The less precise AUC goes more of the way to the edge, but neither leaves [0, 1].
        rise = excess * low_scale / (high_scale + low_scale)
        rise = np.clip(rise, excess - high_value, excess - high_value + ratio)
        rise = np.clip(rise, -low_value, 1 - low_value)
        low_on_edge = low_value + rise
        high_on_edge = np.clip((high_value - (excess - rise)) / ratio, 0, 1)

        of_high = high_scale * high_on_edge * (1 - high_on_edge)
        of_low = low_scale * low_on_edge * (1 - low_on_edge)
        variance, share = self.combined_variance(high, low, of_high, of_low)
        # Two perfect AUCs may differ by rounding.
        return np.maximum(variance, ROUNDING), share


def auc_influence(rows: ScoredRows) -> tuple[Floats, Floats]:
    """Each subgroup's AUC, and the influence on it of one unit of each row's weight.

    A subgroup that lacks either class has NaN, and its rows have no influence.
    """
    auc = _auc(rows, _checked_classes(rows))
    return auc.value, auc.influence


def pooled_auc(score: Floats, outcome: Floats, design: SampleDesign) -> tuple[float, Floats]:
    """The weighted AUC of all rows, and the influence on it of one unit of each row's weight.

    ``outcome`` is 1 for events and 0 for the others. Scores may be decisions, and masses zero.
    """
    everyone = np.zeros(len(score), dtype=np.intp)
    rows = ScoredRows(score, outcome, True, everyone, Strata(np.zeros(1, dtype=np.intp)), design)
    auc = _auc(rows, outcome.astype(np.intp))
    return float(auc.value[0]), auc.influence


def auc_estimates(rows: ScoredRows, window: Window) -> GroupAucs:
    is_event = _checked_classes(rows)
    auc = _auc(rows, is_event)
    error = sampling_error(auc, rows)
    cell = 2 * rows.subgroup + is_event
    people, units = _effective_numbers(cell, rows)

    # For independent people, the variance is at most a * (1 - a) * bound. The spread is the
    # observed variance as a share of that: about a third, or more with clusters.
    bound = (1 / people).sum(axis=1)
    binomial = np.nan_to_num(auc.value * (1 - auc.value))
    has_spread = binomial > ROUNDING
    spread = np.where(has_spread, error.variance / np.maximum(binomial * bound, TINY), 0.0)

    # The rarer class decides how well the spread is known.
    evidence = np.where(has_spread, units.min(axis=1) - 1, 0.0)
    pooled = evidence @ spread / max(evidence.sum(), TINY)
    moderated = (evidence * spread + _POOLED_EVENTS * pooled) / (evidence + _POOLED_EVENTS)
    spread = np.maximum(spread, moderated)

    # Clusters can widen the spread beyond 1, at most as far as if each were a single person.
    widest = np.clip(_WIDEST_OVER_EVEN * pooled, 1, (1 / units).sum(axis=1) / bound)
    widest = np.maximum(widest, spread)
    doubt = (_FEW_EVENTS / (evidence + _FEW_EVENTS)) ** 2
    spread = (1 - doubt) * spread + doubt * widest

    df = np.full(rows.n_subgroups, _MANY_DF)
    if error.clusters is not None:
        df = np.maximum(error.n_units - 1, LEAST_DF)
    return GroupAucs(
        estimate=auc.value,
        effective_size=error.size,
        people=rows.subgroup_people,
        group=rows.group,
        df=df,
        clusters=error.clusters,
        scale=spread * bound,
    )


def _checked_classes(rows: ScoredRows) -> Ints:
    outcome = checked_outcome(rows, "auc_parity")
    if not rows.is_binary:
        raise ValueError(
            "auc_parity needs a binary outcome, but these outcomes are amounts. For a regressor, "
            'use "calibration_parity", "mean_score_parity" or "score_parity".'
        )
    check_scores(rows.score, "auc_parity")
    return outcome.astype(np.intp)


def _auc(rows: ScoredRows, is_event: Ints) -> Influence:
    cell = 2 * rows.subgroup + is_event
    class_mass = np.bincount(cell, rows.mass, 2 * rows.n_subgroups)
    has_value = (class_mass.reshape(-1, 2) > 0).all(axis=1)
    per_mass = np.divide(1, class_mass, out=np.zeros_like(class_mass), where=has_value.repeat(2))
    leverage = per_mass[cell]

    # Number the runs of rows that share a subgroup and a score, in ascending order.
    order = rows.sorted_within(rows.subgroup)
    score = rows.score[order]
    subgroup = np.repeat(np.arange(rows.n_subgroups), np.bincount(rows.subgroup))
    starts_run = np.ones(len(score), dtype=bool)
    starts_run[1:] = (score[1:] != score[:-1]) | (subgroup[1:] != subgroup[:-1])
    run_class = 2 * (np.cumsum(starts_run) - 1) + is_event[order]
    run_subgroup = subgroup[starts_run]

    # For each run, the share of each class of its subgroup that lies below it, ties counting half.
    n_runs = len(run_subgroup)
    share = np.bincount(run_class, (rows.mass * leverage)[order], 2 * n_runs).reshape(-1, 2)
    before = np.cumsum(share, axis=0) - share
    first_run = run_subgroup.searchsorted(np.arange(rows.n_subgroups))
    below = before - before[first_run].take(run_subgroup, axis=0) + share / 2

    value = np.bincount(run_subgroup, share[:, 1] * below[:, 0], rows.n_subgroups).clip(0, 1)
    placement = np.empty(len(score))
    placement[order] = np.column_stack([1 - below[:, 1], below[:, 0]]).ravel()[run_class]
    influence = (placement - value[rows.subgroup]) * leverage
    return Influence(np.where(has_value, value, np.nan), influence, leverage)


def _effective_numbers(cell: Ints, rows: ScoredRows) -> tuple[Floats, Floats]:
    """Kish's number of people, and of units, in each subgroup and class; at least 1."""
    design = rows.design
    n_cells = 2 * rows.n_subgroups
    mass = np.bincount(cell, rows.mass, n_cells)

    def kish(squares: Floats) -> Floats:
        return np.maximum(mass**2 / np.maximum(squares, TINY), 1).reshape(-1, 2)

    weight = 1.0 if design.weight is None else design.weight
    people = kish(np.bincount(cell, rows.mass * weight, n_cells))
    if design.clusters is None:
        return people, people
    shape = int(design.clusters.max()) + 1, n_cells
    totals = sparse.csr_array((rows.mass, (design.clusters, cell)), shape)
    return people, kish(np.bincount(totals.indices, totals.data**2, n_cells))
