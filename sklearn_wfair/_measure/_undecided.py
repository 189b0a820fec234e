"""Rows without a decision, which are taken not to have reached this stage."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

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


def rows_with_decisions(
    decisions: Sequence[Labels | None],
    nan_policy: str,
    counts: Array | None,
    groups: Sequence[Column] = (),
) -> tuple[Ints, list[Caveat]]:
    """The positions of the rows that every model decided, where some did not, and warnings.

    The others do not count against coverage, unless they are nearly all of one of the ``groups``.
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
        f"{people @ ~is_decided:,.0f} row(s) without a decision were left out, as people who did "
        "not reach this stage. If a blank means a rejection, fill it in."
    )
    # One model must not escape a comparison by deciding few of the people that another does.
    is_minority = people @ is_decided < MOST_PEOPLE * (~missing @ people).max()
    rules_out = RulesOut.GATES if is_minority else RulesOut.NOTHING
    caveats = [Caveat(text, FairnessWarning, "undecided", rules_out)]
    if vanished := list(_vanished_groups(groups, is_decided, people)):
        text = (
            f"Hardly anybody in {listing(vanished)} has a decision, so {NO_APPROVAL}. If none was "
            "due, leave those rows out yourself."
        )
        caveats.append(Caveat(text, FairnessWarning, "undecided_group", RulesOut.GATES))
    return np.flatnonzero(is_decided), caveats


def _vanished_groups(groups: Sequence[Column], is_decided: Bools, people: Array) -> Iterator[str]:
    for column in (each for each in groups if each.is_definite):
        # A continuous attribute has no groups yet.
        with suppress(TooManyLevelsError):
            codes, names = column.cleaned().factorize(MAX_GROUPS)
            size = np.bincount(codes + 1, people, len(names) + 1)
            decided = np.bincount(codes + 1, people * is_decided, len(names) + 1)
            expected = size * (decided.sum() - decided) / np.maximum(size.sum() - size, TINY)
            has_vanished = (expected >= _FEWEST_EXPECTED) & (decided < _VANISHED * expected)
            yield from (plain_name(names[at]) for at in np.flatnonzero(has_vanished[1:]))
