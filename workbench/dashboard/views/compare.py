"""Compare strategies: which plan needs least, all of them in a table, two side by side, and their blocks."""

from dash import html
from dash.development.base_component import Component

from engine.facade import FIGURES, PRIORITY_EXAMPLES
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import compared, typed_priorities
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views import blocks, packing, strategies
from workbench.dashboard.views.side_by_side import chosen_pair, side_by_side
from workbench.dashboard.views.widgets import card, data, slot, text_field, upload

_MEANINGS = {
    "size": "in bytes",
    "lower": "its first step",
    "upper": "the step after its last",
    "life": "upper − lower",
    "conflicts": "how many buffers it may share no byte with",
}


def page(visit: Visit, scene: Scene) -> Component:
    rows = compared(visit, scene.current)
    pair = chosen_pair(visit, rows)
    listing = [
        _own_rows(visit),
        slot("strategy-table", strategies.strategy_table(rows, strategies.Controls(visit, pair))),
        slot("table-caption", strategies.caption(rows), "about"),
        slot("compare-status", strategies.progress(rows)),
    ]
    parts = [
        slot("compare-answer", packing.winner(visit, rows)),
        card("All strategies", *listing, tools=upload("Add plans…", "plans")),
        slot("side-by-side", side_by_side(scene, rows, pair)),
        slot("blocks", blocks.blocks_cards(scene, [row.current for row in pair if row.current]), "stack"),
    ]
    return html.Div(parts, className="stack", **data(drop="plans"))


def _own_rows(visit: Visit) -> Component:
    """assets/compare.js adds what is typed or picked here to the list in the URL."""
    taken, refused = typed_priorities(visit)
    examples = [
        html.Button(text, type="button", className="link", title=about, **data(priority=text))
        for text, about in PRIORITY_EXAMPLES.items()
        if text not in taken
    ]
    mistakes = [
        html.P(cause, className="mistake", role="alert", **data(refused=text)) for text, cause in refused.items()
    ]
    form = [
        text_field("Your priority", "new_priority", "", "such as size * life"),
        html.Button("Add", type="submit", className="button"),
        slot("priority-examples", [html.Span("Try", className="about"), *examples] if examples else None),
    ]
    names = ", ".join(f"{name} ({_MEANINGS[name]})" if name in _MEANINGS else name for name in FIGURES)
    about = f"Highest value first, each buffer takes the lowest free offset. Use + - * / // % on {names}."
    parts = [
        html.Form(form, id="priority-form"),
        slot("priority-mistakes", mistakes),
        html.P(about, className="about"),
    ]
    return html.Div(parts, className="own-rows")
