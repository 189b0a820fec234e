"""Weighted and clustered samples whose true rates are known exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from tests.simulation.cases import Sample


@dataclass(frozen=True)
class Design:
    """Clusters of ``1 + Poisson(size - 1)`` rows, with a probit random effect.

    ``correlation`` is that effect's share of the latent variance, so each row is selected at its
    group's rate exactly. A cluster holds one group unless it is ``mixed``. ``weights`` is the
    spread of log-normal weights. With ``oversampling``, selected rows of the last group are that
    much likelier to be sampled, and the weights undo it.
    """

    n_clusters: int
    size: float
    rates: Sequence[float]
    shares: Sequence[float] = (0.5, 0.5)
    correlation: float = 0.7
    mixed: bool = False
    weights: float = 0.0
    oversampling: float = 1.0
    size_spread: float = 0.0
    strata: int = 1
    options: Sample = field(default_factory=dict)

    def with_rates(self, *rates: float, **options: object) -> "Design":
        return replace(self, rates=rates, options=self.options | options)

    def draw(self, rng: np.random.Generator) -> Sample:
        mean = (self.size - 1) * rng.lognormal(0, self.size_spread, self.n_clusters)
        cluster = np.repeat(np.arange(self.n_clusters), 1 + rng.poisson(mean))
        n = len(cluster)
        if self.mixed:
            group = rng.choice(len(self.shares), n, p=self.shares)
        else:
            ends = np.round(np.cumsum(self.shares) * self.n_clusters)
            group = ends.searchsorted(cluster, "right")
        stratum = rng.integers(self.strata, size=n)
        shift = np.linspace(-0.15, 0.15, self.strata)[stratum] if self.strata > 1 else 0
        latent = np.sqrt(self.correlation) * rng.normal(size=self.n_clusters)[cluster]
        latent += np.sqrt(1 - self.correlation) * rng.normal(size=n)
        selected = latent < ndtri(np.asarray(self.rates)[group] + shift)

        rows = {"y_pred": selected, "sensitive_features": group}
        if self.size > 1:
            rows["clusters"] = cluster
        if self.options.get("criterion") == "equalized_odds":
            rows["y_true"] = stratum == 1
        elif self.strata > 1:
            rows["control_features"] = stratum
        if self.weights:
            rows["survey_weight"] = rng.lognormal(0, self.weights, n)
        if self.oversampling > 1:
            chance = np.where(selected & (group == group.max()), 1, 1 / self.oversampling)
            rows["survey_weight"] = rows.get("survey_weight", 1) / chance
            kept = rng.random(n) < chance
            rows = {name: values[kept] for name, values in rows.items()}
        return {"criterion": "demographic_parity", "pos_label": True} | rows | self.options


EQUAL = (0.4, 0.4)
PATIENTS = Design(300, 5, EQUAL)
SITES = Design(20, 50, EQUAL, correlation=0.2, mixed=True)
WEIGHTED = Design(1000, 1, EQUAL, weights=1.0)

EQUAL_RATES = {
    "300 patients, 5 visits on average": PATIENTS,
    "The same, a 5% group": replace(PATIENTS, shares=(0.95, 0.05)),
    "The same, a 5% group, rate 0.1": replace(PATIENTS, shares=(0.95, 0.05), rates=(0.1, 0.1)),
    "400 patients, four groups": Design(400, 5, [0.4] * 4, (0.4, 0.3, 0.2, 0.1)),
    "20 sites that each hold both groups": SITES,
    "Log-normal weights": WEIGHTED,
    "Log-normal weights, a 4% group": replace(WEIGHTED, shares=(0.96, 0.04)),
    "The same, rate 0.05": replace(WEIGHTED, shares=(0.96, 0.04), rates=(0.05, 0.05)),
    "Nearly equal weights, a 1% group, rate 0.02": Design(
        1000, 1, (0.02, 0.02), (0.99, 0.01), weights=0.05
    ),
    "Sampling that depends on the decision": Design(4000, 1, EQUAL, oversampling=4),
    "8 clusters of one group each": Design(8, 40, EQUAL, correlation=0.2),
    "8 sites that each hold both groups": replace(SITES, n_clusters=8),
    "16 clusters of one group each": Design(16, 40, EQUAL, correlation=0.2),
    "50 clusters of very unequal size": Design(50, 20, EQUAL, correlation=0.3, size_spread=1.0),
    "12 sites that hold five groups": Design(
        12, 100, [0.4] * 5, (0.4, 0.3, 0.15, 0.1, 0.05), correlation=0.2, mixed=True
    ),
    "1,000 households of 2": Design(1000, 2, EQUAL, mixed=True),
    "Patients with weights": replace(PATIENTS, weights=0.7),
    "Patients, equalized odds": replace(
        PATIENTS, strata=2, options={"criterion": "equalized_odds"}
    ),
    "Patients, 4 control strata": replace(PATIENTS, strata=4),
    "Patients, 40 control strata": replace(PATIENTS, strata=40),
    "Weights, 40 control strata": replace(WEIGHTED, strata=40),
    "Weights, 200 control strata": replace(WEIGHTED, strata=200, weights=0.3),
}
BOUNDARIES = {
    f"{name}, {limit}": EQUAL_RATES[name].with_rates(*rates, **options)
    for name in (
        "300 patients, 5 visits on average",
        "20 sites that each hold both groups",
        "16 clusters of one group each",
        "1,000 households of 2",
        "Log-normal weights",
        "Log-normal weights, a 4% group",
        "Sampling that depends on the decision",
        "Patients with weights",
    )
    for limit, rates, options in (
        ("tolerance 0.15", (0.55, 0.4), {"tolerance": 0.15}),
        ("ratio 0.7", (0.42, 0.6), {"min_ratio": 0.7}),
    )
} | {
    "8 sites, tolerance 0.2": replace(SITES, n_clusters=8).with_rates(0.6, 0.4, tolerance=0.2),
    "400 patients, four groups, tolerance 0.15": EQUAL_RATES[
        "400 patients, four groups"
    ].with_rates(0.55, 0.4, 0.55, 0.4, tolerance=0.15),
    "Patients, 4 control strata, tolerance 0.15": replace(PATIENTS, strata=4).with_rates(
        0.55, 0.4, tolerance=0.15
    ),
    "Weights, 40 control strata, tolerance 0.15": replace(WEIGHTED, strata=40).with_rates(
        0.55, 0.4, tolerance=0.15
    ),
}
# The name of a null case, and rates that differ.
GAPS = {
    "300 patients, 5 visits on average": (0.4, 0.5),
    "400 patients, four groups": (0.4, 0.4, 0.4, 0.6),
    "20 sites that each hold both groups": (0.4, 0.47),
    "8 sites that each hold both groups": (0.4, 0.53),
    "16 clusters of one group each": (0.3, 0.52),
    "1,000 households of 2": (0.4, 0.45),
    "Log-normal weights": (0.4, 0.52),
    "Sampling that depends on the decision": (0.4, 0.46),
    "Patients with weights": (0.4, 0.52),
    "Patients, 4 control strata": (0.4, 0.5),
    "Patients, 40 control strata": (0.4, 0.5),
    "Weights, 40 control strata": (0.4, 0.52),
}
