"""The time and memory of the criteria on scores, through ``wasserstein_fairness_test``."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import _harness
from benchmarks._harness import met
from sklearn_wfair import wasserstein_fairness_test
from sklearn_wfair.criteria._scores import SCORE_CRITERIA

_N_ROWS = 10**6


def least_time(run: Callable[[], Any], repeats: int) -> float:
    """Processor time, which other work on the machine disturbs less than the clock."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    args = _harness.arguments(__doc__, 3)
    rng = _harness.generator("scores speed")
    score = rng.beta(2, 5, _N_ROWS)
    y = (rng.random(_N_ROWS) < score).astype(int)
    two = rng.integers(2, size=_N_ROWS)
    designs = {
        "2 groups": {"sensitive_features": two},
        "5 groups": {"sensitive_features": rng.integers(5, size=_N_ROWS)},
        "10 groups": {"sensitive_features": rng.integers(10, size=_N_ROWS)},
        "Weights": {"sensitive_features": two, "survey_weight": rng.uniform(1, 3, _N_ROWS)},
        "Clusters": {"sensitive_features": two, "clusters": np.arange(_N_ROWS) // 4},
    }

    def test(criterion: str, design: dict[str, np.ndarray], n_rows: int = _N_ROWS) -> float:
        some = {name: column[:n_rows] for name, column in design.items()}
        return wasserstein_fairness_test(
            y[:n_rows], score[:n_rows], criterion=criterion, **some
        ).pvalue

    def row(criterion: str) -> list[object]:
        unit = "stable argsort"
        baseline = partial(np.argsort, score, kind="stable")
        most = 5
        if criterion == "auc_parity":
            unit = "roc_auc_score"
            baseline = partial(roc_auc_score, y, score)
            most = 3
        one = least_time(baseline, args.replications)
        ratios = [
            least_time(partial(test, criterion, design), args.replications) / one
            for design in designs.values()
        ]
        memory = [
            peak_bytes(partial(test, criterion, designs["5 groups"], n_rows)) / n_rows
            for n_rows in (_N_ROWS // 4, _N_ROWS)
        ]
        missed = [name for name, ratio in zip(designs, ratios, strict=True) if ratio > most]
        target = met(not missed) + (f": {', '.join(missed).lower()}" if missed else "")
        return [criterion, unit, *ratios, " and ".join(f"{each:.0f}" for each in memory), target]

    header = ["Criterion", "Unit of time", *designs, "Bytes a row", "Target"]
    _harness.print_table(header, (row(name) for name in SCORE_CRITERIA if args.only in name), 1)


if __name__ == "__main__":
    main()
