"""The arithmetic of a rule, which Python and SQL carry out to the same last bit.

    select if  score * (1 + sum of slopes / 10**6) + sum of points / 10**decimals  >  cut-off

Points and slopes are whole numbers under 2**53, so their sums are exact in any order. What
remains is five operations on doubles in a fixed order. Without points, it is ``score > cut-off``.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from sklearn_wfair._repair._table._rows import ColumnLayout, GroupLayout, NewRows
from sklearn_wfair._repair._table._terms import ColumnTerm
from sklearn_wfair._typing import TINY, Bools, Floats

SLOPE_DECIMALS = 6


class Term(Protocol):
    """A part of a table, with ``size`` entries."""

    @property
    def size(self) -> int: ...

    def look_up(self, amounts: Floats, rows: NewRows) -> Floats:
        """From the entries' points and slopes, of shape (size, 2), those of each row."""
        ...


@dataclass(frozen=True)
class Cutoff:
    """Scores above ``value`` are selected, and if it is ``inclusive`` so are those at it."""

    value: float
    inclusive: bool = False

    def selects(self, score: Floats) -> Bools:
        return score >= self.value if self.inclusive else score > self.value

    def margin(self, score: Floats) -> Floats:
        """The distance above the cut-off. It is positive exactly where a row is selected."""
        margin = score - self.value
        margin[margin == 0] = TINY if self.inclusive else -TINY
        return margin


def adjusted_score(score: Floats, totals: Floats, decimals: int) -> Floats:
    """``totals`` holds each row's summed points and slopes, as whole numbers."""
    points = totals[:, 0] / 10.0**decimals
    slopes = totals[:, 1] / 10.0**SLOPE_DECIMALS
    return np.asarray(score * (1 + slopes) + points)


@dataclass(frozen=True)
class Scorecard:
    """``amounts`` has the points and the slope of each entry of each term in turn."""

    terms: tuple[Term, ...]
    amounts: Floats
    decimals: int
    cutoff: Cutoff
    layout: ColumnLayout
    group_layout: GroupLayout

    @classmethod
    def without_points(cls, cutoff: Cutoff, layout: ColumnLayout) -> "Scorecard":
        return cls((), np.empty((0, 2)), 0, cutoff, layout, GroupLayout())

    @cached_property
    def parts(self) -> list[tuple[Term, Floats]]:
        """Each term with its own amounts."""
        ends = np.cumsum([term.size for term in self.terms], dtype=np.intp)
        return list(zip(self.terms, np.split(self.amounts, ends)[:-1], strict=True))

    def tidied(self) -> "Scorecard":
        """The same rule without the terms that give no points, and with columns in X's order."""

        def place(part: tuple[Term, Floats]) -> int:
            term = part[0]
            return self.layout.position_of[term.name] if isinstance(term, ColumnTerm) else -1

        parts = sorted((part for part in self.parts if part[1].any()), key=place)
        amounts = np.vstack([np.empty((0, 2)), *(amounts for _, amounts in parts)])
        return replace(self, terms=tuple(term for term, _ in parts), amounts=amounts)

    def margin(self, score: Floats, X: object, sensitive_features: object) -> Floats:
        """The adjusted score's distance above the cut-off."""
        rows = NewRows(len(score), X, sensitive_features, self.layout, self.group_layout)
        totals = np.zeros((len(score), 2))
        for term, amounts in self.parts:
            totals += term.look_up(amounts, rows)
        return self.cutoff.margin(adjusted_score(score, totals, self.decimals))
