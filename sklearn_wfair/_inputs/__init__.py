"""Users' labels, groups and frames, turned into arrays once."""

from sklearn_wfair._inputs._audit_data import MAX_GROUPS as MAX_GROUPS
from sklearn_wfair._inputs._audit_data import OMIT_ADVICE as OMIT_ADVICE
from sklearn_wfair._inputs._audit_data import AuditData as AuditData
from sklearn_wfair._inputs._audit_data import RowInputs as RowInputs
from sklearn_wfair._inputs._audit_data import RowMetadata as RowMetadata
from sklearn_wfair._inputs._bands import MOST_CODES as MOST_CODES
from sklearn_wfair._inputs._bands import Bands as Bands
from sklearn_wfair._inputs._bands import band_attributes as band_attributes
from sklearn_wfair._inputs._bands import band_names as band_names
from sklearn_wfair._inputs._bands import band_notes as band_notes
from sklearn_wfair._inputs._bands import read_bands as read_bands
from sklearn_wfair._inputs._bands import (
    refuse_probabilities_as_groups as refuse_probabilities_as_groups,
)
from sklearn_wfair._inputs._codes_for_unknown import refuse_coded_scores as refuse_coded_scores
from sklearn_wfair._inputs._columns import Column as Column
from sklearn_wfair._inputs._columns import as_narwhals as as_narwhals
from sklearn_wfair._inputs._columns import check_alignment as check_alignment
from sklearn_wfair._inputs._columns import column_names as column_names
from sklearn_wfair._inputs._columns import is_mapping as is_mapping
from sklearn_wfair._inputs._columns import n_rows as n_rows
from sklearn_wfair._inputs._columns import read_columns as read_columns
from sklearn_wfair._inputs._columns import read_numbers as read_numbers
from sklearn_wfair._inputs._columns import refuse_lazy_frame as refuse_lazy_frame
from sklearn_wfair._inputs._columns import series_column as series_column
from sklearn_wfair._inputs._columns import take_rows as take_rows
from sklearn_wfair._inputs._containers import ArrayFeatures as ArrayFeatures
from sklearn_wfair._inputs._containers import protective_copy as protective_copy
from sklearn_wfair._inputs._containers import read_features as read_features
from sklearn_wfair._inputs._containers import select_columns as select_columns
from sklearn_wfair._inputs._covariates import MAX_COVARIATES as MAX_COVARIATES
from sklearn_wfair._inputs._covariates import Covariate as Covariate
from sklearn_wfair._inputs._feature_columns import NAME_OF_IDENTIFIER as NAME_OF_IDENTIFIER
from sklearn_wfair._inputs._feature_columns import FeatureColumn as FeatureColumn
from sklearn_wfair._inputs._feature_columns import SourceColumn as SourceColumn
from sklearn_wfair._inputs._feature_columns import read_feature_columns as read_feature_columns
from sklearn_wfair._inputs._features import Changes as Changes
from sklearn_wfair._inputs._features import Features as Features
from sklearn_wfair._inputs._groups import Grouping as Grouping
from sklearn_wfair._inputs._groups import Memberships as Memberships
from sklearn_wfair._inputs._groups import factorize_in_order as factorize_in_order
from sklearn_wfair._inputs._groups import plain_name as plain_name
from sklearn_wfair._inputs._groups import read_grouping as read_grouping
from sklearn_wfair._inputs._hashing import combined as combined
from sklearn_wfair._inputs._hashing import hash_totals as hash_totals
from sklearn_wfair._inputs._hashing import rounded_bits as rounded_bits
from sklearn_wfair._inputs._hashing import row_hashes as row_hashes
from sklearn_wfair._inputs._hashing import scrambled as scrambled
from sklearn_wfair._inputs._hashing import with_rounded_weights as with_rounded_weights
from sklearn_wfair._inputs._labels import Labels as Labels
from sklearn_wfair._inputs._labels import is_plainly_negative as is_plainly_negative
from sklearn_wfair._inputs._labels import plain_positive_class as plain_positive_class
from sklearn_wfair._inputs._labels import positive_class as positive_class
from sklearn_wfair._inputs._labels import read_gain as read_gain
from sklearn_wfair._inputs._labels import read_labels as read_labels
from sklearn_wfair._inputs._labels import read_outcomes as read_outcomes
from sklearn_wfair._inputs._labels import share_a_class as share_a_class
from sklearn_wfair._inputs._labels import shared_classes as shared_classes
from sklearn_wfair._inputs._levels import TooManyLevelsError as TooManyLevelsError
from sklearn_wfair._inputs._levels import folded as folded
from sklearn_wfair._inputs._levels import is_missing as is_missing
from sklearn_wfair._inputs._levels import is_number as is_number
from sklearn_wfair._inputs._levels import means_unknown as means_unknown
from sklearn_wfair._inputs._levels import plain_value as plain_value
from sklearn_wfair._inputs._levels import position_of as position_of
from sklearn_wfair._inputs._levels import range_codes as range_codes
from sklearn_wfair._inputs._levels import spelling_key as spelling_key
from sklearn_wfair._inputs._margin import is_tie as is_tie
from sklearn_wfair._inputs._margin import score_margin as score_margin
from sklearn_wfair._inputs._probabilities import GroupProbabilities as GroupProbabilities
from sklearn_wfair._inputs._probabilities import no_definite_group as no_definite_group
from sklearn_wfair._inputs._protected import columns_holding as columns_holding
from sklearn_wfair._inputs._protected import fingerprint as fingerprint
from sklearn_wfair._inputs._row_order import (
    refuse_groups_in_index_order as refuse_groups_in_index_order,
)
from sklearn_wfair._inputs._row_order import (
    refuse_related_once_reordered as refuse_related_once_reordered,
)
from sklearn_wfair._inputs._row_order import refuse_unrelated_namesake as refuse_unrelated_namesake
from sklearn_wfair._inputs._row_order import unshuffled_orders as unshuffled_orders
from sklearn_wfair._inputs._row_set import RowSet as RowSet
