"""Distinct values and missing values of a column, and when two spellings are one value."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from sklearn_wfair._typing import Array, Bools, Floats, Ints

_SAMPLE = 8192
# With more edges than this, a binary search is quicker than comparing a number with each.
_MOST_COMPARED_EDGES = 40
_FLAGS_AS_NUMBERS = {"true": "1", "false": "0"}
# What a column of codes becomes if it is loaded as floats, and then turned into text.
_WHOLE_WITH_DECIMALS = re.compile(r"(-?\d+)\.0")
# What forms and HR systems write for a category that was not given.
_UNKNOWN_PHRASE = re.compile(
    r"unknown|undisclosed|unspecified|missing|n/?a|no (answer|response)|\?"
    r"|not (available|disclosed|given|known|provided|recorded|reported|specified|stated)"
    r"|(i )?(declined?|refused?)( to .+)?|(i )?(prefers?|chooses?|chose) not to .+"
    r"|(i )?(do not|don.t|does not) (wish|want) to .+"
)


class TooManyLevelsError(ValueError):
    """A column has more distinct values than its reader allows."""


def is_missing(value: Any) -> bool:
    # NaN and NaT differ from themselves; pandas' NA answers a comparison with itself.
    differs = value != value
    is_flag = isinstance(differs, bool | np.bool_)
    return value is None or (bool(differs) if is_flag else differs is value)


def spelling_key(name: Any) -> Any:
    """A key that is equal for names which differ only in letter case, spaces or type."""
    if isinstance(name, tuple):
        return tuple(map(spelling_key, name))
    if isinstance(name, str):
        folded = " ".join(name.casefold().split())
        if whole_number := _WHOLE_WITH_DECIMALS.fullmatch(folded):
            return whole_number[1]
        return _FLAGS_AS_NUMBERS.get(folded, folded)
    if isinstance(name, Real | np.bool_) and float(name).is_integer():
        return str(int(name))  # type: ignore[arg-type]
    return name


def position_of(name: Any, names: Sequence[Any]) -> int | None:
    """Where ``name`` stands among ``names``: as it is written, or else in any spelling."""
    if name in names:
        return names.index(name)
    key = spelling_key(name)
    return next((at for at, each in enumerate(names) if spelling_key(each) == key), None)


def means_unknown(name: Any) -> bool:
    """Whether a group's name, or a part of an intersection's, is like "Decline to state"."""
    if isinstance(name, tuple | list):
        return any(map(means_unknown, name))
    return isinstance(name, str) and bool(_UNKNOWN_PHRASE.fullmatch(spelling_key(name)))


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_floats(values: Array) -> Floats | None:
    """Numbers as floats, with NaN where one is missing. None if the values are not numbers."""
    if values.dtype.kind in "iuf":
        return values.astype(np.float64)
    if values.dtype != object:
        return None
    if not all(is_number(v) or isinstance(v, Decimal) or is_missing(v) for v in values):
        return None
    return np.array([np.nan if is_missing(value) else float(value) for value in values])


def missing_rows(values: Array) -> Bools:
    if values.dtype == object:
        return np.fromiter(map(is_missing, values), bool, len(values))
    missing: Bools = values != values
    return missing


def factorize(values: Array, most: int) -> tuple[Ints, list[Any]]:
    """Number each row's value within the sorted distinct values, or -1 where it is missing."""
    if values.dtype.kind not in "biufSUmM":
        return _factorize_objects(values.tolist(), most)
    if values.dtype.kind == "i" and len(values):
        least = int(values.min())
        if int(values.max()) - least < len(values):
            return _factorize_by_counting(values.astype(np.intp) - least, least, most)
    # A sample finds nearly every level, and most reasons to refuse, without sorting the column.
    levels = _within(np.unique(values[:: 1 + len(values) // _SAMPLE]), most)
    codes = levels.searchsorted(values)
    unseen = values[levels.take(codes, mode="clip") != values]
    if len(unseen):
        levels = _within(np.union1d(levels, unseen), most)
        codes = levels.searchsorted(values)
    known = levels[levels == levels]
    codes = codes.astype(np.int32)
    if len(known) < len(levels):
        codes[codes >= len(known)] = -1
    return codes, list(known) if values.dtype.kind in "mM" else known.tolist()


def _factorize_by_counting(offsets: Ints, least: int, most: int) -> tuple[Ints, list[Any]]:
    """For whole numbers in a narrow range, given as ``offsets`` from the ``least`` of them."""
    is_present = np.bincount(offsets) > 0
    levels = _within(np.flatnonzero(is_present), most) + least
    return (np.cumsum(is_present, dtype=np.int32) - 1)[offsets], levels.tolist()


def without_unused(codes: Ints, n_levels: int) -> tuple[Ints, Bools]:
    """The codes numbered among the levels that occur, and which those are. -1 stays -1."""
    is_used = np.bincount(codes + 1, minlength=n_levels + 1)[1:] > 0
    if not is_used.all():
        codes = np.append(np.cumsum(is_used) - 1, -1)[codes]
    return codes, is_used


def range_codes(edges: Any, numbers: Array) -> Ints:
    """For each number, how many of the sorted ``edges`` it reaches. NaN reaches them all."""
    if len(edges) > _MOST_COMPARED_EDGES or len(numbers) < _SAMPLE:
        return np.searchsorted(edges, numbers, "right")
    # A binary search branches unpredictably, so a pass for each edge is several times as quick.
    n_above = np.zeros(len(numbers), dtype=np.uint8)
    for edge in np.asarray(edges):
        n_above += (numbers < edge).view(np.uint8)
    return len(edges) - n_above.astype(np.intp)


def _within(levels: Array, most: int) -> Array:
    if np.sum(levels == levels) > most:
        raise TooManyLevelsError
    return levels


def _factorize_objects(values: list[Any], most: int) -> tuple[Ints, list[Any]]:
    for part in (values[:_SAMPLE], values):
        position = dict.fromkeys(part, -1)
        levels = [value for value in position if not is_missing(value)]
        if len(levels) > most:
            raise TooManyLevelsError
    try:
        levels.sort()
    except TypeError:
        levels.sort(key=repr)
    position.update({value: code for code, value in enumerate(levels)})
    codes = np.fromiter(map(position.__getitem__, values), np.int32, len(values))
    plain = np.number | np.bool_ | np.str_
    return codes, [value.item() if isinstance(value, plain) else value for value in levels]


def folded(value: Any) -> str:
    """A value as lower-case text without outer spaces. SQL can compute exactly the same."""
    return "".join(map(str.lower, str(value).strip(" "))).replace(
        "\N{GREEK SMALL LETTER FINAL SIGMA}", "\N{GREEK SMALL LETTER SIGMA}"
    )


def plain_value(value: Any) -> Any:
    """A value as JSON and SQL can hold it: None, a flag, a finite number or text."""
    if is_missing(value):
        return None
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, Decimal):
        value = float(value)
    is_finite_float = type(value) is float and math.isfinite(value)
    return value if is_finite_float or type(value) in (bool, int, str) else str(value)
