"""What a move costs."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, TypeAlias

from sklearn_wfair._inputs import is_number

NORMS = {"l1": 1.0, "l2": 2.0, "linf": math.inf}


@dataclass(frozen=True, repr=False)
class FeatureCost:
    """The cost of moving a row: a norm over its numbers, plus a price for changing categories.

    A move from ``x`` to ``z`` costs ``norm((z - x) / scale)`` over the numeric columns, plus
    ``delta`` if any categorical column changes, however many do. Missing values never move.

    Parameters
    ----------
    norm : {1, 2, numpy.inf, "l1", "l2", "linf"}, default=2
        The norm over the numeric columns.
    scale : None, "std", sequence of float or dict, default=None
        The change in each column that costs 1. None is X's own units, and ``"std"`` each
        column's standard deviation in X (a constant column then never moves). A sequence holds
        one positive unit per column of X. A dict gives units by name or position, and 1 for the
        columns it leaves out.
    categorical : sequence of str or int, default=None
        Columns to treat as categories, by name or position. Columns of strings, booleans or a
        categorical type, and those that a pipeline encodes, count without being listed.
    delta : float, default=1.0
        The price of changing categories. Must be positive and finite.
    immutable : sequence of str or int, default=None
        Columns that never move, by name or position.

    Examples
    --------
    >>> from sklearn_wfair.distance import FeatureCost
    >>> FeatureCost(1, scale={"age": 5}, immutable=["sex"])
    FeatureCost(norm=1, scale={'age': 5.0}, immutable=('sex',))
    """

    norm: float | str = 2
    _: KW_ONLY
    scale: str | Sequence[float] | Mapping[Any, float] | None = None
    categorical: Sequence[str | int] | None = None
    delta: float = 1.0
    immutable: Sequence[str | int] | None = None

    def __post_init__(self) -> None:
        checked = {
            "norm": _check_norm(self.norm),
            "scale": _check_scale(self.scale),
            "categorical": _check_columns(self.categorical, "categorical"),
            "delta": _check_positive(self.delta, "delta"),
            "immutable": _check_columns(self.immutable, "immutable"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __hash__(self) -> int:
        # scale may be a dict, which has no hash.
        return hash((self.norm, self.categorical, self.delta, self.immutable))

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)
            if field.name == "norm" or getattr(self, field.name) != field.default
        ]
        return f"FeatureCost({', '.join(shown)})"


Cost: TypeAlias = str | FeatureCost | Callable[[Any, Any], Any]


def check_cost(cost: object) -> None:
    """Raise unless ``cost`` is a known name, a `FeatureCost` or a callable."""
    if isinstance(cost, str):
        if cost in ("auto", "score", *NORMS):
            return
    elif isinstance(cost, FeatureCost) or (callable(cost) and not isinstance(cost, type)):
        return
    raise ValueError(
        'cost must be "auto", "score", "l1", "l2", "linf", a FeatureCost instance or a callable '
        f"(estimator, X) -> distances; got {cost!r}."
    )


def describe_cost(cost: FeatureCost, *, with_categories: bool) -> str:
    """Name the cost in a few words, for a summary line."""
    words = next(name for name, order in NORMS.items() if order == cost.norm)
    if cost.scale is not None:
        words += " in standard deviations" if cost.scale == "std" else " in the given units"
    if with_categories:
        words += f", plus {cost.delta:g} to change categories"
    return words


def _check_norm(norm: Any) -> float:
    order = NORMS.get(norm) if isinstance(norm, str) else norm
    if order is None or not is_number(order) or order not in NORMS.values():
        raise ValueError(f'norm must be 1, 2, numpy.inf, "l1", "l2" or "linf"; got {norm!r}.')
    return math.inf if order == math.inf else int(order)


def _check_positive(value: Any, name: str) -> float:
    if not is_number(value) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive, finite number; got {value!r}.")
    return float(value)


def _check_scale(scale: Any) -> Any:
    if scale is None or (isinstance(scale, str) and scale == "std"):
        return scale
    # A pandas Series also has items(): its units go by label, never by position.
    if hasattr(scale, "items"):
        return {
            _check_column(column, "scale"): _check_positive(unit, f"scale[{column!r}]")
            for column, unit in scale.items()
        }
    if isinstance(scale, str) or not isinstance(scale, Iterable):
        raise ValueError(f'scale must be None, "std" or one unit per feature; got {scale!r}.')
    return tuple(_check_positive(unit, f"scale[{i}]") for i, unit in enumerate(scale))


def _check_column(column: object, name: str) -> str | int:
    if isinstance(column, str):
        return str(column)
    if isinstance(column, Integral) and not isinstance(column, bool):
        return int(column)
    raise ValueError(f"{name} must hold column names or positions; got {column!r}.")


def _check_columns(columns: object, name: str) -> tuple[str | int, ...] | None:
    if columns is None:
        return None
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        columns = [columns]
    return tuple(_check_column(column, name) for column in columns)
