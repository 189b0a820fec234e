"""What each compared model did with the rows, read from the model or from stored outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._comparison._volume import Selection
from sklearn_wfair._inputs import (
    Labels,
    ModelOutputs,
    RowInputs,
    RowMetadata,
    check_alignment,
    plain_name,
    read_columns,
    read_labels,
    read_numbers,
    shared_classes,
)
from sklearn_wfair._model import read_scores
from sklearn_wfair._typing import Array, Bools

MAX_MODELS = 200


@dataclass(frozen=True)
class ComparedModel:
    """A model's own decisions and its scores, where they are known or needed.

    When all models are compared at one selection rate, ``at_volume`` replaces its decisions. It is
    a cut-off on ``ranking``, the scores that the model decides by.
    """

    name: Any
    predicted: Labels | None
    score: Array | None = None
    ranking: Array | None = None
    at_volume: Selection | None = None

    def __str__(self) -> str:
        return plain_name(self.name)

    @property
    def has_decisions(self) -> bool:
        return self.predicted is not None or self.at_volume is not None

    def selection(self, pos_label: Any) -> Selection:
        if self.at_volume is not None:
            return self.at_volume
        if self.predicted is None:
            raise ValueError(
                f"The decisions of {self} are needed. Pass them in y_pred, or pass selection_rate "
                'to make them from y_score. Criteria on scores with metric="auc" need none.'
            )
        return Selection(self.predicted.equal_to(pos_label))


def decision_outputs(selected: Bools, pos_label: Any) -> ModelOutputs:
    """For the common path. No projection is made, so every distance is 1."""
    return ModelOutputs(selected, np.broadcast_to(1.0, len(selected)), pos_label)


def by_name(models: Any, argument: str) -> dict[Any, Any]:
    """A dict with an entry for each model, or a data frame with a column for each."""
    frame = nw.from_native(models, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        models = {column.name: column.to_native() for column in frame.iter_columns()}
    if not isinstance(models, Mapping):
        raise ValueError(
            f'{argument} must be a dict by model name, such as {{"current": ..., "new": ...}}; got '
            f"a {type(models).__name__}."
        )
    if not 2 <= len(models) <= MAX_MODELS:
        raise ValueError(
            f"{argument} must hold at least two models and at most {MAX_MODELS}; got "
            f"{len(models):,}."
        )
    if len({str(name) for name in models}) < len(models):
        raise ValueError(f"The models' names must differ as text; got {list(models)}.")
    return dict(models)


def baseline_first(models: list[ComparedModel], baseline: Any) -> list[ComparedModel]:
    names = [model.name for model in models]
    if baseline is None:
        return models
    if not isinstance(baseline, str | int | float | tuple | np.generic) or baseline not in names:
        raise ValueError(
            f"baseline must be the name of one of the models, {listing(list(map(str, models)))}; "
            f"got {baseline!r}."
        )
    position = names.index(baseline)
    return [models[position], *models[:position], *models[position + 1 :]]


def read_stored_outputs(
    y_true: Any, y_pred: Any, y_score: Any, metadata: RowMetadata
) -> tuple[RowInputs, list[ComparedModel], list[Any]]:
    """The rows, the models and the classes, from users' columns."""
    if y_pred is None and y_score is None:
        raise ValueError("Pass each model's decisions in y_pred, or its scores in y_score.")
    decisions = {} if y_pred is None else by_name(y_pred, "y_pred")
    scores = {} if y_score is None else by_name(y_score, "y_score")
    if decisions and scores and decisions.keys() != scores.keys():
        raise ValueError(
            f"y_pred and y_score must name the same models; got {list(decisions)} and "
            f"{list(scores)}."
        )
    columns = {f"y_pred[{name!r}]": column for name, column in decisions.items()}
    columns |= {f"y_score[{name!r}]": column for name, column in scores.items()}
    if absent := [argument for argument, column in columns.items() if column is None]:
        raise ValueError(f"{absent[0]} must hold a value for each row; got None.")
    check_alignment(y_true=y_true, **columns, **metadata)

    truth = None if y_true is None else read_labels(y_true, "y_true")
    models = []
    for name in decisions or scores:
        predicted = None
        score = None
        if decisions:
            predicted = read_labels(decisions[name], f"y_pred[{name!r}]")
            predicted.refuse_missing()
        if scores:
            advice = " Pass the positive class's, such as proba[:, 1]."
            score = read_numbers(scores[name], f"y_score[{name!r}]", advice)
        models.append(ComparedModel(name, predicted, score, ranking=score))

    design: dict[str, Any] = dict(metadata)
    sensitive = read_columns(design.pop("sensitive_features"), "sensitive_features")
    return RowInputs.read(truth, sensitive, **design), models, common_classes(truth, models)


def common_classes(truth: Labels | None, models: list[ComparedModel]) -> list[Any]:
    """The classes of the labels and of all decisions, which must be spelled alike."""
    known = truth
    for model in models:
        try:
            classes = shared_classes(known, model.predicted)
        except ValueError as error:
            raise ValueError(
                f"The decisions of {model} are not spelled like the labels or like the other "
                f"models' decisions. {error}"
            ) from None
        known = Labels("y_true", np.empty(0, dtype=np.intp), classes) if classes else None
    return known.classes if known else []


def with_estimator_scores(
    model: ComparedModel, estimator: Any, X: Any, pos_label: Any, *, to_decide: bool
) -> ComparedModel:
    """Add the scores of ``pos_label`` and, if it is ``to_decide`` anew, those it decides by.

    A repaired or calibrated model may offer probabilities that its decisions do not follow. Moving
    a cut-off on those would compare another model under its name.
    """
    score = read_scores(estimator, X, pos_label)
    selected = model.selection(pos_label).selected
    if not to_decide or _separates(score, selected):
        return replace(model, score=score, ranking=score)
    if hasattr(estimator, "decision_function"):
        ranking = read_scores(_DecisionFunction(estimator), X, pos_label)
        if _separates(ranking, selected):
            return replace(model, score=score, ranking=ranking)
    raise ValueError(
        f"The decisions of {model} are no cut-off on its scores, so it cannot be moved to a "
        "selection_rate."
    )


def check_stored_scores(model: ComparedModel, pos_label: Any, *, to_decide: bool) -> None:
    """Refuse scores that are evidently not those behind the model's decisions."""
    if model.predicted is None or model.score is None:
        return
    selected = model.predicted.equal_to(pos_label)
    if _separates(model.score, selected):
        return
    if np.mean(model.score[selected]) < np.mean(model.score[~selected]):
        raise ValueError(
            f"y_score[{model.name!r}] is lower where the decision is {pos_label!r}. Pass the "
            "scores of that decision, the requirements' pos_label."
        )
    if to_decide:
        raise ValueError(
            f"y_pred[{model.name!r}] is no cut-off on y_score[{model.name!r}], so selection_rate "
            "would compare another model under its name. Pass the scores that it decides by, or "
            "pass y_pred=None to decide by these."
        )


def _separates(score: Array, selected: Bools) -> bool:
    """Whether no selected row scores below one that is not selected."""
    return bool(score[selected].min(initial=np.inf) >= score[~selected].max(initial=-np.inf))


class _DecisionFunction:
    """A classifier without its probabilities."""

    def __init__(self, estimator: Any) -> None:
        self.classes_ = estimator.classes_
        self.decision_function = estimator.decision_function
