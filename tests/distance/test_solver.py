"""Searching some rows up to a limit, and announcing a long search."""

import itertools
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_wfair.distance import _solver
from sklearn_wfair.distance._measure import feature_search, measure_distances
from sklearn_wfair.exceptions import SlowSearchWarning
from tests.distance._support import make_numbers

X, y = make_numbers(n_rows=600)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        DecisionTreeClassifier(max_depth=5, random_state=0),
        GradientBoostingClassifier(n_estimators=20, random_state=0),
        SVC(),
    ],
)
def test_a_limit_keeps_the_near_rows_only(model):
    search = feature_search(model.fit(X[:100], y[:100]), X[:60], cost="l2")
    rows = np.arange(60)[::-2]
    full = search.moves(rows).distance
    limit = full * np.resize([0.8, 1.2], len(rows))
    found = search.distances_below(rows, limit)
    np.testing.assert_allclose(found, np.where(full < limit, full, np.inf), rtol=0.02)
    near = rows[np.isfinite(found)]
    assert np.all(model.predict(search.found_moves(near).points) != model.predict(X[near]))


def test_a_long_search_is_announced_once_after_its_first_rows(monkeypatch):
    model = GradientBoostingClassifier(n_estimators=5, learning_rate=1, random_state=0).fit(X, y)

    def with_seconds_per_chunk(seconds):
        clock = SimpleNamespace(perf_counter=itertools.count(step=seconds).__next__)
        monkeypatch.setattr(_solver, "time", clock)
        measure_distances(model, X, cost="l2")

    with_seconds_per_chunk(5)
    # 256 of the 600 rows take 20 seconds.
    with pytest.warns(SlowSearchWarning, match="600 rows will take about 47 seconds. Set") as seen:
        with_seconds_per_chunk(20)
    assert len(seen) == 1


def test_scores_and_plain_linear_distances_do_not_import_numba():
    script = """
import sys
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from sklearn_wfair.distance import boundary_distance, measure_distances
X, y = [[0.0], [1.0]], [0, 1]
measure_distances(DecisionTreeClassifier().fit(X, y), X, cost="auto")
boundary_distance(LogisticRegression().fit(X, y), X)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
