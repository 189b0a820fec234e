"""Finding a rule's columns and groups among new rows: by name, wherever both sides have names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import (
    Bands,
    Column,
    column_names,
    is_mapping,
    read_columns,
    read_features,
    series_column,
)
from sklearn_wfair._measure import Plan

# Up to this many rows are read as Python lists, which is far quicker than column by column.
_FEW_ROWS = 16


def _labels_of(X: Any) -> list[Any] | None:
    """The labels of X's columns, if it has any."""
    if isinstance(X, np.ndarray):
        return None
    if nw.dependencies.is_pandas_dataframe(X):
        return list(X.columns.tolist())
    return list(X) if is_mapping(X) else read_features(X).labels


@dataclass(frozen=True)
class ColumnLayout:
    """The columns that X had in ``fit``. Without names of their own they are x0, x1 and so on."""

    names: tuple[str, ...] = ()
    has_names: bool = False

    @classmethod
    def of(cls, X: Any) -> Self:
        features = read_features(X)
        names = tuple(map(features.display_name, range(features.n_columns)))
        return cls(names, features.labels is not None)

    @cached_property
    def position_of(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def arranged(self, X: Any) -> Any:
        """A frame with all the fitted columns as just those, in their order; any other X as is."""
        labels = _labels_of(X) if self.has_names and not is_mapping(X) else None
        if labels is None or tuple(map(str, labels)) == self.names:
            return X
        label_of = {str(label): label for label in labels}
        if not label_of.keys() >= set(self.names):
            return X
        positions = [labels.index(label_of[name]) for name in self.names]
        return nw.from_native(X, eager_only=True)[:, positions].to_native()


@dataclass(frozen=True)
class GroupLayout:
    """The sensitive columns that ``fit`` had, and whether they were columns of X.

    Those in ``unlike_X`` have the name of a column of X that holds other values.
    """

    names: tuple[str, ...] = ()
    has_names: bool = False
    are_in_X: bool = False
    allows_missing: bool = False
    unlike_X: tuple[str, ...] = ()
    bands: dict[str, Bands] = field(default_factory=dict)

    @classmethod
    def of(cls, plan: Plan, layout: ColumnLayout) -> Self:
        columns = plan.given.sensitive
        are_in_X = all(column.argument == "X" for column in columns)
        names = column_names(columns)
        if are_in_X and not layout.has_names:
            names = tuple(layout.names[int(name)] for name in names)
        has_names = all(column.name is not None for column in columns)
        own_name = dict(zip(column_names(columns), names, strict=True))
        bands = {own_name[name]: each for name, each in plan.bands.items()}
        return cls(names, has_names, are_in_X, plan.options.nan_policy == "omit", bands=bands)


@dataclass(frozen=True)
class NewRows:
    """The rows that are to be decided. ``entries`` keeps their bins, once found, by column."""

    n_rows: int
    X: Any
    sensitive_features: Any
    layout: ColumnLayout
    group_layout: GroupLayout
    entries: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def as_lists(self) -> list[list[Any]] | None:
        """A list of values for each row, if there are few and X's container can give them."""
        X = self.X
        if self.n_rows > _FEW_ROWS:
            return None
        if type(X) is np.ndarray and X.ndim == 2:
            return list(X.tolist())
        if nw.dependencies.is_pandas_dataframe(X):
            return list(X.to_numpy(dtype=object).tolist())
        return [list(row) for row in X.rows()] if nw.dependencies.is_polars_dataframe(X) else None

    def position(self, name: str) -> int:
        if self.X is None:
            raise ValueError(f"The rule reads the column {name!r}, so it needs X.")
        positions = self._position_of
        if name not in positions:
            raise ValueError(
                f"The rule reads the column {name!r}, which X lacks. It has "
                f"{listing([repr(each) for each in positions], 20)}."
            )
        return positions[name]

    def column(self, name: str) -> Column:
        position = self.position(name)
        if self._labels is None:
            return Column("X", name, self._features.values(position))
        label = self._labels[position]
        if is_mapping(self.X):
            return read_columns({name: self.X[label]}, "X")[0]
        return series_column(self._frame.get_column(label), "X")

    def group_column(self, name: str) -> Column:
        column = self._attribute(name)
        bands = self.group_layout.bands.get(name)
        return column if bands is None else bands.cut(column)

    def _attribute(self, name: str) -> Column:
        fitted = self.group_layout
        if fitted.are_in_X and (self.X is not None or self.sensitive_features is None):
            return self.column(name)
        columns = self._sensitive_columns
        if fitted.has_names and all(column.name is not None for column in columns):
            by_name = dict(zip(column_names(columns), columns, strict=True))
            if name not in by_name:
                raise ValueError(
                    f"The repair was fitted with the sensitive column {name!r}, which is missing; "
                    f"got {list(by_name)}."
                )
            return by_name[name]
        if len(columns) != len(fitted.names):
            raise ValueError(
                f"The repair was fitted with {len(fitted.names)} sensitive column(s), named "
                f"{list(fitted.names)}; got {len(columns)}."
            )
        return columns[fitted.names.index(name)]

    @cached_property
    def _sensitive_columns(self) -> Sequence[Column]:
        if self.sensitive_features is None:
            raise ValueError(
                "With use_groups=True, predicting needs each row's group. Pass sensitive_features, "
                "or set sensitive_columns."
            )
        return read_columns(self.sensitive_features, "sensitive_features")

    @cached_property
    def _labels(self) -> list[Any] | None:
        return _labels_of(self.X)

    @cached_property
    def _frame(self) -> Any:
        return nw.from_native(self.X, eager_only=True)

    @cached_property
    def _features(self) -> Any:
        return read_features(self.X)

    @cached_property
    def _position_of(self) -> dict[str, int]:
        labels = self._labels
        if labels is not None:
            positions = {str(label): position for position, label in enumerate(labels)}
            if len(positions) < len(labels):
                raise ValueError("X has several columns of one name, so they cannot be told apart.")
            if self.layout.has_names or positions.keys() <= self.layout.position_of.keys():
                return positions
        n_columns = self._features.n_columns if labels is None else len(labels)
        if n_columns != len(self.layout.names):
            raise ValueError(
                f"X has {n_columns} features, but the rule is expecting {len(self.layout.names)} "
                "features as input. Without names, columns are matched by position."
            )
        return self.layout.position_of
