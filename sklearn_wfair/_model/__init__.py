"""Auditing a classifier: what the estimator, the scorer and the search have in common."""

from sklearn_wfair._model._delegation import DelegatingClassifier, fit_params_for, weight_caveats
from sklearn_wfair._model._prefit import is_prefit
from sklearn_wfair._model._subjects import (
    Observation,
    Subjects,
    check_sensitive_columns,
    missing_groups_error,
    read_subjects,
    refuse_regressor,
    training_target,
)

__all__ = [
    "DelegatingClassifier",
    "Observation",
    "Subjects",
    "check_sensitive_columns",
    "fit_params_for",
    "is_prefit",
    "missing_groups_error",
    "read_subjects",
    "refuse_regressor",
    "training_target",
    "weight_caveats",
]
