"""Repairs on Adult and the Taiwan data, judged on all the rows that did not train the model."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_wfair import FairRule, NoFairModelError, Requirement
from sklearn_wfair.datasets import fetch_adult
from tests.simulation.replication import generator

N_ROWS = 13_000
N_TRAINED = 10_000
COLUMNS = [
    "workclass",
    "occupation",
    "education_num",
    "hours_per_week",
    "capital_gain",
    "capital_loss",
]
RISING = dict.fromkeys(["education_num", "hours_per_week", "capital_gain"], 1)


@dataclass(frozen=True)
class Pool:
    """The first ``N_TRAINED`` rows trained the model, and the others stand for the population."""

    X: pd.DataFrame
    y: np.ndarray
    groups: pd.DataFrame
    gain: list[list[int]]

    def scores(self) -> np.ndarray:
        model = HistGradientBoostingClassifier(random_state=0)
        X = self.X.loc[:, ~self.X.columns.str.startswith("noise")]
        return model.fit(X[:N_TRAINED], self.y[:N_TRAINED]).predict_proba(X)[:, 1]


@cache
def load(name: str) -> tuple[Pool, np.ndarray]:
    if name == "Taiwan":
        data = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "taiwan_credit.csv.gz")
        data = data.sample(frac=1, random_state=0, ignore_index=True)
        groups = pd.DataFrame({"under_25": data["AGE"] < 25})
        X = data.drop(columns=["default payment", "SEX", "AGE", "MARRIAGE"])
        pool = Pool(X, 1 - data["default payment"].to_numpy(), groups, [[0, -5], [0, 1]])
    else:
        adult = fetch_adult()
        X = adult.data[COLUMNS]
        if name == "Adult with noise":
            X = X.join(pd.DataFrame(generator(name).normal(size=(len(X), 15))).add_prefix("noise"))
        groups = adult.sensitive_features.assign(over_61=adult.data["age"] >= 62)
        pool = Pool(X, adult.target, groups, [[0, -1], [0, 4]])
    return pool, pool.scores()


@dataclass(frozen=True)
class Case:
    """``others`` says where 10,000 proxy rows come from: the ``"population"`` or ``"training"``."""

    data: str
    attributes: tuple[str, ...]
    options: dict = field(default_factory=dict)
    others: str = ""
    most_changed: float = 1.0
    least_gain: float = -np.inf


THREE = "sex", "race", "over_61"
TIERS = {"threshold": [0.2, 0.35, 0.5]}
TAIWAN = {"threshold": 0.85}
LATE = {"monotonic_cst": {f"PAY_{month}": -1 for month in (0, 2, 3, 4, 5, 6)} | {"LIMIT_BAL": 1}}
CASES = {
    "Adult, sex": Case("Adult", ("sex",), most_changed=0.005),
    "Adult, sex, monotone": Case("Adult", ("sex",), {"monotonic_cst": RISING}),
    "Adult, sex, three tiers": Case("Adult", ("sex",), TIERS),
    "Adult, three attributes": Case("Adult", THREE, most_changed=0.07),
    "Adult, three attributes, 15 noise columns": Case("Adult with noise", THREE),
    "Adult, three attributes, monotone": Case("Adult", THREE, {"monotonic_cst": RISING}),
    "Adult, three attributes, other rows": Case("Adult", THREE, {}, "population", 0.07, 0.39),
    "Adult, three attributes, training rows": Case("Adult", THREE, {}, "training"),
    "Taiwan, age": Case("Taiwan", ("under_25",), TAIWAN),
    "Taiwan, age, monotone": Case("Taiwan", ("under_25",), TAIWAN | LATE),
    "Taiwan, age, monotone, three tiers": Case(
        "Taiwan", ("under_25",), LATE | {"threshold": [0.85, 0.88, 0.91]}
    ),
}


def is_broken(selected: np.ndarray, groups: pd.DataFrame) -> bool:
    for name, group in groups.items():
        rates = pd.Series(selected).groupby(group.to_numpy()).mean()
        if rates.min() < 0.8 * (rates["White"] if name == "race" else rates.max()):
            return True
    return False


def fit(case: Case, rows: np.ndarray, others: np.ndarray) -> FairRule:
    pool, score = load(case.data)
    groups = pool.groups[list(case.attributes)]
    requirements = [
        Requirement.four_fifths(1, by=name, reference="White" if name == "race" else None)
        for name in case.attributes
    ]
    # A sample with replacement shares rows with any other, as real ones would not.
    with (
        mock.patch("sklearn_wfair._repair._proxy_rows._refuse_overlap"),
        mock.patch("sklearn_wfair._repair._effects._trade_off", return_value=[]),
        mock.patch("sklearn_wfair._repair._fitting.repair_caveats", return_value=[]),
    ):
        return FairRule.from_scores(
            pool.y[rows],
            score[rows],
            X=pool.X.iloc[rows],
            sensitive_features=groups.iloc[rows],
            requirements=requirements,
            proxy_rows=(pool.X.iloc[others], groups.iloc[others]) if case.others else None,
            **{"threshold": 0.2, "selection_rate": "keep"} | case.options,
        )


def once(case: Case, rng: np.random.Generator) -> tuple[bool, bool, float, float]:
    """Certified, broken, the gain, and in one fit in five the share changed without 1% of rows."""
    pool, score = load(case.data)
    rows = rng.integers(N_TRAINED, len(score), N_ROWS)
    others = rng.integers(N_TRAINED, len(score), 10_000)
    others = np.arange(N_TRAINED) if case.others == "training" else others
    new = score[N_TRAINED:], pool.X[N_TRAINED:]
    try:
        rule = fit(case, rows, others)
    except NoFairModelError:
        return False, False, np.nan, np.nan
    tier = rule.tier(*new)
    groups = pool.groups[list(case.attributes)][N_TRAINED:]
    broken = any(is_broken(tier > level, groups) for level in range(len(rule.cutoffs)))
    gain = np.array(pool.gain)[pool.y[N_TRAINED:], (tier > 0).astype(int)].mean()
    changed = np.nan
    if rng.random() < 0.2:
        with suppress(NoFairModelError):
            changed = np.mean(fit(case, rows[N_ROWS // 100 :], others).decide(*new) != (tier > 0))
    return True, broken, gain, changed
