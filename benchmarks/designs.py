"""Type I error, coverage and power with survey weights and clusters."""

from functools import partial

import numpy as np

from benchmarks import _harness
from benchmarks._harness import met, rejected
from tests.simulation import peers
from tests.simulation.design_cases import BOUNDARIES, EQUAL_RATES, GAPS, Design

# The Wald test counts as valid where its own Type I error is at most this.
_VALID = 0.07


def null_run(design: Design, rng: np.random.Generator) -> list[float]:
    """The p-value, the equivalence test's, and whether three intervals hold the true value."""
    sample = design.draw(rng)
    result = peers.run_without_repair(sample, rng)
    covered = [np.nan] * 3
    if design.strata == 1:
        groups, pairs, rates = result.by_group, result.pairwise([0]), np.asarray(design.rates)
        truths = rates[-1], rates[1:] - rates[0], rates[1:] / rates[0]
        limits = [(groups["ci_low"][-1], groups["ci_high"][-1])]
        limits += [
            (pairs[f"{name}_low"], pairs[f"{name}_high"]) for name in ("difference", "ratio")
        ]
        covered = [np.all((a <= t) & (t <= b)) for t, (a, b) in zip(truths, limits, strict=True)]
    plain = {name: sample[name] for name in sample if name not in ("clusters", "survey_weight")}
    is_equality = not {"tolerance", "min_ratio"} & sample.keys()
    ignoring = (
        peers.run_without_repair(plain | {"n_resamples": 199}, rng).pvalue
        if is_equality
        else np.nan
    )
    return [result.pvalue, result.equivalence_pvalue, *covered, ignoring]


def beside_wald(design: Design, rng: np.random.Generator) -> list[float]:
    sample = design.draw(rng)
    return [peers.run_without_repair(sample, rng).pvalue, peers.cluster_robust_wald(sample)]


def main() -> None:
    args = _harness.arguments(__doc__, 2000)

    def run(name: str, once: partial[list[float]]) -> np.ndarray:
        return _harness.replicate(name, once, args.replications, args.jobs).T

    def null_row(name: str, design: Design) -> list[object]:
        pvalue, equivalence, *covered, ignoring = run(name, partial(null_run, design))
        level, satisfied = rejected(pvalue, 0.05), rejected(equivalence, 0.05)
        coverage = float(np.mean(covered, axis=1).min())
        holds = level <= 0.065 and not satisfied > 0.065 and not coverage < 0.93
        other = satisfied if name in BOUNDARIES else rejected(ignoring, 0.05)
        return [name, level, rejected(pvalue, 0.01), other, coverage, met(holds)]

    def power_row(name: str) -> list[object]:
        null = EQUAL_RATES[name]
        wald_level = rejected(run(f"Wald {name}", partial(beside_wald, null))[1], 0.05)
        pvalues = run(f"gap {name}", partial(beside_wald, null.with_rates(*GAPS[name])))
        ours, wald = (rejected(each, 0.05) for each in pvalues)
        target = met(ours >= wald - 0.1) if wald_level <= _VALID else "Wald is not valid"
        return [name, ours, wald, wald_level, target]

    for cases, other in ((EQUAL_RATES, "Ignoring the design"), (BOUNDARIES, "Satisfied")):
        rows = (null_row(name, design) for name, design in cases.items() if args.only in name)
        _harness.print_table(["Case", "At 0.05", "At 0.01", other, "Coverage", "Target"], rows)
    rows = (power_row(name) for name in GAPS if args.only in name)
    _harness.print_table(["Case", "Power", "Wald's power", "Wald's Type I error", "Target"], rows)


if __name__ == "__main__":
    main()
