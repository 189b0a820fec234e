"""What carries a review's largest gap, and the sentence and plot that say so."""

from collections import Counter
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._explain import (
    N_FEATURES,
    ReviewExplanation,
    explain_gaps,
    explained_criterion,
    gap_panel,
    plan_gaps,
    predictions_per_pair,
    widest_gaps,
)
from sklearn_wfair._measure import Measurement, ModelPredictions
from sklearn_wfair._rendering import Panel, cutoff_condition, in_words
from sklearn_wfair._test import StoredResult, group_in_sentence
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import is_mean

# Enough to rank the features. explain_gap's default gives smaller errors.
_N_PAIRS = 1000
# A wide X gets fewer pairs, so that the model predicts at most about this many mixed rows. With
# fewer pairs than the least, the features could not be ranked at all.
_MOST_PREDICTIONS = 30_000
_FEWEST_PAIRS = 100
_MOST_NAMED = 3
# A feature with less of the gap than this is not worth naming.
_LEAST_SHARE = 0.05
# The named features carry a gap "mostly" if they hold at least this share of it.
_MOSTLY = 0.5


def explain_largest_gap(
    predictions: ModelPredictions, tests: list[Measurement], groups: Table
) -> tuple[dict[str, Any] | None, list[Caveat]]:
    """Explain the most serious gap, at any cut-off, from the table of ``groups``."""
    explainable = rows_with_a_gap(tests, groups)
    if not explainable:
        return None, []
    row = explainable[0]
    test = tests[groups["test"][row]]
    # A group can fail against another than the reference that the table shows.
    is_violated = _is_violated(groups, row)
    reference = groups["fails_against" if is_violated else "reference"][row]
    gaps, gap_rows, _ = plan_gaps(test, [reference])
    wanted = groups["stratum"][row], groups["group"][row]
    position = list(zip(gaps["stratum"], gaps["group"].tolist(), strict=True)).index(wanted)
    gap = {name: column[[position]] for name, column in gaps.items()}
    try:
        n_drawn = _pairs_in_budget(predictions.X)
        table, caveats = explain_gaps(predictions, test, gap, [gap_rows[position]], n_drawn)
    except ValueError as error:
        return None, [Caveat(f"The largest gap could not be explained: {error}")]

    # The gap was picked among all those of the review, so its p-value is corrected for them.
    n_pairs = _n_pairs_of_groups(groups, explainable)
    is_clear = gap["pvalue"][0] * n_pairs / len(gap_rows) <= test.check.options.alpha
    explanation = {
        "test": groups["test"][row],
        "reference": reference,
        "may_be_noise": not (is_clear or is_violated),
        "table": table,
    }
    return explanation, caveats


def _pairs_in_budget(X: Any) -> int:
    per_pair = predictions_per_pair(X)
    n_pairs = min(_N_PAIRS, int(_MOST_PREDICTIONS / per_pair))
    if n_pairs < _FEWEST_PAIRS:
        raise ValueError(
            f"rows differ in about {per_pair:,.0f} columns, which is more work than a review "
            "takes on. Call explain_gap."
        )
    return n_pairs


def rows_with_a_gap(tests: list[Measurement], groups: Table) -> list[int]:
    """The rows of ``groups`` that have a gap in rates or mean scores, the most serious first."""
    rows = [
        row
        for row, test in enumerate(groups["test"])
        if is_mean(tests[test].check.criterion)
        and not tests[test].data.covariates
        and (_is_violated(groups, row) or abs(float(groups["difference"][row])) > 0)
    ]

    def seriousness(row: int) -> tuple[bool, bool, float]:
        """Violations come first, then rates, and then the gap that is sure to be widest.

        By the observed gap alone, the tiniest groups would always win.
        """
        low = float(groups["difference_low"][row])
        high = float(groups["difference_high"][row])
        least_width = float(np.nan_to_num(max(low, -high), nan=-np.inf))
        is_rate = not tests[groups["test"][row]].check.criterion.needs_scores
        return _is_violated(groups, row), is_rate, least_width

    return sorted(rows, key=seriousness, reverse=True)


def _is_violated(groups: Table, row: int) -> bool:
    return groups["verdict"][row] == "violated" and groups["fails_against"][row] is not None


def _n_pairs_of_groups(groups: Table, rows: list[int]) -> int:
    """How many pairs there are among these rows' groups and their references."""
    n_others = Counter((groups["test"][row], groups["stratum"][row]) for row in rows)
    return sum(count * (count + 1) // 2 for count in n_others.values())


def what_carries_the_gap(explanation: ReviewExplanation, result: StoredResult) -> str:
    """``result`` is the opened result of the explained test."""
    table = explanation["table"]
    (features,), _ = widest_gaps(table, 1, len(table["feature"]))
    options = result["options"]
    criterion = explained_criterion(options["criterion"])
    group = group_in_sentence(result, table["group"][0])
    reference = group_in_sentence(result, explanation["reference"])
    gap = (
        f"The gap of {abs(features.gap):.3f} in {criterion.measure_in(features.stratum)} for "
        f"{group} against {reference}"
    )
    if cutoff := result["cutoff"]:
        gap += f" (for {cutoff_condition(cutoff, options['pos_label'])})"
    if explanation.get("may_be_noise"):
        return f"{gap} may be noise. No feature is said to carry it."

    # The review draws few pairs, so some feature among many would stand out by chance.
    level = options["alpha"] / len(features.names)
    is_named = features.clearly_widen(level) & (features.shares > _LEAST_SHARE)
    names = []
    named = np.flatnonzero(is_named)[:_MOST_NAMED]
    for position in named:
        share = "" if features.mostly_cancel else f" (about {features.shares[position]:.0%})"
        names.append(features.names[position] + share)
    if not names:
        return f"{gap} could not be traced to any one feature."
    is_minor = not features.mostly_cancel and features.shares[named].sum() < _MOSTLY
    how_much = "in part" if is_minor else "mostly"
    against = ", while other features work against it" if features.mostly_cancel else ""
    return (
        f"{gap} is carried {how_much} by {in_words(names)}{against}. That "
        "describes the model, not causes."
    )


def review_explanation_panels(explanation: ReviewExplanation | None) -> list[Panel]:
    """The plot of the explained gap, unless there is none or it may be noise."""
    if explanation is None or explanation.get("may_be_noise"):
        return []
    (features,), _ = widest_gaps(explanation["table"], 1, N_FEATURES)
    return [gap_panel(features, explanation["reference"])]
