"""Text, plots and HTML, all drawn from the dict that a result's ``to_dict`` returns.

A stored dict can therefore be rendered again later, without the data or the model. Only the
names in ``__all__`` are public.
"""

from sklearn_wfair._comparison import ComparisonDisplay
from sklearn_wfair._explain import FeatureShiftDisplay, GapExplanationDisplay
from sklearn_wfair._monitor import MonitorDisplay
from sklearn_wfair._repair import RepairDisplay
from sklearn_wfair._review import ReviewDisplay
from sklearn_wfair._subgroups import SubgroupDisplay
from sklearn_wfair._test import FairnessTestDisplay
from sklearn_wfair.model_selection import TradeOffDisplay
from sklearn_wfair.report._render import render_html, render_text

__all__ = [
    "ComparisonDisplay",
    "FairnessTestDisplay",
    "FeatureShiftDisplay",
    "GapExplanationDisplay",
    "MonitorDisplay",
    "RepairDisplay",
    "ReviewDisplay",
    "SubgroupDisplay",
    "TradeOffDisplay",
    "render_html",
    "render_text",
]
