"""The equivalence test: evidence that every gap is *within* the tolerance.

The null hypothesis is that some pair of groups is outside the window. It is rejected only if it is
rejected for every ordered pair, so no correction for their number is needed.

References
----------
Berger (1982), "Multiparameter hypothesis testing and acceptance sampling", Technometrics 24.
"""

from scipy.special import ndtr

from sklearn_wfair.calibration._pvalue import SMALLEST_PVALUE
from sklearn_wfair.calibration._score_test import TO_SHOW_WITHIN, excess_z_score
from sklearn_wfair.projection import Counts, Window


def equivalence_pvalue(counts: Counts, window: Window) -> float:
    """The largest p-value among one-sided score tests of every ordered pair in a stratum."""
    weakest = max(
        excess_z_score(counts, window, high, low, TO_SHOW_WITHIN).max()
        for left, right in counts.pairs()
        for high, low in ((left, right), (right, left))
    )
    return max(float(ndtr(weakest)), SMALLEST_PVALUE)
