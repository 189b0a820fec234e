"""Seeded replications, for the tests and the benchmarks."""

import warnings
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from sklearn_wfair import FairnessWarning


def generator(name: str, replication: int = 0) -> np.random.Generator:
    """A stream fixed by a case's name, so that adding a case changes no other."""
    return np.random.default_rng([zlib.crc32(name.encode()), replication])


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
