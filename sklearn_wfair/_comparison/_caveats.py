"""What could mislead a reader about the models themselves, whatever the requirement."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._comparison._disparity import CheckResult
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._volume import select_highest
from sklearn_wfair._estimates import SampleDesign, Window
from sklearn_wfair._inference import are_probabilities
from sklearn_wfair._inputs import Grouping, RowInputs, plain_name
from sklearn_wfair._measure import (
    Check,
    Options,
    Outputs,
    is_nearly_constant,
    measure,
    volumes_differ,
)
from sklearn_wfair.criteria import LOSSES
from sklearn_wfair.exceptions import FairnessWarning

# Scores differ in scale if their mean moves, or their spread shrinks, by this share.
_SCALE_DIFFERENCE = 0.2
# A smaller move of the mean explains a narrower gap, if the gap shrinks by at most this many times
# as large a share.
_CLOSED_BY_LEVEL = 2.0
# Ties at the cut-off are worth a note from this share of the people.
_NOTABLE_TIES = 0.005


def is_like_baseline(
    model: ComparedModel, baseline: ComparedModel, pos_label: Any, uses_scores: bool
) -> bool:
    if uses_scores:
        return np.array_equal(model.score(pos_label), baseline.score(pos_label))
    has_own = model.at_cutoff is None and baseline.at_cutoff is None
    if has_own and model.predicted and baseline.predicted:
        return np.array_equal(model.predicted.values, baseline.predicted.values)
    return np.array_equal(model.selection(pos_label).state, baseline.selection(pos_label).state)


def identical_model_notes(names: list[str], uses_scores: bool) -> list[Caveat]:
    if not names:
        return []
    what = "scores" if uses_scores else "decisions"
    text = (
        f"The {what} of {listing(names)} are identical to the baseline's on every row, so these "
        "rows cannot tell the models apart."
    )
    return [Caveat(text)]


def volume_caveats(
    models: list[ComparedModel], shares: list[float], pos_label: Any
) -> list[Caveat]:
    """A warning if a challenger gives the decision to many more or fewer people."""
    differing = [
        f"{model} to {share:.1%}"
        for model, share in zip(models, shares, strict=True)
        if volumes_differ(share, shares[0])
    ]
    if not differing:
        return []
    text = (
        f"The volumes differ: the baseline gives the decision {plain_name(pos_label)} to "
        f"{shares[0]:.1%} of people, and {listing(differing)}. A model can look fairer merely by "
        "selecting more or fewer. With scores, selection_rate compares them at one volume."
    )
    if any(model.predictions.keeps_own_cutoff for model in models):
        text += " A repaired model keeps the volume that it was repaired at."
    return [Caveat(text, FairnessWarning, "volumes_differ")]


def nearly_constant_caveats(model: ComparedModel, share: float, usual: float) -> list[Caveat]:
    """A warning if a model all but stops giving one decision. Stopping wholly has its own."""
    if share in (0, 1) or not is_nearly_constant(share, usual):
        return []
    text = (
        f"{model} gives {max(share, 1 - share):.2%} of people the same decision. It treats groups "
        "alike mainly because it tells few people apart, so it is not listed as an alternative."
    )
    return [Caveat(text, FairnessWarning, "nearly_constant")]


def rescaled_models(
    models: list[ComparedModel], results: list[CheckResult], design: SampleDesign, metric: str
) -> tuple[list[bool], list[Caveat]]:
    """Under which models a gap could shrink merely because the scores are on another scale."""
    on_scale = [result for result in results if result.check.criterion.is_unbounded]
    if not on_scale:
        return [False] * len(models), []
    pos_label = results[0].check.pos_label
    means = np.empty(len(models))
    spreads = np.empty(len(models))
    for position, model in enumerate(models):
        score = model.score(pos_label)
        means[position] = np.average(score, weights=design.mass)
        variance = np.average((score - means[position]) ** 2, weights=design.mass)
        spreads[position] = np.sqrt(variance)
    has_moved = np.abs(means - means[0]) > _SCALE_DIFFERENCE * max(abs(means[0]), spreads[0])
    # A flat surcharge or discount of 5% closes about 5% of a gap, and helps nobody. Scores of both
    # signs can have a mean near zero, of which no share is telling.
    are_amounts = means[0] > 0 and models[0].score(pos_label).min() >= 0
    for position in np.flatnonzero(~has_moved[1:] & are_amounts).tolist():
        move = abs(means[position + 1] / means[0] - 1)
        closed = [result.share_closed(position) for result in on_scale]
        has_moved[position + 1] = 0 < max(closed) <= _CLOSED_BY_LEVEL * move
    # A loss already charges for shrinking the scores. Accuracy and the AUC do not notice it.
    has_shrunk = (spreads < (1 - _SCALE_DIFFERENCE) * spreads[0]) & (metric not in LOSSES)
    is_rescaled = (has_moved | has_shrunk).tolist()
    names = [str(model) for model, is_so in zip(models, is_rescaled, strict=True) if is_so]
    text = (
        f"The scores of {listing(names)} have another "
        f"mean{'' if metric in LOSSES else ' or less spread'} than the baseline's. A gap in mean "
        "scores or in observed over expected outcomes changes with the scale alone, so a narrower "
        "one does not make such a model an alternative."
    )
    return is_rescaled, [Caveat(text, FairnessWarning)] if names else []


def zero_outcome_notes(inputs: RowInputs, metric: str) -> list[Caveat]:
    """Warn if the metric is best for a prediction of zero, as it is for insurance claims."""
    amounts = None if inputs.labels is None else inputs.labels.amounts
    if amounts is None or metric != "mean_absolute_error" or np.nanmedian(amounts) != 0:
        return []
    text = (
        "Most outcomes are zero, so the mean absolute error rewards any model that predicts less. "
        'For claims or counts, pass metric="poisson_deviance".'
    )
    return [Caveat(text, FairnessWarning)]


def refuse_mixed_scales(models: list[ComparedModel], checks: list[Check]) -> None:
    """The gap in a mean probability cannot be set against the gap in a mean of log odds."""
    if not any(check.criterion.is_unbounded for check in checks):
        return
    label = checks[0].pos_label
    others = [str(model) for model in models if not are_probabilities(model.score(label))]
    if 0 < len(others) < len(models):
        raise ValueError(
            f"The scores of {listing(others)} are not probabilities, as the other models' are, so "
            "their means cannot be compared. Calibrate them, as with CalibratedClassifierCV."
        )


def tie_notes(models: list[ComparedModel], design: SampleDesign) -> list[Caveat]:
    described = []
    for model in models:
        if model.at_cutoff is None or model.at_cutoff.tied is None:
            continue
        share = np.average(model.at_cutoff.tied, weights=design.mass)
        if share >= _NOTABLE_TIES:
            described.append(f"{share:.1%} under {model}")
    if not described:
        return []
    text = (
        f"Some people are tied at the cut-off: {listing(described)}. The figures are those "
        "expected if a lottery among them fills the selection_rate."
    )
    return [Caveat(text)]


def selective_label_caveats(
    models: list[ComparedModel], inputs: RowInputs, check: Check
) -> list[Caveat]:
    """A warning if most labels are missing, or are missing according to any model's decisions.

    Labels that exist only where one model approved misstate every other model too.
    """
    if inputs.labels is None or inputs.labels.missing.all() or not inputs.labels.missing.any():
        return []
    # Accuracy is about everyone who has a label, so those without a group form one of their own.
    groups = Grouping(check.data.likeliest_groups + 1, ["no group", *check.data.group_names])
    data = replace(
        check.data, sensitive=groups, controls=None, covariates=[], complete=~inputs.labels.missing
    )
    options = Options.check(criterion="accuracy_parity")
    of_accuracy = Check(options.criteria[0], Window(), check.pos_label, data, options)
    for model in models:
        # The decisions that were really made, and those that are compared.
        selections = [
            each.selection(check.pos_label)
            for each in (replace(model, at_cutoff=None), model)
            if each.has_decisions
        ]
        if not selections:
            selections = [select_highest(model.score(check.pos_label), 0.5, inputs.design)]
        for selection in selections:
            outputs = Outputs.of_decisions(selection.parts[0][1], check.pos_label)
            if not measure(of_accuracy, outputs).is_representative:
                known = np.average(~inputs.labels.missing, weights=inputs.design.mass)
                text = (
                    f"{known:.0%} of people have a label. They are too few, or which ones they "
                    "are depends on a model's decisions, so they misstate performance and every "
                    'criterion that needs the missing labels. No model can be shown "no worse". '
                    "Weight a labelled random sample with survey_weight."
                )
                return [Caveat(text, FairnessWarning, "selective_labels")]
    return []
