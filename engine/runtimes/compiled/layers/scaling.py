"""The scales and limits of an operator, checked, in the form that kernels take."""

from math import isfinite

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.ops.operator import Operand, Operator
from engine.ops.quantization import ACTIVATION_LIMITS, FixedPoint, activation_range, fixed_points
from engine.runtimes.compiled.layer import require

_GREATEST_SHIFT = {32: 30, 64: 14}  # by the bits of the sum; beyond it the reference's own shifts are undefined


def scale_of(tensor: Operand) -> float:
    """Of a tensor that must have one positive scale, and a zero point that its type can hold."""
    scales = set(tensor.quantization.scale) if tensor.quantization else set()
    require(scales, f"its {tensor.dtype} tensor {tensor.name!r} has no scale")
    require(
        all(isfinite(each) and each > 0 for each in scales), f"the scale of {tensor.name!r} is not a positive number"
    )
    require(len(scales) == 1, f"its tensor {tensor.name!r} has a scale for each channel")
    limits = np.iinfo(tensor.dtype if tensor.dtype in ("int8", "uint8", "int16") else "int32")
    require(limits.min <= tensor.zero_point <= limits.max, f"the zero point of {tensor.name!r} is outside its type")
    return tensor.scale


def factors(reals: ArrayLike, sum_bits: int = 32) -> NDArray[np.int32]:
    """A multiplier and a shift for each, which `rescale_i32` or `rescale_i64` can take."""
    require(np.isfinite(reals).all(), "its scales are too far apart")
    pairs = fixed_points(reals)
    require((pairs[..., 1] <= _GREATEST_SHIFT[sum_bits]).all(), "its scales are too far apart")
    return pairs


def factor(real: float, sum_bits: int = 32) -> FixedPoint:
    """Its `_asdict()` fills a `struct factor`."""
    return FixedPoint(*factors(real, sum_bits).tolist())


def output_limits(operator: Operator) -> dict[str, float]:
    """`lowest` and `highest`, of the output's type and the fused activation."""
    activation, output = operator.activation, operator.output
    require(activation in ACTIVATION_LIMITS, f"it has the fused activation {activation}, which TFLite Micro ignores")
    require(output.dtype in ("int8", "uint8", "int16", "int32", "int64", "float32"), f"it gives {output.dtype}")
    if activation != "NONE" and output.dtype in ("int8", "uint8", "int16"):
        scale_of(output)
    lowest, highest = activation_range(activation, output)
    return {"lowest": lowest, "highest": highest}
