"""What to plan: the strategy, the budget and the options; and which space, batch and subgraph to look at."""

from dash import html
from dash.development.base_component import Component

from engine import Options
from engine.facade import STRATEGIES, TARGETS, format_size
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import FIELDS, SIZE_PREFIXES
from workbench.dashboard.views.status import size_field
from workbench.dashboard.views.widgets import (
    Child,
    action,
    choices,
    lines_field,
    menu,
    select,
    slot,
    switch,
    text_field,
    upload,
)

_LEVERS = {
    "reorder": "Run the nodes in the legal order with the least peak",
    "in_place": "Allow views, and operators that overwrite their input",
}
_TEXT_HINTS = {
    "capacity": "space main alone",
    "align": "as the target",
    "arena_limit": "as the target",
    "time_limit": "seconds",
    "effort": "1",
    "seed": "0",
    "measured_ram": "the file’s arena",
    "accept": "such as ndebug",
    "session": "no-memory-pattern",
}
_LINES_HINTS = {
    "pools": "fastest first:\nsram=256KiB",
    "space_capacities": "space=size",
    "pins": "tensor=offset\ntensor=pool",
    "keep": "tensors that share nothing, one a line",
    "external": "inputs, outputs, or names of some: the caller holds them",
    "state": "output=input of the next run",
    "in_place_ops": "Op=view, elementwise, concat or none",
    "operator_bytes": "Op=persistent+scratch",
}
_OPTION_KEYS = ("target", "store", "release", "measure", *_LEVERS, *_TEXT_HINTS, *_LINES_HINTS)


def toolbar(request: Query, current: CurrentPlan | None) -> Component:
    strategy = html.Div([html.Span("Strategy"), slot("strategies", _strategies(request, current))], className="field")
    budget = text_field(FIELDS["ram"].label, "ram", request.get("ram", ""), "such as 256KiB")
    parts = [
        strategy,
        slot("kernels", current and _kernels(current)),
        slot("budget", budget),
        slot("options", _options_menu(request, current)),
    ]
    return html.Div(parts, className="toolbar")


def _strategies(request: Query, current: CurrentPlan | None) -> Component:
    hints = {name: strategy.summary for name, strategy in STRATEGIES.items()}
    chosen = request.get("strategy", Options().strategy)
    if chosen == "stored" or (current and current.plan.model.stored):
        hints["stored"] = "The offsets that the file itself holds"
    if "given" in request:
        hints["given"] = "The plan that you uploaded"
    return choices("Strategy", "strategy", {name: name.replace("given", "uploaded") for name in hints}, chosen, hints)


def _kernels(current: CurrentPlan) -> Component | None:
    libraries = current.plan.runtime.libraries
    chosen = current.plan.options.kernels or next(iter(libraries), "")
    others = {name: {"release": "", "measured_ram": ""} for name in libraries if name != chosen}
    return select(FIELDS["kernels"].label, "kernels", libraries, chosen, others) if libraries else None


def _release(request: Query, current: CurrentPlan | None) -> Component | None:
    releases = current.plan.runtime.releases(current.plan.options.kernels) if current else {}
    chosen = request.get("release", "")
    offered = {"": "any known", **releases, **({chosen: releases.get(chosen, chosen)} if chosen else {})}
    return select(FIELDS["release"].label, "release", offered, chosen) if len(offered) > 1 else None


def _options_menu(request: Query, current: CurrentPlan | None) -> Component:
    targets = {"": "as the file"} | {name: name for name in TARGETS}
    fields = [
        *(size_field(key, request) for key in sorted(request) if key.startswith(SIZE_PREFIXES)),
        select("Target", "target", targets, request.get("target", "")),
        _release(request, current),
        *(text_field(FIELDS[key].label, key, request.get(key, ""), hint) for key, hint in _TEXT_HINTS.items()),
    ]
    lists = [lines_field(FIELDS[key].label, key, request.get(key, ""), hint) for key, hint in _LINES_HINTS.items()]
    drop = action(f"Drop {current.store_file}" if current else "Drop the store", {"store": None})
    changed = sum(key in request for key in _OPTION_KEYS)
    buttons = [
        drop if "store" in request else upload("Variable store…", "store"),
        action("Reset", dict.fromkeys(_OPTION_KEYS) if changed else None),
        html.Button("Apply", type="submit", className="button primary"),
    ]
    rows = [
        html.Div(fields, className="fields"),
        html.Div(lists, className="fields wide"),
        slot("option-buttons", buttons, "tools"),
    ]
    levers = [switch(FIELDS[key].label, key, key in request, hint) for key, hint in _LEVERS.items()]
    if "measure" in request or (current and current.plan.runtime.can_measure):
        hint = "Run the model in a fresh process, and judge by what that takes"
        levers.append(switch(FIELDS["measure"].label, "measure", "measure" in request, hint))
    body = html.Div([*levers, html.Form(rows)], className="popover options")
    return menu(f"Options ({changed})" if changed else "Options", body)


def filters(scene: Scene, with_zoom: bool) -> Component:
    """Only the choices that this plan gives. The zoom holds on every page, so each needs a way out of it."""
    index, chosen = scene.index, scene.excerpt.filter
    show_all = action("Zoomed in: show all", {"steps": None, "bytes": None}, key="0")
    fields: list[Child] = [show_all] if with_zoom and scene.is_zoomed else []
    if len(index.space_names) > 1:
        spaces = {name: f"{name} ({format_size(scene.plan.spaces[name].peak)})" for name in index.space_names}
        fields.append(select("Space", "space", spaces, scene.space.name))
    for label, names, own in (("Batch", index.batches, chosen.batch), ("Subgraph", index.subgraphs, chosen.subgraph)):
        if names:
            fields.append(select(label, label.lower(), {"": "all"} | {name: name for name in names}, own))
    return slot("filters", fields, "tools")
