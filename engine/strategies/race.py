"""Keeping the best plan, and sharing work between two threads without letting their timing decide anything."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from engine.problem import Budget, Ints, Solution
from engine.strategies.layout import Layout
from engine.strategies.naive import naive

# Work is counted, never timed. Each method weighs its counts so that a unit takes roughly a nanosecond.
MILLISECOND = 1_000_000
SECOND = 1000 * MILLISECOND
SHORTEST_LAP = 2 * MILLISECOND
LONGEST_LAP = 60 * MILLISECOND
NO_PLAN = 2**63


class Step(NamedTuple):
    """A short stretch of work, and what came of it."""

    work: int
    placement: Ints | None = None
    bound: int = 0


Worker = Iterator[Step]


class Record:
    """The best placement and the best bound so far."""

    def __init__(self, layout: Layout, budget: Budget) -> None:
        self.layout = layout
        self.budget = budget
        self.placement: Ints | None = None
        self.peak = NO_PLAN
        self.bound = max(budget.lower_bound, layout.least_peak)
        if layout.exact:
            self.bound = max(self.bound, layout.base + int(layout.load.max(initial=0)))

    @property
    def goal(self) -> int:
        """The peak at which to stop."""
        return max(self.bound, self.budget.capacity or 0)

    @property
    def finished(self) -> bool:
        return self.peak <= self.goal or expired(self.budget)

    def enter(self, step: Step) -> None:
        self.bound = max(self.bound, step.bound)
        if step.placement is not None and (peak := self.layout.peak(step.placement)) < self.peak:
            self.placement, self.peak = step.placement, peak
            self.budget.on_improved(self.solution())

    def solution(self) -> Solution:
        if self.placement is None:
            return Solution(naive(self.layout.problem, self.budget).offsets, self.bound)
        return Solution(self.layout.offsets(self.placement), self.bound)


def expired(budget: Budget) -> bool:
    return budget.stop.is_set() or (budget.deadline is not None and time.monotonic() >= budget.deadline)


def allowance(budget: Budget, work: float) -> float:
    """The work that a method may do on each thread. A deadline takes the place of the fixed amount."""
    return work * budget.effort if budget.deadline is None else float("inf")


def follow(record: Record, worker: Worker) -> int:
    """Run one worker to its end, on this thread. Returns the work done."""
    work = 0
    while not record.finished and (step := next(worker, None)) is not None:
        record.enter(step)
        work += step.work
    return work


def race(record: Record, first: Worker, second: Worker, work: float) -> None:
    """Run two endless workers side by side until each has done `work`.

    They go in laps of equal work. The record changes only between laps, so what a worker reads there, and hence all
    that it does, is the same however the threads are scheduled.
    """
    here, there = _Lane(record, first), _Lane(record, second)
    mark = 0.0
    with ThreadPoolExecutor(max_workers=1) as thread:
        while mark < work and not record.finished:
            mark = min(work, mark + min(max(mark / 8, SHORTEST_LAP), LONGEST_LAP))
            other = thread.submit(there.run_to, mark)
            for step in (here.run_to(mark), other.result()):
                record.enter(step)


@dataclass
class _Lane:
    record: Record
    worker: Worker
    work: int = 0

    def run_to(self, mark: float) -> Step:
        """The best that the worker finds until its work reaches `mark`."""
        record = self.record
        best, peak, bound = None, record.peak, record.bound
        while self.work < mark and peak > max(bound, record.goal) and not expired(record.budget):
            step = next(self.worker)
            self.work += step.work
            bound = max(bound, step.bound)
            if step.placement is not None and (found := record.layout.peak(step.placement)) < peak:
                best, peak = step.placement, found
        return Step(0, best, bound)
