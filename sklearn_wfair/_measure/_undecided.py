"""Rows without a decision, which are taken not to have reached this stage."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.stats import binom

from sklearn_wfair._caveats import Caveat, RulesOut, listing
from sklearn_wfair._inputs import (
    MAX_GROUPS,
    OMIT_ADVICE,
    Column,
    Labels,
    TooManyLevelsError,
    plain_name,
)
from sklearn_wfair._measure._coverage import MOST_PEOPLE, NO_APPROVAL
from sklearn_wfair._typing import TINY, Array, Bools, Ints
from sklearn_wfair.exceptions import FairnessWarning

# A group has all but vanished if it has under this share of the decisions that it would have at
# the others' rate. From this many expected ones, chance does that once in a thousand samples.
_VANISHED = 0.1
_FEWEST_EXPECTED = 7
# A group's blanks are remarked on if it has under this share of those expected decisions, and if
# chance would do that to some group this rarely.
_UNEVEN = 0.9
_RARELY = 0.001
# An earlier stage stops some people of every group. Blanks that are this many times as common in
# one group as in the others look more like lost records.
_CONCENTRATED = 4


def rows_with_decisions(
    decisions: Sequence[Labels | None],
    nan_policy: str,
    counts: Array | None,
    groups: Sequence[Column] = (),
) -> tuple[Ints, list[Caveat]]:
    """The positions of the rows that every model decided, where some did not, and warnings.

    The others do not count against coverage, unless they fall mostly on one of the ``groups``.
    """
    given = [each for each in decisions if each is not None]
    if nan_policy == "raise":
        for each in given:
            each.refuse_missing(OMIT_ADVICE)
    missing = np.array([each.missing for each in given])
    is_decided = ~missing.any(axis=0)
    if not is_decided.any():
        raise ValueError("No row has a decision, so there is nothing to measure.")

    people = np.ones(len(is_decided)) if counts is None else counts
    text = (
        f"People without a decision ({people @ ~is_decided:,.0f}) were left out, as if they had "
        "not reached this stage. If a blank means a rejection, fill it in."
    )
    # One model must not escape a comparison by deciding few of the people that another does.
    is_minority = people @ is_decided < MOST_PEOPLE * (~missing @ people).max()
    rules_out = RulesOut.GATES if is_minority else RulesOut.NOTHING
    caveats = [Caveat(text, FairnessWarning, "undecided", rules_out)]
    for column in (each for each in groups if each.is_definite):
        # A continuous attribute has no groups yet.
        with suppress(TooManyLevelsError):
            caveats += _uneven_caveats(column, is_decided, people)
    return np.flatnonzero(is_decided), caveats


def _uneven_caveats(column: Column, is_decided: Bools, people: Array) -> list[Caveat]:
    """Compare each group's share of people with a decision with that share among the others."""
    codes, names = column.cleaned().factorize(MAX_GROUPS)
    # The first bin, which is dropped, is for rows without a group.
    size = np.bincount(codes + 1, people, len(names) + 1)[1:]
    decided = np.bincount(codes + 1, people * is_decided, len(names) + 1)[1:]
    n_others = np.maximum(people.sum() - size, TINY)
    own = decided / np.maximum(size, TINY)
    others = (people @ is_decided - decided) / n_others

    has_vanished = (size * others >= _FEWEST_EXPECTED) & (own < _VANISHED * others)
    if has_vanished.any():
        vanished = listing([plain_name(names[at]) for at in np.flatnonzero(has_vanished)])
        text = (
            f"Hardly anybody in {vanished} has a decision, so {NO_APPROVAL}. If none "
            "was due, leave those rows out yourself."
        )
        return [Caveat(text, FairnessWarning, "undecided_group", RulesOut.GATES)]

    pooled = np.average(is_decided, weights=people)
    is_clear = binom.cdf(decided, size, pooled) * len(names) < _RARELY
    is_uneven = is_clear & (own < _UNEVEN * others)
    is_concentrated = is_uneven & (1 - own > _CONCENTRATED * (1 - others))
    chosen = is_concentrated if is_concentrated.any() else is_uneven
    if not chosen.any():
        return []
    worst = np.flatnonzero(chosen)[own[chosen].argmin()]
    text = (
        f"Decisions are missing for {1 - own[worst]:.0%} of {plain_name(names[worst])}, against "
        f"{1 - others[worst]:.0%} of everyone else."
    )
    if not is_concentrated.any():
        text += " If an earlier stage stopped those people, test that stage too."
        return [Caveat(text, FairnessWarning, "undecided_unevenly")]
    text += (
        f" That can hide any gap, so {NO_APPROVAL}. If no decision was due, leave those rows out "
        "yourself."
    )
    return [Caveat(text, FairnessWarning, "undecided_group", RulesOut.GATES)]
