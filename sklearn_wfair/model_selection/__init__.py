"""Choosing a model that passes the test."""

from sklearn_wfair.model_selection._scorer import make_fairness_scorer
from sklearn_wfair.model_selection._search import FairSearchCV

__all__ = ["FairSearchCV", "make_fairness_scorer"]
