"""The choice among a search's candidates, and what the user should hear about it."""

from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._measure import Check, volumes_differ
from sklearn_wfair._typing import ROUNDING, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError
from sklearn_wfair.model_selection._pooling import CandidateResult
from sklearn_wfair.model_selection._results import SearchTables

_MOST_MISSES = 3


def gather_caveats(measured: Sequence[CandidateResult]) -> list[Caveat]:
    """The candidates' caveats. It is an error if none could be trained."""
    errors = [each.error for each in measured if each.error]
    if len(errors) == len(measured):
        raise errors[0] if errors else ValueError("The search has no candidates.")
    # That a candidate is constant is in the table, and says nothing about the others.
    varied = [each for each in measured if not each.constant]
    trained = [each for each in varied if not each.error]
    caveats = []
    for caveat in dict.fromkeys(caveat for each in varied for caveat in each.caveats):
        if caveat.code == "adjusted":
            continue
        n_holders = sum(caveat in each.caveats for each in trained)
        # What rules out a losing candidate must not seem to be about the chosen one.
        is_about_some = caveat.rules_out and 0 < n_holders < len(trained)
        subject = f"For {n_holders} of {len(measured)} candidates"
        caveats.append(caveat.about(subject) if is_about_some else caveat)
    if errors:
        text = (
            f"{len(errors)} of {len(measured)} candidates could not be trained or scored, and "
            f"cannot pass. The first error was {errors[0]!r}."
        )
        caveats.append(Caveat(text, FitFailedWarning))
    return caveats


def rank(tables: SearchTables, allow_constant: bool) -> Ints:
    """The candidates, best first: those that passed, the fallbacks, and the nearest misses."""
    results = tables.results
    passed = results["passed"]
    doubt = np.where(passed, 0, np.where(tables.is_fallback, tables.doubt, np.inf))
    has_no_score = np.isnan(results["score"])
    is_barred = results["constant"] & (not allow_constant)
    # NaN sorts last, so a candidate without a gap comes after every one with a gap.
    missed_by = np.where(passed, 0, tables.shortfall)
    by_importance = [~passed, doubt, has_no_score, is_barred, results["refit_differs"], missed_by]
    return np.lexsort([*by_importance, -results["score"]][::-1])


def missing_score_caveats(
    measured: Sequence[CandidateResult], one_class: list[int], on_failure: str
) -> list[Caveat]:
    """A warning if a scoring gave NaN. It is an error if no candidate has a score."""
    is_missing = [np.isnan(each.score) for each in measured if not each.error]
    if not any(is_missing):
        return []
    text = f"The search's scoring gave NaN for {sum(is_missing)} candidate(s), which cannot pass. "
    if one_class:
        text += (
            f"The test rows of fold(s) {listing([str(number) for number in one_class])} hold one "
            "class only. Use stratified or fewer folds, or another scoring."
        )
    else:
        text += "Check that it is defined on every fold."
    if all(is_missing) and on_failure == "raise":
        raise ValueError(text)
    return [Caveat(text, FairnessWarning, "no_score")]


def judge_choice(tables: SearchTables, order: Ints, require: str, on_failure: str) -> list[Caveat]:
    """Nothing if the first candidate passed; otherwise an error or, if allowed, a warning."""
    results = tables.results
    best = order[0]
    caveats = []
    if len(differing := np.flatnonzero(results["refit_differs"])):
        text = (
            f"Refitted on all rows, {listing([str(results['params'][at]) for at in differing], 3)} "
            "treated the groups less alike than in the folds, and did not pass."
        )
        caveats.append(Caveat(text, code="refit_differs"))
    if results["passed"][best]:
        return caveats

    if tables.is_fallback[best]:
        text = (
            "No candidate is shown to be within the limit, so the chosen one is not shown to "
            "pass. Of those whose estimates are inside it, this one has the strongest evidence: "
            f"{_describe(results, best)}. More rows could settle it."
        )
        return [*caveats, Caveat(text, FairnessWarning, "not_shown")]
    if on_failure == "raise":
        raise NoFairModelError(_explain(results, order, require))
    text = (
        "No candidate passed the fairness test. The nearest miss was refitted instead: "
        f"{_describe(results, best)}."
    )
    return [*caveats, Caveat(text, FairnessWarning, "nearest_miss")]


def reservations(
    chosen: CandidateResult, verdict: str, constant_score: float, volume: float | None
) -> list[Caveat]:
    """Ways in which the chosen candidate may be worse than it looks."""
    caveats = [
        each.about("For the chosen model") for each in chosen.caveats if each.code == "adjusted"
    ]
    if verdict == "inconclusive" and chosen.plausible:
        gap, ratio = chosen.plausible
        text = (
            'The chosen model is only "inconclusive", not shown to be fair: the data still allow a '
            f"gap of up to {gap:.3f}, or a ratio as low as {ratio:.3f}."
        )
        caveats.append(Caveat(text))
    if chosen.score < constant_score - ROUNDING and not chosen.constant:
        text = (
            f"The chosen model scores {chosen.score:.4g}, where giving everyone the same decision "
            f"scores {constant_score:.4g}. It may pass only because it predicts badly."
        )
        caveats.append(Caveat(text, FairnessWarning))
    if volume is not None and volumes_differ(chosen.share_selected, volume):
        text = (
            f"The cut-off nearest to selecting {volume:.1%} of the training rows selects "
            f"{chosen.share_selected:.1%} of new rows, because the model overfits or its scores "
            "are tied. It was tested at that share. To test it at another, pass a threshold."
        )
        caveats.append(Caveat(text, FairnessWarning, "missed_volume"))
    return caveats


def _explain(results: Table, nearest: Ints, require: str) -> str:
    advice = [
        "widen the search, for example to models without the features that carry the gap",
        "repair a model with FairThresholdClassifier",
        "allow a wider gap with tolerance or min_ratio, if you can justify one",
        'pass on_failure="closest" to take the nearest miss and inspect results_',
    ]
    if require == "satisfied":
        advice.append("use more rows, since small groups cannot show that a gap is small")
    if require == "satisfied" and len(nearest) > 1:
        advice.append('try fewer candidates, since "satisfied" is corrected for their number')
    is_rejected_for_rows = (results["verdict"] == "inconclusive") & ~results["constant"]
    is_rejected_for_rows &= ~results["refit_differs"]
    if (results["verdict"] == "undefined").all():
        advice = ["check the groups and labels, since no candidate could be tested"]
    elif require == "not_rejected" and is_rejected_for_rows.any():
        advice = ["read the warnings: too few rows could be compared. Bin any control features"]
    return "\n".join(
        [
            f"None of the {len(nearest)} candidates passed (require={require!r}). Nearest misses:",
            *(f"  {_describe(results, index)}" for index in nearest[:_MOST_MISSES]),
            "What to try:",
            *(f"  - {line}" for line in advice),
        ]
    )


def grouping_notes(checks: Sequence[Check], n_columns: int) -> list[Caveat]:
    """With several sensitive columns, a note on whether they were intersected."""
    if n_columns < 2:
        return []
    groupings = dict.fromkeys(check.data.sensitive_names for check in checks)
    described = [
        f"{names[0]} alone" if len(names) == 1 else f"the intersections of {' and '.join(names)}"
        for names in groupings
    ]
    text = (
        f"Candidates were tested by {'; by '.join(described)}. A criterion is tested on the "
        "intersections of all sensitive columns, and a Requirement on each column unless its by "
        "says otherwise."
    )
    return [Caveat(text)]


def _describe(results: Table, index: int) -> str:
    row = {name: column[index] for name, column in results.items()}
    status = "the same decision for everyone" if row["constant"] else row["verdict"]
    status = "but its refit differs" if row["refit_differs"] else status
    # An estimator among the parameters prints over several lines.
    params = " ".join(str(row["params"]).split())
    return (
        f"{params}: score {row['score']:.4g}, gap {row['gap']:.3g}, ratio "
        f"{row['ratio']:.3g}, p-value {row['pvalue']:.3g}, {status}"
    )
