"""The shapes of an operator's outputs, as they follow from its inputs and options."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, isfinite, prod

import numpy as np

from engine.formats.tflite.operators import SAME, windowed_shape
from engine.ops.kinds import TFLITE_ELEMENT_WISE, TFLITE_POOLS, TFLITE_REDUCTIONS
from engine.ops.operator import Operator, Shape
from engine.ops.shapes import product_shape, reduced_shape, with_length
from engine.runtimes.compiled.layer import UnsupportedError, connected, constant, require
from engine.runtimes.compiled.moves.blocks import MOST_AXES, axis_of, integers
from engine.runtimes.compiled.moves.lookups import LOOKUPS, addressing_of, lookup_of
from engine.runtimes.compiled.moves.reshapes import COPIES, copied_shape
from engine.runtimes.compiled.moves.table import MOVES, moves_of

_SHAPE_KEEPING = ("CUMSUM", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION", "LOG_SOFTMAX", "SOFTMAX", "ZEROS_LIKE")
_MOST_ELEMENTS = 2**31 - 1


def due_shapes(operator: Operator) -> list[Shape] | None:
    """None if they cannot be told: there is no rule, the operator is faulty, or they depend on what is computed."""
    if operator.is_custom or not operator.outputs:
        return None
    try:
        if operator.kind in MOVES:
            shapes = [move.shape for move in moves_of(operator)]
        else:
            shapes = [_RULES[operator.kind](operator)] if operator.kind in _RULES else []
    except (UnsupportedError, ValueError):  # the second is for operands of the wrong rank, or that do not broadcast
        return None
    is_sound = all(
        len(shape) <= MOST_AXES and all(0 <= length <= _MOST_ELEMENTS for length in (*shape, prod(shape)))
        for shape in shapes
    )
    return shapes if is_sound and len(shapes) == len(operator.outputs) else None


def with_due_windows(operator: Operator) -> Operator:
    """The padding that keeps an image's size depends on that size."""
    if not operator.windows:
        return operator
    image = operator.output if operator.kind == "TRANSPOSE_CONV" else connected(operator, 0)
    is_filtered = operator.kind not in TFLITE_POOLS
    taps = connected(operator, 1).shape[1:-1] if is_filtered else [window.taps for window in operator.windows]
    if len(image.shape) != 4 or len(taps) != 2 or min(taps) < 1:
        return replace(operator, windows=())
    windows = [window._replace(taps=count) for window, count in zip(operator.windows, taps, strict=True)]
    if operator.options["padding"] == SAME:
        windows = [window.padded_same(length) for window, length in zip(windows, image.shape[1:3], strict=True)]
    return replace(operator, windows=tuple(windows))


def _shape(operator: Operator, position: int = 0, least_axes: int = 0) -> Shape:
    shape = connected(operator, position).shape
    require(len(shape) >= least_axes, "its input has too few axes")
    return shape


def _filtered(operator: Operator) -> Shape:
    channels = _shape(operator, 1, 4)[0 if operator.kind == "CONV_2D" else 3]
    return with_length(_pooled(operator), 3, channels)


def _pooled(operator: Operator) -> Shape:
    return windowed_shape(_shape(operator), with_due_windows(operator).windows)


def _fully_connected(operator: Operator) -> Shape:
    source, (units, depth) = _shape(operator), _shape(operator, 1)
    require(depth, "its weights are empty")
    return (*source[:-1], units) if operator.options["keep_num_dims"] else (prod(source) // depth, units)


def _product(operator: Operator) -> Shape:
    flips = operator.options["adj_x"], operator.options["adj_y"]
    return product_shape(_shape(operator, 0, 2), _shape(operator, 1, 2), *flips)


def _reduced(operator: Operator) -> Shape:
    shape = _shape(operator)
    axes = {axis_of(axis, len(shape)) for axis in integers(operator, 1, "list of axes")}
    return reduced_shape(shape, axes, operator.options.get("keep_dims", False))


def _resized(operator: Operator) -> Shape:
    batch, _, _, channels = _shape(operator)
    return (batch, *integers(operator, 1, "size", 2), channels)


def _range(operator: Operator) -> Shape:
    start, limit, step = (constant(operator, position, "input").reshape(()) for position in range(3))
    require(start.dtype == limit.dtype == step.dtype and step.dtype.kind in "if" and step, "its inputs are faulty")
    if step.dtype.kind == "i":
        return (-((int(start) - int(limit)) // int(step)),)
    with np.errstate(all="ignore"):
        steps = float((limit - start) / step)
    require(isfinite(steps), "it has no end")
    return (ceil(steps),)


def _broadcast_shape(operator: Operator) -> Shape:
    return (len(np.broadcast_shapes(*(integers(operator, position, "shape") for position in range(2)))),)


def _sequence(operator: Operator) -> Shape:
    """Of an LSTM, whose recurrent weights have a column for each output."""
    return (*_shape(operator)[:-1], _shape(operator, 8, 2)[1])


def _svdf(operator: Operator) -> Shape:
    require(operator.options["rank"] > 0, "its rank is not positive")
    return _shape(operator, 0, 2)[0], _shape(operator, 1, 2)[0] // operator.options["rank"]


_RULES: dict[str, Callable[[Operator], Shape]] = {
    **dict.fromkeys(COPIES, copied_shape),
    **dict.fromkeys(LOOKUPS, lambda operator: lookup_of(operator).shape),
    **dict.fromkeys((*TFLITE_ELEMENT_WISE, "POW"), lambda operator: np.broadcast_shapes(*operator.shapes.values())),
    **dict.fromkeys((*TFLITE_REDUCTIONS, "ARG_MAX", "ARG_MIN"), _reduced),
    **dict.fromkeys(TFLITE_POOLS, _pooled),
    **dict.fromkeys(_SHAPE_KEEPING, _shape),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _filtered),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), _resized),
    "BATCH_MATMUL": _product,
    "BROADCAST_ARGS": _broadcast_shape,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER_ND": lambda operator: addressing_of(operator).shape,
    "RANGE": _range,
    "RANK": lambda _: (),
    "SELECT": lambda operator: _shape(operator, 1),
    "SHAPE": lambda operator: (len(_shape(operator)),),
    "SVDF": _svdf,
    "TRANSPOSE_CONV": lambda operator: tuple(integers(operator, 0, "shape", 4)),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _sequence,
}
