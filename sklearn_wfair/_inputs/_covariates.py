"""Covariates: the columns on which people are alike, as numbers and categories."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs._columns import Column, column_names, read_columns
from sklearn_wfair._inputs._feature_columns import NAME_OF_IDENTIFIER, FeatureColumn, SourceColumn
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair.exceptions import FairnessWarning

MAX_COVARIATES = 100
# A column with fewer distinct values than this is never taken for an identifier or for codes.
_FEWEST_CODES = 50
# Whole numbers that repeat, and fill their range, are codes from this many values on.
_FEWEST_UNNAMED_CODES = 120
_FILLS_RANGE = 0.9
_CONSTANT = "constant"


@dataclass(frozen=True)
class Covariate:
    """``codes`` is each row's position among the sorted ``levels``, or -1 where it is missing.

    ``bits`` depends on the value alone. Numbers that look like codes are both numbers and a
    category.
    """

    name: str
    levels: Array
    codes: Ints
    bits: Array
    is_number: bool
    is_category: bool

    def take(self, rows: Ints | Bools) -> "Covariate":
        return replace(self, codes=self.codes[rows], bits=self.bits[rows])


def read_covariates(covariates: Any, counts: Ints | None) -> tuple[list[Covariate], list[Caveat]]:
    """Read the usable columns, and note those that are left out."""
    columns = read_columns(covariates, "covariates")
    if len(columns) > MAX_COVARIATES:
        raise ValueError(f"covariates has {len(columns):,} columns; the limit is {MAX_COVARIATES}.")
    usable = []
    left_out = []
    has_lost_information = False
    for name, column in zip(column_names(columns), columns, strict=True):
        source = SourceColumn(name, 0, _durations_as_days(column.cleaned()))
        read = source.read()
        if read.kind == "other":
            raise ValueError(f"{column} mixes text with numbers, or holds lists. Give it one type.")
        sizes = np.bincount(read.codes + 1, counts)
        if reason := _why_unusable(read, sizes):
            left_out.append(f"{name!r} ({reason})")
            has_lost_information |= reason != _CONSTANT
            continue
        is_number = read.kind == "number"
        is_category = not is_number or _are_codes(read, sizes[1:])
        usable.append(
            Covariate(name, read.levels, read.codes, source.bits(), is_number, is_category)
        )
    if covariates is not None and not usable:
        raise ValueError(
            f"No column of covariates can be adjusted for: {listing(left_out) or 'it has none'}."
        )
    text = f"Left out of the covariates: {listing(left_out, MAX_COVARIATES)}."
    # The user meant the gap to be adjusted for it, and without it the verdict may be another.
    category = FairnessWarning if has_lost_information else None
    return usable, [Caveat(text, category, "unused_covariates")] if left_out else []


def _durations_as_days(column: Column) -> Column:
    values = column.values
    if values.dtype == object:
        is_known = ~column.missing
        if not is_known.any() or not all(isinstance(v, timedelta) for v in values[is_known]):
            return column
        durations = np.full(len(values), "NaT", "timedelta64[us]")
        durations[is_known] = values[is_known]
        values = durations
    if values.dtype.kind != "m":
        return column
    return Column(column.argument, column.name, values / np.timedelta64(1, "D"))


def _why_unusable(column: FeatureColumn, sizes: Array) -> str:
    """``sizes`` counts the people without a value, and then those with each."""
    if np.count_nonzero(sizes) < 2:
        return _CONSTANT
    if column.kind == "date":
        return "dates; to adjust for time, pass a year or a duration"
    if (
        len(column.levels) < _FEWEST_CODES
        or np.count_nonzero(sizes[1:] == 1) <= sizes[1:].sum() / 2
    ):
        return ""
    if column.kind == "category":
        return "an identifier"
    is_running = sizes[1:].max() == 1 and _fills_its_range(column.levels)
    is_named = NAME_OF_IDENTIFIER.fullmatch(column.name)
    return "an identifier" if _are_whole(column.levels) and (is_running or is_named) else ""


def _are_codes(column: FeatureColumn, sizes: Array) -> bool:
    levels = column.levels
    if len(levels) < _FEWEST_CODES or not _are_whole(levels):
        return False
    are_many = len(levels) >= _FEWEST_UNNAMED_CODES and sizes.min() > 1
    return bool(
        NAME_OF_IDENTIFIER.fullmatch(column.name) or (are_many and _fills_its_range(levels))
    )


def _are_whole(levels: Array) -> bool:
    return bool((levels == np.floor(levels)).all())


def _fills_its_range(levels: Array) -> bool:
    return bool(len(levels) >= _FILLS_RANGE * np.ptp(levels))
