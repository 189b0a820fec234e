"""What every method of finding the other decision is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._rule import Rule
from sklearn_wfair.distance._space import Space
from sklearn_wfair.distance._table import factorize


@dataclass(frozen=True)
class Problem:
    """A classifier, its decisions on X, and the space in which rows may move."""

    rule: Rule
    space: Space
    second: Bools  # where the decision is classes[1]

    def direction(self, rows: Ints) -> Floats:
        """+1 where the score must rise to change the decision, -1 where it must fall."""
        return np.where(self.second[rows], -1.0, 1.0)

    def flips(self, rows: Ints, points: Floats) -> Bools:
        """Whether the model's own ``predict`` gives the other decision at each row's point."""
        if len(rows) == 0:
            return np.zeros(0, dtype=bool)
        predicted = self.rule.predict(self.space.build(rows, points))
        return np.asarray((predicted == self.rule.classes[-1]) != self.second[rows])

    def undo_needless(self, rows: Ints, points: Floats, axes: Iterable[int]) -> None:
        """Take back, in place, changes that cost nothing extra but that the flip does not need."""
        origins = self.space.points(rows)
        changed = self.space.steps(origins, points) != 0
        for axis in axes:
            at = np.flatnonzero(changed[:, axis] & (changed.sum(axis=1) > 1))
            undone = points[at]
            undone[:, axis] = origins[at, axis]
            at = at[self.flips(rows[at], undone)]
            points[at, axis], changed[at, axis] = origins[at, axis], False


@dataclass(frozen=True)
class Found:
    """The nearest points found for some rows. A row at infinite distance stays where it is."""

    distance: Floats
    points: Floats
    # Infinite only because the search found nothing, not because nothing is there.
    failed: Bools

    def take(self, chosen: Ints) -> "Found":
        return Found(self.distance[chosen], self.points[chosen], self.failed[chosen])


class Method(ABC):
    """One way to find, for each row, a near point with the other decision."""

    problem: Problem
    exact: bool
    chunk_size: int
    # A model's rounding depends on the batch it is given, and a search amplifies that.
    depends_on_batch = False
    # Whether solving a row costs more than finding its duplicates.
    is_slow = True

    @abstractmethod
    def find(self, rows: Ints) -> Found:
        """Solve one chunk of rows."""

    def distances(self, n_jobs: int | None, verbose: int) -> tuple[Floats, Bools]:
        """Every row's distance, and where the search failed."""
        n_rows = self.problem.space.table.n_rows
        distance, failed = np.empty(n_rows), np.empty(n_rows, dtype=bool)
        for at, found in self.find_in_chunks(np.arange(n_rows), n_jobs, verbose):
            distance[at], failed[at] = found.distance, found.failed
        return distance, failed

    def find_in_chunks(
        self, rows: Ints, n_jobs: int | None, verbose: int
    ) -> Iterator[tuple[Ints, Found]]:
        """Yield positions in ``rows`` with their answers, which do not depend on the other rows."""
        twin = self._twins()
        solved = np.unique(twin if self.depends_on_batch else twin[rows])
        chunk_of, place = np.divmod(np.searchsorted(solved, twin[rows]), self.chunk_size)
        order = np.argsort(chunk_of, kind="stable")
        needed, starts = np.unique(chunk_of[order], return_index=True)
        chunks = (solved[i * self.chunk_size : (i + 1) * self.chunk_size] for i in needed)
        # scikit-learn's wrapper of joblib carries its configuration to the workers.
        parallel = Parallel(n_jobs=n_jobs if len(needed) > 1 else 1, return_as="generator")
        results = parallel(delayed(self.find)(chunk) for chunk in chunks)
        with tqdm(total=len(rows), desc="Distances", unit="row", disable=not verbose) as progress:
            for at, found in zip(np.split(order, starts)[1:], results, strict=True):
                progress.update(len(at))
                yield at, found.take(place[at])

    def _twins(self) -> Ints:
        """For each row, the first that the model cannot tell from it. Only those are solved."""
        space = self.problem.space
        if not self.is_slow or space.table.is_sparse:
            return np.arange(space.table.n_rows)
        kind = self.problem.second.astype(np.intp)
        for column in space.used.tolist():
            try:
                codes = factorize(space.table.values(column))[1]
            except TypeError:  # cells such as lists have no hash
                return np.arange(space.table.n_rows)
            kind = np.unique(kind * len(kind) + codes, return_inverse=True)[1]
        _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
        return np.asarray(first[kind])


class Immovable(Method):
    """No decision can change: the model knows one class, or uses no column that may move."""

    exact = True
    is_slow = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.chunk_size = rows_per_chunk(len(problem.space.columns))

    def find(self, rows: Ints) -> Found:
        points = self.problem.space.points(rows)
        return Found(np.full(len(rows), np.inf), points, np.zeros(len(rows), dtype=bool))


def rows_per_chunk(numbers_per_row: int, most: int = 100_000) -> int:
    """How many rows keep a working array to about 16 MB."""
    return int(np.clip(2_000_000 // max(numbers_per_row, 1), 1, most))
