"""Shrinking: the answer, and the trade-offs between RAM and extra work."""

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import ShrinkChoice, Way, exact_size, format_size, is_shrinkable
from workbench.dashboard.charts.tradeoffs import tradeoffs
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.shrinking import ShrinkState
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.session.way_choice import changes_to, chosen_way
from workbench.dashboard.session.ways import Prospect, shrinking
from workbench.dashboard.views.budget import tone_of
from workbench.dashboard.views.shrunk import before_and_after, files_and_costs
from workbench.dashboard.views.toolbar import option_control
from workbench.dashboard.views.widgets import (
    Child,
    action,
    answer,
    card,
    chart,
    job_status,
    select,
    slot,
    table,
)
from workbench.present.prices import instructions_cell, price_of
from workbench.present.wording import milliseconds, percent

_CANCELLED = "Cancelled. These are the trade-offs found until then."
_ABOUT = "A cut computes large tensors in pieces, so they never exist whole. The results stay the same. Pick a point."
_NOT_UNASKED = "This is not run unasked."
_HELD = {"shrink": "Shrinking runs the model, to compare the results.", "compile": "Compiling unpacks all weights."}


def section(visit: Visit, scene: Scene) -> tuple[Component | None, list[Child] | None]:
    """The page's answer if shrinking gives one, and the cards on shrinking if the model can be shrunk."""
    if not is_shrinkable(scene.plan):
        return None, None
    prospect, state, original = shrinking(visit)
    if state is None or original is None:
        body = html.P(prospect.hindrance) if prospect.hindrance else status(prospect)
        return None, [card("Shrinking", body, tools=limits(visit, scene.plan))]
    return _answer(state, _on_the_original(visit, scene.plan, original.plan)), _cards(visit, scene, state, original)


def limits(visit: Visit, plan: Plan) -> list[Component]:
    """The fields for what a rewrite may cost."""
    has_operators = plan.ram.is_one_array or "operators" in visit.typed
    return [
        slot("extra-work", option_control("extra_work", visit.typed)),
        slot("operators", option_control("operators", visit.typed) if has_operators else None),
    ]


def status(prospect: Prospect) -> Component | None:
    """Of the work on any way."""
    if prospect.is_unasked:
        said = html.P("The model is large, so this may take minutes.", className="about")
        return html.Div([said, action("Try it", {"weigh": "on"})], className="tools")
    if prospect.outcome is None:
        return None
    cancel = "Cancel and keep the best" if prospect.offer and prospect.purpose == "shrink" else "Cancel"
    return job_status(prospect.purpose, prospect.outcome, cancel, held=_HELD.get(prospect.purpose, _NOT_UNASKED))


def _on_the_original(visit: Visit, shown: Plan, original: Plan) -> str:
    """Shrinking starts from the best plan, which may not be the one shown."""
    if chosen_way(visit) is Way.AS_IT_IS and shown.ram.total != original.ram.total:
        verdict = " and fits" if original.fits else ""
        return f"As it is, with the strategy best, it needs {format_size(original.ram.total)}{verdict}."
    return "It also fits as it is." if original.fits else ""


def _answer(state: ShrinkState, remark: str) -> Component | None:
    if state.picked is None:
        is_running = not (state.search.has_ended or state.search.held_for)
        return answer("plain", "Looking for a smaller model with the same results…") if is_running else None
    fitting = [key for key, each in state.gaining.items() if each.fits]
    if fitting and state.picked.fits is False:
        other = action("Pick the one that fits", {"pick": None}, "button primary")
        headline = f"This trade-off does not fit, but one of {exact_size(state.choices[fitting[0]].ram)} does"
        return answer("warn", headline, f"The picked model needs {exact_size(state.picked.ram)}.", tools=[other])
    least = min(each.ram for each in state.choices.values())
    return summary(state.picked, state.before, least, remark)


def summary(choice: ShrinkChoice, before: int, least: int, remark: str = "") -> Component:
    """`least` is the RAM of the smallest model found."""
    judgement, change = choice.judgement, f"{exact_size(choice.ram)} instead of {format_size(before)}"
    detail = f"The shrunk model gives the same results, for {price_of(choice)}."
    if not choice.is_shrunk:
        detail = "Nothing is cut: the file holds a better plan, in which operators may move or work in place."
    if least < choice.ram:
        detail += f" Other trade-offs reach {format_size(least)}, at a higher price."
    if judgement.passed is False:
        said = judgement.headline if least == choice.ram else "No trade-off that was found fits"
        return answer(tone_of(judgement), f"Shrinking helps, but not enough: {change}", f"{said}.", detail, remark)
    if judgement.check is None:
        return answer("good", f"Yes, by shrinking: {change}", detail, remark)
    said = f"{judgement.headline}. {judgement.reason}"
    return answer(tone_of(judgement), f"Yes, by shrinking: {change}", said, detail, remark)


def _cards(visit: Visit, scene: Scene, state: ShrinkState, original: CurrentPlan) -> list[Child]:
    picked, built = state.picked, state.built
    progress = job_status(
        "shrink", state.search, "Cancel and keep the best" if picked else "Cancel", _CANCELLED, held=_HELD["shrink"]
    )
    curve = picked and len(state.choices) > 1 and tradeoffs(scene, state.choices, picked, state.before)
    search = card(
        "RAM against extra work" if curve else "Shrinking",
        slot("shrink-status", progress),
        slot("shrink-curve", chart("tradeoffs", "RAM against extra work", curve, tools=False) if curve else None),
        slot("shrink-choices", _choice_table(state)),
        slot("shrink-reason", html.P(state.reason) if state.reason else None),
        about=html.Span(_ABOUT if curve else None, id="shrink-about"),
        tools=[slot("shrink-picker", _picker(state)), *limits(visit, scene.plan)],
    )
    if picked is None:
        return [search, slot("shrunk", None)]
    if built and built.shrinkage:
        scene.current.answers["shrunk"] = built.shrinkage.shrunk, state.choices, original
        opening = changes_to(visit, Way.SHRUNK, {"page": "explore"})
        body = files_and_costs(built, None if scene.current.shrinkage else action("Open it", opening, "button primary"))
    else:
        waiting = html.P(
            "To download it, wait for the search to end, or cancel it: nothing found is lost.", className="about"
        )
        body = [job_status("shrink", state.build) if state.build else waiting]
    parts = [slot("shrunk-files", body, "stack"), *before_and_after(scene, original, picked)]
    return [search, slot("shrunk", card("The shrunk model", *parts))]


def _picker(state: ShrinkState) -> Component | None:
    if len(state.gaining) < 2:
        return None
    options = {key: f"{format_size(each.ram)}: {_short_price(each)}" for key, each in state.gaining.items()}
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
    picks: dict[str, Child] = {key: action("Pick", {"pick": key}, "link") for key in state.gaining}
    rows = [
        [
            "picked" if each is state.picked else picks.get(key),
            format_size(each.ram),
            each.judgement.word,
            each.measured and format_size(each.measured.peak),
            each.measured and milliseconds(each.measured.seconds),
            len(each.regions),
            ", ".join(each.usage.means),
        ]
        for key, each in state.choices.items()
    ]
    return table(["", "RAM", "", "Measured", "One run", "Regions cut", "Other means"], rows, numbers=(1, 2, 3, 4, 5))
