"""Progress bars for work that may be long."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm

# Unless it was asked for, a bar appears only after this many seconds, and is cleared at the end.
_PATIENCE = 3


def progress_bar(
    title: str,
    unit: str,
    verbose: int = 0,
    *,
    items: Iterable[Any] | None = None,
    total: int | None = None,
) -> Any:
    """Wrap ``items`` in a bar, or make one to ``update`` by hand. It writes to standard error."""
    delay = 0 if verbose else _PATIENCE
    return tqdm(items, desc=title, total=total, unit=unit, delay=delay, leave=bool(verbose))
