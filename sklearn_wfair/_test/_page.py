"""One test's result as a document."""

from sklearn_wfair._rendering import Document, Section, Summary
from sklearn_wfair._test import _wording
from sklearn_wfair._test._adjustment import adjustment_sections, stored_adjustment
from sklearn_wfair._test._format import StoredResult, open_result
from sklearn_wfair._test._known_rows import has_known, known_sections
from sklearn_wfair._test._plot import panels
from sklearn_wfair._test._score_bands import band_tables
from sklearn_wfair._test._text_tables import main_table, pairwise_table

PAPER = (
    "Si, Murthy, Blanchet and Nguyen, “Testing Group Fairness via Optimal Transport Projections”, "
    "ICML 2021"
)
ROWS_TO_SETTLE = (
    "The rows to settle are how many of the group would give a verdict if all groups grew alike. "
    "That depends steeply on the true gap, so it is very uncertain."
)
_TEXT_ROWS = 16


def result_document(summary: Summary) -> Document:
    result = open_result(summary)
    sections = [
        Section("", tables=[main_table(result, _TEXT_ROWS)], text_only=True),
        _main_section(result),
        *adjustment_sections(result),
        *known_sections(result),
        Section("Low, middle and high scores", tables=band_tables(result)),
        _pairwise_section(result),
        Section("Plots", panels=list(panels(result).values()), page_only=True),
    ]
    return Document(
        title=_wording.title(result),
        scope=_wording.what_is_compared(result),
        headline=f"Verdict: {result['verdict']}",
        finding=_wording.verdict(result),
        tone=result["verdict"],
        facts=_wording.findings(result),
        sections=[
            *(each for each in sections if each.panels or any(table.rows for table in each.tables)),
            _method_section(result),
        ],
        notes=result["notes"],
        options=result["options"],
        versions=result["versions"],
    )


def _main_section(result: StoredResult) -> Section:
    table = main_table(result, on_page=True)
    if result["pairwise"] is None:
        return Section("Moments", tables=[table], page_only=True)
    aside = "Each verdict is against the reference group."
    if result["options"]["reference"] is None:
        aside = (
            'A group is "violated" if it is shown to be too far behind another, and "satisfied" '
            "only if it is shown not to be."
        )
    if "after repair" in table.header:
        aside = (
            f"A row is selected when it gets the decision {_wording.decision(result)}. "
            '"After repair" is the group\'s rate after the cheapest change that meets the '
            f"criterion; it is not a recommendation. {aside}"
        )
    return Section("Groups", tables=[table], aside=aside, page_only=True)


def _pairwise_section(result: StoredResult) -> Section:
    aside = (
        f"The {_wording.confidence(result)} intervals hold together, and the p-values, which test "
        "for equality, are corrected for the number of pairs. The detectable gap is the true "
        f"difference that a sample of this size would find four times in five. {ROWS_TO_SETTLE}"
    )
    if _wording.has_probabilities(result):
        aside += " Differences and ratios here are the regression's."
    tables = [pairwise_table(result)]
    return Section("Against the reference group", tables=tables, aside=aside, page_only=True)


def _method_section(result: StoredResult) -> Section:
    source = (
        "The statistic is the least total distance that rows would have to move, across the "
        f"decision boundary, for this sample to meet the criterion. See {PAPER}."
    )
    if (
        _wording.is_on_scores(result)
        or _wording.has_probabilities(result)
        or stored_adjustment(result)
        or has_known(result)
    ):
        source = f"This test extends, but is not part of, the method of {PAPER}."
    paragraph = f"{source} {_wording.method(result)} {assumptions(result)}"
    return Section("Method", [paragraph], page_only=True)


def assumptions(result: StoredResult) -> str:
    units = "Rows" if result["design"]["n_clusters"] is None else "Clusters"
    return (
        f"{units} are taken to be independent, and unseen in training. The result describes a "
        "model on data: it shows neither a cause nor compliance with any law."
    )
