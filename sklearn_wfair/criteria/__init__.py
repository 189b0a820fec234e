"""What "fair" means: equal rates among some rows, equal scores, or any moment condition.

Only ``MomentCriterion`` and ``Requirement`` are public. To add a criterion, list it in
``_rates.py`` or ``py``: the tests and the reports take everything from there.
"""

from sklearn_wfair.criteria._losses import LOSSES as LOSSES
from sklearn_wfair.criteria._losses import better_sign as better_sign
from sklearn_wfair.criteria._losses import is_shown_worse as is_shown_worse
from sklearn_wfair.criteria._moments import MomentCriterion
from sklearn_wfair.criteria._rates import RATE_CRITERIA as RATE_CRITERIA
from sklearn_wfair.criteria._rates import RateCriterion as RateCriterion
from sklearn_wfair.criteria._rates import confusion_codes as confusion_codes
from sklearn_wfair.criteria._registry import GROUP_CRITERIA as GROUP_CRITERIA
from sklearn_wfair.criteria._registry import STORED_NAMES as STORED_NAMES
from sklearn_wfair.criteria._registry import Criterion as Criterion
from sklearn_wfair.criteria._registry import GroupCriterion as GroupCriterion
from sklearn_wfair.criteria._registry import criterion_named as criterion_named
from sklearn_wfair.criteria._registry import is_mean as is_mean
from sklearn_wfair.criteria._registry import rate_criterion as rate_criterion
from sklearn_wfair.criteria._registry import read_criterion as read_criterion
from sklearn_wfair.criteria._requirement import Requirement
from sklearn_wfair.criteria._requirement import can_be_satisfied as can_be_satisfied
from sklearn_wfair.criteria._requirement import read_requirements as read_requirements
from sklearn_wfair.criteria._requirement import window_of as window_of
from sklearn_wfair.criteria._sample_moments import SampleMoments as SampleMoments
from sklearn_wfair.criteria._sample_moments import row_statistics as row_statistics
from sklearn_wfair.criteria._scores import SCORE_CRITERIA as SCORE_CRITERIA
from sklearn_wfair.criteria._scores import ScoreCriterion as ScoreCriterion

__all__ = ["MomentCriterion", "Requirement"]
