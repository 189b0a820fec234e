"""Repairing a classifier so that it meets requirements on new data."""

from sklearn_wfair._repair._classifier import FairThresholdClassifier as FairThresholdClassifier
from sklearn_wfair._repair._fair_rule import FairRule as FairRule
from sklearn_wfair._repair._of_scores import FairScoreClassifier as FairScoreClassifier
from sklearn_wfair._repair._of_scores import FairScoreRegressor as FairScoreRegressor
from sklearn_wfair._repair._of_scores import FairScoreRule as FairScoreRule
from sklearn_wfair._repair._of_scores import score_repair_document as score_repair_document
from sklearn_wfair._repair._page import repair_document as repair_document
from sklearn_wfair._repair._plot import RepairDisplay as RepairDisplay
