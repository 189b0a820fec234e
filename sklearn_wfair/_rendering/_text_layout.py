"""Wrapping sentences and aligning tables for a terminal."""

import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sklearn_wfair._rendering._formatting import printable

_WIDTH = 80


@dataclass(frozen=True)
class TextTable:
    """The first ``n_names`` columns are names, and the rest are aligned as numbers.

    An entry that is a verdict gets that verdict's mark on a page. A table with ``remarks``,
    by row and column, is drawn as a grid with each remark under its entry.
    """

    header: list[str]
    rows: list[list[str]]
    n_names: int
    n_hidden: int = 0
    remarks: dict[tuple[int, int], str] | None = None

    @classmethod
    def of_columns(
        cls, columns: dict[str, list[str]], n_names: int, n_hidden: int = 0
    ) -> "TextTable":
        rows = [list(row) for row in zip(*columns.values(), strict=True)]
        return cls(list(columns), rows, n_names, n_hidden)

    def first_rows(self, most: int) -> "TextTable":
        n_cut = max(len(self.rows) - most, 0)
        return replace(self, rows=self.rows[:most], n_hidden=self.n_hidden + n_cut)


def join_blocks(*blocks: Sequence[str]) -> str:
    """Blocks of lines, with an empty line between those that have any."""
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def note_lines(notes: Sequence[str]) -> list[str]:
    return ["Notes:", *(wrap(f"- {note}") for note in notes)] if notes else []


def wrap(sentence: str) -> str:
    return textwrap.fill(
        printable(sentence),
        _WIDTH,
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def align(table: TextTable) -> list[str]:
    if not table.rows:
        return []
    rows = [table.header, *table.rows]
    widths = [max(map(_screen_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [
            " " * (width - _screen_width(entry)) for entry, width in zip(row, widths, strict=True)
        ]
        lines.append(
            "  ".join(
                entry + gap if position < table.n_names else gap + entry
                for position, (entry, gap) in enumerate(zip(row, gaps, strict=True))
            ).rstrip()
        )
    return lines + ([f"({table.n_hidden:,} more rows not shown)"] if table.n_hidden else [])


def _screen_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )
