"""The one reader of what a model did with the rows, whether from the model or from columns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._inference import are_probabilities
from sklearn_wfair._inputs import Labels, RowInputs, score_margin
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import (
    AppliedCutoff,
    CutoffOption,
    Outputs,
    median_score,
    threshold_for_volume,
)
from sklearn_wfair._typing import Array, Bools
from sklearn_wfair.exceptions import FairnessWarning

# A median that selects less than this share, where it should select half, is reported.
_LEAST_ABOVE_MEDIAN = 0.4
# Volumes differ much if they are this far apart, and by this share of the rarer decision's.
_VOLUME_DIFFERENCE = 0.005
_RELATIVE_VOLUME_DIFFERENCE = 0.1

_NOT_CHECKED = Caveat(
    "Without y, it could not be checked whether the model was trained on these rows. If it was, "
    "the verdict says nothing about new people.",
    code="training_not_checked",
)
_REPAIRED_HERE = Caveat(
    "These are the rows on which the repair was fitted. Its rule was chosen to look fair on them, "
    "so they cannot confirm it. Use rows that neither the model nor the repair has seen.",
    FairnessWarning,
    "training_rows",
    RulesOut.GATES,
)


class Predictions(ABC):
    """One model's decisions and scores on ``rows``. Each is read once, when it is first needed."""

    def __init__(self, rows: RowInputs, options: Options) -> None:
        self.rows = rows
        self.options = options
        self._scores: dict[Any, Outputs] = {}
        self._decisions: dict[tuple[Any, CutoffOption], Outputs] = {}

    @property
    @abstractmethod
    def classes(self) -> list[Any]:
        """The classes that it decides among. A regressor has none."""

    @property
    @abstractmethod
    def predicted(self) -> Labels | None:
        """Its own decisions, if it has any."""

    @property
    def keeps_own_cutoff(self) -> bool:
        """Whether it is a repaired model, whose certificate holds at one cut-off only."""
        return False

    @property
    def description(self) -> str | None:
        """The model and the parameters that it was given, in a line."""
        return None

    @cached_property
    def training_caveats(self) -> list[Caveat]:
        """A warning if the model looks trained on these rows. It may cost one fit."""
        labels = self.rows.labels
        if self.options.held_out:
            return []
        if self._was_repaired_on_these_rows():
            return [_REPAIRED_HERE]
        if labels is None or labels.missing.all():
            return [] if self.description is None else [_NOT_CHECKED]
        return self._find_training_caveats(labels)

    def outputs(self, pos_label: Any, cutoff: CutoffOption | None) -> Outputs:
        """The decisions at a cut-off or, without one, the scores."""
        return self.scores(pos_label) if cutoff is None else self.decisions(pos_label, cutoff)

    def scores(self, pos_label: Any) -> Outputs:
        if pos_label not in self._scores:
            self._scores[pos_label] = self._read_scores(pos_label)
        return self._scores[pos_label]

    def decisions(self, pos_label: Any, cutoff: CutoffOption) -> Outputs:
        if (pos_label, cutoff) not in self._decisions:
            self._decisions[pos_label, cutoff] = self._read_decisions(pos_label, cutoff)
        return self._decisions[pos_label, cutoff]

    @abstractmethod
    def ranking(self, pos_label: Any) -> Array:
        """The scores that it decides by, on which another volume can be selected."""

    @abstractmethod
    def probabilities(self, tested: Sequence[Outputs]) -> Outputs | None:
        """The probabilities of one class, or a regressor's predictions; None if there are none.

        ``tested`` are the outputs that were already measured, those of scores first.
        """

    @abstractmethod
    def _read_scores(self, pos_label: Any) -> Outputs: ...

    @abstractmethod
    def _read_decisions(self, pos_label: Any, cutoff: CutoffOption) -> Outputs: ...

    @abstractmethod
    def _find_training_caveats(self, labels: Labels) -> list[Caveat]: ...

    def _above_cutoff(self, pos_label: Any, cutoff: CutoffOption, score: Array) -> Outputs:
        """The rows above the cut-off are selected, and a distance is one in score."""
        design = self.rows.design
        chosen_by: Literal["threshold", "median", "selection_rate"]
        if cutoff.selection_rate is not None:
            chosen_by = "selection_rate"
            threshold = threshold_for_volume(score, design.mass, cutoff.selection_rate)
        else:
            chosen_by = "median" if cutoff.threshold == "median" else "threshold"
            given = cutoff.threshold
            threshold = given if isinstance(given, float) else median_score(score, design)

        margin = score_margin(score, threshold)
        selected = margin > 0
        share = self.rows.design.share_of(selected)
        is_probability = bool(self.classes) and self._is_probability(score)
        others = [label for label in self.classes if label != pos_label]
        applied = AppliedCutoff(
            threshold=threshold,
            relation=">",
            score="probability" if is_probability else "score",
            chosen_by=chosen_by,
            share=share,
            other_class=others[0] if is_probability and len(others) == 1 else None,
        )
        caveats = _missed_volume(cutoff, applied)
        distance = np.abs(margin, out=margin)
        return Outputs(selected, distance, pos_label, caveats=caveats, score=score, cutoff=applied)

    def _was_repaired_on_these_rows(self) -> bool:
        return False

    def _is_probability(self, score: Array) -> bool:
        return are_probabilities(score)

    def score_of(self, pos_label: Any) -> Array:
        score = self.scores(pos_label).score
        assert score is not None
        return score


def separates(score: Array, selected: Bools) -> bool:
    """Whether no selected row scores below one that is not selected."""
    return bool(score[selected].min(initial=np.inf) >= score[~selected].max(initial=-np.inf))


def volumes_differ(share: float, wanted: float) -> bool:
    least = max(_VOLUME_DIFFERENCE, _RELATIVE_VOLUME_DIFFERENCE * min(wanted, 1 - wanted))
    return abs(share - wanted) > least


def _missed_volume(asked: CutoffOption, applied: AppliedCutoff) -> tuple[Caveat, ...]:
    """A warning if tied scores keep a median or a selection rate from selecting its share."""
    volume = asked.selection_rate
    if applied.chosen_by == "median" and applied.share < _LEAST_ABOVE_MEDIAN:
        text = (
            f"Many scores are tied at the median of {applied.threshold:g}, and only "
            f"{applied.share:.0%} lie above it and count as selected. To select the tied scores "
            "too, pass a threshold just under the median."
        )
    elif volume and volumes_differ(applied.share, volume):
        text = (
            f"Tied scores leave no cut-off that selects {volume:.1%}. The nearest selects "
            f"{applied.share:.1%}."
        )
    else:
        return ()
    return (Caveat(text, FairnessWarning, "tied_scores"),)
