"""Review, repair, compare and confirm a model, with race recorded for one applicant in twenty."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import (
    FairnessComparison,
    FairnessReview,
    FairThresholdClassifier,
    GroupProbabilities,
    Requirement,
)

# Simulated applicants. A tool such as BISG gives the probabilities, from surname and address.
rng = np.random.default_rng(0)
n = 90_000
p_black = rng.beta(0.3, 0.8, n)
is_black = rng.random(n) < p_black
X = pd.DataFrame(
    rng.normal(np.outer(is_black, [-0.5, -0.9, 0])), columns=["income", "savings", "tenure"]
)
repaid = (X @ [1, 0.25, 0.6] + rng.logistic(size=n) > 0).astype(int)
recorded = np.where(rng.random(n) < 0.05, np.where(is_black, "black", "white"), None)

race = GroupProbabilities({"white": 1 - p_black, "black": p_black}, known=recorded)
train, first, second = slice(10_000), slice(10_000, 50_000), slice(50_000, None)
model = LogisticRegression().fit(X[train], repaid[train])
four_fifths = Requirement.four_fifths(1)

review = FairnessReview.from_estimator(
    model, X[first], repaid[first], sensitive_features=race[first], requirements=four_fifths
)
print(f"Review: {review.verdict}, with a ratio of {review.table['ratio'][0]:.2f}")

# Repair to a stricter limit, so that other rows can confirm the real one.
stricter = Requirement("demographic_parity", min_ratio=0.85)
fair = FairThresholdClassifier(model, stricter, selection_rate="keep")
fair.fit(X[first], repaid[first], race[first])

new = {
    "X": X[second],
    "y": repaid[second],
    "sensitive_features": race[second],
    "requirements": four_fifths,
}
comparison = FairnessComparison.from_estimators(
    {"current": model, "repaired": fair}, max_loss=0.05, **new
)
print("Certified:", fair.certified_)
print("Alternatives:", comparison.alternatives)
print("On new rows:", FairnessReview.from_estimator(fair, **new).verdict)
