"""Shape rules for ONNX Runtime's own operators, where `onnx_shape_inference` has none or a wrong one."""

from dataclasses import replace

from onnx import TensorProto

from engine.formats.onnx.attention import ATTENTION_RULES
from engine.formats.onnx.corrections import INT, Rule, like_input, pooled
from engine.formats.onnx.facts import Fact, Inputs, Outline, operand
from engine.formats.onnx.network import Op
from engine.formats.onnx.schemas import as_standard, from_symbolic_rules, required
from engine.ops.kinds import ONNX_UNARY

_DOMAIN = "com.microsoft."
FLOAT = TensorProto.FLOAT


def _like(op_type: str, *shapes_of: int, dtype_of: int | None = 0, dtype: int = FLOAT) -> Rule:
    """Shaped as that standard operator on some of the inputs; typed as one input, or `dtype` where it is absent."""

    def rule(op: Op, inputs: Inputs) -> list[Outline]:
        typed = None if dtype_of is None else operand(inputs, dtype_of)
        shapes = [required(op, inputs, index).shape for index in shapes_of]
        return as_standard(op, op_type, shapes, typed.dtype if typed else dtype)

    return rule


def _pool(op_type: str, channels_last: int = 0) -> Rule:
    def rule(op: Op, inputs: Inputs) -> list[Outline]:
        source = required(op, inputs, 0)
        if not op.attribute("channels_last", INT, channels_last):
            return pooled(op, op_type, source)
        batch, *spatial, channels = source.shape
        (outline,) = pooled(op, op_type, Fact(source.dtype, (batch, channels, *spatial)))
        return [outline._replace(shape=outline.shape and (batch, *outline.shape[2:], channels))]

    return rule


def _simplified_normalization(op: Op, inputs: Inputs) -> list[Outline]:
    source, scale = required(op, inputs, 0), required(op, inputs, 1)
    _, statistic = as_standard(replace(op, outputs=("y", "mean")), "LayerNormalization", [source.shape] * 2, FLOAT)
    return [Outline(scale.dtype, source.shape), statistic]


def _skip_normalization(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    whole, statistic = Outline(source.dtype, source.shape), Outline(FLOAT, (*source.shape[:-1], 1))
    return [whole, statistic, statistic, whole]


def _fused_matmul(op: Op, inputs: Inputs) -> list[Outline]:
    shapes = []
    for index, side in enumerate("AB"):
        shape = required(op, inputs, index).shape
        if op.attribute(f"transBatch{side}", INT):
            shape = (*shape[1:-1], shape[0], shape[-1])
        if op.attribute(f"trans{side}", INT):
            shape = (*shape[:-2], *reversed(shape[-2:]))
        shapes.append(shape)
    return as_standard(op, "MatMul", shapes, required(op, inputs, 0).dtype)


def _packed_matmul(op: Op, inputs: Inputs) -> list[Outline]:
    source = required(op, inputs, 0)
    columns = op.attribute("N" if op.attribute("transB", INT, 1) else "K", INT)
    return [Outline(source.dtype, (*source.shape[:-1], columns))]


def _gather_block_quantized(op: Op, inputs: Inputs) -> list[Outline]:
    table, indices, scales = (required(op, inputs, index) for index in range(3))
    axis = op.attribute("gather_axis", INT, 0) % len(table.shape)
    shape = [*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :]]
    if table.dtype == TensorProto.UINT8:  # several values are packed in each byte
        shape[-1] *= 8 // op.attribute("bits", INT, 4)
    return [Outline(scales.dtype, tuple(shape))]


# Where `onnx_shape_inference` agrees with ONNX Runtime in the tests. Its other answers come with a note.
_CONFIRMED = "EmbedLayerNormalization QLinearConcat QLinearConv QLinearWhere"
_RULES: dict[str, Rule] = {
    **ATTENTION_RULES,
    **dict.fromkeys(_CONFIRMED.split(), from_symbolic_rules),
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), _skip_normalization),
    "FusedMatMul": _fused_matmul,
    **dict.fromkeys(("BiasSoftmax", "Inverse", "QLinearSoftmax", "RotaryEmbedding", "Trilu"), like_input),
    **dict.fromkeys(("MatMulBnb4", "MatMulNBits"), _packed_matmul),
    **dict.fromkeys(("QLinearAdd", "QLinearMul"), _like("Add", 0, 3)),
    "DequantizeLinear": _like("Identity", 0, dtype_of=1),
    "DynamicQuantizeLSTM": _like("LSTM", 0, 1, 2),
    "DynamicQuantizeMatMul": _like("MatMul", 0, 1),
    "FusedConv": _like("Conv", 0, 1),
    "FusedGemm": _like("Gemm", 0, 1),
    "GatherBlockQuantized": _gather_block_quantized,
    "GridSample": _like("GridSample", 0, 1),
    "MatMulInteger16": _like("MatMul", 0, 1, dtype_of=None, dtype=TensorProto.INT32),
    "MatMulIntegerToFloat": _like("MatMul", 0, 1, dtype_of=2),
    "NhwcMaxPool": _pool("MaxPool", channels_last=1),
    "QGemm": _like("Gemm", 0, 3, dtype_of=8),
    "QLinearAveragePool": _pool("AveragePool"),
    "QLinearGlobalAveragePool": _pool("GlobalAveragePool"),
    "QuantizeLinear": _like("Identity", 0, dtype_of=2, dtype=TensorProto.UINT8),
}
# These stand in the default domain, although the standard has dropped them or never had them.
_UNOFFICIAL = ("Affine", "ImageScaler", "MemcpyFromHost", "MemcpyToHost", "ParametricSoftplus", "Scale", "ScaledTanh")

CONTRIB_RULES = {_DOMAIN + name: rule for name, rule in _RULES.items()} | dict.fromkeys(_UNOFFICIAL, like_input)
CONTRIB_RULES |= {name: like_input for name in ONNX_UNARY if name.startswith(_DOMAIN)}
CONTRIB_RULES["SimplifiedLayerNormalization"] = _simplified_normalization
