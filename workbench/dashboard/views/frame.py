"""The whole page for one query, built in one go from one plan. assets/frames.js draws it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from dash import html
from dash.development.base_component import Component

from engine import InputError
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import stored_plan
from workbench.dashboard.session.errors import log_if_defect, message_for
from workbench.dashboard.session.plans import Planned
from workbench.dashboard.session.query import Page
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.ways import Unshrunk, chosen_plan
from workbench.dashboard.views import (
    compare,
    explore,
    fit,
    header,
    headline,
    mistakes,
    others,
    safety,
    smaller,
    status,
    toolbar,
    ways,
    why,
)
from workbench.dashboard.views.widgets import Child, action, aria, slot


class Question(NamedTuple):
    title: str
    answer: Callable[[Visit, Scene], Component]


PAGES = {
    "explore": Question("Explore", explore.page),
    "fit": Question("Will it fit?", fit.page),
    "why": Question("Why is it this big?", why.page),
    "smaller": Question("Can it be smaller?", smaller.page),
    "safe": Question("Is it safe?", safety.page),
    "others": Question("With other models?", others.page),
    "compare": Question("Compare strategies", compare.page),
}


def frame(visit: Visit) -> dict[str, Any]:
    """`refusal` is why there is no plan, unless the page only asks for sizes or for another file."""
    chosen, error = _planned(visit)
    made, unshrunk = (None, chosen) if isinstance(chosen, Unshrunk) else (chosen, None)
    current = made.current if made else None
    body: Child
    try:
        scene = current and Scene.of(current, visit.query)
        body, to_selection = (_plan(visit, scene), scene.following()) if scene else (None, {})
        if unshrunk:
            body = ways.unshrunk(visit, unshrunk)
    except Exception as failure:  # the controls must stay, so that the user can go elsewhere
        log_if_defect(failure)
        body, to_selection, error = None, {}, failure
    controls = toolbar.toolbar(visit, unshrunk.original if unshrunk else current)
    question = status.question(visit, error)
    below = [slot("sizes", question), slot("plan", body)]
    in_sight = mistakes.mark_fields(html.Div([controls, *below]), visit.messages | visit.refused, visit.typed)
    consequence = mistakes.consequence(visit, in_sight) if current else None
    main = [controls, slot("status", [consequence, *status.banners(visit, made, None if question else error)]), *below]
    return {
        "tree": [header.header(visit, current), html.Main(main, id="main")],
        "title": f"{current.plan.model.name} · memplan" if current else "memplan",
        "plan": current and current.id,
        "toSelection": to_selection,
        "refusal": message_for(error) if error and not question else None,
        "isWaiting": visit.is_waiting,
        "needsOwnPlan": bool(visit.model and visit.model.overlaps_on_purpose),
    }


def _planned(visit: Visit) -> tuple[Planned | Unshrunk | None, Exception | None]:
    try:
        made = chosen_plan(visit)
    except InputError as error:  # a file that the request names is gone
        return None, error
    if isinstance(made, Unshrunk):
        return made, None
    visit.is_plan_final = made.outcome.has_ended or bool(made.outcome.held_for)
    if made.current is None and made.outcome.error and visit.is_waiting:  # for the field that caused it
        return made._replace(outcome=replace(made.outcome, error=None, has_ended=False)), None
    return made, made.outcome.error


def _plan(visit: Visit, scene: Scene) -> list[Child]:
    name = visit.page.page if visit.page.page in PAGES else Page.page
    if name == "smaller" and (visit.page.left or visit.page.right):  # a link from when the two maps stood there
        name = "compare"
    tabs = [
        action(
            page.title, {"page": other}, "tab", key=str(number), **aria(current="page" if other == name else "false")
        )
        for number, (other, page) in enumerate(PAGES.items(), start=1)
    ]
    navigation = [html.Nav(tabs, id="pages", **aria(label="Pages")), toolbar.filters(scene, name != "explore")]
    body = slot("page-body", html.Div(PAGES[name].answer(visit, scene), id=f"page-{name}"))
    figures = headline.headline(scene.current, visit.page.is_shared, stored_plan(visit, scene.current))
    return [figures, html.Div(navigation, className="navigation"), body]
