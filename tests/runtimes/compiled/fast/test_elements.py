"""The assembly for functions of one value and for resizing."""

import numpy as np

from tests.codegen.board.emulator import assert_exact_on_board, needs_board
from tests.codegen.drafts import RandomDraft
from tests.codegen.every_value import EveryValue
from tests.codegen.test_activations import add_function
from tests.codegen.test_conversions import REQUANTIZED

pytestmark = needs_board


def test_tables_and_rescaling_with_helium():
    draft = EveryValue()
    for op, dtype in (("LOGISTIC", "int8"), ("RELU", "int16"), ("RELU6", "int16")):
        add_function(draft, op, dtype, 1)
    for dtype, targets in REQUANTIZED.items():
        for target in targets * 2:
            shape, zero = (3, draft.between(1, 150)), 0 if dtype == "int16" else 5
            source = draft.fed(draft.noise(shape, dtype), scale=0.01, zero=zero)
            scale = 0.01 * draft.pick(0.5, 2, 1.3, 211.7)
            draft.result("QUANTIZE", [source], shape, target, scale, draft.between(0, 127))
    assert_exact_on_board(draft.file(), "helium", "Clang", draft.feeds())


def test_bilinear_resizing_with_helium():
    d = RandomDraft()
    for channels in (2, 4, 7, 21, 40):
        d.resized("RESIZE_BILINEAR", d.image("int8", 2, channels=channels), d.pair(5, 16), half_pixel_centers=True)
    assert_exact_on_board(d.file(), "helium")


def test_tables_with_dsp_of_which_some_only_limit_or_turn_the_sign():
    draft = EveryValue()
    values = np.resize(np.arange(256, dtype="uint8"), (2, 259))
    signed = draft.fed(values.view("int8"), scale=0.05, zero=-20)
    for op in ("RELU", "RELU6", "ELU"):
        draft.result_like(op, [signed], values.shape)
    draft.result("QUANTIZE", [draft.fed(values, scale=0.5, zero=128)], values.shape, "int8", 0.5, 0)
    assert_exact_on_board(draft.file(), "dsp", feeds=draft.feeds())
