"""What stands between the toolbar and the plan: progress, errors, warnings, and the form for open sizes."""

from dash import html
from dash.development.base_component import Component

from engine import UnknownSizeError
from engine.facade import PlanOrigin, embedding_objection
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.errors import ModelNeededError, message_for
from workbench.dashboard.session.open_sizes import SizesNeededError
from workbench.dashboard.session.plans import Planned
from workbench.dashboard.session.query import Page, Query
from workbench.dashboard.session.refusals import named_sizes
from workbench.dashboard.session.request import MODEL_FILE, PLAN_FILE, origin_in
from workbench.dashboard.session.settings import from_manifest
from workbench.dashboard.session.visit import Visit
from workbench.dashboard.views.widgets import (
    Child,
    action,
    banner,
    card,
    data,
    download,
    job_status,
    lines_field,
    text_field,
    upload,
)
from workbench.present.wording import counted

_LENGTH_HINTS = {  # by a word in the name of a dimension
    "past": "tokens already in the cache, such as 511",
    "total": "cached and new tokens together",
    "seq": "new tokens in one run, such as 1",
}
_CANCELLED = "Cancelled. This is the best plan found until then, and it is checked."
_UNMEASURED = "Cancelled. These figures are computed, not measured."
_NOT_YET_MEASURED = "These figures are computed. Measuring runs the model on the server."


def banners(visit: Visit, made: Planned | None, error: Exception | None) -> list[Child]:
    if error or made is None or made.outcome.error:
        return [_refusal(visit.request, error) if error else None]
    current = made.current
    is_measuring = "measure" in visit.typed and made.outcome.result is None and current is not None
    cancel, cancelled = (
        ("Cancel and keep the best", _CANCELLED) if current and not is_measuring else ("Cancel", _UNMEASURED)
    )
    return [
        job_status("plan" if visit.model else "read", made.outcome, cancel, cancelled, held=_NOT_YET_MEASURED),
        _manifest_note(visit) if current else None,
        _stored_plan_warning(current) if current and current.stored_faults else None,
        _fixed_plan_warning(current) if current else None,
        _alone_reminder(current, visit.page) if current and visit.page.is_shared else None,
    ]


def question(visit: Visit, error: Exception | None) -> Component | None:
    """What the page must ask before there can be a plan."""
    if isinstance(error, SizesNeededError):
        return _sizes_form(visit, error)
    if not isinstance(error, ModelNeededError):
        return None
    manifest = error.manifest
    text = f"It gives an arena of {manifest.arena:,} bytes to {manifest.file_name}. Choose that file, or drop it here."
    choose = html.Div(upload("Choose the model…", MODEL_FILE, "button primary"), className="tools")
    return card(
        "This ESPHome manifest needs its model", html.P(text, className="about"), choose, **data(drop=MODEL_FILE)
    )


def _manifest_note(visit: Visit) -> Component | None:
    """Its values stand in the fields, where they would pass for the user's own."""
    given = from_manifest(visit.model, visit.request.get("runtime")) if visit.model else {}
    if not given:
        return None
    arena, is_used = f"{int(given['ram']):,} bytes", visit.typed["ram"] == given["ram"]
    text = f"The budget is the manifest’s arena, {arena}." if is_used else f"The manifest’s arena is {arena}."
    if "kernels" in given and "kernels" not in visit.query:
        text += " The chip is taken for an ESP32-S3 unless you choose other kernels."
    return banner("plain", text, None if is_used else action("Use it as the budget", {"ram": None}))


def _refusal(request: Query, error: Exception) -> Component:
    """There is no plan then, so it offers the ways back to one."""
    is_upload = origin_in(request) is PlanOrigin.SUPPLIED
    own_plan = action("Back to memplan’s plan", {"strategy": None, PLAN_FILE: None})
    return banner(
        "bad",
        f"Nothing was checked. {message_for(error)}" if is_upload else message_for(error),
        upload("Upload another plan…", PLAN_FILE) if is_upload else None,
        own_plan if origin_in(request) is not PlanOrigin.MADE else None,
        action("Drop the store", {"store": None}) if "store" in request else None,
        upload("Choose another model…", MODEL_FILE) if MODEL_FILE in request else None,
    )


def _alone_reminder(current: CurrentPlan, page: Page) -> Component | None:
    text = f"These figures are for {current.plan.model.name} alone, without the models that share its arena."
    return None if page.page == "others" else banner("plain", text, action("See all together", {"page": "others"}))


def _fixed_plan_warning(current: CurrentPlan) -> Component | None:
    plan = current.plan
    if not plan.model.overlaps_on_purpose or plan.is_stored:
        return None
    text = "This model can run only with the plan that its compiler stored. The plan below is for comparison alone."
    return banner("bad", text, action("Show the stored plan", {"strategy": PlanOrigin.STORED}))


def _stored_plan_warning(current: CurrentPlan) -> Component:
    plan = current.plan
    text = f"The plan stored in {plan.model.name} has {counted(current.stored_faults, 'fault')}: do not run this file."
    if plan.is_from_elsewhere:
        return banner("bad", text, action("Repair it with memplan’s plan", {"strategy": None}, "button primary"))
    repair = download("Download a repaired model", f"{current.id}/model", "button primary")
    return banner(
        "bad",
        f"{text} The figures below are for a new plan.",
        action("Show the faults", {"strategy": PlanOrigin.STORED, "page": "safe"}),
        None if embedding_objection(plan) else repair,
    )


def size_field(key: str, request: Query, known: str = "") -> Component:
    """What is `known` of a dimension is the arithmetic that probably gives it, which fills its field."""
    kind, _, name = key.partition(".")
    label, hint = {
        "dim": (name, next((hint for word, hint in _LENGTH_HINTS.items() if word in name.lower()), "such as 1")),
        "shape": (f"Shape of {name}", "such as 1x3x224x224"),
        "bound": (f"Largest shape of {name}", "such as 2x100"),
    }[kind]
    return text_field(label, key, request.get(key, known if kind == "dim" else ""), known or hint)


def _sizes_form(visit: Visit, needed: SizesNeededError) -> Component:
    request, message = visit.typed, message_for(needed.cause)
    is_question = isinstance(needed.cause, UnknownSizeError)
    at_fields = {} if is_question else named_sizes(request, needed.cause)
    visit.messages |= at_fields
    fields = html.Div(
        [size_field(key, request, known) for key, known in needed.fields.items()], className="fields wider"
    )
    is_about_state = "state" in request or (needed.cause.remedy and needed.cause.remedy.option == "state")
    state = lines_field("State, as output=input", "state", request.get("state", "")) if is_about_state else None
    form = html.Form(
        [
            fields,
            html.Div(state, className="fields whole"),
            html.Button("Plan", type="submit", className="button primary"),
        ],
        id="sizes-form",
    )
    said = None if at_fields else html.P(message, className="about" if is_question else "mistake")
    return card("This model leaves some sizes open", said, form)
