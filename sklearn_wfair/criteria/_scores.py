"""The criteria on scores: each says how a group's value is estimated, and in what words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sklearn_wfair._estimates import Contrasts, ScoredRows, Window
from sklearn_wfair._inference import (
    GroupEstimates,
    absolute_error_estimates,
    absolute_error_influence,
    auc_estimates,
    auc_influence,
    banded_ratio_estimates,
    cutoff_estimates,
    mean_score_estimates,
    mean_score_influence,
    observed_over_expected_estimates,
    observed_over_expected_influence,
    transport_cost,
)
from sklearn_wfair._typing import Floats, Ints


def _no_transport_cost(rows: ScoredRows, compared: Ints, contrasts: Contrasts) -> float:
    return np.nan


@dataclass(frozen=True)
class ScoreCriterion:
    """Groups share a value that is computed from their scores, with no threshold.

    ``measure`` names that value in reports. ``estimate`` raises ``ValueError`` for rows that the
    criterion cannot use. ``influence``, if the value is smooth enough to have one, gives each
    subgroup's value and each row's influence on that of its own subgroup. ``curve`` names what
    groups must share if that is a whole curve, which ``measure`` only sums up.
    ``why_undefined`` completes "... has no value, because". ``transport_cost`` is the cost of
    moving the compared subgroups' scores until they meet the contrasts, or NaN if none is defined.
    With ``has_bands``, the value must also be shared among low, middle and high scores. Without
    ``has_direction``, only the user knows whether a higher or a lower value is the worse one.
    """

    kind: ClassVar[str] = "score"
    compares_groups: ClassVar[bool] = True
    needs_scores: ClassVar[bool] = True
    conditions_on_decision: ClassVar[bool] = False

    name: str
    title: str
    measure: str
    needs_labels: bool
    allows_ratio: bool
    is_unbounded: bool
    estimate: Callable[[ScoredRows, Window], GroupEstimates]
    influence: Callable[[ScoredRows], tuple[Floats, Floats]] | None = None
    curve: str = ""
    has_bands: bool = False
    higher_is_worse: bool = False
    has_direction: bool = True
    why_undefined: str = ""
    transport_cost: Callable[[ScoredRows, Ints, Contrasts], float] = _no_transport_cost

    @property
    def measures(self) -> list[str]:
        return [self.measure]

    @property
    def subject(self) -> str:
        """What groups must share, to follow "each group's"."""
        return self.curve or self.measure

    def depends_on_pos_label(self, *, on_ratio: bool, is_two_sided: bool) -> bool:
        """Whether a requirement says something else once the two classes change places."""
        if self.higher_is_worse:  # An error is the same size for either class.
            return False
        return on_ratio or not is_two_sided or (self.needs_labels and self.allows_ratio)

    def measure_in(self, stratum: str) -> str:
        return self.measure


_CRITERIA = (
    ScoreCriterion(
        name="score_parity",
        title="score parity",
        measure="mean score",
        needs_labels=False,
        allows_ratio=False,
        is_unbounded=False,
        estimate=cutoff_estimates,
        curve="selection rate at every cut-off",
        transport_cost=transport_cost,
    ),
    ScoreCriterion(
        name="mean_score_parity",
        title="mean score parity",
        measure="mean score",
        needs_labels=False,
        allows_ratio=True,
        is_unbounded=True,
        estimate=mean_score_estimates,
        influence=mean_score_influence,
        has_direction=False,
    ),
    ScoreCriterion(
        name="calibration_parity",
        title="calibration parity",
        measure="observed-to-expected ratio",
        needs_labels=True,
        allows_ratio=True,
        is_unbounded=True,
        estimate=banded_ratio_estimates,
        influence=observed_over_expected_influence,
        has_bands=True,
        has_direction=False,
        why_undefined="every predicted probability is zero",
    ),
    ScoreCriterion(
        name="mean_calibration_parity",
        title="mean calibration parity",
        measure="observed-to-expected ratio",
        needs_labels=True,
        allows_ratio=True,
        is_unbounded=True,
        estimate=observed_over_expected_estimates,
        influence=observed_over_expected_influence,
        has_direction=False,
        why_undefined="every predicted probability is zero",
    ),
    ScoreCriterion(
        name="error_parity",
        title="error parity",
        measure="mean absolute error",
        needs_labels=True,
        allows_ratio=True,
        is_unbounded=True,
        estimate=absolute_error_estimates,
        influence=absolute_error_influence,
        higher_is_worse=True,
    ),
    ScoreCriterion(
        name="auc_parity",
        title="AUC parity",
        measure="AUC",
        needs_labels=True,
        allows_ratio=False,
        is_unbounded=False,
        estimate=auc_estimates,
        influence=auc_influence,
        why_undefined="it has no events, or only events",
    ),
)
SCORE_CRITERIA: dict[str, ScoreCriterion] = {criterion.name: criterion for criterion in _CRITERIA}
