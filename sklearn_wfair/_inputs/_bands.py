"""Numeric attributes, such as age, cut into bands that can serve as groups."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs._audit_data import RowInputs
from sklearn_wfair._inputs._codes_for_unknown import LEAST_SHARE_CODED, codes_for_unknown
from sklearn_wfair._inputs._columns import Column, column_names
from sklearn_wfair._inputs._groups import plain_name
from sklearn_wfair._inputs._levels import TooManyLevelsError, as_floats, range_codes, without_unused
from sklearn_wfair._inputs._probabilities import are_group_probabilities
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# A numeric column with no more distinct values than this holds codes, and is left as it is.
MOST_CODES = 12
# With fewer people than this, a rate is uncertain by about 0.2 either way.
_FEWEST_IN_TYPICAL_GROUP = 30


@dataclass(frozen=True)
class Bands:
    """The ``edges`` of one attribute's bands, and their ``names``.

    ``are_automatic`` says that they are the attribute's quartiles, and not the user's choice.
    """

    edges: tuple[float, ...]
    names: tuple[str, ...]
    are_automatic: bool = False

    def cut(self, column: Column) -> Column:
        values = _numbers(column)
        edges = _as_stored(np.array(self.edges), column.values.dtype)
        codes = np.where(np.isnan(values), -1, range_codes(edges, values))
        # A band that holds nobody is no group, as with the outer edges that pandas.cut wants.
        codes, is_used = without_unused(codes, len(self.names))
        stored = np.array([*compress(self.names, is_used), None], dtype=object)
        return Column(column.argument, column.name, stored, codes, list(self.names))

    def refuse_code_for_unknown(self, column: Column) -> None:
        """Refuse a value such as an age of -1, whose people would dilute their band's gap."""
        values = _numbers(column)
        for code in codes_for_unknown(values):
            band = np.searchsorted(self.edges, code, "right")
            real = values[(values != code) & ~np.isnan(values)]
            n_coded = np.count_nonzero(values == code)
            n_real = np.count_nonzero(range_codes(self.edges, real) == band)
            if n_real and n_coded >= LEAST_SHARE_CODED * n_real:
                raise ValueError(
                    f"{column} is {code:g} on {n_coded:,} rows, which looks like a code for "
                    "unknown. Those rows would count as "
                    f'{self.names[band]!r}. Replace the code with NaN and pass nan_policy="omit", '
                    f"or give it a band of its own with an edge at {max(code, 0):g} in bands."
                )


def _numbers(column: Column) -> Floats:
    """The values of a column that has bands. Its numbers may be stored as text."""
    if (values := as_floats(column.values)) is not None:
        return values
    codes, levels = column.cleaned().factorize(len(column.values))
    numbers = np.full(len(levels) + 1, np.nan)
    for position, level in enumerate(levels):
        try:
            numbers[position] = float(str(level))
        except ValueError:
            raise ValueError(
                f"bands names {column.name!r}, but that column does not hold numbers: it has "
                f"{level!r}. If that stands for unknown, replace it with NaN."
            ) from None
    return numbers[codes]


def read_bands(bands: Any) -> dict[str, tuple[float, ...]]:
    """A user's ``bands``: by a column's name, the lowest value of each band but the first."""
    if not isinstance(bands, Mapping | None):
        raise ValueError(
            f'bands must be a dict by attribute, as in {{"age": [40]}}; got {bands!r}.'
        )
    return {str(name): _checked(edges, str(name)) for name, edges in (bands or {}).items()}


def band_attributes(
    rows: RowInputs, given: Mapping[str, tuple[float, ...]], *, automatically: bool
) -> tuple[RowInputs, dict[str, Bands]]:
    """The rows with their numeric attributes in bands, and those bands by attribute.

    With ``automatically``, other attributes with many numbers are cut at their quartiles.
    """
    names = column_names(rows.sensitive)
    if not set(given) <= set(names):
        raise ValueError(f"bands names {list(given)}, but the attributes are {list(names)}.")
    columns = []
    found = {}
    caveats = list(rows.caveats)
    for name, column in zip(names, rows.sensitive, strict=True):
        values = None
        if name in given:
            values = _numbers(column)
        elif automatically and _has_many_values(column):
            values = as_floats(column.values)
        elif _has_many_values(column):
            caveats += _unbanded_caveats(name, column, rows.design.counts)
        if values is not None:
            edges = given.get(name) or _quartiles(values, rows.design.counts, column.values.dtype)
            labels = band_names(np.array(edges), values)
            found[name] = Bands(tuple(map(float, edges)), tuple(labels), name not in given)
            found[name].refuse_code_for_unknown(column)
        columns.append(found[name].cut(column) if name in found else column)
    return replace(rows, sensitive=columns, caveats=tuple(caveats)), found


def _unbanded_caveats(name: str, column: Column, counts: Ints | None) -> list[Caveat]:
    """Warn if a column such as age makes so many small groups that a real gap would be missed."""
    values = as_floats(column.values)
    if values is None:
        return []
    is_known = ~np.isnan(values)
    codes = np.unique(values[is_known], return_inverse=True)[1]
    sizes = np.bincount(codes, None if counts is None else counts[is_known])
    if np.median(sizes) >= _FEWEST_IN_TYPICAL_GROUP:
        return []
    text = (
        f"Each number in {plain_name(name)} is treated as a group. Most of these groups are too "
        "small to show even a wide gap. If it is a quantity such as age, cut it, as in "
        f'bands={{"{name}": [{np.nanmedian(values):g}]}}. If the numbers name categories, '
        "pass them as text."
    )
    return [Caveat(text, FairnessWarning, "unbanded")]


def band_notes(bands: Mapping[str, Bands]) -> list[Caveat]:
    advice = " The bands argument sets them. If its values are codes, pass them as text."
    return [
        Caveat(
            f"{plain_name(name)} is numeric, so it was cut into bands: {'; '.join(own.names)}."
            + (advice if own.are_automatic else "")
        )
        for name, own in bands.items()
    ]


def refuse_probabilities_as_groups(rows: RowInputs, banded: Collection[str]) -> None:
    """Refuse probabilities of groups, which as bands or as names would give a false verdict."""
    names = column_names(rows.sensitive)
    columns = [
        column
        for name, column in zip(names, rows.sensitive, strict=True)
        if column.is_definite and name not in banded
    ]
    if are_group_probabilities([column.stored for column in columns]):
        raise ValueError(
            f"{columns[0].argument} looks like a table of probabilities, with a column for each "
            'group. Pass it as GroupProbabilities(table, name="race").'
        )
    for column in filter(_has_many_values, columns):
        values = as_floats(column.values)
        if values is not None and np.nanmin(values) >= 0 and np.nanmax(values) <= 1:
            raise ValueError(
                f"{column} holds fractions between 0 and 1. If they are the probability p of a "
                'group, pass GroupProbabilities({"in it": p, "others": 1 - p}). If they are a '
                "measured share, give its edges in bands."
            )


def _has_many_values(column: Column) -> bool:
    if not column.is_definite:
        return False
    if column.codes is not None:  # Text, or categories that the user has declared.
        return False
    try:
        column.factorize(MOST_CODES)
    except TooManyLevelsError:
        return True
    return False


def _checked(edges: Any, name: str) -> tuple[float, ...]:
    values = np.atleast_1d(edges)
    is_valid = values.ndim == 1 and len(values) > 0 and values.dtype.kind in "iuf"
    if not (is_valid and np.isfinite(values).all() and (np.diff(values) > 0).all()):
        raise ValueError(f"bands[{name!r}] must be increasing, finite numbers; got {edges!r}.")
    return tuple(values.astype(np.float64).tolist())


def _as_stored(edges: Floats, dtype: np.dtype[Any]) -> Floats:
    """The edges in a column's own precision. A float32 0.7 lies just under the float64 one."""
    return edges.astype(dtype).astype(np.float64) if dtype.kind == "f" else edges


def _quartiles(values: Floats, counts: Ints | None, dtype: np.dtype[Any]) -> Floats:
    """Edges at observed values, rounded where that leaves them distinct. No band is empty."""
    known = np.isfinite(values) if counts is None else np.isfinite(values) & (counts > 0)
    distinct, codes = np.unique(values[known], return_inverse=True)
    below = np.cumsum(np.bincount(codes, None if counts is None else counts[known]))
    # Where most rows share the lowest value, as with zeros, the next value starts a band.
    ranks = below.searchsorted(np.array([0.25, 0.5, 0.75]) * below[-1], "right")
    edges = np.unique(distinct[np.clip(ranks, 1, len(distinct) - 1)])
    rounded = np.array([float(f"{edge:.4g}") for edge in edges])
    sizes = np.diff(distinct.searchsorted([distinct[0], *_as_stored(rounded, dtype), np.inf]))
    return rounded if (sizes > 0).all() else edges


def band_names(edges: Floats, values: Floats) -> list[str]:
    """Such as "30 to 59" if all values and edges are whole, and otherwise "30 to under 60"."""

    def text(value: float) -> str:
        return f"{value:.15g}"

    are_whole = (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0).all() and not (edges % 1).any()
    middle = [
        f"{text(low)} to {text(high - 1)}" if are_whole else f"{text(low)} to under {text(high)}"
        for low, high in pairwise(edges)
    ]
    return [f"under {text(edges[0])}", *middle, f"{text(edges[-1])} and over"]
