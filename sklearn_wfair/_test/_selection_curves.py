"""What a result of score parity adds to a report: its curves, and where they are furthest apart."""

from decimal import ROUND_CEILING, Context
from typing import Any, Literal, TypedDict

import numpy as np

from sklearn_wfair._rendering import (
    ALERT,
    MOST_LINES,
    PALE,
    Panel,
    Section,
    beside_limit,
    display_name,
    finish,
    legend_beside,
    line_style,
    number,
)
from sklearn_wfair._test._format import StoredResult, compared_rows, details_of_kind

_HEIGHT = 3.6
# Beyond the 1st and 99th percentiles, the axis goes on for at most this share of the range between.
_LONGEST_TAIL = 0.1
# With fewer distinct scores than this, the outer ones are not outliers.
_MANY_CUTOFFS = 30
_FEWEST_DIGITS = 4
# A double holds no more.
_MOST_DIGITS = 17


class SelectionCurves(TypedDict):
    """The ``details`` of score parity: its widest gap, and the curves of that gap's stratum.

    ``high``, ``low`` and ``subgroups`` are positions among the compared rows of ``by_group``.
    ``rates`` has a list for each of the ``subgroups``, with its rate at each of the ``cutoffs``.
    """

    kind: Literal["selection curves"]
    gap: float
    cutoff: float
    high: int
    low: int
    high_rate: float
    low_rate: float
    subgroups: list[int]
    cutoffs: list[float]
    rates: list[list[float]]


def detail_sentences(result: StoredResult) -> list[tuple[str, str]]:
    """Headed sentences: at which cut-off the gap is widest, and the cost of closing all gaps."""
    curves = _selection_curves(result)
    if curves is None:
        return []
    return [("Widest observed gap", _widest_gap(result, curves)), *_transport(result)]


def detail_sections(name: str, result: StoredResult) -> list[Section]:
    """The widest gap and the plot, for the page of a review that has a test of this name."""
    curves = _selection_curves(result)
    if curves is None:
        return []
    sentence = f"The widest observed gap is {_widest_gap(result, curves)}"
    panels = list(detail_panels(result).values())
    return [Section(f"Every cut-off: {name}", [sentence], panels=panels)]


def detail_panels(result: StoredResult) -> dict[str, Panel]:
    """Each group's selection rate against the cut-off, for score parity; else nothing."""
    curves = _selection_curves(result)
    if curves is None:
        return {}
    groups = compared_rows(result)
    members = curves["subgroups"]

    # Draw the pair with the widest gap, and then the largest groups.
    def priority(member: int) -> tuple[bool, int]:
        return member not in (curves["high"], curves["low"]), -groups[member]["n"]

    shown = sorted(sorted(members, key=priority)[:MOST_LINES])
    title = "Selection rates at every cut-off"
    if len(shown) < len(members):
        title += f" ({len(shown)} of {len(members):,} groups)"
    xlabel = "Cut-off: scores above it are selected"
    if result["control_features"]:
        xlabel += f"\nin the stratum with the widest gap: {groups[curves['high']]['stratum']}"

    def draw(ax: Any) -> None:
        handles = []
        labels = []
        for position, member in enumerate(shown):
            rates = curves["rates"][members.index(member)]
            style = line_style(position)
            handles += ax.plot(curves["cutoffs"], rates, drawstyle="steps-post", **style)
            labels.append(display_name(groups[member]["group"]))
        if curves["gap"] > 0:
            ends = [curves["low_rate"], curves["high_rate"]]
            handles += ax.plot([curves["cutoff"]] * 2, ends, color=ALERT, linewidth=2, marker="_")
            labels.append(f"widest gap: {curves['gap']:.3f}")
        _cut_long_tails(ax, curves)
        ax.set_ylim(-0.02, 1.02)
        ax.set_ylabel("Selection rate")
        ax.grid(color=PALE, linewidth=0.4)
        finish(ax, title, xlabel, legend=False)
        legend_beside(ax, handles, labels)

    description = (
        "The share of each group whose score is above each cut-off, drawn at the percentiles of "
        "all scores. The bar marks the widest gap."
    )
    return {"cutoffs": Panel(description, _HEIGHT, draw)}


def _selection_curves(result: StoredResult) -> SelectionCurves | None:
    curves = details_of_kind(result, "selection curves", SelectionCurves)
    if curves is None:
        return None
    members = set(curves["subgroups"])
    shape = [len(curves["cutoffs"])] * len(members)
    is_whole = bool(curves["cutoffs"]) and [len(rates) for rates in curves["rates"]] == shape
    groups = set(range(len(compared_rows(result))))
    if not (is_whole and {curves["high"], curves["low"]} <= members <= groups):
        raise ValueError("The stored result is damaged: its curves do not match its groups.")
    return curves


def _widest_gap(result: StoredResult, curves: SelectionCurves) -> str:
    options = result["options"]
    if curves["gap"] == 0:
        if options["side"] == "both":
            return "0: the selection rates are the same at every cut-off."
        return f"0: at no cut-off is a group's selection rate {options['side']} the reference's."
    groups = compared_rows(result)
    high = groups[curves["high"]]
    low = groups[curves["low"]]
    where = f" (where {high['stratum']})" if result["control_features"] else ""
    return (
        f"{beside_limit(curves['gap'], options['tolerance'], 3, 'f')}, at the cut-off "
        f"{_cutoff(curves)}. Scores above it select {curves['high_rate']:.1%} of group "
        f"{display_name(high['group'])} and {curves['low_rate']:.1%} of group "
        f"{display_name(low['group'])}{where}. The widest of many gaps tends to overstate the "
        "true one."
    )


def _cutoff(curves: SelectionCurves) -> str:
    """The cut-off to four digits, or as many as keep it under the curve's next point.

    It is rounded up: many people may have exactly this score, and they are not selected.
    """
    cutoff = curves["cutoff"]
    following = min((each for each in curves["cutoffs"] if each > cutoff), default=np.inf)
    n_whole_digits = len(f"{abs(cutoff):.0f}")
    for n_digits in range(max(n_whole_digits, _FEWEST_DIGITS), _MOST_DIGITS):
        rounded = float(Context(n_digits, ROUND_CEILING).create_decimal(repr(cutoff)))
        if rounded < following:
            return f"{rounded:.{n_digits}g}"
    return repr(cutoff)


def _transport(result: StoredResult) -> list[tuple[str, str]]:
    cost = number(result["statistic"])
    if not cost > 0:
        return []
    text = (
        f"To meet the requirement on these rows, the scores would have to move by {cost:,.4g} in "
        f"all, or {number(result['distance']):.3g} a person on average."
    )
    return [("Wasserstein cost", text)]


def _cut_long_tails(ax: Any, curves: SelectionCurves) -> None:
    """One extreme price must not squeeze all the others into a corner."""
    cutoffs = curves["cutoffs"]
    if len(cutoffs) < _MANY_CUTOFFS:
        return
    left = min(cutoffs[1], curves["cutoff"])
    right = max(cutoffs[-2], curves["cutoff"])
    tail = _LONGEST_TAIL * (right - left)
    ax.set_xlim(max(cutoffs[0], left - tail), min(cutoffs[-1], right + tail))
