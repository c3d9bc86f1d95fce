"""The top bar: which model is open, opening another, exports, help and the theme."""

from dash import Output, html
from dash.development.base_component import Component

from engine.formats.table import FORMATS
from workbench.exports import exports_of
from workbench.files import samples
from workbench.shown import Shown
from workbench.state import REQUEST, SHOWN, Query
from workbench.widgets import aria, data, facts, select, upload
from workbench.wiring import Wiring
from workbench.wording import counted

_NO_PLAN = html.P("There is no plan yet.", className="empty")
_SHORTCUTS = {
    "Click": "select a buffer or a step",
    "Drag": "zoom; a double click shows all",
    "← →": "previous or next step",
    "P": "go to the peak",
    "J K": "next or previous buffer",
    "F": "frame the selection",
    "W S": "zoom in or out",
    "A D": "move left or right",
    "0": "show all",
    "/": "search",
    "1 to 5": "open a page",
    "Esc": "clear the selection",
}


def menu(label: str, body: Component) -> Component:
    return html.Details([html.Summary(label, className="button"), body], className="menu")


def layout() -> Component:
    brand = html.H1([html.Img(src="assets/icon.svg", alt=""), "memplan"])
    theme = html.Button(
        "◐", className="button icon", title="Light or dark", **aria(label="Light or dark"), **data(theme="")
    )
    tools = [
        html.Div(id="samples"),
        upload("Open model…", "file", "button primary"),
        menu("Export", html.Div(_NO_PLAN, id="exports", className="popover list")),
        menu("Keys", html.Div(facts(_SHORTCUTS), className="popover")),
        theme,
    ]
    return html.Header([brand, html.Div(id="model"), html.Div(tools, className="tools")], className="top")


def model_title(shown: Shown) -> list[Component]:
    plan = shown.plan
    nodes = (
        [counted(len(shown.steps), "step"), f"target {plan.target.name}"]
        if shown.steps
        else [counted(shown.buffer_count, "buffer")]
    )
    about = " · ".join([FORMATS[plan.model.format].title, *nodes])
    return [html.Strong(plan.model.name, title=plan.model.name), html.Span(about, className="about")]


def export_buttons(shown: Shown) -> list[Component]:
    return [
        html.Button(export.title, **data(export=f"{shown.id}/{kind}"))
        for kind, export in exports_of(shown).items()
        if export.title
    ]


def register(wiring: Wiring) -> None:
    @wiring.app.callback(Output("samples", "children"), REQUEST, prevent_initial_call=True)
    def pick_sample(request: Query) -> Component:
        names = {name: name.rpartition(".")[0].replace("_", " ") for name in samples()}
        chosen = request.get("file", "")
        return select("Sample", "file", names if chosen in names else {chosen: "Choose…"} | names, chosen)

    @wiring.app.callback(Output("model", "children"), Output("exports", "children"), SHOWN, prevent_initial_call=True)
    def name_model(shown_id: str | None) -> tuple[list[Component], list[Component]]:
        if not shown_id:
            return [], [_NO_PLAN]
        shown = wiring.desk.shown(shown_id)
        return model_title(shown), export_buttons(shown)
