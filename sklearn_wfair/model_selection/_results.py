"""The tables of a search's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._inference import VERDICTS, overall_verdict, verdict_of
from sklearn_wfair._measure import Check, Options
from sklearn_wfair._typing import ROUNDING, Array, Bools, Floats, Ints, Table
from sklearn_wfair.model_selection._pooling import CandidateResult
from sklearn_wfair.model_selection._selection_bias import correct_for_candidates


@dataclass(frozen=True)
class SearchTables:
    """A row for each candidate, and a row for each of its tests.

    ``shortfall`` is how far each candidate is beyond a limit, in the measure that the limit uses.
    If none passes, one that ``is_fallback`` may be taken: the one with the least ``doubt``, which
    is its equivalence p-value before any correction.
    """

    results: Table
    tests: Table
    shortfall: Floats
    is_fallback: Bools
    doubt: Floats

    def rule_out_refit(self, candidate: int) -> None:
        """Take back what the folds showed of a candidate whose refit differs from them."""
        self.results["refit_differs"][candidate] = True
        self.results["passed"][candidate] = False
        self.is_fallback[candidate] = False
        own_row = np.arange(len(self.shortfall)) == candidate
        own_tests = self.tests["candidate"] == candidate
        for table, rows in ((self.results, own_row), (self.tests, own_tests)):
            table["verdict"][rows & (table["verdict"] == "satisfied")] = "inconclusive"
            table["equivalence_pvalue"][rows & ~np.isnan(table["equivalence_pvalue"])] = 1.0


def tabulate(
    candidates: list[dict[str, Any]],
    measured: Sequence[CandidateResult],
    checks: Sequence[Check],
    options: Options,
    require: str,
) -> SearchTables:
    def by_check(name: str) -> Floats:
        """A figure with shape (candidates, checks)."""
        return np.array([[getattr(check, name) for check in each.checks] for each in measured])

    # "Satisfied" is corrected for the number of candidates. A single test is satisfied if its
    # whole candidate is, or by Bonferroni's correction.
    uncorrected = np.array([each.equivalence_pvalue for each in measured])
    errors = [each.sampling_errors for each in measured]
    equivalence = correct_for_candidates(uncorrected, errors, options.seed)
    bonferroni = np.minimum(by_check("equivalence_pvalue") * len(measured), 1)
    is_equality = np.isnan(bonferroni)
    test_equivalence = np.where(is_equality, np.nan, np.fmin(bonferroni, equivalence[:, None]))
    pvalues = by_check("pvalue")
    verdicts = [
        [verdict_of(*pair, options.alpha) for pair in zip(own, others, strict=True)]
        for own, others in zip(pvalues, test_equivalence, strict=True)
    ]

    # Each test's limit is on its gap or on its ratio, and it is judged by that one alone.
    gaps = by_check("gap")
    ratios = by_check("ratio")
    described = _describe_checks(checks)
    has_ratio = ~np.isnan(described["min_ratio"])
    excess = np.where(has_ratio, described["min_ratio"] - ratios, gaps - described["tolerance"])
    gap_test = _worst(excess, ~has_ratio) if not has_ratio.all() else _worst(gaps, has_ratio)
    ratio_test = _worst(excess, has_ratio) if has_ratio.any() else _worst(-ratios, ~has_ratio)

    overall = [overall_verdict(each) if each else "undefined" for each in verdicts]
    results: Table = {
        "params": np.fromiter(candidates, object, len(candidates)),
        "score": np.array([each.score for each in measured]),
        "pvalue": np.fmin.reduce(pvalues, axis=1, initial=np.nan),
        "equivalence_pvalue": equivalence,
        "gap": _of_test(gaps, gap_test),
        "tolerance": _of_test(described["tolerance"], gap_test),
        "ratio": _of_test(ratios, ratio_test),
        "min_ratio": _of_test(described["min_ratio"], ratio_test),
        "verdict": np.array(overall, dtype=np.array(VERDICTS).dtype),
        "constant": np.array([each.constant for each in measured]),
        "share_selected": np.array([each.share_selected for each in measured]),
        "refit_differs": np.zeros(len(measured), dtype=bool),
    }
    is_not_rejected = (
        np.isin(results["verdict"], ["inconclusive", "satisfied"])
        & np.array([each.is_tested for each in measured])
        & (options.allow_constant | ~results["constant"])
        & np.isfinite(results["score"])
    )
    is_shown = equivalence <= options.alpha
    results["passed"] = is_not_rejected & (is_shown | (require == "not_rejected"))
    has_limit = [check.has_limit for check in checks]
    is_inside = (excess[:, has_limit] <= ROUNDING).all(axis=1)
    is_fallback = is_not_rejected & is_inside & (require == "auto")

    tests: Table = {
        "candidate": np.repeat(np.arange(len(measured)), len(checks)),
        **{name: np.tile(column, len(measured)) for name, column in described.items()},
        "gap": gaps.ravel(),
        "ratio": ratios.ravel(),
        "pvalue": pvalues.ravel(),
        "equivalence_pvalue": test_equivalence.ravel(),
        "verdict": np.array(verdicts, dtype=object).ravel(),
    }
    shortfall = excess.max(axis=1, initial=-np.inf)
    return SearchTables(results, tests, shortfall, is_fallback, uncorrected)


def _describe_checks(checks: Sequence[Check]) -> Table:
    """What each check tests. Of ``tolerance`` and ``min_ratio``, the one not in use is NaN."""

    def column(values: list[Any]) -> Array:
        return np.fromiter(values, object, len(values))

    tolerance = np.array([check.window.tolerance for check in checks])
    min_ratio = np.array([check.window.min_ratio for check in checks])
    return {
        "grouping": column([check.grouping for check in checks]),
        "criterion": column([check.criterion.name for check in checks]),
        "pos_label": column([check.pos_label for check in checks]),
        "tolerance": np.where(min_ratio < 1, np.nan, tolerance),
        "min_ratio": np.where(min_ratio < 1, min_ratio, np.nan),
        "reference": column([check.reference for check in checks]),
        "side": column([check.side for check in checks]),
    }


def _worst(badness: Floats, among: Array) -> Ints:
    """Each candidate's worst test ``among`` these, preferring one with a figure; -1 if none."""
    positions = np.flatnonzero(among)
    if not len(positions):
        return np.full(len(badness), -1)
    known = np.where(np.isnan(badness), -np.inf, badness)
    return np.asarray(positions[known[:, positions].argmax(axis=1)])


def _of_test(values: Floats, test: Ints) -> Floats:
    """Each candidate's value in its own test, from values by check or by candidate and check."""
    if not values.shape[-1]:  # No groups were given, so there is no test.
        return np.full(len(test), np.nan)
    by_candidate = np.broadcast_to(values, (len(test), values.shape[-1]))
    return np.asarray(by_candidate[np.arange(len(test)), test])


def cv_results(results: Table, measured: Sequence[CandidateResult], order: Ints) -> dict[str, Any]:
    """The results in the layout of scikit-learn's searches. ``order`` lists the best first."""
    candidates = list(results["params"])
    table: dict[str, Any] = {"params": candidates}
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        values = np.fromiter((each.get(name) for each in candidates), object, len(candidates))
        is_absent = [name not in candidate for candidate in candidates]
        table[f"param_{name}"] = np.ma.masked_array(values, is_absent)

    keys = {"fit_time": "fit_time", "score_time": "score_time", "score": "test_score"}
    for field, key in keys.items():
        by_fold = np.array([[getattr(fold, field) for fold in each.folds] for each in measured])
        if field == "score":
            table |= {f"split{number}_{key}": column for number, column in enumerate(by_fold.T)}
        table[f"mean_{key}"] = by_fold.mean(axis=1)
        table[f"std_{key}"] = by_fold.std(axis=1)
    table["rank_test_score"] = np.argsort(order).astype(np.int32) + 1
    return table | {name: results[name] for name in results if name not in ("params", "score")}
