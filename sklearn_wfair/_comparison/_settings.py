"""A comparison's own options, and the checks that its requirements stand for."""

from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn_wfair._inputs import OMIT_ADVICE
from sklearn_wfair._measure import Options, Plan, Predictions
from sklearn_wfair._options import check_choice, check_number
from sklearn_wfair.criteria import LOSSES, RATE_CRITERIA, SCORE_CRITERIA, Criterion

METRICS = ("auto", "accuracy", "balanced_accuracy", "auc", *LOSSES)
MAX_CHECKS = 100
# A perfect model that loses this much accuracy or AUC is no better than a coin.
_LOSS_TO_CHANCE = 0.5


@dataclass(frozen=True)
class ComparisonSettings:
    """``metric`` is ``"gain"`` if a gain was given."""

    options: Options
    metric: str
    gain: Any
    max_loss: float

    @classmethod
    def check(cls, options: Options, metric: Any, gain: Any, max_loss: Any) -> Self:
        for criterion in options.criteria:
            _refuse_unsupported(criterion)
        check_choice("metric", metric, METRICS)
        check_number("max_loss", max_loss, "a number, at least 0", lambda loss: loss >= 0)
        return cls(options, metric if gain is None else "gain", gain, float(max_loss))

    def for_models(self, are_regressors: bool) -> Self:
        """Settle the metric, which must suit the kind of model."""
        if self.metric == "auto":
            metric = "mean_absolute_error" if are_regressors else "accuracy"
            return replace(self, metric=metric).for_models(are_regressors)
        if are_regressors and self.metric not in LOSSES:
            raise ValueError(
                f"{self.metric} is for classifiers, but the outcomes are amounts. Use one of the "
                f"metrics {list(LOSSES)}."
            )
        if self.metric not in ("gain", *LOSSES) and self.max_loss >= _LOSS_TO_CHANCE:
            raise ValueError(
                f"{self.metric} lies between 0 and 1, so max_loss={self.max_loss:g} would allow "
                "a model no better than chance. For five percentage points, pass 0.05."
            )
        return self

    @property
    def moves_cutoff(self) -> bool:
        return self.options.has_cutoff or self.options.keeps_volume

    @property
    def needs_scores(self) -> bool:
        on_scores = any(criterion.needs_scores for criterion in self.options.criteria)
        return on_scores or self.metric in ("auc", *LOSSES) or self.moves_cutoff

    def plan(self, baseline: Predictions, classes: list[Any]) -> Plan:
        rows = baseline.rows
        if rows.labels is not None and self.options.nan_policy == "raise":
            counts = rows.design.counts
            people = rows.labels if counts is None else rows.labels.take(counts > 0)
            people.refuse_missing(f" Comparing performance needs them.{OMIT_ADVICE}")
        if self.moves_cutoff and len(classes) > 2:
            raise ValueError(
                f"threshold and selection_rate need two classes; there are {len(classes)}."
            )

        plan = Plan.make(self.options, rows, classes, is_exhaustive=True)
        plan.refuse_more_than(MAX_CHECKS, "comparison of each model")
        labels = list(dict.fromkeys(check.pos_label for check in plan.checks))
        if self.needs_scores and len(labels) > 1:
            raise ValueError(
                "Cut-offs, and metrics and criteria on scores, concern one class, but the "
                f"requirements concern {labels}. Give them all the same pos_label."
            )
        for check in plan.checks:
            if not check.data.completed.has_people:
                raise ValueError(
                    f"No row has all that {check.criterion.title} by {check.grouping} needs: a "
                    "group and, if used, a label."
                )
        return plan


def _refuse_unsupported(criterion: Criterion) -> None:
    supported = [*RATE_CRITERIA, *(name for name, each in SCORE_CRITERIA.items() if each.influence)]
    if criterion.name not in supported:
        raise ValueError(
            f"FairnessComparison cannot compare models on {criterion.name!r}. It takes "
            f"{supported}. Review each model for this one with FairnessReview."
        )
