"""The tests and intervals that several features use. Plain arrays only."""

from sklearn_wfair._inference._asymptotic import BoundaryKernel as BoundaryKernel
from sklearn_wfair._inference._asymptotic import asymptotic_pvalue as asymptotic_pvalue
from sklearn_wfair._inference._asymptotic import moment_limit as moment_limit
from sklearn_wfair._inference._asymptotic import rate_limits as rate_limits
from sklearn_wfair._inference._effective_counts import cluster_dependence as cluster_dependence
from sklearn_wfair._inference._effective_counts import effective_counts as effective_counts
from sklearn_wfair._inference._group_estimates import FEWEST_CLUSTERS as FEWEST_CLUSTERS
from sklearn_wfair._inference._group_estimates import (
    FEWEST_EFFECTIVE_CLUSTERS as FEWEST_EFFECTIVE_CLUSTERS,
)
from sklearn_wfair._inference._group_estimates import SMALLEST_PVALUE as SMALLEST_PVALUE
from sklearn_wfair._inference._group_estimates import Claim as Claim
from sklearn_wfair._inference._group_estimates import GroupEstimates as GroupEstimates
from sklearn_wfair._inference._group_estimates import PValue as PValue
from sklearn_wfair._inference._group_estimates import errors_to_detect as errors_to_detect
from sklearn_wfair._inference._group_estimates import widest_gap_of as widest_gap_of
from sklearn_wfair._inference._linear_rates import LinearRates as LinearRates
from sklearn_wfair._inference._null_tables import boundary_rates as boundary_rates
from sklearn_wfair._inference._null_tables import draw_with_fixed_totals as draw_with_fixed_totals
from sklearn_wfair._inference._null_tables import smoothed_variance as smoothed_variance
from sklearn_wfair._inference._proxy_rates import ProxyRates as ProxyRates
from sklearn_wfair._inference._proxy_rates import explained_shares as explained_shares
from sklearn_wfair._inference._proxy_rates import proxy_loadings as proxy_loadings
from sklearn_wfair._inference._rate_estimates import GroupRates as GroupRates
from sklearn_wfair._inference._rate_test import rate_pvalue as rate_pvalue
from sklearn_wfair._inference._score_test import UNCORRECTED as UNCORRECTED
from sklearn_wfair._inference._score_test import excess_z_score as excess_z_score
from sklearn_wfair._inference._score_test import slack_z_score as slack_z_score
from sklearn_wfair._inference._scores import BAND_NAMES as BAND_NAMES
from sklearn_wfair._inference._scores import AdjustedMeans as AdjustedMeans
from sklearn_wfair._inference._scores import BandedRatios as BandedRatios
from sklearn_wfair._inference._scores import Influence as Influence
from sklearn_wfair._inference._scores import RowsInBands as RowsInBands
from sklearn_wfair._inference._scores import absolute_error_estimates as absolute_error_estimates
from sklearn_wfair._inference._scores import absolute_error_influence as absolute_error_influence
from sklearn_wfair._inference._scores import are_decisions as are_decisions
from sklearn_wfair._inference._scores import are_probabilities as are_probabilities
from sklearn_wfair._inference._scores import auc_estimates as auc_estimates
from sklearn_wfair._inference._scores import auc_influence as auc_influence
from sklearn_wfair._inference._scores import banded_ratio_estimates as banded_ratio_estimates
from sklearn_wfair._inference._scores import check_scores as check_scores
from sklearn_wfair._inference._scores import cutoff_estimates as cutoff_estimates
from sklearn_wfair._inference._scores import event_rates as event_rates
from sklearn_wfair._inference._scores import linear_means as linear_means
from sklearn_wfair._inference._scores import mean_estimates as mean_estimates
from sklearn_wfair._inference._scores import mean_score_estimates as mean_score_estimates
from sklearn_wfair._inference._scores import mean_score_influence as mean_score_influence
from sklearn_wfair._inference._scores import (
    observed_over_expected_estimates as observed_over_expected_estimates,
)
from sklearn_wfair._inference._scores import (
    observed_over_expected_influence as observed_over_expected_influence,
)
from sklearn_wfair._inference._scores import pooled_auc as pooled_auc
from sklearn_wfair._inference._scores import ratio_estimates as ratio_estimates
from sklearn_wfair._inference._scores import sampling_error as sampling_error
from sklearn_wfair._inference._scores import stratum_curves as stratum_curves
from sklearn_wfair._inference._scores import transport_cost as transport_cost
from sklearn_wfair._inference._scores import why_no_ratio as why_no_ratio
from sklearn_wfair._inference._studentized import MomentEstimate as MomentEstimate
from sklearn_wfair._inference._studentized import studentized_pvalue as studentized_pvalue
from sklearn_wfair._inference._verdicts import VERDICTS as VERDICTS
from sklearn_wfair._inference._verdicts import JointVerdict as JointVerdict
from sklearn_wfair._inference._verdicts import Verdict as Verdict
from sklearn_wfair._inference._verdicts import equivalence_pvalue as equivalence_pvalue
from sklearn_wfair._inference._verdicts import holm as holm
from sklearn_wfair._inference._verdicts import overall_verdict as overall_verdict
from sklearn_wfair._inference._verdicts import verdict_of as verdict_of
