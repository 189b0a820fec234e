"""What a rule for scores does on the calibration rows, as the plain values that reports show."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Window
from sklearn_wfair._measure import Check, Measurement, is_constant
from sklearn_wfair._repair._effects import interval_of_mean
from sklearn_wfair._repair._of_scores._failure import share_kept
from sklearn_wfair._repair._of_scores._search import ScoreCandidate, measure_scores
from sklearn_wfair._repair._required_rates import groups_of
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._settings import CALIBRATION_CRITERIA
from sklearn_wfair._typing import TINY, Floats, Ints
from sklearn_wfair.criteria import LOSSES, SCORE_CRITERIA
from sklearn_wfair.exceptions import FairnessWarning

# The criteria whose gaps are shown before and after, whether or not they are required.
_WATCHED = (
    "mean_score_parity",
    "score_parity",
    "calibration_parity",
    "mean_calibration_parity",
    "error_parity",
    "auc_parity",
)
# Those figures, and the AUC, come from about this many rows at most.
_MOST_WATCHED_ROWS = 50_000
# A score has changed if it moves by this share of the scores' standard deviation.
_NOTICEABLE = 1e-3
_MOST_OF_THE_LEAD = 0.5
# A gap in observed over expected outcomes is clearly worse if it grows by this much.
_CLEARLY_WIDER = 0.1


def describe_score_effects(
    before: ScoreCandidate, chosen: ScoreCandidate, sample: Sample, checks: list[Check]
) -> tuple[dict[str, Any], list[Caveat]]:
    """``checks`` are in the user's order."""
    change = chosen.real - sample.score
    direction = np.sign(change) * (np.abs(change) > _NOTICEABLE * sample.score.std())
    after = chosen.measurements
    if chosen.measurements[0].outputs.score is not chosen.real:
        after = measure_scores(sample.checks, chosen.real)
    position = {check.key: at for at, check in enumerate(sample.checks)}
    requirements = [
        _requirement(before.measurements[at], after[at], direction, check.data.group_names)
        for check in checks
        for at in [position[check.key]]
    ]
    some = np.arange(0, len(change), 1 + len(change) // _MOST_WATCHED_ROWS)
    by_grouping = {check.by: sample.checks[position[check.key]] for check in checks}
    watched = [
        row
        for check in by_grouping.values()
        for row in _watched(check, sample.score, chosen.real, some, requirements)
    ]
    figures = {
        "alpha_used": chosen.alpha,
        "was_searched": chosen is not before,
        "n_rows": sample.n_people,
        "pos_label": checks[0].pos_label,
        "mean": {"before": sample.mass @ sample.score, "after": sample.mass @ chosen.real},
        "mean_change": sample.mass @ np.abs(change),
        "performance": _performance(chosen, sample, some),
        "requirements": requirements,
        "means": [
            row for check in by_grouping.values() for row in _means(check, sample, chosen.real)
        ],
        "watched": watched,
        "is_sampled": len(some) < len(change),
    }
    return figures, _caveats(figures, chosen, sample)


def _requirement(
    was: Measurement, now: Measurement, direction: Floats, names: list[Any]
) -> dict[str, Any]:
    assert was.groups is not None
    assert now.groups is not None
    check = was.check
    subgroups = was.groups.subgroups
    codes = subgroups.groups.codes
    own_names = [subgroups.groups.names[code] for code in codes]
    table = {
        "rate": np.full(len(codes), SCORE_CRITERIA[check.criterion.name].measure, dtype=object),
        "group": np.fromiter(own_names, object, len(codes)),
        "n": np.rint(subgroups.people.size).astype(np.int64),
        "compared": subgroups.is_large_enough[codes],
        "before": was.groups.all_estimates.value,
        "after": now.groups.all_estimates.value,
        "gain": check.data.group_means(direction > 0)[codes],
        "lose": check.data.group_means(direction < 0)[codes],
    }
    order = np.argsort([names.index(name) for name in own_names])
    return check.limits() | {
        "pos_label": check.pos_label,
        "by": check.data.sensitive_names,
        "before": {"gap": was.gap, "ratio": was.ratio},
        "after": {"gap": now.gap, "ratio": now.ratio},
        "groups": {name: column[order] for name, column in table.items()},
    }


def _means(check: Check, sample: Sample, after: Floats) -> list[dict[str, Any]]:
    means = zip(
        check.data.group_names,
        *(_mean_scores(check, s) for s in (sample.score, after)),
        strict=True,
    )
    return [
        {"by": check.grouping, "group": name, "before": was, "after": now}
        for name, was, now in means
    ]


def _mean_scores(check: Check, score: Floats) -> Floats:
    if not check.data.has_probabilities:
        return check.data.group_means(score)
    groups = groups_of(measure_scores([check], score)[0])
    means = np.full(len(check.data.group_names), np.nan)
    means[groups.subgroups.groups.codes] = groups.all_estimates.value
    return means


def _watched(
    check: Check, before: Floats, after: Floats, some: Ints, requirements: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Give each criterion's gaps on ``some`` rows, unless they are known on all of them."""
    known = {
        each["criterion"]: (each["before"]["gap"], each["after"]["gap"])
        for each in requirements
        if each["by"] == check.data.sensitive_names and each["reference"] is None
    }
    means = (_mean_scores(check, score)[check.is_large_enough] for score in (before, after))
    gaps: dict[str, tuple[Any, ...]] = known | {"mean_score_parity": tuple(map(np.ptp, means))}
    unlimited = replace(check.take(some), window=Window(), reference=None, side="both")
    for name in set(_WATCHED) - gaps.keys():
        criterion = SCORE_CRITERIA[name]
        data = unlimited.data
        if criterion.needs_labels:
            if data.labels is None:
                continue
            data = replace(data, complete=data.complete & ~data.labels.missing)
        watch = replace(unlimited, criterion=criterion, data=data)
        with suppress(ValueError):  # The criterion may not apply to these scores or outcomes.
            gaps[name] = tuple(measure_scores([watch], s[some])[0].gap for s in (before, after))
    return [
        {"by": check.grouping, "criterion": name, "before": gaps[name][0], "after": gaps[name][1]}
        for name in _WATCHED
        if name in gaps
    ]


def _performance(chosen: ScoreCandidate, sample: Sample, some: Ints) -> list[dict[str, Any]]:
    """Give the share of the loss that the scores explain and, for probabilities, the AUC."""
    labels = sample.labels
    if labels is None or labels.missing.all():
        return []
    outcome = np.nan_to_num(labels.as_numbers(sample.checks[0].pos_label))
    mass = sample.mass * ~labels.missing
    mass /= mass.sum()
    link = chosen.transform.link
    if labels.amounts is None and link != "logit":
        return []
    is_positive = link == "log" and sample.score.min() > 0 and outcome.min() >= 0
    loss = LOSSES["poisson_deviance" if is_positive else "mean_squared_error"]
    of_constant = np.maximum(mass @ loss(outcome, np.full(1, mass @ outcome + TINY)), TINY)
    left_out = np.asarray(chosen.measurements[0].outputs.score)
    was, now, on_new_people = (
        loss(outcome, s) / of_constant for s in (sample.score, chosen.real, left_out)
    )
    low, high = interval_of_mean(was - on_new_people, mass, sample)
    name = "D² (Poisson deviance explained)" if is_positive else "R² (squared error explained)"
    rows = [
        {
            "name": name,
            "before": 1 - mass @ was,
            "after": 1 - mass @ now,
            "change_low": low,
            "change_high": high,
        }
    ]
    if labels.amounts is None and not is_constant(outcome[some][mass[some] > 0]):
        auc = [
            roc_auc_score(outcome[some], s[some], sample_weight=mass[some])
            for s in (sample.score, chosen.real)
        ]
        rows.append(
            {
                "name": "AUC",
                "before": auc[0],
                "after": auc[1],
                "change_low": None,
                "change_high": None,
            }
        )
    return rows


def _caveats(figures: dict[str, Any], chosen: ScoreCandidate, sample: Sample) -> list[Caveat]:
    required = {check.criterion.name for check in sample.checks}
    if required & set(CALIBRATION_CRITERIA):
        return []
    caveats = []
    kept = share_kept(sample.score, chosen.real, sample)
    if kept < _MOST_OF_THE_LEAD:
        text = (
            f"The rule keeps only about {max(kept, 0):.0%} of the model's lead over one score for "
            "everyone. Consider a wider limit, other columns or another model."
        )
        caveats.append(Caveat(text, FairnessWarning, "costly"))
    for row in figures["watched"]:
        if (
            row["criterion"] == "calibration_parity"
            and row["after"] - row["before"] > _CLEARLY_WIDER
        ):
            text = (
                f"The scores now follow the outcomes less evenly by {row['by']}: the gap in "
                f"observed over expected outcomes, at its widest among low, middle and high "
                f"scores, grew from {row['before']:.2f} to {row['after']:.2f}."
            )
            caveats.append(Caveat(text, code="less_calibrated"))
    return caveats
