"""Two questions that a loader asks of a plan: how to patch its tasks, and what a name stands for."""

import json
from collections.abc import Callable

from dash import html
from dash.development.base_component import Component

from engine import InputError
from engine.facade import AddressTable, LoadedModel, byte_count, caller_buffers
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.errors import message_for
from workbench.dashboard.session.query import Page
from workbench.dashboard.session.request import lines, read_field
from workbench.dashboard.views.widgets import (
    Child,
    banner,
    bullets,
    empty,
    lines_field,
    select,
    slot,
    table,
    text_field,
)
from workbench.present.answers import QUERY_KINDS

_LISTED = 100


def loader_card(scene: Scene, page: Page) -> Component | None:
    if scene.plan.program is None:
        return None
    summary = html.Summary([html.H2("Ask the loader"), html.Span("Patch tasks, or look a name up.", className="about")])
    patching = html.Div([patch_form(scene, page), slot("patches", _answered(patches, scene, page))])
    looking = html.Div([lookup_form(page), slot("looked-up", _answered(lookup, scene, page))])
    return html.Details([summary, slot("loader", [patching, looking], "halves")], className="card folds")


def patch_form(scene: Scene, page: Page) -> Component:
    program = scene.plan.program
    ends = [name for name in (*program.inputs, *program.outputs) if name in scene.plan.homes] if program else []
    example = "\n".join(f"{name}=ADDRESS:SIZE" for name in ends[:2])
    labels = sorted(scene.index.batches)
    fields = [
        text_field("Base of the arena", "base", page.base, "0"),
        select("Batch", "run", {label: label for label in labels}, page.run) if labels else None,
    ]
    buffers = lines_field("The caller’s buffer for each input and output", "callers", page.callers, example)
    rows = html.Div(buffers, className="fields whole"), html.Div(fields, className="fields")
    return html.Form([*rows, html.Button("Patch", type="submit", className="button")])


def patches(scene: Scene, page: Page) -> Child:
    if not page.callers:
        return None
    buffers = read_field("Buffers", caller_buffers, lines(page.callers))
    base = read_field("Base", byte_count, page.base or "0")
    done, warnings = AddressTable(scene.plan, base).patch(buffers, page.run or None)
    rows = [[patch.action, patch.tensor, patch.node, patch.byte, f"{patch.address:#x}"] for patch in done[:_LISTED]]
    more = [f"These are the first {_LISTED} of {len(done):,}; memplan patch lists all."]
    return [
        table(["Action", "Tensor", "Node", "Byte", "Address"], rows, numbers=(3, 4)),
        bullets(warnings + more if len(done) > _LISTED else warnings),
    ]


def lookup_form(page: Page) -> Component:
    fields = [
        select("Kind", "ask", {kind: kind for kind in QUERY_KINDS}, page.ask),
        text_field("Name", "about", page.about),
    ]
    return html.Form([html.Div(fields, className="fields"), html.Button("Look up", type="submit", className="button")])


def lookup(scene: Scene, page: Page) -> Child:
    if page.ask not in QUERY_KINDS:
        return None
    found = LoadedModel(scene.plan).query(page.ask, page.about)
    if found is None:
        return empty(f"The model has no {page.ask} for the name {page.about!r}.")
    return html.Pre(html.Code(json.dumps(found, indent=2, ensure_ascii=False)), className="scrolls")


def _answered(question: Callable[[Scene, Page], Child], scene: Scene, page: Page) -> Child:
    try:
        return question(scene, page)
    except InputError as error:
        return banner("bad", message_for(error))
