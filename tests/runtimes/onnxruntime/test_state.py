from dataclasses import replace

import numpy as np
import pytest

import engine
from engine.deploy.onnx.runtime import Data, Session
from engine.runtimes.table import runtime_for
from tests.formats.onnx.models import decoder, parse

STATE = engine.Options(state={"present_*": "past_*"})
CACHE_BYTES = 2 * 8 * 16 * 4  # keys and values, of 8 rows each
STREAM = """g (float[64] x, float[64] h) => (y, h_next) { a = Add(x, h)  h_next = Tanh(a)  y = Mul(h_next, LAST) }"""


def decoding(past, options=STATE):
    return engine.plan(engine.load(parse(decoder()), dims={"past": past, "new": 1, "total": 8}), options)


@pytest.mark.parametrize("past", [7, 8])
def test_a_shared_cache_is_counted_once(past):
    plan = decoding(past)
    assert plan.address("present_key") == plan.address("past_key")
    assert plan.ram.parts["state"] == CACHE_BYTES
    assert "state copy" not in plan.ram.parts


def test_a_plain_run_holds_the_old_cache_and_the_new():
    plain, shared = decoding(7, engine.Options()).ram, decoding(7).ram
    assert plain.parts["inputs"] - shared.parts["inputs"] == pytest.approx(CACHE_BYTES * 7 / 8, abs=128)
    assert plain.parts["activations"] - shared.parts["activations"] >= CACHE_BYTES


def test_state_that_no_kernel_updates_is_copied():
    plan = engine.plan(engine.load(parse(STREAM.replace("LAST", "x"))), engine.Options(state={"h_next": "h"}))
    assert (plan.ram.parts["state"], plan.ram.parts["state copy"]) == (256, 256)


@pytest.mark.parametrize(
    "plan_of",
    [
        lambda: decoding(7),
        lambda: decoding(8),
        *(
            lambda last=last: engine.plan(
                engine.load(parse(STREAM.replace("LAST", last))), engine.Options(state={"h_next": "h"})
            )
            for last in "xh"
        ),
    ],
)
def test_state_survives_several_runs(plan_of):
    pytest.importorskip("onnxruntime")
    result = engine.run(plan_of())
    assert result.passed, result.message
    assert "carried through 3 runs" in result.message


def test_state_that_is_not_where_the_next_run_reads_it_fails():
    pytest.importorskip("onnxruntime")
    options = engine.Options(state={"h_next": "h"}, strategy="naive")
    plan = engine.plan(engine.load(parse(STREAM.replace("LAST", "x"))), options)
    assert not plan.program.state[0].is_copied
    result = engine.run(replace(plan, homes={**plan.homes, "h_next": plan.homes["x"], "x": plan.homes["y"]}))
    assert not result.passed


UPDATES = {
    "GroupQueryAttention": (
        "float[1, 1, 32] x, float[1, 2, 9, 8] k, float[1, 2, 9, 8] v",
        """p = Concat<axis = 2>(x, x)  y, k2, v2 = com.microsoft.GroupQueryAttention
           <num_heads = 4, kv_num_heads = 2>(p, "", "", k, v, three, four)""",
    ),
    "MultiHeadAttention": (
        "float[1, 1, 16] x, float[1, 2, 9, 8] k, float[1, 2, 9, 8] v",
        'y, k2, v2 = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, "", "", "", k, v, three)',
    ),
    "DecoderMaskedMultiHeadAttention": (
        "float[1, 1, 16] x, float[1, 2, 9, 8] k, float[1, 2, 9, 8] v",
        """y, k2, v2 = com.microsoft.DecoderMaskedMultiHeadAttention
           <num_heads = 2, past_present_share_buffer = 1>(x, x, x, "", "", k, v, three)""",
    ),
    "SparseAttention": (
        "float[1, 1, 16] x, float[1, 2, 16, 8] k, float[1, 2, 16, 8] v",
        """rows = Constant<value = int32[1, 2] {0, 1}>()  columns = Constant<value = int32[1, 1] {0}>()
           lengths = Constant<value = int32[1] {4}>()
           y, k2, v2 = com.microsoft.SparseAttention<num_heads = 2, kv_num_heads = 2, sparse_block_size = 16>
           (x, x, x, k, v, rows, columns, four, lengths)""",
    ),
    "TensorScatter": (
        "float[1, 2, 1, 8] x, float[1, 2, 9, 8] k, float[1, 2, 9, 8] v",
        "k2 = TensorScatter(k, x, row)  v2 = TensorScatter(v, x, row)  y = Add(k2, v2)",
    ),
}


@pytest.mark.parametrize("op", UPDATES)
def test_a_kernel_that_updates_in_place_adds_the_new_row_and_keeps_the_old(op):
    pytest.importorskip("onnxruntime")
    inputs, nodes = UPDATES[op]
    weights = "int32[1] three = {3}, int32 four = {4}, int64[1] row = {3}"
    model = parse(f"g ({inputs}) => (y, k2, v2) <{weights}> {{ {nodes} }}", opset=24)
    plan = engine.plan(engine.load(model), engine.Options(state={"k2": "k", "v2": "v"}))
    assert "state copy" not in plan.ram.parts
    generator, tensors = np.random.default_rng(0), plan.model.content.tensors
    feeds = {name: Data.of(generator.random(tensors[name].shape, np.float32)).copy() for name in "xkv"}
    before = feeds["k"].array()
    Session(model).run(feeds, {"k2": feeds["k"], "v2": feeds["v"]})
    assert (feeds["k"].array() != before).any(axis=(0, 1, 3)).nonzero()[0].tolist() == [3]
    assert engine.run(plan).passed


@pytest.mark.parametrize(
    ("old", "new", "is_likely"),
    [
        ("past_key_values.0.key", "present.0.key", True),
        ("past_0", "present_0", True),
        ("conv_cache", "conv_cache_out", True),
        ("state_in", "state_out", True),
        ("state", "stateN", True),
        ("h0", "hn", True),
        ("cache", "new_cache", True),
        ("input", "output", False),
        ("image", "image_out", False),
        ("past_0", "present_1", False),
    ],
)
def test_likely_pairs_are_found_by_name(old, new, is_likely):
    model = engine.load(parse(f'g (float[4] "{old}") => ("{new}") {{ "{new}" = Sin("{old}") }}'))
    assert runtime_for(model).likely_state() == ({new: old} if is_likely else {})


def test_a_cache_that_grows_by_concat_is_suggested_whatever_its_output_is_called():
    nodes = "kept = Identity(past)  output_1 = Concat<axis = 0>(kept, x)  y = Sin(output_1)"
    model = engine.load(parse(f"g (float[1, 4] x, float[3, 4] past) => (y, output_1) {{ {nodes} }}"))
    assert runtime_for(model).likely_state() == {"output_1": "past"}


def test_a_cache_that_an_attention_kernel_copies_is_counted_twice():
    weights = "float[2, 6] w = {1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6}, float[6] b = {1, 2, 3, 4, 5, 6}"
    node = 'y, present = com.microsoft.Attention<num_heads = 1>(x, w, b, "", past)'
    model = engine.load(
        parse(f"g (float[1, 1, 2] x, float[2, 1, 1, 7, 2] past) => (y, present) <{weights}> {{ {node} }}")
    )
    plan = engine.plan(model, engine.Options(state=runtime_for(model).likely_state()))
    assert (plan.ram.parts["state"], plan.ram.parts["state copy"]) == (128, 128)


def test_a_pair_of_other_shapes_is_not_suggested():
    model = engine.load(parse("g (float[4] state) => (state_out) { state_out = ReduceSum(state) }"))
    assert not runtime_for(model).likely_state()
