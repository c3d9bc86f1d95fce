"""The top bar: which model is open and how it runs, opening another, exports, help and the theme."""

from dash import html
from dash.development.base_component import Component

from engine.facade import FORMATS
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.files import SAMPLE_QUERIES, samples
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import way_control
from workbench.dashboard.views.widgets import aria, data, download, empty, facts, menu, select, slot, upload
from workbench.present.wording import counted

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
    "1 to 7": "open a page",
    "Esc": "clear the selection",
}


def header(visit: Visit, current: CurrentPlan | None) -> Component:
    brand = html.H1([html.Img(src="assets/icon.svg", alt=""), "memplan"])
    theme = html.Button(
        "◐", className="button icon", title="Light or dark", **aria(label="Light or dark"), **data(theme="")
    )
    exports = _export_buttons(current) if current else empty("There is no plan yet.")
    tools = [
        slot("samples", _sample_picker(visit.query["file"])),
        upload("Open model…", "file", "button primary"),
        menu("Export", slot("exports", exports, "popover list")),
        html.Div(menu("Keys", html.Div(facts(_SHORTCUTS), className="popover")), className="for-keyboards"),
        theme,
    ]
    model = slot("model", _model_title(visit.state.files.name_of(visit.query["file"]), current))
    return html.Header(
        [brand, model, slot("way", way_control.control(visit)), html.Div(tools, className="tools")], className="top"
    )


def _sample_picker(chosen: str) -> Component:
    names = {name: name for name in samples()}
    return select("Sample", "file", names if chosen in names else {chosen: "Choose…"} | names, chosen, SAMPLE_QUERIES)


def _model_title(name: str, current: CurrentPlan | None) -> list[Component]:
    title = html.Strong(name, title=name)
    if current is None:
        return [title]
    plan, index = current.plan, current.index
    size = counted(len(index.steps), "step") if index.steps else counted(index.buffer_count, "buffer")
    about = [
        FORMATS[plan.model.format].title,
        size,
        f"target {plan.target.name}" if index.steps else "",
        f"store {current.store_file}" if current.store_file else "",
    ]
    return [title, html.Span(" · ".join(filter(None, about)), className="about")]


def _export_buttons(current: CurrentPlan) -> list[Component]:
    offered = exports_of(current).items()
    return [download(export.title, f"{current.id}/{kind}", "") for kind, export in offered if export.title]
