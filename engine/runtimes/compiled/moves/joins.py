"""Moves that put tensors side by side, or repeat one."""

from collections.abc import Sequence
from itertools import accumulate
from math import isfinite

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand, Operator, Shape
from engine.ops.quantization import rounded
from engine.ops.shapes import with_length
from engine.runtimes.compiled.layer import connected, require
from engine.runtimes.compiled.moves.blocks import (
    MOST_AXES,
    Block,
    Grid,
    Move,
    axis_of,
    integers,
    move_of,
    single,
    with_new_axis,
)


def concatenation(operator: Operator) -> list[Move]:
    parts = _parts(operator)
    require(operator.activation == "NONE", "it has a fused activation")
    axis = axis_of(operator.options["axis"], len(parts[0].shape))
    shape, blocks = _joined(parts, [part.shape for part in parts], axis)
    return [move_of(shape, (block._replace(table=_rescaling(block.source, operator.output)) for block in blocks))]


def pack(operator: Operator) -> list[Move]:
    parts = _parts(operator)
    axis = axis_of(operator.options["axis"], len(parts[0].shape) + 1)
    return [move_of(*_joined(parts, [with_new_axis(part.shape, axis) for part in parts], axis))]


def _parts(operator: Operator) -> list[Operand]:
    return [connected(operator, position) for position in range(max(1, len(operator.inputs)))]


def _joined(parts: Sequence[Operand], shapes: Sequence[Shape], axis: int) -> tuple[Shape, list[Block]]:
    require(len(set(map(len, shapes))) == 1, "its inputs differ in their number of axes")
    require(len({with_length(each, axis, 0) for each in shapes}) == 1, "its inputs do not fit together")
    ends = list(accumulate(each[axis] for each in shapes))
    whole = Grid.whole(with_length(shapes[0], axis, ends[-1]))
    return whole.shape, [
        Block(part, Grid.whole(shape), whole.taken(axis, range(end - shape[axis], end)))
        for part, shape, end in zip(parts, shapes, ends, strict=True)
    ]


def _rescaling(part: Operand, output: Operand) -> NDArray[np.uint8] | None:
    """The references rescale uint8, refuse to rescale int8, and copy everything else."""
    if output.dtype not in ("int8", "uint8") or (part.scale, part.zero_point) == (output.scale, output.zero_point):
        return None
    require(output.dtype == "uint8", "its inputs are not quantised as its output is")
    for each in (part, output):
        require(isfinite(each.scale) and each.scale > 0 and 0 <= each.zero_point < 256, "its quantisation is faulty")
    require(output.scale > 2**-100 and part.scale / output.scale < 2**20, "its scales are too far apart")
    factor = np.float32(part.scale) * (np.float32(1) / np.float32(output.scale))
    real = np.arange(256, dtype=np.float32) * factor + np.float32(-part.zero_point) * factor
    return np.clip(rounded(real) + output.zero_point, 0, 255).astype(np.uint8)


def tile(operator: Operator) -> list[Move]:
    source = connected(operator, 0)
    times = integers(operator, 1, "list of multiples", len(source.shape))
    require(min(times, default=0) >= 0, "one of its multiples is negative")
    return _tiled(source, source.shape, times)


def broadcast(operator: Operator) -> list[Move]:
    return _broadcast(connected(operator, 0), integers(operator, 1, "shape"))


def fill(operator: Operator) -> list[Move]:
    require(connected(operator, 1).count == 1, "it fills with more than one value")
    return _broadcast(connected(operator, 1), integers(operator, 0, "shape"))


def _broadcast(source: Operand, shape: Sequence[int]) -> list[Move]:
    own = (1,) * len(shape) if source.count == 1 else (1,) * (len(shape) - len(source.shape)) + source.shape
    fits = len(own) == len(shape) <= MOST_AXES and all(
        wanted >= 0 and length in (1, wanted) for length, wanted in zip(own, shape, strict=True)
    )
    require(fits, "its input cannot be broadcast to its shape")
    return _tiled(source, own, [wanted if length == 1 else 1 for length, wanted in zip(own, shape, strict=True)])


def _tiled(source: Operand, shape: Shape, times: Sequence[int]) -> list[Move]:
    grid = Grid.whole(shape)
    for axis in reversed(range(len(shape))):
        grid = grid.repeated(axis, times[axis])
    return single(source, grid, [length * count for length, count in zip(shape, times, strict=True)])
