"""People whom a certificate does not cover must not pay for it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_wfair import FairRule, FairThresholdClassifier, Requirement, explain_gap

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")


def applicants(seed, n_rows=11_000):
    """Women and race B score lower. The small race C scores like A, and is often from abroad."""
    rng = np.random.default_rng(seed)
    sex = rng.choice(["female", "male"], n_rows, p=[0.33, 0.67])
    race = rng.choice([*"ABC"], n_rows, p=[0.86, 0.09, 0.05])
    merit = rng.normal(0, 2, n_rows) - 1.5 * (sex == "female") - (race == "B")
    is_abroad = (race == "C") & (rng.random(n_rows) < 0.8)
    X = pd.DataFrame(
        {
            "merit": merit,
            "hours": rng.normal(2.0 * (sex == "male")),
            "country": np.where(is_abroad, rng.integers(30, size=n_rows).astype(str), "home"),
        }
    )
    score = expit(merit - 1.2)
    return X, rng.random(n_rows) < score, score, pd.DataFrame({"sex": sex, "race": race})


@pytest.mark.parametrize("is_unknown", [False, True], ids=["small", "unknown"])
@pytest.mark.parametrize("min_ratio", [0.85, 0.87, 0.89])
def test_a_budget_is_not_taken_from_people_who_are_not_covered(min_ratio, is_unknown):
    _, y, score, groups = applicants(0)
    is_uncovered = (groups["race"] == "C").to_numpy()
    if is_unknown:
        groups["race"] = groups["race"].mask(is_uncovered)
    rule = FairRule.from_scores(
        y,
        score,
        sensitive_features=groups,
        requirements=Requirement("demographic_parity", min_ratio=min_ratio),
        selection_rate="keep",
        use_groups=True,
        min_group_size=700,
        nan_policy="omit",
        on_failure="closest",
    )
    selected = rule.decide(score, sensitive_features=groups)
    assert selected[is_uncovered].mean() == pytest.approx(selected.mean(), abs=0.04)
    assert not any("does not cover" in note for note in rule.notes)


def test_a_repair_that_moves_a_small_group_away_from_the_rest_warns():
    X, y, score, groups = applicants(0)
    # Race C works the longest hours, so points against long hours fall on it most.
    X["hours"] += 3 * (groups["race"] == "C")
    groups["group"] = groups["sex"].mask(groups["race"] == "C", "C")
    rule = FairRule.from_scores(
        y,
        score,
        X=X[["hours"]],
        sensitive_features=groups["group"],
        requirements=Requirement("demographic_parity", tolerance=0.04),
        selection_rate="keep",
        min_group_size=700,
    )
    is_small = (groups["group"] == "C").to_numpy()
    after = rule.decide(score, X)[is_small].mean()
    change = f"of 'C' from {(score[is_small] > 0.5).mean():.3f} to {after:.3f}"
    assert any(change in note for note in rule.notes)


def test_explaining_a_small_group_does_not_warn_that_the_data_have_changed():
    X, y, _, groups = applicants(1)
    model = make_pipeline(make_column_transformer(("passthrough", ["merit"])), LogisticRegression())
    repaired = FairThresholdClassifier(model, Requirement.four_fifths(True), random_state=0)
    repaired.fit(X, y, groups["sex"])
    assert "country" in repaired.rule_.table["feature"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        explain_gap(repaired, X[1:], sensitive_features=groups["race"][1:], reference="C")
    with pytest.warns(match="does not list"):
        repaired.predict(X[groups["race"] == "C"])
