"""The rows of an audit before a model sees them, and what the model then does with them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from sklearn_wfair._audit import Rows
from sklearn_wfair._caveats import Caveat, listing
from sklearn_wfair._inputs import (
    Labels,
    Population,
    check_alignment,
    columns_holding,
    positive_class,
    read_columns,
    read_labels,
    read_population,
    select_columns,
)
from sklearn_wfair._options import Options
from sklearn_wfair._result import Setting
from sklearn_wfair._typing import Ints
from sklearn_wfair.distance import Cost, measure


@dataclass(frozen=True)
class Observation:
    """A model's decisions and distances on some rows."""

    rows: Rows
    setting: Setting
    caveats: list[Caveat]
    in_feature_space: bool
    other_label: Any


@dataclass(frozen=True)
class Subjects:
    """Labels, groups, and the columns of X (by position and name) that may not move."""

    labels: Labels | None
    population: Population
    fixed: dict[int, Hashable]

    def take(self, rows: Ints) -> "Subjects":
        labels = self.labels and replace(self.labels, codes=self.labels.codes[rows])
        return Subjects(labels, self.population.take(rows), self.fixed)

    def observe(
        self,
        estimator: Any,
        X: Any,
        *,
        cost: Cost,
        pos_label: Any,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> Observation:
        refuse_regressor(estimator)
        measured = measure(
            estimator, X, cost=cost, fixed=list(self.fixed), n_jobs=n_jobs, verbose=verbose
        )
        classes = self._classes(estimator)
        pos_label = positive_class(classes, pos_label)
        positive = self.labels.equal_to(pos_label) if self.labels else None
        caveats = list(measured.caveats)
        if measured.in_feature_space and self.fixed:
            names = listing([repr(name) for name in self.fixed.values()])
            caveats.append(
                Caveat(f"Held fixed, as sensitive or control data: X's column(s) {names}.")
            )
        return Observation(
            Rows(measured.predicted == pos_label, measured.distance, positive),
            Setting(pos_label, measured.cost, measured.exact),
            caveats,
            measured.in_feature_space,
            other_label=classes[1 - classes.index(pos_label)],
        )

    def _classes(self, estimator: Any) -> list[Any]:
        classes: list[Any] = np.asarray(estimator.classes_).tolist()
        seen = self.labels.classes if self.labels else []
        # A model trained on one class does not know the other.
        if len(classes) == 1 and len(seen) == 2 and classes[0] in seen:
            return seen
        if len(classes) != 2 or not set(seen) <= set(classes):
            raise ValueError(
                f"The classifier and y must share two classes; it has {classes} and y has {seen}."
            )
        return classes


def read_subjects(
    X: Any,
    y: Any,
    sensitive_features: Any,
    control_features: Any,
    sensitive_columns: Any,
    options: Options,
) -> Subjects | None:
    """Check and read everything but the model. None if no groups were given."""
    if isinstance(sensitive_features, str):
        raise ValueError(
            f"sensitive_features must hold each row's group; got {sensitive_features!r}. To name "
            "a column of X, use sensitive_columns."
        )
    check_alignment(
        X=X, y=y, sensitive_features=sensitive_features, control_features=control_features
    )
    labels = None if y is None else read_labels(y, "y")
    if sensitive_columns is None and sensitive_features is None:
        return None
    if sensitive_columns is not None and sensitive_features is not None:
        raise ValueError("Give sensitive_features or sensitive_columns, not both.")
    if callable(sensitive_columns):
        derived = sensitive_columns(X)
        check_alignment(X=X, sensitive_columns=derived)
        sensitive = read_columns(derived, "sensitive_columns")
    elif sensitive_columns is not None:
        sensitive = select_columns(X, sensitive_columns)
    else:
        sensitive = read_columns(sensitive_features, "sensitive_features")
    controls = read_columns(control_features, "control_features")
    population = read_population(
        sensitive, controls, as_groups=options.compares_rates, nan_policy=options.nan_policy
    )
    return Subjects(labels, population, columns_holding(X, sensitive + controls))


def check_sensitive_columns(columns: Any) -> None:
    if columns is None or callable(columns):
        return
    keys = list(columns) if np.ndim(columns) == 1 else [columns]
    are_keys = all(isinstance(key, str | Integral) and not isinstance(key, bool) for key in keys)
    if not keys or not are_keys or len(set(keys)) < len(keys):
        raise ValueError(
            "sensitive_columns must be a column name or position, a list of them, or a callable "
            f"on X; got {listing([repr(key) for key in keys], 5) or 'none'}. To pass the groups "
            "themselves, use sensitive_features."
        )


def refuse_regressor(estimator: Any) -> None:
    if hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator):
        raise ValueError(
            f"{type(estimator).__name__} is a regressor; the test needs a binary classifier. To "
            "audit its predictions against a threshold, use wasserstein_fairness_test."
        )


def missing_groups_error(how: str) -> ValueError:
    return ValueError(
        f"No groups were given, so fairness cannot be tested. Set sensitive_columns, or {how}."
    )
