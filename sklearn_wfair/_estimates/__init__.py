"""Values with their covariance, and the contrasts between them. Plain arrays only."""

from sklearn_wfair._estimates._bisection import EXACT_HALVINGS as EXACT_HALVINGS
from sklearn_wfair._estimates._bisection import bisect as bisect
from sklearn_wfair._estimates._contrasts import SIDES as SIDES
from sklearn_wfair._estimates._contrasts import Contrasts as Contrasts
from sklearn_wfair._estimates._contrasts import Window as Window
from sklearn_wfair._estimates._counts import Counts as Counts
from sklearn_wfair._estimates._counts import Strata as Strata
from sklearn_wfair._estimates._counts import scale_odds as scale_odds
from sklearn_wfair._estimates._covariance import Estimates as Estimates
from sklearn_wfair._estimates._covariance import cell_totals as cell_totals
from sklearn_wfair._estimates._covariance import correlation_of as correlation_of
from sklearn_wfair._estimates._covariance import (
    intracluster_correlation as intracluster_correlation,
)
from sklearn_wfair._estimates._covariance import rate_influence as rate_influence
from sklearn_wfair._estimates._covariance import sum_by_unit as sum_by_unit
from sklearn_wfair._estimates._covariance import sum_of_products as sum_of_products
from sklearn_wfair._estimates._design import SampleDesign as SampleDesign
from sklearn_wfair._estimates._design import quantile_with_counts as quantile_with_counts
from sklearn_wfair._estimates._scored_rows import ScoredRows as ScoredRows
from sklearn_wfair._estimates._student import LEAST_DF as LEAST_DF
from sklearn_wfair._estimates._student import df_discount as df_discount
from sklearn_wfair._estimates._student import t_to_normal as t_to_normal
from sklearn_wfair._estimates._student import welch_df as welch_df
