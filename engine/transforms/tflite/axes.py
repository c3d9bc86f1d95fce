"""For each TensorFlow Lite operator, the axes along which it can be cut without changing a bit of its results."""

from collections.abc import Callable
from itertools import accumulate
from math import prod

from engine.formats.tflite.file import FileTensor
from engine.ops.reach import Extent, Reach
from engine.transforms.tflite import windows
from engine.transforms.tflite.rules import AxisRule, Operands, Recipe, at_least_two, is_plain, widened, with_length

_COPYABLE_DTYPES = ("float32", "int8", "int16", "int32")  # by all of SLICE, PAD and CONCATENATION
_MOST_DIMENSIONS = 4  # of PAD in CMSIS-NN


def axis_rule(operands: Operands, axis: int) -> AxisRule | None:
    """None for an operator that is not understood, or an axis that it cannot be cut along."""
    operator = operands.operator
    find = None if operator.is_custom or operator.intermediates else _RULES.get(operator.op)
    if find is None or len(operands.outputs) != len(operator.outputs) or not all(map(_can_be_copied, operands.outputs)):
        return None
    rule = find(operands, axis) if 0 in operands.inputs else None
    if rule is None:
        return None
    reaches = {at: reach for at, reach in rule.reaches.items() if at in operands.inputs}
    can_be_cut = all(_can_be_cut(operands.inputs[at], reach) for at, reach in reaches.items())
    return rule._replace(reaches=reaches) if reaches and can_be_cut else None


def _can_be_copied(tensor: FileTensor) -> bool:
    has_one_scale = tensor.quantization is None or len(tensor.quantization.scale) == 1
    is_shaped = 0 < len(tensor.shape) <= _MOST_DIMENSIONS and min(tensor.shape) > 0
    # CONCATENATION refuses int16 with a zero point.
    is_symmetric = tensor.dtype != "int16" or not (tensor.quantization and any(tensor.quantization.zero_point))
    return tensor.dtype in _COPYABLE_DTYPES and has_one_scale and is_shaped and is_symmetric


def _can_be_cut(tensor: FileTensor, reach: Reach) -> bool:
    if reach.axis >= len(tensor.shape):
        return False
    if tensor.data is None:
        return _can_be_copied(tensor)
    scales = tensor.quantization
    has_scales_along = not scales or len(scales.scale) == 1 or len(tensor.shape) == 1 or scales.axis == reach.axis
    return is_plain(tensor) and has_scales_along


def _element_wise(operands: Operands, axis: int) -> AxisRule | None:
    """Shapes line up at their last axis."""
    length, reaches = operands.shape[axis], {}
    for position, tensor in operands.inputs.items():
        own = axis - len(operands.shape) + len(tensor.shape)
        if own >= 0 and tensor.shape[own] == length:
            reaches[position] = Reach(own)
        elif own >= 0 and tensor.shape[own] != 1:
            return None
    # A piece of length 1 could have the shape of a broadcast input, and some libraries then use another kernel.
    return AxisRule(reaches) if len(reaches) == len(operands.inputs) else AxisRule(reaches, at_least_two(length))


def _over_last_axis(operands: Operands, axis: int) -> AxisRule | None:
    is_sound = operands.inputs[0].shape == operands.shape
    return AxisRule({0: Reach(axis)}) if is_sound and axis < len(operands.shape) - 1 else None


def _reduction(operands: Operands, axis: int) -> AxisRule | None:
    """Only the axes that remain: a sum of partial sums would round differently."""
    source, reduced = operands.inputs[0].shape, operands.integers(1)
    if reduced is None or not source:
        return None
    remaining = sorted(set(range(len(source))) - {each % len(source) for each in reduced})
    if len(operands.shape) == len(source):
        return AxisRule({0: Reach(axis)}) if axis in remaining else None
    return AxisRule({0: Reach(remaining[axis])}) if len(remaining) == len(operands.shape) else None


def _fully_connected(operands: Operands, axis: int) -> AxisRule | None:
    shape = operands.shape
    if 1 not in operands.inputs or operands.inputs[1].shape[:1] != shape[-1:] or operands.options["weights_format"]:
        return None
    if axis == len(shape) - 1:  # weights with a single scale are requantised with other rounding
        return AxisRule({1: Reach(0), 2: Reach(0)}, at_least_two(shape[axis]))
    return AxisRule({0: Reach(axis)}) if operands.inputs[0].shape[:-1] == shape[:-1] else None


def _concatenation(operands: Operands, axis: int) -> AxisRule | None:
    inputs, rank = operands.inputs, len(operands.shape)
    if any(len(tensor.shape) != rank for tensor in inputs.values()):
        return None
    if axis != operands.options["axis"] % rank:
        return AxisRule(dict.fromkeys(inputs, Reach(axis)))
    starts = accumulate((tensor.shape[axis] for tensor in inputs.values()), initial=0)
    return AxisRule({at: Reach(axis, before=start) for at, start in zip(inputs, starts, strict=False)})


def _split(operands: Operands, axis: int) -> AxisRule | None:
    source, along = (1, 0) if operands.operator.op == "SPLIT" else (0, 2)
    axes = operands.integers(along)
    return AxisRule({source: Reach(axis)}) if axes and axes[0] % len(operands.shape) != axis else None


def _transpose(operands: Operands, axis: int) -> AxisRule | None:
    order = operands.integers(1)
    is_sound = order and sorted(order) == list(range(len(operands.shape)))
    return AxisRule({0: Reach(order[axis])}) if order and is_sound else None


def _reshape(operands: Operands, axis: int) -> AxisRule | None:
    """An axis survives if it keeps its length, and has as many elements before it."""
    source, shape, op = operands.inputs[0].shape, operands.shape, operands.operator.op
    matches = (
        own for own, length in enumerate(source) if (length, prod(source[:own])) == (shape[axis], prod(shape[:axis]))
    )
    own = next(matches, None)
    if own is None:
        return None
    if op != "RESHAPE":  # SQUEEZE may drop every axis of length 1
        return AxisRule({0: Reach(own)}, at_least_two(shape[axis]))

    def recipe(extent: Extent, _: int) -> Recipe:
        new = with_length(shape, axis, extent.length)
        if 1 in operands.inputs:
            return Recipe(extent, options={"new_shape": None}, constants={1: new})
        return Recipe(extent, options={"new_shape": new})

    return AxisRule({0: Reach(own)}, recipe)


def _slice(operands: Operands, axis: int) -> AxisRule | None:
    """Along an axis that it keeps whole."""
    source, shape, options = operands.inputs[0].shape, operands.shape, operands.options
    starts, ends = operands.integers(1), operands.integers(2)
    if not (starts and ends and len(starts) == len(ends) == len(source) == len(shape) and source[axis] == shape[axis]):
        return None
    if operands.operator.op == "STRIDED_SLICE":
        steps = operands.integers(3) or []
        is_fancy = any(options[key] for key in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"))
        if is_fancy or steps[axis : axis + 1] != [1]:
            return None
    first = with_length(starts, axis, 0)
    return AxisRule(
        {0: Reach(axis)},
        lambda extent, _: Recipe(extent, constants={1: first, 2: with_length(ends, axis, extent.length)}),
    )


def _pad(operands: Operands, axis: int) -> AxisRule | None:
    amounts, source, made = operands.integers(1), operands.inputs[0].shape, operands.shape[axis]
    if amounts is None or not len(amounts) == 2 * len(source) == 2 * len(operands.shape) or min(amounts) < 0:
        return None
    paddings = list(zip(amounts[::2], amounts[1::2], strict=True))
    (before, after), length = paddings[axis], source[axis]
    is_mirror = operands.operator.op == "MIRROR_PAD"

    def recipe(extent: Extent, _: int) -> Recipe:
        # The piece must hold some of the input, and for a mirror all that is reflected.
        start, stop = min(extent.start, before + length - 1), max(extent.stop, before + 1)
        if is_mirror:
            start, stop = widened(Extent(start, stop), 2 * max(before, after) + 1, made)
        own = [*paddings[:axis], (max(0, before - start), max(0, stop - before - length)), *paddings[axis + 1 :]]
        return Recipe(Extent(start, stop), constants={1: tuple(own)})

    return AxisRule({0: Reach(axis, before=before)}, recipe) if before + length + after == made else None


_ELEMENT_WISE = (
    "ABS ADD ADD_N CAST CEIL COS DEQUANTIZE DIV ELU EXP FLOOR FLOOR_DIV FLOOR_MOD HARD_SWISH LEAKY_RELU LOG LOGISTIC "
    "MAXIMUM MINIMUM MUL NEG PRELU QUANTIZE RELU RELU6 ROUND RSQRT SIN SQRT SQUARE SQUARED_DIFFERENCE SUB TANH"
)
_ROWS: tuple[tuple[Callable[[Operands, int], AxisRule | None], str], ...] = (
    (windows.convolution, "CONV_2D"),
    (windows.depthwise_convolution, "DEPTHWISE_CONV_2D"),
    (windows.transposed_convolution, "TRANSPOSE_CONV"),
    (windows.pool, "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D"),
    (windows.resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    (windows.blocks, "DEPTH_TO_SPACE SPACE_TO_DEPTH"),
    (_element_wise, _ELEMENT_WISE),
    (_over_last_axis, "L2_NORMALIZATION LOG_SOFTMAX SOFTMAX"),
    (_reduction, "ARG_MAX ARG_MIN MEAN REDUCE_MAX REDUCE_MIN SUM"),
    (_fully_connected, "FULLY_CONNECTED"),
    (_concatenation, "CONCATENATION"),
    (_split, "SPLIT SPLIT_V"),
    (_transpose, "TRANSPOSE"),
    (_reshape, "EXPAND_DIMS RESHAPE SQUEEZE"),
    (_slice, "SLICE STRIDED_SLICE"),
    (_pad, "MIRROR_PAD PAD PADV2"),
)
_RULES = {op: find for find, ops in _ROWS for op in ops.split()}
