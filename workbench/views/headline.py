"""The figures that stand above every page."""

from dash import Output, html
from dash.development.base_component import Component

from engine.graph.program import is_arena
from engine.result import Plan
from engine.units import format_size
from workbench.widgets import action
from workbench.wiring import Wiring
from workbench.wording import counted, percent


def layout() -> Component:
    return html.Div(id="headline", className="headline")


def tile(label: str, figure: str, note: str, page: str, tone: str = "") -> Component:
    parts = [html.Span(label), html.Strong(figure, className=tone), html.Small(note)]
    return action(parts, {"page": page}, "tile")


def tiles(plan: Plan) -> list[Component]:
    arenas = (placed.space.problem.size for name, placed in plan.spaces.items() if is_arena(name))
    unshared = max(int(sizes.sum()) for sizes in arenas)
    saved = max(1 - plan.peak / unshared, 0) if unshared else 0
    return [
        tile("Peak memory", format_size(plan.peak), f"{plan.peak:,} bytes, by {plan.strategy}", "why"),
        tile("Lower bound", format_size(plan.lower_bound), f"{plan.lower_bound:,} bytes", "why"),
        _overhead_tile(plan),
        _budget_tile(plan) or tile("Saved by reuse", percent(saved), f"of {format_size(unshared)} in all", "smaller"),
        tile("Checker", counted(len(plan.faults), "fault"), "do not use this plan", "safe", "bad")
        if plan.faults
        else tile("Checker", "Safe", "checked independently", "safe", "good"),
    ]


def _overhead_tile(plan: Plan) -> Component:
    excess = plan.peak - plan.lower_bound
    if excess < 0:
        return tile("Overhead", "None", "below the bound: buffers overlap", "safe")
    note = "proved optimal" if plan.optimal else f"{format_size(excess)} above the bound"
    return tile("Overhead", percent(plan.overhead), note, "smaller")


def _budget_tile(plan: Plan) -> Component | None:
    capacity = plan.options.capacity
    if capacity is None:
        return None
    label, margin = f"Budget {format_size(capacity)}", format_size(abs(capacity - plan.peak))
    if plan.fits:
        return tile(label, "Fits", f"{margin} to spare", "fit", "good")
    return tile(label, "Too large", f"{margin} over", "fit", "bad")


def register(wiring: Wiring) -> None:
    wiring.on_plan(Output("headline", "children"))(lambda scene: tiles(scene.plan))
