import numpy as np
import onnx
import pytest

import engine
from benchmarks.models import decoder_dims
from engine.base.errors import InputError
from engine.runtimes.onnxruntime.settings import Settings
from tests.formats.onnx.models import parse
from tests.runtimes.onnxruntime.networks import MIB, footprint_of, saved, with_weights

CHAIN = "g (float[n] x) => (y) { a = Sin(x)  b = Cos(a)  c = Concat<axis = 0>(b, b)  y = ReduceSum(c) }"
PRODUCT = "g (float[1, 1024] x) => (y) { y = MatMul(x, w) }"


def chain(length):
    return engine.load(parse(CHAIN), dims={"n": length})


def ram_of(model, *session, **sizes):
    return footprint_of(engine.load(model, **sizes), Settings.named(session))


def mebibytes(ram, *parts):
    return round(sum(ram.parts.get(name, 0) for name in parts) / MIB)


def test_the_figure_is_a_ceiling_that_includes_the_session():
    ram = engine.plan(chain(MIB)).ram
    assert (ram.errs_high, ram.has_unknown_part, ram.unknown) == (True, False, ())
    assert [mebibytes(ram, name) for name in ("session", "inputs")] == [13, 4]
    assert ram.parts["inputs"] < ram.certain < ram.total
    assert engine.plan(chain(1), engine.Options(ram="1MiB")).verdict == "impossible"


def test_the_runtime_needs_the_same_with_any_plan():
    plans = [engine.plan(chain(256), engine.Options(**each)) for each in ({"strategy": "naive"}, {"in_place": True})]
    assert len({plan.ram.total for plan in plans} | {plan.ram.as_given for plan in plans}) == 1


def test_an_operator_without_a_rule_makes_it_may_fit():
    model = engine.load(parse("g (float[8] x) => (float[8] y) { y = vendor.Special(x) }"))
    plan = engine.plan(model, engine.Options(ram="1GiB"))
    assert plan.verdict == "may fit"
    assert "vendor.Special" in plan.ram.unknown[0]


def test_each_session_has_an_arena_of_its_own():
    models = [chain(MIB), chain(2 * MIB)]
    assert engine.plan(models).ram.total == sum(engine.plan(model).ram.total for model in models)


def test_the_pattern_is_a_second_block_unless_it_is_turned_off():
    default, without = (
        engine.plan(chain(MIB), engine.Options(session=names)).ram for names in ((), "no-memory-pattern")
    )
    assert mebibytes(default, "memory pattern") >= 12
    assert "memory pattern" not in without.parts
    assert default.parts["activations"] <= without.parts["activations"]
    assert without.total < default.total


def test_without_the_arena_nothing_is_promised():
    assert ram_of(parse(CHAIN), "no-arena", dims={"n": 8}).has_unknown_part


@pytest.mark.parametrize("name", ["no-patterns", "threads=0", "threads=x", "4"])
def test_an_unknown_setting_is_refused(name):
    with pytest.raises(InputError, match="has no setting"):
        engine.plan(chain(8), engine.Options(session=name))


def test_settings_keep_their_names():
    settings = Settings(memory_pattern=False, optimises=False, threads=4)
    assert Settings.named(settings.names) == settings


def test_weights_inside_the_file_leave_gaps_that_weights_beside_it_do_not(tmp_path):
    inside, beside = (ram_of(saved(tmp_path, with_weights(PRODUCT, w=(1024, 2048)), where)) for where in (False, True))
    assert [mebibytes(ram, "weights") for ram in (inside, beside)] == [8, 8]
    assert mebibytes(inside, "loading") >= 8 > 2 * mebibytes(beside, "loading")


def test_the_weight_files_need_not_be_there(tmp_path):
    path = saved(tmp_path, with_weights(PRODUCT, w=(1024, 2048)), beside=True)
    with_file = ram_of(path).total
    (tmp_path / "model.data").unlink()
    assert ram_of(path).total == with_file


def test_packing_pads_the_columns():
    model = with_weights(PRODUCT.replace("1024", "65536"), w=(65536, 1))
    assert [ram_of(model, *names).parts["weights"] for names in ((), ["no-prepacking"])] == [4 * MIB, MIB // 4]


def test_float16_weights_are_widened():
    model = with_weights(PRODUCT.replace("float", "float16"), dtype=np.float16, w=(1024, 1024))
    assert ram_of(model).parts["weights"] == 4 * MIB


def test_a_weight_that_several_nodes_share_is_packed_once():
    text = "g (float[1, 512] x) => (y) { a = MatMul(x, w)  v = Identity(w)  y = MatMul(a, v) }"
    assert ram_of(with_weights(text, w=(512, 512))).parts["weights"] == MIB


def test_weights_that_are_listed_one_by_one_take_more_to_parse():
    raw = with_weights("g (int64[1] x) => (y) { y = Gather(w, x) }", dtype=np.int8, w=(256, 1024))
    listed = parse("g (int64[1] x) => (y) { y = Gather(w, x) }")
    listed.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.INT8, (256, 1024), [1] * 2**18))
    assert ram_of(listed).parts["loading"] > 4 * ram_of(raw).parts["loading"]


def test_constants_are_folded_only_by_the_optimiser():
    text = "g (float[1] x) => (y) <int64[1] n = {1048576}> { a = ConstantOfShape(n)  b = Cos(a)  y = Add(b, x) }"
    assert [mebibytes(ram_of(parse(text), *names), "weights") for names in ((), ["no-optimisation"])] == [4, 0]


def test_a_finished_buffer_is_held_for_a_later_tensor_of_its_shape():
    nodes = "a = Sin(x)  b = ReduceSum(a)  d = Expand(b, half)  e = ReduceSum(d)  f = Mul(x, e)  y = ReduceSum(f)"
    text = f"g (float[16384] x) => (y) <int64[1] half = {{8192}}> {{ {nodes} }}"
    held, freed = (ram_of(parse(each)) for each in (text, text.replace("Mul(x, e)", "Cos(e)")))
    assert held.parts["activations"] - freed.parts["activations"] == pytest.approx(4 * 8192, abs=1024)


@pytest.mark.parametrize(
    ("signature", "node", "weights", "scratch"),
    [
        ("float[1, 8, 64, 64]", "ConvTranspose<strides = [2, 2]>(x, w)", (8, 16, 8, 8), 4 * 16 * 64 * 64 * 64),
        ("uint8[1, 8, 66, 66]", "ConvInteger(x, w)", (4, 8, 3, 3), 8 * 9 * 64 * 64),
        ("float[64, 64]", "Softmax<axis = 0>(x)", (1,), 2 * 4 * 64 * 64),
    ],
)
def test_buffers_of_kernels_follow_from_the_shapes(signature, node, weights, scratch):
    dtype = np.uint8 if "uint8" in signature else np.float32
    ram = ram_of(with_weights(f"g ({signature} x) => (y) {{ y = {node} }}", dtype=dtype, w=weights))
    assert [cost.scratch for cost in ram.costs] == [scratch]
    assert ram.parts["activations"] > scratch


@pytest.mark.parametrize(("half", "count"), [("0.5", 2), ("0.7", 3)])
def test_only_a_real_gelu_runs_as_one_node(half, count):
    nodes = "a = Sin(x)  b = Div(a, r)  c = Erf(b)  d = Add(c, o)  e = Mul(a, d)  f = Mul(e, h)  y = ReduceSum(f)"
    ram = ram_of(
        parse(f"g (float[16384] x) => (y) <float r = {{1.41421}}, float o = {{1}}, float h = {{{half}}}> {{ {nodes} }}")
    )
    assert ram.parts["activations"] // 2**16 == count


@pytest.mark.parametrize("name", ["conv_transpose", "conv_integer"])
def test_a_column_buffer_alone_can_rule_a_budget_out(cases, name):
    assert engine.plan(engine.load(cases / f"{name}.onnx"), engine.Options(ram="48MiB")).verdict == "impossible"


@pytest.mark.parametrize(
    ("past", "state", "recorded"), [(1023, {}, 283.5), (2048, {"present.*": "past_key_values.*"}, 234.2)]
)
def test_a_language_model_needs_a_little_more_than_was_measured(public_data, past, state, recorded):
    dims = decoder_dims(past, new=1, total=past + (not state))
    model = engine.load(public_data / "onnx/smollm2_genai_no_weights.onnx", dims=dims)
    assert 1 <= engine.plan(model, engine.Options(strategy="greedy", state=state)).ram.total / MIB / recorded < 1.25


def test_a_table_beside_the_file_counts_but_is_not_certain(tmp_path):
    path = saved(tmp_path, with_weights("g (int64[1] x) => (y) { y = Gather(w, x) }", w=(4096, 1024)), beside=True)
    plan = engine.plan(engine.load(path), engine.Options(ram="15MiB"))
    assert (plan.ram.parts["mapped tables"], plan.verdict) == (16 * MIB, "not found")
