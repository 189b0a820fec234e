"""What leaving out incomplete rows does to an audit."""

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import AuditData, Grouping, Labels, plain_name
from sklearn_wfair._measure._coverage import NO_APPROVAL
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._typing import TINY, Bools, Floats, Ints
from sklearn_wfair.criteria import RATE_CRITERIA, Criterion, confusion_codes
from sklearn_wfair.exceptions import FairnessWarning

# Labels that are known this much less often under one decision can move a rate by over 0.025.
_LEAST_LABEL_RATIO = 0.9
# The difference must also be this many standard errors, so that chance does not withhold verdicts.
_CLEAR_DIFFERENCE = 3.0
# A group must be known for at least this share of the people under each decision.
_LEAST_KNOWN_GROUPS = 0.5
# Few real models make errors of one kind only, on this many people of each decision and class.
_TOO_MANY_WITHOUT_ERROR = 200
_FEWEST_OTHER_ERRORS = 20


def share_complete(outputs: Outputs, data: AuditData, criterion: Criterion) -> float:
    """The share of the people whom the criterion is about that have complete rows.

    With several conditions it is the least of their shares. A row without a label counts toward
    a condition by the chance that its label would put it there.
    """
    if data.complete.all():
        return 1.0
    mass = _mass(data)
    if criterion.kind != "rate" or not criterion.needs_labels or data.labels is None:
        return float(np.average(data.complete, weights=mass))
    positive = data.labels.equal_to(outputs.pos_label)
    known = ~data.labels.missing
    prevalence = float(mass @ positive) / max(float(mass @ known), TINY)
    chance_positive = np.where(known, positive, prevalence)
    as_negative = confusion_codes(outputs.selected, np.zeros_like(known))
    as_positive = confusion_codes(outputs.selected, np.ones_like(known))
    shares = []
    for rows in RATE_CRITERIA[criterion.name].conditions.values():
        chance = rows.mask[as_positive] * chance_positive
        chance += rows.mask[as_negative] * (1 - chance_positive)
        counted = mass * chance
        if counted.any():
            shares.append(float(np.average(data.complete, weights=counted)))
    return min(shares, default=0.0)


def selection_caveats(outputs: Outputs, data: AuditData, criterion: Criterion) -> list[Caveat]:
    """Warnings if which rows are complete depends on the decision."""
    if data.complete.all() or criterion.conditions_on_decision:
        return []
    selected, sides = _two_sides(outputs, data, criterion)
    caveats = _label_caveats(_has_label(data, criterion), selected, sides, data, criterion)
    least_known, uneven = _uneven_groups(outputs, data, criterion)
    if least_known < _LEAST_KNOWN_GROUPS:
        text = f"{uneven} The other rows then misstate the criterion, and {NO_APPROVAL}."
        caveats.append(Caveat(text, FairnessWarning, "selective_groups", RulesOut.GATES))
    elif uneven:
        # That is usual where those who are turned down fill in fewer forms. It biases a comparison
        # only if it happens more in one group, which the data cannot show.
        text = (
            f"{uneven} The result is about those with a known group only. If the others come "
            "mostly from one group, the true gap can be much wider or narrower."
        )
        caveats.append(Caveat(text, FairnessWarning, "uneven_groups"))
    return caveats


def filled_label_caveats(outputs: Outputs, data: AuditData, criterion: Criterion) -> list[Caveat]:
    """Warn if everyone with one decision has one class, as when unknown outcomes were filled in."""
    if criterion.kind != "rate" or not criterion.needs_labels or data.labels is None:
        return []
    known = ~data.labels.missing
    codes = confusion_codes(outputs.selected, data.labels.equal_to(outputs.pos_label))
    people = known if data.design.counts is None else known * data.design.counts
    # Both tables have a row for each decision, and a column for each true class.
    table = np.bincount(codes, people, 4).reshape(2, 2).T
    conditions = RATE_CRITERIA[criterion.name].conditions.values()
    is_counted = np.any([rows.mask for rows in conditions], axis=0).reshape(2, 2).T
    for decision, absent in np.argwhere(table == 0):
        own, other = table[decision], table[1 - decision]
        is_large = min(own.sum(), other[absent]) >= _TOO_MANY_WITHOUT_ERROR
        if is_large and other[1 - absent] >= _FEWEST_OTHER_ERRORS and is_counted[decision, absent]:
            text = (
                f"All {own.sum():,.0f} labelled people who were {'' if decision else 'not '}"
                "selected have the same true class, as when unseen outcomes were filled in. That "
                f"hides any gap in the criterion, and {NO_APPROVAL}. Leave unknown outcomes "
                "missing, or use a criterion that needs no labels."
            )
            return [Caveat(text, FairnessWarning, "filled_labels", RulesOut.GATES)]
    return []


def omitted_rows_note(data: AuditData, criterion: Criterion) -> list[Caveat]:
    n_omitted = data.design.n_people(~data.complete)
    if not n_omitted:
        return []
    what = "group or label" if data.labels and criterion.needs_labels else "group"
    if data.controls:
        what = f"control value, {what}" if " or " in what else "control value or group"
    return [Caveat(f"{n_omitted:,} row(s) with a missing {what} were left out.", code="omitted")]


def missing_label_caveats(
    outputs: Outputs, labels: Labels | None, design: SampleDesign, criterion: Criterion
) -> list[Caveat]:
    """For a figure about everyone: how many lack a label, and if that depends on the decision."""
    if labels is None or not design.n_people(labels.missing):
        return []
    everyone = AuditData(
        labels=labels,
        sensitive=Grouping(np.zeros(len(labels.codes), dtype=np.intp), ["everyone"]),
        controls=None,
        design=design,
        complete=~labels.missing,
        sensitive_names=(),
        control_names=(),
        caveats=(),
    )
    count = Caveat(f"{design.n_people(labels.missing):,} row(s) without a label were left out.")
    return [count, *selection_caveats(outputs, everyone, criterion)]


def _two_sides(
    outputs: Outputs, data: AuditData, criterion: Criterion
) -> tuple[Bools, tuple[str, str]]:
    """The rows on the model's upper side, and words for both sides."""
    if not criterion.needs_scores:
        return outputs.selected, ("selected", "not selected")
    assert outputs.score is not None
    is_high = outputs.score > np.average(outputs.score, weights=_mass(data))
    return is_high, ("scored above the mean", "scored below it")


def _has_label(data: AuditData, criterion: Criterion) -> Bools:
    """Whether each row has a label, or needs none."""
    if criterion.needs_labels and data.labels is not None:
        return ~data.labels.missing
    return np.ones(len(data.complete), dtype=bool)


def _label_caveats(
    known: Bools, selected: Bools, sides: tuple[str, str], data: AuditData, criterion: Criterion
) -> list[Caveat]:
    if known.all():
        return []
    # Everyone is checked together, and then each group, whose biases could cancel in the total.
    everyone = np.zeros(len(known), dtype=np.intp)
    share, is_uneven = _known_shares(known, selected, everyone, data)
    whose = ""
    if not is_uneven.any() and criterion.compares_groups:
        share, is_uneven = _known_shares(known, selected, data.likeliest_groups + 1, data)
        is_uneven[0] = False  # The rows without a group.
        names = [plain_name(data.group_names[code - 1]) for code in np.flatnonzero(is_uneven)]
        whose = f" in {listing(names)}"
    if not is_uneven.any():
        return []
    of_others, of_selected = share[is_uneven][0]
    text = (
        f"Whether a label is missing depends on the model's output{whose}: it is known for "
        f"{of_selected:.0%} of those {sides[0]} and {of_others:.0%} of those {sides[1]}. The "
        f"labelled rows then misstate the criterion, and {NO_APPROVAL}. Use a criterion that needs "
        "no such labels, or weight a labelled sample with survey_weight."
    )
    return [Caveat(text, FairnessWarning, "selective_labels", RulesOut.GATES)]


def _uneven_groups(outputs: Outputs, data: AuditData, criterion: Criterion) -> tuple[float, str]:
    """If missing groups depend on the decision: the lower share that is known, and a sentence."""
    selected, sides = _two_sides(outputs, data, criterion)
    known = data.complete | ~_has_label(data, criterion)
    share, is_uneven = _known_shares(known, selected, np.zeros(len(known), dtype=np.intp), data)
    if not is_uneven[0]:
        return 1.0, ""
    of_others, of_selected = share[0]
    return float(share.min()), (
        f"Whether a group is missing depends on the model's output: it is known for "
        f"{of_selected:.0%} of those {sides[0]} and {of_others:.0%} of those {sides[1]}."
    )


def _known_shares(
    known: Bools, selected: Bools, group: Ints, data: AuditData
) -> tuple[Floats, Bools]:
    """The known share of each group's unselected and selected people, and if they differ much."""
    key = 2 * group.astype(np.intp) + selected
    n_keys = 2 * (int(group.max()) + 1)

    def add_up(values: Floats | Ints | None) -> Floats:
        return np.bincount(key, values, n_keys).reshape(-1, 2).astype(np.float64)

    mass = _mass(data)
    total = add_up(mass)
    share = add_up(mass * known) / np.maximum(total, TINY)
    is_strong = share.min(axis=1) < _LEAST_LABEL_RATIO * share.max(axis=1)

    # The score test of two proportions, on the numbers of people.
    people = add_up(data.design.counts)
    pooled = (share * people).sum(axis=1) / np.maximum(people.sum(axis=1), 1)
    variance = pooled * (1 - pooled) * (1 / np.maximum(people, 1)).sum(axis=1)
    is_clear = np.ptp(share, axis=1) ** 2 > _CLEAR_DIFFERENCE**2 * variance
    is_total = share.min(axis=1) == 0
    has_many = people.min(axis=1) >= _CLEAR_DIFFERENCE**2
    return share, total.all(axis=1) & is_strong & (is_clear | (is_total & has_many))


def _mass(data: AuditData) -> Floats:
    mass = data.design.normalized().mass
    return np.ones(len(data.complete)) if mass is None else mass
