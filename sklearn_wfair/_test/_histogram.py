"""The distribution of distances that a report draws, without per-row data."""

import math
from typing import Any

import numpy as np

from sklearn_wfair._estimates import quantile_with_counts
from sklearn_wfair._test._audit import Audit
from sklearn_wfair._typing import TINY

_BINS_A_SIDE = 20
# The outer bins start near this quantile, so that a few far rows do not squeeze the rest.
_OUTER_QUANTILE = 0.98


def distance_histogram(audit: Audit) -> dict[str, Any]:
    """People, and those moved, by group and signed distance. The outer bins take all beyond."""
    outputs = audit.outputs
    counts = audit.design.counts
    group = audit.projected.row_group
    names = ["all rows"]
    if group is None or audit.groups is None:
        group = np.zeros(len(outputs.selected), dtype=np.intp)
    else:
        names = audit.groups.subgroups.groups.names
    # A criterion on scores has no decisions, and so no distances.
    shown = (group >= 0) & ~np.isnan(outputs.distance)
    if counts is not None:
        shown &= counts > 0
    selected = outputs.selected[shown]
    distance = outputs.distance[shown]
    people = None if counts is None else counts[shown]

    inner = np.isfinite(distance) & (distance > 0)
    limit = 1.0
    if inner.any():
        far = quantile_with_counts(
            distance[inner], _OUTER_QUANTILE, None if people is None else people[inner]
        )
        limit = float(f"{np.clip(far, TINY, 1 / TINY):.2g}")
    steps = (np.minimum(distance, limit) / limit * _BINS_A_SIDE).astype(np.intp)
    np.minimum(steps, _BINS_A_SIDE - 1, out=steps)
    shape = (len(names), 2 * _BINS_A_SIDE)
    position = np.where(selected, _BINS_A_SIDE + steps, _BINS_A_SIDE - 1 - steps)
    position += group[shown] * np.intp(shape[1])
    moved = np.nan_to_num(audit.projected.flip_share[shown]) * (1 if people is None else people)
    return {
        "edges": np.linspace(-limit, limit, shape[1] + 1),
        "group": names,
        "rows": np.bincount(position, people, math.prod(shape)).astype(np.int64).reshape(shape),
        "moved": np.bincount(position, moved, math.prod(shape)).reshape(shape),
    }
