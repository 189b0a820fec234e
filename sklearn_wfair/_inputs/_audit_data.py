"""Everything about the rows that does not come from the model: labels, groups and design."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypedDict

import numpy as np

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._inputs._columns import Column, column_names, read_columns
from sklearn_wfair._inputs._covariates import Covariate, read_covariates
from sklearn_wfair._inputs._design import read_design
from sklearn_wfair._inputs._features import ColumnNames
from sklearn_wfair._inputs._groups import Grouping, Memberships, read_grouping
from sklearn_wfair._inputs._labels import Labels
from sklearn_wfair._typing import TINY, Array, Bools, Floats, Ints
from sklearn_wfair.exceptions import FairnessWarning

MAX_GROUPS = 1_000
MAX_CONTROL_VALUES = 10_000
OMIT_ADVICE = ' Fill them in, or pass nan_policy="omit" to leave those rows out.'


class RowMetadata(TypedDict):
    """The per-row arguments that entry points share, as the user gave them. None if absent."""

    sensitive_features: Any
    control_features: Any
    covariates: Any
    counts: Any
    survey_weight: Any
    clusters: Any


@dataclass(frozen=True)
class AuditData:
    """The rows of one audit, as arrays.

    ``sensitive`` is groups or their probabilities, or raw values for a moment criterion.
    ``complete`` marks the rows that lack no value which the audit needs.
    """

    labels: Labels | None
    sensitive: Grouping | Memberships | Array
    controls: Grouping | None
    design: SampleDesign
    complete: Bools
    sensitive_names: tuple[str, ...]
    control_names: tuple[str, ...]
    caveats: tuple[Caveat, ...]
    n_undecided: int = 0
    covariates: list[Covariate] = field(default_factory=list)

    @cached_property
    def completed(self) -> "AuditData":
        """The complete rows, with their weights normalised."""
        data = self if self.complete.all() else self.take(self.complete)
        return replace(data, design=data.design.normalized())

    @property
    def groups(self) -> Grouping:
        """The groups, for a criterion that compares them."""
        assert isinstance(self.sensitive, Grouping)
        return self.sensitive

    @property
    def group_names(self) -> list[Any]:
        assert not isinstance(self.sensitive, np.ndarray)
        return self.sensitive.names

    @property
    def likeliest_groups(self) -> Ints:
        """Each row's group, or its likeliest one; -1 where it is missing."""
        assert not isinstance(self.sensitive, np.ndarray)
        return self.sensitive.codes

    @property
    def has_people(self) -> bool:
        mass = self.design.mass
        return bool(len(self.complete) if mass is None else mass.any())

    @property
    def has_probabilities(self) -> bool:
        return isinstance(self.sensitive, Memberships)

    def sampled_under(self, outputs: Array) -> "AuditData":
        """Record that these decisions or scores decided whose group is known."""
        if not isinstance(self.sensitive, Memberships):
            return self
        return replace(self, sensitive=replace(self.sensitive, sampled_under=outputs))

    def group_means(self, values: Array) -> Floats:
        """Give each group's weighted mean of a value for each row."""
        assert not isinstance(self.sensitive, np.ndarray)
        mass = self.design.mass
        totals = self.sensitive.sizes(values if mass is None else mass * values)
        return np.asarray(totals / np.maximum(self.sensitive.sizes(mass), TINY))

    def take(self, rows: Ints | Bools) -> "AuditData":
        """Keep these rows. Groups that lose all theirs stay named, so that a note can say so."""
        sensitive = self.sensitive
        return replace(
            self,
            labels=self.labels and self.labels.take(rows),
            sensitive=sensitive[rows]
            if isinstance(sensitive, np.ndarray)
            else sensitive.take(rows),
            controls=self.controls and self.controls.take(rows),
            design=self.design.take(rows),
            complete=self.complete[rows],
            covariates=[covariate.take(rows) for covariate in self.covariates],
        )


@dataclass(frozen=True)
class RowInputs:
    """The user's per-row arguments, read but not yet grouped. One set can serve many audits.

    ``n_undecided`` counts the people who were left out beforehand for having no decision.
    """

    labels: Labels | None
    sensitive: list[Column]
    controls: list[Column]
    design: SampleDesign
    caveats: tuple[Caveat, ...] = ()
    n_undecided: int = 0
    covariates: list[Covariate] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        labels: Labels | None,
        sensitive: list[Column],
        control_features: Any = None,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
        covariates: Any = None,
    ) -> Self:
        if not sensitive:
            raise ValueError("sensitive_features must have at least one column; got none.")
        sensitive = [column.cleaned() for column in sensitive]
        controls = [each.cleaned() for each in read_columns(control_features, "control_features")]
        caveats = [caveat for column in sensitive + controls for caveat in column.caveats]
        caveats += labels.caveats if labels else ()
        design = read_design(counts, survey_weight, clusters)
        if controls and covariates is not None:
            raise ValueError(
                "Give control_features or covariates, not both. The first asks that every stratum "
                "be fair, and the second for one gap between people who are alike."
            )
        usable, left_out = read_covariates(covariates, design.counts)
        return cls(labels, sensitive, controls, design, (*caveats, *left_out), covariates=usable)

    @property
    def definite_columns(self) -> list[Column]:
        """The sensitive columns but those that hold probabilities."""
        return [column for column in self.sensitive if column.is_definite]

    def take(self, rows: Ints) -> "RowInputs":
        return replace(
            self,
            labels=self.labels and self.labels.take(rows),
            sensitive=[column.take(rows) for column in self.sensitive],
            controls=[column.take(rows) for column in self.controls],
            covariates=[covariate.take(rows) for covariate in self.covariates],
            design=self.design.take(rows),
        )

    def groupings(self, by: Any) -> list[tuple[int, ...]]:
        """The positions of the sensitive columns in each grouping that ``by`` asks for."""
        if by is None:
            return [(position,) for position in range(len(self.sensitive))]
        return [tuple(map(self._position, by if isinstance(by, tuple) else (by,)))]

    def prepare(
        self,
        *,
        as_groups: bool,
        needs_labels: bool,
        nan_policy: str,
        by: tuple[int, ...] | None = None,
        takes_probabilities: bool = False,
    ) -> AuditData:
        """Group the rows by the sensitive columns at positions ``by``, or by all of them."""
        names = column_names(self.sensitive)
        positions = range(len(names)) if by is None else by
        columns = [self.sensitive[position] for position in positions]
        # A row that stands for nobody must change nothing, not even which groups exist.
        counts = self.design.counts
        exists = None if counts is None or counts.all() else counts > 0

        caveats = list(self.caveats)
        sensitive: Grouping | Memberships | Array
        if takes_probabilities and not all(column.is_definite for column in columns):
            if self.controls or self.covariates:
                raise ValueError(
                    f"{'control_features' if self.controls else 'covariates'} cannot be used with "
                    "GroupProbabilities, which need not be right among people who are alike."
                )
            sensitive, missing = _memberships(columns, exists)
        elif as_groups:
            advice = 'Give its edges in bands, or use criterion="zero_covariance".'
            sensitive, missing = _group(columns, MAX_GROUPS, advice, exists)
            n_people = len(sensitive.codes) if counts is None else counts.sum()
            if len(sensitive.names) > max(10, n_people / 2):
                text = f"There are {len(sensitive.names)} groups for {n_people} rows. {advice}"
                caveats.append(Caveat(text, FairnessWarning))
        else:
            sensitive = _side_by_side(columns)
            missing = [column.missing for column in columns]
        sources = columns + self.controls

        controls = None
        if self.controls:
            controls, lacking = _group(self.controls, MAX_CONTROL_VALUES, "Bin it.", exists)
            missing = missing + lacking
        if self.labels and needs_labels:
            missing = [*missing, self.labels.missing]
            sources = [*sources, Column(self.labels.argument, None, self.labels.codes)]

        if exists is not None:
            missing = [rows & exists for rows in missing]
        for source, rows in zip(sources, missing, strict=True):
            if nan_policy == "raise" and rows.any():
                raise ValueError(source.describe_missing(int(rows.sum())) + OMIT_ADVICE)
        return AuditData(
            labels=self.labels,
            sensitive=sensitive,
            controls=controls,
            design=self.design,
            complete=~np.logical_or.reduce(missing),
            sensitive_names=tuple(names[position] for position in positions),
            control_names=column_names(self.controls),
            caveats=tuple(caveats),
            n_undecided=self.n_undecided,
            covariates=self.covariates,
        )

    def _position(self, key: Any) -> int:
        names = [column.name for column in self.sensitive]
        return ColumnNames(names, len(names), "sensitive_features").position(key, "by")


def _group(
    columns: list[Column], most: int, advice: str, exists: Bools | None
) -> tuple[Grouping, list[Bools]]:
    """The columns' intersections, and where each column is missing."""
    grouping, codes = read_grouping(columns, most, advice)
    if exists is not None:
        grouping = grouping.only_groups_of(exists)
    return grouping, [column_codes < 0 for column_codes in codes]


def _memberships(columns: list[Column], exists: Bools | None) -> tuple[Memberships, list[Bools]]:
    """The same where one of the columns holds probabilities."""
    definite = [column for column in columns if column.is_definite]
    if len(columns) - len(definite) > 1:
        raise ValueError("Two attributes given as GroupProbabilities cannot be intersected.")
    grouping = None
    missing: list[Bools] = []
    if definite:
        grouping, missing = _group(definite, MAX_GROUPS, "Bin it.", exists)
    memberships = Memberships.of(columns, grouping)
    position = [column.is_definite for column in columns].index(False)
    unmatched = columns[position].missing
    missing.insert(position, unmatched)
    if exists is not None and (unmatched & ~exists).any():
        # These rows stay in the audit, with no weight, so they must not hold NaN.
        filled = np.where((unmatched & ~exists)[:, None], 0, memberships.probabilities)
        memberships = replace(memberships, probabilities=filled)
    return memberships, missing


def _side_by_side(columns: list[Column]) -> Array:
    if len(columns) == 1:
        return columns[0].values.copy()
    numeric = all(column.values.dtype.kind in "biuf" for column in columns)
    return np.column_stack([c.values if numeric else c.values.astype(object) for c in columns])
