"""How names and numbers are written in every report."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from sklearn_wfair._rendering._stored import Name, Number, Summary, number

# Under this, three decimals leave at most one significant digit.
_SMALL_VALUE = 0.01


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that they reach no terminal or SVG."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def display_name(name: Any) -> str:
    """A user's name as it is, quoted only where it would otherwise be misread."""
    if isinstance(name, list | tuple):
        return " / ".join(repr(part) if " / " in str(part) else display_name(part) for part in name)
    text = str(name)
    return text if text and text.isprintable() and text == text.strip() else repr(text)


def in_words(items: Sequence[str], most: int = 6) -> str:
    """Items as in a sentence: "a, b and c"."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def decimal(stored: Any, spec: str = ".3f") -> str:
    value = number(stored)
    return "n/a" if math.isnan(value) else "infinite" if math.isinf(value) else f"{value:z{spec}}"


def spec_for(values: Sequence[Any]) -> str:
    """Three decimals, or three significant digits if the values would all but vanish in those."""
    is_small = not any(abs(number(value)) >= _SMALL_VALUE for value in values)
    return ".3g" if is_small else ".3f"


def interval(low: Any, high: Any, spec: str = ".3f") -> str:
    return f"{decimal(low, spec)} to {decimal(high, spec)}"


def beside_limit(value: float, limit: float, digits: int = 3, kind: str = "g") -> str:
    """A number with these digits, or as many as it takes to stay on its side of the limit."""
    texts = (f"{value:.{count}{kind}}" for count in range(digits, 18))
    side = (value > limit) - (value < limit)
    return next((t for t in texts if (float(t) > limit) - (float(t) < limit) == side), repr(value))


def limit_in_words(options: Summary, values: str = "rates") -> str:
    """A requirement's tolerance and any reference, from its stored options."""
    if options["min_ratio"]:
        limit = f"ratio at least {options['min_ratio']:g}"
    elif options["tolerance"]:
        limit = f"gap at most {options['tolerance']:g}"
    else:
        limit = f"equal {values}" if options.get("side", "both") == "both" else "no gap"
    if options.get("reference") is None:
        return limit
    where = {"both": "against", "below": "for groups below", "above": "for groups above"}
    return f"{limit} {where[options['side']]} {display_name(options['reference'])}"


def share_in_words(share: float) -> str:
    """A percentage that is rounded down, so that a part never reads as the whole or a majority."""
    return f"{math.floor(round(1000 * share, 6)) / 10:g}%"


def roughly(count: float) -> str:
    """An estimated number of rows, to two digits."""
    return f"{float(f'{count:.2g}'):,.0f}"


class StoredCutoff(TypedDict):
    threshold: Number
    relation: Literal[">", ">=", "<", "<="]
    score: Literal["probability", "score"]
    chosen_by: Literal["threshold", "median", "selection_rate", "repair"]
    share: float
    other_class: Name


def cutoff_condition(cutoff: StoredCutoff, pos_label: Name) -> str:
    """Who is selected, as in "a probability above 0.3 for the class 0"."""
    value = f"{number(cutoff['threshold']):.6g}"
    if cutoff["chosen_by"] == "repair":
        return f"the decisions as repaired at a threshold of {value}"
    if cutoff["chosen_by"] == "median":
        value = f"the median ({value})"
    condition = {
        ">": f"above {value}",
        ">=": f"of {value} or above",
        "<": f"below {value}",
        "<=": f"of {value} or below",
    }[cutoff["relation"]]
    whose = f" for the class {display_name(pos_label)}" if cutoff["score"] == "probability" else ""
    return f"a {cutoff['score']} {condition}{whose}"


def cutoff_in_words(cutoff: StoredCutoff, pos_label: Name) -> str:
    """The condition, what it means for the other class, and how many it selects."""
    text = cutoff_condition(cutoff, pos_label)
    if cutoff["other_class"] is not None:
        mirrored = f"{1 - number(cutoff['threshold']):.6g}"
        bound = f"below {mirrored}" if cutoff["relation"] == ">" else f"{mirrored} or below"
        text += f", that is, {bound} for the class {display_name(cutoff['other_class'])}"
    return f"{text}, which selects {cutoff['share']:.1%}"


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
