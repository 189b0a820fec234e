"""How the features that a model sees depend on the columns of X."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import decomposition, feature_selection, preprocessing, random_projection
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from sklearn_wfair._inputs import is_missing
from sklearn_wfair._typing import Array, Bools, Ints
from sklearn_wfair._unmodified import is_unmodified
from sklearn_wfair.distance._rule import Rule
from sklearn_wfair.distance._table import Table

_SCALERS = (
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.MaxAbsScaler,
    preprocessing.RobustScaler,
)
_CURVES = (
    preprocessing.Binarizer,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
)
_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
_PRINCIPAL_COMPONENTS = (decomposition.PCA, decomposition.IncrementalPCA)
_PROJECTIONS = (
    decomposition.FastICA,
    decomposition.TruncatedSVD,
    random_projection.GaussianRandomProjection,
    random_projection.SparseRandomProjection,
)
_SELECTORS = (
    feature_selection.GenericUnivariateSelect,
    feature_selection.RFE,
    feature_selection.RFECV,
    feature_selection.SelectFdr,
    feature_selection.SelectFpr,
    feature_selection.SelectFromModel,
    feature_selection.SelectFwe,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    feature_selection.SequentialFeatureSelector,
    feature_selection.VarianceThreshold,
)


@dataclass
class Trace:
    """What is known of the steps before a model, for as long as missing values stay missing.

    Each feature is a sum of one function of each column that is not ``tangled``. ``slopes``, of
    shape (columns, features), holds that function's slope, or NaN where it is not affine. It is
    None if some step could not be read at all.
    """

    tangled: Bools
    text: Bools
    # Columns that the model treats as categories, with the levels it knows if it says.
    encoded: dict[int, list[Any] | None] = field(default_factory=dict)
    # What an imputer writes in a column's holes, where that is no real value of the column.
    placeholders: dict[int, Any] = field(default_factory=dict)
    slopes: Any = None

    @property
    def used(self) -> Bools:
        """The columns that can affect the model."""
        if self.slopes is None:
            return self.tangled
        reach = np.bincount(self.slopes.indices, minlength=len(self.tangled))
        return np.asarray(self.tangled | (reach > 0))


@dataclass(frozen=True)
class _Features:
    """The features between two steps."""

    slopes: Any
    source: Ints  # the column of X that each one copies unchanged, or -1
    labels: list[str] | None = None

    def select(self, chosen: Ints) -> "_Features":
        return _Features(self.slopes[:, chosen], self.source[chosen])

    def scaled(self, factor: Any) -> "_Features":
        slopes = self.slopes.copy()
        slopes.data *= np.repeat(np.broadcast_to(factor, len(self.source)), np.diff(slopes.indptr))
        return _derived(slopes)


def trace_steps(rule: Rule, table: Table) -> Trace:
    """Follow the columns of X through ``rule.steps``."""
    width = table.n_columns
    # An unknown wrapper may do anything with any column.
    trace = Trace(tangled=np.full(width, not rule.transparent), text=np.zeros(width, dtype=bool))
    start = _Features(sparse.eye_array(width, format="csc"), np.arange(width), table.labels)
    features = _through_all(rule.steps, start, trace)
    if features is not None:
        trace.slopes = features.slopes
        native = getattr(rule.model, "is_categorical_", None)
        if native is not None:
            for column in features.source[native & (features.source >= 0)].tolist():
                trace.encoded.setdefault(column, None)
    return trace


def _derived(slopes: Any) -> _Features:
    return _Features(sparse.csc_array(slopes), np.full(slopes.shape[1], -1))


def _constants(features: _Features, width: int) -> _Features:
    return _derived(sparse.csc_array((features.slopes.shape[0], width)))


def _joined(parts: list[_Features]) -> _Features:
    slopes = sparse.hstack([part.slopes for part in parts], format="csc")
    return _Features(slopes, np.concatenate([part.source for part in parts]))


def _through_all(steps: Any, features: _Features, trace: Trace) -> _Features | None:
    for step in steps:
        result = _through(step, features, trace)
        if result is None:
            trace.tangled[features.slopes.indices] = True
            return None
        features = result
    return features


def _through(step: Any, features: _Features, trace: Trace) -> _Features | None:
    """The features after one step, or None if it cannot be read."""
    if step is None or step == "passthrough":
        return features
    if is_unmodified(step, preprocessing.FunctionTransformer):
        return features if step.func is None else None
    if is_unmodified(step, FrozenEstimator):
        return _through(step.estimator, features, trace)
    if is_unmodified(step, Pipeline):
        return _through_all([inner for _, inner in step.steps], features, trace)
    if is_unmodified(step, ColumnTransformer):
        return _through_column_transformer(step, features, trace)
    if is_unmodified(step, FeatureUnion):
        return _through_union(step, features, trace)
    if is_unmodified(step, *_SCALERS):
        return _curved(features, trace) if getattr(step, "clip", False) else _scaled(step, features)
    if is_unmodified(step, *_CURVES):
        return _curved(features, trace)
    if is_unmodified(step, *_PRINCIPAL_COMPONENTS, *_PROJECTIONS):
        return _projected(step, features)
    if is_unmodified(step, *_SELECTORS):
        return features.select(step.get_support(indices=True))
    if is_unmodified(step, SimpleImputer) and is_missing(step.missing_values):
        return _imputed(step, features, trace)
    if is_unmodified(step, *_ENCODERS):
        return _encoded(step, features, trace)
    if isinstance(step, CountVectorizer | HashingVectorizer):
        trace.text[features.slopes.indices] = True
    return None


def _scaled(scaler: Any, features: _Features) -> _Features:
    scale = np.asarray(1.0 if scaler.scale_ is None else scaler.scale_, dtype=np.float64)
    return features.scaled(scale if isinstance(scaler, preprocessing.MinMaxScaler) else 1 / scale)


def _curved(features: _Features, trace: Trace) -> _Features:
    """After a non-affine function of each feature alone."""
    mixed = np.diff(features.slopes.indptr) > 1
    trace.tangled[features.slopes[:, mixed].indices] = True
    return features.scaled(np.nan)


def _projected(step: Any, features: _Features) -> _Features:
    projected = _derived(features.slopes @ sparse.csc_array(step.components_.T))
    if isinstance(step, _PRINCIPAL_COMPONENTS) and step.whiten:
        spread = np.sqrt(step.explained_variance_)
        # scikit-learn puts the same floor under a component with no variance.
        return projected.scaled(1 / np.maximum(spread, np.finfo(spread.dtype).eps))
    return projected


def _imputed(imputer: Any, features: _Features, trace: Trace) -> _Features:
    names = getattr(imputer, "feature_names_in_", [f"x{i}" for i in range(len(features.source))])
    if imputer.strategy != "most_frequent":
        trace.placeholders.update(zip(features.source.tolist(), imputer.statistics_, strict=True))
    n_indicators = len(imputer.indicator_.features_) if imputer.add_indicator else 0
    outputs = imputer.get_feature_names_out()
    kept = _positions(names, outputs[: len(outputs) - n_indicators])
    return _joined([features.select(kept), _constants(features, n_indicators)])


def _encoded(encoder: Any, features: _Features, trace: Trace) -> _Features | None:
    for column, categories in zip(features.source.tolist(), encoder.categories_, strict=True):
        if column >= 0:
            levels = [level for level in categories.tolist() if not is_missing(level)]
            earlier = trace.encoded.get(column)
            trace.encoded[column] = [v for v in levels if earlier is None or v in earlier]
    widths = np.ones(len(features.source), dtype=np.intp)
    if isinstance(encoder, preprocessing.OneHotEncoder):
        widths = np.array([len(categories) for categories in encoder.categories_])
        for i, rare in enumerate(getattr(encoder, "infrequent_categories_", ())):
            widths[i] -= 0 if rare is None else len(rare) - 1
        if encoder.drop_idx_ is not None:
            widths -= np.array([index is not None for index in encoder.drop_idx_])
    if widths.sum() != len(encoder.get_feature_names_out()):
        return None
    return _curved(features, trace).select(np.repeat(np.arange(len(widths)), widths))


def _weighted(parent: Any, name: str, features: _Features) -> _Features:
    weight = (parent.transformer_weights or {}).get(name)
    return features if weight is None else features.scaled(weight)


def _through_union(union: Any, features: _Features, trace: Trace) -> _Features | None:
    parts = []
    for name, branch in union.transformer_list:
        if branch != "drop":
            part = _through(branch, features, trace)
            if part is None:
                return None
            parts.append(_weighted(union, name, part))
    return _joined(parts)


def _through_column_transformer(step: Any, features: _Features, trace: Trace) -> _Features:
    fitted_names = getattr(step, "feature_names_in_", None)
    parts = [_constants(features, 0)]
    remaining = np.ones(step.n_features_in_, dtype=bool)
    for name, branch, key in step.transformers_:
        if name == "remainder":
            chosen: Ints = np.flatnonzero(remaining)
        else:
            chosen = _resolve_key(key, fitted_names, step.n_features_in_)
            remaining[chosen] = False
        output = step.output_indices_[name]
        if output.stop == output.start:
            continue
        if fitted_names is not None and features.labels is not None:
            # A frame's columns are picked by name, so may have come in another order.
            chosen = _positions(features.labels, fitted_names[chosen])
        part = _through_all([branch], features.select(chosen), trace)
        parts.append(
            _weighted(step, name, part or _constants(features, output.stop - output.start))
        )
    return _joined(parts)


def _positions(names: Any, wanted: Any) -> Ints:
    position = {name: i for i, name in enumerate(names)}
    return np.array([position[name] for name in wanted], dtype=np.intp)


def _resolve_key(key: Any, names: Array | None, width: int) -> Ints:
    """The positions that a ColumnTransformer's column specifier stands for."""
    everything = np.arange(width)
    if isinstance(key, slice):
        start, stop = key.start, key.stop
        if isinstance(start, str) or isinstance(stop, str):
            # Slices of names include their end.
            start = None if start is None else _positions(names, [start])[0]
            stop = None if stop is None else _positions(names, [stop])[0] + 1
        return everything[start : stop : key.step]
    listed = np.atleast_1d(key).tolist()
    if listed and isinstance(listed[0], str):
        return _positions(names, listed)
    return np.asarray(everything[listed])
