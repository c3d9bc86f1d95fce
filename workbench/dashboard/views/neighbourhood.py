"""The graph around one node: its inputs with their producers above it, its outputs with their readers below."""

from urllib.parse import quote

from dash import html
from dash.development.base_component import Component

from workbench.dashboard.indexes.neighbours import Vertex, surroundings
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import GREY
from workbench.dashboard.views.widgets import action, aria

_PER_ROW = 3
_ROW_HEIGHT, _ITEM_HEIGHT = 44, 22
_LETTERS_PER_ROW = 38


def drawing(scene: Scene) -> Component:
    rows, edges, left_out = surroundings(scene.index, scene.excerpt, scene.step, _PER_ROW)
    places = {
        item: (100 * (column + 0.5) / len(row), level * _ROW_HEIGHT)
        for level, row in enumerate(rows)
        for column, item in enumerate(row)
    }
    height = (len(rows) - 1) * _ROW_HEIGHT + _ITEM_HEIGHT
    lines = html.Img(src=_edges_picture([(places[tail], places[head]) for tail, head in edges], height), alt="")
    items = [_item(scene, item, places[item], len(row)) for row in rows for item in row]
    graph = html.Div([lines, *items], className="graph", style={"height": f"{height}px"})
    more = html.Small(f"{left_out:,} more not drawn", className="about") if left_out else None
    return html.Div([graph, more], role="group", **aria(label="The graph around this step"))


def _item(scene: Scene, item: Vertex, place: tuple[float, int], row_length: int) -> Component:
    style = {"left": f"{place[0]:.1f}%", "top": f"{place[1]}px", "maxWidth": f"{97 / row_length:.0f}%"}
    letters = _LETTERS_PER_ROW // row_length
    if isinstance(item, int):
        step = scene.index.steps[item]
        look = "node current" if item == scene.step else "node"
        return action(step.op or step.name, scene.go_to(item), look, title=step.name, style=style)
    is_selected = scene.selected is not None and item == scene.focus.buffer
    changes = scene.select(item, scene.step) if item in scene.plan.homes else None
    return action(
        scene.short(item, letters), changes, "tensor current" if is_selected else "tensor", title=item, style=style
    )


def _edges_picture(edges: list[tuple[tuple[float, int], tuple[float, int]]], height: int) -> str:
    curves = []
    for (from_x, from_y), (to_x, to_y) in edges:
        middle = (from_y + _ITEM_HEIGHT + to_y) / 2
        curves.append(
            f"M{from_x:.1f} {from_y + _ITEM_HEIGHT}C{from_x:.1f} {middle} {to_x:.1f} {middle} {to_x:.1f} {to_y}"
        )
    path = f'<path d="{"".join(curves)}" fill="none" stroke="{GREY}" vector-effect="non-scaling-stroke"/>'
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 {height}" preserveAspectRatio="none"'
    return "data:image/svg+xml," + quote(f"<svg {frame}>{path}</svg>")
