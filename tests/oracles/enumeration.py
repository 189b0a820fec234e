"""True distances under a `FeatureCost`, by asking the model about every allowed point."""

import itertools

import numpy as np
import pandas as pd


def enumerated_distances(predict, frame, choices, cost):
    """``choices`` lists every value of each column, and ``cost.scale`` is a dict of units.

    A column without a unit is categorical. Immutable columns and missing values stay.
    """
    grid = pd.DataFrame(itertools.product(*choices.values()), columns=list(choices))
    direction = cost.direction or {}
    distances = []
    for i, label in enumerate(predict(frame)):
        points = frame.iloc[np.full(len(grid), i)].reset_index(drop=True)
        sizes, changes_category = [np.zeros(len(grid))], np.zeros(len(grid), dtype=bool)
        for name in choices:
            own = frame[name].iloc[i]
            if name in (cost.immutable or ()) or pd.isna(own):
                continue
            points[name] = grid[name].astype(frame[name].dtype)
            if name in cost.scale:
                change = (grid[name] - own).to_numpy() / cost.scale[name]
                sign = {"increase": 1, "decrease": -1, None: 0}[direction.get(name)]
                sizes.append(np.where(sign * change < 0, np.inf, change))
            else:
                changes_category |= (grid[name] != own).to_numpy()
        paid = np.linalg.norm(sizes, cost.norm, axis=0) + cost.delta * changes_category
        distances.append(paid[predict(points) != label].min(initial=np.inf))
    return np.array(distances)
