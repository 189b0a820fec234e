"""Values such as -1 that stand for "unknown". Taken at face value, they can hide a gap."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from sklearn_wfair._inputs._levels import position_of, spelling_key
from sklearn_wfair._typing import Array

# Such as -1, -99, 98, 99999 and the 9001 to 9009 of credit bureaus.
_NUMERIC_CODE = re.compile(r"-1|-9+|9+[789]|900\d")
# Words such as "declined" or "no response" can be real classes, so they are not here.
_WORDS = (
    *("?", "unknown", "not known", "missing", "not recorded", "null", "n/a", "na"),
    *("not scored", "unscored", "no score"),
)
_OUTCOME_NOT_SEEN = ("pending", "unobserved", "censored")
# Among more classes than this, a number such as 99 may be one of them.
_MOST_CLASSES = 8
# A number is surely a code if it is this many times as large as every other, whatever their signs.
_FAR_BEYOND = 5
# A code of -1 moves no figure far if under this share of rows hold it.
LEAST_SHARE_CODED = 0.01
# On under this many rows, a value can lie apart by chance.
_FEWEST_ROWS = 10
# A high code also lies apart if the other numbers take so many values, and stop short of it by such
# a share of their range.
_CLEAR_GAPS = ((100, 0.1), (20, 1.0))


def codes_for_unknown(numbers: Array, *, far_only: bool = False) -> list[float]:
    """The usual codes at either end of these numbers, if they lie apart from all the others.

    ``far_only`` is for outcomes, among which a cap or a fixed loss can lie somewhat apart too.
    """
    if not len(numbers) or not _ends_in_a_code(numbers):
        return []
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    low = [*takewhile(lambda value: value < 0 and _is_usual_code(value), values)]
    high = [*takewhile(lambda value: value > 0 and _is_usual_code(value), values[::-1])]
    real = values[len(low) : len(values) - len(high)]
    # With two other values at most, the numbers may be a scale such as -1, 0 and 1.
    if len(real) <= 2:
        return []

    def lies_apart(code: float) -> bool:
        n_coded = counts[values == code].sum()
        is_far = abs(code) > 1 and abs(code) >= _FAR_BEYOND * np.abs(real).max()
        if is_far or far_only:
            return bool(is_far)
        if code > 0:
            gap = (code - real[-1]) / np.ptp(real)
            is_clear = any(len(real) >= n_values and gap > least for n_values, least in _CLEAR_GAPS)
            return bool(is_clear and n_coded >= _FEWEST_ROWS)
        if code < -1 or real[0] < 0:
            return bool(real[0] >= 0)
        # A scale of whole points may start at -1, which is then rarer than the 0 beside it.
        starts_scale = (real == np.floor(real)).all() and n_coded <= counts[values == 0].sum()
        return not starts_scale and n_coded >= max(LEAST_SHARE_CODED * counts.sum(), _FEWEST_ROWS)

    return [float(code) for code in (*low, *high) if lies_apart(code)]


def _ends_in_a_code(numbers: Array) -> bool:
    """A quick check, which spares most columns a sort."""
    lowest = np.fmin.reduce(numbers)
    highest = np.fmax.reduce(numbers)
    if highest > 0 and _is_usual_code(highest):
        return True
    if lowest == -1:
        return not ((numbers > -1) & (numbers < 0)).any()
    return lowest < 0 and _is_usual_code(lowest)


def _is_usual_code(value: Any) -> bool:
    return bool(_NUMERIC_CODE.fullmatch(str(spelling_key(value))))


def refuse_coded_scores(score: Array, argument: str) -> None:
    # A risk score is often passed with a minus sign, which turns -1 into 1.
    of_negated = [-code for code in codes_for_unknown(-score)]
    for code in codes_for_unknown(score) + of_negated:
        raise ValueError(
            f"{argument} is {code:g} on {np.count_nonzero(score == code):,} rows, which looks like "
            "a code for a missing score. Leave those rows out, or pass the decisions that were "
            "made for them in place of scores. If it is a real score, double every "
            "score, and any threshold or tolerance in the scores' unit."
        )


def refuse_coded_amounts(amounts: Array, argument: str) -> None:
    for code in codes_for_unknown(amounts, far_only=True):
        raise ValueError(
            f"{argument} is {code:g} on {np.count_nonzero(amounts == code):,} rows, far from every "
            "other value, which looks like a code for an unknown outcome. Replace it with NaN and "
            'pass nan_policy="omit". If it is a real amount, change it slightly.'
        )


def refuse_coded_classes(outcomes: Sequence[Any], decisions: Sequence[Any]) -> None:
    """Refuse an extra class that stands for "unknown", unless both columns have it."""
    columns = (
        ("outcome", outcomes, decisions, (*_WORDS, *_OUTCOME_NOT_SEEN)),
        ("decision", decisions, outcomes, _WORDS),
    )
    for kind, classes, others, words in columns:
        # Beside just two classes, 9 is a code too.
        keys = (*words, "9") if len(classes) == 3 else words
        coded = [each for each in classes if spelling_key(each) in keys or _is_usual_code(each)]
        coded = [each for each in coded if position_of(each, others) is None]
        if coded and 2 <= len(classes) - len(coded) <= _MOST_CLASSES:
            raise ValueError(
                f"The {kind}s hold {coded[0]!r}, which looks like a code for an unknown {kind}. "
                'Replace it with NaN and pass nan_policy="omit". If it is a real class, give it '
                "another name."
            )
