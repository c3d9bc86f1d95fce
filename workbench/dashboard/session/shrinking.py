"""The search for a smaller model, and the file of the trade-off that the user picks."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import engine
from engine import Options, Plan, Shrunk
from engine.facade import PlanOrigin, ShrinkChoice, ShrinkProgress, exact_size
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.files import Shrinkage
from workbench.dashboard.session.jobs import Job, JobOutcome
from workbench.dashboard.session.query import Changes, Query
from workbench.dashboard.session.request import PLAN_FILE, options_query, sizes_query
from workbench.dashboard.session.visit import Visit

# What still describes the shrunk model, beside the keys that any next file keeps.
_INHERITED = ("ram", "state", "operator_bytes", "target", "align", "space_capacities", "measure", "accept")


class Search(NamedTuple):
    progress: ShrinkProgress
    shrunk: Shrunk | None = None  # the best, once the search has ended


class ShrinkState(NamedTuple):
    search: JobOutcome[Search]
    choices: Mapping[str, ShrinkChoice] = {}  # by the value of `Page.pick`, from the least work to the least RAM
    picked: ShrinkChoice | None = None
    before: int = 0
    build: JobOutcome[CurrentPlan] | None = None  # of the picked model's file, once the search has ended


def shrink_state(visit: Visit, plan: Plan) -> ShrinkState:
    """The search depends on the model and the options, and not on the strategy whose plan is shown."""
    request = {key: text for key, text in visit.request.items() if key not in ("strategy", PLAN_FILE)}
    asked = "shrink", visit.state.version(request["file"]), frozenset(request.items())
    search = visit.outcome("shrink/search", asked, partial(_search, plan))
    if search.result is None:
        return ShrinkState(search)
    (before, found, best), shrunk = search.result
    choices = {str(choice.ram): choice for choice in found}
    key = visit.page.pick if visit.page.pick in choices else str(best.ram)
    picked = choices[key]
    if shrunk is None or not search.has_ended:
        return ShrinkState(search, choices, picked, before)
    work = partial(_build, shrunk if picked is best else None, picked, plan.model.name, request)
    build = visit.outcome("shrink/build", ("build", picked), work)
    if build.result and (built := visit.state.publish(build.result).shrinkage):
        picked = choices[key] = built.shrunk.choice  # finishing a file can still lower its figure
    return ShrinkState(search, choices, picked, before, build)


def _search(plan: Plan, job: Job[Search]) -> Search:
    def improved(progress: ShrinkProgress) -> None:
        job.doing = f"Shrinking: {exact_size(progress.choices[-1].ram)} so far"
        job.result = Search(progress)

    job.doing = "Shrinking"
    options = replace(plan.options, strategy=Options().strategy)
    shrunk = engine.shrink(plan.model, options, stop=job.stop, on_progress=improved)
    choices = tuple(sorted((shrunk.choice, *shrunk.choices), key=lambda choice: -choice.ram))
    job.weight = len(choices) * len(shrunk.plan.homes) + 2 * sum(map(len, shrunk.files.values())) // 1000
    return Search(ShrinkProgress(shrunk.before, choices, shrunk.choice), shrunk)


def _build(
    shrunk: Shrunk | None, choice: ShrinkChoice, name: str, request: Query, job: Job[CurrentPlan]
) -> CurrentPlan:
    job.doing = "Running both models, to compare their results"
    shrunk = shrunk or choice.build()
    return CurrentPlan.of(shrunk.plan, shrinkage=Shrinkage(shrunk, name, request))


def opening(visit: Visit, shrinkage: Shrinkage) -> Changes:
    """The changes that open a shrunk model, with the plan that it holds."""
    shrunk, original = shrinkage.shrunk, shrinkage.request
    return {key: original.get(key) for key in _INHERITED} | {
        **sizes_query(shrunk.plan.model.sizes),  # those that are still open
        "session": options_query(shrunk.plan.options).get("session"),
        "file": visit.state.files.adopt(shrinkage),
        "strategy": PlanOrigin.STORED if shrunk.plan.model.stored else None,
        "measured_ram": str(shrunk.after) if "measured_ram" in original else None,  # what the board would now need
        "page": "explore",
    }
