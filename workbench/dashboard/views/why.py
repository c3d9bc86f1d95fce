"""Why is it this big? The usage curve, the split of the peak, and what is alive."""

import pandas as pd
from dash import html
from dash.development.base_component import Component

from engine.facade import Alive, Explanation, format_size
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.indexes.costs import OperatorCost, costs_by_part
from workbench.dashboard.indexes.remembered import remembered
from workbench.dashboard.indexes.table_notes import with_notes
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import BLUE, ORANGE, RUST, VIOLET, part_colours
from workbench.dashboard.session.query import Changes
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.grid import grid
from workbench.dashboard.views.row_details import region_remarks
from workbench.dashboard.views.widgets import (
    action,
    answer,
    card,
    chart,
    empty,
    icon_action,
    link,
    meter,
    size,
    slot,
    swatch,
    table,
)
from workbench.present.explanation import moment, remarks
from workbench.present.wording import counted, percent

_FREE = "var(--line)"
_RANKED = 6
_COST_TITLES = {"tensors": "Tensors alive while it runs", "scratch": "Scratch", "persistent": "Persistent records"}
_costs_by_part = remembered(4)(costs_by_part)  # they do not change with the step
_SCRATCH = "This is all the scratch of this step. “Will it fit?” counts only what does not fit between the tensors."
_TERMS = "Padding is alignment and guards. Fragmentation is what stays unused even at the fullest step."


def page(visit: Visit, scene: Scene) -> Component:
    curve = card(
        "Bytes in use",
        chart("curve", "Bytes in use at each step", usage_curve(scene)),
        about="Click any step to see what is alive then.",
        tools=slot("why-steps", step_tools(scene), "tools"),
    )
    top = html.Div([curve, slot("why-split", split_card(scene.explanation))], className="with-panel level")
    parts = [slot("why-answer", reason(scene)), top, slot("why-costs", costs_card(scene))]
    return html.Div([*parts, slot("why-alive", _alive_card(scene))], className="stack")


def costs_card(scene: Scene) -> Component | None:
    def companions(step: int) -> Component | None:
        steps = scene.index.by_rows.region_at(step)
        return html.Small(f"in turn with {len(steps) - 1:,} more", className="companions") if steps else None

    def ranking(part: str, costs: list[OperatorCost]) -> Component:
        rows = [
            [
                [link(scene, scene.index.step_name(step), scene.go_to(step) | {"buffer": None}), companions(step)],
                meter(count / costs[0].size),
                size(count),
            ]
            for step, count in costs[:_RANKED]
        ]
        return html.Div(table([_COST_TITLES[part], "", ""], rows, numbers=(2,)), className="ranking")

    rankings = [ranking(part, costs) for part, costs in _costs_by_part(scene.excerpt).items()]
    return card("The operators that cost most", html.Div(rankings, className="rankings")) if rankings else None


def step_tools(scene: Scene) -> list[Component]:
    def neighbour(direction: int) -> Changes | None:
        step = scene.excerpt.next_step(scene.step, direction)
        return None if step is None else scene.go_to(step)

    to_peak = scene.go_to(scene.explainer.peak_step) | {"buffer": None}
    return [
        icon_action("←", "Previous step (←)", neighbour(-1), "arrowleft"),
        icon_action("→", "Next step (→)", neighbour(1), "arrowright"),
        action("Peak", to_peak, key="p", title="Go to the peak (P)"),
    ]


def split_bar(record: Explanation) -> Component:
    scratch = record.kernel_scratch
    live = [("Tensors", record.live - scratch, BLUE), ("Scratch", scratch, RUST)] if scratch is not None else []
    parts = [
        *(live or [("Live data", record.live, BLUE)]),
        ("Padding", record.padding, ORANGE),
        *((part.capitalize(), record.runtime[part], colour) for part, colour in part_colours(record.runtime).items()),
        *([("Outside the filter", record.hidden, VIOLET)] if record.hidden else []),
        ("Fragmentation" if record.at_peak and not record.is_filtered else "Free", record.fragmentation, _FREE),
    ]
    whole = max(record.peak, 1)
    bar = [
        html.Span(style={"width": f"{count / whole:.2%}", "background": colour}) for _, count, colour in parts if count
    ]
    rows = [
        html.Li([swatch(colour), html.Span(name), size(count), html.Small(percent(count / whole))])
        for name, count, colour in parts
    ]
    return html.Div([html.Div(bar, className="bar"), html.Ul(rows)], className="split")


def reason(scene: Scene) -> Component:
    """The answer in a sentence, for the step that needs most."""
    record = scene.explainer.at(scene.explainer.peak_step)
    if not record.alive:
        return answer("plain", "Nothing lives in this space" + (" under these filters" if record.is_filtered else ""))
    held, largest = record.peak - record.fragmentation - record.hidden, record.alive[0]
    where = f"step {record.step:,}" + (f", {scene.short(record.node, 48)}" if record.node else "")
    verb = "needs" if len(record.alive) == 1 else "need"
    headline = f"{counted(len(record.alive), 'buffer')} {verb} {format_size(held)} at once at {where}"
    waits = f", and stays until {scene.short(largest.last_reader, 48)} has read it" if largest.last_reader else ""
    name = scene.short(largest.id, 48)
    if largest.others:
        name = f"which {name} shares with {counted(largest.others, 'other tensor')}"
    elif ring := scene.index.by_rows.rings.get(largest.id):
        name, waits = f"a ring with {ring.share} of {name}", ""
    elif largest.id in scene.index.owners:
        name = f"the {name}"
    elif largest.id not in scene.plan.homes and name.startswith("("):  # the runtime's own bytes
        name = f"the {name[1:-1]}"
    detail = f"The largest, {name}, takes {format_size(largest.size)}{waits}."
    if record.fragmentation and not record.is_filtered:
        detail += f" The layout adds {format_size(record.fragmentation)} of fragmentation."
    return answer("plain", headline, detail, " ".join(region_remarks(scene, record.step)))


def split_card(record: Explanation) -> Component:
    scratch = [_SCRATCH] if record.runtime.get("scratch") else []
    said = [html.P(remark, className="about") for remark in (*remarks(record), *scratch, _TERMS)]
    return card(f"Where the {format_size(record.peak)} go", split_bar(record), *said, about=f"{moment(record)}.")


def alive_table(scene: Scene) -> pd.DataFrame:
    record, space = scene.explanation, scene.space
    dull = ("others",) if record.node else ("others", "kind", "producer", "last_reader")
    columns = [name for name in Alive.__dataclass_fields__ if name not in dull]
    alive = pd.DataFrame({name: [getattr(buffer, name) for buffer in record.alive] for name in columns})
    if scene.index.by_rows.applies:  # the notes say more
        alive = alive.drop(columns="kind")
    if "note" in space.buffers:
        notes = space.buffers["note"].tolist()
        buffers = (space.buffer_of(entry.id) for entry in record.alive)
        alive = with_notes(alive, [notes[buffer] for buffer in buffers if buffer is not None], "offset")
    return alive if alive["concurrent"].any() else alive.drop(columns="concurrent")


def alive_titles(scene: Scene) -> dict[str, str]:
    return {"size": "Padded size" if scene.space.is_padded else "Size", "concurrent": "For another stream"}


def alive_rows(scene: Scene) -> pd.DataFrame:
    return alive_table(scene).assign(step=scene.step)


def _alive_card(scene: Scene) -> Component:
    record = scene.explanation
    if record.alive:
        body = grid(scene, "alive-grid", "alive", alive_table(scene), alive_titles(scene))
    else:
        body = empty("Nothing is alive at this step.")
    title = html.Span(f"Alive at step {record.step:,}: {counted(len(record.alive), 'buffer')}", id="alive-title")
    return card(title, body, about="The largest first. A buffer stays until its last reader has run.")
