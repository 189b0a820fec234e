"""From the models' outputs to the findings of a comparison."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._comparison._cautions import (
    identical_models,
    memorised_models,
    nearly_constant_models,
    refuse_mixed_scales,
    rescaled_models,
    selective_label_caveats,
    tie_notes,
    volume_caveats,
)
from sklearn_wfair._comparison._disparity import CheckResult, compare_under
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._performance import (
    LabelledRows,
    MeanGain,
    Performance,
    aucs_against_first,
    performances,
)
from sklearn_wfair._comparison._plan import Plan
from sklearn_wfair._comparison._tables import disparity_table, group_table, performance_table
from sklearn_wfair._comparison._volume import select_highest
from sklearn_wfair._inputs import Predictions, RowInputs, read_gain
from sklearn_wfair._typing import Table


@dataclass(frozen=True)
class Outcome:
    table: Table
    performance: Table
    groups: Table
    alternatives: list[Any]
    bands: dict[str, list[str]]
    caveats: tuple[Caveat, ...]
    details: dict[str, Any]


def compare(
    models: list[ComparedModel], inputs: RowInputs, classes: list[Any], plan: Plan
) -> Outcome:
    """The baseline is the first of the ``models``."""
    pos_label = plan.scored_label(classes)
    checks, bands = plan.checks(inputs, classes)
    classes = classes if pos_label in classes else [*classes, pos_label]
    refuse_mixed_scales(models, checks)
    design = inputs.design
    reversed_scores = _direction_caveats(models, inputs, pos_label) if plan.needs_scores else []
    caveats = list(reversed_scores)
    models, selection_rate = _at_one_volume(models, inputs, plan, pos_label)

    # What concerns the models as a whole.
    shares = [
        model.selection(pos_label).share(design) if model.has_decisions else np.nan
        for model in models
    ]
    only_scores = all(check.options.criterion.needs_scores for check in checks)
    caveats += identical_models(models, pos_label, only_scores)
    if selection_rate is None and not only_scores:
        caveats += volume_caveats(models, shares, pos_label)
    is_nearly_constant, constant = nearly_constant_models(models, shares)
    caveats += constant
    is_rescaled, rescaled = rescaled_models(models, checks, design)
    caveats += rescaled
    caveats += tie_notes(models, design)
    selective = selective_label_caveats(models, inputs, checks[0])
    caveats += selective

    # Performance, on the rows that have labels.
    found = [Performance()] * len(models)
    is_memorised = [False] * len(models)
    labelled = inputs.labels and LabelledRows.of(inputs.labels, classes, design)
    if labelled and labelled.rows.any():
        found = _performances(models, labelled, plan, pos_label)
        is_memorised, suspicions = memorised_models(models, labelled, design, pos_label)
        caveats += suspicions
    else:
        caveats.append(
            Caveat("Without labels, performance is unknown and no model is an alternative.")
        )
    if selective or reversed_scores:
        found = [each.withheld() for each in found]

    # Disparities, with one alpha for all challengers and checks.
    n_tests = len(checks) * (len(models) - 1)
    results = [
        compare_under(check, models, n_tests, labels_are_selective=bool(selective))
        for check in checks
    ]
    caveats += _labelled_caveats(results)

    alternatives = [
        model.name
        for position, model in enumerate(models[1:])
        if found[position + 1].no_worse
        and not is_memorised[position + 1]
        and not is_nearly_constant[position + 1]
        and _is_fairer(results, position, is_rescaled[position + 1])
    ]
    details = {
        "n_people": design.n_people(np.ones(len(checks[0].data.complete), dtype=bool)),
        "n_clusters": design.normalized().describe()["n_clusters"],
        "is_weighted": design.normalized().weight is not None,
        "pos_label": pos_label,
        "selection_rate": selection_rate,
        "looks_trained": [
            model.name for model, is_so in zip(models, is_memorised, strict=True) if is_so
        ],
    }
    return Outcome(
        table=disparity_table(models, results),
        performance=performance_table(models, found, shares),
        groups=group_table(models, results),
        alternatives=alternatives,
        bands=bands,
        caveats=tuple(caveats),
        details=details,
    )


def _direction_caveats(
    models: list[ComparedModel], inputs: RowInputs, pos_label: Any
) -> list[Caveat]:
    """Warn of scores that look like another class's, where no decisions confirm them."""
    caveats = []
    for model in models:
        if model.predicted is None and model.score is not None and inputs.labels is not None:
            predictions = Predictions(inputs.labels, None, model.score, inputs.design.counts)
            found = predictions.scores(pos_label).caveats
            caveats += [replace(each, text=f"For {model}: {each.text}") for each in found]
    return caveats


def _at_one_volume(
    models: list[ComparedModel], inputs: RowInputs, plan: Plan, pos_label: Any
) -> tuple[list[ComparedModel], float | None]:
    if plan.selection_rate is None:
        return models, None
    if isinstance(plan.selection_rate, str):
        if models[0].predicted is None:
            raise ValueError('selection_rate="keep" needs the baseline\'s decisions in y_pred.')
        share = models[0].selection(pos_label).share(inputs.design)
    else:
        share = float(plan.selection_rate)
    moved = []
    for model in models:
        assert model.ranking is not None
        moved.append(replace(model, at_volume=select_highest(model.ranking, share, inputs.design)))
    return moved, share


def _performances(
    models: list[ComparedModel], labelled: LabelledRows, plan: Plan, pos_label: Any
) -> list[Performance]:
    if plan.metric == "auc":
        pairs = aucs_against_first(models, labelled, pos_label)
        return performances(pairs, plan.max_loss, plan.alpha)
    gain = np.eye(len(labelled.classes))
    if plan.gain is not None:
        gain = read_gain(plan.gain, labelled.classes)
        if not np.ptp(gain, axis=1).any():
            raise ValueError(
                f"gain is the same for every decision, so it cannot rank models: {gain.tolist()}."
            )
    metric = MeanGain(labelled, gain, plan.metric == "balanced_accuracy", pos_label)
    pairs = metric.against_first(models)
    return performances(pairs, plan.max_loss, plan.alpha, (gain.min(), gain.max()))


def _is_fairer(results: list[CheckResult], challenger: int, is_rescaled: bool) -> bool:
    """Fairer under some check, and under none less fair or beyond comparison."""
    own = [result.challengers[challenger] for result in results]
    is_ever_fairer = any(
        each.verdict == "fairer"
        and not (is_rescaled and result.check.options.criterion.is_unbounded)
        for each, result in zip(own, results, strict=True)
    )
    is_ever_less_fair = any(each.verdict == "less fair" for each in own)
    is_measured = all(each.is_tested and each.can_be_fairer for each in own)
    return is_measured and is_ever_fairer and not is_ever_less_fair


def _labelled_caveats(results: list[CheckResult]) -> list[Caveat]:
    """Each caveat once. One that does not hold for every check names its groupings."""
    holders: dict[Caveat, list[str]] = {}
    for result in results:
        for caveat in dict.fromkeys(result.caveats):
            holders.setdefault(caveat, []).append(result.grouping)
    return [
        caveat
        if len(groupings) == len(results)
        else replace(caveat, text=f"By {', '.join(dict.fromkeys(groupings))}: {caveat.text}")
        for caveat, groupings in holders.items()
    ]
