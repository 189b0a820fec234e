"""Whether a candidate's verdict, which comes from its folds' models, holds for its refit.

More rows can make another model: a tree may only then be able to split on a small group. The
refit has seen every row, so it cannot be tested itself. Instead:

1. Measure each contrast's excess for the refit on its training rows, and for the folds' models
   on theirs. Overfitting affects both alike, so the difference is the *drift*.
2. The verdict holds if the out-of-fold excess, moved by the drift, would still earn it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._inputs import n_rows
from sklearn_wfair._measure import Check, ComparedGroups, Decider, Measurement, measure
from sklearn_wfair._typing import ROUNDING, Floats, Ints
from sklearn_wfair.model_selection._evaluation import CandidateRunner
from sklearn_wfair.model_selection._splits import Split

# A candidate that is not "satisfied" is passed over only for a drift of this many standard errors.
_CLEAR_Z = 3.0


@dataclass(frozen=True)
class Excess:
    """By how much each contrast among the subgroups with these ``keys`` breaks its limit."""

    keys: Ints
    value: Floats
    error: Floats

    @classmethod
    def of(cls, groups: ComparedGroups | None) -> Self | None:
        if groups is None or not len(groups.subgroups.compared):
            return None
        contrasts = groups.contrasts.window, *groups.contrasts.listed()
        keys = groups.subgroups.keys[groups.subgroups.compared]
        estimates = groups.estimates
        return cls(keys, estimates.excess(*contrasts), estimates.excess_error(*contrasts))

    def allowed_drift(self, alpha: float | None) -> Floats:
        """How far each excess may rise. With ``alpha``, it must stay shown to be within."""
        if alpha is None:
            return np.asarray(np.maximum(-self.value, 0) + _CLEAR_Z * self.error)
        return np.asarray(np.maximum(ndtri(alpha) * self.error - self.value, 0))


@dataclass(frozen=True)
class Refitter:
    """``rows`` train the refit. The training rows of ``splits`` may stand as a reference."""

    runner: CandidateRunner
    checks: list[Check]
    rows: Ints
    splits: list[Split]

    def refit(
        self, candidate: dict[str, Any], out_of_fold: list[Excess | None], is_satisfied: bool
    ) -> Decider | None:
        """The candidate trained on all rows, or None if its verdict does not hold for that."""

        @cache
        def folds_in_sample() -> list[list[Measurement]]:
            return [
                self._measure(self.runner.train(candidate, split.train), split.train)
                for split in self.splits
            ]

        refitted = self.runner.train(candidate, self.rows)
        # Rows without a label were tested too, under a criterion that needs none.
        measured = self._measure(refitted, np.arange(n_rows(self.runner.X)))
        return refitted if _holds(measured, out_of_fold, is_satisfied, folds_in_sample) else None

    def _measure(self, trained: Decider, rows: Ints) -> list[Measurement]:
        pairs = zip(self.checks, self.runner.outputs(trained, rows), strict=True)
        return [measure(check.take(rows), outputs) for check, outputs in pairs]


def _holds(
    refit: list[Measurement],
    out_of_fold: list[Excess | None],
    is_satisfied: bool,
    folds_in_sample: Callable[[], list[list[Measurement]]],
) -> bool:
    """Each list has an entry for each check. ``folds_in_sample`` retrains the folds' models."""
    for position, (measured, tested) in enumerate(zip(refit, out_of_fold, strict=True)):
        check = measured.check
        if measured.has_caveat("constant") and not check.options.allow_constant:
            return False
        if tested is None:
            continue
        own = _excess_among(measured, tested.keys)
        if own is None:
            return False
        alpha = check.options.alpha if is_satisfied and check.has_limit else None
        allowed = tested.allowed_drift(alpha) + ROUNDING

        # A refit that is no worse even than the out-of-fold figures needs no more training.
        if (own - tested.value <= allowed).all():
            continue
        by_fold = [_excess_among(fold[position], tested.keys) for fold in folds_in_sample()]
        known = [excess for excess in by_fold if excess is not None]
        if not known or (own - np.mean(known, axis=0) > allowed).any():
            return False
    return True


def _excess_among(measured: Measurement, keys: Ints) -> Floats | None:
    """The excess of each contrast among these subgroups; None if one of them has no value."""
    groups = measured.groups
    if groups is None:
        return None
    own_keys = groups.subgroups.keys[groups.subgroups.compared]
    is_shared = np.isin(own_keys, keys)
    if np.count_nonzero(is_shared) < len(keys):
        return None
    high, low = groups.contrasts.listed()
    is_kept = is_shared[high] & is_shared[low]
    return groups.estimates.excess(measured.check.window, high[is_kept], low[is_kept])
