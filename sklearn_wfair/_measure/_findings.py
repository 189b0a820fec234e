"""What the audit of one criterion found, before it is presented."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inference import PValue, Verdict, verdict_of
from sklearn_wfair._inputs import ModelOutputs
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._typing import Floats, Ints, Table

_MOMENT_COLUMNS = ("stratum", "moment", "n", "value")


@dataclass(frozen=True)
class ProjectedSample:
    """The nearest fair sample: the share of each row that flips, and the total cost.

    The shares are NaN if there is none or none was sought. ``fair_rate`` is each subgroup's rate
    afterwards. ``row_group`` is each row's group, or -1 for a row that cannot be of use.
    """

    flip_share: Floats
    cost: float
    exact: bool = True
    fair_rate: Floats = field(default_factory=lambda: np.empty(0))
    row_group: Ints | None = None

    @classmethod
    def absent(cls, n_rows: int, n_subgroups: int = 0, cost: float = np.nan) -> "ProjectedSample":
        # A view of one number, so that an absent projection takes no memory.
        shares = np.broadcast_to(np.nan, n_rows)
        return cls(shares, cost, fair_rate=np.full(n_subgroups, np.nan))


@dataclass(frozen=True)
class Findings:
    """What one kind of criterion makes of complete rows.

    Criteria that compare groups fill ``groups``, and the others ``moments``. ``share_compared``
    is the share, by weight, of the counted people who took part in a comparison.
    """

    projected: ProjectedSample
    caveats: tuple[Caveat, ...]
    pvalue: PValue = field(default_factory=lambda: PValue(np.nan))
    gap: float = np.nan
    ratio: float = np.nan
    n_compared: int = 0
    share_compared: float = 0.0
    groups: ComparedGroups | None = None
    moments: Table = field(default_factory=lambda: {name: np.empty(0) for name in _MOMENT_COLUMNS})


@dataclass(frozen=True)
class Coverage:
    """How much of what a criterion is about could be measured.

    ``share`` is that of the people, by weight. ``is_tested`` is False if that is a minority, or a
    biased part. Any of the ``obstacles`` rules out "satisfied", and says why. Unless
    ``is_sound``, it is ruled out for each single group as well.
    """

    share: float = 0.0
    is_tested: bool = False
    obstacles: tuple[Caveat, ...] = ()
    is_sound: bool = False
    constant: tuple[Caveat, ...] = ()  # A warning if every row gets one decision, obstacle or not.


@dataclass(frozen=True)
class Audit:
    """One finished test, as the rest of the package reads it. Users get a result made from it.

    ``outputs`` and ``design`` are those of the complete rows. ``options`` holds plain values.
    """

    findings: Findings
    coverage: Coverage
    equivalence_pvalue: float
    options: dict[str, Any]
    outputs: ModelOutputs
    design: SampleDesign
    caveats: tuple[Caveat, ...]
    sensitive_features: tuple[str, ...] = ()
    control_features: tuple[str, ...] = ()
    n_omitted: int = 0

    @property
    def alpha(self) -> float:
        return float(self.options["alpha"])

    @property
    def pvalue(self) -> float:
        return self.findings.pvalue.value

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.pvalue, self.equivalence_pvalue, self.alpha)

    @property
    def is_tested(self) -> bool:
        """Whether the test was carried out on most of the people. No gate passes without it."""
        return self.coverage.is_tested and self.verdict != "undefined"

    @property
    def gap(self) -> float:
        return self.findings.gap

    @property
    def ratio(self) -> float:
        return self.findings.ratio

    @property
    def groups(self) -> ComparedGroups | None:
        return self.findings.groups
