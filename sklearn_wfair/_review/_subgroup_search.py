"""The subgroup search within a review."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import RowInputs, plain_name
from sklearn_wfair._measure import Measurement, Plan
from sklearn_wfair._subgroups import (
    MAX_CONDITIONS,
    MIN_SIZE,
    N_NULL_TABLES,
    Attribute,
    SearchedRequirement,
    SearchSpace,
    SearchTarget,
    SubgroupSearch,
    SubgroupSearcher,
    TooManyCandidatesError,
    read_attributes,
    refuse_too_many_columns,
)
from sklearn_wfair.criteria import rate_criterion

# Each search's share of alpha is kept this many times above its smallest possible p-value.
_RESOLUTION = 10
# Rows that lack a searched attribute are left out. An attribute that more than this share of people
# lack is left out instead, so that it does not empty the search of the others.
_MOST_MISSING = 0.5


def search_for_review(
    tests: Sequence[Measurement], plan: Plan
) -> tuple[SubgroupSearch | None, list[Caveat]]:
    """Search the attributes under each rate criterion of these tests. None if there is none."""
    targets = _targets(tests)
    if targets and plan.rows.covariates:
        return None, [Caveat("Subgroups were not searched, since the search takes no covariates.")]
    notes = []
    if targets and len(plan.rows.definite_columns) < len(plan.rows.sensitive):
        notes.append(
            "The subgroup search needs definite groups, so it leaves out attributes given as "
            "probabilities."
        )
    if not targets or not plan.rows.definite_columns:
        return None, [Caveat(note) for note in notes]
    labels = plan.rows.labels
    classes = labels if labels and labels.amounts is None else None
    raw, banded = (
        replace(rows, labels=classes, sensitive=rows.definite_columns)
        for rows in (plan.given, plan.rows)
    )

    alpha = plan.options.alpha
    wanted_resamples = int(_RESOLUTION * len(targets) / alpha)
    n_resamples = max(N_NULL_TABLES, min(wanted_resamples, plan.options.n_resamples))
    if banded.controls:
        notes.append(
            "The subgroup search ignores the control features, so its findings are not judged "
            "against the requirements."
        )
    try:
        refuse_too_many_columns(len(banded.sensitive), MAX_CONDITIONS)
        attributes, about_attributes = _mostly_known(read_attributes(raw, banded), banded)
        is_complete = ~np.logical_or.reduce([attribute.is_missing for attribute in attributes])
        space = SearchSpace(attributes, MAX_CONDITIONS, MIN_SIZE)
        searcher = SubgroupSearcher(space, banded, is_complete, n_resamples)
        found = searcher.search(targets, alpha, plan.options.seed)
    except TooManyCandidatesError as error:
        return None, [Caveat(f"Subgroups were not searched; use find_subgroups. {error}")]

    notes += about_attributes
    if n_left_out := banded.design.n_people(~is_complete):
        notes.append(
            f"The subgroup search left out {n_left_out:,} row(s) that lack an attribute. "
            "find_subgroups treats missing as a value of its own."
        )
    # The search is an extra here, so its limits are notes and not warnings.
    notes += [caveat.text for caveat in found.caveats]
    search = SubgroupSearch(found.pvalue, found.table, found.n_candidates, alpha, tuple(notes))
    return search, [Caveat(note) for note in notes]


def _targets(tests: Sequence[Measurement]) -> list[SearchTarget]:
    """One for each rate criterion, decision and threshold."""
    targets: dict[Any, SearchTarget] = {}
    for test in tests:
        check = test.check
        data = test.check.data
        if check.criterion.kind != "rate":
            continue
        criterion = rate_criterion(check.criterion, "The subgroup search")
        key = criterion.name, test.outputs.pos_label, test.outputs.threshold
        target = targets.setdefault(key, SearchTarget(criterion, test.outputs))
        # A requirement within control values says nothing about rates across them.
        if data.controls is not None:
            continue
        reference_rows = None
        if check.reference is not None:
            reference_rows = data.likeliest_groups == data.group_names.index(check.reference)
        limit = SearchedRequirement(check.window, check.side, check.reference, reference_rows)
        # Without a reference, one requirement gives the same limit under every grouping.
        if reference_rows is not None or limit not in target.requirements:
            target.requirements.append(limit)
    return list(targets.values())


def _mostly_known(
    attributes: list[Attribute], inputs: RowInputs
) -> tuple[list[Attribute], list[str]]:
    """The attributes that most people have, or all if there is none, and a note on the others."""
    counts = inputs.design.counts
    kept = []
    dropped = []
    for attribute in attributes:
        if np.average(attribute.is_missing, weights=counts) <= _MOST_MISSING:
            kept.append(attribute)
        else:
            dropped.append(plain_name(attribute.name))
    if not kept or not dropped:
        return attributes, []
    return kept, [f"The subgroup search left out {listing(dropped)}, which most rows lack."]
