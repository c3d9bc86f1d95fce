"""The weights that kernels rearrange while the model loads (prepacking), and what the rearranged copies take."""

import math
from collections.abc import Callable

from onnx import TensorProto

from engine.base.units import align_up
from engine.formats.onnx.corrections import INT
from engine.runtimes.onnxruntime.call import FLOAT, Call

_COLUMNS = 16  # are packed together
_BYTE_ROWS = 64  # the most that any kernel for 8-bit weights packs together

Rule = Callable[[Call], dict[int, int]]  # by input, the bytes of its packed form


def _floats(rows: int, columns: int) -> int:
    return FLOAT * rows * align_up(columns, _COLUMNS)


def _bytes(rows: int, columns: int) -> int:
    """With the sum of each column."""
    return (align_up(rows, _BYTE_ROWS) + 4) * align_up(columns, _COLUMNS)


def _matrix(index: int) -> Rule:
    def rule(call: Call) -> dict[int, int]:
        weights = call.input(index)
        if len(weights.shape) != 2:
            return {}
        shape = weights.shape[::-1] if call.op.attribute("transB", INT) else weights.shape
        if weights.dtype in (TensorProto.INT8, TensorProto.UINT8):
            return {index: _bytes(*shape)}
        return {index: _floats(*shape)} if weights.dtype == TensorProto.FLOAT else {}

    return rule


def _quantized_conv(call: Call) -> dict[int, int]:
    index = 1 if call.op.type == "Conv" else 3
    (filters, *rest), groups = call.input(index).shape, call.op.attribute("group", INT, 1)
    is_depthwise = filters == groups and rest[0] == 1
    return {index: call.size(index) if is_depthwise else groups * _bytes(math.prod(rest), filters // groups)}


def _recurrent(call: Call) -> dict[int, int]:
    shapes = {index: call.input(index).shape for index in (1, 2)}
    if call.op.domain:
        return {index: count * _bytes(rows, columns) for index, (count, rows, columns) in shapes.items()}
    return {index: count * _floats(rows, columns + _COLUMNS) for index, (count, columns, rows) in shapes.items()}


def _attention(call: Call) -> dict[int, int]:
    (rows, columns), heads = call.input(1).shape, 3 * call.op.attribute("num_heads", INT)
    pack = _floats if call.input(1).dtype == TensorProto.FLOAT else _bytes
    return {1: heads * pack(rows, math.ceil(columns / heads))}


def _few_bits(call: Call) -> dict[int, int]:
    """With 8-bit arithmetic, the packed form also holds each block's scale and sum. Else only 4 bits are packed."""
    if call.op.type == "MatMul":  # fused with the DequantizeLinear of its weights, which may have become blocks of 32
        return {1: call.size(1) + 3 * FLOAT * call.input(1).elements // 32}
    scales = FLOAT * call.input(2).elements
    if call.op.attribute("accuracy_level", INT) == 4:
        return {1: call.size(1) + 2 * scales}
    return {1: call.size(1)} if call.op.attribute("bits", INT, 4) == 4 else {}


def _matmul(call: Call) -> dict[int, int]:
    return _few_bits(call) if has_few_bits(call) else _matrix(1)(call)


def has_few_bits(call: Call) -> bool:
    """Whether a MatMul has become a MatMulNBits."""
    floats = (TensorProto.FLOAT, TensorProto.FLOAT16)
    return call.op.type == "MatMul" and call.input(0).dtype in floats and call.input(1).dtype not in floats


_RULES: dict[str, Rule] = {
    "Conv": lambda call: _quantized_conv(call) if _is_integer(call) else {},
    "ConvTranspose": lambda call: {1: call.size(1)},
    "Gemm": _matrix(1),
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "MatMul": _matmul,
    "MatMulInteger": _matrix(1),
    "QLinearConv": _quantized_conv,
    "QLinearMatMul": _matrix(3),
    "com.microsoft.Attention": _attention,
    "com.microsoft.DynamicQuantizeLSTM": _recurrent,
    "com.microsoft.DynamicQuantizeMatMul": _matrix(1),
    "com.microsoft.FusedGemm": _matrix(1),
    "com.microsoft.FusedMatMul": _matrix(1),
    "com.microsoft.MatMulIntegerToFloat": _matrix(1),
    "com.microsoft.MatMulNBits": _few_bits,
    "com.microsoft.QAttention": _attention,
    "com.microsoft.QGemm": _matrix(3),
    "com.microsoft.QLinearConv": _quantized_conv,
}


def _is_integer(call: Call) -> bool:
    return call.input(1).dtype in (TensorProto.INT8, TensorProto.UINT8)


def packed_sizes(call: Call) -> dict[int, int]:
    """By input, what its packed form would take if it were a weight."""
    return _RULES[call.op.type](call) if call.op.type in _RULES else {}
