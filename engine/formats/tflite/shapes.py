"""The shapes that TFLite Micro plans with.

It trusts the stored shapes, except that a few kernels set their output's shape in Prepare, before memory is planned.
Each rule here follows that function in the kernel of the same name.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from engine.formats.tflite.file import ABSENT, FileOperator, ModelFile
from engine.formats.tflite.operators import windowed_shape, windows_of
from engine.ops.shapes import Shape, product_shape


def with_prepared_shapes(file: ModelFile) -> ModelFile:
    tensors = list(file.tensors)
    for operator in (operator for subgraph in file.subgraphs for operator in subgraph.operators):
        if operator.op not in _RULES or operator.is_custom or operator.outputs[:1] in ((), (ABSENT,)):
            continue
        inputs = [tensors[index].shape for index in operator.inputs if index != ABSENT]
        output = tensors[operator.outputs[0]]
        # With operands of another rank, or a block size of 0, the kernel refuses the model and sets no shape.
        with suppress(ValueError, IndexError, ZeroDivisionError):
            shape = _RULES[operator.op](inputs, output.shape, operator)
            tensors[operator.outputs[0]] = output._replace(shape=shape)
    return file._replace(tensors=tuple(tensors))


def _gather(inputs: list[Shape], _: Shape, operator: FileOperator) -> Shape:
    table, indices = inputs
    axis = range(len(table))[operator.options["axis"]]
    return table[:axis] + indices[operator.options["batch_dims"] :] + table[axis + 1 :]


def _gather_nd(inputs: list[Shape], *_: Any) -> Shape:
    table, indices = inputs
    return indices[:-1] + table[indices[-1] :]


def _embedding_lookup(inputs: list[Shape], stored: Shape, _: Any) -> Shape:
    indices, table = inputs
    return (indices[0], *table[1:], *stored[len(table) :])


def _depth_to_space(inputs: list[Shape], _: Shape, operator: FileOperator) -> Shape:
    (batch, height, width, depth), block = inputs[0], operator.options["block_size"]
    return batch, height * block, width * block, depth // block**2


def _space_to_depth(inputs: list[Shape], _: Shape, operator: FileOperator) -> Shape:
    (batch, height, width, depth), block = inputs[0], operator.options["block_size"]
    return batch, height // block, width // block, depth * block**2


def _l2_pool(inputs: list[Shape], _: Shape, operator: FileOperator) -> Shape:
    return windowed_shape(inputs[0], windows_of(operator, lambda _: inputs[0]))


def _batch_matmul(inputs: list[Shape], stored: Shape, operator: FileOperator) -> Shape:
    left, right = inputs
    shape = product_shape(left, right, operator.options["adj_x"], operator.options["adj_y"])
    return shape if math.prod(shape) == math.prod(stored) else stored  # it refuses to change the size


def _reshape(inputs: list[Shape], stored: Shape, _: Any) -> Shape:
    if len(inputs) == 1 and stored == (0,):  # old converters wrote a scalar this way
        return ()
    if stored.count(-1) != 1:
        return stored
    return tuple(math.prod(inputs[0]) // -math.prod(stored) if length == -1 else length for length in stored)


# From the shapes of the inputs, the stored shape of the output, and the operator.
_RULES: dict[str, Callable[[list[Shape], Shape, FileOperator], Shape]] = {
    "BATCH_MATMUL": _batch_matmul,
    "DEPTH_TO_SPACE": _depth_to_space,
    "EMBEDDING_LOOKUP": _embedding_lookup,
    "GATHER": _gather,
    "GATHER_ND": _gather_nd,
    "L2_POOL_2D": _l2_pool,
    "RESHAPE": _reshape,
    "SPACE_TO_DEPTH": _space_to_depth,
}
