"""Each reach is held against what NumPy does with the same operator."""

from itertools import product

import numpy as np
import pytest

from engine.ops.reach import Extent, Reach, broadcast, concatenated, reduced, repeating


def reads(reach, position, source):
    return 0 <= source * reach.spread - (position * reach.stride - reach.before) < reach.window


def test_a_reach_needs_the_positions_that_its_formula_names():
    for stride, window, before, spread, start in product((1, 2, 3), (1, 2, 5), (0, 1, 4), (1, 2, 3), range(6)):
        reach = Reach(0, stride, window, before, spread)
        sources = [at for at in range(7) if reads(reach, start, at)]
        assert reach.needs(Extent(start, start + 1), 7) == (Extent(sources[0], sources[-1] + 1) if sources else None)


def piece(array, reach, extent):
    """What a piece of the output reads of this input."""
    if reach is None:
        return array
    return array.take(range(*(reach.needs(extent, array.shape[reach.axis]) or (0, 0))), reach.axis)


def numbered(*shape):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


@pytest.mark.parametrize("other", [(), (5,), (4, 1), (3, 1, 5), (3, 4, 5)])
@pytest.mark.parametrize("axis", range(3))
def test_pieces_of_broadcast_inputs_give_a_piece_of_the_result(other, axis):
    first, second = numbered(3, 4, 5), 100 * numbered(*other)
    reaches = broadcast({0: first.shape, 1: other}, first.shape, axis)
    found = piece(first, reaches.get(0), Extent(1, 3)) + piece(second, reaches.get(1), Extent(1, 3))
    assert np.array_equal(found, (first + second).take([1, 2], axis))


@pytest.mark.parametrize(("axis", "extent"), [(0, (1, 2)), (1, (0, 2)), (1, (1, 6)), (1, (5, 7))])
def test_pieces_of_joined_inputs_give_a_piece_of_the_result(axis, extent):
    inputs = [numbered(3, length) + 100 * length for length in (2, 1, 4)]
    reaches = concatenated({at: each.shape for at, each in enumerate(inputs)}, 1, axis)
    found = np.concatenate([piece(each, reaches[at], Extent(*extent)) for at, each in enumerate(inputs)], 1)
    assert np.array_equal(found, np.concatenate(inputs, 1).take(range(*extent), axis))


@pytest.mark.parametrize("axes", [(0,), (-1,), (0, 2), (1,)])
@pytest.mark.parametrize("keeps", [False, True])
def test_a_reduction_passes_only_the_axes_that_remain(axes, keeps):
    source = numbered(3, 4, 5)
    result = source.sum(axes, keepdims=keeps)
    for axis, length in enumerate(result.shape):
        reach = reduced(source.shape, axes, result.shape, axis)
        assert (reach is None) == (length == 1)
        if reach:
            assert np.array_equal(
                piece(source, reach, Extent(1, 3)).sum(axes, keepdims=keeps), result.take([1, 2], axis)
            )


def test_a_repeated_position_comes_from_one():
    needs = [repeating(0, 3).needs(Extent(at, at + 1), 4) for at in range(12)]
    assert needs == [(at, at + 1) for at in np.arange(4).repeat(3)]


def test_an_extent_grows_only_within_its_axis():
    assert [Extent(*each).widened(3, 5) for each in ((0, 1), (4, 5), (0, 4))] == [(0, 3), (2, 5), (0, 4)]
    assert Extent(1, 2).widened(3, 2) == (0, 2)
    assert [Extent(*each).rounded_out(4) for each in ((1, 5), (4, 8))] == [(0, 8), (4, 8)]
