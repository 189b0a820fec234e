"""The columns in which rows may move, as plain numbers, with the cost of moving there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._inputs import is_missing
from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._cost import FeatureCost
from sklearn_wfair.distance._norms import vector_norm
from sklearn_wfair.distance._table import Table, factorize
from sklearn_wfair.distance._trace import Trace

# A column that nobody calls categorical is taken for text if it has more distinct values than
# half its rows, or than the nearer of these.
_MOST_INFERRED_LEVELS = (20, 100)


@dataclass(frozen=True)
class Levels:
    """The values of one categorical column, the valid ones first."""

    values: list[Any]
    codes: Ints  # each row's value
    missing: Bools
    valid: Bools  # those that a row may move to


@dataclass(frozen=True)
class Space:
    """A point is a row's movable numbers, followed by the codes of its movable categories."""

    table: Table
    norm: float
    delta: float
    numeric: Ints
    unit: Floats
    categorical: Ints
    levels: tuple[Levels, ...]
    is_categorical: Bools  # for every column of X, movable or not
    used: Ints  # the columns that can affect the model, movable or not

    @property
    def n_numeric(self) -> int:
        return len(self.numeric)

    @property
    def columns(self) -> Ints:
        return np.concatenate([self.numeric, self.categorical])

    @property
    def precision(self) -> float:
        single = self.table.single_precision.any()
        return float(np.finfo(np.float32 if single else np.float64).eps)

    def limited_to(self, columns: Ints) -> "Space":
        """The space in which only those of its columns move that are among ``columns``."""
        numeric, categorical = np.isin(self.numeric, columns), np.isin(self.categorical, columns)
        return replace(
            self,
            numeric=self.numeric[numeric],
            unit=self.unit[numeric],
            categorical=self.categorical[categorical],
            levels=tuple(compress(self.levels, categorical)),
        )

    def points(self, rows: Ints) -> Floats:
        codes = [levels.codes[rows] for levels in self.levels]
        return np.column_stack([self.table.numbers(rows, self.numeric), *codes])

    def free(self, points: Floats) -> Bools:
        """Which coordinates may move: missing values stay as they are."""
        free = np.isfinite(points)
        for axis, levels in enumerate(self.levels, self.n_numeric):
            free[:, axis] = ~levels.missing[points[:, axis].astype(np.intp)]
        return free

    def build(self, rows: Ints, points: Floats) -> Any:
        """The rows of X moved to ``points``, in X's own type."""
        categories = {
            int(column): (levels.values, points[:, axis].astype(np.intp))
            for axis, (column, levels) in enumerate(
                zip(self.categorical, self.levels, strict=True), self.n_numeric
            )
        }
        return self.table.build(rows, self.numeric, points[:, : self.n_numeric], categories)

    def rounded(self, points: Floats) -> Floats:
        """The points as X's own types would store them."""
        single = np.flatnonzero(self.table.single_precision[self.numeric])
        points = points.copy()
        points[..., single] = points[..., single].astype(np.float32)
        return points

    def steps(self, origins: Floats, points: Floats) -> Floats:
        """Point minus origin, with 0 where a value is missing."""
        moved = (points != origins) & np.isfinite(origins)
        return np.subtract(points, origins, out=np.zeros(moved.shape), where=moved)

    def cost(self, origins: Floats, points: Floats) -> Floats:
        steps = np.abs(self.steps(origins, points))
        changed = steps[..., self.n_numeric :].any(axis=-1)
        length = vector_norm(steps[..., : self.n_numeric] / self.unit, self.norm)
        return np.asarray(length + self.delta * changed)

    def shift(self, rows: Ints, points: Floats) -> Any:
        """Each column's change: a difference for numbers, 1 or 0 for categories."""
        steps = self.steps(self.points(rows), points)
        steps[:, self.n_numeric :] = steps[:, self.n_numeric :] != 0
        row, axis = np.nonzero(steps)
        shape = (len(rows), self.table.n_columns)
        shift = sparse.coo_array((steps[row, axis], (row, self.columns[axis])), shape=shape)
        return shift.tocsr() if self.table.is_sparse else shift.toarray()


def read_space(table: Table, trace: Trace, cost: FeatureCost, fixed: Iterable[int]) -> Space:
    """Apply ``cost`` to the columns of X."""
    movable = trace.used.copy()
    movable[_locate(fixed, table, "fixed")] = False
    movable[_locate(cost.immutable or (), table, "immutable")] = False
    declared = np.zeros(table.n_columns, dtype=bool)
    declared[[*_locate(cost.categorical or (), table, "categorical"), *trace.encoded]] = True
    is_categorical = declared | ~table.numeric

    numeric = np.flatnonzero(movable & ~is_categorical)
    unit = _read_units(cost.scale, table, numeric)
    categorical = np.flatnonzero(movable & is_categorical)
    levels = tuple(
        _read_levels(table, trace, column, declared=bool(declared[column]))
        for column in categorical.tolist()
    )
    return Space(
        table=table,
        norm=float(cost.norm),
        delta=cost.delta,
        numeric=numeric[unit > 0],
        unit=unit[unit > 0],
        categorical=categorical,
        levels=levels,
        is_categorical=is_categorical,
        used=np.flatnonzero(trace.used),
    )


def _locate(columns: Iterable[str | int], table: Table, option: str) -> list[int]:
    positions = []
    for column in columns:
        if not isinstance(column, str):
            if not -table.n_columns <= column < table.n_columns:
                raise ValueError(
                    f"{option} holds position {column}, but X has {table.n_columns} columns."
                )
            positions.append(int(column) % table.n_columns)
        elif table.labels is None:
            raise ValueError(
                f"{option} names {column!r}, but X has no column names; use positions."
            )
        elif column not in table.labels:
            raise ValueError(f"{option} names {column!r}, but X has the columns {table.labels}.")
        else:
            positions.append(table.labels.index(column))
    return positions


def _read_units(
    scale: str | Sequence[float] | Mapping[Any, float] | None, table: Table, numeric: Ints
) -> Floats:
    if isinstance(scale, str):
        return table.standard_deviations(numeric)
    unit = np.ones(table.n_columns)
    if isinstance(scale, Mapping):
        unit[_locate(scale, table, "scale")] = list(scale.values())
    elif scale is not None:
        if len(scale) != table.n_columns:
            raise ValueError(f"scale has {len(scale)} units, but X has {table.n_columns} columns.")
        unit[:] = scale
    return unit[numeric]


def _read_levels(table: Table, trace: Trace, column: int, *, declared: bool) -> Levels:
    code_of, codes = factorize(table.values(column))
    holdable = table.declared_levels(column)
    many = holdable is None and len(code_of) > np.clip(table.n_rows / 2, *_MOST_INFERRED_LEVELS)
    if not declared and (trace.text[column] or many):
        raise ValueError(
            f"Column {table.name(column)!r} holds text or other values with no distance between "
            f'them ({len(code_of)} distinct). Use cost="score", or list the column in '
            "FeatureCost's immutable or categorical."
        )
    known = trace.encoded.get(column)
    if known is not None and column in trace.placeholders:
        known = [v for v in known if v != trace.placeholders[column] or v in code_of]
    targets = set(code_of if known is None else known)
    for level in known or ():
        if holdable is None or level in holdable:
            code_of.setdefault(level, len(code_of))
    missing = np.array([is_missing(value) for value in code_of])
    valid = np.array([value in targets for value in code_of]) & ~missing
    order = np.argsort(~valid, kind="stable")
    values = list(code_of)
    return Levels(
        [values[i] for i in order], np.argsort(order)[codes], missing[order], valid[order]
    )
