"""Stored dicts with a checksum, which survive other JSON libraries.

JavaScript rounds integers over 2**53, pandas keeps ten decimals, and either may write 2 for 2.0 or
the reverse. So a sealed dict holds only *portable* numbers, which none of those changes beyond
rounding. Any other number that must stay exact is stored as ``{"exact": "<its digits>"}``.

The checksum catches accidents and hand edits. It is no signature: anyone can compute a new one.
"""

import hashlib
import json
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

from sklearn_wfair._inputs import is_number
from sklearn_wfair._rendering._stored import Summary

_DECIMALS = 9
_DIGITS = 13
_LARGEST_INTEGER = 10**_DIGITS
_UNSEALED = ("checksum", "versions")


def seal(stored: Summary, exact: Collection[str]) -> dict[str, Any]:
    """Add a checksum. Numbers are rounded, but for those under the keys in ``exact``."""
    sealed = {
        key: _map_numbers(_as_exact if key in exact else _rounded, stored[key]) for key in stored
    }
    return sealed | {"checksum": _checksum(_map_numbers(_canonical, sealed))}


def unseal(sealed: Summary) -> dict[str, Any]:
    """The dict with plain numbers again. It raises if the dict was changed."""
    contents = _map_numbers(_canonical, sealed)
    if contents.get("checksum") != _checksum(contents):
        raise altered_error()
    return dict(_with_plain_numbers(contents))


def altered_error() -> ValueError:
    return ValueError(
        "The stored result is damaged: it does not match its checksum, so it was altered. Restore "
        "an earlier copy."
    )


def sha256_of(contents: Any) -> str:
    return hashlib.sha256(json.dumps(contents, sort_keys=True, default=repr).encode()).hexdigest()


def _checksum(contents: Summary) -> str:
    return sha256_of({key: value for key, value in contents.items() if key not in _UNSEALED})


def _rounded(value: float) -> float:
    if not math.isfinite(value) or (type(value) is int and abs(value) < _LARGEST_INTEGER):
        return value
    return float(f"{round(value, _DECIMALS):.{_DIGITS}g}")


def _canonical(value: float) -> float:
    rounded = _rounded(value)
    return int(rounded) if float(rounded).is_integer() else rounded


def _as_exact(value: float) -> Any:
    is_portable = _rounded(value) == value and abs(value) < _LARGEST_INTEGER
    return value if is_portable else {"exact": repr(value)}


def _map_numbers(change: Callable[[float], Any], value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _map_numbers(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return list(value) if _are_counts(value) else [_map_numbers(change, each) for each in value]
    return change(value) if is_number(value) else value


def _with_plain_numbers(value: Any) -> Any:
    if isinstance(value, list):
        return value if _are_counts(value) else [_with_plain_numbers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"exact"} and isinstance(value["exact"], str):
        return json.loads(value["exact"])
    return {key: _with_plain_numbers(item) for key, item in value.items()}


def _are_counts(values: list[Any]) -> bool:
    """Most long lists are such, and need no closer look."""
    return set(map(type, values)) == {int} and max(map(abs, values)) < _LARGEST_INTEGER
