"""The subgroup search."""

from dataclasses import replace

import numpy as np

from sklearn_wfair import find_subgroups
from tests.common.entry_points.audits import on_predictions
from tests.common.protocol import Answer, EntryPoint


def run(case):
    return find_subgroups(
        case.y,
        case.y_pred,
        features=case.groups,
        criterion=case.requirement.criterion,
        nan_policy=case.nan_policy,
        **case.design,
    )


def answer(search):
    exact = {name: np.sort(search.table[name]) for name in ("n", "rate", "rest_rate", "base_rate")}
    exact["n_candidates"] = search.n_candidates
    return Answer(exact, {"search_pvalue": search.pvalue}, n_draws=999)


def strongest_finding(case, _):
    """Group "b" is made to stand out, so that there is a finding under every design."""
    selected = case.y_pred * ((case.groups != "b") | (case.y_score > 0.9))
    case = replace(case, y_pred=selected, y_score=0.25 + selected / 2)
    table = run(case).table
    assert list(table["conditions"][0].values()) == ["b"]
    return table["rate"][0], on_predictions(case).by_group["rate"][1]


ENTRY_POINTS = [
    EntryPoint(
        "find_subgroups",
        ("find_subgroups", "SubgroupSearch"),
        run,
        answer,
        beside_plain_test=strongest_finding,
        uncertainty=lambda search: search.pvalue,
        skips=dict.fromkeys(
            ["test_blank_groups", "test_unevenly_missing_groups"],
            "A missing value is a condition like any other.",
        ),
        reads="decisions",
        refuses=("control_features",),
    )
]
