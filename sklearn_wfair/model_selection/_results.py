"""The tables of a search's candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_wfair._typing import Ints, Table
from sklearn_wfair.model_selection._evaluation import Outcome

PASSING_VERDICTS = {"not_rejected": ["inconclusive", "satisfied"], "satisfied": ["satisfied"]}
_COLUMNS = ("score", "pvalue", "equivalence_pvalue", "gap", "ratio", "verdict", "constant")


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
        & np.array([each.is_tested for each in outcomes])
        & (allow_constant | ~table["constant"])
        & np.isfinite(table["score"])
    )
    return table


def cv_results(results: Table, outcomes: Sequence[Outcome], order: Ints) -> dict[str, Any]:
    """The results in the layout of scikit-learn's searches. ``order`` lists the best first."""
    candidates = list(results["params"])
    table: dict[str, Any] = {"params": candidates}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = np.fromiter((each.get(name) for each in candidates), object, len(candidates))
        table[f"param_{name}"] = np.ma.masked_array(values, [name not in c for c in candidates])
    for field, key in (("fit_time",) * 2, ("score_time",) * 2, ("score", "test_score")):
        by_fold = np.array([[getattr(fold, field) for fold in each.folds] for each in outcomes])
        if field == "score":
            table |= {f"split{number}_{key}": column for number, column in enumerate(by_fold.T)}
        table |= {f"mean_{key}": by_fold.mean(axis=1), f"std_{key}": by_fold.std(axis=1)}
    table["rank_test_score"] = np.argsort(order).astype(np.int32) + 1
    return table | {name: results[name] for name in results if name not in ("params", "score")}
