"""A model as the search for cuts sees it, whatever its file format. Tensors and operations go by their index."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from engine.base.units import align_up
from engine.ops.reach import Extent, Reach
from engine.program.topology import inverted

NO_TENSOR = -1  # an optional input or output that is not connected


class Cost(NamedTuple):
    """What one operator of the rewritten model costs, apart from the tensors that it reads and writes."""

    work: int = 0  # multiplications
    persistent: int = 0  # bytes that the runtime holds for it all the time; above 0, or more pieces would be free
    scratch: int = 0  # bytes that it needs while it runs
    overwrites: tuple[int, ...] = ()  # positions of the inputs that output 0 may lie on, if nothing reads them later


class FlowTensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    size: int  # bytes of RAM; 0 for a weight, and for whatever else lies outside the arena
    is_constant: bool = False


class Operation(NamedTuple):
    name: str  # as a plan of the original model names the node
    op: str
    inputs: tuple[int, ...]  # with any tensor that a subgraph of it reads
    outputs: tuple[int, ...]
    cost: Cost
    is_barrier: bool = False  # it has state or side effects, so no region may contain it


class Passage(NamedTuple):
    """How one axis passes through an operation."""

    axis: int  # of every output; all of them have the same length along it
    reaches: tuple[Reach | None, ...]  # by input; None for one that is needed whole, broadcast or not connected


class Part(NamedTuple):
    """An operation applied to pieces of its inputs."""

    makes: Extent  # at least the extent that was asked for; the rest may be wrong, and is sliced off
    needs: tuple[Extent | None, ...]  # by input; None where it has no reach, or where none of it is needed
    cost: Cost
    padded: int = 0  # the bytes of a padded copy of input 0, if the operation must read that instead
    edit: object = None  # an `Edit`, or whatever else the format wants to know when it writes this part


@dataclass(frozen=True, eq=False)
class Dataflow:
    """The main graph, with its operations in an order in which they can run."""

    tensors: Sequence[FlowTensor]
    operations: Sequence[Operation]
    outputs: frozenset[int]  # they live to the end; a tensor that nothing writes lives from the start
    alignment: int

    def size(self, tensor: int, axis: int = 0, length: int | None = None) -> int:
        """The bytes that a tensor takes, or a piece of it that has `length` positions along `axis`."""
        _, shape, size, _ = self.tensors[tensor]
        return align_up(size if length is None else size // shape[axis] * length, self.alignment)

    @cached_property
    def work(self) -> int:
        return sum(operation.cost.work for operation in self.operations)

    @cached_property
    def readers(self) -> list[list[int]]:
        return inverted([set(operation.inputs) - {NO_TENSOR} for operation in self.operations], len(self.tensors))

    @cached_property
    def last_read(self) -> list[float]:
        """By tensor, the last operation that needs it; -1 if none does."""
        return [
            math.inf if tensor in self.outputs else max(readers, default=-1)
            for tensor, readers in enumerate(self.readers)
        ]

    @cached_property
    def crossing(self) -> list[int]:
        """The bytes that are alive just before each operation, and after the last."""
        born = {tensor: index + 1 for index, each in enumerate(self.operations) for tensor in each.outputs}
        changes = [0] * (len(self.operations) + 2)
        for tensor, last in enumerate(self.last_read):
            if last >= 0:
                changes[born.get(tensor, 0)] += self.size(tensor)
                changes[int(min(last, len(self.operations))) + 1] -= self.size(tensor)
        return list(accumulate(changes))[:-1]
