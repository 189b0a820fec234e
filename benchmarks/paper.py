"""The paper's Table 1 and Figure 1. The figure is written to ``docs/images/figure1.png``."""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

from benchmarks import _harness
from tests.simulation import cases, peers

LEVELS = (0.10, 0.05, 0.01)
PUBLISHED = {
    30: (0.2875, 0.2255, 0.1415),
    100: (0.0945, 0.0540, 0.0250),
    500: (0.0895, 0.0450, 0.0085),
    1000: (0.0900, 0.0430, 0.0065),
    2000: (0.0870, 0.0460, 0.0080),
}
# Sigma / (2 S), for rates of one half and a score whose density at 0 is that of N(0, 5).
LIMIT = stats.chi2(1, scale=0.25 / (2 * stats.norm.pdf(0, scale=5**0.5)))
# Two-sided 5%, shared among the table's fifteen entries.
CRITICAL_Z = stats.norm.isf(0.025 / 15)


def once(n: int, rng: np.random.Generator) -> tuple[float, float]:
    result = peers.run(cases.mixture(n).draw(rng), calibration="asymptotic", bandwidth="paper")
    return result.pvalue, result.statistic


def table_row(label: str, n: int, pvalues: np.ndarray) -> list[object]:
    ours, theirs = np.array([_harness.rejected(pvalues, a) for a in LEVELS]), np.array(PUBLISHED[n])
    defined = np.count_nonzero(~np.isnan(pvalues))
    z = (ours - theirs) / np.sqrt(ours * (1 - ours) / defined + theirs * (1 - theirs) / 2000)
    cells = [f"{a:.4f} ({b:.4f})" for a, b in zip(ours, theirs, strict=True)]
    return [label, *cells, f"{np.abs(z).max():.1f}", _harness.met(np.abs(z).max() <= CRITICAL_Z)]


def draw_figure(statistics: dict[int, np.ndarray]) -> None:
    figure, axes = plt.subplots(1, 3, figsize=(9, 2.6), sharey=True, layout="constrained")
    edges = np.linspace(0, 5, 26)
    for ax, (n, values) in zip(axes, statistics.items(), strict=False):
        values = values[~np.isnan(values)]
        ax.stairs(
            np.histogram(values, edges)[0] / len(values),
            edges,
            fill=True,
            color="0.75",
            label="simulated",
        )
        ax.plot((edges[1:] + edges[:-1]) / 2, np.diff(LIMIT.cdf(edges)), "k.-", label="limit")
        ax.set(title=f"N = {n}", xlabel="N · D")
    axes[0].set_ylabel("Probability")
    axes[-1].legend(frameon=False)
    figure.savefig(Path(__file__).parents[1] / "docs/images/figure1.png", dpi=100)


def main() -> None:
    args = _harness.arguments(__doc__, 2000)
    sizes = [n for n in PUBLISHED if args.only in ("", str(n))]
    runs = {
        n: _harness.replicate(f"paper {n}", partial(once, n), args.replications, args.jobs)
        for n in sizes
    }
    header = ["N", *(f"alpha {level}" for level in LEVELS), "Largest z", "Target"]
    rows = []
    for n, run in runs.items():
        rows.append(table_row(f"{n:,}", n, run[:, 0]))
        # A sample with an empty group has no p-value. Show both ways of counting it.
        if (undefined := np.isnan(run[:, 0]).mean()) > 0.01:
            label = f"{n}, rejecting the {undefined:.1%} undefined"
            rows.append(table_row(label, n, np.nan_to_num(run[:, 0])))
    _harness.print_table(header, rows)
    if not args.only:
        draw_figure({n: run[:, 1] for n, run in runs.items()})


if __name__ == "__main__":
    main()
