"""Adjusted gaps: wrong verdicts and power beside regression and bins, and speed beside DoubleML."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from benchmarks import _harness
from benchmarks._harness import best_time, generator, met, print_table
from sklearn_wfair import wasserstein_fairness_test
from sklearn_wfair._estimates._contrasts import Contrasts, Window
from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._inference._group_estimates import Claim
from tests.simulation import covariate_cases
from tests.simulation.covariate_cases import (
    CASES,
    POWER_CASES,
    Case,
    regression_pvalue,
    true_values,
)

ALPHA = 0.05
MOST_WRONG = 0.06
EFFECT = 0.08
N_TIMED = 100_000
# Bins are slow to test, and wrong so often that few runs show it.
RUNS_WITH_BINS = 100


def finds_gap(case: Case, rng: np.random.Generator) -> list[bool]:
    """Whether the adjusted test and a regression find a gap."""
    arguments = case.draw(rng)
    return [case.test(arguments).reject, regression_pvalue(arguments) <= ALPHA]


def with_bins(case: Case, rng: np.random.Generator) -> list[bool]:
    """Whether five bins of each number, as control features, find a gap."""
    arguments = case.draw(rng)
    bins = arguments["covariates"].filter(like="x").apply(pd.qcut, q=5, labels=False)
    binned = arguments | {"covariates": None, "control_features": bins}
    return [case.test(binned, n_resamples=199).reject]


def on_the_limit(case: Case, rng: np.random.Generator) -> list[bool]:
    """Both wrong verdicts, with the true gap as the tolerance and then the true ratio as the limit.

    One fit serves both. "Satisfied" is judged on the weakest contrast alone, and with no guard.
    """
    truth = true_values(case)
    estimates = case.test(case.draw(rng))._audit.groups.estimates
    strata = Strata(np.zeros(len(truth), dtype=np.intp))
    pair = truth.argmax(keepdims=True), truth.argmin(keepdims=True)
    wrong = []
    for window in (Window(np.ptp(truth)), Window(0, truth.min() / truth.max())):
        wrong.append(estimates.pvalue(Contrasts(strata, window), 0, rng).value <= ALPHA)
        wrong.append(ndtr(estimates.excess_z(window, *pair, Claim.WITHIN))[0] <= ALPHA)
    return wrong


def shortlist(n_requisitions: int, n_applicants: int, rng: np.random.Generator) -> list[bool]:
    rows = covariate_cases.shortlists(n_requisitions, 0.0, rng, n_applicants)
    test = partial(
        wasserstein_fairness_test,
        None,
        y_pred=rows["shortlisted"],
        sensitive_features=rows["sex"],
        covariates=rows["requisition"],
        criterion="demographic_parity",
    )
    return [test().reject, test(min_ratio=0.8).verdict == "satisfied"]


def ten_covariates(n_rows: int) -> dict:
    rng = generator("covariate speed")
    arguments = Case("pay", n_rows, effect=0.04).draw(rng)
    noise = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("z")
    return arguments | {"covariates": arguments["covariates"].join(noise)}


def speed() -> None:
    from doubleml import DoubleMLData, DoubleMLPLR

    arguments = ten_covariates(N_TIMED)
    x = arguments["covariates"].assign(region=lambda rows: pd.factorize(rows["region"])[0])
    data = DoubleMLData.from_arrays(
        x.to_numpy(), arguments["y_score"], arguments["sensitive_features"]
    )
    np.random.seed(0)  # noqa: NPY002 - DoubleML draws its folds from the global generator.
    peer = DoubleMLPLR(data, HistGradientBoostingRegressor(), HistGradientBoostingClassifier())
    theirs = best_time(peer.fit, 1)
    ours = best_time(partial(Case("pay").test, arguments))
    tenfold = best_time(partial(Case("pay").test, ten_covariates(10 * N_TIMED)), 2)
    gap = np.diff(Case("pay").test(arguments).by_group["rate"])[0]
    is_same = abs(gap - peer.coef[0]) <= peer.se[0]
    rows = [
        ["Gap", gap, peer.coef[0], f"within its error, {peer.se[0]:.3f}: {met(is_same)}"],
        ["Seconds", ours, theirs, f"twice as fast: {met(theirs >= 2 * ours)}"],
        [
            "Ten times the rows, as a multiple",
            tenfold / ours,
            np.nan,
            f"12: {met(tenfold <= 12 * ours)}",
        ],
    ]
    print_table([f"{N_TIMED:,} rows by 10", "sklearn-wfair", "DoubleML", "Target"], rows)


def main() -> None:
    args = _harness.arguments(__doc__, 1000)

    def shares(name: str, once: partial) -> list[float]:
        return _harness.replicate(name, once, args.replications, args.jobs).mean(axis=0).tolist()

    def levels() -> Iterator[list[object]]:
        for name, case in CASES.items():
            if args.only in f"levels {name}":
                equal = shares(name, partial(finds_gap, case))
                limit = shares(f"{name} limit", partial(on_the_limit, case.with_effect(EFFECT)))
                once = partial(with_bins, case)
                bins = _harness.replicate(name, once, RUNS_WITH_BINS, args.jobs).mean()
                yield [name, *equal, bins, *limit, met(max(equal[0], *limit) <= MOST_WRONG)]

    at_limit = [
        f'{limit}: "{verdict}"'
        for limit in ("Tolerance", "Ratio")
        for verdict in ("violated", "satisfied")
    ]
    print_table(["Case", 'No gap: "violated"', "Regression", "Bins", *at_limit, "Target"], levels())
    if args.only in "power":
        found = (
            (name, *shares(name, partial(finds_gap, case))) for name, case in POWER_CASES.items()
        )
        rows = ([name, ours, theirs, met(ours >= theirs - 0.05)] for name, ours, theirs in found)
        print_table(["Power", "Adjusted", "Regression", "Target"], rows)
    if args.only in "shortlists":
        sizes = [(200, 40), (10_000, 8)]
        rows = (
            [f"{a:,} of {b}", *shares(f"shortlists {a}", partial(shortlist, a, b))]
            for a, b in sizes
        )
        print_table(["Fair requisitions", '"violated", no limit', '"satisfied", four-fifths'], rows)
    if args.only in "speed":
        speed()


if __name__ == "__main__":
    main()
