"""Names, text and numbers in standard SQL. A number comes out as exactly the same double."""

from decimal import Decimal

# Doubles hold whole numbers exactly up to here, and powers of ten up to this exponent.
_LARGEST_EXACT = 2**53
_LARGEST_EXACT_EXPONENT = 22
# SQLite reads a literal in extended precision and rounds it again, which can miss the nearest
# double. It cannot with up to this many decimals.
_SAFE_DECIMALS = 4
# A power of two that a 64-bit integer holds.
_BINARY_STEP = 60


def sql_name(name: str) -> str:
    if not name:
        raise ValueError("SQL cannot name a column whose name is empty.")
    return _quoted(name, '"')


def sql_text(text: str) -> str:
    return _quoted(text, "'")


def _quoted(text: str, quote: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return quote + text.replace(quote, 2 * quote) + quote


def as_double(expression: str) -> str:
    return f"CAST({expression} AS DOUBLE PRECISION)"


def sql_number(value: float) -> str:
    """An expression that every database evaluates to exactly this double."""
    if value.is_integer() and abs(value) <= _LARGEST_EXACT:
        return str(int(value))
    shortest = Decimal(repr(value))
    decimals = -int(shortest.as_tuple().exponent)
    digits = int(shortest.scaleb(decimals))
    if abs(digits) <= _LARGEST_EXACT and 0 < decimals <= _LARGEST_EXACT_EXPONENT:
        # The quotient of two exact doubles is the double nearest to the decimal.
        return (
            repr(value)
            if decimals <= _SAFE_DECIMALS
            else f"({as_double(str(digits))} / 1e{decimals})"
        )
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
    return "(" + f" {operator} ".join([as_double(str(numerator)), *factors]) + ")"
