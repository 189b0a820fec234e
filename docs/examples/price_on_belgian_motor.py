"""Audit, explain, repair, compare and export a motor insurance price.

The data is ``beMTPL97`` from Dutang and Charpentier's CASdatasets: read ``data/beMTPL97.rda`` at
https://github.com/dutangc/CASdatasets with R or pyreadr, and save it as ``belgian_motor.csv.gz`` in
the folder that ``SKLEARN_WFAIR_DATA`` names.
"""

import os
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_wfair import FairnessComparison, FairnessReview, FairScoreRegressor, Requirement

policies = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "belgian_motor.csv.gz")
policies = policies[policies["expo"] == 1]  # Insured for a whole year, so claims are annual.
# A few very large claims would swamp the model, so every claim counts at the average cost.
policies["cost"] = policies["nclaims"] * policies["amount"].sum() / policies["nclaims"].sum()
train, rest = train_test_split(policies, train_size=0.3, random_state=0)
first, second = train_test_split(rest, test_size=0.5, random_state=0)

# The price is the expected annual cost. It may use age, but not sex.
numbers = ["ageph", "bm", "power", "agec"]
categories = ["coverage", "fuel", "use"]
factors = numbers + categories
encoder = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), categories))
price = make_pipeline(encoder, PoissonRegressor(solver="newton-cholesky"))
price.fit(train[factors], train["cost"])

parity = Requirement("mean_score_parity", min_ratio=0.98)
review = FairnessReview.from_estimator(
    price, first[factors], first["cost"], sensitive_features=first["sex"], requirements=parity
)
print(review.summary())

fair = FairScoreRegressor(price, parity).fit(first[factors], first["cost"], first["sex"])
fair.to_html("repair.html")
Path("price.sql").write_text(fair.rule_.to_sql(score="price"))

comparison = FairnessComparison.from_estimators(
    {"current": price, "repaired": fair},
    second[factors],
    second["cost"],
    sensitive_features=second["sex"],
    requirements=parity,
    metric="poisson_deviance",
    max_loss=2,
)
print("\nCertified:", fair.certified_)
print(f"Ratio on new policies: {comparison.table['ratio'][0]:.3f}")
print("Fairer, and no worse:", comparison.alternatives)
