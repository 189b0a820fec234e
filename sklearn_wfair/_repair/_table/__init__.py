"""A rule as a table of points: its bins, how it decides, and its forms as JSON and SQL."""

from sklearn_wfair._repair._table._bins import Categories as Categories
from sklearn_wfair._repair._table._bins import Ranges as Ranges
from sklearn_wfair._repair._table._json import read_scorecard as read_scorecard
from sklearn_wfair._repair._table._json import write_scorecard as write_scorecard
from sklearn_wfair._repair._table._reasons import feature_name as feature_name
from sklearn_wfair._repair._table._reasons import reasons_table as reasons_table
from sklearn_wfair._repair._table._rows import ColumnLayout as ColumnLayout
from sklearn_wfair._repair._table._rows import GroupLayout as GroupLayout
from sklearn_wfair._repair._table._rows import NewRows as NewRows
from sklearn_wfair._repair._table._scorecard import SLOPE_DECIMALS as SLOPE_DECIMALS
from sklearn_wfair._repair._table._scorecard import Cutoff as Cutoff
from sklearn_wfair._repair._table._scorecard import Scorecard as Scorecard
from sklearn_wfair._repair._table._scorecard import Term as Term
from sklearn_wfair._repair._table._scorecard import Tiers as Tiers
from sklearn_wfair._repair._table._scorecard import adjusted_score as adjusted_score
from sklearn_wfair._repair._table._sql import decision_sql as decision_sql
from sklearn_wfair._repair._table._terms import ColumnTerm as ColumnTerm
from sklearn_wfair._repair._table._terms import GroupTerm as GroupTerm
from sklearn_wfair._repair._table._transform import Link as Link
from sklearn_wfair._repair._table._transform import PiecewiseLinear as PiecewiseLinear
from sklearn_wfair._repair._table._transform import ScoreTransform as ScoreTransform
from sklearn_wfair._repair._table._transform import derivative as derivative
from sklearn_wfair._repair._table._transform import through_maps as through_maps
from sklearn_wfair._repair._table._transform import with_points as with_points
