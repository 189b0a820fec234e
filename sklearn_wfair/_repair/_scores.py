"""The score that a rule adds its points to, and the cut-off at which the model itself decides."""

from dataclasses import dataclass
from typing import Any, Literal, Self, cast

import numpy as np
from scipy.special import expit

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._measure import errors_by_cutoff
from sklearn_wfair._model import read_class_score, read_decisions, score_methods
from sklearn_wfair._repair._columns import shortest_between
from sklearn_wfair._repair._table import Cutoff
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._typing import Array, Bools, Floats
from sklearn_wfair.distance import SinglePass, single_pass

Source = Literal["predict_proba", "decision_function", "predict"]

_DEFAULT_CUTOFF = {"predict_proba": 0.5, "decision_function": 0.0, "predict": 0.5}
# A model without scores gets these for its two decisions.
_UNSELECTED_SCORE = 0.25
_SELECTED_SCORE = 0.75
# A score explains a model if one cut-off gives its decisions on all but this share of the rows.
# libsvm, for one, rounds the probabilities next to one half.
_MOST_UNEXPLAINED = 0.005
# One minus a threshold is rounded to this many decimals, which removes the error of subtracting.
_DECIMALS = 15


@dataclass(frozen=True)
class ScoreReader:
    """Reads the score of the class at ``position``. The source is chosen once, in ``fit``."""

    source: Source
    position: int

    def read(self, estimator: Any, X: Any, known: SinglePass | None = None) -> Array:
        """The scores, in the model's own precision."""
        if self.source == "predict":
            return np.where(self._selected(estimator, X), _SELECTED_SCORE, _UNSELECTED_SCORE)
        score = read_class_score(estimator, X, self.source, self.position, known=known)
        if n_infinite := np.count_nonzero(np.isinf(score)):
            raise ValueError(f"{self.source} gave infinity for {n_infinite} of {len(score)} rows.")
        return score

    @classmethod
    def choose(
        cls, estimator: Any, X: Any, position: int, threshold: float | None
    ) -> tuple[Self, Array, Cutoff, list[Caveat]]:
        """The reader, the scores on X, and the cut-off in use. Probabilities are preferred."""
        sources = cast(list[Source], score_methods(estimator))
        if threshold is not None:
            if not sources:
                raise ValueError("threshold needs a classifier with probabilities or scores.")
            reader = cls(sources[0], position)
            score = reader.read(estimator, X)
            return reader, score, cutoff_at(threshold, score), []

        known = single_pass(estimator, X)
        selected = cls("predict", position)._selected(estimator, X, known)
        for source in sources or ["predict"]:
            reader = cls(source, position)
            own_score = reader.read(estimator, X, known)
            score = own_score.astype(np.float64)
            for cutoff in reader._declared_cutoffs(estimator, own_score):
                if np.array_equal(cutoff.selects(score), selected):
                    return reader, own_score, cutoff, []
            cutoff, n_wrong = _separating_cutoff(score, selected)
            if n_wrong <= _MOST_UNEXPLAINED * len(score):
                return reader, own_score, cutoff, [_inferred(source, cutoff, n_wrong)]
        raise ValueError(
            f"predict disagrees with {' and '.join(sources)} of {type(estimator).__name__} at "
            "every threshold, so its decisions cannot be repaired by moving one. Pass threshold "
            "to repair the decisions that its scores give."
        )

    def _selected(self, estimator: Any, X: Any, known: SinglePass | None = None) -> Bools:
        return read_decisions(estimator, X, known).equal_to(estimator.classes_[self.position])

    def _declared_cutoffs(self, estimator: Any, score: Array) -> list[Cutoff]:
        """The cut-offs that the model's type and parameters suggest, likeliest first."""
        wrapper = None if self.source == "predict" else unwrap(estimator).threshold_wrapper
        value = _DEFAULT_CUTOFF[self.source]
        if wrapper is None:
            # A tie goes to the first class.
            is_inclusive = self.position == 0
            return [Cutoff(value, is_inclusive), Cutoff(value, not is_inclusive)]

        own = getattr(wrapper, "best_threshold_", getattr(wrapper, "threshold", "auto"))
        is_on_logit = (
            self.source == "predict_proba" and wrapper.response_method == "decision_function"
        )
        if not isinstance(own, str):
            value = float(expit(own)) if is_on_logit else float(own)
        # A wrapper gives a tie to its own pos_label. For the other class the cut-off is mirrored.
        mirrored = round(2 * _DEFAULT_CUTOFF[self.source] - value, _DECIMALS)
        cutoffs = [cutoff_at(value, score, inclusive=True), cutoff_at(mirrored, score)]
        label = getattr(wrapper, "pos_label", None)
        is_own_class = (
            self.position == 1 if label is None else (label == estimator.classes_[self.position])
        )
        return cutoffs if is_own_class else cutoffs[::-1]


def cutoff_at(threshold: float, score: Array, *, inclusive: bool = False) -> Cutoff:
    """The threshold in the score's own precision, so that a float32 0.3 is not above 0.3."""
    rounded = score.dtype.type(threshold) if score.dtype.kind == "f" else threshold
    return Cutoff(float(rounded), inclusive)


def cutoff_after(values: Floats, n_below: int) -> Cutoff:
    """A short cut-off with this many of the sorted, distinct values under it."""
    if n_below == 0:
        return Cutoff(float(values[0]), inclusive=True)
    if n_below == len(values):
        return Cutoff(float(values[-1]))
    between = shortest_between(float(values[n_below - 1]), float(values[n_below]))
    return Cutoff(between, inclusive=bool(between == values[n_below]))


def _separating_cutoff(score: Floats, selected: Bools) -> tuple[Cutoff, int]:
    values, n_wrong = errors_by_cutoff(score, selected, np.ones(len(score)))
    return cutoff_after(values, int(n_wrong.argmin())), int(n_wrong.min())


def _inferred(source: str, cutoff: Cutoff, n_wrong: int) -> Caveat:
    exceptions = f"all but {n_wrong:,}" if n_wrong else "all"
    return Caveat(
        f"The model's cut-off on {source} was read from its decisions: {cutoff.value:.6g} gives "
        f"{exceptions} of them on these rows. The rule starts from that cut-off."
    )
