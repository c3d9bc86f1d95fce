"""Families of operators, by their names in TensorFlow Lite and in ONNX. The checker keeps lists of its own."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # planning a list of buffers loads no graph
    from engine.ir.graph import Node


def named(standard: str, microsoft: str = "") -> frozenset[str]:
    return frozenset((*standard.split(), *(f"com.microsoft.{name}" for name in microsoft.split())))


# Each element of the result is a function of that element of input 0. Any other input is a parameter.
TFLITE_UNARY = named(
    "ABS CAST CEIL COS DEQUANTIZE ELU EXP FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG QUANTIZE RELU "
    "RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH"
)
ONNX_UNARY = named(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Dropout Elu Erf Exp Floor Gelu "
    "HardSigmoid HardSwish IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin "
    "Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu",
    "BiasGelu FastGelu Gelu QLinearLeakyRelu QLinearSigmoid QuickGelu",
)

# Each element of the result is a function of that element of every input, once their shapes are broadcast.
TFLITE_COMPARISONS = named("EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL")
TFLITE_BROADCASTING = TFLITE_COMPARISONS | named(
    "ADD ADD_N DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM MUL PRELU SELECT_V2 SQUARED_DIFFERENCE "
    "SUB"
)
ONNX_COMPARISONS = named("Equal Greater GreaterOrEqual Less LessOrEqual")
ONNX_BROADCASTING = ONNX_COMPARISONS | named(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Or PRelu Pow Sub Sum Where Xor"
)
ONNX_QUANTISED_BROADCASTING = named("", "QLinearAdd QLinearMul QLinearWhere")  # each input has its scale beside it

TFLITE_ELEMENT_WISE = TFLITE_UNARY | TFLITE_BROADCASTING
ONNX_ELEMENT_WISE = ONNX_UNARY | ONNX_BROADCASTING | ONNX_QUANTISED_BROADCASTING

# They give the same bytes another shape.
TFLITE_RESHAPING = named("EXPAND_DIMS RESHAPE SQUEEZE")
ONNX_RESHAPING = named("Flatten Identity Reshape Squeeze Unsqueeze")
RESHAPING = TFLITE_RESHAPING | ONNX_RESHAPING | {"ExpandDims"}  # the last is GraphEngine's

# They combine the elements along the axes that they are told.
TFLITE_REDUCTIONS = named("MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM")
ONNX_REDUCTIONS = named(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)

TFLITE_POOLS = named("AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D")


def only_renames(node: "Node") -> bool:
    """Whether its aliased outputs are known to be its inputs unchanged."""
    return node.view or node.op in RESHAPING
