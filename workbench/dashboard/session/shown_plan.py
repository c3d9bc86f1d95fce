"""The plan that a page shows: for the settings that apply to its model, less those that are refused."""

from functools import partial

from engine import InputError, Model, UnknownSizeError
from engine.facade import COMPILED, PlanOrigin
from workbench.dashboard.session.jobs import Job
from workbench.dashboard.session.open_sizes import SizesNeededError, asking_for_sizes
from workbench.dashboard.session.plans import Planned, key_of, planned
from workbench.dashboard.session.query import Query, request_in
from workbench.dashboard.session.refusals import Refused, cause_of, changed_sizes, said_at_field, unreadable, without
from workbench.dashboard.session.request import BUDGETS, sizes_in
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.settings import applicable
from workbench.dashboard.session.visit import Visit


def shown_plan(visit: Visit) -> Planned:
    """It leaves in `visit` the request that was planned, and what was refused."""
    state, asked = visit.state, request_in(visit.query)
    of_sizes = "sizes", visit.tab, asked["file"]
    sizes = state.lessons.get(of_sizes) or {}
    visit.refused = unreadable(asked)
    while True:
        visit.request = without(asked, visit.refused, sizes)
        # A refusal is remembered, or trying again for each frame would displace the search that runs without it.
        trial = "refused", visit.tab, key_of(state, visit.request)
        if (refused := state.lessons.get(trial)) and refused.keys() - visit.refused.keys():
            visit.refused = refused | visit.refused
            continue
        made = _attempt(visit, asked, sizes)
        if made.current is None and (refused := _cause(visit, made, sizes)):
            state.lessons.put(trial, refused)
        elif made.current is None or not (refused := _after_planning(visit, made)):
            break
        visit.refused = refused | visit.refused
    if made.current and (own := sizes_in(visit.request)):
        state.lessons.put(of_sizes, own)
    if "measure" not in asked:
        state.jobs.set_aside(visit.tab, "plan/measure")
    elif not (made.current and made.current.plan.options.measure):  # then no other page measures either
        visit.request = {key: text for key, text in visit.request.items() if key != "measure"}
    return made


def _attempt(visit: Visit, asked: Query, sizes: Query) -> Planned:
    state, request = visit.state, visit.request
    reading = visit.outcome("read", ("model", state.model_key(request)), partial(_read, state, request))
    if reading.result is None:
        return Planned(None, reading.without_result())
    visit.model = reading.result
    visit.typed = applicable(visit.model, asked, wants_other_plan=bool(visit.page.other_plan))
    visit.request = without(visit.typed, visit.refused, sizes)
    if visit.model.overlaps_on_purpose and visit.request.get("runtime") != COMPILED:
        visit.request = {"strategy": PlanOrigin.STORED, **visit.request}
    return planned(visit, visit.request)


def _read(state: ServerState, request: Query, job: Job[Model]) -> Model:
    job.doing = f"Reading {state.files.find(request['file']).name}"
    with state.files.called_by_name(), asking_for_sizes(state, request):
        return state.opened(request)


def _cause(visit: Visit, made: Planned, sizes: Query) -> Refused:
    """Only what the URL holds can be mended, and only once."""
    error, state, request = made.outcome.error, visit.state, visit.request
    if not isinstance(error, InputError):
        return {}
    refused: Refused = {}
    if isinstance(error, SizesNeededError):
        if isinstance(error := error.cause, UnknownSizeError):  # that is a question, and no mistake
            return {}
    else:
        cause = visit.outcome("cause", ("cause", key_of(state, request)), lambda job: cause_of(state, request, error))
        if not cause.has_ended:
            return {}
        refused = cause.result or {}
    refused = refused or (changed_sizes(request, sizes, error) if sizes else {})
    return {key: why for key, why in refused.items() if key in visit.query and key not in visit.refused}


def _after_planning(visit: Visit, made: Planned) -> Refused:
    """A budget can name a space that the plan lacks, and a measurement can fail."""
    if error := made.budget_error:
        keys = [key for key in (error.option, "space_capacities", "capacity", *BUDGETS) if key in visit.request]
        return {keys[0]: said_at_field(error)} if keys else {}
    if isinstance(made.outcome.error, InputError) and made.outcome.error.option == "measure":
        return {"measure": said_at_field(made.outcome.error)}
    return {}
