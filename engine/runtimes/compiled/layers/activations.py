"""Activations, and the other functions of one value.

What TFLite Micro lacks follows LiteRT: RELU_N1_TO_1, RELU_0_TO_1, GELU, quantised EXP, LOG and SQRT, and int16 RSQRT.
So does a RELU6 whose output is quantised unlike its input, which TFLite Micro ignores.
"""

from math import erfc, isfinite, log2, pi, sqrt

import numpy as np

from engine.ops import curves
from engine.ops.curves import Curve, Floats, Integers, single
from engine.ops.operator import Operand, Operator
from engine.ops.quantization import (
    ACTIVATION_LIMITS,
    FixedPoint,
    fixed_point,
    rescaled,
    rounded,
    shift_rounding,
    single_product,
    single_quotient,
)
from engine.runtimes.compiled.layer import Builder, Layer, connected, require
from engine.runtimes.compiled.layers.checks import require_centred, require_type
from engine.runtimes.compiled.layers.elements import by_table, each_element, requantized, require_scaling
from engine.runtimes.compiled.layers.scaling import factor, scale_of

_RELUS = {kind: limits for kind, limits in ACTIVATION_LIMITS.items() if kind != "NONE"} | {"RELU_0_TO_1": (0.0, 1.0)}
_FAR_APART = "its scales are too far apart"


def relu(operator: Operator) -> list[Layer]:
    source, output = _ends(operator, "int8", "int16")
    lowest, highest = _RELUS[operator.kind]
    if source.dtype == "float32":
        return each_element(operator, "relu_f32", lowest=lowest, highest=highest)
    whole = np.iinfo(output.dtype)
    steps = rounded([single_quotient(real, output.scale) for real in (lowest, highest)])
    lowest, highest = np.clip(steps + output.zero_point, whole.min, whole.max).astype(int).tolist()
    return requantized(operator, source.scale / output.scale, {"lowest": lowest, "highest": highest})


def leaky_relu(operator: Operator) -> list[Layer]:
    source, output = _ends(operator, "int8", "int16")
    alpha = operator.options.get("alpha", 0.0)
    require(isfinite(alpha), "its alpha is not a finite number")
    if source.dtype == "float32":
        return each_element(operator, "leaky_relu_f32", alpha=alpha)
    below = source.scale * abs(alpha) / output.scale
    return _two_slopes(operator, factor(below), sign_after=-1 if alpha < 0 else 1)


def absolute(operator: Operator) -> list[Layer]:
    if all(each.dtype == "int16" and not each.quantization for each in (connected(operator, 0), operator.output)):
        return _two_slopes(operator, factor(1), sign_before=-1, above=factor(1))
    source, output = _ends(operator, "int8", "int16")
    if source.dtype == "float32":
        return each_element(operator, "abs_f32")
    return _two_slopes(operator, factor(source.scale / output.scale), sign_before=-1)


def s_curve(operator: Operator) -> list[Layer]:
    """LOGISTIC and TANH."""
    source, output = _ends(operator, "int8", "int16")
    name, is_tanh = operator.kind.lower(), operator.kind == "TANH"
    if source.dtype == "float32":
        return each_element(operator, f"{name}_f32")
    require(source.scale >= 2**-27, "the scale of its input is too small")
    if source.dtype == "int16":
        require_centred(source)
        require_scaling(output, 32768, 0)
        unit = _sigmoid_unit(source.scale, (-12, -11) if is_tanh else (-12,))
        return each_element(operator, f"{name}_i16", curves.sigmoid_points(), unit=unit._asdict())
    function, bits, zero_point = (curves.tanh, 7, 0) if is_tanh else (curves.logistic, 8, -128)
    require_scaling(output, 2**bits, zero_point)
    to_fixed = fixed_point(min(source.scale, 16) * 2**27)
    reach = curves.reach_of(to_fixed, 4)

    def steps_of(steps: Integers) -> Integers:
        inner = shift_rounding(function(rescaled(steps, to_fixed)), 31 - bits)
        return np.select([steps <= -reach, steps >= reach], [-256, 256], inner)

    return by_table(operator, steps_of)


def hard_swish(operator: Operator) -> list[Layer]:
    source, output = _ends(operator, "int8")
    if source.dtype == "float32":
        return each_element(operator, "hard_swish_f32")
    to_gate, to_output = (factor(source.scale / 128 / scale) for scale in (3 / 32768, output.scale))
    require(to_gate.shift >= -15 and -15 <= to_output.shift <= 0, _FAR_APART)
    return by_table(operator, lambda steps: curves.hard_swish(steps, to_gate, to_output))


def square_root(operator: Operator) -> list[Layer]:
    """The reference rounds down. Below zero it stops with an error; this gives zero."""
    source, output = _ends(operator, "int8")
    if source.dtype == "float32":
        return each_element(operator, "sqrt_f32")

    def steps_of(steps: Integers) -> Integers:
        with np.errstate(over="ignore"):
            roots = np.sqrt(source.scale * np.maximum(steps, 0).astype(np.float32)) / output.scale
        return np.asarray(np.minimum(roots, 256), np.int64)

    return by_table(operator, steps_of)


def inverse_root(operator: Operator) -> list[Layer]:
    """Below zero the reference stops with an error; this gives the greatest value, as at zero."""
    source, output = _ends(operator, "int8", "int16")
    if source.dtype == "float32":
        return each_element(operator, "rsqrt_f32")
    if source.dtype == "int16":
        greatest = np.float32(single_product(32767, output.scale))
        return _sampled(operator, lambda x: np.where(x > 0, 1 / np.sqrt(x), greatest))
    root = sqrt(source.scale) * output.scale
    require(2**-50 < root < 2**11, _FAR_APART)
    scaling, roots = factor(2**-20 / root), curves.inverse_roots()
    return by_table(operator, lambda steps: np.where(steps > 0, rescaled(roots[abs(steps)], scaling), 256))


def logarithm(operator: Operator) -> list[Layer]:
    source, output = _ends(operator, "int8", "int16")
    if source.dtype == "float32":
        return each_element(operator, "log_f32")
    least = np.float32(single_product(np.iinfo(output.dtype).min - output.zero_point, output.scale))
    return _sampled(operator, lambda x: np.where(x > 0, single(np.log)(x), least))


def curve(operator: Operator) -> list[Layer]:
    """One of `_CURVES`."""
    name = "gelu_by_tanh" if operator.options.get("approximate") else operator.kind.lower()
    function, dtypes = _CURVES[name]
    source, _ = _ends(operator, *dtypes)
    return each_element(operator, f"{name}_f32") if source.dtype == "float32" else _sampled(operator, function)


def of_floats(operator: Operator) -> list[Layer]:
    _ends(operator)
    return each_element(operator, f"{operator.kind.lower()}_f32")


def _ends(operator: Operator, *quantized: str) -> tuple[Operand, Operand]:
    """Both float32, or both of one of these types and with sound scales."""
    source, output = connected(operator, 0), operator.output
    require_type(source, *quantized, "float32")
    require_type(output, source.dtype)
    if source.dtype in quantized:
        scale_of(source)
        scale_of(output)
    return source, output


def _two_slopes(
    operator: Operator, below: FixedPoint, sign_before: int = 1, sign_after: int = 1, above: FixedPoint | None = None
) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    above = above or factor(source.scale / output.scale)
    if source.dtype == "int8":
        return by_table(
            operator, lambda x: np.where(x < 0, sign_after * rescaled(sign_before * x, below), rescaled(x, above))
        )
    settings = {"above": above._asdict(), "below": below._asdict(), "sign_before": sign_before}
    zero_points = {"input_zero_point": source.zero_point, "output_zero_point": output.zero_point}
    return each_element(operator, "two_slopes_i16", sign_after=sign_after, **settings, **zero_points)


def _sigmoid_unit(scale: float, exact_powers: tuple[int, ...]) -> FixedPoint:
    """Its shift is to the right. A scale that is nearly one of these powers of two counts as that power."""
    for power in exact_powers:
        if abs(log2(scale) - power) < 0.001:
            return FixedPoint(3 << (power + 12), 0)
    real, shift = scale * 12288, 0
    require(real < 65536, "the scale of its input is too large")
    while real * 2**shift <= 32767 / 2:
        shift += 1
    return FixedPoint(int(real * 2**shift), shift)


def _sampled(operator: Operator, function: Curve) -> list[Layer]:
    source, output = connected(operator, 0), operator.output
    if source.dtype == "int8":
        return by_table(operator, lambda steps: curves.steps_of(function, steps, source, output))
    require_centred(source, output)
    require(all(1 / 2**100 < each.scale < 2**100 for each in (source, output)), _FAR_APART)
    return each_element(operator, "interpolate_i16", curves.points_of(function, source.scale, 0, output.scale))


def _elu(x: Floats) -> Floats:
    return np.where(x < 0, single(np.exp)(x) - 1, x)


def _gelu(x: Floats) -> Floats:
    return 0.5 * x * single(np.vectorize(erfc))(x * -sqrt(1 / 2))


def _gelu_by_tanh(x: Floats) -> Floats:
    return 0.5 * x * (1 + single(np.tanh)(np.asarray(sqrt(2 / pi) * (x + 0.044715 * x * x * x), np.float32)))


# Those that the references quantise by way of float32, with the types in which they do.
_CURVES: dict[str, tuple[Curve, tuple[str, ...]]] = {
    "elu": (_elu, ("int8",)),
    "exp": (single(np.exp), ("int8", "int16")),
    "gelu": (_gelu, ("int8", "int16")),
    "gelu_by_tanh": (_gelu_by_tanh, ("int8", "int16")),
}

BUILDERS: dict[str, Builder] = {
    **dict.fromkeys(_RELUS, relu),
    **dict.fromkeys(("LOGISTIC", "TANH"), s_curve),
    **dict.fromkeys(("ELU", "EXP", "GELU"), curve),
    **dict.fromkeys(("NEG", "SQUARE", "SIN", "COS", "FLOOR", "CEIL", "ROUND"), of_floats),
    "LEAKY_RELU": leaky_relu,
    "ABS": absolute,
    "HARD_SWISH": hard_swish,
    "SQRT": square_root,
    "RSQRT": inverse_root,
    "LOG": logarithm,
}
