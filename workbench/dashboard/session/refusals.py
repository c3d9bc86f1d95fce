"""Which field holds a value that cannot be used, and what is planned without it."""

import threading
from collections.abc import Collection
from dataclasses import fields, replace

import engine
from engine import InputError
from engine.facade import PlanOrigin, Search, Shrinking, planning_freely
from workbench.dashboard.session.errors import label_of, message_for
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import (
    BUDGETS,
    OPTION_KEYS,
    SIZE_PREFIXES,
    lines,
    origin_in,
    read_options,
    sizes_in,
)
from workbench.dashboard.session.server_state import ServerState

Refused = dict[str, str]  # by key, why its value cannot be used

# Without these, a plan still keeps all rules that the user stated, and its figure means the same.
_LEAVING_THE_VERDICT = {"measure", *(field.name for part in (Search, Shrinking) for field in fields(part))}
_PROBING_STRATEGY = "greedy"


def bars_verdict(refused: Collection[str]) -> bool:
    return not _LEAVING_THE_VERDICT.issuperset(refused)


def without(request: Query, refused: Collection[str], sizes: Query) -> dict[str, str]:
    """`sizes` are the last that gave a plan. Unless the rest is the whole question, nothing is judged."""
    rest = {key: text for key, text in request.items() if key not in refused}
    if any(key.startswith(SIZE_PREFIXES) for key in refused):
        rest = {key: text for key, text in rest.items() if not key.startswith(SIZE_PREFIXES)} | dict(sizes)
    if bars_verdict(refused):
        rest = {key: text for key, text in rest.items() if key not in BUDGETS}
        if "pools" in rest:
            rest["pools"] = "\n".join(line.partition("=")[0] for line in lines(rest["pools"]))
        if origin_in(rest) is not PlanOrigin.MADE and bars_verdict(set(refused) - set(BUDGETS)):
            del rest["strategy"]
    return rest


def said_at_field(error: InputError) -> str:
    return message_for(error).removeprefix(f"{error.file}: ")


def unreadable(request: Query) -> Refused:
    """The options that are wrong whatever the model."""
    refused: Refused = {}
    keys = [key for key in OPTION_KEYS if key in request]
    while error := _unread(request, keys):
        alone = (key for key in keys if str(_unread(request, [key])) == str(error))
        key = error.option if error.option in keys else next(alone, keys[-1])
        refused[key] = said_at_field(error)
        keys.remove(key)
    return refused


def _unread(request: Query, keys: Collection[str]) -> InputError | None:
    try:
        read_options(request, keys)
    except InputError as error:
        return error
    return None


def cause_of(state: ServerState, request: Query, error: InputError) -> Refused:
    """The option that kept the engine from a plan, if any did. Where the error names none, each is left out in turn."""
    keys = [key for key in reversed(OPTION_KEYS) if key in request and key not in (*BUDGETS, "measure")]
    if error.option in keys:
        return {error.option: said_at_field(error)}
    suspects = [key for key in keys if key not in _LEAVING_THE_VERDICT]
    plain = {key: text for key, text in request.items() if key in suspects or key not in OPTION_KEYS}
    if (failure := _probe(state, plain)) is None:
        remedy = error.remedy and error.remedy.option
        is_of_the_upload = origin_in(request) is PlanOrigin.SUPPLIED
        found = [] if is_of_the_upload else [key for key in (remedy, "strategy") if key in keys]
        return {found[0]: said_at_field(error)} if found else {}
    changed = []
    for key in suspects:
        rest = {other: text for other, text in plain.items() if other != key}
        if not _unread(rest, OPTION_KEYS):
            if (next_failure := _probe(state, rest)) is None:
                return {key: failure}
            changed += [key] if next_failure != failure else []
    return dict.fromkeys(changed[:1], failure)


def _probe(state: ServerState, request: Query) -> str | None:
    """Why the quickest plan cannot be made."""
    at_once = threading.Event()
    at_once.set()
    try:
        with state.files.called_by_name():
            options = replace(state.options(request), strategy=_PROBING_STRATEGY)
            model = state.model(request)
            engine.plan(model, planning_freely(model, options), stop=at_once)
    except InputError as error:
        return said_at_field(error)
    return None


def named_sizes(request: Query, error: InputError) -> Refused:
    """The sizes that the error is about, as far as it says so."""
    message = said_at_field(error)
    start = message.removeprefix(f"{label_of(error.option)} ") if error.option else message
    return {key: message for key in sizes_in(request) if start.startswith(f"{key.partition('.')[2]}: ")}


def changed_sizes(request: Query, sizes: Query, error: InputError) -> Refused:
    """Those that differ from `sizes`, which gave a plan."""
    changed = {key: text for key, text in sizes_in(request).items() if sizes.get(key) != text}
    return named_sizes(changed, error) or dict.fromkeys(changed, said_at_field(error))
