"""Search for a less discriminatory credit model, on the Taiwan credit card data."""

import os
from pathlib import Path

import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import FairnessComparison, FairThresholdClassifier, Requirement

data = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "taiwan_credit.csv.gz")
data = data.sample(frac=1, random_state=0)
y = data["default payment"]
age = pd.cut(data["AGE"], [0, 25, 100], labels=["25 or under", "over 25"]).rename("age")
X = data.drop(columns=["default payment", "SEX", "AGE", "MARRIAGE"])  # No model reads these.
train, repair, test = slice(8000), slice(8000, 18_000), slice(18_000, None)

booster = HistGradientBoostingClassifier(max_iter=40, random_state=0)
# The young have low credit limits, which makes the limit the main proxy for age.
without_limit = make_column_transformer(("drop", ["LIMIT_BAL"]), remainder="passthrough")
models = {
    "booster": booster,
    "logistic": make_pipeline(StandardScaler(), LogisticRegression()),
    "no credit limit": make_pipeline(without_limit, clone(booster)),
}
for model in models.values():
    model.fit(X[train], y[train])

requirement = Requirement("demographic_parity", tolerance=0.03, pos_label=0)  # 0 is no default.
models["repaired"] = FairThresholdClassifier(booster, requirement, selection_rate="keep")
models["repaired"].fit(X[repair], y[repair], age[repair], proxy_rows=(X[train], age[train]))

comparison = FairnessComparison.from_estimators(
    models,
    X[test],
    y[test],
    sensitive_features=age[test],
    requirements=requirement,
    max_loss=0.015,
    selection_rate="keep",
)
comparison.to_html("comparison.html")
print(pd.DataFrame(comparison.table)[["model", "baseline_gap", "gap", "verdict"]].round(2))
print("Alternatives:", comparison.alternatives)
