"""The rates that the requirements constrain, on some rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import Estimates, correlation_of, df_discount
from sklearn_wfair._inference import cluster_dependence
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure import (
    TRIVIAL_CODES,
    Check,
    Outputs,
    RateMeasurement,
    RateRows,
    Subgroups,
    measure,
)
from sklearn_wfair._repair._certificate import JointContrasts, SampledRates
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._typing import ROUNDING, Bools, Floats, Ints
from sklearn_wfair.criteria import RateCriterion, rate_criterion

MAX_RATES = 200
# Two rates of the same people or clusters are never taken to move exactly together.
_LARGEST_CORRELATION = 0.999


def criterion_of(check: Check) -> RateCriterion:
    return rate_criterion(check.criterion, "A repair")


def outputs_for(check: Check, selected: Bools, label: Any) -> Outputs:
    """Decisions as a check counts them. ``selected`` marks the rows that get ``label``."""
    gets_pos_label = selected if check.pos_label == label else ~selected
    return Outputs.of_decisions(gets_pos_label, check.pos_label)


def measure_decisions(check: Check, selected: Bools, label: Any) -> RateMeasurement:
    return RateMeasurement(check, outputs_for(check, selected, label))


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

    @property
    def checks(self) -> list[Check]:
        return self.sample.checks

    @cached_property
    def _counted(self) -> list[RateRows]:
        return [measure_decisions(check, self.before, self.label).counted for check in self.checks]

    @cached_property
    def subgroups(self) -> list[Subgroups]:
        """Each check's subgroups before the repair."""
        return [rows.subgroups for rows in self._counted]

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
        return np.concatenate([each.people.size[each.compared] for each in self.subgroups])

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
    def _members(self) -> tuple[Ints, Ints]:
        """Every row and rate such that the row is in the rate's denominator."""
        rows = []
        rates = []
        for number, (check, counted) in enumerate(zip(self.checks, self._counted, strict=True)):
            position = counted.compared_cell.astype(np.intp) // 2
            is_compared = position < len(counted.subgroups.compared)
            rows.append(np.flatnonzero(check.data.complete)[is_compared])
            rates.append(position[is_compared] + np.count_nonzero(self.check < number))
        return np.concatenate(rows), np.concatenate(rates)

    @cached_property
    def total(self) -> Floats:
        """Each rate's denominator, as a share of all the weight."""
        row, rate = self._members
        return np.asarray(np.bincount(rate, self.sample.mass[row], len(self.check)), np.float64)

    @cached_property
    def share(self) -> Any:
        """Sparse, of shape (rows, K)."""
        row, rate = self._members
        shape = len(self.before), len(self.check)
        return sparse.csr_array((self.sample.mass[row] / self.total[rate], (row, rate)), shape)

    def count(self, selected: Bools) -> list[Subgroups]:
        return [measure_decisions(check, selected, self.label).subgroups for check in self.checks]

    def caveats(self, selected: Bools) -> list[Caveat]:
        """What the audit would say of these decisions."""
        measured = (measure(c, outputs_for(c, selected, self.label)) for c in self.checks)
        return list(dict.fromkeys(caveat for each in measured for caveat in each.caveats))

    def obstacles(self, selected: Bools) -> list[Caveat]:
        """What rules out a certificate for these decisions."""
        return [caveat for caveat in self.caveats(selected) if caveat.rules_out]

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

    def estimate(self, selected: Bools, counted: list[Subgroups], alpha: float) -> SampledRates:
        """The rates under these decisions. With few clusters, their sizes are discounted."""
        effective = [each.rates.counts for each in counted]
        sizes = []
        for counts in effective:
            clusters = cluster_dependence(counts)
            df = None if clusters is None else clusters.df
            sizes.append(counts.sampled.size * df_discount(df, 2 * alpha))
        rate = np.concatenate([counts.rate for counts in effective]).clip(0, 1)
        return SampledRates(
            rate=rate,
            size=np.concatenate(sizes),
            odds_factor=np.concatenate([counts.odds_factor for counts in effective]),
            correlation=self._correlation(selected, rate),
        )

    def _correlation(self, selected: Bools, rate: Floats) -> Floats | None:
        """Rates are correlated only through the people or clusters that they share."""
        design = self.sample.design
        if len(self.checks) == 1 and design.clusters is None:
            return None
        share = self.share
        column = share.indices
        is_selected = np.repeat(selected, np.diff(share.indptr))
        # A correlation does not depend on the scale, so the influence is left undivided.
        residual = self.start[column] + self.sign[column] * is_selected - rate[column]
        influence = sparse.csr_array((residual, column, share.indptr), share.shape)
        covariance = Estimates.from_influence(rate, influence, design).covariance
        correlation = _LARGEST_CORRELATION * correlation_of(covariance, ROUNDING)
        np.fill_diagonal(correlation, 1)
        return correlation
