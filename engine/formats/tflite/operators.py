"""A .tflite file's operators, in the terms of `engine.ops`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.ir.sizes import DTYPE_BITS
from engine.ops.kinds import TFLITE_POOLS
from engine.ops.operator import Operand, Operator, Shape
from engine.ops.window import Window

SAME, VALID = 0, 1
_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
_ACTIVATIONS = dict(enumerate(("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")))


def operand_of(tensor: FileTensor, name: str | None = None) -> Operand:
    bits = DTYPE_BITS.get(tensor.dtype, 1)
    is_whole = not bits % 8 and min(tensor.shape, default=0) >= 0 and tensor.data_size == prod(tensor.shape) * bits // 8
    is_plain = is_whole and not tensor.rest.get("sparsity")
    return Operand(
        name=tensor.name if name is None else name,
        shape=tensor.shape,
        dtype=tensor.dtype,
        quantization=tensor.quantization,
        data=tensor.data,
        is_variable=tensor.is_variable,
        is_packed=tensor.data is not None and not is_plain,
    )


def operator_of(operator: FileOperator, operand_at: Callable[[int], Operand], name: str = "") -> Operator:
    """`operand_at` gives a tensor by its number in the file."""
    ends = [None if index == ABSENT else operand_at(index) for index in operator.inputs + operator.outputs]
    activation = operator.options.get("fused_activation_function", 0)
    shapes = {index: each.shape for index, each in zip(operator.inputs + operator.outputs, ends, strict=True) if each}
    return Operator(
        name=name,
        kind=operator.op,
        inputs=tuple(ends[: len(operator.inputs)]),
        outputs=tuple(filter(None, ends[len(operator.inputs) :])),
        options=operator.options,
        activation=_ACTIVATIONS.get(activation, f"activation {activation}"),
        windows=windows_of(operator, shapes.__getitem__),
        intermediates=tuple(operand_at(index) for index in operator.intermediates if index != ABSENT),
        is_custom=operator.is_custom,
    )


def windows_of(operator: FileOperator, shape_at: Callable[[int], Shape]) -> tuple[Window, ...]:
    """Along the rows and the columns; none where the operands or the options make no sense.

    Those of a transposed convolution slide over its output.
    """
    op, options, operands = operator.op, operator.options, (*operator.inputs, ABSENT, ABSENT)
    source = (*operator.outputs, ABSENT)[0] if op == "TRANSPOSE_CONV" else operands[0]
    if operator.is_custom or source == ABSENT:
        return ()
    if op in TFLITE_POOLS:
        taps: Shape = options["filter_height"], options["filter_width"]
    elif op in _CONVOLUTIONS and operands[1] != ABSENT:
        taps = shape_at(operands[1])[1:-1]
    else:
        return ()
    strides = options["stride_h"], options["stride_w"]
    dilations = options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)
    return _windows(shape_at(source)[1:-1], taps, strides, dilations, options["padding"])


@lru_cache(maxsize=1024)  # every release of a kernel library asks again, and so does every piece of a cut
def _windows(lengths: Shape, taps: Shape, strides: Shape, dilations: Shape, padding: int) -> tuple[Window, ...]:
    if len(lengths) != 2 or len(taps) != 2 or min(taps + strides + dilations) < 1:
        return ()
    windows = tuple(map(Window, taps, strides, dilations))
    return tuple(map(Window.padded_same, windows, lengths)) if padding == SAME else windows


def windowed_shape(image: Shape, windows: tuple[Window, ...]) -> Shape:
    """The shape that the windows make of an image, with as many channels. A ValueError if there are none."""
    (batch, height, width, channels), (rows, columns) = image, windows
    return batch, rows.positions(height), columns.positions(width), channels


def operator_among(operator: FileOperator, tensors: Sequence[FileTensor]) -> Operator:
    """On its own, with operands that no other operator shares."""
    return operator_of(operator, lambda index: operand_of(tensors[index]))
