"""What a move costs, and which moves are allowed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self, TypeAlias

from sklearn_wfair.distance._space import _cost_options as options
from sklearn_wfair.distance._space._cost_options import NORMS
from sklearn_wfair.distance._space._realistic import StandardDeviations, realistic_options

_COST_NAMES = ("auto", "score", "realistic", *NORMS)


@dataclass(frozen=True, repr=False)
class FeatureCost:
    """A description of which changes to a row are allowed, and of what each costs.

    Pass it as ``cost`` when columns have different units, or when some cannot change freely. A move
    from ``x`` to ``z`` costs ``norm((z - x) / scale)`` over the numeric columns, plus ``delta`` if
    any categorical column changes, however many do. Missing values never move. Columns are given by
    name or position.

    Parameters
    ----------
    norm : {1, 2, numpy.inf, "l1", "l2", "linf"}, default=2
        How the changes in numeric columns are combined: 1 adds them up, 2 takes the straight-line
        distance, and infinity takes the largest.
    scale : None, "std", sequence of float, dict or pandas Series, default=None
        The change in each column that costs 1. None is X's own units, and ``"std"`` each
        column's standard deviation in X (a constant column then never moves). A sequence holds
        one positive unit per column of X. A dict or Series gives units by column, and 1 for the
        columns it leaves out.
    categorical : sequence of str or int, default=None
        Columns to treat as categories. Columns of strings, booleans or a categorical type, and
        those that the model encodes, count without being listed.
    delta : float, default=1.0
        The price of changing categories. Must be positive and finite.
    immutable : sequence of str or int, default=None
        Columns that never move.
    bounds : dict, default=None
        ``{column: (lowest, highest)}``, where None is no bound. A value that is already outside
        its bounds may stay, or move towards them.
    step : dict, default=None
        ``{column: step}``: the column changes by a multiple of its step. An integer column with
        an integer step keeps its dtype.
    direction : dict, default=None
        ``{column: "increase"}`` or ``"decrease"`` (also 1 or -1), for a numeric column that may
        move only one way.
    one_hot : sequence of sequences of str or int, default=None
        Groups of dummy columns. Each group moves as one categorical column, so at most one of
        its columns is 1. A group with an immutable column never moves.

    See Also
    --------
    FeatureCost.from_data : Units, bounds, steps and categories read from the data.
    boundary_distance : The cheapest move that changes each row's decision.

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
    bounds: Mapping[Any, tuple[Any, Any]] | None = None
    step: Mapping[Any, float] | None = None
    direction: Mapping[Any, str | int] | None = None
    one_hot: Sequence[Sequence[str | int]] | None = None

    def __post_init__(self) -> None:
        checked = {
            "norm": options.check_norm(self.norm),
            "scale": options.check_scale(self.scale),
            "categorical": options.check_columns(self.categorical, "categorical"),
            "delta": options.check_positive(self.delta, "delta"),
            "immutable": options.check_columns(self.immutable, "immutable"),
            "bounds": options.check_by_column(self.bounds, "bounds", options.check_bounds),
            "step": options.check_by_column(self.step, "step", options.check_positive),
            "direction": options.check_by_column(
                self.direction, "direction", options.check_direction
            ),
            "one_hot": options.check_one_hot(self.one_hot),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_data(cls, X: Any, **overrides: Any) -> Self:
        """Make a cost that allows only values like those in X, as ``cost="realistic"`` does.

        The cost of a move is the sum of its changes, in standard deviations. Each column stays
        within its range in X, and one that holds only whole numbers moves by whole numbers. A
        column with two values is categorical, and dummy columns move together as one category.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            The data to read. The cost can then be used on other rows with the same columns.
        **overrides : dict
            Parameters of `FeatureCost`. A dict for ``scale``, ``bounds`` or ``step`` changes
            only the columns that it names, and ``categorical`` adds to the columns found. Any
            other value, including None, replaces what was read from X.

        Returns
        -------
        FeatureCost

        Examples
        --------
        >>> from sklearn_wfair.distance import FeatureCost
        >>> cost = FeatureCost.from_data([[20, 0.5, 0], [30, 1.5, 1], [70, 2.0, 1]])
        >>> cost.bounds, cost.step, cost.categorical
        ({0: (20.0, 70.0), 1: (0.5, 2.0)}, {0: 1.0}, (2,))
        """
        checked = cls(**overrides)
        given = {name: getattr(checked, name) for name in overrides}
        return cls(**realistic_options(X, given))

    def __hash__(self) -> int:
        # The other fields may be dicts, which have no hash.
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
        if cost in _COST_NAMES:
            return
    elif isinstance(cost, FeatureCost) or (callable(cost) and not isinstance(cost, type)):
        return
    names = ", ".join(f'"{name}"' for name in _COST_NAMES)
    raise ValueError(
        f"cost must be {names}, a FeatureCost instance or a callable (estimator, X) -> distances; "
        f"got {cost!r}."
    )


def as_feature_cost(cost: str | FeatureCost, X: Any) -> FeatureCost:
    """The `FeatureCost` that the name of a norm, or ``"realistic"``, stands for."""
    if isinstance(cost, FeatureCost):
        return cost
    return FeatureCost.from_data(X) if cost == "realistic" else FeatureCost(cost)


def describe_cost(cost: FeatureCost, *, with_categories: bool) -> str:
    """Name the cost in a few words, for a summary line."""
    words = next(name for name, order in NORMS.items() if order == cost.norm)
    if cost.scale == "std" or isinstance(cost.scale, StandardDeviations):
        words += " in standard deviations"
    elif cost.scale is not None:
        words += " in the given units"
    if cost.bounds or cost.step or cost.direction:
        words += ", over allowed values"
    if with_categories:
        words += f", plus {cost.delta:g} to change categories"
    return words
