"""Running a fitted classifier on the rows of an audit, once for all classes of interest."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import FLIP_COST, Labels, ModelOutputs, is_tie, positive_class
from sklearn_wfair._model._group_aware import WithGroups, with_groups
from sklearn_wfair._model._inputs import ModelInputs
from sklearn_wfair._model._one_vs_rest import SCORE_METHODS, as_binary, class_margin, has_scores
from sklearn_wfair._model._predictions import model_classes, read_decisions, read_scores
from sklearn_wfair._model._prefit import check_classifier, check_fitted, is_regression_model
from sklearn_wfair._options import defaults
from sklearn_wfair._typing import Array
from sklearn_wfair.criteria import Criterion
from sklearn_wfair.distance import Cost, measure_distances, protective_copy


@dataclass(frozen=True)
class ModelRunner:
    """How decisions and distances are obtained. ``seed`` is for models that decide at random.

    With ``keep_scores``, the outputs also hold each label's scores. Without ``find_decisions``
    they hold nothing else, and the model may be a regressor.
    """

    cost: Cost = defaults.COST
    n_jobs: int | None = None
    verbose: int = 0
    seed: int = defaults.RANDOM_STATE
    keep_scores: bool = False
    find_decisions: bool = True

    def for_criteria(self, criteria: Sequence[Criterion]) -> "ModelRunner":
        """A runner that finds what these criteria need, and no more."""
        needs_scores = [criterion.needs_scores for criterion in criteria]
        return replace(self, keep_scores=any(needs_scores), find_decisions=not all(needs_scores))

    def run(
        self, estimator: Any, X: Any, inputs: ModelInputs, pos_labels: Sequence[Any]
    ) -> list[ModelOutputs]:
        """The model's outputs for each of ``pos_labels``, where None means the default."""
        check_classifier(estimator, allows_regressor=not self.find_decisions)
        check_fitted(estimator)
        model = with_groups(
            estimator, inputs.rows.definite_columns or inputs.rows.sensitive, self.seed
        )
        if not self.find_decisions:
            truth = inputs.rows.labels
            has_classes = hasattr(model, "classes_") and not is_regression_model(model)
            classes = model_classes(model, truth) if has_classes else []
            labels = [positive_class(classes, label) for label in pos_labels]
            scores = {label: read_scores(model, X, label) for label in dict.fromkeys(labels)}
            notes = _score_notes(model)
            return [
                replace(ModelOutputs.of_scores(scores[label], label), caveats=notes)
                for label in labels
            ]
        found = self._decisions(model, X, inputs, pos_labels)
        if not self.keep_scores:
            return found
        labels = list(dict.fromkeys(outputs.pos_label for outputs in found))
        scores = {label: read_scores(model, X, label) for label in labels}
        notes = _score_notes(model)
        return [
            replace(outputs, score=scores[outputs.pos_label], caveats=(*outputs.caveats, *notes))
            for outputs in found
        ]

    def _decisions(
        self, model: Any, X: Any, inputs: ModelInputs, pos_labels: Sequence[Any]
    ) -> list[ModelOutputs]:
        if not hasattr(model, "classes_") or (self.cost == "auto" and not has_scores(model)):
            return self._decisions_only(model, X, inputs.rows.labels, pos_labels)
        classes = model_classes(model, inputs.rows.labels)
        pos_labels = [positive_class(classes, label) for label in pos_labels]
        if isinstance(model, WithGroups) and not (self._in_score or callable(self.cost)):
            raise ValueError(
                "This classifier needs each row's group to predict, so its rows cannot be moved "
                'in feature space. Use cost="score", or give it sensitive_columns.'
            )
        if len(classes) == 2:
            return self._binary(model, X, inputs, pos_labels)
        if self._in_score:
            return self._multiclass(model, X, classes, pos_labels)
        return [self._against_rest(model, X, inputs, label) for label in pos_labels]

    @property
    def _in_score(self) -> bool:
        return isinstance(self.cost, str) and self.cost in ("auto", "score")

    def _measure(self, model: Any, X: Any, inputs: ModelInputs) -> tuple[Array, dict[str, Any]]:
        """A binary model's decisions, and the other fields of its outputs."""
        fixed = inputs.fixed_columns
        measured = measure_distances(
            model, X, cost=self.cost, fixed=list(fixed), n_jobs=self.n_jobs, verbose=self.verbose
        )
        caveats = list(measured.caveats)
        if measured.in_feature_space:
            caveats += fixed_column_caveats(fixed)
        names_of_fields = ("distance", "cost", "exact", "in_feature_space")
        fields = {name: getattr(measured, name) for name in names_of_fields}
        return measured.predicted, fields | {"caveats": tuple(caveats)}

    def _binary(
        self, model: Any, X: Any, inputs: ModelInputs, pos_labels: list[Any]
    ) -> list[ModelOutputs]:
        predicted, fields = self._measure(model, X, inputs)
        return [
            ModelOutputs(predicted == label, pos_label=label, is_binary=True, **fields)
            for label in pos_labels
        ]

    def _against_rest(self, model: Any, X: Any, inputs: ModelInputs, label: Any) -> ModelOutputs:
        selected, fields = self._measure(as_binary(model, label), X, inputs)
        return ModelOutputs(selected, pos_label=label, **fields)

    def _multiclass(
        self, model: Any, X: Any, classes: list[Any], pos_labels: list[Any]
    ) -> list[ModelOutputs]:
        """A class's distance is the gap between its score and that of the best other class."""
        predicted = read_decisions(model, X, None)[0].values
        for method in (name for name in SCORE_METHODS if hasattr(model, name)):
            scores = np.asarray(getattr(model, method)(protective_copy(X)))
            if scores.shape != (len(predicted), len(classes)) or np.isnan(scores).any():
                continue
            margins = [class_margin(scores, classes.index(label)) for label in pos_labels]
            pairs = list(zip(pos_labels, margins, strict=True))
            if all(
                (((margin > 0) == (predicted == label)) | is_tie(margin, 0, scores.dtype)).all()
                for label, margin in pairs
            ):
                return [ModelOutputs(predicted == label, np.abs(m), label) for label, m in pairs]
        if self.cost == "score":
            raise ValueError(
                f"{type(model).__name__} does not predict the class with the highest score, so "
                'distances in score would be wrong. Use cost="auto" to count every flip as 1.'
            )
        return _flips(predicted, pos_labels, "does not predict the class with the highest score")

    def _decisions_only(
        self, model: Any, X: Any, truth: Labels | None, pos_labels: Sequence[Any]
    ) -> list[ModelOutputs]:
        if not (isinstance(self.cost, str) and self.cost == "auto"):
            raise ValueError(
                f"cost={self.cost!r} needs a classifier with classes_ and a decision boundary, "
                'which this one lacks. Use cost="auto" to audit its decisions.'
            )
        predicted, classes = read_decisions(model, X, truth)
        labels = [positive_class(classes, label) for label in pos_labels]
        return _flips(predicted.values, labels, "has no score or decision boundary to measure")


def _score_notes(model: Any) -> tuple[Caveat, ...]:
    if is_regression_model(model) or hasattr(model, "predict_proba"):
        return ()
    return (Caveat("The scores come from decision_function, so they are not probabilities."),)


def fixed_column_caveats(fixed: dict[int, Hashable]) -> list[Caveat]:
    names = listing([repr(name) for name in fixed.values()])
    text = f"Held fixed, as sensitive or control data: X's column(s) {names}."
    return [Caveat(text)] if fixed else []


def _flips(predicted: Array, pos_labels: list[Any], reason: str) -> list[ModelOutputs]:
    note = Caveat(f"The classifier {reason}, so its decisions were audited and every flip costs 1.")
    ones = np.ones(len(predicted))
    return [
        ModelOutputs(predicted == label, ones, label, FLIP_COST, caveats=(note,))
        for label in pos_labels
    ]
