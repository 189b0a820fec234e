"""One test, on a classifier or on its predictions, and the rows that it needs."""

from sklearn_wfair._test._adjustment import adjusted_for as adjusted_for
from sklearn_wfair._test._adjustment import adjustment_sections as adjustment_sections
from sklearn_wfair._test._adjustment import over_all_strata as over_all_strata
from sklearn_wfair._test._adjustment import stored_adjustment as stored_adjustment
from sklearn_wfair._test._audit import Audit as Audit
from sklearn_wfair._test._audit import audit_for_smallest_pvalue as audit_for_smallest_pvalue
from sklearn_wfair._test._audit import audit_together as audit_together
from sklearn_wfair._test._classifier_test import WassersteinFairnessTest as WassersteinFairnessTest
from sklearn_wfair._test._format import GroupVerdict as GroupVerdict
from sklearn_wfair._test._format import PairLimits as PairLimits
from sklearn_wfair._test._format import StoredResult as StoredResult
from sklearn_wfair._test._format import open_result as open_result
from sklearn_wfair._test._known_rows import known_sections as known_sections
from sklearn_wfair._test._page import PAPER as PAPER
from sklearn_wfair._test._page import ROWS_TO_SETTLE as ROWS_TO_SETTLE
from sklearn_wfair._test._page import assumptions as assumptions
from sklearn_wfair._test._page import result_document as result_document
from sklearn_wfair._test._plot import FairnessTestDisplay as FairnessTestDisplay
from sklearn_wfair._test._prediction_test import (
    wasserstein_fairness_test as wasserstein_fairness_test,
)
from sklearn_wfair._test._result import FairnessTestResult as FairnessTestResult
from sklearn_wfair._test._rows_needed import rows_needed as rows_needed
from sklearn_wfair._test._score_bands import band_tables as band_tables
from sklearn_wfair._test._score_bands import shared_miscalibration as shared_miscalibration
from sklearn_wfair._test._selection_curves import detail_sections as detail_sections
from sklearn_wfair._test._tables import AuditTables as AuditTables
from sklearn_wfair._test._text_tables import main_table as main_table
from sklearn_wfair._test._text_tables import rows_to_settle as rows_to_settle
from sklearn_wfair._test._wording import about_probabilities as about_probabilities
from sklearn_wfair._test._wording import confidence as confidence
from sklearn_wfair._test._wording import coverage as coverage
from sklearn_wfair._test._wording import effective_size as effective_size
from sklearn_wfair._test._wording import estimates_disagree as estimates_disagree
from sklearn_wfair._test._wording import group_criterion as group_criterion
from sklearn_wfair._test._wording import group_in_sentence as group_in_sentence
from sklearn_wfair._test._wording import has_probabilities as has_probabilities
from sklearn_wfair._test._wording import is_on_scores as is_on_scores
from sklearn_wfair._test._wording import method as method
from sklearn_wfair._test._wording import null_hypothesis as null_hypothesis
from sklearn_wfair._test._wording import observed_gap as observed_gap
from sklearn_wfair._test._wording import sample_design as sample_design
from sklearn_wfair._test._wording import violation as violation
