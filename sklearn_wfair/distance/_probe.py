"""Asking any model about made-up points, in batches, and remembering the best answers."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.distance._bands import least_in_groups
from sklearn_wfair.distance._method import Problem, rows_per_chunk
from sklearn_wfair.distance._rule import Rule


@dataclass(frozen=True)
class Probe:
    """A model, with the range of each numeric column in which it answers."""

    problem: Problem
    scorer: Rule | None  # None where only predict can be relied on
    spread: Floats
    lower: Floats
    upper: Floats

    def ask(self, rows: Ints, points: Floats) -> tuple[Floats, Bools]:
        """At each row's point: the margin towards the other decision, and whether it is made."""
        gain, flips = np.empty(len(rows)), np.empty(len(rows), dtype=bool)
        size = rows_per_chunk(self.problem.space.table.n_columns, most=20_000)
        for start in range(0, len(rows), size):
            at = slice(start, start + size)
            try:
                with np.errstate(all="ignore"):
                    gain[at], flips[at] = self._ask(rows[at], points[at])
            except ValueError as error:
                raise ValueError(
                    f"The model refused a point between or near the rows of X: {error}\nList "
                    "columns that take only certain values in FeatureCost's categorical or "
                    'immutable, or use cost="score".'
                ) from error
        return gain, flips

    def _ask(self, rows: Ints, points: Floats) -> tuple[Floats, Bools]:
        problem, rule = self.problem, self.scorer
        if rule is None:
            flips = problem.flips(rows, points)
            return np.where(flips, 1.0, -1.0), flips
        margin, tied = rule.margin(rule.transform(problem.space.build(rows, points)))
        direction = problem.direction(rows)
        flips = direction * margin > 0
        flips[tied] = problem.flips(rows[tied], points[tied])
        if rule.response == "predict_proba":
            # Probabilities flatten out away from the boundary; their logits keep a slope.
            margin = _log_odds(margin + rule.threshold) - _log_odds(np.array(rule.threshold))
        return np.nan_to_num(direction * margin, nan=-1e30, posinf=1e30, neginf=-1e30), flips


def _log_odds(probability: Floats) -> Floats:
    return np.asarray(logit(np.clip(probability, 1e-12, 1 - 1e-12)))


def make_probe(problem: Problem, scorer: Rule | None) -> Probe:
    """Find out which columns the model accepts only within X's range, as behind a logarithm."""
    space = problem.space
    lowest, highest = space.table.ranges(space.numeric)
    spread = space.table.standard_deviations(space.numeric)
    spread = np.where(spread > 0, spread, np.where(highest != 0, np.abs(highest), 1.0))

    def accepts(axes: Ints, values: Floats) -> bool:
        row = np.zeros(1, dtype=np.intp)
        point = space.points(row)
        point[0, axes] = values[axes]
        try:
            with np.errstate(all="ignore"):
                problem.flips(row, point)
        except ValueError:
            return False
        return True

    bounds = []
    every = np.arange(space.n_numeric)
    for edge, sign in ((lowest, -1), (highest, 1)):
        far = edge + sign * 1e3 * (spread + np.abs(edge))
        is_open = accepts(every, far) or np.array([accepts(every[[a]], far) for a in every])
        bounds.append(np.where(is_open, far, edge))
    return Probe(problem, scorer, spread, *bounds)


@dataclass(frozen=True)
class Trials:
    """Points that have been put to the model, each for one row of a chunk."""

    owner: Ints
    points: Floats
    cost: Floats
    gain: Floats
    flips: Bools

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, at: Ints | Bools) -> "Trials":
        return Trials(self.owner[at], self.points[at], self.cost[at], self.gain[at], self.flips[at])

    def __add__(self, other: "Trials") -> "Trials":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Trials(*(np.concatenate(pair) for pair in pairs))

    def cheapest_flips(self, group: Ints) -> Ints:
        """The position of the cheapest point with the other decision, for groups that have one."""
        at = np.flatnonzero(self.flips)
        return at[least_in_groups(group[at], self.cost[at], -self.gain[at])]


class Hunt:
    """The search for one chunk of rows. ``best`` holds each row's cheapest flip so far."""

    def __init__(self, probe: Probe, rows: Ints) -> None:
        self.probe, self.rows, self.space = probe, rows, probe.problem.space
        self.origins = self.space.points(rows)
        self.free = self.space.free(self.origins)
        self.at_home = Trials(
            np.arange(len(rows)),
            self.origins,
            np.zeros(len(rows)),
            probe.ask(rows, self.origins)[0],
            np.zeros(len(rows), dtype=bool),
        )
        self.best = self.at_home[self.at_home.flips]
        # The same draws serve every row, so that equal rows are searched alike.
        self.rng = np.random.default_rng(0)

    @property
    def best_cost(self) -> Floats:
        cost = np.full(len(self.rows), np.inf)
        cost[self.best.owner] = self.best.cost
        return cost

    def attempt(self, owner: Ints, points: Floats) -> Trials:
        """Try one point for each owner, or several along a middle axis, made valid first."""
        owner = np.repeat(owner, points.shape[1] if points.ndim == 3 else 1)
        points = points.reshape(len(owner), points.shape[-1]).copy()
        numbers = points[:, : self.space.n_numeric]
        np.clip(numbers, self.probe.lower, self.probe.upper, out=numbers)
        points = np.where(self.free[owner], self.space.rounded(points), self.origins[owner])
        cost = self.space.cost(self.origins[owner], points)
        trials = Trials(owner, points, cost, *self.probe.ask(self.rows[owner], points))
        contenders = self.best + trials[trials.flips]
        self.best = contenders[contenders.cheapest_flips(contenders.owner)]
        return trials

    def steps(self, trials: Trials) -> Floats:
        """Each point's numeric move from its row, in units of cost."""
        steps = self.space.steps(self.origins[trials.owner], trials.points)
        return steps[:, : self.space.n_numeric] / self.space.unit

    def attempt_steps(self, like: Trials, steps: Floats) -> Trials:
        """Try numeric moves of shape (points, tries, axes), keeping each point's categories."""
        points = np.repeat(like.points[:, None], steps.shape[1], axis=1)
        numeric = slice(self.space.n_numeric)
        points[..., numeric] = self.origins[like.owner, None, numeric] + steps * self.space.unit
        return self.attempt(like.owner, points)

    def bisect(self, flipped: Trials, n_halvings: int, along: Bools | None = None) -> Trials:
        """Pull points back towards their rows, on all numeric axes or those in ``along``."""
        outside = self.steps(flipped)
        inside = np.zeros_like(outside) if along is None else np.where(along, 0.0, outside)
        index = np.arange(len(flipped))
        for halving in range(n_halvings + 1):
            # New categories may be enough by themselves, so the far end is tried first.
            middle = (inside + outside) / 2 if halving else inside
            tried = self.attempt_steps(flipped, middle[:, None])
            flips = tried.flips[:, None]
            inside, outside = np.where(flips, inside, middle), np.where(flips, middle, outside)
            flipped = (flipped + tried)[index + len(index) * tried.flips]
        return flipped
