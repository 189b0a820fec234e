"""Choosing a model that passes the test."""

from sklearn_wfair.model_selection._page import model_search_document as model_search_document
from sklearn_wfair.model_selection._plot import TradeOffDisplay as TradeOffDisplay
from sklearn_wfair.model_selection._scorer import make_fairness_scorer
from sklearn_wfair.model_selection._search import FairSearchCV

__all__ = ["FairSearchCV", "make_fairness_scorer"]
