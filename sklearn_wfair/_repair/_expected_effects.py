"""What selecting a row is expected to add to each required rate, given the evidence about it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sklearn_wfair._repair._evidence import Evidence
from sklearn_wfair._repair._required_rates import RequiredRates
from sklearn_wfair._typing import ROUNDING, Floats, Ints

# The chances as they are count as much as this many calibration rows.
_PRIOR_ROWS = 30
# Rows are sorted into kinds along at most three directions, with this many bins along each.
_BINS_BY_DIRECTIONS = {1: 8, 2: 4, 3: 3}
# A direction with less than this share of the first one's variance is rounding error.
_LEAST_VARIANCE = 1e-6


def group_columns(rates: RequiredRates) -> Ints:
    """For each rate, the position of its group among the groups of all groupings."""
    firsts = np.array([rates.sample.first_column(check.by) for check in rates.checks])
    return np.asarray(firsts[rates.check] + rates.group)


@dataclass(frozen=True)
class ExpectedEffects:
    """``effect``, of shape (rows, K), is for a unit of each row's mass.

    It is linear in a row's chance of being in each group with each label. ``weights``, of shape
    (groups, 2, K), holds the coefficients.
    """

    effect: Floats
    weights: Floats

    @classmethod
    def estimate(cls, rates: RequiredRates, evidence: Evidence, chance_of_label: Floats) -> Self:
        chances = evidence.chances
        n_rates = len(rates.sign)
        weights = np.zeros((chances.shape[1], 2, n_rates))
        per_member = rates.sign / rates.total
        weights[group_columns(rates), :, np.arange(n_rates)] = (
            rates.counts_label * per_member[:, None]
        )
        if rates.needs_labels:
            by_label = np.column_stack([1 - chance_of_label, chance_of_label])
            basis = (chances[:, :, None] * by_label[:, None, :]).reshape(len(chances), -1)
            flat = _recalibrated(rates, basis, weights.reshape(-1, n_rates))
            return cls(basis @ flat, flat.reshape(weights.shape))
        flat = weights[:, 0]
        if not evidence.is_calibrated:
            flat = _recalibrated(rates, chances, flat)
        return cls(chances @ flat, np.stack([flat, flat], axis=1))

    def sparing_uncovered_rows(
        self, rates: RequiredRates, chances: Floats, chance_at_cutoff: float
    ) -> Self:
        """Centre the effects, so that a budget cannot be taken from groups that are not compared.

        Selecting a row of a small or unknown group adds to no rate. Higher rates leave more room
        under a ratio, so the best plan could give all their places to the compared groups. With
        the compared groups' mean effect removed, such a row gets the points of an average row.
        """
        effect = self.effect
        weights = self.weights.copy()
        columns = group_columns(rates)
        for by in rates.sample.groupings:
            compared = np.unique(columns[[rates.checks[at].by == by for at in rates.check]])
            shares = (rates.sample.mass @ chances)[compared]
            if np.isclose(shares.sum(), 1):
                continue
            if_false, if_true = np.average(weights[compared], axis=0, weights=shares)
            mean_effect = if_false + (if_true - if_false) * chance_at_cutoff
            weights[compared] -= mean_effect
            effect = effect - np.outer(chances[:, compared].sum(axis=1), mean_effect)
        return replace(self, effect=effect, weights=weights)


def _recalibrated(rates: RequiredRates, basis: Floats, weights: Floats) -> Floats:
    """A ridge regression of the true effects on the basis, drawn toward ``weights``.

    Overconfident chances would promise the LP effects that the rows do not have. This changes
    which rule is tried, and every rule is still judged by its real decisions.
    """
    mass = rates.sample.mass
    gram = (basis.T * mass) @ basis
    residual = (rates.share.T @ basis).T * rates.sign - gram @ weights
    # Each column's prior is worth that many rows of its own, so rare groups are shrunk most.
    typical = np.diag(gram) / np.maximum(mass @ np.abs(basis), ROUNDING)
    prior = np.diag(_PRIOR_ROWS * typical / rates.sample.n_people + ROUNDING)
    return np.asarray(weights + np.linalg.solve(gram + prior, residual))


def kinds_of_rows(rates: RequiredRates, evidence: Evidence) -> Ints:
    """Number the rows that move the rates alike: those of the same groups, or similar chances."""
    kind: Ints = np.zeros(len(rates.before), dtype=np.intp)
    if evidence.knows_groups:
        for grouping in rates.sample.groupings.values():
            kind = _renumbered(kind * (len(grouping.names) + 1) + grouping.codes + 1)
        return kind
    components = _principal_components(evidence.chances, max(_BINS_BY_DIRECTIONS))
    for values in components.T:
        n_bins = _BINS_BY_DIRECTIONS[components.shape[1]]
        edges = np.linspace(values.min(), values.max(), n_bins + 1)[1:-1]
        kind = kind * n_bins + edges.searchsorted(values)
    return _renumbered(kind)


def _principal_components(values: Floats, most: int) -> Floats:
    centred = values - values.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    n_real = np.count_nonzero(variances > max(_LEAST_VARIANCE * variances[-1], ROUNDING))
    largest_first = np.fliplr(axes)
    return np.asarray(centred @ largest_first[:, : min(most, n_real)])


def _renumbered(codes: Ints) -> Ints:
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])
