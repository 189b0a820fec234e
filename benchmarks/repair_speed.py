"""A repair's time to predict one row and to fit many groups, and its memory on a wide X."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks._harness import generator, met, print_table
from sklearn_wfair import FairnessWarning, FairThresholdClassifier, Requirement, datasets

MOST_PREDICT_RATIO = 1.25
MOST_FIT_RATIO = 15
CALLS = 30
ROUNDS = 7
TIED_ROWS = 100_000
WIDE_SHAPE = 500_000, 100
MOST_MEMORY_RATIO = 2


def processor_time(run: Callable[[], Any], calls: int = 1) -> float:
    start = time.process_time()
    for _ in range(calls):
        run()
    return (time.process_time() - start) / calls


def predict_row(name: str, model: Any, X: Any, y: Any, sex: Any) -> list[str]:
    model.fit(X[:5000], y[:5000])
    fair = FairThresholdClassifier(model, Requirement("demographic_parity", tolerance=0.08))
    fair.fit(X[5000:15_000], y[5000:15_000], sex[5000:15_000])
    row = X[:1]
    # The two take turns, so that a busy machine slows both.
    rounds = [
        [processor_time(lambda each=each: each.predict(row), CALLS) for each in (model, fair)]
        for _ in range(ROUNDS)
    ]
    base, repaired = 1000 * np.min(rounds, axis=0)
    n_columns = str(len(fair.to_dict()["columns"]["read"]))
    ratio = repaired / base
    times = [f"{base:.2f} ms", f"{repaired:.2f} ms", f"{ratio:.2f}"]
    return [name, n_columns, *times, met(ratio <= MOST_PREDICT_RATIO)]


def predict_rows() -> list[list[str]]:
    adult = datasets.fetch_adult()
    X = adult.data.drop(columns=["sex", "race"])
    encoding = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=StandardScaler(),
    )
    codes = X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    cases = {
        "Encoder and logistic regression": (make_pipeline(encoding, LogisticRegression()), X),
        "Histogram boosting": (HistGradientBoostingClassifier(random_state=0), X),
        "Scaler and logistic regression, on an array": (
            make_pipeline(StandardScaler(), LogisticRegression()),
            codes.to_numpy(float),
        ),
    }
    sex = adult.data["sex"]
    return [predict_row(name, *case, adult.target, sex) for name, case in cases.items()]


def tied_fit_time(n_groups: int, options: dict[str, Any]) -> tuple[float, bool]:
    """A depth-5 tree has at most 32 scores. Later groups score higher."""
    rng = generator("repair speed")
    group = rng.integers(n_groups, size=TIED_ROWS)
    X = rng.normal(size=(TIED_ROWS, 4))
    X[:, 0] += group / (n_groups - 1)
    y = X[:, 0] + 0.5 * X[:, 1] + rng.normal(size=TIED_ROWS) > 0.5
    tree = DecisionTreeClassifier(max_depth=5, random_state=0).fit(X[:10_000], y[:10_000])
    parity = Requirement("demographic_parity", tolerance=0.15)
    fair = FairThresholdClassifier(tree, parity, on_failure="closest", **options)
    return processor_time(lambda: fair.fit(X, y, group)), fair.certified_


def fit_row(name: str, **options: Any) -> list[str]:
    few, _ = tied_fit_time(10, options)
    many, is_certified = tied_fit_time(100, options)
    times = [f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"]
    return [name, *times, str(is_certified), met(many <= MOST_FIT_RATIO * few)]


def memory_row() -> list[str]:
    """The peak includes X itself. Ten of the columns are proxies of the group."""
    rng = generator("repair memory")
    group = rng.integers(2, size=WIDE_SHAPE[0])
    X = rng.normal(size=WIDE_SHAPE)
    X[:, :10] += 0.4 * group[:, None]
    y = X[:, 0] + X[:, 10] + rng.normal(size=len(X)) > 0.5
    model = LogisticRegression().fit(X[:5000], y[:5000])
    fair = FairThresholdClassifier(model, Requirement("demographic_parity", tolerance=0.03))
    tracemalloc.start()
    fair.fit(X, y, group)
    ratio = 1 + tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    return [f"{len(X):,} by {X.shape[1]}", f"{ratio:.2f}", met(ratio <= MOST_MEMORY_RATIO)]


def main() -> None:
    warnings.simplefilter("ignore", FairnessWarning)
    header = ["Model, on Adult", "Columns with points", "Model", "Repair", "Ratio", "Target"]
    print_table(header, predict_rows())
    rows = [
        fit_row("With groups", use_groups=True),
        fit_row("With groups, thresholds alone", use_groups=True, adjust_columns=[]),
        fit_row("Points"),
    ]
    print_table(["Rule", "10 groups", "100 groups", "Ratio", "100 certified", "Target"], rows)
    print_table(["X", "Peak memory, in sizes of X", "Target"], [memory_row()])


if __name__ == "__main__":
    main()
