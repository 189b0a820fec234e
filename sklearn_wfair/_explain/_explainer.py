"""Running a model on the pairs of every gap, in batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy import sparse
from sklearn.utils.parallel import delayed

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._explain._contributions import Contributions, average_credits
from sklearn_wfair._explain._gaps import GapRows, PairsOfKind, draw_pairs
from sklearn_wfair._explain._pair_count import PairCount
from sklearn_wfair._explain._shapley import PairBatch, credit_pairs
from sklearn_wfair._inputs import Column, Features, take_rows
from sklearn_wfair._measure import Decider
from sklearn_wfair._progress import progress_bar
from sklearn_wfair._sklearn import run_in_order
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import TINY, Array, Floats, Ints

# A batch's mixed rows hold about this many values, which bounds the memory.
_VALUES_PER_BATCH = 2_000_000
# With more pairs than this in a batch, there would be too few batches to share among workers.
_MOST_PAIRS_PER_BATCH = 5_000
_SEED_RANGE = 2**31
# Control variates stay few beside the pairs, and small in memory.
_PAIRS_PER_VARIATE = 10
_MOST_VARIATES = 300
_MOST_VARIATE_VALUES = 30_000_000


@dataclass(frozen=True)
class _CreditedPairs:
    """One gap's pairs, with ``credits`` of shape (pairs, players) for one kind after another."""

    kinds: list[PairsOfKind]
    credits: Any
    n_unrepeated: int

    def joined(self, other: "_CreditedPairs") -> "_CreditedPairs":
        """Two rounds as one sample, in which each round counts by its number of pairs."""
        credits = sparse.vstack([self.credits, other.credits], format="csr")
        kinds = [
            replace(kind, share=kind.share * each.credits.shape[0] / credits.shape[0])
            for each in (self, other)
            for kind in each.kinds
        ]
        return _CreditedPairs(kinds, credits, self.n_unrepeated + other.n_unrepeated)


@dataclass(frozen=True)
class GapExplainer:
    """A model and the complete rows: their ``position`` in X, confusion ``code`` and design.

    ``score`` is None for a rate. ``variates`` are the control variates, of shape (rows, any).
    """

    decide: Decider
    X: Any
    features: Features
    groups: list[Column] | None  # For all of X, if predict needs them.
    position: Ints
    code: Ints
    score: Array | None
    variates: Floats
    design: SampleDesign

    def explain(
        self,
        gaps: Sequence[GapRows],
        n_pairs: PairCount,
        alpha: float,
        seed: int,
        n_jobs: int | None,
        verbose: int,
    ) -> tuple[list[Contributions], bool]:
        """Each gap's contributions, and whether ``predict`` always repeated its decisions.

        A second round of pairs is drawn for the gaps whose first leaves too large an error.
        """
        rngs = np.random.default_rng(seed).spawn(2)

        def average(gap_and_pairs: tuple[GapRows, _CreditedPairs]) -> Contributions:
            gap, credited = gap_and_pairs
            return average_credits(
                gap, credited.kinds, credited.credits, self.code, self.variates, self.design, alpha
            )

        first = self._credit([(gap, n_pairs.first) for gap in gaps], rngs, n_jobs, verbose)
        explained = map_over_rows(average, list(zip(gaps, first, strict=True)), len(self.code))
        n_more = [needed - n_pairs.first for needed in n_pairs.needed(explained)]
        again = np.flatnonzero(n_more).tolist()
        second = self._credit([(gaps[at], n_more[at]) for at in again], rngs, n_jobs, verbose)
        joined = [
            (gaps[at], first[at].joined(more)) for at, more in zip(again, second, strict=True)
        ]
        for at, found in zip(again, map_over_rows(average, joined, len(self.code)), strict=True):
            explained[at] = found
        return explained, not any(each.n_unrepeated for each in first + second)

    def _credit(
        self,
        wanted: list[tuple[GapRows, int]],
        rngs: list[np.random.Generator],
        n_jobs: int | None,
        verbose: int,
    ) -> list[_CreditedPairs]:
        """Draw so many pairs for each gap, and run the model on them."""
        if not wanted:
            return []
        pair_rng, order_rng = rngs
        kinds_by_gap = [draw_pairs(gap, self.code, self.design, n, pair_rng) for gap, n in wanted]
        tasks = (
            delayed(credit_pairs)(self.decide, batch)
            for (gap, _), kinds in zip(wanted, kinds_by_gap, strict=True)
            for batch in self._batches(kinds, gap.value, order_rng)
        )
        results = run_in_order(tasks, n_jobs)

        credited = []
        n_total = sum(kind.n_pairs for kinds in kinds_by_gap for kind in kinds)
        with progress_bar("Explaining", "pair", verbose, total=n_total) as progress:
            for kinds in kinds_by_gap:
                parts = []
                n_unrepeated = 0
                n_left = sum(kind.n_pairs for kind in kinds)
                while n_left:
                    part, more_unrepeated = next(results)
                    parts.append(part)
                    n_unrepeated += more_unrepeated
                    n_left -= part.shape[0]
                    progress.update(part.shape[0])
                credits = sparse.vstack(parts, format="csr")
                credited.append(_CreditedPairs(kinds, credits, n_unrepeated))
        # Exhausting the results lets joblib release its workers.
        next(results, None)
        return credited

    def _batches(
        self, kinds: list[PairsOfKind], value: Floats | None, rng: np.random.Generator
    ) -> Iterator[PairBatch]:
        size = self._batch_size()
        pairs = np.hstack([[kind.group.row, kind.reference.row] for kind in kinds])
        for start in range(0, pairs.shape[1], size):
            rows = pairs[:, start : start + size].ravel()
            in_X = self.position[rows]
            groups = self.groups and [column.take(in_X) for column in self.groups]
            seed = int(rng.integers(_SEED_RANGE))
            code = self.code[rows]
            outcome = np.asarray(
                cast(Array, self.score)[rows] if value is None else value[code], np.float64
            )
            yield PairBatch(take_rows(self.X, in_X), code, groups, outcome, value, seed)

    def _batch_size(self) -> int:
        """A pair that differs in k columns makes k mixed rows, of about k values each."""
        n_differing = self.features.n_columns
        if self.features.is_sparse:
            n_differing = 1 + 2 * self.X.nnz / self.features.n_rows
        return int(np.clip(_VALUES_PER_BATCH // n_differing**2, 1, _MOST_PAIRS_PER_BATCH))


def control_variates(features: Features, rows: Ints, score: Array | None, n_pairs: int) -> Floats:
    """Stack any score, the numeric columns and the indicators of categories, standardised.

    The columns are left out if they are too many to regress on.
    """
    most = min(n_pairs // _PAIRS_PER_VARIATE, _MOST_VARIATE_VALUES // len(rows), _MOST_VARIATES)
    columns: list[Array] = []
    for position in range(features.n_columns if features.n_columns <= most else 0):
        if features.is_numeric[position]:
            columns.append(features.numbers(rows, np.array([position]))[:, 0])
            continue
        levels, codes = features.levels(position)
        if len(columns) + len(levels) + features.n_columns - position <= most:
            columns += [codes[rows] == level for level in range(1, len(levels))]
    columns += [] if score is None else [score]
    variates = np.array(columns, np.float64).reshape(len(columns), len(rows)).T
    np.nan_to_num(variates, copy=False, posinf=0, neginf=0)
    variates -= variates.mean(axis=0)
    variates /= np.maximum(variates.std(axis=0), TINY)
    return variates
