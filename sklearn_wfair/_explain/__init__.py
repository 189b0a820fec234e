"""Explanations of a gap. The public names are exported at the top level.

`explain_gap` says which features carry a gap. A `Projection` is the smallest change that closes it.
"""

from sklearn_wfair._explain._explain_gap import GapExplanation as GapExplanation
from sklearn_wfair._explain._explain_gap import explain_gap as explain_gap
from sklearn_wfair._explain._explain_gap import explain_gaps as explain_gaps
from sklearn_wfair._explain._format import ReviewExplanation as ReviewExplanation
from sklearn_wfair._explain._format import explained_criterion as explained_criterion
from sklearn_wfair._explain._gaps import plan_gaps as plan_gaps
from sklearn_wfair._explain._page import explanation_document as explanation_document
from sklearn_wfair._explain._pair_count import predictions_per_pair as predictions_per_pair
from sklearn_wfair._explain._plot import N_FEATURES as N_FEATURES
from sklearn_wfair._explain._plot import GapExplanationDisplay as GapExplanationDisplay
from sklearn_wfair._explain._plot import gap_panel as gap_panel
from sklearn_wfair._explain._plot import widest_gaps as widest_gaps
from sklearn_wfair._explain._projection import Projection as Projection
from sklearn_wfair._explain._projection_page import projection_document as projection_document
from sklearn_wfair._explain._projection_plot import FeatureShiftDisplay as FeatureShiftDisplay
from sklearn_wfair._explain._projector import Projector as Projector
