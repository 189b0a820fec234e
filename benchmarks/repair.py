"""How often a certified repair breaks its requirement on the population, and what it costs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from typing import Any
from unittest import mock

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import _harness
from benchmarks._harness import met, print_table
from sklearn_wfair import Requirement, datasets
from tests.simulation.populations import (
    FirstColumn,
    Population,
    rare_flags,
    synthetic,
    without_proxies,
)


@cache
def adult_model(hidden: tuple[str, ...]) -> tuple[Any, Any, np.ndarray]:
    """The other 22,561 rows, their labels and the scores of a model trained on the first 10,000."""
    data = datasets.fetch_adult()
    X = data.data.drop(columns=list(hidden))
    model = HistGradientBoostingClassifier(random_state=0).fit(X[:10_000], data.target[:10_000])
    return data.data[10_000:], data.target[10_000:], model.predict_proba(X[10_000:])[:, 1]


@cache
def adult(*attributes: str, hidden: tuple[str, ...] = ("sex", "race")) -> Population:
    """Histogram boosting, trained without the ``hidden`` columns. X has the score and the rest."""
    frame, y, score = adult_model(hidden)
    groups = {
        "sex": frame["sex"].cat.codes,
        "race": (frame["race"] != "White") * 1 + ~frame["race"].isin(["White", "Black"]),
        "age": frame["age"] >= 40,
    }
    X = frame.drop(columns=list(hidden))
    X.insert(0, "score", score)
    return Population(X, y, {name: groups[name].to_numpy(int) for name in attributes})


def scores_only(population: Callable[[], Population]) -> Callable[[], Population]:
    """Thresholds by group need no other column, and fits are quicker without them."""
    return cache(lambda: replace(population(), X=population().X[["score"]].to_numpy()))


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
    options: dict[str, Any] = field(default_factory=dict)
    least_accuracy: float = 0.0


def made(*shares: float, **how: Any) -> Callable[[], Population]:
    return cache(partial(synthetic, shares, **how))


def parity(tolerance: float) -> Requirement:
    return Requirement("demographic_parity", tolerance=tolerance)


FOUR_FIFTHS = Requirement.four_fifths(1)
ADULT = partial(adult, "sex")
ADULT_THREE = partial(adult, "sex", "race", "age", hidden=())
BY_SEX = Case(scores_only(ADULT), parity(0.05), 2000)
# Adult's columns, but for the score, sex and race.
ADULT_COLUMNS = [
    *("age", "workclass", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "capital_gain", "capital_loss", "hours_per_week", "native_country"),
]
KEEP = {"selection_rate": "keep"}
# With groups, the least accuracy is the earlier release's, less 0.0005 for its simulation error.
CASES = {
    "Adult, four-fifths at 30%": Case(
        ADULT, FOUR_FIFTHS, 9500, False, {"selection_rate": 0.3}, 0.805
    ),
    "Adult, four-fifths at 30%, with relationship": Case(
        ADULT,
        FOUR_FIFTHS,
        9500,
        False,
        {"selection_rate": 0.3, "adjust_columns": ADULT_COLUMNS},
        0.818,
    ),
    "No proxies, four-fifths": Case(cache(without_proxies), FOUR_FIFTHS, 2000, False),
    "No proxies, four-fifths, groups": Case(cache(without_proxies), FOUR_FIFTHS, 2000),
    "Survey weights, parity 0.1, same volume": Case(
        made(0.5, 0.5, weighted=True), parity(0.1), 3000, False, KEEP
    ),
    "Rare flags kept, four-fifths, groups": Case(cache(rare_flags), FOUR_FIFTHS, 3100),
    "3 groups, four-fifths of a reference at 40%, groups": Case(
        made(0.3, 0.4, 0.3),
        Requirement.four_fifths(1, reference=2),
        3000,
        True,
        {"selection_rate": 0.4},
    ),
    "Adult, parity 0.05, groups": replace(BY_SEX, least_accuracy=0.8495),
    "Adult, parity 0.05": Case(ADULT, parity(0.05), 8000, False),
    "Adult, parity 0.1, groups": Case(BY_SEX.population, parity(0.1), 500, least_accuracy=0.8525),
    "Adult, equalized odds 0.06, groups": Case(
        BY_SEX.population,
        Requirement("equalized_odds", tolerance=0.06),
        20_000,
        least_accuracy=0.8667,
    ),
    "Adult, sex, race and age, four-fifths, groups": Case(
        scores_only(ADULT_THREE), FOUR_FIFTHS, 8000, least_accuracy=0.8057
    ),
    "Adult, sex, race and age, four-fifths": Case(ADULT_THREE, FOUR_FIFTHS, 8000, False),
    "COMPAS, deciles, parity 0.1, groups": Case(
        partial(compas, True), parity(0.1), 2000, least_accuracy=0.6498
    ),
    "COMPAS, predictive equality 0.1": Case(
        partial(compas, False), Requirement("predictive_equality", tolerance=0.1), 2000, False
    ),
    "6 groups, parity 0.1, groups": Case(
        made(0.3, 0.2, 0.2, 0.1, 0.1, 0.1), parity(0.1), 5000, least_accuracy=0.7637
    ),
    "A 3% group, parity 0.15, groups": Case(
        made(0.03, 0.97), parity(0.15), 2000, least_accuracy=0.7614
    ),
    "A 3% group, parity 0.05, groups": Case(made(0.03, 0.97), parity(0.05), 2000),
    "3 groups, equal opportunity 0.1, groups": Case(
        made(0.3, 0.4, 0.3),
        Requirement("equal_opportunity", tolerance=0.1),
        3000,
        least_accuracy=0.7680,
    ),
    "False negative ratio 0.7, groups": Case(
        made(0.5, 0.5),
        Requirement("false_negative_rate_parity", min_ratio=0.7),
        3000,
        least_accuracy=0.7689,
    ),
    "Parity 0.12": Case(made(0.5, 0.5), parity(0.12), 500, False),
    "5 visits a patient, parity 0.1, groups": Case(
        made(0.5, 0.5, visits=5), parity(0.1), 3000, least_accuracy=0.7586
    ),
    "Survey weights, parity 0.1, groups": Case(
        made(0.5, 0.5, weighted=True), parity(0.1), 2000, least_accuracy=0.7588
    ),
}
FITS = 1000
MOST_BROKEN = 0.06
# The share selected on the population is to be within this of a budget, on average.
MOST_OFF_BUDGET = 0.01


def once(name: str, rng: np.random.Generator) -> tuple[float, ...]:
    """One fit. The figures that only its report needs would take a third of the time."""
    case = CASES[name]
    with (
        mock.patch("sklearn_wfair._repair._effects._trade_off", return_value=[]),
        mock.patch("sklearn_wfair._repair._fitting.repair_caveats", return_value=[]),
        mock.patch("sklearn_wfair._repair._classifier.columns_read", return_value=[]),
    ):
        options = {"use_groups": case.use_groups} | case.options
        return case.population().repair(case.requirement, case.n_rows, rng, **options)


def row(name: str, fits: int, jobs: int) -> list[object]:
    case = CASES[name]
    results = _harness.replicate(name, partial(once, name), fits, jobs)
    certified, broken = results[:, :2].mean(axis=0)
    accuracy = volume = off_budget = np.nan
    if certified:
        accuracy, volume = np.nanmean(results[:, 2:4], axis=0)
    budget = case.options.get("selection_rate")
    if budget == "keep":
        budget = FirstColumn().fit().predict(case.population().X).mean()
    if budget is not None and certified:
        off_budget = np.nanmean(np.abs(results[:, 3] - budget))
    misses = broken > MOST_BROKEN or accuracy < case.least_accuracy or off_budget > MOST_OFF_BUDGET
    shown = f"{accuracy:.4f}" if certified else "n/a"
    return [
        name,
        f"{case.n_rows:,}",
        broken,
        1 - certified,
        shown,
        volume,
        off_budget,
        met(not misses),
    ]


def main() -> None:
    args = _harness.arguments(__doc__, FITS)
    header = ["Case", "Rows", "Broken", "Not certified", "Accuracy", "Selected", "Off budget"]
    names = [name for name in CASES if args.only in name]
    print_table([*header, "Target"], (row(name, args.replications, args.jobs) for name in names))


if __name__ == "__main__":
    # Under its own name, so that the workers can find the cached populations.
    import_module("benchmarks.repair").main()
