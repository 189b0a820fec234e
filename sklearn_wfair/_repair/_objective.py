"""What a repair aims for besides the requirements: the cut-off in use, a budget and a gain."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit

from sklearn_wfair._measure import split_for_volume
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._scores import cutoff_after
from sklearn_wfair._repair._table import Cutoff
from sklearn_wfair._typing import TINY, Bools, Floats

# A volume counts as on budget within this share of everyone, or this share of the budget if that
# is less. Tied scores may leave no cut-off that is nearer.
_VOLUME_SLACK = 0.005
_RELATIVE_VOLUME_SLACK = 0.05
# Points have this many significant decimals, or more if the scores are crowded together.
_DECIMALS = (6, 9, 12)
# Points can set a threshold between two scores that are this many of their last digits apart.
_STEPS_APART = 4
# Rounding the scores to those decimals may tie at most this share of the rows anew.
_MOST_NEW_TIES = 0.01
# The range of scores that are not probabilities is taken without this share at either end.
_TAIL = 0.01
# Ties are looked for among this share of the rows on either side of the cut-off.
_NEAR_THE_CUTOFF = 0.2
# Fewer people than this with one score are no tie to speak of, however small the sample.
_FEWEST_TIED = 5
# Probabilities are kept this far from 0 and 1 before their logarithms are taken.
_LEAST_PROBABILITY = 1e-6
# Newton's method for the recalibration. The penalty keeps it finite if the classes are separated.
_NEWTON_STEPS = 25
_NEWTON_PENALTY = 1e-6
_NEWTON_TOLERANCE = 1e-9


@dataclass(frozen=True)
class ScoreScale:
    """Where the scores lie: mostly from ``low`` to ``low + width``, and for probabilities, 0 to 1.

    ``decimals`` is the precision that points need.
    """

    low: float
    width: float
    decimals: int
    is_probability: bool

    @classmethod
    def of(cls, sample: Sample, is_probability: bool) -> Self:
        low, high = 0.0, 1.0
        if not is_probability:
            levels = [_TAIL, 1 - _TAIL]
            low, high = np.quantile(
                sample.score, levels, weights=sample.mass, method="inverted_cdf"
            )
        width = float(high - low) or float(np.ptp(sample.score)) or 1.0
        magnitude = math.floor(math.log10(width))
        position = np.sort(sample.score - low) / 10.0**magnitude
        enough = (decimals for decimals in _DECIMALS if not _ties_many(position, decimals))
        decimals = next(enough, _DECIMALS[-1]) - magnitude
        return cls(float(low), width, max(decimals, 0), is_probability)

    def resolved(self, margin: Floats) -> Floats:
        """Margins on that scale, tied wherever points are too coarse to tell them apart."""
        step = _STEPS_APART * 10.0**-self.decimals / self.width
        return np.asarray((np.ceil(margin / step) - 0.5) * step)

    def position(self, score: Any) -> Any:
        """The score on a scale from about 0 to 1."""
        return (score - self.low) / self.width


def _ties_many(ordered: Floats, decimals: int) -> bool:
    distinct = ordered[np.append(True, np.diff(ordered) > 0)]
    most = max(int(_MOST_NEW_TIES * len(ordered)), _FEWEST_TIED)
    return bool((distinct[most:] - distinct[:-most] < 10.0**-decimals).any())


@dataclass(frozen=True)
class Objective:
    """``classes`` holds the other class and then the one that a rule selects.

    ``gain`` is in that order too. ``selection_rate`` is a share, ``"keep"`` or None.
    """

    classes: list[Any]
    cutoff: Cutoff
    scale: ScoreScale
    selection_rate: float | str | None
    gain: Floats | None

    def budget(self, sample: Sample) -> float | None:
        if isinstance(self.selection_rate, str):
            return float(sample.mass @ self.cutoff.selects(sample.score))
        return self.selection_rate

    def starting_cutoff(self, sample: Sample) -> Cutoff:
        """The best cut-off if there were no requirements."""
        if isinstance(self.selection_rate, float):
            return cutoff_for_volume(sample.score, sample.mass, self.selection_rate)
        if self.gain is None or self.selection_rate is not None:
            return self.cutoff
        values, level = np.unique(sample.score, return_inverse=True)
        forgone = np.cumsum(np.bincount(level, sample.mass * self.advantage(sample)))
        return cutoff_after(values, int(np.append(0, forgone).argmin()))

    def advantage(self, sample: Sample) -> Floats:
        """What selecting each row is expected to gain, in units of probability."""
        assert self.gain is not None
        if_negative, if_positive = self.gain[:, 1] - self.gain[:, 0]
        break_even = if_negative / (if_negative - if_positive)
        return np.asarray(self.recalibrated(sample, sample.score) - break_even)

    def outcomes(self, sample: Sample) -> tuple[Bools, Floats] | None:
        """Who is truly of the selected class, and the labelled rows' shares; None if none is."""
        labels = sample.labels
        if labels is None or labels.missing.all():
            return None
        mass = np.where(labels.missing, 0, sample.mass)
        return labels.equal_to(self.classes[1]), mass / mass.sum()

    def recalibrated(self, sample: Sample, score: Floats) -> Floats:
        """The true chance of the selected class at these scores, by logistic regression.

        Class weights and resampling distort a model's probabilities, but not their order.
        """
        outcomes = self.outcomes(sample)
        assert outcomes is not None
        positive, mass = outcomes
        terms = self._regressors(sample.score)
        penalty = _NEWTON_PENALTY * np.eye(terms.shape[1])
        coefficients = np.zeros(terms.shape[1])
        for _ in range(_NEWTON_STEPS):
            chance = expit(terms @ coefficients)
            gradient = (mass * (positive - chance)) @ terms - penalty @ coefficients
            curvature = (terms.T * (mass * chance * (1 - chance))) @ terms + penalty
            step = np.linalg.solve(curvature, gradient)
            coefficients += step
            if gradient @ step < _NEWTON_TOLERANCE:
                break
        return np.asarray(expit(self._regressors(score) @ coefficients))

    def _regressors(self, score: Floats) -> Floats:
        ones = np.ones(len(score))
        if not self.scale.is_probability:
            return np.column_stack([ones, self.scale.position(score).clip(-1, 2)])
        chance = score.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.column_stack([ones, np.log(chance), np.log1p(-chance), chance])


def cutoff_for_volume(score: Floats, mass: Floats, volume: float) -> Cutoff:
    """The cut-off that selects the share nearest to ``volume``."""
    values, _, n_left_out = split_for_volume(score, mass, volume)
    return cutoff_after(values, n_left_out)


def volume_slack(sample: Sample, budget: float) -> float:
    """How far a volume may lie from the budget: at least one person's weight."""
    slack = min(_VOLUME_SLACK, _RELATIVE_VOLUME_SLACK * min(budget, 1 - budget))
    return max(slack, float((sample.mass / np.maximum(sample.people, TINY)).max()))


def largest_tie(margin: Floats, sample: Sample) -> float:
    """The largest share of the rows that has one margin, among those near the cut-off."""
    values, level = np.unique(margin, return_inverse=True)
    share = np.bincount(level, sample.mass)
    up_to = np.cumsum(share)
    at_cutoff = share[values <= 0].sum()
    is_near = (up_to >= at_cutoff - _NEAR_THE_CUTOFF) & (
        up_to - share <= at_cutoff + _NEAR_THE_CUTOFF
    )
    is_tie = np.bincount(level, sample.people) >= _FEWEST_TIED
    return float(share[is_near & is_tie].max(initial=0))
