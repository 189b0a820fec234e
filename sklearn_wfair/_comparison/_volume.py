"""Decisions that select a given share of the people."""

from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._typing import Array, Bools, Floats, Ints

# Shares of the people that differ by less than this are equal but for the order of addition.
_SUM_ROUNDING = 1e-9


@dataclass(frozen=True)
class Selection:
    """The rows that get a decision. ``tied`` rows, if any, each get it with ``tied_chance``."""

    selected: Bools
    tied: Bools | None = None
    tied_chance: float = 0.0

    @property
    def parts(self) -> list[tuple[float, Bools]]:
        """Whole decisions with the weights at which they average to these, the typical ones first.

        Decisions that tell nobody apart are typical only if all are like that.
        """
        if self.tied is None:
            return [(1.0, self.selected)]
        parts = [
            (1 - self.tied_chance, self.selected),
            (self.tied_chance, self.selected | self.tied),
        ]
        return sorted(parts, key=lambda part: (part[1].all() or not part[1].any(), -part[0]))

    @property
    def state(self) -> Ints:
        """0, 1 or 2 for each row that is not selected, selected or tied."""
        state = self.selected.astype(np.uint8)
        return state if self.tied is None else np.where(self.tied, np.uint8(2), state)

    def share(self, design: SampleDesign) -> float:
        """The share of the people who get the decision."""
        return sum(
            weight * float(np.average(rows, weights=design.mass)) for weight, rows in self.parts
        )


def select_highest(score: Array, share: float, design: SampleDesign) -> Selection:
    """Select this share of the people, by weight.

    People whose scores are tied at the cut-off all get the same chance, so that the order of the
    rows does not matter and a model with few distinct scores reaches the share too.
    """
    level = min(1 - share + _SUM_ROUNDING, 1)
    cutoff = np.quantile(score, level, weights=design.mass, method="inverted_cdf")
    above = score > cutoff
    tied = score == cutoff
    mass: Floats = np.ones(len(score)) if design.mass is None else design.mass
    chance = float(np.clip((share * mass.sum() - mass[above].sum()) / mass[tied].sum(), 0, 1))
    is_whole = min(chance, 1 - chance) * mass[tied].sum() <= 2 * _SUM_ROUNDING * mass.sum()
    if is_whole or design.n_people(tied) == 1:
        return Selection(above | tied if round(chance, 6) >= 0.5 else above)
    return Selection(above, tied, chance)
