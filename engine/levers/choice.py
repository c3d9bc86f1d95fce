"""Planning under levers: each variant of the task that could beat the best plan so far is planned for real."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from engine.errors import InputError
from engine.graph.program import Program, is_arena
from engine.levers.filling import Filler
from engine.levers.notes import lever_notes
from engine.levers.pools import Pooling
from engine.levers.variants import Variants, variants
from engine.planner import Progress, Solver
from engine.problem import UNSET, Budget
from engine.result import Plan
from engine.strategies.bounds import lower_bound
from engine.strategies.table import load_strategy
from engine.task import Task

_WHOLE_BLOCKS = ("naive", "binary", "max", "priority")  # these strategies put nothing into gaps


class Chooser:
    """Stands in for a solver when the options leave choices beyond the offsets."""

    def __init__(
        self,
        task: Task,
        stop: threading.Event | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        on_compile: Callable[[], None] | None = None,
    ) -> None:
        self.options = task.options
        self.stop = stop or threading.Event()
        self.on_progress = on_progress
        self.on_compile = on_compile or (lambda: None)
        self.reported: int | None = None
        started = time.monotonic()
        self.candidates = sorted(self._candidates(task), key=lambda candidate: candidate.bound)
        self.seconds = time.monotonic() - started  # the search for an order counts towards every strategy's time

    def solve(self, strategy: str) -> Plan:
        best: Plan | None = None
        seconds, limit = self.seconds, self.options.time_limit
        for index, candidate in enumerate(self.candidates):
            if best is not None and (self.stop.is_set() or not candidate.could_beat(best)):
                continue
            # Half of the time that is left goes to this one, unless no other can follow.
            share = 2 if self.options.pools and index + 1 < len(self.candidates) else 1
            plan = candidate.solve(strategy, None if limit is None else max(limit - seconds, 0) / share)
            seconds += plan.seconds
            best = plan if best is None else min(best, plan, key=_cost)
        assert best is not None
        return replace(best, seconds=seconds, notes=best.notes + lever_notes(best))

    def _candidates(self, task: Task) -> list["_Candidate"]:
        given = task.subject
        plain = _Candidate(self, task)  # first, so that what is wrong with the model itself is reported
        choices = variants(given, self.options, self.stop) if isinstance(given, Program) else Variants([], None)
        candidates = []
        for program in choices.programs:
            try:
                changed = replace(task, subject=program, given=given if isinstance(given, Program) else None)
                candidates.append(plain if program is given else _Candidate(self, changed))
            except InputError:  # pins or overlapping layouts can hold under the given order alone
                continue
        candidates = candidates or [plain]
        floor = min(candidate.bound for candidate in candidates)
        self.floor = floor if choices.floor is None else min(floor, choices.floor)
        return candidates

    def report(self, progress: Progress) -> None:
        if self.on_progress and (self.reported is None or progress.peak < self.reported):
            self.reported = progress.peak
            self.on_progress(progress._replace(plan=lambda: self.with_floor(progress.plan())))

    def with_floor(self, plan: Plan) -> Plan:
        """What a strategy proves holds for its own variant, and for all only if there is no other."""
        is_only = len(self.candidates) == 1 and self.floor == self.candidates[0].bound and not self.options.pools
        return plan if is_only else replace(plan, floor=min(self.floor, plan.lower_bound))


def _cost(plan: Plan) -> tuple[int, ...]:
    traffic = list(plan.traffic.values())
    return len(plan.faults), plan.overflow, *(sum(traffic[slow:]) for slow in range(1, len(traffic))), plan.peak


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
        return Solver(self.task, chooser.stop, chooser.on_progress and chooser.report, chooser.on_compile)

    def could_beat(self, plan: Plan) -> bool:
        if self.pooling:
            return any(_cost(plan)[:-1]) or self.bound < plan.peak
        return bool(plan.faults) or (self.bound < plan.peak and not plan.fits)

    def solve(self, strategy: str, time_limit: float | None) -> Plan:
        if self.pooling is None:
            return self.chooser.with_floor(self.solver.solve(strategy, time_limit))
        return self.chooser.with_floor(self._solve_pools(self.pooling, strategy, time_limit))

    def _solve_pools(self, pooling: Pooling, strategy: str, time_limit: float | None) -> Plan:
        options, chooser, problem = self.task.options, self.chooser, pooling.space.problem
        pack = load_strategy(strategy, problem, chooser.on_compile)
        started = time.monotonic()
        deadline = None if time_limit is None else started + time_limit
        budget = Budget(deadline=deadline, seed=options.seed, effort=options.effort, stop=chooser.stop)
        filler = Filler(problem, pooling.bound_to, pack, budget, fills_gaps=strategy not in _WHOLE_BLOCKS)
        filling = filler.fill(list(options.pools.values()), pooling.traffic)
        seconds = time.monotonic() - started
        solver = Solver(pooling.split(filling.pool_of), chooser.stop, None, chooser.on_compile)
        solver.settle(dict(zip(options.pools, filling.solutions, strict=True)))
        plan = solver.solve(strategy, None if time_limit is None else max(time_limit - seconds, 0))
        return replace(plan, seconds=seconds + plan.seconds)
