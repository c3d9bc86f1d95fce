"""The assembly for BATCH_MATMUL."""

from itertools import product

import pytest

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import RandomDraft


@needs_board
@pytest.mark.parametrize(("kernels", "compiler"), [("dsp", "GCC"), ("helium", "Clang")])
def test_every_layout_is_exact_on_the_board(kernels, compiler):
    d = RandomDraft()
    forms = [("int8", -128), ("int8", 0), ("int8", 37), ("int16", 0)]
    for (dtype, zero), adj_x, adj_y in product(forms, (False, True), (False, True)):
        height, width, depth = d.between(2, 4), d.pick(3, 4, 9, 14), d.pick(8, 16, 23, 170)
        scaling = {**d.scaling(dtype), "zero": zero}
        left = d.input((2, depth, height) if adj_x else (2, height, depth), dtype, **scaling)
        right = d.new_input((2, width, depth) if adj_y else (2, depth, width), dtype)
        d.new_result("BATCH_MATMUL", [left, right], (2, height, width), dtype, 16 * depth, adj_x=adj_x, adj_y=adj_y)
    assert_exact_on_board(d.file(), kernels, compiler)
