"""The stored form of a result: strict JSON types, with a format version."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from sklearn_wfair._typing import Bools, Floats, Ints

Summary: TypeAlias = Mapping[str, Any]

FORMAT_VERSION = 1
_BINS_A_SIDE = 20


def as_summary(fields: Summary) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION} | {key: _plain(fields[key]) for key in fields}


def check_version(summary: Summary) -> None:
    found = summary.get("format_version") if isinstance(summary, Mapping) else None
    if found != FORMAT_VERSION:
        raise ValueError(
            f"Expected the dict from FairnessTestResult.to_dict(), with format_version "
            f"{FORMAT_VERSION}; got format_version {found!r}. A later version needs a later "
            "release of sklearn-wfair."
        )


def number(stored: float | str | None) -> float:
    """A stored number as a float again."""
    return math.nan if stored is None else float(stored)


def numbers(stored: list[float | str | None]) -> Floats:
    return np.array([number(value) for value in stored])


def records(table: Summary | None) -> list[dict[str, Any]]:
    """A table of columns as a list of rows."""
    if table is None:
        return []
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def distance_histogram(
    selected: Bools, distance: Floats, flip_mass: Floats, group: Ints, names: list[Any]
) -> dict[str, Any]:
    """Rows and moved mass by group and signed distance. The outer bins take everything beyond."""
    shown = group >= 0
    selected, distance, group = selected[shown], distance[shown], group[shown]
    positive = distance[np.isfinite(distance) & (distance > 0)]
    reach = float(f"{np.quantile(positive, 0.98):.2g}") if len(positive) else 1.0
    steps = (np.minimum(distance, reach) / reach * _BINS_A_SIDE).astype(np.intp)
    np.minimum(steps, _BINS_A_SIDE - 1, out=steps)
    shape = (len(names), 2 * _BINS_A_SIDE)
    place = group * shape[1] + np.where(selected, _BINS_A_SIDE + steps, _BINS_A_SIDE - 1 - steps)
    moved = np.bincount(place, np.nan_to_num(flip_mass[shown]), math.prod(shape))
    return {
        "edges": np.linspace(-reach, reach, shape[1] + 1),
        "group": names,
        "rows": np.bincount(place, minlength=math.prod(shape)).reshape(shape),
        "moved": moved.reshape(shape),
    }


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null and "Infinity"."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if value is None or type(value) in (bool, int, float, str) else str(value)
