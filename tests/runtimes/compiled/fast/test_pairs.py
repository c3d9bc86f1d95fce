"""The shortcuts and the assembly for functions of two tensors."""

import numpy as np
import pytest

from engine.runtimes.compiled.layers.arithmetic import Pair
from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import RELU6
from tests.codegen.every_value import EveryValue
from tests.codegen.running import assert_exact
from tests.codegen.test_arithmetic import add_pair, broadcast_draft, operand

BYTES = np.arange(-128, 128).astype("int8")


def fast_calls(plan):
    return [call for layer in plan.runtime.chain.layers for call in layer.fast.calls]


def every_pair(ops, seed=0):
    """In rows of 259, so that vectors leave a rest."""
    draft = EveryValue(seed)
    grids = [np.resize(each, (254, 259)) for each in np.meshgrid(BYTES, BYTES)]
    for op in ops:
        add_pair(draft, op, *(draft.fed(each, **draft.scaling("int8", draft.pick(2, 4, 7))) for each in grids))
    return draft


def test_sums_and_differences_of_ordinary_scales_are_planes():
    draft = every_pair(["ADD", "SUB"] * 10)
    calls = fast_calls(assert_exact(draft.file(), draft.feeds()))
    assert {call.settings["operation"] for call in calls} == {Pair.PLANE}


def test_halves_that_go_away_from_zero_lie_on_no_plane():
    draft = EveryValue()
    inputs = [draft.fed(each, scale=0.25, zero=0) for each in (BYTES[:, None], BYTES)]
    draft.result("ADD", inputs, (256, 256), "int8", 0.5, 0)
    draft.result("ADD", inputs, (256, 256), "int8", 0.5, 0, fused_activation_function=RELU6)
    plan = assert_exact(draft.file(), draft.feeds())
    assert [call.settings["operation"] for call in fast_calls(plan)] == [Pair.ADD, Pair.PLANE]


def test_an_operand_with_one_value_gives_a_table():
    draft = EveryValue()
    source = draft.every("int8", **draft.scaling("int8"))
    for op in ("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "PRELU"):
        add_pair(draft, op, source, operand(draft, (1,), "int8", is_constant=True))
        add_pair(draft, op, operand(draft, (1,), "int8", is_constant=True), source)
    assert {call.kernel for call in fast_calls(assert_exact(draft.file(), draft.feeds()))} == {"look_up_i8"}


@needs_board
@pytest.mark.parametrize(("kernels", "compiler"), [("dsp", "Clang"), ("helium", "GCC")])
def test_every_pair_of_bytes_on_the_board(kernels, compiler):
    draft = every_pair(["ADD", "SUB", "MUL"] * 4 + ["SQUARED_DIFFERENCE", "PRELU", "MAXIMUM", "MINIMUM"])
    assert_exact_on_board(draft.file(), kernels, compiler, draft.feeds())


@needs_board
@pytest.mark.parametrize(("dtype", "compiler"), [("int8", "Clang"), ("int16", "GCC")])
def test_broadcasts_with_helium(dtype, compiler):
    draft = broadcast_draft(dtype)
    assert_exact_on_board(draft.file(), "helium", compiler, draft.feeds())


def prelus(seed=0):
    """Every byte meets every channel."""
    draft = EveryValue(seed)
    for channels, width in ((4, 256), (12, 37), (7, 64), (256, 30), (20, 8), (8, 8), (32, 16), (16, 16)):
        values = np.resize(np.repeat(BYTES, channels), (1, -(-256 // width), width, channels))
        source = draft.fed(values, **draft.any_scaling("int8", 2, 8))
        add_pair(draft, "PRELU", source, draft.new_constant((1, 1, channels), "int8", draft.pick(0.3, 1.5)))
    return draft


def test_prelu_with_constant_slopes_lies_on_two_lines():
    draft = prelus()
    assert {call.kernel for call in fast_calls(assert_exact(draft.file(), draft.feeds()))} == {"prelu_by_lines_i8"}


@needs_board
@pytest.mark.parametrize(("kernels", "compiler", "seed"), [("dsp", "GCC", 1), ("helium", "Clang", 2)])
def test_prelu_on_the_board(kernels, compiler, seed):
    draft = prelus(seed)
    assert_exact_on_board(draft.file(), kernels, compiler, draft.feeds())
