"""Decisions, distances and scores, read from a fitted model."""

import textwrap
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import (
    Column,
    Labels,
    is_tie,
    positive_class,
    protective_copy,
    refuse_related_once_reordered,
    shared_classes,
)
from sklearn_wfair._measure._full_adjustment import refuse_full_adjustment
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import AppliedCutoff, CutoffOption, Outputs
from sklearn_wfair._measure._predictions import Predictions, separates
from sklearn_wfair._measure._refitted_scaler import refuse_refitted_scaler
from sklearn_wfair._measure._training_rows import training_row_caveats
from sklearn_wfair._model import (
    SCORE_METHODS,
    AtThreshold,
    ModelInputs,
    WithGroups,
    as_binary,
    check_classifier,
    check_fitted,
    class_margin,
    is_regression_model,
    model_classes,
    read_class_score,
    read_decisions,
    read_scores,
    score_methods,
    with_groups,
    with_threshold,
)
from sklearn_wfair._sklearn import unwrap
from sklearn_wfair._typing import Array, Bools
from sklearn_wfair.distance import Cost, Distances, SinglePass, measure_distances, single_pass

_LONGEST_DESCRIPTION = 300


class ModelPredictions(Predictions):
    """With a ``cost``, the model's own decisions come with each row's distance to the other one.

    ``was_trained_here`` says that these rows are known to have been held out.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        inputs: ModelInputs,
        options: Options,
        *,
        cost: Cost | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        was_trained_here: bool = False,
    ) -> None:
        super().__init__(
            inputs.rows, replace(options, held_out=options.held_out or was_trained_here)
        )
        has_cutoff = options.has_cutoff
        check_classifier(estimator, allows_regressor=has_cutoff or not options.needs_decisions)
        check_fitted(estimator)
        self.estimator = estimator
        self.X = X
        if has_cutoff and not self.keeps_own_cutoff and cost not in (None, "auto", "score"):
            raise ValueError(
                "With a threshold or a selection_rate, distances are in score, so cost cannot be "
                "set."
            )
        if not self.options.held_out:
            refuse_refitted_scaler(X)

        groups = inputs.rows.definite_columns or inputs.rows.sensitive
        self.model = with_groups(estimator, groups, options.seed)
        refuse_full_adjustment(self.model, X, inputs.rows.covariates)
        self._fixed_columns = inputs.fixed_columns
        self._other_orders = inputs.other_orders
        self._cost = cost
        self._n_jobs = n_jobs
        self._verbose = verbose

    @cached_property
    def classes(self) -> list[Any]:
        if is_regression_model(self.estimator):
            return []
        if hasattr(self.model, "classes_"):
            return model_classes(self.model, self.rows.labels)
        return shared_classes(self.rows.labels, self.predicted)

    @cached_property
    def predicted(self) -> Labels | None:
        if is_regression_model(self.estimator):
            return None
        return read_decisions(self.model, self.X, self._single_pass)

    @cached_property
    def _single_pass(self) -> SinglePass | None:
        return single_pass(self.model, self.X)

    @property
    def keeps_own_cutoff(self) -> bool:
        return hasattr(unwrap(self.estimator).model, "_repaired_at")

    @property
    def description(self) -> str:
        model = unwrap(self.estimator).model
        text = repr(model) if isinstance(model, BaseEstimator) else type(model).__name__
        return textwrap.shorten(text, _LONGEST_DESCRIPTION)

    def ranking(self, pos_label: Any) -> Array:
        """A calibrated model may offer probabilities that its decisions do not follow."""
        score = self.score_of(pos_label)
        if self.predicted is None or len(self.classes) != 2:
            return score
        selected = self.predicted.equal_to(pos_label)
        if not separates(score, selected) and hasattr(self.model, "decision_function"):
            position = self.classes.index(pos_label)
            score = read_class_score(self.model, self.X, "decision_function", position)
        if not separates(score, selected):
            raise ValueError(
                f"The decisions of {type(self.estimator).__name__} are no cut-off on its scores, "
                "so it cannot be moved to a selection_rate."
            )
        return score

    def probabilities(self, tested: Sequence[Outputs]) -> Outputs | None:
        first = tested[0]
        if is_regression_model(self.estimator):
            return self.scores(first.pos_label)
        if not hasattr(self.model, "predict_proba") or len(self.classes) < 2:
            return None
        if len(self.classes) == 2:
            event = positive_class(self.classes, None) if first.has_decisions else first.pos_label
            return self.scores(event)
        is_one_class = len({outputs.pos_label for outputs in tested}) == 1
        return self.scores(first.pos_label) if is_one_class else None

    def _is_probability(self, score: Array) -> bool:
        return hasattr(self.model, "predict_proba")

    def _was_repaired_on_these_rows(self) -> bool:
        fitted_on = getattr(unwrap(self.estimator).model, "_fitted_on_", None)
        return fitted_on is not None and fitted_on.is_same_as(self.X, self.rows.design.counts)

    def _find_training_caveats(self, labels: Labels) -> list[Caveat]:
        return training_row_caveats(
            self.estimator, self.model, self.X, labels, self.rows.design, self.options.seed
        )

    def _read_scores(self, pos_label: Any) -> Outputs:
        score = read_scores(self.model, self.X, pos_label, self._single_pass)
        outputs = Outputs.of_scores(score, pos_label)
        if is_regression_model(self.model) or hasattr(self.model, "predict_proba"):
            return outputs
        text = "The scores come from decision_function, so they are not probabilities."
        return outputs.with_caveats([Caveat(text)])

    def _read_decisions(self, pos_label: Any, cutoff: CutoffOption) -> Outputs:
        outputs = self._decide(pos_label, cutoff)
        decisions = [Column("the decisions", None, outputs.selected)]
        groups = self.rows.definite_columns
        refuse_related_once_reordered(self._other_orders, decisions, groups, "the decisions")
        return outputs

    def _decide(self, pos_label: Any, cutoff: CutoffOption) -> Outputs:
        if cutoff.is_own:
            return self._own_decisions(pos_label).with_caveats(self._about_tiers())
        moved = {label for label, asked in self._decisions if not asked.is_own}
        if len(self.classes) == 2 and moved - {pos_label}:
            raise ValueError(
                "threshold and selection_rate are about the score of pos_label, but the "
                "requirements name both classes. Give those on decisions the same pos_label."
            )
        if not self.keeps_own_cutoff:
            return self._above_cutoff(pos_label, cutoff, self.score_of(pos_label))

        own = self.decisions(pos_label, CutoffOption())
        share = self.rows.design.share_of(own.selected)
        if cutoff.selection_rate is not None:
            text = f"A repaired model keeps its own cut-off, at which it selects {share:.1%}."
            return own.with_caveats([Caveat(text)])
        label, threshold = unwrap(self.estimator).model._repaired_at
        given = cutoff.threshold
        if label != pos_label or isinstance(given, str) or not np.isclose(given or 0, threshold):
            raise ValueError(
                f"The model was repaired at threshold={threshold:.6g} on the score of {label!r}, "
                f"and cannot decide at threshold={given!r} on that of {pos_label!r}. Leave "
                "threshold out, or repair it at that one."
            )
        return replace(own, cutoff=AppliedCutoff(given or 0.0, ">", "score", "repair", share))

    def _about_tiers(self) -> list[Caveat]:
        if not self.keeps_own_cutoff or len(unwrap(self.estimator).model.rule_.cutoffs) == 1:
            return []
        text = (
            "This repaired model has several tiers, and predict gives only the first. To test "
            "another, audit the decisions rule_.tier(...) > k."
        )
        return [Caveat(text)]

    def _own_decisions(self, pos_label: Any) -> Outputs:
        model = self.model
        cost = self._cost
        is_auto = isinstance(cost, str) and cost == "auto"
        in_score = isinstance(cost, str) and cost in ("auto", "score")
        if cost is None:
            return self._flips(pos_label)
        if is_auto and not (hasattr(model, "classes_") and score_methods(model)):
            return self._flips(pos_label, "has no score or decision boundary to measure")
        if not hasattr(model, "classes_"):
            raise ValueError(
                f"cost={cost!r} needs a classifier with classes_ and a decision boundary, which "
                'this one lacks. Use cost="auto" to audit its decisions.'
            )
        if isinstance(model, WithGroups) and not (in_score or callable(cost)):
            raise ValueError(
                "This classifier needs each row's group to predict, so its rows cannot be moved "
                'in feature space. Use cost="score", or give it sensitive_columns.'
            )

        if len(self.classes) == 2:
            return self._with_distances(self._binary_distances, pos_label, pos_label)
        if in_score:
            return self._against_best_other(pos_label)
        return self._with_distances(self._distances(as_binary(model, pos_label)), True, pos_label)

    def _flips(self, pos_label: Any, reason: str = "") -> Outputs:
        assert self.predicted is not None
        outputs = Outputs.of_decisions(self.predicted.equal_to(pos_label), pos_label)
        text = f"The classifier {reason}, so its decisions were audited and every flip costs 1."
        return outputs.with_caveats([Caveat(text)] if reason else [])

    @cached_property
    def _binary_distances(self) -> Distances:
        return self._distances(self.model)

    def _distances(self, model: Any) -> Distances:
        assert self._cost is not None
        fixed = list(self._fixed_columns)
        return measure_distances(
            model,
            self.X,
            cost=self._cost,
            fixed=fixed,
            n_jobs=self._n_jobs,
            verbose=self._verbose,
            known=self._single_pass,
        )

    def _with_distances(self, found: Distances, selected_class: Any, pos_label: Any) -> Outputs:
        held_fixed = fixed_column_caveats(self._fixed_columns) if found.in_feature_space else []
        return Outputs(
            selected=found.predicted == selected_class,
            distance=found.distance,
            pos_label=pos_label,
            cost=found.cost,
            exact=found.exact,
            caveats=(*found.caveats, *held_fixed),
            in_feature_space=found.in_feature_space,
        )

    @cached_property
    def _class_scores(self) -> Array | None:
        """A column for each of several classes, of which ``predict`` takes the highest."""
        assert self.predicted is not None
        decided = self.predicted.among(self.classes).codes
        for method in (name for name in SCORE_METHODS if hasattr(self.model, name)):
            scores = np.asarray(getattr(self.model, method)(protective_copy(self.X)))
            if scores.shape != (len(decided), len(self.classes)) or np.isnan(scores).any():
                continue
            is_explained = True
            for position in range(len(self.classes)):
                margin = class_margin(scores, position)
                agrees = (margin > 0) == (decided == position)
                is_explained &= bool((agrees | is_tie(margin, 0, scores.dtype)).all())
            if is_explained:
                return scores
        return None

    def _against_best_other(self, pos_label: Any) -> Outputs:
        """A class's distance is the gap between its score and that of the best other class."""
        if self._class_scores is None and self._cost == "score":
            raise ValueError(
                f"{type(self.model).__name__} does not predict the class with the highest score, "
                'so distances in score would be wrong. Use cost="auto" to count every flip as 1.'
            )
        if self._class_scores is None:
            return self._flips(pos_label, "does not predict the class with the highest score")
        margin = class_margin(self._class_scores, self.classes.index(pos_label))
        return Outputs(self._flips(pos_label).selected, np.abs(margin), pos_label)


@dataclass(frozen=True)
class Decider:
    """A model with its cut-off. It holds no rows, and so is cheap to send to a worker."""

    estimator: Any
    pos_label: Any
    threshold: float | None

    @classmethod
    def of(cls, estimator: Any, outputs: Outputs) -> Self:
        """What decides other rows as the model decided those of these outputs."""
        cutoff = outputs.cutoff
        is_own = cutoff is None or cutoff.chosen_by == "repair"
        return cls(estimator, outputs.pos_label, None if is_own else outputs.threshold)

    def classifier(self, X: Any, y: Any) -> Any:
        """The fitted classifier to hand to a user."""
        if self.threshold is None:
            return self.estimator
        return with_threshold(self.estimator, X, y, self.pos_label, self.threshold)

    def view(self, groups: list[Column], seed: int, classes: list[Any] | None = None) -> Any:
        """A classifier whose ``predict`` takes X alone, for rows with these groups."""
        model = with_groups(self.estimator, groups, seed, classes)
        return (
            model if self.threshold is None else AtThreshold(model, self.pos_label, self.threshold)
        )

    def selects(self, X: Any, groups: list[Column], seed: int) -> Bools:
        return read_decisions(self.view(groups, seed), X).equal_to(self.pos_label)

    def scores(self, X: Any, groups: list[Column], seed: int) -> Array:
        return read_scores(with_groups(self.estimator, groups, seed), X, self.pos_label)


def fixed_column_caveats(fixed: dict[int, Hashable]) -> list[Caveat]:
    names = listing([repr(name) for name in fixed.values()])
    text = f"Held fixed, as sensitive or control data: X's column(s) {names}."
    return [Caveat(text)] if fixed else []
