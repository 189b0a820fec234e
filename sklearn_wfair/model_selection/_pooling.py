"""Testing a candidate once, on the out-of-fold rows of all its folds together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.parallel import delayed

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._measure import Check, Measurement, Outputs, is_constant, measure
from sklearn_wfair._progress import progress_bar
from sklearn_wfair._sklearn import run_in_order
from sklearn_wfair._test import Audit, audit_together
from sklearn_wfair._typing import Array, Floats
from sklearn_wfair.model_selection._evaluation import CandidateRunner, FoldResult
from sklearn_wfair.model_selection._refit import Excess
from sklearn_wfair.model_selection._selection_bias import (
    MOST_ERROR_TERMS,
    is_in_the_running,
    weakest_contrast_errors,
)
from sklearn_wfair.model_selection._splits import Split

# The median distance of fewer rows says more about the rows than about the model.
_FEWEST_FOR_MEDIAN = 10


@dataclass(frozen=True)
class CandidateTest:
    """One check of one candidate. ``pvalue`` is corrected for the candidate's other checks."""

    gap: float = np.nan
    ratio: float = np.nan
    pvalue: float = np.nan
    equivalence_pvalue: float = np.nan
    excess: Excess | None = None


@dataclass(frozen=True)
class CandidateResult:
    """What was measured of one candidate, before any correction for the other candidates.

    ``plausible`` is the widest gap and the smallest ratio that the data still allow.
    ``equivalence_pvalue`` is the largest among the checks with a limit, since each must be shown to
    be met, and ``sampling_errors`` belongs to it.
    """

    folds: list[FoldResult]
    checks: list[CandidateTest]
    plausible: tuple[float, float] | None = None
    equivalence_pvalue: float = np.nan
    sampling_errors: Array | None = None
    share_selected: float = np.nan
    is_tested: bool = False
    constant: bool = False
    caveats: tuple[Caveat, ...] = ()

    @property
    def score(self) -> float:
        return float(np.mean([fold.score for fold in self.folds]))

    @property
    def error(self) -> Exception | None:
        return next((fold.error for fold in self.folds if fold.error), None)


def evaluate_candidates(
    runner: CandidateRunner,
    candidates: list[dict[str, Any]],
    splits: list[Split],
    checks: Sequence[Check],
    about_folds: list[Caveat],
    n_jobs: int | None,
    verbose: int,
) -> list[CandidateResult]:
    tasks = (delayed(runner.run_fold)(each, split) for each in candidates for split in splits)
    folds = run_in_order(tasks, n_jobs)
    tested_rows = np.concatenate([split.held_out for split in splits])
    checks = [check.take(tested_rows) for check in checks]
    keep_errors = len(candidates) > 1 and len(candidates) * len(tested_rows) <= MOST_ERROR_TERMS

    # Each candidate is tested as soon as its folds are in, so that their rows can be freed.
    results = [
        pool_folds(list(islice(folds, len(splits))), checks, about_folds, keep_errors)
        for _ in progress_bar("Candidates", "candidate", verbose, items=candidates)
    ]
    # Let the workers' pool wind down in order.
    next(folds, None)
    return results


def pool_folds(
    folds: list[FoldResult], checks: list[Check], about_folds: list[Caveat], keep_errors: bool
) -> CandidateResult:
    """``checks`` hold the folds' test rows, one fold after another."""
    without_rows = [replace(fold, outputs=[]) for fold in folds]
    untested = CandidateResult(without_rows, [CandidateTest() for _ in checks])
    if untested.error or not checks:
        return untested

    by_check = [[fold.outputs[position] for fold in folds] for position in range(len(checks))]
    measurements = [
        measure(check, _concatenate(parts).with_caveats(about_folds))
        for check, parts in zip(checks, by_check, strict=True)
    ]
    audits, joint, caveats = audit_together(measurements, find_projection=False)

    equivalence = np.nan
    errors = None
    if limited := [position for position, check in enumerate(checks) if check.has_limit]:
        # A NaN counts as the largest, and puts the candidate out of the running.
        weakest = limited[np.argmax([audits[position].equivalence_pvalue for position in limited])]
        equivalence = audits[weakest].equivalence_pvalue
        if keep_errors and is_in_the_running(equivalence):
            errors = weakest_contrast_errors(measurements[weakest])

    # Only a candidate that may be refitted needs its contrasts later.
    may_be_chosen = joint.verdict != "violated"
    tests = [
        CandidateTest(
            each.gap,
            each.ratio,
            float(pvalue),
            each.equivalence_pvalue,
            Excess.of(each.groups) if may_be_chosen else None,
        )
        for each, pvalue in zip(audits, joint.pvalues, strict=True)
    ]
    decisions = [each.outputs for each in measurements if each.outputs.has_decisions]
    design = checks[0].data.design
    return CandidateResult(
        folds=without_rows,
        checks=tests,
        plausible=_plausible(audits),
        equivalence_pvalue=equivalence,
        sampling_errors=errors,
        share_selected=design.share_of(decisions[0].selected) if decisions else np.nan,
        is_tested=all(each.is_tested for each in audits),
        constant=any(map(_is_constant, by_check, measurements)),
        caveats=(*caveats, *(caveat for fold in folds for caveat in fold.caveats)),
    )


def _concatenate(parts: list[Outputs]) -> Outputs:
    scores = [part.score for part in parts if part.score is not None]
    return replace(
        parts[0],
        selected=np.concatenate([part.selected for part in parts]),
        distance=np.concatenate(_on_common_scale([part.distance for part in parts])),
        score=np.concatenate(scores) if scores else None,
        caveats=tuple(dict.fromkeys(caveat for part in parts for caveat in part.caveats)),
    )


def _is_constant(parts: list[Outputs], pooled: Measurement) -> bool:
    """Whether the model tells nobody apart, in what this check compares.

    Folds can be constant at different values, as a majority vote is near a tie.
    """
    by_fold = [part.selected if part.has_decisions else part.score for part in parts]
    informative = [values for values in by_fold if values is not None and len(values) > 1]
    is_constant_by_fold = bool(informative) and all(map(is_constant, informative))
    return is_constant_by_fold or pooled.has_caveat("constant")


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
