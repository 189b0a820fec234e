"""The table of candidates, and the choice among them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._typing import Ints, Table
from sklearn_wfair.exceptions import FairnessWarning, NoFairModelError
from sklearn_wfair.model_selection._pooling import Outcome

PASSING_VERDICTS = {"not_rejected": ["inconclusive", "satisfied"], "satisfied": ["satisfied"]}
_COLUMNS = ("score", "pvalue", "equivalence_pvalue", "gap", "ratio", "verdict", "constant")


def gather_caveats(outcomes: Sequence[Outcome]) -> list[Caveat]:
    """What the user should hear of the candidates. It is an error if none could be trained."""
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


def tabulate(
    candidates: list[dict[str, Any]],
    outcomes: Sequence[Outcome],
    require: str,
    allow_constant: bool,
) -> Table:
    table: Table = {"params": np.fromiter(candidates, object, len(candidates))}
    table |= {name: np.array([getattr(each, name) for each in outcomes]) for name in _COLUMNS}
    table["passed"] = (
        np.isin(table["verdict"], PASSING_VERDICTS[require])
        & (allow_constant | ~table["constant"])
        & np.isfinite(table["score"])
    )
    return table


def choose(
    results: Table, require: str, on_failure: str, allow_constant: bool
) -> tuple[int, list[Caveat]]:
    """The best candidate that passed or, if allowed, the nearest miss with a warning."""
    if results["passed"].any():
        return int(np.argmax(np.where(results["passed"], results["score"], -np.inf))), []
    barred = results["constant"] & (not allow_constant)
    # NaN sorts last, so a candidate without a gap comes after every one with a gap.
    nearest = np.lexsort([-results["score"], results["gap"], barred, np.isnan(results["score"])])
    if on_failure == "raise":
        raise NoFairModelError(_explain(results, nearest, require))
    text = (
        "No candidate passed the fairness test. The nearest miss was refitted instead: "
        f"{_describe(results, nearest[0])}."
    )
    return int(nearest[0]), [Caveat(text, FairnessWarning)]


def _explain(results: Table, nearest: Ints, require: str) -> str:
    advice = [
        "widen the search, for example to models without the features that carry the gap",
        "allow a wider gap with tolerance or min_ratio, if you can justify one",
        'pass on_failure="closest" to take the smallest gap and inspect results_',
    ]
    if require == "satisfied":
        advice.append("use more rows, since small groups cannot show that a gap is small")
    if (results["verdict"] == "undefined").all():
        advice = ["check the groups and labels, since no candidate could be tested"]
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
        f"{row['params']}: score {row['score']:.4g}, gap {row['gap']:.3g}, "
        f"p-value {row['pvalue']:.3g}, {status}"
    )
