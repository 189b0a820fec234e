"""How near each method's distances are to the true minimum, and how long they take.

Run with ``python -m benchmarks.distances``. The comparison of speed needs ``dtai-veritas``.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.datasets import make_classification, make_moons
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair import FairnessWarning
from sklearn_wfair._typing import Floats
from sklearn_wfair.distance import FeatureCost, boundary_distance
from sklearn_wfair.exceptions import SlowSearchWarning
from tests.oracles.distances import TreeProgram, grid_distances, multistart_distance
from tests.oracles.restricted import ensemble_distance, linear_distance, make_applicants
from tests.oracles.sealed import Sealed

NORMS = (1, 2, np.inf)
N_CHECKED = 30
N_TIMED = 256
Truth = dict[float, Floats]
# A description, the model, its X, the source of the truth, the truth, and the ratio aimed for.
Case = tuple[str, Any, Floats, str, Truth, float]

X, y = make_classification(2000, 10, n_informative=6, random_state=0)


def by_milp(model: Any) -> Truth:
    program = TreeProgram(model)
    return {n: np.array([program.distance(row, n) for row in X[:N_CHECKED]]) for n in NORMS}


def by_many_starts(model: Any) -> Truth:
    def margin(points: Floats) -> Floats:
        if hasattr(model, "decision_function"):
            return model.decision_function(points)
        return logit(model.predict_proba(points)[:, 1].clip(1e-15, 1 - 1e-15))

    labels = model.predict(X)

    def starts(i: int) -> Floats:
        others = X[labels != labels[i]]
        order = np.argsort(np.linalg.norm(others - X[i], axis=1))
        return np.r_[X[[i]], others[order[[0, 1, 2, 3, 5, 10, 20, 50, 100]]]]

    return {
        n: np.array([multistart_distance(margin, X[i], n, starts(i)) for i in range(N_CHECKED)])
        for n in NORMS
    }


def network() -> Any:
    return MLPClassifier((32, 16), max_iter=400, random_state=0)


def cases_in_ten_dimensions() -> Iterator[Case]:
    linear = LogisticRegression().fit(X, y)
    yield "Logistic regression", linear, X, "multi-start", by_many_starts(linear), 1 + 1e-6
    tree = DecisionTreeClassifier(max_depth=6, random_state=0).fit(X, y)
    yield "Tree of depth 6", tree, X, "MILP", by_milp(tree), 1 + 1e-6
    for name, model in {
        "Forest, 10 trees of depth 4": RandomForestClassifier(10, max_depth=4, random_state=0),
        "Boosting, 20 trees": GradientBoostingClassifier(n_estimators=20, random_state=0),
        "Boosting, 100 trees": GradientBoostingClassifier(random_state=0),
        "RBF SVM": SVC(),
        "MLP": network(),
    }.items():
        model.fit(X, y)
        has_trees = hasattr(model, "estimators_")
        source, truth = ("MILP", by_milp) if has_trees else ("multi-start", by_many_starts)
        known = (X, source, truth(model))
        yield name, model, *known, 1.05
        yield f"{name}, as a black box", Sealed(model), *known, 1.25
        yield f"{name}, `predict` only", Sealed(model, with_scores=False), *known, 1.25


def cases_in_two_dimensions() -> Iterator[Case]:
    moons, side = make_moons(400, noise=0.3, random_state=0)
    for name, model, target in (
        ("RBF SVM", SVC(gamma=3), 1.05),
        ("MLP", network(), 1.05),
        ("Nearest neighbours", KNeighborsClassifier(), 1.25),
        ("Histogram boosting", HistGradientBoostingClassifier(), 1.05),
    ):
        truth = grid_distances(model.fit(moons, side), moons, moons[:N_TIMED], size=1000)
        yield f"{name}, 2 features", model, moons, "grid", truth, target


def timed(run: Callable[[], Floats]) -> tuple[Floats, float]:
    """The distances, and the processor's milliseconds for each."""
    start = time.process_time()
    distance = run()
    return distance, 1000 * (time.process_time() - start) / len(distance)


def our_distances(model: Any, rows: Floats, norm: float) -> Floats:
    return boundary_distance(model, rows, cost=FeatureCost(norm)).distance


def print_accuracy() -> None:
    print("Summed distance over the true minimum\n")
    print("| Model | Truth | l1 | l2 | linf | Target | ms a row |\n|---|---|---|---|---|---|---|")
    for cases in (cases_in_ten_dimensions(), cases_in_two_dimensions()):
        for name, model, rows, source, truth, target in cases:
            runs = {n: timed(partial(our_distances, model, rows[:N_TIMED], n)) for n in NORMS}
            ratios = [runs[n][0][: len(truth[n])].sum() / truth[n].sum() for n in NORMS]
            digits = 3 if target > 1.01 else 6
            shown = " | ".join(f"{ratio:.{digits}f}" for ratio in ratios)
            verdict = f"{target:.7g}, {'met' if max(ratios) <= target else '**missed**'}"
            duration = np.mean([milliseconds for _, milliseconds in runs.values()])
            print(f"| {name} | {source} | {shown} | {verdict} | {duration:.2f} |", flush=True)


def print_restricted_accuracy() -> None:
    rows, labels = make_applicants(2000)
    print("\nWith bounds, steps, directions and dummy columns: summed distance over a MILP's\n")
    print("| Model | l1 | l2 | linf | Target |\n|---|---|---|---|---|")
    for name, model in {
        "Logistic regression": LogisticRegression(max_iter=2000),
        "Tree of depth 6": DecisionTreeClassifier(max_depth=6, random_state=0),
        "Forest, 10 trees of depth 4": RandomForestClassifier(10, max_depth=4, random_state=0),
        "Boosting, 20 trees": GradientBoostingClassifier(n_estimators=20, random_state=0),
        "Boosting, 100 trees": GradientBoostingClassifier(random_state=0),
    }.items():
        is_linear = hasattr(model.fit(rows, labels), "coef_")
        oracle, ratios = linear_distance if is_linear else ensemble_distance, {}
        # The linear problem in l2 is quadratic, so no MILP solves it.
        for norm in (1, np.inf) if is_linear else NORMS:
            cost = FeatureCost.from_data(rows, norm=norm, step={0: 5}, direction={0: 1, 3: -1})
            found = boundary_distance(model, rows[:N_TIMED], cost=cost).distance[:N_CHECKED]
            truth = np.array([oracle(model, row, cost) for row in rows[:N_CHECKED]])
            ratios[norm] = found[np.isfinite(truth)].sum() / truth[np.isfinite(truth)].sum()
        shown = " | ".join(f"{ratios[n]:.4f}" if n in ratios else "n/a" for n in NORMS)
        verdict = "met" if max(ratios.values()) <= 1.02 else "**missed**"
        print(f"| {name} | {shown} | 1.02, {verdict} |", flush=True)


def veritas_distances(model: Any, rows: Floats) -> Floats:
    """Upper bounds in linf, from the package's own binary search of radii up to 4."""
    import veritas

    trees = veritas.get_addtree(model, silent=True)
    distances = []
    for row, label in zip(rows, model.predict(rows), strict=True):
        source, target = (trees, None) if label else (None, trees)
        search = veritas.VeritasRobustnessSearch(row, 4.0, source, target, silent=True)
        search.search()
        steps = [np.abs(example - row).max() for example in search.generated_examples]
        distances.append(min(steps, default=np.inf))
    return np.array(distances)


def print_speed() -> None:
    model = GradientBoostingClassifier(random_state=0).fit(X, y)
    rows = X[:1000]
    ours, our_time = timed(partial(our_distances, model, rows, np.inf))
    print("\n100 boosted trees on 10 features, in linf, for 1,000 rows (target: 5 ms a row)\n")
    print("| | ms a row | Summed distance |\n|---|---|---|")
    print(f"| sklearn_wfair | {our_time:.2f} | {ours.sum():.1f} |")
    try:
        theirs, their_time = timed(partial(veritas_distances, model, rows))
    except ImportError:
        print("\ndtai-veritas is not installed, so there is nothing to compare with.")
    else:
        print(f"| dtai-veritas | {their_time:.2f} | {theirs.sum():.1f} |")
        print(f"| Ratio | {our_time / their_time:.2f} | {ours.sum() / theirs.sum():.3f} |")

    print("\nLarger models with default settings, in l2\n\n| Model | ms a row |\n|---|---|")
    for large in (RandomForestClassifier(random_state=0), HistGradientBoostingClassifier()):
        _, duration = timed(partial(our_distances, large.fit(X, y), X[:N_TIMED], 2))
        print(f"| {type(large).__name__} | {duration:.0f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", SlowSearchWarning)
    warnings.simplefilter("ignore", FairnessWarning)
    # The times leave out the one compilation, which `benchmarks.explanations` measures.
    our_distances(DecisionTreeClassifier(max_depth=1).fit(X, y), X[:2], 2)
    print_accuracy()
    print_restricted_accuracy()
    print_speed()
