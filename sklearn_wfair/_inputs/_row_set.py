"""A summary by which a set of rows is recognised when it is passed again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_wfair._inputs._columns import n_rows
from sklearn_wfair._inputs._feature_columns import read_feature_columns
from sklearn_wfair._typing import Ints


@dataclass(frozen=True)
class RowSet:
    """The number of people, and a checksum of each column. It holds no row's values.

    Neither depends on the order of the rows or columns, or on X's container.
    """

    n_people: int
    checksums: tuple[int, ...]

    @classmethod
    def of(cls, X: Any, counts: Ints | None) -> Self:
        return cls(_n_people(X, counts), tuple(_checksums(X, counts)))

    def is_same_as(self, X: Any, counts: Ints | None) -> bool:
        """False for an X without columns, such as a list of documents."""
        if not self.checksums or _n_people(X, counts) != self.n_people:
            return False
        # Other rows are usually told apart by their first column.
        return all(checksum in self.checksums for checksum in _checksums(X, counts))


def _n_people(X: Any, counts: Ints | None) -> int:
    return n_rows(X) if counts is None else int(counts.sum())


def _checksums(X: Any, counts: Ints | None) -> Iterator[int]:
    """Sums that wrap around, and so are exact in any order."""
    for column in read_feature_columns(X):
        # A small whole number has only zeros in its low bits, and its sums would soon repeat.
        bits = column.bits().byteswap()
        yield int(bits.sum() if counts is None else bits @ counts.astype(np.uint64))
