"""The panel beside the charts: the step at the cursor, and all that is known of the selection."""

import pandas as pd
from dash import html
from dash.development.base_component import Component

from engine.facade import exact_size
from workbench.dashboard.indexes.neighbours import neighbours_in_time
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.query import Changes
from workbench.dashboard.views import neighbourhood
from workbench.dashboard.views.row_details import region_remarks, row_details
from workbench.dashboard.views.why import split_bar, step_tools
from workbench.dashboard.views.widgets import Child, action, empty, facts, icon_action, link, size, swatch
from workbench.present.explanation import remarks
from workbench.present.wording import address_range, counted, steps_text

_LISTED, _LETTERS = 5, 30


def details(scene: Scene, to_original: Changes | None = None) -> list[Child]:
    """`to_original` leads from a shrunk model to the model as it is."""
    title = f"Step {scene.step:,}" + (", the fullest" if scene.step == scene.explainer.peak_step else "")
    stepping = html.Header([html.H3(title), html.Div(step_tools(scene), className="tools")])
    name = scene.index.step_name(scene.step)
    node, graph = (html.H2(name, className="name"), neighbourhood.drawing(scene)) if name else (None, None)
    if scene.selected is None:
        return [
            _missing(scene),
            html.Section([stepping, node, *_step_details(scene)]),
            None if graph is None else html.Section(graph, className="sequel"),
        ]
    selection = _selection_details(scene, scene.selected, to_original)
    return [html.Section(selection), html.Section([stepping, node, graph])]


def _missing(scene: Scene) -> Component | None:
    """Why a selection is not to be seen."""
    name = scene.focus.buffer
    if not name:
        return None
    space, short = scene.index.space_of(name), scene.short(name, 32)
    if space is None:
        return html.Section(empty(f"{short} has no bytes in this plan."), id="missing")
    where = "outside the filters" if space == scene.space.name else f"in space {space}"
    return html.Section(empty([f"{short} lies {where}. ", action("Show it", scene.select(name), "link")]), id="missing")


def _step_details(scene: Scene) -> list[Child]:
    record = scene.explanation
    alive = [buffer for entry in record.alive[:_LISTED] if (buffer := scene.space.buffer_of(entry.id)) is not None]
    shortcuts = [
        action("", _next_buffer(scene, 1), key="j", hidden=True),
        action("", {"buffer": None, "step": None}, key="escape", hidden=True),
    ]
    return [
        split_bar(record),
        *(html.P(remark, className="about") for remark in (*region_remarks(scene, scene.step), *remarks(record))),
        *_buffer_list(scene, f"{counted(len(record.alive), 'buffer')} alive", alive, len(record.alive), scene.step),
        *shortcuts,
    ]


def _selection_details(scene: Scene, buffer: int, to_original: Changes | None) -> list[Child]:
    tools = [
        icon_action("↑", "Previous buffer (K)", _next_buffer(scene, -1), "k"),
        icon_action("↓", "Next buffer (J)", _next_buffer(scene, 1), "j"),
        action("Frame", scene.framing(buffer), key="f", title="Zoom to it (F)"),
        icon_action("×", "Clear the selection (Esc)", {"buffer": None, "step": None}, "escape"),
    ]
    name, is_shared = scene.focus.buffer, len(scene.space.tensors[buffer]) > 1
    parts: list[Child] = [
        html.Header([html.H3(_heading(scene, name, is_shared)), html.Div(tools, className="tools")]),
        html.H2(name, id="selected-name", className="name"),
        *row_details(scene, name),
        *([_tensor_facts(scene, name), html.H3("The buffer that it shares")] if is_shared else []),
        _buffer_facts(scene, buffer),
        *_origin(scene, name, to_original),
    ]
    unused = "Unused." if scene.excerpt.steps is None else "Unused by what the filters let through."
    for title, after in (("These bytes before", False), ("These bytes after", True)):
        others = neighbours_in_time(scene.excerpt, buffer, after)
        if name in scene.index.overwritten:  # its rest is no other tensor
            others = [other for other in others if scene.space.ids[other] != scene.index.overwritten[name].rest]
        parts += _buffer_list(scene, title, others, len(others)) if others else [html.H3(title), empty(unused)]
    return parts


def _heading(scene: Scene, name: str, is_shared: bool) -> str:
    if name in scene.index.by_rows.scratch:
        return "Scratch"
    return "Tensor" if is_shared else "Buffer"


def _address(offset: int | None, length: int) -> Child:
    return "none" if offset is None or offset < 0 else html.Code(address_range(offset, length), title=f"{offset:,}")


def _tensor_facts(scene: Scene, name: str) -> Component | None:
    """As its rows in the per-node table give them."""
    program, address = scene.plan.program, scene.plan.address(name)
    if program is None or name not in program.values:
        return None
    length, written, read = program.values[name].size, program.producer.get(name), scene.index.readers.get(name)
    return facts(
        {
            "Size": exact_size(length),
            "Address": _address(address and address.offset, length),
            "Producer": None if written is None else _node_link(scene, scene.index.step_name(written)),
            "Last reader": _node_link(scene, scene.index.step_name(read[-1])) if read else None,
        }
    )


def _buffer_facts(scene: Scene, buffer: int) -> Component:
    space = scene.space
    row, tensors = space.buffers.iloc[buffer], space.tensors[buffer]
    padded, stored = int(space.size[buffer]), int(space.stored[buffer])
    name, is_shared = space.ids[buffer], len(tensors) > 1
    life = scene.index.area_of(name) if name in scene.index.overwritten else space.extent(buffer)
    holds = [link(scene, each, scene.select(each)) for each in tensors[:_LISTED]]
    more = [f"and {len(tensors) - _LISTED:,} more"] if len(tensors) > _LISTED else []
    return facts(
        {
            "Holds": html.Div([*holds, *more], className="tenants") if is_shared else None,
            "Size": exact_size(stored),
            "Padded size": exact_size(padded) if padded != stored else None,
            "Address": _address(int(space.offset[buffer]), padded),
            "Alive": steps_text(life.lower, life.upper),
            "Gaps": row["gaps"],
            "Kind": row["kind"].replace(" ", ", ") if scene.index.steps else None,
            "First writer" if is_shared else "Producer": _node_link(scene, row["producer"]),
            "Last reader": _node_link(scene, row["last_reader"]),
            "Block": None if pd.isna(row["block"]) else str(row["block"]),
            "Stream": str(row["stream"]) if space.clocks is not None and pd.notna(row["stream"]) else None,
            "Batch": row["batch"],
            "Subgraph": ", ".join(space.subgraphs_of(buffer)),
        }
    )


def _origin(scene: Scene, name: str, to_original: Changes | None) -> list[Child]:
    """For a piece of a tensor that shrinking has cut: where it comes from, and the other pieces."""
    shrinkage = scene.current.shrinkage
    if not (shrinkage and name in shrinkage.shrunk.origins):
        return []
    origins = shrinkage.shrunk.origins
    whole = origins[name].tensor
    pieces = [
        action(f"[{origin.start}:{origin.stop}]", scene.select(piece), "link", title=piece)
        for piece, origin in origins.items()
        if origin.tensor == whole and piece in scene.plan.homes
    ]
    original = action("Show it in the original", to_original and to_original | {"buffer": whole}, "link")
    about = [html.P(scene.origin_of(name), id="origin"), html.Div(pieces, className="tenants"), original]
    return [html.H3("A piece of a larger tensor"), *about]


def _node_link(scene: Scene, name: str) -> Child:
    step = scene.plan.program.step_of.get(name) if scene.plan.program else None
    return name if step is None else link(scene, name, scene.go_to(step))


def _next_buffer(scene: Scene, direction: int) -> Changes | None:
    buffer = scene.excerpt.next_buffer(scene.selected, direction)
    return None if buffer is None else scene.select(scene.excerpt.name_of(buffer))


def _buffer_link(scene: Scene, buffer: int, step: int | None) -> Component:
    name = scene.excerpt.name_of(buffer)
    return action(scene.title(buffer, _LETTERS), scene.select(name, step), "link", title=name)


def _row_note(scene: Scene, buffer: int) -> str | None:
    """Unless its title says the same."""
    name = scene.space.ids[buffer]
    return None if name in scene.index.owners else scene.index.notes.get(name)


def _buffer_list(scene: Scene, title: str, buffers: list[int], total: int, step: int | None = None) -> list[Child]:
    space, colouring = scene.space, scene.colouring
    entries = [
        html.Li(
            [
                swatch(colouring.colours[colouring.category[buffer]]),
                _buffer_link(scene, buffer, step),
                size(int(space.size[buffer])),
                html.Small(note, className="note") if (note := _row_note(scene, buffer)) else None,
            ]
        )
        for buffer in buffers[:_LISTED]
    ]
    more = [html.Li(f"and {total - _LISTED:,} more", className="about")] if total > _LISTED else []
    heading = html.H3([title, html.Small("padded size") if space.is_padded else None], className="spread")
    return [heading, html.Ul(entries + more, className="buffers")]
