"""Dividing the people of a sample into those who train a model and those who are held out."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.model_selection import train_test_split

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import AuditData, Labels, n_rows, take_rows
from sklearn_wfair._typing import Ints

_FEWEST_TO_STRATIFY = 4
# Training repeats each row as often as its count.
MAX_PEOPLE_TO_TRAIN = 10_000_000


@dataclass(frozen=True)
class Partition:
    """Positions of rows. A row with a count may be in both parts, with some people in each."""

    train: Ints
    held_out: Ints
    train_counts: Ints | None = None
    held_out_counts: Ints | None = None

    @classmethod
    def holding_out_all(cls, n_rows: int) -> Self:
        return cls(np.arange(0), np.arange(n_rows))

    @classmethod
    def for_training(
        cls, labels: Labels, design: SampleDesign, test_size: float, seed: int
    ) -> Self:
        """Stratified by label or else by whole clusters. Only rows with a label train."""
        row = people_rows(len(labels.codes), design.counts)
        codes = labels.codes[row]
        if design.clusters is None:
            is_common = np.unique(codes, return_counts=True)[1].min() >= _FEWEST_TO_STRATIFY
            parts = train_test_split(
                row, test_size=test_size, stratify=codes if is_common else None, random_state=seed
            )
            train, held_out = map(np.sort, parts)
        else:
            is_held_out = _hold_out_clusters(design.clusters[row], test_size, seed)
            train, held_out = row[~is_held_out], row[is_held_out]
        train = train[~labels.missing[train]]
        if design.counts is None:
            return cls(train, held_out)
        train, train_counts = np.unique(train, return_counts=True)
        held_out, held_out_counts = np.unique(held_out, return_counts=True)
        return cls(train, held_out, train_counts, held_out_counts)

    @classmethod
    def at_random(cls, n_rows: int, design: SampleDesign, share: float, seed: int) -> Self | None:
        """Hold out this share of the people or clusters; None if they cannot be divided."""
        rng = np.random.default_rng(seed)
        people = np.ones(n_rows, dtype=np.int64) if design.counts is None else design.counts
        if design.clusters is not None:
            if len(design.cluster_sizes) < 2:
                return None
            held_out = people * _hold_out_clusters(design.clusters, share, seed)
        elif design.counts is None:
            held_out = people * (rng.permutation(n_rows) < round(share * n_rows))
        else:
            held_out = rng.binomial(people, share)
        parts = people - held_out, held_out
        if not all(part.any() for part in parts):
            return None
        rows = np.flatnonzero(parts[0]), np.flatnonzero(parts[1])
        if design.counts is None:
            return cls(*rows)
        return cls(*rows, parts[0][rows[0]], parts[1][rows[1]])

    def renumbered(self, rows: Ints) -> "Partition":
        """A partition of ``X[rows]``, as one of X."""
        return replace(self, train=rows[self.train], held_out=rows[self.held_out])

    @property
    def n_trained(self) -> int:
        return len(self.train) if self.train_counts is None else int(self.train_counts.sum())

    def held_out_of(self, X: Any) -> Any:
        return X if len(self.held_out) == n_rows(X) else take_rows(X, self.held_out)

    def held_out_data(self, data: AuditData) -> AuditData:
        return replace(data.take(self.held_out), design=self.held_out_design(data.design))

    def held_out_design(self, design: SampleDesign) -> SampleDesign:
        return _part(design, self.held_out, self.held_out_counts)

    def training_design(self, design: SampleDesign) -> SampleDesign:
        return _part(design, self.train, self.train_counts)


def _part(design: SampleDesign, rows: Ints, counts: Ints | None) -> SampleDesign:
    return design.take(rows) if counts is None else replace(design.take(rows), counts=counts)


def people_rows(n_rows: int, counts: Ints | None) -> Ints:
    """For each person, the position of the row that stands for them."""
    if counts is None:
        return np.arange(n_rows)
    if counts.sum() > MAX_PEOPLE_TO_TRAIN:
        raise ValueError(
            f"counts add up to {counts.sum():,}, but a classifier can be trained here on at most "
            f"{MAX_PEOPLE_TO_TRAIN:,} people. Train it first, and pass the fitted classifier."
        )
    return np.repeat(np.arange(n_rows), counts)


def in_order_of_appearance(clusters: Ints) -> Ints:
    """Cluster codes that do not depend on how the ids were spelled or stored."""
    _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])


def _hold_out_clusters(clusters: Ints, test_size: float, seed: int) -> Any:
    """Mark whole clusters, in random order, until they have about ``test_size`` of the rows."""
    clusters = in_order_of_appearance(clusters)
    sizes = np.bincount(clusters)
    if len(sizes) < 2:
        raise ValueError("All rows are in one cluster, so none can be held out from training.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    wanted = test_size * len(clusters) if test_size < 1 else test_size
    n_held_out = 1 + np.abs(np.cumsum(sizes[order])[:-1] - wanted).argmin()
    return np.isin(clusters, order[:n_held_out])
