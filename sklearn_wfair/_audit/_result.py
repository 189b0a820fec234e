"""The outcome of one audit."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from sklearn_wfair import report
from sklearn_wfair._audit import _group_tables
from sklearn_wfair._audit._findings import Findings
from sklearn_wfair._audit._histogram import distance_histogram
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._design import SampleDesign
from sklearn_wfair._inputs import ModelOutputs
from sklearn_wfair._typing import Floats, Table
from sklearn_wfair.projection import Window

_STORED_MEMBERS = (
    *("verdict", "pvalue", "reject", "equivalence_pvalue", "statistic", "distance", "gap", "ratio"),
    *("exact", "n_samples", "n_compared", "n_omitted", "notes", "by_group", "moments"),
)


@dataclass(frozen=True)
class AuditMetadata:
    """What was audited and how, for the reader of a report."""

    options: dict[str, Any]
    sensitive_features: tuple[str, ...]
    control_features: tuple[str, ...]
    n_omitted: int


def verdict_of(pvalue: float, equivalence_pvalue: float, alpha: float) -> str:
    if np.isnan(pvalue):
        return "undefined"
    if pvalue <= alpha:
        return "violated"
    return "satisfied" if equivalence_pvalue <= alpha else "inconclusive"


@dataclass(frozen=True, eq=False, repr=False)
class FairnessTestResult:
    """The outcome of a Wasserstein fairness test. It is frozen and can be pickled.

    Results come from :class:`WassersteinFairnessTest` and :func:`wasserstein_fairness_test`;
    the constructor is not public. Tables are dicts of equal-length columns, which
    ``pandas.DataFrame`` and ``polars.DataFrame`` accept.
    """

    # These are shared with the rest of the package, but are not part of the public interface.
    _findings: Findings
    _metadata: AuditMetadata
    _outputs: ModelOutputs
    _design: SampleDesign
    _caveats: tuple[Caveat, ...]

    @property
    def _alpha(self) -> float:
        return float(self._metadata.options["alpha"])

    @property
    def statistic(self) -> float:
        """N times :attr:`distance`; infinite if no repair exists."""
        return self._findings.repair.cost

    @property
    def distance(self) -> float:
        """The mean cost per audited person of the cheapest repair, in the cost's units."""
        return self.statistic / max(self.n_samples, 1)

    @property
    def pvalue(self) -> float:
        """The p-value of the null that the criterion holds; NaN if the test is undefined."""
        return self._findings.pvalue.value

    @property
    def reject(self) -> bool:
        """Whether ``pvalue <= alpha``. False is not a pass: read :attr:`verdict`."""
        return self.pvalue <= self._alpha

    @property
    def equivalence_pvalue(self) -> float:
        """The p-value of the null that some gap exceeds the tolerance; NaN without one."""
        return self._findings.equivalence_pvalue

    @property
    def verdict(self) -> str:
        """``"violated"``, ``"satisfied"``, ``"inconclusive"`` or ``"undefined"``."""
        return verdict_of(self.pvalue, self.equivalence_pvalue, self._alpha)

    @property
    def gap(self) -> float:
        """The widest gap between two rates of a stratum, or the largest miss of a moment."""
        return self._findings.gap

    @property
    def ratio(self) -> float:
        """The smallest ratio of two rates of a stratum; NaN if there is none."""
        return self._findings.ratio

    @property
    def exact(self) -> bool:
        """False if the distances or the statistic are upper bounds."""
        return self._outputs.exact and self._findings.repair.exact

    @property
    def n_samples(self) -> int:
        """The number of rows audited or, with ``counts``, of the people that they stand for."""
        counts = self._design.counts
        return len(self._outputs.selected) if counts is None else int(counts.sum())

    @property
    def n_compared(self) -> int:
        """How many of those took part in a comparison."""
        return self._findings.n_compared

    @property
    def n_omitted(self) -> int:
        """The number of rows left out for a missing group, control value or label."""
        return self._metadata.n_omitted

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caveat, in words."""
        return tuple(caveat.text for caveat in self._caveats)

    @property
    def flip_mass(self) -> Floats:
        """The share of each audited row that the cheapest repair flips; NaN if there is none."""
        return _read_only(self._findings.repair.flip_share)

    @property
    def boundary_distance(self) -> Floats:
        """The cost of changing each audited row's decision."""
        return _read_only(self._outputs.distance)

    @property
    def by_group(self) -> Table:
        """Each group's count, rate, confidence interval and repaired rate, in each stratum.

        The columns are ``stratum``, ``group``, ``n``, ``n_selected`` (those with the event that the
        criterion counts), ``rate``, ``ci_low``, ``ci_high``, ``fair_rate``, ``n_effective`` and
        ``compared``, and ``control`` with control features. Rates are weighted, and counts are
        not. A moment criterion has no rows here; see :attr:`moments`.
        """
        subgroups = self._findings.subgroups
        if subgroups is None:
            return {name: np.empty(0) for name in _group_tables.BY_GROUP_COLUMNS}
        return _group_tables.by_group(subgroups, self._findings.repair.fair_rate, self._alpha)

    @property
    def moments(self) -> Table:
        """For a moment criterion, the sample ``value`` of each ``moment`` in each ``stratum``."""
        return {name: column.copy() for name, column in self._findings.moments.items()}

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
            this comparison would find four times in five; the pair's own ``verdict`` under the
            tolerance; and, if that is inconclusive, about how many rows of the group would
            settle it (``rows_needed``).
        """
        return self._pairwise(reference, self.verdict)

    def _pairwise(self, reference: Any, verdict: str, n_tests: int = 1) -> Table:
        """The same for a test that is one of ``n_tests``, with its corrected verdict."""
        if self._findings.subgroups is None:
            raise ValueError("pairwise() needs groups and a rate criterion; this result has none.")
        options = self._metadata.options
        window = Window.of(options["tolerance"], options["min_ratio"])
        evidence = _group_tables.Evidence(window, self._alpha, verdict, n_tests)
        return _group_tables.pairwise(self._findings.subgroups, reference, evidence)

    def to_dict(self) -> dict[str, Any]:
        """Everything a report shows, as strict JSON types with no per-row data."""
        findings, metadata, outputs = self._findings, self._metadata, self._outputs
        subgroups, design, shares = findings.subgroups, self._design, findings.repair.flip_share
        return report.store_result(
            {name: getattr(self, name) for name in _STORED_MEMBERS}
            | {
                "pvalue_is_bound": self.pvalue <= findings.pvalue.floor,
                "rows_flipped": shares.sum() if design.mass is None else shares @ design.mass,
                "pairwise": self.pairwise() if subgroups else None,
                "excluded_groups": subgroups.excluded_groups if subgroups else [],
                "design": design.describe(),
                "sensitive_features": metadata.sensitive_features,
                "control_features": metadata.control_features,
                "options": metadata.options
                | {"pos_label": outputs.pos_label, "cost": outputs.cost},
                "null_quantiles": findings.pvalue.null_quantiles,
                "histogram": distance_histogram(outputs, findings, design.counts),
            }
        )

    def summary(self) -> str:
        """The finding, verdict, rates and caveats in plain words."""
        return report.render_text(self.to_dict())

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained page, which is also written to ``path`` if given.

        Needs matplotlib.
        """
        return report.save_page(report.render_html(self.to_dict()), path)

    def plot(self, kind: str = "all", *, ax: Any = None) -> report.FairnessTestDisplay:
        """Draw the result. Needs matplotlib.

        Parameters
        ----------
        kind : {"all", "rates", "null", "scores"}, default="all"
            Group rates, the statistic against its null distribution, distances by group with
            the moved rows marked, or all three.
        ax : matplotlib Axes, or one for each panel, optional
            Where to draw. Given a single Axes, ``"all"`` draws only the first panel.

        Returns
        -------
        FairnessTestDisplay
        """
        return report.FairnessTestDisplay(self.to_dict()).plot(kind, ax=ax)

    def __repr__(self) -> str:
        return (
            f"FairnessTestResult(verdict={self.verdict!r}, pvalue={self.pvalue:.4g}, "
            f"statistic={self.statistic:.4g}, n_samples={self.n_samples})"
        )

    def _repr_html_(self) -> str:
        return report.render_notebook(self.to_dict())


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
