"""The one choice of how the model runs. It stands on every page."""

from dash import html
from dash.development.base_component import Component

from engine.facade import Way, obstacle
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.way_choice import changes_to, chosen_way
from workbench.dashboard.views.widgets import action, aria

MEANINGS = {
    Way.AS_IT_IS: "The same model, in the same runtime",
    Way.SHRUNK: "A rewritten model with the same results, in the same runtime",
    Way.COMPILED: "C code with the same results, and no interpreter",
}


def has_choice(visit: Visit) -> bool:
    """A graph or a list of buffers has nothing to run, so it has no other way."""
    model = visit.model
    is_open = model is not None and (model.overlaps_on_purpose or not obstacle(Way.SHRUNK, model))
    return is_open or chosen_way(visit) is not Way.AS_IT_IS


def control(visit: Visit) -> Component | None:
    if not has_choice(visit):
        return None
    chosen = chosen_way(visit)

    def button(way: Way) -> Component:
        cause = obstacle(way, visit.model) if visit.model else ""
        changes = {} if way is chosen else None if cause else changes_to(visit, way)
        state = aria(pressed=str(way is chosen).lower())
        return action(way.value, changes, "choice", title=cause or MEANINGS[way], **state)

    group = html.Div(list(map(button, Way)), className="choices", role="group", **aria(label="How the model runs"))
    return html.Div([html.Span("Runs"), group], className="field")
