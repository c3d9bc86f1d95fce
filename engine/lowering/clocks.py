"""Happens-before, as a vector clock per step."""

import numpy as np
from numpy.typing import NDArray

from engine.graph.program import Program


class Timeline:
    """`seen[step, lane]` is a step number below which that lane has certainly ended when `step` starts."""

    def __init__(self, program: Program) -> None:
        self.lane = np.array([step.lane for step in program.steps] or [0], dtype=np.int64)
        self.length = len(self.lane)
        self.seen = np.arange(self.length, dtype=np.int32)[:, None]
        if program.lanes == 1:
            return
        self.seen = _clocks(program, [True] * self.length)
        # Order that runs through the nodes of one batch label does not hold when another label is active.
        for label in {step.batch for step in program.steps} - {None}:
            active = np.array([step.batch in (None, label) for step in program.steps])
            in_run = self._past_skipped(_clocks(program, active.tolist()), active)
            self.seen[active] = np.minimum(self.seen, in_run)[active]

    def precedes(self, first: int, second: int) -> bool:
        return bool(first < self.seen[second, self.lane[first]])

    def _past_skipped(self, seen: NDArray[np.int32], active: NDArray[np.bool_]) -> NDArray[np.int32]:
        """A skipped step needs no waiting for, so each entry moves up to the lane's next step that does run."""
        for lane in range(seen.shape[1]):
            running = np.append(np.flatnonzero(active & (self.lane == lane)), self.length)
            seen[:, lane] = running[np.searchsorted(running, seen[:, lane])]
        return seen


def _clocks(program: Program, active: list[bool]) -> NDArray[np.int32]:
    seen = np.zeros((len(program.steps), program.lanes), dtype=np.int32)
    last: dict[int, int] = {}
    for index, step in enumerate(program.steps):
        if not active[index]:
            continue
        clock = seen[index]
        if step.lane in last:
            clock[:] = seen[last[step.lane]]
        for earlier in step.waits:
            lane = program.steps[earlier].lane
            if active[earlier] and lane != step.lane and clock[lane] <= earlier:
                np.maximum(clock, seen[earlier], out=clock)
                clock[lane] = earlier + 1
        clock[step.lane] = index
        last[step.lane] = index
    return seen
