"""The plain-text summary."""

import textwrap
import unicodedata
from collections.abc import Sequence

from sklearn_wfair.report import _wording
from sklearn_wfair.report._formatting import printable
from sklearn_wfair.report._result_format import open_result
from sklearn_wfair.report._stored import Summary
from sklearn_wfair.report._tables import TextTable, main_table

_WIDTH = 80
_MOST_ROWS = 16


def result_text(summary: Summary) -> str:
    summary = open_result(summary)
    verdict = f"Verdict: {summary['verdict']}. {_wording.verdict(summary)}"
    facts = [f"{heading}: {sentence}" for heading, sentence in _wording.findings(summary)]
    return join_blocks(
        [_wording.title(summary), wrap(_wording.what_is_compared(summary))],
        [wrap(sentence) for sentence in [verdict, *facts]],
        align(main_table(summary, _MOST_ROWS)),
        note_lines(summary["notes"]),
    )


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
