"""Can it be smaller? By shrinking, by packing, and what else would help."""

from dash import html
from dash.development.base_component import Component

from engine.facade import BEST, STRATEGIES
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import compared
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import advice, packing, shrink, strategies
from workbench.dashboard.views.widgets import slot


def page(visit: Visit, scene: Scene) -> Component:
    # No other strategy beats `best`, unless pools make it give up size for speed.
    rows = compared(visit, scene.current, STRATEGIES if scene.plan.options.pools else [BEST])
    first, shrinking = shrink.section(visit, scene)
    by_packing = packing.prospect(visit, rows)
    by_shrinking = None
    if first and packing.is_enough(rows):
        first, by_shrinking = None, [html.H3("Apart from packing"), first]
    parts = [
        slot("smaller-answer", first or by_packing),
        slot("shrinking-answer", by_shrinking),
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
