"""How methods hand in their results, and the record of the best ones.

A method is a generator, called a *worker*. It yields after each short slice of work, so whoever runs it can stop it or
give another a turn. Work is counted and never timed, which makes every result repeatable.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

from engine.base.arrays import Ints
from engine.packing.geometry import Geometry
from engine.packing.problem import SearchLimits, Solution

NO_PLAN = 2**63


class WorkDone(NamedTuple):
    """A slice of work, with the plan that it found or the bound that it proved, if any."""

    work: int
    placement: Ints | None = None
    bound: int = 0


Worker = Iterator[WorkDone]


class Scoreboard:
    """The best plan and the best bound so far. `limits.on_improved` hears of each better plan if it `reports`."""

    def __init__(
        self, geometry: Geometry, limits: SearchLimits, reports: bool = True, parent: "Scoreboard | None" = None
    ) -> None:
        self.geometry, self.limits, self.reports, self.parent = geometry, limits, reports, parent
        self.work = 0
        self.placement: Ints | None = None
        self.peak = NO_PLAN  # of the placement
        self.other_offsets: Ints | None = None  # from a strategy that gives each buffer's offset, not a placement
        self.other_peak = NO_PLAN
        self.bound = max(limits.lower_bound, geometry.least_peak)
        if geometry.exact:
            self.bound = max(self.bound, geometry.base + int(geometry.load.max(initial=0)))

    def branch(self) -> "Scoreboard":
        """A scoreboard for one method alone. All that is entered there is entered here too."""
        return Scoreboard(self.geometry, self.limits, reports=False, parent=self)

    @property
    def goal(self) -> int:
        """The peak that the search aims for."""
        return max(self.bound, self.limits.capacity or 0)

    @property
    def gap(self) -> float:
        """How far the best plan is above the bound, as a fraction of the bound."""
        return (min(self.peak, self.other_peak) - self.bound) / max(self.bound, 1)

    @property
    def optimal(self) -> bool:
        return self.gap <= 0 or bool(self.parent and self.parent.optimal)

    @property
    def finished(self) -> bool:
        """Whether the search should end: its plan is good enough, its time is up, or it was told to stop."""
        good_enough = min(self.peak, self.other_peak) <= self.goal or self.gap <= self.limits.tolerance
        return good_enough or expired(self.limits) or bool(self.parent and self.parent.finished)

    def room(self, peak: int) -> int:
        """The highest address that a placement may reach in a plan with at most this peak."""
        return (peak - self.geometry.base) // self.geometry.unit * self.geometry.unit

    def plan(self) -> Ints:
        """The best placement, for methods that run only once there is one."""
        assert self.placement is not None
        return self.placement

    def news(self) -> WorkDone:
        """What another scoreboard must enter to be up to date."""
        return WorkDone(0, self.placement, self.bound)

    def enter(self, done: WorkDone) -> None:
        if self.parent:
            self.parent.enter(done)
        self.work += done.work
        self.bound = max(self.bound, done.bound)
        if done.placement is None or done.placement is self.placement:
            return
        if (peak := self.geometry.peak(done.placement)) < self.peak:
            self.placement, self.peak = done.placement, peak
            if self.reports and peak < self.other_peak:
                self.limits.on_improved(self.solution())

    def enter_offsets(self, offsets: Ints) -> None:
        if (peak := self.geometry.problem.peak(offsets)) < min(self.peak, self.other_peak):
            self.other_offsets, self.other_peak = offsets, peak
            self.limits.on_improved(self.solution())

    def finish(self, worker: Worker) -> None:
        """Run a quick method to its end, whatever the limits say. Only an optimal plan cuts it short."""
        while not self.optimal and (done := next(worker, None)) is not None:
            self.enter(done)

    def solution(self) -> Solution:
        if self.other_offsets is not None and self.other_peak < self.peak:
            return Solution(self.other_offsets, self.bound)
        return Solution(self.geometry.offsets(self.plan()), self.bound)


def expired(limits: SearchLimits) -> bool:
    return limits.stop.is_set() or (limits.deadline is not None and time.monotonic() >= limits.deadline)
