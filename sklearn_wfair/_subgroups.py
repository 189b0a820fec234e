"""Which rows a rate criterion compares, and the tables that describe them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, warn_about
from sklearn_wfair._inputs import Grouping, plain_name
from sklearn_wfair._typing import Array, Bools, Floats, Ints, Table
from sklearn_wfair.calibration import compare_pairs, rate_interval
from sklearn_wfair.exceptions import FairnessWarning
from sklearn_wfair.projection import Counts

MAX_SUBGROUPS = 20_000


@dataclass(frozen=True)
class Subgroups:
    """The (stratum, group) pairs that have rows.

    ``cell`` is ``2 * subgroup + selected`` for each row, or twice the number of subgroups for a
    row that the criterion ignores. ``groups`` and ``controls`` have a code for each subgroup.
    ``place`` is each subgroup's position in ``stratum_names``, which lists empty strata too.
    """

    counts: Counts
    cell: Ints
    groups: Grouping
    controls: Grouping | None
    place: Ints
    stratum_names: list[str]

    @classmethod
    def from_rows(
        cls,
        selected: Bools,
        groups: Grouping,
        controls: Grouping | None,
        control_names: list[str],
        by_label: dict[str, Bools],
    ) -> "Subgroups":
        """``by_label`` names the compared labels and marks their rows; empty means all rows."""
        labels, n_groups = list(by_label) or [""], max(len(groups.names), 1)
        names = [
            ", ".join(filter(None, [label, control])) or "all"
            for control in control_names
            for label in labels
        ]
        key = groups.codes * np.int32(2) + selected
        if controls:
            key += controls.codes * (2 * len(labels) * n_groups)
        ignored = 2 * len(names) * n_groups
        marks = list(by_label.values())
        if len(marks) == 2:
            key += marks[1] * np.int32(2 * n_groups)
        elif marks:
            key = np.where(marks[0], key, ignored)

        sizes = np.bincount(key, minlength=ignored)[:ignored].reshape(-1, 2)
        present = np.flatnonzero(sizes.sum(axis=1))
        if len(present) > MAX_SUBGROUPS:
            raise ValueError(
                f"The groups and control values form {len(present):,} combinations; at most "
                f"{MAX_SUBGROUPS:,} can be compared. Bin them more coarsely."
            )
        # Narrow integers let NumPy sort the rows by cell in linear time.
        unused = 2 * len(present)
        cell_of_key = np.full(ignored + 2, unused, dtype=np.min_scalar_type(unused))
        cell_of_key.reshape(-1, 2)[present] = np.arange(unused).reshape(-1, 2)
        place, group = np.divmod(present, n_groups)
        stratum = np.unique(place, return_inverse=True)[1]
        return cls(
            counts=Counts(stratum, sizes[present].sum(axis=1), sizes[present, 1]),
            cell=cell_of_key[key],
            groups=Grouping(group, groups.names),
            controls=controls and Grouping(place // len(labels), controls.names),
            place=place,
            stratum_names=names,
        )

    @property
    def is_compared(self) -> Bools:
        """Whether each subgroup has another group beside it in its stratum."""
        return self.counts.n_groups[self.counts.stratum] > 1

    def never_compared(self) -> list[str]:
        """Groups that, for some label, are compared under no control value."""
        n_labels = len(self.stratum_names) // (len(self.controls.names) if self.controls else 1)
        seen = np.zeros((n_labels, len(self.groups.names)), dtype=bool)
        seen[self.place[self.is_compared] % n_labels, self.groups.codes[self.is_compared]] = True
        return [plain_name(self.groups.names[group]) for group in np.flatnonzero(~seen.all(axis=0))]

    def absences(self) -> list[Caveat]:
        """A note naming the groups that have no rows in some stratum."""
        absent = np.ones((len(self.stratum_names), len(self.groups.names)), dtype=bool)
        absent[self.place, self.groups.codes] = False
        described = []
        for group in np.flatnonzero(absent.any(axis=0)):
            strata = np.flatnonzero(absent[:, group])
            where = self.stratum_names[strata[0]] if len(strata) == 1 else f"{len(strata)} strata"
            described.append(f"{plain_name(self.groups.names[group])} ({where})")
        text = (
            f"Left out of a stratum for having no rows, and so no rate: {listing(described, 25)}."
        )
        return [Caveat(text)] if described else []

    def row_groups(self) -> Grouping:
        """Each row's group, or -1 where the criterion ignores the row."""
        return Grouping(np.append(self.groups.codes, -1)[self.cell >> 1], self.groups.names)

    def by_group(self, fair_rate: Floats, alpha: float) -> Table:
        low, high = rate_interval(self.counts.selected, self.counts.size, alpha)
        return self._identify(np.arange(len(low))) | {
            "n": self.counts.size.copy(),
            "n_selected": self.counts.selected.copy(),
            "rate": self.counts.rate,
            "ci_low": low,
            "ci_high": high,
            "fair_rate": fair_rate.copy(),
        }

    def pairwise(self, reference: Any, alpha: float) -> Table:
        by_rate = isinstance(reference, str) and reference in ("highest", "lowest")
        base = self._extreme(reference) if by_rate else self._named(reference)
        base = base[self.counts.stratum]
        group = np.flatnonzero((base >= 0) & (base != np.arange(len(base))))
        base = base[group]
        return (
            self._identify(group)
            | {"reference": self.groups.name_array()[self.groups.codes[base]]}
            | compare_pairs(self.counts, group, base, alpha, chosen_from_data=by_rate)
        )

    def _extreme(self, which: str) -> Ints:
        """Each stratum's subgroup with the highest or lowest rate; the largest, among ties."""
        rate = self.counts.rate * (-1 if which == "highest" else 1)
        return np.lexsort([-self.counts.size, rate, self.counts.stratum])[self.counts.first]

    def _named(self, reference: Any) -> Ints:
        """Each stratum's subgroup of that group, or -1."""
        names = self.groups.names
        if isinstance(reference, list | tuple):
            reference = reference[0] if len(reference) == 1 else tuple(reference)
        if reference not in names:
            raise ValueError(
                f'reference must be "highest", "lowest" or one of the groups '
                f"{listing([plain_name(name) for name in names])}; got {reference!r}."
            )
        own = np.flatnonzero(self.groups.codes == names.index(reference))
        base = np.full(len(self.counts.first), -1)
        base[self.counts.stratum[own]] = own
        if lacking := np.sum(base < 0):
            text = f"The reference {plain_name(reference)} has no rows in {lacking} of the strata."
            warn_about([Caveat(text, FairnessWarning)])
        return base

    def _identify(self, subgroups: Ints) -> Table:
        names: Array = np.array(self.stratum_names, dtype=object)
        table = {"stratum": names[self.place[subgroups]]}
        if self.controls:
            table["control"] = self.controls.name_array()[self.controls.codes[subgroups]]
        return table | {"group": self.groups.name_array()[self.groups.codes[subgroups]]}
