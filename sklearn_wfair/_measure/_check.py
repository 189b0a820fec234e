"""One requirement on one grouping of the rows, at one cut-off."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import AuditData, Column
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import CutoffOption, Wanted
from sklearn_wfair._typing import Bools, Ints
from sklearn_wfair.criteria import Criterion


@dataclass(frozen=True, eq=False)
class Check:
    """What is to be measured, for any model.

    ``reference`` is the name of this grouping's reference group. ``by`` holds the positions of the
    grouping's attributes among all the sensitive columns. ``unbanded`` holds those of them that
    were cut into bands automatically, with their own values. ``other_class`` is given only if
    ``pos_label`` was chosen by default, from two classes.
    """

    criterion: Criterion
    window: Window
    pos_label: Any
    data: AuditData
    options: Options
    reference: Any = None
    side: str = "both"
    cutoff: CutoffOption = field(default_factory=CutoffOption)
    by: tuple[int, ...] = (0,)
    unbanded: tuple[Column, ...] = ()
    other_class: Any = None

    def take(self, rows: Ints) -> "Check":
        unbanded = tuple(column.take(rows) for column in self.unbanded)
        return replace(self, data=self.data.take(rows), unbanded=unbanded)

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells this check from the others of its plan, on whichever rows."""
        requirement = id(self.criterion), self.window, self.pos_label, self.reference, self.side
        return *requirement, self.cutoff, self.by

    @property
    def wanted(self) -> Wanted:
        return self.pos_label, None if self.criterion.needs_scores else self.cutoff

    @property
    def grouping(self) -> str:
        return " / ".join(self.data.sensitive_names)

    @property
    def calibration(self) -> str:
        return self.options.calibration_for(self.criterion)

    @property
    def has_limit(self) -> bool:
        """Whether data could show it to be met."""
        is_equality = self.window.is_point and self.side == "both"
        return self.criterion.compares_groups and not is_equality

    @property
    def is_ratio_of_default_class(self) -> bool:
        """Whether a forgotten ``pos_label`` could have changed a ratio of selection rates."""
        is_selection_ratio = self.criterion.name == "demographic_parity" and self.window.is_ratio
        return is_selection_ratio and self.other_class is not None

    @cached_property
    def is_large_enough(self) -> Bools:
        """For each group, whether it reaches ``min_group_size``.

        A count is of the group's complete rows, whether or not the criterion counts them. A share
        is of everyone given, also those whose group is unknown, as in Local Law 144.
        """
        least = self.options.min_group_size
        if least is None:
            return np.ones(len(self.data.group_names), dtype=bool)
        data = self.data if least < 1 else self.data.completed
        design = data.design
        people = design.counts
        if design.weight is not None:
            people = (design.weight > 0) * (1 if people is None else people)
        total = len(data.complete) if people is None else people.sum()
        assert not isinstance(data.sensitive, np.ndarray)
        sizes = data.sensitive.sizes(people)
        return np.asarray(sizes / max(total, 1) >= least if least < 1 else sizes >= least)

    def limits(self) -> dict[str, Any]:
        """The requirement's criterion and limits as plain values, for tables and stored dicts."""
        comparison = {"reference": self.reference, "side": self.side}
        return {"criterion": self.criterion.name, **self.window.as_options(), **comparison}
