"""Whether a column reveals a group, under any name or coding.

It does if the group can be read from it on nearly every row, or if a value that 1% of people
hold moves the odds of a group a hundredfold. A column whose values only grow steadily likelier in
one group, as height does, is a proxy and does not count.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.special import bdtr

from sklearn_wfair._inputs import MOST_CODES, Grouping
from sklearn_wfair._repair._columns._binning import LEAST_SHARE, CountedColumn
from sklearn_wfair._typing import Bools, Floats, Ints

_ODDS_FACTOR = 100
# A value without a member of some group moves the odds infinitely far. It counts only if chance
# would produce so few members less often than this, among the hundreds of values that are tried.
_BEYOND_CHANCE = 1e-5
# "Nearly every row": errors are at most this share of those of always guessing the likelier
# answer. For two equal groups, that is 94% of the rows read right.
_MOST_ERRORS = 0.12
# A column with up to this share of those errors is a strong proxy: 85% read right.
_MOST_ERRORS_OF_PROXY = 0.3
# A smaller group than this could be set apart by chance.
_FEWEST_MEMBERS = 8
# Numbers that rarely repeat are read in up to this many ranges, each with at least so many rows.
_N_FINE_RANGES = 100
_ROWS_PER_RANGE = 10
# A gap between neighbouring values is wide if it spans this share of nearly all of them.
_WIDE_GAP = 0.05


# A tail that gives a group away is merged with its neighbours, up to these shares of the people.
_TAIL_SHARES = (0, 0.05, 0.15, 0.3)


def without_revealing_tails(
    counted: CountedColumn, groupings: dict[str, Grouping]
) -> CountedColumn | None:
    """A revealing number, clipped as little as makes it reveal nothing; None if that cannot be."""
    if counted.column.kind != "number" or _read_from(counted, groupings):
        return None
    for shares in sorted(product(_TAIL_SHARES, repeat=2), key=sum)[1:]:
        clipped = counted.clipped(*shares)
        if len(clipped.column.levels) > 1 and not revealed_by(clipped, groupings):
            return clipped
    return None


def revealed_by(
    counted: CountedColumn, groupings: dict[str, Grouping], proxied: list[str] | None = None
) -> list[str]:
    """The names of the attributes of which the column reveals some group.

    Passing the result of `strongly_proxied_by` saves time, since only those can be read by value.
    """
    if len(counted.column.levels) == 0:
        return []
    value_sets = list(_value_sets(counted))
    read = _read_from(counted, groupings, proxied)
    return [
        name
        for name, grouping in groupings.items()
        if name in read
        or any(_moves_the_odds(each, grouping, counted.people) for each in value_sets)
    ]


def _read_from(
    counted: CountedColumn, groupings: dict[str, Grouping], proxied: list[str] | None = None
) -> list[str]:
    suspects = {name: groupings[name] for name in (groupings if proxied is None else proxied)}
    by_value = _read_by_value(counted, suspects, _MOST_ERRORS) if suspects else []
    is_ordered = counted.column.kind in ("number", "date")
    return [
        name
        for name, grouping in groupings.items()
        if name in by_value or (is_ordered and _fills_a_range(counted, grouping))
    ]


def strongly_proxied_by(counted: CountedColumn, groupings: dict[str, Grouping]) -> list[str]:
    """The names of the attributes of which some group can be read from the column on most rows."""
    return _read_by_value(counted, groupings, _MOST_ERRORS_OF_PROXY)


def _read_by_value(
    counted: CountedColumn, groupings: dict[str, Grouping], most_errors: float
) -> list[str]:
    fine = _fine_values(counted)
    return [
        name
        for name, grouping in groupings.items()
        if _can_be_read(_cross_table(fine, grouping, counted.people), most_errors)
    ]


def _moves_the_odds(values: Ints, grouping: Grouping, people: Floats) -> bool:
    """Whether a value held by 1% of people moves the odds of some group a hundredfold."""
    table = _cross_table(values, grouping, people)
    total = table.sum()
    if not total:
        return False
    share = table.sum(axis=0) / total
    members = table[table.sum(axis=1) >= LEAST_SHARE * total]
    size = members.sum(axis=1, keepdims=True)
    others = size - members

    def is_scarce(few: Floats, many: Floats, chance: Floats) -> bool:
        has_moved = _ODDS_FACTOR * few * (1 - chance) <= many * chance
        value, group = np.nonzero(has_moved)
        tail = bdtr(few[value, group], size[value, 0].astype(np.int64), chance[group])
        return bool((tail < _BEYOND_CHANCE).any())

    return is_scarce(members, others, share) or is_scarce(others, members, 1 - share)


def _cross_table(values: Ints, grouping: Grouping, people: Floats) -> Floats:
    """People by value and group. Those without a group are left out."""
    width = len(grouping.names) + 1
    cell = values * np.intp(width) + (grouping.codes + 1)
    table = np.bincount(cell, people, (int(values.max()) + 1) * width)
    return np.asarray(table.reshape(-1, width)[:, 1:], dtype=np.float64)


def _of_rows(of_level: Ints | Bools, counted: CountedColumn) -> Ints:
    """From a code for each level to one for each row, with missing as a value of its own."""
    codes = np.append(of_level.astype(np.intp) + 1, 0)
    return np.asarray(codes[counted.column.codes])


def _fine_values(counted: CountedColumn) -> Ints:
    """Each row's exact value if values repeat, and otherwise its narrow range."""
    n_levels = len(counted.column.levels)
    n_rows = len(counted.people)
    if n_levels <= max(MOST_CODES, n_rows // 2):
        return counted.column.codes + 1
    n_ranges = np.clip(n_rows // _ROWS_PER_RANGE, 1, _N_FINE_RANGES)
    n_below = np.cumsum(counted.level_sizes) - counted.level_sizes
    return _of_rows((n_ranges * n_below / counted.people.sum()).astype(np.intp), counted)


def _value_sets(counted: CountedColumn) -> Iterator[Ints]:
    """The ways in which a column has values that many people hold."""
    column = counted.column
    sizes = counted.level_sizes
    # Each common value, and all rare ones together, as they share their points.
    is_common = sizes >= counted.least_size
    is_measure = column.kind == "number" and len(sizes) > MOST_CODES
    if is_measure:
        # One row with a large count is in one group, whatever it measures.
        is_common &= np.bincount(column.codes + 1, minlength=len(sizes) + 1)[1:] > 1
    if is_common.any() or column.codes.min() < 0:
        yield _of_rows(np.where(is_common, np.cumsum(is_common), 0), counted)
    if not is_measure:
        return
    # Stretches that wide gaps set apart, as with codes that have had noise added.
    levels = column.levels[np.isfinite(column.levels)]
    low, high = np.quantile(levels, [LEAST_SHARE, 1 - LEAST_SHARE])
    is_wide = np.diff(column.levels) > _WIDE_GAP * (high - low)
    if is_wide.any():
        yield _of_rows(np.append(0, np.cumsum(is_wide)), counted)


def _can_be_read(table: Floats, most_errors: float) -> bool:
    """Whether each person's value tells, by the others who hold it, if they are in some group."""
    members = table
    others = table.sum(axis=1, keepdims=True) - members
    errors = np.where(members - 1 <= others, members, 0) + np.where(others - 1 < members, others, 0)
    # For a group that holds most people, a value with no other holder is read as a member.
    is_majority = members.sum(axis=0) > others.sum(axis=0)
    is_alone = (members + others == 1) & is_majority
    n_errors = np.where(is_alone, others, errors).sum(axis=0)
    return _is_nearly_right(n_errors, members.sum(axis=0), table.sum(), most_errors)


def _fills_a_range(counted: CountedColumn, grouping: Grouping) -> bool:
    """Whether some group has one range nearly to itself, as a band of ages does."""
    is_known = (grouping.codes >= 0) & (counted.column.codes >= 0)
    known = slice(None) if is_known.all() else is_known
    level = counted.column.codes[known].astype(np.intp, copy=False)
    group = grouping.codes[known]
    people = counted.people[known]
    n_groups = len(grouping.names)
    n_levels = len(counted.column.levels)
    lowest = np.full(n_groups, n_levels)
    highest = np.full(n_groups, -1)
    np.minimum.at(lowest, group, level)
    np.maximum.at(highest, group, level)
    sizes = counted.level_sizes if is_known.all() else np.bincount(level, people, n_levels)
    n_below = np.append(0, np.cumsum(sizes))
    n_members = np.bincount(group, people, n_groups).astype(np.float64)
    n_others_inside = n_below[highest + 1] - n_below[lowest] - n_members
    # A group of a few rows with large counts has a narrow range whatever the column is.
    n_members[np.bincount(group, minlength=n_groups) < _FEWEST_MEMBERS] = 0
    return _is_nearly_right(n_others_inside, n_members, people.sum(), _MOST_ERRORS)


def _is_nearly_right(n_errors: Floats, n_members: Floats, total: float, most_errors: float) -> bool:
    smaller_side = np.minimum(n_members, total - n_members)
    is_read = (n_errors <= most_errors * smaller_side) & (smaller_side >= _FEWEST_MEMBERS)
    return bool(is_read.any())
