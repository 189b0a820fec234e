"""Search for a model on COMPAS, read the trade-off, then audit the choice on untouched rows."""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import FairSearchCV, WassersteinFairnessTest
from sklearn_wfair.datasets import fetch_compas

compas = fetch_compas()
X = pd.DataFrame(compas.data, columns=compas.feature_names)
race = pd.Series(compas.sensitive_features, name="race")
X_search, X_audit, y_search, y_audit, race_search, race_audit = train_test_split(
    X, compas.target, race, test_size=0.4, random_state=0
)

feature_sets = {
    "everything": list(X),
    "no priors": list(X.drop(columns="priors_count")),
    "no age": list(X.drop(columns="age")),
    "age, charge and sex": ["age", "is_felony", "is_male"],
    "charge and sex": ["is_felony", "is_male"],
}
selectors = [make_column_transformer((StandardScaler(), names)) for names in feature_sets.values()]
model = Pipeline([("features", selectors[0]), ("classify", LogisticRegression())])
grid = GridSearchCV(model, {"features": selectors}, cv=5, error_score="raise")

# This compares how often each race is flagged, which is the decision 1.
flag_rates = {"criterion": "demographic_parity", "min_ratio": 0.8}
search = FairSearchCV(grid, **flag_rates).fit(X_search, y_search, sensitive_features=race_search)
table = pd.DataFrame(search.results_, index=list(feature_sets))
print(table[["score", "gap", "ratio", "verdict", "passed"]].round(4))
print("\nChosen:", table.index[search.best_index_])
search.plot().figure_.savefig("trade_off.png")

audit = WassersteinFairnessTest(search.best_estimator_, **flag_rates)
result = audit.fit(X_audit, y_audit, sensitive_features=race_audit).result_
print(f"Audit on new rows: {result.verdict}, gap {result.gap:.3f}, ratio {result.ratio:.3f}")
