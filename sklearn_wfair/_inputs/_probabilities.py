"""Groups that are known only as probabilities, as BISG gives them for race."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._indexes import pandas_index, refuse_reordered
from sklearn_wfair._inputs._levels import (
    factorize,
    is_missing,
    means_unknown,
    position_of,
    spelling_key,
)
from sklearn_wfair._typing import Array, Bools, Floats, Ints

MAX_PROBABILITY_GROUPS = 60
# Rounding to two decimals moves each probability by up to this, and a row's sum by their total.
_ROUNDING_PER_GROUP = 0.005
_LEAST_ALLOWANCE = 0.02
_SINGLE_PRECISION = 1e-6
_PERCENT = 100
# If more rows than this share have another sum, the table as a whole is wrong.
_MOST_WITH_OTHER_SUM = 0.5
# So many rows are enough to recognise a table of probabilities.
_SAMPLE = 1000


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GroupProbabilities:
    """Each row's probability of being in each group, for groups that were not recorded.

    Use it when groups are estimated, as race may be from surnames and addresses. Pass it as
    ``sensitive_features``, alone or as one entry of a dict of attributes. If some rows' groups are
    ``known``, a verdict holds even if the probabilities are wrong. If none are, no verdict is
    "satisfied" and no repair is certified.

    Parameters
    ----------
    frame : data frame, dict of columns or array-like of shape (n, k)
        A column for each of 2 to 60 groups, named after it. Each row adds up to 1, apart from
        rounding. A row counts as unmatched, and follows ``nan_policy``, if it has a missing value,
        has another sum, or gives the same value to all of three or more groups.
    name : str, default="race"
        The attribute's name in reports. In a dict of attributes, the key is used instead.
    known : array-like of shape (n,), optional
        Each row's recorded group, or a missing value if there is none. The rows that have one must
        be a random sample, although the chance of being in it may depend on the probabilities and
        the decision.

    Attributes
    ----------
    groups : list
        The groups' names.
    probabilities : ndarray of shape (n, k)
        A copy of the table, whose rows add up to exactly 1. Unmatched rows are NaN.
    shape : tuple of int
        The numbers of rows and of groups.

    Examples
    --------
    >>> race = GroupProbabilities({"white": [0.9, 0.25], "black": [0.11, 0.75]})
    >>> race.groups, race.probabilities.round(2).tolist()
    (['white', 'black'], [[0.89, 0.11], [0.25, 0.75]])
    """

    name: str
    groups: list[Any]
    probabilities: Floats
    # A pandas index, which is checked against those of the other arguments.
    index: Any
    _known: Ints | None
    _has_other_sum: Bools

    def __init__(self, frame: Any, name: str = "race", known: Any = None) -> None:
        if not isinstance(name, str):
            raise ValueError(f"name must be text; got {name!r}.")
        groups, values = _read_table(frame)
        indexes = {"frame": _common_index(frame), "known": pandas_index(known)}
        refuse_reordered(indexes)
        probabilities, has_other_sum = _normalized(values, groups)
        vars(self).update(
            name=name,
            groups=groups,
            probabilities=probabilities,
            index=indexes["known"] if indexes["frame"] is None else indexes["frame"],
            _known=None if known is None else _read_known(known, groups, len(values)),
            _has_other_sum=has_other_sum,
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of groups."""
        return self.probabilities.shape

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, rows: Any) -> "GroupProbabilities":
        """Some rows, by position, as cross-validation takes them."""
        rows = rows[0] if isinstance(rows, tuple) else rows
        if np.ndim(rows) == 0 and not isinstance(rows, slice):
            raise no_definite_group(self.name)
        part = copy.copy(self)
        for name in ("probabilities", "index", "_known", "_has_other_sum"):
            if (values := vars(self)[name]) is not None:
                vars(part)[name] = values[rows]
        return part

    def __array__(self, *args: Any, **kwargs: Any) -> Floats:
        raise no_definite_group(self.name)

    def __repr__(self) -> str:
        return f"GroupProbabilities(name={self.name!r}, groups={self.groups}, n_rows={len(self)})"


def no_definite_group(name: Any) -> ValueError:
    return ValueError(
        f"{name!r} is given as GroupProbabilities, but this needs a definite group for each row. "
        'Probabilities work for the rate criteria and "mean_score_parity", and for repairs that '
        "read no group. In place of a monitor, run FairnessReview on each period."
    )


def _read_table(frame: Any) -> tuple[list[Any], Floats]:
    """The groups' names, and a copy of the values with a contiguous column for each."""
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    columns: dict[Any, Array]
    if isinstance(table, nw.DataFrame):
        columns = {series.name: series.to_numpy() for series in table.iter_columns()}
    elif isinstance(frame, Mapping):
        columns = {group: np.asarray(values) for group, values in frame.items()}
    elif np.ndim(frame) == 2:
        columns = dict(enumerate(np.asarray(frame).T))
    else:
        columns = {}
    if not 2 <= len(columns) <= MAX_PROBABILITY_GROUPS:
        raise ValueError(
            f"GroupProbabilities needs a table with a column for each of 2 to "
            f"{MAX_PROBABILITY_GROUPS} groups; got {len(columns)} in a {type(frame).__name__}. For "
            "one group's probability p, pass the two columns p and 1 - p."
        )
    lengths = {np.shape(values) for values in columns.values()}
    if len(lengths) > 1 or len(min(lengths)) != 1 or min(lengths) == (0,):
        raise ValueError("GroupProbabilities needs columns of one length, with at least one row.")
    values = np.empty((len(columns), *min(lengths)))
    for position, (group, column) in enumerate(columns.items()):
        values[position] = _as_numbers(column, group)
    return list(columns), values.T


def _read_known(known: Any, groups: list[Any], n_rows: int) -> Ints:
    """Give each row's position among the groups, or -1."""
    values = np.asarray(known, dtype=object)
    if values.shape != (n_rows,):
        raise ValueError(
            f"known must have one value for each of {n_rows:,} rows; got shape {values.shape}."
        )
    codes, names = factorize(values, n_rows)
    positions = [position_of(name, groups) for name in names]
    is_blank = [spelling_key(name) == "" or means_unknown(name) for name in names]
    if unlisted := [
        repr(n)
        for n, at, blank in zip(names, positions, is_blank, strict=True)
        if at is None and not blank
    ]:
        raise ValueError(
            f"known holds {listing(unlisted)}, but the probabilities' columns are {groups}. Give "
            "those groups a column, or rename them to the one that they belong to."
        )
    return np.array([*(-1 if at is None else at for at in positions), -1])[codes]


def _common_index(frame: Any) -> Any:
    """The pandas index of a frame, or of the series in a dict; None if there is none."""
    if not isinstance(frame, Mapping):
        return pandas_index(frame)
    indexes = {f"The column {group!r}": pandas_index(values) for group, values in frame.items()}
    refuse_reordered(indexes)
    return next((index for index in indexes.values() if index is not None), None)


def _as_numbers(column: Array, group: Any) -> Array:
    if column.dtype.kind in "biuf":
        return column
    if column.dtype == object and all(isinstance(v, Number) or is_missing(v) for v in column):
        return np.array([np.nan if is_missing(value) else float(value) for value in column])
    raise ValueError(
        f"The column {group!r} of GroupProbabilities does not hold numbers. If it is an "
        "identifier, a name or a place, drop it and keep a column for each group."
    )


def _normalized(values: Floats, groups: list[Any]) -> tuple[Floats, Bools]:
    """Divide the rows by their sums, in place, and mark those whose sum is too far from 1."""
    lowest = np.fmin.reduce(values, axis=0)
    if (lowest < 0).any():
        names = listing([repr(groups[at]) for at in np.flatnonzero(lowest < 0)])
        raise ValueError(
            f"GroupProbabilities has negative values in {names}. If one stands for no match, "
            "make it NaN."
        )
    total = values.sum(axis=1)
    total[total == 0] = np.nan
    if np.isnan(total).all():
        empty = [repr(groups[at]) for at in np.flatnonzero(np.isnan(lowest))]
        cause = f" The column(s) {listing(empty)} are empty." if empty else ""
        raise ValueError(f"No row of GroupProbabilities has all its probabilities.{cause}")
    allowance = _allowance(len(groups))
    is_off = np.abs(total - 1) > allowance
    if is_off.mean() > _MOST_WITH_OTHER_SUM or np.nanmax(values) > 1 + allowance:
        raise ValueError(_why_not_probabilities(values, groups, total, is_off, allowance))
    total[is_off] = np.nan
    # Some tools write equal shares where they find no match. With two groups that may be meant.
    if len(groups) > 2 and not (is_even := np.ptp(values, axis=1) < _SINGLE_PRECISION).all():
        total[is_even] = np.nan
    values /= total[:, None]
    return values, is_off


def _allowance(n_groups: int) -> float:
    """How far from 1 a row of rounded probabilities may add up to."""
    return max(_ROUNDING_PER_GROUP * n_groups, _LEAST_ALLOWANCE) + _SINGLE_PRECISION


def _why_not_probabilities(
    values: Floats, groups: list[Any], total: Floats, is_off: Bools, allowance: float
) -> str:
    if abs(np.nanmedian(total) / _PERCENT - 1) <= allowance and np.nanmax(values) <= _PERCENT:
        return "GroupProbabilities' rows add up to 100, as percentages do. Divide them by 100."
    too_large = np.flatnonzero(np.fmax.reduce(values, axis=0) > 1 + allowance)
    if len(too_large):
        names = listing([repr(groups[at]) for at in too_large])
        return (
            f"GroupProbabilities has values above 1 in {names}. Drop any column of identifiers, "
            "and divide percentages by 100."
        )
    first = int(is_off.argmax())
    return (
        f"GroupProbabilities' rows must add up to 1, but {is_off.sum():,} do not, such as the one "
        f"at position {first}, with {total[first]:.4g}. "
        "Give every group a column, and no more. Round to no fewer than two decimals."
    )


def are_group_probabilities(columns: list[Array]) -> bool:
    """Whether some of these columns, taken together, look like probabilities of groups."""
    floats = [column[:_SAMPLE] for column in columns if column.dtype.kind == "f"]
    shares = [each for each in floats if not ((each < 0) | (each > 1)).any()]
    if len(shares) < 2:
        return False
    values = np.column_stack(shares)
    total = values.sum(axis=1)
    matched = total > 0
    allowance = _allowance(len(shares))
    is_fractional = ((values > 0) & (values < 1)).any()
    return bool(is_fractional and matched.any() and (np.abs(total[matched] - 1) <= allowance).all())
