"""The time of every public entry point, in fits of a default booster on the same rows."""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import sklearn_wfair as wfair
from benchmarks._harness import best_time, generator, met, print_table
from benchmarks._timed_steps import BOTH, STEPS, Call, Rows, belgian_motor, simulated

SIZES = 2000, 50_000, 500_000
# A call is repeated, and its best time kept, until it has had this many seconds or runs.
ENOUGH_SECONDS = 4
MOST_RUNS = 3
SOURCES = {"simulated": simulated, "Belgian motor": belgian_motor}
PEERS = {
    "wasserstein_fairness_test": "fairlearn's MetricFrame",
    "Repair by sex, with groups": "fairlearn's ThresholdOptimizer",
}


def seconds(call: Call) -> float:
    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS:
        times.append(best_time(call, 1))
    return min(times)


def peak_bytes(call: Call) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def time_steps(source: Callable[..., Any], n_rows: int, names: list[str]) -> Iterator[list[Any]]:
    rows = Rows.draw(source, n_rows)
    in_polars = rows.in_polars()
    training: dict[str, float] = {}
    times = {}
    for name in names:
        step = STEPS[name]
        if repr(step.model) not in training:
            training[repr(step.model)] = seconds(partial(clone(step.model).fit, rows.X, rows.y))
        call = step.prepare(rows)
        if n_rows == min(SIZES):
            # The first call may compile a tree search, which happens once after installing.
            call()
        times[name] = seconds(call)
        polars = seconds(step.prepare(in_polars)) if step.takes_polars else np.nan
        ratios = np.array([times[name], polars]) / training[repr(step.model)]
        most = dict(step.most_at).get(n_rows, step.most)
        target = "" if most is None else f"{most:g}: {met(np.nanmax(ratios) <= most)}"
        if step.most_memory and n_rows == max(SIZES):
            memory = peak_bytes(call) / rows.n_bytes
            target += f"; {memory:.1f} inputs of memory: {met(memory <= step.most_memory)}"
        yield [name, f"{times[name]:.3f}", *ratios, target]
    for ours, peer in PEERS.items():
        if ours in times and peer in times:
            faster = times[peer] / times[ours]
            yield [f"Times faster than {peer}", "", faster, "", f"2: {met(faster >= 2)}"]


def time_searches(source: Callable[..., Any]) -> Iterator[list[Any]]:
    """A grid of eight logistic models on 2,000 rows, judged on three requirements."""
    rows = Rows.draw(source, min(SIZES))
    three = [*BOTH, wfair.Requirement("predictive_equality", tolerance=0.1)]
    X = (rows.X - rows.X.mean()) / rows.X.std()
    plain = GridSearchCV(LogisticRegression(), {"C": np.logspace(-3, 1, 8)})
    unit = seconds(partial(plain.fit, X, rows.y))
    searches = {
        f"Scorer, {mode}": clone(plain).set_params(
            scoring=wfair.make_fairness_scorer(requirements=three, mode=mode)
        )
        for mode in ("pvalue", "penalty", "filter", "gap", "ratio")
    }
    searches["FairSearchCV"] = wfair.FairSearchCV(plain, requirements=three, on_failure="closest")
    for name, search in searches.items():
        with config_context(enable_metadata_routing=True):
            ratios = [
                seconds(partial(search.fit, X, rows.y, sensitive_features=groups)) / unit
                for groups in (rows.sex, rows.groups[["sex", "race"]])
            ]
        most = 3 if name.endswith(("gap", "ratio")) else 5
        yield [name, *ratios, f"{most}: {' and '.join(met(each <= most) for each in ratios)}"]


def time_slow_model() -> Iterator[list[Any]]:
    """A kernel machine on 1,000 rows by 300 columns, which is slow to call."""
    rng = generator("slow model")
    sex = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 300)) + 0.5 * sex[:, None] * (np.arange(300) < 5)
    y = (X[:, :10].sum(axis=1) + rng.normal(size=2000) > 1).astype(int)
    model = SVC().fit(X[:1000], y[:1000])
    for explain in (True, False):
        start = time.perf_counter()
        wfair.FairnessReview.from_estimator(
            model,
            X[1000:],
            y[1000:],
            sensitive_features=sex[1000:],
            requirements=BOTH,
            explain=explain,
        )
        yield [explain, time.perf_counter() - start]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES)
    parser.add_argument("--data", nargs="+", choices=SOURCES, default=SOURCES)
    parser.add_argument("--only", default="", help="time the steps whose name contains this")
    parser.add_argument("--skip", nargs="*", default=[], help="the names of steps to leave out")
    args = parser.parse_args()
    steps = [name for name in STEPS if args.only in name and name not in args.skip]
    warnings.simplefilter("ignore", wfair.FairnessWarning)
    for name in args.data:
        for n_rows in args.sizes:
            header = [f"{name}, {n_rows:,} rows", "Seconds", "Fits, pandas", "Polars", "Target"]
            print_table(header, time_steps(SOURCES[name], n_rows, steps), 2)
        if args.only in "searches":
            print_table(
                [name, "Plain searches, by sex", "By sex and race", "Target"],
                time_searches(SOURCES[name]),
                1,
            )
    if args.only in "slow model":
        print_table(["Review of an SVC, explained", "Seconds"], time_slow_model(), 1)


if __name__ == "__main__":
    main()
