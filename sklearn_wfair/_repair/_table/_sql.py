"""A scorecard as one boolean expression in standard SQL.

Every number is cast to a double first, because databases otherwise compare in single precision,
calculate in decimals, or overflow a 32-bit sum.
"""

from decimal import Decimal
from typing import Any

from sklearn_wfair._inputs import Bands
from sklearn_wfair._repair._table._bins import LARGEST_NUMBER, Ranges
from sklearn_wfair._repair._table._scorecard import SLOPE_DECIMALS, Scorecard, Term
from sklearn_wfair._repair._table._terms import ColumnTerm, GroupTerm
from sklearn_wfair._typing import Floats

# Doubles hold whole numbers exactly up to here, and powers of ten up to this exponent.
_LARGEST_EXACT = 2**53
_LARGEST_EXACT_EXPONENT = 22
# SQLite reads a literal in extended precision and rounds it again, which can miss the nearest
# double. It cannot with up to this many decimals.
_SAFE_DECIMALS = 4
# A power of two that a 64-bit integer holds.
_BINARY_STEP = 60


def write_sql(card: Scorecard, score: str) -> str:
    _refuse_clashes(card, score)
    adjusted = _as_double(_identifier(score))
    if card.amounts[:, 1].any():
        adjusted += f" * (1 + {_total(card, 1)} / {10**SLOPE_DECIMALS})"
    if card.terms:
        adjusted += f" + {_total(card, 0)} / {10**card.decimals}"
    comparison = ">=" if card.cutoff.inclusive else ">"
    return f"({adjusted} {comparison} {_number(card.cutoff.value)})"


def _refuse_clashes(card: Scorecard, score: Any) -> None:
    if not isinstance(score, str):
        raise ValueError(f"score must be the name of the column with the score; got {score!r}.")
    names = [score]
    group_names: set[str] = set()
    for term in card.terms:
        if isinstance(term, ColumnTerm):
            names.append(term.name)
        elif isinstance(term, GroupTerm):
            group_names.update(term.names)
    if derived := sorted(group_names.intersection(card.group_layout.unlike_X)):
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


def _total(card: Scorecard, which: int) -> str:
    cases = [_case(term, amounts[:, which], card) for term, amounts in card.parts]
    return "(" + "\n  + ".join([_as_double("0"), *cases]) + "\n)"


def _case(term: Term, amounts: Floats, card: Scorecard) -> str:
    """One term's points. The last entry of every term is for a missing value."""
    texts = [str(int(amount)) for amount in amounts]
    otherwise = texts[-1]
    if isinstance(term, GroupTerm):
        conditions = [
            _is_group(term.names, group, card.group_layout.bands) for group in term.groups
        ]
        if card.group_layout.allows_missing:
            conditions.append(" OR ".join(f"{_identifier(name)} IS NULL" for name in term.names))
        # An expression cannot raise an error, so it gives no decision where Python would.
        otherwise = "NULL"
    else:
        assert isinstance(term, ColumnTerm)
        conditions = _bin_conditions(term)
    branches = [f"WHEN {when} THEN {then}" for when, then in zip(conditions, texts, strict=False)]
    return "\n      ".join(["CASE", *branches, f"ELSE {otherwise} END"])


def _bin_conditions(term: ColumnTerm) -> list[str]:
    column = _identifier(term.name)
    if isinstance(term.bins, Ranges):
        limits = [*map(_number, term.bins.edges), f"{LARGEST_NUMBER:.0e}"]
        return [f"{_as_double(column)} < {limit}" for limit in limits]
    known = [_equals(term.name, value) for value in term.bins.values]
    if isinstance(term.bins.values[0], str | bool):
        return [*known, f"{column} IS NOT NULL"]
    # Codes with gaps are often stored as floats, with NaN for the gaps.
    return [*known, f"{_as_double(column)} < {LARGEST_NUMBER:.0e}"]


def _is_group(names: tuple[str, ...], group: tuple[Any, ...], bands: dict[str, Bands]) -> str:
    return " AND ".join(
        _is_in_band(name, value, bands[name]) if name in bands else _equals(name, value)
        for name, value in zip(names, group, strict=True)
    )


def _is_in_band(name: str, band: str, bands: Bands) -> str:
    column = _as_double(_identifier(name))
    position = bands.names.index(band)
    limits = [*map(_number, bands.edges), f"{LARGEST_NUMBER:.0e}"]
    below = f"{column} < {limits[position]}"
    return f"{column} >= {limits[position - 1]} AND {below}" if position else below


def _equals(name: str, value: Any) -> str:
    column = _identifier(name)
    if isinstance(value, str):
        literal = _quoted(value, "'")
        return f"CAST({column} AS VARCHAR) = {literal}"
    if isinstance(value, float):
        return f"{_as_double(column)} = {_number(value)}"
    return f"{column} = {str(value).upper()}"


def _identifier(name: str) -> str:
    if not name:
        raise ValueError("SQL cannot name a column whose name is empty.")
    return _quoted(name, '"')


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote


def _as_double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def _number(value: float) -> str:
    """An expression that every database evaluates to exactly this double."""
    if value.is_integer() and abs(value) <= _LARGEST_EXACT:
        return str(int(value))
    shortest = Decimal(repr(value))
    decimals = -int(shortest.as_tuple().exponent)
    digits = int(shortest.scaleb(decimals))
    if abs(digits) <= _LARGEST_EXACT and 0 < decimals <= _LARGEST_EXACT_EXPONENT:
        # The quotient of two exact doubles is the double nearest to the decimal.
        return repr(value) if decimals <= _SAFE_DECIMALS else f"({digits} / 1e{decimals})"
    return _binary_fraction(value)


def _binary_fraction(value: float) -> str:
    """The double as a whole number times a power of two, in steps that are each exact."""
    numerator, denominator = value.as_integer_ratio()
    exponent = denominator.bit_length() - 1
    operator = "/"
    if abs(numerator) > _LARGEST_EXACT:
        exponent = numerator.bit_length() - (_LARGEST_EXACT.bit_length() - 1)
        numerator >>= exponent
        operator = "*"
    n_steps, rest = divmod(exponent, _BINARY_STEP)
    factors = [str(2**step) for step in [*[_BINARY_STEP] * n_steps, rest]]
    return "(" + f" {operator} ".join([_as_double(str(numerator)), *factors]) + ")"
