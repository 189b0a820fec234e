"""The measurement of a rate or a mean score where an attribute is known only as probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._estimates import Counts, Estimates, Strata
from sklearn_wfair._inference import (
    GroupEstimates,
    LinearRates,
    ProxyRates,
    check_scores,
    errors_to_detect,
    explained_shares,
    linear_means,
    proxy_loadings,
)
from sklearn_wfair._inputs import Grouping, Memberships, no_definite_group, plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import NO_APPROVAL, groups_without_value
from sklearn_wfair._measure._known_groups import FEWEST_KNOWN_IN_CELL, KnownFit, fit_known
from sklearn_wfair._measure._measurement import Measurement, Members
from sklearn_wfair._measure._references import find_group
from sklearn_wfair._measure._subgroups import Subgroups
from sklearn_wfair._typing import ROUNDING, TINY, Array, Bools, Floats, Ints, Table
from sklearn_wfair.criteria import RATE_CRITERIA, RateCriterion, is_mean
from sklearn_wfair.exceptions import FairnessWarning

# Each subgroup has a column of influence with an entry for every row.
MAX_PROXY_SUBGROUPS = 120
UNVERIFIED = "unverified_probabilities"
FEWEST_KNOWN_IN_GROUP = 10
# The known rows must be able to stand for all but this share of the people.
_MOST_UNSEEN = 0.1
# Probabilities that explain less than this of every group's membership are next to constant.
_LEAST_INFORMATION = 0.002
# Under this, the smallest eigenvalue of the scaled P'P means that some columns repeat others.
_COLLINEAR = 1e-8
# In that eigenvalue's vector, the columns with at least this share of the largest entry are named.
_INVOLVED = 0.1
_NO_PROJECTION = Caveat(
    "With groups known only as probabilities, no row has a definite group, so there is no "
    "projection: no statistic, and no nearest fair data.",
    code="no_projection",
)
_INTERSECTED = Caveat(
    "In an intersection, the probabilities must be right within each value of the other attribute. "
    "They are not if it says something more about the group, and then sizes and rates are off."
)


@dataclass(frozen=True)
class _Part:
    """The ``counted`` rows of one of the criterion's conditions, in one definite group."""

    condition: int
    block: int
    counted: Bools


@dataclass(frozen=True, eq=False)
class ProbabilityMeasurement(Measurement):
    """It has a subgroup for each part and each of the ``_present`` groups."""

    @property
    def _memberships(self) -> Memberships:
        assert isinstance(self.data.sensitive, Memberships)
        return self.data.sensitive

    @cached_property
    def _mass(self) -> Floats:
        mass = self.data.design.mass
        return np.ones(len(self.data.complete)) if mass is None else mass

    @cached_property
    def _criterion(self) -> RateCriterion:
        """The criterion that says who is counted. A mean score is about everyone."""
        criterion = self.check.criterion
        if not is_mean(criterion):
            raise no_definite_group(self.check.grouping)
        return (
            criterion
            if isinstance(criterion, RateCriterion)
            else RATE_CRITERIA["demographic_parity"]
        )

    @cached_property
    def _outcome(self) -> Floats:
        score = self.complete_outputs.score
        if not self.check.criterion.needs_scores:
            return np.asarray(self._criterion.event.mask[self.codes], dtype=np.float64)
        assert score is not None
        check_scores(score, self.check.criterion.name)
        return score.astype(np.float64)

    @cached_property
    def _present(self) -> Ints:
        """Leave out groups that nobody can belong to, which would make the regression singular."""
        is_present = self._mass @ self._memberships.probabilities > 0
        if (known := self._memberships.known) is not None:
            is_present[known[known >= 0]] = True
        return np.flatnonzero(is_present)

    @cached_property
    def _probabilities(self) -> Floats:
        probabilities = self._memberships.probabilities
        return (
            probabilities
            if len(self._present) == probabilities.shape[1]
            else probabilities[:, self._present]
        )

    @cached_property
    def _parts(self) -> list[_Part]:
        blocks = self._memberships.blocks
        conditions = self._criterion.conditions.values()
        n_subgroups = len(conditions) * len(blocks) * len(self._present)
        if n_subgroups > MAX_PROXY_SUBGROUPS:
            raise ValueError(
                f"The groups form {n_subgroups:,} combinations; with GroupProbabilities, at most "
                f"{MAX_PROXY_SUBGROUPS} can be compared. Merge some groups."
            )
        parts = (
            _Part(condition, block, rows.mask[self.codes] & in_block)
            for condition, rows in enumerate(conditions)
            for block, in_block in enumerate(blocks)
        )
        return [part for part in parts if self._mass @ part.counted > 0]

    @cached_property
    def _known_fit(self) -> KnownFit | None:
        if self._memberships.known is None:
            return None
        labels = self.data.labels
        label = None
        if labels is not None and labels.amounts is None and not labels.missing.any():
            label = labels.equal_to(self.check.pos_label)
        criterion = self.check.criterion
        outputs = self._outcome if criterion.needs_scores else self.complete_outputs.selected
        return fit_known(
            self._memberships, outputs, label, criterion.needs_labels, self.data.design
        )

    @cached_property
    def _proxy_loadings(self) -> tuple[Floats, Floats, Floats]:
        _refuse_uninformative(
            self._probabilities, self.data.design.mass, self._memberships, self._present
        )
        return proxy_loadings(self._probabilities, self._mass)

    @cached_property
    def _loadings(self) -> list[Floats]:
        """Give what a row adds to each group, for each estimate. The first is reported."""
        if self._known_fit is None:
            return list(self._proxy_loadings[:2])
        return [self._known_fit.membership[:, self._present]]

    @cached_property
    def _chances(self) -> Floats:
        """Each row's best guess at its groups, which is never negative."""
        if self._known_fit is None:
            return self._probabilities
        known = cast(Ints, self._memberships.known)[:, None]
        return np.where(
            known >= 0, known == self._present, self._known_fit.fitted[:, self._present].clip(0, 1)
        )

    def _linear(self, loading: Floats) -> tuple[Floats, Floats, Floats]:
        """Give each subgroup's value, and each row's loading and influence on it."""
        shares = np.hstack([loading * part.counted[:, None] for part in self._parts])
        total = self._mass @ shares
        has_total = total > ROUNDING * (self._mass @ np.abs(shares))
        shares *= has_total / np.where(has_total, total, 1)
        value = (self._mass * self._outcome) @ shares
        return np.where(has_total, value, np.nan), shares, shares * (self._outcome[:, None] - value)

    @cached_property
    def _reported(self) -> tuple[Floats, Floats, Floats]:
        return self._linear(self._loadings[0])

    def _sums(self, by_group: Floats, amount: Array) -> Floats:
        return np.concatenate([(amount * part.counted) @ by_group for part in self._parts])

    @cached_property
    def groups(self) -> ComparedGroups | None:
        if not self._parts:
            return None
        check = self.check
        design = self.data.design
        people = np.ones(len(self._mass)) if design.counts is None else design.counts
        conditions = np.repeat([part.condition for part in self._parts], len(self._present))
        strata = Strata(np.unique(conditions, return_inverse=True)[1])
        n_uncertain = self._memberships.probabilities.shape[1]
        codes = np.concatenate([part.block * n_uncertain + self._present for part in self._parts])
        columns: Table = {}
        estimates: GroupEstimates
        if self._known_fit is None:
            estimates = self._both_estimates(strata)
            has_value = ~np.isnan(estimates.regression.value + estimates.weighted.value)
        else:
            estimates, columns = self._known_estimates(strata, people)
            has_value = ~np.isnan(estimates.value)

        def expected(amount: Array) -> Counts:
            is_event = not check.criterion.needs_scores and self._outcome
            return Counts(
                strata.stratum,
                self._sums(self._chances, amount),
                self._sums(self._chances, amount * is_event),
            )

        names = self._memberships.names
        expected_people = expected(people)
        label = plain_name(check.pos_label)
        subgroups = Subgroups(
            people=expected_people,
            mass=expected_people if design.weight is None else expected(self._mass),
            effective=expected_people,
            groups=Grouping(codes, names),
            controls=None,
            condition=conditions,
            condition_names=[
                rows.stratum.format(label=label) for rows in self._criterion.conditions.values()
            ],
            control_names=[""],
            is_large_enough=check.is_large_enough,
            has_value=has_value,
            window=check.window,
            reference=None if check.reference is None else find_group([check.reference], names),
            side=check.side,
        )
        has_direction = not check.criterion.needs_scores
        return ComparedGroups(
            subgroups, estimates, self._criterion.higher_is_worse, has_direction, columns
        )

    def _both_estimates(self, strata: Strata) -> ProxyRates:
        design = self.data.design
        on_regression, on_weighted, information = self._proxy_loadings
        information = np.tile(information, len(self._parts))
        if self.check.criterion.needs_scores:
            regression, weighted = (
                linear_means(
                    *self._linear(loading), self._outcome, strata, design, are_events=False
                )
                for loading in self._loadings
            )
            return ProxyRates(regression, weighted, information, are_rates=False)
        parts = [(part.counted, part.counted & (self._outcome > 0)) for part in self._parts]
        return ProxyRates(
            LinearRates.from_rows(on_regression, self._probabilities, parts, design),
            LinearRates.from_rows(on_weighted, None, parts, design),
            information,
            are_rates=True,
        )

    def _known_estimates(self, strata: Strata, people: Array) -> tuple[GroupEstimates, Table]:
        """Give the estimates, and columns on how well the probabilities fit the known rows."""
        fit = cast(KnownFit, self._known_fit)
        known = cast(Ints, self._memberships.known)
        design = self.data.design
        is_member = (known[:, None] == self._present).astype(np.float64)
        n_known = self._sums(is_member, people)
        is_covered = [fit.is_covered[part.counted & (self._mass > 0)].all() for part in self._parts]
        has_value = (n_known >= FEWEST_KNOWN_IN_GROUP) & np.repeat(is_covered, len(self._present))
        value, shares, influence = self._reported
        are_events = not self.check.criterion.needs_scores
        means = linear_means(
            np.nan_to_num(value),
            shares,
            influence,
            self._outcome,
            strata,
            design,
            are_events=are_events,
        )
        estimates = replace(means, estimate=np.where(has_value, value, np.nan))

        # The same mean from the known rows alone shows what the probabilities are worth.
        inverse = np.divide(known >= 0, fit.chance, out=np.zeros(len(known)), where=fit.chance > 0)
        alone, ours = (
            np.diag(Estimates.from_influence(value, each, design).covariance)
            for each in (self._linear(is_member * inverse[:, None])[2], influence)
        )
        weight = self._mass * inverse
        total = np.maximum(self._sums(np.ones_like(is_member), weight), TINY)
        share = self._sums(is_member, weight) / total
        error = self._sums((is_member - self._probabilities) ** 2, weight) / total
        return estimates, {
            "n_known": np.rint(n_known).astype(np.int64),
            "known_share": share,
            "mean_probability": self._sums(self._probabilities, weight) / total,
            "information": 1 - error / np.maximum(share * (1 - share), ROUNDING),
            "worth_known": np.where(has_value, n_known * alone / np.maximum(ours, TINY), np.nan),
        }

    def influence(self) -> Any:
        assert self.groups is not None
        return self._reported[2][:, self.groups.subgroups.compared]

    def loadings(self) -> Any:
        assert self.groups is not None
        return self._reported[1][:, self.groups.subgroups.compared]

    def second_estimate(self) -> tuple[Floats, Floats] | None:
        if len(self._loadings) < 2 or self.groups is None:
            return None
        value, _, influence = self._linear(self._loadings[1])
        compared = self.groups.subgroups.compared
        return value[compared], influence[:, compared]

    def members(self, subgroup: int) -> Members:
        part, group = divmod(subgroup, len(self._present))
        loading = self._loadings[0][:, group]
        in_block = self._memberships.blocks[self._parts[part].block]
        rows = np.flatnonzero(in_block & (np.abs(loading) > ROUNDING * np.abs(loading).max()))
        return Members(rows, loading[rows], np.maximum(self._chances[rows, group], ROUNDING))

    def _own_caveats(self) -> list[Caveat]:
        if self.groups is None:
            return []
        caveats = [] if self.check.criterion.needs_scores else [_NO_PROJECTION]
        names = groups_without_value(self.groups.subgroups)
        if self._known_fit is not None:
            return caveats + _known_caveats(self._known_fit, names)
        if names:
            text = (
                f"There is no regression rate for {names}: the probabilities say too little about "
                "which of the counted rows belong there."
            )
            caveats.append(Caveat(text, FairnessWarning))
        if self.n_compared:
            caveats.append(self._unverified())
        return caveats if self._memberships.definite is None else [*caveats, _INTERSECTED]

    def _unverified(self) -> Caveat:
        text = (
            "Nothing in these data can check the group probabilities, so no requirement can be "
            "shown to be met. That needs some rows with a recorded group, passed as known."
        )
        if n_needed := self._known_rows_needed():
            text += f" About {n_needed:,.0f} of them would settle it, if the estimates are right."
        return Caveat(text, None, UNVERIFIED, RulesOut.GROUP_APPROVAL)

    def _known_rows_needed(self) -> float:
        """Find how many random known rows would show every contrast to hold; 0 if one does not."""
        assert self.groups is not None
        estimates = cast(ProxyRates, self.groups.estimates)
        subgroups = self.groups.subgroups
        window = self.check.window
        high, low = self.groups.contrasts.listed()
        room = -estimates.excess(window, high, low)
        if not self.check.has_limit or room.min() <= 0:
            return 0.0
        share = subgroups.mass.size[subgroups.compared] / self._mass.sum()
        spread = np.cov(self._outcome, aweights=self._mass, ddof=0)
        if estimates.are_rates:
            spread = (estimates.value * (1 - estimates.value)).clip(0)
        of_one_row = spread * (1 - estimates.information) / share
        variance = window.min_ratio**2 * of_one_row[high] + of_one_row[low]
        needed = errors_to_detect(self.check.options.alpha) ** 2 * (variance / room**2).max()
        return float(f"{max(needed, 2 * FEWEST_KNOWN_IN_GROUP / share.min()):.2g}")


def _known_caveats(fit: KnownFit, without_value: str) -> list[Caveat]:
    caveats = []
    if without_value:
        text = (
            f"There is no verdict for {without_value}. A group needs {FEWEST_KNOWN_IN_GROUP} known "
            f"rows among those that the criterion counts, and {FEWEST_KNOWN_IN_CELL} rows must be "
            "known under each decision, or range of scores."
        )
        caveats.append(Caveat(text, FairnessWarning, "few_known"))
    if fit.is_uneven:
        text = (
            "Whose group is known depends on the probabilities, the score or the label, so the "
            "known rows were weighted to stand for everyone. If it also depends on the group "
            "itself, or on anything else that bears on the decision, the figures can be off."
        )
        caveats.append(Caveat(text, code="uneven_known"))
    if fit.share_unseen > _MOST_UNSEEN:
        text = (
            f"{fit.share_unseen:.0%} of the people are of a kind whose group is hardly ever known, "
            f"so the probabilities cannot be checked for them and {NO_APPROVAL}."
        )
        caveats.append(Caveat(text, FairnessWarning, "unseen_by_known", RulesOut.GROUP_APPROVAL))
    return caveats


def _refuse_uninformative(
    probabilities: Floats, mass: Floats | None, memberships: Memberships, present: Ints
) -> None:
    if len(present) < 2:
        return
    by_mass = probabilities if mass is None else probabilities * mass[:, None]
    gram = by_mass.T @ probabilities
    information = explained_shares(gram)
    if information.max() < _LEAST_INFORMATION:
        raise ValueError(
            "The group probabilities barely vary between rows, so they cannot separate the groups: "
            f"they explain at most {information.max():.2%} of who belongs to any. Use "
            "probabilities from each person's own name or address."
        )
    scale = np.sqrt(np.diag(gram))
    eigenvalues, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    if eigenvalues[0] < _COLLINEAR:
        involved = np.abs(vectors[:, 0]) >= _INVOLVED * np.abs(vectors[:, 0]).max()
        names = listing([plain_name(memberships.names[at]) for at in present[involved]])
        raise ValueError(
            f"The group probabilities cannot separate {names}: one of them barely varies, or "
            "varies only with the others. Merge such groups into one column."
        )
