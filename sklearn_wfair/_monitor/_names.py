"""Names of groups, classes and periods, in forms that come back from JSON unchanged.

A name is made *plain* when it first arrives. A monitor that was stored and one that was not then
hold equal names, and both recognise that name when it arrives again in another container.
"""

import math
from datetime import date, datetime, timezone
from decimal import Decimal
from enum import Enum
from numbers import Integral, Real
from typing import Any

import narwhals as nw
import numpy as np


def is_pandas_period(name: Any) -> bool:
    pandas = nw.dependencies.get_pandas()
    return pandas is not None and isinstance(name, pandas.Period)


def plain(name: Any) -> Any:
    """A number, text, date, datetime, pandas Period or tuple of them. Other names become text."""
    if isinstance(name, Enum):
        return plain(name.value)
    if isinstance(name, np.datetime64):
        is_whole_days = np.datetime_data(name.dtype)[0] in ("Y", "M", "W", "D")
        return name.astype("datetime64[D]" if is_whole_days else "datetime64[us]").item()
    if isinstance(name, np.timedelta64):
        return str(name.astype("timedelta64[us]").item())
    if isinstance(name, np.generic):
        name = name.item()
    if name is None or isinstance(name, bool) or is_pandas_period(name):
        return name
    if isinstance(name, tuple | list):
        return tuple(map(plain, name))
    if isinstance(name, Integral):
        return int(name)
    if isinstance(name, Real | Decimal) and math.isfinite(name):
        # A column of integers turns to floats as soon as one is missing.
        return int(float(name)) if float(name).is_integer() else float(name)
    if isinstance(name, datetime):
        offset = name.utcoffset()
        return datetime(
            *name.timetuple()[:6], name.microsecond, None if offset is None else timezone(offset)
        )
    return name if isinstance(name, date) else str(name)


def encode(name: Any) -> Any:
    """A plain name in JSON types. Where JSON has none for it, ``text`` is what reports show."""
    if isinstance(name, tuple):
        return [encode(part) for part in name]
    if isinstance(name, datetime):
        return {"type": "datetime", "text": name.isoformat(" ").removesuffix(" 00:00:00")}
    if isinstance(name, date):
        return {"type": "date", "text": name.isoformat()}
    if is_pandas_period(name):
        return {"type": "period", "text": str(name), "ordinal": name.ordinal, "freq": name.freqstr}
    return name


def decode(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(decode, stored))
    if not isinstance(stored, dict):
        return stored
    if stored["type"] == "datetime":
        return datetime.fromisoformat(stored["text"])
    if stored["type"] == "date":
        return date.fromisoformat(stored["text"])
    import pandas as pd  # Only a monitor that was given pandas' periods needs it.

    return pd.Period(ordinal=stored["ordinal"], freq=stored["freq"])
