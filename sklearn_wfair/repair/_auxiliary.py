"""Second models that predict a row's group, or its label, from X."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from sklearn_wfair._caveats import listing
from sklearn_wfair._inputs import Grouping, is_missing, plain_name, read_features, take_rows
from sklearn_wfair._model import is_prefit
from sklearn_wfair._typing import Floats, Ints
from sklearn_wfair.distance import protective_copy

# Histogram boosting takes fewer than 255 categories. Rarer ones count as missing.
_MOST_CATEGORIES = 200
# More rows than this would make the second model slower, but hardly better.
_MOST_ROWS = 100_000


class _NumericCodes(TransformerMixin, BaseEstimator):
    """Any X with columns, as a matrix of numbers and category codes."""

    def fit(self, X: Any, y: Any = None) -> Self:
        features = read_features(X)
        self.codes_: dict[int, dict[Any, int]] = {}
        for column in np.flatnonzero(~features.is_numeric).tolist():
            levels, codes = features.levels(column)
            commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CATEGORIES]
            kept = [levels[code] for code in commonest if not is_missing(levels[code])]
            self.codes_[column] = {level: code for code, level in enumerate(kept)}
        return self

    def transform(self, X: Any) -> Floats:
        features = read_features(X)
        matrix = np.empty((features.n_rows, features.n_columns))
        numeric = np.setdiff1d(np.arange(features.n_columns), list(self.codes_)).astype(np.intp)
        matrix[:, numeric] = features.numbers(np.arange(features.n_rows), numeric)
        for column, known in self.codes_.items():
            levels, codes = features.levels(column)
            matrix[:, column] = np.array([known.get(level, np.nan) for level in levels])[codes]
        return matrix


def _default_model(X: Any, seed: int) -> Any:
    if sparse.issparse(X):
        return make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=200))
    features = read_features(X)
    if not features.n_columns:
        raise ValueError(
            "The default group_estimator needs an X with rows and columns. Pass one that takes "
            "this X, such as a pipeline with a text vectorizer."
        )
    boosting = HistGradientBoostingClassifier(
        max_iter=40,
        learning_rate=0.2,
        max_leaf_nodes=12,
        l2_regularization=1.0,
        categorical_features=~features.is_numeric,
        early_stopping=False,
        random_state=seed,
    )
    return make_pipeline(_NumericCodes(), boosting)


@dataclass(frozen=True)
class ProbabilityModel:
    """A fitted classifier, and for each of ``n_classes`` codes its column of ``predict_proba``."""

    estimator: Any
    codes: Ints
    columns: Ints
    n_classes: int

    @classmethod
    def train(
        cls, template: Any, X: Any, target: Grouping, rows: Ints, mass: Floats | None, seed: int
    ) -> Self:
        """Predict ``target`` from these rows of X. A fitted ``template`` is used as it is."""
        if template is not None and is_prefit(template, "auto"):
            return cls._of_fitted(template, target)
        known = target.codes[rows] >= 0
        rows, mass = rows[known], None if mass is None else mass[known]
        rng = np.random.default_rng(seed)
        if mass is not None:
            # Sampling by weight works for any estimator, unlike sample_weight.
            n_rows = int(np.clip(mass.sum() if mass.min() >= 1 else 0, 2 * len(rows), _MOST_ROWS))
            rows = rng.choice(rows, n_rows, p=mass / mass.sum())
        elif len(rows) > _MOST_ROWS:
            rows = rng.choice(rows, _MOST_ROWS, replace=False)
        codes, labels = np.unique(target.codes[rows], return_inverse=True)
        estimator = None
        if len(codes) > 1:
            estimator = _default_model(X, seed) if template is None else clone(template)
            with warnings.catch_warnings():
                if template is None:  # A rough model costs accuracy, but never the guarantee.
                    warnings.simplefilter("ignore", ConvergenceWarning)
                estimator.fit(take_rows(X, rows), labels)
        return cls(estimator, codes, np.arange(len(codes)), len(target.names))

    @classmethod
    def _of_fitted(cls, estimator: Any, target: Grouping) -> Self:
        classes = np.asarray(estimator.classes_).tolist()
        if unknown := [plain_name(name) for name in target.names if name not in classes]:
            raise ValueError(
                f"The fitted group_estimator predicts {classes}, which lacks the group(s) "
                f"{listing(unknown)}. Pass an unfitted one, to be trained for each grouping."
            )
        columns = np.array([classes.index(name) for name in target.names])
        return cls(estimator, np.arange(len(columns)), columns, len(columns))

    def probabilities(self, X: Any, n_rows: int) -> Floats:
        """Shape (rows, classes). A class that the model never saw has probability 0."""
        found = np.zeros((n_rows, self.n_classes))
        if self.estimator is None:
            found[:, self.codes] = 1
        else:
            probability = np.asarray(self.estimator.predict_proba(protective_copy(X)))
            found[:, self.codes] = probability[:, self.columns]
        return found
