"""The arrays that the tree kernels work on.

The splits cut each numeric axis into *intervals*, within which no tree's output changes. A
categorical axis has one interval for each level. Intervals are numbered across all axes, and in
the kernels a *point* is an int32 array with one interval for each axis.
"""

from typing import NamedTuple

from sklearn_wfair._typing import Bools, Floats, Ints

# The interval of a missing number, and the mark of an axis that has no interval for zero.
MISSING = -1
NO_ZERO = -2

# The columns of `Forest.nodes`. A leaf's AXIS is -1.
#   CUT            A numeric split sends the intervals above this one right.
#   BY_LEVEL       If 1, ``level_goes_right[CUT + interval]`` gives the side instead.
#   MISSING_RIGHT  The side of a missing value.
#   ZERO           The interval that holds only zero, if the model reads zero as missing.
#   ZERO_RIGHT     The side of that interval.
AXIS, CUT, LEFT, RIGHT, BY_LEVEL, MISSING_RIGHT, ZERO, ZERO_RIGHT = range(8)


class Forest(NamedTuple):
    """Trees whose splits test intervals."""

    nodes: Ints  # (n_nodes, 8)
    value: Floats  # (n_nodes,)
    roots: Ints  # (n_trees,)
    level_goes_right: Bools
    depth: int  # the most nodes on any path


class Axes(NamedTuple):
    """The numeric axes come first, then the categorical ones, then those that never move."""

    first: Ints  # axis a has the intervals from first[a] to first[a + 1] - 1
    zero: Ints  # each axis's ZERO interval
    n_numeric: int
    n_movable: int
    norm: float
    delta: float


class Row(NamedTuple):
    """One row to solve. A point flips it if ``sign`` times its leaf sum reaches ``needed``."""

    origin: Ints
    # For each interval of a movable axis: the cost of the row's move there, squared in l2, or
    # infinity if that move is not allowed. An allowed level has length 0.
    length: Floats
    sign: float
    needed: float


class Rows(NamedTuple):
    """Several rows to solve. The first three fields are those of `Row`, with an entry for each."""

    length: Floats
    sign: Floats
    needed: Floats
    limit: Floats
    n_starts: Ints
