"""What the panel and the legend say of compiled code: rings, outputs that overwrite inputs, scratch and regions."""

from dash import html
from dash.development.base_component import Component

from engine.facade import exact_size, format_size
from workbench.dashboard.indexes.by_rows import Overwrite, Ring
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.views.widgets import Child, facts, link, meter
from workbench.present.wording import steps_text

KIND_TITLES = {"overlapping": "overlapping output", "rest": "rest of an overwritten input", "scratch": "kernel scratch"}


def row_keys(scene: Scene) -> list[Component]:
    """The legend of the marks that this space has."""
    by_rows = scene.index.by_rows
    if scene.space.is_laid_out:
        return []
    keys = [
        ("ringed", "ring: only the latest rows of a larger tensor", by_rows.rings),
        (
            "overwritten",
            "overwritten once read, on purpose",
            by_rows.overwrites,
        ),
        ("underlined", "steps that take turns by rows", by_rows.regions),
    ]
    return [html.Span([html.Span(className=f"swatch {look}"), text]) for look, text, present in keys if present]


def region_remarks(scene: Scene, step: int) -> list[str]:
    """Why the buffers of a step are not simply its inputs and outputs."""
    by_rows, said = scene.index.by_rows, []
    if scene.space.is_laid_out:
        return []
    if steps := by_rows.region_at(step):
        named = steps_text(steps.start, steps.stop).capitalize()
        said.append(f"{named} take turns, a row at a time, so they hold their bytes together.")
    for each in by_rows.overwrites:
        if step in each.steps:
            source = scene.index.area_of(each.input)
            name, size = scene.short(each.input, 32), format_size(source.stop - source.start)
            counted = "only its rest is listed" if each.rest else "it is not listed"
            said.append(f"{name} ({size}) shares bytes with the output that overwrites it, so {counted}.")
    return said


def row_details(scene: Scene, name: str) -> list[Child]:
    by_rows, parts = scene.index.by_rows, list[Child]()
    if name in by_rows.rings:
        parts += _ring(by_rows.rings[name])
    if name in by_rows.scratch:
        parts += [html.P("Working memory of the kernels. It holds no tensor.")]
    for each in by_rows.overwrites:
        if name in (each.input, each.output, each.rest):
            parts += _overwrite(scene, name, each)
    return [html.Div(parts, id="by-rows", className="aside")] if parts else []


def _ring(ring: Ring) -> list[Child]:
    return [
        html.H3(f"A ring of {ring.share}"),
        meter(ring.room / ring.rows),
        html.P("The whole tensor is never in memory. Each new row replaces the oldest, which has been read."),
        facts({"One row": exact_size(ring.row_bytes), "Whole tensor": exact_size(ring.whole_size)}),
    ]


def _overwrite(scene: Scene, name: str, overwrite: Overwrite) -> list[Child]:
    def named(other: str) -> Child:
        return link(scene, other, scene.select(other, overwrite.steps.start)) if other and other != name else None

    source, output = scene.index.area_of(overwrite.input), scene.index.area_of(overwrite.output)
    shared = max(min(source.stop, output.stop) - max(source.start, output.start), 0)
    title = {
        overwrite.output: "It overwrites its input, on purpose",
        overwrite.input: "It is overwritten, on purpose",
        overwrite.rest: "The part of an input that its output does not reach",
    }[name]
    steps = steps_text(overwrite.steps.start, overwrite.steps.stop)
    proof = "" if scene.plan.faults else " The checker has proved that no row is lost while it is needed."
    return [
        html.H3(title),
        html.P(
            f"In {steps} the output grows over rows that have been read, so the two share {format_size(shared)}.{proof}"
        ),
        facts({"Input": named(overwrite.input), "Output": named(overwrite.output)}),
    ]
