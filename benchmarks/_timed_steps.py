"""The data and the calls that ``entry_points`` times: one for each thing that a user does."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from fairlearn.metrics import MetricFrame, selection_rate, true_positive_rate
from fairlearn.postprocessing import ThresholdOptimizer
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)

import sklearn_wfair as wfair
from benchmarks._harness import generator
from sklearn_wfair import Requirement

BOOSTER = HistGradientBoostingClassifier(random_state=0)
FOREST = RandomForestClassifier(min_samples_leaf=0.002, random_state=0)
PARITY = Requirement("demographic_parity", tolerance=0.05)
BOTH = [Requirement.four_fifths(1), Requirement("equal_opportunity", tolerance=0.1)]
MEANS = Requirement("mean_score_parity", min_ratio=0.98)
AGES = {"age": [40]}
ROWS_IN_CLUSTER = 4
N_PERIODS = 24

Drawn = tuple[pd.DataFrame, np.ndarray, pd.DataFrame]


def simulated(n_rows: int, rng: np.random.Generator) -> Drawn:
    """Twelve features, of which some are proxies of sex, of six races and of age."""
    sex = rng.integers(2, size=n_rows)
    race = rng.choice(6, n_rows, p=[0.55, 0.15, 0.12, 0.08, 0.06, 0.04])
    age = rng.integers(18, 76, n_rows)
    X = rng.normal(size=(n_rows, 12))
    X[:, :3] += np.column_stack([0.5 * sex, -0.12 * race, (age - 46) / 60])
    log_odds = X[:, :8] @ [0.8, 0.7, 0.6, 0.6, 0.5, 0.4, 0.3, 0.2] + 0.5 * X[:, 3] * X[:, 8]
    groups = {"sex": np.array(["female", "male"])[sex], "race": np.array([*"ABCDEF"])[race]}
    y = (rng.random(n_rows) < expit(log_odds)).astype(int)
    return pd.DataFrame(X).add_prefix("x"), y, pd.DataFrame(groups | {"age": age})


def belgian_motor(n_rows: int, rng: np.random.Generator) -> Drawn:
    """Policies drawn with replacement. The model predicts full cover; fuel stands in for race."""
    data = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "belgian_motor.csv.gz")
    data = data.sample(n_rows, replace=True, random_state=rng, ignore_index=True)
    X = pd.get_dummies(data.drop(columns=["sex", "ageph", "fuel", "coverage"]), drop_first=True)
    groups = pd.DataFrame({"sex": data["sex"], "race": data["fuel"], "age": data["ageph"]})
    return X.astype(float), (data["coverage"] != "TPL").to_numpy(int), groups


@dataclass(frozen=True)
class Rows:
    """Audited rows. Every model was fitted on as many other rows."""

    X: Any
    y: np.ndarray
    groups: Any
    fitted: Callable[[Any], Any]

    @classmethod
    def draw(cls, source: Callable[..., Drawn], n_rows: int) -> "Rows":
        rng = generator("entry points")
        X, y, _ = source(n_rows, rng)
        models: dict[str, Any] = {}

        def fitted(model: Any) -> Any:
            if repr(model) not in models:
                models[repr(model)] = clone(model).fit(X, y + hasattr(model, "quantile"))
            return models[repr(model)]

        return cls(*source(n_rows, rng), fitted)

    def in_polars(self) -> "Rows":
        return replace(self, X=pl.from_pandas(self.X), groups=pl.from_pandas(self.groups))

    @property
    def model(self) -> Any:
        return self.fitted(BOOSTER)

    @property
    def sex(self) -> Any:
        return self.groups["sex"]

    @cached_property
    def score(self) -> np.ndarray:
        return self.model.predict_proba(self.X)[:, 1]

    @property
    def stored(self) -> tuple[np.ndarray, np.ndarray]:
        return self.y, (self.score > 0.5).astype(int)

    @property
    def n_bytes(self) -> int:
        """The input's size, at eight bytes a value."""
        return 8 * len(self.y) * (self.X.shape[1] + self.groups.shape[1] + 1)


Call = Callable[[], Any]


def stored_test(rows: Rows, **options: Any) -> Call:
    options = {"sensitive_features": rows.sex, "threshold": 0.5} | options
    return partial(wfair.wasserstein_fairness_test, rows.y, rows.score, **options)


def with_probabilities(rows: Rows) -> Call:
    rng = generator("probabilities")
    is_male = np.asarray(rows.sex) == "male"
    p = expit(2 * rng.normal(2 * is_male - 1))
    known = np.where(rng.random(len(p)) < 0.2, np.asarray(rows.sex), None)
    groups = wfair.GroupProbabilities({"female": 1 - p, "male": p}, known=known)
    return stored_test(rows, sensitive_features=groups)


def fitted_test(rows: Rows) -> Call:
    return partial(wfair.WassersteinFairnessTest(rows.model).fit, rows.X, rows.y, rows.sex)


def projection(model: Any, rows: Rows) -> Call:
    test = wfair.WassersteinFairnessTest(rows.fitted(model)).fit(rows.X, rows.y, rows.sex)
    return partial(test.project, rows.X)


def review(rows: Rows) -> Call:
    options = {"sensitive_features": rows.groups, "requirements": BOTH}
    return partial(wfair.FairnessReview.from_estimator, rows.model, rows.X, rows.y, **options)


def stored_review(rows: Rows, **options: Any) -> Call:
    options |= {"sensitive_features": rows.groups, "requirements": BOTH}
    return partial(wfair.FairnessReview.from_predictions, *rows.stored, **options)


def clustered_review(rows: Rows) -> Call:
    return stored_review(rows, clusters=np.arange(len(rows.y)) // ROWS_IN_CLUSTER)


def explanation(rows: Rows) -> Call:
    groups = rows.groups[["sex", "race"]]
    return partial(wfair.explain_gap, rows.model, rows.X, sensitive_features=groups)


def subgroups(rows: Rows) -> Call:
    return partial(wfair.find_subgroups, *rows.stored, features=rows.groups)


def scorer(rows: Rows) -> Call:
    score = wfair.make_fairness_scorer(requirements=BOTH, mode="penalty", bands=AGES)
    return partial(score, rows.model, rows.X, rows.y, sensitive_features=rows.groups)


def repair(rows: Rows) -> Call:
    fair = wfair.FairThresholdClassifier(rows.model, BOTH, bands=AGES, on_failure="closest")
    return partial(fair.fit, rows.X, rows.y, rows.groups)


def repair_by_sex(rows: Rows, **options: Any) -> Call:
    fair = wfair.FairThresholdClassifier(rows.model, PARITY, on_failure="closest", **options)
    return partial(fair.fit, rows.X, rows.y, rows.sex)


def stored_repair(rows: Rows) -> Call:
    options = {"sensitive_features": rows.sex, "requirements": PARITY, "on_failure": "closest"}
    return partial(
        wfair.FairRule.from_scores, rows.y, rows.score, threshold=0.5, X=rows.X, **options
    )


def reasons(rows: Rows) -> Call:
    return partial(stored_repair(rows)().reasons, rows.score, rows.X)


def price_repair(rows: Rows) -> Call:
    model = rows.fitted(HistGradientBoostingRegressor(loss="poisson", random_state=0))
    fair = wfair.FairScoreRegressor(model, MEANS, on_failure="closest")
    return partial(fair.fit, rows.X, rows.y + 1, rows.sex)


def score_repair(rows: Rows) -> Call:
    parity = Requirement("score_parity", tolerance=0.05)
    fair = wfair.FairScoreClassifier(rows.model, parity, use_groups=True, on_failure="closest")
    return partial(fair.fit, rows.X, rows.y, rows.sex)


def comparison(rows: Rows) -> Call:
    models = {"deep": rows.model, "shallow": rows.fitted(clone(BOOSTER).set_params(max_depth=2))}
    options = {"sensitive_features": rows.groups, "requirements": BOTH}
    return partial(wfair.FairnessComparison.from_estimators, models, rows.X, rows.y, **options)


def monitor(rows: Rows) -> Call:
    period = np.arange(len(rows.y)) * N_PERIODS // len(rows.y)
    options = {"sensitive_features": rows.groups[["sex", "race"]], "period": period}
    return lambda: wfair.FairnessMonitor(BOTH).update(*rows.stored, **options)


def metric_frame(rows: Rows) -> Call:
    y, decided = rows.stored
    metrics = {"selected": selection_rate, "found": true_positive_rate}
    return partial(
        MetricFrame, metrics=metrics, y_true=y, y_pred=decided, sensitive_features=rows.sex
    )


def threshold_optimizer(rows: Rows) -> Call:
    peer = ThresholdOptimizer(estimator=rows.model, prefit=True, predict_method="predict_proba")
    return partial(peer.fit, rows.X, rows.y, sensitive_features=rows.sex)


@dataclass(frozen=True)
class Step:
    """``prepare`` gives the call to time. It may cost ``most`` fits of ``model`` on the same rows.

    ``most_at`` has other targets for some numbers of rows, and ``most_memory`` is in inputs.
    """

    prepare: Callable[[Rows], Call]
    most: float | None = 1
    most_at: tuple[tuple[int, float], ...] = ()
    most_memory: float | None = None
    model: Any = BOOSTER
    takes_polars: bool = True


def of_scores(criterion: str) -> Step:
    return Step(partial(stored_test, criterion=criterion, threshold=None))


STEPS = {
    "wasserstein_fairness_test": Step(stored_test),
    "... of score parity": of_scores("score_parity"),
    "... of calibration parity": of_scores("calibration_parity"),
    "... with probabilities": Step(with_probabilities),
    "... with covariates": Step(
        lambda rows: stored_test(rows, covariates=rows.X[rows.X.columns[:4]])
    ),
    "fairlearn's MetricFrame": Step(metric_frame, None, takes_polars=False),
    "WassersteinFairnessTest.fit": Step(fitted_test, most_at=((500_000, 0.5),)),
    "project, booster": Step(partial(projection, BOOSTER), 2),
    "project, forest": Step(partial(projection, FOREST), 2, model=FOREST),
    "Review of a model": Step(review),
    "Review of decisions": Step(stored_review),
    "Review with clusters": Step(clustered_review, most_memory=4),
    "A review's page": Step(lambda rows: stored_review(rows)().to_html),
    "explain_gap, intersections": Step(explanation, most_at=((2000, 8), (50_000, 3))),
    "find_subgroups": Step(subgroups),
    "Scorer": Step(scorer),
    "Repair, three attributes": Step(repair, most_memory=4),
    "Repair by sex": Step(repair_by_sex),
    "Repair by sex, with groups": Step(partial(repair_by_sex, use_groups=True)),
    "fairlearn's ThresholdOptimizer": Step(threshold_optimizer, None, takes_polars=False),
    "FairRule.from_scores": Step(stored_repair),
    "FairRule.reasons": Step(reasons),
    "FairScoreRegressor": Step(price_repair),
    "FairScoreClassifier": Step(score_repair),
    "Comparison of two models": Step(comparison),
    "Monitor, 24 periods": Step(monitor),
}
