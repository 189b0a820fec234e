"""Period labels, and their order."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from itertools import pairwise
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np

from sklearn_wfair._inputs import (
    Column,
    TooManyLevelsError,
    as_narwhals,
    factorize_in_order,
    is_missing,
    plain_name,
    read_columns,
)
from sklearn_wfair._monitor._names import is_pandas_period, plain
from sklearn_wfair._typing import Ints

MAX_PERIODS_AT_ONCE = 20_000
# A label's kind, and a value that sorts among those of that kind.
PeriodKey: TypeAlias = tuple[str, Any]

# The kind of the text that no rule below can put in the order of time.
UNORDERED = "other text"

_YEAR = r"(?:19|20|21)\d\d"
_YEAR_AND_NUMBERS = re.compile(rf"{_YEAR}\d*([-/.:_ t]+\d+)*")
_YEAR_AND_PART = re.compile(rf"({_YEAR})[-/._ ]?(?:([qhmw])|(?<=\D))(\d\d?)")
_WORD_AND_NUMBER = re.compile(r"([^\W\d_]*)[-_# ]*(\d{1,3})")
_PARTS_OF_A_YEAR = {"m": 12, "q": 4, "h": 2, "w": 52}

# A step this many times as long as nine steps in ten leaves some periods out.
_LONG_STEP = 1.5
_USUAL_STEPS = 0.9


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
    return _key_of_text(label) if isinstance(label, str) else ("numbers", label)


def _key_of_text(label: str) -> PeriodKey:
    text = " ".join(label.casefold().split())
    if found := _YEAR_AND_PART.fullmatch(text):
        part = found[2] or "m"
        return f"parts of a year, as in 2025{part.upper()}1", (int(found[1]), int(found[3]), part)
    if found := _WORD_AND_NUMBER.fullmatch(text):
        return f"numbers after {found[1]!r}" if found[1] else "numbers", int(found[2])
    with suppress(ValueError):
        return period_key(datetime.fromisoformat(text.upper()))
    if _YEAR_AND_NUMBERS.fullmatch(text):
        numbers: list[Any] = [int(digits) for digits in re.findall(r"\d+", text)]
        with suppress(ValueError, TypeError, OverflowError):
            return period_key(datetime(*numbers) if numbers[1:] else numbers[0])
    return UNORDERED, text


def refuse_unordered(label: Any) -> None:
    if period_key(label)[0] == UNORDERED:
        raise ValueError(
            f"The periods cannot be ordered: text such as {label!r} may not sort in the order of "
            'time. Use dates, or text such as "2025-03", "2025-03-31", "2025Q1", "2025-W09" or '
            '"week 9". pandas.to_datetime with a format converts the rest.'
        )


def gaps_between(labels: list[Any]) -> Ints:
    """The positions of the sorted labels after which some periods seem to be missing."""
    steps = np.diff([_place_in_time(period_key(label)[1]) for label in labels])
    if not len(steps):
        return np.arange(0)
    return np.flatnonzero(steps > _LONG_STEP * np.quantile(steps, _USUAL_STEPS, method="lower"))


def _place_in_time(value: Any) -> float:
    """NaN for a label whose steps are uneven anyway, such as the number 20250331."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    if isinstance(value, tuple):
        year, number, part = value
        return float(year * _PARTS_OF_A_YEAR[part] + number)
    if isinstance(value, str) or re.fullmatch(rf"{_YEAR}\d\d+", str(value)):
        return np.nan
    return float(value)


def refuse_mixed_kinds(labels: list[Any]) -> None:
    examples = {period_key(label)[0]: label for label in labels}
    if len(examples) > 1:
        for label in examples.values():
            refuse_unordered(label)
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
    series = as_narwhals(period)
    if isinstance(series, nw.DataFrame) and len(series.columns) == 1:
        (series,) = series.iter_columns()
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
    return made_plain
