import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

from sklearn_wfair import (
    FairScoreClassifier,
    FairScoreRegressor,
    FairSearchCV,
    FairThresholdClassifier,
    Requirement,
    WassersteinFairnessTest,
)
from sklearn_wfair._measure._subgroups import ConfusionTable


def alternate_rows(X):
    return np.arange(X.shape[0] if sparse.issparse(X) else len(np.asarray(X))) % 2


GRID = GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2)
GROUPS = {"sensitive_columns": alternate_rows}
# The checks' small random samples may leave nothing that passes, which by default is an error.
LENIENT = GROUPS | {"on_failure": "closest"}
PARITY = Requirement("demographic_parity", tolerance=0.4)
MEANS = Requirement("mean_score_parity", tolerance=0.4)
ESTIMATORS = {
    "logistic": WassersteinFairnessTest(LogisticRegression(), **GROUPS),
    "svm": WassersteinFairnessTest(LinearSVC(random_state=0), **GROUPS),
    "tree": WassersteinFairnessTest(DecisionTreeClassifier(random_state=0), **GROUPS),
    "search": FairSearchCV(GRID, **LENIENT),
    "repair": FairThresholdClassifier(
        LogisticRegression(), PARITY, group_estimator=LogisticRegression(), **LENIENT
    ),
    "repair of probabilities": FairScoreClassifier(LogisticRegression(), MEANS, **LENIENT),
    "repair of predictions": FairScoreRegressor(Ridge(), MEANS, **LENIENT),
    "regressor without groups": FairScoreRegressor(Ridge(), MEANS),
    "test without groups": WassersteinFairnessTest(LogisticRegression()),
    "search without groups": FairSearchCV(GRID, on_failure="closest"),
    "repair without groups": FairThresholdClassifier(LogisticRegression(), PARITY),
}


@pytest.mark.filterwarnings("ignore::sklearn_wfair.FairnessWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.filterwarnings("ignore:Can't check dok sparse matrix")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_checks(name, monkeypatch):
    tables, count = [], ConfusionTable.from_rows
    monkeypatch.setattr(ConfusionTable, "from_rows", lambda *rows: tables.append(1) or count(*rows))
    checks = check_estimator(ESTIMATORS[name], on_skip=None)
    assert sum(check["status"] == "passed" for check in checks) >= 45
    assert not tables if "without groups" in name else len(tables) >= 45
