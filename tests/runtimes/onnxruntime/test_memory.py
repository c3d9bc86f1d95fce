import sys
from pathlib import Path

import pytest

import engine
from benchmarks.models import decoder_dims
from engine.deploy.onnx.measuring import measure
from engine.deploy.onnx.trials import seeded_inputs
from engine.formats.onnx.reader import inference_of
from tests.formats.onnx.models import parse

MIB = 2**20
CHAIN = """g (float[n] x) => (y) <float[16] w = {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7}> {
    folded = ReduceMax(w)  a = Mul(x, folded)  b = Sin(a)  c = Relu(b)  d = Concat<axis = 0>(c, c)  y = ReduceSum(d)
}"""


def chain(length):
    return engine.load(parse(CHAIN), dims={"n": length})


def test_the_caller_holds_the_inputs_and_folded_weights_are_dropped():
    ram = engine.plan(chain(256)).ram
    # The gap that `a` leaves is too small for `d`, so the runtime needs 4 KiB where a plan needs 3.
    assert ram.parts == {"weights": 64, "state": 0, "inputs": 1024, "activations": 4096, "memory pattern": 4096}
    assert ram.is_ceiling
    assert not ram.exact
    assert "Loading" in ram.unknown[0]


def test_a_finished_buffer_is_held_for_a_later_tensor_of_its_shape():
    nodes = "a = Sin(x)  b = ReduceSum(a)  c = Cos(b)  d = Expand(c, half)  e = ReduceSum(d)  f = Mul(x, e)"
    text = f"g (float[1024] x) => (y) <int64[1] half = {{512}}> {{ {nodes}  y = ReduceSum(f) }}"
    fixed = engine.plan(engine.load(parse(text))).ram
    unknown = engine.plan(engine.load(parse(text.replace("[1024]", "[n]")), dims={"n": 1024})).ram
    assert fixed.parts["activations"] > 4 * (1024 + 512) > unknown.parts["activations"]  # `a` waits for `f`


def test_float16_is_widened_where_the_runtime_has_no_kernel():
    model = parse("g (float16[64, 32] x) => (y) <float16[32] w = {" + ", ".join("1" * 32) + "}> { y = MatMul(x, w) }")
    assert engine.plan(engine.load(model)).ram.parts["widened weights"] == 64


def test_the_runtime_needs_the_same_with_any_plan():
    plans = [
        engine.plan(chain(256), engine.Options(**levers)) for levers in ({"strategy": "naive"}, {"in_place": True})
    ]
    assert len({plan.ram.total for plan in plans} | {plan.ram.as_given for plan in plans}) == 1


def test_models_that_take_turns_share_only_their_activations():
    parts = engine.plan([chain(256), chain(512)]).ram.parts
    assert parts == {"weights": 128, "state": 0, "inputs": 3072, "activations": 8192, "memory pattern": 8192}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can measure it")
def test_the_figure_is_near_what_the_runtime_takes():
    pytest.importorskip("onnxruntime")
    model = chain(2 * MIB)
    inputs = next(seeded_inputs(inference_of(model.source, model.sizes), seed=0))
    measured = measure(model.source.content, Path.cwd(), inputs, runs=3)
    assert engine.plan(model).ram.total == pytest.approx(measured.all_runs, rel=0.2)


@pytest.mark.parametrize(
    ("past", "state", "growth"), [(2047, {}, 187), (2048, {"present.*": "past_key_values.*"}, 92.5)]
)
def test_a_language_model_needs_what_was_measured(public_data, past, state, growth):
    dims = decoder_dims(past, new=1, total=2048)
    model = engine.load(public_data / "onnx/smollm2_genai_no_weights.onnx", dims=dims)
    ram = engine.plan(model, engine.Options(strategy="greedy", state=state)).ram
    assert ram.total - ram.parts["weights"] == pytest.approx(growth * MIB, rel=0.05)
