"""Repairing a classifier so that it meets requirements on new data."""

from sklearn_wfair._repair._classifier import FairThresholdClassifier as FairThresholdClassifier
from sklearn_wfair._repair._fair_rule import FairRule as FairRule
from sklearn_wfair._repair._page import repair_document as repair_document
from sklearn_wfair._repair._plot import RepairDisplay as RepairDisplay
