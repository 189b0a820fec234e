"""Period labels, and their order."""

import re
from datetime import date, datetime, time
from itertools import pairwise
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np

from sklearn_wfair._inputs import (
    Column,
    TooManyLevelsError,
    factorize_in_order,
    is_missing,
    plain_name,
    read_columns,
)
from sklearn_wfair._monitor._names import is_pandas_period, plain, without_spelling
from sklearn_wfair._typing import Ints

MAX_PERIODS_AT_ONCE = 20_000
# A label's kind, and a value that sorts among those of that kind.
PeriodKey: TypeAlias = tuple[str, Any]

# Text such as "Mar 2025" or "03/2025", whose sorted order is not that of time.
_MONTH_NAME = (
    r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
)
_YEAR_LAST = r"^\D*\d{1,2}\D+(\d{1,2}\D+)?\d{4}\b"
_UNSORTABLE_TEXT = re.compile(f"{_MONTH_NAME}|{_YEAR_LAST}", re.IGNORECASE)


def is_one_label(period: Any) -> bool:
    return (
        isinstance(period, str | bytes | np.generic)
        or not hasattr(period, "__len__")
        or getattr(period, "shape", None) == ()
    )


def period_key(label: Any) -> PeriodKey:
    """For a plain label. A date is the same period as its midnight."""
    if isinstance(label, datetime):
        return ("dates" if label.tzinfo is None else "times with a time zone"), label
    if isinstance(label, date):
        return "dates", datetime.combine(label, time())
    if is_pandas_period(label):
        return f"pandas periods of frequency {label.freqstr}", label.ordinal
    if isinstance(label, str):
        # Digits count as numbers, so that "week 9" comes before "week 10", and a retry
        # that spells "2025-03" as "2025-3" is not counted again.
        parts = re.split(r"(\d+)", label)
        return "text", tuple(
            int(part) if at % 2 else without_spelling(part) for at, part in enumerate(parts)
        )
    return "numbers", label


def refuse_mixed_kinds(labels: list[Any]) -> None:
    examples = {period_key(label)[0]: label for label in labels}
    if len(examples) > 1:
        described = " and ".join(
            f"{kind} ({plain_name(label)})" for kind, label in examples.items()
        )
        raise ValueError(
            f"The periods cannot be ordered, since they mix {described}. Use one kind of label."
        )


def read_periods(period: Any, n_rows: int) -> tuple[Ints, list[Any]]:
    """Each row's position among the distinct plain labels, and those labels in their order."""
    if is_one_label(period):
        label = period[()] if isinstance(period, np.ndarray) else period
        return np.zeros(n_rows, dtype=np.intp), [_plain_label(label)]
    column = _period_column(period)
    try:
        codes, found = factorize_in_order(column, MAX_PERIODS_AT_ONCE)
    except TooManyLevelsError:
        raise ValueError(
            f"period has more than {MAX_PERIODS_AT_ONCE:,} distinct values, which looks like each "
            "row's own time. Round it to days, weeks or months."
        ) from None
    if n_missing := np.count_nonzero(codes < 0):
        raise ValueError(f"period has {n_missing} missing value(s) (None, NaN or NaT).")
    labels = [_plain_label(label) for label in found]
    refuse_mixed_kinds(labels)
    keys = [period_key(label) for label in labels]
    if column.order is not None and any(later < earlier for earlier, later in pairwise(keys)):
        raise ValueError(
            "The periods cannot be ordered: their categories are declared in another order than "
            'they sort in. Use dates, numbers, or text such as "2025-03".'
        )
    label_of = dict(zip(keys, labels, strict=True))
    position = {key: at for at, key in enumerate(sorted(label_of))}
    renumbered = np.array([position[key] for key in keys], dtype=np.intp)
    return renumbered[codes], [label_of[key] for key in position]


def _period_column(period: Any) -> Column:
    series = nw.from_native(period, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and getattr(series.dtype, "time_zone", None):
        period = series.to_list()  # As an array, it would lose its time zone.
    columns = read_columns(period, "period")
    if len(columns) != 1:
        raise ValueError(f"period must be one label or one column; got {len(columns)} columns.")
    return columns[0]


def _plain_label(label: Any) -> Any:
    if is_missing(label):
        raise ValueError(f"period must be a label such as a date; got {label!r}.")
    made_plain = plain(label)
    # What had to become text may not sort as it did.
    became_text = isinstance(made_plain, str) and not isinstance(label, str)
    if became_text or isinstance(made_plain, tuple):
        raise ValueError(
            "The periods cannot be ordered: a label must be a finite number, text, a date, a "
            f"datetime or a pandas Period; got {label!r}."
        )
    if isinstance(made_plain, str) and _UNSORTABLE_TEXT.search(made_plain):
        raise ValueError(
            f"The periods cannot be ordered: text such as {made_plain!r} does not sort in the "
            'order of time. Use dates, or text such as "2025-03".'
        )
    return made_plain
