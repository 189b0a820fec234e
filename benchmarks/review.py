"""False findings of reviews and subgroup searches, the search's power, and the time of both."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks import _harness
from benchmarks._harness import best_time, generator, met, print_table
from sklearn_wfair import (
    FairnessReview,
    Requirement,
    WassersteinFairnessTest,
    datasets,
    find_subgroups,
)
from tests.simulation import review_cases

# The number of rows, the rate of selection, and how the rows are sampled.
REVIEWS = {
    "Review, independent rows": (2000, 0.3, {}),
    "Review, a rate of 0.02": (2000, 0.02, {}),
    "Review, 5 visits a patient": (2000, 0.3, {"visits": 5}),
}
SEARCHES = {
    "Search, independent rows": (10_000, 0.2, {}),
    "Search, a rate of 0.01": (10_000, 0.01, {}),
    "Search, 5 visits a patient": (3000, 0.2, {"visits": 5}),
    "Search, 5 visits a patient, a rate of 0.02": (3000, 0.02, {"visits": 5}),
    "Search, 10,000 patients": (40_000, 0.2, {"visits": 4, "n_attributes": 3}),
    "Search, 10,000 patients, a rate of 0.05": (40_000, 0.05, {"visits": 4, "n_attributes": 3}),
    "Search, 20 sites": (3000, 0.2, {"sites": 20}),
    "Search, log-normal weights": (3000, 0.2, {"weights": 1.0}),
}

# The size of a fair population, its rate, and how it is undersampled.
LOG_NORMAL = {"sizes": "log-normal", "size_effect": 0.7}
FEW_LARGE = {"sizes": "few large", "size_effect": 0.7}
UNDERSAMPLED = {
    "1 in 20 refusals, a rate of 0.5": (4000, 0.5, {"factor": 20}),
    "1 in 25 refusals, a rate of 0.05": (20_000, 0.05, {"factor": 25}),
    "1 in 25 approvals, a rate of 0.1": (4000, 0.1, {"factor": 25, "thinned": 1}),
    "1 in 25 refusals, in one group only": (8000, 0.1, {"factor": 25, "where": 0}),
    "1 in 25 refusals, in a hidden half": (4000, 0.5, {"factor": 25, "where": "hidden"}),
    "1 in 25 of those with low scores": (4000, 0.5, {"factor": 25, "where": "score"}),
    "1 in 10 refusals, a group oversampled": (12_000, 0.5, {"factor": 10, "oversampled": 5}),
    "1 in 25 refusals, clusters of 5": (4000, 0.5, {"factor": 25, "sizes": 5}),
    "1 in 25 whole clusters of 5": (4000, 0.5, {"factor": 25, "sizes": 5, "whole_clusters": True}),
    "150 clusters of log-normal size": (3000, 0.3, LOG_NORMAL),
    "1% of clusters with 30 rows": (3000, 0.3, FEW_LARGE),
    "1 in 25 refusals, log-normal clusters": (4000, 0.5, LOG_NORMAL | {"factor": 25}),
    "The same, attributes of the row": (4000, 0.5, LOG_NORMAL | {"factor": 25, "nested": False}),
    "1 in 25 refusals, 1% large clusters": (4000, 0.5, FEW_LARGE | {"factor": 25}),
}
N_UNDERSAMPLED = 2000


def adult_attributes() -> tuple[dict[str, np.ndarray], list[dict[str, str]]]:
    """Six attributes of 10,000 Adult rows, and their three-condition subgroups near 150 rows."""
    X = datasets.fetch_adult().data[:10_000]
    frame = X[["sex", "race", "marital_status", "workclass"]].assign(
        **{name: pd.qcut(X[name], 4) for name in ("age", "education_num")}
    )
    frame = frame.astype(object).fillna("unknown").astype(str)
    subgroups = [
        dict(zip(names, values, strict=True))
        for names in combinations(frame, 3)
        for values, size in frame.value_counts(list(names)).sort_index().items()
        if 145 <= size <= 155
    ]
    return {name: frame[name].to_numpy(dtype=str) for name in frame}, subgroups


def plant_one_of(
    features: dict[str, np.ndarray], subgroups: list[dict[str, str]], rng: np.random.Generator
) -> tuple[bool, bool, bool]:
    conditions = subgroups[rng.integers(len(subgroups))]
    rates = np.where(review_cases.is_in(conditions, features), 0.35, 0.2)
    decisions = rng.random(len(rates)) < rates
    found = find_subgroups(None, decisions, features=features, random_state=rng)
    return review_cases.detections(found, features, conditions)


def review_speed() -> list[str]:
    adult = datasets.fetch_adult()
    model = HistGradientBoostingClassifier(random_state=0).fit(
        adult.data[:16_000], adult.target[:16_000]
    )
    X, y = adult.data[16_000:], adult.target[16_000:]
    attributes = X[["sex", "race"]].assign(age=X["age"] >= 40)
    limits = {
        "demographic_parity": {"min_ratio": 0.8},
        "equal_opportunity": {"tolerance": 0.1},
        "predictive_equality": {"tolerance": 0.1},
    }
    groupings = [("sex",), ("race",), ("age",), ("sex", "race")]
    requirements = [Requirement(c, by=by, **limits[c]) for c in limits for by in groupings]

    def together() -> None:
        FairnessReview.from_estimator(
            model, X, y, sensitive_features=attributes, requirements=requirements
        ).to_html()

    def apart() -> None:
        for each in requirements:
            test = WassersteinFairnessTest(
                model, criterion=each.criterion, **limits[each.criterion]
            )
            test.fit(X, y, attributes[list(each.by)]).result_.to_html()

    return _line("A review with its page, against 12 audits with theirs", together, apart, 1 / 3)


def search_speed() -> list[str]:
    def search(n_rows: int) -> partial[object]:
        features, decisions, _ = review_cases.people(n_rows, 0.2, generator("search speed"))
        return partial(find_subgroups, None, decisions, features=features)

    return _line("A search of 1,000,000 rows, against 10,000", search(1_000_000), search(10_000), 3)


def _line(what: str, ours: object, other: object, most: float) -> list[str]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        mine, theirs = best_time(ours, 2), best_time(other, 2)
    return [
        what,
        f"{mine:.2f} s",
        f"{theirs:.2f} s",
        f"{mine / theirs:.2f}",
        met(mine <= most * theirs),
    ]


def undersampled_rows(jobs: int) -> Iterator[list[object]]:
    for name, case in UNDERSAMPLED.items():
        once = partial(review_cases.search_undersampled, *case)
        share = _harness.replicate(name, once, N_UNDERSAMPLED, jobs).mean()
        yield [name, share, met(share <= 0.06)]


def limit_rows(jobs: int) -> Iterator[list[object]]:
    cases = {
        "Marked as breaking four-fifths, at a true ratio of 0.8": (review_cases.marked, 0.8),
        "Marked as breaking four-fifths, at a true ratio of 0.61": (review_cases.marked, 0.61),
        "Top finding called an interaction, with additive effects": (review_cases.interacts, 0.0),
        "Top finding called an interaction, with one of 0.2": (review_cases.interacts, 0.2),
    }
    for name, (once, size) in cases.items():
        yield [name, _harness.replicate(name, partial(once, size), 1000, jobs).mean()]


def main() -> None:
    args = _harness.arguments(__doc__, 600)

    def shares(name: str, once: object, *case: object) -> np.ndarray:
        return _harness.replicate(name, partial(once, *case), args.replications, args.jobs).mean(0)

    def null_row(name: str) -> list[object]:
        if name in REVIEWS:
            violated, found = shares(name, review_cases.review, *REVIEWS[name])
        else:
            violated, found = np.nan, shares(name, review_cases.search, *SEARCHES[name])[0]
        return [name, violated, found, met(found <= 0.065 and not violated > 0.065)]

    rows = (null_row(name) for name in REVIEWS | SEARCHES if args.only in name)
    print_table(["Case", 'Any "violated"', "Any subgroup", "Target"], rows)
    if args.only in "undersampled":
        print_table(["Fair population", "Any subgroup", "Target"], undersampled_rows(args.jobs))
    if args.only in "limits":
        print_table(["Case", "Share"], limit_rows(args.jobs))
    if args.only in "planted":
        planted = {
            "Independent": shares(
                "planted", review_cases.search, 10_000, 0.2, {"planted_rate": 0.35}
            ),
            "Adult's": shares("planted in Adult", plant_one_of, *adult_attributes()),
        }
        print_table(
            ["Attributes", "Any finding", "One that overlaps it", "Named exactly", "Target"],
            [[name, *found, met(found[1] >= 0.6)] for name, found in planted.items()],
        )
    if args.only in "speed":
        print_table(
            ["Measurement", "Ours", "Other", "Ratio", "Target"], [review_speed(), search_speed()]
        )


if __name__ == "__main__":
    main()
