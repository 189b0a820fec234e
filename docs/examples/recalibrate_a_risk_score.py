"""Recalibrate a risk score that is too flat for women, and confirm it on new patients."""

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_wfair import FairnessTestResult, FairScoreRule, Requirement, wasserstein_fairness_test

rng = np.random.default_rng(0)
sex = rng.choice(["female", "male"], 80_000)
log_odds = rng.normal(-2, 1.2, len(sex))
patients = pd.DataFrame(
    {
        "sex": sex,
        "admitted": rng.random(len(sex)) < expit(log_odds),
        "risk": expit(np.where(sex == "female", -0.85 + 0.4 * log_odds, log_odds)),
    }
)
first, second = patients[:40_000], patients[40_000:]


def audit(risk: pd.Series | np.ndarray) -> FairnessTestResult:
    return wasserstein_fairness_test(
        second["admitted"],
        risk,
        sensitive_features=second["sex"],
        criterion="calibration_parity",
        min_ratio=0.8,
    )


before = audit(second["risk"])
print(f"Before: {before.verdict}, with a ratio of {before.ratio:.2f}")

rule = FairScoreRule.from_scores(
    first["admitted"],
    first["risk"],
    sensitive_features=first["sex"],
    requirements=Requirement("calibration_parity", min_ratio=0.8),
    use_groups=True,
)
print("Certified:", rule.certified)

after = audit(rule.transform(second["risk"], sensitive_features=second["sex"]))
print(f"After: {after.verdict}, with a ratio of {after.ratio:.2f}")
