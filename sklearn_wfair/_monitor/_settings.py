"""A monitor's options, checked once, and the tests that they stand for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sklearn_wfair._estimates import Window
from sklearn_wfair._inputs import Column, RowInputs, band_columns, column_names
from sklearn_wfair._measure import Options, check_reference_columns, group_name, reference_for
from sklearn_wfair._monitor._names import plain
from sklearn_wfair._options import check_integer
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

    def __str__(self) -> str:
        return f"{self.criterion.title} by {self.grouping}"


@dataclass(frozen=True)
class MonitorSettings:
    requirements: list[Requirement]
    alpha: float
    horizon: int | None
    bands: dict[str, list[float]]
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
            rate_criterion(read_criterion(requirement.criterion), "FairnessMonitor")
        options = Options.check(alpha=alpha, min_group_size=min_group_size, nan_policy=nan_policy)
        if horizon is not None:
            check_integer("horizon", horizon, 1, MAX_HORIZON)
        if not isinstance(bands, Mapping | None):
            raise ValueError(
                f'bands must be a dict by attribute, such as {{"age": [40]}}; got {bands!r}.'
            )
        edges = {}
        for name, given in (bands or {}).items():
            band_names(str(name), given)  # Refuses bad edges now, and not at the first update.
            edges[str(name)] = np.atleast_1d(given).astype(np.float64).tolist()
        return cls(listed, options.alpha, plain(horizon), edges, plain(min_group_size), nan_policy)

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
        name = str(column.name)
        if name not in self.bands:
            return column
        (banded,), _ = band_columns([column], {name: self.bands[name]}, None)
        names = band_names(name, self.bands[name])
        return replace(banded, stored=np.array([*names, None], dtype=object), order=names)


def band_names(attribute: str, edges: Any) -> list[str]:
    """The names that fractional values would get, so that no period's values can change them."""
    fractional = Column("sensitive_features", attribute, np.array([0.5]))
    return band_columns([fractional], {attribute: edges}, None)[1][attribute]
