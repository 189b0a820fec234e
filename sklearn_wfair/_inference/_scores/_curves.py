"""Each group's selection rate at every cut-off. A row is selected if its score exceeds it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_wfair._estimates import ScoredRows
from sklearn_wfair._typing import Floats, Ints

# Blocks of about this many rates fit the processor's cache, and keep the memory linear in rows.
_BLOCK_ENTRIES = 2**17
# The relative rounding error that a sum of many millions of weights stays under.
_ROUNDING_OF_SUMS = 1e-10


@dataclass(frozen=True)
class Curves:
    """One stratum's rows in ascending order of score. ``group`` counts from 0 within it."""

    score: Floats
    group: Ints
    mass: Floats
    group_mass: Floats

    def blocks(self) -> Iterator[tuple[Ints, Floats]]:
        """The last row of each distinct score, and the rates with that score as the cut-off.

        Rates are groups by cut-offs. The highest score, which selects nobody, is left out.
        """
        n_groups = len(self.group_mass)
        width = max(_BLOCK_ENTRIES // n_groups, 1)
        is_last = np.append(self.score[1:] != self.score[:-1], False)
        remaining = self.group_mass
        for start in range(0, len(self.score), width):
            block = slice(start, start + width)
            last = np.flatnonzero(is_last[block])
            # A row stops being selected at the first cut-off that is at or after it.
            cutoff = np.cumsum(is_last[block]) - is_last[block]
            n_columns = len(last) + 1
            key = self.group[block] * n_columns + cutoff
            dropped = np.bincount(key, self.mass[block], n_groups * n_columns)
            selected = remaining[:, None] - dropped.reshape(n_groups, -1).cumsum(axis=1)
            remaining = selected[:, -1]
            if len(last):
                yield start + last, selected[:, :-1] / self.group_mass[:, None]

    def quantiles(self, levels: Floats) -> Floats:
        """The lowest scores with at least these shares of the stratum's mass at or under them."""
        running = np.cumsum(self.mass)
        # A share that is met exactly must not depend on how the weights were rounded.
        rows = running.searchsorted(levels * running[-1] * (1 - _ROUNDING_OF_SUMS))
        return np.asarray(self.score[rows])

    def rates_at(self, cutoffs: Floats) -> Floats:
        """Rates of shape (groups, cut-offs), for ascending cut-offs."""
        n_groups = len(self.group_mass)
        ends = self.score.searchsorted(cutoffs, side="right")
        lengths = np.diff(ends, prepend=0, append=len(self.score))
        band = np.repeat(np.arange(len(lengths)), lengths)
        mass = np.bincount(self.group * len(lengths) + band, self.mass, n_groups * len(lengths))
        # Adding from the top down keeps a rate of 0 or 1 exact.
        above = np.cumsum(mass.reshape(n_groups, -1)[:, ::-1], axis=1)[:, ::-1]
        return np.asarray(above[:, 1:] / above[:, :1])


def stratum_curves(rows: ScoredRows, subgroups: Ints) -> Iterator[Curves]:
    """The curves of these subgroups, which are in ascending order, one stratum at a time."""
    strata = rows.strata.take(subgroups)
    n_strata = len(strata.first)
    # The other subgroups' rows are sorted to the end.
    stratum = np.full(rows.n_subgroups, n_strata)
    stratum[subgroups] = strata.stratum
    group = np.zeros(rows.n_subgroups, dtype=np.intp)
    group[subgroups] = np.arange(len(subgroups)) - strata.first[strata.stratum]

    if stratum.any():
        row_stratum = stratum[rows.subgroup]
        ends = np.cumsum(np.bincount(row_stratum))
        parts = np.split(rows.sorted_within(row_stratum), ends)[:n_strata]
    else:
        parts = [rows.by_score]
    for order, members in zip(parts, np.split(subgroups, strata.first[1:]), strict=True):
        mass = np.ones(len(order)) if rows.design.mass is None else rows.mass[order]
        yield Curves(
            rows.score[order], group[rows.subgroup[order]], mass, rows.subgroup_mass[members]
        )
