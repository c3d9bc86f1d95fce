import numpy as np
import pytest

from engine.ops.operator import Operand, Quantization
from engine.ops.quantization import FixedPoint, activation_range, fixed_point, fixed_points, rescaled, rounded


def test_halves_are_rounded_away_from_zero():
    assert rounded([0.5, 1.5, 2.5, -0.5, -2.5, 0.49999999999999994]).tolist() == [1, 2, 3, -1, -3, 0]


@pytest.mark.parametrize(
    ("real", "due"),
    [
        (0.0, (0, 0)),
        (1.0, (2**30, 1)),
        (-0.75, (-3 * 2**29, 0)),
        (1 - 2**-40, (2**30, 1)),  # rounding carries into the shift
        (2**-32, (2**30, -31)),
        (2**-33, (0, 0)),
    ],
)
def test_a_real_number_becomes_a_multiplier_and_a_shift(real, due):
    assert fixed_point(real) == due
    assert fixed_points([real, real]).tolist() == [list(due)] * 2


def test_rescaling_rounds_twice():
    quarter = FixedPoint(2**30, -1)
    assert rescaled(np.array([1, 2, 5, -1, -2, -3, -6]), quarter).tolist() == [1, 1, 2, 0, -1, -1, -2]


@pytest.mark.parametrize(
    ("activation", "dtype", "scale", "due"),
    [
        ("NONE", "int8", 0.1, (-128, 127)),
        ("RELU", "int8", 0.1, (-5, 127)),
        ("RELU6", "int8", 0.1, (-5, 55)),
        ("RELU6", "int8", 1e-44, (-5, 127)),
        ("RELU_N1_TO_1", "int8", 0.4, (-8, -2)),  # 1 / 0.4 is 2.5 only in float32
        ("RELU6", "int32", 0.1, (0, 6)),
        ("RELU", "int64", 0.1, (0, 2**63 - 1)),
        ("RELU6", "float32", 0.1, (0, 6)),
    ],
)
def test_an_activation_limits_the_stored_values(activation, dtype, scale, due):
    output = Operand("y", (1,), dtype, Quantization((float(np.float32(scale)),), (-5,)))
    assert activation_range(activation, output) == due
