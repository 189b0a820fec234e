"""Which of ``FairSearchCV.fit``'s parameters go where, with metadata routing on or off."""

from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from sklearn_wfair.model_selection._candidates import search_scorer


@dataclass(frozen=True)
class Routed:
    """Keyword arguments for the splitter, ``cross_validate``, the wrapped search and the refit."""

    split: dict[str, Any]
    fold: dict[str, Any]
    search: dict[str, Any]
    fit: dict[str, Any]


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


def route(owner: Any, groups: dict[str, Any], params: dict[str, Any]) -> Routed:
    if not get_config()["enable_metadata_routing"]:
        fit = {name: value for name, value in params.items() if name != "groups"}
        return Routed({"groups": params.get("groups")}, fit, params, fit)

    given = {name: value for name, value in (groups | params).items() if value is not None}
    routed = process_routing(owner, "fit", **given)

    # These two route for themselves, so they need what they consume under its original name.
    def consumed_by(*consumers: tuple[Any, str]) -> dict[str, Any]:
        wanted = [get_routing_for_object(each).consumes(how, given) for each, how in consumers]
        return {name: given[name] for name in set().union(*wanted)}

    search = owner.search
    return Routed(
        split=routed.splitter.split,
        fold=consumed_by((search.estimator, "fit"), (search_scorer(search), "score")),
        search=consumed_by((search, "fit")),
        fit=routed.estimator.fit,
    )
