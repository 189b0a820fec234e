"""The sample design as plain arrays: what each row stands for, and which rows belong together."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._typing import Array, Bools, Floats, Ints


@dataclass(frozen=True)
class SampleDesign:
    """Each array has a value for every row, and is None if the user did not give it.

    A row stands for ``counts`` people, who each have the sampling ``weight`` and belong to the
    cluster with the code ``clusters``.
    """

    counts: Ints | None = None
    weight: Floats | None = None
    clusters: Ints | None = None

    def take(self, rows: Ints | Bools) -> "SampleDesign":
        return SampleDesign(
            None if self.counts is None else self.counts[rows],
            None if self.weight is None else self.weight[rows],
            None if self.clusters is None else self.clusters[rows],
        )

    def n_people(self, rows: Bools) -> int:
        """How many people the marked rows stand for."""
        return int(np.count_nonzero(rows) if self.counts is None else self.counts[rows].sum())

    def share_of(self, rows: Bools) -> float:
        """The share of the people, by weight, in the marked rows."""
        if self.mass is None:
            return float(np.count_nonzero(rows) / len(rows))
        return float(np.average(rows, weights=self.mass / self.mass.max()))

    @property
    def is_simple(self) -> bool:
        """Whether people are independent and equally weighted, so that counts are binomial."""
        return self.weight is None and self.clusters is None

    @cached_property
    def mass(self) -> Floats | None:
        """Each row's total weight; None if that is 1 for every row."""
        if self.counts is None:
            return self.weight
        return self.counts.astype(np.float64) if self.weight is None else self.counts * self.weight

    @cached_property
    def cluster_sizes(self) -> Floats:
        """The number of people in each cluster that has any."""
        assert self.clusters is not None
        sizes = np.bincount(self.clusters, self.counts)
        return sizes[sizes > 0].astype(np.float64)

    def describe(self) -> dict[str, float | int | None]:
        """Kish's effective size if there are weights, and the number of clusters if any."""
        kish = None
        if self.weight is not None and self.mass is not None and self.mass.any():
            kish = float(self.mass.sum() ** 2 / (self.mass @ self.weight))
        n_clusters = None if self.clusters is None else len(self.cluster_sizes)
        return {"kish_size": kish, "n_clusters": n_clusters}

    def normalized(self) -> "SampleDesign":
        """The same design with a mean weight of 1, and without parts that change nothing.

        Equal weights, and clusters of one person each, thus give exactly the plain audit.
        """
        weight = self.weight
        if weight is not None:
            used = weight if self.counts is None else weight[self.counts > 0]
            largest = used.max(initial=0)
            if largest > 0 and used.min() == largest:
                weight = None
            elif largest > 0:
                weight = weight / largest  # First, so that the sum cannot overflow.
                weight /= np.average(weight, weights=self.counts)
        independent = self.clusters is None or self.cluster_sizes.max(initial=0) <= 1
        return SampleDesign(self.counts, weight, None if independent else self.clusters)


def quantile_with_counts(values: Floats, levels: Any, counts: Ints | None) -> Array:
    """``np.quantile(np.repeat(values, counts), levels)``, without repeating the values."""
    if counts is None:
        return np.asarray(np.quantile(values, levels))
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    rank, fraction = np.divmod(np.asarray(levels) * (ends[-1] - 1), 1)
    below = values[order[ends.searchsorted(rank, "right")]]
    above = values[order[ends.searchsorted(np.minimum(rank + 1, ends[-1] - 1), "right")]]
    return np.asarray(below + fraction * (above - below))
