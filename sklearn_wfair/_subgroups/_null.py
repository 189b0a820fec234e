"""How large the largest score gets when no subgroup differs.

Null tables are those of the sampled people, without their weights. If weights depend on the outcome
alone, the scores are exactly those of the unweighted sample. Otherwise effective counts put them on
the same scale. Independent people give hypergeometric tables, and clusters beta-binomial ones with
the sample's intracluster correlation.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from sklearn_wfair._estimates import Counts, SampleDesign, sum_by_unit, sum_of_products
from sklearn_wfair._inference import draw_with_fixed_totals
from sklearn_wfair._subgroups._cluster_totals import ClusterTotals
from sklearn_wfair._subgroups._counts import modelled_design_effect
from sklearn_wfair._subgroups._rows import ScanRows, SubgroupFamily
from sklearn_wfair._subgroups._scan import SubgroupScan
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints

# Numbers handled at once, which bounds the memory.
_BATCH = 2**21
# A beta distribution needs a mean and a correlation strictly between 0 and 1.
_LEAST_RATE = 1e-12
_CORRELATION_RANGE = (1e-6, 1 - 1e-3)
# A score is a sum of terms as large as n log n. Two that differ by this share of that are tied.
_ROUNDING = 1e-14
# A subgroup's total counts as normal from this many expected people with the rarer outcome, after
# the design effect. A cluster with more than this share of all people is always drawn exactly.
_FEWEST_NORMAL_EVENTS = 50
_LARGEST_POOLED_CLUSTER = 0.002
# Normal totals cost a product for each pair of profiles, and an exact draw about this many a row.
_PRODUCTS_PER_DRAW = 100
_MOST_POOLED_PROFILES = 3000
_RIDGE = 1e-9
_ENTRIES_PER_BLOCK = 2**18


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
    """Each cluster draws a rate, and its people draw their events at that rate.

    The events of many clusters that lie only in large subgroups are drawn as normal totals.
    """
    design = SampleDesign(rows.design.counts, None, rows.design.clusters)
    rate = float(np.clip(rows.null_rate, _LEAST_RATE, 1 - _LEAST_RATE))
    correlation = float(np.clip(rows.correlation, *_CORRELATION_RANGE))
    people = [family.by_profile(design.counts) for family in families]
    effects = [
        modelled_design_effect(ClusterTotals(family, design, rows.event), rows.correlation)
        for family in families
    ]

    # The profiles of all families are drawn together, one family's after another's.
    ends = np.cumsum([family.n_profiles for family in families])
    is_pooled = _in_large_subgroups_only(rows, families, people, effects, rate)
    if is_pooled.sum() * _PRODUCTS_PER_DRAW < ends[-1] ** 2 or ends[-1] > _MOST_POOLED_PROFILES:
        is_pooled[:] = False
    samplers = [
        sampler(families, chosen, design.take(chosen), rate, correlation, rng)
        for sampler, is_chosen in ((_exact_sampler, ~is_pooled), (_normal_sampler, is_pooled))
        if len(chosen := np.flatnonzero(is_chosen))
    ]

    largest = np.zeros(n_tables)
    widest = max(int((~is_pooled).sum()), *(max(family.members.shape) for family in families))
    for batch in _batches(n_tables, widest):
        events = np.sum([draw(batch.stop - batch.start) for draw in samplers], axis=0)
        for position, own_events in enumerate(np.split(events, ends[:-1])):
            scores = _scores(families[position], people[position], own_events)
            scores /= effects[position][:, None]
            largest[batch] = np.maximum(largest[batch], scores.max(axis=0))
    return largest


def _in_profile(families: Sequence[SubgroupFamily], rows: Ints) -> Any:
    """A sparse matrix with a 1 for each of these rows under its profile in each family."""
    profile = np.empty((len(rows), len(families)), dtype=np.int32)
    n_before = 0
    for position, family in enumerate(families):
        profile[:, position] = n_before + family.profile[rows]
        n_before += family.n_profiles
    starts = np.arange(0, profile.size + 1, len(families), dtype=np.int32)
    return sparse.csr_array((np.ones(profile.size), profile.ravel(), starts), (len(rows), n_before))


def _in_large_subgroups_only(
    rows: ScanRows,
    families: Sequence[SubgroupFamily],
    people: Sequence[Floats],
    effects: Sequence[Floats],
    rate: float,
) -> Bools:
    """The rows of clusters that have nobody in a subgroup, or a rest, with few expected events."""
    assert rows.design.clusters is not None
    # No design effect shows that a few clusters hold most people of both a subgroup and its rest.
    share = np.bincount(rows.design.clusters, rows.people) / rows.people.sum()
    is_near_normal = share <= _LARGEST_POOLED_CLUSTER
    for family, own_people, effect in zip(families, people, effects, strict=True):
        size = family.members @ own_people
        per_person = min(rate, 1 - rate) / np.maximum(effect, 1)
        is_small = size * per_person < _FEWEST_NORMAL_EVENTS
        has_small_rest = (own_people.sum() - size) * per_person < _FEWEST_NORMAL_EVENTS
        is_in_small = family.members.T @ is_small > 0
        is_in_small |= family.members.T @ has_small_rest < has_small_rest.sum()
        is_near_normal[rows.design.clusters[is_in_small[family.profile]]] = False
    return np.asarray(is_near_normal[rows.design.clusters])


def _exact_sampler(
    families: Sequence[SubgroupFamily],
    rows: Ints,
    design: SampleDesign,
    rate: float,
    correlation: float,
    rng: np.random.Generator,
) -> Callable[[int], Floats]:
    """Draws beta-binomial events, and adds them up by profile. ``design`` is that of ``rows``."""
    assert design.clusters is not None
    in_profile = _in_profile(families, rows)
    codes, cluster = np.unique(design.clusters, return_inverse=True)
    concentration = 1 / correlation - 1

    def draw(n_tables: int) -> Floats:
        shape = len(codes), n_tables
        chance = rng.beta(rate * concentration, (1 - rate) * concentration, shape)[cluster]
        if design.counts is None:
            events = (rng.random(chance.shape) < chance).astype(np.float64)
        else:
            events = rng.binomial(design.counts[:, None], chance).astype(np.float64)
        return np.asarray(in_profile.T @ events)

    return draw


def _normal_sampler(
    families: Sequence[SubgroupFamily],
    rows: Ints,
    design: SampleDesign,
    rate: float,
    correlation: float,
    rng: np.random.Generator,
) -> Callable[[int], Floats]:
    """Draws normal totals with the mean and covariance of those of `_exact_sampler`.

    They lack the totals' skew, which makes their scores' tail slightly heavier: the safe side.
    """
    # Count the people that two profiles share, and the pairs of people in one cluster.
    assert design.clusters is not None
    n_profiles = sum(family.n_profiles for family in families)
    shared, pairs = np.zeros((2, n_profiles, n_profiles))
    # Whole clusters are taken in blocks, which bounds the memory.
    n_blocks = 1 + len(rows) * len(families) // _ENTRIES_PER_BLOCK
    for block in range(n_blocks):
        in_block = np.flatnonzero(design.clusters % n_blocks == block)
        if len(in_block):
            own = design.take(in_block)
            in_profile = _in_profile(families, rows[in_block])
            shared += sum_of_products(sum_by_unit(in_profile, SampleDesign(own.counts)))
            pairs += sum_of_products(sum_by_unit(in_profile, own))
    covariance = rate * (1 - rate) * ((1 - correlation) * shared + correlation * pairs)
    mean = rate * np.diag(shared)[:, None]
    # Every family's profiles add up to the same total, so the covariance is singular.
    covariance[np.diag_indices_from(covariance)] += _RIDGE * np.diag(covariance) + TINY
    root = np.linalg.cholesky(covariance)
    return lambda n_tables: mean + root @ rng.standard_normal((len(root), n_tables))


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
    """For whole numbers, or any above 1. It is several times quicker than SciPy's ``xlogy``."""
    return np.asarray(count * np.log(np.maximum(count, 1)))


def _batches(n_tables: int, numbers_each: int) -> Iterator[slice]:
    step = max(1, _BATCH // numbers_each)
    for start in range(0, n_tables, step):
        yield slice(start, min(start + step, n_tables))
