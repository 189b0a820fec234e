"""The subgroups that a search tries: conjunctions of conditions, listed in families."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._subgroups._conditions import (
    Attribute,
    Condition,
    Ranges,
    TooManyCandidatesError,
)
from sklearn_wfair._subgroups._rows import SubgroupFamily
from sklearn_wfair._typing import Floats, Ints

MAX_CANDIDATES = 100_000
MAX_COLUMN_SETS = 10_000
# The number of sets of columns times the number of profiles, which the time grows with.
MAX_WORK = 200_000_000
# Ranges are paired with other conditions only while that adds at most this many subgroups.
MAX_PAIRED_RANGES = 20_000

_LARGEST_CODE = 2**62
# Codes are renumbered by counting, not sorting, while there are this few possible ones a row.
_CODES_PER_ROW = 8
# Sums of random integers of this size are exact as floats.
_DIGEST_RANGE = 2**30


@dataclass(frozen=True)
class Conjunctions:
    """A family of subgroups, with each one's number of people and a way to get its conditions."""

    family: SubgroupFamily
    n_people: Floats
    conditions: Callable[[int], list[Condition]]


def refuse_too_many_columns(n_columns: int, max_conditions: int) -> None:
    n_sets = sum(math.comb(n_columns, size) for size in range(1, max_conditions + 1))
    if n_sets > MAX_COLUMN_SETS:
        raise TooManyCandidatesError(f"{n_columns} columns form {n_sets:,} sets")


@dataclass(frozen=True)
class SearchSpace:
    """Conjunctions of up to ``max_conditions``, each with at least ``min_size`` people."""

    attributes: Sequence[Attribute]
    max_conditions: int
    min_size: int

    @property
    def column_sets(self) -> list[tuple[int, ...]]:
        positions = range(len(self.attributes))
        sizes = range(1, self.max_conditions + 1)
        return [columns for size in sizes for columns in combinations(positions, size)]

    @property
    def can_pair_ranges(self) -> bool:
        n_values = sum(len(attribute.values) for attribute in self.attributes)
        n_pairs = sum(
            len(attribute.coarse_ranges.conditions) * (n_values - len(attribute.values))
            for attribute in self.attributes
            if attribute.coarse_ranges is not None
        )
        return self.max_conditions > 1 and n_pairs <= MAX_PAIRED_RANGES

    def refuse_too_many(self, n_people: int) -> None:
        # One set of columns splits the people, so it has only so many subgroups of the least size.
        most_per_set = n_people // self.min_size
        bound = sum(
            min(math.prod(len(self.attributes[column].values) for column in columns), most_per_set)
            for columns in self.column_sets
        )
        if bound > MAX_CANDIDATES:
            raise TooManyCandidatesError(f"up to {bound:,}, where the limit is {MAX_CANDIDATES:,}")

    def of_values(self, rows: Ints, counts: Ints | None) -> tuple[Conjunctions, list[Ints]]:
        """The conjunctions of "column = value" among these rows, and each profile's codes."""
        row_codes = [_among(attribute.codes, rows) for attribute in self.attributes]
        profile = _joint_codes(row_codes)
        n_profiles = int(profile.max()) + 1
        column_sets = self.column_sets
        if len(column_sets) * n_profiles > MAX_WORK:
            raise TooManyCandidatesError(
                f"{len(column_sets):,} sets of columns over {n_profiles:,} distinct rows"
            )
        example_row = np.empty(n_profiles, dtype=np.intp)
        example_row[profile] = np.arange(len(rows))
        codes = [each[example_row] for each in row_codes]
        people = np.bincount(profile, counts).astype(np.float64)

        # Each set of columns splits the profiles into subgroups. Smaller sets come first.
        blocks = []
        columns_of: list[tuple[int, ...]] = []
        for columns in column_sets:
            subgroup = _joint_codes([codes[column] for column in columns])
            is_large = np.bincount(subgroup, people) >= self.min_size
            kept = np.flatnonzero(is_large[subgroup])
            renumbered = np.cumsum(is_large) - 1
            entries = np.ones(len(kept)), (renumbered[subgroup[kept]], kept)
            blocks.append(sparse.csr_array(entries, (int(is_large.sum()), n_profiles)))
            columns_of += [columns] * int(is_large.sum())
        members = sparse.vstack(blocks, format="csr")
        listed = self._worth_listing(members, people)
        members = members[listed]

        def conditions(subgroup: int) -> list[Condition]:
            any_profile = members.indices[members.indptr[subgroup]]
            return [
                self.attributes[column].equal_to(int(codes[column][any_profile]))
                for column in columns_of[listed[subgroup]]
            ]

        return Conjunctions(SubgroupFamily(profile, members), members @ people, conditions), codes

    def of_ranges(self, rows: Ints, counts: Ints | None) -> list[Conjunctions]:
        """A family for each numeric column's ranges: alone, and beside each other column."""
        families = []
        can_pair = self.can_pair_ranges
        for attribute in self.attributes:
            if attribute.fine_ranges is not None and attribute.fine_ranges.conditions:
                families.append(self._ranges_beside(attribute.fine_ranges, None, rows, counts))
            ranges = attribute.coarse_ranges
            if can_pair and ranges is not None and ranges.conditions:
                others = [other for other in self.attributes if other is not attribute]
                families += [self._ranges_beside(ranges, other, rows, counts) for other in others]
        return families

    def _ranges_beside(
        self, ranges: Ranges, other: Attribute | None, rows: Ints, counts: Ints | None
    ) -> Conjunctions:
        # A profile is a code of the ranges and a value of the other column, and so is a subgroup.
        n_values = 1 if other is None else len(other.values)
        profile = _among(ranges.codes, rows)
        if other is not None:
            profile = profile * n_values + _among(other.codes, rows)
        every_code = np.arange(ranges.n_codes)
        covers = [(every_code >= c.first) & (every_code <= c.last) for c in ranges.conditions]
        of_ranges = sparse.csr_array(np.array(covers, dtype=np.float64))
        members = sparse.kron(of_ranges, sparse.eye_array(n_values), format="csr")
        people = np.bincount(profile, counts, members.shape[1]).astype(np.float64)
        listed = self._worth_listing(members, people)
        members = members[listed]
        names = [attribute.name for attribute in self.attributes]

        def conditions(subgroup: int) -> list[Condition]:
            which_range, code = divmod(int(listed[subgroup]), n_values)
            found = [ranges.conditions[which_range]]
            if other is not None:
                found.append(other.equal_to(code))
            return sorted(found, key=lambda condition: names.index(condition.name))

        family = SubgroupFamily(profile, members, has_cutoff=True)
        return Conjunctions(family, members @ people, conditions)

    def _worth_listing(self, members: Any, people: Floats) -> Ints:
        """The subgroups that are large enough and leave someone out. Of equal ones, the first."""
        size = members @ people
        is_proper = (size >= self.min_size) & (size < people.sum())
        # Equal sums of random integers mean equal sets of profiles.
        random = np.random.default_rng(0).integers(_DIGEST_RANGE, size=(len(people), 2))
        random[people == 0] = 0
        first = np.sort(np.unique(members @ random, axis=0, return_index=True)[1])
        return np.asarray(first[is_proper[first]])


def _among(codes: Ints, rows: Ints) -> Ints:
    """The codes of these ascending rows, without a copy if they are all."""
    return codes if len(rows) == len(codes) else codes[rows]


def _joint_codes(columns: list[Ints]) -> Ints:
    """Consecutive codes for the distinct rows of these columns, in their sorted order."""
    joint = np.zeros(len(columns[0]), dtype=np.int64)
    n_possible = 1
    for codes in columns:
        n_values = int(codes.max()) + 1
        if n_possible * n_values > _LARGEST_CODE:
            distinct, joint = np.unique(joint, return_inverse=True)
            n_possible = len(distinct)
        joint *= n_values
        joint += codes
        n_possible *= n_values
    if n_possible > _CODES_PER_ROW * len(joint):
        return np.unique(joint, return_inverse=True)[1]
    renumbered = np.cumsum(np.bincount(joint) > 0) - 1
    return np.asarray(renumbered[joint])
