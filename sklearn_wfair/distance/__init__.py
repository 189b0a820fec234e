"""How far each row is from a fitted binary classifier's other decision.

`boundary_distance`, `BoundaryDistance` and `FeatureCost` are public. The other names serve the
rest of this package.

``_models`` reads the classifier, ``_space`` says where rows may move and at what cost, and
``_methods`` finds the nearest point. ``_choose`` picks the method, and ``_solver`` runs it.
"""

from sklearn_wfair.distance._boundary_distance import BoundaryDistance, boundary_distance
from sklearn_wfair.distance._feature_search import FeatureSearch, Moves
from sklearn_wfair.distance._measure import Measurement, feature_search, measure, move
from sklearn_wfair.distance._models._decision_rule import model_scores, protective_copy
from sklearn_wfair.distance._space._cost import Cost, FeatureCost, check_cost

__all__ = [
    "BoundaryDistance",
    "Cost",
    "FeatureCost",
    "FeatureSearch",
    "Measurement",
    "Moves",
    "boundary_distance",
    "check_cost",
    "feature_search",
    "measure",
    "model_scores",
    "move",
    "protective_copy",
]
