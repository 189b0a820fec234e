"""A gap's largest contributions, as both its text and its plot show them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair.report._formatting import display_name

# Equal-length columns, as arrays or as lists.
Columns = Mapping[str, Any]


@dataclass(frozen=True)
class GapFeatures:
    """The contributions to one gap, largest first. The last may stand for all the others."""

    position: int  # the gap's row in the table of gaps
    stratum: str
    group: str
    gap: float
    names: list[str]
    contribution: Floats
    std_error: Floats  # NaN for a sum of features


def widest_gaps(table: Columns, n_gaps: int, n_features: int) -> tuple[list[GapFeatures], int]:
    """The widest gaps of an explanation's ``table``, and how many gaps it has in all."""
    contribution, std_error = (
        np.asarray(table[key], float) for key in ("contribution", "std_error")
    )
    keys = list(zip(table["stratum"], table["group"], strict=True))
    blocks = [np.array(list(rows)) for _, rows in groupby(range(len(keys)), keys.__getitem__)]
    gaps = np.array([contribution[rows].sum() for rows in blocks])
    shown = []
    for position in np.argsort(-np.abs(gaps), kind="stable")[:n_gaps].tolist():
        rows = blocks[position]
        rows = rows[np.argsort(-np.abs(contribution[rows]), kind="stable")]
        kept = rows if len(rows) <= n_features + 1 else rows[:n_features]
        names = [display_name(table["feature"][row]) for row in kept]
        values, errors = contribution[kept], std_error[kept]
        if len(kept) < len(rows):
            names.append(f"{len(rows) - len(kept):,} others")
            values, errors = np.r_[values, gaps[position] - values.sum()], np.r_[errors, np.nan]
        stratum, group = keys[rows[0]]
        gap = float(gaps[position])
        shown.append(
            GapFeatures(position, stratum, display_name(group), gap, names, values, errors)
        )
    return shown, len(blocks)
