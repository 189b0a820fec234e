"""Whether one model's widest disparity is narrower than another's, on the same rows.

A contrast's *disparity* is ``high - low``, or ``1 - low / high`` for a ratio. The second model's
widest is narrower than the first's exactly when some contrast under the first model exceeds every
contrast under the second.

1. Keep the m contrasts that could be the first model's widest.
2. Test each against all of the second model's, and take the largest p-value. This is an
   intersection-union test, which needs no correction.
3. Take the smallest of those m p-values, with Bonferroni's correction for m.

References
----------
Berger (1982), "Multiparameter hypothesis testing and acceptance sampling", Technometrics 24.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from sklearn_wfair._comparison._paired import Difference, PairedEstimates, Term
from sklearn_wfair._estimates import Contrasts
from sklearn_wfair._typing import TINY, Bools, Floats, Ints

# The share of alpha that allows for leaving out a contrast in step 1.
_SCREENING_SHARE = 0.1
# Of the kept contrasts only the widest are tested, to bound the work. All count toward m.
_MOST_TESTED = 32
# A ratio's denominator is at least this share of one step, as if half a row were selected.
_LEAST_DENOMINATOR = 0.5


@dataclass(frozen=True)
class Narrowing:
    """The p-value that the disparity did not narrow, and the least by which it did."""

    pvalue: float
    lower_limit: float


@dataclass(frozen=True)
class _Disparities:
    """Some contrasts of one model, with the derivatives of their disparities."""

    value: Floats
    high: Term
    low: Term

    def take(self, contrasts: Ints) -> "_Disparities":
        high, low = (
            Term(term.model, term.subgroup[contrasts], np.asarray(term.factor)[contrasts])
            for term in (self.high, self.low)
        )
        return _Disparities(self.value[contrasts], high, low)

    def terms(self, sign: int) -> list[Term]:
        return [
            Term(each.model, each.subgroup, sign * each.factor) for each in (self.high, self.low)
        ]


def narrowing(
    paired: PairedEstimates, contrasts: Contrasts, alpha: float, among: Bools | None = None
) -> Narrowing:
    """Test the second model against the first, on ratios if the contrasts have a ``min_ratio``.

    ``among`` keeps only the contrasts between these subgroups.
    """
    on_ratio = contrasts.window.min_ratio < 1
    high, low = contrasts.listed()
    if among is not None:
        is_kept = among[high] & among[low]
        if not is_kept.any():
            return Narrowing(1.0, -np.inf)
        high = high[is_kept]
        low = low[is_kept]
    first = _disparities(paired, 0, high, low, on_ratio)
    second = _disparities(paired, 1, high, low, on_ratio)
    if not contrasts.is_two_sided:
        second = _with_no_disparity(second)

    kept = _could_be_widest(paired, first, _SCREENING_SHARE * alpha)
    # A row for each tested contrast of the first model, and a column for each of the second's.
    tested = first.take(kept[:_MOST_TESTED, None])
    excess = _excess(paired, tested, second, on_ratio)

    correction = len(kept) / (1 - _SCREENING_SHARE)
    pvalue = excess.pvalue().max(axis=1).min() * correction
    lower_limit = float(excess.lower_limit(alpha / correction).min(axis=1).max())
    if not contrasts.is_two_sided:
        # The first model's disparity is at least 0, so the second's own size bounds the change.
        none = _with_no_disparity(first).take(np.array([[-1]]))
        bound = _excess(paired, none, second, on_ratio).lower_limit(alpha / correction).min()
        lower_limit = max(lower_limit, min(float(bound), 0.0))
    return Narrowing(min(float(pvalue), 1.0), lower_limit)


def widening_pvalues(paired: PairedEstimates, contrasts: Contrasts) -> Floats:
    """For each contrast by itself, the p-value that the second model's disparity is no wider."""
    on_ratio = contrasts.window.is_ratio
    first, second = (_disparities(paired, model, *contrasts.listed(), on_ratio) for model in (0, 1))
    return _excess(paired, second, first, on_ratio).pvalue()


def breach_pvalues(paired: PairedEstimates, contrasts: Contrasts) -> Floats:
    """For each contrast by itself, the p-value that the second model is within the limit."""
    high, low = contrasts.listed()
    excess = contrasts.window.excess(paired.value[1, high], paired.value[1, low])
    terms = [Term(1, high, contrasts.window.min_ratio), Term(1, low, -1.0)]
    return paired.difference(excess, terms).pvalue()


def _disparities(
    paired: PairedEstimates, model: int, high: Ints, low: Ints, on_ratio: bool
) -> _Disparities:
    value = paired.value[model]
    if not on_ratio:
        ones = np.ones(len(high))
        return _Disparities(
            value[high] - value[low], Term(model, high, ones), Term(model, low, -ones)
        )
    denominator = np.where(value > 0, value, _LEAST_DENOMINATOR * paired.step[model])[high]
    denominator = np.maximum(denominator, TINY)
    ratio = value[low] / denominator
    return _Disparities(
        1 - ratio, Term(model, high, ratio / denominator), Term(model, low, -1 / denominator)
    )


def _with_no_disparity(disparities: _Disparities) -> _Disparities:
    """Add a last contrast that is exactly 0: a group beyond the reference is no better for it."""
    high, low = (
        Term(term.model, np.append(term.subgroup, term.subgroup[0]), np.append(term.factor, 0.0))
        for term in (disparities.high, disparities.low)
    )
    return _Disparities(np.append(disparities.value, 0.0), high, low)


def _could_be_widest(paired: PairedEstimates, disparities: _Disparities, alpha: float) -> Ints:
    """The contrasts that are not clearly narrower than the sample's widest, widest first."""
    order = np.argsort(-disparities.value, kind="stable")
    ordered = disparities.take(order)
    # Rates can be tied exactly, and which of the tied contrasts comes first must not matter.
    is_widest = np.isclose(ordered.value, ordered.value[0], rtol=1e-9, atol=0)
    widest = ordered.take(np.flatnonzero(is_widest)[:_MOST_TESTED, None])
    error = np.sqrt(paired.variance_of(widest.terms(1) + ordered.terms(-1)))
    is_close = widest.value - ordered.value <= -ndtri(alpha) * error
    return np.asarray(order[is_widest | is_close.all(axis=0)])


def _excess(
    paired: PairedEstimates, first: _Disparities, second: _Disparities, on_ratio: bool
) -> Difference:
    """By how much each disparity of the first model exceeds each of the second."""
    own = first.terms(1)
    terms = own + second.terms(-1)
    value = first.value - second.value
    if not on_ratio:
        return paired.difference(value, terms)

    # As in Fieller's method, a denominator's error counts at the ratio that is under test. Each
    # ratio moves toward that by its share of the variance.
    covariances = [paired.covariance_with(each.model, each.subgroup, terms) for each in terms]
    share = (own[0].factor * covariances[0] + own[1].factor * covariances[1]) / paired.variance_of(
        terms
    )
    of_first = -first.low.factor * share * covariances[0]
    of_second = -second.low.factor * (1 - share) * covariances[2]
    return paired.difference(value, terms, 2 * (of_first + of_second))
