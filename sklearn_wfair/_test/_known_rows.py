"""What a report says of the rows whose group is known, beside group probabilities."""

from sklearn_wfair._rendering import Section, TextTable, decimal, display_name, rows_of
from sklearn_wfair._test._format import StoredResult


def has_known(result: StoredResult) -> bool:
    return "n_known" in result["by_group"]


def known_sections(result: StoredResult, name: str = "") -> list[Section]:
    if not has_known(result):
        return []
    rows = rows_of(result["by_group"])
    columns = {
        "group": [display_name(row["group"]) for row in rows],
        "known rows": [f"{row.get('n_known'):,}" for row in rows],
        "true share": [decimal(row.get("known_share"), ".1%") for row in rows],
        "mean probability": [decimal(row.get("mean_probability"), ".1%") for row in rows],
        "explained": [decimal(row.get("information"), ".0%") for row in rows],
        "as good as": [decimal(row.get("worth_known"), ",.0f") for row in rows],
    }
    if len({row["stratum"] for row in rows}) > 1:
        columns = {"stratum": [row["stratum"] for row in rows]} | columns
    text = (
        "The known rows correct the probabilities, so the verdict does not rest on them. "
        '"Explained" says how well the probabilities predict who is in the group; under 0% '
        'they mislead. "As good as" is how many known rows you would need for the same precision, '
        "if you had no probabilities. To settle an open verdict, record more people's groups."
    )
    heading = "How the probabilities fit the known rows" + (f": {name}" if name else "")
    return [Section(heading, [text], [TextTable.of_columns(columns, len(columns) - 5)])]
