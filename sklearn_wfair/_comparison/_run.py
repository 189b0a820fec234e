"""From the models' outputs to the findings of a comparison.

1. Move every model to the same cut-off or volume, if one was asked for.
2. Find the challengers that are less fair or worse, with alpha shared equally.
3. Those, and any others that cannot be alternatives, are *hopeless*. Test "fairer" and "no worse"
   with most of alpha shared among the rest, so that junk does not hide a good model.
"""

from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any, cast

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, merge_caveats
from sklearn_wfair._comparison._caveats import (
    identical_model_notes,
    is_like_baseline,
    nearly_constant_caveats,
    refuse_mixed_scales,
    rescaled_models,
    selective_label_caveats,
    tie_notes,
    volume_caveats,
    zero_outcome_notes,
)
from sklearn_wfair._comparison._disparity import CheckResult, Disparity
from sklearn_wfair._comparison._models import (
    ComparedModel,
    at_common_cutoff,
    common_classes,
    naming,
)
from sklearn_wfair._comparison._performance import LabelledRows, PairedPerformance, Performance
from sklearn_wfair._comparison._settings import ComparisonSettings
from sklearn_wfair._comparison._tables import (
    disparity_table,
    group_table,
    performance_table,
    regression_table,
)
from sklearn_wfair._inference import are_probabilities
from sklearn_wfair._measure import Check, StoredPredictions
from sklearn_wfair._threads import one_blas_thread
from sklearn_wfair._typing import Bools, Floats, Table
from sklearn_wfair.criteria import better_sign, is_shown_worse

# The share of alpha that the challengers which are not hopeless have between them, at least.
_SHARE_OF_CONTENDERS = 0.85


@dataclass(frozen=True)
class Outcome:
    """``tables`` and ``details`` are by the names under which they are stored."""

    tables: dict[str, Table]
    alternatives: list[Any]
    bands: dict[str, list[str]]
    caveats: tuple[Caveat, ...]
    details: dict[str, Any]
    metric: str


@one_blas_thread()
def compare(models: list[ComparedModel], settings: ComparisonSettings) -> Outcome:
    """The baseline is the first of the ``models``."""
    options = settings.options
    inputs = models[0].predictions.rows
    design = inputs.design
    classes = common_classes(models)
    are_regressors = _are_regressors(models, classes)
    settings = settings.for_models(are_regressors)
    plan = settings.plan(models[0].predictions, classes)
    checks = plan.checks
    pos_label = checks[0].pos_label
    classes = classes if pos_label in classes else [*classes, pos_label]
    reversed_scores = _reversed_score_caveats(models, pos_label) if settings.needs_scores else []
    if not are_regressors:
        refuse_mixed_scales(models, checks)
    models = [_with_own_caveats(model, pos_label) for model in models]
    models, volume = at_common_cutoff(models, options, pos_label)

    # What concerns the models as a whole, and which challengers that bars.
    shares = [m.selection(pos_label).share(design) if m.has_decisions else np.nan for m in models]
    only_scores = not options.needs_decisions
    is_identical = [is_like_baseline(m, models[0], pos_label, only_scores) for m in models[1:]]
    nearly_constant = [
        nearly_constant_caveats(model, share, shares[0])
        for model, share in zip(models[1:], shares[1:], strict=True)
    ]
    looks_trained = [
        any(caveat.code == "training_rows" for caveat in model.predictions.training_caveats)
        for model in models
    ]
    # If the baseline is nearly perfect too, the task may simply be easy.
    is_barred = np.array(looks_trained[1:]) & (not looks_trained[0])
    is_barred |= np.array([bool(each) for each in nearly_constant]) | is_identical
    selective = selective_label_caveats(models, inputs, checks[0])
    n_challengers = len(models) - 1
    results = [
        CheckResult.of(
            _sampled_under(check, models[0]), models, len(checks) * n_challengers, bool(selective)
        )
        for check in checks
    ]
    is_rescaled, rescaled = rescaled_models(models, results, design, settings.metric)

    caveats = list(reversed_scores)
    caveats += identical_model_notes(
        list(map(str, compress(models[1:], is_identical))), only_scores
    )
    caveats += [] if only_scores else volume_caveats(models, shares, pos_label)
    caveats += [*chain.from_iterable(nearly_constant), *rescaled, *tie_notes(models, design)]
    caveats += selective + zero_outcome_notes(inputs, settings.metric)

    paired = None
    labelled = inputs.labels and LabelledRows.of(inputs.labels, classes, design)
    if labelled and labelled.rows.any():
        paired = PairedPerformance.of(models, labelled, settings, pos_label)
    else:
        text = "Without labels, performance is unknown and no model is an alternative."
        caveats.append(Caveat(text))

    def performance(position: int, share: float) -> Performance:
        if paired is None:
            return Performance()
        found = paired.challenger(position, options.alpha * share, options.alpha / n_challengers)
        return Performance(found.value, found.change) if selective or reversed_scores else found

    def is_alternative(position: int, share: float) -> bool:
        if is_hopeless[position] or not performance(position, share).no_worse:
            return False
        own = [result.improvement(position, share / len(checks)) for result in results]
        return _is_fairer(own, checks, is_rescaled[position + 1])

    positions = range(n_challengers)
    alone = [performance(at, 1) for at in positions]
    is_worse = [
        is_shown_worse(settings.metric, each.change_low, each.change_high, settings.max_loss)
        for each in alone
    ]
    fails = [any(_cannot_pass(result.challengers[at]) for result in results) for at in positions]
    is_hopeless = is_barred | is_worse | fails
    alpha_shares = _shares_of_alpha(is_hopeless)
    found = [performance(*each) for each in enumerate(alpha_shares)]
    alternatives = [at for at in positions if is_alternative(at, alpha_shares[at])]
    only_alone = [at for at in positions if at not in alternatives and is_alternative(at, 1)]
    results = [result.with_improvements(alpha_shares / len(checks)) for result in results]
    caveats += merge_caveats([(result.check.grouping, result.caveats) for result in results])

    def best_first(chosen: list[int]) -> list[Any]:
        sign = better_sign(settings.metric)
        return [
            models[at + 1].name for at in sorted(chosen, key=lambda at: -sign * found[at].value)
        ]

    of_baseline = Performance() if paired is None else paired.baseline
    tables = {
        "table": disparity_table(results),
        "performance": performance_table(models, [of_baseline, *found], shares),
        "groups": group_table(results),
        "regressions": regression_table(results),
    }
    details = {
        "n_people": design.n_people(np.ones(len(checks[0].data.complete), dtype=bool)),
        "n_clusters": design.normalized().describe()["n_clusters"],
        "is_weighted": design.normalized().weight is not None,
        "pos_label": pos_label,
        "threshold": options.cutoffs[0].threshold,
        "selection_rate": volume,
        "covariates": [covariate.name for covariate in inputs.covariates],
        "looks_trained": [model.name for model in compress(models, looks_trained)],
        "worth_retesting": best_first(only_alone),
        "descriptions": [model.predictions.description for model in models],
    }
    return Outcome(
        tables, best_first(alternatives), plan.band_names, tuple(caveats), details, settings.metric
    )


def _are_regressors(models: list[ComparedModel], classes: list[Any]) -> bool:
    """Stored scores without labels count as a regressor's unless all could be probabilities."""
    regressors = [str(model) for model in models if not model.predictions.classes]
    if regressors and classes:
        raise ValueError(f"Regressors cannot be compared with classifiers: {listing(regressors)}.")
    first = models[0].predictions
    if classes or first.rows.labels or not isinstance(first, StoredPredictions):
        return not classes
    scores = (cast(StoredPredictions, model.predictions).score for model in models)
    return not all(score is None or are_probabilities(score) for score in scores)


def _sampled_under(check: Check, baseline: ComparedModel) -> Check:
    """Whose group is known can depend on what the model in use did, and not on a challenger."""
    if not check.data.has_probabilities:
        return check
    if baseline.predicted is None and (check.criterion.needs_scores or not baseline.has_decisions):
        outputs = baseline.score(check.pos_label)
    else:
        own = baseline if baseline.predicted is None else replace(baseline, at_cutoff=None)
        outputs = own.selection(check.pos_label).selected
    return replace(check, data=check.data.sampled_under(outputs))


def _with_own_caveats(model: ComparedModel, pos_label: Any) -> ComparedModel:
    """Any model may pass the gate, so each is asked whether it was trained on these rows."""
    caveats = list(model.predicted.caveats if model.predicted else ())
    if isinstance(model.predictions, StoredPredictions):
        # Performance rests on the labels, whatever the criterion.
        caveats += model.predictions.reversed_decision_caveats(pos_label)
    return replace(model, caveats=(*caveats, *model.predictions.training_caveats))


def _reversed_score_caveats(models: list[ComparedModel], pos_label: Any) -> list[Caveat]:
    """Warn of scores that look like another class's, where no decisions confirm them."""
    caveats = []
    for model in models:
        found = [each for each in model.scores(pos_label).caveats if each.code == "reversed_scores"]
        if isinstance(model.predictions, StoredPredictions):
            with naming(model.name):
                model.predictions.refuse_reversed_scores(pos_label)
        if model.predicted is None:
            caveats += [each.about(f"For {model}") for each in found]
    return caveats


def _shares_of_alpha(is_hopeless: Bools) -> Floats:
    """Each challenger's share of alpha. They add up to 1."""
    n_contenders = int(np.count_nonzero(~is_hopeless))
    together = n_contenders / len(is_hopeless)
    if n_contenders:
        together = max(together, _SHARE_OF_CONTENDERS)
    n_hopeless = len(is_hopeless) - n_contenders
    return np.where(
        is_hopeless, (1 - together) / max(n_hopeless, 1), together / max(n_contenders, 1)
    )


def _cannot_pass(found: Disparity) -> bool:
    return found.verdict == "less fair" or not (found.is_tested and found.can_be_fairer)


def _is_fairer(own: list[Disparity], checks: list[Check], is_rescaled: bool) -> bool:
    """Fairer under some check, and under none less fair or beyond comparison."""
    return not any(map(_cannot_pass, own)) and any(
        each.verdict == "fairer" and not (is_rescaled and check.criterion.is_unbounded)
        for each, check in zip(own, checks, strict=True)
    )
