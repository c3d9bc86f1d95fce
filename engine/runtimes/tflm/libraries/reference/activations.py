"""Activations, and the other functions of one element or one row."""

from functools import partial
from math import log2
from typing import Any

from engine.runtimes.tflm.kernel import MOST_DIMENSIONS, OUT, Kernel, KernelCall, Step, refuse_defect, require
from engine.runtimes.tflm.libraries.reference import scales
from engine.runtimes.tflm.libraries.reference.arithmetic import (
    BINARY,
    COMMON,
    FLOAT,
    FLOAT_INT8,
    OWN_ACTIVATION,
    UNARY,
    check_softmax_sum,
    softmax,
    symmetric,
)
from engine.runtimes.tflm.records import scale_count


def _quantized_ends(call: KernelCall) -> None:
    if call[0].dtype == "int8" or (call[0].dtype == "int16" and scale_count(call[0])):
        call.require_one_scale(0, OUT)
        symmetric(call)


def _rsqrt(call: KernelCall) -> None:
    _quantized_ends(call)
    refuse_defect(
        call[0].dtype == "int8" and call.scaling(0)[0] ** 0.5 * call.scaling(OUT)[0] > 2**12,
        "stops the program, because its output's scale is too large for its input's",
        scales.RECALIBRATE,
    )


def _saturating(steps: int, zero_point: int, call: KernelCall) -> None:
    """TANH and LOGISTIC, whose int8 results have `steps` for each unit."""
    if call[0].dtype == "int8":
        scales.require_fixed_output(call, steps, zero_point)
        scales.require_input_scale(call, 2**-28, 8)
    elif call[0].dtype == "int16":
        symmetric(call)
        require(abs(log2(call.scaling(OUT)[0]) + 15) < 1e-3, "needs the output scale 1/32768 for int16")
        scales.require_input_scale(call, 0, 8 / 3)
    if call[0].dtype == FLOAT:
        call.require_rank(0, 0, MOST_DIMENSIONS)


def _reference_softmax(call: KernelCall) -> None:
    softmax(call)
    limit = check_softmax_sum(call, "stops the program")
    if call[0].dtype == "int8" and call[0].shape[-1] >= limit and call.scaling(0)[0] * call.option("beta") > 0:
        call.caveats.append(f"stops the program if some {limit:,} of its inputs are all close to the largest")


def _log_softmax(call: KernelCall) -> None:
    require(call[0].shape, "needs at least one dimension")
    if call[0].dtype == "int8":
        call.persistent.append(28)
        require(call.scaling(OUT) == (1 / 16, 127), "needs the output scale 1/16 and zero point 127")


def _prelu(call: KernelCall) -> None:
    call.require_type(1, FLOAT if call[0].dtype == FLOAT else "int8")
    if call[0].dtype == FLOAT:
        for operand in BINARY:
            call.require_rank(operand, 0, 4)


def _l2_normalization(call: KernelCall) -> None:
    call.require_rank(0, 1, 4)
    require(not call.option("fused_activation_function"), f"takes no fused activation; {OWN_ACTIVATION}")
    if call[0].dtype == "int8":
        scales.require_fixed_output(call, 128, 0)


def _activation(follows: str, types: str, state: int, check: Step | None = None, **others: Any) -> Kernel:
    return Kernel(follows, types, state=state, check=check, rescales=UNARY, **others)


def _flat(function: str, types: str, **others: Any) -> Kernel:
    return Kernel(f"elementwise.cc: {function}", types, takes_any_rank=True, **others)


KERNELS = {
    "RELU": _activation("activations_common.cc: ReluPrepare", COMMON, 28, symmetric),
    "RELU6": _activation("activations_common.cc: Relu6Prepare", COMMON, 8, scales.check_relu6, opens=(0,)),
    "LEAKY_RELU": _activation("leaky_relu_common.cc: LeakyReluPrepare", COMMON, 24),
    "PRELU": Kernel("prelu_common.cc: PreluPrepare", COMMON, opens=BINARY, state=28, prepare=_prelu, rescales=BINARY),
    "ELU": _activation("elu.cc: EluPrepare", FLOAT_INT8, 256),
    "HARD_SWISH": _activation("hard_swish_common.cc: HardSwishPrepare", FLOAT_INT8, 20, scales.check_hard_swish),
    "LOGISTIC": _activation(
        "logistic_common.cc: LogisticPrepare", COMMON, 16, partial(_saturating, 256, -128), takes_any_rank=True
    ),
    "TANH": _activation("tanh.cc: TanhPrepare", COMMON, 16, partial(_saturating, 128, 0), opens=(0, 0, OUT)),
    "SOFTMAX": _activation(
        "softmax_common.cc: SoftmaxPrepare", COMMON, 56, scales.check_softmax, typed=(0,), prepare=_reference_softmax
    ),
    "LOG_SOFTMAX": _activation(
        "log_softmax.cc: LogSoftmaxPrepare", FLOAT_INT8, 0, scales.check_softmax, prepare=_log_softmax
    ),
    "L2_NORMALIZATION": Kernel("l2norm.cc: L2NormPrepare", FLOAT_INT8, state=4, prepare=_l2_normalization),
    "ABS": _flat("PrepareAbsRsqrt", COMMON, state=28, prepare=_quantized_ends),
    "RSQRT": _flat("PrepareAbsRsqrt", FLOAT_INT8, state=28, prepare=_rsqrt),
    **dict.fromkeys(("SIN", "COS", "LOG", "SQRT", "SQUARE"), _flat("GenericPrepare", FLOAT)),
    "LOGICAL_NOT": _flat("GenericPrepare", "bool"),
    "EXP": Kernel("exp.cc: ExpPrepare", FLOAT),
    "CEIL": Kernel("ceil.cc: CeilPrepare", FLOAT),
    "ROUND": Kernel("round.cc: RoundPrepare", FLOAT),
    "FLOOR": Kernel("floor.cc: FloorEval", FLOAT, opens=()),
    "NEG": Kernel("neg.cc: NegEval", FLOAT, opens=()),
}
