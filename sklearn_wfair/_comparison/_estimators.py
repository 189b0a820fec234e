"""Running each fitted classifier on the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._comparison._models import ComparedModel, common_classes, with_estimator_scores
from sklearn_wfair._comparison._plan import Plan
from sklearn_wfair._inputs import RowInputs, n_rows, plain_name
from sklearn_wfair._model import has_scores, read_decisions, with_groups


@contextmanager
def naming(name: Any) -> Iterator[None]:
    """Say which of the models an error concerns."""
    try:
        yield
    except Exception as error:
        error.add_note(f"This concerns the model {plain_name(name)}.")
        raise


def run_estimators(
    estimators: dict[Any, Any], X: Any, inputs: RowInputs, plan: Plan
) -> tuple[list[ComparedModel], list[Any]]:
    """Each model's decisions, its scores if they are needed, and the classes."""
    seed = plan.shared["random_state"]
    runnable = [with_groups(each, inputs.sensitive, seed) for each in estimators.values()]
    models = []
    for name, estimator in zip(estimators, runnable, strict=True):
        with naming(name):
            predicted, own_classes = read_decisions(estimator, X, inputs.labels)
        if len(predicted.codes) != n_rows(X):
            raise ValueError(
                f"{plain_name(name)} made {len(predicted.codes):,} decisions for "
                f"{n_rows(X):,} rows."
            )
        # Among all the classes that the model knows, whether or not it gave them here.
        positions = np.array([own_classes.index(label) for label in predicted.classes])
        models.append(
            ComparedModel(
                name, replace(predicted, codes=positions[predicted.codes], classes=own_classes)
            )
        )
    classes = common_classes(inputs.labels, models)
    if not plan.needs_scores:
        return models, classes

    pos_label = plan.scored_label(classes)
    to_decide = plan.selection_rate is not None
    scored = []
    for model, estimator in zip(models, runnable, strict=True):
        if not (hasattr(estimator, "classes_") and has_scores(estimator)):
            raise ValueError(
                f"{model} has no predict_proba or decision_function, and selection_rate, "
                'metric="auc" and criteria on scores need its scores.'
            )
        with naming(model.name):
            scored.append(
                with_estimator_scores(model, estimator, X, pos_label, to_decide=to_decide)
            )
    return scored, classes
