"""Where a review's decisions and scores come from: a fitted model, or the user's predictions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import SampleDesign, quantile_with_counts
from sklearn_wfair._inputs import ModelOutputs, Predictions, RowInputs, positive_class
from sklearn_wfair._model import ModelInputs, ModelRunner, is_regression_model
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._typing import Array
from sklearn_wfair.exceptions import FairnessWarning

# A median that selects less than this share, where it should select half, is reported.
_LEAST_ABOVE_MEDIAN = 0.4
# Cumulative weights that agree to this many digits are equal, whatever their scale.
_WEIGHT_DECIMALS = 12


@dataclass(frozen=True)
class Decisions:
    """The outputs for each of some labels, at one threshold or, if that is None, without one."""

    threshold: float | None
    outputs: list[ModelOutputs]


class Source(ABC):
    """``threshold`` is the user's argument, and ``classes`` is empty for a regressor."""

    threshold: Any
    rows: RowInputs

    @property
    @abstractmethod
    def classes(self) -> list[Any]: ...

    @property
    def has_decisions(self) -> bool:
        return True

    @abstractmethod
    def decisions(self, labels: list[Any]) -> list[Decisions]:
        """The decisions at each threshold. A label of None stands for the default one."""

    @abstractmethod
    def scores(self, labels: list[Any]) -> list[ModelOutputs]:
        """Each label's scores."""

    def check_labels(self, labels: list[Any]) -> None:  # noqa: B027
        """Raise if the requirements' labels cannot all be served. A model serves any."""

    @abstractmethod
    def predictions_of_outcome(self, tested: Sequence[ModelOutputs]) -> ModelOutputs | None:
        """The probabilities of one class, or a regressor's predictions; None if there are none.

        ``tested`` are the outputs of the review's tests, those on scores first.
        """

    def _thresholds(self, score: Array) -> list[tuple[Any, list[Caveat]]]:
        """The distinct thresholds, with "median" as that of all people's scores."""
        listed = [self.threshold] if np.ndim(self.threshold) == 0 else list(self.threshold)
        if not listed:
            raise ValueError('threshold must be a number, "median" or a list of them; got [].')
        found: dict[Any, list[Caveat]] = {}
        for each in listed:
            if isinstance(each, str) and each == "median":
                median = _median(score, self.rows.design.normalized())
                found[median] = _tie_caveats(score, median, self.rows.design)
            else:
                found.setdefault(each, [])
        return list(found.items())


@dataclass
class FromModel(Source):
    estimator: Any
    X: Any
    inputs: ModelInputs
    runner: ModelRunner
    threshold: Any
    _scores: dict[Any, ModelOutputs] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = self.inputs.rows
        if self.threshold is not None and self.runner.cost not in ("auto", "score"):
            raise ValueError("With a threshold, distances are in score, so cost cannot be set.")

    @property
    def classes(self) -> list[Any]:
        return list(np.asarray(getattr(self.estimator, "classes_", [])).tolist())

    def decisions(self, labels: list[Any]) -> list[Decisions]:
        if self.threshold is None:
            return [Decisions(None, self.runner.run(self.estimator, self.X, self.inputs, labels))]
        scored = self.scores(labels)
        if len(self.classes) == 2 and len({each.pos_label for each in scored}) > 1:
            raise ValueError(
                "threshold is on the score of pos_label, but the requirements name both classes. "
                "Give every requirement on decisions the same pos_label."
            )
        first = scored[0].score
        assert first is not None
        found = []
        for threshold, caveats in self._thresholds(first):
            outputs = [_at_threshold(each, threshold) for each in scored]
            found.append(Decisions(threshold, [_with_caveats(each, caveats) for each in outputs]))
        return found

    def scores(self, labels: list[Any]) -> list[ModelOutputs]:
        labels = [positive_class(self.classes, label) for label in labels]
        if unread := [label for label in labels if label not in self._scores]:
            runner = replace(self.runner, find_decisions=False)
            outputs = runner.run(self.estimator, self.X, self.inputs, unread)
            self._scores.update(zip(unread, outputs, strict=True))
        return [self._scores[label] for label in labels]

    def predictions_of_outcome(self, tested: Sequence[ModelOutputs]) -> ModelOutputs | None:
        if is_regression_model(self.estimator):
            return self.scores([tested[0].pos_label])[0]
        has_probabilities = hasattr(self.estimator, "predict_proba") and len(self.classes) > 1
        if not has_probabilities or needs_groups(self.estimator):
            return None
        if len(self.classes) == 2 and tested[0].has_decisions:
            return self.scores([None])[0]
        is_one_class = len({outputs.pos_label for outputs in tested}) == 1
        return (
            self.scores([tested[0].pos_label])[0]
            if is_one_class or len(self.classes) == 2
            else None
        )


@dataclass
class FromPredictions(Source):
    predictions: Predictions
    rows: RowInputs
    threshold: Any

    @property
    def classes(self) -> list[Any]:
        return self.predictions.classes

    @property
    def has_decisions(self) -> bool:
        return self.predictions.predicted is not None or self.threshold is not None

    def decisions(self, labels: list[Any]) -> list[Decisions]:
        predictions = self.predictions
        if predictions.predicted is not None and self.threshold is None:
            return [Decisions(None, [predictions.decisions(label) for label in labels])]
        if predictions.score is None:
            raise ValueError("threshold applies to y_score, but only y_pred was given.")
        found = []
        for threshold, caveats in self._thresholds(predictions.score):
            outputs = [predictions.outputs(threshold, label) for label in labels]
            found.append(Decisions(threshold, [_with_caveats(each, caveats) for each in outputs]))
        return found

    def check_labels(self, labels: list[Any]) -> None:
        if self.predictions.predicted is None:
            self._refuse_several(labels, ", or pass the decisions as y_pred")

    def scores(self, labels: list[Any]) -> list[ModelOutputs]:
        self._refuse_several(labels, "")
        return [self.predictions.scores(label) for label in labels]

    def predictions_of_outcome(self, tested: Sequence[ModelOutputs]) -> ModelOutputs | None:
        score = self.predictions.score
        first = tested[0]
        if score is None:
            return None
        if not self.classes:
            return first
        if score.min() < 0 or score.max() > 1:
            return None
        if not first.has_decisions or self.predictions.predicted is None:
            return None if first.caveats else first
        # Beside y_pred, the scores are those of the class that the high ones were given.
        if len(self.classes) != 2 or first.is_constant:
            return None
        is_own = score[first.selected].mean() > score[~first.selected].mean()
        (other,) = (label for label in self.classes if label != first.pos_label)
        found = self.predictions.scores(first.pos_label if is_own else other)
        return None if found.caveats else found

    def _refuse_several(self, labels: list[Any], otherwise: str) -> None:
        if len({positive_class(self.classes, label) for label in labels}) > 1:
            raise ValueError(
                "y_score holds the scores of one class, but the review covers several. Give "
                f"every requirement that pos_label{otherwise}."
            )


def _at_threshold(scored: ModelOutputs, threshold: Any) -> ModelOutputs:
    assert scored.score is not None
    return ModelOutputs.at_threshold(scored.score, threshold, scored.pos_label)


def _with_caveats(outputs: ModelOutputs, caveats: list[Caveat]) -> ModelOutputs:
    return replace(outputs, caveats=(*outputs.caveats, *caveats))


def _median(score: Array, design: SampleDesign) -> float:
    """The median of the people or, with weights, of the population that they stand for."""
    if design.weight is None or design.mass is None:
        return float(quantile_with_counts(score, 0.5, design.counts))
    order = np.argsort(score)
    share = (np.cumsum(design.mass[order]) / design.mass.sum()).round(_WEIGHT_DECIMALS)
    return float(score[order[share.searchsorted(0.5)]])


def _tie_caveats(score: Array, median: float, design: SampleDesign) -> list[Caveat]:
    mass = design.normalized().mass
    above = np.average(score > median, weights=mass)
    if above >= _LEAST_ABOVE_MEDIAN:
        return []
    tied = np.average(score == median, weights=mass)
    text = (
        f"{tied:.0%} of the scores are tied at the median of {median:g}, and only {above:.0%} lie "
        "above it and count as selected. To select the tied scores too, pass a threshold just "
        "under the median."
    )
    return [Caveat(text, FairnessWarning)]
