"""A comparison's findings as tables of columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_wfair._comparison._disparity import CheckResult
from sklearn_wfair._comparison._models import ComparedModel
from sklearn_wfair._comparison._performance import Performance
from sklearn_wfair._comparison._values import ModelValues
from sklearn_wfair._typing import Table

_NAME_COLUMNS = {
    "model",
    "grouping",
    "criterion",
    "pos_label",
    "reference",
    "side",
    "verdict",
    "stratum",
    "group",
    "other_group",
}
_GROUP_COLUMNS = (
    "model",
    "test",
    "grouping",
    "criterion",
    "stratum",
    "group",
    "n",
    "baseline_rate",
    "rate",
    "change",
    "change_low",
    "change_high",
)


_REGRESSION_COLUMNS = (
    "model",
    "test",
    "grouping",
    "criterion",
    "stratum",
    "group",
    "other_group",
    "before",
    "after",
    "pvalue",
)


def disparity_table(results: list[CheckResult]) -> Table:
    rows = []
    for position, model in enumerate(results[0].models[1:]):
        for test, result in enumerate(results):
            found = result.challengers[position]
            check = result.check
            rows.append(
                {
                    "model": model.name,
                    "grouping": result.check.grouping,
                    "criterion": check.criterion.name,
                    "gap": found.own.gap,
                    "ratio": found.own.ratio,
                    "change": found.change,
                    "change_low": found.change_low,
                    "change_high": found.change_high,
                    "pvalue": found.pvalue,
                    "verdict": found.verdict,
                    "baseline_gap": result.baseline.gap,
                    "baseline_ratio": result.baseline.ratio,
                    "is_tested": found.is_tested,
                    "levels_down": found.levels_down,
                    "test": test,
                    "pos_label": result.check.pos_label,
                    "tolerance": check.window.tolerance,
                    "min_ratio": check.window.min_ratio if check.window.is_ratio else np.nan,
                    "reference": check.reference,
                    "side": check.side,
                }
            )
    return _columns(rows, list(rows[0]))


def performance_table(
    models: list[ComparedModel], performances: list[Performance], shares: list[float]
) -> Table:
    rows = [
        {"model": model.name, **vars(performance), "selection_rate": share}
        for model, performance, share in zip(models, performances, shares, strict=True)
    ]
    return _columns(rows, list(rows[0]))


def group_table(results: list[CheckResult]) -> Table:
    rows = []
    for position, model in enumerate(results[0].models[1:]):
        for test, result in enumerate(results):
            found = result.challengers[position]
            before = _values_by_key(result.baseline)
            subgroups = found.own.subgroups
            strata = subgroups.stratum_names()
            values = _values_by_key(found.own)
            for at, (key, value) in enumerate(values.items()):
                subgroup = subgroups.compared[at]
                limits = (
                    (np.nan, np.nan) if found.group_limits is None else found.group_limits[:, at]
                )
                rows.append(
                    {
                        "model": model.name,
                        "test": test,
                        "grouping": result.check.grouping,
                        "criterion": result.check.criterion.name,
                        "stratum": strata[subgroup],
                        "group": subgroups.groups.names[subgroups.groups.codes[subgroup]],
                        "n": round(subgroups.people.size[subgroup]),
                        "baseline_rate": before.get(key, np.nan),
                        "rate": value,
                        "change": value - before.get(key, np.nan),
                        "change_low": limits[0],
                        "change_high": limits[1],
                    }
                )
    return _columns(rows, _GROUP_COLUMNS)


def regression_table(results: list[CheckResult]) -> Table:
    rows = []
    for position, model in enumerate(results[0].models[1:]):
        for test, result in enumerate(results):
            found = result.challengers[position]
            for pair in found.regressions:
                assert found.paired is not None
                subgroups = found.own.subgroups
                high, low = found.paired.value[:, [pair.high, pair.low]].T
                with np.errstate(divide="ignore", invalid="ignore"):
                    before, after = low / high if result.check.window.is_ratio else high - low
                rows.append(
                    {
                        "model": model.name,
                        "test": test,
                        "grouping": result.check.grouping,
                        "criterion": result.check.criterion.name,
                        "stratum": subgroups.stratum_names()[subgroups.compared[pair.low]],
                        "group": subgroups.compared_names[pair.low],
                        "other_group": subgroups.compared_names[pair.high],
                        "before": before,
                        "after": after,
                        "pvalue": pair.pvalue,
                    }
                )
    return _columns(rows, _REGRESSION_COLUMNS)


def _values_by_key(measured: ModelValues) -> dict[int, float]:
    if measured.values is None:
        return {}
    return dict(zip(measured.keys.tolist(), measured.values.value, strict=True))


def _columns(rows: list[dict[str, Any]], names: Sequence[str]) -> Table:
    """Names keep their own types, and a tuple stays one entry."""
    return {
        name: np.fromiter((row[name] for row in rows), object, len(rows))
        if name in _NAME_COLUMNS
        else np.array([row[name] for row in rows])
        for name in names
    }
