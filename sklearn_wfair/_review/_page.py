"""A review as text, as one page, and in a notebook."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from sklearn_wfair._rendering import (
    Columns,
    Document,
    Panel,
    Section,
    Summary,
    TextTable,
    beside_limit,
    decimal,
    display_name,
    in_words,
    interval,
    printable,
    rows_of,
)
from sklearn_wfair._review._format import HiringRow, StoredReview, open_review
from sklearn_wfair._review._largest_gap import review_explanation_panels
from sklearn_wfair._review._performance_page import performance_sections
from sklearn_wfair._review._plot import against_reference, review_panels
from sklearn_wfair._review._wording import (
    ViewOfTest,
    cutoff_of,
    decision_name,
    headline,
    remarks,
    scope,
    score_in_words,
    verdict_sentences,
    views_of_tests,
)
from sklearn_wfair._subgroups import CAUTION, subgroup_table
from sklearn_wfair._test import (
    PAPER,
    ROWS_TO_SETTLE,
    about_probabilities,
    adjustment_sections,
    assumptions,
    band_tables,
    confidence,
    coverage,
    detail_sections,
    effective_size,
    group_criterion,
    has_probabilities,
    known_sections,
    main_table,
    method,
    null_hypothesis,
    observed_gap,
    rows_to_settle,
    sample_design,
)

_MOST_GROUPS = 200
_MOST_SUBGROUPS = 10
_MOST_IN_GRID = 4


def review_document(stored: Summary) -> Document:
    review = open_review(stored)
    views = views_of_tests(review)
    sections = [
        Section("", tables=[_table_of_tests(views)], text_only=True),
        _grid(views),
        *_plots("Each group against its reference", list(review_panels(views).values())),
        *_probability_sections(views),
        *(each for view in views for each in known_sections(view.result, view.name)),
        *(each for view in views for each in adjustment_sections(view.result, view.name)),
    ]
    on_page = [
        *_score_sections(review, views),
        *_plots(
            "What carries the largest gap",
            review_explanation_panels(review["explanation"]),
            "Each bar is how much of the gap would close if the group had the reference group's "
            "values of that feature. It describes the model, not causes.",
        ),
        *_subgroup_sections(review),
        *_hiring_sections(review),
        *_unknown_sections(review),
        *_detail_sections(review, views),
        _method_section(review),
    ]
    return Document(
        title="Fairness review",
        scope=scope(review),
        headline=f"Verdict: {review['verdict']}",
        finding=headline(review),
        tone=review["verdict"],
        verdicts=verdict_sentences(views),
        sentences=remarks(review, views),
        sections=[*sections, *(replace(section, page_only=True) for section in on_page)],
        notes=review["notes"],
        options=review["options"],
        versions=review["versions"],
        many_plots=True,
    )


def _plots(heading: str, panels: list[Panel], aside: str = "") -> list[Section]:
    return [Section(heading, panels=panels, aside=aside)] if panels else []


def _table_of_tests(views: list[ViewOfTest]) -> TextTable:
    columns = {
        "grouping": [printable(view.row["grouping"]) for view in views],
        "requirement": [view.requirement for view in views],
        "gap": [decimal(observed_gap(view.result)[0]) for view in views],
        "ratio": [decimal(observed_gap(view.result)[1]) for view in views],
        "p-value": [decimal(view.row["pvalue"], ".2g") for view in views],
        "verdict": [str(view.row["verdict"]) for view in views],
    }
    return TextTable.of_columns(columns, 2)


def _grid(views: list[ViewOfTest]) -> Section:
    """Attributes by requirements, with the failing groups named in each cell."""
    groupings = list(dict.fromkeys(view.row["grouping"] for view in views))
    header = ["attribute", *dict.fromkeys(view.requirement for view in views)]
    rows = [[grouping] + ["not tested"] * (len(header) - 1) for grouping in groupings]
    failing = {}
    for view in views:
        row = groupings.index(view.row["grouping"])
        column = header.index(view.requirement)
        rows[row][column] = view.row["verdict"]
        failing[row, column] = in_words(view.failing_groups, _MOST_IN_GRID)
    aside = (
        '"Violated": the gap is beyond the requirement, by more than chance explains; the groups '
        'shown to fail are named. "Satisfied": the gap is shown to be within it. "Inconclusive": '
        "the data cannot tell, which is not a pass."
    )
    table = TextTable(header, rows, n_names=1, remarks=failing)
    return Section("Every test", tables=[table], aside=aside, page_only=True)


def _probability_sections(views: list[ViewOfTest]) -> list[Section]:
    """Both estimates for each test whose groups are probabilities, after what they assume."""
    views = [view for view in views if has_probabilities(view.result)]
    if not views:
        return []
    (_, assumed), _ = about_probabilities(views[0].result)
    sections = [Section("Groups known only as probabilities", [assumed])]
    explained = set()
    for view in views:
        _, (_, information) = about_probabilities(view.result)
        paragraphs = [] if view.row["grouping"] in explained else [information]
        explained.add(view.row["grouping"])

        # The result's own table, with the verdicts that allow for the number of tests.
        result = view.result.copy()
        result["by_group"] = Columns(result["by_group"])
        result["by_group"]["verdict"] = [row["verdict"] for row in view.groups]
        sections.append(Section(view.name, paragraphs, [main_table(result)]))
    return sections


def _score_sections(review: StoredReview, views: list[ViewOfTest]) -> list[Section]:
    sections = [each for view in views for each in detail_sections(view.name, view.result)]
    sections += [
        Section(f"Low, middle and high scores: {view.name}", tables=tables)
        for view in views
        if (tables := band_tables(view.result))
    ]
    if stored := review["performance"]:
        alpha = review["options"]["alpha"]
        sections += performance_sections(stored["table"], stored["curves"], alpha)
    return sections


def _subgroup_sections(review: StoredReview) -> list[Section]:
    search = review["subgroups"]
    if search is None:
        return []
    table = subgroup_table(search, _MOST_SUBGROUPS)
    if table.rows:
        aside = (
            "Combinations of up to three attributes, and ranges of numbers, that differ from "
            f"everyone else. {CAUTION} Findings do not enter the verdict."
        )
        return [Section("Subgroups", tables=[table], aside=aside)]
    text = (
        "No combination of up to three attributes differs from everyone else by more than chance "
        "explains. That does not show that none differs."
    )
    if search["pvalue"] is None:
        text = "No subgroup was large enough to be searched."
    return [Section("Subgroups", [text])]


def _hiring_sections(review: StoredReview) -> list[Section]:
    tables = [
        Section(heading, tables=[table], aside=unknown, is_subsection=True)
        for heading, unknown, table in _hiring_tables(review)
    ]
    aside = (
        "The impact ratio is a category's rate over the highest rate. These are the observed "
        "figures, laid out as in bias audits under New York City's Local Law 144. They are not a "
        "finding of compliance with that law or any other."
    )
    if review["options"].get("min_group_size"):
        aside += " A category is excluded if it has too few people."
    return [Section("Selection rates and impact ratios", aside=aside), *tables] if tables else []


def _unknown_sections(review: StoredReview) -> list[Section]:
    counts = list(review["unknown"].items())
    if not review["hiring_table"]["category"] and not any(review["unknown"].values()):
        return []
    if review["n_unknown"] is not None and len(counts) > 1:
        counts.append(("any of these", review["n_unknown"]))
    table = TextTable(["attribute", "people"], [[name, f"{n:,}"] for name, n in counts], n_names=1)
    return [Section("People whose category is unknown", tables=[table])]


def _detail_sections(review: StoredReview, views: list[ViewOfTest]) -> list[Section]:
    aside = (
        "Differences and ratios are against the reference group. A group's verdict is against "
        f"every group that the requirement compares it with. {ROWS_TO_SETTLE}"
    )
    sections = [Section("Details", aside=aside)]
    for view in views:
        result = view.result
        tested = f"Tested: {null_hypothesis(result)}{coverage(result)}"
        if sample_design(result):
            tested += effective_size(result)
        if view.row["pvalue"] is not None:
            bound = "at most " if result["pvalue_is_bound"] else ""
            corrected = beside_limit(view.row["pvalue"], review["options"]["alpha"])
            tested += f" Corrected p-value: {bound}{corrected}."
        sections.append(
            Section(
                view.name,
                tables=[_group_table(view)],
                aside=tested,
                verdict=view.row["verdict"],
                is_subsection=True,
            )
        )
    return sections


def _method_section(review: StoredReview) -> Section:
    methods = " For other tests here: ".join(dict.fromkeys(map(method, review["results"])))
    paragraph = (
        f"The tests build on the Wasserstein projection test ({PAPER}). {methods} The p-values "
        "have Holm's correction, so that a model which meets every requirement is called "
        f'"violated" anywhere in this review with a chance of about {review["options"]["alpha"]}. '
        f"{assumptions(review['results'][0])}"
    )
    return Section("Method", [paragraph], page_only=True)


def _group_table(view: ViewOfTest) -> TextTable:
    criterion = group_criterion(view.result)
    if criterion is None:
        return main_table(view.result)
    rows = view.groups
    if len(rows) > _MOST_GROUPS:
        rows = sorted(rows, key=lambda row: row["verdict"] != "violated")[:_MOST_GROUPS]

    columns = {}
    if len({row["stratum"] for row in rows}) > 1:
        columns["stratum"] = [display_name(row["stratum"]) for row in rows]
    columns["group"] = [display_name(row["group"]) for row in rows]
    n_names = len(columns)
    columns["verdict"] = [row["verdict"] for row in rows]
    if any(row["fails_against"] not in (None, row["reference"]) for row in rows):
        partners = (row["fails_against"] for row in rows)
        columns["fails against"] = ["" if each is None else display_name(each) for each in partners]
    columns["rows"] = [f"{row['n']:,}" for row in rows]
    if sample_design(view.result):
        columns["effective rows"] = [decimal(row["n_effective"], ",.0f") for row in rows]
    heading = criterion.measures[0] if criterion.needs_scores else "rate"
    if has_probabilities(view.result):
        heading = "regression rate"
    columns[heading] = [decimal(row["rate"]) for row in rows]
    measure = "ratio" if view.row["min_ratio"] else "difference"
    figures = [against_reference(row, measure) for row in rows]
    columns[measure] = ["" if value is None else decimal(value) for value, _, _ in figures]
    columns[f"{confidence(view.result)} interval"] = [
        "" if low is None else interval(low, high) for _, low, high in figures
    ]
    if any(row["rows_needed"] is not None for row in rows):
        columns["rows to settle"] = [rows_to_settle(row, row["n"]) for row in rows]
    return TextTable.of_columns(columns, n_names, len(view.groups) - len(rows))


def _hiring_tables(review: StoredReview) -> list[tuple[str, str, TextTable]]:
    """For each decision, threshold and grouping: a heading, a line on the unknown, and a table."""
    is_weighted = any(result["design"]["kish_size"] is not None for result in review["results"])
    tables = []
    for _, block in groupby(rows_of(review["hiring_table"]), _hiring_block):
        rows = list(block)
        first = rows[0]
        selected = f"the decision {decision_name(review, first['pos_label'])}"
        if first["threshold"] is not None:
            selected = score_in_words(review, first)
        columns = {
            "category": [display_name(row["category"]) for row in rows],
            "assessed": [f"{row['n_assessed']:,}" for row in rows],
            "selected": [f"{row['n_selected']:,}" for row in rows],
        }
        if is_weighted:
            columns["their share"] = [
                decimal(row["n_selected"] / row["n_assessed"]) for row in rows
            ]
        cutoff = cutoff_of(review, first)
        # That is the law's term for the share above the median.
        rate = "scoring rate" if cutoff and cutoff["chosen_by"] == "median" else "rate"
        columns[f"weighted {rate}" if is_weighted else rate] = [
            decimal(row["rate"]) for row in rows
        ]
        columns["impact ratio"] = [
            "excluded" if row["excluded"] else decimal(row["impact_ratio"]) for row in rows
        ]
        if any(map(_mark, rows)):
            columns["against the limit"] = [_mark(row) for row in rows]
        unknown = ""
        if first["n_unknown"]:
            unknown = f"Not in this table, for an unknown category: {first['n_unknown']:,} people."
        tables.append(
            (f"By {first['grouping']}: {selected}", unknown, TextTable.of_columns(columns, 1))
        )
    return tables


def _hiring_block(row: HiringRow) -> tuple[Any, ...]:
    return row["pos_label"], row["threshold"], row["grouping"]


def _mark(row: HiringRow) -> str:
    if row["shown_outside"]:
        return "✗ outside"
    return "outside; may be chance" if row["outside_limit"] else ""
