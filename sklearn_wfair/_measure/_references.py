"""How a user names the reference group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import plain_name, position_of


def is_by_value(reference: Any) -> bool:
    """Whether a reference is chosen for its value, and not named."""
    return isinstance(reference, str) and reference in ("highest", "lowest")


def group_name(reference: Any) -> Any:
    """A list or tuple names an intersection or, if it has one item, that item."""
    if isinstance(reference, np.ndarray):
        reference = reference.tolist()
    if isinstance(reference, list | tuple):
        return reference[0] if len(reference) == 1 else tuple(reference)
    return reference


def find_group(reference: Any, names: Sequence[Any], otherwise: str = "") -> int:
    """The position of the group that ``reference`` names."""
    name = group_name(reference)
    position = position_of(name, names)
    if position is None:
        raise ValueError(
            f"reference must be {otherwise}one of the groups "
            f"{listing([plain_name(each) for each in names])}; got {name!r}."
        )
    return position


def reference_for(reference: Any, columns: Sequence[str]) -> Any:
    """The reference of the grouping by these columns. None if a dict does not name them all."""
    if not isinstance(reference, Mapping):
        return reference
    by_column = {str(column): name for column, name in reference.items()}
    if not all(column in by_column for column in columns):
        return None
    return [by_column[column] for column in columns]


def check_reference_columns(reference: Any, columns: Sequence[str]) -> None:
    """Refuse a dict of references with a key that is none of these columns."""
    if not isinstance(reference, Mapping):
        return
    if unknown := [repr(column) for column in reference if str(column) not in columns]:
        raise ValueError(
            f"reference names the column(s) {listing(unknown)}, which fits no grouping; the "
            f"attributes are {list(columns)}."
        )
