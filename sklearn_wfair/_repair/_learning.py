"""Which rows certify a rule, and what the others teach about how columns relate to groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sklearn_wfair._model import Partition
from sklearn_wfair._repair._evidence import BinnedRows, Evidence
from sklearn_wfair._repair._prepared_rows import PreparedRows
from sklearn_wfair._repair._proxy_rows import MOST_LEARNING_ROWS, OtherRows, ProxyRows
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._typing import Floats

# Monotone columns' bins that a planned rule leaves level are merged, in up to this many rounds.
_MERGING_ROUNDS = 3


@dataclass(frozen=True)
class RepairRows:
    """``trained`` divides the merged rows if the model was trained on some of them.

    Those then fit the points, and otherwise the calibration rows do. Any ``other_rows`` join them.
    """

    everyone: Sample
    trained: Partition | None
    other_rows: OtherRows | None
    columns: BinnedRows

    @classmethod
    def of(cls, rows: PreparedRows, trained: Partition | None, other: OtherRows | None) -> Self:
        merged = rows.order.merged_partition(trained) if trained and rows.order else trained
        return cls(rows.everyone, merged, other, rows.binned)

    @cached_property
    def held_out(self) -> Sample:
        return self.everyone if self.trained is None else self.everyone.divided(self.trained)[1]

    @cached_property
    def training(self) -> Sample:
        """The rows of X that fit the points."""
        rows = self.held_out if self.trained is None else self.everyone.divided(self.trained)[0]
        return rows.head(MOST_LEARNING_ROWS)

    def evidence(self, planned_points: Callable[[Evidence], Floats]) -> Evidence:
        """Estimate each calibration row's groups from its columns.

        ``planned_points`` gives the points of a first rule, and is called only for monotone
        columns.
        """
        sample = self.held_out
        rows = ProxyRows.of_sample(self.training, self.columns.design)
        if self.other_rows is not None:
            rows = rows.followed_by(self.other_rows.as_proxy_rows(self.columns.columns, sample))
        free = fits = rows.fit()

        # Where a planned rule's points would run the wrong way, fit those bins as one.
        steps = self.columns.steps
        is_merged = np.zeros(len(steps.worse), dtype=bool)
        for _ in range(_MERGING_ROUNDS if len(is_merged) else 0):
            points = planned_points(Evidence.of_columns(self.columns, fits, sample, None))
            is_level = steps.are_level(points)
            if not (is_level & ~is_merged).any() or not points.any():
                break
            is_merged |= is_level
            fits = [fit.with_equalities(steps.matrix[is_merged]) for fit in free]
        return Evidence.of_columns(
            self.columns, fits, sample, None if self.trained else self.training
        )
