"""Which columns the adjustment reads, and why it leaves out the others."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import (
    NAME_OF_IDENTIFIER,
    FeatureColumn,
    Grouping,
    SourceColumn,
    is_number,
    read_features,
)
from sklearn_wfair._repair._columns._binning import BinnedColumn, CountedColumn
from sklearn_wfair._repair._columns._revealing import (
    revealed_by,
    strongly_proxied_by,
    without_revealing_tails,
)
from sklearn_wfair._repair._table import ColumnTerm
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# More columns than this would make a table that nobody reads, and a slow regression.
_MOST_COLUMNS = 100
# With fewer distinct values than this, a column in which none repeats may be a plain measure.
_FEWEST_IDENTIFIERS = 50
_UNUSABLE = {"date": "holds dates", "other": "holds lists or mixed types"}


@dataclass(frozen=True)
class ColumnChoice:
    """``revealing`` has, by position in X, the attributes that a column reveals.

    ``strong_proxies`` has the same for usable columns that come close to that.
    ``left_out`` has, by position, the reason for each column that is not ``usable``.
    """

    usable: list[BinnedColumn]
    left_out: dict[int, str]
    revealing: dict[int, list[str]]
    strong_proxies: dict[int, list[str]]
    caveats: list[Caveat]


def named_positions(adjust_columns: Any, X: Any) -> set[int] | None:
    """The positions in X of the columns that ``adjust_columns`` names; None for the default."""
    if adjust_columns is None:
        return None
    is_single = isinstance(adjust_columns, str | Integral) or not np.iterable(adjust_columns)
    keys = [adjust_columns] if is_single else list(adjust_columns)
    if not all(isinstance(key, str | Integral) and not isinstance(key, bool) for key in keys):
        raise ValueError(
            f"adjust_columns must be a list of X's column names or positions; got {keys!r}."
        )
    if X is None and keys:
        raise ValueError("adjust_columns names columns of X, but no X was given.")
    names = read_features(X).names
    return {names.position(key, "adjust_columns") for key in keys}


def choose_columns(
    columns: list[SourceColumn],
    rows: Ints,
    people: Floats,
    clusters: Ints | None,
    groupings: dict[str, Grouping],
    holding: dict[int, list[str]],
    named: set[int] | None,
    directions: dict[int, int],
) -> ColumnChoice:
    """Judge each column on these distinct ``rows`` of X, which the other arguments are about.

    ``holding`` has the columns that are known to hold an attribute, by name or as a copy.
    """
    usable: dict[int, BinnedColumn] = {}
    left_out = {}
    revealing = {}
    strong_proxies = {}
    clipped_names = []

    def examine(source: SourceColumn) -> _Findings:
        column = source.read(rows)
        counted = CountedColumn(
            _in_order(column) if source.position in directions else column, people
        )
        # A column that the user names keeps its tails.
        may_clip = source.position not in holding and named is None
        return _examine(counted, clusters, groupings, holding.get(source.position, []), may_clip)

    for source, findings in zip(columns, map_over_rows(examine, columns, len(rows)), strict=True):
        position = source.position
        found = findings.revealed
        if findings.is_clipped:
            clipped_names.append(repr(source.name))
        if found:
            revealing[position] = _without_intersections(found)

        # A column that the user names is read unless a table cannot hold it.
        if named is not None and position not in named and not found:
            left_out[position] = "not in adjust_columns"
        elif found and (named is None or position not in named):
            left_out[position] = f"reveals {listing(revealing[position])}"
        elif findings.kind in _UNUSABLE:
            left_out[position] = _UNUSABLE[findings.kind]
        elif findings.is_identifier and named is None:
            left_out[position] = "looks like an identifier"
        elif findings.term is None:
            left_out[position] = "nearly empty or constant, or has no common values"
        else:
            usable[position] = BinnedColumn(findings.term, source, directions.get(position, 0))
            if findings.proxied and not found:
                strong_proxies[position] = _without_intersections(findings.proxied)

    for position in _least_associated(usable, rows, list(groupings.values()), people):
        del usable[position]
        left_out[position] = f"not among the {_MOST_COLUMNS} most useful"
    names = {column.position: column.name for column in columns}
    caveats = _caveats(names, left_out, revealing, named or set())
    if clipped_names:
        text = (
            f"The most extreme values of {listing(clipped_names)} would reveal a group, so they "
            "get the same points as the values next to them."
        )
        caveats.append(Caveat(text, code="revealing_tail"))
    return ColumnChoice(
        list(usable.values()), dict(sorted(left_out.items())), revealing, strong_proxies, caveats
    )


@dataclass(frozen=True)
class _Findings:
    """One column's bins, and the attributes that it reveals or is a strong proxy of."""

    kind: str
    term: ColumnTerm | None
    is_identifier: bool
    is_clipped: bool
    revealed: list[str]
    proxied: list[str]


def _examine(
    counted: CountedColumn,
    clusters: Ints | None,
    groupings: dict[str, Grouping],
    held: list[str],
    may_clip: bool,
) -> _Findings:
    """``held`` names the attributes that the column is already known to hold."""
    kind = counted.column.kind
    is_identifier = _is_identifier(counted, clusters)
    revealed = list(held)
    proxied = strongly_proxied_by(counted, groupings)
    if not is_identifier and kind != "other":
        revealed += revealed_by(counted, groupings, proxied)
    clipped = without_revealing_tails(counted, groupings) if revealed and may_clip else None
    if clipped:
        counted = clipped
        revealed = []
        proxied = strongly_proxied_by(clipped, groupings)
    term = None if kind in _UNUSABLE else counted.term
    return _Findings(kind, term, is_identifier, clipped is not None, revealed, proxied)


def _in_order(column: FeatureColumn) -> FeatureColumn:
    """A monotone column, whose values must have an order."""
    if column.kind != "category" or all(isinstance(value, bool) for value in column.levels):
        return column
    if not all(map(is_number, column.levels)):
        raise ValueError(
            f"monotonic_cst names {column.name!r}, whose values are categories. Give it as numbers "
            "in their order."
        )
    return replace(column, kind="number", levels=column.levels.astype(np.float64))


def _without_intersections(found: list[str]) -> list[str]:
    """A column that reveals an attribute reveals something of each intersection with it."""
    distinct = list(dict.fromkeys(found))
    return [name for name in distinct if " and " not in name] or distinct


def _is_identifier(counted: CountedColumn, clusters: Ints | None) -> bool:
    column = counted.column
    n_levels = np.count_nonzero(counted.level_sizes)
    if n_levels < _FEWEST_IDENTIFIERS or column.kind not in ("number", "category"):
        return False
    if counted.level_sizes.max() >= counted.least_size and n_levels < len(column.codes) / 2:
        return False
    n_known = np.count_nonzero(column.codes >= 0)
    if column.kind == "category":
        return bool(n_levels > n_known / 2)
    if (column.levels != np.floor(column.levels)).any():
        return False
    if n_levels == n_known or NAME_OF_IDENTIFIER.fullmatch(column.name):
        return True
    if clusters is None or n_levels != len(np.unique(clusters)):
        return False
    return len(np.unique(clusters * np.int64(n_levels + 1) + column.codes)) == n_levels


def _least_associated(
    usable: dict[int, BinnedColumn], rows: Ints, groupings: list[Grouping], people: Floats
) -> list[int]:
    """The columns beyond the limit, by how much of the groups' variance their bins explain."""
    if len(usable) <= _MOST_COLUMNS:
        return []

    def explained(position: int) -> float:
        binned = usable[position]
        entries = binned.entries()[rows].astype(np.intp)
        total = 0.0
        for grouping in groupings:
            width = len(grouping.names) + 1
            cell = entries * width + grouping.codes + 1
            table = np.bincount(cell, people, binned.term.size * width).reshape(-1, width)
            total += float((table**2 / np.maximum(table.sum(axis=1, keepdims=True), 1)).sum())
        return total

    return sorted(usable, key=explained, reverse=True)[_MOST_COLUMNS:]


def _caveats(
    names: dict[int, str],
    left_out: dict[int, str],
    revealing: dict[int, list[str]],
    named: set[int],
) -> list[Caveat]:
    caveats = []
    if let_in := sorted(named & revealing.keys() - left_out.keys()):
        described = [f"{names[at]!r} reveals {listing(revealing[at])}" for at in let_in]
        text = (
            f"adjust_columns lets the adjustment read a group: {listing(described)}. Points for "
            "such a column are points for the group."
        )
        caveats.append(Caveat(text, FairnessWarning))
    if refused := sorted(named & left_out.keys()):
        described = [f"{names[at]!r} ({left_out[at]})" for at in refused]
        text = f"adjust_columns names columns that cannot get points: {listing(described)}."
        caveats.append(Caveat(text, FairnessWarning))
    odd_reasons = ("holds", "looks", "nearly")
    odd = [at for at in sorted(left_out.keys() - named) if left_out[at].startswith(odd_reasons)]
    if odd:
        described = [f"{names[at]!r} ({left_out[at]})" for at in odd]
        caveats.append(Caveat(f"Left out of the adjustment: {listing(described)}."))
    return caveats
