"""Searches over many candidates whose decisions are correlated."""

import numpy as np
from scipy.special import ndtri

from sklearn_wfair import Requirement
from sklearn_wfair._inference._verdicts import holm
from sklearn_wfair._inputs._audit_data import RowInputs
from sklearn_wfair._inputs._columns import read_columns
from sklearn_wfair._measure._options import Options
from sklearn_wfair._measure._outputs import Outputs
from sklearn_wfair._measure._plan import Plan
from sklearn_wfair.model_selection._evaluation import FoldResult
from sklearn_wfair.model_selection._pooling import pool_folds
from sklearn_wfair.model_selection._results import tabulate

REQUIREMENT = Requirement("demographic_parity", tolerance=0.1)


def decisions(gaps, correlation, n_rows, rng, visits=1):
    """Two groups, and a column of decisions for each true gap. Latent scores are correlated."""
    person = np.arange(n_rows) // visits
    group = rng.integers(2, size=n_rows)[person]
    shared = rng.normal(size=(n_rows, 1))[person]
    own = rng.normal(size=(n_rows, len(gaps)))
    latent = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return group, latent < ndtri(0.5 + np.outer([-0.5, 0.5], gaps))[group], person


def satisfied(gaps, correlation, n_rows, visits, rng):
    """Whether any candidate is "satisfied": in the search, by Holm's method, and uncorrected.

    These are the search's own steps after training, which is left out for speed.
    """
    group, selected, person = decisions(gaps, correlation, n_rows, rng, visits)
    rows = RowInputs.read(None, read_columns(group, "group"), clusters=person)
    # Null tables serve only the test for "violated".
    options = Options.check(REQUIREMENT, n_resamples=19, random_state=int(rng.integers(2**31)))
    checks = Plan.make(options, rows, [False, True]).checks
    measured = [
        pool_folds(
            [FoldResult(1.0, outputs=[Outputs(column, np.ones(n_rows), True)])],
            checks,
            about_folds=[],
            keep_errors=True,
        )
        for column in selected.T
    ]
    results = tabulate([{}] * len(gaps), measured, checks, options, "satisfied").results
    own = np.array([each.equivalence_pvalue for each in measured])
    return results["passed"].any(), holm(own).min() <= 0.05, own.min() <= 0.05
