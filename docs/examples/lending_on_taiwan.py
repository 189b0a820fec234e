"""From a review to a monotone, tiered rule with reasons and checked SQL, on credit card default."""

import os
from pathlib import Path

import duckdb
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from sklearn_wfair import FairnessReview, FairThresholdClassifier, Requirement

data = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "taiwan_credit.csv.gz")
data = data.sample(frac=1, random_state=0)
y = data["default payment"]
people = data[["SEX"]].assign(under_25=data["AGE"] < 25)
X = data.drop(columns=["default payment", "SEX", "AGE", "MARRIAGE"])
train, first, second = slice(8000), slice(8000, 19_000), slice(19_000, None)
model = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])

# Class 0 repays, so decision 0 approves. The lender approves above 0.85, and has a better price
# above 0.9.
four_fifths = Requirement.four_fifths(0)
cutoffs = [0.85, 0.9]
before = FairnessReview.from_estimator(
    model,
    X[first],
    y[first],
    sensitive_features=people[first],
    requirements=four_fifths,
    threshold=cutoffs,
)
print("Review:", before.verdict, before.table["ratio"].round(2))

# Paying later must never earn points.
months_late = dict.fromkeys(X.filter(regex=r"^PAY_\d"), -1)
fair = FairThresholdClassifier(model, four_fifths, threshold=cutoffs, monotonic_cst=months_late)
fair.fit(X[first], y[first], people[first], proxy_rows=(X[train], people[train]))
fair.to_html("repair.html")

after = FairnessReview.from_estimator(
    fair, X[second], y[second], sensitive_features=people[second], requirements=four_fifths
)
print("Confirm:", after.verdict, after.table["ratio"].round(2))

rule = fair.rule_
applicants = X[second].assign(score=model.predict_proba(X[second])[:, 0])
print(pd.DataFrame(rule.reasons(applicants["score"], applicants, n=2)).head(4).round(3))

sql = rule.to_sql(dialect="duckdb", tier="all")
deployed = duckdb.sql(f"SELECT {sql} AS tier FROM applicants").df()["tier"]
rule.check(deployed, applicants["score"], applicants, tier="all")
print("Applicants who pass no tier, one and both:", deployed.value_counts().sort_index().tolist())
