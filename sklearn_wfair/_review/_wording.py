"""The sentences that state a review's findings, for a reader who is not a statistician."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sklearn_wfair._inference import Verdict
from sklearn_wfair._rendering import (
    Name,
    StoredCutoff,
    cutoff_in_words,
    decimal,
    display_name,
    in_words,
    limit_in_words,
    number,
    printable,
    rows_of,
    share_in_words,
)
from sklearn_wfair._review._format import HiringRow, ReviewGroupRow, StoredReview, TestRow
from sklearn_wfair._review._largest_gap import what_carries_the_gap
from sklearn_wfair._subgroups import StoredFinding, sentences_for_verdict
from sklearn_wfair._test import (
    StoredResult,
    adjusted_for,
    estimates_disagree,
    group_criterion,
    is_on_scores,
    over_all_strata,
    rows_to_settle,
    sample_design,
    shared_miscalibration,
    stored_adjustment,
    violation,
)
from sklearn_wfair.criteria import criterion_named

# How many tests of each verdict get a sentence of their own.
_MOST_SENTENCES: dict[Verdict, int] = {"violated": 6, "undefined": 3, "inconclusive": 3}
_MOST_NAMED = 3
_MOST_IN_GATE = 20


@dataclass(frozen=True)
class ViewOfTest:
    """One test of an opened review: its row of the table, its own result and its groups' rows."""

    row: TestRow
    result: StoredResult
    groups: list[ReviewGroupRow]
    requirement: str

    @property
    def name(self) -> str:
        return printable(f"{self.requirement}, by {self.row['grouping']}")

    @property
    def failing_groups(self) -> list[str]:
        """The groups that are shown to be at a disadvantage."""
        failing = (row["group"] for row in self.groups if row["fails_against"] is not None)
        return list(dict.fromkeys(map(display_name, failing)))


def decision_name(review: StoredReview, label: Name) -> str:
    names = (each["name"] for each in review["decision_names"] if each["label"] == label)
    return display_name(next(names, label))


def views_of_tests(review: StoredReview) -> list[ViewOfTest]:
    rows = rows_of(review["table"])
    groups: list[list[ReviewGroupRow]] = [[] for _ in rows]
    for group in rows_of(review["groups"]):
        groups[group["test"]].append(group)
    on_decisions = _on_decisions(review)
    several_labels = len({str(row["pos_label"]) for row in on_decisions}) > 1
    several_classes = len({str(row["pos_label"]) for row in rows if row not in on_decisions}) > 1
    several_thresholds = len({row["threshold"] for row in on_decisions}) > 1

    views = []
    for row, result, own in zip(rows, review["results"], groups, strict=True):
        name = decision_name(review, row["pos_label"])
        result = {**result, "options": {**result["options"], "decision_name": name}}
        on_scores = is_on_scores(result)
        qualifiers = []
        if group_criterion(result):
            qualifiers.append(limit_in_words(row, "values" if on_scores else "rates"))
        if stored_adjustment(result):
            qualifiers.append("adjusted")
        if several_labels and not on_scores:
            qualifiers.append(f"decision {name}")
        if several_classes and on_scores:
            qualifiers.append(f"class {display_name(row['pos_label'])}")
        if several_thresholds and not on_scores:
            qualifiers.append(f"threshold {row['threshold']:g}")
        title = criterion_named(row["criterion"]).title
        title = title[0].upper() + title[1:]
        requirement = f"{title} ({', '.join(qualifiers)})" if qualifiers else title
        views.append(ViewOfTest(row, result, own, requirement))
    return views


def _on_decisions(review: StoredReview) -> list[TestRow]:
    rows = rows_of(review["table"])
    return [row for row in rows if not criterion_named(row["criterion"]).needs_scores]


def headline(review: StoredReview) -> str:
    verdicts = review["table"]["verdict"]
    tests = f"{len(verdicts)} tests" if len(verdicts) > 1 else "1 test"
    if review["verdict"] == "undefined":
        return "No test could be carried out, which says nothing about fairness."
    if review["verdict"] == "violated":
        n_violated = verdicts.count("violated")
        text = f"The model fails {n_violated} of {tests}, by more than chance explains."
    elif review["verdict"] == "satisfied":
        text = (
            f"The model is shown to meet every requirement ({tests}). This covers only these "
            "requirements, these groups and data like these."
        )
    else:
        n_unshown = len(verdicts) - verdicts.count("satisfied")
        text = (
            f"No violation was detected, but {n_unshown} of {tests} could not show that the model "
            "meets the requirement. That is not evidence of fairness."
        )
    return text + _share_covered(review) + _breach_elsewhere(review)


def _share_covered(review: StoredReview) -> str:
    shares = [share for share in review["table"]["share_covered"] if share]
    if not shares or min(shares) == 1:
        return ""
    least = share_in_words(min(shares))
    if least == share_in_words(max(shares)):
        return f" The verdict covers {least} of the people."
    return f" Each test that was carried out covers at least {least} of the people it is about."


def _breach_elsewhere(review: StoredReview) -> str:
    """A pointer to groups that no requirement names, and that are shown to fall short."""
    if review["verdict"] == "violated":
        return ""
    subgroups = review["subgroups"]
    has_breach = subgroups is not None and any(subgroups["table"]["breaks_requirement"])
    if not has_breach and not any(row["shown_outside"] for row in _untested_outside(review)):
        return ""
    return " But a subgroup that no requirement names differs by more than the limit: see below."


def scope(review: StoredReview) -> str:
    """What is compared, and on how many rows."""
    rows = _on_decisions(review)
    compared = []
    if rows:
        labels = dict.fromkeys(decision_name(review, row["pos_label"]) for row in rows)
        cuts = [score_in_words(review, row) for row in rows if row["threshold"] is not None]
        where = f" ({'; '.join(dict.fromkeys(cuts))})" if cuts else ""
        compared.append(f"rates for the decision {in_words(list(labels))}{where}")
    if len(rows) < len(review["results"]):
        compared.append("the model's scores")
    first = review["results"][0]
    n_rows = first["n_samples"] + first["n_omitted"]
    design = sample_design(first)
    return f"Compared: {' and '.join(compared)}, on {n_rows:,} rows. {design}".strip()


def cutoff_of(review: StoredReview, row: TestRow | HiringRow) -> StoredCutoff | None:
    """The cut-off behind a row of a table, if the release that stored it stated one."""
    for test, result in zip(rows_of(review["table"]), review["results"], strict=True):
        if (test["pos_label"], test["threshold"]) == (row["pos_label"], row["threshold"]):
            return result["cutoff"]
    return None


def score_in_words(review: StoredReview, row: TestRow | HiringRow) -> str:
    if cutoff := cutoff_of(review, row):
        return cutoff_in_words(cutoff, row["pos_label"])
    return f"a score {'below' if row['selects_low'] else 'above'} {number(row['threshold']):g}"


def verdict_sentences(views: list[ViewOfTest]) -> list[tuple[str, str]]:
    """Plain sentences, the most serious first, each with the verdict that it reports."""
    sentences: list[tuple[str, str]] = []
    for verdict, most in _MOST_SENTENCES.items():
        own = [view for view in views if view.row["verdict"] == verdict]
        if verdict == "violated":
            own.sort(key=_severity, reverse=True)
        sentences += [(verdict, about_test(view)) for view in own[:most]]
        if len(own) > most:
            sentences.append((verdict, f"{len(own) - most} more, as the grid of tests shows."))
    if satisfied := [view.name for view in views if view.row["verdict"] == "satisfied"]:
        names = "; ".join(satisfied[:_MOST_NAMED])
        n_more = len(satisfied) - _MOST_NAMED
        sentences.append(
            ("satisfied", f"{names}; and {n_more} more." if n_more > 0 else f"{names}.")
        )

    return sentences


def remarks(review: StoredReview, views: list[ViewOfTest]) -> list[str]:
    """What stands beside the verdict: who is not covered, subgroups, and what carries a gap."""
    sentences = []
    # Codes such as 0 and 1 mean nothing without their attribute.
    excluded = [
        display_name(name)
        if isinstance(name, str)
        else f"{printable(view.row['grouping'])} = {display_name(name)}"
        for view in views
        for name in view.result["excluded_groups"]
    ]
    if excluded:
        names = in_words(list(dict.fromkeys(excluded)))
        sentences.append(f"Not covered, for having too few rows: {names}.")
    sentences += [text.strip() for view in views if (text := shared_miscalibration(view.result))][
        :1
    ]
    sentences += [
        f"{view.name}:{text}" for view in views[:_MOST_NAMED] if (text := adjusted_for(view.result))
    ]
    for view in views[:_MOST_NAMED]:
        if (text := over_all_strata(view.result)) and text not in about_test(view):
            sentences.append(f"{view.name}: {text}")
    sentences += _about_untested_categories(review)
    findings = _new_subgroups(review, views)
    sentences += sentences_for_verdict(findings, partial(decision_name, review))
    if explanation := review["explanation"]:
        sentences.append(what_carries_the_gap(explanation, views[explanation["test"]].result))
    return sentences


def _new_subgroups(review: StoredReview, views: list[ViewOfTest]) -> list[StoredFinding]:
    """The search's findings, without those that are just a group of a violated test."""
    if review["subgroups"] is None:
        return []
    reported = [
        (view.row["criterion"], {view.row["grouping"]: row["group"]})
        for view in views
        if view.row["verdict"] == "violated"
        for row in view.groups
        if row["verdict"] in ("violated", "reference")
    ]
    return [
        finding
        for finding in rows_of(review["subgroups"]["table"])
        if (finding["criterion"], finding["conditions"]) not in reported
    ]


def _severity(view: ViewOfTest) -> tuple[bool, float]:
    """Gaps in rates come first, the widest leading. Gaps in scores have units of their own."""
    return not is_on_scores(view.result), float(np.nan_to_num(number(view.row["gap"])))


def _untested_outside(review: StoredReview) -> list[HiringRow]:
    """The categories that are outside the limit, in groupings that no test of parity covers."""
    tested = {
        frozenset(row["grouping"].split(" / "))
        for row in rows_of(review["table"])
        if row["criterion"] == "demographic_parity"
    }
    return [
        row
        for row in rows_of(review["hiring_table"])
        if (row["outside_limit"] or row["shown_outside"])
        and frozenset(row["grouping"].split(" / ")) not in tested
    ]


def _about_untested_categories(review: StoredReview) -> list[str]:
    outside = _untested_outside(review)
    # Where the tests already fail, a list of their intersections would only repeat them.
    if not outside or review["verdict"] == "violated":
        return []
    shown = [row for row in outside if row["shown_outside"]]
    rows = sorted(shown or outside, key=lambda row: number(row["impact_ratio"]))
    names = [
        f"{display_name(row['category'])} (impact ratio {decimal(row['impact_ratio'], '.2f')}, "
        f"{row['n_assessed']:,} people)"
        for row in rows
    ]
    evidence = "by more than chance explains" if shown else "though chance could explain that"
    return [
        f"Outside the limit in the table of selection rates, {evidence}: "
        f"{in_words(names, _MOST_NAMED)}. No requirement covers that grouping, so the verdict "
        "does not."
    ]


def about_test(view: ViewOfTest) -> str:
    return f"{view.name}. {_finding(view)}"


def _finding(view: ViewOfTest) -> str:
    result = view.result
    if view.row["verdict"] == "violated":
        return violation(result, view.groups)
    if result["obstacles"]:
        return result["obstacles"][0]
    if view.row["verdict"] == "undefined" or not view.row["is_tested"]:
        return "Too few rows could be compared; see the notes."
    if result["equivalence_pvalue"] is None:
        return "No gap was detected, but only a tolerance can be shown to be met."
    if disagreement := estimates_disagree(result):
        return disagreement.strip()
    unsettled = [row for row in view.groups if row["verdict"] == "inconclusive"]
    if not unsettled:
        return "The gaps are not shown to be within the tolerance; see the notes."
    needs = []
    assumption = ""
    for row in sorted(unsettled, key=lambda row: row["n"]):
        needed = rows_to_settle(row, row["n"])
        advice = ""
        if needed:
            advice = f"; it would take {needed}"
            assumption = " Such estimates assume that all groups grow alike."
        where = "" if row["stratum"] == "all" else f" where {row['stratum']}"
        rows = "1 row" if row["n"] == 1 else f"{row['n']:,} rows"
        needs.append(f"{display_name(row['group'])}{where} ({rows}{advice})")
    return f"The data cannot tell for {in_words(needs, 2)}.{_small_reference(view)}{assumption}"


def _small_reference(view: ViewOfTest) -> str:
    """More rows of an unsettled group hardly help if it is over twice its reference's size."""
    references = {row["stratum"]: row for row in view.groups if row["verdict"] == "reference"}
    for row in view.groups:
        reference = references.get(row["stratum"])
        if row["verdict"] == "inconclusive" and reference and reference["n"] < row["n"] / 2:
            return (
                f" More rows of {display_name(reference['group'])} would help most: that group "
                f"sets the standard, and has only {reference['n']:,}."
            )
    return ""


def gate_failures(review: StoredReview, tests: list[int]) -> list[str]:
    """A line for each of these tests, for an assertion's message."""
    views = views_of_tests(review)
    lines = []
    for view in (views[test] for test in tests):
        line = f"{view.row['verdict']} [{view.row['criterion']}]: {about_test(view)}"
        if view.failing_groups:
            line += f" Failing groups: {in_words(view.failing_groups, _MOST_IN_GATE)}."
        lines.append(line)
    return lines
