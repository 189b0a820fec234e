"""Warnings and errors raised by sklearn_wfair."""

__all__ = [
    "FairnessWarning",
    "NoFairModelError",
    "SlowSearchWarning",
    "SolverError",
    "UndefinedFairnessWarning",
]


class FairnessWarning(UserWarning):
    """Warns of something that changes how a result should be read. Its ``notes`` say it too."""


class UndefinedFairnessWarning(FairnessWarning):
    """Warns that there was nothing to compare: the p-value is NaN and the verdict "undefined"."""


class SlowSearchWarning(UserWarning):
    """Warns that a search for distances will take a long time. The result is not affected."""


class SolverError(RuntimeError):
    """Raised if the solver cannot compute the cheapest repair accurately enough."""


class NoFairModelError(ValueError):
    """Raised if no candidate of a search passes the test, or if no repair can be certified.

    To get the nearest miss and a warning instead, set ``on_failure="closest"``.
    """
