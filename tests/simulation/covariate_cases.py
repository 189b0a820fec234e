"""Populations with confounding, whose adjusted gaps are known from their true chances and means."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, logit, softmax

from sklearn_wfair import wasserstein_fairness_test
from tests.simulation.replication import generator

N_POPULATION = 1_000_000


@dataclass(frozen=True)
class Case:
    """``effect`` is taken off the last group's rate, or off the log of its pay."""

    kind: str
    n_rows: int = 4000
    shares: tuple[float, ...] = (0.6, 0.4)
    design: str = ""
    effect: float = 0.0

    @property
    def criterion(self):
        return "mean_score_parity" if "pay" in self.kind else "demographic_parity"

    def population(self, n_rows, rng):
        """The covariates, each one's chance of each group, and their mean outcome in each."""
        x = rng.normal(size=(n_rows, 3))
        region = rng.integers(4, size=n_rows)
        is_over = x[:, 0] > 0.3
        index = 0.5 * x[:, 0] + 0.4 * (x[:, 1] ** 2 - 1) + 0.3 * x[:, 0] * x[:, 2] + 0.2 * region
        curved = 0.7 * x[:, 0] + 0.5 * (x[:, 1] ** 2 - 1) + 0.4 * x[:, 0] * x[:, 2] + 0.15 * region
        if "linear" in self.kind:
            index = 0.5 * x[:, 0] + 0.3 * x[:, 1]
        if self.kind == "a jump":
            index = 1.6 * is_over - 0.6 + 0.2 * x[:, 1]
        mean = {
            "decisions": 0.15 + 0.7 * expit(1.5 * curved),
            "a cut-off with overrides": np.where(curved > 0, 0.9, 0.2),
            "a jump": np.where(is_over, 0.85, 0.2),
            "pay": 50 * np.exp(0.25 * curved.clip(-4, 4)),
            "linear decisions": (0.5 + 0.1 * x[:, 0] + 0.05 * x[:, 1]).clip(0.1, 0.95),
            "linear pay": 50 + 8 * x[:, 0] + 4 * x[:, 1],
        }[self.kind]
        leaning = np.linspace(0, 1, len(self.shares))
        chances = softmax(np.log(self.shares) + (index[:, None] - 0.3) * leaning, axis=1)
        means = np.tile(mean[:, None], len(self.shares))
        means[:, -1] -= self.effect * (
            mean if self.kind == "pay" else 50 if "pay" in self.kind else 1
        )
        covariates = pd.DataFrame(x).add_prefix("x").assign(region=np.array(list("abcd"))[region])
        return covariates, chances, means

    def draw(self, rng):
        """The arguments of a test."""
        n_units = self.n_rows // 4 if self.design == "clusters" else self.n_rows
        unit = np.arange(self.n_rows) % n_units
        covariates, chances, means = self.population(n_units, rng)
        group = (chances.cumsum(axis=1) < rng.random((n_units, 1))).sum(axis=1)[unit]
        mean = means[unit, group]
        if "pay" in self.kind:
            noise = (rng.normal(size=n_units)[unit] + rng.normal(size=self.n_rows)) / np.sqrt(2)
            outcome = (
                mean + 10 * noise if "linear" in self.kind else mean * np.exp(0.2 * noise - 0.02)
            )
        else:
            is_shared = rng.random(self.n_rows) < 0.7
            outcome = np.where(is_shared, rng.random(n_units)[unit], rng.random(self.n_rows)) < mean
        arguments = {
            "y_score" if "pay" in self.kind else "y_pred": outcome,
            "sensitive_features": group,
            "covariates": covariates.iloc[unit].reset_index(drop=True),
        }
        if self.design == "weights":
            arguments["survey_weight"] = rng.lognormal(0, 0.7, self.n_rows)
        return arguments | ({"clusters": unit} if self.design == "clusters" else {})

    def test(self, arguments, **limit):
        return wasserstein_fairness_test(None, criterion=self.criterion, **arguments, **limit)

    def with_effect(self, effect):
        return replace(self, effect=effect)


@cache
def true_values(case):
    """Each group's adjusted mean in the population."""
    _, e, means = case.population(N_POPULATION, generator("covariate population"))
    overall = (e * means).sum(axis=1)
    information = np.diag(e.mean(axis=0)) - e.T @ e / len(e)
    theta = np.linalg.pinv(information) @ (e * (means - overall[:, None])).mean(axis=0)
    weight = e * (1 - e)
    return theta + (weight * (means - theta)).sum() / weight.sum()


def regression_pvalue(arguments):
    """That of equal groups in a linear regression on the covariates, with robust errors."""
    outcome = arguments.get("y_score", arguments.get("y_pred")).astype(float)
    groups = pd.get_dummies(arguments["sensitive_features"], drop_first=True, dtype=float)
    controls = pd.get_dummies(arguments["covariates"], drop_first=True, dtype=float)
    design = np.column_stack([groups, controls, np.ones(len(outcome))])
    errors = {"cov_type": "HC1"}
    if "clusters" in arguments:
        errors = {"cov_type": "cluster", "cov_kwds": {"groups": arguments["clusters"]}}
    fit = sm.WLS(outcome, design, arguments.get("survey_weight", 1.0)).fit(**errors)
    return float(fit.wald_test(np.eye(design.shape[1])[: groups.shape[1]], scalar=True).pvalue)


def shortlists(n_requisitions, bias, rng, n_applicants=40):
    """The top quarter of each requisition. Women apply more to some, and lose ``bias``."""
    requisition = np.repeat(np.arange(n_requisitions), n_applicants)
    share_of_women = expit(logit(0.45) + 0.7 * rng.normal(size=n_requisitions))
    is_woman = rng.random(len(requisition)) < share_of_women[requisition]
    score = rng.normal(size=len(requisition)) - bias * is_woman
    rank = score.reshape(-1, n_applicants).argsort().argsort().ravel()
    return pd.DataFrame(
        {
            "requisition": requisition,
            "sex": np.where(is_woman, "F", "M"),
            "shortlisted": rank >= 0.75 * n_applicants,
        }
    )


CASES = {
    "Decisions": Case("decisions"),
    "A cut-off with overrides": Case("a cut-off with overrides"),
    "Pay": Case("pay"),
    "A jump": Case("a jump"),
    "A jump, 20,000 rows": Case("a jump", 20_000),
    "Decisions, a 5% group": Case("decisions", shares=(0.96, 0.04)),
    "Pay, a 5% group": Case("pay", shares=(0.96, 0.04)),
    "Decisions, five groups": Case("decisions", shares=(0.35, 0.2, 0.15, 0.15, 0.15)),
    "Decisions, weights": Case("decisions", design="weights"),
    "Decisions, clusters": Case("decisions", design="clusters"),
    "Pay, clusters": Case("pay", design="clusters"),
}
POWER_CASES = {
    "Linear decisions, 4.5 points": Case("linear decisions", effect=0.045),
    "Linear pay, 1.8%": Case("linear pay", effect=0.018),
}
