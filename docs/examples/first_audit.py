"""Does a model of diabetes progression flag the two sexes at the same rate?"""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_wfair import WassersteinFairnessTest

X, progression = load_diabetes(return_X_y=True, scaled=False)
X_train, X_test, y_train, y_test = train_test_split(
    X, progression > 140, test_size=0.5, random_state=0
)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X_train, y_train)

sex = X_test[:, 1].astype(int)
test = WassersteinFairnessTest(model, criterion="equal_opportunity")
test.fit(X_test, y_test, sensitive_features={"sex": sex})
print(test.result_.summary())
