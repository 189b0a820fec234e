"""Testing a candidate once, on the out-of-fold rows of all its folds together."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import ModelOutputs
from sklearn_wfair._measure import Audit, Check, audit, joint_verdict
from sklearn_wfair._typing import Array, Floats
from sklearn_wfair.exceptions import FairnessWarning
from sklearn_wfair.model_selection._selection_bias import is_in_the_running, weakest_contrast_errors

# The median distance of fewer rows says more about the rows than about the model.
_FEWEST_FOR_MEDIAN = 10
# A group of this many rows is unevenly spread if this share of them would have to change folds.
# With up to ten shuffled folds, chance all but never comes near that.
_FEWEST_FOR_SPREAD = 100
_UNEVEN_SPREAD = 0.25


@dataclass(frozen=True)
class FoldResult:
    """One trained model's score, times, and outputs for each check; or why it was not trained."""

    score: float = np.nan
    fit_time: float = np.nan
    score_time: float = np.nan
    outputs: list[ModelOutputs] = field(default_factory=list)
    error: Exception | None = None


@dataclass(frozen=True)
class CandidateTest:
    """One check of one candidate. ``pvalue`` is corrected for the candidate's other checks."""

    gap: float = np.nan
    ratio: float = np.nan
    pvalue: float = np.nan
    equivalence_pvalue: float = np.nan


@dataclass(frozen=True)
class CandidateResult:
    """What was measured of one candidate, before any correction for the other candidates.

    ``plausible`` is the widest gap and the smallest ratio that the data still allow.
    ``sampling_errors`` belongs to the largest of the equivalence p-values.
    """

    folds: list[FoldResult]
    checks: list[CandidateTest]
    plausible: tuple[float, float] | None = None
    sampling_errors: Array | None = None
    is_tested: bool = False
    constant: bool = False
    caveats: tuple[Caveat, ...] = ()

    @property
    def score(self) -> float:
        return float(np.mean([fold.score for fold in self.folds]))

    @property
    def error(self) -> Exception | None:
        return next((fold.error for fold in self.folds if fold.error), None)

    @property
    def equivalence_pvalue(self) -> float:
        """Every check must be shown to be met, so the weakest one decides."""
        pvalues = [check.equivalence_pvalue for check in self.checks]
        return float(np.max(pvalues)) if pvalues else np.nan


def pool_folds(
    folds: list[FoldResult], checks: Sequence[Check], *, keep_errors: bool
) -> CandidateResult:
    """``checks`` hold the folds' test rows, one fold after another."""
    without_rows = [replace(fold, outputs=[]) for fold in folds]
    untested = CandidateResult(without_rows, [CandidateTest() for _ in checks])
    if untested.error or not checks:
        return untested

    by_check = [[fold.outputs[position] for fold in folds] for position in range(len(checks))]
    pooled = [_concatenate(parts) for parts in by_check]
    audits = [
        audit(outputs, check.data, check.options)
        for outputs, check in zip(pooled, checks, strict=True)
    ]
    joint, about_correction = joint_verdict(audits, checks[0].options.alpha)

    # A NaN counts as the largest, and puts the candidate out of the running.
    weakest = int(np.argmax([each.equivalence_pvalue for each in audits]))
    errors = None
    if keep_errors and is_in_the_running(audits[weakest].equivalence_pvalue):
        errors = weakest_contrast_errors(pooled[weakest], checks[weakest], audits[weakest])
    return CandidateResult(
        folds=without_rows,
        checks=[
            CandidateTest(each.gap, each.ratio, float(pvalue), each.equivalence_pvalue)
            for each, pvalue in zip(audits, joint.pvalues, strict=True)
        ],
        plausible=_plausible(audits),
        sampling_errors=errors,
        is_tested=all(each.is_tested for each in audits),
        constant=any(map(_is_constant, by_check, checks, audits)),
        caveats=(
            *(caveat for each in audits for caveat in each.caveats),
            *about_correction,
            *_uneven_fold_caveats(folds, checks),
        ),
    )


def _uneven_fold_caveats(folds: list[FoldResult], checks: Sequence[Check]) -> list[Caveat]:
    """A warning if a difference between the folds' models could pass for one between groups."""
    sizes = [len(fold.outputs[0].selected) for fold in folds]
    fold_of_row = np.repeat(np.arange(len(folds)), sizes)
    for check in checks:
        if not check.options.criterion.needs_scores:
            continue
        groups = check.data.groups
        table = np.zeros((len(groups.names) + 1, len(folds)))
        np.add.at(table, (groups.codes + 1, fold_of_row), 1)
        table = table[1:][table[1:].sum(axis=1) >= _FEWEST_FOR_SPREAD]
        shares = table / table.sum(axis=1, keepdims=True)
        # The total variation distance between a group's spread over the folds and everyone's.
        distance = np.abs(shares - np.divide(sizes, sum(sizes))).sum(axis=1) / 2
        if (distance > _UNEVEN_SPREAD).any():
            text = (
                "The groups are spread unevenly over the folds, and each fold's scores come from "
                "another model. A criterion on scores then partly compares those models. Shuffle "
                "the folds, or confirm the chosen model on held-out rows."
            )
            return [Caveat(text, FairnessWarning)]
    return []


def _concatenate(parts: list[ModelOutputs]) -> ModelOutputs:
    scores = [part.score for part in parts if part.score is not None]
    return replace(
        parts[0],
        selected=np.concatenate([part.selected for part in parts]),
        distance=np.concatenate(_on_common_scale([part.distance for part in parts])),
        score=np.concatenate(scores) if scores else None,
        caveats=tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
    )


def _is_constant(parts: list[ModelOutputs], check: Check, result: Audit) -> bool:
    """Whether the model tells nobody apart, in what this check compares.

    Folds can be constant at different values, as a majority vote is near a tie.
    """
    compares_scores = check.options.criterion.needs_scores
    by_fold = [part.score if compares_scores else part.selected for part in parts]
    informative = [values for values in by_fold if values is not None and len(values) > 1]
    if informative and all(values.min() == values.max() for values in informative):
        return True
    return bool(result.coverage.constant)


def _plausible(audits: list[Audit]) -> tuple[float, float] | None:
    """The extremes over the checks that found no violation: the inconclusive ones, if any."""
    open_audits = [each for each in audits if each.verdict == "inconclusive"]
    open_audits = open_audits or [each for each in audits if each.verdict == "satisfied"]
    extremes = [each.groups.plausible_extremes(each.alpha) for each in open_audits if each.groups]
    if not extremes:
        return None
    gaps, ratios = zip(*extremes, strict=True)
    return max(gaps), min(ratios)


def _on_common_scale(distances: list[Floats]) -> list[Floats]:
    """Each fold has its own model, with its own scale of scores: match their medians."""
    usable = [each[np.isfinite(each) & (each > 0)] for each in distances]
    if min(map(len, usable)) < _FEWEST_FOR_MEDIAN:
        return distances
    medians = np.array([np.median(each) for each in usable])
    scales = medians.mean() / medians
    return [each * scale for each, scale in zip(distances, scales, strict=True)]
