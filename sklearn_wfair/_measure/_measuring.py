"""Measuring outputs under a check, and looking for what could hide a violation."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inputs import Grouping, TooManyLevelsError
from sklearn_wfair._measure._adjusted import AdjustedMeasurement
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._measurement import Measurement
from sklearn_wfair._measure._moments import MomentMeasurement
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._measure._predictions import Predictions
from sklearn_wfair._measure._probabilities import ProbabilityMeasurement
from sklearn_wfair._measure._rates import RateMeasurement
from sklearn_wfair._measure._scores import ScoreMeasurement
from sklearn_wfair._typing import ROUNDING
from sklearn_wfair.exceptions import FairnessWarning

# With more distinct values than this, an attribute in bands is not looked at value by value.
_MOST_SINGLE_VALUES = 999
# A value that fewer people hold than this is not tested alone.
_FEWEST_WITH_VALUE = 10


def measure(check: Check, outputs: Outputs, predictions: Predictions | None = None) -> Measurement:
    """Measure outputs under a check. Given their source, it can be asked about training rows."""
    data = check.data.completed
    if check.calibration == "asymptotic" and not data.design.is_simple:
        raise ValueError(
            'calibration="asymptotic" is the paper\'s, which assumes independent rows of equal '
            "weight. With survey_weight or clusters, use the default."
        )
    if check.calibration == "asymptotic" and (data.has_probabilities or data.covariates):
        raise ValueError(
            'calibration="asymptotic" cannot be used with GroupProbabilities or covariates.'
        )

    def doubts() -> list[Caveat]:
        about_rows = [] if predictions is None else predictions.training_caveats
        about_values = _single_value_caveats(check, outputs)
        return [*about_rows, *about_values, *other_decision_caveats(check, outputs)]

    kind: type[Measurement]
    if not data.has_people:
        kind = Measurement
    elif data.has_probabilities:
        kind = ProbabilityMeasurement
    elif data.covariates:
        kind = AdjustedMeasurement
    elif check.criterion.needs_scores:
        kind = ScoreMeasurement
    else:
        kind = RateMeasurement if check.criterion.compares_groups else MomentMeasurement
    return kind(check, outputs, doubts)


def _single_value_caveats(check: Check, outputs: Outputs) -> list[Caveat]:
    """Warn if quartiles hide a single value, which may be a code, that is shown to fall short.

    Each value is tested against everyone. Its own rows count on both sides, which is cautious.
    """
    caveats = []
    for column in (
        check.unbanded if check.criterion.compares_groups and not check.data.covariates else ()
    ):
        try:
            codes, values = column.factorize(_MOST_SINGLE_VALUES)
        except TooManyLevelsError:
            continue
        twice = np.tile(np.flatnonzero(check.data.complete), 2)
        is_everyone = np.arange(len(twice)) >= len(twice) // 2
        groups = Grouping(np.where(is_everyone, len(values), codes[twice]), [*values, "everyone"])
        alone = replace(
            check,
            data=replace(check.data.take(twice), sensitive=groups),
            options=replace(check.options, min_group_size=_FEWEST_WITH_VALUE),
            reference="everyone",
        )
        try:
            short = _groups_shown_apart(alone, outputs.take(twice)) - {"everyone"}
        except ValueError:  # The values form more subgroups than a criterion takes.
            continue
        if short:
            text = (
                f"The automatic bands of {column} hide single values that are shown to break the "
                f"requirement: {listing([str(value) for value in sorted(short)])}. If the values "
                "are codes, pass them as text. Otherwise choose the bands yourself."
            )
            caveats.append(Caveat(text, FairnessWarning, "value_in_band", RulesOut.GATES))
    return caveats


def other_decision_caveats(
    check: Check, outputs: Outputs, *, only_if_shown: bool = False
) -> list[Caveat]:
    """Warn if no ``pos_label`` was given, and the other decision's ratio is under the limit."""
    if not check.is_ratio_of_default_class:
        return []
    of_other = replace(check, pos_label=check.other_class)
    opposite = Outputs.of_decisions(~outputs.selected, check.other_class)
    if only_if_shown:
        is_broken = bool(_groups_shown_apart(of_other, opposite))
    else:
        _, ratio = measure(of_other, opposite).gap_and_ratio
        is_broken = ratio < check.window.min_ratio - ROUNDING
    finding = "the ratio breaks the limit on these rows"
    return [other_decision_caveat(check, finding)] if is_broken else []


def other_decision_caveat(check: Check, finding: str) -> Caveat:
    text = (
        f"No pos_label was given, so the decision {check.pos_label!r} was counted. For the "
        f"decision {check.other_class!r}, {finding}. Pass the favourable one as pos_label."
    )
    return Caveat(text, FairnessWarning, "other_decision")


def _groups_shown_apart(check: Check, outputs: Outputs) -> set[Any]:
    """The groups in any pair that is shown to break the limit."""
    compared = measure(check, outputs).groups
    if compared is None:
        return set()
    high, low = compared.contrasts.listed()
    is_shown = compared.estimates.is_shown_beyond(
        compared.contrasts, high, low, check.options.alpha
    )
    names = compared.subgroups.compared_names
    return {names[at] for at in [*high[is_shown], *low[is_shown]]}
