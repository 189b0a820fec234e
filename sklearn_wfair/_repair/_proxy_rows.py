"""The rows from which a repair learns how columns relate to groups."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs import (
    Column,
    Grouping,
    Memberships,
    RowInputs,
    SourceColumn,
    column_names,
    plain_name,
    position_of,
    read_feature_columns,
    row_hashes,
)
from sklearn_wfair._measure import Plan
from sklearn_wfair._model import read_sensitive
from sklearn_wfair._repair._columns import BinnedColumn
from sklearn_wfair._repair._ridge import OneHot, Ridge
from sklearn_wfair._repair._sample import Sample
from sklearn_wfair._repair._table import ColumnLayout
from sklearn_wfair._threads import map_over_rows
from sklearn_wfair._typing import Floats

# More rows than this would make the fit slower, but hardly better.
MOST_LEARNING_ROWS = 50_000
# Other rows are the certified ones if this share more of those is among them than chance explains.
_MOST_OVERLAP = 0.05
_CLEAR_Z = 4.0


@dataclass(frozen=True)
class ProxyRows:
    """``members`` has each row's share in each group, by grouping; all are 0 if it has none."""

    design: OneHot
    members: list[Floats]
    mass: Floats
    people: Floats

    @classmethod
    def of_sample(cls, sample: Sample, design: OneHot) -> Self:
        """``design`` has all the merged rows."""
        return cls(design.take(sample.merged_rows), sample.members, sample.mass, sample.people)

    def followed_by(self, other: "ProxyRows") -> "ProxyRows":
        """Both sets of rows, each with a mass in proportion to its people."""
        entries = list(map(np.append, self.design.entries, other.design.entries))
        return ProxyRows(
            OneHot(entries, self.design.sizes, self.design.n_rows + other.design.n_rows),
            [np.vstack(pair) for pair in zip(self.members, other.members, strict=True)],
            np.append(self.mass * self.people.sum(), other.mass * other.people.sum()),
            np.append(self.people, other.people),
        )

    def fit(self) -> list[Ridge]:
        """For each grouping, regress its groups' indicators on the columns' bins."""
        design = self.design.as_sparse()

        def fit_one(members: Floats) -> Ridge:
            mass = np.where(members.any(axis=1), self.mass, 0)
            return Ridge.fit(design, members, mass if mass.any() else self.mass, self.people)

        return map_over_rows(fit_one, self.members, self.design.n_rows)


@dataclass(frozen=True)
class OtherRows:
    """A user's ``proxy_rows``: the columns of its X, and its attributes."""

    columns: dict[int, SourceColumn]
    attributes: list[Column]

    @classmethod
    def read(cls, proxy_rows: Any, X: Any, plan: Plan, sensitive_columns: Any = None) -> Self:
        if not isinstance(proxy_rows, tuple | list) or len(proxy_rows) != 2 or X is None:
            raise ValueError("proxy_rows must be a pair (X_other, groups_other), and needs X.")
        layout = ColumnLayout.of(X)
        other = layout.arranged(proxy_rows[0])
        if ColumnLayout.of(other) != layout:
            raise ValueError(f"proxy_rows must have the columns of X: {listing(layout.names)}.")
        groups = proxy_rows[1]
        attributes = read_sensitive(other, groups, sensitive_columns if groups is None else None)
        names = column_names(plan.given.sensitive)
        by_name = dict(zip(column_names(attributes or []), attributes or [], strict=True))
        if by_name.keys() >= set(names):
            attributes = [by_name[name] for name in names]
        has_other_names = not by_name.keys() >= set(names) and len(names) > 1
        is_named = bool(attributes) and all(each.name is not None for each in attributes or [])
        if attributes is None or len(attributes) != len(names) or (has_other_names and is_named):
            raise ValueError(f"The groups in proxy_rows must have the attributes {list(names)}.")
        attributes = [
            plan.bands[name].cut(column) if name in plan.bands else column.cleaned()
            for name, column in zip(names, attributes, strict=True)
        ]
        columns = read_feature_columns(other)
        _refuse_overlap(read_feature_columns(X), columns)
        return cls({column.position: column for column in columns}, attributes)

    def as_proxy_rows(self, columns: list[BinnedColumn], sample: Sample) -> ProxyRows:
        n_rows = len(self.attributes[0].missing)
        try:
            entries = [each.entries(self.columns[each.source.position]) for each in columns]
        except TypeError as error:
            raise ValueError(f"A column of proxy_rows should hold {error}.") from None
        inputs = RowInputs(None, self.attributes, [], SampleDesign())
        members = []
        for by, fitted in sample.groupings.items():
            data = inputs.prepare(
                as_groups=True,
                needs_labels=False,
                nan_policy="omit",
                by=by,
                takes_probabilities=True,
            )
            own = cast(Grouping | Memberships, data.sensitive)
            found = [position_of(name, fitted.names) for name in own.names]
            if absent := set(range(len(fitted.names))) - set(found):
                names = listing([plain_name(fitted.names[at]) for at in sorted(absent)])
                raise ValueError(
                    f"proxy_rows has nobody in the group(s) {names}. Merge small groups or, for "
                    "a numeric attribute, pass bands."
                )
            members.append(
                own.as_matrix() @ np.equal.outer(np.array(found), range(len(fitted.names)))
            )
        design = OneHot(entries, [each.term.size for each in columns], n_rows)
        return ProxyRows(design, members, np.full(n_rows, 1 / n_rows), np.ones(n_rows))


def _refuse_overlap(own: list[SourceColumn], others: list[SourceColumn]) -> None:
    """Chance is judged by how often the other rows repeat each other (Good and Turing)."""
    own_hashes, other_hashes = (row_hashes(c.bits() for c in each) for each in (own, others))
    distinct, counts = np.unique(other_hashes, return_counts=True)
    by_chance = counts[counts > 1].sum() / len(other_hashes)
    overlap = np.isin(own_hashes, distinct).mean()
    variance = by_chance * (1 - by_chance) * (1 / len(own_hashes) + 2 / len(other_hashes))
    if overlap > by_chance + _MOST_OVERLAP + _CLEAR_Z * np.sqrt(variance):
        raise ValueError(
            f"{overlap:.0%} of the rows to be certified are among proxy_rows too, where chance "
            f"explains {by_chance:.0%}. Points that were learned from them would look better than "
            "they are. Pass other rows, such as those that trained the model."
        )
