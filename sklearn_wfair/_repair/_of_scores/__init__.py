"""Repairs that change scores and prices, and not decisions."""

from sklearn_wfair._repair._of_scores._estimators import FairScoreClassifier as FairScoreClassifier
from sklearn_wfair._repair._of_scores._estimators import FairScoreRegressor as FairScoreRegressor
from sklearn_wfair._repair._of_scores._page import score_repair_document as score_repair_document
from sklearn_wfair._repair._of_scores._rule import FairScoreRule as FairScoreRule
