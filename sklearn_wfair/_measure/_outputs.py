"""What a model did with the rows, seen as one class against the rest, and at which cut-off."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import SampleDesign, quantile_with_counts
from sklearn_wfair._typing import Array, Bools, Floats, Ints

# The name of the cost when only decisions are known, and every flip costs 1.
FLIP_COST = "decisions"
_NO_COST = "none"
# Cumulative weights that agree to this many digits are equal, whatever their scale.
_WEIGHT_DECIMALS = 12


@dataclass(frozen=True)
class CutoffOption:
    """The cut-off that a user asks for. With neither field, it is the model's own."""

    threshold: float | str | None = None
    selection_rate: float | None = None

    @property
    def is_own(self) -> bool:
        return self.threshold is None and self.selection_rate is None

    @property
    def depends_on_rows(self) -> bool:
        return self.threshold == "median" or self.selection_rate is not None


# The class that a check is about, and its cut-off. With no cut-off, the check compares scores.
Wanted: TypeAlias = tuple[Any, CutoffOption | None]


@dataclass(frozen=True)
class AppliedCutoff:
    """A row is selected if its ``score`` has this ``relation``, such as ">", to the threshold.

    ``share`` of the people are selected. ``other_class`` is the second class, if the score is a
    probability of one of two.
    """

    threshold: float
    relation: str
    score: Literal["probability", "score"]
    chosen_by: Literal["threshold", "median", "selection_rate", "repair"]
    share: float
    other_class: Any = None


@dataclass(frozen=True)
class Outputs:
    """Which rows got the decision ``pos_label``, and what it costs to change each decision.

    ``cost`` names the unit of ``distance``, which is an upper bound unless it is ``exact``.
    ``score`` is kept for the criteria that compare scores. ``cutoff`` is None for the model's own
    decisions.
    """

    selected: Bools
    distance: Floats
    pos_label: Any
    cost: str = "score"
    exact: bool = True
    caveats: tuple[Caveat, ...] = ()
    in_feature_space: bool = False
    score: Array | None = None
    cutoff: AppliedCutoff | None = None

    @classmethod
    def of_decisions(cls, selected: Bools, pos_label: Any, *caveats: Caveat) -> Self:
        """Decisions with no distances, so that every flip costs 1."""
        ones = np.broadcast_to(1.0, len(selected))
        return cls(selected, ones, pos_label, FLIP_COST, caveats=caveats)

    @classmethod
    def of_scores(cls, score: Array, pos_label: Any, *caveats: Caveat) -> Self:
        """Scores with no decisions."""
        nobody = np.zeros(len(score), dtype=bool)
        unknown = np.broadcast_to(np.nan, len(score))
        return cls(nobody, unknown, pos_label, _NO_COST, caveats=caveats, score=score)

    def take(self, rows: Ints | Bools) -> "Outputs":
        score = None if self.score is None else self.score[rows]
        return replace(
            self, selected=self.selected[rows], distance=self.distance[rows], score=score
        )

    def with_caveats(self, caveats: Iterable[Caveat]) -> "Outputs":
        return replace(self, caveats=(*self.caveats, *caveats))

    @property
    def has_decisions(self) -> bool:
        return self.cost != _NO_COST

    @property
    def threshold(self) -> float | None:
        return None if self.cutoff is None else self.cutoff.threshold

    @property
    def selects_low(self) -> bool:
        return self.cutoff is not None and self.cutoff.relation in ("<", "<=")

    @property
    def stored_cutoff(self) -> dict[str, Any] | None:
        return None if self.cutoff is None else asdict(self.cutoff)


def median_score(score: Array, design: SampleDesign) -> float:
    """The median of the people or, with weights, of the population that they stand for."""
    design = design.normalized()
    if design.weight is None or design.mass is None:
        return float(quantile_with_counts(score, 0.5, design.counts))
    order = np.argsort(score)
    share = (np.cumsum(design.mass[order]) / design.mass.sum()).round(_WEIGHT_DECIMALS)
    return float(score[order[share.searchsorted(0.5)]])


def split_for_volume(score: Array, mass: Floats | None, volume: float) -> tuple[Array, Floats, int]:
    """Find the cut-off that selects the share nearest to ``volume``.

    Returns the sorted distinct scores, the share that is selected with 0, 1, ... of them left out,
    and how many the nearest cut-off leaves out.
    """
    values, level = np.unique(score, return_inverse=True)
    left_out = np.append(0, np.cumsum(np.bincount(level, mass)))
    selected = 1 - left_out / left_out[-1]
    # Rounding keeps a volume that lies exactly between two others from being decided by noise.
    return values, selected, int(np.abs(selected - volume).round(_WEIGHT_DECIMALS).argmin())


def threshold_for_volume(score: Array, mass: Floats | None, volume: float) -> float:
    """A threshold above which the share nearest to ``volume`` lies, midway between two scores."""
    values, _, n_left_out = split_for_volume(score, mass, volume)
    values = values.astype(np.result_type(values, np.float32))
    if n_left_out == 0:
        return float(np.nextafter(values[0], -np.inf, dtype=values.dtype))
    below = values[n_left_out - 1]
    above = values[min(n_left_out, len(values) - 1)]
    middle = below / 2 + above / 2
    return float(middle if middle < above else below)
