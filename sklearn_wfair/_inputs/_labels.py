"""Class labels, in any spelling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs._columns import one_column
from sklearn_wfair._inputs._levels import TooManyLevelsError
from sklearn_wfair._typing import Bools, Ints

_MOST_TO_COUNT = 1000


@dataclass(frozen=True)
class Labels:
    """Each row's position in ``classes``: the one or two that occur, sorted."""

    codes: Ints
    classes: list[Any]

    def equal_to(self, label: Any) -> Bools:
        if label not in self.classes:
            return np.zeros(len(self.codes), dtype=bool)
        matches: Bools = self.codes == self.classes.index(label)
        return matches


def read_labels(y: Any, argument: str) -> Labels:
    column = one_column(y, argument)
    if column.stored.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    try:
        codes, classes = column.factorize(_MOST_TO_COUNT)
    except TooManyLevelsError:
        raise ValueError(
            f"Only binary classification is supported. {argument} has more than "
            f"{_MOST_TO_COUNT:,} distinct values, so it looks continuous."
        ) from None
    if (codes < 0).any():
        raise ValueError(f"{argument} has {np.sum(codes < 0)} missing value(s) (None, NaN or NA).")
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise ValueError(
            f"Unknown label type: continuous. {argument} must hold two classes, but holds "
            f"{_listed(classes)}."
        )
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. {argument} is multiclass, with "
            f"{len(classes)} classes: {_listed(classes)}."
        )
    return Labels(codes, classes)


def positive_class(classes: Sequence[Any], pos_label: Any) -> Any:
    """``pos_label`` as one of two classes, the second by default."""
    if pos_label is None:
        return classes[1]
    if pos_label not in classes:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes {list(classes)}.")
    return classes[classes.index(pos_label)]


def _listed(classes: Sequence[Any]) -> str:
    return listing([repr(label) for label in classes], 5)
