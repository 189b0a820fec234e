"""A panel as an SVG image whose text stays text, for the reader's own fonts to draw.

matplotlib can do this only through its global settings, which other threads share. So the text
is written here. Import this module late: it needs matplotlib.
"""

import base64
import io
import re
from collections.abc import Callable
from typing import Any
from xml.sax.saxutils import escape

from matplotlib import font_manager
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

_POINTS_AN_INCH = 72
_ID = re.compile(r'(?<= id=")[^"]+|(?<=url\(#)[^)]+|(?<=href="#)[^"]+')


class _TextRenderer(RendererSVG):
    def __init__(self, figure: Any) -> None:
        self.file = io.StringIO()
        width, height = figure.get_size_inches() * _POINTS_AN_INCH
        super().__init__(width, height, self.file, metadata={"Date": None})  # type: ignore[no-untyped-call]
        self.texts: list[str] = []

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        # A letter that matplotlib's font lacks is measured as a wide one, without a warning.
        font = font_manager.get_font(font_manager.findfont(prop))
        known = "".join(char if font.get_char_index(ord(char)) else "W" for char in s)
        return super().get_text_width_height_descent(known, prop, ismath)  # type: ignore[no-untyped-call]

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)  # type: ignore[no-untyped-call]
            return
        # The reader's font has other widths, so keep the end that the text is aligned by.
        align = mtext.get_horizontalalignment() if mtext is not None else "left"
        anchor, share = {"right": ("end", 1), "center": ("middle", 0.5)}.get(align, ("start", 0))
        width = self.get_text_width_height_descent(s, prop, ismath)[0]
        self.texts.append(
            f'<text transform="translate({x:.2f} {y:.2f}) rotate({-angle:g})" '
            f'x="{share * width:.2f}" text-anchor="{anchor}" fill="{to_hex(gc.get_rgb())}" '
            f'font-size="{prop.get_size_in_points():g}" font-weight="{prop.get_weight()}">'
            f"{escape(s)}</text>"
        )


class _Canvas(FigureCanvasSVG):
    def get_renderer(self) -> _TextRenderer:
        """The layout engine measures text with this."""
        if not hasattr(self, "_measuring"):
            self._measuring = _TextRenderer(self.figure)
        return self._measuring


def svg_data_url(draw: Callable[[Any], None], width: float, height: float) -> str:
    """Call ``draw`` with new axes of this size, in inches, and return them as a data URL."""
    figure = Figure((width, height), dpi=_POINTS_AN_INCH, layout="constrained")
    _Canvas(figure)
    draw(figure.subplots())
    renderer = _TextRenderer(figure)
    figure.draw(renderer)
    renderer.finalize()  # type: ignore[no-untyped-call]
    # matplotlib's ids are random, and the same result should give the same page.
    ids: dict[str, str] = {}
    shapes = _ID.sub(lambda m: ids.setdefault(m[0], f"id{len(ids)}"), renderer.file.getvalue())
    texts = f'<g font-family="DejaVu Sans, Verdana, sans-serif">{"".join(renderer.texts)}</g>'
    image = shapes.replace("</svg>", f"{texts}</svg>")
    return "data:image/svg+xml;base64," + base64.b64encode(image.encode()).decode("ascii")
