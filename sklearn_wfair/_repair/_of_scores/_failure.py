"""Why no rule for scores could be certified, and what to try."""

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._inputs import plain_name
from sklearn_wfair._rendering import roughly
from sklearn_wfair._repair._of_scores._search import ScoreCandidate
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._settings import CALIBRATION_CRITERIA
from sklearn_wfair._typing import TINY, Floats

# A rule that keeps less of the model's lead over one score for everyone is no repair.
_LEAST_KEPT = 0.15
# Scores are coarse if one value is held by this share of the people.
_LARGE_TIE = 0.02


def share_kept(before: Floats, after: Floats, sample: Sample) -> float:
    """Give the share of its lead in squared error over a constant that a calibrated model keeps."""
    variance = sample.mass @ (before - sample.mass @ before) ** 2
    return float(1 - sample.mass @ (after - before) ** 2 / np.maximum(variance, TINY))


def why_useless(before: Floats, after: Floats, sample: Sample) -> str:
    if share_kept(before, after, sample) >= _LEAST_KEPT:
        return ""
    return (
        "The only rule that was found changes the scores about as much as giving everyone the same "
        "one would. Consider a wider limit, other columns or another model."
    )


def why_not_certified(nearest: ScoreCandidate, sample: Sample, use_groups: bool) -> str:
    # Equal groups are certified once every contrast has about this many standard errors of room.
    needed = -ndtri(nearest.alpha / len(nearest.errors))
    growth = float(((needed * nearest.errors / np.maximum(nearest.room, TINY)) ** 2).max())
    names = {check.criterion.name for check in sample.checks}
    if conflict := _conflict(sample):
        return conflict
    if growth > 1:
        advice = "Add rows, widen the limit, or leave small groups out with min_group_size."
        if "calibration_parity" in names:
            advice += ' "mean_calibration_parity" needs far fewer rows.'
        return (
            f"These {sample.n_people:,} rows are too few: even groups that are alike would need "
            f"about {roughly(growth * sample.n_people)}. {_smallest_group(nearest)} {advice}"
        )
    if not use_groups:
        return (
            "The columns say too little about the groups for their points to close the gap. Try "
            "proxy_rows, other columns, a wider limit, or use_groups=True where that is lawful."
        )
    if names <= set(CALIBRATION_CRITERIA):
        return (
            "A shift and a slope for each group do not bring the groups close enough: the scores "
            "are off in another way, or need more rows. Try another model, or a wider limit."
        )
    largest_tie = np.bincount(np.unique(sample.score, return_inverse=True)[1], sample.mass).max()
    if "score_parity" in names and largest_tie >= _LARGE_TIE:
        return (
            f"{largest_tie:.0%} of people have one and the same score, and tied scores cannot be "
            "moved apart. Use a model with finer scores, or a wider tolerance."
        )
    return "No rule meets these requirements together on these rows. Add rows, or widen a limit."


def _conflict(sample: Sample) -> str:
    """Calibrated scores have each group's mean outcome as their mean, which parity may forbid."""
    calibrated = {c.by for c in sample.checks if c.criterion.name in CALIBRATION_CRITERIA}
    for check in sample.checks:
        if check.criterion.name in CALIBRATION_CRITERIA or check.by not in calibrated:
            continue
        assert sample.labels is not None
        outcome = sample.labels.as_numbers(check.pos_label)
        mass = np.where(np.isnan(outcome), 0, sample.mass)
        groups = sample.groupings[check.by]
        means = groups.sizes(mass * np.nan_to_num(outcome)) / np.maximum(groups.sizes(mass), TINY)
        means = means[check.is_large_enough]
        if (
            check.criterion.name == "score_parity"
            or (check.window.excess(means[:, None], means) > 0).any()
        ):
            return (
                f"Calibration and {check.criterion.title} by {check.grouping} cannot be met "
                f"together here. The groups' mean outcomes run from {means.min():.3g} to "
                f"{means.max():.3g}, and scores that follow the outcomes differ as they do. "
                "Require one of the two, or widen the limits."
            )
    return ""


def _smallest_group(candidate: ScoreCandidate) -> str:
    sizes = [
        (size, plain_name(name))
        for each in (groups.subgroups for groups in candidate.groups)
        for size, name in zip(each.people.size[each.compared], each.compared_names, strict=True)
    ]
    size, name = min(sizes)
    return f"The smallest group is {name}, with {size:,.0f} rows."
