"""Planned audits: a tolerance, the groups' shares and true rates, and the wanted power."""

import numpy as np

from tests.simulation import peers

CASES = {
    "Satisfied, tolerance 0.05": ({"tolerance": 0.05}, [0.5, 0.5], [0.3, 0.32], 0.8),
    "Satisfied, ratio 0.8, 4 groups": (
        {"min_ratio": 0.8},
        [0.6, 0.25, 0.12, 0.03],
        [0.4, 0.38, 0.4, 0.39],
        0.9,
    ),
    "Violated, ratio 0.8, a 5% group": ({"min_ratio": 0.8}, [0.95, 0.05], [0.3, 0.15], 0.8),
    "Violated, tolerance 0.1, 3 groups": (
        {"tolerance": 0.1},
        [0.5, 0.3, 0.2],
        [0.5, 0.4, 0.3],
        0.8,
    ),
    "Violated, equal rates, few rows": ({}, [0.5, 0.5], [0.6, 0.2], 0.8),
    "Violated, equal rates, 4 groups": ({}, [0.4, 0.3, 0.2, 0.1], [0.3, 0.3, 0.3, 0.2], 0.6),
    "Violated, a 2% group, few rows": ({}, [0.98, 0.02], [0.9, 0.1], 0.8),
    "Violated, a 2% group, ratio 0.8": ({"min_ratio": 0.8}, [0.98, 0.02], [0.9, 0.1], 0.8),
    "Violated, 3 groups, few rows": ({}, [0.8, 0.15, 0.05], [0.1, 0.1, 0.8], 0.8),
    "Satisfied, few rows": ({"tolerance": 0.3}, [0.9, 0.1], [0.35, 0.35], 0.8),
    "Violated, against a reference": (
        {"tolerance": 0.05, "reference": 0},
        [0.5, 0.3, 0.2],
        [0.4, 0.42, 0.28],
        0.8,
    ),
    "Satisfied, below a reference": (
        {"min_ratio": 0.8, "reference": 0, "side": "below"},
        [0.5, 0.3, 0.2],
        [0.4, 0.7, 0.38],
        0.8,
    ),
}


def is_right(name, n_rows, rng):
    """Whether one audit of this many rows reaches the verdict that the case is named for."""
    limit, shares, rates, _ = CASES[name]
    size = rng.multinomial(n_rows, shares)
    selected = rng.binomial(size, rates)
    sample = {
        "y_pred": np.tile([0, 1], len(size)),
        "sensitive_features": np.repeat(np.arange(len(size)), 2),
        "counts": np.column_stack([size - selected, selected]).ravel(),
        "criterion": "demographic_parity",
    }
    if not size[limit.get("reference", size.argmax())]:
        return False
    verdict = peers.run_without_repair(sample | limit, rng).verdict
    return verdict == name.split(",")[0].lower()
