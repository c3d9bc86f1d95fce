"""The first page: the map, the lifetimes, the heatmap and the table, with one selection and one zoom."""

from typing import Any

from dash import Output, html
from dash.development.base_component import Component

from workbench.charts.curve import MINIMAP_HEIGHT, minimap
from workbench.charts.gantt import gantt
from workbench.charts.heatmap import heatmap, lesson, reuse_of
from workbench.charts.memory_map import MAP_HEIGHT, memory_map
from workbench.colours import SCHEME_TITLES
from workbench.scene import Changes, Scene
from workbench.state import Span
from workbench.views import details, loader, table
from workbench.widgets import action, card, icon_action, select, swatch
from workbench.wiring import Wiring, chart


def layout() -> Component:
    cards = [
        card(
            "Memory map",
            chart("minimap", "Bytes in use at each step; drag to zoom", height=MINIMAP_HEIGHT, tools=False),
            chart("map", "Buffers by step and address", height=MAP_HEIGHT),
            html.Div(id="legend", className="legend"),
            tools=[html.Div(id="colour"), html.Div(id="zoom-tools", className="tools")],
        ),
        card(
            "Lifetimes",
            chart("gantt", "The life of each buffer"),
            about="From first write to last read. Zoom in to name more of them.",
            tools=html.Div(id="rows"),
        ),
        card(
            "Reuse",
            chart("heatmap", "How full each block is over time"),
            about=html.Span(id="lesson"),
            tools=heat_legend(),
        ),
        table.layout(),
        loader.layout(),
    ]
    return html.Div([html.Div(cards, className="stack"), details.layout()], className="with-panel")


def heat_legend() -> Component:
    return html.Span(["idle", html.Span(className="ramp"), "full"], className="legend")


def legend(scene: Scene) -> list[Component]:
    entries = zip(scene.colouring.colours, scene.colouring.labels, strict=True)
    keys: list[Component] = [html.Span([swatch(colour), label]) for colour, label in entries]
    if scene.plan.cleans:
        keys.append(html.Span([html.Span(className="swatch hatched"), "zeroed"]))
    return keys


def zoom_tools(scene: Scene) -> list[Component]:
    def showing(span: Span) -> Changes | None:
        text = span.text(scene.all_steps)
        return None if text == scene.steps.text(scene.all_steps) else {"steps": text}

    steps = scene.steps
    closer = steps.widened(0.5)
    if scene.cursor is not None and steps.low <= scene.cursor < steps.high:
        closer = closer.moved(scene.cursor + 0.5 - sum(steps) / 2)
    is_zoomed = (steps, scene.bytes) != (scene.all_steps, scene.all_bytes)
    return [
        icon_action("◂", "Move left (A)", showing(steps.moved(-steps.length / 3)), "a"),
        icon_action("▸", "Move right (D)", showing(steps.moved(steps.length / 3)), "d"),
        icon_action("+", "Zoom in (W)", showing(closer), "w"),
        icon_action("−", "Zoom out (S)", showing(steps.widened(2)), "s"),
        action("Show all", {"steps": None, "bytes": None} if is_zoomed else None, key="0"),
    ]


def register(wiring: Wiring) -> None:
    # Each callback costs the browser time, so there are two: what is on the first screen, and what lies below it.
    @wiring.on_scene(
        Output("map", "figure"),
        Output("minimap", "figure"),
        Output("zoom-tools", "children"),
        Output("details", "children"),
    )
    def show_first_screen(scene: Scene) -> tuple[Any, ...]:
        return memory_map(scene), minimap(scene), zoom_tools(scene), details.details(scene)

    @wiring.on_scene(Output("gantt", "figure"), Output("heatmap", "figure"), Output("lesson", "children"))
    def show_below(scene: Scene) -> tuple[Any, ...]:
        reuse = reuse_of(scene)
        return gantt(scene), heatmap(scene, reuse), lesson(scene, reuse)

    @wiring.on_plan(Output("legend", "children"), Output("colour", "children"), Output("rows", "children"))
    def show_colours(scene: Scene) -> tuple[Any, ...]:
        schemes = {scheme: SCHEME_TITLES[scheme] for scheme in scene.space.schemes}
        order = select("Order by", "rows", {"": "First write", "address": "Address"}, scene.view.rows)
        return legend(scene), select("Colour by", "colour", schemes, scene.colouring.scheme), order

    for chart_id in ("minimap", "map", "gantt", "heatmap"):
        wiring.listen_to(chart_id)
