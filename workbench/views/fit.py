"""Will it fit? The verdict on a budget, and what the figure leaves out."""

from typing import Any

from dash import Output, html
from dash.development.base_component import Component

from engine.result import Plan
from engine.units import format_size
from workbench.charts.curve import usage_curve
from workbench.scene import Scene
from workbench.widgets import answer, bullets, card, empty, link, size, table
from workbench.wiring import Wiring, chart
from workbench.wording import exact, percent


def layout() -> Component:
    curve = card("Bytes in use against the budget", chart("fit-curve", "Bytes in use at each step, and the budget"))
    below = html.Div(id="fit-limits", className="halves")
    return html.Div([html.Div(id="fit-answer"), curve, below], className="stack")


def verdict(plan: Plan) -> Component:
    capacity = plan.options.capacity
    if capacity is None:
        return answer("plain", f"It needs {exact(plan.peak)}", "Type a budget above, such as 256KiB, for a verdict.")
    margin, budget = exact(abs(capacity - plan.peak)), format_size(capacity)
    if plan.faults:
        return answer("warn", "This plan has faults, so its size proves nothing", f"It takes {exact(plan.peak)}.")
    if plan.verdict == "fits":
        share = f"The plan takes {percent(plan.peak / max(capacity, 1))} of {budget}."
        return answer("good", f"Yes, it fits, with {margin} to spare", share)
    if plan.verdict == "impossible":
        proof = f"No layout fits {budget}: the lower bound is {exact(plan.lower_bound)}."
        return answer("bad", f"No, it is {margin} too large", f"{proof} Only a change to what is planned can help.")
    hope = f"The lower bound, {exact(plan.lower_bound)}, is within {budget}, so a plan that fits may exist."
    remedy = "Allow more effort in Options." if plan.strategy == "best" else "Try the strategy best."
    return answer("warn", f"Not with this plan: it is {margin} too large", f"{hope} {remedy}")


def not_counted(plan: Plan) -> Component:
    body = bullets(plan.not_counted) if plan.not_counted else empty("The file describes nothing beyond this plan.")
    return card("What the figure does not count", body)


def spaces(plan: Plan) -> Component:
    rows = [
        [link(name, {"space": name}), f"{len(space.offsets):,}", size(space.lower_bound), size(space.peak)]
        for name, space in plan.spaces.items()
        if len(space.offsets)
    ]
    body = table(["Space", "Buffers", "Lower bound", "Size"], rows, numbers=(1, 2, 3))
    notes = [html.P(note, className="about") for note in plan.notes]
    return card("Memory spaces", body, *notes, about="The budget applies to main.")


def register(wiring: Wiring) -> None:
    wiring.draw("fit-curve", usage_curve)

    @wiring.on_plan(Output("fit-answer", "children"), Output("fit-limits", "children"))
    def show_verdict(scene: Scene) -> tuple[Any, ...]:
        return verdict(scene.plan), [not_counted(scene.plan), spaces(scene.plan)]
