"""One timed run for ``benchmarks.explanations``, in a process of its own.

It is run as a script, so that ``PYTHONPATH`` decides which release it imports. It reads a pickled
(model, X, y, groups), and prints its figures as JSON.
"""

import json
import pickle
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from sklearn_wfair import FeatureCost, WassersteinFairnessTest
from sklearn_wfair.distance._measure import move


def project(model: Any, X: Any, y: Any, groups: Any) -> dict[str, float]:
    """An audit, and the projection under the realistic cost."""
    start = time.process_time()
    test = WassersteinFairnessTest(model, criterion="demographic_parity").fit(X, y, groups)
    projection = test.project(X, cost="realistic")
    seconds = time.process_time() - start
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"seconds": seconds, "megabytes": megabytes, "moved": projection.mass.sum()}


def every_row(model: Any, X: Any, n_sampled: int) -> dict[str, float]:
    """The time that `boundary_distance` would take on X, extrapolated from its first rows."""
    times = []
    for count in (0, 0, n_sampled):  # the first call imports, and the second only reads the model
        start = time.process_time()
        moves = move(model, X, np.arange(count), cost=FeatureCost(1, scale="std"))
        times.append(time.process_time() - start)
    seconds = times[1] + (times[2] - times[1]) / n_sampled * len(X)
    return {"seconds": seconds, "mean_distance": moves.distance.mean()}


if __name__ == "__main__":
    model, X, y, groups = pickle.loads(Path(sys.argv[1]).read_bytes())
    is_sample = len(sys.argv) > 2
    figures = every_row(model, X, int(sys.argv[2])) if is_sample else project(model, X, y, groups)
    print(json.dumps(figures))
