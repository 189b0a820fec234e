"""Does a model of simulated loans approve women at least 0.8 times as often as men?"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import WassersteinFairnessTest

# Simulated loans. The model never sees sex, but men have more years in their job.
rng = np.random.default_rng(0)
sex = rng.choice(["female", "male"], 8000)
savings, years_in_job = rng.normal(size=8000), rng.normal(sex == "male")
X = np.column_stack([savings, years_in_job])
y = 2 * savings + years_in_job + rng.normal(size=8000) > 0.5  # True: the loan is repaid
X_train, X_test, y_train, y_test, sex_train, sex_test = train_test_split(X, y, sex, random_state=0)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)

test = WassersteinFairnessTest(model, criterion="demographic_parity", min_ratio=0.8)
test.fit(X_test, y_test, sensitive_features={"sex": sex_test})
print(test.result_.summary())
