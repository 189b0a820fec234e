"""What the estimators that repair decisions and scores share."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import (
    RowSet,
    check_alignment,
    n_rows,
    read_feature_columns,
    read_features,
    take_rows,
)
from sklearn_wfair._measure import Plan
from sklearn_wfair._model import (
    GROUPS_REQUEST,
    MetaEstimator,
    ModelInputs,
    Partition,
    check_fitted,
    check_prefit,
    check_sensitive_columns,
    clone_keeping_fitted,
    estimator_router,
    is_pairwise,
    is_prefit,
    is_regression_model,
    model_classes,
    read_model_inputs,
    take_params,
    use_or_train,
)
from sklearn_wfair._options import check_count_or_share
from sklearn_wfair._rendering import Document, ReportableEstimator
from sklearn_wfair._repair._monotone import directions_of_model, read_directions
from sklearn_wfair._repair._plot import RepairDisplay
from sklearn_wfair._repair._proxy_rows import OtherRows
from sklearn_wfair._repair._rule import NO_GROUPS, Rule, only_binary
from sklearn_wfair._repair._sample import CanonicalOrder, bits_of
from sklearn_wfair._repair._settings import RepairSettings, refuse_strata_and_covariates
from sklearn_wfair._sklearn import given, needs_groups
from sklearn_wfair._typing import Array, Ints
from sklearn_wfair.exceptions import FairnessWarning, UndefinedFairnessWarning

# Whether the model reads a column is seen by exchanging its values among this many rows.
_PROBED_ROWS = 1000
# A score that moves by less than this share of the scores' range has only been rounded otherwise.
_NOISE = 1e-6


@dataclass(frozen=True)
class FitInputs:
    """The model and the rows of one ``fit``. Without groups there is only the ``estimator``."""

    estimator: Any
    rows: ModelInputs | None = None
    partition: Partition | None = None
    caveats: list[Caveat] = field(default_factory=list)


class RepairEstimator(ReportableEstimator, MetaEstimator):
    """A subclass has the repair's parameters, and sets ``rule_`` with :meth:`_keep`."""

    _fitted_name = "estimator_"
    _is_repair = True

    __metadata_request__fit = dict.fromkeys(
        ["sensitive_features", "counts", "survey_weight", "clusters"], True
    )
    __metadata_request__predict = GROUPS_REQUEST
    __metadata_request__score = GROUPS_REQUEST

    def to_dict(self) -> dict[str, Any]:
        """Return the rule, its certificate and its figures, as a dict that is ready for JSON."""
        check_is_fitted(self, "estimator_")
        return dict(self.rule_._report())

    def _document(self) -> Document:
        check_is_fitted(self, "estimator_")
        return cast(Document, self.rule_._document())

    def plot(self, *, ax: Any = None) -> RepairDisplay:
        """Draw each group's results before and after the repair, and what the rule changes.

        Draws on ``ax`` if given, as in :meth:`FairRule.plot`. Needs matplotlib.
        """
        return RepairDisplay(self.to_dict()).plot(ax=ax)

    def get_metadata_routing(self) -> Any:
        """Request the row metadata, and route other fit parameters to an unfitted model."""
        return estimator_router(self)

    def __sklearn_clone__(self) -> Any:
        parts = [
            name for name in ("estimator", "group_estimator") if vars(self).get(name) is not None
        ]
        return clone_keeping_fitted(self, parts)

    @property
    def _predict_needs_groups(self) -> bool:
        return bool(self.use_groups) and self.sensitive_columns is None

    def _unfitted_classifier(self) -> Any:
        return self.estimator

    def _settings(self, *, changes_scores: bool) -> RepairSettings:
        check_sensitive_columns(self.sensitive_columns)
        check_prefit(self.prefit)
        check_count_or_share("test_size", self.test_size)
        parameters = self.get_params(deep=False)
        for own in ("estimator", "sensitive_columns", "prefit", "test_size"):
            del parameters[own]
        return RepairSettings.check(changes_scores=changes_scores, **parameters)

    def _read_fit(
        self, X: Any, y: Any, metadata: dict[str, Any], fit_params: Any, settings: RepairSettings
    ) -> FitInputs:
        """Read the rows, and train the model on some of them unless it is fitted."""
        refuse_strata_and_covariates(fit_params)
        are_amounts = is_regression_model(self.estimator)
        inputs = read_model_inputs(X, y, self.sensitive_columns, metadata, are_amounts=are_amounts)
        params = given(**fit_params)
        if inputs is None:
            trained = use_or_train(self, X, y, None, metadata, params, settings.options.seed)
            warn_about([Caveat(NO_GROUPS, UndefinedFairnessWarning)])
            return FitInputs(trained.estimator)
        labels = inputs.rows.labels
        if labels and len(labels.classes) > 2:
            raise only_binary(labels.classes)
        estimator, partition, caveats = self._own_model(X, y, inputs, metadata, params, settings)
        # An audit of these same rows is then known to confirm nothing.
        self._fitted_on_ = RowSet.of(X, inputs.rows.design.counts)
        return FitInputs(estimator, inputs, partition, caveats)

    def _own_model(
        self,
        X: Any,
        y: Any,
        inputs: ModelInputs,
        metadata: dict[str, Any],
        params: dict[str, Any],
        settings: RepairSettings,
    ) -> tuple[Any, Partition | None, list[Caveat]]:
        """A fitted model that nobody else holds, and the rows that trained it if any did."""
        seed = settings.options.seed
        is_fitted = is_prefit(self.estimator, self.prefit)
        columns = [] if is_fitted else read_feature_columns(X)
        if is_fitted or inputs.rows.labels is None or not columns or is_pairwise(self.estimator):
            trained = use_or_train(self, X, y, inputs, metadata, params, seed)
            if not is_fitted:
                return trained.estimator, trained.partition, list(trained.caveats)
            estimator, caveats = _private_copy(trained.estimator)
            return estimator, None, caveats

        # In their canonical order, the same people train the model however they came.
        checks = settings.plan(inputs.rows, inputs.rows.labels.classes).checks
        rows = CanonicalOrder.of(bits_of(X, columns), checks, None).rows
        total = n_rows(X)
        trained = use_or_train(
            self,
            take_rows(X, rows),
            take_rows(y, rows),
            inputs.take(rows),
            take_params(metadata, rows, total),
            take_params(params, rows, total),
            seed,
        )
        assert trained.partition is not None
        return trained.estimator, trained.partition.renumbered(rows), list(trained.caveats)

    def _directions(self, estimator: Any, X: Any, position: int) -> dict[int, int]:
        """Find the monotone columns, toward the class at ``position``."""
        if self.monotonic_cst is not None or vars(self).get("group_estimator") is not None:
            return read_directions(self.monotonic_cst, X)
        own = directions_of_model(estimator, X)
        return {column: each if position else -each for column, each in own.items()}

    def _other_rows(self, proxy_rows: Any, X: Any, plan: Plan) -> OtherRows | None:
        if proxy_rows is None:
            return None
        return OtherRows.read(proxy_rows, X, plan, self.sensitive_columns)

    def _keep(self, estimator: Any, rule: Rule) -> Self:
        """Hold all that ``predict`` needs, so that no later change of a parameter reaches it."""
        self.rule_: Any = rule
        self.certified_ = rule.certified
        self.notes_ = rule.notes
        self._uses_groups_ = bool(self.use_groups and any(card.terms for card in rule._cards))
        self._sensitive_columns_ = self.sensitive_columns
        self.estimator_ = estimator
        return self

    def _new_rows(self, X: Any, sensitive_features: Any) -> tuple[Any, Any]:
        """Give X with the fitted columns, and any groups that the rule needs."""
        # scikit-learn's own check takes as long as a small model does to predict one row.
        if "estimator_" not in vars(self):
            check_is_fitted(self, "estimator_")
        X = self.rule_._card.layout.arranged(X)
        if self._uses_groups_:
            if callable(self._sensitive_columns_):
                sensitive_features = self._sensitive_columns_(X)
            check_alignment(X=X, sensitive_features=sensitive_features)
        return X, sensitive_features


def _private_copy(estimator: Any) -> tuple[Any, list[Caveat]]:
    """A copy, so that refitting the user's model cannot change what was certified."""
    try:
        return copy.deepcopy(estimator), []
    except TypeError as error:  # It holds a connection, a lock or the like.
        text = (
            f"The model cannot be copied ({error}), so the repair shares it with you. If it "
            "is refitted or changed, the certificate no longer holds."
        )
        return estimator, [Caveat(text, FairnessWarning)]


def columns_read(read: Callable[[Any], Array], X: Any, columns: list[int], rows: Ints) -> list[int]:
    """Those of these columns whose values change the score when rows exchange them."""
    if not columns:
        return []
    features = read_features(X)
    rows = rows[:_PROBED_ROWS]
    score = read(take_rows(X, rows))
    found = []
    for column in columns:
        is_exchanged = np.zeros((len(rows), features.n_columns), dtype=bool)
        is_exchanged[:, column] = True
        mixed = features.mix(rows, np.roll(rows, 1), sparse.csr_array(is_exchanged))
        if np.abs(read(mixed) - score).max() > _NOISE * np.ptp(score):
            found.append(column)
    return found


def binary_classes(estimator: Any, inputs: ModelInputs | None) -> list[Any]:
    check_fitted(estimator)
    if not hasattr(estimator, "classes_") or needs_groups(estimator):
        raise ValueError(
            "A repair needs a classifier with classes_ that predicts from X alone; got "
            f"{type(estimator).__name__}."
        )
    if len(estimator.classes_) == 1:
        raise ValueError("The classifier knows only one class, so there is nothing to repair.")
    classes = model_classes(estimator, inputs.rows.labels if inputs else None)
    if len(classes) > 2:
        raise only_binary(classes)
    return classes
