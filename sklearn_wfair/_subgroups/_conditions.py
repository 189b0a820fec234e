"""The conditions that describe subgroups: "column = value", and one-sided ranges of numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sklearn_wfair._inputs import (
    Column,
    TooManyLevelsError,
    factorize_in_order,
    is_missing,
    range_codes,
)
from sklearn_wfair._typing import Array, Bools, Floats, Ints

MAX_VALUES = 1_000
# With up to this many distinct numbers, as with ages in years, each is tried as a cut-off.
_MOST_EXACT_CUTOFFS = 128
# Otherwise cut-offs leave these shares of people in a tail: percentiles, and then ever smaller.
_FINE_TAILS = np.concatenate([np.arange(1, 51) / 100, 0.01 * 0.7 ** np.arange(1, 20)])
# Beside another condition there are fewer, since each one multiplies the subgroups.
_COARSE_TAILS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5])
_FEWEST_DIGITS = 3
_FLOAT_DIGITS = 17


class TooManyCandidatesError(ValueError):
    """A subgroup search is larger than the stated limits."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"There are too many candidate subgroups: {reason}. Use fewer or coarser columns, a "
            "lower max_conditions or a larger min_size."
        )


@dataclass(frozen=True)
class Condition:
    """It holds for the rows whose ``codes`` run from ``first`` to ``last``."""

    name: Any
    value: Any
    codes: Ints
    first: int
    last: int

    @property
    def holds(self) -> Bools:
        return (self.codes >= self.first) & (self.codes <= self.last)


@dataclass(frozen=True)
class Ranges:
    """The conditions "under c" and "c and over", for some cut-offs c of one numeric column.

    A row's code counts the cut-offs that it reaches. A missing number has the code after those.
    """

    codes: Ints
    conditions: list[Condition]
    n_codes: int

    @classmethod
    def at(cls, name: Any, numbers: Array, cutoffs: Floats, bands: list[Any]) -> Self:
        """Ranges that are among the column's ``bands`` already are left out."""
        n_cutoffs = len(cutoffs)
        # In the column's own precision, a float32 0.7 is not under 0.7.
        reached = range_codes(cutoffs.astype(numbers.dtype), numbers)
        codes = np.where(np.isnan(numbers), n_cutoffs + 1, reached)
        conditions = []
        for position, cutoff in enumerate(cutoffs):
            text = f"{cutoff:.15g}"
            conditions.append(Condition(name, f"under {text}", codes, 0, position))
            conditions.append(Condition(name, f"{text} and over", codes, position + 1, n_cutoffs))
        return cls(codes, [each for each in conditions if each.value not in bands], n_cutoffs + 2)

    def with_single_values(self, name: Any, cutoffs: Floats) -> Self:
        """Also the conditions "is c", for ``cutoffs`` that are all values but the lowest."""
        singles = [
            Condition(name, int(value), self.codes, code, code)
            for code, value in enumerate(cutoffs, start=1)
        ]
        return replace(self, conditions=[*self.conditions, *singles])


@dataclass(frozen=True)
class Attribute:
    """One searched column. Missing is a value of its own: None, which comes last.

    A numeric column has its bands as ``values``. Its ``fine_ranges`` are tried alone, and its
    ``coarse_ranges`` beside one other condition.
    """

    name: Any
    values: list[Any]
    codes: Ints
    fine_ranges: Ranges | None = None
    coarse_ranges: Ranges | None = None

    @classmethod
    def read(cls, name: Any, column: Column, unbanded: Column | None, counts: Ints | None) -> Self:
        """``unbanded`` holds the numbers, if ``column`` holds their bands."""
        try:
            codes, values = factorize_in_order(column, MAX_VALUES)
        except TooManyLevelsError:
            raise TooManyCandidatesError(f"{column} has over {MAX_VALUES:,} values") from None
        if codes.min(initial=0) < 0:
            codes = np.where(codes < 0, len(values), codes)
            values = [*values, None]
        if unbanded is None:
            return cls(name, values, codes)

        numbers = _as_floats(unbanded.values)
        fine, coarse = _cutoffs(numbers, counts)
        fine_ranges = Ranges.at(name, numbers, fine, values)
        # Whole numbers may be codes, of which one can differ from both of its neighbours.
        if _are_few_whole_numbers(numbers, fine):
            fine_ranges = fine_ranges.with_single_values(name, fine)
        return cls(name, values, codes, fine_ranges, Ranges.at(name, numbers, coarse, values))

    @property
    def is_missing(self) -> Bools:
        missing_code = len(self.values) - 1 if self.values[-1] is None else -1
        return np.asarray(self.codes == missing_code)

    def equal_to(self, code: int) -> Condition:
        return Condition(self.name, self.values[code], self.codes, code, code)


def _are_few_whole_numbers(numbers: Array, cutoffs: Floats) -> bool:
    """Whether the cut-offs are whole numbers, and are all the values but the lowest."""
    if not len(cutoffs) or len(cutoffs) > _MOST_EXACT_CUTOFFS or (cutoffs % 1).any():
        return False
    return bool(np.isin(numbers[numbers >= cutoffs[0]], cutoffs).all())


def _as_floats(values: Array) -> Array:
    if values.dtype == object:
        return np.array([np.nan if is_missing(value) else float(value) for value in values])
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def _cutoffs(numbers: Array, counts: Ints | None) -> tuple[Floats, Floats]:
    """The fine cut-offs and the coarse ones. They depend on the column alone."""
    is_known = np.isfinite(numbers) if counts is None else np.isfinite(numbers) & (counts > 0)
    people: Array
    if counts is None:
        distinct, people = np.unique(numbers[is_known], return_counts=True)
    else:
        distinct, codes = np.unique(numbers[is_known], return_inverse=True)
        people = np.bincount(codes, counts[is_known])
    if len(distinct) < 2:
        return np.empty(0), np.empty(0)
    at_or_below = np.cumsum(people)

    def leaving(tails: Floats) -> Floats:
        ranks = at_or_below.searchsorted(np.append(tails, 1 - tails) * at_or_below[-1], "right")
        return _rounded(distinct, np.unique(np.clip(ranks, 1, len(distinct) - 1)), at_or_below)

    if len(distinct) > _MOST_EXACT_CUTOFFS:
        return leaving(_FINE_TAILS), leaving(_COARSE_TAILS)
    # Each value as it is written, which for a float32 is not its value as a float64.
    return np.array([float(str(value)) for value in distinct[1:]]), leaving(_COARSE_TAILS)


def _rounded(distinct: Array, ranks: Ints, at_or_below: Array) -> Floats:
    """The values of these ranks, each with as few digits as leave its tail about as large."""
    n_people = at_or_below[-1]
    below = np.append(0, at_or_below)
    cutoffs = []
    for rank in ranks:
        # A twentieth of the tail, and never more than half the step between two percentiles.
        slack = min(min(below[rank], n_people - below[rank]) / 20, n_people / 200)
        for digits in range(_FEWEST_DIGITS, _FLOAT_DIGITS + 1):
            cutoff = float(f"{distinct[rank]:.{digits}g}")
            moved_to = distinct.searchsorted(distinct.dtype.type(cutoff))
            if abs(below[moved_to] - below[rank]) <= slack:
                break
        cutoffs.append(cutoff)
    return np.unique(cutoffs)
