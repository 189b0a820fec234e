"""A search over models as one document."""

import math

from sklearn_wfair._rendering import (
    Document,
    Section,
    Summary,
    TextTable,
    decimal,
    display_name,
    in_words,
    limit_in_words,
    number,
    printable,
    rows_of,
)
from sklearn_wfair.criteria import criterion_named
from sklearn_wfair.model_selection._format import (
    StoredCandidate,
    StoredCandidateTest,
    StoredModelSearch,
    open_model_search,
)
from sklearn_wfair.model_selection._plot import candidates_panel

_SCREEN = "This is a screen. Audit the chosen model on rows that the search never saw."
_METHOD = (
    "Each candidate was trained on each fold, and tested once on the out-of-fold rows of all folds "
    'together. "Violated" is corrected for a candidate\'s several tests, and "satisfied" for the '
    "number of candidates. With several tests, a candidate's gap and ratio come from the test that "
    "does worst against a limit of that kind."
)


def model_search_document(stored: Summary) -> Document:
    search = open_model_search(stored)
    candidates = rows_of(search["results"])
    best = candidates[search["best_index"]]
    tests = [test for test in rows_of(search["tests"]) if test["candidate"] == search["best_index"]]
    headline, finding = _lead(best, candidates, search["is_fallback"])
    panel = candidates_panel(search["results"], search["best_index"], search["measure"])
    return Document(
        title="Search for a model that passes the fairness test",
        headline=headline,
        finding=finding,
        tone=best["verdict"] if best["passed"] or best["verdict"] == "violated" else "",
        scope=_scope(search, tests),
        sentences=[
            *_how_it_decides(search, best, tests),
            *_cost_of_choice(best, candidates),
            _SCREEN,
        ],
        sections=[
            Section("The chosen model's tests", tables=[_test_table(tests)]),
            Section("Candidates", tables=[_candidate_table(candidates)], panels=[panel]),
            Section("Method", [_METHOD], page_only=True),
        ],
        notes=search["notes"],
        options=search["options"],
        versions=search["versions"],
    )


def _scope(search: StoredModelSearch, tests: list[StoredCandidateTest]) -> str:
    if not tests:
        return "No groups were given, so nothing was tested."
    groupings = in_words(list(dict.fromkeys(test["grouping"] for test in tests)))
    rule = "no violation is detected"
    if search["options"]["require"] != "not_rejected":
        rule = "it is shown to be within every limit"
    rows = "the" if search["n_rows"] is None else f"the {search['n_rows']:,}"
    scoring = "" if search["scoring"] is None else f" They are ranked by {search['scoring']}."
    return (
        f"Tested by {groupings}, on {rows} out-of-fold rows of {search['options']['n_folds']} "
        f"fold(s). A candidate passes if {rule}.{scoring}"
    )


def _how_it_decides(
    search: StoredModelSearch, best: StoredCandidate, tests: list[StoredCandidateTest]
) -> list[str]:
    on_decisions = [test for test in tests if not criterion_named(test["criterion"]).needs_scores]
    if best["share_selected"] is None or not on_decisions:
        return []
    label = display_name(on_decisions[0]["pos_label"])
    cutoff = "by its own predict"
    if search["threshold"] is not None:
        cutoff = (
            f"where its score for the class {label} is above {decimal(search['threshold'], '.6g')}"
        )
    if search["threshold"] is not None and search["selection_rate"] is not None:
        volume = search["selection_rate"]
        cutoff += f", the cut-off nearest to selecting {volume:.1%} of its training rows"
    share = decimal(best["share_selected"], ".1%")
    return [f"The chosen model gives the decision {label} {cutoff}. Out of fold, {share} got it."]


def _lead(
    best: StoredCandidate, candidates: list[StoredCandidate], is_fallback: bool
) -> tuple[str, str]:
    chosen = f"{_parameters(best)}, with a score of {decimal(best['score'], '.4g')}"
    if is_fallback:
        return (
            "No candidate is shown to pass",
            f"Chosen: {chosen}. Its estimates are inside every limit, but the rows cannot show "
            "that it is.",
        )
    if not best["passed"]:
        return "No candidate passed", f"The nearest miss was refitted instead: {chosen}."
    n_passed = sum(candidate["passed"] for candidate in candidates)
    standing = "No violation was detected in it, which does not show that it is fair."
    if best["verdict"] == "satisfied":
        standing = "It is shown to be within every limit, allowing for the number of candidates."
    return (
        f"{n_passed:,} of {len(candidates):,} candidate(s) passed",
        f"Chosen: {chosen}. {standing}",
    )


def _cost_of_choice(best: StoredCandidate, candidates: list[StoredCandidate]) -> list[str]:
    better = [each for each in candidates if number(each["score"]) > number(best["score"])]
    if not better:
        return []
    top = max(better, key=lambda candidate: number(candidate["score"]))
    return [
        f"The best score of all is {decimal(top['score'], '.4g')}, for {_parameters(top)}. That "
        f"candidate did not pass: it is {_status(top)}."
    ]


def _parameters(candidate: StoredCandidate) -> str:
    pairs = [f"{name}={value}" for name, value in candidate["params"].items()]
    return printable(", ".join(pairs)) or "the estimator as given"


def _status(candidate: StoredCandidate) -> str:
    if candidate["refit_differs"]:
        return "less fair once refitted"
    return "constant" if candidate["constant"] else candidate["verdict"]


def _requirement(test: StoredCandidateTest) -> str:
    label = "" if test["pos_label"] is None else f" for {display_name(test['pos_label'])}"
    criterion = criterion_named(test["criterion"])
    limit = limit_in_words(test, "rates" if criterion.kind == "rate" else "values")
    return f"{criterion.title}{label} ({limit})"


def _test_table(tests: list[StoredCandidateTest]) -> TextTable:
    columns = {
        "grouping": [printable(test["grouping"]) for test in tests],
        "requirement": [_requirement(test) for test in tests],
        "gap": [decimal(test["gap"]) for test in tests],
        "ratio": [decimal(test["ratio"]) for test in tests],
        "p-value": [decimal(test["pvalue"], ".2g") for test in tests],
        "verdict": [str(test["verdict"]) for test in tests],
    }
    return TextTable.of_columns(columns, n_names=2)


def _candidate_table(candidates: list[StoredCandidate]) -> TextTable:
    """A figure is shown only beside the limit that it is held to."""
    ranked = sorted(candidates, key=lambda candidate: candidate["rank"])
    columns = {
        "parameters": [_parameters(each) for each in ranked],
        "score": [decimal(each["score"], ".4g") for each in ranked],
    }
    if ranked[0]["share_selected"] is not None:
        columns["selected"] = [decimal(each["share_selected"], ".1%") for each in ranked]
    if not math.isnan(number(ranked[0]["tolerance"])):
        columns["gap"] = [decimal(each["gap"]) for each in ranked]
        columns["at most"] = [decimal(each["tolerance"], "g") for each in ranked]
    if ranked[0]["min_ratio"] is not None:
        columns["ratio"] = [decimal(each["ratio"]) for each in ranked]
        columns["at least"] = [decimal(each["min_ratio"], "g") for each in ranked]
    columns["verdict"] = [_status(each) for each in ranked]
    columns["passed"] = ["yes" if each["passed"] else "no" for each in ranked]
    return TextTable.of_columns(columns, n_names=1)
