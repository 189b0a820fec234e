"""The exact coverage of the 95% intervals, at its worst over a grid of true rates."""

from benchmarks._harness import met, print_table
from tests.oracles.coverage import worst_coverage

SIZES = [(2, 1000), (4, 4), (10, 200), (30, 30), (70, 120), (100, 100), (300, 700), (1000, 1000)]


if __name__ == "__main__":
    worst = ((sizes, worst_coverage(*sizes)) for sizes in SIZES)
    rows = ([f"{n:,} and {m:,}", *least, met(min(least) >= 0.93)] for (n, m), least in worst)
    print_table(["Group sizes", "Rate", "Difference", "Ratio", "Target"], rows)
