"""The points that a search keeps: for each row, the best-scoring one in each band of cost.

As in the dynamic programme for a knapsack, a cheap point that gains little is kept beside a dear
one that gains much. The bands narrow as cheaper points with the other decision turn up.
"""

import numpy as np

from sklearn_wfair._typing import Array, Bools, Floats, Ints

# Points a little dearer than the best are kept too: undoing one of their moves may beat it.
OVERSHOOT = 1.15


def best_in_bands(
    owner: Ints, cost: Floats, gain: Array, flips: Bools, best: Floats, n_bands: int
) -> Ints:
    """The sorted positions of the points to keep. ``best`` is each row's cheapest flip so far."""
    furthest = np.zeros(len(best))
    np.maximum.at(furthest, owner, cost)
    limit = np.where(np.isfinite(best), OVERSHOOT * best, furthest)
    at = np.flatnonzero(cost <= limit[owner])
    owner = owner[at]
    band = np.ceil(cost[at] / np.where(limit > 0, limit, 1.0)[owner] * n_bands).astype(np.intp)
    band[flips[at] & (cost[at] == best[owner])] = n_bands + 1
    return at[least_in_groups(owner * (n_bands + 2) + band, -gain[at], cost[at])]


def least_in_groups(group: Ints, *keys: Array) -> Ints:
    """The position of each group's least key. Later keys break ties, then the earlier position."""
    at = np.arange(len(group))
    for key in (*keys, np.arange(len(group))):
        least = np.full(group.max(initial=0) + 1, key.max(initial=0))
        np.minimum.at(least, group, key[at])
        wins = key[at] == least[group]
        at, group = at[wins], group[wins]
    return at
