"""The arithmetic of a rule for scores, in Python and in SQL.

1. On the scale of a *link*, a row's score is multiplied by one plus its slopes, and gets its points
   and an offset. Under the log, points are factors. Under the logit, they are factors on the odds.
2. If the rule has maps, the result then goes through its group's piecewise linear map.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from sklearn_wfair._repair._table._rows import NewRows
from sklearn_wfair._repair._table._scorecard import SLOPE_DECIMALS, Scorecard
from sklearn_wfair._repair._table._sql import SqlWriter
from sklearn_wfair._repair._table._sql_values import sql_number
from sklearn_wfair._repair._table._terms import GroupTerm
from sklearn_wfair._typing import Floats, Ints

Link: TypeAlias = Literal["identity", "log", "logit"]


def with_points(
    link: Link, score: Floats, points: Floats | float, slope: Floats | float = 0.0
) -> Floats:
    """Compute ``inverse_link(link(score) * (1 + slope) + points)``, also for scores of 0 and 1."""
    if link == "identity":
        return np.asarray(score * (1 + slope) + points)
    has_slope = np.any(slope)
    raised = np.exp(points) * (score ** (1 + slope) if has_slope else score)
    if link == "log":
        return np.asarray(raised)
    return np.asarray(raised / (raised + ((1 - score) ** (1 + slope) if has_slope else 1 - score)))


def derivative(link: Link, score: Floats) -> Floats:
    """Give how fast a score grows with its points."""
    if link == "identity":
        return np.ones(len(score))
    return score if link == "log" else score * (1 - score)


@dataclass(frozen=True)
class PiecewiseLinear:
    """A map through these rising knots. Its first and last segments go on without end."""

    before: Floats
    after: Floats

    @property
    def slopes(self) -> Floats:
        return np.diff(self.after) / np.diff(self.before)

    def __call__(self, score: Floats) -> Floats:
        segment = self.before[1:-1].searchsorted(score, "right")
        return np.asarray(
            self.after[segment] + (score - self.before[segment]) * self.slopes[segment]
        )

    def as_sql(self, score: str) -> str:
        segments = [
            f"{sql_number(float(after))} + "
            f"({score} - {sql_number(float(before))}) * {sql_number(float(slope))}"
            for before, after, slope in zip(self.before, self.after, self.slopes, strict=False)
        ]
        branches = [
            f"WHEN {score} < {sql_number(float(end))} THEN {segment}"
            for end, segment in zip(self.before[1:-1], segments, strict=False)
        ]
        return "\n        ".join(["CASE", *branches, f"ELSE {segments[-1]} END"])


def through_maps(maps: Sequence[PiecewiseLinear | None], score: Floats, entry: Ints) -> Floats:
    mapped = score.copy()
    for position, own in enumerate(maps):
        if own is not None:
            rows = np.flatnonzero(entry == position)
            mapped[rows] = own(score[rows])
    return mapped


@dataclass(frozen=True)
class ScoreTransform:
    """The ``card``'s cut-off is not used. ``maps`` belong to the entries of its last term."""

    link: Link
    card: Scorecard
    offset: float = 0.0
    maps: tuple[PiecewiseLinear | None, ...] = ()

    @property
    def has_slopes(self) -> bool:
        return bool(self.card.amounts[:, 1].any())

    def apply(self, score: Floats, rows: NewRows) -> Floats:
        if self.link == "log" and self.has_slopes and score.min() < 0:
            raise ValueError(f"The rule needs scores of zero or more; got {score.min():g}.")
        if self.card.amounts.any():
            score = self.with_totals(score, self.card.totals(rows))
        if not self.maps:
            return score
        term = self.card.terms[-1]
        assert isinstance(term, GroupTerm)
        return self.bounded(through_maps(self.maps, score, term.entries(rows)))

    def with_totals(self, score: Floats, totals: Floats) -> Floats:
        points = totals[:, 0] / 10.0**self.card.decimals + self.offset
        return with_points(self.link, score, points, totals[:, 1] / 10.0**SLOPE_DECIMALS)

    def bounded(self, score: Floats) -> Floats:
        """Undo any rounding past 1."""
        return np.minimum(score, 1) if self.link == "logit" else score

    def as_sql(self, score_name: str, dialect: str | None) -> str:
        writer = SqlWriter.of([self.card], score_name, dialect)
        score = self._with_points_in_sql(writer) if self.card.amounts.any() else writer.score
        if self.maps:
            by_entry = [score if own is None else own.as_sql(score) for own in self.maps]
            score = writer.by_entry(self.card.terms[-1], by_entry)
        conditions = [f"{writer.score} >= 0"] if self.has_slopes and self.link == "log" else []
        return writer.finished(score, self.link == "logit", *conditions)

    def _with_points_in_sql(self, writer: SqlWriter) -> str:
        score = writer.score
        points = (
            f"{writer.total(self.card, 0)} / {10**self.card.decimals} + {sql_number(self.offset)}"
        )
        if self.link == "identity":
            return f"({score} + ({points}))"

        def raised(base: str) -> str:
            exponent = f"1 + {writer.total(self.card, 1)} / {10**SLOPE_DECIMALS}"
            return f"POWER({base}, {exponent})" if self.has_slopes else base

        odds = f"EXP({points}) * {raised(score)}"
        return (
            f"({odds})"
            if self.link == "log"
            else f"({odds} / ({odds} + {raised(f'(1 - {score})')}))"
        )
