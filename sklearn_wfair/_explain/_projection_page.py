"""A projection as a stored dict and as one document. Both leave out the moved rows."""

from typing import Any, TypedDict

from sklearn_wfair._explain._projection_plot import N_SHIFTS, most_changed, shift_panel
from sklearn_wfair._rendering import (
    Columns,
    Document,
    Name,
    Number,
    Section,
    Summary,
    TextTable,
    checked,
    decimal,
    display_name,
    in_words,
    rows_of,
    store,
    stored_version,
)

_FORMAT = "projection"
_VERSION = 1
_MOST_NAMED = 3
_READING = "The moves describe the model. They are neither causes nor advice to a person."
_NOT_EXACT = "The points come from a search, so nearer ones may exist."


class StoredShift(TypedDict):
    group: Name
    to: Name
    feature: str
    categorical: bool
    mass: float
    mean_shift: Number
    mean_abs_shift: Number
    share_changed: float


class StoredProjection(TypedDict):
    feature_shift: Columns[StoredShift]
    exact: bool
    total_cost: Number
    notes: list[str]
    versions: dict[str, str]


def store_projection(fields: Summary) -> dict[str, Any]:
    return store(fields, _VERSION, _FORMAT)


def open_projection(stored: Any) -> StoredProjection:
    stored_version(stored, "Projection", _VERSION, _FORMAT)
    return checked(stored, StoredProjection)


def projection_document(stored: Summary) -> Document:
    projection = open_projection(stored)
    table = projection["feature_shift"]
    shifts = rows_of(table)
    # Every kind of move has a row for each feature, all with the same mass.
    moves = list({repr([each["group"], each["to"]]): each for each in shifts}.values())
    features = most_changed(table)

    headline = "No row has to move"
    finding = "The sample meets the criterion, which does not show that the model does."
    if moves:
        headline = f"{_rows(sum(each['mass'] for each in moves))} rows change decision"
        finding = f"The total cost is {decimal(projection['total_cost'], '.4g')}."
    if features:
        names = in_words([display_name(name) for name in features[:_MOST_NAMED]])
        finding += f" Changed most often: {names}."

    sections = []
    if features:
        rank = {name: position for position, name in enumerate(features)}
        changed = [each for each in shifts if each["share_changed"] > 0]
        changed.sort(key=lambda each: rank.get(each["feature"], len(rank)))
        panels = [shift_panel(table, feature) for feature in features[:N_SHIFTS]]
        sections = [
            Section("Who moves", tables=[TextTable.of_columns(_move_columns(moves), n_names=2)]),
            Section("How their features change", tables=[_shift_table(changed)], panels=panels),
        ]
    about_search = [] if projection["exact"] else [_NOT_EXACT]
    return Document(
        title="The smallest change that makes the sample fair",
        headline=headline,
        finding=finding,
        sections=sections,
        notes=[_READING, *about_search, *projection["notes"]],
        versions=projection["versions"],
    )


def _rows(mass: float) -> str:
    """A row can move in part, or have a weight."""
    return f"{mass:,.1f}".removesuffix(".0")


def _move_columns(shifts: list[StoredShift]) -> dict[str, list[str]]:
    return {
        "group": [display_name(each["group"]) for each in shifts],
        "new decision": [display_name(each["to"]) for each in shifts],
        "rows": [_rows(each["mass"]) for each in shifts],
    }


def _shift_table(shifts: list[StoredShift]) -> TextTable:
    columns = {
        "feature": [display_name(each["feature"]) for each in shifts],
        **_move_columns(shifts),
        "share changed": [f"{each['share_changed']:.0%}" for each in shifts],
        "mean shift": [
            "" if each["categorical"] else decimal(each["mean_shift"], ".3g") for each in shifts
        ],
    }
    return TextTable.of_columns(columns, n_names=3)
