"""What could mislead a reader about the models themselves, whatever the requirement."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._comparison._models import ComparedModel, decision_outputs
from sklearn_wfair._comparison._performance import LabelledRows
from sklearn_wfair._comparison._volume import select_highest
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import are_probabilities
from sklearn_wfair._inputs import Grouping, RowInputs, plain_name
from sklearn_wfair._measure import Check, Options, complete_rows, count_rows, rate_coverage
from sklearn_wfair.exceptions import FairnessWarning

# Volumes differ much if they are this far apart, and by this share of the rarer decision's.
_VOLUME_DIFFERENCE = 0.005
_RELATIVE_VOLUME_DIFFERENCE = 0.1
# A model looks trained on the rows if its error rate is at most this, is at most this share of
# its rival's, and that rival errs on enough people for the contrast to be no accident.
_MEMORISED_ERROR = 0.03
_MEMORISED_ERROR_SHARE = 0.2
_LEAST_RIVAL_ERRORS = 20
# A model is nearly constant if it gives its rarer decision under this share as often as the
# baseline gives its own.
_NEARLY_CONSTANT = 0.1
# Scores differ in scale if their mean moves, or their spread shrinks, by this share.
_SCALE_DIFFERENCE = 0.2
# Ties at the cut-off are worth a note from this share of the people.
_NOTABLE_TIES = 0.005


def identical_models(
    models: list[ComparedModel], pos_label: Any, uses_scores: bool
) -> list[Caveat]:
    def is_like_baseline(model: ComparedModel) -> bool:
        baseline = models[0]
        if uses_scores:
            return np.array_equal(model.score, baseline.score)  # type: ignore[arg-type]
        if baseline.at_volume is None and model.predicted and baseline.predicted:
            same_classes = model.predicted.classes == baseline.predicted.classes
            return same_classes and np.array_equal(model.predicted.codes, baseline.predicted.codes)
        return np.array_equal(model.selection(pos_label).state, baseline.selection(pos_label).state)

    names = [str(model) for model in models[1:] if is_like_baseline(model)]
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
    rarer = min(shares[0], 1 - shares[0])
    least = max(_VOLUME_DIFFERENCE, _RELATIVE_VOLUME_DIFFERENCE * rarer)
    differing = [
        f"{model} to {share:.1%}"
        for model, share in zip(models, shares, strict=True)
        if abs(share - shares[0]) > least
    ]
    if not differing:
        return []
    text = (
        f"The volumes differ: the baseline gives the decision {plain_name(pos_label)} to "
        f"{shares[0]:.1%} of people, and {listing(differing)}. A model can look fairer merely by "
        "selecting more or fewer. Pass selection_rate to compare them at one volume."
    )
    return [Caveat(text, FairnessWarning)]


def nearly_constant_models(
    models: list[ComparedModel], shares: list[float]
) -> tuple[list[bool], list[Caveat]]:
    """Which models all but stop giving one decision. One that stops wholly has its own warning."""
    rarer = [min(share, 1 - share) for share in shares]
    is_nearly_constant = [0 < own < _NEARLY_CONSTANT * rarer[0] for own in rarer]
    caveats = [
        Caveat(
            f"{model} gives {1 - own:.2%} of people the same decision. It treats groups alike "
            "mainly because it tells few people apart, so it is not listed as an alternative.",
            FairnessWarning,
        )
        for model, own, is_so in zip(models, rarer, is_nearly_constant, strict=True)
        if is_so
    ]
    return is_nearly_constant, caveats


def rescaled_models(
    models: list[ComparedModel], checks: list[Check], design: SampleDesign
) -> tuple[list[bool], list[Caveat]]:
    """Under which models a gap could shrink merely because the scores are on another scale."""
    if not any(check.options.criterion.is_unbounded for check in checks):
        return [False] * len(models), []
    means = np.empty(len(models))
    spreads = np.empty(len(models))
    for position, model in enumerate(models):
        assert model.score is not None
        means[position] = np.average(model.score, weights=design.mass)
        variance = np.average((model.score - means[position]) ** 2, weights=design.mass)
        spreads[position] = np.sqrt(variance)
    has_moved = np.abs(means - means[0]) > _SCALE_DIFFERENCE * max(abs(means[0]), spreads[0])
    has_shrunk = spreads < (1 - _SCALE_DIFFERENCE) * spreads[0]
    is_rescaled = (has_moved | has_shrunk).tolist()
    names = [str(model) for model, is_so in zip(models, is_rescaled, strict=True) if is_so]
    text = (
        f"The scores of {listing(names)} have another mean or less spread than the baseline's. A "
        "gap in mean scores or in observed over expected outcomes changes with the scale alone, so "
        "a narrower one does not make such a model an alternative."
    )
    return is_rescaled, [Caveat(text, FairnessWarning)] if names else []


def refuse_mixed_scales(models: list[ComparedModel], checks: list[Check]) -> None:
    """The gap in a mean probability cannot be set against the gap in a mean of log odds."""
    if not any(check.options.criterion.is_unbounded for check in checks):
        return
    others = [
        str(model)
        for model in models
        if model.score is not None and not are_probabilities(model.score)
    ]
    if 0 < len(others) < len(models):
        raise ValueError(
            f"The scores of {listing(others)} are not probabilities, as the other models' are, so "
            "their means cannot be compared. Calibrate them, as with CalibratedClassifierCV."
        )


def tie_notes(models: list[ComparedModel], design: SampleDesign) -> list[Caveat]:
    described = []
    for model in models:
        if model.at_volume is None or model.at_volume.tied is None:
            continue
        share = np.average(model.at_volume.tied, weights=design.mass)
        if share >= _NOTABLE_TIES:
            described.append(f"{share:.1%} under {model}")
    if not described:
        return []
    text = (
        f"Some people are tied at the cut-off: {listing(described)}. The figures are those "
        "expected if a lottery among them fills the selection_rate."
    )
    return [Caveat(text)]


def memorised_models(
    models: list[ComparedModel], labelled: LabelledRows, design: SampleDesign, pos_label: Any
) -> tuple[list[bool], list[Caveat]]:
    """Which models are so nearly perfect beside their rival that they may have seen the labels."""
    errors = [
        1 - labelled.accuracy(_at_its_best(model, labelled, design, pos_label), pos_label)
        for model in models
    ]
    rivals = [min(errors[1:]), *[errors[0]] * (len(models) - 1)]
    n_people = design.n_people(labelled.rows)
    suspects = [
        error <= min(_MEMORISED_ERROR, _MEMORISED_ERROR_SHARE * rival)
        and rival * n_people >= _LEAST_RIVAL_ERRORS
        for error, rival in zip(errors, rivals, strict=True)
    ]
    caveats = [
        Caveat(
            f"{model} looks trained on these rows: it gets {1 - error:.1%} of them right, against "
            f"{1 - rival:.1%}. Its figures would then not hold for new people, so it is not listed "
            "as an alternative. Compare on rows that no model has seen, and check that no feature "
            "leaks the label.",
            FairnessWarning,
        )
        for model, error, rival, is_suspect in zip(models, errors, rivals, suspects, strict=True)
        if is_suspect
    ]
    return suspects, caveats


def _at_its_best(
    model: ComparedModel, labelled: LabelledRows, design: SampleDesign, pos_label: Any
) -> ComparedModel:
    """With its own decisions or, lacking those, with as many selected as are truly positive."""
    if model.predicted is not None:
        return replace(model, at_volume=None)
    assert model.score is not None
    prevalence = labelled.class_mass[labelled.classes.index(pos_label)] / labelled.class_mass.sum()
    return replace(model, at_volume=select_highest(model.score, prevalence, design))


def selective_label_caveats(
    models: list[ComparedModel], inputs: RowInputs, check: Check
) -> list[Caveat]:
    """A warning if most labels are missing, or are missing according to any model's decisions.

    Labels that exist only where one model approved misstate every other model too.
    """
    if inputs.labels is None or inputs.labels.missing.all() or not inputs.labels.missing.any():
        return []
    # Accuracy is about everyone who has a label, so those without a group form one of their own.
    options = Options.check(criterion="accuracy_parity")
    groups = Grouping(check.data.groups.codes + 1, ["no group", *check.data.groups.names])
    data = replace(check.data, sensitive=groups, controls=None, complete=~inputs.labels.missing)
    for model in models:
        # The decisions that were really made, and those that are compared.
        selections = [
            each.selection(check.pos_label)
            for each in (replace(model, at_volume=None), model)
            if each.has_decisions
        ]
        if not selections:
            assert model.score is not None
            selections = [select_highest(model.score, 0.5, inputs.design)]
        for selection in selections:
            outputs = decision_outputs(selection.parts[0][1], check.pos_label)
            subgroups = count_rows(*complete_rows(outputs, data), options).subgroups
            if not rate_coverage(outputs, data, options, subgroups).is_tested:
                known = np.average(~inputs.labels.missing, weights=inputs.design.mass)
                text = (
                    f"{known:.0%} of people have a label. They are too few, or which ones they "
                    "are depends on a model's decisions, so they misstate performance and every "
                    'criterion that needs the missing labels. No model can be shown "no worse". '
                    "Weight a labelled random sample with survey_weight."
                )
                return [Caveat(text, FairnessWarning)]
    return []
