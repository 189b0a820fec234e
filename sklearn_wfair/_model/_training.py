"""Training a classifier on some rows, so that it can be audited on the others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import OMIT_ADVICE, Labels, is_mapping, n_rows, read_outcomes, take_rows
from sklearn_wfair._model._inputs import ModelInputs, missing_groups_error
from sklearn_wfair._model._partition import Partition
from sklearn_wfair._model._prefit import is_prefit, is_regression_model
from sklearn_wfair._sklearn import given
from sklearn_wfair._typing import Ints
from sklearn_wfair.exceptions import FairnessWarning


def training_labels(y: Any, nan_policy: str, are_amounts: bool = False) -> tuple[Any, Labels]:
    """The target in a form that a classifier takes, and its codes."""
    if y is None:
        raise ValueError("Training a model requires y to be passed, but the target y is None.")
    labels = read_outcomes(y, "y", are_amounts=are_amounts)
    if nan_policy == "raise":
        labels.refuse_missing(f" Training needs them.{OMIT_ADVICE}")
    if labels.missing.any() or labels.caveats:
        # Missing values cost labels their dtype. Those rows get any label, and are never used.
        return labels.values, labels
    # As scikit-learn's classifiers do, flatten a column of labels with a warning.
    return (y if len(getattr(y, "shape", ())) == 1 else column_or_1d(y, warn=True)), labels


@dataclass(frozen=True)
class Trained:
    """A fitted classifier. If it was trained here on some of the rows, ``partition`` says which."""

    estimator: Any
    partition: Partition | None = None
    caveats: tuple[Caveat, ...] = ()


def use_or_train(
    owner: Any,
    X: Any,
    y: Any,
    inputs: ModelInputs | None,
    metadata: Mapping[str, Any],
    params: dict[str, Any],
    seed: int,
) -> Trained:
    """The owner's classifier if it is fitted, or else a clone trained on some of the rows.

    Without groups there is nothing to hold rows out for, and all of them train it.
    """
    if is_prefit(owner.estimator, owner.prefit):
        _refuse_fit_params(params)
        if inputs is None:
            raise missing_groups_error("pass sensitive_features to fit")
        return Trained(owner.estimator)
    y, labels = training_labels(y, owner.nan_policy, is_regression_model(owner.estimator))
    params = _route_fit_params(owner, metadata, params)
    if inputs is None:
        return Trained(train_on(owner.estimator, X, y, params, np.flatnonzero(~labels.missing)))

    partition = Partition.for_training(labels, inputs.rows.design, owner.test_size, seed)
    rows = partition.train
    if partition.train_counts is not None and "counts" in params:
        params = params | {
            "counts": np.bincount(rows, partition.train_counts, n_rows(X)).astype(int)
        }
    elif partition.train_counts is not None:
        rows = np.repeat(rows, partition.train_counts)
    text = f"The model was trained on {partition.n_trained:,} rows that the audit leaves out."
    caveats = Caveat(text), *weight_caveats(metadata, params)
    return Trained(train_on(owner.estimator, X, y, params, rows), partition, caveats)


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a square matrix of kernels or distances between rows."""
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.pairwise)


def train_on(estimator: Any, X: Any, y: Any, params: dict[str, Any], rows: Ints) -> Any:
    """A clone trained on these rows. With a precomputed kernel, it still takes all columns."""
    total = n_rows(X)
    if np.array_equal(rows, np.arange(total)):
        return clone(estimator).fit(X, y, **params)
    params = take_params(params, rows, total)
    X = take_rows(X, rows)
    y = take_rows(y, rows)
    if not is_pairwise(estimator):
        trained = clone(estimator)
        trained.fit(X, y, **params)
        return trained
    select = FunctionTransformer(kernel_columns, kw_args={"columns": rows}).fit(X)
    trained = clone(estimator).fit(kernel_columns(X, rows), y, **params)
    return Pipeline([("training_rows", select), ("classifier", trained)])


def kernel_columns(X: Any, columns: Ints) -> Any:
    """The kernel against the training rows, unless X is that already."""
    X = X.tocsr() if sparse.issparse(X) else np.asarray(X)
    return X if X.shape[1] == len(columns) else X[:, columns]


def take_params(params: dict[str, Any], rows: Ints, total: int) -> dict[str, Any]:
    """Fit parameters for some rows: those with a value for every row are cut to match."""
    return {
        name: take_rows(value, rows) if _is_per_row(value, total) else value
        for name, value in params.items()
    }


def _is_per_row(value: Any, total: int) -> bool:
    if is_mapping(value):
        return bool(value) and all(_is_per_row(part, total) for part in value.values())
    is_sized = isinstance(value, list | tuple) or sparse.issparse(value)
    return bool(is_sized or getattr(value, "shape", ())) and n_rows(value) == total


def estimator_router(owner: Any) -> Any:
    """Request the owner's own metadata, and route other fit parameters to its classifier."""
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    mapping = MethodMapping().add(caller="fit", callee="fit")
    return router.add(estimator=owner.estimator, method_mapping=mapping)


def _route_fit_params(
    owner: Any, metadata: Mapping[str, Any], params: dict[str, Any]
) -> dict[str, Any]:
    """The fit parameters for ``owner.estimator``, with the row metadata that it asks for."""
    if get_config()["enable_metadata_routing"]:
        return dict(process_routing(owner, "fit", **given(**metadata), **params).estimator.fit)
    return params | metadata_wanted_by(owner.estimator, metadata)


def metadata_wanted_by(estimator: Any, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Without metadata routing: the row metadata that the estimator's ``fit`` names."""
    # fairlearn's reductions need the groups, but take them among **kwargs.
    is_reduction = type(estimator).__module__.startswith("fairlearn.reductions")
    return {
        name: value
        for name, value in given(**metadata).items()
        if has_fit_parameter(estimator, name) or (is_reduction and name == "sensitive_features")
    }


def _refuse_fit_params(params: dict[str, Any]) -> None:
    """For a classifier that is already fitted."""
    if params:
        raise ValueError(
            f"The classifier is already fitted, so {sorted(params)} would be ignored. The audit "
            "itself takes no sample_weight: pass counts for rows that stand for several people, "
            "or survey_weight for sampling weights."
        )


def weight_caveats(metadata: Mapping[str, Any], params: dict[str, Any]) -> list[Caveat]:
    """Warn if only one of training and the test is weighted. ``params`` are those of training."""
    in_test = metadata.get("survey_weight") is not None
    in_training = any(name.endswith(("sample_weight", "survey_weight")) for name in given(**params))
    if in_training and not in_test:
        text = (
            "sample_weight was not used in the fairness test, which counts every row once. To "
            "weight the test, pass counts or survey_weight."
        )
        return [Caveat(text, FairnessWarning)]
    if in_test and not in_training:
        text = (
            "survey_weight weighted the fairness figures only, not training or cross-validated "
            "scores. To weight training too, pass sample_weight."
        )
        return [Caveat(text)]
    return []
