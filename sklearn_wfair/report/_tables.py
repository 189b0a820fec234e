"""A summary's tables as formatted text cells."""

from dataclasses import dataclass
from typing import Any

from sklearn_wfair.report._summary import Summary, number, records
from sklearn_wfair.report._wording import confidence, decimal, display_name, interval


@dataclass(frozen=True)
class TextTable:
    """The first ``n_names`` columns are names and the rest are numbers."""

    header: list[str]
    rows: list[list[str]]
    n_names: int
    n_hidden: int = 0


def most_deviant(by_group: Summary, most: int | None) -> list[dict[str, Any]]:
    """At most this many rows of ``by_group``, in order: those that weigh most in a gap."""
    rows = records(by_group)
    if most is None or len(rows) <= most:
        return rows
    totals: dict[str, list[int]] = {}
    for row in rows:
        selected, size = totals.get(row["stratum"], [0, 0])
        totals[row["stratum"]] = [selected + row["n_selected"], size + row["n"]]

    def deviation(position: int) -> float:
        selected, size = totals[rows[position]["stratum"]]
        return float(rows[position]["n"] * (rows[position]["rate"] - selected / size) ** 2)

    kept = sorted(range(len(rows)), key=deviation, reverse=True)[:most]
    return [rows[position] for position in sorted(kept)]


def main_table(summary: Summary, most: int | None = None) -> TextTable:
    """Group rates or, for a moment criterion, the moments."""
    if moments := records(summary["moments"]):
        cells = [
            [str(row["moment"]), f"{row['n']:,}", decimal(row["value"], ".4g")]
            for row in moments[:most]
        ]
        return _with_strata(["moment", "rows", "value"], cells, moments[:most], 1, len(moments))
    rows = most_deviant(summary["by_group"], most)
    header = ["group", "rows", "selected", "rate", f"{confidence(summary)} interval", "fair rate"]
    cells = [
        [
            display_name(row["group"]),
            f"{row['n']:,}",
            f"{row['n_selected']:,}",
            decimal(row["rate"]),
            interval(row["ci_low"], row["ci_high"]),
            decimal(row["fair_rate"]),
        ]
        for row in rows
    ]
    return _with_strata(header, cells, rows, 1, len(summary["by_group"]["n"]))


def pairwise_table(summary: Summary) -> TextTable:
    rows = records(summary["pairwise"])
    header = ["group", "reference", "difference", "interval", "ratio", "interval"]
    cells = [
        [
            display_name(row["group"]),
            display_name(row["reference"]),
            decimal(row["difference"]),
            interval(row["difference_low"], row["difference_high"]),
            decimal(row["ratio"]),
            interval(row["ratio_low"], row["ratio_high"]),
            f"{number(row['pvalue']):.3g}",
            "none" if row["detectable_gap"] is None else decimal(row["detectable_gap"]),
        ]
        for row in rows
    ]
    return _with_strata([*header, "p-value", "detectable gap"], cells, rows, 2, len(rows))


def _with_strata(
    header: list[str], cells: list[list[str]], rows: list[dict[str, Any]], n_names: int, total: int
) -> TextTable:
    if len({row["stratum"] for row in rows}) > 1 or total > len(rows):
        header, n_names = ["stratum", *header], n_names + 1
        cells = [
            [display_name(row["stratum"]), *line] for row, line in zip(rows, cells, strict=True)
        ]
    return TextTable(header, cells, n_names, total - len(rows))
