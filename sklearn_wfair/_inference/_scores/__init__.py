"""The estimates behind the criteria on scores. None of these methods is the paper's."""

from sklearn_wfair._inference._scores._adjusted_means import AdjustedMeans as AdjustedMeans
from sklearn_wfair._inference._scores._auc import auc_estimates as auc_estimates
from sklearn_wfair._inference._scores._auc import auc_influence as auc_influence
from sklearn_wfair._inference._scores._auc import pooled_auc as pooled_auc
from sklearn_wfair._inference._scores._bands import BAND_NAMES as BAND_NAMES
from sklearn_wfair._inference._scores._bands import BandedRatios as BandedRatios
from sklearn_wfair._inference._scores._bands import RowsInBands as RowsInBands
from sklearn_wfair._inference._scores._bands import banded_ratio_estimates as banded_ratio_estimates
from sklearn_wfair._inference._scores._base import are_decisions as are_decisions
from sklearn_wfair._inference._scores._base import are_probabilities as are_probabilities
from sklearn_wfair._inference._scores._base import check_scores as check_scores
from sklearn_wfair._inference._scores._curves import stratum_curves as stratum_curves
from sklearn_wfair._inference._scores._cutoffs import cutoff_estimates as cutoff_estimates
from sklearn_wfair._inference._scores._decile_rates import event_rates as event_rates
from sklearn_wfair._inference._scores._linear_means import linear_means as linear_means
from sklearn_wfair._inference._scores._means import (
    absolute_error_estimates as absolute_error_estimates,
)
from sklearn_wfair._inference._scores._means import (
    absolute_error_influence as absolute_error_influence,
)
from sklearn_wfair._inference._scores._means import mean_estimates as mean_estimates
from sklearn_wfair._inference._scores._means import mean_score_estimates as mean_score_estimates
from sklearn_wfair._inference._scores._means import mean_score_influence as mean_score_influence
from sklearn_wfair._inference._scores._means import (
    observed_over_expected_estimates as observed_over_expected_estimates,
)
from sklearn_wfair._inference._scores._means import (
    observed_over_expected_influence as observed_over_expected_influence,
)
from sklearn_wfair._inference._scores._means import ratio_estimates as ratio_estimates
from sklearn_wfair._inference._scores._means import why_no_ratio as why_no_ratio
from sklearn_wfair._inference._scores._sampling_error import Influence as Influence
from sklearn_wfair._inference._scores._sampling_error import sampling_error as sampling_error
from sklearn_wfair._inference._scores._transport import transport_cost as transport_cost
