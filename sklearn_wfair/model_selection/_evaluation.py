"""Training, scoring and running a candidate on some of the rows."""

from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inputs import n_rows, take_rows
from sklearn_wfair._measure import CutoffOption, Decider, ModelPredictions, Options, Outputs, Wanted
from sklearn_wfair._model import ModelInputs, take_params, train_on
from sklearn_wfair._sklearn import given
from sklearn_wfair._typing import Ints
from sklearn_wfair.distance import Cost
from sklearn_wfair.exceptions import FairnessWarning
from sklearn_wfair.model_selection._candidates import configure, ranking_scoring, search_scorer
from sklearn_wfair.model_selection._routing import RoutedParams
from sklearn_wfair.model_selection._splits import Split

# The scorings that rate a constant model without a warning. None is the estimator's accuracy.
_DEFINED_FOR_CONSTANT = (
    None,
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "f1",
    "f1_macro",
    "f1_micro",
    "f1_weighted",
    "matthews_corrcoef",
    "neg_brier_score",
    "neg_log_loss",
    "roc_auc",
)

_UNWEIGHTED = Caveat(
    "The search's scoring takes no sample_weight, so the candidates' scores are unweighted.",
    FairnessWarning,
)


@dataclass(frozen=True)
class FoldResult:
    """One trained model's score, times, and outputs for each check; or why it was not trained."""

    score: float = np.nan
    fit_time: float = np.nan
    score_time: float = np.nan
    outputs: list[Outputs] = field(default_factory=list)
    caveats: tuple[Caveat, ...] = ()
    error: Exception | None = None


@dataclass(frozen=True)
class CandidateRunner:
    """What all candidates of one search share. ``inputs`` is None if no groups were given."""

    search: Any
    X: Any
    y: Any
    classes: list[Any]
    routed: RoutedParams
    inputs: ModelInputs | None
    options: Options
    wanted: list[Wanted]
    cost: Cost

    def train(self, candidate: dict[str, Any], rows: Ints) -> Decider:
        """Train a candidate. A cut-off for a volume is found on the same rows."""
        estimator = configure(self.search.estimator, candidate)
        model = train_on(estimator, self.X, self.y, self.routed.fit, rows)
        if not self.options.has_cutoff:
            return Decider(model, None, None)
        pos_label, cutoff = next(each for each in self.wanted if each[1] is not None)
        assert cutoff is not None
        rows = rows if cutoff.depends_on_rows else rows[:1]
        return Decider.of(model, self._predictions(model, rows).decisions(pos_label, cutoff))

    def outputs(self, trained: Decider, rows: Ints, cost: Cost | None = None) -> list[Outputs]:
        """What each check needs of a trained candidate on these rows."""
        if not self.wanted:
            return []
        predictions = self._predictions(trained.estimator, rows, cost)
        found = CutoffOption(trained.threshold)
        return [
            predictions.outputs(pos_label, None if cutoff is None else found)
            for pos_label, cutoff in self.wanted
        ]

    def run_fold(self, candidate: dict[str, Any], split: Split) -> FoldResult:
        """Training and scoring may fail. A failure to audit is always raised."""
        started = perf_counter()
        try:
            trained = self.train(candidate, split.train)
            fit_time = perf_counter() - started
            score, caveats = self._score(trained, split.scored)
        except Exception as error:
            if getattr(self.search, "error_score", None) == "raise":
                raise
            return FoldResult(error=error)
        score_time = perf_counter() - started - fit_time
        outputs = self.outputs(trained, split.held_out, self.cost)
        return FoldResult(score, fit_time, score_time, outputs, caveats)

    def constant_score(self, splits: list[Split]) -> float:
        """The score of always predicting the commonest class; NaN where that may be undefined."""
        scoring = ranking_scoring(self.search)
        if scoring not in _DEFINED_FOR_CONSTANT:
            return np.nan
        scorer = get_scorer(scoring or "accuracy")
        y = np.ravel(self.y)
        weight = self.routed.score.get("sample_weight")
        scores = []
        for split in splits:
            rows = split.scored
            if len(np.unique(y[rows])) < len(self.classes):
                return np.nan
            constant = DummyClassifier().fit(split.train[:, None], y[split.train])
            with config_context(enable_metadata_routing=False):
                params = take_params(given(sample_weight=weight), rows, len(y))
                scores.append(scorer(constant, rows[:, None], y[rows], **params))
        return float(np.mean(scores))

    def _predictions(self, model: Any, rows: Ints, cost: Cost | None = None) -> ModelPredictions:
        assert self.inputs is not None
        X = take_rows(self.X, rows)
        inputs = self.inputs.take(rows)
        return ModelPredictions(model, X, inputs, self.options, cost=cost, was_trained_here=True)

    def _score(self, trained: Decider, rows: Ints) -> tuple[float, tuple[Caveat, ...]]:
        params = take_params(self.routed.score, rows, n_rows(self.X))
        model = trained.estimator
        passes_groups = "sensitive_features" in params and trained.threshold is None
        if self.inputs is not None and not passes_groups:
            groups = [column.take(rows) for column in self.inputs.rows.sensitive]
            model = trained.view(groups, self.options.seed, self.classes)

        scorer = search_scorer(self.search)
        arguments = model, take_rows(self.X, rows), take_rows(self.y, rows)
        try:
            return float(scorer(*arguments, **params)), ()
        except TypeError as error:
            # Nothing public says whether a scorer takes weights. GridSearchCV goes on without them.
            if get_config()["enable_metadata_routing"] or "sample_weight" not in str(error):
                raise
        return float(scorer(*arguments)), (_UNWEIGHTED,)
