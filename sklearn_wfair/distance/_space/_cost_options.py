"""Checks of `FeatureCost`'s options that need no data. Each returns the option in one form."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from sklearn_wfair._inputs import is_number

NORMS = {"l1": 1.0, "l2": 2.0, "linf": math.inf}


class ByLabel(dict[Any, Any]):
    """Values from a pandas Series, whose keys are column labels even if they are integers."""


def check_norm(norm: Any) -> float:
    order = NORMS.get(norm) if isinstance(norm, str) else norm
    if order is None or not is_number(order) or order not in NORMS.values():
        raise ValueError(f'norm must be 1, 2, numpy.inf, "l1", "l2" or "linf"; got {norm!r}.')
    return math.inf if order == math.inf else int(order)


def check_positive(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def check_scale(scale: Any) -> Any:
    if scale is None or (isinstance(scale, str) and scale == "std"):
        return scale
    if hasattr(scale, "items"):
        return check_by_column(scale, "scale", check_positive)
    if isinstance(scale, str) or not isinstance(scale, Iterable):
        raise ValueError(f'scale must be None, "std" or one unit per feature; got {scale!r}.')
    return tuple(check_positive(unit, f"scale[{i}]") for i, unit in enumerate(scale))


def check_bounds(bounds: Any, name: str) -> tuple[float, float]:
    ends = list(bounds) if isinstance(bounds, Iterable) else []
    if len(ends) == 2:
        lowest = -math.inf if ends[0] is None else ends[0]
        highest = math.inf if ends[1] is None else ends[1]
        if is_number(lowest) and is_number(highest) and lowest <= highest:
            return float(lowest), float(highest)
    raise ValueError(
        f"{name} must be (lowest, highest) in that order, each a number or None; got {bounds!r}."
    )


def check_direction(direction: Any, name: str) -> str:
    if is_number(direction) and direction in (1, -1):
        return "increase" if direction == 1 else "decrease"
    if isinstance(direction, str) and direction in ("increase", "decrease"):
        return direction
    raise ValueError(f'{name} must be "increase" or "decrease" (or 1 or -1); got {direction!r}.')


def check_by_column(values: Any, name: str, check: Callable[[Any, str], Any]) -> Any:
    """A dict or Series of one value for each column that it names."""
    if values is None:
        return None
    if not hasattr(values, "items"):
        raise ValueError(f"{name} must be a dict of values by column; got {values!r}.")
    checked = {
        _check_column(column, name): check(value, f"{name}[{column!r}]")
        for column, value in values.items()
    }
    if isinstance(values, ByLabel):
        return type(values)(checked)
    return checked if isinstance(values, Mapping) else ByLabel(checked)


def check_columns(columns: object, name: str) -> tuple[str | int, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    return tuple(_check_column(column, name) for column in columns)


def check_one_hot(groups: Any) -> tuple[tuple[str | int, ...], ...] | None:
    if groups is None:
        return None
    listed = list(groups) if isinstance(groups, Iterable) else [groups]
    checked = tuple(check_columns(group, "one_hot") or () for group in listed)
    if any(len(group) < 2 for group in checked):
        raise ValueError(
            "one_hot must be a list of groups, each with two or more dummy columns, as in "
            f'[["job_clerk", "job_cook"]]; got {groups!r}.'
        )
    return checked


def _check_column(column: object, name: str) -> str | int:
    if isinstance(column, str):
        return str(column)
    if isinstance(column, Integral) and not isinstance(column, bool):
        return int(column)
    raise ValueError(f"{name} must hold column names or positions; got {column!r}.")
