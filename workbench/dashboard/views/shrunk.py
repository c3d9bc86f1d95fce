"""One shrunk model: its files, what it costs, and its memory before and after."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from engine import Shrunk
from engine.facade import CutRegion, ShrinkChoice, exact_size, format_size
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan, indexed
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.files import Shrinkage
from workbench.dashboard.session.query import Span, View
from workbench.dashboard.views.ram import declaration
from workbench.dashboard.views.widgets import (
    Child,
    card,
    chart,
    data,
    download,
    facts,
    slot,
    table,
)
from workbench.present.answers import region_ends
from workbench.present.prices import growth_text, run_time_text
from workbench.present.wording import counted, milliseconds, percent


def files_and_costs(built: CurrentPlan, first: Component | None) -> list[Child]:
    assert built.shrinkage
    shrunk, offered = built.shrinkage.shrunk, exports_of(built)
    what = "model and weights" if len(shrunk.files) > 1 else f".{shrunk.plan.model.format}"
    buttons = [
        first,
        download(f"Download {what}", f"{built.id}/model") if "model" in offered else None,
        download("Download .cc and .h", f"{built.id}/firmware") if "firmware" in offered else None,
    ]
    paste = declaration(built.plan.ram) if built.plan.ram.is_one_array else None
    return [html.Div([paste, html.Div(buttons, className="tools")], className="firmware"), costs(shrunk)]


def costs(shrunk: Shrunk) -> Component:
    """The result of the comparison run, and what the rewrite costs beside RAM."""
    tone = "" if shrunk.verified else "mistake"
    return facts(
        {
            "Needs these options": _code(shrunk.usage.session_options),
            "Tied to": shrunk.usage.tied_to and html.Span(shrunk.usage.tied_to, className="mistake"),
            "Measured": _measurements(shrunk),
            "Verified" if shrunk.verified else "Not verified": html.Span(shrunk.verification, className=tone),
            "Scaling": shrunk.ends
            and " ".join(f"{label.capitalize()}: {text}." for label, text in shrunk.ends.instructions()),
            "Run time": run_time_text(shrunk.choice),
            "Extra work": f"{percent(shrunk.extra_work)} more multiplications" if shrunk.regions else None,
            "Copies": f"{format_size(shrunk.copied)} in each run" if shrunk.regions else None,
            "Flash" if shrunk.plan.ram.is_one_array else "The file": growth_text(shrunk.choice),
            "Add to your op resolver": ", ".join(shrunk.new_operators),
            "Notes": " ".join(shrunk.notes),
        }
    )


def _code(lines: Sequence[str]) -> Component | None:
    if not lines:
        return None
    text = "\n".join(lines)
    copy = html.Button("Copy", className="button", **data(copy=text))
    return html.Div([html.Code(text, style={"whiteSpace": "pre-wrap", "flex": 1}), copy], className="declaration")


def _measurements(shrunk: Shrunk) -> str | None:
    old, new = shrunk.measured_before, shrunk.measured
    if not (old and new):
        return None
    return (
        f"A fresh process grew by {format_size(new.peak)} instead of {format_size(old.peak)}, and a run took "
        f"{milliseconds(new.seconds)} of processor time instead of {milliseconds(old.seconds)}."
    )


def before_and_after(scene: Scene, before: CurrentPlan, choice: ShrinkChoice) -> list[Child]:
    """Both on one scale. The regions that were cut are shaded in the first."""
    if not choice.regions:
        return []
    plans, view = (before, indexed(choice.plan)), View(theme=scene.view.theme, window=scene.view.window)
    top = max(current.index.space().peak for current in plans)
    step_of = before.plan.program.step_of if before.plan.program else {}
    cut = [[step_of[node] for node in region.nodes if node in step_of] for region in choice.regions]
    shaded = [Span(min(steps), max(steps) + 1) for steps in cut if steps]

    def half(name: str, current: CurrentPlan, marked: Sequence[Span]) -> Component:
        figure = usage_curve(Scene(current, view, least_top=top, is_offline=True), marked, beside="chart")
        figure["layout"] |= {"dragmode": False, "meta": {}}  # their steps are not those that the page's zoom is about
        plan = current.plan
        drawn = exact_size(plan.ram.total) if plan.ram.reserved else f"the tensors’ peak is {exact_size(plan.peak)}"
        title = html.H3(f"{name.title()}: {drawn}", id=f"{name}-title")
        return html.Div([title, chart(f"{name}-curve", f"Bytes in use {name} shrinking", figure, tools=False)])

    halves = html.Div(list(map(half, ("before", "after"), plans, (shaded, []))), className="halves")
    rows = [_region_row(Scene(before), region) for region in choice.regions]
    regions = table(["Region that was cut", "Operators", "Cut into", "How"], rows, numbers=(1,))
    return [halves, slot("regions", regions)]


def _region_row(scene: Scene, region: CutRegion) -> list[Child]:
    pieces = f"{counted(region.pieces, 'piece')}, by {region.axis_name}"
    return [
        region_ends(region, lambda node: scene.short(node, 30)),
        len(region.nodes),
        pieces,
        ", ".join(region.methods),
    ]


def origin_card(scene: Scene, shrinkage: Shrinkage) -> Component:
    """For the report on a shrunk model."""
    shrunk = shrinkage.shrunk
    parts = [costs(shrunk), *before_and_after(scene, indexed(shrunk.original), shrunk.choice)]
    return card(f"This is {shrinkage.original}, shrunk", *parts)
