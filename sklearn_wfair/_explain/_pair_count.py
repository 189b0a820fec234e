"""How many pairs an explanation draws. Each costs a prediction for each column that differs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sklearn_wfair._explain._contributions import Contributions
from sklearn_wfair._inputs import read_features, take_rows
from sklearn_wfair._typing import TINY

# By default all gaps share this many pairs at first, and no gap gets more in the end.
_DEFAULT_PAIRS = 10_000
# With fewer pairs than this, their error is itself too uncertain to plan the second round by.
_FEWEST_FIRST_PAIRS = 500
# A pairing error is small enough at this share of the whole sampling error, or of the gap.
_SHARE_OF_SAMPLING_ERROR = 0.5
_SHARE_OF_GAP = 0.1
# Or at this share of the widest gap. Otherwise most pairs would go to the gaps that matter least.
_SHARE_OF_WIDEST_GAP = 0.05
# A second round that would add less than this share of the first is not worth its own calls.
_LEAST_GROWTH = 0.25
# Rows are paired with this many others to see how many columns differ.
_SAMPLED_PAIRS = 100


@dataclass(frozen=True)
class PairCount:
    """Each gap gets ``first`` pairs, and then more up to ``most`` if it needs them."""

    first: int
    most: int

    @classmethod
    def of(cls, n_pairs: int | str, n_gaps: int) -> Self:
        """A number is taken as it is."""
        if isinstance(n_pairs, str):
            return cls(max(_DEFAULT_PAIRS // n_gaps, _FEWEST_FIRST_PAIRS), _DEFAULT_PAIRS)
        return cls(n_pairs, n_pairs)

    def needed(self, gaps: Sequence[Contributions]) -> list[int]:
        """The pairs that make every pairing error small enough, judged from the first round."""
        # A tiny group's gap may be wide by chance, so take two standard errors off each.
        widths = [abs(each.mean.sum()) - 2 * each.sampling_error.max() for each in gaps]
        return [self._needed_by(each, max(widths)) for each in gaps]

    def _needed_by(self, found: Contributions, widest_gap: float) -> int:
        pairing = found.pairing_error**2
        of_rows = found.sampling_error**2 - pairing
        share = _SHARE_OF_SAMPLING_ERROR**2
        negligible = max(_SHARE_OF_GAP * abs(found.mean.sum()), _SHARE_OF_WIDEST_GAP * widest_gap)
        allowed = np.maximum(of_rows * share / (1 - share), negligible**2)
        # The pairing variance falls in proportion to the number of pairs.
        factor = np.max(pairing / np.maximum(allowed, pairing * self.first / self.most + TINY))
        return round(factor * self.first) if factor > 1 + _LEAST_GROWTH else self.first


def predictions_per_pair(X: Any) -> float:
    """The mean number of columns in which two rows of X differ, and at least 1."""
    rows = np.linspace(0, read_features(X).n_rows - 1, 2 * _SAMPLED_PAIRS).astype(np.intp)
    first = np.arange(_SAMPLED_PAIRS)
    differing = read_features(take_rows(X, rows)).differing(first, first + _SAMPLED_PAIRS)
    return max(float(differing.sum()) / _SAMPLED_PAIRS, 1.0)
