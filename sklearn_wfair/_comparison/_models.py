"""What each compared model did with the rows, read from the model or from stored outputs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._comparison._volume import Selection, select_highest
from sklearn_wfair._inputs import Labels, RowMetadata, plain_name, shared_classes
from sklearn_wfair._measure import (
    ModelPredictions,
    Options,
    Outputs,
    Predictions,
    read_stored_models,
)
from sklearn_wfair._model import check_classifier, check_fitted, read_fitted_model_inputs
from sklearn_wfair._typing import Array

MAX_MODELS = 200


@dataclass(frozen=True)
class ComparedModel:
    """A named model. ``at_cutoff`` replaces its own decisions if the cut-off was moved.

    ``caveats`` hold under every check.
    """

    name: Any
    predictions: Predictions
    at_cutoff: Selection | None = None
    caveats: tuple[Caveat, ...] = ()

    def __str__(self) -> str:
        return plain_name(self.name)

    @property
    def predicted(self) -> Labels | None:
        with naming(self.name):
            return self.predictions.predicted

    @property
    def has_decisions(self) -> bool:
        return self.at_cutoff is not None or self.predicted is not None

    def scores(self, pos_label: Any) -> Outputs:
        with naming(self.name):
            return self.predictions.scores(pos_label)

    def score(self, pos_label: Any) -> Array:
        with naming(self.name):
            return self.predictions.score_of(pos_label)

    def selection(self, pos_label: Any) -> Selection:
        if self.at_cutoff is not None:
            return self.at_cutoff
        if self.predicted is None:
            raise ValueError(
                f"The decisions of {self} are needed. Pass them in y_pred, or pass a threshold or "
                'selection_rate to make them from y_score. Criteria on scores with metric="auc" '
                "need none."
            )
        return Selection(self.predicted.equal_to(pos_label))


@contextmanager
def naming(name: Any) -> Iterator[None]:
    """Say which of the models an error concerns."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This concerns the model {plain_name(name)}.")
        raise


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


def read_estimators(
    estimators: Any, X: Any, y: Any, sensitive_columns: Any, metadata: RowMetadata, options: Options
) -> list[ComparedModel]:
    estimators = by_name(estimators, "estimators")
    for name, estimator in estimators.items():
        with naming(name):
            check_classifier(
                estimator, allows_regressor=options.has_cutoff or not options.needs_decisions
            )
            check_fitted(estimator)
    first = next(iter(estimators.values()))
    inputs = read_fitted_model_inputs(first, X, y, sensitive_columns, metadata)
    return [
        ComparedModel(name, ModelPredictions(estimator, X, inputs, options))
        for name, estimator in estimators.items()
    ]


def read_columns_by_model(
    y_true: Any, y_pred: Any, y_score: Any, metadata: RowMetadata, options: Options
) -> list[ComparedModel]:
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

    names = list(decisions or scores)
    pairs = {f"[{name!r}]": (decisions.get(name), scores.get(name)) for name in names}
    return list(map(ComparedModel, names, read_stored_models(y_true, pairs, options, metadata)))


def common_classes(models: list[ComparedModel]) -> list[Any]:
    """The classes of all the models, which must be the same in some spelling."""
    known = None
    for model in models:
        with naming(model.name):
            own = Labels("y_pred", np.empty(0, dtype=np.intp), model.predictions.classes)
            known = replace(own, classes=shared_classes(known, own))
    return known.classes if known else []


def at_common_cutoff(
    models: list[ComparedModel], options: Options, pos_label: Any
) -> tuple[list[ComparedModel], float | None]:
    """The models at the threshold or volume that was asked for, and that volume."""
    (cutoff,) = options.cutoffs

    def at_threshold(model: ComparedModel) -> ComparedModel:
        if cutoff.threshold is None:
            return model
        with naming(model.name):
            outputs = model.predictions.decisions(pos_label, cutoff)
        return replace(model, at_cutoff=Selection(outputs.selected))

    design = models[0].predictions.rows.design
    volume = cutoff.selection_rate
    if options.keeps_volume:
        baseline = at_threshold(models[0])
        if not baseline.has_decisions:
            raise ValueError(
                'selection_rate="keep" needs the baseline\'s decisions in y_pred, or a threshold.'
            )
        volume = baseline.selection(pos_label).share(design)
    if volume is None:
        return list(map(at_threshold, models)), None

    moved = []
    for model in models:
        with naming(model.name):
            if not model.predictions.keeps_own_cutoff:
                ranking = model.predictions.ranking(pos_label)
                model = replace(model, at_cutoff=select_highest(ranking, volume, design))
        moved.append(model)
    return moved, volume
