"""The measurement of a rate or a mean score, adjusted for covariates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._estimates import Estimates, ScoredRows, Strata
from sklearn_wfair._inference import AdjustedMeans
from sklearn_wfair._inputs import MAX_COVARIATES, Covariate, plain_name
from sklearn_wfair._measure._adjusted._basis import mid_ranks
from sklearn_wfair._measure._adjusted._partially_linear import (
    AdjustedFit,
    fit_adjusted,
    share_with_counterparts,
)
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import NO_APPROVAL, undefined
from sklearn_wfair._measure._measurement import Measurement
from sklearn_wfair._measure._rates import RateMeasurement
from sklearn_wfair._measure._scores import ScoreMeasurement
from sklearn_wfair._measure._trivial import constant_caveats
from sklearn_wfair._typing import ROUNDING, TINY, Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

# "Satisfied" needs at least this share of every group to have counterparts.
_LEAST_COMPARABLE = 0.8
# Covariates that leave under this share of the outcome's variance have determined it. The
# learners leave about 0.007 of a smooth function of the covariates alone.
_LEAST_UNEXPLAINED = 0.01
# Each group is a column of several matrices, and has its own learners.
_MOST_GROUPS = 30
# To name a covariate that separates groups, a number is cut into this many bins.
_N_BINS = 20


@dataclass(frozen=True)
class _Condition:
    """The fit to the ``rows`` of these ``subgroups``, for one of the criterion's rates."""

    subgroups: Ints
    rows: Ints
    group: Ints
    fit: AdjustedFit


@dataclass(frozen=True, eq=False)
class AdjustedMeasurement(Measurement):
    @cached_property
    def raw(self) -> RateMeasurement | ScoreMeasurement:
        kind = ScoreMeasurement if self.check.criterion.needs_scores else RateMeasurement
        return kind(self.check, self.outputs)

    @cached_property
    def _mass(self) -> Floats:
        mass = self.data.design.mass
        return np.ones(len(self.data.complete)) if mass is None else mass

    @cached_property
    def _conditions(self) -> list[_Condition]:
        subgroups = self.raw.groups.subgroups
        if len(subgroups.groups.names) > _MOST_GROUPS:
            raise ValueError(
                f"covariates can be used with at most {_MOST_GROUPS} groups; there are "
                f"{len(subgroups.groups.names):,}. Merge some, or pass bands."
            )
        subgroup, outcome = self.raw.subgroup_and_outcome()
        conditions = []
        for condition in np.unique(subgroups.condition[subgroups.compared]):
            kept = subgroups.compared[subgroups.condition[subgroups.compared] == condition]
            # A group that the covariates give away is left out, and the others are fitted again.
            while len(kept) > 1:
                rows = np.flatnonzero(np.isin(subgroup, kept) & (self._mass > 0))
                group = kept.searchsorted(subgroup[rows])
                covariates = [each.take(rows) for each in self.data.covariates]
                fit = fit_adjusted(covariates, group, outcome[rows], self.data.design.take(rows))
                if not np.isnan(fit.value).any():
                    conditions.append(_Condition(kept, rows, group, fit))
                    break
                kept = kept[~np.isnan(fit.value)]
        return conditions

    @cached_property
    def _influence(self) -> Floats:
        influence = np.zeros((len(self._mass), len(self.raw.groups.subgroups.condition)))
        for each in self._conditions:
            influence[np.ix_(each.rows, each.subgroups)] = each.fit.influence
        return influence

    @cached_property
    def _comparable(self) -> Floats:
        subgroups = self.raw.groups.subgroups
        share = np.full(len(subgroups.condition), np.nan)
        share[subgroups.compared] = 0
        for each in self._conditions:
            is_reference = subgroups.groups.codes[each.subgroups] == subgroups.reference
            base = (
                is_reference if is_reference.any() else subgroups.mass.size[each.subgroups]
            ).argmax()
            own = share_with_counterparts(
                each.fit.chances, each.group, self._mass[each.rows], int(base)
            )
            share[each.subgroups] = own
        return share

    @cached_property
    def groups(self) -> ComparedGroups:
        raw = self.raw.groups
        subgroups = raw.subgroups
        value = np.full(len(subgroups.condition), np.nan)
        for each in self._conditions:
            value[each.subgroups] = each.fit.value

        # Each value is nearly a weighted mean of its own group's residuals. Those of a subgroup
        # without a value are only there to give it an entry.
        subgroup, residual = self.raw.subgroup_and_outcome()
        weight = np.ones(len(subgroup))
        for each in self._conditions:
            residual[each.rows] = each.fit.noise + each.fit.value[each.group]
            weight[each.rows] = each.fit.weight * (each.fit.weight > ROUNDING)
        rows = np.flatnonzero((subgroup < len(value)) & (weight * self._mass > 0))
        design = self.data.design.take(rows)
        design = replace(
            design, weight=weight[rows] * (1 if design.weight is None else design.weight)
        )
        residuals = ScoredRows(
            residual[rows], None, False, subgroup[rows], Strata(subgroups.people.stratum), design
        )
        exact = Estimates.from_influence(value, self._influence, self.data.design)
        are_events = not self.check.criterion.needs_scores
        estimates = AdjustedMeans.of(exact, residuals, are_events=are_events)

        low, high = raw.all_estimates.intervals(self.check.options.alpha)
        columns = {
            "unadjusted_rate": raw.all_estimates.value,
            "unadjusted_ci_low": low,
            "unadjusted_ci_high": high,
            "share_comparable": self._comparable,
        }
        adjusted = replace(
            raw,
            subgroups=replace(subgroups, has_value=~np.isnan(value)),
            all_estimates=estimates,
            columns=columns,
        )
        return replace(adjusted, own_details=self._details(adjusted))

    def influence(self) -> Any:
        return self._influence[:, self.groups.subgroups.compared]

    @property
    def unadjusted_gap(self) -> float:
        return self.raw.gap

    @property
    def share_comparable(self) -> float:
        return float(np.fmin.reduce(self._comparable, initial=np.nan))

    def _details(self, adjusted: ComparedGroups) -> dict[str, Any]:
        """Set each group's raw and adjusted gap beside what each covariate accounts for."""
        subgroups = adjusted.subgroups
        names = [each.name for each in self.data.covariates]
        accounts = np.zeros((len(subgroups.condition), len(names)))
        for each in self._conditions:
            accounts[each.subgroups] = np.column_stack([each.fit.accounts[name] for name in names])
        reference = self.check.reference
        own, base, _ = (
            adjusted.against(adjusted.best_off if reference is None else [reference])
            if len(subgroups.compared)
            else (np.arange(0), np.arange(0), [])
        )
        pairs = subgroups.compared[own], subgroups.compared[base]
        table: dict[str, Any] = {"group": own, "other": base}
        for prefix, estimates in (
            ("raw", self.raw.groups.all_estimates),
            ("adjusted", adjusted.all_estimates),
        ):
            limits = estimates.pair_intervals(*pairs, self.check.options.alpha)
            table |= {prefix + end: limits[f"difference{end}"] for end in ("", "_low", "_high")}
        table["accounts"] = (accounts[pairs[0]] - accounts[pairs[1]]).tolist()
        return {
            "kind": "adjusted",
            "covariates": names,
            "unadjusted_gap": self.raw.gap,
            "table": table,
        }

    def _own_caveats(self) -> list[Caveat]:
        subgroups = self.groups.subgroups
        names = listing([repr(each.name) for each in self.data.covariates], MAX_COVARIATES)
        text = f"The gaps are adjusted for {names}. Without that, the widest is {self.raw.gap:.3g}."
        caveats = [Caveat(text, code="adjusted")] if self.raw.n_compared else []

        if len(lacking := np.flatnonzero(self._comparable < _LEAST_COMPARABLE)):
            described = [
                f"{np.floor(100 * self._comparable[at]):.0f}% of "
                f"{plain_name(subgroups.groups.names[subgroups.groups.codes[at]])}"
                for at in lacking
            ]
            text = (
                f"Only {listing(described)} have counterparts in the other groups, mostly because "
                f"of {self._most_separating(lacking[self._comparable[lacking].argmin()])!r}. Harm "
                f"to the others would not show, so {NO_APPROVAL}."
            )
            is_given_away = not subgroups.has_value[lacking].all()
            rules_out = RulesOut.GATES if is_given_away else RulesOut.GROUP_APPROVAL
            caveats.append(Caveat(text, FairnessWarning, "no_counterparts", rules_out))

        is_determined = any(each.fit.unexplained < _LEAST_UNEXPLAINED for each in self._conditions)
        if is_determined and not constant_caveats(self.check, self.outputs):
            text = (
                "The covariates determine the results almost exactly, so they leave no gap by "
                f"construction and {NO_APPROVAL}. Adjust only for what should make a difference."
            )
            caveats.append(Caveat(text, FairnessWarning, "determined", RulesOut.GATES))
        return caveats

    def _why_undefined(self) -> Caveat:
        if not self.raw.n_compared:
            return super()._why_undefined()
        return undefined("The covariates give the groups away, so nobody has a counterpart.")

    def _most_separating(self, subgroup: int) -> str:
        """Name the covariate whose values say most about who is in this subgroup."""
        is_member = self.raw.subgroup_and_outcome()[0] == subgroup

        def explained(covariate: Covariate) -> float:
            codes = covariate.codes + 1
            if not covariate.is_category:
                bins = 1 + (_N_BINS * mid_ranks(covariate, self._mass)).astype(np.intp)
                codes = np.append(0, bins)[codes]
            members = np.bincount(codes, self._mass * is_member)
            return float(np.sum(members**2 / np.maximum(np.bincount(codes, self._mass), TINY)))

        return max(self.data.covariates, key=explained).name
