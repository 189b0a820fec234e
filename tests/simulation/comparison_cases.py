"""Models with correlated scores, whose true rates and accuracies are known."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr, ndtri

from sklearn_wfair import FairnessComparison, Requirement

GAP = Requirement("demographic_parity", tolerance=0.05)
# With no limit, or one that holds, only the widest gap counts, and no pair that gets worse.
WIDEST = Requirement("demographic_parity")
RATIO = Requirement.four_fifths(1)
WIDEST_RATIO = Requirement("demographic_parity", min_ratio=0.5)


@dataclass(frozen=True)
class Models:
    """Each score is a common normal factor plus noise, cut so that each group has its rate.

    The label follows the common factor, plus a shift for each group. ``undersampled`` keeps 1 in 20
    of the rows that the baseline "selected" or "refused", and weights them. With ``one_volume`` the
    comparison gets the scores, and finds the cut-offs itself.
    """

    before: tuple[float, ...]
    after: tuple[float, ...]
    shares: tuple[float, ...] | None = None
    requirement: Requirement = GAP
    n_rows: int = 3000
    n_challengers: int = 1
    correlation: float = 0.95
    n_clusters: int = 0
    cluster_spread: float = 0.0
    undersampled: str = ""
    one_volume: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def group_shares(self) -> np.ndarray:
        return np.array(self.shares or [1 / len(self.before)] * len(self.before))

    @cached_property
    def label_shifts(self) -> np.ndarray:
        """At the baseline's cut-off both labels are equally likely, so no cut-off is more accurate.

        A challenger can then only lose accuracy, which gives "no worse" a boundary.
        """
        return np.sqrt(self.correlation) * ndtri(self.before)

    @cached_property
    def accuracy_change(self) -> float:
        """By quadrature over the common factor."""
        factor = np.linspace(-8, 8, 8001)
        density = np.exp(-(factor**2) / 2)
        loading = np.sqrt(self.correlation)

        def selected(rates: tuple[float, ...]) -> np.ndarray:
            cut = -ndtri(rates)[:, None]
            return ndtr((loading * factor - cut) / np.sqrt(1 - self.correlation))

        positive = ndtr(factor + self.label_shifts[:, None])
        change = (selected(self.after) - selected(self.before)) * (2 * positive - 1)
        return float(np.average(self.group_shares @ change, weights=density))

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        n_rows = self.n_rows
        noise = rng.normal(size=(self.n_challengers + 3, n_rows))
        group = rng.choice(len(self.before), n_rows, p=self.group_shares)
        design = {}
        if self.n_clusters:
            # Half of every variance lies between clusters, and each cluster is of one group.
            size = np.exp(self.cluster_spread * rng.normal(size=self.n_clusters))
            cluster = rng.choice(self.n_clusters, n_rows, p=size / size.sum())
            shared = rng.normal(size=(len(noise), self.n_clusters))
            noise = (noise + shared[:, cluster]) / np.sqrt(2)
            group = group[cluster]
            design["clusters"] = cluster
        factor, label_noise, *own = noise
        label = factor + label_noise + self.label_shifts[group] > 0
        scores = np.sqrt(self.correlation) * factor + np.sqrt(1 - self.correlation) * np.array(own)
        scores[0] += ndtri(self.before)[group]
        scores[1:] += ndtri(self.after)[group]
        kept = np.ones(n_rows, dtype=bool)
        if self.undersampled:
            is_rare = (scores[0] > 0) == (self.undersampled == "selected")
            kept = ~is_rare | (rng.random(n_rows) < 1 / 20)
            design["survey_weight"] = np.where(is_rare, 20.0, 1.0)
        arguments = {name: values[kept] for name, values in design.items()}
        arguments["y_true"] = label[kept].astype(int)
        arguments["sensitive_features"] = group[kept]
        arguments["y_pred"] = dict(enumerate((scores[:, kept] > 0).astype(int)))
        if self.one_volume:
            arguments["y_score"] = dict(enumerate(scores[:, kept]))
            arguments["selection_rate"] = float(self.group_shares @ self.before)
        return arguments

    def compare(self, rng: np.random.Generator) -> FairnessComparison:
        return FairnessComparison.from_predictions(
            **self.draw(rng) | self.options,
            requirements=self.requirement,
            max_loss=abs(self.accuracy_change),
        )

    def claims(self, rng: np.random.Generator) -> list[bool]:
        """Whether any challenger is called fairer, less fair, and no worse."""
        comparison = self.compare(rng)
        verdicts = comparison.table["verdict"]
        no_worse = comparison.performance["no_worse"].any()
        return ["fairer" in verdicts, "less fair" in verdicts, no_worse]

    def covers(self, rng: np.random.Generator) -> list[bool]:
        """Whether the true change is above its lower limit, and below its upper one."""
        table = self.compare(rng).table
        if self.requirement.min_ratio:
            truth = min(self.after) / max(self.after) - min(self.before) / max(self.before)
        else:
            truth = np.ptp(self.after) - np.ptp(self.before)
        return [table["change_low"][0] <= truth, truth <= table["change_high"][0]]


TWO = (0.5, 0.3)
TIED = (0.5, 0.5, 0.3, 0.3)
SIX = (0.5, 0.47, 0.44, 0.4, 0.35, 0.3)
RARE = (0.98, 0.02)
BELOW = Requirement.four_fifths(1, reference=0)

# The widest disparity is the same under all models, and the loss in accuracy is max_loss.
NULL_CASES = {
    "2 groups": Models(TWO, TWO),
    "2 groups, no gap": Models((0.4, 0.4), (0.4, 0.4)),
    "2 groups, 300 rows": Models(TWO, (0.53, 0.33), n_rows=300),
    "2 groups, the gap reversed": Models(TWO, TWO[::-1], requirement=WIDEST),
    "3 groups, the middle one moves": Models((0.5, 0.4, 0.3), (0.5, 0.32, 0.3), requirement=WIDEST),
    "4 groups, tied widest pairs": Models(TIED, TIED),
    "4 groups, tied under one model": Models(TIED, (0.5, 0.4, 0.4, 0.3), requirement=WIDEST),
    "6 groups": Models(SIX, SIX),
    "6 groups, tied under one model": Models(
        (0.5,) * 3 + (0.3,) * 3, (0.5, *[0.4] * 4, 0.3), requirement=WIDEST
    ),
    "A 2% group": Models(TWO, TWO, RARE),
    "A 2% group, nearly nested decisions": Models(
        (0.6, 0.2), (0.64, 0.24), RARE, correlation=0.999
    ),
    "Ratios, 2 groups": Models(TWO, TWO, requirement=RATIO),
    "Equal ratios at different volumes": Models(TWO, (0.7, 0.42), requirement=RATIO),
    "Equal ratios at low volumes": Models((0.05, 0.02), (0.15, 0.06), requirement=RATIO),
    "Equal ratios, a 2% group below": Models(TWO, (0.25, 0.15), RARE, RATIO),
    "Equal ratios, a 2% group above": Models((0.1, 0.3), (0.25, 0.75), RARE, RATIO),
    "Equal ratios, 4 tied groups": Models(TIED, (0.7, 0.56, 0.56, 0.42), requirement=WIDEST_RATIO),
    "Below a reference": Models((0.5, 0.3, 0.6), (0.5, 0.3, 0.8), requirement=BELOW),
    "One selection_rate": Models(TWO, TWO, (0.8, 0.2), one_volume=True),
    "100 clusters": Models(TWO, TWO, n_clusters=100),
    "30 clusters": Models(TWO, (0.55, 0.35), n_clusters=30),
    "150 clusters of log-normal size, ratios": Models(
        TWO, (0.6, 0.36), requirement=RATIO, n_clusters=150, cluster_spread=1
    ),
    "Refusals undersampled, a 5% group": Models(
        (0.9, 0.6), (0.93, 0.63), (0.95, 0.05), n_rows=6000, undersampled="refused"
    ),
    "Approvals undersampled, ratios": Models(
        TWO, (0.4, 0.24), requirement=RATIO, n_rows=6000, undersampled="selected"
    ),
    "20 challengers, 2 groups": Models(TWO, TWO, n_challengers=20),
    "20 challengers, equal ratios, a 2% group": Models(
        TWO, (0.7, 0.42), RARE, RATIO, n_challengers=20
    ),
}

POWER_CASES = {
    "Rates 0.50 and 0.30 become 0.50 and 0.33": Models(TWO, (0.5, 0.33)),
    "A ratio of 0.60 becomes 0.68, 5,000 rows": Models(
        TWO, (0.5, 0.34), requirement=RATIO, n_rows=5000
    ),
    "The same with 4 groups": Models(
        (0.5, 0.45, 0.4, 0.3), (0.5, 0.45, 0.4, 0.34), requirement=RATIO, n_rows=5000
    ),
}

COVERAGE_CASES = {
    "A gap of 0.20 becomes 0.10": Models(TWO, (0.45, 0.35)),
    "A ratio of 0.90 becomes 0.40": Models((0.5, 0.45), (0.5, 0.2), requirement=RATIO),
}


@dataclass(frozen=True)
class ScoreModels:
    """Two exchangeable models, so that neither is fairer or better. The second group differs."""

    criterion: str
    share: float = 0.5
    n_rows: int = 3000
    log_odds: float = 0.0
    min_ratio: float | None = None
    n_clusters: int = 0

    def claims(self, rng: np.random.Generator) -> list[bool]:
        noise = rng.normal(size=(3, self.n_rows))
        group = rng.random(self.n_rows) < self.share
        design = {}
        if self.n_clusters:
            cluster = rng.integers(self.n_clusters, size=self.n_rows)
            noise = (noise + rng.normal(size=(3, self.n_clusters))[:, cluster]) / np.sqrt(2)
            group = group[cluster]
            design["clusters"] = cluster
        risk = self.log_odds + 1.5 * noise[0]
        label = rng.random(self.n_rows) < expit(risk)
        scores = expit(risk + np.where(group, 1.5, 0.3) * noise[1:] + 0.5 * group)
        comparison = FairnessComparison.from_predictions(
            label,
            y_score=dict(enumerate(scores)),
            sensitive_features=group,
            requirements=Requirement(self.criterion, min_ratio=self.min_ratio),
            metric="auc",
            **design,
        )
        verdicts = comparison.table["verdict"]
        return [
            "fairer" in verdicts,
            "less fair" in verdicts,
            comparison.performance["no_worse"][1],
        ]


SCORE_CASES = {
    "Mean score": ScoreModels("mean_score_parity"),
    "Mean score, a 2% group, low scores": ScoreModels("mean_score_parity", 0.02, log_odds=-4),
    "O/E ratios, a 5% group, 5% events": ScoreModels(
        "mean_calibration_parity", 0.05, log_odds=-3.9, min_ratio=0.8
    ),
    "AUC": ScoreModels("auc_parity"),
    "AUC, a 5% group, 5% events": ScoreModels("auc_parity", 0.05, log_odds=-3.9),
    "AUC, 100 clusters": ScoreModels("auc_parity", n_clusters=100),
}
