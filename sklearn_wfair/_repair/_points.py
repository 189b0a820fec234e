"""A stored rule as a table that a person can read."""

from itertools import pairwise
from typing import Any

import numpy as np

from sklearn_wfair._rendering import display_name
from sklearn_wfair._typing import Table

_SLOPE_UNIT = 10**6
_OTHER = "(any other value)"
_MISSING = "(missing)"


def points_table(rule: Any) -> Table:
    """A row for each entry of each term. ``low`` and ``high`` are NaN unless it is a range."""
    rows = []
    for term in rule["terms"]:
        feature = " / ".join(term["features"])
        entries = _entries(term)
        if term["kind"] == "groups" and not rule["allows_missing_group"]:
            entries = entries[:-1]
        for entry, points, slope in zip(entries, term["points"], term["slopes"], strict=False):
            rows.append((feature, *entry, points / 10.0 ** rule["decimals"], slope / _SLOPE_UNIT))
    types = {"feature": object, "value": object, "low": float, "high": float}
    types |= {"points": float, "points_per_score": float}
    return {
        name: np.array([row[position] for row in rows], dtype=dtype)
        for position, (name, dtype) in enumerate(types.items())
    }


def _entries(term: Any) -> list[tuple[str, float, float]]:
    values = term["values"]
    if term["kind"] == "ranges":
        ranges = pairwise([-np.inf, *values, np.inf])
        entries = [(_range_in_words(low, high), low, high) for low, high in ranges]
    elif term["kind"] == "categories":
        entries = [(name, np.nan, np.nan) for name in [*map(display_name, values), _OTHER]]
    else:
        entries = [(display_name(group), np.nan, np.nan) for group in values]
    return [*entries, (_MISSING, np.nan, np.nan)]


def _range_in_words(low: float, high: float) -> str:
    if low == -np.inf:
        return "any number" if high == np.inf else f"under {in_full(high)}"
    if high == np.inf:
        return f"{in_full(low)} and over"
    return f"{in_full(low)} to under {in_full(high)}"


def in_full(value: float) -> str:
    """A number with every digit that it needs, and no more."""
    return repr(float(value)).removesuffix(".0")
