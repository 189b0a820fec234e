"""The repairs of scores: how often a certificate is broken, and their cost beside EquiPy's."""

import os
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import d2_tweedie_score, roc_auc_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import _harness
from benchmarks._harness import best_time, generator, met, print_table
from benchmarks._repair_cases import N_ROWS, N_TRAINED
from sklearn_wfair import FairScoreRule, NoFairModelError, Requirement, wasserstein_fairness_test
from sklearn_wfair.datasets import fetch_adult
from tests.simulation.score_repair_cases import CASES, risks

MOST_BROKEN = 0.06
N_MOTOR_TRAINED = 50_000
N_MOTOR_ROWS = 50_000
MOTOR_MODELS = {
    "Poisson regression": PoissonRegressor(alpha=1e-6, solver="newton-cholesky"),
    "Poisson booster": HistGradientBoostingRegressor(loss="poisson", max_depth=3, random_state=0),
}
ADULT_TOLERANCE = 0.05
N_TIMED = 1_000_000


@cache
def motor(kind: str) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The policies that did not train a model of claim frequency, and their predictions."""
    data = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "belgian_motor.csv.gz")
    data = data.sample(frac=1, random_state=0, ignore_index=True)
    data["frequency"] = data["nclaims"] / data["expo"]
    X = data[["ageph", "bm", "power", "agec", "fleet", "coverage", "fuel", "use"]]
    categories = ["coverage", "fuel", "use"]
    encoder = make_column_transformer((OneHotEncoder(), categories), remainder=StandardScaler())
    encoded = encoder.fit_transform(X)
    trained, rest = slice(N_MOTOR_TRAINED), slice(N_MOTOR_TRAINED, None)
    model = clone(MOTOR_MODELS[kind])
    model.fit(encoded[trained], data["frequency"][trained], sample_weight=data["expo"][trained])
    return data[rest], X[rest], model.predict(encoded[rest])


def motor_once(kind: str, rng: np.random.Generator) -> list[float]:
    """Certified, broken, the change in the total, and the fall in D²."""
    data, X, score = motor(kind)
    rows = rng.integers(len(data), size=N_MOTOR_ROWS)
    try:
        rule = FairScoreRule.from_scores(
            None,
            score[rows],
            X=X.iloc[rows],
            sensitive_features=data["sex"].iloc[rows],
            survey_weight=data["expo"].iloc[rows],
            requirements=Requirement("mean_score_parity", min_ratio=0.98),
        )
    except NoFairModelError:
        return [0, 0, np.nan, np.nan]
    repaired = rule.transform(score, X)
    exposure = data["expo"]
    means = (exposure * repaired).groupby(data["sex"]).sum() / exposure.groupby(data["sex"]).sum()
    d2 = partial(d2_tweedie_score, data["frequency"], sample_weight=exposure, power=1)
    total = exposure @ repaired / (exposure @ score) - 1
    return [1, means.min() < 0.98 * means.max(), abs(total), d2(score) - d2(repaired)]


@cache
def adult() -> tuple[np.ndarray, pd.Series, np.ndarray]:
    """The labels, sex and scores of held-out rows, from a booster without family columns."""
    data = fetch_adult()
    X = data.data.drop(columns=["sex", "race", "marital_status", "relationship"])
    model = HistGradientBoostingClassifier(random_state=0).fit(
        X[:N_TRAINED], data.target[:N_TRAINED]
    )
    sex = data.data["sex"][N_TRAINED:].astype(str).reset_index(drop=True)
    return data.target[N_TRAINED:], sex, model.predict_proba(X[N_TRAINED:])[:, 1]


def ours(score: np.ndarray, sex: pd.Series, new: np.ndarray, new_sex: pd.Series) -> np.ndarray:
    requirement = Requirement("score_parity", tolerance=ADULT_TOLERANCE)
    rule = FairScoreRule.from_scores(
        None, score, sensitive_features=sex, requirements=requirement, use_groups=True
    )
    return rule.transform(new, sensitive_features=new_sex)


def equipy(
    score: np.ndarray, sex: pd.Series, new: np.ndarray, new_sex: pd.Series, *, is_full: bool = True
) -> np.ndarray:
    """Its epsilon keeps a share of the gap: none, or as much as the tolerance allows."""
    from equipy.fairness import FairWasserstein

    kept = 0.0 if is_full else ADULT_TOLERANCE / widest_gap(score, sex)
    repair = FairWasserstein()
    repair.fit(score, sex.to_frame())
    return repair.transform(new, new_sex.to_frame(), epsilon=kept)


def widest_gap(score: np.ndarray, sex: pd.Series) -> float:
    is_first = (sex == sex.iloc[0]).to_numpy()
    return ks_2samp(score[is_first], score[~is_first], method="asymp").statistic


METHODS = {
    "sklearn-wfair": ours,
    "EquiPy, all the way": equipy,
    "EquiPy, to the tolerance": partial(equipy, is_full=False),
}


def adult_once(name: str, rng: np.random.Generator) -> list[float]:
    """Whether the tolerance is broken, and the AUC. Both are NaN without a certificate."""
    y, sex, score = adult()
    rows = rng.integers(len(score), size=N_ROWS)
    try:
        repaired = METHODS[name](score[rows], sex[rows].reset_index(drop=True), score, sex)
    except NoFairModelError:
        return [np.nan, np.nan]
    return [widest_gap(repaired, sex) > ADULT_TOLERANCE, roc_auc_score(y, repaired)]


def flattened_once(rng: np.random.Generator) -> list[bool]:
    people = risks(5000, rng)
    test = partial(
        wasserstein_fairness_test, people.y, people.score, sensitive_features=people.group
    )
    verdicts = [
        test(criterion=name, min_ratio=0.8).verdict
        for name in ("calibration_parity", "mean_calibration_parity")
    ]
    return [verdict == wanted for verdict in verdicts for wanted in ("violated", "satisfied")]


def main() -> None:
    args = _harness.arguments(__doc__, 1000)
    run = partial(_harness.replicate, replications=args.replications, jobs=args.jobs)

    def certificates() -> Iterator[list[object]]:
        for name, case in CASES.items():
            if args.only in f"certificates {name}":
                certified, broken = run(name, case.once).mean(axis=0)
                yield [name, certified, broken, met(broken <= MOST_BROKEN)]

    print_table(["Case", "Certified", "And broken", "Target"], certificates())
    if args.only in "flattened":
        shares = run("flattened", flattened_once).mean(axis=0).tolist()
        rows = [["With bands", *shares[:2], met(shares[0] >= 0.95)], ["Overall", *shares[2:], ""]]
        print_table(["A flattened score", '"violated"', '"satisfied"', "Target"], rows)
    if args.only in "motor":
        rows = []
        for kind in MOTOR_MODELS:
            found = run("motor", partial(motor_once, kind))
            certified, broken, _, fall = np.nanmean(found, axis=0)
            total = np.nanmax(found[:, 2])
            target = met(broken <= MOST_BROKEN and total <= 0.005 and fall <= 0.001)
            rows.append([kind, certified, broken, total, fall, target])
        header = ["Motor", "Certified", "And broken", "Largest change of total", "Mean fall in D²"]
        print_table([*header, "Target"], rows, digits=4)
    if args.only in "adult":
        people = risks(N_TIMED, generator("score repair speed"), shift=0.8, slope=1.0)
        timed = [people.score, pd.Series(people.group, name="sex")] * 2
        rows = []
        for name, method in METHODS.items():
            found = run("adult", partial(adult_once, name))
            figures = [np.mean(~np.isnan(found[:, 0])), *np.nanmean(found, axis=0)]
            rows.append([name, *figures, best_time(partial(method, *timed))])
        print_table(["Adult", "Repaired", "Broken", "AUC", "Seconds for 1,000,000 rows"], rows)
        print(f"AUC: {met(rows[0][3] >= 0.855)}. Speed: {met(rows[1][4] >= 2 * rows[0][4])}.")


if __name__ == "__main__":
    main()
