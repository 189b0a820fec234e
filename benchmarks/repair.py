"""How often a certified repair breaks its requirement on the population, and what it costs."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import _harness
from benchmarks._harness import best_time, generator, met, print_table
from sklearn_wfair import FairThresholdClassifier, Requirement, datasets
from tests.simulation.populations import FirstColumn, Population, synthetic


@cache
def adult(*attributes: str, hidden: tuple[str, ...] = ("sex", "race")) -> Population:
    """Histogram boosting, trained on 10,000 rows without the ``hidden`` columns, on the others."""
    data = datasets.fetch_adult()
    frame, y = data.data, data.target
    groups = {
        "sex": frame["sex"].cat.codes,
        "race": (frame["race"] != "White") * 1 + ~frame["race"].isin(["White", "Black"]),
        "age": frame["age"] >= 40,
    }
    X = frame.drop(columns=list(hidden))
    model = HistGradientBoostingClassifier(random_state=0).fit(X[:10_000], y[:10_000])
    codes = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    X = np.column_stack([model.predict_proba(X)[:, 1], codes])[10_000:]
    return Population(X, y[10_000:], {n: groups[n].to_numpy(int)[10_000:] for n in attributes})


@cache
def compas(deciles: bool) -> Population:
    """The vendor's deciles, or a logistic model."""
    data = datasets.fetch_compas()
    fitted = LogisticRegression(max_iter=1000).fit(data.data, data.target)
    score = (data.decile_score + 0.5) / 11 if deciles else fitted.predict_proba(data.data)[:, 1]
    race = (data.sensitive_features == "Caucasian").astype(int)
    return Population(np.column_stack([score, data.data]), data.target, {"race": race})


@dataclass(frozen=True)
class Case:
    population: Callable[[], Population]
    requirement: Requirement
    n_rows: int
    use_groups: bool = True


def made(*shares: float, **how: Any) -> Callable[[], Population]:
    return cache(partial(synthetic, shares, **how))


def parity(tolerance: float) -> Requirement:
    return Requirement("demographic_parity", tolerance=tolerance)


BY_SEX = Case(partial(adult, "sex"), parity(0.05), 2000)
THREE = ("sex", "race", "age")
FOUR_FIFTHS = Case(partial(adult, *THREE, hidden=()), Requirement.four_fifths(1), 8000)
CASES = {
    "Adult, sex, parity 0.05": BY_SEX,
    "Adult, sex, parity 0.05, no groups": replace(BY_SEX, n_rows=8000, use_groups=False),
    "Adult, sex, parity 0.1": replace(BY_SEX, requirement=parity(0.1), n_rows=500),
    "Adult, sex, equalized odds 0.06": replace(
        BY_SEX, requirement=Requirement("equalized_odds", tolerance=0.06), n_rows=20_000
    ),
    "Adult, sex, race and age, four-fifths": FOUR_FIFTHS,
    "Adult, sex, race and age, four-fifths, no groups": replace(FOUR_FIFTHS, use_groups=False),
    "COMPAS, deciles, parity 0.1": Case(partial(compas, True), parity(0.1), 2000),
    "COMPAS, predictive equality 0.1, no groups": Case(
        partial(compas, False), Requirement("predictive_equality", tolerance=0.1), 2000, False
    ),
    "6 groups, parity 0.1": Case(made(0.3, 0.2, 0.2, 0.1, 0.1, 0.1), parity(0.1), 5000),
    "A 3% group, parity 0.15": Case(made(0.03, 0.97), parity(0.15), 2000),
    "A 3% group, parity 0.05": Case(made(0.03, 0.97), parity(0.05), 2000),
    "3 groups, equal opportunity 0.1": Case(
        made(0.3, 0.4, 0.3), Requirement("equal_opportunity", tolerance=0.1), 3000
    ),
    "False negative ratio 0.7": Case(
        made(0.5, 0.5), Requirement("false_negative_rate_parity", min_ratio=0.7), 3000
    ),
    "Parity 0.12, no groups": Case(made(0.5, 0.5), parity(0.12), 500, False),
    "5 visits a patient, parity 0.1": Case(made(0.5, 0.5, visits=5), parity(0.1), 3000),
    "Survey weights, parity 0.1": Case(made(0.5, 0.5, weighted=True), parity(0.1), 2000),
}
# More fits would be needed to tell a share above this from the target of 0.07.
_CLOSE = 0.06


def once(population: Population, case: Case, rng: np.random.Generator) -> tuple[float, ...]:
    return population.repair(case.requirement, case.n_rows, rng, use_groups=case.use_groups)


def peer(name: str, population: Population, rng: np.random.Generator) -> tuple[float, float]:
    """Whether a peer's rule breaks parity within 0.05 on the population, and its accuracy."""
    sample, model = population.sample(BY_SEX.n_rows, rng), FirstColumn().fit()
    (group,), (everyone,) = sample["sensitive_features"].values(), population.attributes.values()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if name == "OxonFair":
            from oxonfair import FairPredictor, group_metrics

            data = {"data": sample["X"], "target": sample["y"], "groups": group}
            fair = FairPredictor(model, data)
            fair.fit(group_metrics.accuracy, group_metrics.demographic_parity, 0.05)
            selected = np.asarray(
                fair.predict({"data": population.X, "target": population.y, "groups": everyone})
            )
        else:
            fair = _threshold_optimizer(None if "exact" in name else 0.05)
            fair.fit(sample["X"], sample["y"], sensitive_features=group)
            selected = fair.predict(population.X, sensitive_features=everyone, random_state=0)
    return population.breaks(BY_SEX.requirement, selected), np.mean(selected == population.y)


def _threshold_optimizer(tolerance: float | None) -> Any:
    return ThresholdOptimizer(
        estimator=FirstColumn().fit(), prefit=True, predict_method="predict_proba", tol=tolerance
    )


def best_accuracy(population: Population, tolerance: float) -> float:
    """Of all pairs of thresholds that meet the tolerance on the whole population."""
    (group,) = population.attributes.values()
    curves = []
    for rows in (group == 0, group == 1):
        y = population.y[rows][np.argsort(-population.X[rows, 0])]
        curves.append(np.sum(1 - y) + np.concatenate([[0], np.cumsum(2 * y - 1)]))
    rates = [np.linspace(0, 1, len(curve)) for curve in curves]
    return max(
        correct + curves[1][np.abs(rates[1] - rate) <= tolerance].max()
        for rate, correct in zip(*(each[0] for each in (rates, curves)), strict=True)
    ) / len(group)


def speed() -> list[str]:
    population = adult("sex")
    sample = population.sample(1_000_000, generator("repair speed"))
    sample["X"] = sample["X"][:, :1] + generator("no ties").normal(0, 1e-6, (1_000_000, 1))
    fair = FairThresholdClassifier(FirstColumn().fit(), BY_SEX.requirement, use_groups=True)
    group = sample["sensitive_features"]["sex"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours = best_time(lambda: fair.fit(**sample), 2)
        other = _threshold_optimizer(0.05)
        theirs = best_time(lambda: other.fit(sample["X"], sample["y"], sensitive_features=group), 2)
    return [f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", met(ours < theirs)]


def main() -> None:
    args = _harness.arguments(__doc__, 400)
    best = best_accuracy(adult("sex"), 0.05)
    least_accuracy = {
        "Adult, sex, parity 0.05": best - 0.008,
        "Adult, sex, parity 0.05, no groups": best - 0.015,
    } | {name: 0.79 for name in CASES if "four-fifths" in name}

    def row(name: str, case: Case) -> list[object]:
        run = partial(once, case.population(), case)
        fits = _harness.replicate(name, run, args.replications, args.jobs)
        if fits[:, 1].mean() > _CLOSE:
            more = _harness.replicate(f"{name}, more", run, 3 * args.replications, args.jobs)
            fits = np.vstack([fits, more])
        certified, broken = fits[:, :2].mean(axis=0)
        accuracy = np.nanmean(fits[:, 2]) if certified else np.nan
        holds = broken <= 0.07 and not accuracy < least_accuracy.get(name, 0)
        return [
            name,
            f"{case.n_rows:,}",
            len(fits),
            broken,
            1 - certified,
            f"{accuracy:.4f}" if certified else "n/a",
            met(holds),
        ]

    def peer_row(name: str) -> list[object]:
        run = partial(peer, name, adult("sex"))
        broken, accuracy = _harness.replicate(name, run, args.replications, args.jobs).mean(axis=0)
        return [name, broken, f"{accuracy:.4f}"]

    header = ["Case", "Rows", "Fits", "Broken", "Not certified", "Accuracy", "Target"]
    print_table(header, (row(name, case) for name, case in CASES.items() if args.only in name))
    if args.only in "peers":
        print(f"\nThe best thresholds for Adult by sex within 0.05 have an accuracy of {best:.4f}.")
        names = ["fairlearn, tol=0.05", "fairlearn, exact parity", "OxonFair"]
        print_table(["Peer, on Adult by sex", "Broken", "Accuracy"], map(peer_row, names))
        print_table(["A million rows", "ThresholdOptimizer", "Ratio", "Target"], [speed()])


if __name__ == "__main__":
    main()
