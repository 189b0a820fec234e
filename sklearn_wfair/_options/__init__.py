"""The defaults and the checks of single options."""

from sklearn_wfair._options._validation import check_alpha as check_alpha
from sklearn_wfair._options._validation import check_choice as check_choice
from sklearn_wfair._options._validation import check_count_or_share as check_count_or_share
from sklearn_wfair._options._validation import check_flag as check_flag
from sklearn_wfair._options._validation import check_integer as check_integer
from sklearn_wfair._options._validation import check_number as check_number
from sklearn_wfair._options._validation import check_probability as check_probability
from sklearn_wfair._options._validation import check_selection_rate as check_selection_rate
from sklearn_wfair._options._validation import check_tolerance as check_tolerance
from sklearn_wfair._options._validation import read_seed as read_seed
