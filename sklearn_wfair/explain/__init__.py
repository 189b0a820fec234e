"""Explanations of a gap. The public names are exported at the top level."""

from sklearn_wfair.explain._projection import Projection, Projector

__all__ = ["Projection", "Projector"]
