"""People with group probabilities and some recorded groups, whose true rates are known exactly."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_wfair import (
    FairRule,
    FairScoreRule,
    GroupProbabilities,
    NoFairModelError,
    Requirement,
    wasserstein_fairness_test,
)
from tests.simulation.replication import generator


@dataclass(frozen=True)
class Case:
    """The last group's rate is ``ratio`` times the others'.

    The probabilities explain ``information`` of who is in a group, before ``sharpen`` raises them
    to a power. ``proxy_effect`` lets the decision depend on them within each group, which breaks
    both assumptions. ``known_by`` says what the chance of being known depends on.
    """

    n_known: int = 500
    shares: tuple[float, ...] = (0.7, 0.3)
    information: float = 0.5
    sharpen: float = 1.0
    proxy_effect: float = 0.0
    known_by: str = ""
    is_useless: bool = False
    on_scores: bool = False
    ratio: float = 0.8
    rate: float = 0.5
    n_rows: int = 20_000

    def people(self, rng):
        """Each one's probabilities, group, chance of selection and flag for being known."""
        concentration = np.multiply(self.shares, 1 / self.information - 1)
        true = rng.dirichlet(concentration, self.n_rows)
        group = (true.cumsum(axis=1)[:, :-1] < rng.random((self.n_rows, 1))).sum(axis=1)
        is_last = group == len(self.shares) - 1
        usual = (concentration[-1] + is_last) / (concentration.sum() + 1)
        chance = self.rate * np.where(is_last, self.ratio, 1) + self.proxy_effect * (
            true[:, -1] - usual
        )
        reported = (rng.permutation(true) if self.is_useless else true) ** self.sharpen
        return reported / reported.sum(axis=1, keepdims=True), group, chance

    def draw(self, rng):
        probabilities, group, chance = self.people(rng)
        result = rng.random(self.n_rows) < chance
        is_high = result
        if self.on_scores:
            result = chance * rng.lognormal(-0.125, 0.5, self.n_rows)
            is_high = result > self.rate
        odds = {
            "": np.ones(self.n_rows),
            "decision": np.where(is_high, 3.0, 1.0),
            "probabilities": np.where(probabilities[:, -1] > 0.4, 4.0, 1.0),
        }[self.known_by]
        is_known = rng.random(self.n_rows) < self.n_known * odds / odds.sum()
        return probabilities, group, result, is_known

    def test(self, groups, result, **options):
        if self.on_scores:
            options |= {"y_score": result, "criterion": "mean_score_parity"}
        else:
            options |= {"y_pred": result, "criterion": "demographic_parity"}
        return wasserstein_fairness_test(
            None, sensitive_features=groups, **{"min_ratio": 0.8} | options
        )

    def verdicts(self, rng):
        """With the probabilities and the known rows, from those rows alone, and without them."""
        probabilities, group, result, is_known = self.draw(rng)
        known = np.where(is_known, group, np.nan)
        return [
            self.test(GroupProbabilities(probabilities, known=known), result).verdict,
            self.test(group[is_known], result[is_known], n_resamples=199).verdict,
            self.test(GroupProbabilities(probabilities), result).verdict,
        ]


ON_THE_LIMIT = {
    "Both assumptions fail": {"proxy_effect": 0.3},
    "Both fail the other way": {"proxy_effect": -0.3},
    "Overconfident probabilities": {"sharpen": 3.0},
    "Useless probabilities": {"is_useless": True},
    "A 5% group": {"shares": (0.95, 0.05), "proxy_effect": 0.2},
    "A 5% group, 15% selected": {"shares": (0.95, 0.05), "rate": 0.15, "sharpen": 2.0},
    "Four groups": {"shares": (0.55, 0.15, 0.15, 0.15), "sharpen": 2.0},
    "The selected are known more often": {"known_by": "decision", "proxy_effect": 0.3},
    "Likely minorities are known more often": {
        "known_by": "probabilities",
        "sharpen": 3.0,
        "proxy_effect": 0.3,
    },
    "Mean scores": {"on_scores": True, "proxy_effect": 0.3},
    "Mean scores, a 5% group": {"on_scores": True, "shares": (0.95, 0.05), "sharpen": 2.0},
    "Mean scores, high ones known more often": {
        "on_scores": True,
        "known_by": "decision",
        "sharpen": 2.0,
    },
}


def applicants(n_rows, rng):
    """Overconfident probabilities, and columns that say more about the group than those do."""
    probabilities, group, _ = Case(sharpen=2.0, n_rows=n_rows).people(rng)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4))).add_prefix("x")
    X["x0"] -= 0.6 * group
    X["x1"] -= 0.8 * group + 0.5 * probabilities[:, 1]
    return X, expit(X["x0"] + 0.2 * X["x1"] + 0.5 * X["x2"]).to_numpy(), probabilities, group


@cache
def _population():
    return applicants(400_000, generator("applicants"))


def blind_repair(n_known, known_by_decision, on_scores, rng):
    """Whether a rule is certified, and whether it then breaks its limit by the true groups."""
    X, score, probabilities, group = applicants(20_000, rng)
    odds = np.where(known_by_decision & (score > 0.5), 3.0, 1.0)
    known = np.where(rng.random(len(X)) < n_known * odds / odds.sum(), group, np.nan)
    rows = {"X": X, "sensitive_features": GroupProbabilities(probabilities, known=known)}
    new, new_score, _, new_group = _population()
    try:
        if on_scores:
            parity = Requirement("mean_score_parity", min_ratio=0.8)
            result = FairScoreRule.from_scores(None, score, requirements=parity, **rows).transform(
                new_score, new
            )
        else:
            rule = FairRule.from_scores(
                None, score, requirements=Requirement.four_fifths(1), selection_rate="keep", **rows
            )
            result = rule.decide(new_score, new)
    except NoFairModelError:
        return False, False
    means = np.bincount(new_group, result) / np.bincount(new_group)
    return True, means.min() < 0.8 * means.max()
