"""Which way the model runs, as keys of the query: `runtime` for compiled code, and `shrunk`.

The query always names the original file. An interpreter and compiled code have different options, so those of the one
that is not chosen wait under `aside`. An uploaded plan is of one way's buffers, and waits under `plans_aside`.
"""

from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode

from engine.facade import COMPILED, Way, kernels_for_library, library_for_kernels
from workbench.dashboard.session.query import Changes, Query
from workbench.dashboard.session.request import OPTION_KEYS, PLAN_FILE
from workbench.dashboard.session.settings import applicable
from workbench.dashboard.session.visit import Visit

OF_ONE_PLAN = ("strategy", PLAN_FILE)
_OF_EVERY_WAY = ("ram", "capacity", "integer_io", "effort", "time_limit", "seed", *OF_ONE_PLAN)
_OF_ONE_RUNTIME = [key for key in (*OPTION_KEYS, "store") if key not in _OF_EVERY_WAY]
_OF_ONE_LIBRARY = ("release", "accept", "operator_bytes", "measured_ram")


def chosen_way(visit: Visit) -> Way:
    if visit.request.get("runtime") == COMPILED:
        return Way.COMPILED
    return Way.SHRUNK if visit.page.shrunk else Way.AS_IT_IS


def request_for(visit: Visit, way: Way) -> dict[str, str]:
    """For the original file under the default strategy. Shrinking starts from that of the model as it is."""
    request = visit.original or visit.request
    if _changes_runtime(visit, way):
        request = _in_other_runtime(visit, way)
        request = applicable(visit.model, request) if visit.model else request
    return {key: text for key, text in request.items() if key not in OF_ONE_PLAN}


def _in_other_runtime(visit: Visit, way: Way) -> Query:
    own = visit.original or visit.request
    aside = {key: text for key, text in parse_qsl(visit.page.aside) if key in _OF_ONE_RUNTIME and key != "runtime"}
    request = {key: text for key, text in own.items() if key not in _OF_ONE_RUNTIME} | aside
    peer_of = kernels_for_library if way is Way.COMPILED else library_for_kernels
    kernels = peer_of(own.get("kernels"), aside.get("kernels"))
    if kernels != aside.get("kernels", peer_of(None)):
        request = {key: text for key, text in request.items() if key not in _OF_ONE_LIBRARY} | {"kernels": kernels}
    return request | {"runtime": COMPILED} if way is Way.COMPILED else request


def changes_to(visit: Visit, way: Way, further: Mapping[str, str] = {}) -> Changes:
    """`further` has options that the way is to have beside the user's."""
    changes: Changes = {**dict.fromkeys(OF_ONE_PLAN), "shrunk": "on" if way is Way.SHRUNK else None}
    if _changes_runtime(visit, way):
        request = _in_other_runtime(visit, way)
        left = {key: visit.query[key] for key in _OF_ONE_RUNTIME if visit.query.get(key) and key != "runtime"}
        changes |= {key: request.get(key) for key in _OF_ONE_RUNTIME if key in request or key in visit.query}
        changes["aside"] = urlencode(left) or None
    return changes | _plans_of(visit, way) | dict(further)


def _plans_of(visit: Visit, way: Way) -> Changes:
    by_way = dict(parse_qsl(visit.page.plans_aside)) | {chosen_way(visit).name: ",".join(visit.uploaded_plans())}
    own = by_way.pop(way.name, None)
    waiting = urlencode({name: tokens for name, tokens in by_way.items() if tokens})
    return {"plans": own or None, "plans_aside": waiting or None}


def _changes_runtime(visit: Visit, way: Way) -> bool:
    return (way is Way.COMPILED) != (chosen_way(visit) is Way.COMPILED)
