"""The arithmetic of quantised operators, with the roundings of TensorFlow Lite's reference kernels."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from engine.ops.operator import Operand

# The real numbers to which each fused activation limits a result.
ACTIVATION_LIMITS = {"NONE": (-inf, inf), "RELU": (0.0, inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}


class FixedPoint(NamedTuple):
    """Stands for `multiplier * 2 ** (shift - 31)`."""

    multiplier: int
    shift: int


def rounded(values: ArrayLike) -> NDArray[np.float64]:
    """Halves go away from zero, as with C's `round`."""
    fraction, whole = np.modf(np.asarray(values, np.float64))
    return np.asarray(whole + np.trunc(2 * fraction))


def fixed_points(reals: ArrayLike) -> NDArray[np.int32]:
    """For each finite number, its multiplier and its shift, along a new last axis. Those below 2 ** -32 become 0."""
    fractions, shifts = np.frexp(np.asarray(reals, np.float64))
    multipliers = rounded(fractions * 2**31)
    is_carried = multipliers == 2**31
    pairs = np.stack([np.where(is_carried, 2**30, multipliers), shifts + is_carried], axis=-1)
    return np.where(pairs[..., 1:] < -31, 0, pairs).astype(np.int32)


def fixed_point(real: float) -> FixedPoint:
    return FixedPoint(*fixed_points(real).tolist())


def mean_factor(factor: FixedPoint, count: int) -> FixedPoint:
    """A factor divided by a count, with the multiplier rounded down."""
    gained = min(count.bit_length() - 1, 31 + factor.shift)
    return FixedPoint((factor.multiplier << gained) // count, factor.shift - gained)


def product_ratio(first: ArrayLike, second: ArrayLike, output: float) -> NDArray[np.float64]:
    """From a sum of products of values with these two scales, to the output's scale.

    It is all in double, as in the tflite-micro package of October 2026. Until August at least, TFLite Micro rounded the
    product to float32 for a matrix with one scale, which moves a few int8 results in a million by one step.
    """
    return np.asarray(np.asarray(first, np.float64) * np.asarray(second, np.float64) / output)


def single_product(first: float, second: float) -> float:
    """Rounded to float32, for where the reference multiplies two scales before it widens them."""
    with np.errstate(over="ignore"):
        return float(np.float32(first) * np.float32(second))


def single_quotient(first: float, second: float) -> float:
    """Rounded to float32, likewise."""
    with np.errstate(over="ignore"):
        return float(np.float32(first) / np.float32(second))


def activation_range(activation: str, output: Operand) -> tuple[float, float]:
    """The least and the greatest stored value that an activation lets through. Both are finite."""
    reals = ACTIVATION_LIMITS[activation]
    if output.dtype == "float32":
        greatest = float(np.finfo(np.float32).max)
        return max(reals[0], -greatest), min(reals[1], greatest)
    limits = np.iinfo(output.dtype)
    if output.dtype in ("int8", "uint8", "int16") and activation != "NONE":
        reals = tuple(output.zero_point + rounded([single_quotient(real, output.scale) for real in reals]))
    return int(max(float(reals[0]), limits.min)), int(min(float(reals[1]), limits.max))


def high_product(first: ArrayLike, second: ArrayLike) -> NDArray[np.int64]:
    """Of two fractions with 31 bits after the point. Halves go up."""
    product = np.asarray(first, np.int64) * np.asarray(second, np.int64)
    return np.asarray(np.minimum((product + 2**30) >> 31, 2**31 - 1))


def shift_rounding(values: ArrayLike, bits: int) -> NDArray[np.int64]:
    """Divides by `2 ** bits`. Halves go away from zero."""
    wide = np.asarray(values, np.int64)
    return np.asarray(np.sign(wide) * ((abs(wide) + (1 << bits >> 1)) >> bits))


def rescaled(values: NDArray[Any], factor: FixedPoint) -> NDArray[np.int64]:
    """32-bit values times a factor, as the kernels' `rescale_i32` gives them."""
    raised = (values.astype(np.int64) << max(factor.shift, 0)).astype(np.int32)
    return shift_rounding(high_product(raised, factor.multiplier), max(-factor.shift, 0))
