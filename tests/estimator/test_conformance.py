import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from sklearn_wfair import FairSearchCV, WassersteinFairnessTest


def alternate_rows(X):
    return np.arange(X.shape[0] if sparse.issparse(X) else len(np.asarray(X))) % 2


GRID = GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2)
ESTIMATORS = {
    "logistic": WassersteinFairnessTest(LogisticRegression()),
    "svm": WassersteinFairnessTest(LinearSVC(random_state=0)),
    "tree": WassersteinFairnessTest(DecisionTreeClassifier(random_state=0)),
    "audited logistic": WassersteinFairnessTest(
        LogisticRegression(), sensitive_columns=alternate_rows
    ),
    "audited tree": WassersteinFairnessTest(
        DecisionTreeClassifier(random_state=0), sensitive_columns=alternate_rows
    ),
    # The checks' random data may leave no candidate passing, which by default is an error.
    "search": FairSearchCV(GRID, sensitive_columns=alternate_rows, on_failure="closest"),
    "search without groups": FairSearchCV(GRID, on_failure="closest"),
}


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_checks(name):
    checks = check_estimator(ESTIMATORS[name], on_skip=None)
    assert sum(check["status"] == "passed" for check in checks) >= 50
