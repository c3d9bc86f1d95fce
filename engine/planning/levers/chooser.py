"""Planning under levers: each variant of the task that could beat the best plan so far is planned for real."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.base.arrays import UNSET
from engine.base.errors import InputError
from engine.ir.program import is_arena
from engine.packing.bounds import lower_bound
from engine.packing.problem import SearchLimits
from engine.packing.table import Choice, fills_gaps, load_strategy
from engine.passes.pools.filling import Filler
from engine.passes.variants import AllowedChanges, variants
from engine.planning.levers.notes import lever_notes
from engine.planning.levers.pooling import Pooling
from engine.planning.result import Plan
from engine.planning.solver import Progress, Solver
from engine.planning.tasks.graphs import GraphTask
from engine.planning.tasks.task import Task


class Chooser:
    """Stands in for a solver when the options leave choices beyond the offsets."""

    def __init__(
        self,
        task: Task,
        stop: threading.Event | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.options = task.options
        self.stop = stop or threading.Event()
        self.on_progress = on_progress
        self.reported: int | None = None
        started = time.monotonic()
        self.candidates, self.bound_over_choices = self._candidates(task)
        self.seconds = time.monotonic() - started  # the search for an order counts towards every strategy's time

    def solve(self, strategy: Choice) -> Plan:
        best: Plan | None = None
        seconds, limit = self.seconds, self.options.time_limit
        for candidate in self.candidates:
            if best is not None and (self.stop.is_set() or not candidate.could_beat(best)):
                continue
            plan = candidate.solve(strategy, None if limit is None else max(limit - seconds, 0))
            seconds += plan.seconds
            best = plan if best is None else min(best, plan, key=_cost)
        assert best is not None
        return replace(best, seconds=seconds, notes=best.notes + lever_notes(best))

    def _candidates(self, task: Task) -> tuple[list["_Candidate"], int | None]:
        """The most promising first, and a bound for all that the levers allow, unless that is only the task itself."""
        plain = _Candidate(self, task)  # first, so that what is wrong with the model itself is reported
        if not isinstance(task, GraphTask):
            return [plain], plain.bound
        options = self.options
        in_place = task.in_place_rules if options.in_place else {}
        allowed = AllowedChanges(options.reorder, in_place, options.pools, options.effort, options.time_limit)
        programs, bound = variants(task.subject, allowed, self.stop)
        candidates = []
        for program in programs:
            with suppress(InputError):  # pins or overlapping layouts may hold under the original order alone
                changed = replace(task, subject=program, original=task.subject)
                candidates.append(plain if program is task.subject else _Candidate(self, changed))
        candidates.sort(key=lambda candidate: candidate.bound)
        if bound is None and len(programs) == 1 and not self.options.pools:
            return candidates, None
        return candidates, candidates[0].bound if bound is None else min(bound, candidates[0].bound)

    def report(self, progress: Progress) -> None:
        if self.on_progress and (self.reported is None or progress.peak < self.reported):
            self.reported = progress.peak
            self.on_progress(progress._replace(plan=lambda: self.with_proved_bound(progress.plan())))

    def with_proved_bound(self, plan: Plan) -> Plan:
        return (
            plan
            if self.bound_over_choices is None
            else replace(plan, bound_over_choices=min(self.bound_over_choices, plan.lower_bound))
        )


def _cost(plan: Plan) -> tuple[int, ...]:
    """To fit comes first, then to keep traffic out of each slower pool, then the RAM and the peak."""
    return *_flaws(plan), plan.ram.total if plan.runtime.places_buffers_itself else 0, plan.peak


def _flaws(plan: Plan) -> tuple[int, ...]:
    traffic = list(plan.traffic.values())
    return len(plan.faults), plan.overflow, *(sum(traffic[slow:]) for slow in range(1, len(traffic)))


class _Candidate:
    def __init__(self, chooser: Chooser, task: Task) -> None:
        self.chooser = chooser
        self.task = task
        self.pooling = Pooling(task) if task.options.pools else None
        if self.pooling:
            problem = self.pooling.space.problem
            # Each pool starts at 0, so pins bound nothing here, and its topmost buffer needs no padding.
            loose = replace(problem, pin=np.full_like(problem.pin, UNSET), alignment=np.ones_like(problem.pin))
            self.bound = lower_bound(loose)
        else:
            self.bound = max(bound for name, bound in self.solver.bounds.items() if is_arena(name))

    @cached_property
    def solver(self) -> Solver:
        chooser = self.chooser
        return Solver(self.task, chooser.stop, chooser.on_progress and chooser.report)

    def could_beat(self, plan: Plan) -> bool:
        if self.pooling:
            return any(_flaws(plan)) or self.bound < plan.peak
        return bool(plan.faults) or self.bound < plan.peak_with_scratch

    def solve(self, strategy: Choice, time_limit: float | None) -> Plan:
        if self.pooling is None:
            return self.chooser.with_proved_bound(self.solver.solve(strategy, time_limit))
        return self.chooser.with_proved_bound(self._solve_pools(self.pooling, strategy, time_limit))

    def _solve_pools(self, pooling: Pooling[Task], strategy: Choice, time_limit: float | None) -> Plan:
        options, chooser, problem = self.task.options, self.chooser, pooling.space.problem
        pack = load_strategy(strategy)
        started = time.monotonic()
        deadline = None if time_limit is None else started + time_limit
        limits = SearchLimits(deadline=deadline, seed=options.seed, effort=options.effort, stop=chooser.stop)
        filler = Filler(problem, pooling.bound_to, pack, limits, fills_gaps=fills_gaps(strategy))
        filling = filler.fill(list(options.pools.values()), pooling.traffic)
        seconds = time.monotonic() - started
        solver = Solver(pooling.split(filling.pool_of), chooser.stop)
        solver.settle(dict(zip(options.pools, filling.solutions, strict=True)))
        plan = solver.solve(strategy, None if time_limit is None else max(time_limit - seconds, 0))
        return replace(plan, seconds=seconds + plan.seconds)
