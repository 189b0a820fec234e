"""Audit a pandas pipeline on COMPAS by race and sex under the four-fifths rule, and report it."""

import json
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import WassersteinFairnessTest
from sklearn_wfair.datasets import fetch_compas

compas = fetch_compas()
X = pd.DataFrame(compas.data, columns=compas.feature_names)
X = X.assign(race=compas.sensitive_features, sex=compas.sex)

# X carries race and sex for the audit; the model is given neither.
features = make_column_transformer((StandardScaler(), ["age", "priors_count", "is_felony"]))
test = WassersteinFairnessTest(
    make_pipeline(features, LogisticRegression()),
    criterion="demographic_parity",
    min_ratio=0.8,
    pos_label=0,  # The favourable decision: not flagged as likely to reoffend.
    sensitive_columns=["race", "sex"],
)
result = test.fit(X, compas.target).result_

print(result.summary())
result.to_html("report.html")
Path("result.json").write_text(json.dumps(result.to_dict()))
result.plot("rates").figure_.savefig("rates.png")
