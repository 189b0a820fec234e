"""The checks that some requirements stand for on some rows, and their measurement for any model."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Self

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import (
    AuditData,
    Bands,
    RowInputs,
    band_attributes,
    column_names,
    plain_name,
    position_of,
    refuse_probabilities_as_groups,
)
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._measurement import Measurement
from sklearn_wfair._measure._measuring import measure
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import CutoffOption
from sklearn_wfair._measure._positive_class import pos_label_of, refuse_scores_of_unclear_class
from sklearn_wfair._measure._predictions import Predictions
from sklearn_wfair._measure._references import check_reference_columns, group_name, reference_for
from sklearn_wfair._measure._stored_predictions import StoredPredictions
from sklearn_wfair.criteria import (
    Requirement,
    is_mean,
    read_criterion,
    window_of,
)


@dataclass(frozen=True)
class Plan:
    """A plan knows the rows and the checks, and no model.

    ``rows`` have their numeric attributes in ``bands``, and ``given`` has them as they came.
    """

    options: Options
    given: RowInputs
    rows: RowInputs
    bands: dict[str, Bands]
    checks: list[Check]

    @classmethod
    def make(
        cls,
        options: Options,
        given: RowInputs,
        classes: list[Any],
        *,
        is_exhaustive: bool = False,
        scores_are_stored: bool = False,
    ) -> Self:
        """Make one check for each requirement, class, grouping and cut-off, without repeats.

        A plan that ``is_exhaustive`` takes more than two classes one by one, and cuts numeric
        attributes at their quartiles. ``scores_are_stored`` says that the decisions come from one
        column of scores, and so are the same whatever ``pos_label`` is called.
        """
        rows = given
        bands: dict[str, Bands] = {}
        if any(criterion.compares_groups for criterion in options.criteria):
            refuse_probabilities_as_groups(given, options.bands)
            rows, bands = band_attributes(given, options.bands, automatically=is_exhaustive)
        names = column_names(given.sensitive)
        automatic = [
            at for at, name in enumerate(names) if name in bands and bands[name].are_automatic
        ]

        # Requirements that need the same rows share them.
        @cache
        def prepare(
            by: tuple[int, ...], kind: str, needs_labels: bool, of_means: bool
        ) -> AuditData:
            return (given if kind == "moment" else rows).prepare(
                as_groups=kind != "moment",
                needs_labels=needs_labels,
                nan_policy=options.nan_policy,
                by=by,
                takes_probabilities=of_means,
            )

        checks = {}
        for cutoff, requirement in product(options.cutoffs, options.requirements):
            criterion = read_criterion(requirement.criterion)
            check_reference_columns(requirement.reference, names)
            if given.covariates and not is_mean(criterion):
                raise ValueError(
                    'covariates are for the rate criteria and "mean_score_parity"; got '
                    f"{criterion.name!r}. Test that one without them, or within control_features."
                )
            cutoff = CutoffOption() if criterion.needs_scores else cutoff
            if scores_are_stored and given.labels is None:
                refuse_scores_of_unclear_class(requirement)
            labels = classes
            if not (is_exhaustive and requirement.pos_label is None and len(classes) > 2):
                labels = [pos_label_of(requirement, classes, cutoff, scores_are_stored)]
            other_class = None
            if requirement.pos_label is None and len(classes) == 2:
                (other_class,) = (label for label in classes if label != labels[0])
            every_column = tuple(range(len(names)))
            groupings = [every_column] if options.intersects else given.groupings(requirement.by)
            for pos_label, by in product(labels, groupings):
                data = prepare(by, criterion.kind, criterion.needs_labels, is_mean(criterion))
                reference = _reference_of(requirement, data)
                check = Check(
                    criterion=criterion,
                    window=window_of(requirement),
                    pos_label=pos_label,
                    data=data,
                    options=options,
                    reference=reference,
                    side="both" if reference is None else requirement.side,
                    cutoff=cutoff,
                    by=by,
                    unbanded=tuple(given.sensitive[at] for at in by if at in automatic),
                    other_class=other_class,
                )
                checks[check.key] = check
        return cls(options, given, rows, bands, list(checks.values()))

    @classmethod
    def for_model(cls, predictions: Predictions, **how: bool) -> Self:
        """The plan for the rows, classes and options that a model was read with."""
        has_only_scores = isinstance(predictions, StoredPredictions) and not predictions.predicted
        rows = predictions.rows
        return cls.make(
            predictions.options, rows, predictions.classes, scores_are_stored=has_only_scores, **how
        )

    @property
    def band_names(self) -> dict[str, list[str]]:
        return {name: list(bands.names) for name, bands in self.bands.items()}

    @property
    def has_probabilities(self) -> bool:
        return any(check.data.has_probabilities for check in self.checks)

    def refuse_more_than(self, most: int, what: str) -> None:
        if len(self.checks) > most:
            raise ValueError(
                f"The {what} would need {len(self.checks):,} tests; the limit is {most}. Give "
                "fewer requirements, attributes or thresholds, or name a pos_label."
            )

    def measure(self, predictions: Predictions) -> list[Measurement]:
        return [
            measure(check, predictions.outputs(*check.wanted), predictions) for check in self.checks
        ]


def _reference_of(requirement: Requirement, data: AuditData) -> Any:
    """The name of this grouping's reference, as the rows spell it; None if it has none."""
    reference = reference_for(requirement.reference, data.sensitive_names)
    if reference is None:
        return None
    names = data.group_names
    position = position_of(group_name(reference), names)
    if position is None:
        raise ValueError(
            f"reference={group_name(reference)!r} is not a group of "
            f"{' / '.join(data.sensitive_names)}, which has "
            f"{listing([plain_name(each) for each in names])}. With several attributes, give the "
            "requirement a by, or a dict of references by column."
        )
    return names[position]
