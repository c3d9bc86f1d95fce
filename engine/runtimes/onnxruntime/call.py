"""A kernel's operands, and the memory that it takes beside its outputs."""

from collections.abc import Callable
from typing import NamedTuple

from onnx import TensorProto

from engine.formats.onnx.facts import Fact, operand
from engine.formats.onnx.network import Op
from engine.runtimes.onnxruntime.execution import size_of

FLOAT, POINTER = 4, 8  # bytes
_NOTABLE = 2**12  # bytes; less is not listed by node


class Scratch(NamedTuple):
    buffers: tuple[int, ...] = ()  # from the arena
    tensors: tuple[int, ...] = ()  # between the nodes that the runtime makes of this one
    heap: int = 0  # from the C library
    aligned: int = 0  # from there too, in a block whose gap the next run cannot use again
    movable: int = 0  # a buffer that may lie in another slab of the arena in a later run, so that both are resident

    @property
    def total(self) -> int:
        return sum(self.buffers) + sum(self.tensors) + self.heap + self.aligned

    @property
    def is_notable(self) -> bool:
        return self.total >= _NOTABLE


NO_SCRATCH = Scratch()


class Call(NamedTuple):
    """A node, with its tensors as the kernel gets them."""

    op: Op
    inputs: list[Fact | None]
    outputs: list[Fact]  # without the omitted ones
    is_packed: bool  # it has rearranged its weights while loading
    threads: int
    is_symmetric: bool = False  # it convolves unsigned bytes with signed weights whose zero point is 0

    def input(self, index: int) -> Fact:
        """An omitted one is empty."""
        return operand(self.inputs, index) or Fact(TensorProto.FLOAT, (0,))

    def size(self, index: int) -> int:
        return size_of(self.input(index))

    @property
    def result(self) -> Fact:
        return self.outputs[0]


Rule = Callable[[Call], Scratch]
