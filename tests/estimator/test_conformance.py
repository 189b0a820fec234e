import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_wfair import FairSearchCV, WassersteinFairnessTest


def alternate_rows(X):
    return np.arange(X.shape[0] if sparse.issparse(X) else len(np.asarray(X))) % 2


GRID = GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2)


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@parametrize_with_checks(
    [
        WassersteinFairnessTest(LogisticRegression()),
        WassersteinFairnessTest(LinearSVC(random_state=0)),
        WassersteinFairnessTest(DecisionTreeClassifier(random_state=0)),
        WassersteinFairnessTest(LogisticRegression(), sensitive_columns=alternate_rows),
        WassersteinFairnessTest(
            DecisionTreeClassifier(random_state=0), sensitive_columns=alternate_rows
        ),
        FairSearchCV(GRID, sensitive_columns=alternate_rows, on_failure="closest"),
        FairSearchCV(GRID, on_failure="closest"),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
