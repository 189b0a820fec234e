"""A subgroup search's findings in sentences, as a table and as one document."""

from collections.abc import Callable

from sklearn_wfair._rendering import (
    Document,
    Name,
    Section,
    Summary,
    TextTable,
    beside_limit,
    decimal,
    display_name,
    in_words,
    limit_in_words,
    number,
    rows_of,
)
from sklearn_wfair._subgroups._format import (
    BrokenRequirement,
    StoredFinding,
    StoredSubgroupSearch,
    open_subgroup_search,
)
from sklearn_wfair._subgroups._plot import conditions_in_words, subgroup_panel
from sklearn_wfair.criteria import GROUP_CRITERIA

_METHOD = (
    "Each subgroup's rate is compared with everyone else's by a likelihood ratio. Its p-value is "
    "the share of simulated fair tables in which any subgroup scores as high, which corrects for "
    "the search. A further finding is listed only if it stands without the rows of earlier ones."
)
CAUTION = (
    "A finding is a real difference from everyone else, whatever the tolerance. Its size tends to "
    "be overstated, because it was picked for being extreme."
)
_MOST_BESIDE_VERDICT = 3
# A prediction nearer than this to the rate would look like agreement.
_VISIBLE_DIFFERENCE = 0.01


def subgroup_document(stored: Summary) -> Document:
    search = open_subgroup_search(stored)
    headline, finding = headline_and_finding(search)
    sections = []
    if search["table"]["n"]:
        table = subgroup_table(search)
        panel = subgroup_panel(search["table"])
        sections.append(Section("Findings", [CAUTION], [table], panels=[panel]))
    sections.append(Section("Method", [_METHOD], page_only=True))
    return Document(
        title="Subgroup search",
        headline=headline,
        finding=finding,
        sections=sections,
        notes=search["notes"],
        options={"alpha": search["alpha"]},
        versions=search["versions"],
    )


def finding_in_words(finding: StoredFinding, decision: str) -> str:
    """One or more sentences, of which the first lacks its opening words."""
    label = display_name(finding["pos_label"])
    threshold = finding["threshold"]
    at_threshold = "" if threshold is None else f" (threshold {number(threshold):g})"
    sentences = [
        f"where {in_words(conditions_in_words(finding['conditions']))} ({finding['n']:,} rows), "
        f"the {finding['measure']} for the decision {decision}{at_threshold} is "
        f"{finding['rate']:.3f}, against {finding['rest_rate']:.3f} for everyone else."
    ]
    if finding["requirement"] is not None:
        sentences.append(_breach_in_words(finding["rate"], finding["requirement"]))
    if len(finding["conditions"]) > 1 and finding["is_explained"] is not None:
        expected = decimal(finding["expected_rate"])
        if finding["is_explained"]:
            sentences.append(
                f"The separate effects of its conditions would give {expected}, which is close "
                "enough to explain that."
            )
        elif abs(number(finding["expected_rate"]) - finding["rate"]) < _VISIBLE_DIFFERENCE:
            # Quoting two rates that look alike would seem to contradict the finding.
            sentences.append(
                "Its single conditions do not explain that: each alters the effect of the rest."
            )
        else:
            sentences.append(
                f"Its conditions do not explain that: taken one by one, they predict {expected}."
            )
    if finding["base_rate"] is not None:
        sentences.append(
            f"Its base rate (the share whose true class is {label}) is "
            f"{finding['base_rate']:.3f}, against {decimal(finding['rest_base_rate'])}."
        )
    return " ".join(sentences)


def _limit(requirement: BrokenRequirement) -> str:
    return limit_in_words({**requirement, "reference": None})


def _breach_in_words(rate: float, requirement: BrokenRequirement) -> str:
    compared = requirement["compared_rate"]
    if requirement["min_ratio"]:
        size = f"a ratio of {min(rate, compared) / max(rate, compared):.2f}"
    else:
        size = f"a gap of {abs(rate - compared):.3f}"
    opening = "That is"
    if requirement["reference"] is not None:
        opening = f"Against {display_name(requirement['reference'])} ({compared:.3f}), that is"
    return (
        f"{opening} {size}, which breaks the limit ({_limit(requirement)}) by more than "
        "chance explains."
    )


def sentences_for_verdict(
    findings: list[StoredFinding], name_decision: Callable[[Name], str]
) -> list[str]:
    """What must stand beside a review's verdict: the subgroups that break a requirement.

    If there is none, it is the strongest finding, if any.
    """

    def described(finding: StoredFinding) -> str:
        return finding_in_words(finding, name_decision(finding["pos_label"]))

    breaking = [finding for finding in findings if finding["breaks_requirement"]]
    if not breaking:
        return [f"The subgroup that stands out most: {described(each)}" for each in findings[:1]]
    sentences = [
        f"{_who_is_behind(finding)}: {described(finding)}"
        for finding in breaking[:_MOST_BESIDE_VERDICT]
    ]
    if n_more := len(breaking) - len(sentences):
        sentences.append(f"{n_more} more subgroup(s) differ by more than a requirement allows.")
    return sentences


def _who_is_behind(finding: StoredFinding) -> str:
    """A subgroup can break a limit by falling behind, or by leaving the others behind."""
    requirement = finding["requirement"]
    assert requirement is not None
    is_higher = finding["rate"] > requirement["compared_rate"]
    if is_higher == GROUP_CRITERIA[finding["criterion"]].higher_is_worse:
        return "A subgroup is behind by more than a requirement allows"
    reference = requirement["reference"]
    others = "everyone else" if reference is None else display_name(reference)
    return f"A subgroup is ahead of {others} by more than a requirement allows"


def headline_and_finding(search: StoredSubgroupSearch) -> tuple[str, str]:
    findings = rows_of(search["table"])
    n_searched = search["n_candidates"]
    if search["pvalue"] is None:
        return "Not searched", "No subgroup could be searched, which says nothing about fairness."
    if findings:
        strongest = finding_in_words(findings[0], display_name(findings[0]["pos_label"]))
        return (
            f"{len(findings)} distinct finding(s) among {n_searched:,} subgroups",
            f"The strongest: {strongest}",
        )
    pvalue = beside_limit(search["pvalue"], search["alpha"])
    return "No finding", (
        f"None of {n_searched:,} subgroups differs from the rest by more than chance explains "
        f"(p = {pvalue}). That does not show that none differs."
    )


def subgroup_table(search: StoredSubgroupSearch, most: int | None = None) -> TextTable:
    """The first ``most`` findings, and every one that breaks a requirement."""
    findings = rows_of(search["table"])
    shown = [
        finding
        for rank, finding in enumerate(findings)
        if most is None or rank < most or finding["breaks_requirement"]
    ]
    has_several_labels = len({str(finding["pos_label"]) for finding in findings}) > 1
    has_several_thresholds = len({finding["threshold"] for finding in findings}) > 1

    def measure(finding: StoredFinding) -> str:
        text = finding["measure"]
        if has_several_labels:
            text += f" for the decision {display_name(finding['pos_label'])}"
        if has_several_thresholds:
            text += f" at {number(finding['threshold']):g}"
        return text

    columns = {
        "subgroup": [", ".join(conditions_in_words(each["conditions"])) for each in shown],
        "measure": [measure(each) for each in shown],
        "rows": [f"{each['n']:,}" for each in shown],
        "rate": [decimal(each["rate"]) for each in shown],
        "the rest": [decimal(each["rest_rate"]) for each in shown],
        "p-value": [f"{each['pvalue']:.3g}" for each in shown],
    }
    optional = {
        "base rate": [_base_rate(each) for each in shown],
        "single conditions": [_explained(each) for each in shown],
        "breaks": [
            "" if each["requirement"] is None else _limit(each["requirement"]) for each in shown
        ],
    }
    columns |= {name: entries for name, entries in optional.items() if any(entries)}
    return TextTable.of_columns(columns, n_names=2, n_hidden=len(findings) - len(shown))


def _base_rate(finding: StoredFinding) -> str:
    return "" if finding["base_rate"] is None else decimal(finding["base_rate"])


def _explained(finding: StoredFinding) -> str:
    if len(finding["conditions"]) == 1 or finding["is_explained"] is None:
        return ""
    return "can explain it" if finding["is_explained"] else "do not explain it"
