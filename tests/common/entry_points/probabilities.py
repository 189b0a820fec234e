"""The test, with each row's group blurred into probabilities."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from sklearn_wfair import GroupProbabilities
from tests.common.entry_points.audits import is_satisfied, on_predictions, result_uncertainty
from tests.common.protocol import Answer, EntryPoint


def run(case, blur=0.1, has_known=False):
    codes, names = pd.factorize(pd.Series(list(case.groups), dtype=object))
    probabilities = (1 - blur) * np.eye(len(names))[codes] + blur / len(names)
    probabilities[codes < 0] = np.nan
    frame = pd.DataFrame(probabilities, columns=pd.Index(list(names), dtype=object))
    # A digit of the score picks half of the rows, whatever their order.
    is_known = (np.array(list(case.y_score), float) * 1e6 % 2 < 1) & (codes >= 0)
    known = np.where(is_known, np.array(list(case.groups), dtype=object), None)
    groups = GroupProbabilities(frame, known=known if has_known else None)
    return on_predictions(replace(case, groups=groups))


def answer(result):
    columns = ("rate", "ci_low", "weighted_rate", "weighted_ci_high", "n")
    exact = {name: np.sort(result.by_group[name]) for name in columns if name in result.by_group}
    return Answer(exact | {"by both": result.verdict, "p of both": result.pvalue})


def rates_without_blur(has_known, case, _):
    results = run(case, 0, has_known), on_predictions(case)
    return tuple(np.sort(result.by_group["rate"]) for result in results)


ENTRY_POINTS = [
    EntryPoint(
        name,
        ("GroupProbabilities",),
        partial(run, has_known=has_known),
        answer,
        is_satisfied if has_known else None,
        beside_plain_test=partial(rates_without_blur, has_known),
        uncertainty=result_uncertainty,
        reads="scores",
        skips=dict.fromkeys(["test_messy_spellings", "test_blank_groups"], "It takes no names."),
        refuses=("control_features",),
    )
    for name, has_known in (("probabilities", False), ("known groups", True))
]
