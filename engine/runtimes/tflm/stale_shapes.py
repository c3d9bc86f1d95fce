"""Outputs whose stored shape is too small for the operator's result.

A converter stores 1 for a length that it does not know, and TFLite Micro never works out the true one. Most kernels do
not check this. Some then write past their output, and the others compute only as much as it holds.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import zip_longest
from math import prod

from engine.runtimes.tflm.kernel import OUT, KernelCall, KernelRefusalError

_ONE_FOR_ONE = (
    "RELU RELU6 LEAKY_RELU ELU HARD_SWISH LOGISTIC TANH SOFTMAX LOG_SOFTMAX L2_NORMALIZATION ABS RSQRT SIN COS LOG "
    "SQRT SQUARE LOGICAL_NOT EXP CEIL ROUND FLOOR NEG QUANTIZE DEQUANTIZE CAST CUMSUM SQUEEZE ZEROS_LIKE REVERSE_V2 "
    "DYNAMIC_UPDATE_SLICE"
)
_BROADCASTING = (
    "ADD SUB MUL DIV SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM LOGICAL_AND LOGICAL_OR ADD_N SELECT_V2 "
    "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL PRELU"
)
_Count = Callable[[KernelCall], int]  # the elements of the whole result


def check_output_size(call: KernelCall) -> None:
    op = call.operator.op
    count = _MAY_OVERRUN.get(op) or _STOPS_SHORT.get(op)
    needed = 0
    with suppress(KernelRefusalError, IndexError, ValueError):  # the operands do not tell
        needed = count(call) if count else 0
    if not needed or needed <= prod(call[OUT].shape):
        return
    cause = (
        f"has a result of {needed:,} elements, but an output of the shape {list(call[OUT].shape)}; "
        "convert the model with fixed shapes"
    )
    raise KernelRefusalError(cause if op in _MAY_OVERRUN else f"gives wrong results: it {cause}")


def _as_input(call: KernelCall) -> int:
    return prod(call[0].shape)


def _shapes(call: KernelCall) -> list[tuple[int, ...]]:
    return [call[operand].shape for operand in range(len(call.operator.inputs))]


def _broadcast(call: KernelCall) -> int:
    return prod(map(max, zip_longest(*map(reversed, _shapes(call)), fillvalue=1)))


def _joined(call: KernelCall) -> int:
    return sum(map(prod, _shapes(call)))


def _resized(call: KernelCall) -> int:
    return call[0].shape[0] * prod(call.integers(1, "sizes")) * call[0].shape[3]


def _sliced(call: KernelCall) -> int:
    axes = zip(call[0].shape, call.integers(1, "starts"), call.integers(2, "sizes"), strict=True)
    return prod(length - start if size == -1 else size for length, start, size in axes)


def _padded(call: KernelCall, operand: int, first_axis: int) -> list[int]:
    shape = list(call[0].shape)
    for position, margin in enumerate(call.integers(operand, "margins")):
        shape[first_axis + position // 2] += margin
    return shape


def _batch_to_space(call: KernelCall) -> int:
    (batch, *rest), blocks, crops = call[0].shape, call.integers(1, "blocks"), call.integers(2, "crops")
    for axis, block in enumerate(blocks):
        rest[axis] = rest[axis] * block - crops[2 * axis] - crops[2 * axis + 1]
    return batch // max(prod(blocks), 1) * prod(rest)


def _each_image(call: KernelCall) -> int:
    return call[0].shape[0] * prod(call[OUT].shape[1:])


def _dense(call: KernelCall) -> int:
    units, depth = call.shape(1, 2)
    return _as_input(call) // depth * units


def _reduced(call: KernelCall) -> int:
    shape = call[0].shape
    axes = {range(len(shape))[axis] for axis in call.integers(1, "axes")}
    return prod(length for axis, length in enumerate(shape) if axis not in axes)


# These kernels go by their inputs, at least for some shapes, unless an assertion stops them first.
_MAY_OVERRUN: dict[str, _Count] = {
    **dict.fromkeys(_ONE_FOR_ONE.split(), _as_input),
    **dict.fromkeys(_BROADCASTING.split(), _broadcast),
    **dict.fromkeys(("CONCATENATION", "PACK"), _joined),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), _resized),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL", "ARG_MAX", "ARG_MIN"), _reduced),
    "SLICE": _sliced,
}
# These go by their output.
_STOPS_SHORT: dict[str, _Count] = {
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"), _each_image),
    "TRANSPOSE": _as_input,
    "MIRROR_PAD": lambda call: prod(_padded(call, 1, 0)),
    "SPACE_TO_BATCH_ND": lambda call: prod(_padded(call, 2, 1)),
    "BATCH_TO_SPACE_ND": _batch_to_space,
    "FULLY_CONNECTED": _dense,
}
