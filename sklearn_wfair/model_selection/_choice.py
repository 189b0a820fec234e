"""The choice among a search's candidates, and what the user should hear about it."""

from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._measure import Check
from sklearn_wfair._typing import ROUNDING, Floats, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError
from sklearn_wfair.model_selection._pooling import CandidateResult

_MOST_MISSES = 3


def gather_caveats(measured: Sequence[CandidateResult]) -> list[Caveat]:
    """The candidates' caveats. It is an error if none could be trained."""
    errors = [each.error for each in measured if each.error]
    if len(errors) == len(measured):
        raise errors[0] if errors else ValueError("The search has no candidates.")
    # That a candidate is constant is in the table, and says nothing about the others.
    caveats = [caveat for each in measured if not each.constant for caveat in each.caveats]
    if errors:
        text = (
            f"{len(errors)} of {len(measured)} candidates could not be trained or scored, and "
            f"cannot pass. The first error was {errors[0]!r}."
        )
        caveats.append(Caveat(text, FitFailedWarning))
    return caveats


def rank(results: Table, shortfall: Floats, allow_constant: bool) -> Ints:
    """The candidates, best first: those that passed by their score, then the nearest misses."""
    passed = results["passed"]
    has_no_score = np.isnan(results["score"])
    is_barred = results["constant"] & (not allow_constant)
    # NaN sorts last, so a candidate without a gap comes after every one with a gap.
    missed_by = np.where(passed, 0, shortfall)
    by_importance = [~passed, has_no_score, is_barred, missed_by, -results["score"]]
    return np.lexsort(by_importance[::-1])


def judge_choice(results: Table, order: Ints, require: str, on_failure: str) -> list[Caveat]:
    """Nothing if the first candidate passed; otherwise an error or, if allowed, a warning."""
    if results["passed"][order[0]]:
        return []
    if on_failure == "raise":
        raise NoFairModelError(_explain(results, order, require))
    text = (
        "No candidate passed the fairness test. The nearest miss was refitted instead: "
        f"{_describe(results, order[0])}."
    )
    return [Caveat(text, FairnessWarning)]


def reservations(chosen: CandidateResult, verdict: str, constant_score: float) -> list[Caveat]:
    """Ways in which the chosen candidate may be worse than it looks."""
    caveats = []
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
    if (results["verdict"] == "undefined").all():
        advice = ["check the groups and labels, since no candidate could be tested"]
    elif (
        require == "not_rejected"
        and (results["verdict"][~results["constant"]] == "inconclusive").any()
    ):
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
    return (
        f"{row['params']}: score {row['score']:.4g}, gap {row['gap']:.3g}, ratio "
        f"{row['ratio']:.3g}, p-value {row['pvalue']:.3g}, {status}"
    )
