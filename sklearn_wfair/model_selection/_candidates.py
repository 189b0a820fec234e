"""What a wrapped search would try, and how it would score it."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)

from sklearn_wfair._model import train_on
from sklearn_wfair._typing import Ints


def check_search(search: Any) -> None:
    if not all(hasattr(search, name) for name in ("estimator", "cv", "scoring", "fit")):
        raise TypeError(
            "search must be a GridSearchCV, RandomizedSearchCV or halving search; got "
            f"{type(search).__name__}."
        )


def search_scorer(search: Any) -> Any:
    return check_scoring(search.estimator, ranking_scoring(search))


def ranking_scoring(search: Any) -> Any:
    """The one scoring by which the search ranks its candidates."""
    scoring = search.scoring
    if not isinstance(scoring, list | tuple | set | dict):
        return scoring
    if not (isinstance(search.refit, str) and search.refit in scoring):
        raise ValueError(
            "With several metrics, the search's refit must name the one to rank by; got "
            f"refit={search.refit!r}."
        )
    return scoring[search.refit] if isinstance(scoring, dict) else search.refit


def scoring_name(search: Any) -> str:
    scoring = ranking_scoring(search)
    if scoring is None:
        return "the estimator's own score"
    return str(getattr(scoring, "__name__", scoring))


def list_candidates(
    search: Any, X: Any, y: Any, params: dict[str, Any], rows: Ints
) -> list[dict[str, Any]]:
    """Each distinct candidate's parameters. Only a search that adapts has to be run for this."""
    if type(search) is GridSearchCV:
        return list(ParameterGrid(search.param_grid))
    if type(search) is RandomizedSearchCV:
        drawn = ParameterSampler(
            search.param_distributions, search.n_iter, random_state=search.random_state
        )
        return list(drawn)
    run = train_on(clone(search).set_params(refit=False), X, y, params, rows)
    # From scikit-learn 1.10, a halving search's cv_results_ holds only its last round.
    results = getattr(run, "all_cv_results_", run.cv_results_)
    tried: list[dict[str, Any]] = list(results["params"])
    if "iter" not in results:
        return tried
    # A halving search tries everything in its first round. Compare all at its last budget.
    budget = {name: value for name, value in tried[-1].items() if name == search.resource}
    return [tried[row] | budget for row in np.flatnonzero(np.equal(results["iter"], 0))]


def configure(estimator: Any, candidate: dict[str, Any]) -> Any:
    # The parameters may be estimators themselves, which fitting must not touch.
    return clone(estimator).set_params(**clone(candidate, safe=False))
