"""The test on clean arrays, shared by the function, the estimator, the scorer and the search."""

from sklearn_wfair._audit._run import Rows, audit, is_constant, undefined_result

__all__ = ["Rows", "audit", "is_constant", "undefined_result"]
