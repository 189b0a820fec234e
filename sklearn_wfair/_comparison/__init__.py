"""Several models on the same rows: which are fairer than a baseline, and no worse."""

from sklearn_wfair._comparison._comparison import FairnessComparison as FairnessComparison
from sklearn_wfair._comparison._page import comparison_document as comparison_document
from sklearn_wfair._comparison._plot import ComparisonDisplay as ComparisonDisplay
