"""Explanations of a gap. The public names are exported at the top level.

`explain_gap` says which features carry a gap. A `Projection` is the smallest change that closes it.
"""

from sklearn_wfair.explain._explain_gap import explain_gap
from sklearn_wfair.explain._gap_explanation import GapExplanation
from sklearn_wfair.explain._projection import Projection
from sklearn_wfair.explain._projector import Projector

__all__ = ["GapExplanation", "Projection", "Projector", "explain_gap"]
