"""The terms in which `axes.py` and `windows.py` say how an operator is applied to a piece."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.ir.sizes import DTYPE_BITS
from engine.ops.reach import Extent, Reach

ROWS, COLUMNS, CHANNELS = 1, 2, 3
SAME, VALID = 0, 1

Paddings = tuple[tuple[int, int], ...]  # before and after, for each axis


class Recipe(NamedTuple):
    """How the operator that computes a piece differs from the original."""

    makes: Extent
    source: Extent | None = None  # what it reads of its one cut input, where that is more than the reach says
    options: Mapping[str, Any] = {}
    constants: Mapping[int, Any] = {}  # by input position, the integers that replace that input
    paddings: Paddings | None = None  # input 0 is padded first


class AxisRule(NamedTuple):
    """How one axis of an operator's output is cut."""

    reaches: Mapping[int, Reach]  # by input position; the other inputs are needed whole
    recipe: Callable[[Extent, int], Recipe] = lambda extent, _: Recipe(extent)  # from an extent and a style


class Operands:
    """An operator with its tensors."""

    def __init__(self, operator: FileOperator, tensors: Sequence[FileTensor]) -> None:
        self.operator, self.tensors = operator, tensors
        self.options = operator.options
        self.inputs = {at: tensors[index] for at, index in enumerate(operator.inputs) if index != ABSENT}
        self.outputs = [tensors[index] for index in operator.outputs if index != ABSENT]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outputs[0].shape

    def integers(self, position: int) -> list[int] | None:
        """The values of a constant input."""
        tensor = self.inputs.get(position)
        if tensor is None or tensor.data is None or tensor.dtype not in ("int32", "int64") or not is_plain(tensor):
            return None
        return np.frombuffer(tensor.data, np.dtype(tensor.dtype).newbyteorder("<")).tolist()

    @property
    def multiplications(self) -> int:
        op, inputs = self.operator.op, self.inputs
        if self.operator.is_custom or not self.outputs:
            return 0
        if op in ("CONV_2D", "FULLY_CONNECTED") and 1 in inputs:
            return prod(self.shape) * prod(inputs[1].shape[1:])
        if op == "DEPTHWISE_CONV_2D" and 1 in inputs:
            return prod(self.shape) * prod(inputs[1].shape[:-1])
        if op == "TRANSPOSE_CONV" and {1, 2} <= inputs.keys():
            return prod(inputs[2].shape) * prod(inputs[1].shape[:-1])
        if op == "BATCH_MATMUL" and 0 in inputs and len(inputs[0].shape) > 1:
            return prod(self.shape) * inputs[0].shape[-2 if self.options.get("adj_x") else -1]
        return 0


def is_plain(constant: FileTensor) -> bool:
    """Whether its data is one whole number of bytes for each element: not packed, sparse or elsewhere."""
    bits = DTYPE_BITS.get(constant.dtype, 1)
    return not bits % 8 and constant.data_size == prod(constant.shape) * bits // 8 and not constant.rest.get("sparsity")


def with_length(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def padded_shape(shape: Sequence[int], paddings: Paddings) -> tuple[int, ...]:
    return tuple(length + sum(added) for length, added in zip(shape, paddings, strict=True))


def widened(extent: Extent, least: int, length: int) -> Extent:
    """With at least that many positions, as far as the axis has them."""
    stop = min(length, max(extent.stop, extent.start + least))
    return Extent(max(0, min(extent.start, stop - least)), stop)


def at_least_two(length: int) -> Callable[[Extent, int], Recipe]:
    """For a kernel that would treat a length of 1 in another way."""
    return lambda extent, _: Recipe(widened(extent, 2, length))
