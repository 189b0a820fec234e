"""Signs, in the values themselves, that the groups are in another order than the rows.

Groups in a wrong order are unrelated to everything, and so any model looks fair.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy.stats import chi2_contingency

from sklearn_wfair._inputs._columns import Column, one_column
from sklearn_wfair._inputs._containers import read_features
from sklearn_wfair._inputs._indexes import pandas_index
from sklearn_wfair._inputs._levels import TooManyLevelsError, as_floats, spelling_key
from sklearn_wfair._typing import Ints

# Two columns are compared if they have at most this many values, and at least this many rows.
_MOST_VALUES = 200
_FEWEST_ROWS = 100
# Any recoding of one column into another gives a Cramer's V near 1, and a shuffle one under this.
_UNRELATED = 0.25
# Columns count as unrelated above the first p-value, and as surely related under the second.
_WITHIN_CHANCE = 1e-3
_BEYOND_CHANCE = 1e-6
# Groups come in blocks if rows that are this share of the data apart agree with this Cohen's kappa.
_WELL_APART = 0.02
_LEAST_KAPPA = 0.2
# Only this many columns of X are compared with the groups, and numbers are cut at these quantiles.
_MOST_COLUMNS = 20
_DECILES = np.linspace(0.1, 0.9, 9)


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
    """Refuse groups that are related to shuffled labels or decisions only in another order.

    That is what a merge or a filter of the unshuffled table leaves, with or without an index.
    ``given`` is the argument that the attributes were read from, or None if they come from X.
    """
    for name, series in outcomes.items():
        if orders := unshuffled_orders(given, series):
            refuse_related_once_reordered(orders, [one_column(series, name)], attributes, name)


def unshuffled_orders(given: Any, data: Any) -> list[Ints]:
    """The orders of ``data`` that the ``given`` groups may be in, if its index is shuffled.

    An order gives each row of the groups a position in ``data``, or -1. One sorts the index. If the
    groups have their own index, another pairs the rows by label.
    """
    index = pandas_index(data)
    own_index = pandas_index(given)
    if given is None or index is None or (own_index is not None and index.equals(own_index)):
        return []
    if index.is_monotonic_increasing or not index.is_unique:
        return []
    try:
        orders = [index.argsort()]
    except TypeError:  # The index has no order.
        return []
    if own_index is not None and own_index.nlevels == index.nlevels:
        orders.append(index.get_indexer(own_index))
    return orders


def refuse_related_once_reordered(
    orders: list[Ints], columns: Sequence[Column], attributes: list[Column], name: str
) -> None:
    """Refuse attributes that go with ``columns``, called ``name``, only in another order."""
    if not orders or len(orders[0]) < _FEWEST_ROWS:
        return
    groups = list(_coarse_codes(attributes))
    checked = []
    for values in _coarse_codes(columns[:_MOST_COLUMNS]):
        if any(_association(values, each)[1] <= _WITHIN_CHANCE for each in groups):
            return
        checked.append(values)

    # Rows that were sorted by group come in blocks, which fit any drift in another order.
    mixed = [each for each in groups if not _comes_in_blocks(each)]
    for values, each, order in product(checked, mixed, orders):
        reordered = np.where(order >= 0, values[order], -1)
        if _association(reordered, each)[1] < _BEYOND_CHANCE:
            raise ValueError(
                f"The groups are unrelated to {name} as given, but clearly related once the rows "
                "are sorted or paired by their index. So they seem to be in the order from before "
                "the rows were shuffled. Put them in the same order as the rows or, if you are "
                "sure that they are, reset every argument's index."
            )


def _comes_in_blocks(groups: Ints) -> bool:
    """Whether rows that lie well apart are still in the same group more often than by chance."""
    distance = math.ceil(_WELL_APART * len(groups))
    agreement = np.mean(groups[distance:] == groups[:-distance])
    by_chance = np.square(np.bincount(groups + 1) / len(groups)).sum()
    return bool(agreement - by_chance > _LEAST_KAPPA * (1 - by_chance))


def _coarse_codes(columns: Iterable[Column]) -> Iterator[Ints]:
    """Codes of the columns that have few values, and deciles of the other numeric ones."""
    for column in columns:
        numbers = None if column.codes is not None else as_floats(column.values)
        with suppress(TooManyLevelsError, TypeError):  # free text, or lists
            if numbers is None or numbers.ndim > 1:
                yield _codes(column)
                continue
            is_known = np.isfinite(numbers)
            edges = np.unique(numbers[is_known])
            if len(edges) > len(_DECILES):
                edges = np.quantile(numbers[is_known], _DECILES)
            yield np.where(is_known, edges.searchsorted(numbers), -1)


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
