"""Internal: the cheapest way to make a sample fair. Works on plain arrays only."""

from sklearn_wfair._projection._cost_curves import CostCurves as CostCurves
from sklearn_wfair._projection._decision_rules import Menu as Menu
from sklearn_wfair._projection._decision_rules import RateLimits as RateLimits
from sklearn_wfair._projection._decision_rules import best_thresholds as best_thresholds
from sklearn_wfair._projection._decision_rules import dual_rule as dual_rule
from sklearn_wfair._projection._decision_rules import smoothed_dual_rule as smoothed_dual_rule
from sklearn_wfair._projection._linear_constraints import project_moments as project_moments
from sklearn_wfair._projection._predictive_values import LabelledGroups as LabelledGroups
from sklearn_wfair._projection._predictive_values import (
    project_predictive_values as project_predictive_values,
)
from sklearn_wfair._projection._rates import least_cost as least_cost
from sklearn_wfair._projection._rates import project_against_reference as project_against_reference
from sklearn_wfair._projection._rates import project_rates as project_rates
from sklearn_wfair._projection._repair_cost import RepairCost as RepairCost
