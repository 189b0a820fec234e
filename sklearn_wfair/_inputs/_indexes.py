"""Pandas indexes that contradict the pairing of rows by position."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np

# Two indexes label the same rows if they share this much of their labels.
_SAME_ROWS = 0.95
# A stratified fold of renumbered rows skips numbers at its ends, but has an unbroken run of this
# share of its rows, or of this many. Rows that a random split left behind have no such run.
_RUN_SHARE = 0.25
_LONG_RUN = 100
# These often come out of a transformer with new row numbers, and cross-validation then takes any
# subset of those. Their misalignment would also show in the model's accuracy.
_OFTEN_RENUMBERED = ("X", "y")
_ADVICE = (
    "so it is unclear which rows belong together. Reindex one by the other to pair them by label, "
    "or pass .to_numpy() if you are sure that they are in the same order."
)


def pandas_index(data: Any) -> Any:
    """The index of a pandas series or frame, and None for anything else."""
    is_series = nw.dependencies.is_pandas_like_series(data)
    is_frame = nw.dependencies.is_pandas_like_dataframe(data)
    return data.index if is_series or is_frame else None


def refuse_reordered(indexes: Mapping[str, Any]) -> None:
    """Refuse two of these named indexes if they suggest that the rows are in different orders.

    Indexes may differ innocently: both may be in ascending order, or one may have been replaced
    by row numbers or by labels of another type.
    """
    present = [(name, index) for name, index in indexes.items() if index is not None]
    for (name, index), (other_name, other) in combinations(present, 2):
        if index.nlevels != other.nlevels or index.equals(other):
            continue
        if index.is_monotonic_increasing and other.is_monotonic_increasing:
            continue
        if min(index.isin(other).mean(), other.isin(index).mean()) >= _SAME_ROWS:
            raise ValueError(
                f"{name} and {other_name} have the same index labels, or nearly, in a different "
                f"order, {_ADVICE}"
            )
        is_renumbered = _may_be_row_numbers(name, index) or _may_be_row_numbers(other_name, other)
        if index.inferred_type == other.inferred_type and not is_renumbered:
            raise ValueError(f"{name} and {other_name} have different index labels, {_ADVICE}")


def _may_be_row_numbers(name: str, index: Any) -> bool:
    """Whether this could be a default index, or a fold of one."""
    if index.inferred_type != "integer" or not index.is_monotonic_increasing:
        return False
    if name in _OFTEN_RENUMBERED:
        return True
    breaks = np.flatnonzero(np.diff(index) != 1)
    longest_run = np.diff(breaks, prepend=-1, append=len(index) - 1).max()
    return bool(longest_run >= min(_RUN_SHARE * len(index), _LONG_RUN))
