"""The Wasserstein projection test of group fairness, for scikit-learn classifiers."""

from sklearn_wfair import datasets, exceptions, report
from sklearn_wfair._comparison import FairnessComparison
from sklearn_wfair._explain import GapExplanation, Projection, explain_gap
from sklearn_wfair._inputs import GroupProbabilities
from sklearn_wfair._monitor import FairnessMonitor
from sklearn_wfair._repair import (
    FairRule,
    FairScoreClassifier,
    FairScoreRegressor,
    FairScoreRule,
    FairThresholdClassifier,
)
from sklearn_wfair._review import FairnessReview
from sklearn_wfair._subgroups import SubgroupSearch, find_subgroups
from sklearn_wfair._test import (
    FairnessTestResult,
    WassersteinFairnessTest,
    rows_needed,
    wasserstein_fairness_test,
)
from sklearn_wfair._version import __version__
from sklearn_wfair.criteria import MomentCriterion, Requirement
from sklearn_wfair.distance import BoundaryDistance, FeatureCost, boundary_distance
from sklearn_wfair.exceptions import (
    FairnessWarning,
    NoFairModelError,
    SolverError,
    UndefinedFairnessWarning,
)
from sklearn_wfair.model_selection import FairSearchCV, make_fairness_scorer

__all__ = [
    "BoundaryDistance",
    "FairRule",
    "FairScoreClassifier",
    "FairScoreRegressor",
    "FairScoreRule",
    "FairSearchCV",
    "FairThresholdClassifier",
    "FairnessComparison",
    "FairnessMonitor",
    "FairnessReview",
    "FairnessTestResult",
    "FairnessWarning",
    "FeatureCost",
    "GapExplanation",
    "GroupProbabilities",
    "MomentCriterion",
    "NoFairModelError",
    "Projection",
    "Requirement",
    "SolverError",
    "SubgroupSearch",
    "UndefinedFairnessWarning",
    "WassersteinFairnessTest",
    "__version__",
    "boundary_distance",
    "datasets",
    "exceptions",
    "explain_gap",
    "find_subgroups",
    "make_fairness_scorer",
    "report",
    "rows_needed",
    "wasserstein_fairness_test",
]
