"""How far each row is from a fitted binary classifier's other decision."""

from sklearn_wfair.distance._cost import Cost, FeatureCost, check_cost
from sklearn_wfair.distance._measure import (
    BoundaryDistance,
    Measurement,
    Moves,
    boundary_distance,
    measure,
    move,
)

__all__ = [
    "BoundaryDistance",
    "Cost",
    "FeatureCost",
    "Measurement",
    "Moves",
    "boundary_distance",
    "check_cost",
    "measure",
    "move",
]
