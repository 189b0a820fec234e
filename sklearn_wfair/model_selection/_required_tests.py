"""What the scorer and the search test: one criterion, or a list of requirements."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn_wfair._inputs import RowInputs
from sklearn_wfair._measure import Check, Options, SharedOptions, plan_checks
from sklearn_wfair.criteria import Criterion, Requirement, read_requirements


@dataclass(frozen=True)
class RequiredTests:
    """``options`` has an entry for each requirement or, without any, for the one criterion.

    One criterion is tested on the intersections of all sensitive columns, as in a single test.
    Requirements are tested on the groupings that their ``by`` names, as in a review.
    """

    options: list[Options]
    pos_labels: list[Any]
    requirements: list[Requirement] | None
    shared: SharedOptions
    allow_constant: bool

    @classmethod
    def of_criterion(cls, options: Options, pos_label: Any, allow_constant: bool) -> Self:
        return cls([options], [pos_label], None, SharedOptions(), allow_constant)

    @classmethod
    def of_requirements(
        cls, requirements: Any, shared: SharedOptions, allow_constant: bool
    ) -> Self:
        """The ``random_state`` in ``shared`` must be a fixed seed."""
        listed = read_requirements(requirements)
        options = [Options.of_requirement(each, shared) for each in listed]
        return cls(options, [each.pos_label for each in listed], listed, shared, allow_constant)

    @property
    def alpha(self) -> float:
        return self.options[0].alpha

    @property
    def seed(self) -> int:
        return self.options[0].seed

    @property
    def criteria(self) -> Sequence[Criterion]:
        return [options.criterion for options in self.options]

    def checks(self, rows: RowInputs) -> list[Check]:
        """The tests to run on these rows. They need a verdict only, and no projection."""
        if self.requirements is None:
            options = self.options[0]
            checks = [Check(options, self.pos_labels[0], options.prepare(rows))]
        else:
            checks = plan_checks(self.requirements, rows, self.shared)
        changes: dict[str, Any] = {"find_projection": False, "allow_constant": self.allow_constant}
        return [replace(check, options=replace(check.options, **changes)) for check in checks]


def both_given_error(names: str) -> ValueError:
    return ValueError(
        f"Give requirements, or criterion with {names}, not both. Each Requirement has its own."
    )
