"""The assembly for SVDF and the LSTM."""

from itertools import product

import numpy as np
import pytest

from engine.ops.curves import sigmoid_points
from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import RandomDraft
from tests.codegen.running import plan_of
from tests.codegen.test_recurrent import add_lstm, add_svdf


def recurrent(seed):
    d = RandomDraft(seed)
    for state_type, memory in product(("int8", "int16"), (1, 2, 9, 17, 150)):
        with np.errstate(invalid="ignore"):  # a bias may overflow, and then the sums wrap
            add_svdf(d, state_type, d.pick(1, 2), d.pick(3, 16, 29, 300), d.between(3, 9), d.pick(1, 2, 3), memory)
    for dtype, inputs in (*product(["int8"], (1, 16, 23, 200)), ("int16", 7), ("int16", 40)):
        add_lstm(d, dtype, (2, 5, inputs), d.between(4, 21), d.between(-15, -9), cell_clip=d.pick(0.0, 0.7))
    return d.file()


@needs_board
@pytest.mark.parametrize(("kernels", "compiler", "seed"), [("dsp", "GCC", 0), ("helium", "Clang", 1)])
def test_both_are_exact_on_the_board(kernels, compiler, seed):
    assert_exact_on_board(recurrent(seed), kernels, compiler, runs=12)


def test_the_curves_have_reached_their_ends_just_before_the_last_point():
    before, last = sigmoid_points()[-2:].tolist()
    assert (before * 512 + (last - before) * 511 + 512) >> 10 == 32767
    assert (before * 256 + (last - before) * 255 + 128) >> 8 == 65535


def test_int16_sums_that_may_need_more_than_32_bits_stay_in_c():
    d = RandomDraft()
    heavy = d.stored(np.full((4, 520), 127, "int8"), [0.001])
    add_lstm(d, "int16", (1, 2, 520), 4, changes={2: heavy})
    (layer,) = plan_of(d.file(), kernels="helium").runtime.chain.layers
    assert layer.fast.calls[-1] is layer.calls[-1]
