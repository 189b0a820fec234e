"""The rows counted once by control value, group, true class and decision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import Grouping
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair.criteria import confusion_codes


@dataclass(frozen=True)
class ConfusionTable:
    """A confusion matrix for each (control value, group) pair that has rows.

    ``people`` and ``mass`` have shape (pairs, 4), with a column for each confusion code.
    ``control`` and ``group`` are each pair's codes, sorted in that order.
    """

    people: Ints
    mass: Array
    control: Ints
    group: Ints
    _key: Ints  # For each row, 4 * (control * groups + group) + confusion code.
    _present: Ints
    _n_possible: int

    @classmethod
    def from_rows(
        cls,
        selected: Bools,
        positive: Bools | None,
        groups: Grouping,
        controls: Grouping | None,
        design: SampleDesign,
    ) -> Self:
        n_groups = max(len(groups.names), 1)
        n_possible = n_groups * (len(controls.names) if controls else 1)
        key = groups.codes * np.intp(4) + confusion_codes(selected, positive)
        if controls:
            key += controls.codes * np.intp(4 * n_groups)
        if design.mass is not None:
            key[design.mass == 0] = 4 * n_possible

        def add_up(weights: Array | None) -> Array:
            return np.bincount(key, weights, 4 * n_possible)[: 4 * n_possible].reshape(-1, 4)

        people = add_up(design.counts)
        present = np.flatnonzero(people.any(axis=1))
        people = people[present].astype(np.int64)
        mass = people if design.weight is None else add_up(design.mass)[present]
        control, group = np.divmod(present, n_groups)
        return cls(people, mass, control, group, key, present, n_possible)

    def for_each_row(self, values: Array, otherwise: int) -> Ints:
        """Look up ``values``, of shape (pairs, 4). Rows with no mass get ``otherwise``."""
        # Narrow integers save memory, and let NumPy sort the rows by them in linear time.
        ends = [otherwise, values.min(initial=0), values.max(initial=0)]
        dtype = np.result_type(*map(np.min_scalar_type, ends))
        lookup = np.full((self._n_possible + 1, 4), otherwise, dtype=dtype)
        lookup[self._present] = values
        return np.asarray(lookup.ravel()[self._key])
