"""The search for a smaller model, and the file of the trade-off that the user picks."""

import zlib
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import engine
from engine import Shrunk
from engine.facade import PlanOrigin, ShrinkChoice, ShrinkProgress, exact_size, memory_to_shrink
from workbench.dashboard.session.current_plan import CurrentPlan
from workbench.dashboard.session.files import Shrinkage
from workbench.dashboard.session.jobs import Job, JobOutcome
from workbench.dashboard.session.query import Query
from workbench.dashboard.session.request import options_query, sizes_query
from workbench.dashboard.session.server_state import ServerState
from workbench.dashboard.session.visit import Visit
from workbench.present.commands import command_line

# What still describes the shrunk model.
_INHERITED = (
    *("ram", "capacity", "space_capacities", "kernels", "release", "accept", "operator_bytes", "measure"),
    *("state", "target", "align", "effort", "time_limit", "seed"),
)


class Search(NamedTuple):
    progress: ShrinkProgress
    shrunk: Shrunk | None = None  # the best, once the search has ended


class ShrinkState(NamedTuple):
    search: JobOutcome[Search]
    before: int  # the RAM of the model as it is, under its best plan
    choices: Mapping[str, ShrinkChoice] = {}  # by the value of `Page.pick`, from the most RAM to the least
    picked: ShrinkChoice | None = None  # None unless one needs less than `before`
    build: JobOutcome[CurrentPlan] | None = None  # of the picked model's file, once the search has ended

    @property
    def gaining(self) -> dict[str, ShrinkChoice]:
        return {key: each for key, each in self.choices.items() if each.ram < self.before}

    @property
    def built(self) -> CurrentPlan | None:
        return self.build.result if self.build else None

    @property
    def reason(self) -> str:
        """Why nothing helps, or what is in the way of the budget."""
        shrinkage = self.built and self.built.shrinkage
        shrunk = shrinkage.shrunk if shrinkage else self.search.result and self.search.result.shrunk
        return shrunk.reason if shrunk else ""


def shrink_state(visit: Visit, request: Query, original: CurrentPlan) -> ShrinkState:
    """`request` names no strategy, and `original` is its plan."""
    state, plan = visit.state, original.plan
    before, memory = (plan.as_it_is or plan).ram.total, memory_to_shrink(plan)
    asked = "shrink", state.model_key(request), frozenset(request.items())
    search = visit.outcome("shrink/search", asked, partial(_search, state, request), memory)
    if search.result is None:
        return ShrinkState(search, before)
    (unchanged, listed, best), shrunk = search.result
    choices = {_pick_of(each, request): each for each in sorted(listed, key=lambda each: -each.ram)}
    # The search may measure the unchanged model a little lower than the page did, which is no gain.
    found = ShrinkState(search, min(before, unchanged), choices)
    if not (gaining := found.gaining):
        return found
    # The engine prefers the model as it is where that fits. Shrinking is then shown at its smallest.
    key = next((each for each in (visit.page.pick, _pick_of(best, request)) if each in gaining), list(gaining)[-1])
    picked = choices[key]
    if shrunk is None or not search.has_ended:
        return found._replace(picked=picked)
    work = partial(_build, state, request, picked, shrunk, search.is_cancelled)
    build = visit.outcome("shrink/build", ("build", picked), work)
    if build.result and (built := state.publish(build.result).shrinkage):
        picked = choices[key] = built.shrunk.choice  # finishing a file can still lower its figure
    return found._replace(picked=picked, build=build)


def _pick_of(choice: ShrinkChoice, request: Query) -> str:
    """A pick holds only for the budget and the options that it was made under."""
    settings = sorted((key, text) for key, text in request.items() if key != "file")
    return f"{choice.ram}-{zlib.crc32(repr(settings).encode()):x}"


def _search(state: ServerState, request: Query, job: Job[Search]) -> Search:
    def improved(progress: ShrinkProgress) -> None:
        job.doing = f"Shrinking: down to {exact_size(min(each.ram for each in progress.choices))} so far"
        job.result = Search(progress)

    job.doing = "Shrinking"
    shrunk = engine.shrink(state.model(request), state.options(request), stop=job.stop, on_progress=improved)
    return Search(ShrinkProgress(shrunk.before, (shrunk.choice, *shrunk.choices), shrunk.choice), shrunk)


def _build(
    state: ServerState, request: Query, choice: ShrinkChoice, best: Shrunk, is_cut_short: bool, job: Job[CurrentPlan]
) -> CurrentPlan:
    job.doing = "Running both models, to compare their results"
    model, options, is_best = state.model(request), state.options(request), choice is best.choice
    shrunk = best if is_best else choice.build()
    words = [*(() if is_best else ("--pick", str(choice.ram))), *(("--force",) if shrunk.fits is False else ())]
    command = command_line("shrink", model, options, *words, store=state.files.name_of(request.get("store", "")))
    is_repeatable = not (is_cut_short or options.time_limit)
    return CurrentPlan.of(shrunk.plan, shrinkage=Shrinkage(shrunk, model.name, command, is_repeatable))


def request_of_shrunk(state: ServerState, shrinkage: Shrinkage, original: Query) -> dict[str, str]:
    """For the shrunk model, with the plan that it holds."""
    shrunk = shrinkage.shrunk
    request = {key: original.get(key) for key in _INHERITED} | {
        **sizes_query(shrunk.plan.model.sizes),  # those that are still open
        "session": options_query(shrunk.plan.options).get("session"),
        "file": state.files.adopt(shrinkage),
        "strategy": PlanOrigin.STORED if shrunk.plan.model.stored else None,
        "measured_ram": str(shrunk.after) if "measured_ram" in original else None,  # what the board would now need
    }
    return {key: text for key, text in request.items() if text}
