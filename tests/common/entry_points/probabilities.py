"""The test, with each row's group blurred into probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sklearn_wfair import GroupProbabilities
from tests.common.entry_points.audits import is_satisfied, on_predictions, result_uncertainty
from tests.common.protocol import Answer, EntryPoint


def run(case, blur=0.1):
    codes, names = pd.factorize(pd.Series(list(case.groups), dtype=object))
    probabilities = (1 - blur) * np.eye(len(names))[codes] + blur / len(names)
    probabilities[codes < 0] = np.nan
    frame = pd.DataFrame(probabilities, columns=pd.Index(list(names), dtype=object))
    return on_predictions(replace(case, groups=GroupProbabilities(frame)))


def answer(result):
    columns = ("rate", "ci_low", "weighted_rate", "weighted_ci_high", "n")
    exact = {name: np.sort(result.by_group[name]) for name in columns}
    return Answer(exact | {"by both": result.verdict, "p of both": result.pvalue})


def rates_without_blur(case, _):
    results = run(case, blur=0), on_predictions(case)
    return tuple(np.sort(result.by_group["rate"]) for result in results)


ENTRY_POINTS = [
    EntryPoint(
        "probabilities",
        ("GroupProbabilities",),
        run,
        answer,
        is_satisfied,
        beside_plain_test=rates_without_blur,
        uncertainty=result_uncertainty,
        reads="scores",
        skips=dict.fromkeys(["test_messy_spellings", "test_blank_groups"], "It takes no names."),
        refuses=("control_features",),
    )
]
