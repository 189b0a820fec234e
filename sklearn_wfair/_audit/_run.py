"""From rows to a result: leave out unknown rows, audit the criterion, gather the caveats."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from sklearn_wfair._audit._moments import audit_moments
from sklearn_wfair._audit._rates import audit_rates
from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import Grouping, Population, plain_name
from sklearn_wfair._options import Options
from sklearn_wfair._result import FairnessTestResult, Findings, Setting
from sklearn_wfair._subgroups import Subgroups
from sklearn_wfair._typing import Bools, Floats, Ints
from sklearn_wfair.criteria import MomentCriterion, row_statistics
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning


@dataclass(frozen=True)
class Rows:
    """Each row's decision, distance from the other decision, and true class if known."""

    selected: Bools
    distance: Floats
    positive: Bools | None

    def take(self, rows: Bools) -> "Rows":
        positive = None if self.positive is None else self.positive[rows]
        return Rows(self.selected[rows], self.distance[rows], positive)


def is_constant(selected: Bools) -> bool:
    return bool(selected.all() or not selected.any())


def audit(
    rows: Rows,
    population: Population,
    options: Options,
    setting: Setting,
    caveats: Iterable[Caveat] = (),
) -> tuple[FairnessTestResult, list[Caveat]]:
    """The result, and its caveats for the caller to warn about."""
    caveats = [*caveats, *population.caveats]
    n_omitted = int(np.count_nonzero(~population.known))
    if n_omitted:
        rows, population = rows.take(population.known), population.take(population.known)
        caveats.append(Caveat(f"{n_omitted:,} row(s) with a missing group were left out."))
    setting = replace(
        setting,
        sensitive_features=population.sensitive_names,
        control_features=population.control_names,
    )
    if not len(rows.selected):
        reason = Caveat("No row has a known group.", UndefinedFairnessWarning)
        return undefined_result(options, setting, [reason, *caveats], n_omitted)

    findings, more = _find(rows, population, options, setting)
    caveats += [*more, *findings.pvalue.caveats, *_reading_aids(rows, findings, options)]
    notes = tuple(caveat.text for caveat in caveats)
    result = FairnessTestResult(
        findings, options.as_plain_values(), setting, rows.selected, rows.distance, n_omitted, notes
    )
    return result, caveats


def undefined_result(
    options: Options, setting: Setting, caveats: list[Caveat], n_omitted: int = 0
) -> tuple[FairnessTestResult, list[Caveat]]:
    """The result of auditing no rows."""
    none, notes = np.empty(0), tuple(caveat.text for caveat in caveats)
    result = FairnessTestResult(
        Findings(none), options.as_plain_values(), setting, none > 0, none, n_omitted, notes
    )
    return result, caveats


def _find(
    rows: Rows, population: Population, options: Options, setting: Setting
) -> tuple[Findings, list[Caveat]]:
    criterion, sensitive, controls = options.criterion, population.sensitive, population.controls
    control_names = _control_names(population)
    if isinstance(criterion, MomentCriterion):
        assert not isinstance(sensitive, Grouping)
        strata: list[tuple[str, Ints]] = [("all", np.arange(len(sensitive)))]
        if controls:
            ends = np.cumsum(np.bincount(controls.codes, minlength=len(control_names)))
            members = np.split(np.argsort(controls.codes, kind="stable"), ends[:-1])
            strata = list(zip(control_names, members, strict=True))
        statistics = row_statistics(criterion, rows.positive, sensitive)
        return audit_moments(criterion, statistics, strata, rows.selected, rows.distance, options)

    assert isinstance(sensitive, Grouping)
    if criterion.labels and rows.positive is None:
        raise ValueError(
            f"criterion={criterion.name!r} requires y to be passed, but the target y is None. "
            '"demographic_parity" needs no labels.'
        )
    by_label = {
        f"y {'=' if label else '!='} {plain_name(setting.pos_label)}": np.equal(
            rows.positive, label
        )
        for label in criterion.labels
        if rows.positive is not None
    }
    subgroups = Subgroups.from_rows(rows.selected, sensitive, controls, control_names, by_label)
    return audit_rates(subgroups, rows.selected, rows.distance, options)


def _control_names(population: Population) -> list[str]:
    if population.controls is None:
        return [""]
    columns = population.control_names
    return [
        ", ".join(
            f"{column} = {plain_name(value)}"
            for column, value in zip(columns, name if len(columns) > 1 else [name], strict=True)
        )
        for name in population.controls.names
    ]


def _reading_aids(rows: Rows, findings: Findings, options: Options) -> list[Caveat]:
    """Caveats about numbers that are right but easily misread."""
    caveats = []
    if is_constant(rows.selected) and findings.pvalue.value == 1:
        text = (
            f"Every row gets the same decision ({'' if rows.selected[0] else 'not '}selected), so "
            "no gap is possible and p = 1. Check the threshold, and whether the model is of use."
        )
        caveats.append(Caveat(text, FairnessWarning))
    if findings.statistic == np.inf:
        text = "No repair exists: too few rows can change decision, so the statistic is infinite."
        caveats.append(Caveat(text))
    elif findings.statistic == 0 and findings.flip_mass.any():
        text = "The statistic is 0 although there is a gap: the rows to flip lie on the boundary."
        caveats.append(Caveat(text))
    if findings.pvalue.floor > options.alpha:
        text = (
            f"With n_resamples={options.n_resamples} the p-value cannot fall to "
            f"alpha={options.alpha:g}, so the test can never reject. Raise n_resamples."
        )
        caveats.append(Caveat(text, FairnessWarning))
    return caveats
