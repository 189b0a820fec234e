"""Signs that a model was fitted on the rows that are to test it.

On its own training rows a model can meet any criterion that it breaks on new ones. To tell:

1. Fit a clone on one half of a sample of the rows.
2. The clone *overfits* if its loss on its own half is clearly under that on the other half.
3. The loss that an honest model can reach lies about midway between those two. The model is
   suspect if its own loss is clearly under that. A loss near that point is suspect too if it is
   far under what the model's own probabilities expect, while the clone's on new rows is over.
4. A model that learned from far more rows can get there honestly, where labels have little noise.
   Memory is local, though. So shift each row's numbers a little: that costs the clone much more on
   its own half than on the other, and the model is cleared if it fares like the other half.

A model that step 4 would clear in any case is recognised first, which saves the fit.
"""

import math
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import Changes, Labels, protective_copy, read_features, take_rows
from sklearn_wfair._measure._coverage import NO_APPROVAL
from sklearn_wfair._model import in_order_of_appearance, read_decisions, read_scores, score_methods
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._threads import threads_for_fit
from sklearn_wfair._typing import Array, Bools, Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

_MOST_ROWS = 2000
# With fewer rows than this, the three losses are too noisy to compare.
_FEWEST_ROWS = 40
# "Clearly" and "far" are by this many standard errors.
_CLEAR_Z = 3.0
_FAR_Z = 5.0
# A number is shifted past this share of the rows, both up and down, in this many random patterns.
_SHIFT = 0.02
_N_PATTERNS = 2
_MOSTLY = 0.5
# A model is cleared if shifts cost it under this share of the way from the clone's unseen half to
# its own.
_LOCAL_MEMORY = 0.2
# That way is at least 3 standard errors of a difference between halves, or 6 of a mean over both.
# So step 4 would all but surely clear a model that shifts cost under this many of the latter.
_UNNOTICED_Z = 1.0
# Where shifts tell nothing, as with text, the model's loss must be under this share of the clone's.
_FAR_LOWER_LOSS = 0.2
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
        is_memorised = _looks_memorised(trained, template, X, labels, halves, seed)
    except Exception:  # Any model may refuse to be cloned, or to be fitted on these rows alone.
        return _without_clone(model, X, labels, design)
    if not is_memorised:
        return []
    text = (
        "The model looks trained on these rows: it predicts them far better than a model of its "
        f"kind predicts new rows, so {NO_APPROVAL}. {_ADVICE}"
    )
    return [Caveat(text, FairnessWarning, "training_rows", RulesOut.GATES)]


def _looks_memorised(
    model: Any, template: Any, X: Any, labels: Labels, halves: tuple[Ints, Ints], seed: int
) -> bool:
    rows = np.concatenate(halves)
    is_seen = np.arange(len(rows)) < len(halves[0])
    sample = take_rows(X, rows)
    labels = labels.take(rows)
    of_model = _losses(model, [sample], labels)
    shifted = _shifted_copies(sample, seed)
    cost_to_model = _losses(model, shifted, labels) - of_model
    if _would_be_cleared(of_model, cost_to_model, labels):
        return False

    # Step 1.
    own_half, _ = halves
    with threads_for_fit(len(own_half)):
        refitted = template.fit(take_rows(X, own_half), labels.values[is_seen])
    of_clone = _losses(refitted, [sample], labels)

    # Steps 2 and 3. Each row's two losses are paired, which removes the noise that they share.
    overfits = _is_clearly_positive(of_clone[~is_seen], -of_clone[is_seen])
    lead = of_clone - of_model
    if not overfits or _is_clearly_positive(-lead[is_seen], -lead[~is_seen]):
        return False
    if not _is_clearly_positive(lead[is_seen], lead[~is_seen]):
        # The loss is about midway, so it takes more: probabilities that are beaten by far, and
        # shifts that do great harm.
        if labels.amounts is not None or not hasattr(model, "predict_proba"):
            return False
        under_expected = _expected_losses(model, sample) - of_model
        over_expected = (of_clone - _expected_losses(refitted, sample))[~is_seen]
        is_too_good = all(
            _is_clearly_positive(each, z=_FAR_Z) for each in (under_expected, cost_to_model)
        )
        if not (is_too_good and _is_clearly_positive(over_expected)):
            return False

    # Step 4.
    cost_to_clone = _losses(refitted, shifted, labels) - of_clone
    seen = cost_to_clone[is_seen]
    unseen = cost_to_clone[~is_seen]
    if not _is_clearly_positive(seen, -unseen):
        return bool(of_model.mean() < _FAR_LOWER_LOSS * of_clone[~is_seen].mean())
    if_honest = max(unseen.mean(), 0)
    return bool(cost_to_model.mean() > if_honest + _LOCAL_MEMORY * (seen.mean() - if_honest))


def _would_be_cleared(loss: Floats, cost_of_shifts: Floats, labels: Labels) -> bool:
    """Whether step 4 would all but surely clear the model, so that no clone need be fitted."""
    if labels.amounts is not None:
        loss_of_constant = labels.amounts.var()
    else:
        loss_of_constant = 1 - np.sum((np.bincount(labels.codes) / len(loss)) ** 2)
    # A clone that only guesses has twice the loss of a constant.
    is_never_far_lower = loss.mean() >= _FAR_LOWER_LOSS * 2 * loss_of_constant
    error = cost_of_shifts.std() / np.sqrt(len(loss))
    return bool(is_never_far_lower and cost_of_shifts.mean() <= _UNNOTICED_Z * error)


def _shifted_copies(sample: Any, seed: int) -> list[Any]:
    """Copies in which each number is swapped for a near one of its column, and then the reverse."""
    features = read_features(sample)
    if features.is_sparse or not features.n_columns or not features.is_numeric.any():
        return [sample]
    rows = np.arange(features.n_rows)
    columns = np.flatnonzero(features.is_numeric)
    numbers = features.numbers(rows, columns)
    order = np.argsort(numbers, axis=0, kind="stable")
    rank = np.argsort(order, axis=0)
    ordered = np.take_along_axis(numbers, order, axis=0)

    # Where most rows hold one value, such as 0, a shift past a few rows is a large change.
    is_kept = np.isnan(numbers) | ((numbers == ordered[len(rows) // 2]).mean(axis=0) > _MOSTLY)

    rng = np.random.default_rng(seed)
    copies = []
    for _ in range(_N_PATTERNS):
        steps = rng.choice([-1, 1], numbers.shape) * math.ceil(_SHIFT * len(rows))
        for direction in (1, -1):
            near = np.take_along_axis(ordered, (rank + direction * steps).clip(0, rows[-1]), axis=0)
            moved = np.where(is_kept | np.isnan(near), numbers, near)
            changes = Changes(columns, moved, np.ones(len(columns), dtype=bool), {})
            copies.append(features.replace(rows, changes))
    return copies


def _is_clearly_positive(*samples: Floats, z: float = _CLEAR_Z) -> bool:
    """Whether the means of these independent samples add up to clearly more than zero."""
    total = sum(sample.mean() for sample in samples)
    variance = sum(sample.var() / len(sample) for sample in samples)
    return bool(total > z * np.sqrt(variance))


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
    while hasattr(parts.model, "_is_repair"):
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


def _losses(model: Any, copies: list[Any], labels: Labels) -> Floats:
    """Each row's squared error, for the model's mean prediction over some copies of the rows."""
    truth = labels.values[:, None]
    target = truth if labels.amounts is not None else truth == model.classes_

    def prediction(X: Any) -> Any:
        if labels.amounts is None and hasattr(model, "predict_proba"):
            return model.predict_proba(protective_copy(X))
        predicted = np.reshape(model.predict(protective_copy(X)), (-1, 1))
        return predicted if labels.amounts is not None else predicted == model.classes_

    return np.asarray(((np.mean(list(map(prediction, copies)), axis=0) - target) ** 2).sum(axis=1))


def _expected_losses(model: Any, X: Any) -> Floats:
    """Each row's mean squared error if the model's probabilities were true."""
    return np.asarray(1 - (model.predict_proba(protective_copy(X)) ** 2).sum(axis=1))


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
    """Warn if a cut-off on the score, in either direction, all but separates two classes."""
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
