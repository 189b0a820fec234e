"""Training a classifier on some rows, so that it can be audited on the others."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import OMIT_ADVICE, Labels, is_mapping, n_rows, read_labels, take_rows
from sklearn_wfair._typing import Ints
from sklearn_wfair._wrappers import given
from sklearn_wfair.exceptions import FairnessWarning

_FEWEST_TO_STRATIFY = 4


def training_labels(y: Any, nan_policy: str) -> tuple[Any, Labels]:
    """The target in a form that a classifier takes, and its codes."""
    if y is None:
        raise ValueError("Training a classifier requires y to be passed, but the target y is None.")
    labels = read_labels(y, "y")
    if nan_policy == "raise":
        labels.refuse_missing(f" Training needs them.{OMIT_ADVICE}")
    if labels.missing.any():
        # Missing values cost labels their dtype. Those rows get any label, and are never used.
        return labels.values, labels
    # As scikit-learn's classifiers do, flatten a column of labels with a warning.
    return (y if len(getattr(y, "shape", ())) == 1 else column_or_1d(y, warn=True)), labels


def hold_out(
    labels: Labels, clusters: Ints | None, test_size: float, seed: int
) -> tuple[Ints, Ints]:
    """The rows to train on, which all have labels, and the rows to hold out."""
    if clusters is None:
        is_common = np.unique(labels.codes, return_counts=True)[1].min() >= _FEWEST_TO_STRATIFY
        parts = train_test_split(
            np.arange(len(labels.codes)),
            test_size=test_size,
            stratify=labels.codes if is_common else None,
            random_state=seed,
        )
        train, held_out = map(np.sort, parts)
    else:
        train, held_out = _split_by_cluster(clusters, test_size, seed)
    return train[~labels.missing[train]], held_out


def in_order_of_appearance(clusters: Ints) -> Ints:
    """Cluster codes that do not depend on how the ids were spelled or stored."""
    _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[codes])


def _split_by_cluster(clusters: Ints, test_size: float, seed: int) -> tuple[Ints, Ints]:
    """Hold out whole clusters, in random order, until they have about ``test_size`` of the rows."""
    clusters = in_order_of_appearance(clusters)
    sizes = np.bincount(clusters)
    if len(sizes) < 2:
        raise ValueError("All rows are in one cluster, so none can be held out from training.")
    order = np.random.default_rng(seed).permutation(len(sizes))
    wanted = test_size * len(clusters) if test_size < 1 else test_size
    n_held_out = 1 + np.abs(np.cumsum(sizes[order])[:-1] - wanted).argmin()
    is_held_out = np.isin(clusters, order[:n_held_out])
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def is_pairwise(estimator: Any) -> bool:
    """Whether X is a square matrix of kernels or distances between rows."""
    return hasattr(estimator, "__sklearn_tags__") and bool(get_tags(estimator).input_tags.pairwise)


def train_on(estimator: Any, X: Any, y: Any, params: dict[str, Any], rows: Ints) -> Any:
    """A clone trained on these rows. With a precomputed kernel, it still takes all columns."""
    total = n_rows(X)
    if len(rows) == total:
        return clone(estimator).fit(X, y, **params)
    params = {
        name: take_rows(value, rows) if _is_per_row(value, total) else value
        for name, value in params.items()
    }
    X, y = take_rows(X, rows), take_rows(y, rows)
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


def route_fit_params(
    owner: Any, metadata: dict[str, Any], params: dict[str, Any]
) -> dict[str, Any]:
    """The fit parameters for ``owner.estimator``, with the row metadata that it asks for."""
    if get_config()["enable_metadata_routing"]:
        return dict(process_routing(owner, "fit", **given(**metadata), **params).estimator.fit)
    return params | metadata_wanted_by(owner.estimator, metadata)


def metadata_wanted_by(estimator: Any, metadata: dict[str, Any]) -> dict[str, Any]:
    """Without metadata routing: the row metadata that the estimator's ``fit`` names."""
    # fairlearn's reductions need the groups, but take them among **kwargs.
    is_reduction = type(estimator).__module__.startswith("fairlearn.reductions")
    return {
        name: value
        for name, value in given(**metadata).items()
        if has_fit_parameter(estimator, name) or (is_reduction and name == "sensitive_features")
    }


def refuse_fit_params(params: dict[str, Any]) -> None:
    """For a classifier that is already fitted."""
    if params:
        raise ValueError(
            f"The classifier is already fitted, so {sorted(params)} would be ignored. The audit "
            "itself takes no sample_weight: pass counts for rows that stand for several people, "
            "or survey_weight for sampling weights."
        )


def weight_caveats(metadata: dict[str, Any], params: dict[str, Any]) -> list[Caveat]:
    """Warn if only one of training and the test is weighted. ``params`` are those of training."""
    in_test = [name for name in ("counts", "survey_weight") if metadata.get(name) is not None]
    in_training = any(name.endswith(("sample_weight", *in_test)) for name in given(**params))
    if in_training and not in_test:
        text = (
            "sample_weight was not used in the fairness test, which counts every row once. To "
            "weight the test, pass counts or survey_weight."
        )
        return [Caveat(text, FairnessWarning)]
    if in_test and not in_training:
        text = (
            f"{' and '.join(in_test)} weighted the fairness test only: training counted every row "
            "once. To weight training too, pass sample_weight."
        )
        return [Caveat(text)]
    return []
