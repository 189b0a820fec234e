"""The arguments that come with a classifier's X: labels, groups and the sample design."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import (
    Column,
    RowInputs,
    RowMetadata,
    check_alignment,
    columns_holding,
    read_columns,
    read_outcomes,
    refuse_groups_in_index_order,
    refuse_related_once_reordered,
    refuse_unrelated_namesake,
    select_columns,
    unshuffled_orders,
)
from sklearn_wfair._model._partition import Partition
from sklearn_wfair._model._prefit import check_classifier, check_fitted, is_regression_model
from sklearn_wfair._typing import Ints

# The per-row arguments that every entry point takes, and requests under metadata routing.
ROW_METADATA = tuple(RowMetadata.__annotations__)


@dataclass(frozen=True)
class ModelInputs:
    """The rows' inputs, and the columns of X (by position and name) that may not move.

    ``other_orders`` are those that the groups could be in, if X was shuffled without
    them. That cannot be checked on some of the rows.
    """

    rows: RowInputs
    fixed_columns: dict[int, Hashable]
    other_orders: list[Ints] = field(default_factory=list)

    def take(self, rows: Ints) -> "ModelInputs":
        return ModelInputs(self.rows.take(rows), self.fixed_columns)

    def held_out_by(self, partition: Partition) -> "ModelInputs":
        design = partition.held_out_design(self.rows.design)
        rows = replace(self.rows.take(partition.held_out), design=design)
        return ModelInputs(rows, self.fixed_columns)


def read_model_inputs(
    X: Any,
    y: Any,
    sensitive_columns: Any,
    metadata: Mapping[str, Any],
    *,
    are_amounts: bool = False,
) -> ModelInputs | None:
    """Check and read everything but the model. None if no groups were given.

    ``are_amounts`` says that y is the target of a regressor.
    """
    others = dict(metadata)
    sensitive = read_sensitive(X, others.pop("sensitive_features"), sensitive_columns)
    check_alignment(X=X, y=y, **metadata)
    labels = None if y is None else read_outcomes(y, "y", are_amounts=are_amounts)
    if sensitive is None:
        return None
    rows = RowInputs.read(labels, sensitive, **others)
    refuse_unrelated_namesake(X, rows.definite_columns)
    refuse_groups_in_index_order(metadata["sensitive_features"], rows.definite_columns, y=y)
    fixed_columns = columns_holding(X, rows.definite_columns + rows.controls)
    if orders := unshuffled_orders(metadata["sensitive_features"], X):
        refuse_related_once_reordered(orders, read_columns(X, "X"), rows.definite_columns, "X")
    return ModelInputs(rows, fixed_columns, orders)


def read_fitted_model_inputs(
    estimator: Any, X: Any, y: Any, sensitive_columns: Any, metadata: Mapping[str, Any]
) -> ModelInputs:
    """The same for a function that needs a fitted model and groups."""
    check_classifier(estimator, allows_regressor=True)
    check_fitted(estimator)
    check_sensitive_columns(sensitive_columns)
    inputs = read_model_inputs(
        X, y, sensitive_columns, metadata, are_amounts=is_regression_model(estimator)
    )
    if inputs is None:
        raise missing_groups_error("pass sensitive_features")
    return inputs


def read_sensitive(X: Any, sensitive_features: Any, sensitive_columns: Any) -> list[Column] | None:
    """The sensitive columns, from whichever argument gives them; None if neither does."""
    if isinstance(sensitive_features, str):
        raise ValueError(
            f"sensitive_features must hold each row's group; got {sensitive_features!r}. To name "
            "a column of X, use sensitive_columns."
        )
    if sensitive_columns is not None and sensitive_features is not None:
        raise ValueError("Give sensitive_features or sensitive_columns, not both.")
    if callable(sensitive_columns):
        derived = sensitive_columns(X)
        check_alignment(X=X, sensitive_columns=derived)
        return read_columns(derived, "sensitive_columns")
    check_alignment(X=X, sensitive_features=sensitive_features)
    if sensitive_columns is not None:
        return select_columns(X, sensitive_columns)
    return (
        None
        if sensitive_features is None
        else read_columns(sensitive_features, "sensitive_features")
    )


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


def missing_groups_error(how: str) -> ValueError:
    return ValueError(
        f"No groups were given, so fairness cannot be tested. Set sensitive_columns, or {how}."
    )
