"""Large populations that serve as the truth for a repair, and the check of a rule against them."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from sklearn_wfair import FairThresholdClassifier, Requirement
from tests.simulation.replication import generator


class FirstColumn(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose probability is X's first column, so that fits take no time."""

    def fit(self, X=None, y=None):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        probability = np.asarray(X, dtype=float)[:, 0]
        return np.column_stack([1 - probability, probability])

    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.5).astype(int)


@dataclass(frozen=True)
class Population:
    """X's first column is the model's probability. Every ``visits`` adjacent rows are a cluster."""

    X: np.ndarray
    y: np.ndarray
    attributes: dict[str, np.ndarray]
    visits: int = 1
    sampling_chance: np.ndarray | None = field(default=None)

    def sample(self, n_rows, rng):
        """The arguments of ``fit`` for rows drawn with replacement."""
        if self.sampling_chance is not None:
            rows = rng.choice(
                len(self.y), n_rows, p=self.sampling_chance / self.sampling_chance.sum()
            )
            design = {"survey_weight": 1 / self.sampling_chance[rows]}
        else:
            first = self.visits * rng.integers(
                len(self.y) // self.visits, size=n_rows // self.visits
            )
            rows = (first[:, None] + np.arange(self.visits)).ravel()
            design = {"clusters": np.arange(len(rows)) // self.visits} if self.visits > 1 else {}
        groups = {name: values[rows] for name, values in self.attributes.items()}
        return {"X": self.X[rows], "y": self.y[rows], "sensitive_features": groups} | design

    def breaks(self, requirement: Requirement, selected) -> bool:
        """Whether these decisions, or chances of selection, break a requirement on class 1."""
        everyone = np.ones(len(self.y), dtype=bool)
        conditions = {
            "demographic_parity": [everyone],
            "equal_opportunity": [self.y == 1],
            "false_negative_rate_parity": [self.y == 1],
            "predictive_equality": [self.y == 0],
            "equalized_odds": [self.y == 1, self.y == 0],
        }[requirement.criterion]
        event = 1 - selected if requirement.criterion == "false_negative_rate_parity" else selected
        for name in self.attributes if requirement.by is None else [requirement.by]:
            group = self.attributes[name]
            for rows in conditions:
                rates = np.bincount(group[rows], event[rows]) / np.bincount(group[rows])
                if (rates.max() - requirement.tolerance) * (
                    requirement.min_ratio or 1
                ) > rates.min():
                    return True
        return False

    def repair(self, requirement, n_rows, rng, **options):
        """Whether a fit is certified, whether a certified one is wrong, and its true accuracy."""
        fair = FairThresholdClassifier(
            FirstColumn().fit(), requirement, on_failure="closest", random_state=rng, **options
        )
        if not fair.fit(**self.sample(n_rows, rng)).certified_:
            return False, False, np.nan
        selected = fair.predict(self.X, self.attributes)
        return True, self.breaks(requirement, selected), np.mean(selected == self.y)


def synthetic(shares, *, n_rows=100_000, n_scores=None, visits=1, weighted=False) -> Population:
    """A calibrated model. Later groups score higher, and a proxy column tells the groups apart."""
    rng = generator(f"population {shares} {n_scores} {visits}")
    person = np.arange(n_rows) // visits
    group = rng.choice(len(shares), n_rows, p=shares)[person]
    position = group / (len(shares) - 1)
    signal = 0.8 * rng.normal(size=n_rows)[person] + 0.6 * rng.normal(size=n_rows)
    probability = expit(1.8 * signal + 1.2 * position - 0.9)
    y = (rng.random(n_rows) < probability).astype(int)
    if n_scores:
        probability = (np.floor(probability * n_scores) + 0.5) / n_scores
    proxy = group + 0.35 * rng.normal(size=n_rows)
    chance = np.where(y == 1, 3.0, 1.0) * rng.lognormal(0, 0.4, n_rows) if weighted else None
    X = np.column_stack([probability, proxy, signal])
    return Population(X, y, {"group": group}, visits, chance)
