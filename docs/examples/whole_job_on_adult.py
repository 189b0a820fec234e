"""Audit, explain, repair, confirm and report, for a model of income on the Adult data."""

from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_wfair import FairnessReview, FairThresholdClassifier, Requirement, explain_gap
from sklearn_wfair.datasets import fetch_adult

adult = fetch_adult()
X, y = adult.data, adult.target
people = X[["sex"]].assign(white=X["race"] == "White", over_40=X["age"] > 40)
train, first, second = slice(10_000), slice(10_000, 20_000), slice(20_000, None)
model = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])
rule = Requirement.four_fifths(1)

before = FairnessReview.from_estimator(
    model, X[first], y[first], sensitive_features=people[first], requirements=rule
)
gap = explain_gap(model, X[first], sensitive_features=people["sex"][first])
fair = FairThresholdClassifier(model, rule).fit(X[first], y[first], people[first])
after = FairnessReview.from_estimator(
    fair, X[second], y[second], sensitive_features=people[second], requirements=rule
)
after.to_html("review.html")

print("Audit:", before.verdict, before.table["ratio"].round(2))
print("Explain:", gap.table["feature"][gap.table["contribution"].argmax()])
print(f"Repair: certified {fair.certified_}, accuracy {fair.score(X[second], y[second]):.2f}")
print("Confirm:", after.verdict, after.table["ratio"].round(2))
