"""The assembly for the softmax of bytes."""

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.every_value import EveryValue
from tests.codegen.test_softmax import add_softmax


@needs_board
def test_it_is_exact_with_helium():
    draft = EveryValue()
    for depth in (4, 5, 16, 21, 130, 499):
        for form, (least, most) in (("int8", (0.02, 3)), ("int8", (20, 300)), ("int8 to int16", (1, 40))):
            values = draft.noise((30, depth), "int8")
            values[::2] = -abs(values[::2] // 2) - 1  # a lane beyond the end must not pass for the largest value
            add_softmax(draft, form, draft.fed(values, **draft.any_scaling("int8", least, most)))
    assert_exact_on_board(draft.file(), "helium", feeds=draft.feeds())
