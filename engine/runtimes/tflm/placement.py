"""What TFLite Micro's own planner does with the head of the arena.

It keeps the offsets that the file gives, and puts every other tensor and every scratch buffer, largest first, at the
lowest offset that is free for its life.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from engine.formats.tflite.file import ABSENT, ONLINE, ModelFile

Life = tuple[int, int]  # the first and the last moment, both included
NEVER = 0  # the runtime allocates even tensors that nothing uses, all for this one moment before the start


class Lives(NamedTuple):
    """A subgraph that runs twice spans both calls."""

    tensors: list[Life]
    operators: dict[tuple[int, int], Life]  # by subgraph and position, those that can run; their scratch lives as long


def lives_in(file: ModelFile) -> Lives:
    """AllocationInfoBuilder::MarkAllocationLifetimes. A tensor that nothing writes lives from before the start."""
    first, last = [NEVER] * len(file.tensors), [NEVER] * len(file.tensors)
    operators: dict[tuple[int, int], Life] = {}

    def touch(tensors: Sequence[int], moment: int, *, creates: bool) -> None:
        for tensor in tensors:
            if tensor != ABSENT:
                last[tensor] = moment
                if creates and first[tensor] == NEVER:
                    first[tensor] = moment

    def run(index: int, moment: int) -> int:
        subgraph = file.subgraphs[index]
        touch(subgraph.inputs, moment, creates=True)
        for position, operator in enumerate(subgraph.operators):
            start = moment = moment + 1
            touch(operator.outputs, moment, creates=True)
            for callee in operator.callees:
                moment = run(callee, moment + 1)
            touch(operator.inputs + operator.outputs, moment, creates=False)
            operators[index, position] = (operators.get((index, position), (start,))[0], moment)
        touch(subgraph.outputs, moment, creates=True)
        return moment

    run(0, NEVER + 1)
    return Lives(list(zip(first, last, strict=True)), operators)


def variable_lookups(file: ModelFile) -> Iterator[tuple[int, int]]:
    """Each variable tensor, and the entry of a stored plan that must be ONLINE for it to get bytes in the tail.

    MicroAllocator::AllocateVariables reads the entry at the variable's position within its own subgraph. Outside the
    first subgraph, that is another tensor's entry.
    """
    for subgraph in range(len(file.subgraphs)):
        for position, index in enumerate(file.tensor_range(subgraph)):
            if file.tensors[index].is_variable:
                yield index, position


def fill_gaps(sizes: Sequence[int], lives: Sequence[Life], stored: Sequence[int]) -> list[int]:
    """GreedyMemoryPlanner: an offset for each buffer that is stored as ONLINE. One of size 0 is always ONLINE."""
    offsets = [offset if size else ONLINE for size, offset in zip(sizes, stored, strict=True)]
    waiting = [(size, index) for index, size in enumerate(sizes) if size and offsets[index] == ONLINE]
    if not waiting:
        return offsets
    taken = _TakenRanges(max(last for _, last in lives) + 1)
    for size, life, offset in zip(sizes, lives, offsets, strict=True):
        if offset != ONLINE:
            taken.add(life, (offset, offset + size))
    for size, index in sorted(waiting, reverse=True):  # of equal sizes, the later buffer goes first
        offset = 0
        for start, end in sorted(taken.during(lives[index])):
            if start - offset >= size:
                break
            if end > offset:
                offset = end
        offsets[index] = offset
        taken.add(lives[index], (offset, offset + size))
    return offsets


class _TakenRanges:
    """Finds the byte ranges in use during a life, without looking at the others.

    They are those in use at its first moment, kept in a segment tree over time, and those that begin later in it.
    """

    def __init__(self, moments: int) -> None:
        self.leaves = moments
        self.spanning: list[list[tuple[int, int]]] = [[] for _ in range(2 * moments)]
        self.beginning: list[list[tuple[int, int]]] = [[] for _ in range(moments)]

    def add(self, life: Life, byte_range: tuple[int, int]) -> None:
        self.beginning[life[0]].append(byte_range)
        low, high = self.leaves + life[0], self.leaves + life[1] + 1
        while low < high:
            if low & 1:
                self.spanning[low].append(byte_range)
            if high & 1:
                self.spanning[high - 1].append(byte_range)
            low, high = (low + 1) >> 1, high >> 1

    def during(self, life: Life) -> list[tuple[int, int]]:
        ranges = list(chain.from_iterable(self.beginning[life[0] + 1 : life[1] + 1]))
        node = self.leaves + life[0]
        while node:
            ranges += self.spanning[node]
            node >>= 1
        return ranges
