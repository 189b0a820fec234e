"""Internal: the two ways to run one test, on a classifier and on its predictions."""

from sklearn_wfair._estimator._classifier_test import WassersteinFairnessTest
from sklearn_wfair._estimator._prediction_test import wasserstein_fairness_test

__all__ = ["WassersteinFairnessTest", "wasserstein_fairness_test"]
