"""A language model's state and context, and for any model the largest value of a dimension that fits."""

from functools import partial

from dash import html
from dash.development.base_component import Component

import engine
from engine import Plan, Sweep
from engine.facade import MAX_RUN_BYTES, WITHOUT_BUDGET, context_dimension, free_dimensions, suggested_state
from workbench.dashboard.charts.growth import growth, part_names
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.scene.theme import part_colours
from workbench.dashboard.session.jobs import Job
from workbench.dashboard.session.query import Changes
from workbench.dashboard.session.request import option_text, options_query
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.status import size_field
from workbench.dashboard.views.widgets import Child, action, card, chart, choices, job_status, lines_field, slot, swatch

_ABOUT_STATE = (
    "An output that is the next run’s input, such as a cache, gets one place. Where an operator cannot update it "
    "there, the copy is counted too, so the figure can rise. "
    "A length can be arithmetic on the others, and then follows them."
)


def state_card(visit: Visit, plan: Plan) -> Component | None:
    """The form for a model that carries state, or seems to. It comes filled in with the likely pairs."""
    proposed = suggested_state(plan)
    if not (proposed or plan.options.state):
        return None
    pairs = option_text("state", {**plan.options.state, **proposed})
    dims = [size_field(f"dim.{name}", visit.request) for name in sorted(plan.model.sizes.dims)]
    rows = [
        html.Div(lines_field("State, as output=input", "state", pairs), className="fields whole"),
        html.Div(dims, className="fields wider"),
        html.Button("Keep this state in place" if proposed else "Apply", type="submit", className="button primary"),
    ]
    form = html.Form(rows, id="state-form")
    if proposed:
        return card("This model seems to carry state from run to run", form, about=_ABOUT_STATE)
    summary = [html.H2("State and lengths"), html.Span(options_query(plan.options)["state"], className="about")]
    return html.Details([html.Summary(summary), form], className="card folds")


def sweep_card(visit: Visit, scene: Scene) -> Component | None:
    model = scene.plan.model
    free, context = free_dimensions(model), context_dimension(model)
    if not free:
        return None
    dim = visit.page.sweep if visit.page.sweep in free else context
    picker = html.Div(
        [html.Span("Vary"), choices("Dimension", "sweep", {name: name for name in free}, dim or "")], className="field"
    )
    title = "How long can the context be?" if dim and dim == context else "How large can a dimension be?"
    if dim is None:
        return card(title, about="Choose one, and the model is planned again at several values.", tools=picker)
    others = frozenset(item for item in visit.request.items() if item[0] != f"dim.{dim}")
    key = "sweep", visit.state.version(visit.request["file"]), dim, others
    outcome = visit.outcome("sweep", key, partial(_sweep, scene.plan, dim), _memory_of_sweep(scene.plan, dim))
    sweep = outcome.result if outcome.result and outcome.result.points else None
    if sweep:
        scene.current.answers["sweep"] = sweep
    return card(
        title,
        slot("sweep-status", job_status("sweep", outcome, held="This measures the model at each value.")),
        slot("sweep-findings", sweep and findings(scene, sweep), "stack"),
        tools=picker,
    )


def _memory_of_sweep(plan: Plan, dim: str) -> int:
    """Only measuring runs the model. The value doubles until it misses the budget, or up to a fixed one."""
    options = plan.options
    if not options.measure:
        return 0
    if options.ram is not None:
        return 2 * max(options.ram, plan.ram.total)
    if options.has_budget or options.arena_limit is not None:  # which need not limit what a run takes
        return plan.ram.total + MAX_RUN_BYTES
    growth = max(2, WITHOUT_BUDGET // max(plan.model.sizes.dims[dim], 1))
    return plan.ram.total + min(plan.peak * growth, MAX_RUN_BYTES)


def _sweep(plan: Plan, dim: str, job: Job[Sweep]) -> Sweep:
    job.doing = f"Planning at several values of {dim}"
    return engine.sweep(plan.model, dim, plan.options, job.stop)


def findings(scene: Scene, sweep: Sweep) -> list[Child]:
    colours = part_colours(part_names(scene, sweep))
    legend = html.Div([html.Span([swatch(colour), name]) for name, colour in colours.items()], className="legend")
    return [_finding(scene.plan, sweep), chart("growth", f"Memory against {sweep.dim}", growth(scene, sweep)), legend]


def _finding(plan: Plan, sweep: Sweep) -> Component:
    dim, largest = sweep.dim, sweep.largest
    if not plan.options.has_budget:
        return html.P("Type a budget above to find the largest value that fits.")
    if largest is None:
        return html.P(f"No value of {dim} that was tried fits the budget.")
    said = f"The largest {dim} that {sweep.verdict} is "
    if not sweep.is_bounded:
        said = f"The largest {dim} that was tried still {sweep.verdict}: "
    sentence = html.P(
        [
            said,
            html.Strong(f"about {largest:,}" if plan.ram.errs_high and not sweep.limit else f"{largest:,}"),
            f". That is the model’s own limit: {sweep.limit}." if sweep.limit else ".",
        ]
    )
    changes: Changes | None = None if plan.model.sizes.dims[dim] == largest else {f"dim.{dim}": str(largest)}
    return html.Div([sentence, action(f"Plan with {largest:,}", changes)], className="finding")
