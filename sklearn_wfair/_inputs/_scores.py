"""Decisions and distances from scores and a threshold."""

from numbers import Real
from typing import Any

import numpy as np

from sklearn_wfair._inputs._columns import one_column
from sklearn_wfair._inputs._labels import Labels, positive_class, read_labels
from sklearn_wfair._inputs._levels import missing_rows
from sklearn_wfair._typing import Array, Bools, Floats

# A score this near the threshold, relative to a typical score, may be decided either way.
_TIE = 1e-6


def read_scored_rows(
    y_true: Any, y_score: Any, threshold: Any, y_pred: Any, pos_label: Any
) -> tuple[Bools | None, Bools, Floats, Any]:
    """Which rows are truly positive, which are selected, their distances, and ``pos_label``."""
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise ValueError(f"threshold must be one finite number; got {threshold!r}.")
    score = _read_scores(y_score)
    # A float32 score of 0.3 is not above a threshold of 0.3.
    level = float(score.dtype.type(threshold))
    distance = np.subtract(score, level, dtype=np.float64)
    selected = distance > 0
    np.abs(distance, out=distance)

    truth = None if y_true is None else read_labels(y_true, "y_true")
    predicted = None if y_pred is None else read_labels(y_pred, "y_pred")
    pos_label = _positive_label([labels for labels in (truth, predicted) if labels], pos_label)
    if predicted:
        above, selected = selected, predicted.equal_to(pos_label)
        _check_agreement(above, selected, distance, level)
    return truth.equal_to(pos_label) if truth else None, selected, distance, pos_label


def _read_scores(y_score: Any) -> Array:
    score = one_column(
        y_score, "y_score", " Pass the positive class's, such as proba[:, 1]."
    ).values
    if missing := np.count_nonzero(missing_rows(score)):
        raise ValueError(f"y_score has {missing} missing (NaN) value(s).")
    if score.dtype.kind == "f":
        return score
    try:
        return score.astype(np.float64, casting="unsafe" if score.dtype == object else "same_kind")
    except (TypeError, ValueError) as error:
        raise ValueError(f"y_score must hold numbers; got values like {score[0]!r}.") from error


def _positive_label(given: list[Labels], pos_label: Any) -> Any:
    classes = list(dict.fromkeys(label for labels in given for label in labels.classes))
    if len(classes) > 2 or len({isinstance(label, str) for label in classes}) > 1:
        raise ValueError(
            f"y_true and y_pred must use the same two labels; together they hold {classes}."
        )
    if len(classes) == 2:
        return positive_class(sorted(classes), pos_label)
    if pos_label is not None:
        return pos_label
    if set(classes) <= {-1, 0, 1}:
        return 1
    raise ValueError(
        f"The only label is {classes[0]!r}, so the positive class is unclear. Pass pos_label."
    )


def _check_agreement(above: Bools, selected: Bools, distance: Floats, threshold: float) -> None:
    """Distances to the threshold mean nothing unless it is what separates the decisions."""
    finite = distance[np.isfinite(distance)]
    clear = distance > _TIE * max(abs(threshold), np.median(finite) if len(finite) else 0)
    against = np.count_nonzero(clear & (above != selected))
    # Selecting the low scores instead of the high ones is a threshold rule too.
    if disagreeing := min(against, np.count_nonzero(clear) - against):
        raise ValueError(
            f"y_pred disagrees with y_score and threshold={threshold:g} on {disagreeing} row(s) "
            "that are not ties. Check the threshold. If it varies by row, pass y_score minus "
            "each row's threshold, with threshold=0."
        )
