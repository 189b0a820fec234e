"""Arguments, timing and Markdown tables for the benchmarks."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tests.simulation.replication import generator as generator
from tests.simulation.replication import replicate as replicate


def arguments(description: str | None, replications: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--replications", type=int, default=replications)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--only", default="", help="run the cases whose name contains this")
    return parser.parse_args()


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
