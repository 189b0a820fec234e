"""The rate criteria: each says which event is counted, among which rows, and in what words.

A row's decision and true class put it in one of four *confusion codes*. An event, and the rows
among which it is counted, are both sets of those codes.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sklearn_wfair._typing import Bools, Ints

TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE = range(4)


def confusion_codes(selected: Bools, positive: Bools | None) -> Ints:
    """``2 * positive + selected`` for each row. Without labels, every row counts as negative."""
    codes = selected.astype(np.uint8)
    return codes if positive is None else codes + np.uint8(2) * positive


@dataclass(frozen=True)
class RowSet:
    """The rows with one of these confusion codes.

    In the texts, ``{label}`` stands for ``pos_label``. ``heading`` names a column that counts
    these rows, ``phrase`` completes "All groups ...", and ``stratum`` names a stratum of them.
    """

    codes: tuple[int, ...]
    heading: str = ""
    phrase: str = ""
    stratum: str = ""

    @property
    def mask(self) -> Bools:
        """For each of the four confusion codes, whether it is in the set."""
        return np.array([code in self.codes for code in range(4)])

    @property
    def depends_on_label(self) -> bool:
        return bool((self.mask[:2] != self.mask[2:]).any())

    @property
    def depends_on_decision(self) -> bool:
        return bool((self.mask[::2] != self.mask[1::2]).any())


EVERYONE = RowSet((TRUE_NEGATIVE, FALSE_POSITIVE, FALSE_NEGATIVE, TRUE_POSITIVE))
POSITIVE = RowSet((FALSE_NEGATIVE, TRUE_POSITIVE), stratum="y = {label}")
NEGATIVE = RowSet((TRUE_NEGATIVE, FALSE_POSITIVE), stratum="y != {label}")
SELECTED = RowSet(
    (FALSE_POSITIVE, TRUE_POSITIVE), "selected", "get the decision {label}", "decision = {label}"
)
NOT_SELECTED = RowSet(
    (TRUE_NEGATIVE, FALSE_NEGATIVE),
    "not selected",
    "get a decision other than {label}",
    "decision != {label}",
)
CORRECT = RowSet((TRUE_NEGATIVE, TRUE_POSITIVE), "correct", "get the correct decision")


@dataclass(frozen=True)
class RateCriterion:
    """Groups share the rate of ``event`` within each of the ``conditions``.

    ``conditions`` maps the name of each rate to the rows that it is a share of. ``among``
    describes those rows in a sentence, with ``{true_label}`` for the positive class.
    ``higher_is_worse`` says that the group with the higher rate is the disadvantaged one.
    """

    kind: ClassVar[str] = "rate"
    compares_groups: ClassVar[bool] = True
    needs_scores: ClassVar[bool] = False
    has_direction: ClassVar[bool] = True
    is_unbounded: ClassVar[bool] = False
    allows_ratio: ClassVar[bool] = True

    name: str
    event: RowSet
    conditions: dict[str, RowSet]
    among: str = ""
    higher_is_worse: bool = False

    @property
    def title(self) -> str:
        return self.name.replace("_", " ")

    @property
    def needs_labels(self) -> bool:
        return any(rows.depends_on_label for rows in (self.event, *self.conditions.values()))

    @property
    def conditions_on_decision(self) -> bool:
        """Whether a flip moves a row into or out of the denominator, as with precision."""
        return any(rows.depends_on_decision for rows in self.conditions.values())

    @property
    def counts_unselected(self) -> bool:
        """Whether selecting a row lowers the rate, as with misses."""
        return self.event == NOT_SELECTED

    @property
    def measures(self) -> list[str]:
        """The names of the rates that are compared."""
        return list(self.conditions)

    def depends_on_pos_label(self, *, on_ratio: bool, is_two_sided: bool) -> bool:
        """Whether a requirement says something else once the two classes change places."""
        # Exchanging the classes reverses the order of the four confusion codes.
        conditions = {tuple(rows.mask) for rows in self.conditions.values()}
        if conditions != {mask[::-1] for mask in conditions}:
            return True
        # Each rate then stays as it is, or becomes one minus itself, which keeps only the gaps.
        is_complemented = (self.event.mask != self.event.mask[::-1]).any()
        return bool(is_complemented and (on_ratio or not is_two_sided))

    def positive_rows(self, positive: Bools | None) -> Bools | None:
        """Which rows are truly positive if the criterion needs to know, and otherwise None."""
        if self.needs_labels and positive is None:
            raise ValueError(
                f"criterion={self.name!r} requires y to be passed, but the target y is None. "
                '"demographic_parity" needs no labels.'
            )
        return positive if self.needs_labels else None

    def measure_in(self, stratum: str) -> str:
        """The name of the rate that is compared in the stratum of this name."""
        return next(
            name
            for name, rows in self.conditions.items()
            if stratum.startswith(rows.stratum.format(label=""))
        )


_AMONG_POSITIVES = " among rows whose true class is {true_label}"
_TRUE_POSITIVE_RATE = {"true positive rate": POSITIVE}
_FALSE_POSITIVE_RATE = {"false positive rate": NEGATIVE}
_PRECISION = {"precision": SELECTED}
_NEGATIVE_PREDICTIVE_VALUE = {"negative predictive value": NOT_SELECTED}

RATE_CRITERIA = {
    criterion.name: criterion
    for criterion in (
        RateCriterion("demographic_parity", SELECTED, {"selection rate": EVERYONE}),
        RateCriterion("equal_opportunity", SELECTED, _TRUE_POSITIVE_RATE, _AMONG_POSITIVES),
        RateCriterion(
            "predictive_equality",
            SELECTED,
            _FALSE_POSITIVE_RATE,
            " among rows whose true class is not {true_label}",
            higher_is_worse=True,
        ),
        RateCriterion(
            "equalized_odds",
            SELECTED,
            _TRUE_POSITIVE_RATE | _FALSE_POSITIVE_RATE,
            " among rows of each true class",
        ),
        RateCriterion(
            "false_negative_rate_parity",
            NOT_SELECTED,
            {"false negative rate": POSITIVE},
            _AMONG_POSITIVES,
            higher_is_worse=True,
        ),
        RateCriterion("accuracy_parity", CORRECT, {"accuracy": EVERYONE}),
        RateCriterion(
            "predictive_parity", CORRECT, _PRECISION, " among rows with the decision {label}"
        ),
        RateCriterion(
            "negative_predictive_parity",
            CORRECT,
            _NEGATIVE_PREDICTIVE_VALUE,
            " among rows whose decision is not {label}",
        ),
        RateCriterion(
            "sufficiency",
            CORRECT,
            _PRECISION | _NEGATIVE_PREDICTIVE_VALUE,
            " among rows with the decision {label}, and among the others",
        ),
    )
}
