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

# Paying later must never lower the predicted risk. The repair takes this constraint from the model.
months_late = dict.fromkeys(X.filter(regex=r"^PAY_\d"), 1)
model = HistGradientBoostingClassifier(monotonic_cst=months_late, random_state=0)
model.fit(X[train], y[train])

# 1. Review. Class 0 repays. The lender approves above 0.85, and gives a better price above 0.9.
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

# 2. Repair to 0.85, which leaves room for a later review to confirm 0.8.
with_room = Requirement("demographic_parity", min_ratio=0.85, pos_label=0)
fair = FairThresholdClassifier(model, with_room, threshold=cutoffs, selection_rate="keep")
fair.fit(X[first], y[first], people[first], proxy_rows=(X[train], people[train]))
fair.to_html("repair.html")
rule = fair.rule_

# 3. Run the rule on new applicants in a database, and check the database's answers.
applicants = X[second].assign(score=model.predict_proba(X[second])[:, 0])
sql = rule.to_sql(dialect="duckdb", tier="all")
tiers = duckdb.sql(f"SELECT {sql} AS tier FROM applicants").df()["tier"]
rule.check(tiers, applicants["score"], applicants, tier="all")
print("Declined, standard price, better price:", tiers.value_counts().sort_index().tolist())

# 4. Confirm both tiers on those applicants.
for name, passed in {"approval": tiers >= 1, "better price": tiers == 2}.items():
    after = FairnessReview.from_predictions(
        None, passed, sensitive_features=people[second], requirements=Requirement.four_fifths(True)
    )
    print(f"Confirm {name}:", after.verdict, after.table["ratio"].round(2))

# 5. Give the reasons for each decline.
print(pd.DataFrame(rule.reasons(applicants["score"], applicants, n=2)).head(4).round(3))
