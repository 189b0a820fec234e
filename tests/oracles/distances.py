"""True distances to a classifier's boundary, by methods that share no code with the library."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp, minimize
from scipy.spatial import KDTree

from sklearn_wfair._typing import Floats


def tree_values(model: Any) -> Iterator[tuple[Any, Floats]]:
    """Each tree, and values on its nodes whose sum over trees is the score up to a constant."""
    members = np.ravel(getattr(model, "estimators_", [model]))
    for member in members:
        tree = member.tree_
        if hasattr(model, "learning_rate"):
            yield tree, model.learning_rate * tree.value[:, 0, 0]
        else:
            yield tree, (tree.value[:, 0, 1] - 0.5) / len(members)


def leaves_under(tree: Any, node: int) -> list[int]:
    if tree.children_left[node] < 0:
        return [node]
    children = (tree.children_left[node], tree.children_right[node])
    return [leaf for child in children for leaf in leaves_under(tree, child)]


class TreeProgram:
    """The nearest point with the other decision of scikit-learn trees, as a MILP.

    A binary for each threshold says that the point lies above it, and a weight for each leaf
    says that the point is in it.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        trees = list(tree_values(model))
        self.cuts = sorted(
            {
                (int(feature), float(threshold))
                for tree, _ in trees
                for feature, threshold in zip(tree.feature, tree.threshold, strict=True)
                if feature >= 0
            }
        )
        above = {cut: i for i, cut in enumerate(self.cuts)}
        rows: list[tuple[dict[int, float], float, float]] = [
            ({above[lower]: 1, above[upper]: -1}, 0, 1)
            for lower, upper in itertools.pairwise(self.cuts)
            if lower[0] == upper[0]
        ]
        score = [0.0] * len(self.cuts)
        for tree, values in trees:
            weight = {leaf: len(score) + i for i, leaf in enumerate(leaves_under(tree, 0))}
            score += [values[leaf] for leaf in weight]
            rows.append((dict.fromkeys(weight.values(), 1), 1, 1))
            for node in np.flatnonzero(tree.children_left >= 0):
                cut = above[tree.feature[node], tree.threshold[node]]
                left = {weight[leaf]: 1.0 for leaf in leaves_under(tree, tree.children_left[node])}
                right = {weight[i]: 1.0 for i in leaves_under(tree, tree.children_right[node])}
                rows += [({**left, cut: 1}, 0, 1), ({**right, cut: -1}, -1, 0)]
        # The last variable is the radius, for linf.
        self.score = np.array([*score, 0.0])
        matrix = sparse.lil_array((len(rows), len(self.score)))
        for i, (entries, _, _) in enumerate(rows):
            matrix[i, list(entries)] = list(entries.values())
        self.structure = LinearConstraint(matrix, [r[1] for r in rows], [r[2] for r in rows])
        self.constant = 0.0
        if hasattr(model, "learning_rate"):
            zero = np.zeros((1, model.n_features_in_), dtype=np.float32)
            total = sum(values[tree.apply(zero)[0]] for tree, values in trees)
            self.constant = model.decision_function(zero)[0] - total

    def distance(self, row: Floats, norm: float) -> float:
        power = 2 if norm == 2 else 1
        # Each feature's |move| ** power is linear in its binaries, which are ordered.
        moves = np.zeros((len(row), len(self.score)))
        at_start = np.zeros(len(row))
        for feature, group in itertools.groupby(enumerate(self.cuts), lambda cut: cut[1][0]):
            index, edges = map(np.array, zip(*((i, cut[1]) for i, cut in group), strict=True))
            nearest = np.clip(row[feature], np.r_[-np.inf, edges], np.r_[edges, np.inf])
            price = np.abs(nearest - row[feature]) ** power
            at_start[feature], moves[feature, index] = price[0], np.diff(price)

        is_second = self.model.predict([row])[0] == self.model.classes_[1]
        limits = (-np.inf, -self.constant) if is_second else (1e-5 - self.constant, np.inf)
        constraints = [self.structure, LinearConstraint(self.score, *limits)]
        radius = np.arange(len(self.score)) == len(self.score) - 1
        if norm == np.inf:
            constraints.append(LinearConstraint(moves - radius, ub=-at_start))
        solution = milp(
            radius * 1.0 if norm == np.inf else moves.sum(axis=0),
            constraints=constraints,
            integrality=np.arange(len(self.score)) < len(self.cuts),
            bounds=Bounds(0, np.where(radius, np.inf, 1)),
            options={"mip_rel_gap": 1e-9},
        )
        if solution.status == 2:
            return np.inf
        if not solution.success:
            raise RuntimeError(f"The MILP failed: {solution.message}")
        prices = at_start + moves @ np.round(solution.x)
        return float(np.linalg.norm(np.abs(prices) ** (1 / power), norm))


def grid_distances(model: Any, X: Floats, rows: Floats, size: int = 400) -> dict[float, Floats]:
    """In two dimensions and each norm: the nearest point of a fine grid with the other decision."""
    pad = np.ptp(X, axis=0) / 4
    axes = np.linspace(X.min(axis=0) - pad, X.max(axis=0) + pad, size).T
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    on_grid, own = model.predict(grid), model.predict(rows)
    distances = {norm: np.empty(len(rows)) for norm in (1, 2, np.inf)}
    for label in np.unique(own):
        others = KDTree(grid[on_grid != label])
        for norm, distance in distances.items():
            distance[own == label] = others.query(rows[own == label], p=norm)[0]
    return distances


def multistart_distance(
    margin: Callable[[Floats], Floats], row: Floats, norm: float, starts: Floats
) -> float:
    """The best of SLSQP's answers from each start, for a margin that is 0 on the boundary."""
    n = len(row)
    side = np.sign(margin(row[None])[0])
    # The variables are the step, then bounds on its sizes: one each for l1, one in all for linf.
    bound = {1: np.eye(n), 2: np.zeros((n, 0)), np.inf: np.ones((n, 1))}[norm]
    box = np.block([[np.eye(n), bound], [-np.eye(n), bound]])

    def objective(v: Floats) -> tuple[float, Floats]:
        if norm == 2:
            return v @ v, 2 * v
        return v[n:].sum(), np.r_[np.zeros(n), np.ones(len(v) - n)]

    def crossed(v: Floats) -> float:
        return float(-side * margin((row + v[:n])[None])[0])

    def slope(v: Floats) -> Floats:
        values = -side * margin(row + v[:n] + 1e-6 * np.eye(n + 1, n))
        return np.r_[(values[:n] - values[n]) / 1e-6, np.zeros(len(v) - n)]

    constraints = [{"type": "ineq", "fun": crossed, "jac": slope}]
    if norm != 2:
        constraints.append({"type": "ineq", "fun": lambda v: box @ v, "jac": lambda v: box})
    best = np.inf
    for step in starts - row:
        guess = np.r_[step, (np.abs(step)[:, None] * bound).max(axis=0)]
        v = minimize(objective, guess, jac=True, method="SLSQP", constraints=constraints).x
        if crossed(v) > -1e-5:
            best = min(best, float(np.linalg.norm(v[:n], norm)))
    return best
