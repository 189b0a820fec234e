"""Values such as -1 that stand for "unknown". Taken at face value, they can hide a gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_wfair._inputs._levels import position_of, spelling_key
from sklearn_wfair._typing import Array

_CODES = (-1, -9, -99, -999, -9999, 99, 999, 9999)
# The codes among classes. Words such as "declined" or "no response" can be real classes.
_CLASS_CODES = (
    *_CODES,
    *("?", "unknown", "not known", "missing", "not recorded", "null", "n/a", "na"),
    *("not scored", "unscored", "no score"),
)
_OUTCOME_NOT_SEEN = ("pending", "unobserved", "censored")
# Among more classes than this, a number such as 99 may be one of them.
_MOST_CLASSES = 8
# A number is surely a code if it is this many times as large as every other, whatever their signs.
_FAR_BEYOND = 5
# Any other code moves no rate far if under this share of rows hold it. On under this many rows, it
# can also lie apart by chance.
LEAST_SHARE_CODED = 0.01
_FEWEST_ROWS = 10


def codes_for_unknown(numbers: Array) -> list[float]:
    """The usual codes among these numbers that lie apart from all the other numbers."""
    if not len(numbers):
        return []
    ends = {float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))}
    found = sorted(ends.intersection(_CODES))
    return [code for code in found if _lies_apart(code, numbers[~np.isnan(numbers)])]


def _lies_apart(code: float, numbers: Array) -> bool:
    real = numbers[numbers != code]
    n_coded = len(numbers) - len(real)
    # With two other values at most, the numbers may be a scale such as -1, 0 and 1.
    if len(np.unique(real)) <= 2:
        return False
    if abs(code) > 1 and abs(code) >= _FAR_BEYOND * np.abs(real).max():
        return True
    if code > 0 or n_coded < max(LEAST_SHARE_CODED * len(numbers), _FEWEST_ROWS):
        return False
    # A scale of whole points may start at -1, which is then rarer than the 0 beside it.
    are_whole = (real == np.floor(real)).all()
    starts_scale = code == -1 and are_whole and n_coded <= np.count_nonzero(real == 0)
    return bool(real.min() >= 0 and not starts_scale)


def refuse_coded_scores(score: Array, argument: str) -> None:
    # A risk score is often passed with a minus sign, which turns -1 into 1.
    of_negated = [-code for code in codes_for_unknown(-score)]
    for code in codes_for_unknown(score) + of_negated:
        raise ValueError(
            f"{argument} is {code:g} on {np.count_nonzero(score == code):,} rows, which looks like "
            "a code for a missing score. Leave those rows out, or pass the decisions that were "
            "made for them in place of scores. If it is a real score, add a constant to every "
            "score and to any threshold."
        )


def refuse_coded_classes(outcomes: Sequence[Any], decisions: Sequence[Any]) -> None:
    """Refuse an extra class that stands for "unknown", unless both columns have it."""
    columns = (
        ("outcome", outcomes, decisions, (*_CLASS_CODES, *_OUTCOME_NOT_SEEN)),
        ("decision", decisions, outcomes, _CLASS_CODES),
    )
    for kind, classes, others, codes in columns:
        # Beside just two classes, 9 is a code too.
        keys = set(map(spelling_key, (*codes, 9) if len(classes) == 3 else codes))
        coded = [each for each in classes if spelling_key(each) in keys]
        coded = [each for each in coded if position_of(each, others) is None]
        if coded and 2 <= len(classes) - len(coded) <= _MOST_CLASSES:
            raise ValueError(
                f"The {kind}s hold {coded[0]!r}, which looks like a code for an unknown {kind}. "
                'Replace it with NaN and pass nan_policy="omit". If it is a real class, give it '
                "another name."
            )
