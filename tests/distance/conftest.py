import warnings

import pytest


@pytest.fixture(autouse=True)
def _ignore_lbfgs_deprecation():
    # LogisticRegression in scikit-learn 1.6 passes SciPy two options that it has deprecated.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*`disp` and `iprint`", DeprecationWarning)
        yield
