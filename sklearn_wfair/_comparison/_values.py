"""One model under one check: its groups' values, in a form that pairs with another model's."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy import sparse

from sklearn_wfair._comparison._models import ComparedModel, naming
from sklearn_wfair._comparison._pairing import (
    LEAST_AUC_STEP,
    RateValues,
    ScoreValues,
    independent_units,
)
from sklearn_wfair._estimates import Counts
from sklearn_wfair._inference import widest_gap_of
from sklearn_wfair._measure import (
    Check,
    ComparedGroups,
    Measurement,
    Outputs,
    RateMeasurement,
    ScoreMeasurement,
    Subgroups,
    measure,
)
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.criteria import RateCriterion, confusion_codes

# The covariance has a row and a column for each subgroup of two models, and every pair is tested.
MAX_SUBGROUPS = 400
MAX_PAIRS = 5_000


@dataclass(frozen=True)
class ModelValues:
    """``values`` are those of the compared subgroups, and None if there are none.

    With a lottery at the cut-off, ``measured`` is of its likelier outcome, and the other fields are
    what it gives on average. ``lacks_counted_labels`` says that a decision put some row without a
    label in a denominator. ``in_bands`` replaces the measurement's subgroups if the criterion
    also holds within bands of the scores. ``second`` is another estimate, if findings need both.
    """

    measured: Measurement
    values: Any = None  # RateValues or ScoreValues, of one type under one check.
    gap: float = np.nan
    ratio: float = np.nan
    lacks_counted_labels: bool = False
    in_bands: Subgroups | None = None
    second: ScoreValues | None = None

    @property
    def subgroups(self) -> Subgroups:
        assert self.measured.groups is not None
        return self.in_bands or self.measured.groups.subgroups

    @property
    def keys(self) -> Ints:
        return self.subgroups.keys[self.subgroups.compared]


def refuse_too_many(subgroups: Subgroups) -> None:
    n_subgroups = len(subgroups.compared)
    n_pairs = subgroups.contrasts.n_pairs
    if n_subgroups > MAX_SUBGROUPS or n_pairs > MAX_PAIRS:
        raise ValueError(
            f"The groups and strata form {n_subgroups:,} combinations and {n_pairs:,} pairs. "
            f"Models can be compared on at most {MAX_SUBGROUPS} and {MAX_PAIRS:,}. Merge groups, "
            "or set min_group_size or a reference."
        )


def values_of(model: ComparedModel, check: Check) -> ModelValues:
    label = check.pos_label
    weights = [1.0]
    if check.criterion.needs_scores:
        outputs = [model.scores(label)]
    else:
        selection = model.selection(label)
        weights = [weight for weight, _ in selection.parts]
        outputs = [Outputs.of_decisions(selected, label) for _, selected in selection.parts]
    parts = [measure(check, each.with_caveats(model.caveats)) for each in outputs]

    measured = parts[0]
    with naming(model.name):
        if not measured.n_compared:
            return ModelValues(measured)
    refuse_too_many(ModelValues(measured).subgroups)
    if isinstance(measured, ScoreMeasurement):
        return _score_values(measured)
    if not isinstance(measured, RateMeasurement):
        return _linear_values(parts, weights)
    return _rate_values(cast(list[RateMeasurement], parts), weights, selection.state)


def _score_values(measured: ScoreMeasurement) -> ModelValues:
    source, row = measured.in_bands() if measured.criterion.has_bands else (measured, None)
    rows = source.scored
    subgroups = source.groups.subgroups
    refuse_too_many(subgroups)
    influence = source.influence()
    if row is not None:
        influence = sparse.eye_array(len(measured.data.complete), format="csr")[row].T @ influence
    # Where the outcomes are classes or mostly zero, a value rests on those of the rarer kind.
    is_mixed = rows.outcome is not None and (rows.outcome <= 0).any()
    units = independent_units(rows.subgroup, rows.outcome if is_mixed else None, rows.design)
    values = ScoreValues(
        value=source.groups.estimates.value,
        influence=influence,
        units=units[subgroups.compared],
        least_step=0.0 if measured.criterion.is_unbounded else LEAST_AUC_STEP,
    )
    return ModelValues(measured, values, source.gap, source.ratio, in_bands=subgroups)


def _linear_values(measurements: list[Measurement], weights: list[float]) -> ModelValues:
    """Average the estimates of a lottery's outcomes, for groups that are adjusted or estimated."""
    measured = measurements[0]
    own = ModelValues(measured)
    parts = [
        (weight, part)
        for weight, part in zip(weights, measurements, strict=True)
        if part.n_compared and np.array_equal(ModelValues(part).keys, own.keys)
    ]
    total = sum(weight for weight, _ in parts)
    groups = [(weight / total, cast(ComparedGroups, part.groups)) for weight, part in parts]
    value = np.sum([weight * each.estimates.value for weight, each in groups], axis=0)
    influence = sum(weight / total * part.influence() for weight, part in parts)
    units = np.maximum(groups[0][1].estimates.size, 1)
    values = ScoreValues(value, sparse.csr_array(influence), units, 0.0)
    gap, ratio = widest_gap_of(value, own.subgroups.contrasts)
    lacks_labels = any(_lacks_counted_labels(part) for _, part in parts)
    second = None
    if others := [(w / total, each) for w, part in parts if (each := part.second_estimate())]:
        value, influence = (np.sum([w * each[at] for w, each in others], axis=0) for at in (0, 1))
        second = ScoreValues(value, sparse.csr_array(influence), units, 0.0)
    return ModelValues(measured, values, gap, ratio, lacks_labels, second=second)


def _rate_values(
    measurements: list[RateMeasurement], weights: list[float], state: Ints
) -> ModelValues:
    """The rates of a lottery among whole decisions, which have these chances."""
    measured = measurements[0]
    subgroups = measured.subgroups

    # For each part, a matrix that says which of its subgroups is which compared one.
    keys = subgroups.keys[subgroups.compared]
    matches = [part.subgroups.keys[:, None] == keys for part in measurements]
    parts = list(zip(weights, measurements, matches, strict=True))
    size = sum(weight * (part.subgroups.mass.size @ match) for weight, part, match in parts)
    events = sum(weight * (part.subgroups.mass.events @ match) for weight, part, match in parts)
    mass = Counts(subgroups.contrasts.strata.stratum, np.asarray(size), np.asarray(events))

    def influence(examples: Ints) -> Floats:
        total = np.zeros((len(examples), len(keys)))
        for weight, part, match in parts:
            subgroup, event = np.divmod(part.counted.cell[examples], 2)
            is_used = subgroup < len(match)
            residual = event[is_used, None] - mass.rate
            total[is_used] += weight * match[subgroup[is_used]] * residual / mass.size
        return total

    steps = _steps(subgroups.effective.take(subgroups.compared))
    complete = measured.check.data.complete
    values = RateValues(mass.rate, steps, _kind_of_row(measured.check), state[complete], influence)
    gap, ratio = widest_gap_of(mass.rate, subgroups.contrasts)
    return ModelValues(measured, values, gap, ratio, any(map(_lacks_counted_labels, measurements)))


def _kind_of_row(check: Check) -> Ints:
    """A code for each complete row's group, control value and true class; 0 if it has no weight."""
    data = check.data.completed
    kind = data.groups.codes.astype(np.intp)
    if data.controls:
        kind = kind * len(data.controls.names) + data.controls.codes
    if data.labels and check.criterion.needs_labels:
        kind = 2 * kind + data.labels.equal_to(check.pos_label)
    return kind if data.design.mass is None else np.where(data.design.mass > 0, kind + 1, 0)


def _lacks_counted_labels(measured: Measurement) -> bool:
    data = measured.check.data
    criterion = measured.check.criterion
    if (
        not (isinstance(criterion, RateCriterion) and criterion.conditions_on_decision)
        or data.labels is None
    ):
        return False
    unlabelled = data.labels.missing
    if data.design.mass is not None:
        unlabelled = unlabelled & (data.design.mass > 0)
    codes = confusion_codes(measured.outputs.selected[unlabelled], None)
    return any(rows.mask[codes].any() for rows in criterion.conditions.values())


def _steps(effective: Counts) -> Floats:
    """The share of a subgroup's weight that one sampled unit holds, without the event and with."""
    sampled = effective.sampled
    # The odds factor is the weight of a unit without the event over that of one with it.
    factor = effective.odds_factor
    with_event = 1 / (sampled.events + factor * (sampled.size - sampled.events))
    return np.array([factor * with_event, with_event])
