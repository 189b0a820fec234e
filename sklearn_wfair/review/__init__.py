"""Reviewing a whole model: every attribute and criterion, and subgroups that none of them shows."""

from sklearn_wfair.review._review import FairnessReview
from sklearn_wfair.review._subgroup_search import SubgroupSearch, find_subgroups

__all__ = ["FairnessReview", "SubgroupSearch", "find_subgroups"]
