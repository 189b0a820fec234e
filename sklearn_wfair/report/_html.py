"""The self-contained page, and the notebook's table."""

import base64
import io
import warnings
from functools import cache
from typing import Any

from sklearn_wfair.report import _canvas, _wording
from sklearn_wfair.report._panels import Panel, panels
from sklearn_wfair.report._summary import Summary, check_version
from sklearn_wfair.report._tables import main_table, pairwise_table

_NOTEBOOK_ROWS = 30
# The page offers both, so that a phone's plots are redrawn and not merely shrunk.
_WIDE, _NARROW = _canvas.WIDTH, 4.6


def render_html(summary: Summary) -> str:
    """Write a result as one self-contained page, as ``FairnessTestResult.to_html`` does.

    Parameters
    ----------
    summary : dict
        From ``FairnessTestResult.to_dict``, possibly by way of a JSON file.

    Returns
    -------
    str
    """
    check_version(summary)
    figures = [
        (panel.description, _svg(panel, _WIDE), _svg(panel, _NARROW))
        for panel in panels(summary).values()
    ]
    table, pairwise = main_table(summary), pairwise_table(summary)
    return _render("page.html", summary, table=table, pairwise=pairwise, figures=figures)


def render_notebook(summary: Summary) -> str:
    return _render("notebook.html", summary, table=main_table(summary, _NOTEBOOK_ROWS))


def _render(template: str, summary: Summary, **parts: Any) -> str:
    page = _templates().get_template(template)
    return str(page.render(summary=summary, words=_wording, **parts))


@cache
def _templates() -> Any:
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("sklearn_wfair.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _svg(panel: Panel, width: float) -> str:
    """The panel as a data URL. Its text stays text, for the reader's own fonts to draw."""
    figure = _canvas.import_matplotlib("figure").Figure((width, panel.height), layout="constrained")
    settings = {"svg.fonttype": "none", "svg.hashsalt": "sklearn-wfair"}
    image = io.BytesIO()
    with _canvas.import_matplotlib("style").context(["default", settings]):
        panel.draw(figure.subplots())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(image, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode("ascii")
