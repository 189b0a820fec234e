"""Users' labels, groups and frames, turned into arrays once, at the edge."""

from sklearn_wfair._inputs._column_keys import column_position, select_columns
from sklearn_wfair._inputs._columns import Column, check_alignment, n_rows, read_columns, take_rows
from sklearn_wfair._inputs._containers import ArrayFeatures, read_features, refuse_lazy_frame
from sklearn_wfair._inputs._features import Changes, Features
from sklearn_wfair._inputs._fingerprint import fingerprint
from sklearn_wfair._inputs._groups import Grouping, plain_name
from sklearn_wfair._inputs._labels import Labels, positive_class, read_labels
from sklearn_wfair._inputs._levels import is_missing, is_number
from sklearn_wfair._inputs._population import Population, read_population
from sklearn_wfair._inputs._protected import columns_holding
from sklearn_wfair._inputs._scores import read_scored_rows

__all__ = [
    "ArrayFeatures",
    "Changes",
    "Column",
    "Features",
    "Grouping",
    "Labels",
    "Population",
    "check_alignment",
    "column_position",
    "columns_holding",
    "fingerprint",
    "is_missing",
    "is_number",
    "n_rows",
    "plain_name",
    "positive_class",
    "read_columns",
    "read_features",
    "read_labels",
    "read_population",
    "read_scored_rows",
    "refuse_lazy_frame",
    "select_columns",
    "take_rows",
]
