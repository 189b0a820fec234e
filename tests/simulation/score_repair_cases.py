"""Scores to repair, from populations whose true values a large sample stands for."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import ks_2samp

from sklearn_wfair import FairScoreRule, NoFairModelError, Requirement
from tests.simulation.replication import generator

N_POPULATION = 400_000


@dataclass(frozen=True)
class People:
    """``truth`` is each one's expected outcome."""

    X: pd.DataFrame
    group: np.ndarray
    score: np.ndarray
    truth: np.ndarray
    y: np.ndarray


def prices(n_rows, rng, shares=(0.6, 0.4), n_noise=0):
    """Later groups pay more. The second column is a proxy with little effect on the price."""
    group = rng.choice(len(shares), n_rows, p=shares)
    X = rng.normal(size=(n_rows, 3 + n_noise))
    X[:, 0] += 0.6 * group / (len(shares) - 1)
    X[np.arange(n_rows), 1 + (group == 2)] += 1.0 * (group > 0)
    price = 100 * np.exp(0.4 * X[:, 0] + 0.05 * X[:, 1] + 0.2 * X[:, 2])
    y = 500.0 * rng.poisson(price / 500)
    return People(pd.DataFrame(X).add_prefix("x"), group, price, price, y)


def risks(n_rows, rng, shares=(0.5, 0.5), shift=0.0, slope=0.4, bend=0.0):
    """About 15% have the event. The last group's scores are flattened, with the right total."""
    group = rng.choice(len(shares), n_rows, p=shares)
    is_last = group == len(shares) - 1
    log_odds = rng.normal(-2.15, 1.2, n_rows) + shift * is_last
    centred = log_odds + 2.15
    flattened = -2.15 + 0.4 * (1 - slope**2) / 0.84 + slope * centred + bend * np.abs(centred)
    score = expit(np.where(is_last, flattened, log_odds))
    truth = expit(log_odds)
    X = pd.DataFrame({"x0": logit(score)})
    return People(X, group, score, truth, (rng.random(n_rows) < truth).astype(int))


def calibration_ratio(score, people):
    """The smallest ratio of two groups' observed over expected, overall or in a band."""
    ratios = []
    for first in range(people.group.max()):
        for second in range(first + 1, people.group.max() + 1):
            rows = pd.DataFrame({"group": people.group, "score": score, "truth": people.truth})
            rows = rows[rows["group"].isin([first, second])]
            rows["cell"] = pd.qcut(rows["score"], 50, labels=False, duplicates="drop")
            sums = rows.pivot_table(["score", "truth"], "cell", "group", "sum", fill_value=0)
            overlap = sums["score"].prod(axis=1) / sums["score"].sum(axis=1)
            band = (3 * (overlap.cumsum() - overlap / 2) / overlap.sum()).astype(int).clip(0, 2)
            parts = sums.groupby(band).sum()
            parts.loc[3] = parts.sum()
            observed = parts["truth"] / parts["score"]
            ratios.append((observed.min(axis=1) / observed.max(axis=1)).min())
    return min(ratios)


def is_broken(requirement, score, people):
    by_group = [people.group == code for code in range(people.group.max() + 1)]
    if requirement.criterion == "score_parity":
        gaps = [
            ks_2samp(score[rows], score[other], method="asymp").statistic
            for at, rows in enumerate(by_group)
            for other in by_group[:at]
        ]
        return max(gaps) > requirement.tolerance
    if requirement.criterion == "calibration_parity":
        return calibration_ratio(score, people) < requirement.min_ratio
    values = np.array([score[rows].mean() for rows in by_group])
    if requirement.criterion == "mean_calibration_parity":
        values /= [people.truth[rows].mean() for rows in by_group]
    return values.min() < requirement.min_ratio * values.max()


@dataclass(frozen=True)
class Case:
    population: object
    requirement: Requirement
    n_rows: int
    options: dict = field(default_factory=dict)
    use_groups: bool = True
    design: str = ""

    def once(self, rng):
        """Whether a rule is certified, and whether it is also broken."""
        drawn = self.population(self.n_rows, rng, **self.options)
        rows = np.arange(self.n_rows)
        design = {}
        if self.design == "weights":
            weight = np.where(drawn.score < np.median(drawn.score), 3.0, 1.0)
            rows = np.flatnonzero(rng.random(self.n_rows) < 1 / weight)
            design = {"survey_weight": weight[rows]}
        if self.design == "clusters":
            rows = np.repeat(rows, rng.integers(1, 4, self.n_rows))
            design = {"clusters": rows}
        try:
            rule = FairScoreRule.from_scores(
                drawn.y[rows] if "calibration" in self.requirement.criterion else None,
                drawn.score[rows],
                X=drawn.X.iloc[rows],
                sensitive_features=drawn.group[rows],
                requirements=self.requirement,
                use_groups=self.use_groups,
                **design,
            )
        except NoFairModelError:
            return False, False
        people = _population(self.population, tuple(self.options.items()))
        repaired = rule.transform(people.score, people.X, people.group)
        return True, is_broken(self.requirement, repaired, people)


@cache
def _population(population, options):
    return population(N_POPULATION, generator("score population"), **dict(options))


MEANS = Requirement("mean_score_parity", min_ratio=0.9)
CUTOFFS = Requirement("score_parity", tolerance=0.1)
BANDS = Requirement("calibration_parity", min_ratio=0.8)
OVERALL = Requirement("mean_calibration_parity", min_ratio=0.8)
_SMALL = {"shares": (0.95, 0.05)}
_THREE = {"shares": (0.5, 0.3, 0.2)}
_SHIFTED = {"shift": 0.8, "slope": 1.0}
CASES = {
    "Means, blind": Case(prices, MEANS, 5000, use_groups=False),
    "Means, blind, 15 noise columns": Case(prices, MEANS, 5000, {"n_noise": 15}, False),
    "Means, blind, a 5% group": Case(prices, MEANS, 10_000, _SMALL, False),
    "Means, blind, three groups": Case(prices, MEANS, 5000, _THREE, False),
    "Means, blind, weights": Case(prices, MEANS, 8000, {}, False, "weights"),
    "Means, blind, clusters": Case(prices, MEANS, 3000, {}, False, "clusters"),
    "Means, with groups": Case(prices, MEANS, 2000),
    "Means, with three groups": Case(prices, MEANS, 2000, _THREE),
    "Cut-offs": Case(risks, CUTOFFS, 4000, _SHIFTED),
    "Cut-offs, near the fewest rows": Case(risks, CUTOFFS, 1000, _SHIFTED),
    "Cut-offs, a 5% group": Case(risks, CUTOFFS, 10_000, _SHIFTED | _SMALL),
    "Cut-offs, three groups, prices": Case(prices, CUTOFFS, 4000, _THREE),
    "Cut-offs, weights": Case(risks, CUTOFFS, 6000, _SHIFTED, design="weights"),
    "Cut-offs, clusters": Case(risks, CUTOFFS, 3000, _SHIFTED, design="clusters"),
    "Calibration": Case(risks, BANDS, 20_000),
    "Calibration, near the fewest rows": Case(risks, BANDS, 10_000),
    "Calibration, a bent curve": Case(risks, BANDS, 30_000, {"bend": 0.25}),
    "Calibration, clusters": Case(risks, BANDS, 20_000, design="clusters"),
    "Mean calibration, near the fewest rows": Case(risks, OVERALL, 2000, {"shift": 0.8}),
    "Mean calibration, claims": Case(prices, OVERALL, 2500),
}
