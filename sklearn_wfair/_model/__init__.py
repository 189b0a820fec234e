"""Auditing a classifier: what the estimator, the scorer and the search have in common."""

from sklearn_wfair._model._delegation import DelegatingClassifier
from sklearn_wfair._model._prefit import is_prefit
from sklearn_wfair._model._subjects import (
    Observation,
    Subjects,
    check_sensitive_columns,
    missing_groups_error,
    read_subjects,
    refuse_regressor,
)
from sklearn_wfair._model._training import train_and_hold_out, training_target, weight_caveats

__all__ = [
    "DelegatingClassifier",
    "Observation",
    "Subjects",
    "check_sensitive_columns",
    "is_prefit",
    "missing_groups_error",
    "read_subjects",
    "refuse_regressor",
    "train_and_hold_out",
    "training_target",
    "weight_caveats",
]
