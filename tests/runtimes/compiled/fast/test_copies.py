"""The assembly that moves data."""

import pytest

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.moving import MovingDraft

pytestmark = needs_board


def moves(seed):
    """Of lines that are short and long, aligned and not."""
    d = MovingDraft(seed)
    for dtype in ("int8", "int8", "int8", "int16", "float32"):
        channels = d.pick(3, 8, 13, 32, 70, 403)
        image = d.new_input((1, 3, d.pick(5, 8, 19), channels), dtype)
        d.joined([image, d.like(image, (*d.shape_of(image)[:3], d.pick(1, 4, 21)), d.pick(True, False))], 3)
        d.padded(image, [(0, 0), (1, 0), d.pair(0, 3), d.pair(0, 9)])
        d.sliced(image, (0, 1, 1, d.pick(0, 1)), (1, 2, 4, channels - 1))
        d.sliced(image, (0, 1, 0, 0), (1, 2, 4, channels))
        d.transposed(image, d.pick((0, 3, 1, 2), (0, 1, 3, 2), (0, 2, 3, 1)))
        d.transposed(d.new_input((1, 3, 4, 18), dtype), (0, 2, 3, 1))
        d.resized("RESIZE_NEAREST_NEIGHBOR", image, (4, 7))
        d.reshaped(image, (3, *d.shape_of(image)[2:]))
    return d.file()


@pytest.mark.parametrize(("kernels", "compiler", "seed"), [("dsp", "GCC", 0), ("helium", "Clang", 1)])
def test_moves_are_exact_on_the_board(kernels, compiler, seed):
    assert_exact_on_board(moves(seed), kernels, compiler, runs=1)
