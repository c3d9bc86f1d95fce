"""Functions of one quantised value, for tables, with the roundings of TensorFlow Lite's reference kernels.

A *fraction* is an integer with 31 bits after the point.
"""

from collections.abc import Callable
from functools import cache
from math import exp, sqrt

import numpy as np
from numpy.typing import NDArray

from engine.ops.operator import Operand
from engine.ops.quantization import FixedPoint, high_product, rescaled, rounded, shift_rounding

Integers = NDArray[np.int64]
Floats = NDArray[np.float32]
Curve = Callable[[Floats], Floats]

_ONE = 2**31 - 1  # the greatest fraction


def single(function: Callable[[NDArray[np.float64]], NDArray[np.float64]]) -> Curve:
    """Rounded once to float32, as a good C library gives it. NumPy's own float32 functions differ by processor."""
    return lambda values: function(values.astype(np.float64)).astype(np.float32)


def reach_of(factor: FixedPoint, whole_bits: int) -> int:
    """The most steps that the reference scales to a number with so many bits before the point."""
    return int(((2**whole_bits - 1) << (31 - whole_bits)) >> factor.shift)


def exponential(values: Integers, whole_bits: int) -> Integers:
    """Fractions, of numbers up to 0 with at most 5 bits before the point: a series, times a factor for each quarter."""
    quarters, rest = np.divmod(values, 1 << (29 - whole_bits))
    x = (rest << whole_bits) - _fraction(1 / 8)
    square = high_product(x, x)
    higher = high_product(square, x) + shift_rounding(high_product(square, square), 2)
    series = x + shift_rounding(square + high_product(higher, _fraction(1 / 3)), 1)
    result = _fraction(exp(-1 / 8)) + high_product(series, _fraction(exp(-1 / 8)))
    for bit in range(whole_bits + 2):
        result = np.where(~quarters >> bit & 1, high_product(result, _fraction(exp(-(2**bit) / 4))), result)
    return np.where(values == 0, _ONE, result)


def logistic(values: Integers) -> Integers:
    """Fractions, of numbers with 4 bits before the point."""
    upper = np.minimum(2 * _two_over_one_plus(exponential(-abs(values), 4)), _ONE)
    return np.select([values > 0, values < 0], [upper, _ONE - upper], 2**30)


def tanh(values: Integers) -> Integers:
    """Fractions, of numbers with 4 bits before the point."""
    upper = np.minimum(4 * (_two_over_one_plus(exponential(-abs(values), 5)) - 2**29), _ONE)
    return np.asarray(np.sign(values) * upper)


def hard_swish(steps: Integers, to_gate: FixedPoint, to_output: FixedPoint) -> Integers:
    """In 16 bits throughout. Both factors start from 128 times the steps, and `to_gate` takes 3 to 32768."""

    def times(values: Integers, factor: FixedPoint) -> Integers:
        return (values * min((factor.multiplier + 2**15) >> 16, 2**15 - 1) + 2**14) >> 15

    fine = steps * 128
    if to_gate.shift > 0:  # the last doubling comes last, so that what saturates stays saturated
        gate = _within_16_bits(2 * times(_within_16_bits(fine << (to_gate.shift - 1)), to_gate))
    else:
        gate = shift_rounding(times(fine, to_gate), -to_gate.shift)
    product: Integers = ((gate + 2**15) >> 1) * times(fine, to_output)
    return shift_rounding(np.sign(product) * (abs(product) >> 15), -to_output.shift)


@cache
def inverse_roots() -> Integers:
    """`2 ** 20 / sqrt(k)` for k below 256, by five steps of Newton's method. That of 0 is that of 1."""
    numbers = np.arange(2, 256)
    pairs = (29 - np.frexp(numbers)[1].astype(np.int64)) // 2
    half = shift_rounding(np.left_shift(numbers, 2 * pairs - 1), 1)  # with 28 bits after the point, like the root
    root = np.full_like(numbers, 2**28)
    for _ in range(5):
        cube = np.minimum(high_product(high_product(root, root), root) << 6, _ONE)
        root = (high_product(3 * 2**27, root) - high_product(half, cube)) << 3
    root = high_product(root, _fraction(sqrt(1 / 2)))
    return np.concatenate([[2**20, 2**20], high_product(1 << (9 + pairs), root)])


@cache
def sigmoid_points() -> NDArray[np.uint16]:
    """`65536 / (1 + exp(-k / 24))`, each raised by half of what the line to the next one misses in its middle."""
    here, middle, beyond = (65536 / (1 + np.exp(-(np.arange(255) + part) / 24)) for part in (0, 0.5, 1))
    return np.append(rounded(here + (middle - (here + beyond) / 2) / 2), 65535).astype(np.uint16)


def points_of(curve: Curve, input_scale: float, input_zero_point: int, output_scale: float) -> NDArray[np.int16]:
    """513 points for a function from int16 to int16, each moved by half of what the line to the next one misses."""
    first, last = np.float32(input_scale) * (np.array([-32768, 32767], np.float32) - input_zero_point)
    lowest, highest = np.float32(output_scale) * np.array([-32768, 32767], np.float32)
    step, gain = (last - first) / 512, 65536 / (highest - lowest)
    places = first + np.arange(513, dtype=np.float32) * step
    with np.errstate(all="ignore"):
        exact = curve(places) * gain
        here, middle = _rounded(exact[:-1]), _rounded(curve(places[:-1] + step / 2) * gain)
        missed = _rounded((exact[1:] + here) / 2) - middle
        points = np.append(here - np.nan_to_num(_rounded(missed / 2)), _rounded(curve(np.array([last])) * gain))
    return np.asarray(np.clip(np.nan_to_num(points), -32768, 32767), np.int16)


def steps_of(curve: Curve, steps: Integers, source: Operand, output: Operand) -> Integers:
    """Through float32 and back. Both count from their zero points."""
    with np.errstate(all="ignore"):
        reals = curve(np.float32(source.scale) * steps.astype(np.float32)) * (1 / np.float32(output.scale))
    return rounded(np.clip(np.nan_to_num(reals), -65536, 65536)).astype(np.int64)


def falling_exponentials(factor: FixedPoint) -> NDArray[np.int32]:
    """Of 0, -1, -2 and so on, as far as a byte and the factor reach. It leads to 5 bits before the point."""
    distances = np.arange(min(reach_of(factor, 5), 255) + 1)
    return exponential(rescaled(-distances, factor), 5).astype(np.int32)


def _two_over_one_plus(fractions: Integers) -> Integers:
    """With 29 bits after the point, as the kernels' `reciprocal_of` finds it."""
    half = (fractions + 2**31) >> 1
    result = _fraction(48 / 17 / 4) + high_product(half, _fraction(-32 / 17 / 4))
    for _ in range(3):
        result = result + 4 * high_product(result, 2**29 - high_product(half, result))
    return result


def _fraction(real: float) -> int:
    return round(real * 2**31)


def _rounded(values: Floats) -> Floats:
    return rounded(values).astype(np.float32)


def _within_16_bits(values: Integers) -> Integers:
    return np.clip(values, -(2**15), 2**15 - 1)
