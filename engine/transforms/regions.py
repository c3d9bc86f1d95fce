"""Following one axis backwards through a run of operations, to find those that can work piece by piece."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from engine.transforms.actions import Tally
from engine.transforms.dataflow import NO_TENSOR, Dataflow, Passage

PassageOf = Callable[[int, int], Passage | None]


class Member(NamedTuple):
    operation: int
    axis: int
    inputs: tuple[tuple[int, int], ...]  # the position and the tensor of each one that is read in pieces
    outputs: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Region:
    """The operations `[start, stop)`, which can work piece by piece: the last one's output is cut along `axis`.

    Members run once for each piece. The other operations run whole, before or after all the pieces.
    """

    flow: Dataflow
    start: int
    stop: int
    axis: int
    members: Mapping[int, Passage]  # in running order
    before: tuple[int, ...]
    after: tuple[int, ...]
    outputs: Mapping[int, int]  # what the members make that is needed outside, each with its axis
    freeable: Mapping[int, int]  # the inputs that nothing else needs and that are read along one axis, with that axis

    @cached_property
    def backwards(self) -> list[Member]:
        """The members, from the last to the first."""
        members = []
        for index, (axis, reaches) in reversed(list(self.members.items())):
            operation = self.flow.operations[index]
            cut = [(position, tensor) for position, tensor in enumerate(operation.inputs) if reaches[position]]
            members.append(Member(index, axis, tuple(cut), operation.outputs))
        return members

    @property
    def has_halo(self) -> bool:
        return any(reach.has_halo for each in self.members.values() for reach in each.reaches if reach)

    @cached_property
    def whole(self) -> Tally:
        """What it costs when it runs whole, without the peak."""
        costs = [operation.cost for operation in self.flow.operations[self.start : self.stop]]
        return Tally(0, sum(each.persistent for each in costs), sum(each.work for each in costs))

    def beyond_whole(self, cost: Tally) -> Tally:
        """What it costs when cut, less what it costs when it runs whole."""
        peak, persistent, work, copied = cost
        return Tally(peak, persistent - self.whole.persistent, max(0, work - self.whole.work), copied)


def region_of(flow: Dataflow, passage_of: PassageOf, start: int, stop: int, axis: int) -> Region | None:
    """None if the last operation cannot be cut along that axis."""
    operations, last = flow.operations, stop - 1
    seed = operations[last].outputs[0]
    if flow.last_read[seed] < stop or passage_of(last, axis) is None:
        return None
    read_along: defaultdict[int, set[int]] = defaultdict(set, {seed: {axis}})
    read_whole: set[int] = set()
    members: dict[int, Passage] = {}
    for index in range(last, start - 1, -1):
        inputs, outputs = operations[index].inputs, set(operations[index].outputs) - {NO_TENSOR}
        if outputs.isdisjoint(read_along) and outputs.isdisjoint(read_whole):
            continue
        fitting = _passages(flow, passage_of, index, read_along) if outputs.isdisjoint(read_whole) else iter(())
        passage = next(fitting, None)
        if passage is None:
            read_whole.update(inputs)
            continue
        members[index] = passage
        for tensor, reach in zip(inputs, passage.reaches, strict=True):
            if reach:
                read_along[tensor].add(reach.axis)
            else:
                read_whole.add(tensor)
    members = dict(reversed(members.items()))
    before, after = _others(flow, range(start, stop), members)
    made = {
        tensor: passage.axis
        for index, passage in members.items()
        for tensor in operations[index].outputs
        if tensor != NO_TENSOR
    }

    def is_needed_later(tensor: int) -> bool:
        return flow.last_read[tensor] >= stop or not set(after).isdisjoint(flow.readers[tensor])

    needed_outside = {tensor: along for tensor, along in made.items() if is_needed_later(tensor)}
    freeable = {
        tensor: min(axes)
        for tensor, axes in read_along.items()
        if len(axes) == 1 and flow.tensors[tensor].size
        if not (tensor in made or tensor in read_whole or is_needed_later(tensor))
    }
    return Region(flow, start, stop, axis, members, before, after, needed_outside, freeable)


def _passages(
    flow: Dataflow, passage_of: PassageOf, index: int, read_along: Mapping[int, set[int]]
) -> Iterator[Passage]:
    """The passages that cut each output along the one axis that its readers ask for."""
    outputs = flow.operations[index].outputs
    if outputs[0] == NO_TENSOR:
        return
    for axis in read_along.get(outputs[0]) or range(len(flow.tensors[outputs[0]].shape)):
        passage = passage_of(index, axis)
        if passage and all(read_along.get(tensor, {axis}) == {axis} for tensor in outputs):
            yield passage


def _others(flow: Dataflow, run: range, members: Mapping[int, Passage]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The operations that can run before the members, and those that must wait for them."""
    before, after = [], []
    late: set[int] = set()
    for index in run:
        operation = flow.operations[index]
        if index not in members and late.isdisjoint(operation.inputs):
            before.append(index)
            continue
        late.update(set(operation.outputs) - {NO_TENSOR})
        if index not in members:
            after.append(index)
    return tuple(before), tuple(after)
