"""Signs, in the values themselves, that the groups are in another order than the rows.

Groups in a wrong order are unrelated to everything, and so any model looks fair.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency

from sklearn_wfair._inputs._columns import Column, one_column
from sklearn_wfair._inputs._containers import read_features
from sklearn_wfair._inputs._indexes import pandas_index
from sklearn_wfair._inputs._levels import TooManyLevelsError, spelling_key
from sklearn_wfair._typing import Ints

# Two columns are compared if they have at most this many values, and at least this many rows.
_MOST_VALUES = 200
_FEWEST_ROWS = 100
# Any recoding of one column into another gives a Cramer's V near 1, and a shuffle one under this.
_UNRELATED = 0.25
# Columns count as unrelated above the first p-value, and as surely related under the second.
_WITHIN_CHANCE = 1e-3
_BEYOND_CHANCE = 1e-6


def refuse_unrelated_namesake(X: Any, attributes: list[Column]) -> None:
    """Refuse an attribute that is unrelated to X's column of the same name."""
    features = read_features(X)
    labels = [spelling_key(label) for label in features.labels or ()]
    for attribute in attributes:
        name = spelling_key(attribute.name)
        # Libraries make up names such as 0 and "column_0", which say nothing about the contents.
        if attribute.argument == "X" or name not in labels or str(name)[-1:].isdigit():
            continue
        own = Column("X", None, features.values(labels.index(name)))
        with suppress(TooManyLevelsError, TypeError):  # continuous values, or lists
            strength, pvalue = _association(_codes(own), _codes(attribute))
            # A column that was mostly filled in is only weakly related, but beyond chance.
            if strength < _UNRELATED and pvalue > _WITHIN_CHANCE:
                raise ValueError(
                    f"X has a column {attribute.name!r}, but the {attribute.argument} of that "
                    "name are unrelated to it, so their rows seem to be in different orders. "
                    "Put them in the same order or, if they are different things, rename one."
                )


def refuse_groups_in_index_order(given: Any, attributes: list[Column], **outcomes: Any) -> None:
    """Refuse groups that are related to shuffled labels or decisions only once those are sorted.

    That is what a merge or a filter of the unshuffled table leaves, with or without an index.
    ``given`` is the argument that the attributes were read from, or None if they come from X.
    """
    for name, series in outcomes.items():
        if (index := index_shuffled_without(given, series)) is not None:
            refuse_related_once_sorted(index, series, attributes, name, name)


def index_shuffled_without(given: Any, data: Any) -> Any:
    """The pandas index of ``data`` if it is shuffled and the ``given`` groups lack it, or None."""
    index = pandas_index(data)
    own_index = pandas_index(given)
    if given is None or index is None or (own_index is not None and index.equals(own_index)):
        return None
    return None if index.is_monotonic_increasing or not index.is_unique else index


def refuse_related_once_sorted(
    index: Any, values: Any, attributes: list[Column], name: str, indexed: str
) -> None:
    """``values``, called ``name``, are in the order of the argument that is called ``indexed``."""
    with suppress(TooManyLevelsError, TypeError):  # amounts, or an index without an order
        outcome = _codes(one_column(values, name))
        if _fit_only(outcome[index.argsort()], outcome, attributes):
            raise ValueError(
                f"The groups are unrelated to {name} as given, but clearly related once {indexed} "
                "is sorted by its index. So they seem to be in the order from before the rows "
                "were shuffled. Put them in the same order as the rows or, if you are sure that "
                "they are, reset every argument's index."
            )


def _fit_only(other_order: Ints, as_given: Ints, attributes: Iterable[Column]) -> bool:
    """Whether some attribute goes with the other order, and none with the order as given."""
    groups = []
    for attribute in attributes:
        with suppress(TooManyLevelsError):
            groups.append(_codes(attribute))
    # Rows that were sorted by group come in blocks, which fit any drift in the other order.
    mixed = [each for each in groups if _association(each[1:], each[:-1])[1] > _WITHIN_CHANCE]
    if not any(_association(other_order, each)[1] < _BEYOND_CHANCE for each in mixed):
        return False
    return not any(_association(as_given, each)[1] <= _WITHIN_CHANCE for each in groups)


def _codes(column: Column) -> Ints:
    return column.factorize(_MOST_VALUES)[0]


def _association(first: Ints, second: Ints) -> tuple[float, float]:
    """Cramer's V and the chi-square p-value, among the rows that have both codes; NaN if few."""
    known = (first >= 0) & (second >= 0)
    cell = first[known].astype(np.intp) * _MOST_VALUES + second[known]
    table = np.bincount(cell, minlength=_MOST_VALUES**2).reshape(_MOST_VALUES, -1)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    if min(table.shape) < 2 or table.sum() < _FEWEST_ROWS:
        return np.nan, np.nan
    test = chi2_contingency(table, correction=False)
    return float(np.sqrt(test.statistic / (table.sum() * (min(table.shape) - 1)))), test.pvalue
