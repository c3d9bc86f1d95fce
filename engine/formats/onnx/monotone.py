"""Output shapes that cover every run, for a node whose inputs vary.

Most operators are monotone: a longer input never gives a shorter output. Their ordinary rules, applied to the smallest
and to the largest inputs, give the range. `ranges.py` has rules for those that are not. Any other operator's output
stays open, so that the user is asked for a bound.
"""

from engine.base.errors import InputError
from engine.formats.onnx.attention import ATTENTIONS
from engine.formats.onnx.corrections import STRING
from engine.formats.onnx.facts import Fact, Inputs, Outline, between, label_of, least_of, operand
from engine.formats.onnx.nchwc import NCHWC_RULES
from engine.formats.onnx.network import Op
from engine.formats.onnx.operators import SHAPE_OPERANDS
from engine.formats.onnx.ranges import RANGE_RULES, narrowed
from engine.formats.onnx.schemas import lengths_from_schema
from engine.formats.onnx.shapes import output_outlines
from engine.ops.kinds import ONNX_QUANTISED_BROADCASTING, ONNX_REDUCTIONS, ONNX_UNARY, named

_KEEPS_SHAPE = ONNX_UNARY | named(
    "Affine BatchNormalization Bernoulli CastLike CumProd CumSum DequantizeLinear DynamicQuantizeLinear Expm1 EyeLike "
    "GroupNormalization Hardmax Identity ImageScaler InstanceNormalization LRN LayerNormalization Log1p LogSoftmax "
    "LpNormalization MeanVarianceNormalization QuantizeLinear RMSNormalization RandomNormalLike RandomUniformLike "
    "ReverseSequence RotaryEmbedding Scale ScaledTanh Scatter ScatterElements ScatterND SimplifiedLayerNormalization "
    "Softmax TensorScatter Trilu ai.onnx.ml.Binarizer ai.onnx.ml.Imputer ai.onnx.ml.Normalizer ai.onnx.ml.Scaler",
    "BiasSoftmax DequantizeLinear Inverse QLinearSoftmax QuantizeLinear RotaryEmbedding SkipLayerNormalization "
    "SkipSimplifiedLayerNormalization Trilu",
)
_GROWS_WITH_INPUTS = named(
    "AffineGrid ArgMax ArgMin AveragePool CenterCropPad DFT DepthToSpace Det Einsum Flatten GRU Gather "
    "GatherElements GatherND Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample LSTM LpPool MatMul "
    "MatMulInteger MaxPool MaxRoiPool MaxUnpool Multinomial NegativeLogLikelihoodLoss OneHot Pad QLinearMatMul RNN "
    "Resize RoiAlign Shape Size SoftmaxCrossEntropyLoss SpaceToDepth Squeeze Tile Transpose Unsqueeze "
    "Upsample BlackmanWindow HammingWindow HannWindow ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor "
    "ai.onnx.ml.TreeEnsembleClassifier ai.onnx.ml.TreeEnsembleRegressor ai.onnx.ml.ZipMap "
    "ai.onnx.ml.SVMClassifier ai.onnx.ml.SVMRegressor ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.OneHotEncoder "
    "ai.onnx.ml.FeatureVectorizer ai.onnx.ml.LabelEncoder ai.onnx.ml.CategoryMapper ai.onnx.ml.TreeEnsemble",
    "DynamicQuantizeLSTM DynamicQuantizeMatMul EmbedLayerNormalization FusedGemm FusedMatMul GatherBlockQuantized "
    "GridSample MatMulBnb4 MatMulInteger16 MatMulIntegerToFloat MatMulNBits NhwcMaxPool QGemm "
    "QLinearAveragePool QLinearConcat QLinearGlobalAveragePool",
).union(_KEEPS_SHAPE, ONNX_QUANTISED_BROADCASTING, ONNX_REDUCTIONS, ATTENTIONS, NCHWC_RULES)
# A longer window gives these a shorter output, so only their first input may vary.
_GROWS_WITH_FIRST = named("Conv ConvInteger ConvTranspose DeformConv QLinearConv STFT", "FusedConv QLinearConv")
# The inputs of which a larger value never gives a shorter output.
_GROWS_WITH_VALUES = {
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), (0,)),
    **dict.fromkeys(("AffineGrid", "CenterCropPad", "DFT", "OneHot", "Pad", "Tile", "Upsample"), (1,)),
    "Resize": (2, 3),
    "com.microsoft.GroupQueryAttention": (6,),
}


def covering_outlines(op: Op, inputs: Inputs) -> list[Outline]:
    inputs = narrowed(op, inputs)
    if op.type in RANGE_RULES:
        return output_outlines(op, inputs, RANGE_RULES[op.type])
    largest = output_outlines(op, [fact and _at_end(fact, largest=True) for fact in inputs])
    if not _is_monotone(op, inputs):
        return [_opened(op, outline) for outline in largest]
    try:
        smallest = output_outlines(op, [fact and _at_end(fact, largest=False) for fact in inputs])
    except InputError:  # it cannot run on the very smallest inputs
        smallest = [Outline()] * len(largest)
    copied = lengths_from_schema(op, inputs)
    if op.type in _KEEPS_SHAPE and inputs[0]:
        copied[0] = inputs[0].shape
    return list(map(_spanning, smallest, largest, (Outline(shape=known) for known in copied)))


def _at_end(fact: Fact, largest: bool) -> Fact:
    if largest:
        return Fact(fact.dtype, tuple(map(int, fact.shape)), value=fact.value)
    return Fact(fact.dtype, tuple(map(least_of, fact.shape)), value=fact.least_value)


def _is_monotone(op: Op, inputs: Inputs) -> bool:
    shapes = {index for index, fact in enumerate(inputs) if fact and fact.bounded}
    values = {index for index, fact in enumerate(inputs) if fact and fact.spread}
    if not values <= set(_GROWS_WITH_VALUES.get(op.type, ())) or shapes & set(SHAPE_OPERANDS.get(op.type, ())):
        return False
    if op.type == "Resize" and op.attribute("keep_aspect_ratio_policy", STRING, b"stretch") != b"stretch":
        return False  # the thinner the input, the more it is enlarged
    if op.type == "Squeeze" and shapes and not _has_axes(op, inputs):
        return False  # its rank depends on which lengths are 1
    return not shapes or op.type in _GROWS_WITH_INPUTS or (op.type in _GROWS_WITH_FIRST and shapes == {0})


def _has_axes(op: Op, inputs: Inputs) -> bool:
    axes = operand(inputs, 1)
    return bool(axes.elements if axes else op.proto.attribute)


def _opened(op: Op, outline: Outline) -> Outline:
    has_rank = outline.shape is not None and op.type != "Squeeze"
    return Outline(outline.dtype, (None,) * len(outline.shape or ()) if has_rank else None)


def _spanning(smallest: Outline, largest: Outline, copied: Outline) -> Outline:
    if largest.shape is None:
        return largest
    unknown = (None,) * len(largest.shape)
    lows, copies = (o.shape if o.shape and len(o.shape) == len(unknown) else unknown for o in (smallest, copied))
    shape = [
        None if most is None else between(least_of(low or 0), most) if copy != most else _copy_of(copy, most)
        for low, most, copy in zip(lows, largest.shape, copies, strict=True)
    ]
    return largest._replace(shape=tuple(shape))


def _copy_of(copy: int, most: int) -> int:
    """A rule may itself say that a length varies."""
    return between(min(least_of(copy), least_of(most)), most, label_of(copy) if least_of(most) == most else "")
