"""Time and memory of the whole default audit from scores, as ratios within one run."""

import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, true_positive_rate

from benchmarks._harness import best_time, generator, met, print_table
from sklearn_wfair import FairnessTestResult, wasserstein_fairness_test

Data = tuple[np.ndarray, np.ndarray, Any]


def sample(n_rows: int, n_groups: int) -> Data:
    """Labels, scores and groups, with a real gap so that the projection has work to do."""
    rng = generator("speed")
    y, group = rng.integers(2, size=n_rows), rng.integers(n_groups, size=n_rows)
    return y, rng.normal(y - 0.5 + 0.2 * group / n_groups), group


def audit(data: Data, criterion: str = "equalized_odds", **rows: Any) -> FairnessTestResult:
    y, score, group = data
    return wasserstein_fairness_test(
        y, score, sensitive_features=group, threshold=0, criterion=criterion, **rows
    )


def plain_lp(data: Data) -> float:
    """The paper's LP for equalized odds, with a variable for every row."""
    y, score, group = data
    members = [[(y == label) & (group == g) for g in range(group.max() + 1)] for label in (0, 1)]
    phi = np.array([u / u.mean() - us[0] / us[0].mean() for us in members for u in us[1:]])
    selected = score > 0
    mass = cp.Variable(len(y), bounds=[0, 1])
    balance = (phi * (1 - 2 * selected)) @ mass == -phi @ selected
    problem = cp.Problem(cp.Minimize(np.abs(score) @ mass), [balance])
    return problem.solve(solver=cp.HIGHS, presolve="off")


def peak_bytes(data: Data) -> int:
    tracemalloc.start()
    audit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def refusal(data: Data) -> None:
    try:
        audit(data)
    except ValueError:
        return
    raise AssertionError("More than 1,000 groups were accepted.")


def line(what: str, ours: float, other: float, most: float | None) -> list[str]:
    ratio = ours / other
    said = f"{ratio:.2f} times" if ratio >= 0.5 else f"{1 / ratio:,.0f} times faster"
    target = "" if most is None else met(ratio <= most)
    return [what, f"{ours:.3f} s", f"{other:.3f} s", said, target]


def measurements() -> Iterator[list[str]]:
    million = sample(1_000_000, 3)
    start = time.perf_counter()
    statistic = plain_lp(million)
    lp_time = time.perf_counter() - start
    np.testing.assert_allclose(audit(million).statistic, statistic, rtol=1e-6)
    at_million = best_time(partial(audit, million))
    yield line("1,000,000 rows, against the plain LP", at_million, lp_time, 1 / 10)

    large = sample(10_000_000, 3)
    at_large, sort = best_time(partial(audit, large)), best_time(partial(np.argsort, large[1]))
    yield line("10,000,000 rows, against np.argsort", at_large, sort, 3)
    named = (*large[:2], pd.Series(pd.Categorical.from_codes(large[2], ["a", "b", "c"])))
    yield line("The same, groups as a categorical", best_time(partial(audit, named)), sort, 3)
    named = (*large[:2], named[2].astype(str))
    yield line("The same, groups as strings", best_time(partial(audit, named)), sort, 3)
    per_row = peak_bytes(large) / len(large[0])
    yield [
        "10,000,000 rows, peak memory",
        f"{per_row:.0f} bytes a row",
        "",
        "",
        met(per_row <= 100),
    ]

    y, score, group = small = sample(10_000, 2)
    frame = partial(MetricFrame, y_true=y, y_pred=score > 0, sensitive_features=group)
    bootstrap = partial(frame, metrics=true_positive_rate, n_boot=1000, ci_quantiles=[0.025, 0.975])
    ours = best_time(partial(audit, small, "equal_opportunity"))
    yield line("10,000 rows, against MetricFrame", ours, best_time(bootstrap, 1), 1 / 500)

    yield line("10,000,000 against 1,000,000 rows", at_large, at_million, 12)
    by_groups = {n: best_time(partial(audit, sample(1_000_000, n)), 2) for n in (10, 100, 1000)}
    yield line("100 against 10 groups", by_groups[100], by_groups[10], 12)
    yield line("1,000 against 100 groups", by_groups[1000], by_groups[100], 12)
    refused = best_time(partial(refusal, sample(1_000_000, 1001)))
    yield line("Refusing 1,001 against auditing 1,000 groups", refused, by_groups[1000], None)
    summary = best_time(audit(sample(1_000_000, 1000)).summary)
    yield line("summary() against the audit, 1,000 groups", summary, by_groups[1000], 1)

    rng = generator("speed of designs")
    ten = sample(1_000_000, 10)
    controlled = partial(audit, ten, control_features=rng.integers(1000, size=1_000_000))
    yield line(
        "10 groups in 1,000 strata against 1,000 groups",
        best_time(controlled, 1),
        by_groups[1000],
        None,
    )
    design = {"survey_weight": rng.lognormal(size=10**7), "clusters": np.arange(10**7) // 5}
    designed = best_time(partial(audit, large, **design), 2)
    yield line("10,000,000 rows with weights and clusters, against none", designed, at_large, 3)
    few, many = (
        best_time(partial(audit, sample(1000, 3), counts=np.full(1000, count)))
        for count in (1000, 1_000_000)
    )
    yield line("Counts that total a billion against a million", many, few, 2)


if __name__ == "__main__":
    print_table(["Measurement", "Ours", "Other", "Ratio", "Target"], measurements())
