"""Corrections for making several tests.

References
----------
Holm (1979), Scandinavian Journal of Statistics 6. Simes (1986), Biometrika 73.
"""

import numpy as np

from sklearn_wfair._typing import Floats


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
