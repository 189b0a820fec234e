"""Internal: p-values and intervals. Works on plain arrays only."""

from sklearn_wfair.calibration._asymptotic import asymptotic_pvalue
from sklearn_wfair.calibration._certificate import Certifier, RateEstimates, RatePairs
from sklearn_wfair.calibration._effective_counts import (
    cluster_dependence,
    df_discount,
    effective_counts,
)
from sklearn_wfair.calibration._equivalence import equivalence_pvalue
from sklearn_wfair.calibration._intervals import rate_intervals
from sklearn_wfair.calibration._kernel import BoundaryKernel
from sklearn_wfair.calibration._limit_matrices import moment_limit, rate_limits
from sklearn_wfair.calibration._multiplicity import holm
from sklearn_wfair.calibration._pairwise import (
    compare_pairs,
    growth_to_settle,
    pair_intervals,
    window_pvalues,
)
from sklearn_wfair.calibration._pvalue import PValue
from sklearn_wfair.calibration._rate_test import rate_pvalue
from sklearn_wfair.calibration._sample_size import chance_of_right_verdict
from sklearn_wfair.calibration._studentized import MomentEstimate, studentized_pvalue
from sklearn_wfair.calibration._subgroup_scan import Conjunctions, ScanRows, scan_subgroups

__all__ = [
    "BoundaryKernel",
    "Certifier",
    "Conjunctions",
    "MomentEstimate",
    "PValue",
    "RateEstimates",
    "RatePairs",
    "ScanRows",
    "asymptotic_pvalue",
    "chance_of_right_verdict",
    "cluster_dependence",
    "compare_pairs",
    "df_discount",
    "effective_counts",
    "equivalence_pvalue",
    "growth_to_settle",
    "holm",
    "moment_limit",
    "pair_intervals",
    "rate_intervals",
    "rate_limits",
    "rate_pvalue",
    "scan_subgroups",
    "studentized_pvalue",
    "window_pvalues",
]
