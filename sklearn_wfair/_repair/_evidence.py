"""What a rule may know about the calibration rows, and the scorecard for any adjustment.

A search thinks in *adjustments*. An adjustment has shape (groups, 2): for each group of each
grouping, what is taken off the margin of a row that is surely in it, at the low and at the high
end of the scores. A row's own adjustment is the sum of those, weighted by its chance of being in
each group. Those chances are linear in the table's entries, so the result is a table of points.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from sklearn_wfair._inputs import Grouping, Memberships, take_rows
from sklearn_wfair._repair._columns import BinnedColumn
from sklearn_wfair._repair._group_model import GroupModel
from sklearn_wfair._repair._monotone import Steps
from sklearn_wfair._repair._objective import Objective, ScoreScale
from sklearn_wfair._repair._ridge import OneHot, Ridge
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import (
    SLOPE_DECIMALS,
    Cutoff,
    GroupTerm,
    Scorecard,
    Term,
    adjusted_score,
)
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Floats

# Tie-breaking points are this share of what the columns add to the chance of the label: enough
# to spread tied scores well apart, and too little to reorder the others much.
_TIE_BREAK = 0.15
# The score keeps at least this weight, so that dividing by it is safe.
_LEAST_WEIGHT = 0.02
# With this correlation, the chances explain 4% of the variance in who belongs to a group.
_LEAST_CORRELATION = 0.2


@dataclass(frozen=True)
class BinnedRows:
    """The columns that may get points, and all the merged rows' bins in them."""

    columns: list[BinnedColumn]
    design: OneHot

    @property
    def terms(self) -> tuple[Term, ...]:
        return tuple(column.term for column in self.columns)

    @cached_property
    def steps(self) -> Steps:
        return Steps.of(self.columns)


@dataclass(frozen=True)
class Evidence:
    """``design``, of shape (rows, entries), says how much of each entry's points a row gets.

    The rows' chances of each group are ``design @ loadings + intercepts``. Every rule also has
    the ``tie_breaks``: a margin for each entry. If these rows fitted them, ``left_out`` says how a
    row's chances, and last its tie-breaking margin, would differ had it not.
    """

    terms: tuple[Term, ...]
    design: Any
    loadings: Floats
    intercepts: Floats
    tie_breaks: Floats
    knows_groups: bool = False
    is_calibrated: bool = True
    left_out: Floats | None = None
    monotone: tuple[Steps, Floats] | None = None

    @classmethod
    def of_known_groups(cls, sample: Sample, names: tuple[str, ...]) -> Self:
        terms = []
        entries = []
        for by, grouping in sample.groupings.items():
            term = group_term(by, grouping, names)
            terms.append(term)
            entries.append(np.where(grouping.codes < 0, term.size - 1, grouping.codes))
        sizes = [term.size for term in terms]
        # The last entry of each term is for a missing group.
        loadings = np.delete(np.eye(sum(sizes)), np.cumsum(sizes) - 1, axis=1)
        design = OneHot(entries, sizes, len(sample.score))
        intercepts = np.zeros(loadings.shape[1])
        return cls(tuple(terms), design, loadings, intercepts, np.zeros(sum(sizes)), True)

    @classmethod
    def of_columns(
        cls, columns: BinnedRows, fits: list[Ridge], sample: Sample, training: Sample | None
    ) -> Self:
        """``fits`` regress each grouping on the bins. ``training`` is None if other rows did."""
        loadings = np.hstack([fit.coefficients for fit in fits])
        left_out = None
        if training is not None:
            n_rows = len(training.score)
            changes_of = partial(Ridge.left_out_changes, n_rows=n_rows, design=training.design)
            changes = np.hstack(map_over_rows(changes_of, fits, n_rows))
            left_out = np.pad(_among(sample, training, changes), [(0, 0), (0, 1)])
        return cls(
            terms=columns.terms,
            design=columns.design.take(sample.merged_rows),
            loadings=loadings,
            intercepts=np.concatenate([fit.intercepts for fit in fits]),
            tie_breaks=np.zeros(len(loadings)),
            left_out=left_out,
            monotone=(columns.steps, fits[0].root) if len(columns.steps.worse) else None,
        )

    @classmethod
    def of_group_models(cls, models: list[GroupModel], X: Any, sample: Sample) -> Self:
        rows = take_rows(X, sample.rows_in_X)
        design = np.hstack([model.probabilities(rows, len(sample.score)) for model in models])
        zeros = np.zeros(design.shape[1])
        return cls(tuple(models), design, np.eye(len(zeros)), zeros, zeros, is_calibrated=False)

    def with_tie_breaks(
        self,
        columns: BinnedRows,
        training: Sample,
        sample: Sample,
        objective: Objective,
        *,
        are_other_rows: bool,
    ) -> "Evidence":
        """Add points for what the columns say of the label, beyond what the score says."""
        outcomes = objective.outcomes(training)
        if outcomes is None or not columns.terms:
            return self
        positive, mass = outcomes
        residual = _TIE_BREAK * (positive - objective.recalibrated(training, training.score))
        rows = columns.design.take(training.merged_rows).as_sparse()
        fit = Ridge.fit(rows, residual[:, None], mass, training.people)
        tie_breaks = columns.steps.projected(fit.coefficients[:, 0], fit.root)

        # Points that average zero leave the volume about where it was.
        design = columns.design.take(sample.merged_rows)
        tie_breaks = tie_breaks - sample.mass @ (design @ tie_breaks) / len(columns.terms)
        left_out = self.left_out
        if not are_other_rows:
            shape = len(sample.score), self.loadings.shape[1] + 1
            left_out = np.zeros(shape) if left_out is None else left_out.copy()
            left_out[:, -1:] = _among(
                sample, training, fit.left_out_changes(len(training.score), training.design)
            )
        if not self.knows_groups:
            return replace(self, tie_breaks=tie_breaks, left_out=left_out)
        return replace(
            self,
            terms=(*columns.terms, *self.terms),
            design=design.beside(self.design),
            loadings=np.pad(self.loadings, [(len(tie_breaks), 0), (0, 0)]),
            tie_breaks=np.append(tie_breaks, self.tie_breaks),
            left_out=left_out,
            monotone=(columns.steps, fit.root) if len(columns.steps.worse) else None,
        )

    @cached_property
    def chances(self) -> Floats:
        """Shape (rows, groups). A linear estimate may stray outside 0 to 1."""
        return np.asarray(self.design @ self.loadings + self.intercepts)

    def is_uninformative(self, sample: Sample) -> bool:
        """Whether the chances explain next to nothing of who is in any group."""
        if self.knows_groups:
            return False
        is_member = np.hstack(sample.members)
        members = is_member - sample.mass @ is_member
        chances = self.chances if self.left_out is None else self.chances + self.left_out[:, :-1]
        chances = chances - sample.mass @ chances
        covariance = sample.mass @ (members * chances)
        spreads = np.sqrt((sample.mass @ members**2) * (sample.mass @ chances**2))
        return bool((covariance <= _LEAST_CORRELATION * spreads).all())

    @property
    def has_tie_breaks(self) -> bool:
        return bool(self.tie_breaks.any())

    @property
    def is_one_grouping(self) -> bool:
        """Whether each row is known to be in one group, which can then have its own threshold."""
        return sum(isinstance(term, GroupTerm) for term in self.terms) == 1

    def scorecard(
        self, adjustment: Floats, plain: Scorecard, scale: ScoreScale, score: Floats
    ) -> tuple[Scorecard, Floats | float]:
        """The rule that subtracts an adjustment from the margin of the ``plain`` rule.

        Also how each row's adjusted score would differ, had that row not helped to fit the points.
        """
        cutoff = plain.cutoff.value
        at_low, at_high = adjustment.T
        if self.monotone is not None and not scale.is_probability:
            # Such scores have no bounds, so points that grow with them could not stay monotone.
            at_low = at_high = at_low + (at_high - at_low) * scale.position(cutoff)

        # An adjustment is linear in the score, so it comes to points and a slope for each group.
        slope = at_low - at_high
        points = -scale.width * at_low - slope * scale.low
        if self.is_one_grouping and not self.has_tie_breaks:
            # A group's points and slope together only move its threshold, as points alone can.
            threshold = (cutoff - points) / np.maximum(1 + slope, _LEAST_WEIGHT)
            points = cutoff - threshold
            slope = np.zeros_like(slope)

        # The intercepts' points move the cut-off. Their slope is divided out of the whole rule.
        weight = max(1 + self.intercepts @ slope, _LEAST_WEIGHT)
        entry_points = (self.loadings @ points + scale.width * self.tie_breaks) / weight
        entry_slopes = self.loadings @ slope / weight
        if self.monotone is not None and not self.knows_groups:
            steps, root = self.monotone
            at_one = steps.projected(entry_points + entry_slopes, root)
            entry_points = steps.projected(entry_points, root)
            entry_slopes = at_one - entry_points
        amounts = np.column_stack(
            [entry_points * 10.0**scale.decimals, entry_slopes * 10.0**SLOPE_DECIMALS]
        ).round()
        if self.knows_groups:
            # The LP's boundary passes through a score. An odd last digit moves it off a round one.
            amounts[(amounts[:, 0] != 0) & (amounts[:, 0] % 2 == 0), 0] -= 1
        if self.monotone is not None:
            self.monotone[0].enforce(amounts, 10.0 ** (scale.decimals - SLOPE_DECIMALS))

        moved = (cutoff - self.intercepts @ points) / weight
        card = replace(
            plain,
            terms=self.terms,
            amounts=amounts,
            decimals=scale.decimals,
            cutoff=plain.cutoff if moved == cutoff else Cutoff(round(float(moved), scale.decimals)),
        )
        if self.left_out is None:
            return card, 0.0
        by_column = np.column_stack([np.append(points, scale.width), np.append(slope, 0)]) / weight
        in_points, in_slope = (self.left_out @ by_column).T
        return card, in_points + in_slope * score

    def monotone_points(self, by_group: Floats) -> Floats:
        """Turn points for each group into the nearest points by entry that keep their order."""
        points = self.loadings @ by_group
        return (
            points
            if self.monotone is None
            else self.monotone[0].projected(points, self.monotone[1])
        )

    def totals_by_term(self, values: Floats) -> list[Floats]:
        """For each term, the sums of the columns of ``values`` over the rows in each entry."""
        if not isinstance(self.design, OneHot):
            ends = np.cumsum([term.size for term in self.terms])
            return np.split(self.design.T @ values, ends[:-1])
        return [
            np.column_stack([np.bincount(entries, column, size) for column in values.T])
            for entries, size in zip(self.design.entries, self.design.sizes, strict=True)
        ]

    def adjusted(self, card: Scorecard, score: Floats) -> Floats:
        """The rows' adjusted scores, exactly as the finished rule will give them."""
        return adjusted_score(score, self.design @ card.amounts, card.decimals)


def group_term(
    by: tuple[int, ...], grouping: Grouping | Memberships, names: tuple[str, ...]
) -> GroupTerm:
    term = GroupTerm(tuple(names[position] for position in by), ())
    term = replace(term, groups=tuple(map(term.key, grouping.names)))
    if len(set(term.groups)) < len(term.groups):
        raise ValueError(f"Groups of {term.names} differ only in type. Give them one type.")
    return term


def _among(sample: Sample, training: Sample, changes: Floats) -> Floats:
    """The training rows' changes, with zeros for the sample's other rows."""
    padded = np.zeros((len(sample.score), changes.shape[1]))
    padded[sample.merged_rows.searchsorted(training.merged_rows)] = changes
    return padded
