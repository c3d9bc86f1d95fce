import pytest

from tests.codegen.drafts import SAME, VALID
from tests.codegen.moving import MovingDraft, assert_equals_litert, kinds_of
from tests.codegen.running import assert_exact


def margins(draft):
    return [[0, 0], *([draft.between(0, 4), draft.between(1, 4)] for _ in "hw"), [0, 0]]


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_convolutions_take_over_their_pads(dtype):
    draft = MovingDraft()
    for padding in (SAME, VALID, VALID):
        padded = draft.padded(draft.new_input((2, 5, 4, 3), dtype), margins(draft))
        draft.conv(padded, 2, strides=(draft.between(1, 2), 2), padding=padding)
        draft.depthwise(draft.padded(padded, margins(draft)), padding=padding)
    causal = draft.padded(draft.new_input((1, 9, 3), dtype), [[0, 0], [4, 0], [0, 0]])
    for shape, taps in (([1, 1, 13, 3], (1, 5)), ([1, 13, 1, 3], (5, 1))):
        draft.conv(draft.reshaped(causal, shape), 2, taps, padding=VALID)
    assert "PAD" not in kinds_of(assert_exact(draft.file()))


def test_a_pad_stays_where_a_reader_cannot_take_it():
    draft = MovingDraft()
    source = draft.input((1, 5, 4, 3), "int8", zero=7)
    shared = draft.padded(source, margins(draft))
    draft.conv(shared, 2)
    draft.pool("AVERAGE_POOL_2D", shared)
    draft.conv(draft.padded(source, [[0, 0], [1, 1], [1, 1], [0, 1]]), 2)
    draft.conv(draft.reshaped(draft.padded(source, [[0, 0], [1, 0], [0, 0], [0, 0]]), [1, 4, 6, 3]), 2)
    draft.conv(draft.padded(source, margins(draft), "PADV2", draft.tensor((), "int8", zero=7, data=b"\0")), 2)
    assert sum(kind.startswith("PAD") for kind in kinds_of(assert_exact(draft.file()))) == 4


def dilated():
    draft = MovingDraft()
    for filtered, padding in ((draft.conv, VALID), (draft.depthwise, VALID), (draft.conv, SAME)):
        spread = draft.to_batch(draft.new_input((2, 7, 8, 3), "int8"), [2, 3], [[2, 3], [3, 4]])
        draft.to_space(filtered(spread, 2, padding=padding), [2, 3], [[0, 1], [0, 1]])
    spread = draft.to_batch(draft.new_input((1, 10, 3), "int8"), [4], [[8, 2]])
    made = draft.conv(draft.reshaped(spread, [4, 1, 5, 3]), 2, (1, 3), padding=VALID)
    draft.to_space(draft.reshaped(made, [4, 3, 2]), [4], [[0, 2]])
    return draft.file()


def test_a_convolution_between_batch_moves_is_dilated():
    assert set(kinds_of(assert_equals_litert(dilated()))) == {"CONV_2D", "DEPTHWISE_CONV_2D"}


def test_batch_moves_stay_around_a_strided_convolution():
    draft = MovingDraft()
    spread = draft.to_batch(draft.new_input((1, 12, 12, 2), "int8"), [2, 2], [[0, 0], [0, 0]])
    draft.to_space(draft.conv(spread, 2, strides=(2, 2)), [2, 2], [[0, 0], [0, 0]])
    assert len(kinds_of(assert_equals_litert(draft.file()))) == 3
