"""Can it be smaller? By shrinking, by packing, and what else would help."""

from dash import html
from dash.development.base_component import Component

from engine.facade import BEST, STRATEGIES, is_shrinkable
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import compared
from workbench.dashboard.session.shrinking import shrink_state
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import advice, packing, shrink, strategies
from workbench.dashboard.views.widgets import Child, slot


def page(visit: Visit, scene: Scene) -> Component:
    # No other strategy beats `best`, unless pools make it give up size for speed.
    rows = compared(visit, scene.current, STRATEGIES if scene.plan.options.pools else [BEST])
    first, shrinking = _shrinking(visit, scene)
    by_packing = packing.prospect(visit, rows)
    parts = [
        slot("smaller-answer", first or by_packing),
        slot("shrinking", shrinking, "stack"),
        slot("packing-answer", [html.H3("Apart from shrinking"), by_packing] if first else None),
        slot("compare-status", strategies.progress(rows)),
        slot("advice", _advice(visit, scene)),
    ]
    return html.Div(parts, className="stack")


def _advice(visit: Visit, scene: Scene) -> Component | None:
    """A shrunk model was made for its options, so there is none for it."""
    if scene.current.shrinkage:
        return None
    return (
        advice.advice_card(visit, scene) if visit.page.advise or scene.plan.judgement.is_too_large else advice.offer()
    )


def _shrinking(visit: Visit, scene: Scene) -> tuple[Component | None, list[Child] | None]:
    """The page's answer if shrinking gives one, and the cards on shrinking if the model can be shrunk."""
    if shrinkage := scene.current.shrinkage:
        return None, shrink.already_shrunk(scene, shrinkage)
    if not is_shrinkable(scene.plan):
        return None, None
    state = shrink_state(visit, scene.plan)
    return shrink.prospect(state), shrink.cards(visit, scene, state)
