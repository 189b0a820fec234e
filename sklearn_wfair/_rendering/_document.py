"""A report's content, written once and laid out as text, as a page or in a notebook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sklearn_wfair._rendering._canvas import WIDTH, Panel, import_matplotlib
from sklearn_wfair._rendering._formatting import display_name, printable
from sklearn_wfair._rendering._text_layout import TextTable, align, join_blocks, note_lines, wrap

# Text and notebooks cut a table after this many rows. A page shows all of them.
MOST_TEXT_ROWS = 30
# A page offers both widths, so that a phone's plots are redrawn and not merely shrunk.
_WIDE = WIDTH
_MEDIUM = 5.4
_NARROW = 4.6


@dataclass(frozen=True)
class Section:
    """Paragraphs, then tables, then code, then plots. Only a page draws the plots.

    ``aside`` tells a page's reader how to read the section. A section that is ``page_only``, such
    as the method, is left out of text and notebooks, and one that is ``text_only`` out of pages.
    """

    heading: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[TextTable] = ()
    code: str = ""
    panels: Sequence[Panel] = ()
    aside: str = ""
    verdict: str = ""
    is_subsection: bool = False
    page_only: bool = False
    text_only: bool = False

    @property
    def has_text(self) -> bool:
        is_empty = not (self.paragraphs or self.code or any(table.rows for table in self.tables))
        return not (self.page_only or is_empty)


@dataclass(frozen=True)
class Document:
    """A report that leads with its ``headline`` and ``finding``. All text in it is plain text.

    ``tone`` colours the headline on a page, if it is ``"violated"`` or ``"satisfied"``.
    ``facts`` are sentences with a heading each, and ``verdicts`` sentences with a verdict each.
    A document with ``many_plots`` draws each at one width only, which halves the time.
    """

    title: str
    headline: str
    finding: str
    tone: str = ""
    scope: str = ""
    facts: Sequence[tuple[str, str]] = ()
    verdicts: Sequence[tuple[str, str]] = ()
    sentences: Sequence[str] = ()
    warnings: Sequence[str] = ()
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    many_plots: bool = False

    @property
    def bullets(self) -> list[str]:
        judged = [f"{verdict.capitalize()}: {text}" for verdict, text in self.verdicts]
        return [*judged, *self.sentences, *self.warnings]

    @property
    def concerns(self) -> list[str]:
        """What a reader of the list of contents must not miss."""
        violations = [text for verdict, text in self.verdicts if verdict == "violated"]
        return [*violations, *self.warnings]

    def text(self) -> str:
        lead = f"{self.headline}. {self.finding}".strip()
        blocks = [
            [wrap(self.title), *([wrap(self.scope)] if self.scope else [])],
            [wrap(lead), *(wrap(f"{heading}: {text}") for heading, text in self.facts)],
            [wrap(f"- {sentence}") for sentence in self.bullets],
        ]
        for section in self.sections:
            if not section.has_text:
                continue
            heading = [f"{section.heading}:"] if section.heading else []
            blocks.append([wrap(each) for each in [*heading, *section.paragraphs]])
            blocks += [align(table.first_rows(MOST_TEXT_ROWS)) for table in section.tables]
            blocks.append(section.code.splitlines())
        return join_blocks(*blocks, note_lines(self.notes))

    def notebook(self) -> str:
        return render_template("notebook.html", document=self, most_rows=MOST_TEXT_ROWS)

    def images(self, panel: Panel) -> list[str]:
        """A plot as data URLs: a wide and a narrow image, or one for any screen."""
        import_matplotlib("figure")
        from sklearn_wfair._rendering._svg import svg_data_url

        widths = [_MEDIUM] if self.many_plots else [_WIDE, _NARROW]
        return [svg_data_url(panel.draw, width, panel.height) for width in widths]


def render_page(documents: Sequence[Document], title: str | None, details: Any) -> str:
    """One self-contained page. With several documents it opens with their list and verdicts."""
    default_title = documents[0].title if len(documents) == 1 else "Fairness report"
    return render_template(
        "page.html", title=title or default_title, details=details, documents=documents
    )


def render_template(name: str, **parts: Any) -> str:
    return str(_templates().get_template(name).render(**parts))


@cache
def _templates() -> Any:
    import jinja2
    from markupsafe import Markup

    def finalize(value: Any) -> Any:
        is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
        return printable(value) if is_plain_text and not value.isprintable() else value

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sklearn_wfair._rendering"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["display_name"] = display_name
    return environment
