"""The tests of a review: one for each requirement, grouping, class and threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from sklearn_wfair._inputs import ModelOutputs, RowInputs
from sklearn_wfair._measure import (
    Check,
    SharedOptions,
    group_name,
    is_by_value,
    plan_checks,
    reference_for,
)
from sklearn_wfair._review._sources import Source
from sklearn_wfair.criteria import Requirement, read_criterion

MAX_TESTS = 500


@dataclass(frozen=True)
class ReviewTest:
    check: Check
    outputs: ModelOutputs
    threshold: float | None

    @property
    def grouping(self) -> str:
        return " / ".join(self.check.data.sensitive_names)

    @property
    def is_about_rates(self) -> bool:
        return self.check.options.criterion.kind == "rate"

    def identity(self) -> dict[str, Any]:
        """The columns that say which test a row of a table belongs to."""
        return {
            "grouping": self.grouping,
            "criterion": self.check.options.criterion.name,
            "pos_label": self.outputs.pos_label,
            "threshold": self.threshold,
            "selects_low": self.outputs.selects_low,
        }


def plan_tests(
    requirements: list[Requirement], source: Source, banded: RowInputs, shared: SharedOptions
) -> list[ReviewTest]:
    """Criteria that compare groups use the ``banded`` attributes, and moments the raw ones."""
    by_kind: dict[str, list[Requirement]] = {"rate": [], "moment": [], "score": []}
    for requirement in requirements:
        kind = read_criterion(requirement.criterion).kind
        if requirement.pos_label is None and len(source.classes) > 2:
            by_kind[kind] += [replace(requirement, pos_label=label) for label in source.classes]
        else:
            by_kind[kind].append(requirement)
    # Sorting gives the same statistic as the LP, sooner.
    on_decisions = plan_checks(
        by_kind["rate"], banded, shared | {"solver": "sort"}, takes_probabilities=True
    )
    on_decisions += plan_checks(by_kind["moment"], source.rows, shared | {"min_group_size": None})
    on_scores = plan_checks(by_kind["score"], banded, shared)
    _refuse_too_many(len(on_decisions) + len(on_scores))

    source.check_labels([check.pos_label for check in [*on_decisions, *on_scores]])
    tests = []
    if on_decisions:
        labels = list(dict.fromkeys(check.pos_label for check in on_decisions))
        for decisions in source.decisions(labels):
            by_label = dict(zip(labels, decisions.outputs, strict=True))
            tests += [
                ReviewTest(check, by_label[check.pos_label], decisions.threshold)
                for check in on_decisions
            ]
    if on_scores:
        scored = source.scores([check.pos_label for check in on_scores])
        tests += [ReviewTest(*pair, None) for pair in zip(on_scores, scored, strict=True)]
    _refuse_too_many(len(tests))
    return tests


def _refuse_too_many(n_tests: int) -> None:
    if n_tests > MAX_TESTS:
        raise ValueError(
            f"The review would need {n_tests:,} tests; the limit is {MAX_TESTS}. Give fewer "
            "requirements, attributes or thresholds, or name a pos_label."
        )


def shown_references(reference: Any, tests: list[ReviewTest]) -> list[Any]:
    """The reference that each test's groups are shown beside; None for the test's own default.

    A requirement's reference takes precedence over the review's.
    """
    if reference is None or is_by_value(reference):
        wanted = [reference] * len(tests)
    else:
        wanted = [_named_reference(reference, test) for test in tests]
        columns = {column for test in tests for column in test.check.data.sensitive_names}
        if isinstance(reference, Mapping):
            fits = {str(column) for column in reference} <= columns
        else:
            fits = any(each is not None for each in wanted)
        if not fits:
            raise ValueError(
                'reference must be "highest", "lowest", a group\'s name, or a dict of such names '
                f"by sensitive column; {reference!r} fits no grouping of this review."
            )
    return [
        each if test.check.options.reference is None else None
        for each, test in zip(wanted, tests, strict=True)
    ]


def _named_reference(reference: Any, test: ReviewTest) -> list[Any] | None:
    data = test.check.data
    own = reference_for(reference, data.sensitive_names)
    if own is None or not test.check.options.criterion.compares_groups:
        return None
    name = group_name(own)
    # A name that the user gave for this very column must exist, and the table will say so.
    is_for_column = isinstance(reference, Mapping) and len(data.sensitive_names) == 1
    return [name] if is_for_column or name in data.group_names else None
