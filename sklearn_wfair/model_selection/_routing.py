"""Which of ``FairSearchCV.fit``'s parameters go where, with metadata routing on or off."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from sklearn_wfair._inputs import GroupProbabilities, is_mapping, read_columns
from sklearn_wfair._model import metadata_wanted_by
from sklearn_wfair._sklearn import given
from sklearn_wfair.model_selection._candidates import search_scorer


@dataclass(frozen=True)
class RoutedParams:
    """Keyword arguments for the splitter, the estimator, the scorer and the wrapped search."""

    split: dict[str, Any]
    fit: dict[str, Any]
    score: dict[str, Any]
    search: dict[str, Any]


def search_router(owner: Any, splitter: Any) -> Any:
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    for name, callee, consumer in (
        ("estimator", "fit", owner.search.estimator),
        ("scorer", "score", search_scorer(owner.search)),
        ("splitter", "split", splitter),
        ("search", "fit", owner.search),
    ):
        mapping = MethodMapping().add(caller="fit", callee=callee)
        router.add(**{name: consumer}, method_mapping=mapping)
    return router


def route(owner: Any, metadata: Mapping[str, Any], params: dict[str, Any]) -> RoutedParams:
    search = owner.search
    metadata = {name: _splittable(value, name) for name, value in metadata.items()}
    if not get_config()["enable_metadata_routing"]:
        params = params | metadata_wanted_by(search.estimator, metadata)
        fit = {name: value for name, value in params.items() if name != "groups"}
        split = {"groups": params.get("groups")}
        score = given(sample_weight=params.get("sample_weight"))
        return RoutedParams(split, fit, score, search=params)

    passed = given(**metadata | params)
    routed = process_routing(owner, "fit", **passed)
    # The search routes for itself, so it needs what it consumes under the original names.
    consumed = get_routing_for_object(search).consumes("fit", passed)
    return RoutedParams(
        split=routed.splitter.split,
        fit=routed.estimator.fit,
        score=routed.scorer.score,
        search={name: passed[name] for name in consumed},
    )


def _splittable(value: Any, argument: str) -> Any:
    """A dict of columns as a structured array, since cross-validation does not split a dict."""
    if not is_mapping(value) or any(isinstance(v, GroupProbabilities) for v in value.values()):
        return value
    columns = read_columns(value, argument)
    fields = np.empty(len(columns[0].values), [(str(column.name), object) for column in columns])
    for column in columns:
        fields[str(column.name)] = column.values
    return fields
