"""Caveats: facts about a result that travel as values, each with what it rules out."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from enum import IntEnum

_is_probing = ContextVar("is_probing", default=False)


class RulesOut(IntEnum):
    """What may not be said while a caveat holds. Each level includes those before it."""

    NOTHING = 0
    # "Satisfied", "certified" or "fairer" for the test as a whole.
    APPROVAL = 1
    # "Satisfied" for any single group.
    GROUP_APPROVAL = 2
    # Passing any gate, even one that asks only that no violation was found.
    GATES = 3


@dataclass(frozen=True)
class Caveat:
    """A sentence for the result's notes. With a ``category`` it is also a warning.

    Code that reacts to a caveat finds it by its ``code``, never by its words.
    """

    text: str
    category: type[Warning] | None = None
    code: str = ""
    rules_out: RulesOut = RulesOut.NOTHING

    def about(self, subject: str) -> "Caveat":
        """The same caveat, opening with what it concerns, as in "By sex"."""
        return replace(self, text=f"{subject}: {self.text}")


def ruled_out(caveats: Iterable[Caveat]) -> RulesOut:
    return max((caveat.rules_out for caveat in caveats), default=RulesOut.NOTHING)


def notes_of(caveats: Iterable[Caveat]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(caveat.text for caveat in caveats))


def merge_caveats(
    sources: Sequence[tuple[str, Iterable[Caveat]]], preposition: str = "By"
) -> list[Caveat]:
    """Each caveat of several named sources once. One that only some have names those."""
    holders: dict[Caveat, list[str]] = {}
    for name, caveats in sources:
        for caveat in dict.fromkeys(caveats):
            holders.setdefault(caveat, []).append(name)
    return [
        caveat
        if len(names) == len(sources)
        else caveat.about(f"{preposition} {listing(list(dict.fromkeys(names)))}")
        for caveat, names in holders.items()
    ]


def warn_about(caveats: Iterable[Caveat]) -> None:
    """Warn once for each distinct caveat, blaming the caller of the public function."""
    for caveat in dict.fromkeys(caveats):
        if caveat.category and not _is_probing.get():
            warning = caveat.category(caveat.text)
            vars(warning)["code"] = caveat.code
            warnings.warn(warning, stacklevel=3)


@contextmanager
def probing_model() -> Iterator[None]:
    """Give no warnings while a model is called on rows that the package made up.

    A repaired model warns of unusual rows. That would say nothing about the user's own data.
    """
    token = _is_probing.set(True)
    try:
        yield
    finally:
        _is_probing.reset(token)


def listing(items: Sequence[str], most: int = 10) -> str:
    """Join items for a message, counting those beyond the first few."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest
