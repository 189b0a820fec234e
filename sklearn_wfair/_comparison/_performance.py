"""How well each model does on the labelled rows, and how that differs from the baseline."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._comparison._pairing import (
    LEAST_AUC_STEP,
    RateValues,
    ScoreValues,
    independent_units,
)
from sklearn_wfair._estimates import SampleDesign, sum_by_unit
from sklearn_wfair._inference import pooled_auc
from sklearn_wfair._inputs import Labels
from sklearn_wfair._typing import TINY, Bools, Floats, Ints


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a label and stand for somebody. ``truth`` is their class's position."""

    rows: Bools
    truth: Ints
    classes: list[Any]
    design: SampleDesign

    @classmethod
    def of(cls, labels: Labels, classes: list[Any], design: SampleDesign) -> "LabelledRows":
        rows = ~labels.missing
        if design.mass is not None:
            rows &= design.mass > 0
        return cls(
            rows, _positions(labels.take(rows), classes), classes, design.take(rows).normalized()
        )

    @cached_property
    def class_mass(self) -> Floats:
        return np.bincount(self.truth, self.design.mass, len(self.classes)).astype(np.float64)

    def decisions(self, model: ComparedModel, pos_label: Any) -> tuple[Ints, Floats]:
        """Each row's state, and a row for each state with the chance of each class's decision."""
        if model.at_volume is None:
            model.selection(pos_label)  # Refuses a model without decisions.
            assert model.predicted is not None
            return _positions(model.predicted.take(self.rows), self.classes), np.eye(
                len(self.classes)
            )
        chance = np.array([0, 1, model.at_volume.tied_chance])[:, None]
        is_selected_class = np.array([label == pos_label for label in self.classes])
        return model.at_volume.state[self.rows], np.where(is_selected_class, chance, 1 - chance)

    def accuracy(self, model: ComparedModel, pos_label: Any) -> float:
        state, chances = self.decisions(model, pos_label)
        return float(np.average(chances[state, self.truth], weights=self.design.mass))


@dataclass(frozen=True)
class MeanGain:
    """Accuracy, balanced accuracy or a user's gain: the mean of what each decision is worth.

    ``gain`` has a row for each true class. If ``is_balanced``, each class counts equally.
    """

    labelled: LabelledRows
    gain: Floats
    is_balanced: bool
    pos_label: Any

    def against_first(self, models: list[ComparedModel]) -> list[PairedEstimates]:
        """The first model's value paired with each other's."""
        baseline = self._values(models[0])
        step = self._step(baseline.state)
        # As if half a unit had been lost, and half a unit won.
        prior = np.eye(2)[:, :, None] * step**2 / 2
        return [
            baseline.with_prior(
                self._values(model), self.labelled.design, np.full((2, 1), step), prior
            )
            for model in models[1:]
        ]

    @cached_property
    def _class_factor(self) -> Floats:
        """What one unit of a class's weight counts toward the mean."""
        mass = self.labelled.class_mass
        if not self.is_balanced:
            return np.full(len(mass), 1 / mass.sum())
        return np.where(mass > 0, 1 / (np.count_nonzero(mass) * np.maximum(mass, TINY)), 0)

    def _values(self, model: ComparedModel) -> RateValues:
        labelled = self.labelled
        truth = labelled.truth
        state, chances = labelled.decisions(model, self.pos_label)
        worth = self.gain @ chances.T  # By true class and state.
        mass = np.bincount(truth * len(chances) + state, labelled.design.mass, worth.size)
        class_totals = (mass.reshape(worth.shape) * worth).sum(axis=1)
        value = class_totals @ self._class_factor
        centre = np.full(len(worth), value)
        if self.is_balanced:
            centre = class_totals / np.maximum(labelled.class_mass, TINY)
        by_cell = (worth - centre[:, None]) * self._class_factor[:, None]

        def influence(examples: Ints) -> Floats:
            return np.asarray(by_cell[truth[examples], state[examples]][:, None])

        return RateValues(np.array([value]), np.empty((2, 0)), truth, state, influence)

    def _step(self, state: Ints) -> float:
        """The most that one typical unit could lose. Weights may depend on label and decision."""
        labelled = self.labelled
        n_states = int(state.max()) + 1
        cell = labelled.truth * n_states + state
        unit_weight = np.ones(len(labelled.classes))
        if not labelled.design.is_simple:
            shape = len(cell), len(labelled.classes) * n_states
            in_cell = sparse.csr_array((np.ones(len(cell)), cell, np.arange(len(cell) + 1)), shape)
            totals = sum_by_unit(in_cell, labelled.design)
            mass = np.bincount(cell, labelled.design.mass, shape[1])
            typical = (totals * totals).sum(axis=0) / np.maximum(mass, TINY)
            unit_weight = typical.reshape(-1, n_states).max(axis=1)
        return float((np.ptp(self.gain, axis=1) * self._class_factor * unit_weight).max())


def aucs_against_first(
    models: list[ComparedModel], labelled: LabelledRows, pos_label: Any
) -> list[PairedEstimates]:
    """The first model's area under the ROC curve, paired with each other's."""
    outcome = (labelled.truth == labelled.classes.index(pos_label)).astype(np.float64)
    if outcome.all() or not outcome.any():
        raise ValueError(f'metric="auc" needs labels both of {pos_label!r} and of another class.')
    units = independent_units(np.zeros(len(outcome), dtype=np.intp), outcome, labelled.design)

    def values(model: ComparedModel) -> ScoreValues:
        assert model.score is not None
        score = model.score[labelled.rows].astype(np.float64)
        auc, influence = pooled_auc(score, outcome, labelled.design)
        return ScoreValues(
            np.array([auc]), sparse.csr_array(influence[:, None]), units, LEAST_AUC_STEP
        )

    baseline = values(models[0])
    return [baseline.paired_with(values(model), labelled.design) for model in models[1:]]


@dataclass(frozen=True)
class Performance:
    """One model's value, and its change from the baseline's with one-sided limits."""

    value: float = np.nan
    change: float = np.nan
    change_low: float = np.nan
    change_high: float = np.nan
    no_worse: bool = False

    def withheld(self) -> "Performance":
        return replace(self, change_low=np.nan, change_high=np.nan, no_worse=False)


def performances(
    pairs: list[PairedEstimates],
    max_loss: float,
    alpha: float,
    bounds: tuple[float, float] = (0, 1),
) -> list[Performance]:
    """The baseline's and then each challenger's, which share ``alpha`` and lie in ``bounds``."""
    baseline = float(pairs[0].value[0, 0])
    found = [Performance(baseline, 0.0, 0.0, 0.0)]
    for paired in pairs:
        rise = paired.rise()
        low = float(rise.lower_limit(alpha / len(pairs))[0])
        high = -float(paired.swapped().rise().lower_limit(alpha / len(pairs))[0])
        no_worse = low > -max_loss
        low = max(low, bounds[0] - baseline)
        high = min(high, bounds[1] - baseline)
        found.append(
            Performance(float(paired.value[1, 0]), float(rise.value[0]), low, high, no_worse)
        )
    return found


def _positions(labels: Labels, classes: list[Any]) -> Ints:
    return np.array([classes.index(label) for label in labels.classes], dtype=np.intp)[labels.codes]
