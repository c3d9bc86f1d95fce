"""From a request to its plan.

A plan is made without the budgets, which then only judge it. So typing a budget never makes a plan worse, and never
discards a search. Where a missed budget may be within reach, a second search aims at it.
"""

from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import NamedTuple

import engine
from engine import InputError, Model, Options, Plan, Progress
from engine.facade import STRATEGIES, PlanOrigin, faults_in_file, format_size, may_be_aimed, with_budgets
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.jobs import BYTES_PER_BUFFER, Job, JobOutcome
from workbench.dashboard.session.open_sizes import asking_for_sizes
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import BUDGETS, PLAN_FILE, budgets_in, origin_in, read_budgets
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit

# Building and checking a plan costs time, so a search leaves only recipes, and a page follows the latest one.
Recipe = Callable[[], CurrentPlan]


class Planned(NamedTuple):
    current: CurrentPlan | None  # the best so far
    outcome: JobOutcome[Recipe]  # of the job that ran last
    budget_error: InputError | None = None  # the plan then has no verdict


def key_of(state: ServerState, request: Query) -> Hashable:
    """All that a plan depends on before a budget judges it."""
    asked = {"strategy": Options().strategy, **request}
    unused = {*BUDGETS, *(() if origin_in(request) is PlanOrigin.SUPPLIED else (PLAN_FILE,))}
    asked = {key: text for key, text in asked.items() if text and key not in unused}
    files = tuple(state.version(asked[key]) for key in ("file", "store", PLAN_FILE) if key in asked)
    return "plan", files, frozenset(asked.items())


def planned(visit: Visit, request: Query, purpose: str = "plan") -> Planned:
    state, unbudgeted = visit.state, {key: text for key, text in request.items() if key not in BUDGETS}
    outcome = visit.outcome(f"{purpose}/first", key_of(state, request), partial(_make, state, unbudgeted))
    if outcome.result is None:
        return Planned(None, outcome)
    try:
        current = state.publish(outcome.result().judged_by(read_budgets(request)))
    except InputError as error:
        return Planned(state.publish(outcome.result()), outcome, error)
    if not outcome.has_ended or outcome.is_cancelled or not may_be_aimed(current.plan):
        state.jobs.forget(visit.tab, f"{purpose}/aimed")
        return Planned(current, outcome)
    aimed = visit.outcome(f"{purpose}/aimed", ("aimed", current.id), partial(_aim, current))
    return Planned(state.publish(aimed.result()) if aimed.result else current, aimed)


def rivals(state: ServerState, current: CurrentPlan) -> list[CurrentPlan]:
    """The plans that other strategies have already made for the same request."""
    found = []
    for name in (*STRATEGIES, PlanOrigin.STORED):
        job = state.jobs.ended(key_of(state, {**current.request, "strategy": name}))
        if job and job.result and name != current.plan.strategy:
            judged = job.result().judged_by(budgets_in(current.plan.options))
            aimed = state.jobs.ended(("aimed", judged.id))
            found.append(aimed.result() if aimed and aimed.result else judged)
    return found


def _make(state: ServerState, request: Query, job: Job[Recipe]) -> Recipe:
    job.doing = f"Reading {state.files.find(request['file']).name}"
    with state.files.called_by_name(), asking_for_sizes(state, request):
        model, options = state.model(request), state.options(request)
        names = {key: state.files.find(request[key]).name for key in (PLAN_FILE, "store") if key in request}
        current = partial(
            CurrentPlan.of,
            request=request,
            plan_file=names.get(PLAN_FILE, ""),
            store_file=names.get("store", ""),
            shrinkage=state.files.find(request["file"]).shrinkage,
            stored_faults=len(faults_in_file(model, options)),
        )

        def improved(progress: Progress) -> None:
            peak, bound = format_size(progress.peak), format_size(progress.lower_bound)
            job.doing = f"Searching: {peak} so far, lower bound {bound}"
            job.result = cache(lambda: current(progress.plan()))

        job.doing = "Planning"
        if origin_in(request) is not PlanOrigin.MADE:
            made = current(_from_elsewhere(state, request, model, options))
        else:
            made = current(engine.plan(model, options, stop=job.stop, on_progress=improved))
    job.weight = made.index.buffer_count * BYTES_PER_BUFFER
    return lambda: made


def _from_elsewhere(state: ServerState, request: Query, model: Model, options: Options) -> Plan:
    if origin_in(request) is PlanOrigin.STORED:
        return engine.verify(model, None, options)
    if PLAN_FILE not in request:
        raise InputError("Upload a plan to check first.")
    file = state.files.find(request[PLAN_FILE])
    return engine.verify(model, file.path, options, name=file.name)


def _aim(current: CurrentPlan, job: Job[Recipe]) -> Recipe:
    job.doing = "Searching for a plan that fits the budget"
    plan = with_budgets(current.plan, current.plan.options, job.stop)
    aimed = current if plan.spaces is current.plan.spaces else current.with_plan(plan)
    return lambda: aimed
