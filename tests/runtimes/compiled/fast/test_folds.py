"""The assembly for pools and reductions."""

import pytest

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import ACTIVATIONS, SAME, VALID, RandomDraft

pytestmark = needs_board
CHANNELS = (2, 4, 7, 16, 18, 35, 64, 67, 150)


def folds(seed):
    d = RandomDraft(seed)
    for dtype, channels in [(dtype, channels) for dtype in ("int8", "int16") for channels in CHANNELS]:
        image = d.new_input((d.pick(1, 2), d.between(7, 12), d.between(7, 10), channels), dtype)
        for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            taps = d.pick((2, 2), d.pair(1, 4), d.pair(3, 7), d.shape_of(image)[1:3])
            d.pool(kind, image, taps, d.pick(taps, d.pair(1, 3)), d.pick(SAME, VALID), d.pick(0, *ACTIVATIONS))
        kind = d.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX" if dtype == "int8" else "SUM")
        d.reduced(kind, image, d.pick([1, 2], [1, 2], [1], [2]))
    image = d.new_input((1, 24, 9, 72), "int8")  # so many edges that the code must be kept short, and a tall window
    d.pool("AVERAGE_POOL_2D", image, (7, 7), (1, 1), SAME)
    d.pool("MAX_POOL_2D", image, (20, 2), (2, 1), VALID)
    return d.file()


@pytest.mark.parametrize(("kernels", "compiler", "seed"), [("dsp", "Clang", 0), ("helium", "GCC", 1)])
def test_pools_and_reductions_are_exact_on_the_board(kernels, compiler, seed):
    plan = assert_exact_on_board(folds(seed), kernels, compiler, runs=1)
    fast = [layer for layer in plan.runtime.chain.layers if layer.fast and layer.fast.calls != layer.calls]
    assert len(fast) > (45 if kernels == "helium" else 10)
    assert kernels == "dsp" or any(layer.turns_per_row > 1 for layer in fast)
