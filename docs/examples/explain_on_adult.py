"""Explain a boosted model's gap by sex on Adult: what carries it, and what would close it."""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from sklearn_wfair import FeatureCost, WassersteinFairnessTest, explain_gap
from sklearn_wfair.datasets import fetch_adult

adult = fetch_adult()
X = adult.data.drop(columns=["sex", "race"])
X_train, X_audit, y_train, y_audit, _, sex = train_test_split(
    X, adult.target, adult.sensitive_features["sex"], test_size=8000, random_state=0
)
model = HistGradientBoostingClassifier(random_state=0).fit(X_train, y_train)

explanation = explain_gap(model, X_audit, sensitive_features=sex)
contributions = pd.Series(explanation.table["contribution"], explanation.table["feature"])
print(f"Gap: {explanation.gaps['gap'][0]:.2f}")
print(contributions.nlargest(2).sort_index().round(2).to_string())
explanation.plot().figure_.savefig("gap_features.png")

test = WassersteinFairnessTest(model, criterion="demographic_parity")
test.fit(X_audit, y_audit, sensitive_features=sex)
held = ["capital_gain", "capital_loss", "native_country"]
chosen = FeatureCost.from_data(X_audit, immutable=held, direction={"age": "increase"})
for name, cost in {"Realistic": "realistic", "Chosen": chosen}.items():
    projection = test.project(X_audit, cost=cost)
    shifts = pd.DataFrame(projection.feature_shift).query("share_changed > 0.1")
    columns = ["group", "to", "feature", "mass", "share_changed", "mean_shift"]
    print(f"\n{name} cost:\n{shifts[columns].round(2).to_string(index=False)}")
projection.plot(4).figure_.savefig("feature_shift.png")
