"""What "fair" means: equal rates among some rows, or any moment condition.

Only ``MomentCriterion`` and ``Requirement`` are public. To add a rate criterion, list it in
``_rates.py``: the test, the projection and the reports take everything from there.
"""

from sklearn_wfair.criteria._moments import MomentCriterion as MomentCriterion
from sklearn_wfair.criteria._rates import RATE_CRITERIA as RATE_CRITERIA
from sklearn_wfair.criteria._rates import RateCriterion as RateCriterion
from sklearn_wfair.criteria._rates import confusion_codes as confusion_codes
from sklearn_wfair.criteria._registry import Criterion as Criterion
from sklearn_wfair.criteria._registry import criterion_named as criterion_named
from sklearn_wfair.criteria._registry import read_criterion as read_criterion
from sklearn_wfair.criteria._requirement import Requirement as Requirement
from sklearn_wfair.criteria._requirement import read_requirements as read_requirements
from sklearn_wfair.criteria._sample_moments import SampleMoments as SampleMoments
from sklearn_wfair.criteria._sample_moments import row_statistics as row_statistics

__all__ = ["MomentCriterion", "Requirement"]
