"""The outputs that every result has, all made from its stored dict."""

from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

from sklearn_wfair._rendering._document import Document, render_page


class _TextAndPage:
    def to_dict(self) -> dict[str, Any]:
        """Everything that the reports show, as strict JSON types with no per-row data."""
        raise NotImplementedError

    def _document(self) -> Document:
        """The report, which must be made from ``to_dict`` alone."""
        raise NotImplementedError

    def summary(self) -> str:
        """Return the findings and their caveats as text, ready to print."""
        return self._document().text()

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str | None = None,
        details: Any = None,
    ) -> str:
        """Return the report as one self-contained HTML page. Needs matplotlib.

        Parameters
        ----------
        path : path, optional
            A file to which the page is also written.
        title : str, optional
            The page's heading.
        details : str or dict, optional
            Your own text under the heading, such as the model, the data and the date.

        Returns
        -------
        str
            The page's HTML.
        """
        page = render_page([self._document()], title, details)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page


class Reportable(_TextAndPage):
    """A result with ``to_dict`` gets its text, page and notebook view from here."""

    def _repr_html_(self) -> str:
        return self._document().notebook()


class ReportableEstimator(_TextAndPage):
    """The same for an estimator, which must list this before its scikit-learn base classes.

    While ``to_dict`` has nothing to give, a notebook shows scikit-learn's own diagram.
    """

    def _repr_html_(self) -> str:
        try:
            return self._document().notebook()
        except (NotFittedError, ValueError):
            return estimator_html_repr(self)  # type: ignore[no-any-return]

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
