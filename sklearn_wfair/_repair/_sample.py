"""The rows in a canonical form, so that a repair depends on who is in them and on nothing else.

Identical rows are merged into one with a count, and sorted by a hash of their content. Groups,
clusters and columns are numbered by their content too. The order of rows and columns, the names
of groups, the scale of weights, and counts against repeated rows then change no decision.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any, Self, cast

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import (
    Grouping,
    Labels,
    Memberships,
    SourceColumn,
    combined,
    hash_totals,
    rounded_bits,
    row_hashes,
    scrambled,
    with_rounded_weights,
)
from sklearn_wfair._measure import Check
from sklearn_wfair._model import Partition
from sklearn_wfair._typing import Array, Bools, Floats, Ints


def _rank_among_alike(score: Floats, hashes: Array, is_present: Bools) -> Ints:
    """Each score's rank among the distinct scores of the rows with the same hash.

    Where X determines the score, that is always 0, and rounding errors in the score do not matter.
    """
    rows = np.flatnonzero(is_present)
    rounded = rounded_bits(score[rows])
    rank = np.zeros(len(score), dtype=np.intp)
    # Counting the distinct values is far quicker than ranking, and usually shows that all are 0.
    if _n_distinct(hashes[rows]) == _n_distinct(combined(hashes[rows], rounded)):
        return rank
    order = np.argsort(rounded)
    order = order[np.argsort(hashes[rows[order]], kind="stable")]
    rows = rows[order]
    starts_run = np.append(True, np.diff(hashes[rows]) != 0)
    n_distinct = np.cumsum(starts_run | np.append(True, np.diff(rounded[order]) != 0))
    rank[rows] = n_distinct - np.maximum.accumulate(np.where(starts_run, n_distinct, 0))
    return rank


def _n_distinct(values: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + 1


def bits_of(X: Any, columns: list[SourceColumn]) -> Iterator[Array]:
    """All of X, for a canonical order."""
    yield from (column.bits() for column in columns)
    if sparse.issparse(X):
        # Not all columns of a sparse matrix were read.
        yield rounded_bits(X @ np.sqrt(2 + np.arange(X.shape[1])))


@dataclass(frozen=True)
class CanonicalOrder:
    """Each row's hash, and the checks and clusters as they are numbered by content.

    ``column_order`` lists the columns by their content too.
    """

    hashes: Array
    people: Ints
    column_order: Ints
    checks: list[Check]
    design: SampleDesign

    @classmethod
    def of(cls, columns: Iterable[Array], checks: list[Check], score: Floats | None) -> Self:
        """``columns`` gives each column's values as whole numbers of up to 64 bits."""
        data = checks[0].data
        design = data.design
        people = np.ones(len(data.complete), np.int64) if design.counts is None else design.counts
        if design.weight is not None:
            people = np.where(design.weight > 0, people, 0)
        design = with_rounded_weights(replace(design, counts=people).normalized())
        times = people.astype(np.uint64)

        # What has no name: the label, and the weight's rank, which no rescaling changes.
        hashes = np.zeros(len(people), dtype=np.uint64)
        if data.labels is not None and data.labels.amounts is not None:
            hashes = combined(hashes, rounded_bits(np.nan_to_num(data.labels.amounts, nan=np.inf)))
        elif data.labels is not None:
            hashes = combined(
                hashes, 2 * data.labels.missing + data.labels.equal_to(checks[0].pos_label)
            )
        if design.weight is not None:
            assert data.design.weight is not None
            distinct = np.unique(data.design.weight[people > 0])
            hashes = combined(hashes, distinct.searchsorted(data.design.weight))

        # Each column is marked by a digest of its content, so that they can be added in any order.
        digests = []
        of_columns = np.zeros_like(hashes)
        for bits in columns:
            own = combined(hashes, bits)
            digests.append((own * times).sum())
            of_columns += scrambled(own + digests[-1])
        hashes = combined(hashes, of_columns)
        if score is not None:
            hashes = combined(hashes, _rank_among_alike(score, hashes, people > 0))

        # The groups, largest first, and the groupings in the order of their own hashes.
        groupings = {
            by: _by_content(each, hashes, people) for by, each in _groupings(checks).items()
        }
        bits_of_group = {by: _bits(each) for by, each in groupings.items()}
        digest_of = {
            by: int((combined(hashes, own) * times).sum()) for by, own in bits_of_group.items()
        }
        for by in sorted(groupings, key=digest_of.__getitem__):
            hashes = combined(hashes, bits_of_group[by])
        checks = [
            replace(check, data=replace(check.data, sensitive=groupings[check.by]))
            for check in sorted(checks, key=lambda check: digest_of[check.by])
        ]

        if design.clusters is not None:
            totals = hash_totals(design.clusters, hashes * times, int(design.clusters.max()) + 1)
            # Clusters without people come last, so that they change no other cluster's number.
            rank = np.argsort(np.lexsort([totals, totals == 0]))
            clusters = rank[design.clusters]
            design = replace(design, clusters=clusters)
            hashes = combined(hashes, clusters)
        return cls(hashes, people, np.argsort(digests, kind="stable"), checks, design)

    @cached_property
    def rows(self) -> Ints:
        """The rows that stand for anybody, with identical ones side by side."""
        present = np.flatnonzero(self.people)
        hashes = self.hashes[present]
        # Without equal rows any sort is stable, and the default one is several times as quick.
        has_ties = _n_distinct(hashes) < len(hashes)
        return present[np.argsort(hashes, stable=has_ties)]

    @cached_property
    def merged_row(self) -> Ints:
        """For each of :attr:`rows`, the position of its merged row."""
        hashes = self.hashes[self.rows]
        return np.append(0, np.cumsum(hashes[1:] != hashes[:-1]))

    def merged(self, score: Floats) -> "Sample":
        first = self.rows[np.flatnonzero(np.diff(self.merged_row, prepend=-1))]
        counts = np.bincount(self.merged_row, self.people[self.rows]).astype(np.int64)
        design = replace(self.design.take(first), counts=None if counts.max() == 1 else counts)
        checks = [
            replace(check, data=replace(check.data.take(first), design=design))
            for check in self.checks
        ]
        return Sample(np.arange(len(first)), first, checks, score[first])

    def merged_partition(self, partition: Partition) -> Partition:
        """A partition of X's rows, as one of the merged rows."""
        merged_of_row = np.full(len(self.people), -1)
        merged_of_row[self.rows] = self.merged_row

        def merge(rows: Ints, counts: Ints | None) -> tuple[Ints, Ints]:
            totals = np.bincount(merged_of_row[rows] + 1, counts)[1:].astype(np.int64)
            return np.flatnonzero(totals), totals[totals > 0]

        train, train_counts = merge(partition.train, partition.train_counts)
        held_out, held_out_counts = merge(partition.held_out, partition.held_out_counts)
        return Partition(train, held_out, train_counts, held_out_counts)

    def rows_of(self, sample: "Sample") -> Ints:
        """The positions in X of a sample's people. Of identical rows, the first are taken."""
        wanted = np.zeros(self.merged_row[-1] + 1)
        wanted[sample.merged_rows] = sample.people
        people = self.people[self.rows]
        n_earlier = np.cumsum(people) - people
        first = np.flatnonzero(np.diff(self.merged_row, prepend=-1))
        n_earlier_alike = n_earlier - n_earlier[first][self.merged_row]
        return np.sort(self.rows[n_earlier_alike < wanted[self.merged_row]])


def _groupings(checks: list[Check]) -> dict[Any, Grouping | Memberships]:
    return {check.by: cast(Grouping | Memberships, check.data.sensitive) for check in checks}


def _bits(grouping: Grouping | Memberships) -> Array:
    if isinstance(grouping, Grouping):
        return grouping.codes + 1
    columns = [rounded_bits(np.nan_to_num(each)) for each in grouping.probabilities.T]
    codes = grouping.known, None if grouping.definite is None else grouping.definite.codes
    return row_hashes([*columns, *(each + 1 for each in codes if each is not None)])


def _by_content(
    grouping: Grouping | Memberships, hashes: Array, people: Ints
) -> Grouping | Memberships:
    if isinstance(grouping, Memberships):
        return grouping
    n_codes = len(grouping.names) + 1
    sizes = np.bincount(grouping.codes + 1, people, n_codes)[1:]
    totals = hash_totals(grouping.codes + 1, hashes * people.astype(np.uint64), n_codes)[1:]
    order = np.lexsort([totals, -sizes])
    new_code = np.append(np.argsort(order), -1).astype(np.int32)
    return Grouping(new_code[grouping.codes], [grouping.names[code] for code in order])


@dataclass(frozen=True)
class Sample:
    """Some of the merged rows. ``rows_in_X`` has the position of one original row for each."""

    merged_rows: Ints
    rows_in_X: Ints
    checks: list[Check]
    score: Floats

    @property
    def design(self) -> SampleDesign:
        return self.checks[0].data.design

    @property
    def labels(self) -> Labels | None:
        return self.checks[0].data.labels

    @property
    def groupings(self) -> dict[Any, Grouping | Memberships]:
        """By the positions of their sensitive columns."""
        return _groupings(self.checks)

    def checks_under(self, outputs: Array) -> list[Check]:
        """Give the checks, with the model in use as the one on which known groups may depend."""
        return [
            replace(c, data=c.data.sampled_under(outputs)) if c.data.has_probabilities else c
            for c in self.checks
        ]

    def first_column(self, by: tuple[int, ...]) -> int:
        """Give the position of a grouping's first group among the groups of all groupings."""
        earlier = takewhile(lambda item: item[0] != by, self.groupings.items())
        return sum(len(grouping.names) for _, grouping in earlier)

    @property
    def members(self) -> list[Floats]:
        """For each grouping, a column for each group: zeros and ones, or probabilities."""
        return [each.as_matrix() for each in self.groupings.values()]

    @cached_property
    def people(self) -> Floats:
        counts = self.design.counts
        return np.ones(len(self.score)) if counts is None else counts.astype(np.float64)

    @property
    def n_people(self) -> int:
        return int(self.people.sum())

    @cached_property
    def mass(self) -> Floats:
        """Each row's share of all the weight."""
        mass = self.people if self.design.mass is None else self.design.mass
        return np.asarray(mass / mass.sum())

    def divided(self, partition: Partition) -> tuple["Sample", "Sample"]:
        """The training part and the held-out part."""
        training = self._take(partition.train, partition.train_counts)
        return training, self._take(partition.held_out, partition.held_out_counts)

    def head(self, most: int) -> "Sample":
        """About this many of the rows, which are in a random order. Clusters stay whole."""
        clusters = self.design.clusters
        if len(self.score) <= most:
            return self
        rows = np.arange(most)
        if clusters is not None:
            rows = np.flatnonzero(clusters <= np.partition(clusters, most)[most])
        counts = self.design.counts
        return self._take(rows, None if counts is None else counts[rows])

    def _take(self, rows: Ints, counts: Ints | None) -> "Sample":
        design = replace(self.design.take(rows), counts=counts)
        checks = [
            replace(check, data=replace(check.data.take(rows), design=design))
            for check in self.checks
        ]
        return Sample(self.merged_rows[rows], self.rows_in_X[rows], checks, self.score[rows])
