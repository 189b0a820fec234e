"""What every stored format shares: strict JSON types, a format version, and checks on opening."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, TypeAlias

import numpy as np

from sklearn_wfair._typing import Floats
from sklearn_wfair._version import __version__

Summary: TypeAlias = Mapping[str, Any]
# Says whether a stored value is valid.
Rule: TypeAlias = Callable[[Any], bool]

VERDICTS = ("violated", "satisfied", "inconclusive", "undefined")


def store(fields: Summary, format_version: int) -> dict[str, Any]:
    """The fields as JSON types, between the format's version and the libraries'."""
    stored: dict[str, Any] = to_json_types({"format_version": format_version, **fields})
    return stored | {"versions": dict(_versions())}


@cache
def _versions() -> dict[str, str]:
    libraries = ("scikit-learn", "numpy", "scipy", "cvxpy")
    return {"sklearn-wfair": __version__} | {name: version(name) for name in libraries}


def to_json_types(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null and "Infinity"."""
    if isinstance(value, Mapping):
        return {str(key): to_json_types(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [to_json_types(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if value is None or type(value) in (bool, int, float, str) else str(value)


def stored_version(summary: Any, source: str, latest: int) -> int:
    found = summary.get("format_version") if isinstance(summary, Mapping) else None
    if type(found) is not int or not 1 <= found <= latest:
        raise ValueError(
            f"Expected the dict from {source}.to_dict(), with format_version at most {latest}; got "
            f"format_version {found!r}. A later version needs a later release of sklearn-wfair."
        )
    return found


def check_fields(stored: Any, rules: Mapping[str, Any], path: str = "") -> None:
    """Refuse a damaged dict. ``rules`` has a ``Rule`` for each key, or more rules for a dict."""
    for key, rule in rules.items():
        if not isinstance(stored, Mapping) or key not in stored:
            raise ValueError(f"The stored result is damaged: it has no {path + key!r}.")
        if isinstance(rule, Mapping):
            check_fields(stored[key], rule, f"{path}{key}.")
        elif not rule(stored[key]):
            raise ValueError(
                f"The stored result is damaged: {path + key!r} holds {str(stored[key])[:80]!r}."
            )


def is_number(value: Any) -> bool:
    return value is None or value in ("Infinity", "-Infinity") or type(value) in (int, float)


def is_probability(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and 0 <= value <= 1)


def is_a(kind: type) -> Rule:
    return lambda value: type(value) is kind


def anything(value: Any) -> bool:
    return True


def one_of(choices: Iterable[str]) -> Rule:
    return lambda value: isinstance(value, str) and value in choices


def list_of(rule: Rule) -> Rule:
    return lambda values: isinstance(values, list) and all(map(rule, values))


def table_of(**columns: Rule) -> Rule:
    """A dict of equally long lists, which has at least these columns."""
    return lambda table: (
        isinstance(table, Mapping)
        and all(list_of(rule)(table.get(name)) for name, rule in columns.items())
        and all(isinstance(column, list) for column in table.values())
        and len({len(column) for column in table.values()}) == 1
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
