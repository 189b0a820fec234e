"""Warnings and errors raised by sklearn_wfair."""

__all__ = [
    "FairnessWarning",
    "NoFairModelError",
    "SlowSearchWarning",
    "SolverError",
    "UndefinedFairnessWarning",
]


class FairnessWarning(UserWarning):
    """A caveat that changes how a result should be read. The result's ``notes`` repeat it."""


class UndefinedFairnessWarning(FairnessWarning):
    """There was nothing to compare, so the p-value is NaN and the verdict is undefined."""


class SlowSearchWarning(UserWarning):
    """A search for distances will take long. It says nothing about the result."""


class SolverError(RuntimeError):
    """The projection could not be solved to the required accuracy."""


class NoFairModelError(ValueError):
    """No candidate of a search passed the test, or no repair could be certified."""
