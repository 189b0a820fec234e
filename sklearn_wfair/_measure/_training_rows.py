"""Signs that a model was fitted on the rows that are to test it.

On its own training rows a model can meet any criterion that it breaks on new ones. To tell:

1. Fit a clone on one half of a sample of the rows.
2. The clone *overfits* if its loss on its own half is clearly under that on the other half.
3. The loss that an honest model can reach lies about midway between those two. The model is
   suspect if its own loss is clearly under that.
"""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import Labels, take_rows
from sklearn_wfair._measure._coverage import NO_APPROVAL
from sklearn_wfair._model import in_order_of_appearance, read_decisions, read_scores, score_methods
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._typing import Array, Bools, Floats, Ints
from sklearn_wfair.distance import protective_copy
from sklearn_wfair.exceptions import FairnessWarning

_MOST_ROWS = 2000
# With fewer rows than this, the three losses are too noisy to compare.
_FEWEST_ROWS = 40
# "Clearly" is by this many standard errors.
_CLEAR_Z = 3.0
# Scores are too good to be true if some cut-off errs on under this share of the rarer class,
# and that class has at least this many people.
_SUSPICIOUS_ERRORS = 0.06
_FEWEST_TO_SUSPECT = 50
_ADVICE = "Use rows that it has never seen or, if these are, pass held_out=True."


def training_row_caveats(
    estimator: Any, model: Any, X: Any, labels: Labels, design: SampleDesign, seed: int
) -> list[Caveat]:
    """A warning if ``estimator`` looks trained on these rows. ``model`` predicts from X alone."""
    halves = _halves(labels, design, seed)
    if min(map(len, halves)) < _FEWEST_ROWS / 2:
        return []
    try:
        trained, template = _trained_part(estimator, seed)
        if labels.amounts is None:
            labels = labels.among(np.asarray(trained.classes_).tolist())
        own_half, other_half = halves
        refitted = template.fit(take_rows(X, own_half), labels.take(own_half).values)
        seen, unseen = (_losses(refitted, X, labels, rows) for rows in halves)
        of_model = [_losses(trained, X, labels, rows) for rows in (own_half, other_half)]
    except Exception:  # Any model may refuse to be cloned, or to be fitted on these rows alone.
        return _without_clone(model, X, labels, design)

    if not _looks_memorised(of_model, seen, unseen):
        return []
    text = (
        "The model looks trained on these rows: it predicts them far better than a model of its "
        f"kind predicts new rows, so {NO_APPROVAL}. {_ADVICE}"
    )
    return [Caveat(text, FairnessWarning, "training_rows", RulesOut.GATES)]


def _looks_memorised(of_model: list[Floats], seen: Floats, unseen: Floats) -> bool:
    overfits = _is_clearly_positive(unseen, -seen)
    # Each row's two losses are paired, which removes the noise that they share.
    beats_midpoint = _is_clearly_positive(seen - of_model[0], unseen - of_model[1])
    return overfits and beats_midpoint


def _is_clearly_positive(*samples: Floats) -> bool:
    """Whether the means of these independent samples add up to clearly more than zero."""
    total = sum(sample.mean() for sample in samples)
    variance = sum(sample.var() / len(sample) for sample in samples)
    return bool(total > _CLEAR_Z * np.sqrt(variance))


def _halves(labels: Labels, design: SampleDesign, seed: int) -> tuple[Ints, Ints]:
    """Two random halves of a sample of the labelled rows. A cluster stays in one of them."""
    is_usable = ~labels.missing if design.mass is None else ~labels.missing & (design.mass > 0)
    rng = np.random.default_rng(seed)
    usable = np.flatnonzero(is_usable)
    rows = rng.choice(usable, min(len(usable), _MOST_ROWS), replace=False)
    if design.clusters is not None:
        rows = rows[np.argsort(in_order_of_appearance(design.clusters[rows]), kind="stable")]
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _trained_part(estimator: Any, seed: int) -> tuple[Any, Any]:
    """The steps and the model that were learned, without any search, threshold or repair.

    Returns them as they are, and as a quiet, seeded clone.
    """
    parts = unwrap(estimator)
    steps = list(parts.steps)
    while hasattr(parts.model, "_repaired_at"):
        parts = unwrap(parts.model.estimator_)
        steps += parts.steps
    trained = make_pipeline(*steps, parts.model)
    template = clone(trained)
    changes: dict[str, Any] = {}
    for name, value in template.get_params().items():
        if name.endswith("__random_state") and value is None:
            changes[name] = seed
        elif name.endswith("__verbose") and value:
            changes[name] = 0
    template.set_params(**changes)
    if type(parts.model).__module__.startswith("catboost"):
        # By default it prints every round, and writes a folder.
        template[-1].set_params(verbose=0, allow_writing_files=False)
    return trained, template


def _losses(model: Any, X: Any, labels: Labels, rows: Ints) -> Floats:
    """Each row's squared error: Brier's score, or 0 and 1 for a model without probabilities."""
    sample = protective_copy(take_rows(X, rows))
    truth = labels.take(rows).values
    if labels.amounts is not None:
        return np.asarray((np.ravel(model.predict(sample)) - truth) ** 2)
    if not hasattr(model, "predict_proba"):
        return np.asarray(np.ravel(model.predict(sample)) != truth, dtype=np.float64)
    is_true_class = truth[:, None] == model.classes_
    return np.asarray(((model.predict_proba(sample) - is_true_class) ** 2).sum(axis=1) / 2)


def _without_clone(model: Any, X: Any, labels: Labels, design: SampleDesign) -> list[Caveat]:
    if labels.amounts is not None or len(labels.classes) != 2:
        return []
    if hasattr(model, "classes_") and score_methods(model):
        score = read_scores(model, X, labels.classes[1])
    else:
        score = read_decisions(model, X).equal_to(labels.classes[1])
    return nearly_perfect_caveats(score, labels, design, RulesOut.GATES)


def nearly_perfect_caveats(
    score: Array, labels: Labels, design: SampleDesign, rules_out: RulesOut
) -> list[Caveat]:
    """A warning if some cut-off on the score, in either direction, all but separates two classes."""
    mass = np.where(labels.missing, 0, 1 if design.mass is None else design.mass)
    positive = labels.codes == 1
    rarer = min(mass @ positive, mass @ ~positive) / mass.sum()
    errors = errors_by_cutoff(score, positive, mass / mass.sum())[1]
    error = max(min(errors.min(), 1 - errors.max()), 0)
    n_rarer = rarer * design.n_people(~labels.missing)
    if error >= _SUSPICIOUS_ERRORS * rarer or n_rarer < _FEWEST_TO_SUSPECT:
        return []
    text = (
        f"The model looks trained on these rows: it separates the classes almost perfectly "
        f"(accuracy {1 - error:.3f}). If it was, or a feature leaks the label, the result says "
        "nothing about new rows."
    )
    text += f" {_ADVICE}" if rules_out else ""
    return [Caveat(text, FairnessWarning, "training_rows", rules_out)]


def errors_by_cutoff(score: Array, positive: Bools, mass: Floats) -> tuple[Floats, Floats]:
    """The distinct scores, and the mass that is wrongly decided with 0, 1, ... of them below."""
    values, level = np.unique(score, return_inverse=True)
    change = np.bincount(level, np.where(positive, mass, -mass))
    return values, mass @ ~positive + np.append(0, np.cumsum(change))
