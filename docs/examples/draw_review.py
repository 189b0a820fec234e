"""Draw the README's picture. Run it in docs/images, since it writes review.png where it is run."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import FairnessReview, Requirement

# Simulated loans. The model never sees sex, but men have more years in their job.
rng = np.random.default_rng(0)
people = {"sex": rng.choice(["female", "male"], 8000), "age": rng.integers(18, 70, 8000)}
savings, years_in_job = rng.normal(size=8000), rng.normal(people["sex"] == "male")
X = np.column_stack([savings, years_in_job])
y = 2 * savings + years_in_job + rng.normal(size=8000) > 0.5
model = LogisticRegression().fit(X[:3000], y[:3000])

review = FairnessReview.from_estimator(
    model,
    X[3000:],
    y[3000:],
    sensitive_features={name: column[3000:] for name, column in people.items()},
    requirements=[Requirement.four_fifths(True), Requirement("equal_opportunity", tolerance=0.1)],
    bands={"age": [30, 60]},
    decision_names={True: "approve", False: "decline"},
)
figure, axes = plt.subplots(1, 2, figsize=(11, 3.6), layout="constrained")
review.plot(ax=axes)
figure.savefig("review.png", dpi=100)
