"""What a rule may know about the calibration rows, and the scorecard for any adjustment.

A search thinks in *adjustments*. An adjustment has shape (groups, 2): for each group of each
grouping, what is taken off the margin of a row that is surely in it, at the low and at the high
end of the scores. A row's own adjustment is the sum of those, weighted by its chance of being in
each group. Those chances are linear in the table's entries, so the result is a table of points.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import take_rows
from sklearn_wfair._repair._columns import BinnedColumn
from sklearn_wfair._repair._group_model import GroupModel
from sklearn_wfair._repair._objective import Objective, ScoreScale
from sklearn_wfair._repair._ridge import one_hot, ridge
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import (
    SLOPE_DECIMALS,
    Cutoff,
    GroupTerm,
    Scorecard,
    Term,
    adjusted_score,
)
from sklearn_wfair._typing import Floats

# Tie-breaking points are this share of what the columns add to the chance of the label: enough
# to spread tied scores well apart, and too little to reorder the others much.
_TIE_BREAK = 0.15
# The score keeps at least this weight, so that dividing by it is safe.
_LEAST_WEIGHT = 0.02
# With this correlation, the chances explain 4% of the variance in who belongs to a group.
_LEAST_CORRELATION = 0.2


@dataclass(frozen=True)
class Evidence:
    """``design``, of shape (rows, entries), says how much of each entry's points a row gets.

    The rows' chances of each group are ``design @ loadings + intercepts``. Every rule also has
    the ``tie_breaks``: a margin for each entry.
    """

    terms: tuple[Term, ...]
    design: Any
    loadings: Floats
    intercepts: Floats
    tie_breaks: Floats
    knows_groups: bool = False
    is_calibrated: bool = True

    @classmethod
    def of_known_groups(cls, sample: Sample, names: tuple[str, ...]) -> Self:
        terms = []
        entries = []
        for by, grouping in sample.groupings.items():
            term = GroupTerm(tuple(names[position] for position in by), ())
            term = replace(term, groups=tuple(map(term.key, grouping.names)))
            if len(set(term.groups)) < len(term.groups):
                raise ValueError(f"Groups of {term.names} differ only in type. Give them one type.")
            terms.append(term)
            entries.append(np.where(grouping.codes < 0, term.size - 1, grouping.codes))
        sizes = [term.size for term in terms]
        # The last entry of each term is for a missing group.
        loadings = np.delete(np.eye(sum(sizes)), np.cumsum(sizes) - 1, axis=1)
        design = one_hot(entries, sizes, len(sample.score))
        intercepts = np.zeros(loadings.shape[1])
        return cls(tuple(terms), design, loadings, intercepts, np.zeros(sum(sizes)), True)

    @classmethod
    def of_columns(cls, columns: list[BinnedColumn], training: Sample, sample: Sample) -> Self:
        """Regress each group's indicator on the columns' bins, on the training rows."""
        design = _design(columns, training)
        loadings = []
        intercepts = []
        for grouping in training.groupings.values():
            is_member = grouping.codes[:, None] == np.arange(len(grouping.names))
            mass = np.where(grouping.codes >= 0, training.mass, 0)
            coefficients, intercept = ridge(
                design,
                is_member.astype(np.float64),
                mass if mass.any() else training.mass,
                training.people,
            )
            loadings.append(coefficients)
            intercepts.append(intercept)
        terms = tuple(column.term for column in columns)
        return cls(
            terms,
            _design(columns, sample),
            np.hstack(loadings),
            np.concatenate(intercepts),
            np.zeros(design.shape[1]),
        )

    @classmethod
    def of_group_models(cls, models: list[GroupModel], X: Any, sample: Sample) -> Self:
        rows = take_rows(X, sample.rows_in_X)
        design = np.hstack([model.probabilities(rows, len(sample.score)) for model in models])
        zeros = np.zeros(design.shape[1])
        return cls(tuple(models), design, np.eye(len(zeros)), zeros, zeros, is_calibrated=False)

    def with_tie_breaks(
        self, columns: list[BinnedColumn], training: Sample, sample: Sample, objective: Objective
    ) -> "Evidence":
        """Add points for what the columns say of the label, beyond what the score says."""
        outcomes = objective.outcomes(training)
        if outcomes is None or not columns:
            return self
        positive, mass = outcomes
        residual = positive - objective.recalibrated(training, training.score)
        coefficients, _ = ridge(
            _design(columns, training), residual[:, None], mass, training.people
        )
        design = _design(columns, sample)
        tie_breaks = _TIE_BREAK * coefficients[:, 0]
        # Points that average zero leave the volume about where it was.
        tie_breaks -= sample.mass @ design @ tie_breaks / len(columns)
        if not self.knows_groups:
            return replace(self, tie_breaks=tie_breaks)
        return replace(
            self,
            terms=(*self.terms, *(column.term for column in columns)),
            design=sparse.hstack([self.design, design], format="csr"),
            loadings=np.pad(self.loadings, [(0, design.shape[1]), (0, 0)]),
            tie_breaks=np.append(self.tie_breaks, tie_breaks),
        )

    @cached_property
    def chances(self) -> Floats:
        """Shape (rows, groups). A linear estimate may stray outside 0 to 1."""
        return np.asarray(self.design @ self.loadings + self.intercepts)

    def is_uninformative(self, sample: Sample) -> bool:
        """Whether the chances explain next to nothing of who is in any group."""
        if self.knows_groups:
            return False
        is_member = np.hstack(
            [
                grouping.codes[:, None] == np.arange(len(grouping.names))
                for grouping in sample.groupings.values()
            ]
        )
        members = is_member - sample.mass @ is_member
        chances = self.chances - sample.mass @ self.chances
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

    def scorecard(self, adjustment: Floats, plain: Scorecard, scale: ScoreScale) -> Scorecard:
        """The rule that subtracts an adjustment from the margin of the ``plain`` rule."""
        # An adjustment is linear in the score, so it comes to points and a slope for each group.
        at_low, at_high = adjustment.T
        slope = at_low - at_high
        points = -scale.width * at_low - slope * scale.low
        cutoff = plain.cutoff.value
        if self.is_one_grouping and not self.has_tie_breaks:
            # A group's points and slope together only move its threshold, as points alone can.
            threshold = (cutoff - points) / np.maximum(1 + slope, _LEAST_WEIGHT)
            points = cutoff - threshold
            slope = np.zeros_like(slope)

        # The intercepts' points move the cut-off. Their slope is divided out of the whole rule.
        weight = max(1 + self.intercepts @ slope, _LEAST_WEIGHT)
        entry_points = (self.loadings @ points + scale.width * self.tie_breaks) / weight
        entry_slopes = self.loadings @ slope / weight
        amounts = np.column_stack(
            [entry_points * 10.0**scale.decimals, entry_slopes * 10.0**SLOPE_DECIMALS]
        ).round()
        if self.knows_groups:
            # The LP's boundary passes through a score. An odd last digit moves it off a round one.
            amounts[(amounts[:, 0] != 0) & (amounts[:, 0] % 2 == 0), 0] -= 1
        moved = (cutoff - self.intercepts @ points) / weight
        return replace(
            plain,
            terms=self.terms,
            amounts=amounts,
            decimals=scale.decimals,
            cutoff=plain.cutoff if moved == cutoff else Cutoff(round(float(moved), scale.decimals)),
        )

    def adjusted(self, card: Scorecard, score: Floats) -> Floats:
        """The rows' adjusted scores, exactly as the finished rule will give them."""
        return adjusted_score(score, self.design @ card.amounts, card.decimals)


def _design(columns: list[BinnedColumn], sample: Sample) -> Any:
    entries = [column.entries[sample.merged_rows] for column in columns]
    return one_hot(entries, [column.term.size for column in columns], len(sample.score))
