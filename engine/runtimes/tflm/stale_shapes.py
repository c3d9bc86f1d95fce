"""Outputs whose stored shape is not that of the operator's result.

A converter stores 1 for a length that it does not know, and TFLite Micro never works out the true one. Most kernels do
not check this. Some then write past their output, some compute only as much as it holds, and some stop at an assertion.
"""

from collections.abc import Callable
from itertools import zip_longest
from math import prod

from engine.formats.tflite.operators import windowed_shape
from engine.ops.kinds import TFLITE_BROADCASTING, TFLITE_REDUCTIONS, TFLITE_UNARY
from engine.ops.shapes import Shape, broadcast_shape, broadcasts_to, reduced_shape, with_length
from engine.runtimes.tflm.kernel import FIXED_SHAPES, OUT, KernelCall, KernelRefusalError, require, shape_refusal

_Rule = Callable[[KernelCall], Shape | None]  # the shape of the whole result; None if only a run can tell


def check_output_size(call: KernelCall) -> None:
    """The kernel's own checks come first, so the operands are as the rules expect them."""
    rule = _RULES.get(call.operator.op)
    result = rule(call) if rule else None
    if result is None or result == (stored := call[OUT].shape):
        return
    if call.operator.op not in _ONLY_COUNT or prod(result) != prod(stored):
        raise shape_refusal(result, stored)


def _as_input(call: KernelCall) -> Shape:
    return call[0].shape


def _shapes(call: KernelCall) -> list[Shape]:
    return [call[operand].shape for operand in range(len(call.operator.inputs))]


def _broadcast(call: KernelCall) -> Shape:
    shapes, stored = _shapes(call), call[OUT].shape
    if shapes.count(stored) == len(shapes):
        return stored
    result = broadcast_shape(*shapes)
    if not all(broadcasts_to(shape, result) for shape in shapes):
        listed = " and ".join(str(list(shape)) for shape in shapes)
        raise KernelRefusalError(f"cannot broadcast the shapes {listed}; {FIXED_SHAPES}")
    return result


def _padded_broadcast(call: KernelCall) -> Shape:
    """These kernels put ones in front of the shorter shapes, the output's included."""
    result, stored = _broadcast(call), call[OUT].shape
    pairs = zip_longest(reversed(result), reversed(stored), fillvalue=1)
    return stored if all(ours == theirs for ours, theirs in pairs) else result


def _joined(call: KernelCall) -> Shape:
    axis = call.option("axis")
    return with_length(call[0].shape, axis, sum(each[axis] for each in _shapes(call)))


def _packed(call: KernelCall) -> Shape:
    shape = call[0].shape
    axis = call.option("axis") % (len(shape) + 1)
    return (*shape[:axis], len(call.operator.inputs), *shape[axis:])


def _resized(call: KernelCall) -> Shape:
    return (call[0].shape[0], *call.integers(1, "sizes"), call[0].shape[3])


def _transposed(call: KernelCall) -> Shape:
    return tuple(call[0].shape[axis] for axis in call.integers(1, "axes"))


def _with_margins(shape: Shape, margins: tuple[int, ...], sign: int = 1) -> Shape:
    axes = zip(shape, margins[::2], margins[1::2], strict=False)
    return tuple(length + sign * (before + after) for length, before, after in axes)


def _mirrored(call: KernelCall) -> Shape | None:
    margins = call.values(1)
    return None if margins is None else _with_margins(call[0].shape, margins)


def _space_to_batch(call: KernelCall) -> Shape | None:
    (batch, *space, channels), blocks, margins = call[0].shape, call.values(1), call.values(2)
    if blocks is None or margins is None:
        return None
    axes = list(zip(_with_margins(tuple(space), margins), blocks, strict=False))
    require(all(length % block == 0 for length, block in axes), f"needs whole blocks; {FIXED_SHAPES}")
    return (batch * prod(blocks), *(length // block for length, block in axes), channels)


def _batch_to_space(call: KernelCall) -> Shape | None:
    (batch, *space, channels), blocks, crops = call[0].shape, call.values(1), call.values(2)
    if blocks is None or crops is None:
        return None
    require(batch % prod(blocks) == 0, f"needs a batch that its blocks divide; {FIXED_SHAPES}")
    widened = tuple(length * block for length, block in zip(space, blocks, strict=False))
    return (batch // prod(blocks), *_with_margins(widened, crops, -1), channels)


def _pooled(call: KernelCall) -> Shape:
    return windowed_shape(call[0].shape, call.windows)


def _convolved(call: KernelCall) -> Shape:
    return (*_pooled(call)[:3], call[1].shape[0 if call.operator.op == "CONV_2D" else 3])


def _spread(call: KernelCall) -> Shape:
    """The kernel ignores the shape among its inputs. If that is computed, the stored one must suit the input."""
    image, filters, stored = call[2].shape, call[1].shape, call.shape(OUT, 4)
    if wanted := call.values(0):
        return (image[0], *wanted[1:3], filters[0])
    if windowed_shape(stored, call.windows)[1:3] != image[1:3]:
        raise KernelRefusalError(f"cannot give its output's shape {list(stored)} from {list(image)}; {FIXED_SHAPES}")
    return (image[0], *stored[1:3], filters[0])


def _dense(call: KernelCall) -> Shape:
    """Any shape will do that has the rows before the units."""
    (units, depth), stored = call[1].shape[-2:], call[OUT].shape
    rows = prod(call[0].shape) // depth
    return stored if stored[-1:] == (units,) and prod(stored) == rows * units else (rows, units)


def _reduced(call: KernelCall) -> Shape | None:
    shape, listed = call[0].shape, call.values(1)
    return None if listed is None or not shape else reduced_shape(shape, listed, call.option("keep_dims"))


# A later row wins.
_ROWS: tuple[tuple[_Rule, str], ...] = (
    (_as_input, " ".join(TFLITE_UNARY)),
    (_broadcast, " ".join(TFLITE_BROADCASTING)),
    (_reduced, " ".join((*TFLITE_REDUCTIONS, "ARG_MAX", "ARG_MIN"))),
    (_as_input, "ADD_N CUMSUM DYNAMIC_UPDATE_SLICE L2_NORMALIZATION LOG_SOFTMAX REVERSE_V2 SOFTMAX SQUEEZE ZEROS_LIKE"),
    (_padded_broadcast, "ADD SUB MUL DIV MAXIMUM MINIMUM PRELU"),
    (_joined, "CONCATENATION"),
    (_packed, "PACK"),
    (_resized, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    (_transposed, "TRANSPOSE"),
    (_mirrored, "MIRROR_PAD"),
    (_space_to_batch, "SPACE_TO_BATCH_ND"),
    (_batch_to_space, "BATCH_TO_SPACE_ND"),
    (_convolved, "CONV_2D DEPTHWISE_CONV_2D"),
    (_pooled, "AVERAGE_POOL_2D MAX_POOL_2D"),
    (_spread, "TRANSPOSE_CONV"),
    (_dense, "FULLY_CONNECTED"),
)
_RULES = {op: rule for rule, ops in _ROWS for op in ops.split()}
# These kernels never look at the dimensions of their output.
_FLAT = "ABS RSQRT SIN COS LOG SQRT SQUARE LOGICAL_NOT SQUEEZE REVERSE_V2 DYNAMIC_UPDATE_SLICE ADD_N"
_ONLY_COUNT = TFLITE_REDUCTIONS.union(_FLAT.split())
