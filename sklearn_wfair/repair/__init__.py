"""Repairing a classifier so that it meets requirements on new data."""

from sklearn_wfair.repair._classifier import FairThresholdClassifier
from sklearn_wfair.repair._rows_needed import rows_needed

__all__ = ["FairThresholdClassifier", "rows_needed"]
