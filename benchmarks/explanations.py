"""The speed of both explanations, and what skipping rows costs in accuracy.

Run with ``python -m benchmarks.explanations --released PATH``, where PATH holds release 0.1.0, as
made by ``git worktree add PATH 1f0fb19``. Without it, there are no ratios. Needs the Adult data.
Times are processor time, with one thread.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from xgboost import XGBClassifier

from benchmarks._harness import generator, met, print_table
from sklearn_wfair import WassersteinFairnessTest, explain_gap
from sklearn_wfair.datasets import fetch_adult
from sklearn_wfair.exceptions import SlowSearchWarning

ROOT = Path(__file__).parents[1]
# A fitted model, X, y and the groups.
Case = tuple[Any, Any, Any, Any]


def adult_cases() -> Iterator[tuple[str, Case]]:
    adult = fetch_adult()
    X_train, X, y_train, y, _, sex = train_test_split(
        adult.data, adult.target, adult.sensitive_features["sex"], test_size=8000, random_state=0
    )
    for name, model in {
        "LightGBM": LGBMClassifier(verbose=-1, n_jobs=1),
        "XGBoost": XGBClassifier(enable_categorical=True, n_jobs=1),
        "Histogram boosting": HistGradientBoostingClassifier(random_state=0),
    }.items():
        yield name, (model.fit(X_train, y_train), X, y, sex)


def synthetic_case(model: Any) -> Case:
    X, y = make_classification(5000, 20, n_informative=10, random_state=0)
    groups = generator("explanations").random(5000) < 0.4 + 0.2 * y
    return model.fit(X, y), X, y, groups


def run_apart(case: Case, source: Path, *arguments: str, **environment: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.pickle")
        path.write_bytes(pickle.dumps(case))
        script = ROOT / "benchmarks" / "_explanation_runs.py"
        environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"} | environment
        command = [sys.executable, "-P", "-W", "ignore", str(script), str(path), *arguments]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return dict(json.loads(done.stdout))


def projection_speed(name: str, case: Case, released: Path | None, cache: str) -> list[Any]:
    """``cache`` is Numba's, and is empty for the first model, whose time includes compiling."""
    is_forest = isinstance(case[0], RandomForestClassifier)
    target, n_sampled = (10, 16) if is_forest else (30, 128)
    now = run_apart(case, ROOT, NUMBA_CACHE_DIR=cache)
    each = run_apart(case, ROOT, str(n_sampled), NUMBA_CACHE_DIR=cache)
    then = run_apart(case, released, str(n_sampled)) if released else dict.fromkeys(each, np.nan)
    ratio = then["seconds"] / now["seconds"]
    return [
        name,
        now["moved"],
        now["seconds"],
        f"{now['megabytes']:.0f} (1,000: {met(now['megabytes'] < 1000)})",
        each["seconds"],
        then["seconds"],
        f"{ratio:.0f} ({target}: {met(ratio >= target)})" if released else "n/a",
        f"{each['mean_distance'] / then['mean_distance']:.3f}",
    ]


def cost_of_skipping(name: str, case: Case, n_rows: int) -> list[Any]:
    model, X, y, groups = case[0], *(part[:n_rows] for part in case[1:])
    tests = [
        WassersteinFairnessTest(model, criterion="demographic_parity", cost=cost).fit(X, y, groups)
        for cost in ("auto", "realistic")
    ]
    ratio = tests[0].project(X, cost="realistic").total_cost / tests[1].statistic_
    return [name, n_rows, ratio, met(abs(ratio - 1) <= 0.01)]


def explanation_speed(name: str, case: Case) -> list[Any]:
    start = time.process_time()
    explanation = explain_gap(case[0], case[1], sensitive_features=case[3])
    seconds = time.process_time() - start
    return [name, seconds, met(seconds <= 5), explanation.table["std_error"].max()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--released", type=Path, help="a folder that holds release 0.1.0")
    parser.add_argument("--only", choices=["gap", "speed", "skipping"], help="print one table")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", SlowSearchWarning)
    cases = dict(adult_cases())
    if arguments.only in (None, "gap"):
        header = ["explain_gap on 8,000 Adult rows", "Seconds", "At most 5", "Largest std. error"]
        print_table(header, (explanation_speed(*each) for each in cases.items()))
    if arguments.only == "gap":
        return

    forest = {"Forest of 300 trees": synthetic_case(RandomForestClassifier(300, random_state=0))}
    if arguments.only in (None, "speed"):
        header = ["Audit and project", "Rows moved", "Seconds", "Peak MB", "Every row, seconds"]
        header += ["Every row in 0.1.0", "Times faster", "Distance over 0.1.0's"]
        runs = {"LightGBM, with compiling": cases["LightGBM"]} | cases | forest
        with tempfile.TemporaryDirectory() as cache:
            rows = (projection_speed(*each, arguments.released, cache) for each in runs.items())
            print_table(header, rows, digits=1)
    if arguments.only in (None, "skipping"):
        network = synthetic_case(MLPClassifier((32,), early_stopping=True, random_state=0))
        samples = [(name, case, 3000) for name, case in cases.items()]
        samples += [(*next(iter(forest.items())), 300), ("MLP", network, 1000)]
        header = ["Skipping rows", "Rows", "Cost over that of searching all", "Within 1%"]
        print_table(header, (cost_of_skipping(*each) for each in samples), digits=4)


if __name__ == "__main__":
    main()
