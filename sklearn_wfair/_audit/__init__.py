"""Internal: the test on clean arrays, which every entry point shares."""

from sklearn_wfair._audit._checks import (
    Check,
    JointVerdict,
    joint_verdict,
    plan_checks,
    requirement_options,
)
from sklearn_wfair._audit._coverage import (
    FEWEST_CLUSTERS,
    obstacles_to_certifying,
    omission_caveats,
)
from sklearn_wfair._audit._findings import Repair
from sklearn_wfair._audit._group_tables import plausible_extremes
from sklearn_wfair._audit._moments import audit_moments
from sklearn_wfair._audit._options import MAX_RESAMPLES, Options
from sklearn_wfair._audit._rate_repair import RateRows
from sklearn_wfair._audit._rates import count_rows
from sklearn_wfair._audit._result import FairnessTestResult
from sklearn_wfair._audit._run import audit, complete_rows, undefined_result
from sklearn_wfair._audit._subgroups import Subgroups

__all__ = [
    "FEWEST_CLUSTERS",
    "MAX_RESAMPLES",
    "Check",
    "FairnessTestResult",
    "JointVerdict",
    "Options",
    "RateRows",
    "Repair",
    "Subgroups",
    "audit",
    "audit_moments",
    "complete_rows",
    "count_rows",
    "joint_verdict",
    "obstacles_to_certifying",
    "omission_caveats",
    "plan_checks",
    "plausible_extremes",
    "requirement_options",
    "undefined_result",
]
