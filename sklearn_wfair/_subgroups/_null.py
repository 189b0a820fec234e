"""How large the largest score gets when no subgroup differs.

Null tables are those of the sampled people, without their weights. If weights depend on the outcome
alone, the scores are exactly those of the unweighted sample. Otherwise effective counts put them on
the same scale. Independent people give hypergeometric tables, and clusters beta-binomial ones with
the sample's intracluster correlation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sklearn_wfair._estimates import Counts, SampleDesign
from sklearn_wfair._inference import draw_with_fixed_totals
from sklearn_wfair._subgroups._counts import modelled_design_effect
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair._subgroups._scan import SubgroupScan
from sklearn_wfair._typing import Array, Floats

# Numbers handled at once, which bounds the memory.
_BATCH = 2**21
# A beta distribution needs a mean and a correlation strictly between 0 and 1.
_LEAST_RATE = 1e-12
_CORRELATION_RANGE = (1e-6, 1 - 1e-3)
# A score is a sum of terms as large as n log n. Two that differ by this share of that are tied.
_ROUNDING = 1e-14


@dataclass(frozen=True)
class NullScores:
    """The largest score of each null table, in ascending order."""

    largest: Floats
    tie_width: float

    @classmethod
    def draw(cls, scans: Sequence[SubgroupScan], n_tables: int, rng: np.random.Generator) -> Self:
        """For these scans together, such as one among each true class."""
        largest = np.zeros(n_tables)
        for scan in scans:
            is_clustered = scan.rows.design.clusters is not None
            draw = _largest_among_clusters if is_clustered else _largest_among_independent
            largest = np.maximum(largest, draw(scan.rows, scan.families, n_tables, rng))
        n_people = max(scan.rows.people.sum() for scan in scans)
        return cls(np.sort(largest), _ROUNDING * float(_n_log_n(n_people)))

    def pvalues(self, scores: Floats) -> Floats:
        n_tables = len(self.largest)
        n_reaching = n_tables - self.largest.searchsorted(scores - self.tie_width)
        return (1 + n_reaching) / (1 + n_tables)


def _largest_among_independent(
    rows: ScanRows, families: Sequence[SubgroupFamily], n_tables: int, rng: np.random.Generator
) -> Floats:
    """Each family is drawn on its own. That ignores their overlap, and so errs on the safe side."""
    largest = np.zeros(n_tables)
    for family in families:
        people = family.by_profile(rows.design.counts).astype(np.int64)
        # Only the total of the events matters, so they can all start in the first profile.
        n_events = np.zeros_like(people)
        n_events[0] = round(rows.null_rate * int(people.sum()))
        totals = Counts(np.zeros(len(people), dtype=np.intp), people, n_events)
        for batch in _batches(n_tables, max(family.members.shape)):
            events = draw_with_fixed_totals(totals, batch.stop - batch.start, rng)
            scores = _scores(family, people, events)
            largest[batch] = np.maximum(largest[batch], scores.max(axis=0))
    return largest


def _largest_among_clusters(
    rows: ScanRows, families: Sequence[SubgroupFamily], n_tables: int, rng: np.random.Generator
) -> Floats:
    """Each cluster draws a rate, and its people draw their events at that rate."""
    counts = rows.design.counts
    assert rows.design.clusters is not None
    codes, cluster = np.unique(rows.design.clusters, return_inverse=True)
    rate = np.clip(rows.null_rate, _LEAST_RATE, 1 - _LEAST_RATE)
    concentration = 1 / np.clip(rows.correlation, *_CORRELATION_RANGE) - 1

    unweighted = SampleDesign(counts, None, cluster)
    effects = [modelled_design_effect(each, unweighted, rows.correlation) for each in families]
    people = [family.by_profile(counts) for family in families]
    add_up = [family.spread(np.ones(len(cluster))).T for family in families]

    largest = np.zeros(n_tables)
    widest = max(len(cluster), *(max(family.members.shape) for family in families))
    for batch in _batches(n_tables, widest):
        shape = len(codes), batch.stop - batch.start
        chance = rng.beta(rate * concentration, (1 - rate) * concentration, shape)[cluster]
        if counts is None:
            events = (rng.random(chance.shape) < chance).astype(np.float64)
        else:
            events = rng.binomial(counts[:, None], chance).astype(np.float64)
        for position, family in enumerate(families):
            scores = _scores(family, people[position], add_up[position] @ events)
            scores /= effects[position][:, None]
            largest[batch] = np.maximum(largest[batch], scores.max(axis=0))
    return largest


def _scores(family: SubgroupFamily, people: Array, events: Array) -> Floats:
    """Half the G statistic of each subgroup against its rest, for events of (profiles, tables)."""
    n_people = float(people.sum())
    n_events = events.sum(axis=0).astype(np.float64)
    size = (family.members @ people)[:, None]
    inside = family.members @ events.astype(np.float64)
    outside = n_events - inside

    # The four cells, less the margins of rows and of columns.
    score = _n_log_n(inside) + _n_log_n(size - inside)
    score += _n_log_n(outside) + _n_log_n(n_people - size - outside)
    score -= _n_log_n(size) + _n_log_n(n_people - size)
    score -= _n_log_n(n_events) + _n_log_n(n_people - n_events) - _n_log_n(n_people)
    return score


def _n_log_n(count: Floats | float) -> Floats:
    """For whole numbers. It is several times quicker than SciPy's ``xlogy``."""
    return np.asarray(count * np.log(np.maximum(count, 1)))


def _batches(n_tables: int, numbers_each: int) -> Iterator[slice]:
    step = max(1, _BATCH // numbers_each)
    for start in range(0, n_tables, step):
        yield slice(start, min(start + step, n_tables))
