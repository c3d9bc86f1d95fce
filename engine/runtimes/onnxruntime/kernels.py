"""The operators whose memory in ONNX Runtime is known. With any other, the figure is only a least.

Each is listed here because its kernel was measured, so no family of `engine.ops` stands in for the element-wise ones.
"""

from engine.formats.onnx import classical, nchwc
from engine.ops.kinds import ONNX_REDUCTIONS
from engine.runtimes.onnxruntime import product_scratch, scratch
from engine.runtimes.onnxruntime.call import Rule
from engine.runtimes.onnxruntime.scratch import copies, nothing, per_element

_STANDARD: dict[str, Rule] = {
    "Abs Acos Acosh Add Affine And Asin Asinh Atan Atanh AveragePool BitShift BitwiseAnd BitwiseNot "
    "BitwiseOr BitwiseXor BlackmanWindow Cast CastLike Ceil Celu Clip Col2Im Compress Concat Constant ConstantOfShape "
    "Cos Cosh CumSum DepthToSpace DequantizeLinear Div DynamicQuantizeLinear Elu Equal Erf Exp EyeLike Flatten Floor "
    "Gather GatherElements Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual HammingWindow "
    "HannWindow HardSigmoid Identity If ImageScaler InstanceNormalization IsInf IsNaN LeakyRelu "
    "Less LessOrEqual Log LpNormalization LpPool MaxPool MaxRoiPool MaxUnpool MelWeightMatrix Mod "
    "Mul Neg Not Or Pad ParametricSoftplus Pow PRelu QuantizeLinear RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike Range Reciprocal Relu Reshape ReverseSequence RotaryEmbedding Round Scale "
    "ScaledTanh Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softplus Softsign "
    "SpaceToDepth Split Sqrt Squeeze Sub Tan Tanh TensorScatter ThresholdedRelu Tile Transpose Trilu Unsqueeze "
    "Xor": nothing,
    # The runtime has no kernel for these, and runs the nodes by which the standard defines them.
    "HardSwish Mish Swish": copies(tensors=1),
    "Bernoulli": copies(tensors=2),
    "CenterCropPad": scratch.crop_and_pad,
    "NegativeLogLikelihoodLoss": per_element(1, 64),
    "GroupNormalization": scratch.group_normalization,
    "SoftmaxCrossEntropyLoss": copies(tensors=4),
    "AffineGrid": scratch.affine_grid,
    " ".join(("ArgMax", "ArgMin", *ONNX_REDUCTIONS)): scratch.reduction,
    "Attention": product_scratch.standard_attention,
    "BatchNormalization": scratch.batch_normalization,
    "Conv": product_scratch.conv,
    "ConvInteger": product_scratch.conv_integer,
    "ConvTranspose": product_scratch.conv_transpose,
    "Det": scratch.matrix_copies,
    "DFT STFT": scratch.fourier,
    "Dropout": per_element(0, 1),
    "Einsum": product_scratch.einsum,
    "Expand": scratch.expand,
    "GatherND ScatterND": scratch.slices_by_index,
    "GridSample": scratch.grid_sample,
    "GRU LSTM RNN": product_scratch.recurrent,
    "Hardmax LogSoftmax Softmax": scratch.softmax,
    "LayerNormalization RMSNormalization SimplifiedLayerNormalization": scratch.layer_normalization,
    "Loop": scratch.loop,
    "LRN": scratch.local_response,
    "MatMul": product_scratch.product,
    "MatMulInteger": product_scratch.integer_product,
    "Max Mean Min Sum": scratch.variadic,
    "MeanVarianceNormalization": copies(buffers=2, heap=2),
    "Multinomial OneHot": per_element(0, 8),
    "NonMaxSuppression": per_element(1, 48),
    "NonZero": scratch.non_zero,
    "QLinearConv": product_scratch.quantized_conv,
    "QLinearMatMul": product_scratch.quantized_product,
    "Resize Upsample": scratch.resize,
    "RoiAlign": scratch.roi_align,
    "Scan": scratch.scan,
    "Scatter ScatterElements": per_element(1, 16),
    "TopK": scratch.top_k,
    "Unique": per_element(0, 160),
    "Where": scratch.where,
}
_OWN: dict[str, Rule] = {
    "DequantizeLinear EmbedLayerNormalization ExpandDims FusedGemm GatherBlockQuantized Gelu "
    "QLinearAdd QLinearConcat QLinearLeakyRelu QLinearMul "
    "QLinearSigmoid QuantizeLinear QuickGelu Range RotaryEmbedding Trilu": nothing,
    "Attention GroupQueryAttention MultiHeadAttention QAttention": product_scratch.attention,
    "BiasGelu FastGelu": scratch.biased_gelu,
    "DynamicQuantizeLSTM": product_scratch.recurrent,
    "DynamicQuantizeMatMul": product_scratch.quantizing_product,
    "FusedConv": product_scratch.conv,
    "FusedMatMul": product_scratch.product,
    "GridSample": scratch.grid_sample,
    "Inverse": scratch.matrix_copies,
    "MatMulIntegerToFloat": product_scratch.integer_product,
    "MatMulBnb4 MatMulNBits": product_scratch.unpacking_product,
    "NhwcMaxPool": scratch.channels_last_pool,
    "QGemm": product_scratch.quantized_product,
    "QLinearAveragePool": scratch.quantized_pool,
    "QLinearConv": product_scratch.quantized_conv,
    "QLinearGlobalAveragePool": scratch.quantized_global_pool,
    "QLinearSoftmax": scratch.softmax,
    "QLinearWhere": scratch.where,
    "SkipLayerNormalization SkipSimplifiedLayerNormalization": scratch.skip_normalization,
}
_BLOCKED: dict[str, Rule] = {
    "AveragePool Conv GlobalAveragePool GlobalMaxPool MaxPool ReorderInput ReorderOutput Upsample": nothing
}
_CLASSICAL: dict[str, Rule] = {
    "ArrayFeatureExtractor Binarizer CategoryMapper FeatureVectorizer Imputer LabelEncoder Normalizer OneHotEncoder "
    "Scaler": nothing,
    "CastMap DictVectorizer ZipMap": nothing,  # their maps are reported as unknown by the reader
    "LinearClassifier LinearRegressor": copies(buffers=1),
    "SVMClassifier SVMRegressor": scratch.support_vectors,
    "TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor": scratch.trees,
}
_BY_PREFIX = {"": _STANDARD, "com.microsoft.": _OWN, f"{nchwc.DOMAIN}.": _BLOCKED, f"{classical.DOMAIN}.": _CLASSICAL}

KERNELS: dict[str, Rule] = {
    prefix + name: rule
    for prefix, rules in _BY_PREFIX.items()
    for names, rule in rules.items()
    for name in names.split()
}
# By the operator in the middle, for those that take anything once they are fused with their quantisation.
QUANTIZED_KERNELS: dict[str, Rule] = {
    "AveragePool": scratch.quantized_pool,
    "Conv": product_scratch.quantized_conv,
    "Gemm": product_scratch.quantized_product,
    "GlobalAveragePool": scratch.quantized_global_pool,
    "MatMul": product_scratch.quantized_product,
    "Softmax": scratch.softmax,
    "Where": scratch.where,
}
# In float16 the runtime may run these as the nodes by which the standard defines them, from this operator set on.
_SELECTING, _ARITHMETIC = copies(tensors=2, buffers=2), copies(tensors=2)
_COMPOSED_REDUCTIONS = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")
FLOAT16_KERNELS: dict[str, tuple[int, Rule]] = {
    **dict.fromkeys(("LogSoftmax", "Softmax"), (13, _ARITHMETIC)),
    **dict.fromkeys(("Gelu", "HardSwish", "Mish"), (14, _ARITHMETIC)),
    **dict.fromkeys(("LeakyRelu", "PRelu"), (16, _SELECTING)),
    **dict.fromkeys(("GreaterOrEqual", "LessOrEqual"), (16, _ARITHMETIC)),
    **dict.fromkeys(("Elu", "Selu", "ThresholdedRelu"), (18, _SELECTING)),
    **dict.fromkeys(("HardSigmoid", "Softplus", "Softsign"), (18, _ARITHMETIC)),
    **dict.fromkeys(_COMPOSED_REDUCTIONS, (18, scratch.expanded_reduction)),
    "Relu": (18, copies(tensors=1)),
}
