"""A stored comparison, arranged by requirement and by model."""

from dataclasses import dataclass

from sklearn_wfair._comparison._format import (
    DisparityRow,
    GroupChange,
    PairRegression,
    PerformanceChange,
    StoredComparison,
)
from sklearn_wfair._rendering import display_name, number, rows_of
from sklearn_wfair.criteria import GROUP_CRITERIA, GroupCriterion, better_sign, is_shown_worse

METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auc": "AUC",
    "gain": "mean gain",
    "mean_absolute_error": "mean absolute error",
    "mean_squared_error": "mean squared error",
    "poisson_deviance": "Poisson deviance",
}
_SIDES = {"both": "against", "below": "below", "above": "above"}


@dataclass(frozen=True)
class RequirementView:
    """One requirement on one grouping, with a row for each challenger."""

    name: str
    rows: list[DisparityRow]
    groups: list[GroupChange]
    regressions: list[PairRegression]

    @property
    def criterion(self) -> GroupCriterion:
        return GROUP_CRITERIA[self.rows[0]["criterion"]]

    @property
    def on_ratio(self) -> bool:
        return self.rows[0]["min_ratio"] is not None

    @property
    def measure(self) -> str:
        return "ratio" if self.on_ratio else "gap"

    @property
    def limit(self) -> float:
        first = self.rows[0]
        return first["tolerance"] if first["min_ratio"] is None else first["min_ratio"]

    @property
    def baseline_value(self) -> float:
        first = self.rows[0]
        return number(first["baseline_ratio"] if self.on_ratio else first["baseline_gap"])

    def value(self, row: DisparityRow) -> float:
        return number(row["ratio"] if self.on_ratio else row["gap"])


@dataclass(frozen=True)
class ChallengerView:
    """One challenger, with its row under each requirement."""

    name: str
    performance: PerformanceChange
    rows: list[DisparityRow]
    is_alternative: bool
    looks_trained: bool
    is_worth_retesting: bool
    is_worse: bool
    improvement: float

    def has(self, verdict: str) -> bool:
        return any(row["verdict"] == verdict for row in self.rows)

    @property
    def is_tested(self) -> bool:
        return all(row["is_tested"] for row in self.rows)


def requirement_views(stored: StoredComparison) -> list[RequirementView]:
    rows = rows_of(stored["table"])
    groups = rows_of(stored["groups"])
    n_tests = max(row["test"] for row in rows) + 1
    several_labels = len({str(row["pos_label"]) for row in rows}) > 1
    names = [_requirement_name(row, several_labels) for row in rows[:n_tests]]
    views = []
    for test, name in enumerate(names):
        first = rows[test]
        if names.count(name) > 1:
            limit = first["min_ratio"]
            name += f" (ratio {limit:g})" if limit else f" (gap {first['tolerance']:g})"
        own_groups = [row for row in groups if row["test"] == test]
        regressions = [row for row in rows_of(stored["regressions"]) if row["test"] == test]
        views.append(RequirementView(name, rows[test::n_tests], own_groups, regressions))
    return views


def challenger_views(stored: StoredComparison) -> list[ChallengerView]:
    rows = rows_of(stored["table"])
    options = stored["options"]
    return [
        ChallengerView(
            display_name(performance["model"]),
            performance,
            [row for row in rows if row["model"] == performance["model"]],
            performance["model"] in stored["alternatives"],
            performance["model"] in stored["looks_trained"],
            performance["model"] in stored["worth_retesting"],
            is_shown_worse(
                options["metric"],
                number(performance["change_low"]),
                number(performance["change_high"]),
                options["max_loss"],
            ),
            better_sign(options["metric"]) * number(performance["change"]),
        )
        for performance in rows_of(stored["performance"])[1:]
    ]


def _requirement_name(row: DisparityRow, with_label: bool) -> str:
    name = f"{GROUP_CRITERIA[row['criterion']].title} by {row['grouping']}"
    if row["reference"] is not None:
        name += f", {_SIDES[row['side']]} {display_name(row['reference'])}"
    if with_label:
        name += f", decision {display_name(row['pos_label'])}"
    return name
