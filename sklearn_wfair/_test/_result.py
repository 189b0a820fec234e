"""The outcome of one audit."""

from dataclasses import dataclass
from typing import Any

from sklearn_wfair._caveats import notes_of, warn_about
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._test._audit import Audit
from sklearn_wfair._test._format import store_result
from sklearn_wfair._test._histogram import distance_histogram
from sklearn_wfair._test._page import result_document
from sklearn_wfair._test._plot import FairnessTestDisplay
from sklearn_wfair._test._tables import AuditTables
from sklearn_wfair._typing import Floats, Table

_STORED_MEMBERS = (
    *("verdict", "pvalue", "reject", "equivalence_pvalue", "statistic", "distance", "gap", "ratio"),
    *("exact", "n_samples", "n_compared", "n_omitted", "share_covered", "notes", "moments"),
)


@dataclass(frozen=True, eq=False, repr=False)
class FairnessTestResult(Reportable):
    """The verdict of a fairness test, with the figures and reports behind it.

    Get one from :func:`wasserstein_fairness_test`, or as ``result_`` of a fitted
    :class:`WassersteinFairnessTest`. Start with :attr:`verdict`, :meth:`summary` and
    :attr:`by_group`. A result cannot be changed, and can be pickled. Its tables are dicts of
    columns, which ``pandas.DataFrame`` and ``polars.DataFrame`` accept.

    A *stratum* is a set of rows within which groups are compared, such as the truly positive rows
    of one department. The *cheapest repair* is the cheapest set of changed decisions that would
    make this sample meet the criterion. It does not change the model.
    """

    _audit: Audit

    @property
    def statistic(self) -> float:
        """The total cost of the cheapest repair, which is infinite if there is no repair."""
        return self._audit.projected.cost

    @property
    def distance(self) -> float:
        """The mean cost per audited person of the cheapest repair, in the cost's units."""
        return self.statistic / max(self.n_samples, 1)

    @property
    def pvalue(self) -> float:
        """The chance of a sample at least this unfair, if the model meets the criterion.

        It is NaN if the verdict is "undefined".
        """
        return self._audit.pvalue

    @property
    def reject(self) -> bool:
        """Whether ``pvalue <= alpha``. False does not show fairness, so read :attr:`verdict`."""
        return self.pvalue <= self._audit.alpha

    @property
    def equivalence_pvalue(self) -> float:
        """The p-value behind "satisfied". A small one shows that all gaps are within the limit.

        It is NaN unless you set a ``tolerance``, a ``min_ratio`` or one ``side``.
        """
        return self._audit.equivalence_pvalue

    @property
    def verdict(self) -> str:
        """The conclusion: "violated", "satisfied", "inconclusive" or "undefined".

        "violated" means that a gap is beyond your limit by more than chance explains, and
        "satisfied" that every gap is shown to be within it. "inconclusive" means that the data
        cannot tell, and "undefined" that there was nothing to compare.
        """
        return self._audit.verdict

    @property
    def gap(self) -> float:
        """The highest rate minus the lowest, in the stratum where they are furthest apart.

        With a ``reference``, only comparisons with that group count. For a
        :class:`MomentCriterion`, it is the largest amount by which a moment misses its target.
        """
        return self._audit.gap

    @property
    def ratio(self) -> float:
        """The lowest rate divided by the highest, in the worst stratum, or NaN if there is none."""
        return self._audit.ratio

    @property
    def unadjusted_gap(self) -> float:
        """The widest gap before adjusting for ``covariates``; without them, :attr:`gap`."""
        return self._audit.unadjusted_gap

    @property
    def share_comparable(self) -> float:
        """The lowest share of any group for whom the other groups have people who are alike.

        People are alike if their ``covariates`` are. Without covariates it is NaN.
        """
        return self._audit.share_comparable

    @property
    def exact(self) -> bool:
        """Whether the distances and the statistic are exact, and not just upper bounds."""
        return self._audit.outputs.exact and self._audit.projected.exact

    @property
    def n_samples(self) -> int:
        """The number of rows audited or, with ``counts``, of the people that they stand for."""
        counts = self._audit.design.counts
        return len(self._audit.outputs.selected) if counts is None else int(counts.sum())

    @property
    def n_compared(self) -> int:
        """How many of :attr:`n_samples` had another group to be compared with."""
        return self._audit.n_compared

    @property
    def n_omitted(self) -> int:
        """The number of rows left out for a missing decision, group, control value or label."""
        return self._audit.n_omitted

    @property
    def share_covered(self) -> float:
        """Of the people that the criterion is about, the weighted share who could be compared."""
        return self._audit.share_covered

    @property
    def notes(self) -> tuple[str, ...]:
        """The caveats to read with this result, as sentences."""
        return notes_of(self._audit.caveats)

    @property
    def flip_mass(self) -> Floats:
        """The share of each audited row whose decision the cheapest repair changes.

        It is NaN if there is no repair.
        """
        return _read_only(self._audit.projected.flip_share)

    @property
    def boundary_distance(self) -> Floats:
        """The cost of changing each audited row's decision."""
        return _read_only(self._audit.outputs.distance)

    @property
    def by_group(self) -> Table:
        """A table of each group's size, rate and verdict, with a row for each stratum and group.

        ``stratum`` and ``group`` name the row, as does ``control`` if there are control features.
        Of the group's ``n`` rows, ``n_selected`` have the event that the criterion counts. ``rate``
        is their share, and its interval runs from ``ci_low`` to ``ci_high``. Rates are weighted,
        and counts are not. ``fair_rate`` is the rate after the cheapest repair, and ``n_effective``
        is the group's size allowing for weights and clusters.

        ``compared`` says whether the group took part in a comparison. ``verdict`` judges it against
        all other groups, and ``fails_against`` names the one that a violated group is furthest
        behind.

        For a criterion on scores, ``rate`` is the group's value, such as its mean score. With
        ``covariates`` it is adjusted, and ``unadjusted_rate`` and ``share_comparable`` are added.
        For a moment criterion the table is empty, so read :attr:`moments`.
        """
        return self._tables().by_group()

    @property
    def moments(self) -> Table:
        """For a moment criterion, the sample ``value`` of each ``moment`` in each ``stratum``."""
        return {name: column.copy() for name, column in self._audit.moments.items()}

    def pairwise(self, reference: Any = "highest") -> Table:
        """Compare each group with a reference group, in each stratum.

        Parameters
        ----------
        reference : "highest", "lowest" or a group's name, default="highest"
            The group with the highest rate, the one with the lowest, or one that you name. If it is
            chosen by its rate, the results are corrected for all pairs of groups. To name a group
            that is itself called "highest" or "lowest", put the name in a list.

        Returns
        -------
        dict of arrays
            A row for each ``stratum`` and ``group``, which names its ``reference``. ``difference``
            and ``ratio`` compare the group with the reference, and their ``_low`` and ``_high``
            limits hold for all comparisons together. ``pvalue`` tests equal rates, and is corrected
            for the number of comparisons by Holm's method. ``detectable_gap`` is the true gap that
            the comparison would find four times in five.

            ``verdict`` is for this pair alone, unless the reference is the best-off group. It then
            judges the group against all others. If it is inconclusive, ``rows_needed``, with
            ``_low`` and ``_high`` limits, says how many rows of the group would settle it.
        """
        table, caveats = self._tables().pairwise(reference)
        warn_about(caveats)
        return table

    def _tables(self) -> AuditTables:
        return AuditTables(self._audit, self._audit.verdict)

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        audit = self._audit
        groups = audit.groups
        tables = self._tables()
        shares = audit.projected.flip_share
        mass = audit.design.mass
        fields = {name: getattr(self, name) for name in _STORED_MEMBERS}
        return store_result(
            fields
            | {
                "by_group": tables.by_group(),
                "pairwise": groups and tables.pairwise(tables.default_reference)[0],
                "pvalue_is_bound": self.pvalue <= audit.calibrated.floor,
                "rows_flipped": shares.sum() if mass is None else shares @ mass,
                "excluded_groups": groups.subgroups.excluded_groups if groups else [],
                "obstacles": notes_of(
                    caveat for caveat in audit.caveats if caveat.rules_out and self.n_compared
                ),
                "design": audit.design.describe(),
                "sensitive_features": audit.sensitive_features,
                "control_features": audit.control_features,
                "options": audit.options
                | {"pos_label": audit.outputs.pos_label, "cost": audit.outputs.cost},
                "cutoff": audit.outputs.stored_cutoff,
                "null_quantiles": audit.calibrated.null_quantiles,
                "histogram": distance_histogram(audit),
                "details": groups.details() if groups and self.n_compared else None,
            }
        )

    def _document(self) -> Document:
        return result_document(self.to_dict())

    def plot(self, kind: str = "all", *, ax: Any = None) -> FairnessTestDisplay:
        """Draw the result. Needs matplotlib.

        Parameters
        ----------
        kind : {"all", "rates", "null", "scores", "cutoffs"}, default="all"
            ``"rates"`` draws each group's rate. ``"null"`` draws the statistic against the values
            that a fair model would give. ``"scores"`` draws each group's distances from the other
            decision, and marks the changed rows. Under score parity, ``"cutoffs"`` draws the
            selection rates at every cut-off. ``"all"`` draws all of these that the result has.
        ax : matplotlib Axes, or one for each panel, optional
            Where to draw. Given a single Axes, ``"all"`` draws only the first panel.

        Returns
        -------
        FairnessTestDisplay
        """
        return FairnessTestDisplay(self.to_dict()).plot(kind, ax=ax)

    def __repr__(self) -> str:
        return (
            f"FairnessTestResult(verdict={self.verdict!r}, pvalue={self.pvalue:.4g}, "
            f"statistic={self.statistic:.4g}, n_samples={self.n_samples})"
        )


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
