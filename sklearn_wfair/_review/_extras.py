"""The parts of a review that describe the model, and which tests and attributes each can use."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import RowInputs
from sklearn_wfair._measure import SharedOptions
from sklearn_wfair._model import AtThreshold
from sklearn_wfair._review._largest_gap import explain_largest_gap
from sklearn_wfair._review._sources import FromModel
from sklearn_wfair._review._subgroup_search import search_for_review
from sklearn_wfair._review._tests import ReviewTest
from sklearn_wfair._sklearn import needs_groups
from sklearn_wfair._subgroups import SubgroupSearch
from sklearn_wfair._typing import Table


def review_subgroups(
    tests: list[ReviewTest], raw: RowInputs, banded: RowInputs, shared: SharedOptions
) -> tuple[SubgroupSearch | None, list[Caveat]]:
    """The search over the attributes whose groups are known."""
    on_rates = [test for test in tests if test.is_about_rates]
    caveats = _without_probabilities("The subgroup search", raw) if on_rates else []
    if not on_rates or not raw.definite_columns:
        return None, caveats
    classes = raw.labels if raw.labels and raw.labels.amounts is None else None
    raw = replace(raw, labels=classes, sensitive=raw.definite_columns)
    banded = replace(banded, labels=classes, sensitive=banded.definite_columns)
    found, about_search = search_for_review(on_rates, raw, banded, shared)
    return found, caveats + about_search


def explain_review(
    source: FromModel, tests: list[ReviewTest], groups: Table
) -> tuple[dict[str, Any] | None, list[Caveat]]:
    """What carries the largest gap in rates, at the first threshold if there are several."""
    numbers = [
        number
        for number, test in enumerate(tests)
        if test.is_about_rates and not test.check.data.has_probabilities
    ]
    if not numbers:
        return None, []
    first = tests[numbers[0]]
    estimator = source.estimator
    if first.threshold is not None and not needs_groups(estimator):
        label = first.outputs.pos_label
        estimator = AtThreshold(estimator, label, first.threshold)
        numbers = [
            number
            for number in numbers
            if (tests[number].threshold, tests[number].outputs.pos_label)
            == (first.threshold, label)
        ]
    rows = np.isin(groups["test"], numbers)
    own = {name: column[rows] for name, column in groups.items()}
    return explain_largest_gap(estimator, source.X, tests, own)


def _without_probabilities(what: str, inputs: RowInputs) -> list[Caveat]:
    if len(inputs.definite_columns) == len(inputs.sensitive):
        return []
    text = f"{what} needs definite groups, so it leaves out attributes given as probabilities."
    return [Caveat(text)]
