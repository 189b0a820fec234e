"""The folds of a search: no row is tested twice, and no cluster is divided."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv

from sklearn_wfair._caveats import Caveat, RulesOut
from sklearn_wfair._inputs import Labels
from sklearn_wfair._measure import NO_APPROVAL, Check, is_constant
from sklearn_wfair._model import in_order_of_appearance
from sklearn_wfair._typing import Ints
from sklearn_wfair.exceptions import FairnessWarning

# A group is unevenly spread if this share of its rows would have to change folds.
_UNEVEN_SPREAD = 0.25


@dataclass(frozen=True)
class Split:
    """One fold's rows. The model is trained and scored on rows with labels only.

    Its fairness is tested on all the ``held_out`` rows. Some criteria need no labels, and the
    others must know how many are missing, and for whom.
    """

    train: Ints
    scored: Ints
    held_out: Ints


def make_splits(
    cv: Any, X: Any, y: Any, labels: Labels, clusters: Ints | None, params: dict[str, Any]
) -> list[Split]:
    """The folds as positions."""
    splitter = check_cv(cv, y, classifier=True)
    if clusters is not None:
        clusters = in_order_of_appearance(clusters)
        if cv is None or isinstance(cv, Integral) or type(cv) in (KFold, StratifiedKFold):
            splitter = GroupKFold(splitter.get_n_splits())
            params = {"groups": clusters}
        elif params.get("groups") is None and _uses_groups(splitter):
            params = {"groups": clusters}
    # A splitter may give positions or masks.
    everyone = np.arange(len(labels.codes))
    has_label = ~labels.missing
    splits = []
    for train_part, test_part in splitter.split(X, y, **params):
        train = everyone[train_part]
        test = everyone[test_part]
        splits.append(Split(train[has_label[train]], test[has_label[test]], test))
    _check(splits, clusters)
    return splits


def uneven_fold_caveats(splits: list[Split], checks: Sequence[Check]) -> list[Caveat]:
    """A warning if the folds' models saw other mixes of the groups than the refit will."""
    sizes = np.array([len(split.held_out) for split in splits])
    for check in (check for check in checks if check.criterion.compares_groups):
        n_groups = len(check.data.group_names)
        # The first count is that of the rows without a group.
        codes = check.data.likeliest_groups + 1
        table = np.array([np.bincount(codes[s.held_out], minlength=n_groups + 1) for s in splits])
        table = table[:, 1:][:, check.is_large_enough]
        n_in_group = np.maximum(table.sum(axis=0), 1)
        # The total variation distance between a group's spread over the folds and everyone's.
        distance = np.abs(table / n_in_group - sizes[:, None] / sizes.sum()).sum(axis=0) / 2
        # Shuffled folds give 0.4 of this on average, and all but never reach it.
        by_chance = np.sqrt(len(splits) / n_in_group)
        if (distance > np.maximum(_UNEVEN_SPREAD, by_chance)).any():
            text = (
                f"The groups of {check.grouping} are spread unevenly over the folds. The folds' "
                f"models may then differ from the refitted one, so {NO_APPROVAL}. Shuffle the "
                "folds, as with cv=StratifiedKFold(shuffle=True)."
            )
            return [Caveat(text, FairnessWarning, "uneven_folds", RulesOut.GROUP_APPROVAL)]
    return []


def one_class_folds(splits: list[Split], labels: Labels) -> list[int]:
    """The folds, counted from 1, whose scored rows all have the same label."""
    numbered = enumerate(splits, start=1)
    return [number for number, split in numbered if is_constant(labels.codes[split.scored])]


def for_people(cv: Any, rows: Ints) -> Any:
    """``cv`` for a table in which ``rows`` lists each person's row of the original."""
    if cv is None or isinstance(cv, Integral) or hasattr(cv, "split"):
        return cv
    return [tuple(np.flatnonzero(np.isin(rows, part)) for part in split) for split in cv]


def _uses_groups(splitter: Any) -> bool:
    routing = getattr(splitter, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))


def _check(splits: list[Split], clusters: Ints | None) -> None:
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    times_tested = np.bincount(np.concatenate([split.held_out for split in splits]))
    if repeated := np.count_nonzero(times_tested > 1):
        raise ValueError(
            f"The test folds overlap: {repeated} row(s) are in more than one, and pooling would "
            "count them twice. Give FairSearchCV its own cv, such as cv=5."
        )
    if clusters is None:
        return
    if any(np.isin(clusters[split.train], clusters[split.held_out]).any() for split in splits):
        raise ValueError(
            "cv puts rows of one cluster in both a training and a test fold. Pass a number of "
            "folds, or a splitter that takes groups, such as StratifiedGroupKFold."
        )
