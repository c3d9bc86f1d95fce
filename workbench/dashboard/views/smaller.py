"""Can it be smaller? Shrinking, every strategy's result, and what else would help."""

from dash import html
from dash.development.base_component import Component

from engine import Plan
from engine.facade import format_size, is_shrinkable
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.shrinking import shrink_state
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import advice, blocks, compare, shrink, strategies
from workbench.dashboard.views.widgets import Child, action, answer, card, slot
from workbench.present.wording import percent

_LEVERS = "Only a change to what is planned can lower it, such as another node order or in-place operators."


def page(visit: Visit, scene: Scene) -> Component:
    compared = strategies.run_all(visit, scene.current)
    plans = [current.plan for current in compared.plans.values()]
    listing = strategies.strategy_table(plans, scene.plan.strategy, compared.refusals, compared.cut_short)
    is_asked = visit.page.advise or scene.plan.judgement.is_too_large
    first, shrinking = _shrinking(visit, scene)
    packing = prospect(scene.plan, plans)
    parts = [
        slot("smaller-answer", first or packing),
        slot("shrinking", shrinking, "stack"),
        slot("packing-answer", [html.H3("Apart from shrinking"), packing] if first else None),
        card("All strategies", slot("compare-status", compared.status), slot("strategy-table", listing)),
        slot("advice", advice.advice_card(visit, scene) if is_asked else advice.offer()),
        slot("side-by-side", compare.side_by_side(scene, visit.page, compared.plans)),
        slot("blocks", blocks.blocks_card(scene)),
    ]
    return html.Div(parts, className="stack")


def _shrinking(visit: Visit, scene: Scene) -> tuple[Component | None, list[Child] | None]:
    """The page's answer if shrinking gives one, and the cards on shrinking if the model can be shrunk."""
    if shrinkage := scene.current.shrinkage:
        return None, shrink.already_shrunk(scene, shrinkage)
    if not is_shrinkable(scene.plan):
        return None, None
    state = shrink_state(visit, scene.plan)
    return shrink.prospect(state), shrink.cards(visit, scene, state)


def prospect(plan: Plan, rivals: list[Plan]) -> Component:
    """What packing can save: what another strategy has saved, or else what the lower bound leaves."""
    sound = [rival for rival in rivals if not rival.faults and not rival.has_unverified_overlaps]
    least = min(sound, key=lambda rival: (rival.ram.total, rival.peak), default=plan)
    saved = plan.ram.total - least.ram.total if least.ram.total != plan.ram.total else plan.peak - least.peak
    if saved > 0 and not plan.faults:
        show = action(f"Show {least.strategy}", {"strategy": least.strategy})
        detail = f"Its peak is {format_size(least.peak)}, and that of this plan {format_size(plan.peak)}."
        return answer(
            "plain", f"Yes, by packing: {least.strategy} needs {format_size(saved)} less", detail, tools=[show]
        )
    if plan.optimal:
        return answer("plain", "Not by packing: this plan is proved optimal", f"Its peak is the lower bound. {_LEVERS}")
    if plan.is_smallest_schedule and not plan.faults:
        return answer(
            "plain", "Not by packing: this schedule is at its lower bound", "It is the smallest that was found."
        )
    if plan.faults or plan.peak < plan.lower_bound:
        return answer("plain", f"A plan without overlaps needs at least {format_size(plan.lower_bound)}", _LEVERS)
    if not plan.peak and plan.ram.total == plan.least_ram:
        return answer("plain", "Not by packing: every space is at its lower bound", _LEVERS)
    room = plan.peak - plan.proved_bound
    if not plan.proved_bound:
        return answer("plain", "No strategy has found a smaller plan", "Nothing is proved about other plans.")
    headline = f"Packing can save at most {format_size(room)}, or {percent(room / max(plan.peak, 1))}"
    return answer("plain", headline, f"No plan with these options needs less than {format_size(plan.proved_bound)}.")
