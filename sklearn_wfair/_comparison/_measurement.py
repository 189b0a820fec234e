"""One model under one requirement and grouping: its groups' values, and how much they cover."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._comparison._models import ComparedModel, decision_outputs
from sklearn_wfair._comparison._pairing import (
    LEAST_AUC_STEP,
    RateValues,
    ScoreValues,
    independent_units,
)
from sklearn_wfair._estimates import Counts, Window
from sklearn_wfair._inference import GroupRates
from sklearn_wfair._inputs import AuditData, ModelOutputs
from sklearn_wfair._measure import (
    Check,
    Coverage,
    Options,
    Subgroups,
    count_rows,
    rate_coverage,
    score_rows,
)
from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.criteria import SCORE_CRITERIA, RateCriterion, confusion_codes

# The covariance has a row and a column for each subgroup of two models, and every pair is tested.
MAX_SUBGROUPS = 400
MAX_PAIRS = 5_000


@dataclass(frozen=True)
class Measurement:
    """``values`` are those of the compared subgroups, and None if there are none.

    ``lacks_counted_labels`` says that a decision put some row without a label in a denominator.
    """

    subgroups: Subgroups
    coverage: Coverage
    values: Any = None  # RateValues or ScoreValues, of one type under one check.
    gap: float = np.nan
    ratio: float = np.nan
    lacks_counted_labels: bool = False

    @property
    def keys(self) -> Ints:
        return subgroup_keys(self.subgroups)[self.subgroups.compared]


@dataclass(frozen=True)
class CheckRows:
    """What all models share under one check."""

    check: Check

    @cached_property
    def is_used(self) -> Bools:
        """Which rows are complete, and stand for somebody."""
        data = self.check.data
        return data.complete if data.design.mass is None else data.complete & (data.design.mass > 0)

    @cached_property
    def complete(self) -> AuditData:
        data = self.check.data
        data = data if self.is_used.all() else data.take(self.is_used)
        return replace(data, design=data.design.normalized())

    @cached_property
    def kind(self) -> Ints:
        """A code for each complete row's control value, group and true class."""
        data = self.complete
        kind = data.groups.codes.astype(np.intp)
        if data.controls:
            kind = kind * len(data.controls.names) + data.controls.codes
        if data.labels and self.check.options.criterion.needs_labels:
            kind = 2 * kind + data.labels.equal_to(self.check.pos_label)
        return kind

    @property
    def coverage_options(self) -> Options:
        """What keeps an audit from "satisfied" keeps a model from "fairer", whatever the limit."""
        return replace(self.check.options, window=Window(tolerance=1.0))

    def of_complete(self, values: Any) -> Any:
        return values if self.is_used.all() else values[self.is_used]


def subgroup_keys(subgroups: Subgroups) -> Ints:
    """A number for each subgroup that is the same under every model."""
    n_series = len(subgroups.condition_names) * len(subgroups.groups.names)
    return np.asarray(subgroups.control_codes * n_series + subgroups.series)


def refuse_too_many(subgroups: Subgroups) -> None:
    n_subgroups = len(subgroups.compared)
    n_pairs = subgroups.contrasts.n_pairs
    if n_subgroups > MAX_SUBGROUPS or n_pairs > MAX_PAIRS:
        raise ValueError(
            f"The groups and strata form {n_subgroups:,} combinations and {n_pairs:,} pairs. "
            f"Models can be compared on at most {MAX_SUBGROUPS} and {MAX_PAIRS:,}. Merge groups, "
            "or set min_group_size or a reference."
        )


def measure(model: ComparedModel, rows: CheckRows) -> Measurement:
    if rows.check.options.criterion.needs_scores:
        return _measure_scores(model, rows)
    return _measure_rates(model, rows)


def _measure_scores(model: ComparedModel, rows: CheckRows) -> Measurement:
    check = rows.check
    criterion = SCORE_CRITERIA[check.options.criterion.name]
    assert model.score is not None
    assert criterion.influence is not None
    outputs = ModelOutputs.of_scores(model.score, check.pos_label)
    subgroups, scored = score_rows(outputs.take(rows.is_used), rows.complete, check.options)
    try:
        value, influence = criterion.influence(scored)
    except ValueError as error:
        raise ValueError(f"For {model}: {error}") from None
    subgroups = replace(subgroups, has_value=~np.isnan(value))
    coverage = rate_coverage(outputs, check.data, rows.coverage_options, subgroups)
    compared = subgroups.compared
    if not len(compared):
        return Measurement(subgroups, coverage)
    refuse_too_many(subgroups)

    layout = influence, scored.subgroup, np.arange(len(influence) + 1)
    values = ScoreValues(
        value=value[compared],
        influence=sparse.csr_array(layout, (len(influence), len(value)))[:, compared],
        units=independent_units(scored.subgroup, scored.outcome, scored.design)[compared],
        least_step=0.0 if criterion.is_unbounded else LEAST_AUC_STEP,
    )
    return Measurement(subgroups, coverage, values, *_widest_gap(values.value, subgroups))


def _widest_gap(value: Floats, subgroups: Subgroups) -> tuple[float, float]:
    """By the audit's rule, which reads nothing but the values."""
    contrasts = subgroups.contrasts
    return GroupRates(Counts(contrasts.strata.stratum, np.ones(len(value)), value)).widest_gap(
        contrasts
    )


def _measure_rates(model: ComparedModel, rows: CheckRows) -> Measurement:
    check = rows.check
    selection = model.selection(check.pos_label)
    weights = [weight for weight, _ in selection.parts]
    counted = [
        count_rows(
            decision_outputs(rows.of_complete(selected), check.pos_label),
            rows.complete,
            check.options,
        )
        for _, selected in selection.parts
    ]
    subgroups = counted[0].subgroups
    typical = decision_outputs(selection.parts[0][1], check.pos_label)
    coverage = rate_coverage(typical, check.data, rows.coverage_options, subgroups)
    if not len(subgroups.compared):
        return Measurement(subgroups, coverage)
    refuse_too_many(subgroups)

    # For each part, a matrix that says which of its subgroups is which compared one.
    keys = subgroup_keys(subgroups)[subgroups.compared]
    matches = [subgroup_keys(part.subgroups)[:, None] == keys for part in counted]
    parts = list(zip(weights, counted, matches, strict=True))
    size = sum(weight * (part.subgroups.mass.size @ match) for weight, part, match in parts)
    events = sum(weight * (part.subgroups.mass.events @ match) for weight, part, match in parts)
    mass = Counts(subgroups.contrasts.strata.stratum, np.asarray(size), np.asarray(events))

    def influence(examples: Ints) -> Floats:
        total = np.zeros((len(examples), len(keys)))
        for weight, part, match in parts:
            subgroup, event = np.divmod(part.cell[examples], 2)
            is_used = subgroup < len(match)
            residual = event[is_used, None] - mass.rate
            total[is_used] += weight * match[subgroup[is_used]] * residual / mass.size
        return total

    steps = _steps(subgroups.effective.take(subgroups.compared))
    values = RateValues(mass.rate, steps, rows.kind, rows.of_complete(selection.state), influence)
    gap, ratio = _widest_gap(mass.rate, subgroups)
    lacks_labels = any(
        _lacks_counted_labels(selected, part.criterion, check.data)
        for (_, selected), part in zip(selection.parts, counted, strict=True)
    )
    return Measurement(subgroups, coverage, values, gap, ratio, lacks_labels)


def _lacks_counted_labels(selected: Bools, criterion: RateCriterion, data: AuditData) -> bool:
    if not criterion.conditions_on_decision or data.labels is None:
        return False
    unlabelled = data.labels.missing
    if data.design.mass is not None:
        unlabelled = unlabelled & (data.design.mass > 0)
    codes = confusion_codes(selected[unlabelled], None)
    return any(rows.mask[codes].any() for rows in criterion.conditions.values())


def _steps(effective: Counts) -> Floats:
    """The share of a subgroup's weight that one sampled unit holds, without the event and with."""
    sampled = effective.sampled
    # The odds factor is the weight of a unit without the event over that of one with it.
    factor = effective.odds_factor
    with_event = 1 / (sampled.events + factor * (sampled.size - sampled.events))
    return np.array([factor * with_event, with_event])
