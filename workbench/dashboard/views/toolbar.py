"""What to plan: the strategy, the budget and the options; and which space, batch and subgraph to look at."""

from dash import html
from dash.development.base_component import Component

from engine import Options, Plan
from engine.facade import RUNTIMES, STRATEGIES, PlanOrigin, format_size, runtimes_of
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import PLAN_FILE, SIZE_PREFIXES, origin_in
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
from workbench.present.options import OPTIONS, RUNTIME_OPTIONS, applies

_MENU_KEYS = [key for key, option in OPTIONS.items() if option.control]


def toolbar(request: Query, current: CurrentPlan | None) -> Component:
    strategy = html.Div([html.Span("Strategy"), slot("strategies", _strategies(request, current))], className="field")
    parts = [
        strategy,
        slot("kernels", current and _kernels(current)),
        slot("budget", option_control("ram", request)),
        slot("options", _options_menu(request, current)),
    ]
    return html.Div(parts, className="toolbar")


def _strategies(request: Query, current: CurrentPlan | None) -> Component:
    hints = {name: strategy.summary for name, strategy in STRATEGIES.items()}
    chosen = request.get("strategy", Options().strategy)
    titles = {name: name for name in hints}
    if origin_in(request) is PlanOrigin.STORED or (current and current.plan.model.stored):
        titles[PlanOrigin.STORED], hints[PlanOrigin.STORED] = "stored", "The offsets that the file itself holds"
    if PLAN_FILE in request:
        titles[PlanOrigin.SUPPLIED], hints[PlanOrigin.SUPPLIED] = "uploaded", "The plan that you uploaded"
    return choices("Strategy", "strategy", titles, chosen, hints)


def _kernels(current: CurrentPlan) -> Component | None:
    libraries = current.plan.runtime.libraries
    chosen = current.plan.options.kernels or next(iter(libraries), "")
    others = {name: {"release": "", "measured_ram": ""} for name in libraries if name != chosen}
    return select(OPTIONS["kernels"].label, "kernels", libraries, chosen, others) if len(libraries) > 1 else None


def option_control(key: str, request: Query, plan: Plan | None = None) -> Component:
    option, text = OPTIONS[key], request.get(key, "")
    if option.control == "switch":
        return switch(option.label, key, bool(text), option.help[0].upper() + option.help[1:])
    if option.control == "lines":
        return lines_field(option.label, key, text, option.hint)
    if key == "release":
        titles = plan.runtime.releases(plan.options.kernels) if plan else {}
    elif option.choices:
        titles = {name: name for name in option.choices}
    else:
        return text_field(option.label, key, text, option.hint)
    offered = {"": option.hint, **titles}
    return select(option.label, key, offered | {text: offered.get(text, text)}, text)


def _is_offered(key: str, request: Query, plan: Plan | None) -> bool:
    """One that is set stays, so that it can be taken back."""
    return key in request or applies(key, plan)


def _runtime(request: Query, plan: Plan | None) -> Component | None:
    """What was said about one runtime does not hold for the next."""
    if not _is_offered("runtime", request, plan):
        return None
    titles = {name: entry.title for name, entry in (runtimes_of(plan.model.format) if plan else RUNTIMES).items()}
    chosen, cleared = request.get("runtime") or next(iter(titles)), dict.fromkeys(RUNTIME_OPTIONS, "")
    others = {name: cleared for name in titles if name != chosen}
    return html.Div(select(OPTIONS["runtime"].label, "runtime", titles, chosen, others), className="fields")


def _options_menu(request: Query, current: CurrentPlan | None) -> Component:
    plan = current.plan if current else None
    offered = [key for key in _MENU_KEYS if _is_offered(key, request, plan)]
    switches, fields, lists = (
        [option_control(key, request, plan) for key in offered if OPTIONS[key].control == control]
        for control in ("switch", "field", "lines")
    )
    sizes = [size_field(key, request) for key in sorted(request) if key.startswith(SIZE_PREFIXES)]
    drop = action(f"Drop {current.store_file}" if current else "Drop the store", {"store": None})
    store = drop if "store" in request else upload(f"{OPTIONS['store'].label}…", "store")
    resettable = [*_MENU_KEYS, "store", "runtime"]
    changed = sum(key in request for key in resettable)
    if "runtime" in request:
        resettable += RUNTIME_OPTIONS
    buttons = [
        store if _is_offered("store", request, plan) else None,
        action("Reset", dict.fromkeys(resettable) if changed else None),
        html.Button("Apply", type="submit", className="button primary"),
    ]
    rows = [
        html.Div([*sizes, *fields], className="fields"),
        html.Div(lists, className="fields wide"),
        slot("option-buttons", buttons, "tools"),
    ]
    body = html.Div([_runtime(request, plan), *switches, html.Form(rows)], className="popover options")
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
