"""Audit, explain, repair, confirm and hand over, for a model of income on the Adult data."""

from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_wfair import FairnessReview, FairThresholdClassifier, Requirement, explain_gap
from sklearn_wfair.datasets import fetch_adult

adult = fetch_adult()
y, people = adult.target, adult.data[["sex"]]
protected = ["sex", "race", "age", "marital_status", "relationship", "native_country"]
X = adult.data.drop(columns=protected)
train, first, second = slice(10_000), slice(10_000, 20_000), slice(20_000, None)
model = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])
rule = Requirement.four_fifths(1)

before = FairnessReview.from_estimator(
    model, X[first], y[first], sensitive_features=people[first], requirements=rule
)
gap = explain_gap(model, X[first], sensitive_features=people[first])

# Repair to a stricter limit than the rule's, so that a second sample has room to confirm the rule.
stricter = Requirement("demographic_parity", min_ratio=0.85, pos_label=1)
fair = FairThresholdClassifier(model, stricter, selection_rate="keep")
fair.fit(X[first], y[first], people[first])

after = FairnessReview.from_estimator(
    fair, X[second], y[second], sensitive_features=people[second], requirements=rule
)
fair.to_html("repair.html")

print("Audit:", before.verdict, before.table["ratio"].round(2))
print("Explain:", gap.table["feature"][gap.table["contribution"].argmax()])
print(f"Repair: certified {fair.certified_}, accuracy {fair.score(X[second], y[second]):.2f}")
print("Confirm:", after.verdict, after.table["ratio"].round(2))
