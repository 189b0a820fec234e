"""Class labels in any spelling, and tables that are laid out by class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs._codes_for_unknown import refuse_coded_amounts, refuse_coded_classes
from sklearn_wfair._inputs._columns import MISSING_VALUES, one_column
from sklearn_wfair._inputs._levels import TooManyLevelsError, as_floats, position_of, spelling_key
from sklearn_wfair._typing import Array, Bools, Floats, Ints

MAX_CLASSES = 1000
# Decisions about two outcomes may have a few tiers. More numbers than this are grades or scores.
_MOST_TIERS = 4
# Two whole numbers up to this size are the codes of classes. Larger ones are amounts.
_LARGEST_CLASS_CODE = 9
# Pairs of classes, by their spelling keys, in which the second is plainly the positive one.
_PLAIN_PAIRS = (("0", "1"), ("-1", "1"), ("no", "yes"), ("n", "y"))
# What converting a column to text makes of its missing values.
_MISSING_AS_TEXT = ("nan", "<na>")
# A word with one of these endings is the same word, if it has at least this many letters.
_ENDINGS = ("d", "ed", "s", ".")
_SHORTEST_WORD = 3
# By their spelling keys, in which "true" is "1" and "false" is "0".
_WAYS_TO_ANSWER = ({"yes", "y", "1", "t"}, {"no", "n", "0", "f"})
# These say how a decision was reached, and not what it is: "Auto-Approve" is an approval too.
_QUALIFIER = re.compile(r"(auto|automatic|automatically|manual|manually|strong)[ _-]?")


@dataclass(frozen=True)
class Labels:
    """Each row's position in the sorted ``classes``, or -1 where its label is missing.

    The outcomes of a regressor are ``amounts`` instead. They have no classes, and codes of 0.
    """

    argument: str
    codes: Ints
    classes: list[Any]
    amounts: Floats | None = None
    caveats: tuple[Caveat, ...] = ()

    @property
    def missing(self) -> Bools:
        return self.codes < 0

    @property
    def values(self) -> Array:
        """The labels themselves, with a plain dtype. None may be missing."""
        return np.asarray(self.classes)[self.codes] if self.amounts is None else self.amounts

    def take(self, rows: Ints | Bools) -> "Labels":
        amounts = None if self.amounts is None else self.amounts[rows]
        return replace(self, codes=self.codes[rows], amounts=amounts)

    def as_numbers(self, pos_label: Any) -> Floats:
        """The amounts, or else 1 for ``pos_label`` and 0 for other classes. NaN where missing."""
        if self.amounts is not None:
            return self.amounts
        return np.where(self.missing, np.nan, self.equal_to(pos_label))

    def equal_to(self, label: Any) -> Bools:
        if self.amounts is not None:
            raise ValueError(
                f"Unknown label type: continuous. This criterion needs classes in {self.argument}, "
                "which holds amounts."
            )
        position = position_of(label, self.classes)
        if position is None:
            return np.zeros(len(self.codes), dtype=bool)
        matches: Bools = self.codes == position
        return matches

    def among(self, classes: list[Any]) -> "Labels":
        """The same labels as positions in ``classes``, which has them all in some spelling."""
        positions = [position_of(label, classes) for label in self.classes]
        return replace(self, codes=np.array([*positions, -1])[self.codes], classes=classes)

    def refuse_missing(self, advice: str = "") -> None:
        if n_missing := np.count_nonzero(self.missing):
            raise ValueError(f"{self.argument} has {n_missing} {MISSING_VALUES}.{advice}")


def read_outcomes(y: Any, argument: str, *, are_amounts: bool | None) -> Labels:
    """Classes or amounts. If ``are_amounts`` is None, they are any numbers but two small codes."""
    if are_amounts is False:
        return read_labels(y, argument)
    column = one_column(y, argument).cleaned()
    if column.stored.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    amounts = as_floats(column.values) if are_amounts or column.codes is None else None
    if amounts is None and are_amounts:
        raise ValueError(f"A regressor's {argument} must hold numbers.")
    if amounts is None or (are_amounts is None and _are_two_classes(amounts)):
        return read_labels(y, argument)
    if n_infinite := np.count_nonzero(np.isinf(amounts)):
        raise ValueError(f"{argument} has {n_infinite} infinite value(s).")
    refuse_coded_amounts(amounts, argument)
    return Labels(argument, -np.isnan(amounts).astype(np.int8), [], amounts)


def _are_two_classes(values: Floats) -> bool:
    lowest = np.fmin.reduce(values)
    highest = np.fmax.reduce(values)
    is_between = (values > lowest) & (values < highest)
    are_codes = all(
        end.is_integer() and abs(end) <= _LARGEST_CLASS_CODE for end in (lowest, highest)
    )
    return bool(np.isnan(lowest) or (are_codes and not is_between.any()))


def read_labels(y: Any, argument: str) -> Labels:
    column = one_column(y, argument).cleaned()
    if column.stored.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {argument}.")
    advice = " Pass scores or predicted amounts as y_score." if argument == "y_pred" else ""
    try:
        codes, classes = column.factorize(MAX_CLASSES)
    except TooManyLevelsError:
        raise ValueError(
            f"Unknown label type: continuous. {argument} must hold classes, but has more than "
            f"{MAX_CLASSES:,} distinct values.{advice}"
        ) from None
    if any(isinstance(label, float) and not label.is_integer() for label in classes):
        raise ValueError(
            f"Unknown label type: continuous. {argument} must hold classes, but holds "
            f"{_listed(classes)}.{advice}"
        )
    labels = Labels(argument, codes, classes, caveats=tuple(column.caveats))
    real = [label for label in classes if spelling_key(label) not in _MISSING_AS_TEXT]
    if len(real) == len(classes):
        return labels
    positions = [real.index(label) if label in real else -1 for label in classes]
    return replace(labels, codes=np.array([*positions, -1])[codes], classes=real)


def positive_class(classes: Sequence[Any], pos_label: Any) -> Any:
    """``pos_label`` as one of the sorted ``classes``. With two, the default is the second."""
    if len(classes) < 2:
        return _positive_class_of_one(classes, pos_label)
    if pos_label is None and len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. These labels are multiclass, with "
            f"{len(classes)} classes: {_listed(classes)}. Pass pos_label to compare one class "
            "with the rest."
        )
    if pos_label is None:
        plain = plain_positive_class(classes)
        return classes[1] if plain is None else plain
    position = position_of(pos_label, classes)
    if position is None:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes [{_listed(classes)}].")
    for other in classes if len(classes) > 2 else ():
        if other != classes[position] and _are_forms_of_one_word(classes[position], other):
            raise ValueError(
                f"The classes {classes[position]!r} and {other!r} look like one class, but only "
                "the first would count as pos_label. Spell them alike or, if they differ, rename "
                "one."
            )
    return classes[position]


def _are_forms_of_one_word(first: Any, second: Any) -> bool:
    """Whether ``second`` is ``first`` with another ending or a qualifier, or the same answer."""
    own, other = (str(spelling_key(each)) for each in (first, second))
    if (qualifier := _QUALIFIER.match(other)) and not _QUALIFIER.match(own):
        other = other[qualifier.end() :]
    shorter, longer = sorted((own, other), key=len)
    has_ending = longer in [shorter + ending for ending in ("", *_ENDINGS)]
    is_same_answer = any({own, other} <= ways for ways in _WAYS_TO_ANSWER)
    return (has_ending and len(shorter) >= _SHORTEST_WORD) or is_same_answer


def plain_positive_class(classes: Sequence[Any]) -> Any:
    """The positive one of 0 and 1, -1 and 1, False and True, or no and yes; otherwise None."""
    by_key = {spelling_key(label): label for label in classes}
    return next((by_key[pair[1]] for pair in _PLAIN_PAIRS if by_key.keys() == set(pair)), None)


def is_plainly_negative(label: Any) -> bool:
    """Whether this is 0, -1, False or no."""
    return any(spelling_key(label) == negative for negative, _ in _PLAIN_PAIRS)


def shared_classes(truth: Labels | None, *decisions: Labels | None) -> list[Any]:
    """The sorted classes of the true labels and any decisions, each in its first spelling."""
    given = [labels.classes for labels in (truth, *decisions) if labels and labels.classes]
    for decided in decisions:
        refuse_coded_classes(truth.classes if truth else [], decided.classes if decided else [])
    by_key: dict[Any, Any] = {}
    for label in chain.from_iterable(given):
        by_key.setdefault(spelling_key(label), label)
    classes = list(by_key.values())

    mixes_types = len({isinstance(label, str) for label in classes}) > 1
    # Two binary columns that differ are far likelier misspelled than a sample of a third class.
    binary_mismatch = all(len(some) <= 2 for some in given)
    disjoint = any(not share_a_class(given[0], some) for some in given[1:])
    if mixes_types or (len(classes) > 2 and (binary_mismatch or disjoint)):
        raise ValueError(
            "y_true and y_pred must use the same two labels, or the same several; together they "
            f"hold {_listed(classes)}."
        )
    has_two_outcomes = len(given) > 1 and len(given[0]) == 2
    if has_two_outcomes and len(classes) > _MOST_TIERS and not isinstance(classes[0], str):
        raise ValueError(
            "y_true has two classes, but the decisions hold many numbers, which look "
            "like scores. Turn them into decisions, as in scores > threshold."
        )
    return sorted(classes)


def share_a_class(classes: Sequence[Any], others: Sequence[Any]) -> bool:
    return not set(map(spelling_key, classes)).isdisjoint(map(spelling_key, others))


def _positive_class_of_one(classes: Sequence[Any], pos_label: Any) -> Any:
    if pos_label is not None:
        return classes[0] if position_of(pos_label, classes) == 0 else pos_label
    if set(classes) <= {-1, 0, 1}:
        return 1
    raise ValueError(
        f"The only label is {classes[0]!r}, so the positive class is unclear. Pass pos_label."
    )


def _listed(classes: Sequence[Any]) -> str:
    return listing([repr(label) for label in classes], 6)


def read_gain(gain: Any, classes: list[Any]) -> Floats:
    """The table with a row for each true class and a column for each decision, in this order."""
    size = len(classes)
    problem = (
        f"gain must be a {size} by {size} matrix of finite numbers, laid out as confusion_matrix: "
        f"a row for each true class and a column for each decision, both in the order {classes}; "
        f"got {gain!r}."
    )
    try:
        table = np.array(gain, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if table.shape != (size, size) or not np.isfinite(table).all():
        raise ValueError(problem)
    if nw.dependencies.is_pandas_like_dataframe(gain):
        table = table[np.ix_(_order(gain.index, classes), _order(gain.columns, classes))]
    return table


def _order(labels: Any, classes: list[Any]) -> list[int]:
    """Where each class lies among a frame's labels. Labels that are not the classes are ignored."""
    listed = list(labels)
    positions = [position_of(label, listed) for label in classes]
    found = [position for position in positions if position is not None]
    return found if len(found) == len(classes) else list(range(len(classes)))
