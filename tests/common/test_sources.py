"""The manual's table of what each step takes is true, cell by cell."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV

from sklearn_wfair import (
    FairnessComparison,
    FairnessMonitor,
    FairnessReview,
    FairScoreRegressor,
    FairSearchCV,
    FairThresholdClassifier,
    GroupProbabilities,
    Requirement,
    explain_gap,
    make_fairness_scorer,
)
from sklearn_wfair.report import render_text
from tests.simulation.known_cases import applicants

X, SCORE, PROBABILITIES, GROUP = applicants(4000, np.random.default_rng(0))
Y = (np.random.default_rng(1).random(len(X)) < SCORE).astype(int)
CLASSIFIER = LogisticRegression().fit(X[:300], Y[:300])
REGRESSOR = LinearRegression().fit(X[:300], 2 + Y[:300])
RATES = Requirement("demographic_parity", min_ratio=0.8)
MEANS = Requirement("mean_score_parity", min_ratio=0.95)
KNOWN = GroupProbabilities(PROBABILITIES, known=np.where(np.arange(len(X)) % 2, GROUP, np.nan))

# By a word in the row's heading: the model, the requirement, any cut-off, and the rows' arguments.
SOURCES = {
    "Decisions": (CLASSIFIER, RATES, {"threshold": 0.4}, {"sensitive_features": GROUP}),
    "regressors": (REGRESSOR, MEANS, {}, {"sensitive_features": GROUP}),
    "covariates": (CLASSIFIER, RATES, {}, {"sensitive_features": GROUP, "covariates": X["x0"]}),
    "GroupProbabilities": (CLASSIFIER, RATES, {}, {"sensitive_features": KNOWN}),
}


def reported(found):
    """The same object, once its text, page and stored form have been made."""
    assert render_text(json.loads(json.dumps(found.to_dict()))) == found.summary()
    assert "<table" in found.to_html()
    return found


def review(model, requirement, cutoff, rows):
    found = FairnessReview.from_estimator(model, X, Y, requirements=requirement, **cutoff, **rows)
    return reported(found).table["gap"]


def choose(model, requirement, cutoff, rows):
    grid = GridSearchCV(LogisticRegression(), {"C": [1.0]}, cv=2)
    search = FairSearchCV(grid, requirements=requirement, on_failure="closest", **cutoff)
    scorer = make_fairness_scorer(requirements=requirement, mode="gap", **cutoff)
    return [*reported(search.fit(X, Y, **rows)).results_["gap"], -scorer(model, X, Y, **rows)]


def explain(model, requirement, cutoff, rows):
    return reported(explain_gap(model, X, Y, n_pairs=300, **cutoff, **rows)).gaps["gap"]


def repair(model, requirement, cutoff, rows):
    kind = FairScoreRegressor if model is REGRESSOR else FairThresholdClassifier
    (stored,) = reported(kind(model, requirement, **cutoff).fit(X, Y, **rows)).to_dict()[
        "requirements"
    ]
    return [stored["before"]["gap"] - stored["after"]["gap"]]


def compare(model, requirement, cutoff, rows):
    models = {"a": model, "b": type(model)().fit(X[300:600], model.predict(X[300:600]))}
    found = FairnessComparison.from_estimators(
        models, X, Y, requirements=requirement, **cutoff, **rows
    )
    return reported(found).table["gap"]


def monitor(model, requirement, cutoff, rows):
    return (
        FairnessMonitor(requirement).update(Y, model.predict(X), period=1, **rows).history["rate"]
    )


STEPS = [review, choose, explain, repair, compare, monitor]


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("source", SOURCES)
def test_each_cell(source, step):
    page = (Path(__file__).parents[2] / "docs" / "index.md").read_text(encoding="utf-8")
    (row,) = re.findall(rf"^\|[^|]*{source}[^|]*\|(.*)\|$", page, re.M)
    cell = row.split("|")[STEPS.index(step)].strip()
    if cell == "yes":
        assert all(0 < figure < 1 for figure in step(*SOURCES[source]))
    else:
        assert cell == "no"
        with pytest.raises(ValueError, match=r"FairnessReview|FairSearchCV"):
            step(*SOURCES[source])
