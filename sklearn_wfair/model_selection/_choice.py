"""The choice among a search's candidates, and what the user should hear about it."""

from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._typing import Ints, Table
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError
from sklearn_wfair.model_selection._evaluation import Outcome


def gather_caveats(outcomes: Sequence[Outcome]) -> list[Caveat]:
    """The candidates' caveats. It is an error if none could be trained."""
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(errors) == len(outcomes):
        raise errors[0] if errors else ValueError("The search has no candidates.")
    # That a candidate is constant is in the table, and says nothing about the others.
    caveats = [caveat for each in outcomes if not each.constant for caveat in each.caveats]
    if errors:
        text = (
            f"{len(errors)} of {len(outcomes)} candidates could not be trained or scored, and "
            f"cannot pass. The first error was {errors[0]!r}."
        )
        caveats.append(Caveat(text, FitFailedWarning))
    return caveats


def rank(results: Table, outcomes: Sequence[Outcome], allow_constant: bool) -> Ints:
    """The candidates, best first: those that passed by their score, then the nearest misses."""
    passed = results["passed"]
    barred = results["constant"] & (not allow_constant)
    # NaN sorts last, so a candidate without a gap comes after every one with a gap.
    shortfall = np.where(passed, 0, [outcome.shortfall for outcome in outcomes])
    return np.lexsort([-results["score"], shortfall, barred, np.isnan(results["score"]), ~passed])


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


def reservations(chosen: Outcome, constant_score: float) -> list[Caveat]:
    """Ways in which the chosen candidate may be worse than it looks."""
    caveats = []
    if chosen.verdict == "inconclusive" and chosen.plausible:
        gap, ratio = chosen.plausible
        text = (
            'The chosen model is only "inconclusive", not shown to be fair: the data still allow a '
            f"gap of up to {gap:.3f}, or a ratio as low as {ratio:.3f}."
        )
        caveats.append(Caveat(text))
    if chosen.score < constant_score - 1e-12 and not chosen.constant:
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
            *(f"  {_describe(results, index)}" for index in nearest[:3]),
            "What to try:",
            *(f"  - {line}" for line in advice),
        ]
    )


def _describe(results: Table, index: int) -> str:
    row = {name: column[index] for name, column in results.items()}
    status = "the same decision for everyone" if row["constant"] else row["verdict"]
    return (
        f"{row['params']}: score {row['score']:.4g}, gap {row['gap']:.3g}, ratio "
        f"{row['ratio']:.3g}, p-value {row['pvalue']:.3g}, {status}"
    )
