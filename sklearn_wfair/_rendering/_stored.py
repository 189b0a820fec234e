"""What every stored format shares: strict JSON types, a format version, and checks on opening.

A format is declared once, as a ``TypedDict``. mypy checks the code that reads it against that
declaration, and :func:`checked` checks a user's dict against the same one.
"""

import math
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from types import UnionType
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    TypeAlias,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair._version import __version__

Row = TypeVar("Row")
Stored = TypeVar("Stored")

# A stored dict that has not been checked yet.
Summary: TypeAlias = Mapping[str, Any]
# JSON has no NaN or infinity: NaN is stored as null, and infinity as text.
Number: TypeAlias = float | Literal["Infinity", "-Infinity"] | None
Probability: TypeAlias = Annotated[float, 0, 1]
# A user's name for a group, class or column. That of an intersection is a list.
Name: TypeAlias = Any

_MOST_QUOTED = 80


class Columns(dict[str, list[Any]], Generic[Row]):
    """In a declaration: a dict of equally long lists, whose rows have the type ``Row``."""


def store(fields: Summary, format_version: int, format_name: str | None = None) -> dict[str, Any]:
    """The fields as JSON types, between the format's name and version and the libraries'."""
    head = {} if format_name is None else {"format": format_name}
    stored: dict[str, Any] = to_json_types({**head, "format_version": format_version, **fields})
    return stored | {"versions": dict(_versions())}


@cache
def _versions() -> dict[str, str]:
    libraries = ("scikit-learn", "numpy", "scipy", "cvxpy")
    return {"sklearn-wfair": __version__} | {name: version(name) for name in libraries}


def to_json_types(value: Any) -> Any:
    """The value in lists, dicts, text and finite numbers."""
    if isinstance(value, Mapping):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value if value is None or type(value) in (bool, int, float, str) else str(value)


def stored_version(summary: Any, source: str, latest: int, format_name: str | None = None) -> int:
    """The version of a dict from ``source.to_dict()``, unless it is another dict or too new."""
    is_own = isinstance(summary, Mapping) and summary.get("format") == format_name
    found = summary.get("format_version") if is_own else None
    if not isinstance(found, int | float) or found is True or found not in range(1, latest + 1):
        raise ValueError(
            f"Expected the dict from {source}.to_dict(), with format_version at most {latest}; got "
            f"format_version {found!r}. A later version needs a later release of sklearn-wfair."
        )
    return int(found)


def with_columns(stored: Summary, name: str, **values: Any) -> Summary:
    """Add constant columns to a table of an older version. Damage is left for :func:`checked`."""
    table = stored.get(name)
    first = next(iter(table.values()), None) if isinstance(table, Mapping) else None
    if table is None or not isinstance(first, list):
        return stored
    added = {column: [value] * len(first) for column, value in values.items()}
    return {**stored, name: {**table, **added}}


def checked(stored: Any, declared: type[Stored]) -> Stored:
    """The same dict, once it is known to have every declared key with a value of its type."""
    _check_fields(stored, declared, "")
    return cast(Stored, stored)


def _check_fields(stored: Any, declared: Any, path: str) -> None:
    for key, hint in _fields(declared).items():
        if not isinstance(stored, Mapping) or key not in stored:
            if isinstance(stored, Mapping) and key in declared.__optional_keys__:
                continue
            raise ValueError(f"The stored result is damaged: it has no {path + key!r}.")
        if is_typeddict(hint):
            _check_fields(stored[key], hint, f"{path}{key}.")
        elif not _matches(stored[key], hint):
            quoted = str(stored[key])[:_MOST_QUOTED]
            raise ValueError(f"The stored result is damaged: {path + key!r} holds {quoted!r}.")


@cache
def _fields(declared: Any) -> dict[str, Any]:
    """Each key's type, without a ``NotRequired`` around it."""
    hints = get_type_hints(declared, include_extras=True)
    optional = declared.__optional_keys__
    return {key: get_args(hint)[0] if key in optional else hint for key, hint in hints.items()}


def _matches(value: Any, hint: Any) -> bool:
    if hint is Any:
        return True
    if hint is float:
        return type(value) is int or (type(value) is float and math.isfinite(value))
    if is_typeddict(hint):
        return isinstance(value, Mapping) and all(
            _matches(value[key], own) if key in value else key in hint.__optional_keys__
            for key, own in _fields(hint).items()
        )
    origin = get_origin(hint)
    if origin is None:
        return type(value) is hint
    arguments = get_args(hint)
    if origin is Literal:
        return isinstance(value, str | int) and value in arguments
    if origin in (Union, UnionType):
        return any(_matches(value, each) for each in arguments)
    if origin is Annotated:
        base, least, most = arguments
        return _matches(value, base) and least <= value <= most
    if origin is list:
        return isinstance(value, list) and _all_match(value, arguments[0])
    if origin is Columns:
        return _is_table(value, arguments[0])
    return isinstance(value, Mapping) and _all_match(list(value.values()), arguments[1])


def _all_match(values: list[Any], hint: Any) -> bool:
    if hint is Any:
        return True
    # Long columns mostly hold finite floats, which need no closer look.
    if hint is float or hint == Number:
        values = [each for each in values if not (type(each) is float and math.isfinite(each))]
    return all(_matches(each, hint) for each in values)


def _is_table(table: Any, row: Any) -> bool:
    if not isinstance(table, Mapping) or not all(isinstance(c, list) for c in table.values()):
        return False
    has_columns = all(
        _all_match(table[name], hint) if name in table else name in row.__optional_keys__
        for name, hint in _fields(row).items()
    )
    return has_columns and len({len(column) for column in table.values()}) == 1


def number(stored: float | str | None) -> float:
    """A stored number as a float again."""
    return math.nan if stored is None else float(stored)


def numbers(stored: Any) -> Floats:
    return np.array([number(value) for value in stored], dtype=np.float64)


def rows_of(table: Columns[Row] | None) -> list[Row]:
    """A declared table as a list of its rows."""
    return cast(list[Row], records(table))


def records(table: Summary | None) -> list[dict[str, Any]]:
    """Any table of columns as a list of rows."""
    if table is None:
        return []
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
