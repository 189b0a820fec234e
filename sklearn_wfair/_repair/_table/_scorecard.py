"""The arithmetic of a rule, which Python and SQL carry out to the same last bit.

    select if  score * (1 + sum of slopes / 10**6) + sum of points / 10**decimals  >  cut-off

Points and slopes are whole numbers under 2**53, so their sums are exact in any order. What
remains is five operations on doubles in a fixed order. Without points, it is ``score > cut-off``.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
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

    @property
    def names(self) -> tuple[str, ...]:
        """The columns or attributes that it reads."""
        ...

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
    """``amounts`` has the points and the slope of each entry of each term in turn.

    ``typical`` has the mean points of the selected people in each term, and then their mean score.
    """

    terms: tuple[Term, ...]
    amounts: Floats
    decimals: int
    cutoff: Cutoff
    layout: ColumnLayout
    group_layout: GroupLayout
    typical: tuple[float, ...] | None = None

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

    def rows(self, n_rows: int, X: object, sensitive_features: object) -> NewRows:
        return NewRows(n_rows, X, sensitive_features, self.layout, self.group_layout)

    def margin(self, score: Floats, rows: NewRows) -> Floats:
        """The adjusted score's distance above the cut-off."""
        adjusted = adjusted_score(self._in_full_precision(score), self.totals(rows), self.decimals)
        return self.cutoff.margin(adjusted)

    def totals(self, rows: NewRows) -> Floats:
        """Each row's summed points and slopes, as whole numbers."""
        totals = np.zeros((rows.n_rows, 2))
        for term, amounts in self.parts:
            totals += term.look_up(amounts, rows)
        return totals

    def points(self, score: Floats, rows: NewRows) -> Iterator[Floats]:
        """Each row's points in each term in turn, with those that are multiplied by the score."""
        for term, amounts in self.parts:
            points, slopes = term.look_up(amounts, rows).T
            yield points / 10.0**self.decimals + score * slopes / 10.0**SLOPE_DECIMALS

    @cached_property
    def cutoff_in_4_bytes(self) -> float | None:
        """What a 4-byte float makes of a score on the cut-off, if that is another number."""
        with np.errstate(over="ignore"):
            stored = float(np.float32(self.cutoff.value))
        return None if stored == self.cutoff.value or np.isinf(stored) else stored

    def _in_full_precision(self, score: Floats) -> Floats:
        stored = self.cutoff_in_4_bytes
        return score if stored is None else np.where(score == stored, self.cutoff.value, score)


@dataclass(frozen=True)
class Tiers:
    """A scorecard for each cut-off. Whoever passes one also passes those of a higher ``rank``."""

    cards: list[Scorecard]
    ranks: list[int]

    def deciding(self, tier: int) -> list[Scorecard]:
        """The cards any of which lets a row pass this tier."""
        pairs = zip(self.cards, self.ranks, strict=True)
        return [card for card, rank in pairs if rank <= self.ranks[tier]]

    def margin(self, tier: int, score: Floats, rows: NewRows) -> Floats:
        return reduce(np.maximum, [card.margin(score, rows) for card in self.deciding(tier)])
