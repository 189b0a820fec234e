"""A rule as one SQL expression.

It is written in standard SQL, with the tests of type that a dialect allows, and sqlglot then
translates it. Every number is cast to a double first, because databases otherwise compare in single
precision, calculate in decimals, or overflow a 32-bit sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sklearn_wfair._inputs import folded, is_number
from sklearn_wfair._repair._table._bins import LARGEST_NUMBER, Ranges, spellings_of
from sklearn_wfair._repair._table._scorecard import SLOPE_DECIMALS, Scorecard, Term, Tiers
from sklearn_wfair._repair._table._sql_values import as_double, sql_name, sql_number, sql_text
from sklearn_wfair._repair._table._terms import ColumnTerm, GroupTerm

_LARGEST = f"{LARGEST_NUMBER:.0e}"
_EXACT_INTEGERS = 2**53 - 1

# Where a database would read text as 0, or a number as a name: conditions that a column holds no
# text, and no number. Others raise an error themselves.
_TYPE_TESTS = {
    "sqlite": ("TYPEOF({0}) NOT IN ('text', 'blob')", "TYPEOF({0}) NOT IN ('integer', 'real')"),
    "mysql": ("CHARSET({0}) = 'binary'", "({0} IS NULL OR COERCIBILITY({0}) < 5)"),
}
# These ignore accents, case or trailing spaces unless they are told not to.
_EXACT_COLLATIONS = {"mysql": "utf8mb4_0900_bin", "tsql": "Latin1_General_BIN2"}

_OTHER_FORMS = {"\N{GREEK SMALL LETTER SIGMA}": "\N{GREEK SMALL LETTER FINAL SIGMA}"}


def decision_sql(
    tiers: Tiers, tier: int | None, score: str, dialect: str | None, takes_probabilities: bool
) -> str:
    """Whether a row passes this tier or, with None, how many tiers it passes."""
    writer = SqlWriter.of(tiers.cards, score, dialect)

    def passes(position: int) -> str:
        return "\nOR ".join(map(writer.passes, tiers.deciding(position)))

    if tier is None:
        counts = [f"CASE WHEN {passes(at)} THEN 1 ELSE 0 END" for at in range(len(tiers.cards))]
        return writer.finished("\n+ ".join(counts), takes_probabilities)
    return writer.finished(
        f"CASE WHEN {passes(tier)} THEN TRUE ELSE FALSE END", takes_probabilities
    )


@dataclass(frozen=True)
class SqlWriter:
    cards: list[Scorecard]
    score_name: str
    dialect: str | None

    @classmethod
    def of(cls, cards: list[Scorecard], score: str, dialect: str | None) -> Self:
        _refuse_clashes(cards, score)
        if not isinstance(dialect, str | None):
            raise ValueError(f'dialect must be a name such as "postgres"; got {dialect!r}.')
        return cls(cards, score, dialect and dialect.lower().replace("postgresql", "postgres"))

    @property
    def score(self) -> str:
        return as_double(sql_name(self.score_name))

    def passes(self, card: Scorecard) -> str:
        cutoff = sql_number(card.cutoff.value)
        score = self.score
        if (stored := card.cutoff_in_4_bytes) is not None:
            score = f"COALESCE(NULLIF({score}, {sql_number(stored)}), {as_double(cutoff)})"
        return f"{self.adjusted(card, score)} {'>=' if card.cutoff.inclusive else '>'} {cutoff}"

    def adjusted(self, card: Scorecard, score: str) -> str:
        """The expression ``score`` with the card's slopes and points."""
        if card.amounts[:, 1].any():
            score += f" * (1 + {self.total(card, 1)} / {10**SLOPE_DECIMALS})"
        return f"{score} + {self.total(card, 0)} / {10**card.decimals}" if card.terms else score

    def finished(self, value: str, takes_probabilities: bool, *conditions: str) -> str:
        """The value in the dialect, and NULL for a row that Python would refuse."""
        # NaN sorts above every number, or compares as false.
        low, high = ("0", "1") if takes_probabilities else (f"-{_LARGEST}", _LARGEST)
        valid = [f"{self.score} BETWEEN {low} AND {high}", *conditions]
        valid += self._has_type(self.score_name, is_number=True)
        if self.dialect is None:
            # MySQL would read each name as text. It has no such cast, and so refuses the query.
            valid.append(f"CAST({sql_name(self.score_name)} AS VARCHAR) <> ''")
        for term in {term.names: term for card in self.cards for term in card.terms}.values():
            valid += self._can_be_read(term)
        expression = "(CASE WHEN " + "\n  AND ".join(valid) + f"\nTHEN {value} END)"
        return expression if self.dialect is None else _translated(expression, self.dialect)

    def by_entry(self, term: Term, values: Sequence[str]) -> str:
        """The value of a row's entry. The last entry of every term is for a missing value."""
        branches = [f"WHEN {when} THEN {values[entry]}" for when, entry in self._conditions(term)]
        return "\n      ".join(["CASE", *branches, f"ELSE {values[-1]} END"])

    def total(self, card: Scorecard, which: int) -> str:
        """The sum of a row's whole points (0) or slopes (1)."""
        cases = [
            self.by_entry(t, [str(int(each)) for each in own[:, which]]) for t, own in card.parts
        ]
        return "(" + "\n  + ".join([as_double("0"), *cases]) + "\n)"

    def _has_type(self, name: str, *, is_number: bool) -> list[str]:
        column = sql_name(name)
        if self.dialect is None and is_number:
            # SQLite casts text to 0, and reads the name of a missing column as text. It compares a
            # long integer exactly, so that one need not equal its own double.
            double = as_double(column)
            return [
                f"({column} IS NULL OR {column} = {double} OR ABS({double}) > {_EXACT_INTEGERS})"
            ]
        tests = _TYPE_TESTS.get(self.dialect or "")
        return [] if tests is None else [tests[not is_number].format(column)]

    def _can_be_read(self, term: Term) -> list[str]:
        if isinstance(term, GroupTerm):
            known = [f"({condition})" for condition, _ in self._conditions(term)]
            if self.cards[0].group_layout.allows_missing:
                known += [f"COALESCE({_trimmed(self._text(name))}, '') = ''" for name in term.names]
            return [f"({' OR '.join(known)})"]
        assert isinstance(term, ColumnTerm)
        bins = term.bins
        if isinstance(bins, Ranges) or bins.holds_numbers:
            return self._has_type(term.name, is_number=True)
        valid = [] if bins.takes_any_type else self._has_type(term.name, is_number=False)
        is_own_value = folded(term.name) in map(folded, bins.values)
        if self.dialect in (None, "sqlite") and not is_own_value:
            # SQLite reads the name of a missing column as text.
            valid.append(f"COALESCE({self._text(term.name)}, '') <> {sql_text(term.name)}")
        if self.dialect in (None, "postgres"):
            # PostgreSQL writes bytes in hexadecimal, after these two characters.
            valid.append(f"COALESCE(SUBSTR({self._text(term.name)}, 1, 2), '') <> '\\x'")
        return valid

    def _conditions(self, term: Term) -> list[tuple[str, int]]:
        """Conditions with their entries. The first that holds counts."""
        if isinstance(term, GroupTerm):
            by_name = zip(term.names, zip(*term.groups, strict=True), strict=True)
            parts = [self._group_conditions(name, values) for name, values in by_name]
            return [(" AND ".join(own), at) for at, own in enumerate(zip(*parts, strict=True))]
        assert isinstance(term, ColumnTerm)
        bins = term.bins
        column = sql_name(term.name)
        if isinstance(bins, Ranges):
            limits = [*map(sql_number, bins.edges), _LARGEST]
            return [(f"{as_double(column)} < {limit}", at) for at, limit in enumerate(limits)]

        conditions = [(when, at) for at, when in enumerate(self._equal_to(term.name, bins.values))]
        if bins.holds_numbers:
            # Codes with gaps are often stored as floats, with NaN for the gaps.
            return [*conditions, (f"{as_double(column)} < {_LARGEST}", len(bins.values))]
        if not bins.takes_any_type and self.dialect not in _TYPE_TESTS:
            # This comparison is an error for a column of numbers.
            conditions.insert(0, (f"{column} = {sql_text(bins.values[0])}", 0))
        return [*conditions, (f"{_trimmed(self._text(term.name))} <> ''", len(bins.values))]

    def _group_conditions(self, name: str, values: Sequence[Any]) -> list[str]:
        bands = self.cards[0].group_layout.bands.get(name)
        distinct = list(dict.fromkeys(values))
        if bands is None:
            conditions = self._equal_to(name, distinct)
            return [conditions[distinct.index(value)] for value in values]
        column = as_double(sql_name(name))
        limits = [f"-{_LARGEST}", *map(sql_number, bands.edges), _LARGEST]
        positions = [bands.names.index(value) for value in values]
        return [f"{column} >= {limits[at]} AND {column} < {limits[at + 1]}" for at in positions]

    def _equal_to(self, name: str, values: Sequence[Any]) -> list[str]:
        """For each value, the condition that the column holds it in any spelling."""
        column = sql_name(name)
        if all(map(is_number, values)):
            return [
                f"{as_double(column)} = {sql_number(float(value))}"
                if float(value) == value
                else f"{column} = {value}"
                for value in values
            ]
        spellings = spellings_of(values)
        text = self._text(name)
        lowered = f"LOWER({_trimmed(text)})"
        # Some databases lower only the letters A to Z, and some end a word with a final sigma.
        for letter in sorted({letter for own in spellings for letter in own[0] if letter > "z"}):
            for other in sorted({letter.upper(), *_OTHER_FORMS.get(letter, "")} - {letter}):
                if folded(other) == letter:
                    lowered = f"REPLACE({lowered}, {sql_text(other)}, {sql_text(letter)})"
        firsts = [own[0] for own in spellings]
        return [
            f"{lowered} IN ({', '.join(map(sql_text, own))})"
            if own[0] and firsts.count(own[0]) == 1
            else f"{text} = {sql_text(str(value))}"
            for value, own in zip(values, spellings, strict=True)
        ]

    def _text(self, name: str) -> str:
        if self.dialect is None:
            return f"CAST({sql_name(name)} AS VARCHAR)"
        text = f"CAST({sql_name(name)} AS TEXT)"
        collation = _EXACT_COLLATIONS.get(self.dialect)
        return text if collation is None else f"({text} COLLATE {collation})"


def _trimmed(text: str) -> str:
    """Without the second argument, DuckDB also removes non-breaking spaces, which Python keeps."""
    return f"TRIM({text}, ' ')"


def _translated(expression: str, dialect: str) -> str:
    try:
        import sqlglot
    except ImportError as error:
        raise ImportError("to_sql needs sqlglot for a dialect: pip install sqlglot") from error
    target = sqlglot.Dialect.get_or_raise(dialect)
    tree = sqlglot.parse_one(expression, read="postgres")
    return str(tree.sql(target, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE))


def _refuse_clashes(cards: list[Scorecard], score: Any) -> None:
    if not isinstance(score, str):
        raise ValueError(f"score must be the name of the column with the score; got {score!r}.")
    names = [score]
    group_names: set[str] = set()
    for term in {term.names: term for card in cards for term in card.terms}.values():
        if isinstance(term, ColumnTerm):
            names.append(term.name)
        elif isinstance(term, GroupTerm):
            group_names.update(term.names)
    if derived := sorted(group_names.intersection(cards[0].group_layout.unlike_X)):
        raise ValueError(
            f"The groups in {derived[0]!r} are not the values of X's column of that name, which "
            "the SQL would read in their place. Fit with another name for them, as in "
            'sensitive_features={"age_band": ...}, and give the table a column of that name.'
        )
    seen = set()
    for name in [*names, *sorted(group_names)]:
        # SQLite and DuckDB ignore case even between quotes.
        if name.lower() in seen:
            raise ValueError(
                f"The rule needs two different columns that SQL would both call {name!r}. Choose "
                "another name with score=, or rename the column before fitting."
            )
        seen.add(name.lower())
