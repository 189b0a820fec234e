"""Distances, which are about rows and take no groups or sample design."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import boundary_distance
from tests.common.entry_points.audits import on_model
from tests.common.protocol import Answer, EntryPoint

NO_DESIGN = "It measures each row alone, and takes no groups, counts, weights or clusters."


def run(case):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(case.X, case.y)
    return boundary_distance(model, case.X)


def beside_plain_test(case, found):
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(case.X, case.y)
    return found.distance, on_model(replace(case, model=model)).boundary_distance


ENTRY_POINTS = [
    EntryPoint(
        "boundary_distance",
        ("boundary_distance", "BoundaryDistance"),
        run,
        lambda found: Answer({"distance": np.sort(found.distance)}),
        has_reports=False,
        beside_plain_test=beside_plain_test,
        skips=dict.fromkeys(
            [
                "test_counts_equal_expanded_rows",
                "test_messy_spellings",
                "test_blank_groups",
                "test_unevenly_missing_groups",
            ],
            NO_DESIGN,
        ),
    )
]
