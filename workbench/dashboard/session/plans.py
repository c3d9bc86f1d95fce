"""From a request to its plan.

A plan is made without the budgets, which then only judge it. So typing a budget never makes a plan worse, and never
discards a search. Where a missed budget may be within reach, a second search aims at it, and what that finds serves
every later budget too.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import engine
from engine import InputError, Model, Options, Plan, Progress
from engine.facade import (
    BEST,
    STRATEGIES,
    PlanOrigin,
    Runtime,
    faults_in_file,
    format_size,
    may_be_aimed,
    planning_freely,
    runtime_for,
    with_budgets,
)
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.jobs import Job, JobOutcome
from workbench.dashboard.session.open_sizes import asking_for_sizes
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import BUDGETS, MODEL_FILE, PLAN_FILE, budgets_in, origin_in, read_budgets
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.settings import from_manifest
from workbench.dashboard.session.visit import Visit

_AFTERWARDS = (*BUDGETS, "measure")

# Building and checking a plan costs time, so a search leaves only recipes, and a page follows the latest one.
Recipe = Callable[[], CurrentPlan]


class Planned(NamedTuple):
    current: CurrentPlan | None  # the best so far
    outcome: JobOutcome[Recipe]  # of the job that ran last
    budget_error: InputError | None = None  # the plan then has no verdict


class PlanKey(NamedTuple):
    files: tuple[Hashable, ...]  # each in the version that it had when the plan was asked for
    asked: frozenset[tuple[str, str]]


def key_of(state: ServerState, request: Query) -> PlanKey:
    """All that a plan depends on before it is measured, and a budget judges it."""
    asked = {"strategy": BEST, **request}
    unused = {*_AFTERWARDS, *(() if origin_in(request) is PlanOrigin.SUPPLIED else (PLAN_FILE,))}
    asked = {key: text for key, text in asked.items() if text and key not in unused}
    files = tuple(state.version(asked[key]) for key in ("file", MODEL_FILE, "store", PLAN_FILE) if key in asked)
    return PlanKey(files, frozenset(asked.items()))


def planned(visit: Visit, request: Query, purpose: str = "plan") -> Planned:
    made = _searched(visit, request, purpose)
    if made.current and request.get("measure") and made.outcome.has_ended and not made.budget_error:
        made = _measured(visit, made, made.current, f"{purpose}/measure")
    return made._replace(current=made.current and visit.state.publish(made.current))


def _searched(visit: Visit, request: Query, purpose: str) -> Planned:
    state, key = visit.state, key_of(visit.state, request)
    # Searches that differ only in their strategy go on while the user looks at one of the others.
    family = key_of(state, {**request, "strategy": ""})
    aiming = family, tuple(request.get(name, "") for name in BUDGETS)
    bare = {name: text for name, text in request.items() if name not in _AFTERWARDS}
    outcome = visit.outcome(f"{purpose}/first", key, partial(_make, state, bare, key), family=family)
    made = Planned(None, outcome)
    if outcome.result:
        try:
            budgets = read_budgets(request)
            first = outcome.result().judged_by(budgets)
        except InputError as error:
            made = Planned(outcome.result(), outcome, error)
        else:
            made = Planned(best := state.best_plans.best(key, [first], budgets), outcome)
            if outcome.has_ended and not outcome.is_cancelled and _is_worth_aiming(first.plan, best.plan):
                aim = partial(_aim, state, first, key)
                aimed = visit.outcome(f"{purpose}/aimed", _aimed_key(key, budgets), aim, family=aiming)
                own = [first, aimed.result()] if aimed.result else [first]
                return Planned(state.best_plans.best(key, own, budgets), aimed)
    state.jobs.set_aside(visit.tab, f"{purpose}/aimed", aiming)
    return made


def _is_worth_aiming(first: Plan, best: Plan) -> bool:
    """Code that was slowed down for a tighter budget is no answer to this one."""
    is_open = first.runtime.makes_schedule or best.judgement.outcome == "not found"
    return is_open and first.as_it_is is None and may_be_aimed(first)


def _aimed_key(key: Hashable, budgets: Mapping[str, Any]) -> Hashable:
    return "aimed", key, repr(budgets)


def _measured(visit: Visit, made: Planned, current: CurrentPlan, purpose: str) -> Planned:
    """A measurement is of the model, so one serves every strategy. Until it is there, the computed figure stands."""
    plan = current.plan
    key = "measure", visit.state.model_key(current.request), repr((plan.options.setup, plan.options.state))
    outcome = visit.outcome(
        purpose, key, partial(_measure, plan), memory=plan.ram.total if plan.runtime.can_measure else 0
    )
    if outcome.result:
        return made._replace(current=current.measured_by(outcome.result))
    is_stopped = outcome.is_cancelled and outcome.has_ended
    return Planned(current, replace(outcome.without_result(), error=None if is_stopped else outcome.error))


def _measure(plan: Plan, job: Job[Runtime]) -> Runtime:
    job.doing = "Measuring the model in a fresh process"
    runtime = runtime_for(plan.model, replace(plan.options.setup, measure=True))
    runtime.stop = job.stop
    runtime.footprint(plan.placed)  # which it remembers
    return runtime


def ended_plan(state: ServerState, request: Query, current: CurrentPlan) -> CurrentPlan | None:
    """The plan for a request if it has been made, judged and measured as `current` is."""
    budgets, job = budgets_in(current.plan.options), state.jobs.ended(key := key_of(state, request))
    if not (job and job.result):
        return None
    aimed = state.jobs.ended(_aimed_key(key, budgets))
    own = [job.result().judged_by(budgets), *([aimed.result()] if aimed and aimed.result else [])]
    best = state.best_plans.best(key, own, budgets)
    return best.measured_by(current.plan.runtime) if current.plan.options.measure else best


def _make(state: ServerState, request: Query, key: PlanKey, job: Job[Recipe]) -> Recipe:
    job.doing = f"Reading {state.files.find(request['file']).name}"
    with state.files.called_by_name(), asking_for_sizes(state, request):
        model, options = state.model(request), state.options(request)
        names = {key: state.files.find(request[key]).name for key in (PLAN_FILE, "store") if key in request}
        arena = from_manifest(state.opened(request)).get("ram")
        current = partial(
            CurrentPlan.of,
            request=request,
            plan_file=names.get(PLAN_FILE, ""),
            store_file=names.get("store", ""),
            shrinkage=state.files.find(request["file"]).shrinkage,
            stored_faults=len(faults_in_file(model, options)),
            manifest_arena=int(arena) if arena else None,
        )

        def improved(progress: Progress) -> None:
            peak, bound = format_size(progress.peak), format_size(progress.lower_bound)
            job.doing = f"Searching: {peak} so far, lower bound {bound}"
            job.result = cache(lambda: current(progress.plan(), is_cut_short=True))

        job.doing = "Planning"
        if origin_in(request) is not PlanOrigin.MADE:
            made = current(_from_elsewhere(state, request, model, options))
        else:
            made = current(engine.plan(model, planning_freely(model, options), stop=job.stop, on_progress=improved))
            if job.stop.is_set():
                made = replace(made, is_cut_short=True)
                _keep_found(state, key, made)
    return lambda: made


def _from_elsewhere(state: ServerState, request: Query, model: Model, options: Options) -> Plan:
    if origin_in(request) is PlanOrigin.STORED:
        return engine.verify(model, None, options)
    if PLAN_FILE not in request:
        raise InputError("Upload a plan to check first.")
    file = state.files.find(request[PLAN_FILE])
    return engine.verify(model, file.path, options, name=file.name)


def _aim(state: ServerState, current: CurrentPlan, key: PlanKey, job: Job[Recipe]) -> Recipe:
    job.doing = "Searching for a plan that fits the budget"
    plan = with_budgets(current.plan, current.plan.options, job.stop)
    if plan.spaces is current.plan.spaces:
        return lambda: current
    aimed = replace(current.with_plan(plan), is_cut_short=job.stop.is_set())
    _keep_found(state, key, aimed)
    return lambda: aimed


def _keep_found(state: ServerState, key: PlanKey, found: CurrentPlan) -> None:
    """`best` stands for all built-in strategies, so it gets what any of them has found."""
    state.best_plans.add(key, found)
    if found.request.get("strategy") in STRATEGIES.keys() - {BEST}:
        asked = frozenset({**dict(key.asked), "strategy": BEST}.items())
        state.best_plans.add(key._replace(asked=asked), replace(found, request={**found.request, "strategy": BEST}))
