"""A .tflite file's operators, in the terms of `engine.ops`."""

from collections.abc import Callable, Mapping
from math import prod
from typing import Any

from engine.formats.tflite.file import ABSENT, FileOperator, FileTensor
from engine.ir.sizes import DTYPE_BITS
from engine.ops.operator import Operand, Operator, Quantization, Shape
from engine.ops.window import Window

SAME, VALID = 0, 1
_ACTIVATIONS = dict(enumerate(("NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT")))
_POOLS = ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")


def operand_of(tensor: FileTensor, name: str | None = None) -> Operand:
    bits = DTYPE_BITS.get(tensor.dtype, 1)
    is_plain = not bits % 8 and tensor.data_size == prod(tensor.shape) * bits // 8 and not tensor.rest.get("sparsity")
    return Operand(
        name=tensor.name if name is None else name,
        shape=tensor.shape,
        dtype=tensor.dtype,
        quantization=Quantization(*tensor.quantization[:3]) if tensor.quantization else None,
        data=tensor.data,
        is_variable=tensor.is_variable,
        is_packed=tensor.data is not None and not is_plain,
    )


def operator_of(operator: FileOperator, operand_at: Callable[[int], Operand], name: str = "") -> Operator:
    """`operand_at` gives a tensor by its number in the file."""
    inputs = tuple(None if index == ABSENT else operand_at(index) for index in operator.inputs)
    outputs = tuple(operand_at(index) for index in operator.outputs if index != ABSENT)
    shapes = [each.shape if each else () for each in inputs]
    activation = operator.options.get("fused_activation_function", 0)
    return Operator(
        name=name,
        kind=operator.op,
        inputs=inputs,
        outputs=outputs,
        options=operator.options,
        activation=_ACTIVATIONS.get(activation, f"activation {activation}"),
        windows=() if operator.is_custom or not (inputs and outputs) else _windows(operator, shapes, outputs[0].shape),
        intermediates=tuple(operand_at(index) for index in operator.intermediates if index != ABSENT),
        is_custom=operator.is_custom,
    )


def _windows(operator: FileOperator, inputs: list[Shape], output: Shape) -> tuple[Window, ...]:
    """Those of a transposed convolution slide over its output."""
    options = operator.options
    if operator.op in _POOLS:
        return _sliding(inputs[0], (options["filter_height"], options["filter_width"]), options)
    if operator.op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV") and len(inputs) > 1 and len(inputs[1]) == 4:
        return _sliding(output if operator.op == "TRANSPOSE_CONV" else inputs[0], inputs[1][1:3], options)
    return ()


def _sliding(image: Shape, taps: Shape, options: Mapping[str, Any]) -> tuple[Window, ...]:
    """None at all where the operands or the options make no sense."""
    windows = [
        Window(count, options[f"stride_{letter}"], options.get(f"dilation_{letter}_factor", 1))
        for count, letter in zip(taps, "hw", strict=True)
    ]
    if len(image) != 4 or any(min(each.taps, each.stride, each.dilation) < 1 for each in windows):
        return ()
    if options["padding"] == SAME:
        return tuple(each.padded_same(length) for each, length in zip(windows, image[1:3], strict=True))
    return tuple(windows)
