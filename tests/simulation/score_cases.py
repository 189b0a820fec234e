"""Populations of scores and outcomes whose true values are known.

Every random quantity is a transform of a standard normal. Rows of one cluster share part of it, so
clusters change no group's true value. The last group is the one that differs.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr
from scipy.stats import ks_2samp, rankdata

from sklearn_wfair._estimates._contrasts import Contrasts, Window
from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._estimates._design import SampleDesign
from sklearn_wfair._estimates._scored_rows import ScoredRows
from sklearn_wfair.criteria._scores import SCORE_CRITERIA

# Tied scores are the numbers of the bands between these edges.
_EDGES = np.array([-0.5, 0.5, 1.0, 2.0])
_CLUSTER_CORRELATION = 0.7
# Where weights depend on the outcome, one in this many rows of one kind is kept.
_THINNING = 8


@dataclass(frozen=True)
class Case:
    """``gap`` is the last group's true value less the others'. ``spreads`` are theirs and its own.

    ``weights`` is "random", or says which rows are thinned: "events" or "others". For a criterion
    without labels, an event is a high score.
    """

    criterion: str
    n: int = 2_000
    shares: tuple[float, ...] = (0.5, 0.5)
    gap: float = 0.0
    events: float = 0.3
    auc: float = 0.8
    spreads: tuple[float, float] = (1.0, 1.0)
    amounts: bool = False
    tied: bool = False
    visits: float = 1
    shared: bool = False
    weights: str = ""
    n_strata: int = 1

    def with_gap(self, gap):
        return replace(self, gap=gap)

    @property
    def truth(self):
        """The true value of the other groups, and of the last."""
        base = {"auc_parity": self.auc, "score_parity": 0.0}.get(self.criterion, 1.0)
        return base, base + self.gap

    def draw(self, rng):
        """Rows, with a subgroup for each stratum and group."""
        n_groups = len(self.shares)
        cluster = np.arange(self.n)
        if self.visits > 1:
            sizes = rng.geometric(1 / self.visits, self.n)
            cluster = np.repeat(cluster, sizes)[: self.n]
        edges = np.cumsum(self.shares)[:-1]
        group = edges.searchsorted(rng.random(self.n))
        if not self.shared:
            group = group[cluster]
        is_last = group == n_groups - 1

        def normal():
            own = rng.standard_normal(self.n)
            if self.visits == 1:
                return own
            common = rng.standard_normal(self.n)[cluster]
            return np.sqrt(_CLUSTER_CORRELATION) * common + np.sqrt(1 - _CLUSTER_CORRELATION) * own

        score, outcome, is_event = _POPULATIONS[self.criterion](self, is_last, normal)
        weight = None
        kept = np.ones(self.n, dtype=bool)
        if self.weights == "random":
            weight = rng.lognormal(0, 0.8, self.n)
        elif self.weights:
            is_thinned = is_event if self.weights == "events" else ~is_event
            weight = np.where(is_thinned, float(_THINNING), 1.0)
            kept = rng.random(self.n) < 1 / weight
        subgroup = rng.integers(self.n_strata, size=self.n) * n_groups + group
        design = SampleDesign(None, weight, cluster if self.visits > 1 else None)
        return ScoredRows(
            score[kept],
            None if outcome is None else outcome[kept],
            not self.amounts and self.criterion != "error_parity",
            subgroup[kept],
            Strata(np.repeat(np.arange(self.n_strata), n_groups)),
            design.take(kept).normalized(),
            np.tile(np.arange(n_groups), self.n_strata),
        )

    def estimate(self, rows, window):
        """The estimates and their contrasts, or None if some group has no value."""
        if not np.bincount(rows.subgroup, minlength=rows.n_subgroups).all():
            return None
        estimates = SCORE_CRITERIA[self.criterion].estimate(rows, window)
        if np.isnan(estimates.value).any():
            return None
        return estimates, Contrasts(rows.strata, window)

    @property
    def window(self):
        """The window that the true gap lies exactly on the edge of."""
        return Window(tolerance=abs(self.gap))


def _banded(case, score):
    return _EDGES.searchsorted(score).astype(float) if case.tied else score


@cache
def _shift_for_auc(auc, spread, tied):
    """The events' mean score, if the others' scores are standard normal."""

    def auc_at(shift):
        if not tied:
            return ndtr(shift / np.hypot(1, spread))
        others = np.diff(ndtr(_EDGES), prepend=0, append=1)
        events = np.diff(ndtr((_EDGES - shift) / spread), prepend=0, append=1)
        return events @ (np.cumsum(others) - others / 2)

    return brentq(lambda shift: auc_at(shift) - auc, -20, 20)


def _ranking(case, is_last, normal):
    is_event = ndtr(normal()) < case.events
    shifts = [
        _shift_for_auc(*each, case.tied) for each in zip(case.truth, case.spreads, strict=True)
    ]
    noise = normal()
    of_events = np.where(is_last, *shifts[::-1]) + np.where(is_last, *case.spreads[::-1]) * noise
    return _banded(case, np.where(is_event, of_events, noise)), is_event.astype(float), is_event


def _risks(case, is_last, normal):
    rank = ndtr(normal())
    if case.tied:
        rank = (np.floor(4 * rank) + 0.5) / 4
    risk = 2 * case.events * rank
    is_event = ndtr(normal()) < risk * np.where(is_last, *case.truth[::-1])
    outcome = is_event.astype(float)
    if case.amounts:
        outcome *= _lognormal(case, is_last, normal())
    return risk, outcome, is_event


def _lognormal(case, is_last, noise):
    """Amounts with a mean of 1."""
    spread = np.where(is_last, *case.spreads[::-1])
    return np.exp(spread * noise - spread**2 / 2)


def _prices(case, is_last, normal):
    noise = normal()
    is_high = ndtr(-noise) < case.events
    price = _lognormal(case, is_last, noise)
    if case.tied:
        # Two tariffs, of which the dearer one brings in half the money.
        price = 0.5 + 0.5 * is_high / case.events
    return price * np.where(is_last, *case.truth[::-1]), None, is_high


def _errors(case, is_last, normal):
    size, _, is_large = _prices(case, is_last, normal)
    score = 10 + normal()
    return score, score + np.sign(normal()) * size, is_large


@cache
def _shift_for_gap(gap, spreads, tied):
    """The shift of the last group's scores that makes this the widest gap, if it is not zero."""
    cutoffs = _EDGES if tied else np.linspace(-8, 8, 16_001)

    def gap_at(shift):
        difference = ndtr((shift - cutoffs) / spreads[1]) - ndtr(-cutoffs / spreads[0])
        return (np.sign(gap) * difference).max()

    return gap and brentq(lambda shift: gap_at(shift) - abs(gap), -5, 5)


def _shifted_scores(case, is_last, normal):
    shift = _shift_for_gap(case.gap, case.spreads, case.tied)
    score = np.where(is_last, shift, 0.0) + np.where(is_last, *case.spreads[::-1]) * normal()
    return _banded(case, score), None, ndtr(-score) < case.events


_POPULATIONS = {
    "auc_parity": _ranking,
    "mean_calibration_parity": _risks,
    "calibration_parity": _risks,
    "error_parity": _errors,
    "mean_score_parity": _prices,
    "score_parity": _shifted_scores,
}

SMALL = (0.96, 0.04)
_RARE = {"shares": SMALL, "events": 0.05, "n": 4_000}
_DESIGNS = {
    "equal groups": {},
    "a 4% group, 5% events": _RARE,
    "the same, with tied scores": _RARE | {"tied": True},
    "the same, with random weights": _RARE | {"weights": "random"},
    "repeated visits, a 20% group, 5% events": {"shares": (0.8, 0.2), "events": 0.05, "visits": 4},
    "60 clusters shared by the groups": {"visits": 33, "shared": True},
    "three groups, four control strata": {"shares": (0.5, 0.4, 0.1), "n_strata": 4},
}
_FEW_OTHERS = {"a 4% group, non-events undersampled": _RARE | {"weights": "others"}}
_FEW_HIGH = {"a 4% group, high scores undersampled": {"shares": SMALL, "weights": "events"}}
_CLAIMS = {"amounts": True, "events": 0.1}
_SPECIAL = {
    "mean_calibration_parity": {
        **_FEW_OTHERS,
        "claims, a 4% group": _CLAIMS | {"shares": SMALL, "n": 4_000},
        "claims heavier in one group": _CLAIMS | {"spreads": (0.7, 1.5)},
        "claims heavier in a 4% group": _CLAIMS
        | {"shares": SMALL, "n": 8_000, "spreads": (1.0, 1.5)},
    },
    "auc_parity": {
        **_FEW_OTHERS,
        "a 4% group whose events spread more": {"shares": SMALL, "spreads": (0.7, 2.0)},
    },
    "mean_score_parity": {
        **_FEW_HIGH,
        "prices heavier in a 4% group": {"shares": SMALL, "spreads": (0.5, 1.0)},
    },
    "score_parity": _FEW_HIGH,
}
_SPECIAL["calibration_parity"] = _SPECIAL["mean_calibration_parity"]
_SPECIAL["error_parity"] = {
    "errors heavier in a 4% group": {"shares": SMALL, "spreads": (0.5, 1.0)}
}
TOLERANCES = {
    "calibration_parity": 0.25,
    "error_parity": 0.2,
    "auc_parity": 0.05,
    "mean_calibration_parity": 0.25,
    "mean_score_parity": 0.2,
    "score_parity": 0.15,
}


def _cases(criterion):
    designs = _DESIGNS | _SPECIAL[criterion]
    if not SCORE_CRITERIA[criterion].needs_labels:
        designs = {name.removesuffix(", 5% events"): design for name, design in designs.items()}
    return {name: Case(criterion, **design) for name, design in designs.items()}


# Cases with no gap. Each is also run with a gap of plus and minus the criterion's tolerance.
CASES = {criterion: _cases(criterion) for criterion in TOLERANCES}


def delong_pvalue(rows):
    """DeLong's two-sided test that two groups of independent rows have the same AUC."""
    aucs = []
    variance = 0.0
    for group in (0, 1):
        score = rows.score[rows.subgroup == group]
        is_event = rows.outcome[rows.subgroup == group] == 1
        ranks = rankdata(score)
        of_events = (ranks[is_event] - rankdata(score[is_event])) / np.sum(~is_event)
        of_others = (ranks[~is_event] - rankdata(score[~is_event])) / np.sum(is_event)
        if len(of_events) < 2:
            return np.nan
        aucs.append(of_events.mean())
        variance += sum(each.var(ddof=1) / len(each) for each in (of_events, of_others))
    return 2 * ndtr(-abs(aucs[0] - aucs[1]) / np.sqrt(variance))


def wald_pvalue(rows):
    """Wald's two-sided test of equal O/E or, without outcomes, of equal means."""
    ratios = []
    variance = 0.0
    for group in (0, 1):
        own = rows.subgroup == group
        observed = rows.score[own] if rows.outcome is None else rows.outcome[own]
        expected = np.ones(own.sum()) if rows.outcome is None else rows.score[own]
        ratios.append(observed.sum() / expected.sum())
        variance += np.sum((observed - ratios[-1] * expected) ** 2) / expected.sum() ** 2
    return 2 * ndtr(-abs(ratios[0] - ratios[1]) / np.sqrt(variance))


def kolmogorov_smirnov_pvalue(rows):
    return ks_2samp(*(rows.score[rows.subgroup == group] for group in (0, 1))).pvalue


PEERS = {
    "auc_parity": delong_pvalue,
    "mean_calibration_parity": wald_pvalue,
    "mean_score_parity": wald_pvalue,
    "score_parity": kolmogorov_smirnov_pvalue,
}
_AUC = partial(Case, "auc_parity")
_RISKS = partial(Case, "mean_calibration_parity")
_PRICES = partial(Case, "mean_score_parity")
_CUTOFFS = partial(Case, "score_parity")
# Gaps at which the usual test finds about half the samples to differ, where power differs most.
POWER = {
    "AUC, 1,000 rows a group": _AUC(gap=-0.05),
    "AUC, 1,000 rows a group, 5% events": _AUC(events=0.05, gap=-0.11),
    "AUC, 150 rows a group": _AUC(n=300, gap=-0.13),
    "AUC, lower in a 20% group of 400": _AUC(shares=(0.8, 0.2), gap=-0.055),
    "AUC, higher in a 20% group of 400": _AUC(shares=(0.8, 0.2), gap=0.05),
    "AUC, higher in a group of 150 with 5% events": _AUC(
        n=3_750, shares=SMALL, events=0.05, gap=0.13
    ),
    "O/E, 1,000 rows a group, 5% events": _RISKS(events=0.05, gap=-0.38),
    "O/E, lower in a 4% group of 400": _RISKS(n=10_000, shares=SMALL, gap=-0.16),
    "O/E, lower in a group of 400 with 5% events": _RISKS(
        n=10_000, shares=SMALL, events=0.05, gap=-0.4
    ),
    "O/E, 100 claims a group": _RISKS(**_CLAIMS, gap=-0.42),
    "O/E, 500 claims a group": _RISKS(**_CLAIMS, n=10_000, gap=-0.21),
    "O/E, claims, lower in a 20% group": _RISKS(**_CLAIMS, n=10_000, shares=(0.8, 0.2), gap=-0.25),
    "Mean price, 200 rows a group": _PRICES(n=400, gap=-0.25),
    "Shift, 1,000 rows a group": _CUTOFFS(gap=0.045),
    "Shift, 100 rows a group": _CUTOFFS(n=200, gap=0.14),
    "Shift, a 4% group of 80": _CUTOFFS(shares=SMALL, gap=0.12),
    "Spread, 100 rows a group": _CUTOFFS(n=200, spreads=(1.0, 1.7)),
    "Spread, narrower in a 4% group of 80": _CUTOFFS(shares=SMALL, spreads=(1.0, 0.6)),
}
