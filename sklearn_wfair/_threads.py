"""How many threads each kind of work gets."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_FEWEST_ROWS_FOR_THREADS = 20_000
_FEWEST_ROWS_FOR_THREADED_FIT = 100_000
# Each thread that works on all the rows adds to the peak memory.
_MOST_ARRAY_THREADS = 3

# BLAS has one limit for the whole process. Each call in progress has an entry here, which restores
# the limit as it was before any of them.
_blas_limits: list[Any] = []
_blas_lock = Lock()

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(
    task: Callable[[Item], Result], items: Sequence[Item], most: int | None = None
) -> list[Result]:
    """Run compiled work on as many threads as scikit-learn's own compiled code may use.

    That number follows ``OMP_NUM_THREADS`` and threadpoolctl, and joblib lowers it in its workers.
    A task must not call the user's model, which need not be safe to call from two threads.
    """
    n_threads = min(len(items), most or len(items))
    if n_threads > 1:
        pools = _thread_pools().select(user_api="openmp").info()
        allowed = min((pool["num_threads"] for pool in pools), default=1)
        n_threads = min(n_threads, allowed, cpu_count())
    if n_threads <= 1:
        return list(map(task, items))
    with ThreadPoolExecutor(n_threads) as executor:
        return list(executor.map(task, items))


def map_over_rows(
    task: Callable[[Item], Result], items: Sequence[Item], n_rows: int
) -> list[Result]:
    """`map_in_threads` for tasks that each hold several arrays of ``n_rows`` numbers."""
    most = _MOST_ARRAY_THREADS if n_rows >= _FEWEST_ROWS_FOR_THREADS else 1
    return map_in_threads(task, items, most)


def threads_for_fit(n_rows: int) -> AbstractContextManager[Any]:
    """Limit OpenMP to one thread for a small fit, whose threads would mostly be waiting."""
    if n_rows >= _FEWEST_ROWS_FOR_THREADED_FIT:
        return nullcontext()
    limiter: AbstractContextManager[Any] = _thread_pools().limit(limits=1, user_api="openmp")
    return limiter


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, for work on matrices with many rows and few columns.

    More threads do not speed such work up. After each product they keep a core busy while they
    wait for the next, which slows the package's own threads and the model's.
    """
    with _blas_lock:
        if _blas_limits:
            _blas_limits.append(_blas_limits[0])
        else:
            _blas_limits.append(_thread_pools().select(user_api="blas").limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _thread_pools() -> Any:
    """Finding the loaded libraries takes as long as a small fit, so it is done once."""
    return ThreadpoolController()
