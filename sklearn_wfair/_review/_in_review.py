"""The sentence and the plot in which a review explains its largest gap."""

import numpy as np

from sklearn_wfair._explain import N_FEATURES, ReviewExplanation, gap_panel, widest_gaps
from sklearn_wfair._rendering import Panel, in_words
from sklearn_wfair._test import StoredResult, group_in_sentence
from sklearn_wfair.criteria import rate_criterion, read_criterion

_MOST_NAMED = 3
# A feature with less of the gap than this is not worth naming.
_LEAST_SHARE = 0.05


def what_carries_the_gap(explanation: ReviewExplanation, result: StoredResult) -> str:
    """``result`` is the opened result of the explained test."""
    table = explanation["table"]
    (features,), _ = widest_gaps(table, 1, len(table["feature"]))
    options = result["options"]
    criterion = rate_criterion(read_criterion(options["criterion"]), "An explanation")
    group = group_in_sentence(result, table["group"][0])
    reference = group_in_sentence(result, explanation["reference"])
    gap = (
        f"The gap of {abs(features.gap):.3f} in {criterion.measure_in(features.stratum)} for "
        f"{group} against {reference}"
    )
    if explanation.get("may_be_noise"):
        return f"{gap} is the clearest, but may be noise. No feature is said to carry it."

    is_named = features.clearly_widen(options["alpha"]) & (features.shares > _LEAST_SHARE)
    names = []
    for position in np.flatnonzero(is_named)[:_MOST_NAMED]:
        share = "" if features.mostly_cancel else f" ({features.shares[position]:.0%})"
        names.append(features.names[position] + share)
    against = ", while other features work against it" if features.mostly_cancel else ""
    return (
        f"{gap} is carried mostly by {in_words(names) or 'no one feature'}{against}. That "
        "describes the model, not causes."
    )


def review_explanation_panels(explanation: ReviewExplanation | None) -> list[Panel]:
    """The plot of the explained gap, unless there is none or it may be noise."""
    if explanation is None or explanation.get("may_be_noise"):
        return []
    (features,), _ = widest_gaps(explanation["table"], 1, N_FEATURES)
    return [gap_panel(features, explanation["reference"])]
