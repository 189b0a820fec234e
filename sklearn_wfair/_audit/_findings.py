"""What the audit of one criterion found, before it is presented."""

from dataclasses import dataclass, field

import numpy as np

from sklearn_wfair._audit._subgroups import Subgroups
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._typing import Floats, Ints, Table
from sklearn_wfair.calibration import PValue

_MOMENT_COLUMNS = ("stratum", "moment", "n", "value")


@dataclass(frozen=True)
class Repair:
    """The cheapest repair: the share of each row that flips, and the total cost.

    The shares are NaN if no repair exists or none was sought. ``fair_rate`` is each subgroup's rate
    afterwards. ``row_group`` is each row's group, or -1 for a row that the repair cannot use.
    """

    flip_share: Floats
    cost: float
    exact: bool = True
    fair_rate: Floats = field(default_factory=lambda: np.empty(0))
    row_group: Ints | None = None

    @classmethod
    def absent(cls, n_rows: int, n_subgroups: int = 0, cost: float = np.nan) -> "Repair":
        return cls(np.full(n_rows, np.nan), cost, fair_rate=np.full(n_subgroups, np.nan))


@dataclass(frozen=True)
class Findings:
    """Rate criteria fill ``subgroups``, and the others ``moments``.

    ``covers_most_rows`` is False if most rows had nobody to be compared with.
    """

    repair: Repair
    caveats: tuple[Caveat, ...]
    pvalue: PValue = field(default_factory=lambda: PValue(np.nan))
    equivalence_pvalue: float = np.nan
    gap: float = np.nan
    ratio: float = np.nan
    n_compared: int = 0
    covers_most_rows: bool = False
    subgroups: Subgroups | None = None
    moments: Table = field(default_factory=lambda: {name: np.empty(0) for name in _MOMENT_COLUMNS})
