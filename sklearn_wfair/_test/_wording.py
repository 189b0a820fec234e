"""The sentences that describe one test's result, in every kind of report."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any, TypedDict

import numpy as np

from sklearn_wfair._inputs import means_unknown
from sklearn_wfair._rendering import (
    Name,
    Number,
    beside_limit,
    capitalized,
    cutoff_in_words,
    decimal,
    display_name,
    in_words,
    number,
    rows_of,
    share_in_words,
    spec_for,
)
from sklearn_wfair._test._adjustment import (
    FEWEST_IN_CELL,
    adjusted_for,
    over_all_strata,
    stored_adjustment,
)
from sklearn_wfair._test._format import StoredResult, compared_rows
from sklearn_wfair._test._known_rows import has_known
from sklearn_wfair._test._score_bands import (
    band_in_words,
    clearest_band,
    shared_miscalibration,
    stored_bands,
)
from sklearn_wfair._test._selection_curves import detail_sentences
from sklearn_wfair.criteria import (
    GROUP_CRITERIA,
    RATE_CRITERIA,
    SCORE_CRITERIA,
    GroupCriterion,
    MomentCriterion,
    RateCriterion,
    ScoreCriterion,
    criterion_named,
)

# The name of the cost when only decisions are known.
_FLIP_COST = "decisions"
_FOUR_FIFTHS = 0.8
# An effective size within this share of the number of rows is not worth a remark.
_NOTABLE_LOSS = 0.05
_MOST_NAMED = 4
_ASSUMED = (
    " That assumes that the group probabilities are right for these people, and that the truth "
    "lies between the two estimates."
)


class JudgedGroup(TypedDict):
    """What a row of a result's groups and a row of a review's have in common."""

    stratum: str
    group: Name
    rate: Number
    fails_against: Name


def has_distances(result: StoredResult) -> bool:
    return result["options"]["cost"] != _FLIP_COST


def rate_criterion_of(result: StoredResult) -> RateCriterion | None:
    return RATE_CRITERIA.get(result["options"]["criterion"])


def group_criterion(result: StoredResult) -> GroupCriterion | None:
    return GROUP_CRITERIA.get(result["options"]["criterion"])


def is_on_scores(result: StoredResult) -> bool:
    return result["options"]["criterion"] in SCORE_CRITERIA


def has_probabilities(result: StoredResult) -> bool:
    return "weighted_rate" in result["by_group"]


def decision(result: StoredResult) -> str:
    options = result["options"]
    return display_name(options.get("decision_name", options["pos_label"]))


def confidence(result: StoredResult) -> str:
    return f"{100 * (1 - result['options']['alpha']):.6g}%"


def pvalue(result: StoredResult) -> str:
    if result["pvalue"] is None:
        return "no p-value"
    value = beside_limit(result["pvalue"], result["options"]["alpha"])
    return f"p {'≤' if result['pvalue_is_bound'] else '='} {value}"


def title(result: StoredResult) -> str:
    by = " and ".join(map(display_name, result["sensitive_features"]))
    is_named = by and not by.startswith("sensitive_")
    criterion = criterion_named(result["options"]["criterion"]).title
    return f"Wasserstein fairness test of {criterion}" + (f" by {by}" if is_named else "")


def what_is_compared(result: StoredResult) -> str:
    """Which rate of which decision, since a ratio for one decision says nothing of the other."""
    criterion = group_criterion(result)
    if criterion is None:
        return f"Compared: the moment among rows that get the decision {decision(result)}."
    if criterion.needs_scores:
        return (
            f"Compared: each group's {SCORE_CRITERIA[criterion.name].subject}{_in_bands(result)}."
        )
    rates = in_words(criterion.measures)
    text = f"Compared: each group's {rates} for the decision {decision(result)}."
    if result["options"]["min_ratio"] == _FOUR_FIFTHS and criterion.name != "demographic_parity":
        text += " This is not the four-fifths rule, which compares selection rates."
    return text


def _in_bands(result: StoredResult) -> str:
    return ", overall and among low, middle and high scores" if stored_bands(result) else ""


def null_hypothesis(result: StoredResult) -> str:
    options = result["options"]
    criterion = criterion_named(options["criterion"])
    if isinstance(criterion, RateCriterion):
        event = criterion.event.phrase.format(label=decision(result))
        among = criterion.among.format(
            label=decision(result), true_label=display_name(options["pos_label"])
        )
        claim = f"All groups {event} {_rates_within_limit(result)}{among}"
    elif criterion.needs_scores:
        subject = SCORE_CRITERIA[criterion.name].subject
        claim = f"Each group's {subject} is {_value_within_limit(result)}{_in_bands(result)}"
    else:
        bound = "0" if options["upper_bound"] is None else f"at most {options['upper_bound']}"
        assert isinstance(criterion, MomentCriterion | type)
        claim = criterion.claim.format(label=decision(result), bound=bound)
    controls = " and ".join(map(display_name, result["control_features"]))
    if stored_adjustment(result):
        return f"{claim}, among people who are alike in the covariates."
    return claim + (f", within each value of {controls}." if controls else ".")


def _rates_within_limit(result: StoredResult) -> str:
    options = result["options"]
    if options["reference"] is not None:
        return f"at a rate that is {_value_within_limit(result)}"
    if options["tolerance"]:
        return f"at rates that differ by at most {options['tolerance']:g}"
    if options["min_ratio"]:
        return f"at no less than {options['min_ratio']:g} times the highest group's rate"
    return "at the same rate"


def _value_within_limit(result: StoredResult) -> str:
    options = result["options"]
    side = options["side"]
    tolerance = options["tolerance"]
    ratio = options["min_ratio"]
    base = "every other group's"
    if options["reference"] is not None:
        base = f"that of {group_in_sentence(result, options['reference'])}"
    if ratio and side == "both" and options["reference"] is not None:
        return f"between {ratio:g} and {1 / ratio:.3g} times {base}"
    if ratio:
        return (
            f"at most {1 / ratio:.3g} times {base}"
            if side == "above"
            else f"at least {ratio:g} times {base}"
        )
    if side == "both":
        return f"within {tolerance:g} of {base}" if tolerance else f"the same as {base}"
    return f"at most {tolerance:g} {side} {base}" if tolerance else f"not {side} {base}"


def verdict(result: StoredResult) -> str:
    """The finding, and what the verdict does and does not mean."""
    if result["verdict"] == "undefined":
        return "The test could not be carried out, which says nothing about fairness."
    return (
        f"{_finding(result)}{shared_miscalibration(result)}{adjusted_for(result)}{coverage(result)}"
    )


def _finding(result: StoredResult) -> str:
    alpha = result["options"]["alpha"]
    evidence = f"{pvalue(result)}, alpha = {alpha:g}"
    if result["verdict"] == "violated":
        finding = violation(result, rows_of(result["by_group"]))
        return f"{finding} That is more than chance explains ({evidence})."
    unproven = f"No violation was detected ({evidence})"
    if result["equivalence_pvalue"] is None:
        return f"{unproven}. That does not show that the model is fair."
    if result["obstacles"]:
        obstacle = f"{result['obstacles'][0]}{estimates_disagree(result)}"
        return f"{unproven}, but the requirement is not shown to be met. {obstacle}"
    within = beside_limit(result["equivalence_pvalue"], alpha)
    if result["verdict"] == "satisfied":
        return (
            f"Every gap is shown to be within the tolerance (equivalence p = {within}). This "
            "covers only this criterion, these groups and data like these."
        )
    return (
        f"{unproven}, but nor are the gaps shown to be within the tolerance (equivalence p = "
        f"{within}).{estimates_disagree(result)}"
    )


def estimates_disagree(result: StoredResult) -> str:
    """With probabilities: a sentence if one estimate is within the limit and the other is not."""
    details = result["details"]
    options = result["options"]
    if not has_probabilities(result) or details is None:
        return ""
    if options["min_ratio"]:
        pair = number(result["ratio"]), number(details["weighted_ratio"])
        is_broken = [value < options["min_ratio"] for value in pair]
    else:
        pair = number(result["gap"]), number(details["weighted_gap"])
        is_broken = [value > options["tolerance"] for value in pair]
    if is_broken[0] == is_broken[1]:
        return ""
    measure = "smallest ratio" if options["min_ratio"] else "widest gap"
    return (
        f" The two estimates lie on opposite sides of the limit: the {measure} is "
        f"{decimal(pair[0])} by regression and {decimal(pair[1])} by weighting."
    )


def coverage(result: StoredResult) -> str:
    """Sentences on whom the verdict leaves out, each after a space."""
    text = ""
    share = result["share_covered"]
    if share is not None and share < 1 and not _is_stated(result):
        text += f" The test covers {share_in_words(share)} of the people that it is about."
    if names := in_words([display_name(name) for name in result["excluded_groups"]]):
        text += f" Not covered, for having too few rows: {names}."
    return text


def _is_stated(result: StoredResult) -> bool:
    """Whether the finding has already quoted the note on a minority's being covered."""
    quotes_obstacle = (
        result["verdict"] == "inconclusive" and result["equivalence_pvalue"] is not None
    )
    return quotes_obstacle and any("test covers" in each for each in result["obstacles"][:1])


def group_in_sentence(result: StoredResult, group: Any) -> str:
    """A group such as False or 2 means nothing without its column's name."""
    columns = result["sensitive_features"]
    if isinstance(group, int | float) and len(columns) == 1:
        return f"{display_name(columns[0])} = {group}"
    return display_name(group)


def violation(result: StoredResult, groups: Sequence[JudgedGroup]) -> str:
    """The widest of the gaps that are shown to be real, among these groups."""
    options = result["options"]
    criterion = group_criterion(result)
    if criterion is None:
        return f"The moment misses its target by {decimal(result['gap'], '.3g')}."
    failing = [row for row in groups if row["fails_against"] is not None]
    if not failing:
        beyond = " beyond the tolerance" if options["tolerance"] or options["min_ratio"] else ""
        text = f"Taken together the groups differ{beyond}, though no one comparison shows it."
        return f"{text} {over_all_strata(result)}".strip()
    values = {(row["stratum"], str(row["group"])): number(row["rate"]) for row in groups}

    def own_and_other(row: JudgedGroup) -> tuple[float, float]:
        return number(row["rate"]), values[row["stratum"], str(row["fails_against"])]

    def width(row: JudgedGroup) -> float:
        low, high = sorted(own_and_other(row))
        return 1 - low / high if options["min_ratio"] else high - low

    # Where both ends of a pair are marked, the sentence is about the lower one.
    worst = max(failing, key=lambda row: (width(row), -number(row["rate"])))
    own, other = own_and_other(worst)
    opening = "The"
    if band := clearest_band(result):
        ends = [(band["value"], band["group"]), (band["other_value"], band["other"])]
        (own, lower), (other, higher) = sorted(ends, reverse=options["side"] == "above")
        worst = compared_rows(result)[lower].copy()
        worst["fails_against"] = compared_rows(result)[higher]["group"]
        opening = f"Among {band_in_words(band).replace(' (', ' scores (')}, the"
    group = group_in_sentence(result, worst["group"])
    partner = group_in_sentence(result, worst["fails_against"])
    where = f" (where {worst['stratum']})" if result["control_features"] else ""
    in_sentence = [worst["group"], *([] if criterion.has_direction else [worst["fails_against"]])]
    named = dict.fromkeys(
        display_name(r["group"]) for r in failing if r["group"] not in in_sentence
    )
    others = f" Also failing: {in_words(list(named), _MOST_NAMED)}." if named else ""
    if has_probabilities(result):
        others += _ASSUMED
    if means_unknown([worst["group"], worst["fails_against"]]):
        others += " That comparison rests on people whose category was not given."
    if criterion.needs_scores and SCORE_CRITERIA[criterion.name].curve:
        allowed = f"more than {options['tolerance']:g} " if options["tolerance"] else ""
        direction = "above" if options["side"] == "above" else "below"
        among = "between any two groups" if options["reference"] is None else "to the reference"
        return (
            f"At some cut-off, the selection rate of {group} lies {allowed}{direction} that of "
            f"{partner}{where}. The widest gap {among} is "
            f"{decimal(result['gap'])}.{others}"
        )
    by = ", by regression" if has_probabilities(result) else ""
    spec = spec_for([own, other]) if criterion.is_unbounded else ".3f"
    return (
        f"{opening} "
        f"{'adjusted ' * bool(stored_adjustment(result))}{criterion.measure_in(worst['stratum'])} "
        f"of {group} is {own:,{spec}}, against {other:,{spec}} for {partner}{where}{by}: "
        f"{_size_of_gap(result, own, other)}.{others}"
    )


def _size_of_gap(result: StoredResult, own: float, other: float) -> str:
    tolerance = result["options"]["tolerance"]
    ratio = result["options"]["min_ratio"]
    low, high = sorted([own, other])
    if ratio and low < 0:
        return f"an estimate under zero, and so short of the required ratio of {ratio:g}"
    if ratio and result["options"]["side"] == "above" and low > 0:
        allowed = 1 / ratio
        times = beside_limit(own / other, allowed, 2, "f")
        return f"{times} times as high, above the allowed {allowed:.3g}"
    if ratio and own <= other:
        return (
            f"{beside_limit(low / high, ratio, 2, 'f')} times as high, below the required {ratio:g}"
        )
    if ratio:
        return f"a ratio of {beside_limit(low / high, ratio, 2, 'f')}, below the required {ratio:g}"
    size = f"a gap of {beside_limit(high - low, tolerance, 3, 'f')}"
    return f"{size}, above the allowed {tolerance:g}" if tolerance else size


def findings(result: StoredResult) -> list[tuple[str, str]]:
    """Headed sentences: the null hypothesis, the sample, the gap and the repair."""
    facts = [("Null hypothesis", null_hypothesis(result)), ("Rows", _rows(result))]
    if cutoff := result["cutoff"]:
        selected = cutoff_in_words(cutoff, result["options"]["pos_label"])
        facts.append(("Selected", f"{capitalized(selected)}."))
    if design := sample_design(result):
        facts.append(("Sample design", design + effective_size(result)))
    if about_cutoffs := detail_sentences(result):
        facts += about_cutoffs
    elif result["gap"] is not None and result["pairwise"] is not None:
        facts.append(("Widest observed gap", _widest_gap(result)))
    if (pooled := over_all_strata(result)) and pooled not in verdict(result):
        facts.append(("Like with like", pooled))
    if has_probabilities(result):
        facts += about_probabilities(result)
    if result["statistic"] is not None and not is_on_scores(result):
        facts.append(("Cheapest repair", _repair(result)))
    return facts


def observed_gap(result: StoredResult) -> tuple[float, float]:
    """Give the gap and the ratio to show, where the stored ones would mislead.

    With control features, cells that are too small to test are left out. If no group lies on the
    limited side of the reference, they are those of the nearest: a negative gap, a ratio above 1.
    """
    options = result["options"]
    criterion = group_criterion(result)
    is_curve = isinstance(criterion, ScoreCriterion) and (criterion.curve or stored_bands(result))
    is_beyond = result["gap"] == 0 and options["side"] != "both"
    if criterion is None or is_curve or not (is_beyond or result["control_features"]):
        return number(result["gap"]), number(result["ratio"])

    strata: dict[str, dict[bool, list[float]]] = defaultdict(lambda: {False: [], True: []})
    for row in compared_rows(result):
        if (
            not result["control_features"]
            or row["n"] >= FEWEST_IN_CELL
            or row["verdict"] == "violated"
        ):
            strata[row["stratum"]][row["group"] == options["reference"]].append(number(row["rate"]))
    pairs = []
    for own in strata.values():
        others, bases = own[False], own[True]
        if options["reference"] is None and len(others) > 1:
            pairs.append((max(others), min(others)))
        pairs += product(bases, others) if options["side"] != "above" else []
        pairs += product(others, bases) if options["side"] != "below" else []
    ratios = [low / high for high, low in pairs if high > 0 and low >= 0]
    return max((high - low for high, low in pairs), default=np.nan), min(ratios, default=np.nan)


def _widest_gap(result: StoredResult) -> str:
    details = result["details"]
    gap, ratio = map(decimal, observed_gap(result))
    if result["control_features"] and observed_gap(result)[0] != result["gap"]:
        if gap == "n/a":
            return f"No stratum has {FEWEST_IN_CELL} people in two groups, so none is shown."
        gap += f" among cells of {FEWEST_IN_CELL} people or more"
    if stored_bands(result):
        gap += ", overall or in one band of scores"
    criterion = group_criterion(result)
    if has_probabilities(result) and details is not None:
        gap += f" by regression and {decimal(details['weighted_gap'])} by weighting"
        ratio += f" and {decimal(details['weighted_ratio'])}"
    if (
        criterion
        and criterion.needs_scores
        and (not criterion.allows_ratio or result["ratio"] is None)
    ):
        return f"{gap}."
    return f"{gap}; the smallest ratio is {ratio}."


def about_probabilities(result: StoredResult) -> list[tuple[str, str]]:
    """What the two estimates assume, and how much the probabilities say."""
    information = {
        display_name(row["group"]): number(row.get("information"))
        for row in rows_of(result["by_group"])
    }
    shares = in_words([f"{share:.0%} for {name}" for name, share in information.items()], 8)
    return [
        (
            "Two estimates",
            "Groups are known only as probabilities. The regression rate is right if, within a "
            "group, decisions have nothing to do with the names and places behind the "
            "probabilities. The weighted rate is right if, among people with the same "
            "probabilities, decisions have nothing to do with the group; otherwise it tends to "
            "understate a gap. Both need probabilities that are right for these people, which "
            'the data cannot check. A verdict is "violated" only if both give it.',
        ),
        (
            "Information",
            f"The probabilities explain this much of who belongs to a group: {shares}. Recorded "
            "groups would give 100%. The less it is, the wider the regression's intervals.",
        ),
    ]


def _rows(result: StoredResult) -> str:
    n_samples = result["n_samples"]
    n_compared = result["n_compared"]
    counted = _n_counted(result)
    text = f"{n_samples:,} audited"
    if counted < n_samples:
        text += f", of which the criterion counts {counted:,}"
    if n_compared < counted:
        text += f"; {n_compared:,} compared with another group"
    return text + (f"; {result['n_omitted']:,} left out." if result["n_omitted"] else ".")


def _n_counted(result: StoredResult) -> int:
    counted = int(sum(result["by_group"]["n"])) or result["n_samples"]
    # Expected numbers of people are rounded one by one, so their sum can be a few off.
    slack = len(result["by_group"]["n"]) if has_probabilities(result) else 0
    if has_known(result) and not criterion_named(result["options"]["criterion"]).needs_labels:
        return result["n_samples"]
    for exact in (result["n_samples"], result["n_compared"]):
        if abs(counted - exact) <= slack:
            return exact
    return counted


def sample_design(result: StoredResult) -> str:
    design = result["design"]
    parts = []
    if design["kish_size"] is not None:
        parts.append("values are weighted" if is_on_scores(result) else "rates are weighted")
    if design["n_clusters"] is not None:
        parts.append(f"rows come from {design['n_clusters']:,} clusters")
    return f"{' and '.join(parts).capitalize()}." if parts else ""


def effective_size(result: StoredResult) -> str:
    """A sentence, after a space, if the design clearly changes what the rows are worth."""
    sizes = [number(size) for size in result["by_group"]["n_effective"]]
    effective = sum(sizes) or number(result["design"]["kish_size"])
    counted = _n_counted(result)
    if (
        "information" in result["by_group"]
        or not abs(effective - counted) > _NOTABLE_LOSS * counted
    ):
        return ""
    return f" The {counted:,} rows counted are worth about {effective:,.0f} independent ones."


def _repair(result: StoredResult) -> str:
    if result["rows_flipped"] is None:
        return "None exists." if result["exact"] else "None was found."
    n_flipped = number(result["rows_flipped"])
    if n_flipped == 0:
        return "None is needed: the sample meets the criterion."
    changed = f"about {n_flipped:,.0f} decisions" if round(n_flipped) > 1 else "about one decision"
    text = f"Changing {changed} would make this sample meet the criterion"
    if not has_distances(result):
        return f"{text}."
    bound = "" if result["exact"] else "at most "
    kind = "the statistic" if result["exact"] else "the statistic, an upper bound"
    return (
        f"{text}. Their total distance to the decision boundary is {bound}"
        f"{decimal(result['statistic'], '.4g')} ({kind}; cost: {result['options']['cost']})."
    )


def method(result: StoredResult) -> str:
    """Where the p-value comes from."""
    options = result["options"]
    design = result["design"]
    if options["calibration"] == "asymptotic":
        return (
            "The p-value comes from that paper's large-sample limit, which needs many rows with "
            "distinct scores near the boundary."
        )
    if stored_adjustment(result):
        how = "it predicts groups and results from the covariates, and compares what is left"
    elif (
        is_on_scores(result)
        or "information" in result["by_group"]
        or options["reference"] is not None
    ):
        how = "it compares the gaps between groups with their sampling errors"
    elif options["calibration"] == "studentized":
        how = "it compares each moment with its standard error"
    elif design["kish_size"] is None and design["n_clusters"] is None:
        how = "it ranks the observed counts among those that the null hypothesis would give"
    else:
        how = "it tests the counts of independent people that would be as precise as this sample"
    return (
        f"The p-value is sklearn-wfair's own: {how}. Its error rate has been measured by "
        "simulation; it is not exact."
    )
