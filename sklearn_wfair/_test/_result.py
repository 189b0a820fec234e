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
    """The outcome of a Wasserstein fairness test. It is frozen and can be pickled.

    Results come from :class:`WassersteinFairnessTest` and :func:`wasserstein_fairness_test`;
    the constructor is not public. Tables are dicts of equal-length columns, which
    ``pandas.DataFrame`` and ``polars.DataFrame`` accept.
    """

    _audit: Audit

    @property
    def statistic(self) -> float:
        """N times :attr:`distance`; infinite if no repair exists."""
        return self._audit.projected.cost

    @property
    def distance(self) -> float:
        """The mean cost per audited person of the cheapest repair, in the cost's units."""
        return self.statistic / max(self.n_samples, 1)

    @property
    def pvalue(self) -> float:
        """The p-value of the null that the criterion holds; NaN if the test is undefined."""
        return self._audit.pvalue

    @property
    def reject(self) -> bool:
        """Whether ``pvalue <= alpha``. False is not a pass: read :attr:`verdict`."""
        return self.pvalue <= self._audit.alpha

    @property
    def equivalence_pvalue(self) -> float:
        """The p-value of the null that some gap exceeds the tolerance; NaN without one."""
        return self._audit.equivalence_pvalue

    @property
    def verdict(self) -> str:
        """``"violated"``, ``"satisfied"``, ``"inconclusive"`` or ``"undefined"``."""
        return self._audit.verdict

    @property
    def gap(self) -> float:
        """The widest gap between two rates of a stratum, or the largest miss of a moment."""
        return self._audit.gap

    @property
    def ratio(self) -> float:
        """The smallest ratio of two rates of a stratum; NaN if there is none."""
        return self._audit.ratio

    @property
    def unadjusted_gap(self) -> float:
        """The widest gap before adjusting for ``covariates``; without them, :attr:`gap`."""
        return self._audit.unadjusted_gap

    @property
    def share_comparable(self) -> float:
        """With ``covariates``, the lowest share of a group that has counterparts; otherwise NaN."""
        return self._audit.share_comparable

    @property
    def exact(self) -> bool:
        """False if the distances or the statistic are upper bounds."""
        return self._audit.outputs.exact and self._audit.projected.exact

    @property
    def n_samples(self) -> int:
        """The number of rows audited or, with ``counts``, of the people that they stand for."""
        counts = self._audit.design.counts
        return len(self._audit.outputs.selected) if counts is None else int(counts.sum())

    @property
    def n_compared(self) -> int:
        """How many of those took part in a comparison."""
        return self._audit.n_compared

    @property
    def n_omitted(self) -> int:
        """The number of rows left out for a missing decision, group, control value or label."""
        return self._audit.n_omitted

    @property
    def share_covered(self) -> float:
        """The share, by weight, of the people the criterion is about who could be compared."""
        return self._audit.share_covered

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caveat, in words."""
        return notes_of(self._audit.caveats)

    @property
    def flip_mass(self) -> Floats:
        """The share of each audited row that the cheapest repair flips; NaN if there is none."""
        return _read_only(self._audit.projected.flip_share)

    @property
    def boundary_distance(self) -> Floats:
        """The cost of changing each audited row's decision."""
        return _read_only(self._audit.outputs.distance)

    @property
    def by_group(self) -> Table:
        """Each group's count, rate, confidence interval and repaired rate, in each stratum.

        The columns are ``stratum``, ``group``, ``n``, ``n_selected`` (those with the event that the
        criterion counts), ``rate``, ``ci_low``, ``ci_high``, ``fair_rate``, ``n_effective``,
        ``compared``, the group's ``verdict`` against all others and the group that it
        ``fails_against``, and ``control`` with control features. Rates are weighted, and counts
        are not. For a criterion on scores, ``rate`` is the group's value. With
        ``covariates`` it is adjusted, and stands beside ``unadjusted_rate`` and
        ``share_comparable``. A moment criterion has no rows here; see :attr:`moments`.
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
            A reference chosen by its rate is corrected for all pairs of groups. To name a group
            that is itself called "highest" or "lowest", put the name in a list.

        Returns
        -------
        dict of arrays
            ``stratum``, ``group`` and ``reference``; ``difference`` and ``ratio`` (the group
            against the reference), each with simultaneous ``_low`` and ``_high`` limits; the
            Holm-adjusted ``pvalue`` of equal rates; ``detectable_gap``, the true gap that
            this comparison would find four times in five; a ``verdict``, which is the pair's own
            or, beside the best-off group, the group's against all others; and, if that is
            inconclusive, the range of rows of the group that would settle it (``rows_needed``,
            with ``_low`` and ``_high`` limits).
        """
        table, caveats = self._tables().pairwise(reference)
        warn_about(caveats)
        return table

    def _tables(self) -> AuditTables:
        return AuditTables(self._audit, self._audit.verdict)

    def to_dict(self) -> dict[str, Any]:
        """Everything a report shows, as strict JSON types with no per-row data."""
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
            Group rates, the statistic against its null distribution, distances by group with
            the moved rows marked, or selection rates at every cut-off (for score parity). "all" is
            whichever of them the result has.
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
