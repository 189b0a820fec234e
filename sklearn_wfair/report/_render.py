"""Opening a stored result or review as text or as a page."""

from typing import Any

from sklearn_wfair.report._html import result_html
from sklearn_wfair.report._review_format import is_review
from sklearn_wfair.report._review_page import review_html, review_text
from sklearn_wfair.report._stored import Summary
from sklearn_wfair.report._text import result_text


def render_text(summary: Summary) -> str:
    """Write a result or a review in plain words, as its ``summary`` method does.

    Parameters
    ----------
    summary : dict
        From ``FairnessTestResult.to_dict`` or ``FairnessReview.to_dict``, possibly by way of a
        JSON file.

    Returns
    -------
    str
    """
    return review_text(summary) if is_review(summary) else result_text(summary)


def render_html(summary: Summary, *, title: str | None = None, details: Any = None) -> str:
    """Write a result or a review as one self-contained page, as its ``to_html`` method does.

    Parameters
    ----------
    summary : dict
        As in :func:`render_text`.
    title : str, optional
        The page's heading, in place of the usual one.
    details : str or dict, optional
        Your own text under the heading.

    Returns
    -------
    str
    """
    return (review_html if is_review(summary) else result_html)(summary, title, details)
