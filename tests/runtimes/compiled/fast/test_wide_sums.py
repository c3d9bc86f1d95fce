"""The assembly for int16 layers whose sums may pass 32 bits."""

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import RandomDraft


@needs_board
def test_deep_int16_layers_are_exact_with_helium():
    d = RandomDraft()
    for channels, made in ((160, 8), (203, 6)):
        d.conv(d.new_input((1, 3, 4, channels), "int16"), made)
    d.dense(d.new_input((2, 2051), "int16"), 9)
    d.dense(d.new_input((1, 16, 4, 32), "int16"), 5, depth=2048)
    plan = assert_exact_on_board(d.file(), "helium")
    kernels = {call.kernel for layer in plan.runtime.chain.layers for call in layer.fast.calls}
    assert kernels == {"convolve_row_i16_i64", "connect_row_i16_i64"}
