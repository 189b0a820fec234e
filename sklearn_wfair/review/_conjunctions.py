"""The candidates of a subgroup search: conjunctions of conditions "column = value"."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import Column, TooManyLevelsError, column_names, factorize_in_order
from sklearn_wfair._typing import Array, Ints
from sklearn_wfair.calibration import Conjunctions

MAX_VALUES = 1_000
MAX_CANDIDATES = 100_000
# The number of sets of columns times the number of profiles, which the time grows with.
MAX_WORK = 20_000_000


class TooManyCandidatesError(ValueError):
    """A subgroup search is larger than the stated limits."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"There are too many candidate subgroups: {reason}. Use fewer or coarser columns, a "
            "lower max_conditions or a larger min_size."
        )


@dataclass(frozen=True)
class Attributes:
    """Columns as codes, where a missing value is -1 and meets no condition."""

    names: list[Any]
    values: list[list[Any]]
    codes: list[Ints]

    @classmethod
    def read(cls, columns: list[Column], max_conditions: int) -> Self:
        n_sets = sum(math.comb(len(columns), n) for n in range(1, max_conditions + 1))
        if n_sets > MAX_CANDIDATES // 10:
            raise TooManyCandidatesError(f"{len(columns)} columns form {n_sets:,} sets")
        factors = []
        for column in columns:
            try:
                factors.append(factorize_in_order(column, MAX_VALUES))
            except TooManyLevelsError:
                raise TooManyCandidatesError(f"{column} has over {MAX_VALUES:,} values") from None
        names = [
            text if column.name is None else column.name
            for column, text in zip(columns, column_names(columns), strict=True)
        ]
        return cls(names, [values for _, values in factors], [codes for codes, _ in factors])

    def column_sets(self, max_conditions: int) -> list[tuple[int, ...]]:
        positions = range(len(self.names))
        return [some for n in range(1, max_conditions + 1) for some in combinations(positions, n)]

    def refuse_too_many(self, max_conditions: int, most_per_set: int) -> None:
        """``most_per_set`` is how many subgroups of the least size the rows can hold."""
        bound = sum(
            min(math.prod(len(self.values[column]) for column in some), most_per_set)
            for some in self.column_sets(max_conditions)
        )
        if bound > MAX_CANDIDATES:
            raise TooManyCandidatesError(f"up to {bound:,}, where the limit is {MAX_CANDIDATES:,}")

    def profiles(self, rows: Ints, stratum: Ints) -> tuple[Ints, Ints]:
        """The profile of each of these rows, ascending with its stratum, and one row of each."""
        everyone = len(rows) == len(self.codes[0])
        profile = _joint_codes([stratum, *(c if everyone else c[rows] for c in self.codes)])
        example = np.empty(profile.max() + 1, dtype=np.intp)
        example[profile] = np.arange(len(rows))
        return profile, example


@dataclass(frozen=True)
class Candidates:
    """Distinct subgroups with enough people, each by the fewest conditions that describe it."""

    conjunctions: Conjunctions
    n_people: Ints
    _attributes: Attributes
    _columns: list[tuple[int, ...]]
    _example_row: Ints

    @classmethod
    def list_all(
        cls,
        attributes: Attributes,
        example_row: Ints,
        stratum: Ints,
        people: Array,
        max_conditions: int,
        min_size: int,
    ) -> Self:
        """Each profile has an ``example_row``, a ``stratum`` and a number of ``people``."""
        column_sets, n_profiles = attributes.column_sets(max_conditions), len(stratum)
        if len(column_sets) * n_profiles > MAX_WORK:
            raise TooManyCandidatesError(
                f"{len(column_sets):,} sets of columns over {n_profiles:,} distinct rows"
            )
        codes = [each[example_row] for each in attributes.codes]
        in_stratum = np.bincount(stratum, people)
        blocks, columns = [], []
        for some in column_sets:
            known = np.flatnonzero(np.all([codes[column] >= 0 for column in some], axis=0))
            if not len(known):
                continue
            subgroup = _joint_codes([stratum[known], *(codes[column][known] for column in some)])
            size = np.bincount(subgroup, people[known])
            is_proper = size[subgroup] < in_stratum[stratum[known]]
            kept = (size[subgroup] >= min_size) & is_proper
            distinct, row = np.unique(subgroup[kept], return_inverse=True)
            entries = np.ones(len(row)), (row, known[kept])
            blocks.append(sparse.csr_array(entries, (len(distinct), n_profiles)))
            columns += [some] * len(distinct)
        members = sparse.vstack([sparse.csr_array((0, n_profiles)), *blocks], format="csr")
        # Equal sums of random integers mean equal sets of profiles.
        digests = members @ np.random.default_rng(0).integers(2**30, size=(n_profiles, 2))
        first = np.sort(np.unique(digests, axis=0, return_index=True)[1])
        members = members[first]
        profile = members.indices[members.indptr[:-1]]
        return cls(
            Conjunctions(members, stratum[profile]),
            (members @ people).astype(np.int64),
            attributes,
            [columns[position] for position in first],
            example_row[profile],
        )

    def conditions(self, candidate: int) -> dict[Any, Any]:
        attributes, row = self._attributes, self._example_row[candidate]
        return {
            attributes.names[column]: attributes.values[column][attributes.codes[column][row]]
            for column in self._columns[candidate]
        }


def _joint_codes(columns: list[Ints]) -> Ints:
    """Consecutive codes for the distinct rows of these columns, in their sorted order."""
    joint, width = np.zeros(len(columns[0]), dtype=np.int64), 1
    for codes in columns:
        n_values = int(codes.max()) + 2
        if width * n_values > 2**62:
            distinct, joint = np.unique(joint, return_inverse=True)
            width = len(distinct)
        joint, width = joint * n_values + codes + 1, width * n_values
    if width > 8 * len(joint):
        return np.unique(joint, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(joint) > 0) - 1)[joint])
