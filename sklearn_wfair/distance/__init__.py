"""How far each row is from a fitted binary classifier's other decision.

`boundary_distance`, `BoundaryDistance` and `FeatureCost` are public. The other names serve the
rest of this package.

``_models`` reads the classifier, ``_space`` says where rows may move and at what cost, and
``_methods`` finds the nearest point. ``_choose`` picks the method, and ``_solver`` runs it.
"""

from sklearn_wfair.distance._boundary_distance import BoundaryDistance, boundary_distance
from sklearn_wfair.distance._feature_search import FeatureSearch as FeatureSearch
from sklearn_wfair.distance._feature_search import Moves as Moves
from sklearn_wfair.distance._measure import Distances as Distances
from sklearn_wfair.distance._measure import feature_search as feature_search
from sklearn_wfair.distance._measure import measure_distances as measure_distances
from sklearn_wfair.distance._models._single_pass import SinglePass as SinglePass
from sklearn_wfair.distance._models._single_pass import single_pass as single_pass
from sklearn_wfair.distance._space._cost import Cost as Cost
from sklearn_wfair.distance._space._cost import FeatureCost
from sklearn_wfair.distance._space._cost import check_cost as check_cost

__all__ = ["BoundaryDistance", "FeatureCost", "boundary_distance"]
