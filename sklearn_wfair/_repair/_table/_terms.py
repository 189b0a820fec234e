"""The parts of a table: a column's bins, or a grouping's groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, warn_about
from sklearn_wfair._inputs import (
    MAX_GROUPS,
    plain_name,
    plain_value,
    position_of,
    read_grouping,
    spelling_key,
)
from sklearn_wfair._repair._table._bins import Bins
from sklearn_wfair._repair._table._rows import NewRows
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# A batch has far more missing or unseen values if their share is over twice that of the fit, by at
# least this much and by this many standard errors.
_MORE_UNUSUAL = 0.1
_CLEAR_Z = 5.0
# Fewer rows than this are not looked at.
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class ColumnTerm:
    """One column of X. In the fit, these shares of people had an unlisted or a missing value."""

    name: str
    bins: Bins
    usual_shares: tuple[float, float]

    @property
    def size(self) -> int:
        return self.bins.size

    @property
    def names(self) -> tuple[str]:
        return (self.name,)

    def look_up(self, amounts: Floats, rows: NewRows) -> Floats:
        # Each tier has the same bins.
        if self.name not in rows.entries:
            try:
                rows.entries[self.name] = self._positions(rows)
            except TypeError as error:
                raise ValueError(f"X's column {self.name!r} was fitted with {error}.") from None
            if rows.n_rows >= _FEWEST_ROWS:
                warn_about(self._unusual_values(rows.entries[self.name]))
        points: Floats = amounts.take(rows.entries[self.name], axis=0)
        return points

    def _unusual_values(self, positions: Ints) -> list[Caveat]:
        counts = np.bincount(positions, minlength=self.size)
        shares = counts[self.bins.n_ordered :][::-1] / len(positions)
        caveats = []
        kinds = "no value", "a value that the rule does not list"
        for kind, share, usual in zip(kinds, shares, self.usual_shares[::-1], strict=False):
            error = np.sqrt((usual * (1 - usual) + 1 / len(positions)) / len(positions))
            if share - usual > max(usual + _MORE_UNUSUAL, _CLEAR_Z * error):
                text = (
                    f"{share:.0%} of these rows have {kind} in X's column {self.name!r}, far more "
                    "than in the fit. If the column has changed, the decisions are not those that "
                    "were certified."
                )
                caveats.append(Caveat(text, FairnessWarning, "unusual_values"))
        return caveats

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
        return np.asarray(amounts[self.entries(rows)])

    def entries(self, rows: NewRows) -> Ints:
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
        return np.asarray(positions)
