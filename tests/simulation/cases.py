"""Samples whose truth is known. Each case draws the arguments of one audit from scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from sklearn_wfair.datasets import make_gaussian_mixture

Sample = dict[str, Any]
Shape = Callable[[np.random.Generator, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Case:
    """``large`` means that each compared group has about 100 rows or more."""

    draw: Callable[[np.random.Generator], Sample]
    large: bool = False


# A shape turns each row's true rate and group into a score that is positive at that rate.
def smooth(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    return rng.normal(stats.norm.ppf(rate))


def unequal_spreads(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    return smooth(rng, rate, group) * np.where(group % 2, 5.0, 1.0)


def heavy_tails(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    return rng.standard_cauchy(len(rate)) + stats.cauchy.ppf(rate)


def piled(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Half of group 0's rejected rows sit just under the threshold."""
    score = smooth(rng, rate, group)
    return np.where((group == 0) & (score < 0) & (rng.random(len(rate)) < 0.5), -1e-3, score)


def on_threshold(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    score = smooth(rng, rate, group)
    return np.where((score < 0) & (rng.random(len(rate)) < 0.3), 0.0, score)


def immovable(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
    return smooth(rng, rate, group) * np.where(rng.random(len(rate)) < 0.9, np.inf, 1.0)


def distinct(count: int) -> Shape:
    def shape(rng: np.random.Generator, rate: np.ndarray, group: np.ndarray) -> np.ndarray:
        step = np.floor(smooth(rng, rate, group) * count / 4)
        return np.clip(step, -(count // 2), (count - 1) // 2) + 0.5

    return shape


def groups_at(
    sizes: Sequence[int], rates: Any, shape: Shape = smooth, strata: Any = None, **options: Any
) -> Case:
    """Groups of these sizes and true rates; ``strata`` repeats them, shifting the rates."""
    shifts = np.zeros(1) if strata is None else np.asarray(strata)
    group = np.tile(np.repeat(np.arange(len(sizes)), sizes), len(shifts))
    stratum = np.repeat(np.arange(len(shifts)), sum(sizes))
    rate = np.broadcast_to(rates, len(sizes))[group] + shifts[stratum]
    fixed = {"y_true": None, "criterion": "demographic_parity", "sensitive_features": group}
    if options.get("criterion") == "equalized_odds":
        fixed["y_true"] = stratum
    elif strata is not None:
        fixed["control_features"] = stratum
    return Case(
        lambda rng: fixed | options | {"y_score": shape(rng, rate, group)}, min(sizes) >= 100
    )


def _draw_mixture(n: int, rng: np.random.Generator) -> Sample:
    X, y, group = make_gaussian_mixture(n, random_state=rng)
    return {"y_true": y, "y_score": X[:, 1], "sensitive_features": group}


def mixture(n: int) -> Case:
    return Case(partial(_draw_mixture, n), large=n >= 1000)


SIX = [800, 400, 300, 200, 150, 100]
TWELVE = [900, 500, 300, 200, 120, 80, 50, 30, 20, 10, 5, 3]
ODDS = {"strata": [-0.2, 0.2], "criterion": "equalized_odds"}

EQUAL_RATES = {f"Paper's mixture, N = {n:,}": mixture(n) for n in (30, 100, 500, 1000, 2000)} | {
    "Equal rates, spreads 1 and 5": groups_at([700, 300], 0.3, unequal_spreads),
    "2 distinct scores": groups_at([700, 300], 0.4, distinct(2)),
    "5 distinct scores": groups_at([700, 300], 0.4, distinct(5)),
    "10 distinct scores": groups_at([700, 300], 0.4, distinct(10)),
    "Rows piled just under the threshold": groups_at([500, 500], 0.4, piled),
    "Rows exactly on the threshold": groups_at([700, 300], 0.4, on_threshold),
    "Heavy tails": groups_at([700, 300], 0.3, heavy_tails),
    "90% of distances infinite, 3 groups": groups_at([400, 200, 100], 0.4, immovable),
    "A 3% group, rate 0.9": groups_at([970, 30], 0.9),
    "A group of 2 beside 1,000": groups_at([1000, 2], 0.3),
    "6 uneven groups": groups_at(SIX, 0.3, unequal_spreads),
    "12 uneven groups": groups_at(TWELVE, 0.3, unequal_spreads),
    "300 groups of 3": groups_at([3] * 300, 0.2),
    "100 groups of 30": groups_at([30] * 100, 0.2, unequal_spreads),
    "Equalized odds, 3 groups": groups_at([500, 300, 100], 0.5, unequal_spreads, **ODDS),
    "4 control strata": groups_at([200, 100], 0.5, strata=[-0.3, -0.1, 0.1, 0.3]),
    "150 control strata of 7 rows": groups_at([4, 3], 0.5, strata=np.linspace(-0.3, 0.3, 150)),
    "60 control strata of 55 rows": groups_at([30, 25], 0.5, strata=np.linspace(-0.4, 0.4, 60)),
}

TOLERANCE, RATIO = {"tolerance": 0.1}, {"min_ratio": 0.8}
BOUNDARIES = {
    "Tolerance 0.1": groups_at([700, 300], [0.5, 0.4], **TOLERANCE),
    "Tolerance 0.1, 5 distinct scores": groups_at([300, 700], [0.3, 0.2], distinct(5), **TOLERANCE),
    "Tolerance 0.1, a 3% group": groups_at([970, 30], [0.8, 0.9], **TOLERANCE),
    "Tolerance 0.1, 3 groups": groups_at([500, 300, 200], [0.5, 0.45, 0.4], **TOLERANCE),
    "Tolerance 0.1, 6 groups on the edges": groups_at(
        SIX, [0.5, 0.4] * 3, unequal_spreads, **TOLERANCE
    ),
    "Tolerance 0.1, equalized odds": groups_at([500, 300], [0.55, 0.45], **ODDS, **TOLERANCE),
    "Tolerance 0.1, 150 strata of 7 rows": groups_at(
        [4, 3], [0.55, 0.45], strata=np.linspace(-0.3, 0.3, 150), **TOLERANCE
    ),
    "Tolerance 0.1, 60 strata of 55 rows": groups_at(
        [30, 25], [0.55, 0.45], strata=np.linspace(-0.4, 0.4, 60), **TOLERANCE
    ),
    "Tolerance 0.3, 300 strata of 6 rows": groups_at(
        [3, 3], [0.65, 0.35], strata=np.zeros(300), tolerance=0.3
    ),
    "Ratio 0.8, 20 strata of 20 rows": groups_at(
        [10, 10], [0.5, 0.4], strata=np.zeros(20), **RATIO
    ),
    "Ratio 0.8": groups_at([700, 300], [0.5, 0.4], **RATIO),
    "Ratio 0.8, low rates, spreads 1 and 5": groups_at(
        [300, 700], [0.15, 0.12], unequal_spreads, **RATIO
    ),
    "Ratio 0.8, a group of 10": groups_at([990, 10], [0.99, 0.792], **RATIO),
    "Ratio 0.8, 12 groups on the edges": groups_at(TWELVE, [0.5, 0.4] * 6, **RATIO),
}
