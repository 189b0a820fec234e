"""What the rules for decisions and for scores share."""

import copy
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, warn_about
from sklearn_wfair._inputs import check_alignment, is_mapping, read_numbers
from sklearn_wfair._measure import Options, StoredPredictions, read_stored
from sklearn_wfair._rendering import Reportable
from sklearn_wfair._repair._plot import RepairDisplay
from sklearn_wfair._repair._table import NewRows, Scorecard
from sklearn_wfair._typing import Array, Bools, Floats
from sklearn_wfair.exceptions import FairnessWarning

NO_GROUPS = (
    "No groups were given, so the model was trained but not repaired. Pass "
    "sensitive_features to fit, or set sensitive_columns."
)
_SCORE_ADVICE = " Pass that of pos_label, such as proba[:, 1]."
# In a smaller batch, every score may be unusually high by chance.
_FEWEST_ROWS = 20


class Rule(Reportable):
    """``stored`` is the sealed dict, and None for a model that was never repaired."""

    def __init__(self, cards: list[Scorecard], stored: dict[str, Any] | None) -> None:
        self._cards = cards
        self._card = cards[0]
        self._stored = stored
        self._takes_probabilities = False

    @property
    def certified(self) -> bool:
        return self._stored is not None and bool(self._stored["certified"])

    @property
    def notes(self) -> tuple[str, ...]:
        return (NO_GROUPS,) if self._stored is None else tuple(self._stored["notes"])

    def plot(self, *, ax: Any = None) -> RepairDisplay:
        """Draw each group's results before and after the repair. Needs matplotlib.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw: one for each panel, or a single one for the first panel alone.

        Returns
        -------
        RepairDisplay
        """
        return RepairDisplay(self._report()).plot(ax=ax)

    def _read(self, y_score: Any, X: Any, sensitive_features: Any) -> tuple[Floats, NewRows]:
        check_alignment(y_score=y_score, X=X, sensitive_features=sensitive_features)
        score = read_score(y_score).astype(np.float64)
        if self._takes_probabilities:
            _refuse_other_scale(score)
        warn_about(_other_sign_caveats(score, self._card))
        return score, self._card.rows(len(score), X, sensitive_features)

    def _report(self) -> dict[str, Any]:
        """Give the stored dict, which has no ``rule`` if that runs a ``group_estimator``."""
        if self._stored is None:
            raise ValueError(NO_GROUPS)
        return copy.deepcopy(self._stored)


def read_vendor_scores(
    y_true: Any, y_score: Any, X: Any, options: Options, metadata: dict[str, Any]
) -> tuple[Array, StoredPredictions]:
    if is_mapping(X):
        raise ValueError("X must be a data frame or an array; got a dict.")
    groups = metadata["sensitive_features"]
    check_alignment(y_true=y_true, y_score=y_score, X=X, sensitive_features=groups)
    score = read_score(y_score)
    return score, read_stored(y_true, None, score, options, metadata)


def read_score(y_score: Any) -> Array:
    score = read_numbers(y_score, "y_score", _SCORE_ADVICE)
    if n_infinite := np.count_nonzero(np.isinf(score)):
        raise ValueError(f"y_score has {n_infinite} infinite value(s).")
    return score


def _refuse_other_scale(score: Floats) -> None:
    if score.min() < 0 or score.max() > 1:
        raise ValueError(
            "The rule was fitted on probabilities, but y_score runs from "
            f"{score.min():g} to {score.max():g}."
        )


def _other_sign_caveats(score: Floats, card: Scorecard) -> list[Caveat]:
    """A rule fitted on minus a risk score selects everyone, if it is given the risk itself.

    It is no error, since a batch of the very highest log odds would look the same.
    """
    if card.typical is None or len(score) < _FEWEST_ROWS:
        return []
    mean_of_selected = card.typical[-1]
    was_negative = max(mean_of_selected, card.cutoff.value) < 0
    if not was_negative or score.min() < 0 or not score.any():
        return []
    text = (
        "None of these scores is negative, but those that the rule selected in its fit averaged "
        f"{mean_of_selected:.3g}. If you fitted it on -score, pass -score here too."
    )
    return [Caveat(text, FairnessWarning, "other_sign")]


def only_binary(classes: list[Any]) -> ValueError:
    return ValueError(
        f"Only binary classification is supported by a repair; there are {len(classes)} classes."
    )


def refuse_differences(differs: Bools, is_missing: Bools, what: str) -> None:
    __tracebackhide__ = True
    if len(wrong := np.flatnonzero(differs)):
        raise AssertionError(
            f"{len(wrong):,} of {len(differs):,} {what} differ from the rule's, and "
            f"{np.count_nonzero(is_missing):,} of those are missing. The first are in the "
            f"rows {listing([str(row) for row in wrong], 5)}. Check that the copy reads the "
            "same score, and columns of the same names, types and units as the fit had, and "
            "that it rounds nothing."
        )
