"""Running one strategy on each space of a task, and checking its plan."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from engine.base.errors import InputError, UnsafePlanError
from engine.ir.program import is_arena
from engine.ir.spaces import MAIN
from engine.packing.bounds import lower_bound
from engine.packing.own.formula import is_priority
from engine.packing.problem import SearchLimits, Solution
from engine.packing.table import Choice, fills_gaps, is_own, load_strategy, name_of
from engine.planning.result import Plan
from engine.planning.spaces import SpacePlan
from engine.planning.tasks.task import Task


class Progress(NamedTuple):
    """A better plan has been found. Calling `plan` builds and checks it, which takes time on a large model."""

    peak: int
    lower_bound: int
    plan: Callable[[], Plan]


class Solver:
    """Plans one task, with one strategy after another."""

    def __init__(
        self, task: Task, stop: threading.Event | None = None, on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        for fault in task.pin_faults():
            if fault.rule not in ("missing", "limit"):
                raise InputError(f"the pinned offsets cannot hold: {fault}")
        self.task = task
        self.stop = stop or threading.Event()
        self.on_progress = on_progress
        spaces = task.lowered.spaces
        self.fixed = {
            name: SpacePlan(space, space.problem.pin, space.laid_out, space.laid_out)
            for name, space in spaces.items()
            if space.laid_out is not None
        }
        # Arenas come last, so that each improvement of theirs completes a plan.
        self.free = sorted((name for name in spaces if name not in self.fixed), key=is_arena)
        self.bounds = {name: lower_bound(spaces[name].problem) for name in self.free}

    def settle(self, solutions: Mapping[str, Solution]) -> None:
        """Take these offsets for some spaces, so that no strategy runs on them."""
        for name in solutions.keys() & self.free:
            self.fixed[name] = self._space_plan(name, solutions[name])
            self.free.remove(name)

    def solve(self, choice: Choice, time_limit: float | None = None) -> Plan:
        """`time_limit` replaces that of the options, when part of it has been spent."""
        spaces, options = self.task.lowered.spaces, self.task.options
        time_limit = options.time_limit if time_limit is None else time_limit
        strategy, pack = name_of(choice), load_strategy(choice)
        done = dict(self.fixed)
        started = time.monotonic()
        for position, name in enumerate(self.free):
            limits = replace(
                self._limits(started, time_limit, len(self.free) - position),
                capacity=options.capacity if is_arena(name) else options.space_capacities.get(name),
                lower_bound=self.bounds[name],
            )
            if self.on_progress and name == self.free[-1]:
                limits = replace(limits, on_improved=partial(self._report, strategy, dict(done), started))
            done[name] = self._space_plan(name, pack(spaces[name].problem, limits))
        if strategy == "priority":
            self._follow_main(done)
        draft = self.task.plan_from(strategy, done, time.monotonic() - started)
        if self.task.runtime.places_buffers_itself and MAIN in self.free:
            from engine.planning.scratch import with_room_for_scratch

            again = pack if fills_gaps(choice) else None
            draft = with_room_for_scratch(self.task, draft, again, self._limits(started, time_limit, 1))
            draft = replace(draft, seconds=time.monotonic() - started)
        return self._checked(draft)

    def _limits(self, started: float, limit: float | None, spaces_left: int) -> SearchLimits:
        now, options = time.monotonic(), self.task.options
        deadline = None if limit is None else now + (started + limit - now) / spaces_left
        return SearchLimits(deadline=deadline, seed=options.seed, effort=options.effort, stop=self.stop)

    def _follow_main(self, done: dict[str, SpacePlan]) -> None:
        """Only the main arena decides between the two block strategies; the other spaces go with the winner."""
        for name in self.free:
            main = done.get(MAIN + name[len(name.partition("/")[0]) :], done[name])
            own, problem = done[name].blocks, done[name].space.problem
            if own and main.blocks and own.strategy != main.blocks.strategy:
                pack = load_strategy(main.blocks.strategy)
                done[name] = self._space_plan(name, pack(problem, SearchLimits(stop=self.stop)))

    def _space_plan(self, name: str, solution: Solution) -> SpacePlan:
        space, bound = self.task.lowered.spaces[name], max(self.bounds[name], solution.lower_bound)
        return SpacePlan(space, solution.offsets, space.problem.peak(solution.offsets), bound, solution.blocks)

    def _report(self, strategy: str, done: dict[str, SpacePlan], started: float, solution: Solution) -> None:
        name = self.free[-1]
        spaces = done | {name: self._space_plan(name, replace(solution, offsets=solution.offsets.copy()))}
        draft = self.task.plan_from(strategy, spaces, time.monotonic() - started)
        if self.on_progress:
            self.on_progress(Progress(draft.peak, draft.lower_bound, partial(self._checked, draft)))

    def _checked(self, draft: Plan) -> Plan:
        faults = self.task.faults_of(draft)
        defects = [fault.message for fault in faults if fault.rule != "limit"]
        defects += [
            f"the bound of {name} is above its peak"
            for name, each in draft.spaces.items()
            if each.lower_bound > each.peak
        ]
        if faults and is_own(draft.strategy) and not is_priority(draft.strategy):
            return replace(draft, faults=faults)  # they are the user's function's, and `plan` says so
        if defects:
            raise UnsafePlanError(f"strategy {draft.strategy!r} made a plan that fails the check: {defects[0]}")
        return replace(draft, faults=faults) if faults else draft
