"""One model's values in some subgroups, and their pairing with another's on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._estimates import LEAST_DF, SampleDesign
from sklearn_wfair._typing import TINY, Floats, Ints

# A value from scores is given the covariance of this many more typical units, and of one unit on
# which the models differ by this many standard deviations.
_PRIOR_UNITS = 2
_UNUSUAL_DEVIATIONS = 2
# One person of the rarer class can readily be ranked a quarter of the rows higher or lower.
LEAST_AUC_STEP = 0.25


@dataclass(frozen=True)
class RateValues:
    """K means, to which rows of one ``kind`` and ``state`` contribute alike.

    ``kind`` is a code for what the models share about a row, such as its group and label, and
    ``state`` one for what this model did with it. ``influence`` takes positions of rows, and gives
    an array of shape (rows, K). ``step``, of shape (2, K), is how far a value moves when one
    sampled unit without the event, or with it, changes sides.
    """

    value: Floats
    step: Floats
    kind: Ints
    state: Ints
    influence: Callable[[Ints], Floats]

    def paired_with(self, other: "RateValues", design: SampleDesign) -> PairedEstimates:
        """The covariance is that of the rows, and of half a unit with each pair of outcomes."""
        value = np.array([self.value, other.value])
        prior = np.zeros((2, 2, len(self.value)))
        for events in np.ndindex(2, 2):
            step = np.maximum(self.step[events[0]], other.step[events[1]])
            influence = step * (np.array(events)[:, None] - value)
            prior += influence[:, None] * influence / 2
        step = np.array([self.step.max(axis=0), other.step.max(axis=0)])
        return self.with_prior(other, design, step, prior)

    def with_prior(
        self, other: "RateValues", design: SampleDesign, step: Floats, prior: Floats
    ) -> PairedEstimates:
        # Rows that are alike under both models need their influence only once.
        n_states = max(int(self.state.max()), int(other.state.max())) + 1
        code, examples = _number_alike((self.kind * n_states + self.state) * n_states + other.state)
        influence: Any = np.hstack([self.influence(examples), other.influence(examples)])
        if design.clusters is None:
            design = _merged_design(code, design)
        else:
            influence = sparse.csr_array(influence)[code]
        value = np.array([self.value, other.value])
        return PairedEstimates.from_influence(value, influence, design, step, prior)


@dataclass(frozen=True)
class ScoreValues:
    """K values that are computed from scores, such as means or AUCs.

    ``influence`` is sparse, of shape (rows, K). ``units`` is how many independent people each value
    rests on. ``least_step`` is how far one of them could move it, times their number, even if no
    row of the sample does.
    """

    value: Floats
    influence: Any
    units: Floats
    least_step: float

    def paired_with(self, other: "ScoreValues", design: SampleDesign) -> PairedEstimates:
        """A small subgroup's own rows may understate its error, so it borrows from all of them."""
        value = np.array([self.value, other.value])
        influence = sparse.hstack([self.influence, other.influence], format="csr")
        zeros = np.zeros((2, 2, len(self.value)))
        paired = PairedEstimates.from_influence(value, influence, design, zeros[0], zeros)

        # The covariance of one unit's contributions under the two models, over all subgroups.
        own = np.einsum("akbk->abk", paired.covariance)
        pooled = (own * self.units**2).sum(axis=-1) / self.units.sum()
        spread = np.sqrt(max(pooled[0, 0] + pooled[1, 1] - 2 * pooled[0, 1], 0))
        step = max(_UNUSUAL_DEVIATIONS * spread, self.least_step) / self.units
        prior = _PRIOR_UNITS * pooled[:, :, None] / self.units**2
        prior += np.eye(2)[:, :, None] * step**2 / 2
        covariance = paired.covariance + np.einsum("abk,kl->akbl", prior, np.eye(len(step)))

        df = np.tile(np.maximum(self.units - 1, LEAST_DF), (2, 1))
        if paired.df is not None:
            df = np.minimum(df, paired.df)
        return replace(paired, covariance=covariance, step=np.array([step, step]), df=df)


def independent_units(subgroup: Ints, outcome: Floats | None, design: SampleDesign) -> Floats:
    """Kish's effective size of each subgroup or, with labels, of its rarer class. At least 1."""
    n_classes = 1 if outcome is None else 2
    cell = subgroup.astype(np.intp) * n_classes
    if outcome is not None:
        cell += outcome > 0
    n_cells = (int(subgroup.max()) + 1) * n_classes
    mass = np.bincount(cell, design.mass, n_cells).astype(np.float64)
    squares = mass
    if design.weight is not None:
        assert design.mass is not None
        squares = np.bincount(cell, design.mass * design.weight, n_cells).astype(np.float64)
    sizes = mass**2 / np.maximum(squares, TINY)
    return np.asarray(np.maximum(sizes.reshape(-1, n_classes).min(axis=1), 1))


def _number_alike(key: Ints) -> tuple[Ints, Ints]:
    """Consecutive codes for the non-negative keys, and the position of one row with each."""
    if key.max() > 4 * len(key):  # A table of all keys would be larger than the rows.
        _, examples, code = np.unique(key, return_index=True, return_inverse=True)
        return code, examples
    example = np.full(key.max() + 1, -1)
    example[key] = np.arange(len(key))
    is_present = example >= 0
    return (np.cumsum(is_present) - 1)[key], example[is_present]


def _merged_design(code: Ints, design: SampleDesign) -> SampleDesign:
    """A row for each code, with the same sums of squared and of cubed weights as its people."""
    if design.weight is None:
        return SampleDesign(counts=np.bincount(code, design.counts).astype(np.int64))
    assert design.mass is not None
    squares = np.bincount(code, design.mass * design.weight)
    cubes = np.bincount(code, design.mass * design.weight**2)
    weight = cubes / np.maximum(squares, TINY)
    counts: Any = squares / np.maximum(weight**2, TINY)
    return SampleDesign(counts=counts, weight=weight)
