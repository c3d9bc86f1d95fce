"""Nodes that change a tensor through an alias: refusing what must not change, and noting what a reader may not expect.

No choice of offsets can mend any of this, so it concerns the graph and not the plan.
"""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from engine.base.errors import InputError
from engine.ir.graph import is_resident
from engine.ir.program import Program
from engine.lowering.buffers import Buffer
from engine.lowering.constraints import Constraints
from engine.lowering.writers import surely_writes
from engine.ops.kinds import only_renames
from engine.program.timeline import Timeline

MOST_NOTES = 10


class _Access(NamedTuple):
    step: int
    tensor: str


def examine_updates(constraints: Constraints, buffers: list[Buffer], timeline: Timeline) -> list[str]:
    """The notes on these buffers. A known change to a constant or to a kept tensor is an input error."""
    program = constraints.program
    doubts: list[str] = []
    races: list[str] = []
    late_reads: list[str] = []
    for buffer in buffers:
        writes = sorted(_updates(program, buffer)) if len(buffer.shifts) > 1 else ()
        if writes:
            updated = _Updated(constraints, timeline, buffer, list(writes))
            doubts += updated.doubted_values()
            races += islice(updated.races(), MOST_NOTES + 1)
            late_reads += islice(updated.late_reads(), MOST_NOTES + 1)
    notes = list(dict.fromkeys(races + doubts + late_reads))
    if len(notes) > MOST_NOTES:
        return [*notes[:MOST_NOTES], "Further notes on writes through an alias are left out."]
    return notes


def _updates(program: Program, buffer: Buffer) -> Iterator[_Access]:
    for name in buffer.shifts:
        if name in program.producer:
            node = program.steps[program.producer[name]].node
            if program.values[name].spec.variable or (name in node.alias and not only_renames(node)):
                yield _Access(program.producer[name], name)


class _Updated:
    """One buffer, and the steps that change it in place."""

    def __init__(self, constraints: Constraints, timeline: Timeline, buffer: Buffer, writes: list[_Access]) -> None:
        self.constraints = constraints
        self.program = constraints.program
        self.timeline = timeline
        self.shifts = buffer.shifts
        self.writes = writes
        self.write_steps = [write.step for write in writes]
        self.uses = [_Access(step, name) for name in buffer.shifts for step in constraints.accesses.get(name, ())]

    def doubted_values(self) -> list[str]:
        """Refuses a node that is known to change a constant or a kept tensor, and notes one that might."""
        any_is_sure = any(map(self._is_sure, self.writes))
        notes: list[str] = []
        for name in self.shifts:
            if not (what := self._why_unchanging(name)):
                continue
            if any_is_sure and (write := next(filter(self._is_sure, self._writes_over(name)), None)):
                raise InputError(
                    f"node {self._node(write)!r} writes {write.tensor!r} over {what} {name!r}; give it a copy, "
                    'or mark it as a "view" if it changes no byte'
                )
            if write := next(self._writes_over(name), None):
                notes.append(
                    f"Node {self._node(write)!r} has {write.tensor!r} on the bytes of {what} {name!r}. If it changes "
                    'them, give it a copy; if not, mark it as a "view".'
                )
        return notes

    def _is_sure(self, write: _Access) -> bool:
        is_variable = self.program.values[write.tensor].spec.variable
        return bool(is_variable) or surely_writes(self.program.steps[write.step].node, write.tensor)

    def races(self) -> Iterator[str]:
        if self.program.lanes == 1:
            return
        seen, track = self.timeline.seen, self.timeline.track
        steps = np.array([use.step for use in self.uses])
        noted: set[frozenset[int]] = set()
        for write in self.writes:
            is_before, is_after = steps < seen[write.step, track[steps]], write.step < seen[steps, track[write.step]]
            for index in np.flatnonzero(~is_before & ~is_after & (steps != write.step)):
                use = self.uses[index]
                pair = frozenset((write.step, use.step))
                if pair not in noted and self._meet(write, use):
                    noted.add(pair)
                    yield (
                        f"Node {self._node(write)!r} overwrites {use.tensor!r} while node {self._node(use)!r} may be "
                        "using it on another stream. No edge orders the two, so the result depends on their timing."
                    )

    def late_reads(self) -> Iterator[str]:
        """A variable is meant to be read after a change. An activation's name suggests the value that it was given."""
        steps = self.program.steps
        for use in self.uses:
            if is_resident(self.program.values[use.tensor].spec) or use.tensor not in steps[use.step].inputs:
                continue
            for write in self._writes_over(use.tensor, before=use.step):
                is_one_branch = len({steps[write.step].scope, steps[use.step].scope} - {""}) < 2
                if is_one_branch and self._meet(write, use) and self.timeline.precedes(write.step, use.step):
                    reader, writer = self._node(use), self._node(write)
                    yield f"Node {reader!r} reads {use.tensor!r} after node {writer!r} has changed it."
                    break
        for name in filter(self.shifts.__contains__, self.program.graph.outputs):
            if not is_resident(self.program.values[name].spec) and (first := next(self._writes_over(name), None)):
                yield f"Node {self._node(first)!r} changes graph output {name!r} after it has been written."

    def _why_unchanging(self, name: str) -> str | None:
        program = self.program
        spec = program.values[name].spec
        if spec.kind == "constant":
            return "the constant"
        is_kept = spec.keep or (name in program.producer and program.steps[program.producer[name]].node.keep)
        return "the kept tensor" if is_kept and spec.kind == "activation" and name not in program.staged else None

    def _writes_over(self, name: str, before: int | None = None) -> Iterator[_Access]:
        """The changes to a tensor's bytes that come after its own write."""
        born = -1 if is_resident(self.program.values[name].spec) else self.program.producer.get(name, -1)
        for index in range(bisect_right(self.write_steps, born), len(self.writes)):
            write = self.writes[index]
            if before is not None and write.step >= before:
                return
            if self._meet(write, _Access(born, name)):
                yield write

    def _meet(self, first: _Access, second: _Access) -> bool:
        """Whether both happen in one run, and on common bytes."""
        labels = {self.program.steps[each.step].batch for each in (first, second) if each.step >= 0} - {None}
        starts = [self.shifts[each.tensor] for each in (first, second)]
        stops = [self.shifts[each.tensor] + self._extent(each.tensor) for each in (first, second)]
        return len(labels) < 2 and max(starts) < min(stops)

    def _extent(self, name: str) -> int:
        return self.constraints.stride.get(name, self.program.values[name].raw_size)

    def _node(self, access: _Access) -> str:
        return self.program.steps[access.step].node.name
