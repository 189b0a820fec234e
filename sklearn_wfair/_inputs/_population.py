"""Who the rows are: their groups or attribute, their control values, and what is missing."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs._columns import Column
from sklearn_wfair._inputs._groups import Grouping, read_grouping
from sklearn_wfair._inputs._levels import missing_rows
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair.exceptions import FairnessWarning

MAX_GROUPS = 1_000
MAX_CONTROL_VALUES = 10_000


@dataclass(frozen=True)
class Population:
    """``sensitive`` is groups for a rate criterion, and raw values for a moment criterion."""

    sensitive: Grouping | Array
    controls: Grouping | None
    known: Bools
    sensitive_names: tuple[str, ...]
    control_names: tuple[str, ...]
    caveats: tuple[Caveat, ...]

    def take(self, rows: Ints | Bools) -> "Population":
        """Keep these rows. Groups that lose all theirs stay named, so that a note can say so."""
        sensitive = self.sensitive
        return replace(
            self,
            sensitive=sensitive.take(rows) if isinstance(sensitive, Grouping) else sensitive[rows],
            controls=self.controls and self.controls.take(rows),
            known=self.known[rows],
        )


def read_population(
    sensitive: list[Column], controls: list[Column], *, as_groups: bool, nan_policy: str
) -> Population:
    if not sensitive:
        raise ValueError("sensitive_features must have at least one column; got none.")
    values: Grouping | Array
    if as_groups:
        advice = 'Bin it, or use criterion="zero_covariance" for a continuous attribute.'
        values, codes, caveats = read_grouping(sensitive, MAX_GROUPS, advice)
        missing = [column_codes < 0 for column_codes in codes]
        if len(values.names) > max(10, len(values.codes) / 2):
            text = f"There are {len(values.names)} groups for {len(values.codes)} rows. {advice}"
            caveats.append(Caveat(text, FairnessWarning))
    else:
        values, caveats = _side_by_side(sensitive), []
        missing = [missing_rows(column.values) for column in sensitive]

    strata = None
    if controls:
        strata, codes, more = read_grouping(controls, MAX_CONTROL_VALUES, "Bin it.")
        missing += [column_codes < 0 for column_codes in codes]
        caveats += more

    for column, rows in zip(sensitive + controls, missing, strict=True):
        if nan_policy == "raise" and rows.any():
            raise ValueError(
                f"{column} has {rows.sum()} missing value(s) (None, NaN or NA). Fill them in, or "
                'pass nan_policy="omit" to leave those rows out.'
            )
    known = ~np.logical_or.reduce(missing)
    return Population(values, strata, known, _names(sensitive), _names(controls), tuple(caveats))


def _side_by_side(columns: list[Column]) -> Array:
    if len(columns) == 1:
        return columns[0].values
    numeric = all(column.values.dtype.kind in "biuf" for column in columns)
    return np.column_stack([c.values if numeric else c.values.astype(object) for c in columns])


def _names(columns: list[Column]) -> tuple[str, ...]:
    return tuple(
        str(column.name)
        if column.name is not None
        else column.argument + (f"[{position}]" if len(columns) > 1 else "")
        for position, column in enumerate(columns)
    )
