"""Why a row was not selected: where it lost most points against the average selected row."""

import numpy as np

from sklearn_wfair._repair._table._rows import NewRows
from sklearn_wfair._repair._table._scorecard import Scorecard, Term
from sklearn_wfair._repair._table._terms import ColumnTerm, GroupTerm
from sklearn_wfair._typing import ROUNDING, Array, Bools, Floats, Table

SCORE = "score"


def feature_name(term: Term) -> str:
    return " / ".join(term.names)


def reasons_table(
    card: Scorecard, score: Floats, rows: NewRows, is_selected: Bools, most: int
) -> Table:
    if card.typical is None:
        raise ValueError(
            "This stored rule does not hold the points of the average selected row, which reasons "
            "need. Fit it again."
        )
    declined = np.flatnonzero(~is_selected)
    points = [each[declined] for each in (*card.points(score, rows), score)]
    lost = np.array(card.typical) - np.column_stack(points)
    largest_first = np.argsort(-lost, axis=1, kind="stable")[:, :most]
    row, rank = np.nonzero(np.take_along_axis(lost, largest_first, axis=1) > ROUNDING)
    feature = largest_first[row, rank]

    # The name "score" is that of the model's own, even if X has such a column.
    names = [f"X[{name!r}]" if name == SCORE else name for name in map(feature_name, card.terms)]
    values = score[declined[row]].astype(object)
    for position, term in enumerate(card.terms):
        is_own = feature == position
        values[is_own] = _values(term, rows)[declined[row[is_own]]]
    points_lost = lost[row, feature]
    return {
        "row": declined[row],
        "rank": rank + 1,
        "feature": np.array([*names, SCORE], dtype=object)[feature],
        "value": values,
        "points_lost": points_lost,
        "decisive": card.margin(score, rows)[declined[row]] + points_lost > 0,
    }


def _values(term: Term, rows: NewRows) -> Array:
    if isinstance(term, ColumnTerm):
        return rows.column(term.name).values
    if isinstance(term, GroupTerm):
        groups = (group if len(group) > 1 else group[0] for group in term.groups)
        return np.fromiter([*groups, None], object)[term.entries(rows)]
    return np.full(rows.n_rows, None)
