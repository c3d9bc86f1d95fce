"""Is it safe? The checker's verdict, on our own plan or on another tool's."""

from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from engine import Fault
from engine.facade import BEST, PlanOrigin, check_plan, safety_of
from workbench.dashboard.charts.memory_map import memory_map
from workbench.dashboard.scene.scene import Scene
from workbench.dashboard.session.comparison import Entry, has_stored_row, key_in, removing, showing, uploads
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.query import Changes, Span, View
from workbench.dashboard.session.request import PLAN_FILE, options_query
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.explore import legend
from workbench.dashboard.views.widgets import (
    TONES,
    Child,
    action,
    answer,
    banner,
    card,
    chart,
    data,
    slot,
    table,
    upload,
)
from workbench.present.options import flags_of

_LISTED = 50


def page(visit: Visit, scene: Scene) -> Component:
    drawn = chart("safe-map", "Buffers by step and address, with any faults", memory_map(scene, beside="nothing"))
    parts = [
        slot("safe-answer", verdict(scene.current)),
        slot("safe-hint", _missing_options(visit, scene.current)),
        slot("safe-others", _other_plans(visit, scene.current)),
        card("Memory map", drawn, slot("safe-legend", legend(scene), "legend")),
        slot("safe-faults", fault_list(scene)),
    ]
    return html.Div(parts, className="stack", **data(drop=PLAN_FILE))


def verdict(current: CurrentPlan) -> Component:
    plan, whose = current.plan, current.whose
    notes = [f"Its variables are held against the store {current.store_file}."] if current.store_file else []
    notes += plan.notes
    safety = safety_of(plan, bool(current.stored_faults))
    rules = "overlaps in any order that the streams allow, alignment, aliases and the other rules"
    how = f"From the file and the offsets alone, it checks {rules if plan.program else 'overlaps and alignment'}."
    headline, detail = {
        True: (f"Yes. {whose} passes the checker", how),
        None: (f"{whose} has no fault, but {safety.finding}", plan.ram.failure),
        False: (f"No. {whose} has {safety.finding}", "A runtime that follows it may corrupt data."),
    }[safety.passed]
    return answer(TONES[safety.passed], headline, detail, *notes)


def _missing_options(visit: Visit, current: CurrentPlan) -> Component | None:
    """An uploaded plan may fail only because it was made with options that the page does not have."""
    plan = current.plan
    if not (plan.faults and plan.origin is PlanOrigin.SUPPLIED):
        return None
    path = visit.state.files.find(current.request[PLAN_FILE]).path
    found = visit.outcome(
        "hint", ("hint", current.id), lambda _: check_plan(plan.model, path, plan.options).passes_with
    )
    if not found.result:
        return None
    asked = options_query(replace(plan.options, **found.result))
    apply = action("Check it with them", {key: asked.get(key) for key in found.result})
    return banner("plain", ["It passes with these options: ", html.Code(flags_of(found.result))], apply)


def _other_plans(visit: Visit, current: CurrentPlan) -> Component:
    plan = current.plan
    has_own_plan = plan.is_from_elsewhere and not plan.model.overlaps_on_purpose
    is_stored_unchecked = has_stored_row(visit, current) and not plan.is_stored
    tools = [
        action("Back to memplan’s plan", {"strategy": BEST if current.shrinkage else None}) if has_own_plan else None,
        action("Check the stored plan", {"strategy": PlanOrigin.STORED}) if is_stored_unchecked else None,
        upload("Upload a plan…", PLAN_FILE, "button primary"),
    ]
    about = "Drop CSVs of offsets for this model here: with the columns id and offset, or like the per-node table."
    listed = [_upload_row(visit, entry) for entry in uploads(visit)]
    listing = html.Ul(listed, className="uploads") if listed else None
    return card("Check another tool’s plan", listing, about=about, tools=tools)


def _upload_row(visit: Visit, entry: Entry) -> Component:
    is_shown = entry.key == key_in(visit.request)
    check = action("Checked above" if is_shown else "Check", None if is_shown else showing(visit, entry))
    return html.Li([html.Span(entry.title), check, action("Remove", removing(visit, entry))])


def _showing(scene: Scene, fault: Fault) -> Changes | None:
    """The changes that zoom to a fault, whatever the filters hide."""
    there = Scene(scene.current, View(space=fault.space or scene.space.name))
    place = there.space.place_of(fault)
    if place is None:
        return None
    steps = Span(place.lower, place.upper)
    return {
        "space": there.space.name,
        "batch": None,
        "subgraph": None,
        "buffer": next(tensor for tensor in fault.tensors if there.space.buffer_of(tensor) is not None),
        "step": str(place.lower),
        "steps": steps.widened(max(3, 16 / steps.length)).text(there.all_steps),
        "bytes": Span(place.start, place.stop).widened(12).text(there.all_bytes),
    }


def fault_list(scene: Scene) -> Child:
    """No filter hides a fault."""
    faults = scene.plan.faults
    if not faults:
        return None
    rows = [[fault.rule, fault.message, action("Show", _showing(scene, fault))] for fault in faults[:_LISTED]]
    about = f"The first {_LISTED}; memplan check lists them all." if len(faults) > _LISTED else None
    return card("Faults", table(["Rule", "What is wrong", ""], rows, numbers=(2,)), about=about)
