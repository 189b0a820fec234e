"""Running a distance method over many rows: in chunks, in parallel, and once for equal rows."""

import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.parallel import delayed

from sklearn_wfair._caveats import probing_model
from sklearn_wfair._progress import progress_bar
from sklearn_wfair._sklearn import run_in_order
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance._methods._base import Method, Solutions
from sklearn_wfair.exceptions import SlowSearchWarning

# A search is announced if it will take this long, judged from at least this much work.
_SLOW_SECONDS = 30.0
_SAMPLE_SECONDS = 1.0


class Solver:
    """Solves any rows of X with one method. The answers do not depend on ``n_jobs``."""

    def __init__(self, method: Method, n_jobs: int | None, verbose: int) -> None:
        self.method = method
        self._n_jobs = n_jobs
        self._verbose = verbose
        self._representative = _representatives(method)
        self._has_warned = False

    def solve(
        self, rows: Ints, limit: Floats | None = None, n_later: int = 0
    ) -> Iterator[tuple[Ints, Solutions]]:
        """Yield positions in ``rows`` with their solutions, a chunk at a time.

        With a ``limit`` for each row, a row whose distance is not below it may be given up.
        ``n_later`` rows will follow in other calls.
        """
        method = self.method
        size = self.method.chunk_size
        wanted = self._representative[rows]
        # Whole chunks of X are solved if that is the only way to get the same answer every time.
        whole_chunks = method.depends_on_batch and limit is None
        solved = np.unique(self._representative if whole_chunks else wanted)
        position = np.searchsorted(solved, wanted)
        limits = np.full(len(solved), np.inf if limit is None else 0.0)
        if limit is not None:
            np.maximum.at(limits, position, limit)

        chunk_of, place = np.divmod(position, size)
        order = np.argsort(chunk_of, kind="stable")
        needed, starts = np.unique(chunk_of[order], return_index=True)
        chunks = [slice(i * size, (i + 1) * size) for i in needed]
        n_jobs = self._n_jobs if len(chunks) > 1 else 1
        tasks = (delayed(_timed_solve)(method, solved[at], limits[at]) for at in chunks)
        results = run_in_order(tasks, n_jobs)

        n_total = sum(len(solved[at]) for at in chunks) + n_later
        n_done = 0
        seconds = 0.0
        # The first rows of a search with limits have none yet, and are slower than the rest.
        if limit is not None and np.isinf(limit).any():
            n_total -= n_later
        with progress_bar("Distances", "row", self._verbose, total=len(rows)) as bar:
            for at, (solutions, taken) in zip(np.split(order, starts)[1:], results, strict=True):
                n_done = n_done + len(solutions.distance)
                seconds = seconds + taken
                if seconds >= _SAMPLE_SECONDS and n_done < n_total:
                    n_workers = min(effective_n_jobs(n_jobs), len(chunks))
                    self._warn_if_slow(n_total, seconds / n_done * n_total / n_workers, limit)
                bar.update(len(at))
                yield at, solutions.take(place[at])

    def _warn_if_slow(self, n_rows: int, seconds: float, limit: Any) -> None:
        if seconds <= _SLOW_SECONDS or self._has_warned:
            return
        self._has_warned = True
        duration = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"
        advice = "Set n_jobs, use fewer rows, or list more columns in FeatureCost's immutable."
        if limit is None:
            advice += (
                ' For an audit, keep cost="auto" and then call project(X, cost=...), which '
                "searches only the rows that could be part of the repair."
            )
        warnings.warn(
            f"Finding the distances of {n_rows:,} rows will take about {duration}. {advice}",
            SlowSearchWarning,
            stacklevel=2,
        )


@probing_model()
def _timed_solve(method: Method, rows: Ints, limit: Floats) -> tuple[Solutions, float]:
    start = time.perf_counter()
    solutions = method.solve(rows, limit)
    return solutions, time.perf_counter() - start


def _representatives(method: Method) -> Ints:
    """For each row, the first row that the model cannot tell from it."""
    space = method.problem.space
    every_row = np.arange(space.features.n_rows)
    if not method.is_slow or space.features.is_sparse:
        return every_row
    kind = method.problem.predicts_class_1.astype(np.intp)
    # Dummy columns that the model ignores still move with their group.
    for column in np.union1d(space.used, np.flatnonzero(space.axis_of_column >= 0)).tolist():
        try:
            codes = space.features.levels(column)[1]
        except TypeError:  # values such as lists have no hash
            return every_row
        kind = np.unique(kind * len(kind) + codes, return_inverse=True)[1]
        if kind.max() == len(kind) - 1:
            return every_row
    _, first, kind = np.unique(kind, return_index=True, return_inverse=True)
    return np.asarray(first[kind])
