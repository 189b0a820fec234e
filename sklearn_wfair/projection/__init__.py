"""The cheapest way to make a sample fair. Works on plain arrays only."""

from sklearn_wfair.projection._blocks import solve_by_blocks
from sklearn_wfair.projection._counts import Counts, Window
from sklearn_wfair.projection._curves import CostCurves
from sklearn_wfair.projection._moments import project_moments
from sklearn_wfair.projection._repair import RepairCost
from sklearn_wfair.projection._sort import bisect, least_cost, solve_by_sorting

__all__ = [
    "CostCurves",
    "Counts",
    "RepairCost",
    "Window",
    "bisect",
    "least_cost",
    "project_moments",
    "solve_by_blocks",
    "solve_by_sorting",
]
