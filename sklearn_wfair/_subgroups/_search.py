"""The search for subgroups that are treated unlike everyone else."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_wfair._caveats import Caveat, listing, notes_of, warn_about
from sklearn_wfair._inputs import (
    OMIT_ADVICE,
    band_attributes,
    band_notes,
    plain_name,
    positive_class,
)
from sklearn_wfair._measure import CutoffOption, Options, missing_label_caveats, read_stored
from sklearn_wfair._options import check_integer, defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._subgroups._conditions import Attribute
from sklearn_wfair._subgroups._conjunctions import SearchSpace, refuse_too_many_columns
from sklearn_wfair._subgroups._format import store_subgroup_search
from sklearn_wfair._subgroups._page import subgroup_document
from sklearn_wfair._subgroups._plot import SubgroupDisplay
from sklearn_wfair._subgroups._searcher import SearchTarget, SubgroupSearcher, read_attributes
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import rate_criterion, read_criterion

MAX_CONDITIONS = 3
MIN_SIZE = 30
N_NULL_TABLES = 999
_LARGEST_MIN_SIZE = 10**12


@dataclass(frozen=True, eq=False, repr=False)
class SubgroupSearch(Reportable):
    """The subgroups that :func:`find_subgroups` found to be treated unlike everyone else.

    A finding is a difference in rates that is larger than chance explains. Its size tends to be
    overstated, because it was picked for being extreme.

    Attributes
    ----------
    pvalue : float
        The chance of so strong a finding if no subgroup differs from the rest. It is NaN if there
        was no subgroup to search.
    table : dict of arrays
        A row for each distinct finding, strongest first. It is empty if nothing was found.

        ``conditions`` describes the subgroup as a dict by column, in which None stands for a
        missing value. ``n`` is its size, ``rate`` its rate and ``rest_rate`` everyone else's.
        ``pvalue`` is corrected for the search. ``criterion``, ``measure``, ``pos_label`` and
        ``threshold`` say which rate was compared.

        ``expected_rate`` is the rate that the separate effects of its conditions predict, and
        ``is_explained`` says whether they can explain its rate. ``base_rate`` and
        ``rest_base_rate`` are the shares whose true class is ``pos_label``, or NaN without labels.

        In a review, ``breaks_requirement`` says whether the subgroup is shown to break a
        requirement. ``requirement`` then holds its limit, its reference and the ``compared_rate``.
    n_candidates : int
        The number of subgroups that were searched.
    alpha : float
        The chance that you accepted of any false finding.
    notes : tuple of str
        Every caveat, in words.
    """

    pvalue: float
    table: Table
    n_candidates: int
    alpha: float
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return all that the reports show, as a dict that is ready for JSON and holds no rows."""
        return store_subgroup_search(vars(self))

    def _document(self) -> Document:
        return subgroup_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> SubgroupDisplay:
        """Draw each finding's rate beside the rest's, on ``ax`` if given. Needs matplotlib."""
        return SubgroupDisplay(self.table).plot(ax=ax)

    def __repr__(self) -> str:
        return f"SubgroupSearch(pvalue={self.pvalue:.4g}, n_findings={len(self.table['n'])})"


def find_subgroups(
    y_true: Any,
    y_pred: Any,
    *,
    features: Any,
    criterion: str = "demographic_parity",
    pos_label: Any = None,
    max_conditions: int = MAX_CONDITIONS,
    min_size: int = MIN_SIZE,
    bands: Any = None,
    counts: Any = None,
    survey_weight: Any = None,
    clusters: Any = None,
    alpha: float = defaults.ALPHA,
    n_resamples: int = N_NULL_TABLES,
    nan_policy: str = defaults.NAN_POLICY,
    random_state: Any = defaults.RANDOM_STATE,
) -> SubgroupSearch:
    """Search for subgroups, such as older women in one region, whose rate differs from the rest.

    Use it to find gaps that a test of one attribute at a time would miss. It allows for the number
    of subgroups tried: if none differs, the chance of any finding is at most ``alpha``.

    Parameters
    ----------
    y_true : array-like of shape (n,), or None
        The true classes. May be None if the criterion needs no labels.
    y_pred : array-like of shape (n,)
        The decisions.
    features : data frame, dict of columns or array-like of shape (n, k)
        The columns that may describe a subgroup. A missing value counts as a value of its own.
    criterion : str, default="demographic_parity"
        A rate criterion, which says what rate is compared.
    pos_label : label, optional
        The decision whose rate is compared, as in :class:`WassersteinFairnessTest`.
    max_conditions : {1, 2, 3}, default=3
        The most conditions that may describe one subgroup. "Women in the north" has two.
    min_size : int, default=30
        The fewest rows in a subgroup, among those that the criterion counts.
    bands : dict, optional
        For a numeric column, the lowest value of each band but the first. Other numeric columns
        with more than 12 distinct values are cut at their quartiles. One-sided ranges of all these
        columns, such as "68 and over", are tried as well.
    counts, survey_weight, clusters : array-like of shape (n,), optional
        As in :meth:`WassersteinFairnessTest.fit`.
    alpha : float, default=0.05
        The chance that you accept of any false finding.
    n_resamples : int, default=999
        The number of data sets, in which no subgroup differs, that are simulated to find p-values.
    nan_policy : {"raise", "omit"}, default="raise"
        What to do with rows whose decision or needed label is missing.
    random_state : int, RandomState, Generator or None, default=0
        Seeds that simulation.

    Returns
    -------
    SubgroupSearch

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> people = {name: rng.choice(list("abc"), 5000) for name in ("site", "shift", "role")}
    >>> is_affected = (people["site"] == "a") & (people["role"] == "c")
    >>> hired = rng.random(5000) < np.where(is_affected, 0.1, 0.3)
    >>> find_subgroups(None, hired, features=people).table["conditions"].tolist()
    [{'site': 'a', 'role': 'c'}]
    """
    rates = rate_criterion(read_criterion(criterion), "find_subgroups")
    check_integer("max_conditions", max_conditions, 1, MAX_CONDITIONS)
    check_integer("min_size", min_size, 1, _LARGEST_MIN_SIZE)
    options = Options.check(
        criterion=criterion,
        pos_label=pos_label,
        bands=bands,
        alpha=alpha,
        n_resamples=n_resamples,
        nan_policy=nan_policy,
        random_state=random_state,
    )
    metadata = {"counts": counts, "survey_weight": survey_weight, "clusters": clusters}
    metadata["features"] = features
    predictions = read_stored(y_true, y_pred, None, options, metadata, groups_argument="features")
    raw = predictions.rows
    if raw.labels and rates.needs_labels and nan_policy == "raise":
        raw.labels.refuse_missing(OMIT_ADVICE)

    refuse_too_many_columns(len(raw.sensitive), max_conditions)
    banded, stated_bands = band_attributes(raw, options.bands, automatically=True)
    attributes = read_attributes(raw, banded)
    outputs = predictions.decisions(positive_class(predictions.classes, pos_label), CutoffOption())
    every_row = np.ones(len(outputs.selected), dtype=bool)
    space = SearchSpace(attributes, max_conditions, min_size)
    searcher = SubgroupSearcher(space, raw, every_row, n_resamples)
    found = searcher.search([SearchTarget(rates, outputs)], alpha, options.seed)

    caveats = [*raw.caveats, *outputs.caveats, *band_notes(stated_bands)]
    caveats += [*_missing_value_notes(attributes), *found.caveats]
    if rates.needs_labels:
        caveats += missing_label_caveats(outputs, raw.labels, raw.design, rates)
    warn_about(caveats)
    notes = notes_of(caveats)
    return SubgroupSearch(found.pvalue, found.table, found.n_candidates, float(alpha), notes)


def _missing_value_notes(attributes: list[Attribute]) -> list[Caveat]:
    names = [plain_name(each.name) for each in attributes if each.values[-1] is None]
    if not names:
        return []
    return [Caveat(f"In {listing(names)}, missing was searched as a value of its own.")]
