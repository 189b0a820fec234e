"""Training, scoring and running each candidate on each fold."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.parallel import delayed
from tqdm import tqdm

from sklearn_wfair._inputs import take_rows
from sklearn_wfair._measure import Check
from sklearn_wfair._model import ModelInputs, ModelRunner, is_pairwise, kernel_columns, with_groups
from sklearn_wfair._sklearn import needs_groups, run_in_order
from sklearn_wfair.model_selection._candidates import configure, search_scorer
from sklearn_wfair.model_selection._pooling import CandidateResult, FoldResult, pool_folds
from sklearn_wfair.model_selection._routing import RoutedParams
from sklearn_wfair.model_selection._selection_bias import MOST_ERROR_TERMS
from sklearn_wfair.model_selection._splits import Split


@dataclass(frozen=True)
class CandidateEvaluator:
    """What all candidates of one search share. ``inputs`` is None if no groups were given."""

    search: Any
    X: Any
    y: Any
    splits: list[Split]
    routed: RoutedParams
    inputs: ModelInputs | None
    checks: list[Check]
    runner: ModelRunner

    def results(
        self, candidates: list[dict[str, Any]], n_jobs: int | None, verbose: int
    ) -> Iterator[CandidateResult]:
        search = self.search
        run = partial(
            _run_fold,
            scorer=search_scorer(search),
            params=self.routed.fold,
            runner=self.runner,
            pos_labels=[check.pos_label for check in self.checks],
            raise_errors=getattr(search, "error_score", None) == "raise",
        )
        test_inputs = [self.inputs and self.inputs.take(split.held_out) for split in self.splits]
        tasks = (
            delayed(run)(configure(search.estimator, candidate), self.X, self.y, split, inputs)
            for candidate in candidates
            for split, inputs in zip(self.splits, test_inputs, strict=True)
        )
        folds = run_in_order(tasks, getattr(search, "n_jobs", None) if n_jobs is None else n_jobs)

        # Each candidate is tested as soon as its folds are in, so that their rows can be freed.
        tested_rows = np.concatenate([split.held_out for split in self.splits])
        checks = [check.take(tested_rows) for check in self.checks]
        keep_errors = len(candidates) > 1 and len(candidates) * len(tested_rows) <= MOST_ERROR_TERMS
        is_quiet = not (verbose or getattr(search, "verbose", 0))
        for _ in tqdm(candidates, desc="Candidates", disable=is_quiet):
            own_folds = list(islice(folds, len(self.splits)))
            yield pool_folds(own_folds, checks, keep_errors=keep_errors)
        # Let the workers' pool wind down in order.
        next(folds, None)

    def constant_score(self) -> float:
        """The score of always predicting the commonest class; NaN if the scorer refuses it."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                run = cross_validate(
                    DummyClassifier(),
                    np.zeros((len(self.y), 1)) if self.search.scoring is None else self.X,
                    self.y,
                    cv=[(split.train, split.scored) for split in self.splits],
                    scoring=self.search.scoring and search_scorer(self.search),
                    params=self.routed.score if self.search.scoring else {},
                    error_score="raise",
                )
        except Exception:  # A user's scorer may read anything from the model.
            return np.nan
        return float(run["test_score"].mean())


def _run_fold(
    estimator: Any,
    X: Any,
    y: Any,
    split: Split,
    inputs: ModelInputs | None,
    *,
    scorer: Any,
    params: dict[str, Any],
    runner: ModelRunner,
    pos_labels: list[Any],
    raise_errors: bool,
) -> FoldResult:
    """Train, score and run the model. Training may fail; a failure to audit is always raised."""
    if inputs is not None and "sensitive_features" not in _scorer_params(scorer, params):
        is_scored = np.isin(split.held_out, split.scored)
        scored = inputs if is_scored.all() else inputs.take(np.flatnonzero(is_scored))
        scorer = _ScorerWithGroups(scorer, scored, runner.seed)
    try:
        run = cross_validate(
            estimator,
            X,
            y,
            cv=[(split.train, split.scored)],
            scoring=scorer,
            params=params,
            return_estimator=True,
            error_score="raise",
        )
    except Exception as error:
        if raise_errors:
            raise
        return FoldResult(error=error)
    outputs = []
    if inputs is not None:
        held_out = take_rows(X, split.held_out)
        if is_pairwise(estimator):
            held_out = kernel_columns(held_out, split.train)
        outputs = runner.run(run["estimator"][0], held_out, inputs, pos_labels)
    return FoldResult(
        float(run["test_score"][0]), run["fit_time"][0], run["score_time"][0], outputs
    )


def _scorer_params(scorer: Any, params: dict[str, Any]) -> set[str]:
    """The parameters that metadata routing would send to the scorer."""
    if not get_config()["enable_metadata_routing"]:
        return set()
    return set(get_routing_for_object(scorer).consumes("score", params))


@dataclass(frozen=True)
class _ScorerWithGroups:
    """A scorer that passes the fold's groups to a model whose ``predict`` needs them."""

    scorer: Any
    inputs: ModelInputs
    seed: int

    def __call__(self, estimator: Any, X: Any, y: Any, **params: Any) -> Any:
        if needs_groups(estimator):
            estimator = with_groups(estimator, self.inputs.rows.sensitive, self.seed)
        return self.scorer(estimator, X, y, **params)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.scorer)
