from itertools import product

import numpy as np
import pytest

from engine.ops.shapes import broadcast_shape, broadcasts_to, product_shape, remaining_axes, with_length

SHAPES = [shape for rank in range(4) for shape in product((1, 2, 3), repeat=rank)]


def test_shapes_broadcast_as_in_numpy():
    for first, second in product(SHAPES, repeat=2):
        result = broadcast_shape(first, second)
        if broadcasts_to(first, result) and broadcasts_to(second, result):
            assert result == np.broadcast_shapes(first, second)
        else:
            with pytest.raises(ValueError, match="mismatch"):
                np.broadcast_shapes(first, second)


def test_a_product_has_the_shape_that_numpy_gives():
    expected = (np.zeros((2, 1, 3, 4)) @ np.zeros((5, 4, 6))).shape
    assert product_shape((2, 1, 3, 4), (5, 4, 6), False, False) == expected
    assert product_shape((2, 1, 4, 3), (5, 6, 4), True, True) == expected


def test_negative_axes_count_from_the_end():
    assert (with_length((2, 3, 4), -1, 9), remaining_axes(4, [-1, 1, 3])) == ((2, 3, 9), [0, 2])
