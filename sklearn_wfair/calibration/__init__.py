"""From a statistic to a p-value, and from counts to intervals. Works on plain arrays only."""

from sklearn_wfair.calibration._asymptotic import asymptotic_pvalue
from sklearn_wfair.calibration._conditional import conditional_pvalue
from sklearn_wfair.calibration._equivalence import equivalence_pvalue
from sklearn_wfair.calibration._intervals import rate_interval
from sklearn_wfair.calibration._kernel import BoundaryKernel
from sklearn_wfair.calibration._limits import moment_limit, rate_limits
from sklearn_wfair.calibration._pairwise import compare_pairs
from sklearn_wfair.calibration._pvalue import PValue

__all__ = [
    "BoundaryKernel",
    "PValue",
    "asymptotic_pvalue",
    "compare_pairs",
    "conditional_pvalue",
    "equivalence_pvalue",
    "moment_limit",
    "rate_interval",
    "rate_limits",
]
