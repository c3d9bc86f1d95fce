"""The map, the lifetimes, the heatmap and the table, with one selection and one zoom."""

import numpy as np
from dash import html
from dash.development.base_component import Component

from engine.facade import Way
from workbench.dashboard.charts.curve import minimap
from workbench.dashboard.charts.gantt import gantt
from workbench.dashboard.charts.heatmap import heatmap, lesson
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.scene.colours import SCHEME_TITLES, schemes_for
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Changes, Span
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.way_choice import changes_to
from workbench.dashboard.views import details, loader, search, table
from workbench.dashboard.views.row_details import KIND_TITLES, row_keys
from workbench.dashboard.views.widgets import action, card, chart, icon_action, select, slot, swatch


def page(visit: Visit, scene: Scene) -> Component:
    schemes = {scheme: SCHEME_TITLES[scheme] for scheme in schemes_for(scene.space)}
    colour = select("Colour by", "colour", schemes, scene.colouring.scheme)
    order = select("Order by", "rows", {"": "First write", "address": "Address"}, scene.view.rows)
    cards = [
        card(
            "Memory map",
            chart("minimap", "Bytes in use at each step; drag to zoom", minimap(scene), tools=False),
            chart("map", "Buffers by step and address", memory_map(scene)),
            slot("legend", legend(scene), "legend"),
            tools=[slot("colour", colour), slot("zoom-tools", zoom_tools(scene), "tools")],
            id="map-card",
        ),
        card(
            "Lifetimes",
            chart("gantt", "The life of each buffer", gantt(scene)),
            about="From first write to last read. Zoom in to name more of them.",
            tools=slot("rows", order),
        ),
        card(
            "Reuse",
            chart("heatmap", "How full each block is over time", heatmap(scene)),
            about=html.Span(lesson(scene), id="lesson"),
            tools=heat_legend(),
        ),
        table.table_card(scene, visit.page),
        slot("loader-card", loader.loader_card(scene, visit.page)),
    ]
    to_original = changes_to(visit, Way.AS_IT_IS) if scene.current.shrinkage else None
    panel = [search.search_box(scene, visit.page), slot("details", details.details(scene, to_original))]
    return html.Div(
        [html.Div(cards, className="stack"), html.Aside(panel, className="card panel")], className="with-panel explore"
    )


def heat_legend() -> Component:
    return html.Span(["idle", html.Span(className="ramp"), "full"], className="legend")


def legend(scene: Scene) -> list[Component]:
    colouring = scene.colouring
    present = np.flatnonzero(np.bincount(colouring.category[scene.excerpt.passes])).tolist()
    titles = KIND_TITLES if scene.index.by_rows.applies else {}
    labels = [titles.get(label, label) for label in colouring.labels]
    present = [each for each in present if not (titles and labels[each] == "ring")]  # which has a key of its own
    keys: list[Component] = [html.Span([swatch(colouring.colours[each]), labels[each]]) for each in present]
    if scene.plan.cleans:
        keys.append(html.Span([html.Span(className="swatch hatched"), "zeroed"]))
    if scene.space.has_shared_buffers:
        keys.append(html.Span("+N: more tensors in that buffer"))
    marks = row_keys(scene)
    return [*keys, html.Div(marks, className="legend marks")] if marks else keys


def zoom_tools(scene: Scene) -> list[Component]:
    def showing(span: Span) -> Changes | None:
        text = span.text(scene.all_steps)
        return None if text == scene.steps.text(scene.all_steps) else {"steps": text}

    steps = scene.steps
    closer = steps.widened(0.5)
    if scene.cursor is not None and steps.low <= scene.cursor < steps.high:
        closer = closer.moved(scene.cursor + 0.5 - sum(steps) / 2)
    return [
        icon_action("◂", "Move left (A)", showing(steps.moved(-steps.length / 3)), "a"),
        icon_action("▸", "Move right (D)", showing(steps.moved(steps.length / 3)), "d"),
        icon_action("+", "Zoom in (W)", showing(closer), "w"),
        icon_action("−", "Zoom out (S)", showing(steps.widened(2)), "s"),
        action("Show all", {"steps": None, "bytes": None} if scene.is_zoomed else None, key="0"),
    ]
