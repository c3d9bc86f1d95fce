"""What to plan: the strategy, the budget and the options; and which space, batch and subgraph to look at."""

from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from engine import InputError, Plan
from engine.facade import (
    BEST,
    STRATEGIES,
    PlanOrigin,
    format_size,
    has_stored_plan,
    priority_text,
    strategy_names,
    strategy_summary,
)
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Changes, Query
from workbench.dashboard.session.request import PLAN_FILE, SIZE_PREFIXES, lines, origin_in
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.status import size_field
from workbench.dashboard.views.widgets import (
    Child,
    action,
    aria,
    lines_field,
    menu,
    select,
    slot,
    switch,
    text_field,
    upload,
)
from workbench.present.options import OPTIONS, applies
from workbench.present.wording import shortened

_CHOICE_LETTERS = 22
_MENU_KEYS = [key for key, option in OPTIONS.items() if option.control]


def toolbar(visit: Visit, current: CurrentPlan | None) -> Component:
    request = visit.typed
    strategy = html.Div([html.Span("Strategy"), slot("strategies", _strategies(visit, current))], className="field")
    parts = [
        strategy,
        slot("kernels", current and _kernels(current)),
        slot("budget", option_control("ram", request)),
        slot("options", _options_menu(request, current)),
    ]
    return html.Div(parts, className="toolbar")


class _Choice(NamedTuple):
    title: str
    about: str
    changes: Changes

    def is_in(self, request: Query) -> bool:
        return all({"strategy": BEST, **request}.get(key) == text for key, text in self.changes.items())


def _strategies(visit: Visit, current: CurrentPlan | None) -> Component:
    """The built-in ones stand in a row. The user's own wait in a menu, but for the one in use."""
    request = visit.request if current else visit.typed
    row = [_Choice(name, strategy_summary(name), {"strategy": name}) for name in STRATEGIES]
    can_follow_it = not (current and current.plan.runtime.makes_schedule)
    model = current.plan.model if current and current.shrinkage else visit.model
    if origin_in(request) is PlanOrigin.STORED or (model and has_stored_plan(model) and can_follow_it):
        row.append(_Choice("stored", "The offsets that the file itself holds", {"strategy": PlanOrigin.STORED}))
    chosen = request.get("strategy", BEST) if origin_in(request) is PlanOrigin.MADE else BEST
    names = dict.fromkeys([*strategy_names(), *lines(visit.page.priorities), chosen])
    own = [_Choice(name, strategy_summary(name), {"strategy": name}) for name in names if _is_offered_strategy(name)]
    for token, name in visit.uploaded_plans().items():
        own.append(_Choice(name, "A plan that you uploaded", {"strategy": PlanOrigin.SUPPLIED, PLAN_FILE: token}))

    def button(choice: _Choice) -> Component:
        title, state = shortened(choice.title, _CHOICE_LETTERS), aria(pressed=str(choice.is_in(request)).lower())
        about = choice.about if title == choice.title else f"{choice.title}: {choice.about}"
        return action(title, choice.changes, "choice", title=about, **state)

    buttons = [*map(button, row), *(button(choice) for choice in own if choice.is_in(request))]
    waiting = [
        action([html.Span(choice.title), html.Small(choice.about)], choice.changes, "")
        for choice in own
        if not choice.is_in(request)
    ]
    more = menu("More", html.Div(waiting, className="popover list"), "choice") if waiting else None
    return html.Div([*buttons, more], className="choices", role="group", **aria(label="Strategy"))


def _is_offered_strategy(text: str) -> bool:
    """As one of the user's own. A line of the priorities may be mistyped."""
    if text in strategy_names():
        return text not in STRATEGIES
    try:
        return bool(priority_text(text))
    except InputError:
        return False


def _kernels(current: CurrentPlan) -> Component | None:
    libraries = current.plan.runtime.libraries
    chosen = current.plan.options.kernels or next(iter(libraries), "")
    return select(OPTIONS["kernels"].label, "kernels", libraries, chosen) if len(libraries) > 1 else None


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
    resettable = [*_MENU_KEYS, "store"]
    changed = sum(key in request for key in resettable)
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
    body = html.Div([*switches, html.Form(rows)], className="popover options")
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
