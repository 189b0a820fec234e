"""Groups, their intersections and their probabilities, under the user's own names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._inputs._columns import Column, ProbabilityColumn
from sklearn_wfair._inputs._levels import TooManyLevelsError, factorize
from sklearn_wfair._typing import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class Grouping:
    """Each row's position in ``names``, or -1. Intersections are named by tuples."""

    codes: Ints
    names: list[Any]

    def take(self, rows: Ints | Bools) -> "Grouping":
        return replace(self, codes=self.codes[rows])

    def only_groups_of(self, rows: Bools) -> "Grouping":
        """Drop the names that none of these rows has. Other rows get an arbitrary valid code."""
        kept = np.flatnonzero(self.take(rows).sizes(None))
        renumbered = np.zeros(len(self.names) + 1, dtype=np.int32)
        renumbered[kept] = np.arange(len(kept))
        renumbered[-1] = -1
        codes = np.where(rows, renumbered[self.codes], np.int32(0))
        return Grouping(codes, [self.names[code] for code in kept])

    def sizes(self, people: Array | None) -> Array:
        """The number of people in each group."""
        return np.bincount(self.codes + 1, people, len(self.names) + 1)[1:]

    def as_matrix(self) -> Floats:
        """Give a column of zeros and ones for each group."""
        return np.asarray(np.equal.outer(self.codes, range(len(self.names))), dtype=np.float64)

    def name_array(self) -> Array:
        """The names as a column, with a plain dtype where they all share one."""
        if {type(name) for name in self.names} in ({int}, {float}, {bool}):
            return np.array(self.names)
        return np.fromiter(self.names, object, len(self.names))


def plain_name(name: Any) -> str:
    """A name for a message: quoted if it is text, so that spaces and commas show."""
    if isinstance(name, tuple):
        return f"({', '.join(map(plain_name, name))})"
    return f"'{name}'" if isinstance(name, str) else str(name)


def read_grouping(columns: list[Column], most: int, advice: str) -> tuple[Grouping, list[Ints]]:
    """The columns' intersections, and each column's own codes."""
    try:
        factors = [factorize_in_order(column, most) for column in columns]
        grouping = Grouping(*factors[0]) if len(factors) == 1 else _intersect(factors, most)
    except TooManyLevelsError:
        raise ValueError(
            f"{columns[0].argument} has more than {most:,} distinct values or combinations, "
            f"which looks like an id or a continuous value. {advice}"
        ) from None
    except TypeError as error:
        raise ValueError(
            f"{columns[0].argument} must hold one name for each row and column ({error})."
        ) from error
    return grouping, [codes for codes, _ in factors]


def factorize_in_order(column: Column, most: int) -> tuple[Ints, list[Any]]:
    """Codes and names: sorted, unless the column is a categorical with an order of its own."""
    codes, names = column.factorize(most)
    if column.order is None:
        return codes, names
    rank = {name: position for position, name in enumerate(column.order)}
    order = np.argsort([rank[name] for name in names])
    renumbered = np.append(np.argsort(order), -1).astype(np.int32)
    return renumbered[codes], [names[position] for position in order]


def _intersect(factors: list[tuple[Ints, list[Any]]], most: int) -> Grouping:
    known = np.logical_and.reduce([codes >= 0 for codes, _ in factors])
    joint: Ints = np.zeros(known.sum(), dtype=np.int32)
    names: list[tuple[Any, ...]] = [()]
    for codes, levels in factors:
        joint, present = factorize(joint * len(levels) + codes[known], most)
        names = [(*names[key // len(levels)], levels[key % len(levels)]) for key in present]
    all_codes = np.full(len(known), -1, dtype=np.int32)
    all_codes[known] = joint
    return Grouping(all_codes, names)


@dataclass(frozen=True)
class Memberships:
    """``probabilities``, of shape (rows, k), and any ``definite`` attribute to intersect with.

    Group ``j * k + i`` is the j-th definite group's part of the i-th uncertain one. ``known`` has
    each row's recorded i, or -1. ``sampled_under`` holds the decisions or scores on which it may
    depend who is known, if those are not the measured model's own.
    """

    probabilities: Floats
    definite: Grouping | None
    names: list[Any]
    known: Ints | None = None
    sampled_under: Array | None = None

    @classmethod
    def of(cls, columns: list[Column], definite: Grouping | None) -> "Memberships":
        """``definite`` is the grouping by all ``columns`` but the one of probabilities."""
        position = next(at for at, column in enumerate(columns) if not column.is_definite)
        column = columns[position]
        assert isinstance(column, ProbabilityColumn)
        if definite is None:
            return cls(column.stored, None, column.groups, column.known)
        others = definite.names if len(columns) > 2 else [(name,) for name in definite.names]
        names = [
            (*other[:position], group, *other[position:])
            for other in others
            for group in column.groups
        ]
        return cls(column.stored, definite, names, column.known)

    def take(self, rows: Ints | Bools) -> "Memberships":
        definite = self.definite and self.definite.take(rows)
        # Each column stays contiguous, which makes the sums over rows several times quicker.
        probabilities = np.ascontiguousarray(self.probabilities.T[:, rows]).T
        known, under = (
            None if each is None else each[rows] for each in (self.known, self.sampled_under)
        )
        return Memberships(probabilities, definite, self.names, known, under)

    def as_matrix(self) -> Floats:
        """Give each row's group probabilities or recorded group; zeros if it has none."""
        own = np.nan_to_num(self.probabilities)
        if self.known is not None:
            own = np.where(self.known[:, None] >= 0, np.eye(own.shape[1])[self.known], own)
        return np.hstack([own * rows[:, None] for rows in self.blocks])

    @property
    def blocks(self) -> list[Bools]:
        """The rows of each definite group, or all rows if there is no definite attribute."""
        if self.definite is None:
            return [np.ones(len(self.probabilities), dtype=bool)]
        return [self.definite.codes == code for code in range(len(self.definite.names))]

    def sizes(self, people: Array | None) -> Array:
        """The expected number of people in each group."""
        known = np.nan_to_num(self.probabilities)
        amount = 1 if people is None else people
        return np.concatenate([(amount * rows) @ known for rows in self.blocks])

    @property
    def codes(self) -> Ints:
        """Each row's likeliest group, or -1. It serves warnings, and never an estimate."""
        codes = np.where(np.isnan(self.probabilities[:, 0]), -1, self.probabilities.argmax(axis=1))
        if self.definite is None:
            return codes
        is_known = (codes >= 0) & (self.definite.codes >= 0)
        return np.where(is_known, self.definite.codes * self.probabilities.shape[1] + codes, -1)
