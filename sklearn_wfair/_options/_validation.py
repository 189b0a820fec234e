"""Checks of single parameters, with messages that name the parameter and the value."""

from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_choice(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {list(choices)}{otherwise}; got {value!r}.")


def check_number(name: str, value: Any, wanted: str, holds: Callable[[Any], bool]) -> None:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and np.isfinite(float(value)) and holds(value)):
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_integer(name: str, value: Any, least: int, most: int) -> None:
    check_number(
        name,
        value,
        f"an integer between {least:,} and {most:,}",
        lambda number: isinstance(number, Integral) and least <= int(number) <= most,
    )


def check_probability(name: str, value: Any) -> None:
    check_number(name, value, "a number between 0 and 1", lambda number: 0 < number < 1)


def check_alpha(value: Any) -> None:
    """From one half on, a sample that breaks its limit could be "satisfied"."""
    expected = "above 0 and under 0.5, such as 0.05 for 95% confidence"
    check_number("alpha", value, expected, lambda number: 0 < number < 0.5)


def check_count_or_share(name: str, value: Any) -> None:
    check_number(
        name,
        value,
        "a number of rows, or a share between 0 and 1",
        lambda size: size > 0 and (size < 1 or isinstance(size, Integral)),
    )


def check_selection_rate(value: Any) -> None:
    if value is not None and not (isinstance(value, str) and value == "keep"):
        wanted = 'a share between 0 and 1, or "keep"'
        check_number("selection_rate", value, wanted, lambda share: 0 < share < 1)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_tolerance(tolerance: Any, min_ratio: Any, *, is_unbounded: bool = False) -> None:
    """A value that ``is_unbounded``, such as a mean price, may have a tolerance of 1 or more."""
    if is_unbounded:
        check_number("tolerance", tolerance, "at least 0", lambda value: value >= 0)
    else:
        check_number("tolerance", tolerance, "at least 0 and under 1", lambda value: 0 <= value < 1)
    if min_ratio is None:
        return
    check_number("min_ratio", min_ratio, "above 0 and at most 1", lambda value: 0 < value <= 1)
    if tolerance:
        raise ValueError(
            f"Give tolerance or min_ratio, not both; got {tolerance!r} and {min_ratio!r}."
        )


def read_seed(random_state: Any) -> int:
    """One integer that a report can quote and a rerun can pass."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int(check_random_state(random_state).randint(2**31))
    check_number(
        "random_state",
        random_state,
        "an integer between 0 and 2**32 - 1, a random generator or None",
        lambda value: isinstance(value, Integral) and 0 <= int(value) < 2**32,
    )
    return int(random_state)
