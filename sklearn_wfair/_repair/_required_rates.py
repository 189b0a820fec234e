"""The rates that the requirements constrain, on some rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Estimates, correlation_of, df_discount
from sklearn_wfair._inference import GroupRates, cluster_dependence
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure import (
    TRIVIAL_CODES,
    UNVERIFIED,
    Check,
    ComparedGroups,
    Measurement,
    Outputs,
    Subgroups,
    measure,
)
from sklearn_wfair._repair._certificate import JointContrasts, SampledRates
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._typing import ROUNDING, TINY, Bools, Floats, Ints
from sklearn_wfair.criteria import RateCriterion, rate_criterion

MAX_RATES = 200
# Two rates of the same people or clusters are never taken to move exactly together.
_LARGEST_CORRELATION = 0.999
# The chance of lying more than one standard error to one side.
_ONE_ERROR = float(ndtr(-1))


def criterion_of(check: Check) -> RateCriterion:
    return rate_criterion(check.criterion, "A repair")


def outputs_for(check: Check, selected: Bools, label: Any) -> Outputs:
    """Decisions as a check counts them. ``selected`` marks the rows that get ``label``."""
    gets_pos_label = selected if check.pos_label == label else ~selected
    return Outputs.of_decisions(gets_pos_label, check.pos_label)


def measure_decisions(check: Check, selected: Bools, label: Any) -> Measurement:
    return measure(check, outputs_for(check, selected, label))


def groups_of(measured: Measurement) -> ComparedGroups:
    if measured.groups is None:
        raise ValueError(" ".join(each.text for each in measured.obstacles))
    return measured.groups


@dataclass(frozen=True)
class RequiredRates:
    """K rates, one for each compared group and condition of each check.

    ``before`` marks the rows that get ``label`` without a repair. Selecting a row raises a rate
    by the row's ``share`` of it if the rate's ``sign`` is +1, and lowers it if that is -1.
    """

    sample: Sample
    label: Any
    before: Bools

    def __post_init__(self) -> None:
        if len(self.check) > MAX_RATES:
            raise ValueError(
                f"The requirements constrain more than {MAX_RATES} rates. Use fewer or larger "
                "groups (for a numeric attribute, pass bands), or leave small ones out with "
                "min_group_size."
            )

    @cached_property
    def checks(self) -> list[Check]:
        return self.sample.checks_under(self.before)

    @cached_property
    def measured_before(self) -> list[Measurement]:
        return self.count(self.before)

    @cached_property
    def subgroups(self) -> list[Subgroups]:
        """Each check's subgroups before the repair."""
        return [groups_of(each).subgroups for each in self.measured_before]

    @cached_property
    def contrasts(self) -> JointContrasts:
        return JointContrasts.of([each.contrasts for each in self.subgroups])

    @cached_property
    def check(self) -> Ints:
        """For each rate, the position of its check."""
        n_rates = [len(each.compared) for each in self.subgroups]
        return np.repeat(np.arange(len(n_rates)), n_rates)

    @cached_property
    def group(self) -> Ints:
        return np.concatenate([each.groups.codes[each.compared] for each in self.subgroups])

    @cached_property
    def n_people(self) -> Ints:
        sizes = [each.people.size[each.compared] for each in self.subgroups]
        return np.rint(np.concatenate(sizes)).astype(np.int64)

    @cached_property
    def sign(self) -> Floats:
        counts_selection = [
            criterion_of(check).counts_unselected != (check.pos_label == self.label)
            for check in self.checks
        ]
        return np.where(counts_selection, 1.0, -1.0)[self.check]

    @property
    def start(self) -> Floats:
        """The rates if nobody is selected."""
        return np.where(self.sign > 0, 0.0, 1.0)

    @cached_property
    def counts_label(self) -> Bools:
        """Shape (K, 2): whether a rate counts rows whose true class is not, and is, ``label``."""
        parts = []
        for check, subgroups in zip(self.checks, self.subgroups, strict=True):
            # A mask has one row for each true class, and one column for each decision.
            conditions = criterion_of(check).conditions.values()
            counted = np.array([rows.mask.reshape(2, 2).any(axis=1) for rows in conditions])
            if check.pos_label != self.label:
                counted = np.fliplr(counted)
            parts.append(counted[subgroups.condition[subgroups.compared]])
        return np.vstack(parts)

    @property
    def has_one_rate_a_group(self) -> bool:
        groups = {
            (self.checks[at].by, code) for at, code in zip(self.check, self.group, strict=True)
        }
        return len(groups) == len(self.group)

    @property
    def needs_labels(self) -> bool:
        return not self.counts_label.all()

    @cached_property
    def total(self) -> Floats:
        """Each rate's denominator, as a share of all the weight."""
        shares = []
        for measured, subgroups in zip(self.measured_before, self.subgroups, strict=True):
            mass = measured.data.design.mass
            of_complete = len(measured.data.complete) if mass is None else mass.sum()
            share_complete = self.sample.mass @ measured.check.data.complete
            shares.append(subgroups.mass.size[subgroups.compared] * share_complete / of_complete)
        return np.concatenate(shares)

    @cached_property
    def share(self) -> Any:
        """Sparse, of shape (rows, K). Where groups are estimated, a share may be negative."""
        blocks = []
        for measured in self.measured_before:
            complete = np.flatnonzero(measured.check.data.complete)
            mass = measured.data.design.mass
            entries = np.ones(len(complete)) if mass is None else mass
            where = complete, np.arange(len(complete))
            weighting = sparse.csr_array((entries, where), (len(self.before), len(complete)))
            blocks.append(weighting @ sparse.csr_array(measured.loadings()))
        return sparse.hstack(blocks, format="csr")

    def count(self, selected: Bools) -> list[Measurement]:
        return [measure_decisions(check, selected, self.label) for check in self.checks]

    def caveats(self, selected: Bools) -> list[Caveat]:
        """What the audit would say of these decisions."""
        measured = self.measured_before if selected is self.before else self.count(selected)
        return list(dict.fromkeys(caveat for each in measured for caveat in each.caveats))

    def obstacles(self, selected: Bools) -> list[Caveat]:
        """What rules out a rule with these decisions."""
        return blocking(self.caveats(selected))

    @cached_property
    def obstacles_to_any_rule(self) -> list[Caveat]:
        """What no other decisions could mend, such as a criterion that most people lack."""
        return [each for each in self.obstacles(self.before) if each.code not in TRIVIAL_CODES]

    def describe(self, rate: int) -> str:
        """The group behind a rate, and how many rows the rate counts."""
        data = self.checks[self.check[rate]].data
        name = plain_name(data.group_names[self.group[rate]])
        counted = "" if self.counts_label[rate].all() else " that the criterion counts"
        by = " and ".join(data.sensitive_names)
        return f"{name} ({by}), with {self.n_people[rate]:,} calibration rows{counted}"

    def estimate(self, selected: Bools, counted: list[Measurement], alpha: float) -> SampledRates:
        """The rates under these decisions. With few clusters, their sizes are discounted."""
        by_check = [_binomial_counts(groups_of(each), alpha) for each in counted]
        rate, size, odds_factor = map(np.concatenate, zip(*by_check, strict=True))
        return SampledRates(rate, size, odds_factor, self._correlation(selected, rate))

    def _correlation(self, selected: Bools, rate: Floats) -> Floats | None:
        """Rates are correlated only through the people or clusters that they share."""
        design = self.sample.design
        if (
            len(self.checks) == 1
            and design.clusters is None
            and not self.checks[0].data.has_probabilities
        ):
            return None
        share = self.share
        column = share.indices
        is_selected = np.repeat(selected, np.diff(share.indptr))
        residual = self.start[column] + self.sign[column] * is_selected - rate[column]
        loading = share.data / np.repeat(np.maximum(self.sample.mass, TINY), np.diff(share.indptr))
        # A correlation does not depend on the scale, so a rate's denominator is multiplied back.
        influence = sparse.csr_array(
            (residual * loading * self.total[column], column, share.indptr), share.shape
        )
        covariance = Estimates.from_influence(rate, influence, design).covariance
        correlation = _LARGEST_CORRELATION * correlation_of(covariance, ROUNDING)
        np.fill_diagonal(correlation, 1)
        return correlation


def blocking(caveats: Iterable[Caveat]) -> list[Caveat]:
    """Unchecked group probabilities rule out a certificate, but a rule is still sought."""
    return [each for each in caveats if each.rules_out and each.code != UNVERIFIED]


def _binomial_counts(groups: ComparedGroups, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Give the rates, the sizes of binomial counts that are as precise, and their odds factors."""
    estimates = groups.estimates
    if isinstance(estimates, GroupRates):
        counts = estimates.counts
        clusters = cluster_dependence(counts)
        discount = df_discount(None if clusters is None else clusters.df, 2 * alpha)
        return counts.rate.clip(0, 1), counts.sampled.size * discount, counts.odds_factor
    # Where groups are estimated, take the size whose Wilson interval is as wide.
    rate = estimates.value.clip(0, 1)
    low, high = estimates.intervals(2 * _ONE_ERROR)
    error = np.maximum(high - low, ROUNDING) / 2
    spread = rate * (1 - rate)
    size = (spread + np.hypot(spread, error)) / (2 * error**2)
    return rate, size, np.ones(len(rate))
