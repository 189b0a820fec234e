"""The shares and rates of a planned audit, from sequences, dicts, series and frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np

from sklearn_wfair._measure import find_group
from sklearn_wfair._typing import Floats

MOST_GROUPS = 20
# Shares that were rounded to two decimals may miss 1 by this much.
_SHARE_ROUNDING = 0.011
# Other names for the rates of the criteria that have two, in lower case and without spaces.
_ALIASES = {
    "true positive rate": ("tpr", "recall", "sensitivity", "y=1", "positive", "positives"),
    "false positive rate": ("fpr", "y=0", "negative", "negatives"),
    "precision": ("ppv", "positivepredictivevalue"),
    "negative predictive value": ("npv",),
}


@dataclass(frozen=True)
class _Grid:
    """Numbers with two axes, and the labels of each axis that has any."""

    values: Floats
    row_labels: list[Any] | None = None
    column_labels: list[Any] | None = None

    @classmethod
    def read(cls, data: Any) -> Self:
        """A dict's keys label the columns, like a frame's. A single sequence is one row."""
        frame = nw.from_native(data, eager_only=True, pass_through=True)
        if isinstance(frame, nw.DataFrame):
            return cls._of_frame(frame)
        if not hasattr(data, "keys"):
            return cls(np.atleast_2d(np.asarray(data, dtype=float)))
        labels = list(data.keys())
        columns = [data[label] for label in labels]
        row_labels = None
        if columns and all(hasattr(column, "keys") for column in columns):
            row_labels = list(columns[0].keys())
            columns = [[column[label] for label in row_labels] for column in columns]
        return cls(np.atleast_2d(np.asarray(columns, dtype=float).T), row_labels, labels)

    @classmethod
    def _of_frame(cls, frame: Any) -> Self:
        """Rows are labelled by a column of text, or else by an index that is not the default."""
        numeric = [name for name, dtype in frame.schema.items() if dtype.is_numeric()]
        text = [name for name in frame.columns if name not in numeric]
        if len(text) > 1:
            raise ValueError(f"several columns hold no numbers: {text}")
        index = nw.maybe_get_index(frame)
        row_labels = None
        if text:
            row_labels = frame.get_column(text[0]).to_list()
        elif index is not None and type(index).__name__ != "RangeIndex":
            row_labels = list(index)
        values = np.column_stack([frame.get_column(name).to_numpy() for name in numeric])
        return cls(values.astype(float), row_labels, numeric)

    def transposed(self) -> "_Grid":
        return _Grid(self.values.T, self.column_labels, self.row_labels)


@dataclass(frozen=True)
class PlannedGroups:
    """``shares`` and ``rates`` have shape (measures, groups). Unnamed groups go by position."""

    shares: Floats
    rates: Floats
    names: list[Any]

    @classmethod
    def read(cls, shares: Any, rates: Any, measures: list[str]) -> Self:
        share_grid = _read_grid(shares, "shares")
        rate_grid = _read_grid(rates, "rates")
        # Either argument can show which axis of the other has the groups.
        if 1 in share_grid.values.shape:
            share_grid = _by_measure_and_group(share_grid, measures, None, "shares")
            rate_grid = _by_measure_and_group(
                rate_grid, measures, share_grid.column_labels, "rates"
            )
        else:
            rate_grid = _by_measure_and_group(rate_grid, measures, None, "rates")
            share_grid = _by_measure_and_group(
                share_grid, measures, rate_grid.column_labels, "shares"
            )

        share = share_grid.values
        rate = rate_grid.values
        names = share_grid.column_labels or rate_grid.column_labels or list(range(rate.shape[1]))
        if rate_grid.column_labels is not None:
            if set(rate_grid.column_labels) != set(names):
                raise ValueError("shares and rates must name the same groups.")
            rate = rate[:, [rate_grid.column_labels.index(name) for name in names]]

        n_groups = rate.shape[1]
        if len(rate) != len(measures):
            raise ValueError(f"rates must hold one sequence of group rates for each of {measures}.")
        if share.shape not in (rate.shape, (1, n_groups)) or not 2 <= n_groups <= MOST_GROUPS:
            raise ValueError(
                f"shares and rates must be for the same 2 to {MOST_GROUPS} groups; got "
                f"{share.shape[-1]} and {n_groups} values."
            )
        if not ((share > 0).all() and abs(share.sum() - 1) < _SHARE_ROUNDING):
            raise ValueError(f"shares must be positive and add up to 1; got {shares!r}.")
        if not ((rate >= 0) & (rate <= 1)).all():
            raise ValueError(f"rates must lie between 0 and 1; got {rates!r}.")
        share = np.broadcast_to(share, rate.shape)
        return cls(share / share.sum(), rate, names)

    def position_of(self, reference: Any) -> int:
        """The group that a requirement's ``reference`` names. A dict may name one column."""
        if isinstance(reference, Mapping):
            reference = list(reference.values())
        return find_group(reference, self.names)


def _read_grid(data: Any, argument: str) -> _Grid:
    try:
        grid = _Grid.read(data)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{argument} must hold a number, or equally many numbers, for each group ({error})."
        ) from error
    if grid.values.ndim != 2:
        raise ValueError(f"{argument} must hold one sequence of group {argument} for each rate.")
    return grid


def _by_measure_and_group(
    grid: _Grid, measures: list[str], groups: list[Any] | None, argument: str
) -> _Grid:
    """The grid with the measures as its rows, in the criterion's order."""
    if _has_groups_in_rows(grid, measures, groups, argument):
        grid = grid.transposed()
    order = _order_of_measures(grid.row_labels, measures)
    return grid if order is None else _Grid(grid.values[order], None, grid.column_labels)


def _has_groups_in_rows(
    grid: _Grid, measures: list[str], groups: list[Any] | None, argument: str
) -> bool:
    n_rows, n_columns = grid.values.shape
    if grid.row_labels is None and grid.column_labels is None:
        return False  # Plain sequences have one documented layout.
    if n_rows != n_columns:
        return bool(n_rows > n_columns)

    # Two rates of two groups: only the labels can tell.
    for labels, are_rows in ((grid.column_labels, False), (grid.row_labels, True)):
        if _order_of_measures(labels, measures) is not None:
            return not are_rows
        if labels is not None and groups is not None and set(labels) == set(groups):
            return are_rows
    if grid.row_labels is not None and len(measures) > 1:
        raise ValueError(
            f"It is unclear whether the groups in {argument} are {grid.row_labels} or "
            f"{grid.column_labels}. Name the rates {measures}, or give shares as a dict by group."
        )
    return False


def _order_of_measures(labels: list[Any] | None, measures: list[str]) -> list[int] | None:
    """Each measure's position among the labels; None unless they name just these measures."""
    if labels is None or len(labels) != len(measures):
        return None
    spelled = [str(label).lower().replace("_", "").replace(" ", "") for label in labels]
    order = []
    for measure in measures:
        names = measure.replace(" ", ""), *_ALIASES.get(measure, ())
        order += [position for position, label in enumerate(spelled) if label in names][:1]
    return order if len(order) == len(measures) else None
