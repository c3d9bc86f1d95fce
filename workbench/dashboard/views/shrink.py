"""Shrinking: RAM against extra work, the picked model before and after, and its files."""

from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from engine import Shrunk
from engine.facade import CutRegion, ShrinkChoice, exact_size, format_size
from workbench.dashboard.charts.curve import usage_curve
from workbench.dashboard.charts.tradeoffs import tradeoffs
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan, indexed
from workbench.dashboard.session.exports import exports_of
from workbench.dashboard.session.files import Shrinkage
from workbench.dashboard.session.query import Span, View
from workbench.dashboard.session.shrinking import ShrinkState, opening
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.budget import tone_of
from workbench.dashboard.views.ram import declaration
from workbench.dashboard.views.toolbar import option_control
from workbench.dashboard.views.widgets import (
    Child,
    action,
    answer,
    card,
    chart,
    data,
    download,
    facts,
    job_status,
    select,
    slot,
    table,
)
from workbench.present.answers import region_ends
from workbench.present.prices import growth_text, instructions_cell, price_of, run_time_text
from workbench.present.wording import counted, milliseconds, percent

_CANCELLED = "Cancelled. These are the trade-offs found until then."
_ABOUT = "A cut computes large tensors in pieces, so they never exist whole. The results stay the same. Pick a point."


def prospect(state: ShrinkState) -> Component | None:
    """None if shrinking gives nothing."""
    picked, is_over = state.picked, state.search.has_ended
    if picked and picked.is_shrunk:
        return summary(picked, state.before, min(choice.ram for choice in state.choices.values()))
    if not is_over:
        return answer("plain", "Looking for a smaller model with the same results…")
    if len(state.choices) < 2:
        return None
    key, least = list(state.choices.items())[-1]
    detail = f"It need not be shrunk for the budget. That would take {price_of(least)}."
    pick = action("Pick it", {"pick": key})
    said = detail if picked and picked.fits else "The model as it is, without a cut, is picked below."
    return answer("plain", f"Yes, down to {exact_size(least.ram)}", said, tools=[pick])


def summary(choice: ShrinkChoice, before: int, least: int) -> Component:
    """`least` is the RAM of the smallest model found."""
    judgement, change = choice.judgement, f"{exact_size(choice.ram)} instead of {format_size(before)}"
    detail = f"The shrunk model gives the same results, for {price_of(choice)}."
    if least < choice.ram:
        detail += f" Other trade-offs reach {format_size(least)}, at a higher price."
    if judgement.passed is False:
        return answer(
            tone_of(judgement), f"Shrinking helps, but not enough: {change}", f"{judgement.headline}.", detail
        )
    if judgement.check is None:
        return answer("good", f"Yes, by shrinking: {change}", detail)
    return answer(
        tone_of(judgement), f"Yes, by shrinking: {change}", f"{judgement.headline}. {judgement.reason}", detail
    )


def cards(visit: Visit, scene: Scene, state: ShrinkState) -> list[Child]:
    status = job_status("shrink", state.search, "Cancel and keep the best" if state.picked else "Cancel", _CANCELLED)
    built = state.build.result if state.build else None
    reason = built.shrinkage.shrunk.reason if built and built.shrinkage else ""
    limit = option_control("extra_work", visit.request)
    operators = option_control("operators", visit.request) if scene.plan.ram.is_one_array else None
    is_worth_drawing = state.picked and (len(state.choices) > 1 or not state.search.has_ended)
    curve = state.picked and is_worth_drawing and tradeoffs(scene, state.choices, state.picked)
    search = card(
        "RAM against extra work" if curve else "Shrinking",
        slot("shrink-status", status),
        slot("shrink-curve", chart("tradeoffs", "RAM against extra work", curve, tools=False) if curve else None),
        slot("shrink-choices", _choice_table(state)),
        slot("shrink-reason", html.P(reason) if reason else None),
        about=html.Span(_ABOUT if curve else None, id="shrink-about"),
        tools=[slot("shrink-picker", _picker(state)), slot("extra-work", limit), slot("operators", operators)],
    )
    if not (state.picked and state.picked.is_shrunk):
        return [search, slot("shrunk", None)]
    if built and built.shrinkage:
        scene.current.answers["shrunk"] = built.shrinkage.shrunk, state.choices
        body = _result(built, action("Open it", opening(visit, built.shrinkage), "button primary"))
    else:
        waiting = html.P(
            "To download it, wait for the search to end, or cancel it: nothing found is lost.", className="about"
        )
        body = [job_status("shrink", state.build) if state.build else waiting]
    parts = [slot("shrunk-files", body, "stack"), *before_and_after(scene, scene.current, state.picked)]
    return [search, slot("shrunk", card("The shrunk model", *parts))]


def _picker(state: ShrinkState) -> Component | None:
    if state.picked is None or len(state.choices) < 2:
        return None
    options = {key: f"{format_size(each.ram)}: {_short_price(each)}" for key, each in state.choices.items()}
    return select(
        "Trade-off", "pick", options, next(key for key, each in state.choices.items() if each is state.picked)
    )


def _short_price(choice: ShrinkChoice) -> str:
    if choice.extra_instructions is None:
        return f"+{percent(choice.extra_work)} work, {format_size(choice.copied)} copied"
    flash = choice.added_flash + choice.kernel_flash
    return f"{instructions_cell(choice.extra_instructions)} instructions, {flash:+,} B flash"


def _choice_table(state: ShrinkState) -> Component | None:
    """For what the chart cannot show."""
    if not any(choice.usage.means for choice in state.choices.values()):
        return None
    rows = [
        [
            format_size(each.ram),
            each.measured and format_size(each.measured.peak),
            each.measured and milliseconds(each.measured.seconds),
            len(each.regions),
            ", ".join(each.usage.means),
            each.judgement.word,
            "picked" if each is state.picked else action("Pick", {"pick": key}, "link"),
        ]
        for key, each in state.choices.items()
    ]
    return table(["RAM", "Measured", "One run", "Regions cut", "Other means", "", ""], rows, numbers=(0, 1, 2, 3))


def _result(built: CurrentPlan, first: Component) -> list[Child]:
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


def already_shrunk(scene: Scene, shrinkage: Shrinkage) -> list[Child]:
    """For a shrunk model that is itself the open one."""
    shrunk = shrinkage.shrunk
    back = action("Back to the original", {**shrinkage.request, "page": "smaller"})
    parts = [*_result(scene.current, back), *before_and_after(scene, indexed(shrunk.original), shrunk.choice)]
    return [card(f"This is {shrinkage.original}, shrunk", *parts)]
