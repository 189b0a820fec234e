"""Rates of groups that are known only as probabilities P, of shape (rows, groups).

A rate is a group's mean of ``event`` over its mean of ``counted``. A group's mean of x is estimated
in two ways:

- *weighted*, as ``P'x / P'1``. That is right if, given the proxy, x does not depend on the group.
- by *regression*, as ``(P'P)^-1 P'x``. That is right if, given the group, x does not depend on the
  proxy.

Both means run over all rows, because P need not be right among the counted rows alone. Both
estimates are linear in the rows, so their covariance is the sandwich estimate. A contrast is shown
broken, or to hold, only by both. That stays valid when the truth lies between them.

References
----------
Elzayn and others (2023), "Estimating and implementing conventional fairness metrics with
probabilistic protected features", arXiv 2310.01679.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._estimates import Contrasts, Window
from sklearn_wfair._inference._group_estimates import Claim, GroupEstimates
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints, Table
from sklearn_wfair.exceptions import FairnessWarning


@dataclass(frozen=True)
class ProxyRates(GroupEstimates):
    """Both estimates. ``information`` is the share of each group's membership that P explains."""

    regression: GroupEstimates
    weighted: GroupEstimates
    information: Floats
    are_rates: bool

    @property
    def value(self) -> Floats:
        return self.regression.value

    @property
    def size(self) -> Floats:
        return self.regression.size

    def take(self, subgroups: Ints) -> "ProxyRates":
        return ProxyRates(
            self.regression.take(subgroups),
            self.weighted.take(subgroups),
            self.information[subgroups],
            self.are_rates,
        )

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        return self.regression.intervals(alpha)

    def pair_intervals(self, group: Ints, reference: Ints, alpha: float) -> Table:
        weighted = self.weighted.pair_intervals(group, reference, alpha)
        table = self.regression.pair_intervals(group, reference, alpha)
        return table | {f"weighted_{name}": column for name, column in weighted.items()}

    def excess_z(self, window: Window, high: Ints, low: Ints, claim: Claim) -> Floats:
        both = [
            each.excess_z(window, high, low, claim) for each in (self.regression, self.weighted)
        ]
        return np.asarray(np.min(both, axis=0) if claim == Claim.BEYOND else np.max(both, axis=0))

    def excess_error(self, window: Window, high: Ints, low: Ints) -> Floats:
        return self.regression.excess_error(window, high, low)

    def is_settled_by_rows(self, window: Window, high: Ints, low: Ints) -> Bools:
        broken = [each.excess(window, high, low) > 0 for each in (self.regression, self.weighted)]
        return np.asarray(broken[0] == broken[1])

    def has_too_few_clusters(self) -> Bools:
        return self.regression.has_too_few_clusters() | self.weighted.has_too_few_clusters()

    def extra_columns(self, alpha: float) -> Table:
        low, high = self.weighted.intervals(alpha)
        return {
            "weighted_rate": self.weighted.value.copy(),
            "weighted_ci_low": low,
            "weighted_ci_high": high,
            "information": self.information.copy(),
        }

    def details(self, contrasts: Contrasts) -> dict[str, Any]:
        gap, ratio = self.weighted.widest_gap(contrasts)
        return {"weighted_gap": gap, "weighted_ratio": ratio}

    def caveats(self, contrasts: Contrasts, names: list[str]) -> list[Caveat]:
        outside = np.flatnonzero((self.value < -ROUNDING) | (self.value > 1 + ROUNDING))
        if not len(outside) or not self.are_rates:
            return []
        described = listing([f"{names[at]} ({self.value[at]:.3f})" for at in outside])
        text = (
            f"The regression rate lies outside 0 to 1 for {described}, and is shown as it is. The "
            "probabilities say too little about such a group, or are wrong for these people, or "
            "decisions depend on the proxy itself."
        )
        return [Caveat(text, FairnessWarning)]


def proxy_loadings(probabilities: Floats, mass: Floats) -> tuple[Floats, Floats, Floats]:
    """Give what a unit of each row's x adds to each group's mean, by regression and by weighting.

    Also gives each group's information.
    """
    gram = (probabilities * mass[:, None]).T @ probabilities
    total = gram.sum(axis=1)  # Rows add up to 1, so these are the groups' expected masses.
    on_regression = (np.linalg.inv(gram) @ probabilities.T).T
    return on_regression, probabilities / total, explained_shares(gram)


def explained_shares(gram: Floats) -> Floats:
    """For each group, the variance of its probability over that of a 0/1 membership."""
    total = gram.sum(axis=1)
    share = total / total.sum()
    variance = np.diag(gram) / total.sum() - share**2
    return np.asarray(np.clip(variance / np.maximum(share * (1 - share), TINY), 0, 1))
