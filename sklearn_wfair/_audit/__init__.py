"""Internal: the test on clean arrays, which every entry point shares."""

from sklearn_wfair._audit._checks import (
    Check,
    JointVerdict,
    joint_verdict,
    plan_checks,
    requirement_options,
)
from sklearn_wfair._audit._group_tables import plausible_extremes
from sklearn_wfair._audit._options import Options
from sklearn_wfair._audit._rates import count_rows
from sklearn_wfair._audit._result import FairnessTestResult
from sklearn_wfair._audit._run import audit, complete_rows, undefined_result

__all__ = [
    "Check",
    "FairnessTestResult",
    "JointVerdict",
    "Options",
    "audit",
    "complete_rows",
    "count_rows",
    "joint_verdict",
    "plan_checks",
    "plausible_extremes",
    "requirement_options",
    "undefined_result",
]
