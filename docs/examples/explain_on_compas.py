"""Tell a boosted model's gap on COMPAS in priors and years of age."""

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

from sklearn_wfair import FeatureCost, WassersteinFairnessTest
from sklearn_wfair.datasets import fetch_compas

compas = fetch_compas()
X = pd.DataFrame(compas.data, columns=compas.feature_names)
race = pd.Series(compas.sensitive_features, name="race")
X_train, X_audit, y_train, y_audit, _, race_audit = train_test_split(
    X, compas.target, race, test_size=0.4, random_state=0
)
model = GradientBoostingClassifier(random_state=0).fit(X_train, y_train)

movable = ["priors_count", "age"]
cost = FeatureCost(norm=1, scale="std", immutable=list(X.drop(columns=movable)))
test = WassersteinFairnessTest(model, criterion="predictive_equality", cost=cost)
test.fit(X_audit, y_audit, sensitive_features=race_audit)
print(test.result_.summary(), end="\n\n")

projection = test.project(X_audit)
shifts = pd.DataFrame(projection.feature_shift).query("feature in @movable")
print(
    shifts[["group", "to", "feature", "mass", "mean_shift", "share_changed"]]
    .round(2)
    .to_string(index=False)
)
projection.plot(movable).figure_.savefig("feature_shift.png")
