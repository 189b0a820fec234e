"""Caveats travel as values, so that a search can warn once about what holds in every fold."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A sentence for the result's notes. With a ``category`` it is also a warning."""

    text: str
    category: type[Warning] | None = None


def warn_about(caveats: Iterable[Caveat]) -> None:
    """Warn once for each distinct caveat, blaming the caller of the public function."""
    for caveat in dict.fromkeys(caveats):
        if caveat.category:
            warnings.warn(caveat.text, caveat.category, stacklevel=3)


def listing(items: Sequence[str], most: int = 10) -> str:
    """Join items for a message, counting those beyond the first few."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
