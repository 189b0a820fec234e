"""The parts of a table: a column's bins, or a grouping's groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, warn_about
from sklearn_wfair._inputs import MAX_GROUPS, plain_name, position_of, read_grouping, spelling_key
from sklearn_wfair._repair._table._bins import Bins, Categories, plain_value
from sklearn_wfair._repair._table._rows import NewRows
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# Among this many rows, some should hold one of a column's common categories.
_ENOUGH_ROWS = 100


@dataclass(frozen=True)
class ColumnTerm:
    """One column of X."""

    name: str
    bins: Bins

    @property
    def size(self) -> int:
        return self.bins.size

    def look_up(self, amounts: Floats, rows: NewRows) -> Floats:
        try:
            positions = self._positions(rows)
        except TypeError as error:
            raise ValueError(f"X's column {self.name!r} was fitted with {error}.") from None
        if rows.n_rows >= _ENOUGH_ROWS and isinstance(self.bins, Categories):
            self._warn_if_respelled(self.bins, int(np.min(positions)))
        return amounts.take(positions, axis=0)

    def _warn_if_respelled(self, bins: Categories, first_position: int) -> None:
        if first_position < len(bins.values):
            return
        text = (
            f"No row of X's column {self.name!r} holds a value that the rule knows, such as "
            f"{bins.values[0]!r}. If they are now spelled otherwise, the decisions are not those "
            "that were certified."
        )
        warn_about([Caveat(text, FairnessWarning)])

    def _positions(self, rows: NewRows) -> Ints | list[int]:
        if rows.as_lists is None:
            return self.bins.positions(rows.column(self.name))
        column = rows.position(self.name)
        return [self.bins.position(row[column]) for row in rows.as_lists]


@dataclass(frozen=True)
class GroupTerm:
    """A grouping by one sensitive column or several, with a last entry for a missing group.

    Each of ``groups`` has a plain value for each of ``names``.
    """

    names: tuple[str, ...]
    groups: tuple[tuple[Any, ...], ...]

    @property
    def size(self) -> int:
        return len(self.groups) + 1

    def _position(self, group: Any) -> int | None:
        """A group's entry, in any spelling. Blank text is missing."""
        key = self.key(group)
        return self.size - 1 if "" in spelling_key(key) else position_of(key, self.groups)

    def key(self, group: Any) -> tuple[Any, ...]:
        """A group's name as it stands in ``groups``."""
        return tuple(map(plain_value, group if len(self.names) > 1 else [group]))

    def look_up(self, amounts: Floats, rows: NewRows) -> Floats:
        columns = [rows.group_column(name) for name in self.names]
        grouping = read_grouping(columns, MAX_GROUPS, "")[0]
        found = [self._position(name) for name in grouping.names]
        if None in found:
            unseen = [plain_name(name) for name in grouping.names if self._position(name) is None]
            raise ValueError(
                f"{columns[0]} holds the group(s) {listing(unseen)}, which fit never saw, so the "
                "repair has no threshold for them."
            )
        # The code of a missing group is -1, which picks the last entry.
        positions = np.array([*found, self.size - 1])[grouping.codes]
        n_missing = np.count_nonzero(positions == self.size - 1)
        if n_missing and not rows.group_layout.allows_missing:
            raise ValueError(
                f'{columns[0]} has {n_missing} missing value(s). With nan_policy="omit", such rows '
                "get no points for their group."
            )
        return np.asarray(amounts[positions])
