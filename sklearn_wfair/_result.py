"""The outcome of one audit."""

from dataclasses import dataclass, field
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from sklearn_wfair import report
from sklearn_wfair._subgroups import Subgroups
from sklearn_wfair._typing import Bools, Floats, Table
from sklearn_wfair._version import __version__
from sklearn_wfair.calibration import PValue
from sklearn_wfair.report._html import render_notebook
from sklearn_wfair.report._summary import as_summary, distance_histogram

_BY_GROUP = ("stratum", "group", "n", "n_selected", "rate", "ci_low", "ci_high", "fair_rate")
_MOMENTS = ("stratum", "moment", "n", "value")


@dataclass(frozen=True)
class Findings:
    """What a criterion's audit found. Rate criteria fill ``subgroups``, others ``moments``."""

    flip_mass: Floats
    statistic: float = np.nan
    pvalue: PValue = field(default_factory=lambda: PValue(np.nan))
    equivalence_pvalue: float = np.nan
    gap: float = np.nan
    ratio: float = np.nan
    subgroups: Subgroups | None = None
    fair_rate: Floats = field(default_factory=lambda: np.empty(0))
    moments: Table = field(default_factory=lambda: {name: np.empty(0) for name in _MOMENTS})


@dataclass(frozen=True)
class Setting:
    """What was audited, beyond the options: for the reader of a report."""

    pos_label: Any
    cost: str = "score"
    exact: bool = True
    sensitive_features: tuple[str, ...] = ()
    control_features: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class FairnessTestResult:
    """The outcome of a Wasserstein fairness test. It is frozen and can be pickled.

    Results come from :class:`WassersteinFairnessTest` and :func:`wasserstein_fairness_test`;
    the constructor is not public. Tables are dicts of equal-length columns, which
    ``pandas.DataFrame`` and ``polars.DataFrame`` accept.
    """

    _findings: Findings
    _options: dict[str, Any]
    _setting: Setting
    _selected: Bools
    _distance: Floats
    _n_omitted: int
    _notes: tuple[str, ...]

    @property
    def _alpha(self) -> float:
        return float(self._options["alpha"])

    @property
    def statistic(self) -> float:
        """N times :attr:`distance`; infinite if no repair exists."""
        return self._findings.statistic

    @property
    def distance(self) -> float:
        """The mean cost per audited row of the cheapest repair, in the cost's units."""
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
        if np.isnan(self.pvalue):
            return "undefined"
        if self.reject:
            return "violated"
        return "satisfied" if self.equivalence_pvalue <= self._alpha else "inconclusive"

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
        """False if the distances, and so the statistic, are upper bounds."""
        return self._setting.exact

    @property
    def n_samples(self) -> int:
        """The number of rows audited."""
        return len(self._selected)

    @property
    def n_omitted(self) -> int:
        """The number of rows left out for a missing group or control value."""
        return self._n_omitted

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caveat, in words."""
        return self._notes

    @property
    def flip_mass(self) -> Floats:
        """The share of each audited row that the cheapest repair flips; NaN if there is none."""
        return _read_only(self._findings.flip_mass)

    @property
    def boundary_distance(self) -> Floats:
        """The cost of changing each audited row's decision."""
        return _read_only(self._distance)

    @property
    def by_group(self) -> Table:
        """Each group's count, rate, confidence interval and repaired rate, in each stratum.

        The columns are ``stratum``, ``group``, ``n``, ``n_selected``, ``rate``, ``ci_low``,
        ``ci_high`` and ``fair_rate``, and ``control`` with control features. A moment criterion
        has no rows here; see :attr:`moments`.
        """
        subgroups = self._findings.subgroups
        if subgroups is None:
            return {name: np.empty(0) for name in _BY_GROUP}
        return subgroups.by_group(self._findings.fair_rate, self._alpha)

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
            Holm-adjusted ``pvalue`` of equal rates; and ``detectable_gap``, the true gap that
            this comparison would find four times in five.
        """
        if self._findings.subgroups is None:
            raise ValueError("pairwise() needs groups and a rate criterion; this result has none.")
        return self._findings.subgroups.pairwise(reference, self._alpha)

    def to_dict(self) -> dict[str, Any]:
        """Everything a report shows, as strict JSON types with no per-row data."""
        setting, findings = self._setting, self._findings
        subgroups = findings.subgroups
        groups = subgroups and subgroups.row_groups()
        measures = ("verdict", "pvalue", "reject", "equivalence_pvalue", "statistic", "distance")
        details = (
            "gap",
            "ratio",
            "exact",
            "n_samples",
            "n_omitted",
            "notes",
            "by_group",
            "moments",
        )
        libraries = ("scikit-learn", "numpy", "scipy", "cvxpy")
        return as_summary(
            {name: getattr(self, name) for name in measures + details}
            | {
                "pvalue_is_bound": self.pvalue <= findings.pvalue.floor,
                "rows_flipped": findings.flip_mass.sum(),
                "pairwise": self.pairwise() if subgroups else None,
                "sensitive_features": setting.sensitive_features,
                "control_features": setting.control_features,
                "options": self._options | {"pos_label": setting.pos_label, "cost": setting.cost},
                "null_quantiles": findings.pvalue.null_quantiles,
                "histogram": distance_histogram(
                    self._selected,
                    self._distance,
                    findings.flip_mass,
                    groups.codes if groups else np.zeros(self.n_samples, dtype=np.intp),
                    groups.names if groups else ["all rows"],
                ),
                "versions": {"sklearn-wfair": __version__} | {n: version(n) for n in libraries},
            }
        )

    def summary(self) -> str:
        """The null hypothesis, verdict, rates and caveats in plain words."""
        return report.render_text(self.to_dict())

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """One self-contained page, which is also written to ``path`` if given.

        Needs matplotlib.
        """
        page = report.render_html(self.to_dict())
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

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
        return render_notebook(self.to_dict())


def _read_only(values: Floats) -> Floats:
    view = values.view()
    view.flags.writeable = False
    return view
