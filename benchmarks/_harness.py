"""Seeding, timing and Markdown tables for the benchmarks."""

import argparse
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from sklearn_wfair import FairnessWarning


def generator(name: str, replication: int = 0) -> np.random.Generator:
    """A stream fixed by a case's name, so that adding a case changes no other."""
    return np.random.default_rng([zlib.crc32(name.encode()), replication])


def arguments(description: str | None, replications: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--replications", type=int, default=replications)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    return parser.parse_args()


def replicate(
    name: str, once: Callable[[np.random.Generator], Any], replications: int, jobs: int = 1
) -> np.ndarray:
    """Stack what ``once`` returns over independent replications."""

    def run(numbers: np.ndarray) -> list[Any]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FairnessWarning)
            return [once(generator(name, number)) for number in numbers]

    parts = np.array_split(np.arange(replications), min(8, replications))
    done = Parallel(jobs)(delayed(run)(part) for part in parts)
    return np.array([value for part in done for value in part], dtype=float)


def rejected(pvalues: np.ndarray, alpha: float) -> float:
    """The share rejected among the samples that have a p-value."""
    defined = pvalues[~np.isnan(pvalues)]
    return float(np.mean(defined <= alpha)) if len(defined) else np.nan


def best_time(run: Callable[[], Any], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def met(holds: Any) -> str:
    return "met" if holds else "MISSED"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 3) -> None:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return "n/a" if np.isnan(value) else f"{value:.{digits}f}"
        return str(value)

    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
