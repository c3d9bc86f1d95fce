"""Finding a tensor, a node or an address, and zooming to it."""

from dash import html
from dash.development.base_component import Component

from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.indexes.search import Match, search
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Changes, Page, Span, View
from workbench.dashboard.views.widgets import action, empty, link, search_field, slot
from workbench.present.wording import steps_text

_LISTED = 100  # at first, and so many more on each request
_remembered = remembered(4)(search)  # each frame lists the matches again


def search_box(scene: Scene, page: Page) -> Component:
    field = search_field("Search", "find", page.find, "Tensor, node or address")
    return html.Div([field, slot("matches", _results(scene, page))], className="search")


def _results(scene: Scene, page: Page) -> Component | None:
    if not page.find.strip():
        return None
    found = _remembered(scene.index, page.find, scene.space.name, scene.cursor, scene.excerpt.filter)
    if not found:
        is_filtered = scene.excerpt.steps is not None
        return empty("Nothing has that name or address" + (" under these filters." if is_filtered else "."))
    listed = int(page.matches) if page.matches.isdecimal() and len(page.matches) < 6 else _LISTED
    wholes = {name: Scene(scene.current, View(space=name)) for name in {match.space for match in found[:listed]}}
    entries = [_entry(scene, wholes[match.space], match) for match in found[:listed]]
    if len(found) > listed:
        more = action(f"List more of the {len(found):,}", {"matches": str(listed + _LISTED)}, "link")
        entries.append(html.Li(more))
    return html.Ul(entries, className="buffers")


def _entry(scene: Scene, whole: Scene, match: Match) -> Component:
    """`whole` is the match's own space, without filters or zoom."""
    buffer = whole.space.buffer_of(match.name) if match.step is None else None
    if buffer is None:
        step = match.step or 0
        around: Changes = {"buffer": None, "steps": Span(step - 8, step + 9).text(scene.all_steps), "bytes": None}
        return html.Li([link(scene, match.name, scene.go_to(step) | around), html.Small(f"node, step {step:,}")])
    changes = scene.select(match.name) | whole.framing(buffer)
    where = steps_text(*scene.index.area_of(match.name)[:2])
    if match.space != scene.space.name:
        where = f"{match.space}, {where}"
    notes = [
        scene.index.notes.get(match.name),
        "in the padding of its buffer" if match.is_padding else None,
        "outside the filters" if "batch" in changes else None,
    ]
    note = html.Small(said, className="note") if (said := " · ".join(filter(None, notes))) else None
    return html.Li([link(scene, match.name, changes), html.Small(where, className="where"), note])
