"""The checks that some requirements stand for on some rows, and their measurement for any model."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inputs import (
    AuditData,
    Bands,
    Grouping,
    RowInputs,
    TooManyLevelsError,
    band_attributes,
    column_names,
    is_plainly_negative,
    plain_name,
    plain_positive_class,
    position_of,
    positive_class,
    refuse_probabilities_as_groups,
)
from sklearn_wfair._measure._adjusted import AdjustedMeasurement
from sklearn_wfair._measure._check import Check
from sklearn_wfair._measure._measurement import Measurement
from sklearn_wfair._measure._moments import MomentMeasurement
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import CutoffOption, Outputs
from sklearn_wfair._measure._predictions import Predictions
from sklearn_wfair._measure._probabilities import ProbabilityMeasurement
from sklearn_wfair._measure._rates import RateMeasurement
from sklearn_wfair._measure._references import check_reference_columns, group_name, reference_for
from sklearn_wfair._measure._scores import ScoreMeasurement
from sklearn_wfair._measure._stored_predictions import StoredPredictions
from sklearn_wfair.criteria import (
    MomentCriterion,
    Requirement,
    can_be_satisfied,
    is_mean,
    read_criterion,
    window_of,
)
from sklearn_wfair.exceptions import FairnessWarning

# With more distinct values than this, an attribute in bands is not looked at value by value.
_MOST_SINGLE_VALUES = 999
# A value that fewer people hold than this is not tested alone.
_FEWEST_WITH_VALUE = 10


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
                _refuse_scores_of_unclear_class(requirement)
            labels = classes
            if not (is_exhaustive and requirement.pos_label is None and len(classes) > 2):
                labels = [pos_label_of(requirement, classes, cutoff, scores_are_stored)]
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


def measure(check: Check, outputs: Outputs, predictions: Predictions | None = None) -> Measurement:
    """Measure outputs under a check. Given their source, it can be asked about training rows."""
    data = check.data.completed
    if check.calibration == "asymptotic" and not data.design.is_simple:
        raise ValueError(
            'calibration="asymptotic" is the paper\'s, which assumes independent rows of equal '
            "weight. With survey_weight or clusters, use the default."
        )
    if check.calibration == "asymptotic" and (data.has_probabilities or data.covariates):
        raise ValueError(
            'calibration="asymptotic" cannot be used with GroupProbabilities or covariates.'
        )

    def doubts() -> list[Caveat]:
        about_rows = [] if predictions is None else predictions.training_caveats
        return [*about_rows, *_single_value_caveats(check, outputs)]

    kind: type[Measurement]
    if not data.has_people:
        kind = Measurement
    elif data.has_probabilities:
        kind = ProbabilityMeasurement
    elif data.covariates:
        kind = AdjustedMeasurement
    elif check.criterion.needs_scores:
        kind = ScoreMeasurement
    else:
        kind = RateMeasurement if check.criterion.compares_groups else MomentMeasurement
    return kind(check, outputs, doubts)


def pos_label_of(
    requirement: Requirement,
    classes: list[Any],
    cutoff: CutoffOption | None = None,
    scores_are_stored: bool = False,
) -> Any:
    """A requirement's positive class. It is never guessed where a verdict would depend on it."""
    pos_label = positive_class(classes, requirement.pos_label)
    criterion = read_criterion(requirement.criterion)
    is_guess = requirement.pos_label is None and len(classes) == 2
    if not is_guess or plain_positive_class(classes) is not None:
        return pos_label
    if scores_are_stored and not criterion.needs_labels:
        return pos_label
    moves_cutoff = cutoff is not None and not cutoff.is_own
    if _approval_depends_on_class(requirement, moves_cutoff=moves_cutoff):
        raise ValueError(
            f"The verdict on {criterion.title} depends on which of {classes[0]!r} and "
            f"{classes[1]!r} is counted. Pass that decision as pos_label; for the four-fifths "
            "rule it is the favourable one."
        )
    return pos_label


def _approval_depends_on_class(requirement: Requirement, *, moves_cutoff: bool = False) -> bool:
    """Whether counting the other class could make the requirement wrongly "satisfied"."""
    criterion = read_criterion(requirement.criterion)
    if isinstance(criterion, MomentCriterion) or not can_be_satisfied(requirement):
        return False
    return moves_cutoff or criterion.depends_on_pos_label(
        on_ratio=window_of(requirement).is_ratio, is_two_sided=requirement.side == "both"
    )


def _refuse_scores_of_unclear_class(requirement: Requirement) -> None:
    """Most scores are for class 1, and only labels or decisions could show that these are not."""
    pos_label = requirement.pos_label
    if is_plainly_negative(pos_label) and _approval_depends_on_class(requirement):
        raise ValueError(
            f"With pos_label={pos_label!r} and scores alone, it is unclear whether you mean to "
            "select the high scores or the low ones. For the high ones, leave pos_label out or "
            "set it to 1. For the low ones, as with a risk score, do the same with -score and the "
            "negative threshold. In an audit, you can pass the decisions as y_pred instead."
        )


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


def _single_value_caveats(check: Check, outputs: Outputs) -> list[Caveat]:
    """Warn if quartiles hide a single value, which may be a code, that is shown to fall short.

    Each value is tested against everyone. Its own rows count on both sides, which is cautious.
    """
    caveats = []
    for column in (
        check.unbanded if check.criterion.compares_groups and not check.data.covariates else ()
    ):
        try:
            codes, values = column.factorize(_MOST_SINGLE_VALUES)
        except TooManyLevelsError:
            continue
        twice = np.tile(np.flatnonzero(check.data.complete), 2)
        is_everyone = np.arange(len(twice)) >= len(twice) // 2
        groups = Grouping(np.where(is_everyone, len(values), codes[twice]), [*values, "everyone"])
        alone = replace(
            check,
            data=replace(check.data.take(twice), sensitive=groups),
            options=replace(check.options, min_group_size=_FEWEST_WITH_VALUE),
            reference="everyone",
        )
        try:
            compared = measure(alone, outputs.take(twice)).groups
        except ValueError:  # The values form more subgroups than a criterion takes.
            continue
        assert compared is not None
        high, low = compared.contrasts.listed()
        alpha = check.options.alpha
        is_shown = compared.estimates.is_shown_beyond(compared.contrasts, high, low, alpha)
        names = compared.subgroups.compared_names
        short = {names[at] for at in [*high[is_shown], *low[is_shown]]} - {"everyone"}
        if short:
            text = (
                f"The automatic bands of {column} hide single values that are shown to break the "
                f"requirement: {listing([str(value) for value in sorted(short)])}. If the values "
                "are codes, pass them as text. Otherwise choose the bands yourself."
            )
            caveats.append(Caveat(text, FairnessWarning, "value_in_band", RulesOut.GATES))
    return caveats
