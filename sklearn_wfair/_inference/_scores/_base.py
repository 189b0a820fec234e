"""What the criteria on scores share: checks of their rows, and their p-value."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Contrasts, ScoredRows
from sklearn_wfair._inference._group_estimates import GroupEstimates, PValue
from sklearn_wfair._typing import TINY, Floats

# The note on the rows that "satisfied" needs is stated at the usual level.
_USUAL_ALPHA = 0.05
# Probabilities that were computed in single precision can overshoot 0 or 1 by about this much.
_SINGLE_ROUNDING = 1e-6


class ScoreEstimates(GroupEstimates):
    # If two groups are truly alike, their gap is within this many errors four times in five.
    usual_gap: ClassVar[float] = float(ndtri(0.9))

    @property
    @abstractmethod
    def n_people(self) -> Floats:
        """The number of people in each subgroup."""

    @abstractmethod
    def across_strata_pvalue(self, contrasts: Contrasts) -> float | None:
        """The p-value of gaps that run the same way in many strata; None if not tested."""

    def pvalue(self, contrasts: Contrasts, n_resamples: int, rng: np.random.Generator) -> PValue:
        """Bonferroni's bound over the pairs. With strata, half the level is for their sums."""
        if contrasts.can_be_shown:
            pvalue = super().pvalue(contrasts, n_resamples, rng).value
        else:
            # The test of equality is more powerful than two one-sided tests.
            smallest = min(self.equality_pvalues(*pairs).min() for pairs in contrasts.pairs())
            pvalue = contrasts.n_pairs * smallest
        across = self.across_strata_pvalue(contrasts)
        if across is not None:
            pvalue = 2 * min(pvalue, across)
        return PValue(float(min(pvalue, 1)))

    def caveats(self, contrasts: Contrasts, names: list[str]) -> list[Caveat]:
        """A note if no verdict is in sight, and even equal groups would need more rows for one."""
        window = contrasts.window
        if window.is_point:
            return []
        critical = -ndtri(_USUAL_ALPHA)
        largest_deviate = -np.inf
        growth = 0.0
        smaller = 0
        for high, low in contrasts.batches():
            error = np.maximum(self.excess_error(window, high, low), TINY)
            largest_deviate = max(largest_deviate, (self.excess(window, high, low) / error).max())
            common = (self.value[high] + self.value[low]) / 2
            room = window.tolerance * window.min_ratio + (1 - window.min_ratio) * common
            needed = np.divide(error, room, out=np.zeros_like(error), where=room > 0) ** 2
            hardest = needed.argmax()
            if needed[hardest] > growth:
                growth = needed[hardest]
                smaller = min(high[hardest], low[hardest], key=self.n_people.__getitem__)
        growth *= (critical + self.usual_gap) ** 2
        if abs(largest_deviate) > critical or growth <= 1:
            return []
        n_needed = float(f"{growth * self.n_people[smaller]:.2g}")
        if n_needed <= self.n_people[smaller]:
            return []
        where = " in one stratum" if len(contrasts.strata.first) > 1 else ""
        text = (
            f'Even if the groups were alike, "satisfied" would need about {n_needed:,.0f} rows of '
            f"{names[smaller]}{where}, which has {self.n_people[smaller]:,.0f}, and other groups "
            f"in proportion (to be shown four times in five, at alpha = {_USUAL_ALPHA:g})."
        )
        return [Caveat(text, code="rows_if_alike")]


def check_scores(score: Floats, criterion: str) -> None:
    """Scores must be finite, and must not be decisions."""
    if not np.isfinite(score).all():
        n_bad = np.count_nonzero(~np.isfinite(score))
        raise ValueError(f"{criterion} needs finite scores, but {n_bad:,} are infinite or NaN.")
    if are_decisions(score):
        raise ValueError(
            f"{criterion} needs scores, but every score is 0 or 1: these are decisions. Give the "
            "probabilities or scores from before the threshold, or use a criterion on decisions, "
            'such as "demographic_parity".'
        )


def are_decisions(score: Floats) -> bool:
    """Whether the scores are 0 and 1, and nothing else."""
    return bool(score.min() == 0 and score.max() == 1 and not ((score > 0) & (score < 1)).any())


def are_probabilities(score: Floats) -> bool:
    return bool(score.min() >= -_SINGLE_ROUNDING and score.max() <= 1 + _SINGLE_ROUNDING)


def check_probabilities(score: Floats, criterion: str) -> None:
    if not are_probabilities(score):
        raise ValueError(
            f"{criterion} needs probabilities, but there are scores outside [0, 1]: they run from "
            f"{score.min():g} to {score.max():g}. Give the output of predict_proba, or calibrate "
            "the model with CalibratedClassifierCV. For a vendor's grades, replace each grade by "
            "the share of positive outcomes among all people with that grade."
        )


def checked_outcome(rows: ScoredRows, criterion: str) -> Floats:
    if rows.outcome is None:
        raise ValueError(f"{criterion} needs the true outcomes.")
    if not np.isfinite(rows.outcome).all():
        raise ValueError(f"{criterion} needs finite outcomes, but some are infinite.")
    return rows.outcome
