"""Metrics that are a mean loss of the scores, so that lower is better."""

from collections.abc import Callable

import numpy as np
from scipy.special import kl_div

from sklearn_wfair._typing import Floats


def _poisson_deviance(outcome: Floats, score: Floats) -> Floats:
    if outcome.min() < 0 or score.min() <= 0:
        raise ValueError(
            'metric="poisson_deviance" needs positive predictions, and outcomes of zero or more.'
        )
    return np.asarray(2 * kl_div(outcome, score))


LOSSES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "mean_absolute_error": lambda outcome, score: np.abs(outcome - score),
    "mean_squared_error": lambda outcome, score: (outcome - score) ** 2,
    "poisson_deviance": _poisson_deviance,
}


def better_sign(metric: str) -> int:
    """1 if a higher value of the metric is better, and -1 if a lower one is."""
    return -1 if metric in LOSSES else 1


def is_shown_worse(metric: str, change_low: float, change_high: float, max_loss: float) -> bool:
    return change_low > max_loss if metric in LOSSES else change_high < -max_loss
