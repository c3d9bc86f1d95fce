"""Element-wise arithmetic, comparisons, conversions and reductions."""

from math import expm1, isclose, prod

from engine.runtimes.tflm.kernel import MOST_DIMENSIONS, OUT, Kernel, KernelCall, Step, refuse_defect, require
from engine.runtimes.tflm.libraries.reference import scales
from engine.runtimes.tflm.records import WORD, scale_count

FLOAT = "float32"
FLOAT_INT8 = "float32 int8"
COMMON = "float32 int8 int16"
NUMBERS = "float32 int8 int16 int32"
UNARY = (0, OUT)
BINARY = (0, 1, OUT)
OWN_ACTIVATION = "make the activation an operator of its own"

_LAST_CLIPPING = 3  # the schema's activations after NONE, RELU, RELU_N1_TO_1 and RELU6 do more than clip
_SOFTMAX_TABLE = 513 * 2
_QUANTIZES_TO = {
    "float32": "int8 int16",
    "int32": "int8 int16",
    "int16": "int8 int16 int32",
    "int8": "int8 uint8 int16 int32",
    "uint8": "int8",
}


def symmetric(call: KernelCall) -> None:
    call.require_symmetric(*range(len(call.operator.inputs)), OUT)


def check_activation(call: KernelCall) -> None:
    """CalculateActivationRange."""
    is_ignored = call.option("fused_activation_function") > _LAST_CLIPPING
    refuse_defect(is_ignored, "gives wrong results, because it ignores a fused TANH or SIGN_BIT", OWN_ACTIVATION)


def plain_int32(call: KernelCall) -> None:
    is_quantized = scale_count(call[0]) or scale_count(call[1])
    require(call[OUT].dtype != "int32" or not is_quantized, "takes no quantized int32")


def add(call: KernelCall) -> None:
    plain_int32(call)
    refuse_defect(
        call[OUT].dtype == "int32" and call.option("fused_activation_function"),
        "gives wrong results, because it ignores its fused activation for int32",
        OWN_ACTIVATION,
    )


def _check_sum(call: KernelCall) -> None:
    check_activation(call)
    scales.check_sum(call)


def _sub(call: KernelCall) -> None:
    plain_int32(call)
    require(call[OUT].dtype != "int32" or not scale_count(call[OUT]), "takes no quantized int32")
    if call[0].shape == call[1].shape:
        call.require_symmetric(0, 1)


def _check_div(call: KernelCall) -> None:
    check_activation(call)
    scales.check_division(call)


def _add_n(call: KernelCall) -> None:
    call.open_inputs()
    count = len(call.operator.inputs)
    require(count >= 2, "needs at least two inputs")
    for operand in range(1, count):
        call.require_type(operand, call[0].dtype)
        call.require_shape(operand, call[0].shape)
    if call[0].dtype == "int8":
        require(all(call.scaling(each) == call.scaling(0) for each in range(count)), "needs inputs quantized alike")
        call.persistent.append(40)
    call.scratch.append(WORD * count)


def softmax(call: KernelCall) -> None:
    source = call[0].dtype
    require(call[0].shape, "needs at least one dimension")
    call.require_type(OUT, "int8 int16" if source == "int8" else source)
    if source == FLOAT:
        return
    if source == "int16":
        call.persistent += [_SOFTMAX_TABLE, _SOFTMAX_TABLE]
        call.require_symmetric(0)
    steps, zero = (32768, 0) if source == "int16" else (256, -128) if call[OUT].dtype == "int8" else (65536, -32768)
    scale, zero_point = call.scaling(OUT)
    is_near = isclose(scale * steps, 1, rel_tol=0 if call[OUT].dtype == "int8" else 1e-3)
    require(is_near and zero_point == zero, f"needs the output scale 1/{steps} and zero point {zero}")


def check_softmax_sum(call: KernelCall, effect: str) -> int:
    """For int8 it adds up each element's exp(element - largest). Gives the sum at which it runs out of bits."""
    length, span = call[0].shape[-1], 256 * call.scaling(0)[0] * call.option("beta")
    limit = 512 if call[OUT].dtype == "int8" else 4096
    refuse_defect(
        call[0].dtype == "int8" and span > 0 and length * -expm1(-span) / span >= limit,
        f"{effect}, because the sum over {length:,} evenly spread inputs overflows at this scale",
        "leave it out of the model, or compute it in float32",
    )
    return limit


def _compare(call: KernelCall) -> None:
    call.require_type(OUT, "bool")
    if call[0].dtype == "int8":
        require(all(0 < call.scaling(each)[0] < 1 for each in (0, 1)), "needs int8 scales between 0 and 1")


def _comparison(types: str) -> Kernel:
    return Kernel("comparisons.cc: ComparisonsPrepare", types, (0, 1), (0, 1), 32, _compare)


def _quantize(call: KernelCall) -> None:
    call.require_type(OUT, _QUANTIZES_TO[call[0].dtype])
    require(scale_count(call[OUT]) == 1, "needs exactly one output scale")
    if call[0].dtype == FLOAT:
        call.require_rank(0, 0, MOST_DIMENSIONS)
    else:
        require(call.scaling(0)[0] > 0, "needs a quantized input; CAST plain integers to float32 first")


def _dequantize(call: KernelCall) -> None:
    call.require_type(OUT, FLOAT)


def _cast(call: KernelCall) -> None:
    call.require_type(OUT, f"{NUMBERS} uint32")


def _select(call: KernelCall) -> None:
    call.require_type(0, "bool")


def _require_axes(call: KernelCall) -> None:
    call.require_type(1, "int32")
    rank = len(call[0].shape)
    require(not rank or all(-rank <= axis < rank for axis in call.values(1) or ()), "has an axis out of range")


def _require_one_axis(call: KernelCall) -> None:
    _require_axes(call)
    require(call[0].shape and prod(call[1].shape) == 1, "needs one axis, and an input that has it")


def _cumsum(call: KernelCall) -> None:
    _require_one_axis(call)
    if call[0].dtype == "int8":
        call.persistent.append(36)


def _arg_extreme(call: KernelCall) -> None:
    _require_one_axis(call)
    call.require_type(OUT, "int32")


def _reduce(call: KernelCall) -> None:
    _require_axes(call)
    if call[0].dtype == "int8":
        call.open(OUT)
    call.scratch += [WORD * len(call[0].shape), WORD * prod(call[1].shape)]


def _sum(call: KernelCall) -> None:
    if call[0].dtype != FLOAT:
        call.scratch.append(WORD * prod(call[OUT].shape))
    _reduce(call)


def _mean(call: KernelCall) -> None:
    _sum(call)
    refuse_defect(
        call[0].dtype == FLOAT and prod(call[1].shape) > 4,
        "writes past its list of 4 axes on the stack",
        "take the mean in two steps",
    )


def _extreme(call: KernelCall) -> None:
    _reduce(call)
    require(call[0].dtype != "int8" or call.scaling(0) == call.scaling(OUT), "needs input and output quantized alike")


def _reduction(function: str, types: str, prepare: Step, rescales: tuple[int, ...] = ()) -> Kernel:
    follows, opens = f"reduce_common.cc: {function}", (0, 1, OUT, 0, 1)
    return Kernel(follows, types, UNARY, opens, 44, prepare, rescales=rescales, takes_any_rank=True)


def _binary(follows: str, types: str, state: int, prepare: Step, check: Step | None) -> Kernel:
    return Kernel(follows, types, BINARY, BINARY, state, prepare, check, rescales=BINARY)


KERNELS = {
    "ADD": _binary("add_common.cc: AddPrepare", NUMBERS, 60, add, _check_sum),
    "SUB": _binary("sub_common.cc: SubPrepare", NUMBERS, 52, _sub, _check_sum),
    "MUL": _binary("mul_common.cc: MulPrepare", NUMBERS, 36, symmetric, check_activation),
    "DIV": _binary("div.cc: DivPrepare", "float32 int8 int32", 28, plain_int32, _check_div),
    "SQUARED_DIFFERENCE": _binary("squared_difference.cc: SquaredDifferencePrepare", NUMBERS, 112, symmetric, None),
    "FLOOR_DIV": Kernel("floor_div.cc: FloorDivPrepare", FLOAT, BINARY, BINARY),
    "FLOOR_MOD": Kernel("floor_mod.cc: FloorModPrepare", FLOAT, BINARY, BINARY),
    "MAXIMUM": Kernel("maximum_minimum.cc: Eval", f"{NUMBERS} int64", BINARY, ()),
    "MINIMUM": Kernel("maximum_minimum.cc: Eval", f"{NUMBERS} int64", BINARY, ()),
    "LOGICAL_AND": Kernel("logical.cc: LogicalAndEval", "bool", BINARY, ()),
    "LOGICAL_OR": Kernel("logical.cc: LogicalOrEval", "bool", BINARY, ()),
    "ADD_N": Kernel(
        "add_n.cc: CalculateOpData",
        FLOAT_INT8,
        opens=(OUT,),
        prepare=_add_n,
        check=scales.check_running_sum,
        rescales=UNARY,
    ),
    "SELECT_V2": Kernel("select.cc: SelectPrepare", COMMON, (1, 2, OUT), (0, 1, 2, OUT), 1, _select),
    **dict.fromkeys(("EQUAL", "NOT_EQUAL"), _comparison("float32 int8 int32 int64 bool")),
    # GREATER also runs for int16, but with multipliers that nothing has worked out.
    **dict.fromkeys(("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"), _comparison("float32 int8 int32 int64")),
    "QUANTIZE": Kernel(
        "quantize_common.cc: PrepareQuantizeReference",
        " ".join(_QUANTIZES_TO),
        (0,),
        state=32,
        prepare=_quantize,
        rescales=UNARY,
        takes_any_rank=True,
    ),
    "DEQUANTIZE": Kernel(
        "dequantize_common.cc: DequantizePrepare",
        "int8 int16 uint8",
        (0,),
        state=32,
        prepare=_dequantize,
        rescales=(0,),
    ),
    "CAST": Kernel("cast.cc: CastPrepare", f"{NUMBERS} uint32 bool", (0,), prepare=_cast),
    "CUMSUM": Kernel(
        "cumsum.cc: CumSumPrepare",
        FLOAT_INT8,
        opens=BINARY,
        prepare=_cumsum,
        check=scales.check_running_sum,
        rescales=UNARY,
    ),
    "ARG_MAX": Kernel("arg_min_max.cc: ArgMaxEval", FLOAT_INT8, (0,), (), prepare=_arg_extreme),
    "ARG_MIN": Kernel("arg_min_max.cc: ArgMinEval", FLOAT_INT8, (0,), (), prepare=_arg_extreme),
    "MEAN": _reduction("PrepareMeanOrSumHelper", COMMON, _mean, UNARY),
    "SUM": _reduction("PrepareMeanOrSumHelper", COMMON, _sum, UNARY),
    **dict.fromkeys(("REDUCE_MAX", "REDUCE_MIN"), _reduction("PrepareMinMaxHelper", FLOAT_INT8, _extreme)),
    "REDUCE_ALL": _reduction("PrepareAllHelper", "bool", _reduce),
}
