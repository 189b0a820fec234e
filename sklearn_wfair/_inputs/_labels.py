"""Class labels in any spelling, and tables that are laid out by class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._columns import one_column
from sklearn_wfair._inputs._levels import TooManyLevelsError, as_floats
from sklearn_wfair._typing import Array, Bools, Floats, Ints

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Labels:
    """Each row's position in the sorted ``classes``, or -1 where its label is missing.

    The outcomes of a regressor are ``amounts`` instead. They have no classes, and codes of 0.
    """

    argument: str
    codes: Ints
    classes: list[Any]
    amounts: Floats | None = None

    @property
    def missing(self) -> Bools:
        return self.codes < 0

    @property
    def values(self) -> Array:
        """The labels themselves, with a plain dtype. None may be missing."""
        return np.asarray(self.classes)[self.codes] if self.amounts is None else self.amounts

    def take(self, rows: Ints | Bools) -> "Labels":
        amounts = None if self.amounts is None else self.amounts[rows]
        return replace(self, codes=self.codes[rows], amounts=amounts)

    def as_numbers(self, pos_label: Any) -> Floats:
        """The amounts, or else 1 for ``pos_label`` and 0 for other classes. NaN where missing."""
        if self.amounts is not None:
            return self.amounts
        return np.where(self.missing, np.nan, self.equal_to(pos_label))

    def equal_to(self, label: Any) -> Bools:
        if self.amounts is not None:
            raise ValueError(
                f"Unknown label type: continuous. This criterion needs classes in {self.argument}, "
                "which holds amounts."
            )
        if label not in self.classes:
            return np.zeros(len(self.codes), dtype=bool)
        matches: Bools = self.codes == self.classes.index(label)
        return matches

    def refuse_missing(self, advice: str = "") -> None:
        if n_missing := np.count_nonzero(self.missing):
            raise ValueError(
                f"{self.argument} has {n_missing} missing value(s) (None, NaN or NA).{advice}"
            )


def read_outcomes(y: Any, argument: str, *, are_amounts: bool | None) -> Labels:
    """Classes or amounts. If ``are_amounts`` is None, they are numbers of over two whole values."""
    if are_amounts is False:
        return read_labels(y, argument)
    column = one_column(y, argument)
    amounts = as_floats(column.values) if are_amounts or column.codes is None else None
    if amounts is None and are_amounts:
        raise ValueError(f"A regressor's {argument} must hold numbers.")
    if amounts is None or (are_amounts is None and _are_two_classes(amounts)):
        return read_labels(y, argument)
    if n_infinite := np.count_nonzero(np.isinf(amounts)):
        raise ValueError(f"{argument} has {n_infinite} infinite value(s).")
    return Labels(argument, -np.isnan(amounts).astype(np.int8), [], amounts)


def _are_two_classes(values: Floats) -> bool:
    lowest = np.fmin.reduce(values)
    highest = np.fmax.reduce(values)
    is_between = (values > lowest) & (values < highest)
    return bool(
        np.isnan(lowest) or (lowest.is_integer() and highest.is_integer() and not is_between.any())
    )


def read_labels(y: Any, argument: str) -> Labels:
    column = one_column(y, argument)
    if column.stored.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    advice = " Pass scores or predicted amounts as y_score." if argument == "y_pred" else ""
    try:
        codes, classes = column.factorize(MAX_CLASSES)
    except TooManyLevelsError:
        raise ValueError(
            f"Unknown label type: continuous. {argument} must hold classes, but has more than "
            f"{MAX_CLASSES:,} distinct values.{advice}"
        ) from None
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise ValueError(
            f"Unknown label type: continuous. {argument} must hold classes, but holds "
            f"{_listed(classes)}.{advice}"
        )
    return Labels(argument, codes, classes)


def positive_class(classes: Sequence[Any], pos_label: Any) -> Any:
    """``pos_label`` as one of the sorted ``classes``. With two, the default is the second."""
    if len(classes) < 2:
        return _positive_class_of_one(classes, pos_label)
    if pos_label is None and len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. These labels are multiclass, with "
            f"{len(classes)} classes: {_listed(classes)}. Pass pos_label to compare one class "
            "with the rest."
        )
    if pos_label is None:
        return classes[1]
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes [{_listed(classes)}].")
    return classes[classes.index(pos_label)]


def shared_classes(truth: Labels | None, predicted: Labels | None) -> list[Any]:
    """The classes that occur among the true labels or the decisions, sorted."""
    given = [labels.classes for labels in (truth, predicted) if labels]
    classes = list(dict.fromkeys(label for some in given for label in some))
    mixes_types = len({isinstance(label, str) for label in classes}) > 1
    # Two binary columns that differ are far likelier misspelled than a sample of a third class.
    binary_mismatch = len(classes) > 2 and all(len(some) <= 2 for some in given)
    disjoint = len(given) == 2 and len(classes) > 2 and set(given[0]).isdisjoint(given[1])
    if mixes_types or binary_mismatch or disjoint:
        raise ValueError(
            "y_true and y_pred must use the same two labels, or the same several; together they "
            f"hold {_listed(classes)}."
        )
    return sorted(classes)


def _positive_class_of_one(classes: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is not None:
        return pos_label
    if set(classes) <= {-1, 0, 1}:
        return 1
    raise ValueError(
        f"The only label is {classes[0]!r}, so the positive class is unclear. Pass pos_label."
    )


def _listed(classes: Sequence[Any]) -> str:
    return listing([repr(label) for label in classes], 6)


def read_gain(gain: Any, classes: list[Any]) -> Floats:
    """The table with a row for each true class and a column for each decision, in this order."""
    size = len(classes)
    problem = (
        f"gain must be a {size} by {size} matrix of finite numbers, laid out as confusion_matrix: "
        f"a row for each true class and a column for each decision, both in the order {classes}; "
        f"got {gain!r}."
    )
    try:
        table = np.array(gain, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if table.shape != (size, size) or not np.isfinite(table).all():
        raise ValueError(problem)
    if nw.dependencies.is_pandas_like_dataframe(gain):
        table = table[np.ix_(_order(gain.index, classes), _order(gain.columns, classes))]
    return table


def _order(labels: Any, classes: list[Any]) -> list[int]:
    """Where each class lies among a frame's labels. Labels that are not the classes are ignored."""
    listed = list(labels)
    if set(listed) != set(classes):
        return list(range(len(classes)))
    return [listed.index(each) for each in classes]
