"""A monitor's options, checked once, and the tests that they stand for."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import (
    Bands,
    Column,
    RowInputs,
    band_names,
    column_names,
    position_of,
    read_bands,
)
from sklearn_wfair._measure import Options, check_reference_columns, group_name, reference_for
from sklearn_wfair._monitor._names import plain
from sklearn_wfair._options import check_integer, check_probability
from sklearn_wfair.criteria import (
    RateCriterion,
    Requirement,
    rate_criterion,
    read_criterion,
    read_requirements,
)

MAX_HORIZON = 1_000_000


@dataclass(frozen=True)
class MonitoredTest:
    """One requirement on one grouping, with plain names. ``reference`` is that grouping's."""

    columns: tuple[str, ...]
    criterion_name: str
    window: Window
    pos_label: Any
    reference: Any
    side: str

    @property
    def criterion(self) -> RateCriterion:
        return rate_criterion(read_criterion(self.criterion_name), "FairnessMonitor")

    @property
    def grouping(self) -> str:
        return " / ".join(self.columns)

    @property
    def requirement(self) -> Requirement:
        limits: dict[str, Any] = self.window.as_options()
        comparison: dict[str, Any] = {"reference": self.reference, "side": self.side}
        return Requirement(self.criterion_name, pos_label=self.pos_label, **limits, **comparison)

    def reference_among(self, groups: list[Any]) -> int | None:
        return None if self.reference is None else position_of(self.reference, groups)

    def __str__(self) -> str:
        return f"{self.criterion.title} by {self.grouping}"


@dataclass(frozen=True)
class MonitorSettings:
    requirements: list[Requirement]
    alpha: float
    horizon: int | None
    bands: dict[str, Bands]
    min_group_size: float | None
    nan_policy: str

    @classmethod
    def check(
        cls,
        requirements: Any,
        alpha: Any,
        horizon: Any,
        bands: Any,
        min_group_size: Any,
        nan_policy: Any,
    ) -> Self:
        listed = read_requirements(requirements)
        for requirement in listed:
            advice = "For scores or prices, run a FairnessReview on each period."
            rate_criterion(read_criterion(requirement.criterion), "FairnessMonitor", advice)
        Options.check(listed, min_group_size=min_group_size, nan_policy=nan_policy)
        if horizon is not None:
            check_integer("horizon", horizon, 1, MAX_HORIZON)
        # The names are those that fractional values would get, so that no period changes them.
        fixed = {
            name: Bands(edges, tuple(band_names(np.array(edges), np.array([0.5]))))
            for name, edges in read_bands(bands).items()
        }
        # A monitor never says "satisfied", so no alpha can make it pass a model.
        check_probability("alpha", alpha)
        return cls(listed, float(alpha), plain(horizon), fixed, plain(min_group_size), nan_policy)

    @property
    def needs_labels(self) -> bool:
        return any(read_criterion(each.criterion).needs_labels for each in self.requirements)

    def plan_tests(self, inputs: RowInputs) -> list[MonitoredTest]:
        """One for each requirement and grouping. A reference need not have appeared yet."""
        names = column_names(inputs.sensitive)
        if unknown := [name for name in self.bands if name not in names]:
            raise ValueError(f"bands names {unknown}, but the attributes are {list(names)}.")
        tests = []
        for requirement in self.requirements:
            check_reference_columns(requirement.reference, names)
            for positions in inputs.groupings(requirement.by):
                columns = tuple(names[position] for position in positions)
                reference = plain(group_name(reference_for(requirement.reference, columns)))
                test = MonitoredTest(
                    columns=columns,
                    criterion_name=read_criterion(requirement.criterion).name,
                    window=Window.of(requirement.tolerance, requirement.min_ratio),
                    pos_label=plain(requirement.pos_label),
                    reference=reference,
                    side="both" if reference is None else requirement.side,
                )
                tests.append(test)
        return list(dict.fromkeys(tests))

    def banded(self, column: Column) -> Column:
        """The column in its bands, if it has any."""
        bands = self.bands.get(str(column.name))
        if bands is None:
            return column
        bands.refuse_code_for_unknown(column)
        return bands.cut(column)

    def sort_key(self, test: MonitoredTest, group: Any) -> list[tuple[str, Any]]:
        """Orders the groups that first appear in one period: bands upward, and others by name."""
        parts = zip(test.columns, group if len(test.columns) > 1 else [group], strict=True)
        return [
            ("", self.bands[name].names.index(part))
            if name in self.bands
            else ("" if isinstance(part, Real) else type(part).__name__, part)
            for name, part in parts
        ]
