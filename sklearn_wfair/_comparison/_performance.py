"""How well each model does on the labelled rows, and how that differs from the baseline."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._comparison._models import ComparedModel, naming
from sklearn_wfair._comparison._paired import PairedEstimates
from sklearn_wfair._comparison._pairing import (
    LEAST_AUC_STEP,
    RateValues,
    ScoreValues,
    independent_units,
)
from sklearn_wfair._comparison._settings import ComparisonSettings
from sklearn_wfair._estimates import SampleDesign, sum_by_unit
from sklearn_wfair._inference import pooled_auc
from sklearn_wfair._inputs import Labels, read_gain
from sklearn_wfair._typing import TINY, Bools, Floats, Ints
from sklearn_wfair.criteria import LOSSES


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a label and stand for somebody. ``truth`` is their class's position.

    ``labels`` are their own, which for a regressor are amounts.
    """

    rows: Bools
    truth: Ints
    classes: list[Any]
    design: SampleDesign
    labels: Labels

    @classmethod
    def of(cls, labels: Labels, classes: list[Any], design: SampleDesign) -> "LabelledRows":
        rows = ~labels.missing
        if design.mass is not None:
            rows &= design.mass > 0
        own = labels.take(rows)
        truth = own.among(classes).codes if own.amounts is None else own.codes
        return cls(rows, truth, classes, design.take(rows).normalized(), own)

    @cached_property
    def class_mass(self) -> Floats:
        return np.bincount(self.truth, self.design.mass, len(self.classes)).astype(np.float64)

    def decisions(self, model: ComparedModel, pos_label: Any) -> tuple[Ints, Floats]:
        """Each row's state, and a row for each state with the chance of each class's decision."""
        if model.at_cutoff is None:
            model.selection(pos_label)  # Refuses a model without decisions.
            assert model.predicted is not None
            decided = model.predicted.take(self.rows).among(self.classes)
            return decided.codes, np.eye(len(self.classes))
        chance = np.array([0, 1, model.at_cutoff.tied_chance])[:, None]
        is_selected_class = np.array([label == pos_label for label in self.classes])
        return model.at_cutoff.state[self.rows], np.where(is_selected_class, chance, 1 - chance)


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
        score = model.score(pos_label)[labelled.rows].astype(np.float64)
        auc, influence = pooled_auc(score, outcome, labelled.design)
        return ScoreValues(
            np.array([auc]), sparse.csr_array(influence[:, None]), units, LEAST_AUC_STEP
        )

    baseline = values(models[0])
    return [baseline.paired_with(values(model), labelled.design) for model in models[1:]]


def losses_against_first(
    models: list[ComparedModel], labelled: LabelledRows, pos_label: Any, metric: str
) -> list[PairedEstimates]:
    """Pair the first model's mean loss with each other's, both negated so that higher is better."""
    design = labelled.design
    outcome = labelled.labels.as_numbers(pos_label)
    units = independent_units(np.zeros(len(outcome), dtype=np.intp), None, design)
    total_mass = len(outcome) if design.mass is None else design.mass.sum()

    def values(model: ComparedModel) -> ScoreValues:
        with naming(model.name):
            score = model.score(pos_label)[labelled.rows].astype(np.float64)
            gain = -LOSSES[metric](outcome, score)
        mean = np.average(gain, weights=design.mass, keepdims=True)
        return ScoreValues(mean, sparse.csr_array((gain - mean)[:, None] / total_mass), units, 0.0)

    baseline = values(models[0])
    return [baseline.paired_with(values(model), design) for model in models[1:]]


@dataclass(frozen=True)
class Performance:
    """One model's value, and its change from the baseline's with one-sided limits."""

    value: float = np.nan
    change: float = np.nan
    change_low: float = np.nan
    change_high: float = np.nan
    no_worse: bool = False


@dataclass(frozen=True)
class PairedPerformance:
    """The baseline's value paired with each challenger's. A value lies within ``bounds``.

    The pairs hold the metric times its ``sign``, so that higher is always better.
    """

    pairs: list[PairedEstimates]
    max_loss: float
    bounds: tuple[float, float] = (0, 1)
    sign: int = 1

    @classmethod
    def of(
        cls,
        models: list[ComparedModel],
        labelled: LabelledRows,
        settings: ComparisonSettings,
        pos_label: Any,
    ) -> Self:
        if settings.metric == "auc":
            return cls(aucs_against_first(models, labelled, pos_label), settings.max_loss)
        if settings.metric in LOSSES:
            pairs = losses_against_first(models, labelled, pos_label, settings.metric)
            return cls(pairs, settings.max_loss, (-np.inf, 0), sign=-1)
        gain = np.eye(len(labelled.classes))
        if settings.gain is not None:
            gain = read_gain(settings.gain, labelled.classes)
            if not np.ptp(gain, axis=1).any():
                raise ValueError(
                    "gain is the same for every decision, so it cannot rank models: "
                    f"{gain.tolist()}."
                )
        metric = MeanGain(labelled, gain, settings.metric == "balanced_accuracy", pos_label)
        return cls(metric.against_first(models), settings.max_loss, (gain.min(), gain.max()))

    @property
    def baseline(self) -> Performance:
        return Performance(self.sign * float(self.pairs[0].value[0, 0]), 0.0, 0.0, 0.0)

    def challenger(self, position: int, alpha_low: float, alpha_high: float) -> Performance:
        """With a lower and an upper limit at these levels."""
        paired = self.pairs[position]
        rise = paired.rise()
        low = float(rise.lower_limit(alpha_low)[0])
        high = -float(paired.swapped().rise().lower_limit(alpha_high)[0])
        widest = self.bounds[1] - self.bounds[0]
        limits = max(low, -widest), min(high, widest)
        change_low, change_high = sorted(self.sign * float(limit) for limit in limits)
        return Performance(
            value=self.sign * float(paired.value[1, 0]),
            change=self.sign * float(rise.value[0]),
            change_low=change_low,
            change_high=change_high,
            no_worse=low > -self.max_loss,
        )
