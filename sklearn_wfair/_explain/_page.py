"""An explanation as one document."""

import numpy as np

from sklearn_wfair._explain._format import StoredGap, explained_criterion, open_explanation
from sklearn_wfair._explain._plot import GapFeatures, gap_panel, widest_gaps
from sklearn_wfair._rendering import (
    Document,
    Section,
    Summary,
    TextTable,
    cutoff_in_words,
    decimal,
    display_name,
    in_words,
    interval,
    number,
    rows_of,
)
from sklearn_wfair.criteria import GroupCriterion

_MOST_GAPS = 6
_MOST_FEATURES = 6
_READING = (
    "A positive contribution lowers the group's value against the reference's. This describes the "
    "model, not the causes of the gap."
)
_ERRORS = (
    "The sampling error says how much a contribution would vary over other samples of people. The "
    "pairing error is the part of it that more pairs would remove."
)


def explanation_document(stored: Summary) -> Document:
    explanation = open_explanation(stored)
    criterion = explained_criterion(explanation["criterion"])
    alpha = explanation["alpha"]
    gaps = rows_of(explanation["gaps"])
    is_clear = [number(gap["pvalue"]) <= alpha for gap in gaps]

    # Gaps beyond chance come first, since a tiny group's noise is often the widest of all.
    by_width, _ = widest_gaps(explanation["table"], len(gaps), _MOST_FEATURES)
    shown = sorted(by_width, key=lambda each: not is_clear[each.position])[:_MOST_GAPS]
    sections = []
    for each in shown:
        gap = gaps[each.position]
        clear = is_clear[each.position]
        sections.append(
            Section(
                heading=f"{each.group} against {display_name(gap['reference'])}{_where(each)}",
                paragraphs=[f"{_size(each, gap, criterion, alpha)} {_source(each, clear, alpha)}"],
                tables=[_feature_table(each, has_shares=clear and not each.mostly_cancel)],
                panels=[gap_panel(each, gap["reference"], may_be_noise=not clear)],
            )
        )
    not_shown = []
    if len(gaps) > len(shown):
        not_shown.append(f"{len(gaps) - len(shown):,} narrower gaps not shown.")

    headline = f"{sum(is_clear):,} of {len(gaps):,} gap(s) beyond chance"
    finding = "That does not show that the groups are treated alike."
    if any(is_clear):
        finding = f"The widest is for {shown[0].group}{_where(shown[0])}."
    rates = in_words(criterion.measures)
    of_decision = f" for the decision {display_name(explanation['pos_label'])}"
    if cutoff := explanation["cutoff"]:
        of_decision += f" ({cutoff_in_words(cutoff, explanation['pos_label'])})"
    return Document(
        title=f"Features that carry the gap in {criterion.title}",
        scope=f"Compared: each group's {rates}{'' if criterion.needs_scores else of_decision}.",
        headline=headline,
        finding=finding,
        sections=sections,
        notes=[*not_shown, _READING, _ERRORS, *explanation["notes"]],
        options={"alpha": alpha},
        versions=explanation["versions"],
    )


def _where(each: GapFeatures) -> str:
    return "" if each.stratum == "all" else f" ({each.stratum})"


def _size(each: GapFeatures, gap: StoredGap, criterion: GroupCriterion, alpha: float) -> str:
    return (
        f"The {criterion.measure_in(each.stratum)}{_where(each)} is {gap['rate']:.3f} for "
        f"{each.group} and {gap['reference_rate']:.3f} for {display_name(gap['reference'])}, a gap "
        f"of {gap['gap']:.3f} ({100 * (1 - alpha):g}% interval: "
        f"{interval(gap['gap_low'], gap['gap_high'])})."
    )


def _source(each: GapFeatures, is_clear: bool, alpha: float) -> str:
    if not is_clear:
        return "That gap may be noise, so no feature is said to carry it."
    widen = np.flatnonzero(each.clearly_widen(alpha))
    if not len(widen):
        return "No one feature is shown to carry it."
    largest = widen[0]
    if each.shares[largest] < each.shares.max() and not each.mostly_cancel:
        return (
            f"The largest part that is beyond chance comes from {each.names[largest]} "
            f"({each.shares[largest]:.0%}). The larger ones may be noise."
        )
    if each.mostly_cancel:
        return f"The largest part comes from {each.names[largest]}, while others work against it."
    return f"The largest part comes from {each.names[largest]} ({each.shares[largest]:.0%})."


def _feature_table(each: GapFeatures, *, has_shares: bool) -> TextTable:
    def error(value: float) -> str:
        return "" if np.isnan(value) else decimal(value)

    columns = {
        "feature": each.names,
        "contribution": [f"{value:z.3f}" for value in each.contribution],
        "sampling error": [error(value) for value in each.sampling_error],
        "pairing error": [error(value) for value in each.std_error],
    }
    if has_shares:
        columns["share of gap"] = [f"{share:z.0%}" for share in each.shares]
    return TextTable.of_columns(columns, n_names=1)
