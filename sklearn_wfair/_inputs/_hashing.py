"""Hashes of rows, which put them in an order that depends on their content alone."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from sklearn_wfair._estimates import SampleDesign
from sklearn_wfair._typing import Array, Floats, Ints

# A score's last bits can depend on its row's place in the batch. So this many of a double's 52
# are rounded away before two scores count as different.
_NOISY_BITS = 16
# Weights are kept to this many bits, or about nine digits.
_WEIGHT_BITS = 30
# The multipliers and shifts of the SplitMix64 generator's final step, which scrambles 64 bits.
_MULTIPLIERS = (0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
_SHIFTS = (30, 27, 31)


def scrambled(bits: Array) -> Array:
    # The sum is a new array, so the later steps can work in place.
    bits = np.asarray(bits + np.uint64(1))
    for multiplier, shift in zip(_MULTIPLIERS, _SHIFTS, strict=False):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(_SHIFTS[-1])
    return bits


def combined(hashes: Array, bits: Array) -> Array:
    return scrambled(hashes + scrambled(bits.astype(np.uint64)))


def rounded_bits(values: Floats) -> Array:
    bits = (values.astype(np.float64) + 0.0).view(np.uint64)
    return (bits + np.uint64(1 << (_NOISY_BITS - 1))) >> np.uint64(_NOISY_BITS)


def with_rounded_weights(design: SampleDesign) -> SampleDesign:
    """Rescaling moves a weight's last bits, and those could decide between equally good fits."""
    if design.weight is None:
        return design
    fraction, exponent = np.frexp(design.weight)
    kept = np.rint(np.ldexp(fraction, _WEIGHT_BITS))
    return replace(design, weight=np.ldexp(kept, exponent - _WEIGHT_BITS))


def row_hashes(columns: Iterable[Array]) -> Array:
    return reduce(combined, columns, np.zeros(1, dtype=np.uint64))


def hash_totals(codes: Ints, hashes: Array, n_codes: int) -> Array:
    """Sums that wrap around, and so are exact in any order."""
    totals = np.zeros(n_codes, dtype=np.uint64)
    np.add.at(totals, codes, hashes)
    return totals
