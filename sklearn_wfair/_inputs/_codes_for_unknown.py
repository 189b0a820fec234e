"""Values such as -1 that stand for "unknown". Taken at face value, they can hide a gap."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_wfair._inputs._levels import means_unknown, spelling_key
from sklearn_wfair._typing import Array

_LOW_CODES = (-1, -9, -99, -999, -9999)
_HIGH_CODES = (999, 9999)
# Beside two classes, 9 and 99 are codes too.
_CLASS_CODES = (*_LOW_CODES, 9, 99, *_HIGH_CODES)
_OUTCOME_NOT_SEEN = ("pending", "unobserved", "censored")
# A code that under this share of rows hold moves no rate far. On fewer rows than this, a value
# can lie apart by chance.
_LEAST_SHARE = 0.01
_FEWEST_ROWS = 10
# A high code is at least this many times every real value.
_FAR_ABOVE = 5


def codes_for_unknown(numbers: Array) -> list[float]:
    """The usual codes among these numbers that lie apart from all the other numbers."""
    if not len(numbers):
        return []
    ends = {float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))}
    found = sorted(ends & {*_LOW_CODES, *_HIGH_CODES})
    return [code for code in found if _lies_apart(code, numbers[~np.isnan(numbers)])]


def _lies_apart(code: float, numbers: Array) -> bool:
    real = numbers[numbers != code]
    n_coded = len(numbers) - len(real)
    if n_coded < max(_LEAST_SHARE * len(numbers), _FEWEST_ROWS):
        return False
    # With two other values at most, the numbers may be a scale such as -1, 0 and 1.
    if len(np.unique(real)) <= 2:
        return False
    if code > 0:
        return bool(code >= _FAR_ABOVE * np.abs(real).max())
    # A scale of whole points may start at -1, which is then rarer than the 0 beside it.
    are_whole = (real == np.floor(real)).all()
    starts_scale = code == -1 and are_whole and n_coded <= np.count_nonzero(real == 0)
    return bool(real.min() >= 0 and not starts_scale)


def refuse_coded_scores(score: Array, argument: str) -> None:
    for code in codes_for_unknown(score):
        raise ValueError(
            f"{argument} is {code:g} on {np.count_nonzero(score == code):,} rows, which looks like "
            "a code for a missing score. Leave those rows out, or pass the decisions that were "
            "made for them in place of scores. If it is a real score, add a constant to every "
            "score and to any threshold."
        )


def refuse_coded_outcomes(classes: Sequence[Any], decided: Sequence[Any], argument: str) -> None:
    """Refuse a third true class that stands for "unknown", and is not among those ``decided``."""
    codes = {*map(spelling_key, _CLASS_CODES), *_OUTCOME_NOT_SEEN}
    decisions = set(map(spelling_key, decided))
    coded = [
        label
        for label in classes
        if (means_unknown(label) or spelling_key(label) in codes)
        and spelling_key(label) not in decisions
    ]
    if coded and len(classes) - len(coded) == 2:
        raise ValueError(
            f"{argument} holds {coded[0]!r} beside two classes, which looks like a code for an "
            'unknown outcome. Replace it with NaN and pass nan_policy="omit". If it is a real '
            "class, give it another name."
        )
