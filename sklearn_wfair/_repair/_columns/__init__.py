"""Which columns of X a repair may read, and their bins."""

from sklearn_wfair._repair._columns._binning import BinnedColumn as BinnedColumn
from sklearn_wfair._repair._columns._binning import shortest_between as shortest_between
from sklearn_wfair._repair._columns._choice import ColumnChoice as ColumnChoice
from sklearn_wfair._repair._columns._choice import choose_columns as choose_columns
from sklearn_wfair._repair._columns._choice import named_positions as named_positions
