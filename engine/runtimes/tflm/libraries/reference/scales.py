"""The scales that the integer arithmetic of the kernels without weights can work with."""

from math import frexp, isclose, prod

from engine.runtimes.tflm.kernel import OUT, KernelCall, refuse_defect, require

RECALIBRATE = "quantize the model again with more representative data"
IN_FLOAT = "compute it in float32, between DEQUANTIZE and QUANTIZE"

_SAME_SCALE = 2e-3  # half a step at the end of an int8 range


def is_alike(first: tuple[float, int], second: tuple[float, int]) -> bool:
    """Whether two scales, each with its zero point, give an integer the same meaning."""
    return first[1] == second[1] and isclose(first[0], second[0], rel_tol=_SAME_SCALE)


def require_fixed_output(call: KernelCall, steps: int, zero_point: int) -> None:
    refuse_defect(
        not is_alike(call.scaling(OUT), (1 / steps, zero_point)),
        f"gives wrong results, because it always writes with the scale 1/{steps} and the zero point {zero_point}",
        "quantize its output that way",
    )


def require_input_scale(call: KernelCall, least: float, limit: float) -> None:
    scale = call.scaling(0)[0]
    refuse_defect(not least <= scale < limit, f"cannot work with the input scale {scale:.3g}", RECALIBRATE)


def check_relu6(call: KernelCall) -> None:
    refuse_defect(
        call[0].dtype != "float32" and not is_alike(call.scaling(0), call.scaling(OUT)),
        "gives wrong results, because it does not rescale, and its input and output are quantized differently",
        "fuse it into the operator before it, or quantize both alike",
    )


def check_hard_swish(call: KernelCall) -> None:
    refuse_defect(
        call[0].dtype == "int8" and call.scaling(0)[0] >= 128 * call.scaling(OUT)[0],
        "needs an input scale below 128 times its output's",
        RECALIBRATE,
    )


def check_softmax(call: KernelCall) -> None:
    """PreprocessSoftmaxScaling, which LOG_SOFTMAX calls with a beta of 1."""
    if call[0].dtype == "int8":
        beta = call.option("beta", 1)
        require(beta > 0, "needs a beta above 0")
        require_input_scale(call, 2**-26 * (1 + 1e-7) / beta, float("inf"))


def _require_reduction(call: KernelCall, scale: float) -> None:
    """The inputs of a sum are widened, and the multiplier back to the output's scale must be below 1."""
    bits = 14 if call[OUT].dtype == "int16" else 19
    refuse_defect(
        scale >= 2**bits * call.scaling(OUT)[0],
        f"stops the program, because an input's scale is at least {2**bits:,} times its output's",
        RECALIBRATE,
    )


def check_sum(call: KernelCall) -> None:
    if call[OUT].dtype in ("int8", "int16"):
        _require_reduction(call, max(call.scaling(0)[0], call.scaling(1)[0]))


def check_running_sum(call: KernelCall) -> None:
    """ADD_N and CUMSUM start from minus the input's zero point, where they should start from 0."""
    if call[OUT].dtype != "int8":
        return
    (scale, zero_point), (output_scale, output_zero_point) = call.scaling(0), call.scaling(OUT)
    _require_reduction(call, scale)
    refuse_defect(
        abs(zero_point) * scale >= output_scale / 2,
        "gives wrong results, because it takes the zero point of its input off once too often",
        IN_FLOAT,
    )
    terms = _length_of_axis(call) if call.operator.op == "CUMSUM" else len(call.operator.inputs)
    refuse_defect(
        min(128 * terms, (128 + abs(output_zero_point)) * output_scale / scale) > 4096,
        "gives wrong results for large sums, which overflow at 4,096 steps of its input",
        IN_FLOAT,
    )


def _length_of_axis(call: KernelCall) -> int:
    axes = call.values(1)
    return call[0].shape[axes[0]] if axes else prod(call[0].shape)


def check_division(call: KernelCall) -> None:
    """DivElementwise shifts a dividend of 0 by 31 bits, plus the divisor's, minus the multiplier's. 31 is the most."""
    if call[OUT].dtype != "int8":
        return
    (divisor_scale, zero_point), constants = call.scaling(1), call.values(1)
    refuse_defect(constants and zero_point in constants, "divides by a constant that is 0 once quantized", IN_FLOAT)
    largest = max(abs(value - zero_point) for value in constants or (-128, 127))
    exponent = frexp(call.scaling(0)[0] / (divisor_scale * call.scaling(OUT)[0]))[1]
    refuse_defect(exponent > 23, "stops the program, because its output's scale is too small", RECALIBRATE)
    refuse_defect(
        largest.bit_length() - 1 > exponent,
        "stops the program when a dividend is near 0, because at these scales it shifts by more than 31 bits",
        f"multiply by the reciprocal, or {IN_FLOAT}",
    )
