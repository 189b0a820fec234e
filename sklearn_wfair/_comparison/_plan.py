"""A comparison's options, checked once, and the checks that they stand for."""

from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn_wfair._inputs import OMIT_ADVICE, RowInputs, band_columns, positive_class
from sklearn_wfair._measure import Check, Options, SharedOptions, plan_checks
from sklearn_wfair._options import check_choice, check_number
from sklearn_wfair.criteria import (
    RATE_CRITERIA,
    SCORE_CRITERIA,
    Requirement,
    read_criterion,
    read_requirements,
)

METRICS = ("accuracy", "balanced_accuracy", "auc")
MAX_CHECKS = 100


@dataclass(frozen=True)
class Plan:
    """``metric`` is ``"gain"`` if a gain was given."""

    requirements: list[Requirement]
    metric: str
    gain: Any
    max_loss: float
    selection_rate: float | str | None
    bands: Any
    alpha: float
    shared: SharedOptions

    @classmethod
    def check(
        cls,
        requirements: Any,
        metric: Any,
        gain: Any,
        max_loss: Any,
        selection_rate: Any,
        bands: Any,
        shared: SharedOptions,
    ) -> Self:
        listed = read_requirements(requirements)
        for requirement in listed:
            _refuse_unsupported(requirement)
        check_choice("metric", metric, METRICS)
        check_number("max_loss", max_loss, "at least 0", lambda loss: loss >= 0)
        if selection_rate is not None and not (
            isinstance(selection_rate, str) and selection_rate == "keep"
        ):
            wanted = 'a share between 0 and 1, "keep" or None'
            check_number("selection_rate", selection_rate, wanted, lambda share: 0 < share < 1)
        options = Options.check(**shared)
        # A one-sided limit at a higher alpha would lie on the wrong side of its estimate.
        check_number("alpha", options.alpha, "under 0.5", lambda alpha: alpha < 0.5)
        shared = shared | {"alpha": options.alpha, "random_state": options.seed}
        metric = metric if gain is None else "gain"
        return cls(
            listed, metric, gain, float(max_loss), selection_rate, bands, options.alpha, shared
        )

    @property
    def compares_scores(self) -> bool:
        """Whether a requirement or the metric is about the scores themselves."""
        on_scores = (read_criterion(each.criterion).needs_scores for each in self.requirements)
        return self.metric == "auc" or any(on_scores)

    @property
    def needs_scores(self) -> bool:
        return self.compares_scores or self.selection_rate is not None

    def by_class(self, classes: list[Any]) -> list[Requirement]:
        """The requirements with their ``pos_label``. More than two classes go one by one."""
        return [
            replace(requirement, pos_label=positive_class(classes, label))
            for requirement in self.requirements
            for label in (
                classes
                if requirement.pos_label is None and len(classes) > 2
                else [requirement.pos_label]
            )
        ]

    def scored_label(self, classes: list[Any]) -> Any:
        """The class whose scores and volume are meant: the requirements' one ``pos_label``."""
        labels = list(dict.fromkeys(each.pos_label for each in self.by_class(classes)))
        if self.needs_scores and len(labels) > 1:
            raise ValueError(
                'selection_rate, metric="auc" and criteria on scores concern one class, but the '
                f"requirements concern {labels}. Give them all the same pos_label."
            )
        if self.selection_rate is not None and len(classes) > 2:
            raise ValueError(f"selection_rate needs two classes; there are {len(classes)}.")
        return labels[0]

    def checks(
        self, inputs: RowInputs, classes: list[Any]
    ) -> tuple[list[Check], dict[str, list[str]]]:
        """One for each requirement, class and grouping, and the bands of numeric attributes."""
        if inputs.labels is not None and self.shared["nan_policy"] == "raise":
            counts = inputs.design.counts
            people = inputs.labels if counts is None else inputs.labels.take(counts > 0)
            people.refuse_missing(f" Comparing performance needs them.{OMIT_ADVICE}")
        columns, bands = band_columns(inputs.sensitive, self.bands, inputs.design.counts)
        checks = plan_checks(
            self.by_class(classes), replace(inputs, sensitive=columns), self.shared
        )
        if len(checks) > MAX_CHECKS:
            raise ValueError(
                f"The comparison would need {len(checks):,} tests of each model; the limit is "
                f"{MAX_CHECKS}. Give fewer requirements or attributes, or name a pos_label."
            )
        for check in checks:
            mass = check.data.design.mass
            if not (check.data.complete if mass is None else mass[check.data.complete]).any():
                raise ValueError(
                    f"No row has all that {check.options.criterion.title} by "
                    f"{' / '.join(check.data.sensitive_names)} needs: a group and, if used, "
                    "a label."
                )
        return checks, bands


def _refuse_unsupported(requirement: Requirement) -> None:
    criterion = read_criterion(requirement.criterion)
    supported = [*RATE_CRITERIA, *(name for name, each in SCORE_CRITERIA.items() if each.influence)]
    if criterion.name not in supported:
        raise ValueError(
            f"FairnessComparison cannot compare models on {criterion.name!r}. It takes "
            f"{supported}. Review each model for this one with FairnessReview."
        )
