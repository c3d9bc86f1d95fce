from functools import partial
from math import prod

import numpy as np
import pytest

import engine
from engine.base.errors import UnsafePlanError
from engine.formats.tflite.editor import write_file
from engine.ops.quantization import FixedPoint, rescaled
from engine.runtimes.compiled.runtime import CompiledRuntime
from engine.runtimes.compiled.simplify.channels import narrowing, weighted
from engine.runtimes.compiled.simplify.channels.intervals import Interval
from engine.runtimes.compiled.simplify.channels.rule import Tensors
from engine.runtimes.setup import Setup
from tests.codegen.drafts import RELU, SAME, VALID, RandomDraft
from tests.codegen.networks import blocks, filters, moves, values
from tests.codegen.networks.network import RandomNetwork
from tests.codegen.networks.trial import runs_and_results
from tests.codegen.running import assert_exact, plan_of

WIDTH, DEAD = 16, slice(3, 11)


def change(d, position, index, value):
    """In a constant of the latest operator."""
    number = d.operators[-1].inputs[position]
    tensor = d.tensors[number]
    data = np.frombuffer(tensor.data, tensor.dtype).reshape(tensor.shape).copy()
    data[index] = value
    d.tensors[number] = tensor._replace(data=data.tobytes())


def half_constant(d, bias=3000):
    x = d.conv(d.new_input((1, 6, 5, 3), "int8"), WIDTH)
    change(d, 1, DEAD, 0)
    change(d, 2, DEAD, bias)
    return x


def widths(plan):
    return [layer.output.shape[-1] for layer in plan.runtime.chain.layers]


def test_a_constant_channel_folds_into_the_bias_of_its_readers():
    d = RandomDraft()
    x = half_constant(d)
    d.conv(x, 5, padding=VALID)
    d.conv(x, 6, (1, 1), bias=False)
    d.dense(d.result_like("RESHAPE", [x, d.ints([1, 30 * WIDTH])], (1, 30 * WIDTH)), 7)
    plan = assert_exact(d.file())
    assert widths(plan) == [8, 5, 6, 7]
    whole = 30 * WIDTH * (27 + 6 + 7) + 12 * 5 * 9 * WIDTH
    figures = {"channels": 8, "of_channels": 34, "multiplications": whole // 2, "of_multiplications": whole}
    assert plan.runtime.narrowing.summary() == figures | {"share": 0.5}
    assert plan.runtime.narrowing.sentence.startswith("8 of 34 channels")


def test_the_option_keeps_every_channel():
    d = RandomDraft()
    d.conv(half_constant(d), 5, padding=VALID)
    plan = assert_exact(d.file(), keep_channels=True)
    assert (widths(plan), plan.runtime.narrowing.sentence) == ([WIDTH, 5], "")


@pytest.mark.parametrize(("bias", "width"), [(0, 8), (30_000, WIDTH)])
def test_beside_padding_only_the_zero_point_is_constant(bias, width):
    d = RandomDraft()
    d.conv(half_constant(d, bias), 5, padding=SAME)
    d.transposed(half_constant(d, bias), 5)
    d.conv(d.depthwise(half_constant(d, bias)), 5, (1, 1))
    padded = d.result_like("PAD", [half_constant(d, bias), d.ints([[0, 0], [1, 1], [1, 0], [0, 0]])], (1, 8, 6, WIDTH))
    d.conv(d.pool("MAX_POOL_2D", padded), 5, (1, 1))
    assert set(widths(assert_exact(d.file()))) == {width, 5}


def test_a_channel_that_only_dropped_ones_read_goes_too():
    d = RandomDraft()
    x = d.conv(d.new_input((1, 6, 5, 3), "int8"), WIDTH)
    x = d.conv(d.depthwise(x), WIDTH, (1, 1))
    change(d, 1, (slice(0, 4), ..., slice(4, None)), 0)
    d.conv(x, 5)
    change(d, 1, (..., slice(4, None)), 0)
    assert widths(assert_exact(d.file())) == [4, 4, 4, 5]


@pytest.mark.parametrize(("channels", "dead", "left"), [(16, 3, 16), (16, 7, 12), (16, 16, 4), (7, 2, 7), (7, 3, 4)])
def test_a_count_is_rounded_up_to_four_but_never_past_the_original(channels, dead, left):
    d = RandomDraft()
    x = d.conv(d.new_input((1, 6, 5, 3), "int8"), channels)
    change(d, 1, slice(dead), 0)
    d.conv(x, 5, (1, 1))
    assert widths(assert_exact(d.file())) == [left, 5]


def test_the_ends_of_the_model_and_what_is_tied_to_them_keep_their_channels():
    d = RandomDraft()
    d.pool("MAX_POOL_2D", half_constant(d))
    d.conv(d.depthwise(d.new_input((1, 6, 5, WIDTH), "int8")), 5)
    change(d, 1, (..., DEAD), 0)
    assert widths(assert_exact(d.file())) == [WIDTH, WIDTH, WIDTH, 5]


def test_shared_weights_are_narrowed_for_each_reader_apart():
    d = RandomDraft()
    first = d.conv(half_constant(d), 5, (1, 1))
    reader = d.operators[-1]
    other = d.conv(d.new_input((1, 6, 5, 3), "int8"), WIDTH)
    change(d, 1, slice(0, 4), 0)
    d.tensors[other] = d.tensors[other]._replace(quantization=d.tensors[reader.inputs[0]].quantization)
    d.result("CONV_2D", [other, *reader.inputs[1:]], d.shape_of(first), "int8", **d.scaling_of(first), **reader.options)
    assert widths(assert_exact(d.file())) == [8, 5, 12, 5]


@pytest.mark.parametrize(("bias", "width"), [(-(2**30), 8), (-(2**31) + 100, WIDTH)])
def test_a_saturated_channel_is_constant_unless_its_sum_may_wrap(bias, width):
    d = RandomDraft()
    x = d.conv(d.new_input((1, 6, 5, 3), "int8"), WIDTH, activation=RELU)
    change(d, 2, DEAD, bias)
    d.conv(x, 5, (1, 1))
    assert widths(assert_exact(d.file())) == [width, 5]


def test_a_channel_that_one_input_in_all_moves_stays():
    for margin, width in ((0, 4), (1, 8)):
        d = RandomDraft()
        x = d.input((1, 40), "int8", scale=1.0)
        weights, bias = d.stored(np.ones((8, 40), "int8"), [1]), d.stored(np.full(8, margin - 40 * 127, "int32"), [1])
        d.dense(d.result("FULLY_CONNECTED", [x, weights, bias], (1, 8), "int8", 1.0, fused_activation_function=RELU), 5)
        assert widths(assert_exact(d.file(), [[np.full((1, 40), 127, "int8")]])) == [width, 5]


def test_rescaling_an_interval_holds_every_value_and_is_tight_unless_it_wraps():
    random = np.random.default_rng(0)
    for _ in range(300):
        factor = FixedPoint(int(random.choice([0, random.integers(2**30, 2**31)])), int(random.integers(-31, 31)))
        low = int(random.choice([0, 2**31, -(2**31), 2**33, 2 ** (31 - max(factor.shift, 0))]) - random.integers(80))
        found, proved = rescaled(np.arange(low, low + 40), factor), Interval.around(low, low + 39).rescaled(factor)
        assert proved.low <= found.min() and found.max() <= proved.high
        if not factor.multiplier or (abs(low) + 40) << max(factor.shift, 0) < 2**31:
            assert proved == (found.min(), found.max())


def _with_itself(op):
    return lambda d, x: values.binary(d, op, x, d.pick(None, x, d.conv(x, d.shape_of(x)[3], (1, 1))))


_CARRIERS = [
    *(partial(lambda op, d, x: values.unary(d, op, x), op) for op in ("RELU", "LOGISTIC", "HARD_SWISH", "LEAKY_RELU")),
    *(partial(lambda op, d, x: filters.reduction(d, op, x, [1]), op) for op in ("MEAN", "SUM", "REDUCE_MAX")),
    *(partial(lambda op, d, x: filters.pool(d, op, x), op) for op in ("MAX_POOL_2D", "AVERAGE_POOL_2D")),
    *(partial(lambda op, d, x: filters.resize(d, op, x), op) for op in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")),
    *(partial(lambda op, d, x: moves.pad(d, op, x, [1, 2]), op) for op in ("PAD", "PADV2")),
    *map(_with_itself, ("ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE")),
    lambda d, x: values.prelu(d, "PRELU", x),
    lambda d, x: d.rescaled("QUANTIZE", [x]),
    lambda d, x: d.depthwise(x, **filters.window(d, x)),
    lambda d, x: filters.depthwise(d, "DEPTHWISE_CONV_2D", x),
    blocks.excitation,
]


def through_every_carrier(seed):
    """Between two layers with weights, of which most have dead channels."""
    d = RandomNetwork(seed, "int8")
    d.share_with_dead_channels = 0.8
    for carrier in _CARRIERS:
        x = d.new_input((1, d.between(3, 6), d.between(3, 5), d.pick(1, 3)), "int8")
        channels = d.pick(9, 16, 24)
        if d.chance(0.8):
            x = d.conv(x, channels, **filters.window(d, x, keeps_size=True))
        else:
            x = d.depthwise(x, channels) if d.shape_of(x)[3] == 1 else d.transposed(x, channels)
        x = carrier(d, x)
        x = d.pick(*_CARRIERS)(d, x) if d.chance(0.4) else x
        if d.chance(0.25):
            d.dense(d.dense(d.reshaped(x, (1, prod(d.shape_of(x)))), 12, per_channel=d.chance(0.5)), 3)
        else:
            d.pick(partial(d.conv, taps=(1, 1)), partial(d.conv, taps=(1, 1)), d.conv, d.transposed)(x, 3)
    return d.file()


@pytest.mark.parametrize("seed", range(3))
def test_the_outputs_stay_exact_through_every_operator(seed):
    assert assert_exact(through_every_carrier(seed)).runtime.narrowing.summary()["share"] > 0.05


@pytest.mark.parametrize("seed", range(6))
def test_the_interpreter_never_leaves_a_proved_interval(seed):
    plan, tensors = plan_of(through_every_carrier(seed), keep_channels=True), Tensors()
    narrowing._rules(plan.runtime.narrowing.whole, dict(narrowing._tables(plan.runtime.chain.layers)), tensors)
    for run in runs_and_results(plan, seed)[2]:
        for name, (low, high) in tensors.intervals.items():
            found = run[name].reshape(-1, len(low))
            assert ((low <= found) & (found <= high)).all(), name


def test_every_kind_of_operator_loses_channels():
    narrowed = set()
    for seed in range(12):
        model = engine.load(write_file(through_every_carrier(seed)), name="model.tflite")
        found = CompiledRuntime(model, Setup()).narrowing
        pairs = zip(found.whole.operators, found.network.operators, strict=True)
        narrowed |= {new.kind for old, new in pairs if new.output.count < old.output.count}
    assert {each.kind for each in found.whole.operators} <= narrowed


def test_the_comparison_sees_a_fault_in_a_narrowed_inner_tensor(monkeypatch):
    d = RandomDraft()
    x = d.conv(half_constant(d, 30_000), WIDTH, (1, 1))
    d.conv(x, 5)
    change(d, 1, (..., slice(5, None)), 0)
    model = engine.load(write_file(d.file()), name="model.tflite")
    assert "identical, bit for bit, in 3 tensors" in engine.compile(model).verification
    sound = weighted.Weighted.interval
    monkeypatch.setattr(weighted.Weighted, "interval", lambda rule, tensors: sound(rule, tensors).moved(-20))
    with pytest.raises(UnsafePlanError, match="of node 'CONV_2D_1' differs"):
        engine.compile(model)


def test_the_visual_wake_word_model_loses_half_of_its_multiplications(public_data):
    plan = plan_of((public_data / "tflite/vww_96_int8.tflite").read_bytes())
    assert plan.runtime.narrowing.summary()["share"] > 0.47


def test_channels_stay_where_dropping_them_would_miss_the_budget():
    """The narrower image is no longer worth summing row by row, and so it lies in memory whole."""
    d = RandomDraft()
    x = d.conv(d.new_input((1, 12, 4, 1), "int8"), WIDTH, (1, 1))
    change(d, 1, DEAD, 0)
    d.dense(x, 48, depth=48 * WIDTH)
    whole = plan_of(d.file(), input_by_rows=True, keep_channels=True, kernel_scratch=0)
    plan = plan_of(d.file(), input_by_rows=True, ram=whole.ram.total)
    assert plan.ram.total == whole.ram.total and not plan.runtime.narrowing.sentence
    assert any("needs more RAM without them" in note for note in plan.notes)
    assert plan_of(d.file(), input_by_rows=True, ram=4096).runtime.narrowing.sentence
