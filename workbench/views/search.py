"""Finding a tensor, a node or an address, and zooming to it."""

from itertools import chain, islice
from typing import NamedTuple

from dash import Input, Output, dcc, html
from dash.development.base_component import Component

from workbench.scene import Changes, Scene
from workbench.shown import Shown
from workbench.state import Span, View
from workbench.widgets import data, empty, link
from workbench.wiring import Wiring

_LISTED = 8


class Match(NamedTuple):
    name: str
    sort: str
    changes: Changes


def layout() -> Component:
    entry = dcc.Input(
        id="find", type="search", placeholder="Tensor, node or 0x address", debounce=0.2, autoComplete="off"
    )
    field = html.Label([html.Span("Search"), entry], className="field")
    return html.Div([field, html.Div(id="matches")], className="search")


def matches(scene: Scene, text: str) -> list[Match]:
    """Up to one more than is listed. Names that equal the text come first, then those that contain it."""
    shown, wanted = scene.shown, text.strip().casefold()
    tensors = ((name, None) for name in shown.plan.homes if wanted in name.casefold())
    nodes = ((step.name, number) for number, step in enumerate(shown.steps) if wanted in step.name.casefold())
    named = sorted(chain(tensors, nodes), key=lambda found: found[0].casefold() != wanted)
    found = islice(chain(((name, None) for name in _at_address(scene, wanted)), named), _LISTED + 1)
    return [_tensor_match(shown, name) if step is None else _node_match(scene, name, step) for name, step in found]


def _at_address(scene: Scene, text: str) -> list[str]:
    digits = text.removeprefix("0x")
    if digits == text or not 0 < len(digits) < 16 or digits.strip("0123456789abcdef"):
        return []
    pieces, address = scene.pieces, int(digits, 16)
    holders = pieces.buffer[(pieces.start <= address) & (address < pieces.stop)]
    return [scene.space.problem.ids[buffer] for buffer in dict.fromkeys(holders.tolist())]


def _tensor_match(shown: Shown, name: str) -> Match:
    home = shown.plan.homes[name]
    everything = dict.fromkeys(("step", "batch", "subgraph"))
    framing = Scene(shown, View(space=home.space)).framing(home.buffer)
    sort = home.space if len(shown.space_names) > 1 else "buffer"
    return Match(name, sort, everything | {"buffer": name, "space": home.space} | framing)


def _node_match(scene: Scene, name: str, step: int) -> Match:
    around = Span(step - 8, step + 9).text(scene.all_steps)
    return Match(name, "node", {"buffer": None, "step": str(step), "steps": around, "bytes": None})


def results(scene: Scene, text: str | None) -> Component | None:
    if not text or not text.strip():
        return None
    found = matches(scene, text)
    if not found:
        return empty("Nothing has that name or address.")
    entries = [html.Li([link(match.name, match.changes), html.Small(match.sort)]) for match in found[:_LISTED]]
    more = [html.Li("There are more; keep typing.", className="about")] if len(found) > _LISTED else []
    return html.Ul(entries + more, className="buffers", **data(searched=text))


def register(wiring: Wiring) -> None:
    wiring.on_plan(Output("matches", "children"), Input("find", "value"))(results)
