"""Opening any stored dict as text or as a page, by handing it to its feature."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sklearn_wfair._comparison import comparison_document
from sklearn_wfair._explain import explanation_document, projection_document
from sklearn_wfair._monitor import monitor_document
from sklearn_wfair._rendering import Document, Summary, render_page
from sklearn_wfair._repair import repair_document, score_repair_document
from sklearn_wfair._review import review_document
from sklearn_wfair._subgroups import subgroup_document
from sklearn_wfair._test import result_document
from sklearn_wfair.model_selection import model_search_document

# By the dict's "format". A test's result, the first format of all, has no such key.
_OPENERS: dict[str | None, Callable[[Summary], Document]] = {
    None: result_document,
    "repair": repair_document,
    "score_repair": score_repair_document,
    "review": review_document,
    "comparison": comparison_document,
    "monitor": monitor_document,
    "gap_explanation": explanation_document,
    "projection": projection_document,
    "model_search": model_search_document,
    "subgroup_search": subgroup_document,
}


def _open(summary: Any) -> Document:
    name = summary.get("format") if isinstance(summary, Mapping) else None
    if not isinstance(name, str | None) or name not in _OPENERS:
        raise ValueError(
            f"Expected the dict from a result's to_dict(); got the format {name!r}. A format "
            "that this release does not know needs a later release of sklearn-wfair."
        )
    return _OPENERS[name](summary)


def render_text(summary: Summary) -> str:
    """Turn a stored result into the text that its ``summary`` method gave.

    Use it to read a result again later, without the data or the model.

    Parameters
    ----------
    summary : dict
        From any ``to_dict`` of this package, possibly by way of a JSON file.

    Returns
    -------
    str

    Examples
    --------
    >>> from sklearn_wfair import wasserstein_fairness_test
    >>> from sklearn_wfair.datasets import make_gaussian_mixture
    >>> X, y, group = make_gaussian_mixture(500, random_state=0)
    >>> result = wasserstein_fairness_test(y, X[:, 0], sensitive_features=group, threshold=0)
    >>> render_text(result.to_dict()) == result.summary()
    True
    """
    return _open(summary).text()


def render_html(
    summary: Summary | Sequence[Any], *, title: str | None = None, details: Any = None
) -> str:
    """Turn one stored result, or several, into a self-contained HTML page. Needs matplotlib.

    Parameters
    ----------
    summary : dict, or list of dicts or results
        A dict from any ``to_dict`` of this package. Several results make one document, which opens
        with a list of its parts and their verdicts.
    title : str, optional
        The page's heading, in place of the usual one.
    details : str or dict, optional
        Your own text under the heading.

    Returns
    -------
    str
        The page's HTML.
    """
    parts = summary if isinstance(summary, list | tuple) else [summary]
    if not parts:
        raise ValueError("render_html needs at least one result; got an empty list.")
    stored = [part.to_dict() if hasattr(part, "to_dict") else part for part in parts]
    return render_page([_open(each) for each in stored], title, details)
