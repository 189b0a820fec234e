"""Corrections for several tests, and the one place where p-values become a verdict.

References
----------
Holm (1979), Scandinavian Journal of Statistics 6. Simes (1986), Biometrika 73.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy.special import ndtr

from sklearn_wfair._estimates import Contrasts
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE, Claim, GroupEstimates
from sklearn_wfair._typing import Floats

Verdict: TypeAlias = Literal["violated", "satisfied", "inconclusive", "undefined"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def verdict_of(pvalue: float, equivalence_pvalue: float, alpha: float) -> Verdict:
    """``pvalue`` is for showing a requirement broken, and the other for showing it met."""
    if np.isnan(pvalue):
        return "undefined"
    if pvalue <= alpha:
        return "violated"
    if equivalence_pvalue <= alpha:
        return "satisfied"
    return "inconclusive"


def equivalence_pvalue(estimates: GroupEstimates, contrasts: Contrasts) -> float:
    """The p-value of the null that some contrast is broken: the largest of their own.

    That null is rejected only if it is rejected for every contrast, so their number needs no
    correction.

    References
    ----------
    Berger (1982), "Multiparameter hypothesis testing and acceptance sampling", Technometrics 24.
    """
    weakest = max(
        estimates.excess_z(contrasts.window, high, low, Claim.WITHIN).max()
        for high, low in contrasts.batches()
    )
    return max(float(ndtr(weakest)), SMALLEST_PVALUE)


def overall_verdict(verdicts: list[Verdict]) -> Verdict:
    """Violated if any test is; satisfied, or undefined, only if every test is."""
    if "violated" in verdicts:
        return "violated"
    return verdicts[0] if len(set(verdicts)) == 1 else "inconclusive"


@dataclass(frozen=True)
class JointVerdict:
    """Each test's Holm-adjusted p-value and its verdict by that, and the verdict over all."""

    pvalues: Floats
    verdicts: list[Verdict]
    verdict: Verdict

    @classmethod
    def of(cls, pvalues: Floats, equivalence_pvalues: Floats, alpha: float) -> "JointVerdict":
        """Only "violated" is corrected: a wrong "satisfied" needs one given test to err."""
        adjusted = holm(pvalues)
        verdicts = [
            verdict_of(pvalue, equivalence, alpha)
            for pvalue, equivalence in zip(adjusted, equivalence_pvalues, strict=True)
        ]
        return cls(adjusted, verdicts, overall_verdict(verdicts))


def holm(pvalues: Floats, wanted: Floats | None = None) -> Floats:
    """Holm's adjustment of all ``pvalues``, or of the ``wanted`` ones among them. NaN stays NaN."""
    ascending = np.sort(pvalues[~np.isnan(pvalues)])
    adjusted = np.maximum.accumulate(ascending * np.arange(len(ascending), 0, -1))
    adjusted = np.append(np.minimum(adjusted, 1), np.nan)
    return np.asarray(adjusted[ascending.searchsorted(pvalues if wanted is None else wanted)])


def simes(pvalues: Floats) -> float:
    """Simes' p-value for all these null hypotheses together. Repeating a test costs nothing."""
    ascending = np.sort(pvalues)
    return float((ascending * len(ascending) / np.arange(1, len(ascending) + 1)).min(initial=1))
