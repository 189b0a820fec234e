"""The repaired decision rule, and what it needs to know about a row."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.repair._scores import Scores

# The second model's share in the margin: enough to order tied scores, and little else.
_TIE_BREAK = 1e-3
# The LP's boundary passes through a row, which rounding must not decide.
_CLEARANCE = 1e-10


@dataclass(frozen=True)
class Evidence:
    """What is known about n rows when they are decided.

    ``groups`` has a matrix of shape (n, groups) for each grouping: sparse indicators if the groups
    are known, and otherwise their probabilities. ``second_opinion`` is another model's
    probability of the label, if the rule uses one.
    """

    scores: Scores
    groups: list[Any]
    second_opinion: Floats | None = None

    @property
    def label_probability(self) -> Floats:
        return self.scores.probability if self.second_opinion is None else self.second_opinion

    @property
    def margin(self) -> Floats:
        if self.second_opinion is None:
            return self.scores.margin
        return self.scores.margin + _TIE_BREAK * (self.second_opinion - self.scores.probability)


def indicators(codes: Ints, n_groups: int) -> Any:
    """Known groups as a sparse matrix, with an empty row where the group is missing."""
    known = codes >= 0
    starts = np.concatenate([[0], np.cumsum(known)])
    return sparse.csr_array((np.ones(starts[-1]), codes[known], starts), (len(codes), n_groups))


@dataclass(frozen=True)
class Rule:
    """Select a row if its margin exceeds an adjustment.

    ``adjustments`` has an array of shape (groups, 2) for each grouping: the amount for a truly
    negative and for a truly positive row of each group. A row's adjustment is the expected sum of
    those, given its evidence.
    """

    adjustments: list[Floats]

    @property
    def changes_nothing(self) -> bool:
        return not any(each.any() for each in self.adjustments)

    def scaled(self, factor: float) -> "Rule":
        return replace(self, adjustments=[factor * each for each in self.adjustments])

    def by_label(self, evidence: Evidence) -> Floats:
        """Each row's adjustment if it were negative, and if it were positive: shape (n, 2)."""
        parts = zip(evidence.groups, self.adjustments, strict=True)
        return np.asarray(sum(groups @ adjustment for groups, adjustment in parts))

    def decision_function(self, evidence: Evidence) -> Floats:
        if self.changes_nothing:
            return evidence.scores.margin
        negative, positive = self.by_label(evidence).T
        adjustment = negative + (positive - negative) * evidence.label_probability
        return np.asarray(evidence.margin - adjustment - np.where(adjustment == 0, 0, _CLEARANCE))

    def thresholds(self, threshold: float) -> Floats:
        """With one known grouping: each group's threshold on the probability, in place of this."""
        negative, positive = self.adjustments[0].T
        clearance = np.where((negative == 0) & (positive == 0), 0, _CLEARANCE)
        return np.asarray((threshold + negative + clearance) / (1 - (positive - negative)))
