"""Audit a tool that shortlists the top ten of forty applicants in each requisition."""

import numpy as np
import pandas as pd

from sklearn_wfair import wasserstein_fairness_test

rng = np.random.default_rng(0)
requisition = np.repeat(np.arange(200), 40)
is_woman = rng.random(len(requisition)) < rng.uniform(0.2, 0.7, 200)[requisition]
applicants = pd.DataFrame(
    {
        "requisition": requisition,
        "sex": np.where(is_woman, "female", "male"),
        "score": rng.normal(size=len(requisition)) - 0.4 * is_woman,
    }
)
is_shortlisted = applicants.groupby("requisition")["score"].rank(ascending=False) <= 10

result = wasserstein_fairness_test(
    None,
    y_pred=is_shortlisted,
    sensitive_features=applicants["sex"],
    covariates=applicants["requisition"],
    criterion="demographic_parity",
    min_ratio=0.8,
)
print(result.summary())
