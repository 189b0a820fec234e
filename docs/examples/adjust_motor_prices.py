"""Do women pay more than men who have the same claims record, engine power and cover?

The data is ``beMTPL97`` from Dutang and Charpentier's CASdatasets. ``price_on_belgian_motor.py``
says where to get it.
"""

import os
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from sklearn_wfair import FairnessReview, Requirement

policies = pd.read_csv(Path(os.environ["SKLEARN_WFAIR_DATA"]) / "belgian_motor.csv.gz")
policies = policies[policies["expo"] == 1].sample(frac=1, random_state=0)
policies = policies.astype(dict.fromkeys(["coverage", "fuel", "use"], "category"))

# The data has no premiums, so a model of claims stands in for the insurer's stored prices.
factors = policies[["ageph", "bm", "power", "agec", "coverage", "fuel", "use"]]
claims = HistGradientBoostingRegressor(loss="poisson", max_depth=3, random_state=0)
claims.fit(factors[:60_000], policies["nclaims"][:60_000])
stored = policies[60_000:].assign(price=1300 * claims.predict(factors[60_000:]))

review = FairnessReview.from_predictions(
    None,
    y_score=stored["price"],
    sensitive_features=stored["sex"],
    covariates=stored[["bm", "coverage", "power"]],
    requirements=Requirement("mean_score_parity", min_ratio=0.98),
)
print(review.summary())
review.to_html("prices.html")
