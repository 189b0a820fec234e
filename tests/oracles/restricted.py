"""True distances under bounds, steps, directions and dummy columns, as mixed-integer programs.

The models take a float matrix, and the cost names its columns by position. Every numeric column
needs a unit in ``cost.scale``, and categories are the groups in ``cost.one_hot``.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from tests.oracles.distances import leaves_under, tree_values


def make_applicants(n_rows, seed=0):
    """Three whole-valued columns, two continuous ones, two groups of dummies, and labels."""
    rng = np.random.default_rng(seed)
    whole = rng.integers([18, 0, 0], [70, 6, 17], size=(n_rows, 3))
    real = np.column_stack([rng.lognormal(size=n_rows), rng.uniform(-1, 1, n_rows)])
    dummies = [np.eye(k)[rng.integers(k, size=n_rows)] for k in (4, 3)]
    X = np.column_stack([whole, real, *dummies])
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    signal = Z @ [1, -0.8, 0.7, 0.9, 0.6, 0.5, -0.4, 0, 0.2, 0.4, 0, -0.3] + Z[:, 0] * Z[:, 2]
    return X, (signal + rng.normal(size=n_rows) > 0).astype(int)


def _allowed_range(row, column, cost):
    lowest, highest = cost.bounds[column]
    way = (cost.direction or {}).get(column)
    return (
        row[column] if way == "increase" else min(lowest, row[column]),
        row[column] if way == "decrease" else max(highest, row[column]),
    )


def _solve(objective, constraints, integrality, upper):
    solution = milp(
        objective,
        constraints=constraints,
        integrality=integrality,
        bounds=Bounds(0, upper),
        options={"mip_rel_gap": 1e-9},
    )
    if solution.status not in (0, 2):
        raise RuntimeError(f"The MILP failed: {solution.message}")
    return solution.x


def linear_distance(model, row, cost):
    """In l1 or linf. The variables are each column's rise and fall, the dummies, and a radius."""
    numeric, dummies = list(cost.scale), [column for group in cost.one_hot for column in group]
    step = np.array([cost.step.get(column, 0.0) for column in numeric])
    size = np.where(step > 0, step, 1.0)
    ends = np.array([_allowed_range(row, column, cost) for column in numeric])
    room = np.r_[ends[:, 1] - row[numeric], row[numeric] - ends[:, 0]] / np.tile(size, 2)
    price = np.tile(size / [cost.scale[column] for column in numeric], 2)
    n, k, weights = len(room), len(dummies), model.coef_[0]
    score = model.decision_function([row])[0]
    change = np.r_[weights[numeric] * size, -weights[numeric] * size, weights[dummies], 0]
    constant = score - weights[dummies] @ row[dummies]
    constraints = [LinearConstraint(-np.sign(score) * change, lb=np.sign(score) * constant)]
    for group in cost.one_hot:
        constraints.append(LinearConstraint(np.r_[np.zeros(n), np.isin(dummies, group), 0], 1, 1))
    sizes = np.hstack([np.diag(price), np.zeros((n, k + 1))])
    radius = np.eye(n + k + 1)[-1]
    bounded = sizes if cost.norm == np.inf else sizes.sum(axis=0)
    constraints.append(LinearConstraint(bounded - radius, ub=0))
    integrality = np.r_[np.tile(step > 0, 2), np.ones(k), 0]
    distances = []
    for paid, allowed in ((0.0, row[dummies]), (cost.delta, np.ones(k))):
        found = _solve(radius, constraints, integrality, np.r_[room, allowed, np.inf])
        distances.append(np.inf if found is None else found[-1] + paid)
    return min(distances)


def ensemble_distance(model, row, cost):
    """A binary picks each column's value or each group's level, and a weight picks each leaf."""
    trees = list(tree_values(model))
    # Each option is the row with one column, or one group, set to one value.
    options, block = [], []
    for column in cost.scale:
        lowest, highest = _allowed_range(row, column, cost)
        if column in cost.step:
            values = row[column] + cost.step[column] * np.arange(-200, 201)
        else:
            cuts = np.concatenate([tree.threshold[tree.feature == column] for tree, _ in trees])
            values = np.r_[row[column], cuts - 1e-6, cuts + 1e-6]
        for value in np.unique(values[(values >= lowest) & (values <= highest)]):
            options.append(np.where(np.arange(len(row)) == column, value, row))
            block.append(column)
    block_of = np.arange(len(row))
    for group in map(list, cost.one_hot):
        block_of[group] = group[0]
        for level in np.eye(len(group)):
            options.append(row.copy())
            options[-1][group] = level
            block.append(group[0])
    options, block = np.array(options), np.array(block)

    rows = [(dict.fromkeys(np.flatnonzero(block == b), 1), 1, 1) for b in np.unique(block)]
    score = [0.0] * len(options)
    for tree, values in trees:
        weight = {leaf: len(score) + i for i, leaf in enumerate(leaves_under(tree, 0))}
        score += [values[leaf] for leaf in weight]
        rows.append((dict.fromkeys(weight.values(), 1), 1, 1))
        for node in np.flatnonzero(tree.children_left >= 0):
            left = options[:, tree.feature[node]].astype(np.float32) <= tree.threshold[node]
            for child, side in ((tree.children_left, left), (tree.children_right, ~left)):
                leaves = {weight[leaf]: 1 for leaf in leaves_under(tree, child[node])}
                picks = np.flatnonzero(side & (block == block_of[tree.feature[node]]))
                rows.append((leaves | dict.fromkeys(picks, -1), -np.inf, 0))
    n_variables = len(score) + 1  # the last is a radius
    matrix = sparse.lil_array((len(rows), n_variables))
    for i, (entries, _, _) in enumerate(rows):
        matrix[i, list(entries)] = list(entries.values())
    constraints = [LinearConstraint(matrix, [r[1] for r in rows], [r[2] for r in rows])]

    constant = 0.0
    if hasattr(model, "learning_rate"):
        total = sum(values[tree.apply(np.float32([row]))[0]] for tree, values in trees)
        constant = model.decision_function([row])[0] - total
    limits = (-np.inf, -constant) if model.predict([row])[0] else (1e-5 - constant, np.inf)
    constraints.append(LinearConstraint(np.r_[score, 0], *limits))

    numeric, power = list(cost.scale), 2 if cost.norm == 2 else 1
    sizes = np.zeros((len(numeric), n_variables))
    sizes[:, : len(options)] = (np.abs(options - row)[:, numeric] / list(cost.scale.values())).T
    radius = np.arange(n_variables) == n_variables - 1
    if cost.norm == np.inf:
        constraints.append(LinearConstraint(sizes - radius, ub=0))
    objective = radius * 1.0 if cost.norm == np.inf else (sizes**power).sum(axis=0)
    changes_level = ~np.isin(block, numeric) & (options != row).any(axis=1)
    distances = []
    for paid in (0.0, cost.delta):
        upper = np.r_[~changes_level | (paid > 0), np.ones(len(score) - len(options)), np.inf]
        found = _solve(objective, constraints, np.arange(n_variables) < len(options), upper)
        length = np.inf if found is None else np.linalg.norm(sizes @ np.round(found), cost.norm)
        distances.append(length + paid)
        if length <= cost.delta:
            break
    return min(distances)
