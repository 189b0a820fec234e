"""The plain-text summary."""

import textwrap
import unicodedata

from sklearn_wfair.report import _wording
from sklearn_wfair.report._summary import Summary, check_version
from sklearn_wfair.report._tables import TextTable, main_table

_WIDTH = 80
_MOST_ROWS = 16


def render_text(summary: Summary) -> str:
    """Write a result in plain words, as ``FairnessTestResult.summary`` does.

    Parameters
    ----------
    summary : dict
        From ``FairnessTestResult.to_dict``, possibly by way of a JSON file.

    Returns
    -------
    str
    """
    check_version(summary)
    verdict = f"Verdict: {summary['verdict']}. {_wording.verdict(summary)}"
    facts = [f"{heading}: {sentence}" for heading, sentence in _wording.findings(summary)]
    notes = [_wrap(f"- {note}") for note in summary["notes"]]
    blocks = [
        [_wording.title(summary)],
        [_wrap(sentence) for sentence in [verdict, *facts]],
        _align(main_table(summary, _MOST_ROWS)),
        ["Notes:", *notes] if notes else [],
    ]
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)


def _wrap(sentence: str) -> str:
    printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in sentence)
    return textwrap.fill(
        printable, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )


def _align(table: TextTable) -> list[str]:
    if not table.rows:
        return []
    rows = [table.header, *table.rows]
    widths = [max(map(_screen_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [
            " " * (width - _screen_width(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        lines.append(
            "  ".join(
                cell + gap if position < table.n_names else gap + cell
                for position, (cell, gap) in enumerate(zip(row, gaps, strict=True))
            )
        )
    return lines + ([f"({table.n_hidden:,} more rows not shown)"] if table.n_hidden else [])


def _screen_width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )
