"""A repair's options, checked once for the classifier and for a vendor's scores alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from sklearn_wfair._caveats import Caveat, notes_of
from sklearn_wfair._inputs import RowInputs, is_number
from sklearn_wfair._measure import UNVERIFIED, CutoffOption, Measurement, Options, Plan
from sklearn_wfair._options import check_choice, check_flag, check_number, check_selection_rate
from sklearn_wfair.criteria import (
    RATE_CRITERIA,
    Requirement,
    can_be_satisfied,
    read_criterion,
    read_requirements,
)
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError

# The criteria in which a rate is linear in the decisions, with no part for the true class.
_REPAIRABLE = [
    name
    for name, criterion in RATE_CRITERIA.items()
    if not criterion.event.depends_on_label and not criterion.conditions_on_decision
]


CALIBRATION_CRITERIA = ["calibration_parity", "mean_calibration_parity"]
_ON_SCORES = ["mean_score_parity", "score_parity", *CALIBRATION_CRITERIA]
_MOST_TIERS = 10


@dataclass(frozen=True)
class RepairSettings:
    """``tiers`` has each cut-off in use with the volume that is aimed for, and mostly just one.

    ``gain`` and ``monotonic_cst`` are as the user gave them, since reading them needs the data.
    """

    options: Options
    tiers: list[tuple[float | None, float | str | None]]
    monotonic_cst: Any
    use_groups: bool
    group_estimator: Any
    adjust_columns: Any
    gain: Any
    on_failure: str
    verbose: int

    @classmethod
    def check(
        cls,
        *,
        requirements: Any,
        use_groups: Any,
        adjust_columns: Any,
        monotonic_cst: Any,
        on_failure: Any,
        verbose: Any,
        changes_scores: bool = False,
        gain: Any = None,
        threshold: Any = None,
        selection_rate: Any = None,
        group_estimator: Any = None,
        **shared: Any,
    ) -> Self:
        check_flag("use_groups", use_groups)
        check_choice("on_failure", on_failure, ("raise", "closest"))
        if not isinstance(verbose, Integral | np.bool_):
            raise ValueError(f"verbose must be an integer or a flag; got {verbose!r}.")
        _check_group_estimator(group_estimator, adjust_columns, use_groups)
        tiers = _read_tiers(threshold, selection_rate)
        if len(tiers) > 1 and gain is not None and selection_rate is None:
            raise ValueError(
                "A gain alone chooses one cut-off, so it cannot go with several thresholds. Add "
                'selection_rate="keep", and the gain is only reported.'
            )
        if group_estimator is not None and not use_groups and (tiers[1:] or monotonic_cst):
            raise ValueError(
                "Tiers and monotonic_cst need a table of points, not a group_estimator."
            )
        requirements = read_requirements(requirements)
        for requirement in requirements:
            _check_requirement(requirement, changes_scores)
            needs_groups = changes_scores and requirement.criterion != "mean_score_parity"
            if needs_groups and not use_groups:
                raise ValueError(
                    f"Repairing {requirement.criterion!r} needs each row's group when it predicts. "
                    'Pass use_groups=True where that is lawful. Only "mean_score_parity" can be '
                    "repaired without the groups."
                )

        return cls(
            options=Options.check(requirements, **shared),
            tiers=tiers,
            monotonic_cst=monotonic_cst,
            use_groups=bool(use_groups),
            group_estimator=group_estimator,
            adjust_columns=adjust_columns,
            gain=gain,
            on_failure=on_failure,
            verbose=int(verbose),
        )

    def failure_caveats(self, failure: str, measured: Sequence[Measurement]) -> list[Caveat]:
        """Say why the rule has no certificate; nothing if it has. A ``failure`` may be raised."""
        if failure and self.on_failure == "raise":
            raise NoFairModelError(f"No repair could be certified. {failure}")
        text = f"No repair could be certified, so the nearest was taken. {failure}"
        if failure:
            return [Caveat(text, FairnessWarning)]
        unverified = [c for each in measured for c in each.caveats if c.code == UNVERIFIED][:1]
        return [
            Caveat(f"The rule is not certified. {c.text}", FairnessWarning, c.code)
            for c in unverified
        ]

    def certificate_figures(
        self, about_failure: list[Caveat], columns: dict[str, Any], caveats: list[Caveat]
    ) -> dict[str, Any]:
        return {
            "certified": not about_failure,
            **self.options.as_stored("alpha"),
            "columns": columns,
            "notes": notes_of(caveats),
            "warnings": notes_of(caveat for caveat in caveats if caveat.category),
        }

    def plan(self, rows: RowInputs, classes: list[Any], *, scores_are_stored: bool = False) -> Plan:
        uncertain = [column for column in rows.sensitive if not column.is_definite]
        if uncertain and (self.use_groups or self.group_estimator is not None):
            raise ValueError(
                f"{uncertain[0].name!r} is given as GroupProbabilities, so the repair must be a "
                "table of points for the columns of X. Leave use_groups and group_estimator out."
            )
        threshold, volume = self.tiers[0]
        cutoff = CutoffOption(threshold, volume if isinstance(volume, float) else None)
        options = replace(self.options, cutoffs=(cutoff,))
        return Plan.make(options, rows, classes, scores_are_stored=scores_are_stored)


def _read_tiers(
    threshold: Any, selection_rate: Any
) -> list[tuple[float | None, float | str | None]]:
    """Here the threshold is the cut-off in use and the volume is the aim, so both may be given."""
    thresholds, volumes = (
        list(each) if np.ndim(each) == 1 else [each] for each in (threshold, selection_rate)
    )
    for each in thresholds if threshold is not None else []:
        check_number("threshold", each, "one finite number, or a list of them", lambda _: True)
    for each in volumes:
        check_selection_rate(each)
    if threshold is None:
        thresholds *= len(volumes)
    if selection_rate is None or isinstance(selection_rate, str):
        volumes *= len(thresholds)
    tiers = [
        (None if own is None else float(own), float(volume) if is_number(volume) else volume)
        for own, volume in zip(thresholds, volumes, strict=False)
    ]
    if len(thresholds) != len(volumes) or not 1 <= len(set(tiers)) == len(tiers) <= _MOST_TIERS:
        raise ValueError(
            f"Tiers need 1 to {_MOST_TIERS} different thresholds, selection rates, or as many of "
            f"both; got threshold={threshold!r} and selection_rate={selection_rate!r}."
        )
    return tiers


def _check_group_estimator(estimator: Any, adjust_columns: Any, use_groups: bool) -> None:
    if estimator is None:
        return
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(f"group_estimator needs predict_proba; got {estimator!r}.")
    if adjust_columns is not None and not use_groups:
        raise ValueError(
            "A group_estimator gets all of X, so adjust_columns would be ignored. Give one or the "
            "other, or select the columns in the estimator's own pipeline."
        )


def _check_requirement(requirement: Requirement, changes_scores: bool) -> None:
    criterion = read_criterion(requirement.criterion)
    own, other = (_ON_SCORES, _REPAIRABLE) if changes_scores else (_REPAIRABLE, _ON_SCORES)
    if criterion.name not in own:
        how = "changing scores" if changes_scores else "moving thresholds"
        instead = "FairScoreClassifier, FairScoreRegressor or FairScoreRule"
        if changes_scores:
            instead = "FairThresholdClassifier or FairRule"
        advice = f" For this one, use {instead}." if criterion.name in other else ""
        raise ValueError(
            f"{criterion.title[0].upper()}{criterion.title[1:]} cannot be repaired by {how}. The "
            f"criteria that can are {own}.{advice}"
        )
    if not can_be_satisfied(requirement):
        raise ValueError(
            f"{requirement!r} needs a tolerance or a min_ratio under 1: no sample can "
            "guarantee that values are exactly equal."
        )


def refuse_strata_and_covariates(arguments: Mapping[str, Any]) -> None:
    if arguments.get("control_features") is not None:
        raise ValueError(
            "A repair takes no control_features. To require parity within strata, give a "
            "requirement on the intersection, as in by=('sex', 'site')."
        )
    if arguments.get("covariates") is not None:
        raise ValueError(
            "A repair takes no covariates. Repair the raw gap, or choose among models by their "
            "adjusted gaps with FairSearchCV or FairnessComparison."
        )
