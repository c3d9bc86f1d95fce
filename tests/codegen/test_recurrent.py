"""SVDF and UNIDIRECTIONAL_SEQUENCE_LSTM, over several runs."""

from itertools import product

import numpy as np
import pytest

from engine.formats.tflite.file import ABSENT
from tests.codegen.drafts import ACTIVATIONS, TYPES, RandomDraft
from tests.codegen.every_value import assert_as_litert
from tests.codegen.running import assert_exact, outputs_of, plan_of, refusal

TANH = 4


def add_svdf(draft, state_type, batch=1, inputs=6, units=5, rank=2, memory=4, has_bias=True, **options):
    dtype, filters = "float32" if state_type == "float32" else "int8", units * rank
    source = draft.new_input((batch, inputs), dtype)
    scaling = draft.scaling(state_type, draft.pick(1, 4))
    state = draft.tensor((batch, filters * memory), state_type, is_variable=True, **scaling)
    features = draft.weights((filters, inputs), dtype, per_channel=False)
    times = draft.weights((filters, memory), state_type, per_channel=False)
    bias = draft.bias(state, times, units, "int32") if has_bias else ABSENT
    options = {"rank": rank, "fused_activation_function": draft.pick(*ACTIVATIONS), **options}
    draft.new_result("SVDF", [source, features, times, bias, state], (batch, units), dtype, **options)


def add_lstm(draft, dtype, shape=(1, 4, 3), units=5, power=-11, fill=None, changes=(), **options):
    """With `fill`, each run starts from states of that value. `changes` replaces inputs, by position."""
    source, is_float = draft.new_input(shape, dtype), dtype == "float32"
    states = (shape[1 if options.get("time_major") else 0], units)
    scaling = draft.scaling(dtype, 1)
    hidden = draft.tensor(states, dtype, is_variable=True, **scaling)
    cells = draft.tensor(states, dtype if is_float else "int16", 2.0**power, is_variable=True)
    for state in () if fill is None else (hidden, cells):
        value = np.array(fill + draft.scaling_of(state)["zero"], draft.dtype_of(state))
        value = draft.tensor((), value.dtype.name, data=value.tobytes(), **draft.scaling_of(state))
        draft.add("FILL", [draft.ints(states), value], [state])
    weights = [
        draft.weights((units, length), dtype if is_float else "int8", per_channel=False, gain=draft.pick(0.5, 1, 4))
        for length in (shape[2],) * 4 + (units,) * 4
    ]
    biases = [draft.bias(source, each, units) for each in weights[:4]]
    inputs = [source, *weights, *[ABSENT] * 3, *biases, ABSENT, ABSENT, hidden, cells, *[ABSENT] * 4]
    inputs = [dict(changes).get(position, each) for position, each in enumerate(inputs)]
    options = {"fused_activation_function": TANH, **options}
    return draft.result("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (*shape[:2], units), dtype, **scaling, **options)


def svdf_draft(state_type, seed=0):
    draft = RandomDraft(seed)
    for batch, rank, memory in product((1, 3), (1, 2), (1, 2, 7)):
        add_svdf(draft, state_type, batch, draft.between(1, 20), draft.between(1, 30), rank, memory)
    return draft


def lstm_draft(dtype, seed=0):
    draft = RandomDraft(seed)
    for first, second, time_major, clip in product((1, 3), (1, 6), (False, True), (0.0, 0.7, 10.0)):
        shape, power = (first, second, draft.between(1, 12)), draft.between(-15, -9)
        add_lstm(draft, dtype, shape, draft.between(1, 20), power, time_major=time_major, cell_clip=clip)
    return draft


@pytest.mark.parametrize("state_type", TYPES)
def test_svdf(state_type):
    assert_exact(svdf_draft(state_type).file(), runs=10)


def test_svdf_without_a_bias_on_which_tflite_micro_crashes():
    draft = RandomDraft()
    add_svdf(draft, "float32", has_bias=False)
    assert_as_litert(draft.file(), [[draft.noise((1, 6), "float32")] for _ in range(6)])


@pytest.mark.parametrize("dtype", TYPES)
def test_lstm(dtype):
    assert_exact(lstm_draft(dtype).file(), runs=5)


def test_an_lstm_needs_no_scratch():
    draft = RandomDraft()
    add_lstm(draft, "int8", (1, 1, 16), 32)
    assert plan_of(draft.file()).ram.total == 16 + 32 + (32 + 2 * 32)


def test_a_state_that_each_run_fills_is_not_kept():
    draft = RandomDraft()
    add_lstm(draft, "float32", (2, 4, 3), fill=0)
    add_lstm(draft, "float32", (4, 3, 3), fill=0.25, time_major=True)
    assert_as_litert(draft.file(), [[draft.noise(draft.shape_of(each), "float32") for each in draft.inputs]] * 3)
    assert not plan_of(draft.file()).runtime.chain.variables


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_each_run_from_a_filled_integer_state_is_like_the_first(dtype):
    kept, filled = RandomDraft(), RandomDraft()
    add_lstm(kept, dtype)
    add_lstm(filled, dtype, fill=0)
    feeds = [[kept.noise((1, 4, 3), dtype)]] * 2
    first, second = (each.tolist() for (each,) in outputs_of(assert_exact(kept.file(), feeds), feeds))
    assert first != second
    assert [each.tolist() for (each,) in outputs_of(plan_of(filled.file()), feeds)] == [first, first]


@pytest.mark.parametrize(
    ("position", "make", "cause"),
    [
        (1, lambda draft: ABSENT, "no input gate"),
        (9, lambda draft: draft.constant((5,), "int16"), "peepholes"),
        (16, lambda draft: draft.constant((5, 5), "int8"), "a projection"),
        (21, lambda draft: draft.constant((5,), "int16"), "layer normalisation"),
        (2, lambda draft: draft.weights((5, 3), "int8"), "a scale for each channel"),
        (6, lambda draft: draft.constant((5, 4), "int8"), "has the shape [5, 4], not [5, 5]"),
        (13, lambda draft: draft.input((5,), "int32"), "not constant"),
        (19, lambda draft: draft.tensor((1, 4), "int16", is_variable=True), "has the shape [1, 4], not [1, 5]"),
    ],
)
def test_lstm_refusals(position, make, cause):
    draft = RandomDraft()
    add_lstm(draft, "int8", changes={position: make(draft)})
    assert cause in refusal(draft.file())


def test_dynamic_range_weights_are_refused():
    draft = RandomDraft()
    add_lstm(draft, "float32", changes={1: draft.constant((5, 3), "int8")})
    assert "its weights are quantised but its input is not" in refusal(draft.file())


@pytest.mark.parametrize("rank", [0, -1, 3])
def test_an_svdf_whose_rank_does_not_fit_is_refused(rank):
    draft = RandomDraft()
    add_svdf(draft, "int16")
    draft.operators[0].options["rank"] = rank
    assert "does not divide its 10 filters" in refusal(draft.file())
