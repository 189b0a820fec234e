"""Reviewing a whole model: every attribute and criterion, with one verdict."""

from sklearn_wfair._review._page import review_document as review_document
from sklearn_wfair._review._plot import ReviewDisplay as ReviewDisplay
from sklearn_wfair._review._review import FairnessReview as FairnessReview
